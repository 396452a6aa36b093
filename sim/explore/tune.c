#include "sim/explore/tune.h"

#include <math.h>

typedef struct {
    const pto_trial *trial;
    const pto_knob *const *knobs;
    size_t knob_count;
} tuning;

void pto_tune_apply(const pto_knob *const *knobs, size_t knob_count, const uint32_t *choice,
                    const char **arguments, pto_launch *launch)
{
    for (size_t i = 0; i < knob_count; i++)
        if (*pto_knob_value(knobs[i], choice[i]))
            arguments[launch->argument_count++] = knobs[i]->pairs.items[choice[i]];
}

/* Only times; the winner is run again with the checks that the trial asks for. */
static pto_status measure(void *context, const uint32_t *choice, double limit_us, double *time_us,
                          pto_error *error)
{
    const tuning *job = context;
    pto_trial trial = *job->trial;
    const char *arguments[PTO_MAX_PARAMS]; /* each is a different parameter of the kernel */
    memcpy(arguments, trial.launch.arguments, trial.launch.argument_count * sizeof *arguments);
    trial.launch.arguments = arguments;
    pto_tune_apply(job->knobs, job->knob_count, choice, arguments, &trial.launch);
    trial.values = false;
    trial.no_check = true;
    trial.threads = 1;
    trial.give_up_cycle = isinf(limit_us) ? 0 : (uint64_t)(limit_us * trial.chip.clock_mhz) + 1;
    pto_result result;
    pto_status status = pto_trial_run(&trial, &result, error);
    *time_us = status == PTO_OK && !result.faults.count ? result.time_us : INFINITY;
    pto_result_free(&result);
    if (!trial.keeps_going(trial.context))
        return pto_fail(error, PTO_INTERRUPTED, "interrupted");
    return pto_is_illegal(status) || status == PTO_INTERRUPTED ? PTO_OK : status;
}

pto_status pto_tune(const pto_trial *trial, const pto_knob *const *knobs, size_t knob_count,
                    bool exhaustive, pto_search_result *best, pto_error *error)
{
    tuning job = {trial, knobs, knob_count};
    pto_search search = {(uint32_t)knob_count, .measure = measure, .context = &job,
                         .threads = trial->threads, .exhaustive = exhaustive};
    bool starts_at_default = true;
    for (size_t i = 0; i < PTO_MIN(knob_count, PTO_MAX_SEARCH_AXES); i++) {
        search.choices[i] = (uint32_t)knobs[i]->pairs.count;
        starts_at_default &= !*pto_knob_value(knobs[i], 0);
    }
    PTO_TRY(pto_search_run(&search, best, error));
    job.knob_count = 0;
    return starts_at_default ? PTO_OK
                             : measure(&job, best->choice, INFINITY, &best->default_cost, error);
}
