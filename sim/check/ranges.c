#include "sim/check/ranges.h"

#include <stdlib.h>

static void remember(pto_ranges *set, pto_span span)
{
    uint32_t at = set->remembered_count < PTO_REMEMBERED_SPANS
                      ? set->remembered_count++
                      : set->next_forgotten++ % PTO_REMEMBERED_SPANS;
    set->remembered[at] = span;
}

bool pto_ranges_hold_runs(pto_ranges *set, pto_span span)
{
    for (uint32_t i = 0; i < set->remembered_count; i++)
        if (pto_span_covers(set->remembered[i], span))
            return true;
    const pto_range *items = set->ranges.items;
    size_t at = pto_ranges_find(set, span.addr);
    for (uint32_t run = 0, begin = span.addr; run < span.count; run++, begin += span.stride_bytes) {
        while (at < set->ranges.count && items[at].end < begin + span.run_bytes)
            at++;
        if (at == set->ranges.count || items[at].begin > begin)
            return false;
    }
    remember(set, span);
    return true;
}

pto_range pto_ranges_gap(const pto_ranges *set, uint32_t begin, uint32_t end)
{
    size_t at = pto_ranges_find(set, begin);
    if (at < set->ranges.count && set->ranges.items[at].begin <= begin)
        begin = set->ranges.items[at++].end;
    if (at < set->ranges.count)
        end = PTO_MIN(end, set->ranges.items[at].begin);
    return (pto_range){PTO_MIN(begin, end), end};
}

/* Finds the ranges first..last - 1 that meet or touch a span, and makes room for their successors
 * both in `spare` and in the set. */
static bool open_stretch(pto_ranges *set, pto_span span, size_t *first, size_t *last)
{
    *first = span.addr ? pto_ranges_find(set, span.addr - 1) : 0;
    for (*last = *first;
         *last < set->ranges.count && set->ranges.items[*last].begin <= pto_span_end(span);)
        ++*last;
    return PTO_RESERVE(set->spare, *last - *first + span.count) &&
           PTO_RESERVE(set->ranges, set->ranges.count + span.count);
}

static void replace_stretch(pto_ranges *set, size_t first, size_t last, size_t count)
{
    pto_range *items = set->ranges.items;
    if (first + count != last)
        memmove(&items[first + count], &items[last], (set->ranges.count - last) * sizeof *items);
    memcpy(&items[first], set->spare.items, count * sizeof *items);
    set->ranges.count = set->ranges.count + count - (last - first);
}

bool pto_ranges_add(pto_ranges *set, pto_span span)
{
    size_t first, last, count = 0;
    if (!open_stretch(set, span, &first, &last))
        return false;
    const pto_range *old = set->ranges.items;
    pto_range *merged = set->spare.items;
    uint32_t run = 0, begin = span.addr;
    for (size_t at = first; at < last || run < span.count;) {
        pto_range next = {begin, begin + span.run_bytes};
        if (run == span.count || (at < last && old[at].begin < begin))
            next = old[at++];
        else
            run++, begin += span.stride_bytes;
        if (count && next.begin <= merged[count - 1].end)
            merged[count - 1].end = PTO_MAX(merged[count - 1].end, next.end);
        else
            merged[count++] = next;
    }
    replace_stretch(set, first, last, count);
    if (span.count > 1)
        remember(set, span);
    return true;
}

bool pto_ranges_remove(pto_ranges *set, pto_span span)
{
    size_t first, last, count = 0;
    if (!open_stretch(set, span, &first, &last))
        return false;
    for (uint32_t i = set->remembered_count; i-- > 0;)
        if (set->remembered[i].addr < pto_span_end(span) &&
            span.addr < pto_span_end(set->remembered[i]))
            set->remembered[i] = set->remembered[--set->remembered_count];
    uint32_t run = 0, begin = span.addr;
    for (size_t at = first; at < last; at++) {
        pto_range rest = set->ranges.items[at];
        for (; run < span.count && begin < rest.end; run++, begin += span.stride_bytes) {
            if (rest.begin < begin)
                set->spare.items[count++] = (pto_range){rest.begin, begin};
            rest.begin = PTO_MAX(rest.begin, begin + span.run_bytes);
            if (begin + span.run_bytes > rest.end)
                break; /* the run goes on into the next range */
        }
        if (rest.begin < rest.end)
            set->spare.items[count++] = rest;
    }
    replace_stretch(set, first, last, count);
    return true;
}

void pto_ranges_free(pto_ranges *set)
{
    free(set->ranges.items);
    free(set->spare.items);
}
