/* Tables in CSV files. They are read as spreadsheets save them: with or without a byte-order mark,
 * any line ending, commas, semicolons or tabs, empty rows, and titles above the header. */
#ifndef PTO_BASE_CSV_H
#define PTO_BASE_CSV_H

#include "base/file.h"

enum { PTO_MAX_CSV_BYTES = 512 << 20 };

typedef struct {
    size_t first_cell, cells;
    size_t line; /* where it ends in the file, from 1 */
} pto_csv_record;

typedef struct {
    size_t rows, columns; /* rows below the header */
    size_t header;        /* among the records */
    PTO_ARRAY(pto_csv_record) records;
    PTO_ARRAY(size_t) cells; /* offsets into `text` */
    pto_text text;
} pto_csv;

/* The header is the row with most of `names`, a list that ends with NULL; without a list, the
 * first of the longest rows. A repeated name and a cell without one are errors. Free `table`
 * whatever the status. */
pto_status pto_csv_read(const char *path, const char *const *names, pto_csv *table,
                        pto_error *error);
/* `source` stands for the file in messages. */
pto_status pto_csv_parse(const char *source, const char *text, size_t bytes,
                         const char *const *names, pto_csv *table, pto_error *error);
void pto_csv_free(pto_csv *table);

/* Empty for a column that has neither a name nor any cell. */
const char *pto_csv_name(const pto_csv *table, size_t column);
/* By name, in any letter case; -1 if there is none. */
int pto_csv_column(const pto_csv *table, const char *name);
/* Without surrounding spaces; empty past the end of a short row, and for column -1. In a file with
 * semicolons, a decimal comma has become a point. */
const char *pto_csv_cell(const pto_csv *table, size_t row, int column);
size_t pto_csv_line(const pto_csv *table, size_t row);

/* Quotes the cells that need it, and puts ' before text that a spreadsheet would take for a
 * formula. NULL is an empty cell. */
void pto_csv_write_row(FILE *stream, const char *const *cells, size_t count);

#endif
