/* Running tensor programs in tests. */
#ifndef PTO_TESTS_RECORDING_H
#define PTO_TESTS_RECORDING_H

#include "kernels/tensor/tensor.h"
#include "tests/support/harness.h"

/* All optional. Parameters without values get seeded random ones. */
typedef struct {
    const pto_chip *chip;
    const double *values[8]; /* per parameter that has contents, converted to its dtype */
    pto_binding binding;
    pto_run_options options;
} test_launch;

/* Finishes, binds, runs and releases a recording. A failure at any stage is left in `status`. */
test_run test_try_recording(pto_recording *r, const test_launch *launch);

/* Element `index` of a tensor after a run. */
double test_element(test_run *run, const char *name, int64_t index);

#endif
