/* A sweep's CSV file, which is also its journal: rows are appended as they finish, and are matched
 * to points by their keys when the sweep is started again. */
#include "base/csv.h"
#include "sim/explore/table.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/stat.h>

typedef struct {
    char key[PTO_KEY_BYTES]; /* first, so that strcmp orders these */
    size_t point;
} keyed_point;

static void write_row(const pto_sweep *sweep, size_t point, FILE *stream)
{
    const char *cells[PTO_MAX_COLUMNS];
    for (size_t column = 0; column < sweep->columns; column++)
        cells[column] = pto_sweep_cell(sweep, point, column);
    pto_csv_write_row(stream, cells, sweep->columns);
}

static pto_status cannot_write(const pto_sweep *sweep, pto_error *error)
{
    return pto_fail(error, PTO_HOST_FAILURE, "cannot write %s: %s", sweep->csv_path,
                    strerror(errno));
}

pto_status pto_sweep_append_csv(pto_sweep *sweep, size_t point, pto_error *error)
{
    /* After a failed write the file may end inside a row, so nothing more may follow. */
    if (!ferror(sweep->csv))
        write_row(sweep, point, sweep->csv);
    return fflush(sweep->csv) == 0 && !ferror(sweep->csv) ? PTO_OK : cannot_write(sweep, error);
}

pto_status pto_sweep_rewrite_csv(pto_sweep *sweep, pto_error *error)
{
    pto_output file;
    PTO_TRY(pto_output_open(&file, sweep->csv_path, error));
    pto_csv_write_row(file.stream, sweep->names, sweep->columns);
    for (size_t point = 0; point < sweep->grid.points; point++)
        if (pto_sweep_has_row(sweep, point))
            write_row(sweep, point, file.stream);
    return pto_output_commit(&file, error);
}

static int compare_keys(const void *a, const void *b)
{
    return strcmp(a, b);
}

static pto_status take_row(pto_sweep *sweep, const pto_csv *table, size_t row,
                           const keyed_point *keys, pto_error *error)
{
    const char *cells[PTO_MAX_COLUMNS];
    for (size_t column = 0; column < sweep->columns; column++) {
        const char *cell = pto_csv_cell(table, row, (int)column);
        bool guarded = cell[0] == '\'' && cell[1] && strchr("=+-@", cell[1]);
        cells[column] = cell + guarded;
    }
    const char *key = pto_csv_cell(table, row, (int)sweep->column_of[PTO_RESULT_KEY]);
    const keyed_point *end = keys + sweep->grid.points,
                      *found = bsearch(key, keys, sweep->grid.points, sizeof *keys, compare_keys);
    if (!found)
        return pto_fail(error, PTO_BAD_INPUT,
                        "this row is from a sweep with other values, files, chips or options");
    if (pto_sweep_has_row(sweep, found->point))
        return PTO_OK;
    /* A point may be listed twice. */
    while (found > keys && strcmp(found[-1].key, key) == 0)
        found--;
    for (; found < end && strcmp(found->key, key) == 0; found++)
        PTO_TRY(pto_sweep_put_row(sweep, found->point, cells, error));
    return PTO_OK;
}

static pto_status take_rows(pto_sweep *sweep, const pto_csv *table, pto_error *error)
{
    bool same = table->columns == sweep->columns && table->header == 0;
    for (size_t column = 0; same && column < sweep->columns; column++)
        same = pto_csv_column(table, sweep->names[column]) == (int)column;
    if (!same)
        return pto_fail(error, PTO_BAD_INPUT, "%s has other columns than this sweep",
                        sweep->csv_path);
    keyed_point *keys = calloc(sweep->grid.points, sizeof *keys);
    if (!keys)
        return pto_out_of_memory(error);
    for (size_t point = 0; point < sweep->grid.points; point++) {
        pto_sweep_key(sweep, point, keys[point].key);
        keys[point].point = point;
    }
    qsort(keys, sweep->grid.points, sizeof *keys, compare_keys);
    pto_status status = PTO_OK;
    for (size_t row = 0; row < table->rows && status == PTO_OK; row++)
        if (take_row(sweep, table, row, keys, error) != PTO_OK)
            status = pto_error_context(error, "%s:%zu", sweep->csv_path, pto_csv_line(table, row));
    free(keys);
    return status;
}

static pto_status take_text(pto_sweep *sweep, const pto_text *text, pto_error *error)
{
    /* A last line without its end was cut by a kill or a full disk. */
    const char *start = pto_text_str(text), *last_end = memrchr(start, '\n', text->chars.count);
    size_t bytes = last_end ? (size_t)(last_end - start) + 1 : text->chars.count;
    pto_csv table;
    pto_status status = pto_csv_parse(sweep->csv_path, start, bytes, NULL, &table, error);
    if (status == PTO_OK)
        status = take_rows(sweep, &table, error);
    pto_csv_free(&table);
    size_t length = status == PTO_BAD_INPUT ? strlen(error->message) : 0;
    if (length)
        snprintf(error->message + length, sizeof error->message - length,
                 "; remove the file or choose another name");
    return status;
}

pto_status pto_sweep_open_csv(pto_sweep *sweep, const char *path, pto_error *error)
{
    if (sweep->csv_path)
        return pto_fail(error, PTO_BAD_INPUT, "the sweep already has a CSV file");
    if (!(sweep->csv_path = strdup(path)))
        return pto_out_of_memory(error);
    struct stat info;
    bool exists = stat(path, &info) == 0;
    /* A device or a pipe gets the whole table at the end. */
    if (exists && !S_ISREG(info.st_mode) && !S_ISDIR(info.st_mode))
        return PTO_OK;
    pto_text text = {0};
    pto_status status = exists ? pto_read_file(path, PTO_MAX_CSV_BYTES, &text, error) : PTO_OK;
    if (status == PTO_OK && text.chars.count)
        status = take_text(sweep, &text, error);
    pto_text_free(&text);
    if (status == PTO_OK)
        status =
            sweep->row_count < sweep->grid.points ? pto_sweep_rewrite_csv(sweep, error) : PTO_OK;
    if (status == PTO_OK && !(sweep->csv = fopen(path, "ae")))
        status = cannot_write(sweep, error);
    if (status != PTO_OK) {
        free(sweep->csv_path);
        sweep->csv_path = NULL;
    }
    return status;
}
