/* Running a program on a chip: timing, checking, values and the golden comparison in one call.
 * Runs share nothing, so any number can go on at once. */
#ifndef PTO_SIM_RUN_H
#define PTO_SIM_RUN_H

#include "models/chip.h"
#include "models/l2.h"
#include "sim/result.h"
#include "traces/answers.h"

typedef struct pto_observer pto_observer;
typedef struct pto_watch pto_watch;
typedef struct pto_timing pto_timing;

/* What a pass over a finished run needs, such as recording it. */
typedef struct {
    const pto_program *program;
    const pto_chip *chip;
    const pto_limits *limits;
    pto_answers *answers;         /* lets streams and the task list be read again */
    const pto_memory *memory;     /* which tensors were given, and the seed of the rest */
    const void *const *inputs;    /* per tensor: its contents at launch, or NULL if never made */
    const pto_expected *expected; /* per tensor */
    const pto_l2 *starting_l2;    /* NULL for a cold or warm start */
    bool warm_l2;
    int threads;
} pto_run_view;

/* All zeros is a full run with a cold L2. */
typedef struct {
    bool timing_only, no_golden;
    bool no_check;          /* look for no races, misused flags or undefined data */
    bool warm_l2;           /* start as if the program had just run */
    pto_l2 *l2;             /* start from this state, and leave the final one in it; or NULL */
    int threads;            /* 0 for all the host's cores */
    const char *simd;       /* NULL for the fastest */
    uint64_t give_up_cycle; /* unless 0, a run that lasts longer may end as PTO_INTERRUPTED */
    /* Per tensor, or NULL. Entries with data replace the program's own golden result. */
    const pto_expected *expected;
    pto_watch *watches;      /* shown the values as they are computed; or NULL */
    pto_observer *observers; /* a list, told of the timing as it unfolds */
    /* Drives the timing to its end in place of the native loop. A timing-only run that turns out to
     * need values calls it again. */
    pto_status (*scheduler)(pto_timing *timing, void *context, pto_error *error);
    /* Called on the caller's thread every few milliseconds. False stops the run. */
    bool (*progress)(void *context, const char *phase, uint64_t instructions_done,
                     uint64_t instructions_total);
    /* Called last, unless the run failed; faults in the result are no failure. */
    pto_status (*afterwards)(void *context, const pto_run_view *view, pto_error *error);
    void *context;
} pto_run_options;

/* PTO_OK means that `result` is filled, even if the program was at fault or its result was wrong:
 * result->faults then says how. The tensors' final contents are in `memory`. Always free `result`.
 */
pto_status pto_run(const pto_program *program, const pto_chip *chip, pto_memory *memory,
                   const pto_run_options *options, pto_result *result, pto_error *error);

#endif
