#include "traces/file/writer.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>

enum { HEX_BYTES_PER_LINE = 48, FLUSH_BYTES = 1 << 16 };

typedef struct {
    pto_trace_writer writer;
    FILE *stream;
    const char *path;
    int lane; /* the last one named, or -1 */
} text_writer;

static pto_status flush_line(pto_trace_writer *writer)
{
    text_writer *text = (text_writer *)writer;
    if (writer->line.failed)
        return pto_out_of_memory(writer->error);
    size_t bytes = writer->line.chars.count;
    if (fwrite(pto_text_str(&writer->line), 1, bytes, text->stream) != bytes)
        return pto_fail(writer->error, PTO_HOST_FAILURE, "cannot write %s: %s", text->path,
                        strerror(errno));
    pto_text_clear(&writer->line);
    return PTO_OK;
}

static pto_status write_declaration(pto_trace_writer *writer, const char *statement)
{
    (void)statement; /* it is the line */
    pto_text_add(&writer->line, "\n");
    return flush_line(writer);
}

static pto_status write_array(pto_trace_writer *writer, uint32_t tensor, const void *data,
                              int64_t bytes, const pto_expected *golden)
{
    pto_text *line = &writer->line;
    if (bytes == 0 && !golden)
        return PTO_OK;
    pto_text_add(line, "\n%s %s", golden ? "expect" : "data", writer->spelled[tensor].name);
    if (golden)
        pto_text_add(line, " dtype=%s rtol=%.17g atol=%.17g", pto_dtype_name(golden->dtype),
                     golden->rtol, golden->atol);
    pto_text_add(line, " hex\n");
    for (int64_t at = 0; at < bytes;) {
        char digits[2 * HEX_BYTES_PER_LINE + 1], *next = digits;
        for (int64_t end = PTO_MIN(bytes, at + HEX_BYTES_PER_LINE); at < end; at++) {
            *next++ = "0123456789abcdef"[((const uint8_t *)data)[at] >> 4];
            *next++ = "0123456789abcdef"[((const uint8_t *)data)[at] & 15];
        }
        *next++ = '\n';
        pto_text_add_bytes(line, digits, (size_t)(next - digits));
        if (line->chars.count >= FLUSH_BYTES)
            PTO_TRY(flush_line(writer));
    }
    return flush_line(writer);
}

static pto_status write_answer(pto_trace_writer *writer, const pto_list_answer *answer)
{
    pto_text_add(&writer->line, "answer %s+%" PRId64 ":%s bits=%" PRIu64 "\n",
                 writer->spelled[answer->tensor].name, answer->offset_bytes,
                 pto_dtype_name(answer->dtype), answer->bits);
    return flush_line(writer);
}

static pto_status write_task(pto_trace_writer *writer, const pto_task *task)
{
    pto_text *line = &writer->line;
    pto_text_add(line, "\ntask %s", pto_task_kind_names[task->kind]);
    if (task->pinned)
        pto_text_add(line, " core=%" PRIu32, task->core);
    if (task->gang)
        pto_text_add(line, " gang=%" PRIu32, task->gang);
    if (task->after_all_below)
        pto_text_add(line, " after_all_below=%" PRIu64, task->after_all_below);
    for (uint32_t i = 0; i < task->after_count; i++)
        pto_text_add(line, "%s%" PRIu64, i ? "," : " after=", task->after[i]);
    if (task->label) {
        pto_text_add(line, " label=");
        pto_print_string(line, task->label);
    }
    pto_text_add(line, "  # %" PRIu64 "\n", task->number);
    ((text_writer *)writer)->lane = task->kind == PTO_TASK_MIXED ? -1 : 0;
    return flush_line(writer);
}

static pto_status write_batch(pto_trace_writer *writer, int lane, pto_batch batch)
{
    text_writer *text = (text_writer *)writer;
    pto_text *line = &writer->line;
    if (text->lane != lane)
        pto_text_add(line, "lane %d\n", text->lane = lane);
    for (const pto_instr *instr = batch.instr; batch.count--; instr++) {
        pto_text_add_bytes(line, "  ", 2);
        pto_spell_instr(writer, instr);
        if (instr->file)
            pto_text_add(line, "  # %.*s:%" PRIu32, (int)strcspn(instr->file, "\r\n"), instr->file,
                         instr->line);
        pto_text_add_bytes(line, "\n", 1);
    }
    return flush_line(writer);
}

static pto_status write_all(pto_trace_writer *writer)
{
    PTO_TRY(pto_trace_writer_start(writer));
    pto_text_add(&writer->line, "trace 1\n");
    PTO_TRY(flush_line(writer));
    PTO_TRY(pto_write_declarations(writer));
    PTO_TRY(pto_write_tasks(writer));
    PTO_TRY(pto_write_arrays(writer));
    pto_text_add(&writer->line, "\nend\n");
    return flush_line(writer);
}

pto_status pto_write_text_trace(const pto_recording *recording, FILE *stream, const char *path,
                                pto_error *error)
{
    static const pto_writer_ops ops = {write_declaration, write_array, write_answer, write_task,
                                       write_batch};
    text_writer text = {{&ops, recording, error}, stream, path};
    pto_status status = write_all(&text.writer);
    pto_trace_writer_free(&text.writer);
    return status;
}
