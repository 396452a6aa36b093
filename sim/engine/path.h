/* The critical path, found as the run goes. Each time that the engine keeps has a step beside it:
 * the last link of the chain of delays that produced it. Chains share their beginnings, so the
 * steps form a tree. Now and then its dead branches are dropped and its plain stretches summed by
 * source line, so its size does not follow the length of the run. A stretch of over a thousand
 * lines keeps only the costliest apart; the sums by pipe and cause stay exact. */
#ifndef PTO_SIM_ENGINE_PATH_H
#define PTO_SIM_ENGINE_PATH_H

#include "sim/engine/observer.h"
#include "sim/result.h"

/* A step's number. Step 0 is the launch, at cycle 0. */
typedef uint32_t pto_step_id;

/* It lasts from its parent's end to its own. */
typedef struct {
    const char *file;
    uint32_t line;
    pto_step_id parent;
    uint64_t end_and_what; /* from the high bits down: end cycle, op, pipe, pto_path_cause */
} pto_path_step;

enum { PTO_STEP_PIPE_SHIFT = 4, PTO_STEP_OP_SHIFT = 7, PTO_STEP_END_SHIFT = 18 };

typedef struct {
    PTO_ARRAY(pto_path_step) steps;
    PTO_ARRAY(pto_step_id *) held;
    size_t prune_at;
    bool failed; /* memory ran out */
} pto_path;

/* False when memory runs out. */
bool pto_path_init(pto_path *path);
void pto_path_free(pto_path *path);

/* Follows `parent` with a delay that `instr` is to blame for, which ends at `end_cycle`. */
PTO_INLINE pto_step_id pto_path_add(pto_path *path, pto_step_id parent, pto_path_cause cause,
                                    const pto_timed *instr, uint64_t end_cycle)
{
    if (PTO_UNLIKELY(!PTO_RESERVE(path->steps, path->steps.count + 1))) {
        path->failed = true;
        return parent;
    }
    path->steps.items[path->steps.count] =
        (pto_path_step){instr->file, instr->line, parent,
                        end_cycle << PTO_STEP_END_SHIFT | (uint64_t)instr->op << PTO_STEP_OP_SHIFT |
                            (uint64_t)instr->pipe << PTO_STEP_PIPE_SHIFT | cause};
    return (pto_step_id)path->steps.count++;
}

/* Names a step that must outlive the next pruning, which renumbers it in place. */
static inline void pto_path_hold(pto_path *path, pto_step_id *step)
{
    if (*step)
        path->failed |= !PTO_PUSH(path->held, step);
}

/* False if memory has run out, here or earlier; as for pto_path_sum. */
bool pto_path_prune(pto_path *path);
/* Sums the chain that ends at `last`, and invalidates every step. */
bool pto_path_sum(pto_path *path, pto_step_id last, pto_critical_path *sum);

#endif
