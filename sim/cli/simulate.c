/* One run from the command line. Outputs are opened first, so that a bad path costs no waiting, and
 * committed last, so that a failure leaves none behind. */
#include "base/parallel.h"
#include "sim/check/watch.h"
#include "sim/cli/cli.h"
#include "sim/record.h"
#include "sim/report/json.h"
#include "sim/report/profile.h"
#include "sim/report/summary.h"
#include "traces/tensor_file.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define PROGRESS_DELAY_SECONDS 1.0
#define PROGRESS_INTERVAL_SECONDS 0.2

typedef struct {
    uint32_t tensor;
    const char *path;
    pto_output file;
} tensor_output;

typedef struct {
    const cli_options *options;
    const pto_chip *chip;
    const pto_program *program;
    pto_run_options run;
    pto_systemc_engine_fn *engine;
    pto_memory *memory;
    pto_expected *expected;
    tensor_output *outputs;
    pto_output recording;
    pto_profile *profile;
    pto_error unrecorded; /* the fault that kept the program from being recorded */
    pto_result result;
    double next_progress_seconds;
    bool progress_shown;
} simulation;

static bool show_progress(void *context, const char *phase, uint64_t done, uint64_t total)
{
    (void)total;
    simulation *sim = context;
    if (pto_host_seconds() >= sim->next_progress_seconds) {
        fprintf(stderr, "\r%s: %.2f million instructions\033[K", phase, (double)done / 1e6);
        sim->next_progress_seconds = pto_host_seconds() + PROGRESS_INTERVAL_SECONDS;
        sim->progress_shown = true;
    }
    return true;
}

static void show_timing_progress(void *context)
{
    show_progress(context, "timing", ((simulation *)context)->result.instructions, 0);
}

static pto_status schedule(pto_timing *timing, void *context, pto_error *error)
{
    simulation *sim = context;
    return sim->engine(timing, sim->chip->clock_mhz,
                       sim->run.progress ? show_timing_progress : NULL, sim, error);
}

static pto_status record(void *context, const pto_run_view *view, pto_error *error)
{
    simulation *sim = context;
    const char *path = sim->options->record;
    pto_status status =
        pto_record(view, pto_trace_format_for(path), sim->recording.stream, path, error);
    if (status != PTO_FAULT)
        return status;
    sim->unrecorded = *error;
    pto_output_discard(&sim->recording);
    return PTO_OK;
}

static pto_status named_file(const simulation *sim, const char *option, const char *pair,
                             uint32_t *tensor, const char **path, pto_error *error)
{
    char name[PTO_NAME_BYTES];
    PTO_TRY(cli_split(option, pair, name, path, error));
    return pto_program_find_tensor(sim->program, name, tensor, error) == PTO_OK
               ? PTO_OK
               : pto_error_context(error, "--%s", option);
}

static pto_status load_tensors(simulation *sim, pto_error *error)
{
    const cli_options *options = sim->options;
    const pto_tensor *tensors = sim->program->tensors.items;
    uint32_t tensor;
    const char *path;
    for (size_t i = 0; i < options->in.count; i++) {
        PTO_TRY(named_file(sim, "in", options->in.items[i], &tensor, &path, error));
        if (pto_memory_is_given(sim->memory, tensor))
            return pto_fail(error, PTO_BAD_INPUT, "--in names %s twice", tensors[tensor].name);
        if (tensors[tensor].role == PTO_OUTPUT || tensors[tensor].role == PTO_SCRATCH)
            return pto_fail(error, PTO_BAD_INPUT, "--in names %s, which is not an input",
                            tensors[tensor].name);
        void *data;
        PTO_TRY(pto_memory_provide(sim->memory, tensor, &data, error));
        PTO_TRY(pto_tensor_load(path, &tensors[tensor], sim->program->shapes_are_inferred, data,
                                error));
    }
    for (size_t i = 0; i < options->expect.count; i++) {
        PTO_TRY(named_file(sim, "expect", options->expect.items[i], &tensor, &path, error));
        if (sim->expected[tensor].data)
            return pto_fail(error, PTO_BAD_INPUT, "--expect names %s twice", tensors[tensor].name);
        PTO_TRY(pto_expected_load(path, &tensors[tensor], &sim->expected[tensor], error));
    }
    return PTO_OK;
}

static pto_status set_watches(simulation *sim, pto_error *error)
{
    const cli_strings *positions = &sim->options->print_tile;
    if (positions->count && sim->options->timing_only)
        return pto_fail(error, PTO_BAD_INPUT,
                        "--timing-only computes no values, so it cannot go with --print-tile");
    for (size_t i = 0; i < positions->count; i++)
        if (pto_watch_create(positions->items[i], sim->program, sim->run.watches, &sim->run.watches,
                             error) != PTO_OK)
            return pto_error_context(error, "--print-tile");
    return PTO_OK;
}

/* A fault may be why a position was never reached, so it keeps its exit status. */
static pto_status print_tiles(const simulation *sim, pto_status outcome, pto_error *error)
{
    pto_text text = {0};
    pto_error failure;
    pto_status status = pto_watch_report(sim->run.watches, &text, &failure);
    fputs(pto_text_str(&text), sim->options->json ? stderr : stdout);
    pto_text_free(&text);
    if (status == PTO_OK)
        return outcome;
    pto_error_context(&failure, "--print-tile");
    *error = failure;
    return outcome == PTO_OK ? status : outcome;
}

/* Of two outputs with one name, only the last would be left. */
static pto_status check_names_differ(const simulation *sim, pto_error *error)
{
    const cli_options *options = sim->options;
    const char *others[] = {options->record, options->timeline, options->report, options->pipes,
                            options->vcd};
    size_t tensors = options->out.count, count = tensors + PTO_COUNT_OF(others);
    /* The profile compares its own four. */
    for (size_t first = 0; first <= tensors; first++) {
        const char *path = first < tensors ? sim->outputs[first].path : options->record;
        for (size_t second = first + 1; path && second < count; second++) {
            const char *other =
                second < tensors ? sim->outputs[second].path : others[second - tensors];
            if (other && strcmp(path, other) == 0 && strcmp(path, "/dev/null") != 0)
                return pto_fail(error, PTO_BAD_INPUT, "%s is named for two outputs", path);
        }
    }
    return PTO_OK;
}

static pto_status set_up(simulation *sim, pto_error *error)
{
    static const char *const l2_states[] = {"cold", "warm", NULL};
    const cli_options *options = sim->options;
    int64_t threads, seed;
    int warm = 0;
    PTO_TRY(cli_integer("threads", options->threads, 1, PTO_MAX_THREADS, 0, &threads, error));
    PTO_TRY(cli_integer("seed", options->seed, 0, INT64_MAX, (int64_t)pto_replay_seed(sim->program),
                        &seed, error));
    if (options->l2)
        PTO_TRY(pto_parse_choice("--l2", options->l2, l2_states, &warm, error));
    if (options->timing_only && options->out.count + options->expect.count)
        return pto_fail(error, PTO_BAD_INPUT,
                        "--timing-only computes no values, so it cannot go with --out or --expect");
    PTO_TRY(cli_load_engine(options, &sim->engine, error));
    sim->expected = calloc(sim->program->tensors.count + 1, sizeof *sim->expected);
    sim->outputs = calloc(options->out.count + 1, sizeof *sim->outputs);
    if (!sim->expected || !sim->outputs)
        return pto_out_of_memory(error);
    sim->run = (pto_run_options){.timing_only = options->timing_only,
                                 .no_golden = options->no_golden,
                                 .no_check = options->no_check,
                                 .warm_l2 = warm,
                                 .threads = (int)threads,
                                 .simd = options->simd,
                                 .expected = sim->expected,
                                 .scheduler = sim->engine ? schedule : NULL,
                                 .progress = isatty(STDERR_FILENO) ? show_progress : NULL,
                                 .afterwards = options->record ? record : NULL,
                                 .context = sim};
    PTO_TRY(set_watches(sim, error));
    if (!options->l2)
        PTO_TRY(pto_replay_l2(sim->program, sim->chip, &sim->run, error));
    if (options->record)
        PTO_TRY(pto_output_open(&sim->recording, options->record, error));
    pto_profile_options files = {options->timeline, options->report, options->pipes,
                                 options->window,   options->cores,  options->vcd};
    PTO_TRY(pto_profile_create(&files, &sim->profile, error));
    sim->next_progress_seconds = pto_host_seconds() + PROGRESS_DELAY_SECONDS;
    for (size_t i = 0; i < options->out.count; i++) {
        tensor_output *output = &sim->outputs[i];
        PTO_TRY(
            named_file(sim, "out", options->out.items[i], &output->tensor, &output->path, error));
        PTO_TRY(pto_output_open(&output->file, output->path, error));
    }
    PTO_TRY(check_names_differ(sim, error));
    PTO_TRY(pto_memory_create(sim->program, (uint64_t)seed, (int)threads, &sim->memory, error));
    return load_tensors(sim, error);
}

static pto_status write_outputs(simulation *sim, pto_error *error)
{
    for (size_t i = 0; i < sim->options->out.count; i++) {
        tensor_output *output = &sim->outputs[i];
        void *data;
        PTO_TRY(pto_memory_get(sim->memory, output->tensor, &data, error));
        PTO_TRY(pto_tensor_save(&output->file, output->path,
                                &sim->program->tensors.items[output->tensor], data, error));
        PTO_TRY(pto_output_flush(&output->file, error));
    }
    PTO_TRY(pto_output_flush(&sim->recording, error));
    PTO_TRY(pto_profile_commit(sim->profile, error));
    for (size_t i = 0; i < sim->options->out.count; i++)
        PTO_TRY(pto_output_commit(&sim->outputs[i].file, error));
    return sim->recording.stream ? pto_output_commit(&sim->recording, error) : PTO_OK;
}

static void describe_result(const simulation *sim, pto_text *text)
{
    if (!sim->options->json) {
        pto_summary(text, sim->program->title, sim->chip, &sim->result);
        return;
    }
    char *json = pto_result_json(sim->program->title, sim->chip, &sim->result);
    text->failed = !json;
    if (json)
        pto_text_add(text, "%s\n", json);
    free(json);
}

/* The texts come first, so that running out of memory for them replaces no file. */
static pto_status conclude(simulation *sim, pto_error *error)
{
    pto_text summary = {0}, findings = {0};
    describe_result(sim, &summary);
    pto_summary_findings(&findings, &sim->result);
    pto_status status =
        summary.failed || findings.failed ? pto_out_of_memory(error) : write_outputs(sim, error);
    if (status == PTO_OK) {
        fputs(pto_text_str(&summary), stdout);
        fflush(stdout);
        fputs(pto_text_str(&findings), stderr);
        *error = sim->unrecorded;
        bool at_fault = sim->result.faults.count || error->status != PTO_OK;
        status = print_tiles(sim, at_fault ? PTO_FAULT : PTO_OK, error);
    }
    pto_text_free(&summary);
    pto_text_free(&findings);
    return status;
}

pto_status cli_simulate(const cli_options *options, const pto_chip *chip,
                        const pto_program *program, pto_error *error)
{
    simulation sim = {options, chip, program};
    void *spacer = cli_warm_heap(program);
    pto_status status = set_up(&sim, error);
    if (status == PTO_OK)
        status =
            pto_profile_run(sim.profile, program, chip, sim.memory, &sim.run, &sim.result, error);
    if (sim.progress_shown)
        fputs("\r\033[K", stderr);
    if (status == PTO_OK)
        status = conclude(&sim, error);
    for (size_t i = 0; sim.outputs && i < options->out.count; i++)
        pto_output_discard(&sim.outputs[i].file);
    for (size_t i = 0; sim.expected && i < program->tensors.count; i++)
        free(sim.expected[i].data);
    pto_output_discard(&sim.recording);
    pto_profile_destroy(sim.profile);
    pto_l2_destroy(sim.run.l2);
    pto_watch_destroy(sim.run.watches);
    free(sim.outputs);
    free(sim.expected);
    pto_result_free(&sim.result);
    pto_memory_destroy(sim.memory);
    free(spacer);
    return status;
}
