#include "tests/fuzz/targets.h"

#include "base/csv.h"
#include "kernels/kernel.h"
#include "sim/check/watch.h"
#include "sim/explore/table.h"
#include "sim/record.h"
#include "sim/report/selection.h"
#include "sim/validate/validate.h"
#include "traces/pto/source.h"
#include "traces/tensor_file.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* Large programs are legal, but would only slow the search. */
enum { MAX_VALUE_BYTES = 1 << 18, MAX_WORDS = 32 };
#define MAX_RUN_SECONDS 0.05

static void require(bool condition, const char *message)
{
    if (!condition) {
        fprintf(stderr, "fuzz target: %s\n", message);
        abort();
    }
}

/* Only the path is returned, so that the readers open it as they would a user's. */
static void write_temporary(char path[static PATH_MAX], const char *suffix, const char *text,
                            size_t bytes)
{
    const char *folder = getenv("TMPDIR");
    snprintf(path, PATH_MAX, "%s/ptosim-fuzz-XXXXXX%s", folder ? folder : "/tmp", suffix);
    int file = mkstemps(path, (int)strlen(suffix));
    require(file >= 0 && write(file, text, bytes) == (ssize_t)bytes && close(file) == 0,
            "cannot write a temporary file");
}

/* Some inputs name other files. A search is not to wander through the host's. */
static bool may_name_a_path(const char *text, size_t bytes)
{
    return memchr(text, '/', bytes) || memchr(text, '\\', bytes);
}

static const pto_chip *small_chip(void)
{
    static const char *const settings[] = {"cube_cores=2", "l2.size_mib=1"};
    static pto_chip chip;
    pto_error error;
    if (!chip.cube_cores)
        require(pto_chip_load(pto_chip_names[0], &chip, &error) == PTO_OK &&
                    pto_chip_apply(&chip, settings, PTO_COUNT_OF(settings), &error) == PTO_OK,
                error.message);
    return &chip;
}

static bool is_in_time(void *deadline, const char *phase, uint64_t done, uint64_t total)
{
    (void)phase, (void)done, (void)total;
    return pto_host_seconds() < *(const double *)deadline;
}

static bool is_small(const pto_program *program)
{
    int64_t bytes = 0;
    for (size_t i = 0; i < program->tensors.count; i++)
        bytes += program->tensors.items[i].bytes;
    return bytes <= MAX_VALUE_BYTES;
}

/* Runs a program if it is small, and destroys it. Returns how many faults it had. */
static size_t run_briefly(pto_program *program, const pto_chip *chip, pto_error *error)
{
    double deadline = pto_host_seconds() + MAX_RUN_SECONDS;
    pto_run_options options = {.threads = 1, .progress = is_in_time, .context = &deadline};
    pto_memory *memory = NULL;
    pto_result result = {0};
    size_t faults = 0;
    if (is_small(program) && pto_replay_l2(program, chip, &options, error) == PTO_OK &&
        pto_memory_create(program, pto_replay_seed(program), 1, &memory, error) == PTO_OK &&
        pto_run(program, chip, memory, &options, &result, error) == PTO_OK &&
        (faults = result.faults.count))
        pto_fail(error, PTO_FAULT, "%s", result.faults.items[0].message);
    pto_result_free(&result);
    pto_memory_destroy(memory);
    pto_l2_destroy(options.l2);
    pto_program_destroy(program);
    return faults;
}

typedef struct {
    char line[1024];
    const char *word[MAX_WORDS];
    size_t count;
} word_list;

static void split_first_line(const char *text, word_list *words)
{
    snprintf(words->line, sizeof words->line, "%.*s", (int)strcspn(text, "\n"), text);
    words->count = 0;
    for (char *rest, *word = strtok_r(words->line, " ", &rest); word && words->count < MAX_WORDS;
         word = strtok_r(NULL, " ", &rest))
        words->word[words->count++] = word;
}

/* A first line such as `// run: n=4 x=8x8` gives the arguments. */
static pto_status read_pto(const char *text, size_t bytes, pto_error *error)
{
    static const char prefix[] = "// run:";
    word_list words;
    split_first_line(strncmp(text, prefix, strlen(prefix)) ? "" : text + strlen(prefix), &words);
    pto_launch launch = {words.word, words.count, .blocks = 1 + (int64_t)(bytes % 2)};
    pto_program *program;
    PTO_TRY(pto_source_read("input.pto", text, bytes, &launch, &program, error));
    run_briefly(program, small_chip(), error);
    return PTO_OK;
}

static pto_status read_trace(const char *text, size_t bytes, pto_error *error)
{
    char path[PATH_MAX];
    write_temporary(path, ".ptt", text, bytes);
    pto_program *program;
    pto_status status = pto_trace_open(path, &program, error);
    unlink(path);
    PTO_TRY(status);
    FILE *nowhere = fopen("/dev/null", "w");
    require(nowhere != NULL, "cannot open /dev/null");
    for (pto_trace_format format = 0; format <= PTO_TRACE_TEXT && is_small(program); format++)
        pto_trace_convert(program, format, nowhere, "copy", error);
    fclose(nowhere);
    pto_chip named;
    if (pto_trace_setup_of(program)->settings.count)
        status = pto_replay_chip(program, &named, error);
    run_briefly(program, small_chip(), error);
    return status;
}

/* As contents and as a golden result, for tensors of several kinds. */
static pto_status read_npy(const char *text, size_t bytes, pto_error *error)
{
    static const pto_dtype dtypes[] = {PTO_FP32,  PTO_FP16,  PTO_BF16, PTO_INT32,
                                       PTO_INT64, PTO_UINT8, PTO_BOOL, PTO_INT4};
    char path[PATH_MAX];
    write_temporary(path, ".npy", text, bytes);
    pto_status best = PTO_BAD_INPUT;
    for (size_t i = 0; i < 2 * PTO_COUNT_OF(dtypes); i++) {
        pto_tensor tensor = {"x", dtypes[i / 2], PTO_INOUT, 3, {2, 3, 4}};
        tensor.bytes = pto_dtype_bytes(tensor.dtype, pto_tensor_elements(&tensor));
        void *data = malloc((size_t)tensor.bytes);
        pto_expected expected = {0};
        if (data && pto_tensor_load(path, &tensor, i % 2, data, error) == PTO_OK)
            best = PTO_OK;
        if (i % 2)
            pto_expected_load(path, &tensor, &expected, error);
        free(expected.data);
        free(data);
    }
    unlink(path);
    return best;
}

static pto_status read_csv(const char *text, size_t bytes, pto_error *error)
{
    static const char *const names[] = {"kernel", "chip", "time_us", NULL};
    pto_csv table = {0};
    pto_status status = pto_csv_parse("input.csv", text, bytes, names, &table, error);
    FILE *nowhere = fopen("/dev/null", "w");
    require(nowhere != NULL, "cannot open /dev/null");
    for (size_t row = 0; status == PTO_OK && row < table.rows; row++) {
        require(pto_csv_line(&table, row) <= bytes + 1, "a row lies beyond the last line");
        for (size_t column = 0; column < PTO_MIN(table.columns, MAX_WORDS); column++) {
            const char *name = pto_csv_name(&table, column),
                       *cells[] = {name, pto_csv_cell(&table, row, (int)column)};
            require(!*name || pto_csv_column(&table, name) == (int)column, "a name is repeated");
            pto_csv_write_row(nowhere, cells, PTO_COUNT_OF(cells));
        }
    }
    fclose(nowhere);
    pto_csv_free(&table);
    return status;
}

/* A chip file, or if it starts with `--set` the settings on its first line. A chip that is accepted
 * must print as a file that is too, and must run a kernel or refuse it. */
static pto_status read_chip(const char *text, size_t bytes, pto_error *error)
{
    static const char *const kernels[][4] = {{"matmul", "m=20", "n=40", "k=33"},
                                             {"softmax", "shape=3x70", "dtype=fp32", "dim=1"}};
    if (may_name_a_path(text, bytes))
        return pto_fail(error, PTO_BAD_INPUT, "skipped");
    pto_chip chip = *small_chip(), again;
    word_list words;
    split_first_line(text, &words);
    if (words.count && strcmp(words.word[0], "--set") == 0)
        PTO_TRY(pto_chip_apply(&chip, words.word + 1, words.count - 1, error));
    else
        PTO_TRY(pto_chip_parse("input.yaml", text, bytes, &chip, error));
    PTO_TRY(pto_chip_check(&chip, error));
    pto_text printed = {0};
    pto_chip_print(&chip, &printed);
    require(pto_chip_parse("printed.yaml", pto_text_str(&printed), printed.chars.count, &again,
                           error) == PTO_OK,
            error->message);
    pto_text_free(&printed);
    const char *const *kernel = kernels[bytes % 2];
    pto_program *program;
    if (pto_kernel_build(kernel[0], kernel + 1, 3, &chip, &program, error) == PTO_OK)
        run_briefly(program, &chip, error);
    return PTO_OK;
}

/* What follows `ptosim run`. A library kernel that accepts its arguments must have no fault. */
static pto_status read_arguments(const char *text, size_t bytes, pto_error *error)
{
    (void)bytes;
    word_list words;
    split_first_line(text, &words);
    pto_program *program;
    PTO_TRY(pto_kernel_build(words.count ? words.word[0] : "", words.word + 1,
                             words.count - (words.count > 0), small_chip(), &program, error));
    require(run_briefly(program, small_chip(), error) == 0, error->message);
    return PTO_OK;
}

static pto_status read_position(const char *position, pto_error *error)
{
    pto_program *program;
    PTO_TRY(pto_kernel_build("exp", (const char *[]){"shape=8"}, 1, small_chip(), &program, error));
    pto_watch *watch = NULL;
    pto_status status = pto_watch_create(position, program, NULL, &watch, error);
    pto_watch_destroy(watch);
    pto_program_destroy(program);
    return status;
}

static pto_status read_selection(const char *window, const char *cores, pto_error *error)
{
    pto_selection selection = {0};
    pto_status status = pto_selection_parse(window, cores, &selection, error);
    if (status == PTO_OK)
        status = pto_selection_check(&selection, small_chip(), error);
    free(selection.cores.items);
    return status;
}

/* Gives the lines of `rows` the header and the keys that a sweep wants before it reads them. */
static pto_status resume(pto_sweep *sweep, const char *rows, pto_error *error)
{
    pto_text text = {0};
    for (size_t column = 0; column < sweep->columns; column++)
        pto_text_add(&text, "%s%c", sweep->names[column], column + 1 < sweep->columns ? ',' : '\n');
    for (size_t point = 0; *rows && point < pto_sweep_points(sweep); point++) {
        for (size_t column = 0; column + 1 < sweep->columns; column++) {
            size_t length = strcspn(rows, ",\n");
            pto_text_add(&text, "%.*s,", (int)length, rows);
            rows += length + (rows[length] == ',');
        }
        char key[PTO_KEY_BYTES];
        pto_sweep_key(sweep, point, key);
        pto_text_add(&text, "%s\n", key);
        rows += *rows != '\0';
    }
    char path[PATH_MAX];
    write_temporary(path, ".csv", pto_text_str(&text), text.chars.count);
    pto_text_free(&text);
    pto_status status = pto_sweep_open_csv(sweep, path, error);
    if (status == PTO_OK && pto_sweep_rows(sweep) == pto_sweep_points(sweep) &&
        (status = pto_sweep_finish(sweep, error)) == PTO_OK) {
        pto_sweep_json(sweep, &text);
        pto_sweep_summary(sweep, &text);
        pto_text_free(&text);
    }
    unlink(path);
    return status;
}

static pto_status read_sweep(pto_sweep_spec spec, const char *rows, pto_error *error)
{
    spec.target = "exp";
    spec.base_chip = small_chip();
    pto_sweep *sweep = NULL;
    pto_status status = pto_sweep_create(&spec, &sweep, error);
    if (status == PTO_OK && rows)
        status = resume(sweep, rows, error);
    pto_sweep_destroy(sweep);
    return status;
}

/* Every row is run to its end, so its numbers must be short. */
static pto_status read_measurements(const char *path, const char *text, pto_error *error)
{
    for (; *text; text++)
        if (strspn(text, "0123456789x") > 4)
            return pto_fail(error, PTO_BAD_INPUT, "skipped");
    pto_validation validation;
    pto_status status = pto_validate(&(pto_validate_spec){path, .threads = 1}, &validation, error);
    pto_validation_free(&validation);
    return status;
}

/* The first line is an option and its words; the rest is the file that it takes, if any. */
static pto_status read_options(const char *text, size_t bytes, pto_error *error)
{
    enum { PRINT_TILE, WINDOW, SET, SHAPES, CSV, VALIDATE };
    static const char *const names[] = {"--print-tile", "--window", "--set", "--shapes",
                                        "--csv",        "validate", NULL};
    word_list words = {0};
    split_first_line(text, &words);
    if (words.count < 2 || may_name_a_path(text, bytes))
        return pto_fail(error, PTO_BAD_INPUT, "skipped");
    int option;
    PTO_TRY(pto_parse_choice("option", words.word[0], names, &option, error));
    pto_sweep_spec spec = {.arguments = words.word + 1, .argument_count = words.count - 1};
    if (option == PRINT_TILE)
        return read_position(words.word[1], error);
    if (option == WINDOW)
        return read_selection(words.word[1], words.word[2], error);
    if (option == SET)
        return read_sweep((pto_sweep_spec){.settings = words.word + 1,
                                           .setting_count = 1,
                                           .chip = words.word[2],
                                           .pareto = words.word[3]},
                          NULL, error);
    size_t skipped = PTO_MIN(strcspn(text, "\n") + 1, bytes);
    if (option == CSV)
        return read_sweep(spec, text + skipped, error);
    char path[PATH_MAX];
    write_temporary(path, ".csv", text + skipped, bytes - skipped);
    spec.shapes = path;
    pto_status status =
        option == VALIDATE ? read_measurements(path, text, error) : read_sweep(spec, NULL, error);
    unlink(path);
    return status;
}

const fuzz_target fuzz_targets[] = {{"pto", read_pto},
                                    {"text_trace", read_trace},
                                    {"binary_trace", read_trace},
                                    {"npy", read_npy},
                                    {"csv", read_csv},
                                    {"chip", read_chip},
                                    {"arguments", read_arguments},
                                    {"options", read_options},
                                    {NULL}};
