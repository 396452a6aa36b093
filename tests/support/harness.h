/* Running small programs and library kernels in tests. Each call ends the test if it cannot run;
 * faults in the simulated program are left in the result for the test to look at. */
#ifndef PTO_TESTS_HARNESS_H
#define PTO_TESTS_HARNESS_H

#include "sim/run.h"
#include "tests/support/test.h"
#include "traces/emitter.h"

/* A built-in chip, changed by settings such as "cube_cores=2 l2.size_mib=1". */
pto_chip test_chip(const char *name, const char *settings);

/* A program made of a function. Left at zero, it has one cube task and no tensors. */
typedef struct {
    void (*body)(pto_emitter *emitter, const pto_task *task, int lane, const void *context);
    const void *context;
    pto_task_kind kind;
    uint32_t task_count;   /* copies of one task, if `tasks` is NULL */
    const pto_task *tasks; /* `task_count` of them */
    pto_tensor tensors[6]; /* those with a name */
    void *data[6];         /* bound to them, where not NULL */
} test_program;

typedef struct {
    pto_program *program;
    pto_memory *memory;
    pto_result result;
    pto_status status; /* of pto_run, or of building a kernel */
    pto_error error;
} test_run;

/* `chip` and `options` may be NULL. These two leave a failure in `status`, and do not end the test.
 */
test_run test_try_program(const test_program *program, const pto_chip *chip,
                          const pto_run_options *options);
/* `command` is as after `ptosim run`: "matmul m=64 n=64 k=64". */
test_run test_try_kernel(const char *command, const pto_chip *chip, const pto_run_options *options);

/* `text` is a text trace, whose own chip is not used. */
test_run test_try_trace(const char *text, const pto_chip *chip, const pto_run_options *options);

/* Ends the test unless the run worked and had no fault; returns it. */
test_run test_clean(test_run run);
/* The cycles of a clean timing-only run. */
uint64_t test_program_cycles(const test_program *program, const pto_chip *chip);
uint64_t test_kernel_cycles(const char *command, const pto_chip *chip);
uint64_t test_trace_cycles(const char *text, const pto_chip *chip);

const void *test_tensor(test_run *run, const char *name);
void test_run_free(test_run *run);

#endif
