#include "sim/explore/table.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <strings.h>

const char *const pto_point_status_names[] = {"ok", "illegal", "fault", NULL};

static size_t add_knob_columns(pto_sweep *sweep, unsigned role)
{
    size_t first = sweep->columns;
    for (const pto_knob *knob = sweep->grid.knobs;
         knob < sweep->grid.knobs + sweep->grid.knob_count; knob++) {
        if (knob->role != role)
            continue;
        bool numbers = knob->kind != PTO_KNOB_LABEL;
        for (size_t i = 0; numbers && i < knob->pairs.count; i++) {
            double value = 0;
            numbers = !*pto_knob_value(knob, i) ||
                      (pto_parse_real(pto_knob_value(knob, i), &value) && isfinite(value));
        }
        sweep->knobs[sweep->columns] = knob;
        sweep->is_number[sweep->columns] = numbers;
        sweep->names[sweep->columns++] = knob->name;
    }
    return sweep->columns - first;
}

static pto_status add_columns(pto_sweep *sweep, const pto_sweep_spec *spec, pto_error *error)
{
    const struct {
        const char *name;
        bool is_number, present;
    } results[] = {
#define RESULT(id, ...) {__VA_ARGS__},
#include "sim/explore/results.def"
    };
    sweep->axes = add_knob_columns(sweep, PTO_KNOB_AXIS);
    sweep->tuned = add_knob_columns(sweep, PTO_KNOB_TUNED);
    for (size_t i = 0; i < PTO_RESULT_COUNT; i++) {
        if (!results[i].present)
            continue;
        sweep->column_of[i] = sweep->columns;
        sweep->is_number[sweep->columns] = results[i].is_number;
        sweep->names[sweep->columns++] = results[i].name;
    }
    for (size_t i = 0; i < PTO_RESULT_COUNT; i++)
        if (!results[i].present)
            sweep->column_of[i] = sweep->columns;
    for (size_t axis = 0; axis < sweep->axes; axis++)
        for (size_t other = axis + 1; other < sweep->columns; other++)
            if (strcasecmp(sweep->names[axis], sweep->names[other]) == 0)
                return pto_fail(error, PTO_BAD_INPUT, "two columns would be called %s",
                                sweep->names[axis]);
    return PTO_OK;
}

static pto_status set_up(pto_sweep *sweep, const pto_sweep_spec *spec, pto_error *error)
{
    PTO_TRY(pto_grid_create(spec, &sweep->grid, error));
    PTO_TRY(add_columns(sweep, spec, error));
    PTO_TRY(pto_sweep_choose_costs(sweep, spec->pareto, error));
    sweep->rows = calloc(sweep->grid.points, sizeof *sweep->rows);
    return sweep->rows ? PTO_OK : pto_out_of_memory(error);
}

pto_status pto_sweep_create(const pto_sweep_spec *spec, pto_sweep **sweep, pto_error *error)
{
    if (!(*sweep = calloc(1, sizeof **sweep)))
        return pto_out_of_memory(error);
    pthread_mutex_init(&(*sweep)->lock, NULL);
    pto_status status = set_up(*sweep, spec, error);
    if (status != PTO_OK) {
        pto_sweep_destroy(*sweep);
        *sweep = NULL;
    }
    return status;
}

void pto_sweep_destroy(pto_sweep *sweep)
{
    if (!sweep)
        return;
    for (size_t point = 0; sweep->rows && point < sweep->grid.points; point++)
        free(sweep->rows[point].cells);
    if (sweep->csv)
        fclose(sweep->csv);
    pthread_mutex_destroy(&sweep->lock);
    pto_grid_free(&sweep->grid);
    free(sweep->rows);
    free(sweep->csv_path);
    free(sweep);
}

size_t pto_sweep_points(const pto_sweep *sweep)
{
    return sweep->grid.points;
}

size_t pto_sweep_rows(const pto_sweep *sweep)
{
    return sweep->row_count;
}

bool pto_sweep_has_row(const pto_sweep *sweep, size_t point)
{
    return point < sweep->grid.points && sweep->rows[point].cells;
}

size_t pto_sweep_columns(const pto_sweep *sweep)
{
    return sweep->columns;
}

const char *pto_sweep_column_name(const pto_sweep *sweep, size_t column)
{
    return sweep->names[column];
}

const char *pto_sweep_cell(const pto_sweep *sweep, size_t point, size_t column)
{
    if (column >= sweep->columns || !pto_sweep_has_row(sweep, point))
        return "";
    if (column < sweep->axes)
        return pto_knob_value(sweep->knobs[column], pto_knob_index(sweep->knobs[column], point));
    if (column == sweep->column_of[PTO_RESULT_PARETO])
        return sweep->row_count < sweep->grid.points ? "" : sweep->rows[point].on_front ? "1" : "0";
    const char *cell = sweep->rows[point].cells;
    for (size_t at = sweep->axes; at < column; at++)
        cell += strlen(cell) + 1;
    return cell;
}

double pto_sweep_number(const pto_sweep *sweep, size_t point, size_t column)
{
    double value;
    return pto_parse_real(pto_sweep_cell(sweep, point, column), &value) ? value : NAN;
}

void pto_sweep_key(const pto_sweep *sweep, size_t point, char key[static PTO_KEY_BYTES])
{
    /* The letter keeps spreadsheets from reading it as a number. */
    snprintf(key, PTO_KEY_BYTES, "k%016" PRIx64, pto_grid_key(&sweep->grid, point));
}

static pto_status check_row(const pto_sweep *sweep, size_t point, const char *const *cells,
                            int *status, pto_error *error)
{
    char key[PTO_KEY_BYTES] = "";
    if (point < sweep->grid.points)
        pto_sweep_key(sweep, point, key);
    if (!*key || strcmp(key, cells[sweep->column_of[PTO_RESULT_KEY]]) != 0)
        return pto_fail(error, PTO_BAD_INPUT,
                        "the row for point %zu was made from other files, chips or options, or by "
                        "another version of ptosim",
                        point);
    PTO_TRY(pto_parse_choice("status", cells[sweep->column_of[PTO_RESULT_STATUS]],
                             pto_point_status_names, status, error));
    for (size_t column = sweep->axes; column < sweep->columns; column++) {
        double value;
        bool needed = *status == PTO_POINT_OK && (column == sweep->column_of[PTO_RESULT_TIME] ||
                                                  column == sweep->column_of[PTO_RESULT_CYCLES]);
        if (sweep->is_number[column] && (*cells[column] || needed) &&
            !(pto_parse_real(cells[column], &value) && isfinite(value)))
            return pto_fail(error, PTO_BAD_INPUT, "%s must be a number, not '%s'",
                            sweep->names[column], cells[column]);
    }
    return PTO_OK;
}

pto_status pto_sweep_put_row(pto_sweep *sweep, size_t point, const char *const *cells,
                             pto_error *error)
{
    int point_status = 0;
    PTO_TRY(check_row(sweep, point, cells, &point_status, error));
    size_t bytes = 1;
    for (size_t column = sweep->axes; column < sweep->columns; column++)
        bytes += strlen(cells[column]) + 1;
    pto_row row = {malloc(bytes), (pto_point_status)point_status};
    if (!row.cells)
        return pto_out_of_memory(error);
    char *end = row.cells;
    for (size_t column = sweep->axes; column < sweep->columns; column++)
        end = stpcpy(end, cells[column]) + 1;
    pto_status status = PTO_OK;
    pthread_mutex_lock(&sweep->lock);
    if (sweep->rows[point].cells) {
        free(row.cells);
    } else {
        sweep->rows[point] = row;
        status = sweep->csv ? pto_sweep_append_csv(sweep, point, error) : PTO_OK;
        sweep->row_count++;
    }
    pthread_mutex_unlock(&sweep->lock);
    return status;
}

pto_status pto_sweep_finish(pto_sweep *sweep, pto_error *error)
{
    if (sweep->row_count < sweep->grid.points)
        return pto_fail(error, PTO_BAD_INPUT, "%zu points have not been run",
                        sweep->grid.points - sweep->row_count);
    PTO_TRY(pto_sweep_mark_front(sweep, error));
    return sweep->csv_path ? pto_sweep_rewrite_csv(sweep, error) : PTO_OK;
}

pto_status pto_sweep_verdict(const pto_sweep *sweep, pto_error *error)
{
    size_t illegal = 0;
    for (size_t point = 0; point < sweep->grid.points; point++) {
        if (sweep->rows[point].status == PTO_POINT_FAULT)
            return pto_fail(error, PTO_FAULT, "a point is at fault: %s",
                            pto_sweep_result(sweep, point, PTO_RESULT_MESSAGE));
        illegal += sweep->rows[point].status == PTO_POINT_ILLEGAL;
    }
    return illegal < sweep->grid.points
               ? PTO_OK
               : pto_fail(error, PTO_BAD_INPUT, "%s%s", illegal > 1 ? "no point is legal: " : "",
                          pto_sweep_result(sweep, 0, PTO_RESULT_MESSAGE));
}
