#include "sim/validate/validate.h"

#include "base/parallel.h"
#include "kernels/kernel.h"
#include "sim/run.h"
#include "sim/validate/probe.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

typedef struct {
    const pto_validate_spec *spec;
    pto_validation *validation;
    bool kernels;
} validate_job;

static const char *cell(const pto_validation *validation, size_t row, const char *column)
{
    return pto_csv_cell(&validation->table, row, pto_csv_column(&validation->table, column));
}

static pto_status load_chip(const pto_validate_spec *spec, const char *name, pto_chip *chip,
                            pto_error *error)
{
    /* Some measurements name only the generation. */
    if (!*name || strcasecmp(name, "A2/A3") == 0)
        name = pto_chip_names[0];
    PTO_TRY(pto_chip_load(spec->chip ? spec->chip : name, chip, error));
    return pto_chip_apply(chip, spec->settings, spec->setting_count, error);
}

static pto_status time_program(const pto_program *program, const pto_chip *chip, bool warm_l2,
                               double *time_us, pto_error *error)
{
    pto_memory *memory;
    PTO_TRY(pto_memory_create(program, 0, 1, &memory, error));
    pto_result result = {0};
    pto_run_options options = {.timing_only = true, .warm_l2 = warm_l2, .threads = 1};
    pto_status status = pto_run(program, chip, memory, &options, &result, error);
    if (status == PTO_OK && result.faults.count)
        status =
            pto_fault(error, result.faults.items[0].kind, "%s", result.faults.items[0].message);
    *time_us = result.time_us;
    pto_result_free(&result);
    pto_memory_destroy(memory);
    return status;
}

static pto_status predict_kernel(pto_validated_row *row, const char *l2, const pto_chip *chip,
                                 pto_error *error)
{
    int warm = 0;
    if (*l2)
        PTO_TRY(
            pto_parse_choice("l2", l2, (const char *const[]){"cold", "warm", NULL}, &warm, error));
    char *words = strdup(row->detail), *rest;
    if (!words)
        return pto_out_of_memory(error);
    const char *pairs[PTO_MAX_PARAMS + 1];
    size_t count = 0;
    for (char *word = strtok_r(words, " \t", &rest); word && count < PTO_COUNT_OF(pairs);
         word = strtok_r(NULL, " \t", &rest))
        pairs[count++] = word;
    pto_program *program = NULL;
    pto_status status = pto_kernel_build(row->name, pairs, count, chip, &program, error);
    if (status == PTO_OK) {
        status = time_program(program, chip, warm, &row->predicted, error);
        pto_program_destroy(program);
    }
    free(words);
    return status;
}

static pto_status predict_row(const validate_job *job, size_t index, pto_error *error)
{
    const pto_validation *validation = job->validation;
    pto_validated_row *row = &validation->rows.items[index];
    const char *measured = cell(validation, index, validation->unit);
    if (!pto_parse_real(measured, &row->measured) || !isfinite(row->measured) || row->measured <= 0)
        return pto_fail(error, PTO_BAD_INPUT, "%s must be a number above 0, not '%s'",
                        validation->unit, measured);
    pto_chip chip;
    PTO_TRY(load_chip(job->spec, cell(validation, index, "chip"), &chip, error));
    if (job->kernels)
        return predict_kernel(row, cell(validation, index, "l2"), &chip, error);
    pto_probe_row probe = {row->id,
                           row->name,
                           cell(validation, index, "dtype"),
                           cell(validation, index, "rows"),
                           cell(validation, index, "cols"),
                           row->detail};
    return pto_probe(&probe, &chip, &row->predicted, &row->family, error);
}

static void predict_rows(void *context, int64_t begin, int64_t end)
{
    const validate_job *job = context;
    for (int64_t index = begin; index < end; index++) {
        pto_validated_row *row = &job->validation->rows.items[index];
        pto_error error;
        row->status = predict_row(job, (size_t)index, &error);
        if (row->status != PTO_OK && !(row->reason = strdup(error.message)))
            row->status = PTO_HOST_FAILURE;
    }
}

/* One row's error, under one of the groups that it belongs to. */
typedef struct {
    int rank;
    const char *prefix, *name;
    double error;
} group_member;

static int compare_groups(const group_member *a, const group_member *b)
{
    return a->rank != b->rank ? a->rank - b->rank : strcasecmp(a->name, b->name);
}

static int compare_members(const void *left, const void *right)
{
    const group_member *a = left, *b = right;
    int order = compare_groups(a, b);
    return order ? order : (a->error > b->error) - (a->error < b->error);
}

/* Interpolates between neighbours, as NumPy does. */
static double quantile(const group_member *sorted, size_t count, double share)
{
    double position = share * (double)(count - 1);
    size_t below = (size_t)position, above = PTO_MIN(below + 1, count - 1);
    return sorted[below].error +
           (position - (double)below) * (sorted[above].error - sorted[below].error);
}

static bool summarise(const validate_job *job)
{
    pto_validation *validation = job->validation;
    group_member *members = calloc(validation->rows.count, 3 * sizeof *members);
    size_t count = 0;
    for (size_t i = 0; members && i < validation->rows.count; i++) {
        const pto_validated_row *row = &validation->rows.items[i];
        if (row->status != PTO_OK)
            continue;
        double error = fabs(row->predicted / row->measured - 1);
        members[count++] = (group_member){0, "", row->family, error};
        if (*row->tiling)
            members[count++] = (group_member){1, "tiling=", row->tiling, error};
        else if (!job->kernels && strcmp(row->family, "global") != 0)
            members[count++] = (group_member){1, "", "on-chip", error};
        members[count++] = (group_member){2, "", "all", error};
    }
    bool complete = members != NULL;
    if (complete)
        qsort(members, count, sizeof *members, compare_members);
    for (size_t first = 0, rows; complete && first < count; first += rows) {
        const group_member *sorted = &members[first];
        for (rows = 1; first + rows < count && compare_groups(sorted, sorted + rows) == 0;)
            rows++;
        pto_error_group group = {"", rows, quantile(sorted, rows, 0.5),
                                 quantile(sorted, rows, 0.9)};
        snprintf(group.name, sizeof group.name, "%s%s", sorted->prefix, sorted->name);
        complete = PTO_PUSH(validation->groups, group);
    }
    free(members);
    return complete;
}

static pto_status read_rows(validate_job *job, pto_error *error)
{
    static const char *const names[] = {"id", "kernel", "args",  "time_us", "chip", "l2",
                                        "op", "cycles", "dtype", "detail",  NULL};
    pto_validation *validation = job->validation;
    const pto_csv *table = &validation->table;
    PTO_TRY(pto_csv_read(job->spec->path, names, &validation->table, error));
    job->kernels = pto_csv_column(table, "kernel") >= 0;
    const char *name = job->kernels ? "kernel" : "op";
    validation->unit = job->kernels ? "time_us" : "cycles";
    if (pto_csv_column(table, name) < 0 || pto_csv_column(table, validation->unit) < 0 ||
        (job->kernels && pto_csv_column(table, "args") < 0))
        return pto_fail(error, PTO_BAD_INPUT,
                        "%s needs the columns kernel, args and time_us, or op and cycles",
                        job->spec->path);
    if (table->rows == 0)
        return pto_fail(error, PTO_BAD_INPUT, "%s has no rows below its header", job->spec->path);
    for (size_t i = 0; i < table->rows; i++) {
        const char *family = cell(validation, i, "family");
        pto_validated_row row = {pto_csv_line(table, i),
                                 cell(validation, i, "id"),
                                 *family ? family : cell(validation, i, name),
                                 cell(validation, i, "tiling"),
                                 cell(validation, i, name),
                                 cell(validation, i, job->kernels ? "args" : "detail")};
        if (!PTO_PUSH(validation->rows, row))
            return pto_out_of_memory(error);
    }
    return PTO_OK;
}

pto_status pto_validate(const pto_validate_spec *spec, pto_validation *validation, pto_error *error)
{
    *validation = (pto_validation){0};
    validate_job job = {spec, validation};
    pto_chip unused;
    PTO_TRY(load_chip(spec, "", &unused, error));
    PTO_TRY(read_rows(&job, error));
    pto_parallel_for(pto_thread_count(spec->threads), (int64_t)validation->rows.count, 1,
                     predict_rows, &job);
    for (size_t i = 0; i < validation->rows.count; i++) {
        const pto_validated_row *row = &validation->rows.items[i];
        if (row->status != PTO_OK && row->status != PTO_FAULT)
            return row->reason ? pto_fail(error, row->status, "%s:%zu: %s", spec->path, row->line,
                                          row->reason)
                               : pto_out_of_memory(error);
    }
    return summarise(&job) ? PTO_OK : pto_out_of_memory(error);
}

void pto_validation_free(pto_validation *validation)
{
    for (size_t i = 0; i < validation->rows.count; i++)
        free(validation->rows.items[i].reason);
    free(validation->rows.items);
    free(validation->groups.items);
    pto_csv_free(&validation->table);
}
