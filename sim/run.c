/* A run is up to three passes over the program: values, timing with the checker, and the golden
 * comparison. The first two overlap where they can. A timing-only run computes values too if the
 * program turns out to ask about them. */
#include "sim/run.h"

#include "base/parallel.h"
#include "sim/check/checker.h"
#include "sim/check/compare.h"
#include "sim/check/watch.h"
#include "sim/engine/timing.h"
#include "sim/engine/values.h"

#include <stdlib.h>
#include <string.h>

/* Instructions and events between two calls of `progress`. */
enum { PROGRESS_WORK = 100000 };

typedef struct {
    const pto_program *program;
    const pto_chip *chip;
    pto_limits limits;
    pto_memory *memory;
    const pto_run_options *options;
    pto_result *result;
    pto_answers *answers;
    int threads;
    const pto_simd *simd;
    uint8_t *const *tensors; /* once values have been computed */
    pto_error values_error;
    pto_findings values_warnings;
    pto_status timing_status; /* PTO_NEEDS_VALUES until a timing pass has come to its end */
    pto_error timing_error;
    double seconds;
    const void **inputs;
    void **input_copies;
    pto_expected *own_expected, *expected;
    pto_l2 *starting_l2;
} run_state;

static bool keeps_going(const run_state *run, const char *phase, uint64_t instructions)
{
    return !run->options->progress ||
           run->options->progress(run->options->context, phase, instructions, 0);
}

static bool values_progress(void *context, uint64_t instructions)
{
    return keeps_going(context, "values", instructions);
}

static void inspect(void *context, const pto_task *task, int lane, const pto_instr *instr,
                    const pto_core_bytes *bytes, bool after)
{
    pto_watch_visit(((const run_state *)context)->options->watches, task, lane, instr, bytes,
                    after);
}

static bool wants_golden(const run_state *run)
{
    return !run->options->timing_only && !run->options->no_golden;
}

/* Notes each tensor's contents at launch, copying those that the run will change. */
static pto_status keep_inputs(run_state *run, bool about_to_write, pto_error *error)
{
    for (uint32_t i = 0; i < run->program->tensors.count; i++) {
        const pto_tensor *tensor = &run->program->tensors.items[i];
        bool given = pto_memory_is_given(run->memory, i);
        if (!given &&
            (!about_to_write || tensor->role == PTO_OUTPUT || tensor->role == PTO_SCRATCH))
            continue;
        void *data;
        PTO_TRY(pto_memory_get(run->memory, i, &data, error));
        if (about_to_write && tensor->role != PTO_INPUT) {
            if (!(run->input_copies[i] = malloc((size_t)tensor->bytes + 1)))
                return pto_out_of_memory(error);
            data = memcpy(run->input_copies[i], data, (size_t)tensor->bytes);
        }
        run->inputs[i] = data;
    }
    return PTO_OK;
}

static pto_status drive(const run_state *run, pto_timing *timing, const pto_result *result,
                        pto_error *error)
{
    uint64_t last = run->options->give_up_cycle;
    last = last && result == run->result ? last : PTO_NEVER;
    for (uint64_t next; (next = pto_timing_next_cycle(timing)) != PTO_NEVER;) {
        PTO_TRY(pto_timing_advance(timing, last, PROGRESS_WORK, error));
        if (next > last || !keeps_going(run, "timing", result->instructions))
            return pto_fail(error, PTO_INTERRUPTED, "interrupted");
    }
    return PTO_OK;
}

static pto_status add_fault(pto_result *result, const pto_error *fault, pto_error *error)
{
    return pto_findings_add(&result->faults, fault->kind, fault->message)
               ? PTO_OK
               : pto_out_of_memory(error);
}

/* One launch. Only the real one is observed, and scheduled as the options say. */
static pto_status time_launch(const run_state *run, pto_l2 *l2, bool real, pto_result *result,
                              pto_error *error)
{
    const pto_run_options *options = run->options;
    pto_timing *timing = NULL;
    pto_observer *observers = real ? options->observers : NULL;
    pto_checker *checker = NULL;
    if (real && !options->no_check) {
        if (!(checker = pto_checker_create(run->program, run->chip)))
            return pto_out_of_memory(error);
        observers = pto_checker_observer(checker, observers);
    }
    pto_status status = pto_timing_create(run->program, run->chip, run->answers, l2, observers,
                                          result, &timing, error);
    if (status == PTO_OK)
        status = real && options->scheduler ? options->scheduler(timing, options->context, error)
                                            : drive(run, timing, result, error);
    if (status == PTO_FAULT)
        status = add_fault(result, error, error);
    if (status == PTO_OK)
        status = pto_timing_finish(timing, error);
    if (status == PTO_OK && checker)
        status = pto_checker_finish(checker, result, error);
    pto_timing_destroy(timing);
    pto_checker_destroy(checker);
    return status;
}

/* A launch whose only results are its status and what it leaves in the L2. */
static pto_status rehearse(const run_state *run, pto_l2 *l2, pto_error *error)
{
    pto_result unused = {0};
    pto_status status = time_launch(run, l2, false, &unused, error);
    pto_result_free(&unused);
    return status;
}

static pto_status time_program(run_state *run, pto_error *error)
{
    const pto_run_options *options = run->options;
    double start = pto_host_seconds();
    pto_l2 *own = pto_l2_create(run->chip), *l2 = options->l2 ? options->l2 : own;
    pto_status status = own ? PTO_OK : pto_out_of_memory(error);
    /* What others can see cannot be started over, so find out first whether values are needed. */
    if (status == PTO_OK && !run->tensors &&
        (options->l2 || (!options->warm_l2 && options->observers))) {
        pto_l2 *probe = pto_l2_create(run->chip);
        status = probe ? rehearse(run, probe, error) : pto_out_of_memory(error);
        pto_l2_destroy(probe);
    }
    if (status == PTO_OK && options->warm_l2)
        status = rehearse(run, l2, error);
    if (status == PTO_OK)
        status = time_launch(run, l2, true, run->result, error);
    pto_l2_destroy(own);
    run->seconds += pto_host_seconds() - start;
    return status;
}

/* Whether timing may start before the values are known, and start over if it needs them. */
static bool can_time_early(const run_state *run)
{
    const pto_run_options *options = run->options;
    return run->threads > 1 && !options->l2 && !options->observers && !options->scheduler &&
           (!options->timing_only || run->program->must_verify_answers);
}

/* Runs beside the values, so it cannot share their answers. */
static bool time_early(void *context)
{
    run_state *run = context;
    pto_answers *none = pto_answers_create(run->program, run->memory);
    if (!none)
        return true;
    run_state early = {run->program, run->chip,   run->limits, run->memory,
                       run->options, run->result, none,        .tensors = run->tensors};
    run->timing_status = time_program(&early, &run->timing_error);
    pto_answers_destroy(none);
    if (run->timing_status == PTO_NEEDS_VALUES)
        pto_result_free(run->result);
    return run->timing_status != PTO_INTERRUPTED;
}

/* An error here is kept for later: timing finds most of the same, and explains them better. */
static pto_status compute_values(run_state *run, pto_error *error)
{
    PTO_TRY(pto_memory_get_all(run->memory, &run->tensors, error));
    if (run->options->afterwards || (wants_golden(run) && run->program->ops->expect))
        PTO_TRY(keep_inputs(run, true, error));
    pto_values_job job = {run->program,
                          &run->limits,
                          run->answers,
                          run->tensors,
                          run->simd,
                          run->threads,
                          run->options->progress ? values_progress : NULL,
                          run->options->watches ? inspect : NULL,
                          run,
                          run->options->no_check ? NULL : &run->values_warnings,
                          can_time_early(run) ? time_early : NULL};
    double start = pto_host_seconds();
    pto_status status = pto_compute_values(&job, error);
    run->seconds += pto_host_seconds() - start;
    if (status != PTO_FAULT && status != PTO_BAD_INPUT)
        return status;
    run->values_error = *error;
    return PTO_OK;
}

static pto_status add_values_warnings(run_state *run, pto_error *error)
{
    pto_findings *from = &run->values_warnings, *to = &run->result->warnings;
    if (!PTO_RESERVE(*to, to->count + from->count))
        return pto_out_of_memory(error);
    for (size_t i = 0; i < from->count; i++)
        to->items[to->count++] = from->items[i];
    from->count = 0;
    return PTO_OK;
}

static pto_status simulate(run_state *run, pto_error *error)
{
    if (!run->options->timing_only || run->program->must_verify_answers)
        PTO_TRY(compute_values(run, error));
    pto_status status = run->timing_status;
    if (status == PTO_NEEDS_VALUES)
        status = time_program(run, error);
    else if (status != PTO_OK)
        *error = run->timing_error;
    if (status == PTO_NEEDS_VALUES && !run->tensors) {
        pto_result_free(run->result);
        PTO_TRY(compute_values(run, error));
        status = time_program(run, error);
    }
    bool values_failed = run->values_error.status != PTO_OK;
    if (status == PTO_NEEDS_VALUES && !values_failed)
        return pto_fail(error, PTO_BAD_INPUT,
                        "the program asked other questions the second time that it was read");
    if ((status != PTO_OK && status != PTO_NEEDS_VALUES) || !values_failed ||
        run->result->faults.count)
        return status == PTO_NEEDS_VALUES ? PTO_OK : status;
    if (run->values_error.status == PTO_FAULT)
        return add_fault(run->result, &run->values_error, error);
    *error = run->values_error;
    return error->status;
}

static pto_status check_golden(run_state *run, pto_error *error)
{
    const pto_program *program = run->program;
    if (program->ops->expect)
        PTO_TRY(program->ops->expect(program, run->inputs, run->threads, run->own_expected, error));
    for (size_t i = 0; i < program->tensors.count; i++) {
        const pto_expected *given = run->options->expected;
        run->expected[i] = given && given[i].data ? given[i] : run->own_expected[i];
    }
    return pto_compare(program, &run->limits, run->answers, run->tensors, run->expected,
                       run->threads, run->result, error);
}

static pto_status run_passes(run_state *run, pto_error *error)
{
    const pto_run_options *options = run->options;
    PTO_TRY(pto_chip_check(run->chip, error));
    PTO_TRY(pto_simd_select(options->simd, &run->simd, error));
    if (options->l2 && !pto_l2_fits(options->l2, run->chip))
        return pto_fail(error, PTO_BAD_INPUT, "the L2 state was made for another size or line");
    if (options->l2 && options->afterwards && !(run->starting_l2 = pto_l2_clone(options->l2)))
        return pto_out_of_memory(error);
    PTO_TRY(simulate(run, error));
    PTO_TRY(add_values_warnings(run, error));
    run->result->host_seconds = run->seconds;
    if (run->tensors) {
        run->result->threads = run->threads;
        run->result->simd = run->simd->name;
    }
    if (wants_golden(run) && run->values_error.status == PTO_OK)
        PTO_TRY(check_golden(run, error));
    if (!options->afterwards)
        return PTO_OK;
    if (!run->tensors)
        PTO_TRY(keep_inputs(run, false, error));
    pto_run_view view = {run->program,     run->chip,   &run->limits,  run->answers,
                         run->memory,      run->inputs, run->expected, run->starting_l2,
                         options->warm_l2, run->threads};
    return options->afterwards(options->context, &view, error);
}

pto_status pto_run(const pto_program *program, const pto_chip *chip, pto_memory *memory,
                   const pto_run_options *options, pto_result *result, pto_error *error)
{
    *result = (pto_result){0};
    size_t count = program->tensors.count;
    run_state run = {program,
                     chip,
                     pto_chip_limits(chip),
                     memory,
                     options,
                     result,
                     pto_answers_create(program, memory),
                     pto_thread_count(options->threads),
                     .timing_status = PTO_NEEDS_VALUES,
                     .inputs = calloc(count + 1, sizeof(void *)),
                     .input_copies = calloc(count + 1, sizeof(void *)),
                     .own_expected = calloc(count + 1, sizeof(pto_expected)),
                     .expected = calloc(count + 1, sizeof(pto_expected))};
    bool complete =
        run.answers && run.inputs && run.input_copies && run.own_expected && run.expected;
    pto_status status = complete ? run_passes(&run, error) : pto_out_of_memory(error);
    for (size_t i = 0; complete && i < count; i++) {
        free(run.input_copies[i]);
        free(run.own_expected[i].data);
    }
    free(run.inputs);
    free(run.input_copies);
    free(run.own_expected);
    free(run.expected);
    pto_findings_free(&run.values_warnings);
    pto_l2_destroy(run.starting_l2);
    pto_answers_destroy(run.answers);
    return status;
}
