/* Binary traces. Opening one checks the CRC of the whole file and reads its directory. */
#include "base/parallel.h"
#include "traces/emitter.h"
#include "traces/file/chunks.h"

#include <inttypes.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <zlib.h>

enum { MAX_DEFLATE_RATIO = 1032, MAX_NAMES = 1 << 22, CRC_PARTS = 64, CRC_BLOCK_BYTES = 1 << 16 };

/* An instruction that lanes refer to by number, followed by its tiles. */
typedef struct {
    pto_instr instr;
    pto_window window;
    uint32_t follows;
    pto_tile tile[];
} instr_template;

typedef struct {
    pto_trace trace;
    pto_names names; /* of source files and labels */
    PTO_ARRAY(instr_template *) templates;
} binary_trace;

/* A task's payload, which the bytes of its short lanes follow. */
typedef struct {
    uint64_t place[PTO_MAX_LANES]; /* an offset in the file, or after this struct */
    uint32_t inline_bytes[PTO_MAX_LANES];
} task_code;

typedef struct {
    const pto_trace *trace;
    int64_t bytes, part_bytes;
    uint32_t crc[CRC_PARTS];
    atomic_bool failed;
    pto_error *error;
} crc_job;

static void checksum_part(void *context, int64_t begin, int64_t end)
{
    crc_job *job = context;
    uint8_t block[CRC_BLOCK_BYTES];
    pto_error error;
    for (int64_t at = begin; at < end; at += CRC_BLOCK_BYTES) {
        size_t bytes = (size_t)PTO_MIN(end - at, CRC_BLOCK_BYTES);
        if (pto_trace_read(job->trace, at, bytes, block, &error) != PTO_OK) {
            if (!atomic_exchange(&job->failed, true))
                *job->error = error;
            return;
        }
        uint32_t *crc = &job->crc[at / job->part_bytes];
        *crc = (uint32_t)crc32_z(*crc, block, bytes);
    }
}

static pto_status checksum(const pto_trace *trace, int64_t bytes, uint32_t *crc, pto_error *error)
{
    crc_job job = {trace, bytes, pto_round_up(pto_ceil_div(bytes, CRC_PARTS), 64 * CRC_BLOCK_BYTES),
                   .error = error};
    pto_parallel_for(bytes > job.part_bytes ? pto_thread_count(0) : 1, bytes, job.part_bytes,
                     checksum_part, &job);
    *crc = job.crc[0];
    for (int64_t at = job.part_bytes; at < bytes; at += job.part_bytes)
        *crc = (uint32_t)crc32_combine(*crc, job.crc[at / job.part_bytes],
                                       PTO_MIN(job.part_bytes, bytes - at));
    return job.failed ? error->status : PTO_OK;
}

static pto_status check_whole_file(const pto_trace *trace, ptt_footer *footer, pto_error *error)
{
    ptt_header header;
    PTO_TRY(pto_trace_read(trace, 0, sizeof header, &header, error));
    if (memcmp(header.signature, PTT_SIGNATURE, sizeof header.signature) != 0)
        return pto_fail(error, PTO_BAD_INPUT,
                        "%s is not a trace, or is damaged: its signature is wrong", trace->path);
    if (header.version != PTT_VERSION)
        return pto_fail(error, PTO_BAD_INPUT,
                        "%s is of format version %" PRIu32
                        ", or damaged; this ptosim reads version %d",
                        trace->path, header.version, PTT_VERSION);
    *footer = (ptt_footer){0};
    if (trace->file_bytes >= (int64_t)(sizeof header + sizeof *footer))
        PTO_TRY(pto_trace_read(trace, trace->file_bytes - (int64_t)sizeof *footer, sizeof *footer,
                               footer, error));
    if (memcmp(footer->signature, PTT_END_SIGNATURE, sizeof footer->signature) != 0 ||
        footer->file_bytes != (uint64_t)trace->file_bytes)
        return pto_fail(error, PTO_BAD_INPUT,
                        "%s is truncated or damaged: its %" PRId64
                        " bytes do not end as a trace does",
                        trace->path, trace->file_bytes);
    uint32_t crc;
    PTO_TRY(checksum(trace, trace->file_bytes - (int64_t)sizeof crc, &crc, error));
    if (crc != footer->crc)
        return pto_fail(error, PTO_BAD_INPUT, "%s is damaged: it fails its checksum", trace->path);
    return PTO_OK;
}

static const char *get_name(ptt_reader *reader)
{
    const pto_names *names = &((const binary_trace *)reader->trace)->names;
    uint64_t number = ptt_get_below(reader, names->list.count + 1);
    return number ? names->list.items[number - 1] : NULL;
}

static pto_status get_dtype(ptt_reader *reader, pto_dtype *dtype)
{
    char name[PTT_MAX_STRING_BYTES];
    ptt_get_string(reader, name);
    PTO_TRY(reader->status);
    if (pto_dtype_parse(name, dtype, reader->error) != PTO_OK)
        return pto_error_context(reader->error, "%s", reader->trace->path);
    return PTO_OK;
}

static pto_status get_template(ptt_reader *reader, pto_parsed *parsed, uint32_t *follows)
{
    char text[PTT_MAX_STRING_BYTES];
    *follows = (uint32_t)ptt_get_below(reader, (PTT_HAS_NUMBERS | PTT_HAS_LIST) + 1);
    const char *file = get_name(reader);
    uint32_t line = (uint32_t)ptt_get_below(reader, UINT64_C(1) << 32);
    ptt_get_string(reader, text);
    PTO_TRY(reader->status);
    if (pto_parse_instr(&(pto_scan){text, reader->error}, &reader->trace->symbols, parsed) !=
        PTO_OK)
        return pto_error_context(reader->error, "%s: in `%.200s`", reader->trace->path, text);
    parsed->instr.file = file;
    parsed->instr.line = line;
    parsed->instr.list = NULL;
    parsed->instr.list_count = 0;
    return PTO_OK;
}

static pto_status read_templates(binary_trace *binary, ptt_reader *reader, pto_parsed *parsed)
{
    for (uint64_t left = ptt_get_below(reader, PTT_MAX_TEMPLATES + 1); left > 0; left--) {
        uint32_t follows;
        PTO_TRY(get_template(reader, parsed, &follows));
        size_t tile_bytes = parsed->instr.tile_count * sizeof(pto_tile);
        instr_template *kept = malloc(sizeof *kept + tile_bytes);
        if (!kept || !PTO_PUSH(binary->templates, kept)) {
            free(kept);
            return pto_out_of_memory(reader->error);
        }
        *kept = (instr_template){parsed->instr, parsed->window, follows};
        kept->instr.tile = memcpy(kept->tile, parsed->tile, tile_bytes);
        kept->instr.window = parsed->instr.window ? &kept->window : NULL;
    }
    return reader->status;
}

static pto_status read_declarations(pto_trace *trace, ptt_reader *reader)
{
    char text[PTT_MAX_STRING_BYTES];
    for (ptt_get_string(reader, text); *text; ptt_get_string(reader, text)) {
        pto_scan scan = {text, reader->error};
        pto_word keyword;
        bool known = false;
        if (pto_scan_name(&scan, keyword) != PTO_OK ||
            pto_parse_declaration(trace, keyword, &scan, 0, &known) != PTO_OK)
            return pto_error_context(reader->error, "%s: in `%.200s`", trace->path, text);
        if (!known)
            return pto_fail(reader->error, PTO_BAD_INPUT, "%s has the unknown statement `%s`",
                            trace->path, keyword);
    }
    return reader->status;
}

static pto_status locate_array(ptt_reader *reader, const pto_tensor *tensor, bool is_golden,
                               pto_stored_array *array)
{
    int64_t offset = (int64_t)ptt_get_below(reader, (uint64_t)reader->trace->file_bytes);
    *array = (pto_stored_array){offset > 0, offset, .dtype = tensor->dtype};
    if (array->present && is_golden) {
        PTO_TRY(get_dtype(reader, &array->dtype));
        ptt_get_bytes(reader, &array->rtol, sizeof array->rtol);
        ptt_get_bytes(reader, &array->atol, sizeof array->atol);
    }
    if (array->present &&
        pto_dtype_bytes(array->dtype, pto_tensor_elements(tensor)) / MAX_DEFLATE_RATIO >
            reader->trace->file_bytes - offset)
        return ptt_damaged(reader, "it claims a tensor that is far larger than it could hold");
    return reader->status;
}

static pto_status read_directory(binary_trace *binary, ptt_reader *reader, pto_parsed *parsed)
{
    pto_trace *trace = &binary->trace;
    PTO_TRY(read_declarations(trace, reader));
    trace->has_answers = ptt_get_below(reader, 2);
    for (size_t i = 0; i < trace->program.tensors.count; i++) {
        const pto_tensor *tensor = &trace->program.tensors.items[i];
        PTO_TRY(locate_array(reader, tensor, false, &trace->stored.items[i].contents));
        PTO_TRY(locate_array(reader, tensor, true, &trace->stored.items[i].golden));
    }
    for (uint64_t i = 0, count = ptt_get_below(reader, MAX_NAMES); i < count; i++) {
        char name[PTT_MAX_STRING_BYTES];
        uint32_t number;
        ptt_get_string(reader, name);
        if (!pto_names_add(&binary->names, name, &number))
            return pto_out_of_memory(reader->error);
        if (number != i)
            return ptt_damaged(reader, "a name is listed twice");
    }
    return read_templates(binary, reader, parsed);
}

static pto_status open_binary(pto_trace *trace, pto_error *error)
{
    ptt_footer footer;
    PTO_TRY(check_whole_file(trace, &footer, error));
    ptt_reader reader = {trace, PTT_DIRECTORY, footer.directory_offset, error};
    pto_parsed parsed = {0};
    pto_status status = read_directory((binary_trace *)trace, &reader, &parsed);
    free(parsed.list.items);
    ptt_reader_free(&reader);
    return status;
}

typedef struct {
    ptt_reader reader;
    pto_list_visitor *visitor;
    uint64_t task_count, last_core, last_barrier, last_place, last_answer_offset;
    PTO_ARRAY(uint64_t) after;
    struct {
        task_code code;
        uint8_t bytes[PTO_MAX_LANES * PTT_INLINE_LANE_BYTES];
    } payload;
} list_reader;

static pto_status read_answer(list_reader *list)
{
    ptt_reader *reader = &list->reader;
    pto_list_answer answer = {
        (uint32_t)ptt_get_below(reader, reader->trace->program.tensors.count)};
    answer.offset_bytes = (int64_t)ptt_get_change(reader, &list->last_answer_offset);
    answer.bits = ptt_get(reader);
    PTO_TRY(get_dtype(reader, &answer.dtype));
    return list->visitor->answer(list->visitor, &answer, reader->error);
}

static pto_status read_task(list_reader *list, pto_task_kind kind)
{
    ptt_reader *reader = &list->reader;
    pto_task task = {.kind = kind, .pinned = ptt_get_below(reader, 2), .payload = &list->payload};
    if (task.pinned)
        task.core = (uint32_t)ptt_get_change(reader, &list->last_core);
    task.gang = (uint32_t)ptt_get_below(reader, PTO_MAX_GANG + 1);
    task.after_all_below = ptt_get_change(reader, &list->last_barrier);
    task.label = get_name(reader);
    task.after_count = (uint32_t)ptt_get_below(reader, PTO_MAX_LIST_ENTRIES + 1);
    list->after.count = 0;
    while (list->after.count < task.after_count && reader->status == PTO_OK)
        if (!PTO_PUSH(list->after, list->task_count - 1 - ptt_get_below(reader, list->task_count)))
            return pto_out_of_memory(reader->error);
    task.after = list->after.items;
    size_t used_bytes = 0;
    for (int lane = 0; lane < pto_task_lanes(kind); lane++) {
        uint32_t bytes = (uint32_t)ptt_get_below(reader, PTT_INLINE_LANE_BYTES + 1);
        list->payload.code.inline_bytes[lane] = bytes;
        list->payload.code.place[lane] =
            bytes ? used_bytes : ptt_get_change(reader, &list->last_place);
        ptt_get_bytes(reader, list->payload.bytes + used_bytes, bytes);
        used_bytes += bytes;
    }
    task.payload_bytes = sizeof(task_code) + used_bytes;
    if (task.after_all_below > list->task_count++)
        ptt_damaged(reader, "a task waits for a later one");
    PTO_TRY(reader->status);
    return list->visitor->task(list->visitor, &task, reader->error);
}

static pto_status visit_tasks(const pto_trace *trace, pto_list_visitor *visitor, pto_error *error)
{
    static const pto_task_kind kinds[] = {[PTT_LIST_CUBE] = PTO_TASK_CUBE,
                                          [PTT_LIST_VECTOR] = PTO_TASK_VECTOR,
                                          [PTT_LIST_MIXED] = PTO_TASK_MIXED};
    list_reader list = {{trace, PTT_TASKS, sizeof(ptt_header), error}, visitor};
    pto_status status = PTO_OK;
    for (uint64_t entry;
         status == PTO_OK &&
         (entry = ptt_get_below(&list.reader, PTO_COUNT_OF(kinds))) != PTT_LIST_END;)
        status = entry == PTT_LIST_ANSWER ? read_answer(&list) : read_task(&list, kinds[entry]);
    free(list.after.items);
    ptt_reader_free(&list.reader);
    return status != PTO_OK ? status : list.reader.status;
}

typedef struct {
    ptt_reader reader;
    ptt_history history;
    pto_parsed current;
    pto_error error;
} lane_reader;

static void free_lane_reader(void *pointer)
{
    lane_reader *lane = pointer;
    ptt_reader_free(&lane->reader);
    free(lane->current.list.items);
}

static void read_numbers(lane_reader *lane)
{
    ptt_reader *reader = &lane->reader;
    ptt_history *last = &lane->history;
    pto_instr *instr = &lane->current.instr;
    instr->scalar_ops = (uint32_t)ptt_get_change(reader, &last->scalar_ops);
    instr->row = (int32_t)ptt_get_change(reader, &last->row);
    instr->col = (int32_t)ptt_get_change(reader, &last->col);
    instr->scalar.integer = (int64_t)ptt_get_change(reader, &last->scalar);
    for (int i = 0; i < instr->tile_count; i++) {
        lane->current.tile[i] = instr->tile[i];
        lane->current.tile[i].addr = (uint32_t)ptt_get_change(reader, &last->addr[i]);
    }
    instr->tile = lane->current.tile;
}

static pto_status read_list(lane_reader *lane)
{
    ptt_reader *reader = &lane->reader;
    size_t count = ptt_get_below(reader, PTO_MAX_LIST_ENTRIES + 1);
    if (!PTO_RESERVE(lane->current.list, count + 1))
        return pto_out_of_memory(reader->error);
    uint64_t last = 0;
    for (size_t i = 0; i < count && reader->status == PTO_OK; i++)
        lane->current.list.items[i] = (int64_t)ptt_get_change(reader, &last);
    lane->current.instr.list = lane->current.list.items;
    lane->current.instr.list_count = (uint32_t)count;
    return PTO_OK;
}

static pto_status emit_code(const binary_trace *binary, lane_reader *lane, pto_emitter *emitter)
{
    ptt_reader *reader = &lane->reader;
    pto_parsed *current = &lane->current;
    uint64_t limit = PTT_LANE_FIRST_TEMPLATE + binary->templates.count, entry;
    while ((entry = ptt_get_below(reader, limit)) != PTT_LANE_END) {
        uint32_t follows;
        if (entry == PTT_LANE_LITERAL) {
            PTO_TRY(get_template(reader, current, &follows));
        } else {
            const instr_template *known = binary->templates.items[entry - PTT_LANE_FIRST_TEMPLATE];
            follows = known->follows;
            if (!follows && !known->instr.window) {
                pto_emit(emitter, &known->instr);
                continue;
            }
            current->instr = known->instr;
            current->window = known->window;
        }
        if (current->instr.window) {
            uint64_t *last = &lane->history.offset[current->window.tensor % PTT_OFFSET_SLOTS];
            current->window.offset_bytes = (int64_t)ptt_get_change(reader, last);
            current->instr.window = &current->window;
        }
        if (follows & PTT_HAS_NUMBERS)
            read_numbers(lane);
        if (follows & PTT_HAS_LIST)
            PTO_TRY(read_list(lane));
        PTO_TRY(reader->status);
        pto_emit(emitter, &current->instr);
    }
    return reader->status;
}

static void emit_lane(const pto_trace *trace, const pto_task *task, int index, pto_emitter *emitter)
{
    task_code code;
    memcpy(&code, task->payload, sizeof code);
    lane_reader *lane = pto_emit_scratch(emitter, sizeof *lane);
    pto_emit_defer(emitter, free_lane_reader, lane);
    lane->reader = (ptt_reader){trace, PTT_CODE, code.place[index], &lane->error};
    if (code.inline_bytes[index]) {
        lane->reader.section = 0;
        lane->reader.at = (const uint8_t *)task->payload + sizeof code + code.place[index];
        lane->reader.end = lane->reader.at + code.inline_bytes[index];
    }
    pto_emit_set_sync(emitter, PTO_SYNC_AS_WRITTEN);
    if (emit_code((const binary_trace *)trace, lane, emitter) != PTO_OK)
        pto_emit_fail(emitter, &lane->error);
}

static pto_status read_array(const pto_trace *trace, const pto_stored_array *array,
                             int64_t elements, void *data, pto_error *error)
{
    ptt_reader reader = {trace, PTT_ARRAY, (uint64_t)array->offset_bytes, error};
    ptt_get_bytes(&reader, data, (size_t)pto_dtype_bytes(array->dtype, elements));
    ptt_reader_free(&reader);
    return reader.status;
}

static void close_binary(pto_trace *trace)
{
    binary_trace *binary = (binary_trace *)trace;
    for (size_t i = 0; i < binary->templates.count; i++)
        free(binary->templates.items[i]);
    free(binary->templates.items);
    pto_names_free(&binary->names);
}

const pto_trace_form pto_binary_form = {sizeof(binary_trace), open_binary, visit_tasks, emit_lane,
                                        read_array,           close_binary};
