#include "traces/file/writer.h"

#include "isa/print.h"

#include <inttypes.h>
#include <stdlib.h>

void pto_trace_writer_free(pto_trace_writer *writer)
{
    free(writer->spelled);
    pto_text_free(&writer->line);
}

static pto_status end_declaration(pto_trace_writer *writer)
{
    pto_status status = writer->line.failed
                            ? pto_out_of_memory(writer->error)
                            : writer->ops->declaration(writer, pto_text_str(&writer->line));
    pto_text_clear(&writer->line);
    return status;
}

/* Writes `start`, and then `string` quoted unless it is NULL. */
static pto_status declare(pto_trace_writer *writer, const char *start, const char *string)
{
    pto_text_add(&writer->line, "%s", start);
    if (string)
        pto_print_string(&writer->line, string);
    return end_declaration(writer);
}

static pto_status declare_setup(pto_trace_writer *writer, const pto_trace_setup *setup)
{
    pto_text *line = &writer->line;
    if (*setup->chip) {
        pto_text_add(line, "chip %s", setup->chip);
        PTO_TRY(end_declaration(writer));
    }
    for (size_t i = 0; i < setup->settings.count; i++) {
        pto_text_add(line, "set %s=", setup->settings.items[i].path);
        PTO_TRY(declare(writer, "", setup->settings.items[i].value));
    }
    pto_text_add(line, "seed %" PRIu64, setup->seed);
    PTO_TRY(end_declaration(writer));
    if (setup->warm_l2)
        PTO_TRY(declare(writer, "l2 warm", NULL));
    for (size_t i = 0; i < setup->cached.count; i++) {
        const pto_cached_run *run = &setup->cached.items[i];
        pto_text_add(line, "l2 %s %" PRId64 " %" PRId64, run->dirty ? "dirty" : "clean",
                     run->address, run->bytes);
        PTO_TRY(end_declaration(writer));
    }
    return PTO_OK;
}

pto_status pto_write_declarations(pto_trace_writer *writer)
{
    const pto_program *program = writer->recording->program;
    pto_text *line = &writer->line;
    pto_text_clear(line);
    PTO_TRY(declare(writer, "title ", program->title));
    PTO_TRY(declare_setup(writer, writer->recording->setup));
    if (program->shapes_are_inferred)
        PTO_TRY(declare(writer, "shapes inferred", NULL));
    for (size_t i = 0; i < program->tensors.count; i++) {
        const pto_tensor *tensor = &program->tensors.items[i];
        pto_text_add(line, "%s ", pto_role_names[tensor->role]);
        pto_print_string(line, writer->declared[i].name);
        pto_text_add(line, " %s", pto_dtype_name(tensor->dtype));
        for (int axis = 0; axis < tensor->rank; axis++)
            pto_text_add(line, "%c%" PRId64, axis ? 'x' : ' ', tensor->shape[axis]);
        if (tensor->role == PTO_INPUT || tensor->role == PTO_INOUT)
            pto_text_add(line, " low=%.17g high=%.17g", tensor->low, tensor->high);
        if (tensor->address != pto_address_after(i ? tensor - 1 : NULL))
            pto_text_add(line, " address=%" PRId64, tensor->address);
        PTO_TRY(end_declaration(writer));
    }
    return PTO_OK;
}

void pto_spell_instr(pto_trace_writer *writer, const pto_instr *instr)
{
    pto_print_instr(&writer->line, instr, writer->spelled,
                    writer->recording->program->tensors.count);
    if (instr->scalar_ops)
        pto_text_add(&writer->line, " scalar_ops=%" PRIu32, instr->scalar_ops);
}

pto_status pto_trace_writer_start(pto_trace_writer *writer)
{
    const pto_program *program = writer->recording->program;
    size_t count = program->tensors.count;
    writer->spelled = calloc(2 * count + 1, sizeof(pto_tensor));
    if (!writer->spelled)
        return pto_out_of_memory(writer->error);
    writer->declared = writer->spelled + count;
    pto_names taken = {0};
    bool has_memory = true;
    for (uint32_t i = 0, number; i < count && has_memory; i++) {
        pto_tensor *declared = &writer->declared[i];
        *declared = program->tensors.items[i];
        /* A program's scratch tensors may share a name, but a trace's may not. */
        for (uint32_t suffix = i; pto_names_find(&taken, declared->name, &number); suffix++)
            snprintf(declared->name, sizeof declared->name, "%.48s.%" PRIu32,
                     program->tensors.items[i].name, suffix);
        has_memory = pto_names_add(&taken, declared->name, &number);
        writer->spelled[i] = *declared;
        if (!pto_is_plain_name(declared->name))
            snprintf(writer->spelled[i].name, sizeof declared->name, "$%" PRIu32, i);
    }
    pto_names_free(&taken);
    return has_memory ? PTO_OK : pto_out_of_memory(writer->error);
}

/* A trace lists its answers itself. Any other program's are found by answering it again. */
typedef struct {
    pto_list_visitor visitor;
    pto_task_sink sink;
    pto_trace_writer *writer;
    pto_stream *stream;
    pto_asker asker;
    uint64_t task_count;
} task_pass;

static task_pass *pass_of(pto_task_sink *sink)
{
    return (task_pass *)((char *)sink - offsetof(task_pass, sink));
}

/* An illegal instruction is kept, as its lane's last, so that a replay meets the same fault. */
static pto_status write_lane(task_pass *pass, const pto_task *task, int lane)
{
    pto_trace_writer *writer = pass->writer;
    pto_stream_start(pass->stream, task, lane, NULL);
    pto_batch batch;
    pto_status status;
    while ((status = pto_stream_next(pass->stream, &batch, writer->error)) == PTO_OK && batch.count)
        PTO_TRY(writer->ops->batch(writer, lane, batch));
    if (status == PTO_FAULT && pto_stream_illegal(pass->stream))
        status = writer->ops->batch(writer, lane, (pto_batch){pto_stream_illegal(pass->stream), 1});
    return status == PTO_OK ? writer->ops->batch(writer, lane, (pto_batch){0}) : status;
}

static pto_status visit_task(pto_list_visitor *visitor, const pto_task *listed, pto_error *error)
{
    (void)error;
    task_pass *pass = (task_pass *)visitor;
    pto_task task = *listed;
    task.number = pass->task_count++;
    PTO_TRY(pass->writer->ops->task(pass->writer, &task));
    for (int lane = 0; lane < pto_task_lanes(task.kind); lane++)
        PTO_TRY(write_lane(pass, &task, lane));
    return PTO_OK;
}

static pto_status visit_answer(pto_list_visitor *visitor, const pto_list_answer *answer,
                               pto_error *error)
{
    (void)error;
    pto_trace_writer *writer = ((task_pass *)visitor)->writer;
    return writer->ops->answer(writer, answer);
}

static pto_status submit(pto_task_sink *sink, const pto_task *task, pto_error *error)
{
    return visit_task(&pass_of(sink)->visitor, task, error);
}

static pto_status read_element(pto_task_sink *sink, uint32_t tensor, int64_t offset_bytes,
                               pto_dtype dtype, uint64_t *bits, pto_error *error)
{
    task_pass *pass = pass_of(sink);
    PTO_TRY(pto_ask_global(pass->writer->recording->answers, &pass->asker, tensor, offset_bytes,
                           dtype, bits, error));
    return visit_answer(&pass->visitor, &(pto_list_answer){tensor, dtype, offset_bytes, *bits},
                        error);
}

pto_status pto_write_tasks(pto_trace_writer *writer)
{
    const pto_recording *recording = writer->recording;
    const pto_program *program = recording->program;
    task_pass pass = {{visit_task, visit_answer},
                      {submit, read_element},
                      writer,
                      pto_stream_create(program, recording->limits, recording->answers),
                      {.key = PTO_TASK_LIST_KEY}};
    if (!pass.stream)
        return pto_out_of_memory(writer->error);
    const pto_trace *trace = pto_trace_of(program);
    pto_status status = trace ? trace->form->visit_tasks(trace, &pass.visitor, writer->error)
                              : program->ops->list_tasks(program, &pass.sink, writer->error);
    pto_stream_destroy(pass.stream);
    return status;
}

static pto_status write_contents(pto_trace_writer *writer, uint32_t number)
{
    const pto_recording *recording = writer->recording;
    const pto_program *program = recording->program;
    const pto_tensor *tensor = &program->tensors.items[number];
    if (tensor->role != PTO_INPUT && tensor->role != PTO_INOUT)
        return PTO_OK;
    if (recording->given && recording->given[number])
        return writer->ops->array(writer, number, recording->given[number], tensor->bytes, NULL);
    const pto_trace *trace = pto_trace_of(program);
    if (trace ? !trace->stored.items[number].contents.present : !program->ops->fill)
        return PTO_OK;
    void *data = calloc((size_t)tensor->bytes + 1, 1);
    bool filled = false;
    pto_status status = data ? program->ops->fill(program, number, data, &filled, writer->error)
                             : pto_out_of_memory(writer->error);
    if (status == PTO_OK && filled)
        status = writer->ops->array(writer, number, data, tensor->bytes, NULL);
    free(data);
    return status;
}

static pto_status write_golden(pto_trace_writer *writer, uint32_t number)
{
    const pto_recording *recording = writer->recording;
    const pto_trace *trace = pto_trace_of(recording->program);
    pto_expected stored = {0};
    const pto_expected *golden = recording->expected && recording->expected[number].data
                                     ? &recording->expected[number]
                                     : &stored;
    pto_status status = trace && golden == &stored
                            ? pto_trace_read_golden(trace, number, &stored, writer->error)
                            : PTO_OK;
    int64_t elements = pto_tensor_elements(&recording->program->tensors.items[number]);
    if (status == PTO_OK && golden->data)
        status = writer->ops->array(writer, number, golden->data,
                                    pto_dtype_bytes(golden->dtype, elements), golden);
    free(stored.data);
    return status;
}

pto_status pto_write_arrays(pto_trace_writer *writer)
{
    for (uint32_t i = 0; i < writer->recording->program->tensors.count; i++) {
        PTO_TRY(write_contents(writer, i));
        PTO_TRY(write_golden(writer, i));
    }
    return PTO_OK;
}
