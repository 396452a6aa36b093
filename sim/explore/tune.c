#include "sim/explore/tune.h"

#include <math.h>

/* Small tiles make many instructions, so the worst tilings take longest to time. In a long cube
 * kernel each first gets a short start, and is dropped if it is far behind the default's pace. */
enum { START_SHARE = 16, LEAST_START_CYCLES = 10000 };
#define HOPELESS_SLOWDOWN 1.75

typedef struct {
    const pto_trial *trial;
    const pto_knob *const *knobs;
    size_t knob_count;
    uint64_t start_cycles; /* 0 if no tiling is dropped early */
    double least_start_macs;
} tuning;

typedef struct {
    double time_us; /* infinity if it did not end, or not well */
    double cycles, cube_macs;
} outcome;

void pto_tune_apply(const pto_knob *const *knobs, size_t knob_count, const uint32_t *choice,
                    const char **arguments, pto_launch *launch)
{
    for (size_t i = 0; i < knob_count; i++)
        if (*pto_knob_value(knobs[i], choice[i]))
            arguments[launch->argument_count++] = knobs[i]->pairs.items[choice[i]];
}

/* Only times; the winner is run again with the checks that were asked for. A NULL choice is the
 * default. */
static pto_status time_choice(const tuning *job, const uint32_t *choice, bool cold,
                              uint64_t give_up_cycle, outcome *seen, pto_error *error)
{
    pto_trial trial = *job->trial;
    const char *arguments[PTO_MAX_PARAMS]; /* each is a different parameter of the kernel */
    memcpy(arguments, trial.launch.arguments, trial.launch.argument_count * sizeof *arguments);
    trial.launch.arguments = arguments;
    pto_tune_apply(job->knobs, choice ? job->knob_count : 0, choice, arguments, &trial.launch);
    trial.l2 = cold ? PTO_L2_COLD : trial.l2;
    trial.values = false;
    trial.no_check = true;
    trial.threads = 1;
    trial.give_up_cycle = give_up_cycle;
    pto_result result;
    pto_status status = pto_trial_run(&trial, &result, error);
    *seen = (outcome){status == PTO_OK && !result.faults.count ? result.time_us : INFINITY,
                      (double)result.cycles, (double)result.cube_macs};
    pto_result_free(&result);
    if (!trial.keeps_going(trial.context))
        return pto_fail(error, PTO_INTERRUPTED, "interrupted");
    return pto_is_illegal(status) || status == PTO_INTERRUPTED ? PTO_OK : status;
}

static pto_status measure(void *context, const uint32_t *choice, double limit_us, double *time_us,
                          pto_error *error)
{
    const tuning *job = context;
    outcome seen;
    *time_us = INFINITY;
    if (job->start_cycles && isfinite(limit_us)) {
        PTO_TRY(time_choice(job, choice, true, job->start_cycles, &seen, error));
        if (seen.cube_macs < job->least_start_macs)
            return PTO_OK;
    }
    uint64_t limit = isinf(limit_us) ? 0 : (uint64_t)(limit_us * job->trial->chip.clock_mhz) + 1;
    PTO_TRY(time_choice(job, choice, false, limit, &seen, error));
    *time_us = seen.time_us;
    return PTO_OK;
}

/* A cold start can be much slower than the whole, so the lower of the two paces counts. */
static pto_status set_pace(tuning *job, outcome whole, pto_error *error)
{
    if (isinf(whole.time_us) || whole.cube_macs == 0 || whole.cycles < 4 * LEAST_START_CYCLES)
        return PTO_OK;
    job->start_cycles = PTO_MAX((uint64_t)whole.cycles / START_SHARE, LEAST_START_CYCLES);
    outcome start;
    PTO_TRY(time_choice(job, NULL, true, job->start_cycles, &start, error));
    double mean_macs = whole.cube_macs * (double)job->start_cycles / whole.cycles;
    job->least_start_macs = fmin(start.cube_macs, mean_macs) / HOPELESS_SLOWDOWN;
    return PTO_OK;
}

pto_status pto_tune(const pto_trial *trial, const pto_knob *const *knobs, size_t knob_count,
                    bool exhaustive, pto_search_result *best, pto_error *error)
{
    tuning job = {trial, knobs, knob_count};
    pto_search search = {(uint32_t)knob_count, .measure = measure, .context = &job,
                         .threads = trial->threads, .exhaustive = exhaustive};
    bool has_default = true;
    for (size_t i = 0; i < PTO_MIN(knob_count, PTO_MAX_SEARCH_AXES); i++) {
        search.choices[i] = (uint32_t)knobs[i]->pairs.count;
        has_default &= !*pto_knob_value(knobs[i], 0);
    }
    outcome usual;
    PTO_TRY(time_choice(&job, NULL, has_default, 0, &usual, error));
    if (has_default && !exhaustive)
        PTO_TRY(set_pace(&job, usual, error));
    PTO_TRY(pto_search_run(&search, best, error));
    if (!has_default)
        best->default_cost = usual.time_us;
    return PTO_OK;
}
