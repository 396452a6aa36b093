#include "base/csv.h"
#include "tests/support/test.h"

#include <stdlib.h>

static const char *const names[] = {"m", "scale", NULL};

static pto_status parse(const char *text, pto_csv *table, pto_error *error)
{
    return pto_csv_parse("t.csv", text, strlen(text), names, table, error);
}

TEST(csv, every_way_of_saving_gives_the_same_table)
{
    static const char *const files[] = {
        "m,scale,note\n64,1.5,\"a, b\"\n128,2\n",
        "\xef\xbb\xbfM,Scale,Note\r\n64,1.5,\"a, b\"\r\n,,\r\n\r\n128,2,",
        "Shapes, all of them;;\n\nm;scale;note;\n 64 ;1,5;a, b\n128;2;;\n",
        "m\tscale\tnote\r64\t1.5\ta, b\r128\t2\r",
    };
    for (size_t i = 0; i < PTO_COUNT_OF(files); i++) {
        pto_csv table;
        pto_error error;
        CHECK_OK(parse(files[i], &table, &error));
        CHECK(table.rows == 2 && table.columns == 3);
        CHECK(strcmp(pto_csv_cell(&table, 0, pto_csv_column(&table, "m")), "64") == 0);
        CHECK(strcmp(pto_csv_cell(&table, 0, pto_csv_column(&table, "scale")), "1.5") == 0);
        CHECK(strcmp(pto_csv_cell(&table, 0, 2), "a, b") == 0);
        CHECK(strcmp(pto_csv_cell(&table, 1, 2), "") == 0);
        pto_csv_free(&table);
    }
}

TEST(csv, errors_name_the_line)
{
    static const char *const cases[][2] = {
        {"", "no header row"},
        {"m,M\n1,2\n", "t.csv:1: two columns"},
        {"m,scale\r\n\r\n1,2,3\r\n", "t.csv:3: '3' is in column 3"},
        {"m\n1\n\"2\n", "t.csv:3: a quotation mark"},
    };
    for (size_t i = 0; i < PTO_COUNT_OF(cases); i++) {
        pto_csv table;
        pto_error error;
        CHECK_EQ(parse(cases[i][0], &table, &error), PTO_BAD_INPUT);
        CHECK_CONTAINS(error.message, cases[i][1]);
        pto_csv_free(&table);
    }
}

TEST(csv, written_text_stays_text)
{
    char *text;
    size_t bytes;
    FILE *stream = open_memstream(&text, &bytes);
    pto_csv_write_row(stream, (const char *[]){"-1", "=A1", "say \"x\", y", NULL}, 4);
    fclose(stream);
    CHECK_CONTAINS(text, "-1,'=A1,\"say \"\"x\"\", y\",\n");
    free(text);
}
