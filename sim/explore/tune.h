/* Finding a kernel's fastest tiling on one chip. */
#ifndef PTO_SIM_EXPLORE_TUNE_H
#define PTO_SIM_EXPLORE_TUNE_H

#include "sim/explore/knob.h"
#include "sim/explore/search.h"
#include "sim/explore/trial.h"

/* Searches the knobs' values, which go after the trial's own arguments. Costs are in microseconds,
 * and `default_cost` is with none of the knobs given. */
pto_status pto_tune(const pto_trial *trial, const pto_knob *const *knobs, size_t knob_count,
                    bool exhaustive, pto_search_result *best, pto_error *error);

/* Appends a choice per knob to the launch's arguments, which must be `arguments`. */
void pto_tune_apply(const pto_knob *const *knobs, size_t knob_count, const uint32_t *choice,
                    const char **arguments, pto_launch *launch);

#endif
