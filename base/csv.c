#include "base/csv.h"

#include <csv.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

/* The header must lie within this much of the file's start. */
enum { HEAD_BYTES = 1 << 16 };

typedef struct {
    pto_csv *table;
    char separator;
    size_t line, first_cell, cells_to_last_text;
} reader;

static void add_cell(void *bytes, size_t count, void *context)
{
    reader *in = context;
    pto_csv *table = in->table;
    char *text = bytes;
    for (; count && *text == ' '; count--)
        text++;
    while (count && text[count - 1] == ' ')
        count--;
    char *comma = in->separator == ';' && count ? memchr(text, ',', count) : NULL;
    if (comma && strspn(text, "0123456789,+-eE") >= count && !strchr(comma + 1, ','))
        *comma = '.';
    table->text.failed |= !PTO_PUSH(table->cells, table->text.chars.count);
    if (count) {
        pto_text_add_bytes(&table->text, text, count);
        in->cells_to_last_text = table->cells.count - in->first_cell;
    }
    pto_text_add_bytes(&table->text, "", 1);
}

static void end_record(int terminator, void *context)
{
    (void)terminator;
    reader *in = context;
    pto_csv *table = in->table;
    pto_csv_record record = {in->first_cell, in->cells_to_last_text, in->line};
    if (record.cells)
        table->text.failed |= !PTO_PUSH(table->records, record);
    in->first_cell = table->cells.count = record.first_cell + record.cells;
    in->cells_to_last_text = 0;
}

/* Returns the line on which the quotes go wrong, or 0. */
static size_t split(const char *text, size_t bytes, char separator, bool strict, pto_csv *table)
{
    struct csv_parser parser;
    reader in = {table, separator};
    csv_init(&parser, CSV_APPEND_NULL | (strict ? CSV_STRICT | CSV_STRICT_FINI : 0));
    csv_set_delim(&parser, (unsigned char)separator);
    bool sound = true;
    for (size_t at = 0, end = 0; sound && at < bytes; at = end) {
        while (end < bytes && text[end] != '\n' && text[end] != '\r')
            end++;
        end += end + 1 < bytes && text[end] == '\r' && text[end + 1] == '\n' ? 2 : end < bytes;
        in.line++;
        sound = csv_parse(&parser, text + at, end - at, add_cell, end_record, &in) == end - at;
    }
    sound = sound && csv_fini(&parser, add_cell, end_record, &in) == 0;
    csv_free(&parser);
    return sound ? 0 : in.line;
}

static const char *cell_of(const pto_csv *table, size_t record, size_t column)
{
    const pto_csv_record *at = &table->records.items[record];
    return column < at->cells
               ? table->text.chars.items + table->cells.items[at->first_cell + column]
               : "";
}

/* Sets the header, and returns how many of the names it has. */
static size_t find_header(pto_csv *table, const char *const *names)
{
    size_t most = 0;
    for (size_t record = 0; record < table->records.count && !table->text.failed; record++) {
        size_t found = names ? 0 : table->records.items[record].cells;
        for (size_t column = 0; names && column < table->records.items[record].cells; column++)
            for (const char *const *name = names; *name; name++)
                found += strcasecmp(cell_of(table, record, column), *name) == 0;
        if (found > most) {
            most = found;
            table->header = record;
        }
    }
    return most;
}

static pto_status no_header(const char *source, const char *const *names, pto_error *error)
{
    if (!names)
        return pto_fail(error, PTO_BAD_INPUT, "%s has no header row", source);
    pto_text list = {0};
    for (size_t i = 0; names[i] && i < 24; i++)
        pto_text_add_item(&list, names[i]);
    pto_fail(error, PTO_BAD_INPUT, "%s: no header row; it needs column names such as %s", source,
             pto_text_str(&list));
    pto_text_free(&list);
    return PTO_BAD_INPUT;
}

static pto_status check_columns(const char *source, const pto_csv *table, pto_error *error)
{
    for (size_t column = 0; column < table->columns; column++) {
        const char *name = pto_csv_name(table, column);
        if (*name && pto_csv_column(table, name) != (int)column)
            return pto_fail(error, PTO_BAD_INPUT, "%s:%zu: two columns are called '%s'", source,
                            table->records.items[table->header].line, name);
    }
    for (size_t row = 0; row < table->rows; row++)
        for (size_t column = 0; column < table->records.items[table->header + 1 + row].cells;
             column++)
            if (*pto_csv_cell(table, row, (int)column) && !*pto_csv_name(table, column))
                return pto_fail(error, PTO_BAD_INPUT,
                                "%s:%zu: '%s' is in column %zu, which has no name", source,
                                pto_csv_line(table, row), pto_csv_cell(table, row, (int)column),
                                column + 1);
    return PTO_OK;
}

pto_status pto_csv_parse(const char *source, const char *text, size_t bytes,
                         const char *const *names, pto_csv *table, pto_error *error)
{
    *table = (pto_csv){0};
    if (memchr(text, 0, bytes))
        return pto_fail(error, PTO_BAD_INPUT, "%s is not UTF-8 text; save it as \"CSV UTF-8\"",
                        source);
    size_t mark = bytes >= 3 && memcmp(text, "\xef\xbb\xbf", 3) == 0 ? 3 : 0, most = 0;
    char separator = ',';
    for (const char *candidate = ",;\t"; *candidate; candidate++) {
        pto_csv head = {0};
        split(text + mark, PTO_MIN(bytes - mark, HEAD_BYTES), *candidate, false, &head);
        size_t found = find_header(&head, names);
        /* One known name is also found with the wrong separator, if it stands alone in a title. */
        size_t score = found ? found * HEAD_BYTES + head.records.items[head.header].cells : 0;
        if (score > most) {
            most = score;
            separator = *candidate;
            table->header = head.header;
        }
        pto_csv_free(&head);
    }
    if (most == 0)
        return no_header(source, names, error);
    size_t bad_line = split(text + mark, bytes - mark, separator, true, table);
    if (table->text.failed)
        return pto_out_of_memory(error);
    if (bad_line)
        return pto_fail(error, PTO_BAD_INPUT,
                        "%s:%zu: a quotation mark is out of place or never closed", source,
                        bad_line);
    table->rows = table->records.count - table->header - 1;
    table->columns = table->records.items[table->header].cells;
    return check_columns(source, table, error);
}

pto_status pto_csv_read(const char *path, const char *const *names, pto_csv *table,
                        pto_error *error)
{
    pto_text text = {0};
    *table = (pto_csv){0};
    pto_status status = pto_read_file(path, PTO_MAX_CSV_BYTES, &text, error);
    if (status == PTO_OK)
        status = pto_csv_parse(path, pto_text_str(&text), text.chars.count, names, table, error);
    pto_text_free(&text);
    return status;
}

void pto_csv_free(pto_csv *table)
{
    free(table->records.items);
    free(table->cells.items);
    pto_text_free(&table->text);
    *table = (pto_csv){0};
}

const char *pto_csv_name(const pto_csv *table, size_t column)
{
    return cell_of(table, table->header, column);
}

int pto_csv_column(const pto_csv *table, const char *name)
{
    for (size_t column = 0; column < table->columns; column++)
        if (strcasecmp(pto_csv_name(table, column), name) == 0)
            return (int)column;
    return -1;
}

const char *pto_csv_cell(const pto_csv *table, size_t row, int column)
{
    return column < 0 ? "" : cell_of(table, table->header + 1 + row, (size_t)column);
}

size_t pto_csv_line(const pto_csv *table, size_t row)
{
    return table->records.items[table->header + 1 + row].line;
}

void pto_csv_write_row(FILE *stream, const char *const *cells, size_t count)
{
    pto_text guarded = {0};
    for (size_t i = 0; i < count; i++) {
        const char *cell = cells[i] ? cells[i] : "";
        double number;
        if (*cell && strchr("=+-@\t\r", *cell) && !pto_parse_real(cell, &number)) {
            pto_text_clear(&guarded);
            pto_text_add(&guarded, "'%s", cell);
            cell = pto_text_str(&guarded);
        }
        if (strpbrk(cell, ",;\t\"\r\n"))
            csv_fwrite(stream, cell, strlen(cell));
        else
            fputs(cell, stream);
        fputc(i + 1 < count ? ',' : '\n', stream);
    }
    pto_text_free(&guarded);
}
