/* An embedding lookup, whose addresses depend on its data. */
#include "kernels/golden/golden.h"
#include "kernels/kernel.h"
#include "kernels/spmd.h"
#include "traces/emitter.h"

#include <inttypes.h>

enum { X, INDEX, Y };
enum { MAX_TILE_ROWS = 256, ROW_SCALAR_OPS = 6 };

typedef struct {
    pto_spmd spmd;
    pto_dtype dtype;
    int64_t table_rows, cols, count;
    int32_t tile_rows, tile_cols;
} gather_kernel;

static void emit(const pto_program *program, const pto_task *task, int lane, pto_emitter *emitter)
{
    (void)lane;
    const gather_kernel *kernel = (const gather_kernel *)program;
    pto_tile indices[2], rows[2];
    for (int i = 0; i < 2; i++) {
        indices[i] = pto_alloc(emitter, PTO_UB, PTO_INT32, 1, kernel->tile_rows);
        rows[i] = pto_alloc(emitter, PTO_UB, kernel->dtype, kernel->tile_rows, kernel->tile_cols);
    }
    int64_t end = pto_share_begin(kernel->count, kernel->spmd.cores, (int64_t)task->number + 1),
            picked[MAX_TILE_ROWS];
    uint32_t index_turn = 0, rows_turn = 0;
    for (int64_t first = pto_share_begin(kernel->count, kernel->spmd.cores, (int64_t)task->number);
         first < end; first += kernel->tile_rows) {
        int32_t count = (int32_t)PTO_MIN(end - first, kernel->tile_rows);
        pto_tile index = pto_with_valid(indices[index_turn++ % 2], 1, count);
        pto_window numbers = pto_window_2d(INDEX, PTO_INT32, first, 1, count, count);
        PTO_EMIT(emitter, PTO_TLOAD, PTO_TILES(index), .window = &numbers);
        pto_emit_peek(emitter, &numbers, picked);
        for (int64_t col = 0; col < kernel->cols; col += kernel->tile_cols) {
            pto_tile tile = pto_with_valid(rows[rows_turn++ % 2], count,
                                           (int32_t)PTO_MIN(kernel->cols - col, kernel->tile_cols));
            pto_window table = pto_window_2d(X, kernel->dtype, col, kernel->table_rows,
                                             tile.valid_cols, kernel->cols);
            pto_window out = pto_window_2d(Y, kernel->dtype, first * kernel->cols + col, count,
                                           tile.valid_cols, kernel->cols);
            PTO_EMIT(emitter, PTO_MGATHER, PTO_TILES(tile, index), .window = &table, .list = picked,
                     .list_count = (uint32_t)count, .scalar_ops = (uint32_t)count * ROW_SCALAR_OPS);
            PTO_EMIT(emitter, PTO_TSTORE, PTO_TILES(tile), .window = &out);
        }
    }
}

static pto_status expect(const pto_program *program, const void *const *inputs, int threads,
                         pto_expected *expected, pto_error *error)
{
    (void)threads;
    const gather_kernel *kernel = (const gather_kernel *)program;
    return pto_golden_gather_rows(inputs[X], inputs[INDEX], kernel->count,
                                  pto_dtype_bytes(kernel->dtype, kernel->cols), kernel->dtype,
                                  &expected[Y], error);
}

static pto_status build(const pto_args *args, const pto_chip *chip, pto_program **program,
                        pto_error *error)
{
    static const pto_program_ops ops = {pto_spmd_list_tasks, emit, .expect = expect,
                                        .destroy = pto_spmd_destroy};
    const pto_arg *shape = pto_arg_get(args, "shape");
    pto_limits limits = pto_chip_limits(chip);
    if (shape->rank != 2 || shape->dims[0] > INT32_MAX)
        return pto_fail(error, PTO_BAD_INPUT,
                        "shape must be two sizes, as in 32000x4096, with at most %d rows",
                        INT32_MAX);
    gather_kernel kernel = {{{&ops}, PTO_TASK_VECTOR},
                            .table_rows = shape->dims[0],
                            .cols = shape->dims[1],
                            .count = pto_arg_int(args, "count", 0)};
    PTO_TRY(pto_arg_dtype(args, PTO_DTYPES_WHOLE_BYTES, &kernel.dtype, error));
    PTO_TRY(pto_arg_cores(args, limits.vector_cores, &kernel.spmd.cores, error));
    kernel.spmd.cores = (uint32_t)PTO_MIN(kernel.spmd.cores, kernel.count);
    int64_t tile_bytes = limits.buffer_bytes[PTO_UB] / 4, size = pto_dtype_bytes(kernel.dtype, 1);
    kernel.tile_cols = (int32_t)PTO_MIN(kernel.cols, tile_bytes / size);
    kernel.tile_rows = (int32_t)PTO_MIN(
        tile_bytes / pto_round_up(kernel.tile_cols * size, PTO_BLOCK_BYTES), MAX_TILE_ROWS);
    const pto_tensor tensors[] = {
        {"x", kernel.dtype, PTO_INPUT, 2, {kernel.table_rows, kernel.cols}, -100, 100},
        {"index", PTO_INT32, PTO_INPUT, 1, {kernel.count}, 0, (double)kernel.table_rows},
        {"y", kernel.dtype, PTO_OUTPUT, 2, {kernel.count, kernel.cols}},
    };
    return pto_spmd_create(&kernel.spmd, sizeof kernel, tensors, PTO_COUNT_OF(tensors), program,
                           error);
}

const pto_kernel pto_kernel_gather_rows = {
    "gather_rows",
    "y[i] = x[index[i]]",
    (const pto_param[]){
        PTO_COMMON_PARAMS("fp16"),
        {"shape", PTO_PARAM_SHAPE, "4096x1024", "of the table x"},
        {"count", PTO_PARAM_COUNT, "1024", "rows to pick"},
        {NULL},
    },
    build,
};
