/* The timing engine: one launch of a program on a chip, as events in 64-bit cycles.
 *
 * Only transfers, cross-core flags and the start and end of tasks are events; between them a core
 * runs ahead by itself. Events in one cycle go by core number, then transfers by pipe, cross-core
 * flags, task ends and task starts. A scheduler decides only when the engine is called. */
#ifndef PTO_SIM_ENGINE_TIMING_H
#define PTO_SIM_ENGINE_TIMING_H

#include "models/memory.h"
#include "sim/engine/observer.h"
#include "sim/result.h"
#include "traces/answers.h"

typedef struct pto_timing pto_timing;

#define PTO_NEVER UINT64_MAX

/* Everything that it is given must outlive it. Statistics go into `result`, which starts empty. */
pto_status pto_timing_create(const pto_program *program, const pto_chip *chip, pto_answers *answers,
                             pto_l2 *l2, pto_observer *observers, pto_result *result,
                             pto_timing **created, pto_error *error);
void pto_timing_destroy(pto_timing *timing);

/* Replaces the built-in HBM. Call it before the first advance. */
void pto_timing_set_port(pto_timing *timing, pto_memory_port *port);

/* The cycle of the next event, or PTO_NEVER if there is none. */
uint64_t pto_timing_next_cycle(const pto_timing *timing);
/* Handles events up to and including `until_cycle`, but returns early after `work_limit`
 * instructions and events or so. */
pto_status pto_timing_advance(pto_timing *timing, uint64_t until_cycle, uint64_t work_limit,
                              pto_error *error);

/* Answers one request to the port, at a cycle no earlier than the last one advanced to. */
pto_status pto_timing_port_answer(pto_timing *timing, uint32_t token, uint64_t cycle,
                                  pto_error *error);
/* Requests to the port that have not been answered. */
uint64_t pto_timing_port_pending(const pto_timing *timing);

/* Completes the statistics, also after an error. With no event left and tasks unfinished, it adds
 * a deadlock to the result's faults. */
pto_status pto_timing_finish(pto_timing *timing, pto_error *error);

#endif
