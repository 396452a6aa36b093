#include "sim/check/shadow.h"

#include "sim/check/ranges.h"

#include <stdlib.h>
#include <string.h>

typedef struct {
    const pto_toucher *by;
    pto_span span;
    uint32_t end;
    pto_buffer buffer;
} access;

static pto_box box_of(pto_span span)
{
    return (pto_box){span.addr,  pto_span_end(span), span.run_bytes,
                     span.count, span.count > 1,     {{span.count, span.stride_bytes}}};
}

/* The orders that the chip keeps without being told. */
PTO_INLINE bool is_kept_in_order(const pto_touch *earlier, const access *later)
{
    const pto_instr *instr = later->by->instr;
    if (earlier->pipe != instr->pipe)
        return earlier->streams && earlier->pipe == PTO_PIPE_FIX && instr->pipe == PTO_PIPE_M &&
               instr->unit_flag;
    if (earlier->tick == later->by->tick)
        return true;
    return earlier->streams &&
           (instr->pipe == PTO_PIPE_M ||
            (instr->pipe == PTO_PIPE_V && pto_same_span(earlier->span, later->span)));
}

static __attribute__((cold)) void report(const pto_touch *earlier, bool wrote, access later,
                                         bool writes)
{
    if (!pto_spans_overlap(earlier->span, later.span))
        return;
    pto_site site = {earlier->file, earlier->line, earlier->op, earlier->pipe};
    const pto_toucher *by = later.by;
    pto_report_race(by->faults,
                    &(pto_race){{site, by->where, wrote, box_of(earlier->span)},
                                {pto_site_of(by->instr), by->where, writes, box_of(later.span)},
                                PTO_SAME_LANE,
                                .buffer = later.buffer});
}

PTO_INLINE void search(pto_touches *list, bool wrote, const access *later, bool writes)
{
    const pto_clock *known = later->by->known;
    pto_touch *items = list->items;
    for (size_t i = list->count; i-- > 0;) {
        pto_touch *earlier = &items[i];
        if (earlier->end <= later->span.addr || later->end <= earlier->span.addr)
            continue;
        if (earlier->tick > known->at[earlier->pipe] && !is_kept_in_order(earlier, later))
            report(earlier, wrote, *later, writes);
        if (writes && pto_span_covers(later->span, earlier->span) && i != --list->count)
            *earlier = items[list->count];
    }
}

PTO_INLINE void search_shelf(pto_shelf *shelf, const access *later, bool writes)
{
    search(&shelf->writes, true, later, writes);
    if (writes)
        search(&shelf->reads, false, later, true);
}

static void search_cells(pto_buffer_shadow *shadow, access later, bool writes)
{
    size_t first = later.span.addr >> PTO_CELL_SHIFT, last = (later.end - 1) >> PTO_CELL_SHIFT;
    for (size_t word = first / 64; word <= last / 64 && word < shadow->occupied.count; word++) {
        uint64_t bits = shadow->occupied.items[word];
        if (word == first / 64)
            bits &= UINT64_MAX << first % 64;
        if (word == last / 64)
            bits &= UINT64_MAX >> (63 - last % 64);
        for (; bits; bits &= bits - 1) {
            pto_shelf *shelf = &shadow->cells.items[word * 64 + (size_t)__builtin_ctzll(bits)];
            search_shelf(shelf, &later, writes);
            if (shelf->reads.count + shelf->writes.count == 0)
                shadow->occupied.items[word] &= ~(bits & -bits);
        }
    }
}

/* NULL when memory runs out. */
static pto_shelf *occupy_cell(pto_buffer_shadow *shadow, size_t cell)
{
    while (shadow->cells.count <= cell)
        if (!PTO_PUSH(shadow->cells, (pto_shelf){0}))
            return NULL;
    while (shadow->occupied.count <= cell / 64)
        if (!PTO_PUSH(shadow->occupied, 0))
            return NULL;
    shadow->occupied.items[cell / 64] |= UINT64_C(1) << cell % 64;
    return &shadow->cells.items[cell];
}

PTO_INLINE bool enter(pto_buffer_shadow *shadow, const access *later, bool writes)
{
    pto_shelf *shelf = &shadow->wide;
    search_shelf(shelf, later, writes);
    if (shadow->occupied.count)
        search_cells(shadow, *later, writes);
    size_t cell = later->span.addr >> PTO_CELL_SHIFT;
    if (cell == (later->end - 1) >> PTO_CELL_SHIFT && !(shelf = occupy_cell(shadow, cell)))
        return false;
    const pto_instr *instr = later->by->instr;
    pto_touches *list = writes ? &shelf->writes : &shelf->reads;
    size_t at = writes ? list->count : 0;
    while (at < list->count &&
           !(list->items[at].end == later->end && list->items[at].pipe == instr->pipe &&
             pto_same_span(list->items[at].span, later->span)))
        at++;
    if (at == list->count) {
        if (!PTO_RESERVE(*list, at + 1))
            return false;
        list->count++;
    }
    list->items[at] = (pto_touch){later->end, later->span, instr->pipe,     later->by->streams,
                                  instr->op,  instr->line, later->by->tick, instr->file};
    return true;
}

bool pto_shadow_enter(pto_buffer_shadow shadows[static PTO_BUFFER_COUNT], const pto_toucher *by)
{
    const pto_instr *instr = by->instr;
    const pto_operand *operand = pto_form_of(instr)->operand;
    /* The destination goes last, so that work in place is reported as a read. */
    for (int i = instr->tile_count; i-- > 0;) {
        if (!instr->span[i].count)
            continue;
        access later = {by, instr->span[i], pto_span_end(instr->span[i]), instr->tile[i].buffer};
        if (!(operand[i].access & PTO_WRITE ? enter(&shadows[later.buffer], &later, true)
                                            : enter(&shadows[later.buffer], &later, false)))
            return false;
    }
    return true;
}

void pto_shadow_clear(pto_buffer_shadow *shadow)
{
    shadow->wide.reads.count = shadow->wide.writes.count = 0;
    for (size_t word = 0; word < shadow->occupied.count; word++) {
        for (uint64_t bits = shadow->occupied.items[word]; bits; bits &= bits - 1) {
            pto_shelf *shelf = &shadow->cells.items[word * 64 + (size_t)__builtin_ctzll(bits)];
            shelf->reads.count = shelf->writes.count = 0;
        }
    }
    shadow->occupied.count = 0;
}

static void free_shelf(pto_shelf *shelf)
{
    free(shelf->reads.items);
    free(shelf->writes.items);
}

void pto_shadow_free(pto_buffer_shadow *shadow)
{
    free_shelf(&shadow->wide);
    for (size_t i = 0; i < shadow->cells.count; i++)
        free_shelf(&shadow->cells.items[i]);
    free(shadow->cells.items);
    free(shadow->occupied.items);
}
