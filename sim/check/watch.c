#include "sim/check/watch.h"

#include "isa/print.h"

#include <inttypes.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

enum { ANY = -1 };

struct pto_watch {
    pto_watch *next;
    const pto_program *program;
    char *position, *file; /* the second is empty for any file */
    int64_t line, task, lane, skip;
    pthread_mutex_t lock; /* guards the rest */
    uint64_t chosen;      /* task and lane, as one number */
    int64_t runs;         /* in that lane */
    pto_text shown;
};

static bool parse_filters(pto_watch *watch, char *filters)
{
    for (char *filter; (filter = strsep(&filters, ","));) {
        const char *name = strsep(&filter, "=");
        int64_t *value = strcmp(name, "task") == 0   ? &watch->task
                         : strcmp(name, "lane") == 0 ? &watch->lane
                         : strcmp(name, "skip") == 0 ? &watch->skip
                                                     : NULL;
        if (!value || !filter || !pto_parse_int(filter, value) || *value < 0)
            return false;
    }
    return true;
}

/* Cuts `file`, which holds the whole position, down to the file's name. */
static bool parse(pto_watch *watch)
{
    char *colon = strrchr(watch->file, ':'), *rest = colon ? colon + 1 : watch->file;
    if (!pto_parse_int(strsep(&rest, ","), &watch->line) || watch->line < 1 ||
        !parse_filters(watch, rest))
        return false;
    *(colon ? colon : watch->file) = '\0';
    return true;
}

pto_status pto_watch_create(const char *position, const pto_program *program, pto_watch *next,
                            pto_watch **created, pto_error *error)
{
    pto_watch *watch = malloc(sizeof *watch);
    *created = watch ? watch : next;
    if (!watch)
        return pto_out_of_memory(error);
    *watch = (pto_watch){next,
                         program,
                         strdup(position),
                         strdup(position),
                         .task = ANY,
                         .lane = ANY,
                         .lock = PTHREAD_MUTEX_INITIALIZER,
                         .chosen = UINT64_MAX};
    if (!watch->position || !watch->file)
        return pto_out_of_memory(error);
    return parse(watch) ? PTO_OK
                        : pto_fail(error, PTO_BAD_INPUT,
                                   "\"%s\" is not a position; write "
                                   "[FILE:]LINE[,task=N][,lane=N][,skip=N]",
                                   position);
}

void pto_watch_destroy(pto_watch *watch)
{
    for (pto_watch *next; watch; watch = next) {
        next = watch->next;
        free(watch->position);
        free(watch->file);
        pto_text_free(&watch->shown);
        free(watch);
    }
}

/* Either may leave out leading folders. */
static bool same_file(const char *a, const char *b)
{
    size_t length = strlen(a), other = strlen(b);
    if (length < other)
        return same_file(b, a);
    return strcmp(a + length - other, b) == 0 && (length == other || a[length - other - 1] == '/');
}

static void show_element(pto_text *text, pto_dtype dtype, uint64_t bits)
{
    if (!(PTO_DTYPES_ENCODED & PTO_BIT(dtype)))
        pto_text_add(text, " 0x%" PRIx64, bits);
    else if (pto_dtype_is_float(dtype))
        pto_text_add(text, " %.*Lg", pto_dtype_bits(dtype) > 16 ? 9 : 5, pto_decode(dtype, bits));
    else
        pto_text_add(text, " %.0Lf", pto_decode(dtype, bits));
}

static void show_tile(pto_text *text, const pto_tile *tile, const pto_core_bytes *bytes)
{
    pto_plane plane = pto_tile_plane(tile, NULL);
    int packed = pto_dtype_bits(tile->dtype) == 4;
    int64_t last_addr = bytes->buffer_bytes[tile->buffer] - pto_dtype_bytes(tile->dtype, 1);
    for (int32_t row = 0; row < tile->valid_rows; row++) {
        /* Only the part that the instruction covers is known to lie in the buffer. */
        int64_t first = tile->addr + pto_axis_offset(&plane.row, row);
        if (first > last_addr)
            break;
        pto_text_add(text, "    [%" PRId32 "]", row);
        for (int32_t col = 0; col < tile->valid_cols; col++) {
            int64_t addr = first + pto_axis_offset(&plane.col, col >> packed);
            if (addr > last_addr)
                break;
            show_element(
                text, tile->dtype,
                pto_load_bits(tile->dtype, bytes->buffer[tile->buffer] + addr, col & packed));
        }
        pto_text_add(text, "\n");
    }
}

static void show(pto_watch *watch, const pto_task *task, int lane, const pto_instr *instr,
                 const pto_core_bytes *bytes, bool after)
{
    pto_text *text = &watch->shown;
    if (!after) {
        pto_text_add(text,
                     "%s:%" PRIu32 ", task %" PRIu64 ", lane %d: ", instr->file ? instr->file : "?",
                     instr->line, task->number, lane);
        pto_print_instr(text, instr, watch->program->tensors.items, watch->program->tensors.count);
        pto_text_add(text, "\n");
    }
    for (int i = 0; i < instr->tile_count; i++) {
        const pto_operand *operand = &pto_form_of(instr)->operand[i];
        if (operand->access == PTO_CLOBBER || !(operand->access & (after ? PTO_WRITE : PTO_READ)))
            continue;
        pto_text_add(text, "  %s, %s: ", operand->name, after ? "after" : "before");
        pto_print_tile(text, &instr->tile[i]);
        pto_text_add(text, "\n");
        if (instr->span[i].count)
            show_tile(text, &instr->tile[i], bytes);
    }
}

void pto_watch_visit(pto_watch *watch, const pto_task *task, int lane, const pto_instr *instr,
                     const pto_core_bytes *bytes, bool after)
{
    for (; watch; watch = watch->next) {
        if (instr->line != watch->line || (watch->lane != ANY && watch->lane != lane) ||
            (watch->task != ANY && (uint64_t)watch->task != task->number) ||
            (*watch->file && !(instr->file && same_file(instr->file, watch->file))))
            continue;
        uint64_t key = task->number * PTO_MAX_LANES + (uint64_t)lane;
        pthread_mutex_lock(&watch->lock);
        if (key < watch->chosen) {
            watch->chosen = key;
            watch->runs = 0;
            pto_text_clear(&watch->shown);
        }
        if (key == watch->chosen && (watch->runs += !after) - 1 == watch->skip)
            show(watch, task, lane, instr, bytes, after);
        pthread_mutex_unlock(&watch->lock);
    }
}

pto_status pto_watch_report(const pto_watch *watch, pto_text *text, pto_error *error)
{
    if (!watch)
        return PTO_OK;
    PTO_TRY(pto_watch_report(watch->next, text, error));
    if (watch->runs == 0)
        return pto_fail(error, PTO_BAD_INPUT, "no instruction that has values ran at %s",
                        watch->position);
    if (watch->runs <= watch->skip)
        return pto_fail(error, PTO_BAD_INPUT,
                        "task %" PRIu64 " ran only %" PRId64 " instructions at %s",
                        watch->chosen / PTO_MAX_LANES, watch->runs, watch->position);
    pto_text_add(text, "%s", pto_text_str(&watch->shown));
    if (watch->runs > 1)
        pto_text_add(text, "  this lane ran %" PRId64 " instructions there; skip=N picks another\n",
                     watch->runs);
    return watch->shown.failed || text->failed ? pto_out_of_memory(error) : PTO_OK;
}
