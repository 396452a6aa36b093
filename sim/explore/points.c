/* Runs a sweep's points on host threads, and turns each result into a row. */
#include "base/parallel.h"
#include "sim/explore/table.h"
#include "sim/explore/tune.h"
#include "sim/report/bottleneck.h"
#include "sim/report/peak.h"

#include <math.h>
#include <stdatomic.h>

enum { NUMBER_BYTES = 32 };

typedef struct {
    pto_sweep *sweep;
    size_t first;
    int threads_per_point;
    bool (*progress)(void *context, size_t rows);
    void *context;
    pthread_t caller;
    atomic_bool stopped;
    pto_error *error; /* filled by whoever stops the job */
} sweep_job;

typedef struct {
    const pto_sweep *sweep;
    /* Each has a spare place, for the results that the sweep lacks. */
    const char *cells[PTO_MAX_COLUMNS + 1];
    char numbers[PTO_RESULT_COUNT][NUMBER_BYTES];
    char message[PTO_MESSAGE_BYTES];
} row_draft;

static void set_text(row_draft *row, pto_result_column result, const char *text)
{
    row->cells[row->sweep->column_of[result]] = text;
}

static void set_number(row_draft *row, pto_result_column result, int decimals, double value)
{
    if (!isfinite(value))
        return;
    snprintf(row->numbers[result], NUMBER_BYTES, "%.*f", decimals, value);
    set_text(row, result, row->numbers[result]);
}

/* A row is one line of the file, so that a cut can be told from its end. */
static void set_message(row_draft *row, pto_kind kind, const char *message)
{
    char *at = row->message, *end = at + sizeof row->message - 1;
    if (kind != PTO_KIND_NONE)
        at = stpcpy(stpcpy(at, pto_kind_name(kind)), ": ");
    for (; *message && at < end; message++) {
        *at++ = (char)(*message == '\n' || *message == '\r' ? ' ' : *message);
        if (*message == '\n')
            message += strspn(message + 1, " ");
    }
    *at = '\0';
    set_text(row, PTO_RESULT_MESSAGE, row->message);
}

static void describe_chip(row_draft *row, const pto_chip *chip)
{
    double core_kib = 0;
    for (pto_buffer buffer = 0; buffer < PTO_BUFFER_COUNT; buffer++)
        core_kib += chip->buffer_kib[buffer] * (buffer == PTO_UB ? PTO_VECTORS_PER_CUBE : 1);
    set_number(row, PTO_RESULT_ON_CHIP_BYTES, 0,
               core_kib * 0x1p10 * (double)chip->cube_cores + chip->l2.size_mib * 0x1p20);
    set_number(row, PTO_RESULT_PEAK_TFLOPS, 3, pto_cube_peak(chip, 16));
    set_number(row, PTO_RESULT_PEAK_HBM, 3, chip->hbm.bandwidth_gb_s);
}

/* An instruction that does not fit the chip makes a point illegal, even if only a run finds it. */
static pto_point_status status_of(const pto_result *result)
{
    const unsigned misfits = PTO_BIT(PTO_KIND_BOUNDS) | PTO_BIT(PTO_KIND_ALIGNMENT) |
                             PTO_BIT(PTO_KIND_SHAPE) | PTO_BIT(PTO_KIND_FIELD) |
                             PTO_BIT(PTO_KIND_SCRATCH) | PTO_BIT(PTO_KIND_UNSUPPORTED);
    if (result->faults.count == 0)
        return PTO_POINT_OK;
    return misfits & PTO_BIT(result->faults.items[0].kind) ? PTO_POINT_ILLEGAL : PTO_POINT_FAULT;
}

static void describe_result(row_draft *row, const pto_chip *chip, const pto_result *result)
{
    const pto_findings *findings = result->faults.count ? &result->faults : &result->warnings;
    if (findings->count)
        set_message(row, findings->items[0].kind, findings->items[0].message);
    set_text(row, PTO_RESULT_STATUS, pto_point_status_names[status_of(result)]);
    set_text(row, PTO_RESULT_GOLDEN, pto_golden_names[result->golden]);
    pto_bottleneck bottleneck;
    bool ended = pto_find_bottleneck(chip, result, &bottleneck);
    if (!ended && result->faults.count)
        return;
    const pto_global_traffic *traffic = &result->traffic.global;
    set_text(row, PTO_RESULT_BOTTLENECK, ended ? bottleneck.kind : "");
    set_text(row, PTO_RESULT_LIMIT, ended ? bottleneck.limit : "");
    set_number(row, PTO_RESULT_CYCLES, 0, (double)result->cycles);
    set_number(row, PTO_RESULT_TIME, 6, result->time_us);
    set_number(row, PTO_RESULT_INSTRUCTIONS, 0, (double)result->instructions);
    set_number(row, PTO_RESULT_HBM_BYTES, 0,
               (double)(traffic->hbm_read_bytes + traffic->hbm_written_bytes));
    set_number(row, PTO_RESULT_L2_HIT_RATIO, 4,
               (double)traffic->l2_hit_lines /
                   (double)(traffic->l2_hit_lines + traffic->l2_miss_lines));
}

static void stop(sweep_job *job, const pto_error *error)
{
    if (!atomic_exchange(&job->stopped, true))
        *job->error = *error;
}

static bool keeps_going(void *context)
{
    sweep_job *job = context;
    if (!job->stopped && job->progress && pthread_equal(pthread_self(), job->caller) &&
        !job->progress(job->context, job->sweep->row_count))
        stop(job, &(pto_error){PTO_INTERRUPTED, .message = "interrupted"});
    return !job->stopped;
}

/* With no legal tiling the first stands, and its run says what is wrong. */
static pto_status tune(const pto_sweep *sweep, pto_trial *trial, const char **arguments,
                       row_draft *row, pto_error *error)
{
    const pto_knob *const *knobs = sweep->knobs + sweep->axes;
    pto_search_result best;
    PTO_TRY(pto_tune(trial, knobs, sweep->tuned, sweep->grid.options.exhaustive, &best, error));
    pto_tune_apply(knobs, sweep->tuned, best.choice, arguments, &trial->launch);
    for (size_t i = 0; i < sweep->tuned; i++)
        row->cells[sweep->axes + i] = pto_knob_value(knobs[i], best.choice[i]);
    set_number(row, PTO_RESULT_DEFAULT_TIME, 6, best.default_cost);
    set_number(row, PTO_RESULT_TRIED, 0, (double)best.tried);
    return PTO_OK;
}

static pto_status simulate(sweep_job *job, size_t point, row_draft *row, pto_error *error)
{
    const char *arguments[PTO_MAX_SWEEP_KNOBS];
    pto_trial trial;
    PTO_TRY(pto_grid_trial(&job->sweep->grid, point, arguments, &trial, error));
    trial.threads = job->threads_per_point;
    trial.keeps_going = keeps_going;
    trial.context = job;
    describe_chip(row, &trial.chip);
    if (job->sweep->tuned)
        PTO_TRY(tune(job->sweep, &trial, arguments, row, error));
    pto_result result;
    pto_status status = pto_trial_run(&trial, &result, error);
    if (status == PTO_OK)
        describe_result(row, &trial.chip, &result);
    pto_result_free(&result);
    return status;
}

static pto_status run_point(sweep_job *job, size_t point, pto_error *error)
{
    row_draft row = {job->sweep};
    for (size_t column = 0; column < job->sweep->columns; column++)
        row.cells[column] = "";
    pto_status status = simulate(job, point, &row, error);
    if (pto_is_illegal(status)) {
        set_text(&row, PTO_RESULT_STATUS, pto_point_status_names[PTO_POINT_ILLEGAL]);
        set_message(&row, PTO_KIND_NONE, error->message);
    } else if (status != PTO_OK) {
        return status;
    }
    pto_sweep_key(job->sweep, point, row.numbers[PTO_RESULT_KEY]);
    set_text(&row, PTO_RESULT_KEY, row.numbers[PTO_RESULT_KEY]);
    return pto_sweep_put_row(job->sweep, point, row.cells, error);
}

static void run_range(void *context, int64_t begin, int64_t end)
{
    sweep_job *job = context;
    pto_error error;
    for (size_t point = job->first + (size_t)begin; point < job->first + (size_t)end; point++)
        if (!pto_sweep_has_row(job->sweep, point) && keeps_going(job) &&
            run_point(job, point, &error) != PTO_OK)
            stop(job, &error);
}

pto_status pto_sweep_run(pto_sweep *sweep, size_t first, size_t end, int threads,
                         bool (*progress)(void *context, size_t rows), void *context,
                         pto_error *error)
{
    size_t missing = 0, available = (size_t)pto_thread_count(threads);
    end = PTO_MIN(end, sweep->grid.points);
    for (size_t point = first; point < end; point++)
        missing += !pto_sweep_has_row(sweep, point);
    if (missing == 0)
        return PTO_OK;
    /* Threads that would have no point of their own help with the tuning and values of others. */
    size_t at_once = PTO_MIN(missing, available);
    sweep_job job = {sweep,          first,         (int)(available / at_once), progress, context,
                     pthread_self(), .error = error};
    pto_parallel_for((int)at_once, (int64_t)(end - first), 1, run_range, &job);
    return job.stopped ? error->status : PTO_OK;
}
