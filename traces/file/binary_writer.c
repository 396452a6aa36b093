#include "traces/file/chunks.h"
#include "traces/file/templates.h"
#include "traces/file/writer.h"

#include <stdlib.h>
#include <string.h>

typedef struct {
    uint64_t contents, golden; /* offsets in the file, or 0 */
    pto_dtype golden_dtype;
    double rtol, atol;
} array_places;

typedef struct {
    pto_trace_writer writer;
    ptt_output output;
    pto_names names;
    ptt_templates templates;
    pto_symbols symbols; /* to prove that each template reads back */
    pto_parsed parsed;
    array_places *places;
    bool has_answers;
    uint64_t last_core, last_barrier, last_place, last_answer_offset;
    uint64_t lane_offset; /* the file's length when the lane began */
    ptt_history history;
    ptt_writer tasks, other;
} binary_writer;

static void require_memory(binary_writer *binary, bool granted)
{
    if (!granted && binary->output.status == PTO_OK)
        binary->output.status = pto_out_of_memory(binary->output.error);
}

/* 0 for NULL. */
static uint64_t name_number(binary_writer *binary, const char *name)
{
    uint32_t number = 0;
    if (name)
        require_memory(binary, pto_names_add(&binary->names, name, &number));
    return name ? number + UINT64_C(1) : 0;
}

static pto_status write_declaration(pto_trace_writer *writer, const char *statement)
{
    binary_writer *binary = (binary_writer *)writer;
    ptt_put_string(&binary->other, statement);
    return binary->output.status;
}

static pto_status write_array(pto_trace_writer *writer, uint32_t tensor, const void *data,
                              int64_t bytes, const pto_expected *golden)
{
    binary_writer *binary = (binary_writer *)writer;
    array_places *places = &binary->places[tensor];
    *(golden ? &places->golden : &places->contents) = binary->output.offset_bytes;
    if (golden)
        *places = (array_places){places->contents, places->golden, golden->dtype, golden->rtol,
                                 golden->atol};
    ptt_put_bytes(&binary->other, data, (size_t)bytes);
    ptt_flush(&binary->other);
    return binary->output.status;
}

static pto_status write_answer(pto_trace_writer *writer, const pto_list_answer *answer)
{
    binary_writer *binary = (binary_writer *)writer;
    ptt_writer *list = &binary->tasks;
    binary->has_answers = true;
    ptt_put(list, PTT_LIST_ANSWER);
    ptt_put(list, answer->tensor);
    ptt_put_change(list, &binary->last_answer_offset, (uint64_t)answer->offset_bytes);
    ptt_put(list, answer->bits);
    ptt_put_string(list, pto_dtype_name(answer->dtype));
    return binary->output.status;
}

static void start_lane(binary_writer *binary)
{
    binary->lane_offset = binary->output.offset_bytes;
    binary->history = (ptt_history){0};
    binary->other.count = 0;
}

static pto_status write_task(pto_trace_writer *writer, const pto_task *task)
{
    static const uint8_t entries[] = {[PTO_TASK_CUBE] = PTT_LIST_CUBE,
                                      [PTO_TASK_VECTOR] = PTT_LIST_VECTOR,
                                      [PTO_TASK_MIXED] = PTT_LIST_MIXED};
    binary_writer *binary = (binary_writer *)writer;
    ptt_writer *list = &binary->tasks;
    ptt_put(list, entries[task->kind]);
    ptt_put(list, task->pinned);
    if (task->pinned)
        ptt_put_change(list, &binary->last_core, task->core);
    ptt_put(list, task->gang);
    ptt_put_change(list, &binary->last_barrier, task->after_all_below);
    ptt_put(list, name_number(binary, task->label));
    ptt_put(list, task->after_count);
    for (uint32_t i = 0; i < task->after_count; i++)
        ptt_put(list, task->number - 1 - task->after[i]);
    start_lane(binary);
    return binary->output.status;
}

static void end_lane(binary_writer *binary)
{
    ptt_writer *code = &binary->other, *list = &binary->tasks;
    ptt_put(code, PTT_LANE_END);
    if (binary->output.offset_bytes == binary->lane_offset &&
        code->count <= PTT_INLINE_LANE_BYTES) {
        ptt_put(list, code->count);
        ptt_put_bytes(list, code->raw, code->count);
    } else {
        ptt_flush(code);
        ptt_put(list, 0);
        ptt_put_change(list, &binary->last_place, binary->lane_offset);
    }
    start_lane(binary);
}

static pto_status put_template(binary_writer *binary, const ptt_template *chosen)
{
    pto_trace_writer *writer = &binary->writer;
    pto_instr instr = chosen->instr;
    instr.tile = chosen->tile;
    instr.window = chosen->has_window ? &chosen->window : NULL;
    pto_text_clear(&writer->line);
    pto_spell_instr(writer, &instr);
    require_memory(binary, !writer->line.failed);
    PTO_TRY(binary->output.status);
    const char *text = pto_text_str(&writer->line);
    if (pto_parse_instr(&(pto_scan){text, writer->error}, &binary->symbols, &binary->parsed) !=
        PTO_OK)
        return pto_error_context(writer->error, "a trace cannot hold `%s`", text);
    ptt_put(&binary->other, chosen->follows);
    ptt_put(&binary->other, name_number(binary, instr.file));
    ptt_put(&binary->other, instr.line);
    ptt_put_string(&binary->other, text);
    return PTO_OK;
}

static void put_operands(binary_writer *binary, const pto_instr *instr, uint32_t follows)
{
    ptt_writer *code = &binary->other;
    ptt_history *last = &binary->history;
    if (instr->window)
        ptt_put_change(code, &last->offset[instr->window->tensor % PTT_OFFSET_SLOTS],
                       (uint64_t)instr->window->offset_bytes);
    if (follows & PTT_HAS_NUMBERS) {
        ptt_put_change(code, &last->scalar_ops, instr->scalar_ops);
        ptt_put_change(code, &last->row, (uint64_t)instr->row);
        ptt_put_change(code, &last->col, (uint64_t)instr->col);
        ptt_put_change(code, &last->scalar, (uint64_t)instr->scalar.integer);
        for (int i = 0; i < instr->tile_count; i++)
            ptt_put_change(code, &last->addr[i], instr->tile[i].addr);
    }
    if (follows & PTT_HAS_LIST) {
        uint64_t previous = 0;
        ptt_put(code, instr->list_count);
        for (uint32_t i = 0; i < instr->list_count; i++)
            ptt_put_change(code, &previous, (uint64_t)instr->list[i]);
    }
}

static pto_status write_batch(pto_trace_writer *writer, int lane, pto_batch batch)
{
    (void)lane;
    binary_writer *binary = (binary_writer *)writer;
    if (batch.count == 0)
        end_lane(binary);
    for (size_t i = 0; i < batch.count; i++) {
        const pto_instr *instr = &batch.instr[i];
        ptt_template chosen;
        uint32_t number;
        if (instr->list_count > PTO_MAX_LIST_ENTRIES)
            return pto_fail(writer->error, PTO_BAD_INPUT, "a trace's lists have at most %d entries",
                            PTO_MAX_LIST_ENTRIES);
        if (!ptt_choose_template(&binary->templates, instr, &chosen, &number))
            return pto_out_of_memory(writer->error);
        ptt_put(&binary->other,
                number == PTT_UNLISTED ? PTT_LANE_LITERAL : PTT_LANE_FIRST_TEMPLATE + number);
        if (number == PTT_UNLISTED)
            PTO_TRY(put_template(binary, &chosen));
        put_operands(binary, instr, chosen.follows);
        binary->has_answers |= pto_form_of(instr)->asks;
    }
    return binary->output.status;
}

static pto_status write_directory(binary_writer *binary)
{
    const pto_recording *recording = binary->writer.recording;
    ptt_writer *out = &binary->other;
    PTO_TRY(pto_write_declarations(&binary->writer));
    ptt_put_string(out, "");
    ptt_put(out, binary->has_answers);
    for (size_t i = 0; i < recording->program->tensors.count; i++) {
        ptt_put(out, binary->places[i].contents);
        ptt_put(out, binary->places[i].golden);
        if (binary->places[i].golden) {
            const array_places *golden = &binary->places[i];
            ptt_put_string(out, pto_dtype_name(golden->golden_dtype));
            ptt_put_bytes(out, &golden->rtol, sizeof golden->rtol);
            ptt_put_bytes(out, &golden->atol, sizeof golden->atol);
        }
    }
    for (size_t i = 0; i < binary->templates.list.count; i++)
        name_number(binary, binary->templates.list.items[i]->instr.file);
    ptt_put(out, binary->names.list.count);
    for (size_t i = 0; i < binary->names.list.count; i++)
        ptt_put_string(out, binary->names.list.items[i]);
    ptt_put(out, binary->templates.list.count);
    for (size_t i = 0; i < binary->templates.list.count; i++)
        PTO_TRY(put_template(binary, binary->templates.list.items[i]));
    ptt_flush(out);
    return binary->output.status;
}

static pto_status write_all(binary_writer *binary)
{
    const pto_program *program = binary->writer.recording->program;
    ptt_output *output = &binary->output;
    PTO_TRY(pto_trace_writer_start(&binary->writer));
    binary->symbols.program = program;
    binary->places = calloc(program->tensors.count + 1, sizeof *binary->places);
    require_memory(binary, binary->places != NULL);
    for (uint32_t i = 0, number; i < program->tensors.count; i++)
        require_memory(binary, pto_names_add(&binary->symbols.tensor_names,
                                             binary->writer.declared[i].name, &number));
    ptt_header header = {.version = PTT_VERSION};
    memcpy(header.signature, PTT_SIGNATURE, sizeof header.signature);
    ptt_output_bytes(output, &header, sizeof header);
    PTO_TRY(output->status);

    binary->tasks.output = binary->other.output = output;
    binary->tasks.section = PTT_TASKS;
    binary->other.section = PTT_CODE;
    PTO_TRY(pto_write_tasks(&binary->writer));
    ptt_put(&binary->tasks, PTT_LIST_END);
    ptt_flush(&binary->tasks);
    binary->other.section = PTT_ARRAY;
    PTO_TRY(pto_write_arrays(&binary->writer));

    ptt_footer footer = {.directory_offset = output->offset_bytes};
    binary->other.section = PTT_DIRECTORY;
    PTO_TRY(write_directory(binary));
    footer.file_bytes = output->offset_bytes + sizeof footer;
    memcpy(footer.signature, PTT_END_SIGNATURE, sizeof footer.signature);
    ptt_output_bytes(output, &footer, offsetof(ptt_footer, crc));
    footer.crc = output->crc;
    ptt_output_bytes(output, &footer.crc, sizeof footer.crc);
    return output->status;
}

pto_status pto_write_binary_trace(const pto_recording *recording, FILE *stream, const char *path,
                                  pto_error *error)
{
    static const pto_writer_ops ops = {write_declaration, write_array, write_answer, write_task,
                                       write_batch};
    binary_writer *binary = calloc(1, sizeof *binary);
    if (!binary)
        return pto_out_of_memory(error);
    binary->writer = (pto_trace_writer){&ops, recording, error};
    binary->output = (ptt_output){.stream = stream, .path = path, .error = error};
    pto_status status = write_all(binary);
    pto_trace_writer_free(&binary->writer);
    pto_names_free(&binary->names);
    ptt_templates_free(&binary->templates);
    pto_symbols_free(&binary->symbols);
    free(binary->parsed.list.items);
    free(binary->places);
    free(binary);
    return status;
}
