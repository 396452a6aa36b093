/* The validate command: prints predicted against measured times. */
#include "sim/validate/validate.h"

#include "base/parallel.h"
#include "sim/cli/cli.h"
#include "sim/report/json.h"

#include <jansson.h>
#include <string.h>

static void print_tables(const pto_validation *validation)
{
    printf("%-16s %10s %10s %8s  (%s)\n", "row", "measured", "predicted", "error",
           validation->unit);
    size_t skipped = 0;
    for (size_t i = 0; i < validation->rows.count; i++) {
        const pto_validated_row *row = &validation->rows.items[i];
        if (*row->id)
            printf("%-16s", row->id);
        else
            printf("line %-11zu", row->line);
        skipped += row->status != PTO_OK;
        if (row->status == PTO_OK)
            printf(" %10.2f %10.2f %+7.1f%%  %s %s\n", row->measured, row->predicted,
                   100 * (row->predicted / row->measured - 1), row->name, row->detail);
        else
            printf(" %10.2f %19s  %s: %s\n", row->measured, "not predicted", row->name,
                   row->reason);
    }
    printf("\n%-16s %6s %8s %16s\n", "absolute error", "rows", "median", "90th percentile");
    for (size_t i = 0; i < validation->groups.count; i++) {
        const pto_error_group *group = &validation->groups.items[i];
        printf("%-16s %6zu %7.1f%% %15.1f%%\n", group->name, group->rows, 100 * group->median_error,
               100 * group->p90_error);
    }
    if (skipped)
        printf("%-16s %6zu\n", "not predicted", skipped);
}

static pto_status print_json(const pto_validation *validation, pto_error *error)
{
    json_t *rows = json_array(), *groups = json_array();
    int failures = 0;
    for (size_t i = 0; i < validation->rows.count; i++) {
        const pto_validated_row *row = &validation->rows.items[i];
        bool predicted = row->status == PTO_OK;
        failures |= json_array_append_new(
            rows, json_pack("{s:I, s:o, s:o, s:o, s:f, s:o}", "line", (json_int_t)row->line, "id",
                            pto_json_text(row->id), "family", pto_json_text(row->family), "name",
                            pto_json_text(row->name), "measured", row->measured,
                            predicted ? "predicted" : "reason",
                            predicted ? json_real(row->predicted) : pto_json_text(row->reason)));
    }
    for (size_t i = 0; i < validation->groups.count; i++) {
        const pto_error_group *group = &validation->groups.items[i];
        failures |= json_array_append_new(
            groups, json_pack("{s:o, s:I, s:f, s:f}", "name", pto_json_text(group->name), "rows",
                              (json_int_t)group->rows, "median_error", group->median_error,
                              "p90_error", group->p90_error));
    }
    json_t *all =
        json_pack("{s:s, s:o, s:o}", "unit", validation->unit, "rows", rows, "groups", groups);
    if (all && !failures) {
        json_dumpf(all, stdout, JSON_REAL_PRECISION(10));
        putchar('\n');
    }
    json_decref(all);
    return all && !failures ? PTO_OK : pto_out_of_memory(error);
}

/* An instruction that no tile expresses is expected; a kernel at fault is not. */
static bool has_faulty_kernel(const pto_validation *validation)
{
    for (size_t i = 0; i < validation->rows.count; i++)
        if (validation->rows.items[i].status != PTO_OK && strcmp(validation->unit, "time_us") == 0)
            return true;
    return false;
}

pto_status cli_validate(const cli_options *options, pto_error *error)
{
    if (options->words.count != 1)
        return pto_fail(error, PTO_BAD_INPUT, "validate takes one CSV file");
    int64_t threads;
    PTO_TRY(cli_integer("--threads", options->threads, 1, PTO_MAX_THREADS, 0, &threads, error));
    pto_validate_spec spec = {options->words.items[0], options->chip, options->set.items,
                              options->set.count, (int)threads};
    pto_validation validation;
    pto_status status = pto_validate(&spec, &validation, error);
    if (status == PTO_OK && options->json)
        status = print_json(&validation, error);
    else if (status == PTO_OK)
        print_tables(&validation);
    if (status == PTO_OK && has_faulty_kernel(&validation))
        status = pto_fail(error, PTO_FAULT, "a kernel was at fault");
    pto_validation_free(&validation);
    return status;
}
