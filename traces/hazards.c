#include "traces/hazards.h"

#include <stdlib.h>
#include <string.h>

typedef struct {
    int32_t stamp, pipe;
    pto_stamps *needs;
} newcomer;

PTO_INLINE void need(const newcomer *instr, int32_t pipe, int32_t stamp)
{
    instr->needs->at[pipe] = PTO_MAX(instr->needs->at[pipe], stamp);
}

/* Needs are gathered for all operands before any is recorded, so an instruction never finds itself.
 */
PTO_INLINE void gather(const pto_interval *interval, bool writes, const newcomer *instr)
{
    need(instr, interval->write_pipe, interval->write_stamp);
    if (writes)
        pto_stamps_join(instr->needs, &interval->reads);
}

PTO_INLINE void record(pto_interval *interval, bool writes, const newcomer *instr)
{
    if (writes)
        *interval =
            (pto_interval){interval->begin, interval->end, instr->stamp, instr->pipe, {{0}}};
    else
        interval->reads.at[instr->pipe] = instr->stamp;
}

/* The first interval that ends after `addr`. */
PTO_INLINE size_t find(const pto_interval *intervals, size_t count, uint32_t addr)
{
    size_t low = 0;
    while (count > 0) {
        size_t half = count / 2;
        bool before = intervals[low + half].end <= addr;
        low += before ? half + 1 : 0;
        count = before ? count - half - 1 : half;
    }
    return low;
}

static bool insert(pto_hazards *hazards, pto_buffer buffer, size_t at, pto_interval interval)
{
    if (!PTO_RESERVE(hazards->intervals[buffer], hazards->intervals[buffer].count + 1))
        return false;
    pto_interval *items = hazards->intervals[buffer].items;
    memmove(&items[at + 1], &items[at], (hazards->intervals[buffer].count++ - at) * sizeof *items);
    items[at] = interval;
    return true;
}

/* Cuts and fills intervals so that some of them cover exactly begin..end, and records the access.
 */
static bool record_range(pto_hazards *hazards, pto_buffer buffer, uint32_t begin, uint32_t end,
                         bool writes, const newcomer *instr)
{
    size_t at = find(hazards->intervals[buffer].items, hazards->intervals[buffer].count, begin);
    while (begin < end) {
        pto_interval next = at < hazards->intervals[buffer].count
                                ? hazards->intervals[buffer].items[at]
                                : (pto_interval){end, end};
        uint32_t cut = next.begin < begin ? begin : next.end > end ? end : 0;
        if (next.begin > begin) {
            if (!insert(hazards, buffer, at, (pto_interval){begin, PTO_MIN(next.begin, end)}))
                return false;
        } else if (cut) {
            if (!insert(hazards, buffer, at, next))
                return false;
            hazards->intervals[buffer].items[at].end =
                hazards->intervals[buffer].items[at + 1].begin = cut;
            at += next.begin < begin;
        } else {
            record(&hazards->intervals[buffer].items[at++], writes, instr);
            begin = next.end;
        }
    }
    return true;
}

static void retire_use(pto_hazards *hazards, const pto_global_use *use, const pto_tensor *tensors)
{
    pto_old_uses *old = &hazards->old[use->writes];
    int64_t address = tensors[use->tensor].address;
    old->begin = old->end ? PTO_MIN(old->begin, address + use->box.offset_bytes)
                          : address + use->box.offset_bytes;
    old->end = PTO_MAX(old->end, address + use->box.end_bytes);
    old->stamps.at[use->pipe] = use->stamp;
}

static void add_global(pto_hazards *hazards, const pto_instr *access, const pto_tensor *tensors,
                       const newcomer *instr)
{
    uint32_t tensor = access->window->tensor;
    const pto_box *box = access->box;
    bool writes = pto_form_of(access)->window_access & PTO_WRITE;
    for (uint32_t i = 0; i < PTO_MIN(hazards->use_count, PTO_RECENT_USES); i++) {
        const pto_global_use *use = &hazards->recent[i];
        if (use->tensor == tensor && (writes || use->writes) &&
            use->box.offset_bytes < box->end_bytes && box->offset_bytes < use->box.end_bytes &&
            pto_boxes_overlap(&use->box, box))
            need(instr, use->pipe, use->stamp);
    }
    int64_t address = tensors[tensor].address;
    for (int kind = !writes; kind < 2; kind++)
        if (hazards->old[kind].begin < address + box->end_bytes &&
            address + box->offset_bytes < hazards->old[kind].end)
            pto_stamps_join(instr->needs, &hazards->old[kind].stamps);
    pto_global_use *slot = &hazards->recent[hazards->use_count % PTO_RECENT_USES];
    if (hazards->use_count++ >= PTO_RECENT_USES)
        retire_use(hazards, slot, tensors);
    *slot = (pto_global_use){tensor, instr->stamp, (uint8_t)instr->pipe, writes, *box};
}

bool pto_hazards_add(pto_hazards *hazards, const pto_instr *instr, const pto_tensor *tensors,
                     int32_t stamp, pto_stamps *needs)
{
    const pto_operand *operand = pto_form_of(instr)->operand;
    const newcomer self = {stamp, instr->pipe, needs};
    struct {
        pto_interval *first;
        size_t count;
    } found[PTO_MAX_TILES];
    bool all_exact = true;
    *needs = (pto_stamps){{0}};
    for (int i = 0; i < instr->tile_count; i++) {
        found[i].count = 0;
        if (!instr->span[i].count)
            continue;
        uint32_t begin = instr->span[i].addr, end = pto_span_end(instr->span[i]), covered = 0;
        pto_interval *intervals = hazards->intervals[instr->tile[i].buffer].items;
        size_t count = hazards->intervals[instr->tile[i].buffer].count,
               first = find(intervals, count, begin), at = first;
        for (; at < count && intervals[at].begin < end; at++) {
            gather(&intervals[at], operand[i].access & PTO_WRITE, &self);
            covered += intervals[at].end - intervals[at].begin;
        }
        found[i].count = at - first;
        found[i].first = at > first ? &intervals[first] : NULL;
        all_exact &= covered == end - begin && intervals[first].begin == begin &&
                     intervals[at - 1].end == end;
    }
    for (int i = 0; i < instr->tile_count; i++) {
        bool writes = operand[i].access & PTO_WRITE;
        if (all_exact)
            for (size_t j = 0; j < found[i].count; j++)
                record(&found[i].first[j], writes, &self);
        else if (instr->span[i].count &&
                 !record_range(hazards, instr->tile[i].buffer, instr->span[i].addr,
                               pto_span_end(instr->span[i]), writes, &self))
            return false;
    }
    if (instr->window && instr->box->run_bytes && tensors[instr->window->tensor].role != PTO_INPUT)
        add_global(hazards, instr, tensors, &self);
    return true;
}

void pto_hazards_reset(pto_hazards *hazards)
{
    for (pto_buffer buffer = 0; buffer < PTO_BUFFER_COUNT; buffer++)
        hazards->intervals[buffer].count = 0;
    hazards->use_count = 0;
    memset(hazards->old, 0, sizeof hazards->old);
}

void pto_hazards_free(pto_hazards *hazards)
{
    for (pto_buffer buffer = 0; buffer < PTO_BUFFER_COUNT; buffer++)
        free(hazards->intervals[buffer].items);
}
