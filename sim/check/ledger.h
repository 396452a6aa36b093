/* A ledger of accesses to global memory, which finds those that a new one conflicts with.
 *
 * It stays small in two ways. Accesses that advance evenly in place and in time, as a loop's do,
 * are one series. And a write retires what it overwrites, since whatever would conflict with that
 * conflicts with the write too. */
#ifndef PTO_SIM_CHECK_LEDGER_H
#define PTO_SIM_CHECK_LEDGER_H

#include "sim/check/patterns.h"

typedef struct {
    pto_pattern *pattern;
    int64_t offset_bytes; /* in the tensor */
    uint64_t tick;        /* when, on its source's clock */
    uint32_t source;
    uint32_t line; /* in its pattern's file */
} pto_access_record;

typedef struct {
    pto_access_record first;
    int64_t step_bytes;
    uint32_t count, step_ticks;
    uint32_t step_lines; /* modulo 2^32; not 0 where a trace has the loop written out */
} pto_series;

typedef PTO_ARRAY(pto_series) pto_series_list;

typedef struct pto_ledger_node pto_ledger_node;

/* What the ledgers of one run share. Zero it and set `tensors` and `pitch_bytes` to begin. */
typedef struct {
    const pto_tensor *tensors;
    uint32_t *pitch_bytes; /* per tensor, zero at first: the row length that searches assume */
    PTO_ARRAY(pto_ledger_node) nodes;
    PTO_ARRAY(uint32_t) found;
    uint32_t first_free;
    bool out_of_memory;
} pto_ledger_pool;

/* All zeros is empty. Ledgers in use at one time have different ids. */
typedef struct {
    uint32_t id;
    uint32_t root[PTO_USE_COUNT];
    bool in_order; /* whatever follows an access follows the earlier ones of its source too */
} pto_ledger;

/* Decides which recorded accesses the new one follows. */
typedef struct pto_judge pto_judge;
struct pto_judge {
    uint64_t floor; /* it follows every tick below this */
    /* Whether it follows all of the series. May say no when in doubt, unless the count is 1. */
    bool (*follows)(pto_judge *judge, const pto_series *series);
    void (*conflict)(pto_judge *judge, const pto_access_record *earlier,
                     const pto_access_record *later);
    bool is_quick; /* `follows` costs less than comparing bytes */
};

/* Tells the judge of the accesses that conflict with `access`, at most one from each series, and
 * records it. Accesses of one pattern join a series only if they come with the same `thread`.
 * Without a judge, it is an old access that is known to conflict with none. */
void pto_ledger_enter(pto_ledger_pool *pool, pto_ledger *ledger, const pto_access_record *access,
                      uint32_t thread, pto_judge *judge);

/* Whether an access to `box`, with the tensor and use of `key`, would conflict with any. True
 * too if it would take looking at more than `most_series` to tell. */
bool pto_ledger_may_conflict(pto_ledger_pool *pool, const pto_ledger *ledger,
                             const pto_pattern_key *key, const pto_box *box, pto_judge *judge,
                             size_t most_series);

static inline bool pto_uses_conflict(pto_use a, pto_use b)
{
    return a == PTO_USE_LINE || b == PTO_USE_LINE ? a == b : a != b || a == PTO_USE_WRITE;
}

/* Empties a ledger into `list`. */
void pto_ledger_drain(pto_ledger_pool *pool, pto_ledger *ledger, pto_series_list *list);

pto_series pto_series_part(const pto_series *series, uint32_t skipped, uint32_t count);

void pto_ledger_pool_free(pto_ledger_pool *pool);

static inline uint64_t pto_series_last_tick(const pto_series *series)
{
    return series->first.tick + (uint64_t)(series->count - 1) * series->step_ticks;
}

static inline pto_box pto_access_box(const pto_access_record *access)
{
    return pto_box_moved(access->pattern->key.shape, access->offset_bytes);
}

static inline pto_box pto_series_box(const pto_series *series)
{
    return pto_box_repeated(pto_access_box(&series->first), series->count, series->step_bytes);
}

#endif
