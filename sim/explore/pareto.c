/* The Pareto front: the points that no other point with the same work matches in time and in every
 * cost while beating them in one. */
#include "sim/explore/table.h"

#include <math.h>
#include <stdlib.h>

static pto_status choose_costs(pto_sweep *sweep, char *list, pto_error *error)
{
    const char *names[PTO_MAX_COLUMNS + 1] = {0};
    size_t columns[PTO_MAX_COLUMNS], count = 0;
    for (size_t column = 0; column < sweep->columns; column++) {
        if (sweep->is_number[column] && column != sweep->column_of[PTO_RESULT_PARETO]) {
            names[count] = sweep->names[column];
            columns[count++] = column;
        }
    }
    for (char *name; (name = strtok_r(NULL, ", ", &list));) {
        int index;
        PTO_TRY(pto_parse_choice("Pareto column", name, names, &index, error));
        sweep->is_cost[columns[index]] = true;
    }
    return PTO_OK;
}

pto_status pto_sweep_choose_costs(pto_sweep *sweep, const char *names, pto_error *error)
{
    char *list = strdup(names ? names : "on_chip_bytes,peak_tflops,peak_hbm_gb_s");
    pto_status status = list ? choose_costs(sweep, list, error) : pto_out_of_memory(error);
    free(list);
    return status;
}

/* Points are sorted by work, time and costs, so only an earlier one can beat a later one. */
typedef struct {
    size_t point;
    uint64_t work;
    double *values; /* time, and then the costs */
} entry;

static int compare_entries(const void *first, const void *second, void *width)
{
    const entry *a = first, *b = second;
    if (a->work != b->work)
        return a->work < b->work ? -1 : 1;
    for (size_t i = 0; i < *(const size_t *)width; i++)
        if (a->values[i] != b->values[i])
            return a->values[i] < b->values[i] ? -1 : 1;
    return 0;
}

static entry entry_of(const pto_sweep *sweep, size_t point, double *values)
{
    entry made = {point, 0, values};
    *values++ = pto_sweep_number(sweep, point, sweep->column_of[PTO_RESULT_TIME]);
    for (size_t column = 0; column < sweep->columns; column++) {
        if (sweep->is_cost[column]) {
            double cost = pto_sweep_number(sweep, point, column);
            *values++ = isnan(cost) ? INFINITY : cost;
        } else if (column < sweep->axes && sweep->knobs[column]->changes_work) {
            made.work = pto_hash_text(made.work, pto_sweep_cell(sweep, point, column));
        }
    }
    return made;
}

static bool beaten(const entry *at, const entry *front, size_t count, size_t width)
{
    for (const entry *other = front + count; other-- > front;) {
        size_t no_worse = 0;
        while (no_worse < width && other->values[no_worse] <= at->values[no_worse])
            no_worse++;
        if (no_worse == width)
            return true;
    }
    return false;
}

/* The front so far overwrites the start of `entries`. */
static void mark(pto_sweep *sweep, entry *entries, size_t count, size_t width)
{
    double least[PTO_MAX_COLUMNS + 1];
    size_t front = 0;
    for (size_t i = 0; i < count; i++) {
        entry at = entries[i];
        if (front && entries[0].work != at.work)
            front = 0;
        bool is_least = false;
        for (size_t j = 0; j < width; j++) {
            if (!front || at.values[j] < least[j]) {
                least[j] = at.values[j];
                is_least = true;
            }
        }
        bool repeats = front && compare_entries(&entries[front - 1], &at, &width) == 0;
        sweep->rows[at.point].on_front = repeats || is_least || !beaten(&at, entries, front, width);
        if (sweep->rows[at.point].on_front && !repeats)
            entries[front++] = at;
    }
}

pto_status pto_sweep_mark_front(pto_sweep *sweep, pto_error *error)
{
    size_t width = 1, count = 0;
    for (size_t column = 0; column < sweep->columns; column++)
        width += sweep->is_cost[column];
    entry *entries = calloc(sweep->grid.points, sizeof *entries);
    double *values = calloc(sweep->grid.points * width, sizeof *values);
    pto_status status = entries && values ? PTO_OK : pto_out_of_memory(error);
    if (entries && values) {
        for (size_t point = 0; point < sweep->grid.points; point++)
            if (sweep->rows[point].status == PTO_POINT_OK)
                entries[count++] = entry_of(sweep, point, values + point * width);
        qsort_r(entries, count, sizeof *entries, compare_entries, &width);
        mark(sweep, entries, count, width);
    }
    free(entries);
    free(values);
    return status;
}
