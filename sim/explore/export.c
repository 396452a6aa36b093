/* A finished sweep as JSON, alone or in a page that plots it. */
#include "base/file.h"
#include "sim/explore/table.h"
#include "sim/report/json.h"
#include "sim/report/page.h"

#include <jansson.h>
#include <stdlib.h>

/* A page has the first of these many points on the front, and as many spread among the rest. */
enum { MAX_PAGE_ROWS = 10000 };

static const unsigned char script[] = {
#include "sweep.js.inc"
};

static json_t *cell_json(const pto_sweep *sweep, size_t point, size_t column)
{
    const char *cell = pto_sweep_cell(sweep, point, column);
    int64_t whole;
    if (!*cell)
        return json_null();
    if (column == sweep->column_of[PTO_RESULT_PARETO])
        return json_boolean(sweep->rows[point].on_front);
    if (!sweep->is_number[column])
        return pto_json_text(cell);
    return pto_parse_int(cell, &whole) ? json_integer(whole)
                                       : json_real(pto_sweep_number(sweep, point, column));
}

static json_t *row_json(const pto_sweep *sweep, size_t point)
{
    json_t *row = json_object();
    for (size_t column = 0; column < sweep->columns; column++) {
        json_t *name = pto_json_text(sweep->names[column]);
        row = pto_json_set(row, json_string_value(name), cell_json(sweep, point, column));
        json_decref(name);
    }
    return row;
}

static json_t *head_json(const pto_sweep *sweep)
{
    json_t *axes = json_array(), *tuned = json_array(), *costs = json_array();
    for (size_t column = 0; column < sweep->columns; column++) {
        json_t **list = column < sweep->axes ? &axes : &tuned;
        if (column < sweep->axes + sweep->tuned)
            *list = pto_json_append(*list, pto_json_text(sweep->names[column]));
        if (sweep->is_cost[column])
            costs = pto_json_append(costs, pto_json_text(sweep->names[column]));
    }
    pto_text title = {0};
    pto_sweep_title(sweep, &title);
    json_t *head = json_pack("{s:o, s:I, s:o, s:o, s:o}", "program",
                             title.failed ? NULL : pto_json_text(pto_text_str(&title)), "points",
                             (json_int_t)sweep->grid.points, "axes", axes, "tuned", tuned,
                             "pareto_columns", costs);
    pto_text_free(&title);
    return head;
}

static void add_json(pto_text *text, json_t *value)
{
    char *json = pto_json_inline(value);
    text->failed |= !json;
    pto_text_add(text, "%s", json ? json : "");
    free(json);
}

/* A row at a time, since a tree of them all would be many times the size of the text. */
static void add_object(const pto_sweep *sweep, size_t most_rows, pto_text *text)
{
    size_t every = (sweep->grid.points - 1) / most_rows + 1, front = 0, rows = 0;
    add_json(text, head_json(sweep));
    if (text->failed)
        return;
    text->chars.count--; /* its closing brace */
    pto_text_add(text, ",\"rows\":[");
    for (size_t point = 0; point < sweep->grid.points; point++) {
        if (pto_mix64(point) % every == 0 || (sweep->rows[point].on_front && front++ < most_rows)) {
            pto_text_add(text, rows++ ? ",\n" : "\n");
            add_json(text, row_json(sweep, point));
        }
    }
    pto_text_add(text, "\n]}\n");
}

void pto_sweep_json(const pto_sweep *sweep, pto_text *text)
{
    add_object(sweep, PTO_MAX_SWEEP_POINTS, text);
}

pto_status pto_sweep_write_report(const pto_sweep *sweep, const char *path, pto_error *error)
{
    pto_output file;
    PTO_TRY(pto_output_open(&file, path, error));
    pto_text text = {0};
    add_object(sweep, MAX_PAGE_ROWS, &text);
    pto_page_begin(file.stream);
    fputs(pto_text_str(&text), file.stream);
    pto_page_end(file.stream, (const unsigned char *const[]){script, NULL});
    pto_status status = text.failed ? pto_out_of_memory(error) : pto_output_commit(&file, error);
    pto_output_discard(&file);
    pto_text_free(&text);
    return status;
}
