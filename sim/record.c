#include "sim/record.h"

#include "base/file.h"
#include "models/chip_params.h"
#include "traces/file/reader.h"
#include "traces/file/write.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

pto_trace_format pto_trace_format_for(const char *path)
{
    return pto_has_suffix(path, ".txt") ? PTO_TRACE_TEXT : PTO_TRACE_BINARY;
}

static const char *built_in_name(const char *name)
{
    for (const char *const *known = pto_chip_names; *known; known++)
        if (strcasecmp(name, *known) == 0)
            return *known;
    return NULL;
}

/* A chip is stored as a built-in one and the parameters in which it differs. */
static pto_status describe_chip(const pto_chip *chip, pto_trace_setup *setup, pto_error *error)
{
    const char *name = built_in_name(chip->name);
    snprintf(setup->chip, sizeof setup->chip, "%s", name ? name : pto_chip_names[0]);
    pto_chip base;
    PTO_TRY(pto_chip_load(setup->chip, &base, error));
    if (strcmp(base.name, chip->name) != 0 && !pto_trace_setup_add(setup, "name", chip->name, 0))
        return pto_out_of_memory(error);
    for (const pto_chip_param *param = pto_chip_params; param->path; param++) {
        double value = pto_chip_value(chip, param);
        if (value == pto_chip_value(&base, param))
            continue;
        char number[32];
        snprintf(number, sizeof number, "%.17g", value);
        if (!pto_trace_setup_add(setup, param->path, number, 0))
            return pto_out_of_memory(error);
    }
    return PTO_OK;
}

typedef struct {
    pto_trace_setup *setup;
    bool failed;
} run_collector;

static void collect_run(void *context, int64_t address, int64_t bytes, bool dirty)
{
    run_collector *collector = context;
    collector->failed |=
        !PTO_PUSH(collector->setup->cached, (pto_cached_run){address, bytes, dirty});
}

static pto_status describe_start(const pto_run_view *view, pto_trace_setup *setup, pto_error *error)
{
    setup->seed = pto_memory_seed(view->memory);
    setup->warm_l2 = view->warm_l2;
    run_collector collector = {setup};
    if (view->starting_l2 &&
        (!pto_l2_contents(view->starting_l2, collect_run, &collector) || collector.failed))
        return pto_out_of_memory(error);
    return describe_chip(view->chip, setup, error);
}

static pto_status write_trace(const pto_recording *recording, pto_trace_format format, FILE *stream,
                              const char *path, pto_error *error)
{
    pto_status status = format == PTO_TRACE_TEXT
                            ? pto_write_text_trace(recording, stream, path, error)
                            : pto_write_binary_trace(recording, stream, path, error);
    if (status == PTO_NEEDS_VALUES)
        status = pto_fault(error, PTO_KIND_NONE,
                           "a fault stopped the program before it had the values that its later "
                           "instructions depend on");
    return status == PTO_FAULT ? pto_error_context(error, "cannot record %s", path) : status;
}

pto_status pto_record(const pto_run_view *view, pto_trace_format format, FILE *stream,
                      const char *path, pto_error *error)
{
    size_t count = view->program->tensors.count;
    const void **given = calloc(count + 1, sizeof *given);
    if (!given)
        return pto_out_of_memory(error);
    for (uint32_t i = 0; i < count; i++)
        if (pto_memory_is_given(view->memory, i))
            given[i] = view->inputs[i];
    pto_trace_setup setup = {0};
    pto_recording recording = {view->program, view->limits, view->answers,
                               &setup,        given,        view->expected};
    pto_status status = describe_start(view, &setup, error);
    if (status == PTO_OK)
        status = write_trace(&recording, format, stream, path, error);
    pto_trace_setup_free(&setup);
    free(given);
    return status;
}

typedef struct {
    pto_trace_format format;
    FILE *stream;
    const char *path;
} conversion;

static pto_status write_converted(void *context, const pto_run_view *view, pto_error *error)
{
    const conversion *job = context;
    pto_recording recording = {view->program, view->limits, view->answers,
                               pto_trace_setup_of(view->program)};
    return write_trace(&recording, job->format, job->stream, job->path, error);
}

pto_status pto_trace_convert(const pto_program *trace, pto_trace_format format, FILE *stream,
                             const char *path, pto_error *error)
{
    if (!pto_trace_of(trace))
        return pto_fail(error, PTO_BAD_INPUT, "%s is not a trace", trace->title);
    pto_chip chip;
    PTO_TRY(pto_replay_chip(trace, &chip, error));
    pto_memory *memory;
    PTO_TRY(pto_memory_create(trace, pto_replay_seed(trace), 0, &memory, error));
    conversion job = {format, stream, path};
    pto_status status;
    if (pto_trace_of(trace)->has_open_questions) {
        pto_run_options options = {
            .timing_only = true, .afterwards = write_converted, .context = &job};
        pto_result result;
        status = pto_run(trace, &chip, memory, &options, &result, error);
        pto_result_free(&result);
    } else {
        pto_limits limits = pto_chip_limits(&chip);
        pto_run_view view = {trace, &chip, &limits, pto_answers_create(trace, memory)};
        status = view.answers ? write_converted(&job, &view, error) : pto_out_of_memory(error);
        pto_answers_destroy(view.answers);
    }
    pto_memory_destroy(memory);
    return status;
}

static pto_status in_trace(const pto_program *program, uint32_t line, pto_error *error)
{
    const char *path = pto_trace_of(program)->path;
    return line ? pto_error_context(error, "%s:%" PRIu32, path, line)
                : pto_error_context(error, "%s", path);
}

pto_status pto_replay_chip(const pto_program *program, pto_chip *chip, pto_error *error)
{
    const pto_trace_setup *setup = pto_trace_setup_of(program);
    int index = 0;
    /* Never a path: a trace does not make its reader open other files. */
    if (setup && *setup->chip &&
        pto_parse_choice("chip", setup->chip, pto_chip_names, &index, error) != PTO_OK)
        return in_trace(program, setup->chip_line, error);
    PTO_TRY(pto_chip_load(pto_chip_names[index], chip, error));
    if (!setup)
        return PTO_OK;
    for (size_t i = 0; i < setup->settings.count; i++) {
        const pto_chip_setting *setting = &setup->settings.items[i];
        if (strcasecmp(setting->path, "name") == 0)
            snprintf(chip->name, sizeof chip->name, "%s", setting->value);
        else if (pto_chip_set(chip, setting->path, setting->value, error) != PTO_OK)
            return in_trace(program, setting->line, error);
    }
    return pto_chip_check(chip, error) == PTO_OK ? PTO_OK : in_trace(program, 0, error);
}

uint64_t pto_replay_seed(const pto_program *program)
{
    const pto_trace_setup *setup = pto_trace_setup_of(program);
    return setup ? setup->seed : 0;
}

/* Only the newest bytes that fit are read in, so that a huge claim costs no more than a full L2. */
static pto_status fill_l2(const pto_trace_setup *setup, const pto_chip *chip, pto_l2 *l2,
                          pto_error *error)
{
    const pto_cached_run *runs = setup->cached.items;
    int64_t room_bytes = (int64_t)(chip->l2.size_mib * 0x1p20);
    size_t first = setup->cached.count;
    while (first > 0 && room_bytes > 0)
        room_bytes -= runs[--first].bytes;
    for (size_t i = first; i < setup->cached.count; i++) {
        if ((double)(runs[i].address + runs[i].bytes) > chip->hbm.size_gib * 0x1p30)
            return pto_fail(error, PTO_BAD_INPUT,
                            "L2 starts with address %" PRId64 ", beyond hbm.size_gib (%g)",
                            runs[i].address + runs[i].bytes - 1, chip->hbm.size_gib);
        int64_t skipped = i == first ? PTO_MAX(-room_bytes, 0) : 0;
        pto_burst burst = {runs[i].address + skipped, runs[i].bytes - skipped, 1, 0};
        pto_l2_outcome unused;
        if (!pto_l2_access(l2, &burst, runs[i].dirty ? PTO_L2_WRITE : PTO_L2_READ, &unused, NULL,
                           NULL))
            return pto_out_of_memory(error);
    }
    return PTO_OK;
}

pto_status pto_replay_l2(const pto_program *program, const pto_chip *chip, pto_run_options *options,
                         pto_error *error)
{
    const pto_trace_setup *setup = pto_trace_setup_of(program);
    if (!setup)
        return PTO_OK;
    options->warm_l2 = setup->warm_l2;
    options->l2 = NULL;
    if (setup->cached.count == 0)
        return PTO_OK;
    if (!(options->l2 = pto_l2_create(chip)))
        return pto_out_of_memory(error);
    return fill_l2(setup, chip, options->l2, error) == PTO_OK ? PTO_OK
                                                              : in_trace(program, 0, error);
}
