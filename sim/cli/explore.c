/* `sweep` and `tune`. */
#include "base/file.h"
#include "base/parallel.h"
#include "sim/cli/cli.h"
#include "sim/explore/sweep.h"

#include <string.h>
#include <unistd.h>

typedef struct {
    size_t points, first_rows;
    double start_seconds, next_seconds;
    bool on_terminal, shown;
} progress_line;

/* A terminal's line is redrawn; a log gets a new one now and then. */
static bool show_progress(void *context, size_t rows)
{
    progress_line *line = context;
    double seconds = pto_host_seconds() - line->start_seconds;
    if (seconds < line->next_seconds)
        return true;
    fprintf(stderr, "%srunning for %.0f s", line->on_terminal ? "\r" : "", seconds);
    if (line->points > 1)
        fprintf(stderr, ": %zu of %zu points done", rows, line->points);
    if (rows > line->first_rows)
        fprintf(stderr, "; about %.0f s left",
                seconds * (double)(line->points - rows) / (double)(rows - line->first_rows));
    fputs(line->on_terminal ? "\033[K" : "\n", stderr);
    line->next_seconds = seconds + (line->on_terminal ? 0.2 : PTO_MIN(seconds, 60));
    line->shown = true;
    return true;
}

static pto_status run_points(pto_sweep *sweep, int threads, pto_error *error)
{
    bool on_terminal = isatty(STDERR_FILENO);
    progress_line line = {pto_sweep_points(sweep), pto_sweep_rows(sweep), pto_host_seconds(),
                          on_terminal ? 0.5 : 5, on_terminal};
    if (line.first_rows)
        fprintf(stderr, "resuming: %zu of %zu points are done\n", line.first_rows, line.points);
    pto_status status = pto_sweep_run(sweep, 0, line.points, threads, show_progress, &line, error);
    if (line.shown && on_terminal)
        fputs("\r\033[K", stderr);
    return status;
}

static pto_status run_and_report(const cli_options *options, pto_sweep *sweep, pto_error *error)
{
    int64_t threads;
    PTO_TRY(cli_integer("threads", options->threads, 1, PTO_MAX_THREADS, 0, &threads, error));
    if (options->report) {
        /* A bad path should cost no waiting. */
        pto_output probe;
        PTO_TRY(pto_output_open(&probe, options->report, error));
        pto_output_discard(&probe);
    }
    if (options->csv)
        PTO_TRY(pto_sweep_open_csv(sweep, options->csv, error));
    PTO_TRY(run_points(sweep, (int)threads, error));
    PTO_TRY(pto_sweep_finish(sweep, error));
    if (options->report)
        PTO_TRY(pto_sweep_write_report(sweep, options->report, error));
    pto_status verdict = pto_sweep_verdict(sweep, error);
    if (verdict == PTO_BAD_INPUT && pto_sweep_points(sweep) == 1)
        return verdict;
    pto_text text = {0};
    (options->json ? pto_sweep_json : pto_sweep_summary)(sweep, &text);
    fputs(pto_text_str(&text), stdout);
    verdict = text.failed ? pto_out_of_memory(error) : verdict;
    pto_text_free(&text);
    return verdict;
}

static pto_status explore(const cli_options *options, pto_tuning tuning, pto_error *error)
{
    if (options->words.count == 0)
        return pto_fail(error, PTO_BAD_INPUT, "name a kernel%s; `ptosim list kernels` shows them",
                        tuning ? "" : ", a trace or a .pto file");
    if (options->values && options->timing_only)
        return pto_fail(error, PTO_BAD_INPUT, "--values cannot go with --timing-only");
    const char *const files[] = {options->csv, options->shapes, options->words.items[0]};
    for (size_t i = 0; options->report && i < PTO_COUNT_OF(files); i++)
        if (files[i] && strcmp(files[i], options->report) == 0)
            return pto_fail(error, PTO_BAD_INPUT, "--report would replace %s", files[i]);
    int64_t seed;
    PTO_TRY(cli_integer("seed", options->seed, 0, INT64_MAX, 0, &seed, error));
    pto_sweep_spec spec = {options->words.items[0],
                           options->words.items + 1,
                           options->words.count - 1,
                           options->set.items,
                           options->set.count,
                           .chip = options->chip,
                           .l2 = options->l2,
                           .blocks = options->blocks,
                           .sync = options->sync,
                           .entry = options->entry,
                           .shapes = options->shapes,
                           .pareto = options->pareto,
                           .seed = (uint64_t)seed,
                           .values = options->values,
                           .no_check = options->no_check,
                           .tuning = tuning,
                           .exhaustive = options->exhaustive};
    pto_sweep *sweep;
    PTO_TRY(pto_sweep_create(&spec, &sweep, error));
    pto_status status = run_and_report(options, sweep, error);
    pto_sweep_destroy(sweep);
    return status;
}

pto_status cli_sweep(const cli_options *options, pto_error *error)
{
    return explore(options, options->tune ? PTO_TUNE_UNGIVEN : PTO_TUNE_NOTHING, error);
}

pto_status cli_tune(const cli_options *options, pto_error *error)
{
    return explore(options, PTO_TUNE_LISTED, error);
}
