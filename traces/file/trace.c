#include "traces/file/binary_format.h"
#include "traces/file/reader.h"

#include "base/file.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

bool pto_trace_setup_add(pto_trace_setup *setup, const char *path, const char *value, uint32_t line)
{
    pto_chip_setting setting = {strdup(path), strdup(value), line};
    if (setting.path && setting.value && PTO_PUSH(setup->settings, setting))
        return true;
    free(setting.path);
    free(setting.value);
    return false;
}

void pto_trace_setup_free(pto_trace_setup *setup)
{
    for (size_t i = 0; i < setup->settings.count; i++) {
        free(setup->settings.items[i].path);
        free(setup->settings.items[i].value);
    }
    free(setup->settings.items);
    free(setup->cached.items);
    *setup = (pto_trace_setup){0};
}

pto_status pto_trace_read(const pto_trace *trace, int64_t offset_bytes, size_t bytes, void *data,
                          pto_error *error)
{
    for (size_t done = 0; done < bytes;) {
        ssize_t got = pread(fileno(trace->file), (char *)data + done, bytes - done,
                            offset_bytes + (int64_t)done);
        if (got == 0)
            return pto_fail(error, PTO_BAD_INPUT, "%s is truncated", trace->path);
        if (got < 0 && errno != EINTR)
            return pto_fail(error, PTO_HOST_FAILURE, "cannot read %s: %s", trace->path,
                            strerror(errno));
        done += (size_t)PTO_MAX(got, 0);
    }
    return PTO_OK;
}

typedef struct {
    pto_list_visitor visitor;
    const pto_trace *trace;
    pto_task_sink *sink;
} list_replay;

static pto_status submit_task(pto_list_visitor *self, const pto_task *task, pto_error *error)
{
    pto_task_sink *sink = ((list_replay *)self)->sink;
    return sink->submit(sink, task, error);
}

static pto_status verify_answer(pto_list_visitor *self, const pto_list_answer *answer,
                                pto_error *error)
{
    list_replay *replay = (list_replay *)self;
    const pto_program *program = &replay->trace->program;
    if (!program->must_verify_answers)
        return PTO_OK;
    uint64_t bits;
    PTO_TRY(replay->sink->read(replay->sink, answer->tensor, answer->offset_bytes, answer->dtype,
                               &bits, error));
    if (bits == answer->bits)
        return PTO_OK;
    return pto_fail(error, PTO_BAD_INPUT,
                    "%s was recorded on other data: its task list depends on tensor %s, which held "
                    "%.9Lg at byte %" PRId64
                    " and now holds %.9Lg; record it again on these inputs",
                    replay->trace->path, program->tensors.items[answer->tensor].name,
                    pto_decode(answer->dtype, answer->bits), answer->offset_bytes,
                    pto_decode(answer->dtype, bits));
}

static pto_status list_tasks(const pto_program *program, pto_task_sink *sink, pto_error *error)
{
    const pto_trace *trace = (const pto_trace *)program;
    list_replay replay = {{submit_task, verify_answer}, trace, sink};
    return trace->form->visit_tasks(trace, &replay.visitor, error);
}

static void emit(const pto_program *program, const pto_task *task, int lane, pto_emitter *emitter)
{
    const pto_trace *trace = (const pto_trace *)program;
    trace->form->emit(trace, task, lane, emitter);
}

static pto_status fill(const pto_program *program, uint32_t tensor, void *data, bool *filled,
                       pto_error *error)
{
    const pto_trace *trace = (const pto_trace *)program;
    const pto_stored_array *contents = &trace->stored.items[tensor].contents;
    *filled = contents->present;
    if (!contents->present)
        return PTO_OK;
    return trace->form->read_array(
        trace, contents, pto_tensor_elements(&program->tensors.items[tensor]), data, error);
}

pto_status pto_trace_read_golden(const pto_trace *trace, uint32_t tensor, pto_expected *expected,
                                 pto_error *error)
{
    const pto_stored_array *golden = &trace->stored.items[tensor].golden;
    if (!golden->present || trace->inputs_replaced)
        return PTO_OK;
    int64_t elements = pto_tensor_elements(&trace->program.tensors.items[tensor]);
    *expected = (pto_expected){calloc((size_t)pto_dtype_bytes(golden->dtype, elements) + 1, 1),
                               golden->dtype, golden->rtol, golden->atol};
    return expected->data ? trace->form->read_array(trace, golden, elements, expected->data, error)
                          : pto_out_of_memory(error);
}

static pto_status expect(const pto_program *program, const void *const *inputs, int threads,
                         pto_expected *expected, pto_error *error)
{
    (void)inputs, (void)threads;
    for (uint32_t i = 0; i < program->tensors.count; i++)
        PTO_TRY(pto_trace_read_golden((const pto_trace *)program, i, &expected[i], error));
    return PTO_OK;
}

static void destroy(pto_program *program)
{
    pto_trace *trace = (pto_trace *)program;
    trace->form->close(trace);
    fclose(trace->file);
    pto_trace_setup_free(&trace->setup);
    pto_symbols_free(&trace->symbols);
    free(trace->stored.items);
    free(trace->path);
    free(trace);
}

static const pto_program_ops trace_ops = {list_tasks, emit, fill, expect, destroy};

const pto_trace *pto_trace_of(const pto_program *program)
{
    return program->ops == &trace_ops ? (const pto_trace *)program : NULL;
}

const pto_trace_setup *pto_trace_setup_of(const pto_program *program)
{
    return pto_trace_of(program) ? &pto_trace_of(program)->setup : NULL;
}

void pto_trace_replace_inputs(pto_program *program)
{
    if (!pto_trace_of(program))
        return;
    pto_trace *trace = (pto_trace *)program;
    trace->inputs_replaced = true;
    program->must_verify_answers = trace->has_answers;
}

/* Most of the signature is enough, so that damage to it is reported as damage. */
static bool looks_binary(FILE *file)
{
    char start[PTT_SIGNATURE_BYTES];
    ssize_t got = pread(fileno(file), start, sizeof start, 0), same = 0;
    for (ssize_t i = 0; i < got; i++)
        same += start[i] == PTT_SIGNATURE[i];
    return got > 0 && (start[0] == PTT_SIGNATURE[0] || same >= PTT_SIGNATURE_BYTES - 1);
}

/* Takes over the file. */
static pto_status open_file(const char *path, FILE *file, pto_program **program, pto_error *error)
{
    const pto_trace_form *form = looks_binary(file) ? &pto_binary_form : &pto_text_form;
    pto_trace *trace = calloc(1, form->trace_bytes);
    if (!trace) {
        fclose(file);
        return pto_out_of_memory(error);
    }
    *trace = (pto_trace){.program.ops = &trace_ops,
                         .form = form,
                         .path = strdup(path),
                         .file = file,
                         .file_bytes = lseek(fileno(file), 0, SEEK_END),
                         .symbols.program = &trace->program};
    snprintf(trace->program.title, sizeof trace->program.title, "%s", path);
    pto_status status = trace->path ? form->open(trace, error) : pto_out_of_memory(error);
    if (status == PTO_OK)
        *program = &trace->program;
    else
        pto_program_destroy(&trace->program);
    return status;
}

/* Streams open more than once, so what cannot seek is first copied to a file that can. */
static pto_status open_copy(const char *path, FILE *source, pto_program **program, pto_error *error)
{
    FILE *copy = tmpfile();
    char block[16384];
    size_t got;
    while (copy && (got = fread(block, 1, sizeof block, source)) > 0 &&
           fwrite(block, 1, got, copy) == got && (ftell(copy) > (long)got || *block))
        ; /* no trace begins with a zero byte, and /dev/zero has no end */
    bool copied = copy && !ferror(source) && fflush(copy) == 0 && !ferror(copy);
    int cause = errno;
    fclose(source);
    if (copied)
        return open_file(path, copy, program, error);
    if (copy)
        fclose(copy);
    return pto_fail(error, PTO_HOST_FAILURE, "cannot copy %s to a temporary file: %s", path,
                    strerror(cause));
}

pto_status pto_trace_open(const char *path, pto_program **program, pto_error *error)
{
    *program = NULL;
    FILE *file;
    PTO_TRY(pto_open_input(path, &file, error));
    struct stat info;
    if (fstat(fileno(file), &info) == 0 && S_ISREG(info.st_mode))
        return open_file(path, file, program, error);
    return open_copy(path, file, program, error);
}

pto_status pto_trace_from_text(const char *name, const char *text, pto_program **program,
                               pto_error *error)
{
    *program = NULL;
    FILE *source = fmemopen((void *)text, strlen(text), "r");
    return source ? open_copy(name, source, program, error) : pto_out_of_memory(error);
}
