/* Text traces. Opening one parses every line; the task list and each lane are parsed again as a
 * run reads them. */
#include "traces/emitter.h"
#include "traces/file/text_arrays.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

static const char *const sync_names[] = {
    [PTO_SYNC_AUTO] = "auto", [PTO_SYNC_AS_WRITTEN] = "as-written", NULL};

typedef struct {
    pto_trace trace;
    pto_names labels;
    pto_line_position first_task;
    pto_sync sync; /* of tasks that do not say */
} text_trace;

/* A task's payload. */
typedef struct {
    pto_sync sync;
    struct {
        pto_line_position start; /* line 0 if the lane is not written */
        int64_t end_bytes;
    } lane[PTO_MAX_LANES];
} task_text;

/* A pass over the lines from the first task on. */
typedef struct {
    const text_trace *text;
    text_trace *opening;       /* the same, in the pass that checks the file; otherwise NULL */
    pto_list_visitor *visitor; /* in the other passes */
    pto_lines lines;
    pto_parsed parsed;
    bool in_task, needs_end, ended, visitor_failed;
    int lane;
    bool lane_has_work;
    pto_task task;
    task_text payload;
    uint64_t task_count;
    PTO_ARRAY(uint64_t) after;
} text_pass;

static pto_status visited(text_pass *pass, pto_status status)
{
    pass->visitor_failed = status != PTO_OK;
    return status;
}

static pto_status finish_task(text_pass *pass)
{
    if (!pass->in_task)
        return PTO_OK;
    pass->in_task = false;
    pass->task_count++;
    pass->payload.lane[pass->lane].end_bytes = pass->lines.current.offset_bytes;
    pass->task.after = pass->after.items;
    pass->task.after_count = (uint32_t)pass->after.count;
    pass->task.payload = &pass->payload;
    pass->task.payload_bytes = sizeof pass->payload;
    if (!pass->visitor)
        return PTO_OK;
    return visited(pass, pass->visitor->task(pass->visitor, &pass->task, pass->lines.scan.error));
}

static pto_status parse_after(text_pass *pass, pto_scan *scan)
{
    if (pass->task_count == 0)
        return pto_scan_fail(scan, scan->at, "the first task has no task to come after");
    do {
        int64_t number;
        pto_scan_more(scan);
        PTO_TRY(pto_scan_integer(scan, "an earlier task's number", 0, (int64_t)pass->task_count - 1,
                                 &number));
        if (!PTO_PUSH(pass->after, (uint64_t)number))
            return pto_out_of_memory(scan->error);
    } while (pto_scan_take(scan, ','));
    return PTO_OK;
}

static pto_status parse_label(text_pass *pass, pto_scan *scan)
{
    char label[4096];
    uint32_t number;
    PTO_TRY(pto_scan_string(scan, label, sizeof label));
    if (pass->opening && !pto_names_add(&pass->opening->labels, label, &number))
        return pto_out_of_memory(scan->error);
    if (!pto_names_find(&pass->text->labels, label, &number))
        return pto_scan_fail(scan, scan->at, "the file changed while it was being read");
    pass->task.label = pass->text->labels.list.items[number];
    return PTO_OK;
}

static pto_status parse_task_key(text_pass *pass, pto_scan *scan)
{
    static const char *const keys[] = {"core", "gang", "after_all_below", "after", "label",
                                       "sync", NULL};
    enum { CORE, GANG, AFTER_ALL_BELOW, AFTER, LABEL, SYNC };
    const int64_t highest[] = {UINT32_MAX, PTO_MAX_GANG, (int64_t)pass->task_count};
    int key, sync;
    int64_t value;
    PTO_TRY(pto_scan_key(scan, keys, &key));
    if (key == AFTER)
        return parse_after(pass, scan);
    if (key == LABEL)
        return parse_label(pass, scan);
    if (key == SYNC) {
        PTO_TRY(pto_scan_choice(scan, "sync", sync_names, &sync));
        pass->payload.sync = sync;
        return PTO_OK;
    }
    PTO_TRY(pto_scan_integer(scan, keys[key], 0, highest[key], &value));
    if (key == CORE)
        pass->task.pinned = true, pass->task.core = (uint32_t)value;
    else if (key == GANG)
        pass->task.gang = (uint32_t)value;
    else
        pass->task.after_all_below = (uint64_t)value;
    return PTO_OK;
}

static pto_status parse_task(text_pass *pass, pto_scan *scan)
{
    PTO_TRY(finish_task(pass));
    if (pass->opening && !pass->opening->first_task.line)
        pass->opening->first_task = pass->lines.current;
    int kind;
    PTO_TRY(pto_scan_choice(scan, "kind of task", pto_task_kind_names, &kind));
    pass->task = (pto_task){.kind = kind};
    pass->payload = (task_text){.sync = pass->text->sync, .lane[0].start = pass->lines.next};
    pass->after.count = 0;
    pass->in_task = true;
    pass->lane = 0;
    pass->lane_has_work = false;
    while (pto_scan_more(scan))
        PTO_TRY(parse_task_key(pass, scan));
    return PTO_OK;
}

static pto_status parse_lane(text_pass *pass, pto_scan *scan)
{
    const char *start = scan->at;
    if (!pass->in_task || pass->task.kind != PTO_TASK_MIXED)
        return pto_scan_fail(scan, start, "only a mixed task has lanes");
    int64_t lane;
    PTO_TRY(pto_scan_integer(scan, "a lane", 0, PTO_MAX_LANES - 1, &lane));
    pass->payload.lane[pass->lane].end_bytes = pass->lines.current.offset_bytes;
    if (pass->lane == 0 && !pass->lane_has_work)
        pass->payload.lane[0].start.line = 0;
    if (pass->payload.lane[lane].start.line)
        return pto_scan_fail(scan, start, "this task already has lane %" PRId64, lane);
    pass->lane = (int)lane;
    pass->lane_has_work = false;
    pass->payload.lane[lane].start = pass->lines.next;
    return PTO_OK;
}

static pto_status parse_answer(text_pass *pass, pto_scan *scan)
{
    PTO_TRY(finish_task(pass));
    const pto_trace *trace = &pass->text->trace;
    pto_list_answer answer = {0};
    PTO_TRY(pto_parse_tensor_name(scan, &trace->symbols, &answer.tensor));
    const pto_tensor *tensor = &trace->program.tensors.items[answer.tensor];
    answer.dtype = tensor->dtype;
    if (pto_scan_take(scan, '+'))
        PTO_TRY(pto_scan_integer(scan, "an offset", 0, tensor->bytes, &answer.offset_bytes));
    if (pto_scan_take(scan, ':'))
        PTO_TRY(pto_scan_dtype(scan, &answer.dtype));
    if (!pto_scan_more(scan) || !pto_scan_keyword(scan, "bits") || !pto_scan_take(scan, '='))
        return pto_scan_expected(scan, "bits=NUMBER");
    PTO_TRY(pto_scan_bits(scan, "bits", &answer.bits));
    if (pass->visitor)
        return visited(pass, pass->visitor->answer(pass->visitor, &answer, scan->error));
    pass->opening->trace.has_answers = true;
    if (!pass->opening->first_task.line)
        pass->opening->first_task = pass->lines.current;
    return PTO_OK;
}

static pto_status parse_end(text_pass *pass, pto_scan *scan)
{
    (void)scan;
    pass->ended = true;
    return finish_task(pass);
}

static pto_status parse_version(text_pass *pass, pto_scan *scan)
{
    const char *start = scan->at;
    int64_t version;
    PTO_TRY(pto_scan_integer(scan, "the version", 0, INT32_MAX, &version));
    pass->needs_end = true;
    if (version != 1)
        return pto_scan_fail(scan, start, "the text is of version %" PRId64 "; this ptosim reads 1",
                             version);
    return PTO_OK;
}

static pto_status parse_sync(text_pass *pass, pto_scan *scan)
{
    int sync;
    PTO_TRY(pto_scan_choice(scan, "sync", sync_names, &sync));
    pass->opening->sync = sync;
    return PTO_OK;
}

static pto_status parse_tile_name(text_pass *pass, pto_scan *scan)
{
    if (!pass->opening) {
        scan->at += strlen(scan->at);
        return PTO_OK;
    }
    pto_symbols *symbols = &pass->opening->trace.symbols;
    const char *start = scan->at;
    pto_word name;
    uint32_t number;
    pto_tile tile;
    PTO_TRY(pto_scan_name(scan, name));
    if (!pto_is_plain_name(name))
        return pto_scan_fail(scan, start, "expected a name, as in: tile a = UB@0:fp32:8x64");
    if (pto_names_find(&symbols->tile_names, name, &number) ||
        pto_names_find(&symbols->tensor_names, name, &number))
        return pto_scan_fail(scan, start, "the name '%s' is taken", name);
    pto_scan_more(scan);
    pto_scan_take(scan, '=');
    pto_scan_more(scan);
    PTO_TRY(pto_parse_tile(scan, symbols, &tile));
    if (!PTO_PUSH(symbols->tiles, tile) || !pto_names_add(&symbols->tile_names, name, &number))
        return pto_out_of_memory(scan->error);
    return PTO_OK;
}

static pto_status parse_array(text_pass *pass, pto_scan *scan, bool is_golden)
{
    PTO_TRY(finish_task(pass));
    if (pass->opening)
        return pto_index_text_array(&pass->opening->trace, &pass->lines, is_golden);
    scan->at += strlen(scan->at);
    return PTO_OK;
}

static pto_status parse_data(text_pass *pass, pto_scan *scan)
{
    return parse_array(pass, scan, false);
}

static pto_status parse_expect(text_pass *pass, pto_scan *scan)
{
    return parse_array(pass, scan, true);
}

static const struct {
    const char *keyword;
    pto_status (*parse)(text_pass *pass, pto_scan *scan);
    bool before_tasks;
} statements[] = {
    {"task", parse_task},     {"lane", parse_lane},           {"answer", parse_answer},
    {"end", parse_end},       {"tile", parse_tile_name},      {"data", parse_data},
    {"expect", parse_expect}, {"trace", parse_version, true}, {"sync", parse_sync, true}};

static pto_status misplaced(pto_scan *scan, const char *start, const char *keyword)
{
    return pto_scan_fail(scan, start, "`%s` belongs before the first task", keyword);
}

static pto_status check_declaration_or_instr(text_pass *pass, pto_scan *scan)
{
    const char *start = scan->at;
    pto_trace *trace = &pass->opening->trace;
    pto_word keyword;
    bool known;
    PTO_TRY(pto_scan_name(scan, keyword));
    PTO_TRY(pto_parse_declaration(trace, keyword, scan, pass->lines.current.line, &known));
    if (known)
        return pass->opening->first_task.line ? misplaced(scan, start, keyword) : PTO_OK;
    scan->at = start;
    if (*start >= '0' && *start <= '9')
        return pto_scan_fail(scan, start, "no tensor is waiting for more values here");
    PTO_TRY(pto_parse_instr(scan, &trace->symbols, &pass->parsed));
    if (!pass->in_task)
        return pto_scan_fail(scan, start,
                             "this instruction is in no task; put `task vector` or `task cube` "
                             "before it");
    if (pto_form_of(&pass->parsed.instr)->asks)
        *(pass->parsed.instr.list ? &trace->has_answers : &trace->has_open_questions) = true;
    return PTO_OK;
}

static pto_status read_statement(text_pass *pass)
{
    pto_scan *scan = &pass->lines.scan;
    const char *start = scan->at;
    if (pass->ended)
        return pto_scan_fail(scan, start, "nothing but comments can follow `end`");
    for (size_t i = 0; i < PTO_COUNT_OF(statements); i++) {
        if ((*start | 0x20) != *statements[i].keyword ||
            !pto_scan_keyword(scan, statements[i].keyword))
            continue;
        if (statements[i].before_tasks && pass->text->first_task.line)
            return misplaced(scan, start, statements[i].keyword);
        pto_scan_more(scan);
        PTO_TRY(statements[i].parse(pass, scan));
        return pto_scan_end(scan);
    }
    pass->lane_has_work = true;
    return pass->opening ? check_declaration_or_instr(pass, scan) : PTO_OK;
}

static pto_status read_statements(text_pass *pass)
{
    for (;;) {
        PTO_TRY(pto_lines_next(&pass->lines));
        if (!pass->lines.text)
            break;
        PTO_TRY(read_statement(pass));
    }
    pto_error *error = pass->lines.scan.error;
    if (pass->needs_end && !pass->ended)
        return pto_fail(error, PTO_BAD_INPUT,
                        "the trace is truncated: it begins with `trace`, but has no `end`");
    if (!pass->text->first_task.line && !pass->ended)
        return pto_fail(error, PTO_BAD_INPUT, "the trace has no tasks");
    return finish_task(pass);
}

static pto_status run_pass(text_pass *pass, pto_line_position start, pto_error *error)
{
    const pto_trace *trace = &pass->text->trace;
    pass->lines = pto_lines_start(trace, start, trace->file_bytes, error);
    pto_status status = read_statements(pass);
    if (!pass->visitor_failed)
        status = pto_lines_locate(&pass->lines, status);
    pto_lines_free(&pass->lines);
    free(pass->parsed.list.items);
    free(pass->after.items);
    return status;
}

static pto_status open_text(pto_trace *trace, pto_error *error)
{
    text_trace *text = (text_trace *)trace;
    text->sync = PTO_SYNC_AS_WRITTEN;
    return run_pass(&(text_pass){.text = text, .opening = text}, (pto_line_position){0, 1}, error);
}

static pto_status visit_tasks(const pto_trace *trace, pto_list_visitor *visitor, pto_error *error)
{
    const text_trace *text = (const text_trace *)trace;
    if (!text->first_task.line)
        return PTO_OK;
    return run_pass(&(text_pass){.text = text, .visitor = visitor}, text->first_task, error);
}

typedef struct {
    pto_lines lines;
    pto_parsed parsed;
    pto_error error;
} lane_reader;

static void free_lane_reader(void *pointer)
{
    lane_reader *reader = pointer;
    pto_lines_free(&reader->lines);
    free(reader->parsed.list.items);
}

static pto_status emit_lines(lane_reader *reader, pto_emitter *emitter)
{
    pto_lines *lines = &reader->lines;
    for (;;) {
        PTO_TRY(pto_lines_next(lines));
        if (!lines->text)
            return PTO_OK;
        if (pto_scan_keyword(&lines->scan, "tile"))
            continue;
        PTO_TRY(pto_parse_instr(&lines->scan, &lines->trace->symbols, &reader->parsed));
        reader->parsed.instr.file = lines->trace->path;
        reader->parsed.instr.line = lines->current.line;
        pto_emit(emitter, &reader->parsed.instr);
    }
}

static void emit_lane(const pto_trace *trace, const pto_task *task, int lane, pto_emitter *emitter)
{
    task_text payload;
    memcpy(&payload, task->payload, sizeof payload);
    if (!payload.lane[lane].start.line)
        return;
    pto_emit_set_sync(emitter, payload.sync);
    lane_reader *reader = pto_emit_scratch(emitter, sizeof *reader);
    pto_emit_defer(emitter, free_lane_reader, reader);
    reader->lines = pto_lines_start(trace, payload.lane[lane].start, payload.lane[lane].end_bytes,
                                    &reader->error);
    if (pto_lines_locate(&reader->lines, emit_lines(reader, emitter)) != PTO_OK)
        pto_emit_fail(emitter, &reader->error);
}

static void close_text(pto_trace *trace)
{
    pto_names_free(&((text_trace *)trace)->labels);
}

const pto_trace_form pto_text_form = {sizeof(text_trace), open_text,           visit_tasks,
                                      emit_lane,          pto_read_text_array, close_text};
