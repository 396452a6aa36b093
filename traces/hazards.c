#include "traces/hazards.h"

#include <stdlib.h>
#include <string.h>

typedef struct {
    int32_t stamp, pipe;
    pto_needs *needs;
} newcomer;

PTO_INLINE void need(const newcomer *instr, int32_t pipe, int32_t stamp)
{
    if (stamp > instr->needs->stamps.at[pipe]) {
        instr->needs->stamps.at[pipe] = stamp;
        instr->needs->raised |= PTO_BIT(pipe);
    }
}

/* Needs are gathered for all operands before any is recorded, so an instruction never finds itself.
 */
PTO_INLINE void gather(const pto_interval *interval, bool writes, const newcomer *instr)
{
    need(instr, interval->write_pipe, interval->write_stamp);
    for (uint32_t pipes = writes ? interval->readers : 0; pipes; pipes &= pipes - 1)
        need(instr, __builtin_ctz(pipes), interval->read_stamp[__builtin_ctz(pipes)]);
}

PTO_INLINE void record(pto_interval *interval, bool writes, const newcomer *instr)
{
    if (writes) {
        interval->write_stamp = instr->stamp;
        interval->write_pipe = (uint8_t)instr->pipe;
        interval->readers = 0;
    } else {
        interval->read_stamp[instr->pipe] = instr->stamp;
        interval->readers |= (uint8_t)PTO_BIT(instr->pipe);
    }
}

/* The first interval that ends after `addr`. */
static size_t find(const pto_interval *intervals, size_t count, uint32_t addr)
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

/* Cuts and fills intervals so that some of them cover exactly an operand, and records the access.
 */
static bool record_range(pto_hazards *hazards, const pto_reach *reach, const newcomer *instr)
{
    pto_buffer buffer = reach->buffer;
    uint32_t begin = reach->begin, end = reach->end;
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
            record(&hazards->intervals[buffer].items[at++], reach->writes, instr);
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

static __attribute__((noinline)) void add_global(pto_hazards *hazards, const pto_instr *access,
                                                 int64_t shift_bytes, const pto_tensor *tensors,
                                                 newcomer self)
{
    uint32_t tensor = access->window->tensor;
    const newcomer *instr = &self;
    const pto_box moved = pto_box_moved(*access->box, shift_bytes), *box = &moved;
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
            for (pto_pipe pipe = 0; pipe < PTO_PIPE_COUNT; pipe++)
                need(instr, pipe, hazards->old[kind].stamps.at[pipe]);
    pto_global_use *slot = &hazards->recent[hazards->use_count % PTO_RECENT_USES];
    if (hazards->use_count++ >= PTO_RECENT_USES)
        retire_use(hazards, slot, tensors);
    *slot = (pto_global_use){tensor, instr->stamp, (uint8_t)instr->pipe, writes, *box};
}

/* For when some operand is not exactly a row of intervals. */
static __attribute__((noinline)) bool add_afresh(pto_hazards *hazards, const pto_prepared *prepared,
                                                 newcomer self)
{
    const pto_reach *first = prepared->reach, *last = first + prepared->reach_count;
    for (const pto_reach *reach = first; reach < last; reach++) {
        const pto_interval *intervals = hazards->intervals[reach->buffer].items;
        size_t count = hazards->intervals[reach->buffer].count;
        for (size_t at = find(intervals, count, reach->begin);
             at < count && intervals[at].begin < reach->end; at++)
            gather(&intervals[at], reach->writes, &self);
    }
    for (const pto_reach *reach = first; reach < last; reach++)
        if (!record_range(hazards, reach, &self))
            return false;
    return true;
}

/* Intervals that together are exactly the bytes of an operand. */
typedef struct {
    pto_interval *first, *last;
} interval_row;

PTO_INLINE bool gather_row(pto_hazards *hazards, pto_reach *reach, const newcomer *instr,
                           interval_row *row)
{
    size_t count = hazards->intervals[reach->buffer].count;
    pto_interval *items = hazards->intervals[reach->buffer].items;
    size_t first = reach->hint;
    if (PTO_UNLIKELY(first >= count || items[first].begin != reach->begin)) {
        if ((first = find(items, count, reach->begin)) == count)
            return false;
        reach->hint = (uint16_t)first;
    }
    pto_interval *at = &items[first];
    row->first = at;
    for (uint32_t begin = reach->begin; at->begin == begin; begin = at++->end) {
        gather(at, reach->writes, instr);
        row->last = at;
        if (at->end >= reach->end || at + 1 == items + count)
            return at->end == reach->end;
    }
    return false;
}

bool pto_hazards_add(pto_hazards *hazards, pto_prepared *prepared, int64_t shift_bytes,
                     const pto_tensor *tensors, int32_t stamp, pto_needs *needs)
{
    const pto_instr *instr = &prepared->instr;
    const newcomer self = {stamp, instr->pipe, needs};
    if (instr->window && instr->box->run_bytes && tensors[instr->window->tensor].role != PTO_INPUT)
        add_global(hazards, instr, shift_bytes, tensors, self);
    interval_row rows[PTO_MAX_TILES];
    size_t count = prepared->reach_count;
    for (size_t i = 0; i < count; i++)
        if (PTO_UNLIKELY(!gather_row(hazards, &prepared->reach[i], &self, &rows[i])))
            return add_afresh(hazards, prepared, self);
    for (size_t i = 0; i < count; i++)
        for (pto_interval *at = rows[i].first; at <= rows[i].last; at++)
            record(at, prepared->reach[i].writes, &self);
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
