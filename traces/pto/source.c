/* A kernel as a program: one task for each block. */
#include "base/file.h"
#include "traces/pto/lane.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

static pto_status list_blocks(const pto_program *program, pto_task_sink *sink, pto_error *error)
{
    const pto_ir_kernel *kernel = (const pto_ir_kernel *)program;
    for (int64_t block = 0; block < kernel->blocks; block++) {
        bool leads = kernel->module.joins_blocks && block == 0;
        pto_task task = {.kind = kernel->kind, .gang = leads ? (uint32_t)kernel->blocks : 0};
        PTO_TRY(sink->submit(sink, &task, error));
    }
    return PTO_OK;
}

static void emit_block(const pto_program *program, const pto_task *task, int number,
                       pto_emitter *emitter)
{
    const pto_ir_kernel *kernel = (const pto_ir_kernel *)program;
    size_t frame_bytes = kernel->module.frame_words * sizeof *kernel->frame;
    uint64_t *frame = memcpy(pto_emit_scratch(emitter, frame_bytes), kernel->frame, frame_bytes);
    pto_ir_lane lane = pto_ir_lane_of(kernel, (int64_t)task->number, number, frame);
    lane.emitter = emitter;
    pto_emit_set_sync(emitter, kernel->sync[lane.core]);
    pto_ir_place(&lane);
    pto_ir_run(&lane);
    pto_ir_close_fifos(&lane);
    pto_emit_scalar_ops(emitter, lane.scalar_ops);
}

static void destroy_kernel(pto_program *program)
{
    pto_ir_kernel *kernel = (pto_ir_kernel *)program;
    pto_ir_free(&kernel->module);
    free(kernel->is_reached);
    free(kernel->frame);
    free(kernel->pointers.items);
    free(kernel->lifetimes.items);
    free(kernel);
}

static void write_title(pto_ir_kernel *kernel)
{
    static const char *const flags[] = {
        [PTO_SYNC_AUTO] = "added automatically", [PTO_SYNC_AS_WRITTEN] = "as written"};
    static const char *const names[] = {
        [PTO_SYNC_AUTO] = "auto", [PTO_SYNC_AS_WRITTEN] = "as-written"};
    const char *file = kernel->module.file, *slash = strrchr(file, '/');
    pto_sync first = kernel->sync[pto_lane_core(kernel->kind, 0)],
             last = kernel->sync[pto_lane_core(kernel->kind, pto_task_lanes(kernel->kind) - 1)];
    char sync[64];
    if (first == last)
        snprintf(sync, sizeof sync, "%s (flags %s)", names[first], flags[first]);
    else
        snprintf(sync, sizeof sync, "%s on the cube, %s on the vectors", names[first], names[last]);
    snprintf(kernel->program.title, sizeof kernel->program.title,
             "%.100s, %" PRId64 " %s block%s, sync %s, addresses %s", slash ? slash + 1 : file,
             kernel->blocks, pto_task_kind_names[kernel->kind], kernel->blocks == 1 ? "" : "s",
             sync, kernel->module.lacks_addresses ? "placed" : "given");
}

static pto_status build(pto_ir_kernel *kernel, const char *name, const pto_text *text,
                        const pto_launch *launch, pto_error *error)
{
    PTO_TRY(pto_ir_read(name, pto_text_str(text), text->chars.count, &kernel->module, error));
    PTO_TRY(pto_ir_launch(kernel, launch, error));
    PTO_TRY(pto_ir_infer_tensors(kernel, error));
    for (size_t i = 0; i < kernel->pointers.count; i++)
        PTO_TRY(pto_program_add_tensor(&kernel->program, kernel->pointers.items[i].tensor, NULL,
                                       error));
    PTO_TRY(pto_ir_add_rings(kernel, error));
    write_title(kernel);
    return pto_ir_find_lifetimes(kernel, error);
}

static pto_status create(const char *name, const pto_text *text, const pto_launch *launch,
                         pto_program **program, pto_error *error)
{
    static const pto_program_ops ops = {
        .list_tasks = list_blocks, .emit = emit_block, .destroy = destroy_kernel};
    pto_ir_kernel *kernel = text->failed ? NULL : calloc(1, sizeof *kernel);
    if (!kernel)
        return pto_out_of_memory(error);
    kernel->program = (pto_program){.ops = &ops, .shapes_are_inferred = true};
    pto_status status = build(kernel, name, text, launch ? launch : &(pto_launch){0}, error);
    if (status == PTO_OK)
        *program = &kernel->program;
    else
        pto_program_destroy(&kernel->program);
    return status;
}

pto_status pto_source_load(const char *path, const pto_launch *launch, pto_program **program,
                           pto_error *error)
{
    *program = NULL;
    pto_text text = {0};
    pto_status status = pto_read_file(path, PTO_MAX_SOURCE_BYTES, &text, error);
    if (status == PTO_OK)
        status = create(path, &text, launch, program, error);
    pto_text_free(&text);
    return status;
}

pto_status pto_source_read(const char *name, const char *text, size_t bytes,
                           const pto_launch *launch, pto_program **program, pto_error *error)
{
    *program = NULL;
    if (bytes > PTO_MAX_SOURCE_BYTES)
        return pto_fail(error, PTO_BAD_INPUT, "%s is larger than the limit of %d bytes", name,
                        PTO_MAX_SOURCE_BYTES);
    pto_text copy = {0}; /* the lexer needs a zero byte at the end */
    pto_text_add_bytes(&copy, text, bytes);
    pto_status status = create(name, &copy, launch, program, error);
    pto_text_free(&copy);
    return status;
}
