/* A set of byte addresses in a buffer, as sorted ranges that do not touch. */
#ifndef PTO_SIM_CHECK_RANGES_H
#define PTO_SIM_CHECK_RANGES_H

#include "isa/tile.h"

#include <string.h>

typedef struct {
    uint32_t begin, end;
} pto_range;

enum { PTO_REMEMBERED_SPANS = 16 };

/* All zeros is empty. */
typedef struct {
    PTO_ARRAY(pto_range) ranges, spare;
    /* Strided spans that it is known to hold, since finding out takes a step for each run. */
    pto_span remembered[PTO_REMEMBERED_SPANS];
    uint32_t remembered_count, next_forgotten;
} pto_ranges;

static inline bool pto_same_span(pto_span a, pto_span b)
{
    return memcmp(&a, &b, sizeof a) == 0;
}

/* True only if `outer` has every byte of `inner`. It may miss that when their strides differ. */
static inline bool pto_span_covers(pto_span outer, pto_span inner)
{
    if (inner.addr < outer.addr || pto_span_end(inner) > pto_span_end(outer))
        return false;
    return outer.count == 1 ||
           ((inner.count == 1 || inner.stride_bytes == outer.stride_bytes) &&
            (inner.addr - outer.addr) % outer.stride_bytes + inner.run_bytes <= outer.run_bytes);
}

/* The first range that ends after `addr`, or the count. */
static inline size_t pto_ranges_find(const pto_ranges *set, uint32_t addr)
{
    size_t low = 0;
    for (size_t high = set->ranges.count; low < high;) {
        size_t middle = (low + high) / 2;
        if (set->ranges.items[middle].end <= addr)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

bool pto_ranges_hold_runs(pto_ranges *set, pto_span span);

/* Here and below, spans are not empty. */
static inline bool pto_ranges_hold(pto_ranges *set, pto_span span)
{
    size_t at = pto_ranges_find(set, span.addr);
    if (at == set->ranges.count || set->ranges.items[at].begin > span.addr)
        return false;
    return pto_span_end(span) <= set->ranges.items[at].end ||
           (span.count > 1 && pto_ranges_hold_runs(set, span));
}

/* The first stretch of begin..end that the set lacks; empty if there is none. */
pto_range pto_ranges_gap(const pto_ranges *set, uint32_t begin, uint32_t end);

/* Each is false when memory runs out. */
bool pto_ranges_add(pto_ranges *set, pto_span span);
bool pto_ranges_remove(pto_ranges *set, pto_span span);

static inline void pto_ranges_clear(pto_ranges *set)
{
    set->ranges.count = set->remembered_count = 0;
}

void pto_ranges_free(pto_ranges *set);

#endif
