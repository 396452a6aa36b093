/* The attention kernel: o = softmax(q . k^T / sqrt(head_dim)) . v */
#include "kernels/kernel.h"
#include "kernels/golden/attention.h"
#include "kernels/library/attention/flash.h"
#include "kernels/spmd.h"

#include <stdlib.h>

enum { Q, K, V, O };

typedef struct {
    pto_program program;
    pto_flash flash;
} attention;

static const pto_flash *flash_of(const pto_program *program)
{
    return &((const attention *)program)->flash;
}

typedef struct {
    int64_t budget, first, end;
} share;

static pto_status list_tasks(const pto_program *program, pto_task_sink *sink, pto_error *error)
{
    const pto_flash *flash = flash_of(program);
    share part;
    pto_task task = {.kind = PTO_TASK_MIXED, .payload = &part, .payload_bytes = sizeof part};
    int64_t runs = pto_flash_share_out(flash, &part.budget), rows = pto_flash_all_rows(flash);
    for (part.first = 0; (part.end = part.first + 1) <= runs; part.first++)
        PTO_TRY(sink->submit(sink, &task, error));
    task.kind = PTO_TASK_VECTOR;
    task.after_all_below = runs;
    for (part.first = 0; flash->splits > 1 && part.first < rows; part.first = part.end) {
        part.end = PTO_MIN(part.first + pto_ceil_div(rows, runs * PTO_VECTORS_PER_CUBE), rows);
        PTO_TRY(sink->submit(sink, &task, error));
    }
    return PTO_OK;
}

static void emit(const pto_program *program, const pto_task *task, int lane, pto_emitter *emitter)
{
    const share *part = task->payload;
    if (task->kind == PTO_TASK_MIXED)
        pto_flash_emit(flash_of(program), part->budget, part->first, part->end, lane, emitter);
    else
        pto_flash_emit_merge(flash_of(program), part->first, part->end, emitter);
}

static pto_status expect(const pto_program *program, const void *const *inputs, int threads,
                         pto_expected *expected, pto_error *error)
{
    const pto_flash *f = flash_of(program);
    pto_golden_heads heads = {inputs[Q], inputs[K],   inputs[V], f->dtype,  f->dtype,    f->batch,
                              f->heads,  f->kv_heads, f->q_len,  f->kv_len, f->head_dim, f->causal};
    return pto_golden_attention(&heads, threads, &expected[O], error);
}

static const pto_program_ops ops = {
    .list_tasks = list_tasks, .emit = emit, .expect = expect, .destroy = pto_spmd_destroy};

static pto_status describe(attention *self, const pto_args *args, const pto_chip *chip,
                           pto_error *error)
{
    pto_limits limits = pto_chip_limits(chip);
    pto_flash *f = &self->flash;
    PTO_TRY(pto_arg_dtype(args, PTO_FLASH_DTYPES, &f->dtype, error));
    PTO_TRY(pto_arg_cores(args, limits.cube_cores, &f->cores, error));
    f->batch = pto_arg_int(args, "batch", 0);
    f->heads = pto_arg_int(args, "heads", 0);
    f->kv_heads = pto_arg_int(args, "kv_heads", f->heads);
    f->q_len = pto_arg_int(args, "q_len", 0);
    f->kv_len = pto_arg_int(args, "kv_len", f->q_len);
    f->head_dim = pto_arg_int(args, "head_dim", 0);
    f->causal = pto_arg_int(args, "causal", 0);
    f->tile_q = pto_arg_int(args, "tile_q", 0);
    f->tile_kv = pto_arg_int(args, "tile_kv", 0);

    pto_flash_array *operands[] = {&f->q, &f->k, &f->v, &f->o};
    for (uint32_t i = Q; i <= O; i++) {
        bool keyed = i == K || i == V;
        int64_t heads = keyed ? f->kv_heads : f->heads, length = keyed ? f->kv_len : f->q_len;
        /* With this range the scores differ enough for an error in the softmax to show. */
        pto_tensor tensor = {.name = {"qkvo"[i]},
                             .dtype = f->dtype,
                             .role = i == O ? PTO_OUTPUT : PTO_INPUT,
                             .rank = 4,
                             .shape = {f->batch, heads, length, f->head_dim},
                             .low = -2,
                             .high = 2};
        PTO_TRY(pto_program_add_tensor(&self->program, tensor, NULL, error));
        operands[i]->tensor = i;
    }
    PTO_TRY(pto_flash_plan(f, &limits, error));
    pto_tensor workspace = {"workspace", PTO_UINT8, PTO_SCRATCH, 1, {f->workspace_bytes}};
    return pto_program_add_tensor(&self->program, workspace, &f->workspace.tensor, error);
}

static pto_status build(const pto_args *args, const pto_chip *chip, pto_program **program,
                        pto_error *error)
{
    attention *self = calloc(1, sizeof *self);
    if (!self)
        return pto_out_of_memory(error);
    self->program.ops = &ops;
    *program = &self->program;
    return describe(self, args, chip, error);
}

static const pto_param params[] = {
    PTO_COMMON_PARAMS("fp16"),
    {"batch", PTO_PARAM_COUNT, "1", "sequences"},
    {"heads", PTO_PARAM_COUNT, "8", "query heads"},
    {"kv_heads", PTO_PARAM_COUNT, NULL, "key and value heads; by default as many as heads"},
    {"q_len", PTO_PARAM_COUNT, "512", "queries per head; 1 for decoding"},
    {"kv_len", PTO_PARAM_COUNT, NULL, "keys per head; by default q_len"},
    {"head_dim", PTO_PARAM_COUNT, "128", "elements per head"},
    {"causal", PTO_PARAM_BOOL, "0", "hide later keys; the last query sees them all"},
    {"tile_q", PTO_PARAM_COUNT, NULL, "query rows per block", .candidates = "16,32,64,128,256"},
    {"tile_kv", PTO_PARAM_COUNT, NULL, "keys per step", .candidates = "128,256,512,1024,2048"},
    {NULL}};

const pto_kernel pto_kernel_attention = {
    "attention", "flash attention, with cube and vector cores in a pipeline", params, build};
