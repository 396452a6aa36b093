/* Compares a run's tensors with their golden results. */
#ifndef PTO_SIM_CHECK_COMPARE_H
#define PTO_SIM_CHECK_COMPARE_H

#include "sim/result.h"
#include "traces/answers.h"

/* Sets result->golden. A tensor that differs adds a fault with the first wrong element, both
 * values and the instruction that stored it. */
pto_status pto_compare(const pto_program *program, const pto_limits *limits, pto_answers *answers,
                       uint8_t *const *tensors, const pto_expected *expected, int threads,
                       pto_result *result, pto_error *error);

#endif
