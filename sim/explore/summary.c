/* A finished sweep as text. */
#include "sim/explore/table.h"

#include <math.h>

/* With a CSV file, a longer table is cut to its Pareto front, and that to this many rows. */
enum { MAX_ROWS_SHOWN = 40 };

static void add_word(pto_text *text, const char *word)
{
    static const char plain[] =
        "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-+=.,:/";
    const char *quote = word[strspn(word, plain)] ? "'" : "";
    pto_text_add(text, "%s", quote);
    for (; *word; word++)
        pto_text_add(text, *word == '\'' ? "%c\\''" : "%c", *word);
    pto_text_add(text, "%s", quote);
}

static void add_knob(pto_text *text, const pto_knob *knob, size_t index)
{
    if (knob->kind == PTO_KNOB_LABEL || !*pto_knob_value(knob, index))
        return;
    bool is_pair = knob->kind == PTO_KNOB_ARGUMENT || knob->kind == PTO_KNOB_SETTING;
    if (knob->kind != PTO_KNOB_ARGUMENT)
        pto_text_add(text, " --%s", is_pair ? "set" : knob->name);
    pto_text_add(text, " ");
    add_word(text, is_pair ? knob->pairs.items[index] : pto_knob_value(knob, index));
}

void pto_sweep_title(const pto_sweep *sweep, pto_text *text)
{
    pto_text_add(text, "%s", sweep->grid.target.name);
    for (size_t i = 0; i < sweep->grid.knob_count; i++)
        if (sweep->grid.knobs[i].role == PTO_KNOB_FIXED)
            add_knob(text, &sweep->grid.knobs[i], 0);
}

static void add_command(const pto_sweep *sweep, size_t point, pto_text *text)
{
    const pto_grid *grid = &sweep->grid;
    pto_text_add(text, "ptosim run %s", grid->target.name);
    for (int options = 0; options < 2; options++) {
        for (const pto_knob *knob = grid->knobs; knob < grid->knobs + grid->knob_count; knob++)
            if (knob->role != PTO_KNOB_TUNED && (knob->kind != PTO_KNOB_ARGUMENT) == options)
                add_knob(text, knob, pto_knob_index(knob, point));
        for (size_t column = sweep->axes; !options && column < sweep->axes + sweep->tuned; column++)
            if (*pto_sweep_cell(sweep, point, column))
                pto_text_add(text, " %s=%s", sweep->names[column],
                             pto_sweep_cell(sweep, point, column));
    }
    pto_text_add(text, "\n");
}

/* Everything but the commands is a comment, so the whole is a shell script. */
static void add_best(const pto_sweep *sweep, size_t point, pto_text *text)
{
    double time_us = pto_sweep_number(sweep, point, sweep->column_of[PTO_RESULT_TIME]),
           default_us = pto_sweep_number(sweep, point, sweep->column_of[PTO_RESULT_DEFAULT_TIME]);
    if (sweep->rows[point].status != PTO_POINT_OK) {
        pto_text_add(text, "# %s: %s\n# ", pto_sweep_result(sweep, point, PTO_RESULT_STATUS),
                     pto_sweep_result(sweep, point, PTO_RESULT_MESSAGE));
    } else {
        pto_text_add(text, "# best of %s tried: %.2f us, %s cycles; ",
                     pto_sweep_result(sweep, point, PTO_RESULT_TRIED), time_us,
                     pto_sweep_result(sweep, point, PTO_RESULT_CYCLES));
        if (isnan(default_us))
            pto_text_add(text, "the default is illegal\n");
        else if (default_us == time_us)
            pto_text_add(text, "the default is as fast\n");
        else
            pto_text_add(text, "the default takes %.2f us (%+.1f%%)\n", default_us,
                         100 * (default_us / time_us - 1));
    }
    add_command(sweep, point, text);
}

typedef struct {
    size_t columns[PTO_MAX_COLUMNS], count;
    int widths[PTO_MAX_COLUMNS];
} layout;

static const char *shown_cell(const pto_sweep *sweep, size_t point, size_t column,
                              char buffer[static 32])
{
    const char *cell = pto_sweep_cell(sweep, point, column);
    if (column == sweep->column_of[PTO_RESULT_PARETO])
        return sweep->rows[point].on_front ? "*" : "";
    if (!*cell || (column != sweep->column_of[PTO_RESULT_TIME] &&
                   column != sweep->column_of[PTO_RESULT_DEFAULT_TIME]))
        return cell;
    snprintf(buffer, 32, "%.2f", pto_sweep_number(sweep, point, column));
    return buffer;
}

static layout lay_out(const pto_sweep *sweep)
{
    static const pto_result_column results[] = {
        PTO_RESULT_CYCLES,     PTO_RESULT_TIME,  PTO_RESULT_DEFAULT_TIME, PTO_RESULT_GOLDEN,
        PTO_RESULT_BOTTLENECK, PTO_RESULT_LIMIT, PTO_RESULT_PARETO};
    layout made = {0};
    for (; made.count < sweep->axes + sweep->tuned; made.count++)
        made.columns[made.count] = made.count;
    for (size_t i = 0; i < PTO_COUNT_OF(results); i++)
        if (sweep->column_of[results[i]] < sweep->columns)
            made.columns[made.count++] = sweep->column_of[results[i]];
    for (size_t i = 0; i < made.count; i++) {
        char buffer[32];
        size_t width = strlen(sweep->names[made.columns[i]]);
        for (size_t point = 0; point < sweep->grid.points; point++)
            width = PTO_MAX(width, strlen(shown_cell(sweep, point, made.columns[i], buffer)));
        made.widths[i] = (int)width;
    }
    return made;
}

static void add_row(const pto_sweep *sweep, const layout *table, size_t point, pto_text *text)
{
    pto_point_status status = sweep->rows[point].status;
    size_t count =
        status == PTO_POINT_OK ? table->count - !sweep->rows[point].on_front : sweep->axes;
    char buffer[32];
    for (size_t i = 0; i < count; i++)
        pto_text_add(text, "%*s", table->widths[i] + 2 * (i > 0),
                     shown_cell(sweep, point, table->columns[i], buffer));
    if (status != PTO_POINT_OK)
        pto_text_add(text, "  %s: %s", pto_point_status_names[status],
                     pto_sweep_result(sweep, point, PTO_RESULT_MESSAGE));
    pto_text_add(text, "\n");
}

static void add_table(const pto_sweep *sweep, pto_text *text)
{
    layout table = lay_out(sweep);
    for (size_t i = 0; i < table.count; i++)
        pto_text_add(text, "%*s", table.widths[i] + 2 * (i > 0), sweep->names[table.columns[i]]);
    pto_text_add(text, "\n");
    bool whole = !sweep->csv_path || sweep->grid.points <= MAX_ROWS_SHOWN;
    size_t shown = 0;
    for (size_t point = 0; point < sweep->grid.points; point++) {
        if (whole || (sweep->rows[point].on_front && shown < MAX_ROWS_SHOWN)) {
            add_row(sweep, &table, point, text);
            shown++;
        }
    }
    if (!whole)
        pto_text_add(text, "and %zu more rows, in %s\n", sweep->grid.points - shown,
                     sweep->csv_path);
}

static void add_counts(const pto_sweep *sweep, pto_text *text)
{
    size_t counts[PTO_POINT_FAULT + 1] = {0}, front = 0, warned = 0;
    for (size_t point = 0; point < sweep->grid.points; point++) {
        counts[sweep->rows[point].status]++;
        front += sweep->rows[point].on_front;
        warned += sweep->rows[point].status == PTO_POINT_OK &&
                  *pto_sweep_result(sweep, point, PTO_RESULT_MESSAGE);
    }
    pto_text_add(text, "\n%zu ok, %zu illegal, %zu at fault", counts[PTO_POINT_OK],
                 counts[PTO_POINT_ILLEGAL], counts[PTO_POINT_FAULT]);
    if (warned)
        pto_text_add(text, "; %zu with a warning, in the CSV's `message`", warned);
    pto_text_add(text, "\n%zu on the Pareto front (*) of time_us", front);
    for (size_t column = 0; column < sweep->columns; column++)
        if (sweep->is_cost[column])
            pto_text_add(text, ", %s", sweep->names[column]);
    pto_text_add(text, "\n");
}

static bool has_no_effect(const pto_sweep *sweep, const pto_knob *axis)
{
    for (size_t point = 0; point < sweep->grid.points; point++) {
        size_t first = point - pto_knob_index(axis, point) * axis->stride;
        if (strcmp(pto_sweep_result(sweep, point, PTO_RESULT_TIME),
                   pto_sweep_result(sweep, first, PTO_RESULT_TIME)) != 0)
            return false;
    }
    return axis->pairs.count > 1 && !axis->from_shapes &&
           *pto_sweep_result(sweep, 0, PTO_RESULT_TIME);
}

void pto_sweep_summary(const pto_sweep *sweep, pto_text *text)
{
    if (sweep->grid.options.tuning == PTO_TUNE_LISTED) {
        for (size_t point = 0; point < sweep->grid.points; point++)
            add_best(sweep, point, text);
        return;
    }
    pto_sweep_title(sweep, text);
    pto_text_add(text, "\n\n");
    add_table(sweep, text);
    add_counts(sweep, text);
    for (size_t axis = 0; axis < sweep->axes; axis++)
        if (has_no_effect(sweep, sweep->knobs[axis]))
            pto_text_add(text, "%s made no difference to the time\n", sweep->names[axis]);
}
