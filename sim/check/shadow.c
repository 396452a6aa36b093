#include "sim/check/shadow.h"

#include "sim/check/ranges.h"

#include <stdlib.h>
#include <string.h>

static pto_box box_of(pto_span span)
{
    return (pto_box){span.addr,  pto_span_end(span), span.run_bytes,
                     span.count, span.count > 1,     {{span.count, span.stride_bytes}}};
}

/* The orders that the chip keeps without being told. */
PTO_INLINE bool is_kept_in_order(const pto_touch *earlier, const pto_touch *later,
                                 const pto_toucher *by)
{
    if (earlier->pipe != later->pipe)
        return earlier->streams && earlier->pipe == PTO_PIPE_FIX && later->pipe == PTO_PIPE_M &&
               by->instr->unit_flag;
    if (earlier->tick == by->tick)
        return true;
    return earlier->streams &&
           (later->pipe == PTO_PIPE_M ||
            (later->pipe == PTO_PIPE_V && pto_same_span(earlier->span, later->span)));
}

static __attribute__((cold, noinline)) void
report(const pto_touch *earlier, bool wrote, const pto_planned_touch *later, const pto_toucher *by)
{
    if (!pto_spans_overlap(earlier->span, later->touch.span))
        return;
    pto_site site = {earlier->file, earlier->line, earlier->op, earlier->pipe};
    pto_report_race(by->faults, &(pto_race){{site, *by->where, wrote, box_of(earlier->span)},
                                            {pto_site_of(by->instr), *by->where, later->writes,
                                             box_of(later->touch.span)},
                                            PTO_SAME_LANE,
                                            .buffer = later->buffer});
}

PTO_INLINE bool covers(const pto_touch *later, const pto_touch *earlier)
{
    return later->span.addr <= earlier->span.addr && earlier->end <= later->end &&
           (later->span.count == 1 || pto_span_covers(later->span, earlier->span));
}

PTO_INLINE void search(pto_touches *list, bool wrote, const pto_planned_touch *later, bool writes,
                       const pto_toucher *by)
{
    if (!list->count)
        return;
    const uint32_t begin = later->touch.span.addr, end = later->touch.end;
    pto_touch *items = list->items, *last = items + list->count;
    for (pto_touch *earlier = last; earlier != items;) {
        earlier--;
        if (earlier->end <= begin || end <= earlier->span.addr)
            continue;
        if (earlier->tick > by->known->at[earlier->pipe] &&
            !is_kept_in_order(earlier, &later->touch, by))
            report(earlier, wrote, later, by);
        if (writes && covers(&later->touch, earlier)) {
            list->count--;
            if (earlier != --last)
                *earlier = *last;
        }
    }
}

PTO_INLINE void search_shelf(pto_shelf *shelf, const pto_planned_touch *later, bool writes,
                             const pto_toucher *by)
{
    search(&shelf->writes, true, later, writes, by);
    if (writes)
        search(&shelf->reads, false, later, true, by);
}

static __attribute__((noinline)) void
search_cells(pto_buffer_shadow *shadow, const pto_planned_touch *later, const pto_toucher *by)
{
    size_t first = later->touch.span.addr >> PTO_CELL_SHIFT,
           last = (later->touch.end - 1) >> PTO_CELL_SHIFT;
    for (size_t word = first / 64; word <= last / 64 && word < shadow->occupied.count; word++) {
        uint64_t bits = shadow->occupied.items[word];
        if (word == first / 64)
            bits &= UINT64_MAX << first % 64;
        if (word == last / 64)
            bits &= UINT64_MAX >> (63 - last % 64);
        for (; bits; bits &= bits - 1) {
            pto_shelf *shelf = &shadow->cells.items[word * 64 + (size_t)__builtin_ctzll(bits)];
            search_shelf(shelf, later, later->writes, by);
            if (shelf->reads.count + shelf->writes.count == 0)
                shadow->occupied.items[word] &= ~(bits & -bits);
        }
    }
}

/* NULL when memory runs out. */
static __attribute__((noinline)) pto_shelf *occupy_cell(pto_buffer_shadow *shadow, size_t cell)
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

/* The same pipe's last read of the same bytes, or NULL. */
PTO_INLINE pto_touch *find_read(const pto_touches *reads, const pto_touch *later)
{
    const uint32_t end = later->end;
    pto_touch *read = reads->items;
    for (size_t left = reads->count; left > 0; left--, read++)
        if (PTO_UNLIKELY(read->end == end) && read->pipe == later->pipe &&
            pto_same_span(read->span, later->span))
            return read;
    return NULL;
}

PTO_INLINE bool enter(pto_buffer_shadow *shadow, const pto_planned_touch *later, bool writes,
                      const pto_toucher *by)
{
    pto_shelf *shelf = &shadow->wide;
    search_shelf(shelf, later, writes, by);
    if (shadow->occupied.count)
        search_cells(shadow, later, by);
    if (later->fits_a_cell &&
        !(shelf = occupy_cell(shadow, later->touch.span.addr >> PTO_CELL_SHIFT)))
        return false;
    pto_touches *list = writes ? &shelf->writes : &shelf->reads;
    pto_touch *touch = writes ? NULL : find_read(list, &later->touch);
    if (!touch) {
        if (PTO_UNLIKELY(!PTO_RESERVE(*list, list->count + 1)))
            return false;
        touch = &list->items[list->count++];
    }
    memcpy(touch, &later->touch, offsetof(pto_touch, line));
    touch->line = by->instr->line;
    touch->tick = by->tick;
    touch->file = by->instr->file;
    return true;
}

void pto_plan_touches(pto_touch_plan *plan, const pto_instr *instr, bool streams)
{
    const pto_operand *operand = pto_form_of(instr)->operand;
    plan->count = 0;
    /* The destination goes last, so that work in place is reported as a read. */
    for (int i = instr->tile_count; i-- > 0;) {
        pto_span span = instr->span[i];
        if (span.count)
            plan->operand[plan->count++] = (pto_planned_touch){
                {pto_span_end(span), span, instr->pipe, streams, instr->op},
                instr->tile[i].buffer,
                operand[i].access & PTO_WRITE,
                span.addr >> PTO_CELL_SHIFT == (pto_span_end(span) - 1) >> PTO_CELL_SHIFT};
    }
}

bool pto_shadow_enter(pto_buffer_shadow shadows[static PTO_BUFFER_COUNT],
                      const pto_touch_plan *plan, const pto_toucher *by)
{
    for (const pto_planned_touch *later = plan->operand, *end = later + plan->count; later < end;
         later++)
        if (!(later->writes ? enter(&shadows[later->buffer], later, true, by)
                            : enter(&shadows[later->buffer], later, false, by)))
            return false;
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
