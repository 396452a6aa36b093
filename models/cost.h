/* How long an instruction takes when it involves nothing outside its core. */
#ifndef PTO_MODELS_COST_H
#define PTO_MODELS_COST_H

#include "models/ticks.h"

typedef struct {
    uint64_t busy_cycles;     /* until its pipe can take the next instruction */
    uint64_t conflict_cycles; /* the part of that lost to UB bank conflicts */
    uint64_t latency_cycles;  /* from then until its results can be used */
    uint64_t issues;          /* machine instructions that the scalar unit dispatches for it */
    uint64_t work;            /* multiply-adds on the cube; lanes on the vector unit */
} pto_cost;

enum { PTO_SCALAR_CACHE_LINES = 64 };

/* The tags of a scalar unit's data cache, direct-mapped. All zeros is empty. */
typedef struct {
    int64_t line_after[PTO_SCALAR_CACHE_LINES];
} pto_scalar_cache;

/* Each takes a prepared instruction of its pipe. */
pto_cost pto_vector_cost(const pto_chip *chip, const pto_instr *instr);
pto_cost pto_cube_cost(const pto_chip *chip, const pto_instr *instr);
/* MTE1, or FixPipe inside the core. */
pto_cost pto_move_cost(const pto_chip *chip, const pto_instr *instr);
pto_cost pto_scalar_cost(const pto_chip *chip, const pto_instr *instr, const pto_tensor *tensors,
                         pto_scalar_cache *cache);

#endif
