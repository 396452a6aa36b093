/* For flag insertion: which earlier instructions of its stream an instruction must follow.
 * It may name more than it has to, never fewer. */
#ifndef PTO_TRACES_HAZARDS_H
#define PTO_TRACES_HAZARDS_H

#include "traces/memo.h"

/* For each pipe, the stamp of an instruction on it, or 0. Stamps rise along a stream. */
typedef struct {
    int32_t at[PTO_PIPE_COUNT + 1];
} pto_stamps;

static inline void pto_stamps_join(pto_stamps *restrict to, const pto_stamps *restrict from)
{
    for (size_t pipe = 0; pipe < PTO_COUNT_OF(to->at); pipe++)
        to->at[pipe] = PTO_MAX(to->at[pipe], from->at[pipe]);
}

typedef struct {
    uint32_t begin, end;
    int32_t write_stamp;
    uint8_t write_pipe;
    uint8_t readers; /* a bit for each pipe that has read it since that write */
    int32_t read_stamp[PTO_PIPE_COUNT];
} pto_interval;

typedef struct {
    uint32_t tensor;
    int32_t stamp;
    uint8_t pipe;
    bool writes;
    pto_box box;
} pto_global_use;

/* Accesses too old to list, as one range of simulated addresses. */
typedef struct {
    int64_t begin, end;
    pto_stamps stamps;
} pto_old_uses;

enum { PTO_RECENT_USES = 16 };

typedef struct {
    PTO_ARRAY(pto_interval) intervals[PTO_BUFFER_COUNT]; /* sorted and disjoint */
    uint32_t use_count;
    pto_old_uses old[2]; /* reads, then writes */
    pto_global_use recent[PTO_RECENT_USES];
} pto_hazards;

typedef struct {
    pto_stamps stamps;
    uint32_t raised; /* a bit for each pipe whose stamp has been raised */
} pto_needs;

/* Records an instruction, with its window moved by `shift_bytes`, and raises `needs` to what it
 * depends on. False when memory runs out. */
bool pto_hazards_add(pto_hazards *hazards, pto_prepared *prepared, int64_t shift_bytes,
                     const pto_tensor *tensors, int32_t stamp, pto_needs *needs);
void pto_hazards_reset(pto_hazards *hazards);
void pto_hazards_free(pto_hazards *hazards);

#endif
