/* One run of a kernel, a .pto file or a trace, of the many that a sweep or a search makes. */
#ifndef PTO_SIM_EXPLORE_TRIAL_H
#define PTO_SIM_EXPLORE_TRIAL_H

#include "kernels/kernel.h"
#include "sim/result.h"
#include "traces/pto/source.h"

/* A .pto file if it has neither a kernel nor a trace. Threads may share it. */
typedef struct {
    char *name;
    const pto_kernel *kernel;
    pto_program *trace;
    pto_text source;
    uint64_t checksum; /* of a file's contents */
} pto_subject;

/* Close it whatever the status. */
pto_status pto_subject_open(const char *name, pto_subject *target, pto_error *error);
void pto_subject_close(pto_subject *target);

typedef struct {
    const pto_subject *target;
    pto_chip chip;
    pto_launch launch; /* a kernel takes its arguments alone */
    enum { PTO_L2_AS_RECORDED, PTO_L2_COLD, PTO_L2_WARM } l2;
    uint64_t seed, give_up_cycle;
    bool values, no_check;
    int threads;
    bool (*keeps_going)(void *context); /* on any thread; once false, always false */
    void *context;
} pto_trial;

/* As pto_run. A kernel is lowered anew for the chip. */
pto_status pto_trial_run(const pto_trial *trial, pto_result *result, pto_error *error);

/* Whether a status says only that this trial's parameters cannot be run. */
static inline bool pto_is_illegal(pto_status status)
{
    return status == PTO_BAD_INPUT || status == PTO_FAULT;
}

#endif
