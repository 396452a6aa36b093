/* A kernel scheduled by hand: y = max(x + other, 0) on eight vector cores, with its own buffer
 * addresses and flags. It runs with one buffer and then with two, to show what overlap gains. */
#include "kernels/spmd.h"
#include "sim/run.h"
#include "traces/emitter.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

enum { X, OTHER, Y };
enum { CORES = 8 }; /* with many more, the L2's bandwidth is the limit whatever the schedule */
enum { ELEMENTS = 3000001, TILE_ELEMENTS = 4096, TILE_BYTES = TILE_ELEMENTS * sizeof(float) };

typedef struct {
    pto_spmd spmd;
    int buffers;
} add_relu;

static void set_flag(pto_emitter *e, pto_pipe from, pto_pipe to, int id)
{
    PTO_EMIT(e, PTO_SET_FLAG, .from = from, .to = to, .id = id);
}

static void wait_flag(pto_emitter *e, pto_pipe from, pto_pipe to, int id)
{
    PTO_EMIT(e, PTO_WAIT_FLAG, .from = from, .to = to, .id = id);
}

/* Buffer `id` goes from the loads to the vector unit to the store, and back to the loads. */
static void emit_tile(pto_emitter *e, int id, int64_t first, int32_t count)
{
    /* The second operand is half a row of banks further on, so the two reads never collide. */
    uint32_t addr = id * 3 * TILE_BYTES, skew_bytes = pto_emit_limits(e)->repeat_bytes;
    pto_tile a = pto_tile_at(PTO_UB, addr, PTO_FP32, PTO_ND, 1, count);
    pto_tile b = pto_tile_at(PTO_UB, addr + TILE_BYTES + skew_bytes, PTO_FP32, PTO_ND, 1, count);
    pto_window x = pto_window_2d(X, PTO_FP32, first, 1, count, count), other = x, y = x;
    other.tensor = OTHER;
    y.tensor = Y;

    wait_flag(e, PTO_PIPE_MTE3, PTO_PIPE_MTE2, id);
    PTO_EMIT(e, PTO_TLOAD, PTO_TILES(a), .window = &x);
    PTO_EMIT(e, PTO_TLOAD, PTO_TILES(b), .window = &other);
    set_flag(e, PTO_PIPE_MTE2, PTO_PIPE_V, id);

    wait_flag(e, PTO_PIPE_MTE2, PTO_PIPE_V, id);
    PTO_EMIT(e, PTO_TADD, PTO_TILES(a, a, b));
    PTO_EMIT(e, PTO_BARRIER, .pipe = PTO_PIPE_V);
    PTO_EMIT(e, PTO_TRELU, PTO_TILES(a, a));
    set_flag(e, PTO_PIPE_V, PTO_PIPE_MTE3, id);

    wait_flag(e, PTO_PIPE_V, PTO_PIPE_MTE3, id);
    PTO_EMIT(e, PTO_TSTORE, PTO_TILES(a), .window = &y);
    set_flag(e, PTO_PIPE_MTE3, PTO_PIPE_MTE2, id);
}

static void emit(const pto_program *program, const pto_task *task, int lane, pto_emitter *e)
{
    (void)lane;
    const add_relu *kernel = (const add_relu *)program;
    int64_t stride = (int64_t)kernel->spmd.cores * TILE_ELEMENTS, turn = 0;
    pto_emit_set_sync(e, PTO_SYNC_AS_WRITTEN);
    for (int id = 0; id < kernel->buffers; id++) /* every buffer starts free */
        set_flag(e, PTO_PIPE_MTE3, PTO_PIPE_MTE2, id);
    for (int64_t first = (int64_t)task->number * TILE_ELEMENTS; first < ELEMENTS; first += stride)
        emit_tile(e, (int)(turn++ % kernel->buffers), first,
                  (int32_t)PTO_MIN(TILE_ELEMENTS, ELEMENTS - first));
    for (int id = 0; id < kernel->buffers; id++) /* no flag may be left raised */
        wait_flag(e, PTO_PIPE_MTE3, PTO_PIPE_MTE2, id);
}

/* The golden result, with no tolerance. */
static pto_status expect(const pto_program *program, const void *const *inputs, int threads,
                         pto_expected *expected, pto_error *error)
{
    (void)program;
    (void)threads;
    const float *x = inputs[X], *other = inputs[OTHER];
    float *y = malloc(ELEMENTS * sizeof *y);
    if (!y)
        return pto_out_of_memory(error);
    for (int i = 0; i < ELEMENTS; i++)
        y[i] = fmaxf(x[i] + other[i], 0);
    expected[Y] = (pto_expected){y, PTO_FP32};
    return PTO_OK;
}

static pto_status simulate(int buffers, pto_result *result, pto_error *error)
{
    static const pto_program_ops ops = {pto_spmd_list_tasks, emit, .expect = expect,
                                        .destroy = pto_spmd_destroy};
    static const pto_tensor tensors[] = {
        {"x", PTO_FP32, PTO_INPUT, 1, {ELEMENTS}, .low = -1, .high = 1},
        {"other", PTO_FP32, PTO_INPUT, 1, {ELEMENTS}, .low = -1, .high = 1},
        {"y", PTO_FP32, PTO_OUTPUT, 1, {ELEMENTS}},
    };
    pto_chip chip;
    PTO_TRY(pto_chip_load("910b1", &chip, error));
    add_relu kernel = {{{&ops, "add_relu"}, PTO_TASK_VECTOR, CORES}, buffers};
    pto_program *program = NULL;
    pto_memory *memory = NULL;
    pto_status status = pto_spmd_create(&kernel.spmd, sizeof kernel, tensors, PTO_COUNT_OF(tensors),
                                        &program, error);
    if (status == PTO_OK)
        status = pto_memory_create(program, 0, 1, &memory, error);
    if (status == PTO_OK)
        status =
            pto_run(program, &chip, memory, &(pto_run_options){.warm_l2 = true}, result, error);
    pto_memory_destroy(memory);
    pto_program_destroy(program);
    return status;
}

int main(void)
{
    bool passed = true;
    for (int buffers = 1; buffers <= 2; buffers++) {
        pto_result result = {0};
        pto_error error;
        if (simulate(buffers, &result, &error) == PTO_OK)
            printf("buffers=%d: %.2f us, golden %s\n", buffers, result.time_us,
                   pto_golden_names[result.golden]);
        else
            fprintf(stderr, "%s\n", error.message);
        for (size_t i = 0; i < result.faults.count; i++)
            fprintf(stderr, "%s\n", result.faults.items[i].message);
        passed &= result.golden == PTO_GOLDEN_PASS && result.faults.count == 0;
        pto_result_free(&result);
    }
    return passed ? EXIT_SUCCESS : EXIT_FAILURE;
}
