/* Computes a program's values on host threads, in any order that its edges and flags allow.
 * Atomic stores apply by task number, then lane, then position, so a program without races gives
 * the same bytes on any number of threads. */
#ifndef PTO_SIM_ENGINE_VALUES_H
#define PTO_SIM_ENGINE_VALUES_H

#include "isa/exec.h"
#include "sim/result.h"
#include "traces/answers.h"

typedef struct {
    const pto_program *program;
    const pto_limits *limits;
    pto_answers *answers;
    uint8_t *const *tensors;
    const pto_simd *simd;
    int threads;
    /* Optional; called now and then on the caller's thread. False stops the run. */
    bool (*progress)(void *context, uint64_t instructions);
    /* Optional; called on any thread just before and just after each instruction that has values.
     */
    void (*inspect)(void *context, const pto_task *task, int lane, const pto_instr *instr,
                    const pto_core_bytes *bytes, bool after);
    void *context;
    pto_findings *warnings; /* optional; gets those that only values can show */
    /* Optional; other work, which the caller's thread does first while the rest begin on the
     * values. False stops the run. */
    bool (*beside)(void *context);
} pto_values_job;

pto_status pto_compute_values(const pto_values_job *job, pto_error *error);

#endif
