#include "kernels/golden/golden.h"
#include "kernels/kernel.h"
#include "kernels/matmul_emit.h"
#include "kernels/spmd.h"

#include <inttypes.h>

enum { A, B, C };

typedef struct {
    pto_spmd spmd;
    pto_golden_product shape;
    pto_matmul_tiling tiling;
    int64_t grid_rows, grid_cols; /* 0 unless the split over cores is fixed */
    int64_t band_tiles;
} matmul_kernel;

static pto_window operand(uint32_t tensor, pto_dtype dtype, int64_t rows, int64_t cols,
                          bool transposed)
{
    return transposed ? pto_window_transposed(pto_window_2d(tensor, dtype, 0, cols, rows, rows))
                      : pto_window_2d(tensor, dtype, 0, rows, cols, cols);
}

static void emit_block(pto_matmul_pipeline *pipeline, const pto_matmul *whole, int64_t row,
                       int64_t col, int64_t rows, int64_t cols)
{
    pto_matmul block = pto_matmul_part(whole, row, col, PTO_MIN(rows, whole->c.size[0] - row),
                                       PTO_MIN(cols, whole->c.size[1] - col));
    pto_matmul_emit(pipeline, &block);
}

static void emit(const pto_program *program, const pto_task *task, int lane, pto_emitter *emitter)
{
    (void)lane;
    const matmul_kernel *kernel = (const matmul_kernel *)program;
    const pto_golden_product *shape = &kernel->shape;
    const pto_matmul whole = {operand(A, shape->dtype, shape->m, shape->k, shape->trans_a),
                              operand(B, shape->dtype, shape->k, shape->n, shape->trans_b),
                              operand(C, shape->out_dtype, shape->m, shape->n, false)};
    int64_t core = (int64_t)task->number, tile_m = kernel->tiling.m, tile_n = kernel->tiling.n;
    pto_matmul_pipeline pipeline;
    pto_matmul_begin(&pipeline, emitter, shape->dtype, kernel->tiling);
    if (kernel->grid_rows) {
        int64_t rows = pto_round_up(pto_ceil_div(shape->m, kernel->grid_rows), PTO_FRACTAL_ROWS);
        int64_t cols = pto_round_up(pto_ceil_div(shape->n, kernel->grid_cols), PTO_FRACTAL_ROWS);
        emit_block(&pipeline, &whole, core % kernel->grid_rows * rows,
                   core / kernel->grid_rows * cols, rows, cols);
        return;
    }
    /* Tiles go down the columns of one band of rows at a time, so that cores share what is in L2.
     */
    int64_t down = pto_ceil_div(shape->m, tile_m), across = pto_ceil_div(shape->n, tile_n),
            band = kernel->band_tiles;
    for (int64_t tile = core; tile < down * across; tile += kernel->spmd.cores) {
        int64_t top = tile / (band * across) * band, height = PTO_MIN(band, down - top),
                within = tile - top * across;
        emit_block(&pipeline, &whole, (top + within % height) * tile_m, within / height * tile_n,
                   tile_m, tile_n);
    }
}

static pto_status expect(const pto_program *program, const void *const *inputs, int threads,
                         pto_expected *expected, pto_error *error)
{
    pto_golden_product product = ((const matmul_kernel *)program)->shape;
    product.a = inputs[A];
    product.b = inputs[B];
    return pto_golden_matmul(&product, threads, &expected[C], error);
}

static pto_status read_shape(const pto_args *args, pto_golden_product *shape, pto_error *error)
{
    *shape = (pto_golden_product){.m = pto_arg_int(args, "m", 0),
                                  .n = pto_arg_int(args, "n", 0),
                                  .k = pto_arg_int(args, "k", 0),
                                  .trans_a = pto_arg_int(args, "trans_a", 0),
                                  .trans_b = pto_arg_int(args, "trans_b", 0)};
    PTO_TRY(pto_arg_dtype(args, PTO_DTYPES_FLOAT | PTO_BIT(PTO_BF16) | PTO_BIT(PTO_INT8),
                          &shape->dtype, error));
    bool integers = shape->dtype == PTO_INT8;
    shape->out_dtype =
        (pto_dtype)pto_arg_int(args, "out_dtype", integers ? PTO_INT32 : shape->dtype);
    if (integers ? shape->out_dtype != PTO_INT32 : shape->out_dtype > PTO_BF16)
        return pto_fail(error, PTO_BAD_INPUT,
                        "with dtype %s, out_dtype cannot be %s; the choices are %s",
                        pto_dtype_name(shape->dtype), pto_dtype_name(shape->out_dtype),
                        integers ? "int32" : "fp32, fp16, bf16");
    return PTO_OK;
}

static pto_status read_grid(const pto_args *args, matmul_kernel *kernel, pto_error *error)
{
    const pto_arg *grid = pto_arg_get(args, "grid");
    uint32_t cores = kernel->spmd.cores;
    if (!grid->present)
        return PTO_OK;
    if (grid->rank != 2 || grid->dims[0] > cores || grid->dims[1] > cores ||
        grid->dims[0] * grid->dims[1] > cores)
        return pto_fail(error, PTO_BAD_INPUT,
                        "grid must be two numbers, as in 4x6, whose product is at most the %" PRIu32
                        " cube cores",
                        cores);
    kernel->grid_rows = grid->dims[0];
    kernel->grid_cols = grid->dims[1];
    kernel->spmd.cores = (uint32_t)(grid->dims[0] * grid->dims[1]);
    return PTO_OK;
}

static pto_status build(const pto_args *args, const pto_chip *chip, pto_program **program,
                        pto_error *error)
{
    static const pto_program_ops ops = {pto_spmd_list_tasks, emit, .expect = expect,
                                        .destroy = pto_spmd_destroy};
    pto_limits limits = pto_chip_limits(chip);
    matmul_kernel kernel = {{{&ops}, PTO_TASK_CUBE},
                            .tiling = {(int32_t)pto_arg_int(args, "tile_m", 0),
                                       (int32_t)pto_arg_int(args, "tile_n", 0),
                                       (int32_t)pto_arg_int(args, "tile_k", 0),
                                       (int32_t)pto_arg_int(args, "step_k", 0)}};
    const pto_golden_product *shape = &kernel.shape;
    PTO_TRY(read_shape(args, &kernel.shape, error));
    PTO_TRY(pto_arg_cores(args, limits.cube_cores, &kernel.spmd.cores, error));
    PTO_TRY(read_grid(args, &kernel, error));
    kernel.tiling.trans_a = shape->trans_a;
    kernel.tiling.trans_b = shape->trans_b;
    kernel.tiling.core_launch_cycles = chip->launch.per_cube_core_ns * chip->clock_mhz / 1000;
    int64_t m = shape->m, n = shape->n, k = shape->k;
    if (kernel.grid_rows) {
        PTO_TRY(pto_matmul_choose_tiling(&kernel.tiling, pto_ceil_div(m, kernel.grid_rows),
                                         pto_ceil_div(n, kernel.grid_cols), k, shape->dtype, 1,
                                         &limits, error));
    } else {
        PTO_TRY(pto_matmul_choose_tiling(&kernel.tiling, m, n, k, shape->dtype, kernel.spmd.cores,
                                         &limits, error));
        kernel.spmd.cores = (uint32_t)PTO_MIN(
            kernel.spmd.cores, pto_ceil_div(m, kernel.tiling.m) * pto_ceil_div(n, kernel.tiling.n));
        /* A band of a stays in a small share of L2 while b streams past it. */
        int64_t band_tiles = (int64_t)(chip->l2.size_mib * 0x1p20 / 8) /
                             pto_dtype_bytes(shape->dtype, kernel.tiling.m * k);
        kernel.band_tiles = PTO_MIN(PTO_MAX(band_tiles, 4), 8);
    }
    double reach = shape->dtype == PTO_INT8 ? 128 : 1;
    const pto_tensor tensors[] = {
        {"a",
         shape->dtype,
         PTO_INPUT,
         2,
         {shape->trans_a ? k : m, shape->trans_a ? m : k},
         -reach,
         reach},
        {"b",
         shape->dtype,
         PTO_INPUT,
         2,
         {shape->trans_b ? n : k, shape->trans_b ? k : n},
         -reach,
         reach},
        {"c", shape->out_dtype, PTO_OUTPUT, 2, {m, n}},
    };
    return pto_spmd_create(&kernel.spmd, sizeof kernel, tensors, PTO_COUNT_OF(tensors), program,
                           error);
}

const pto_kernel pto_kernel_matmul = {
    "matmul",
    "c = a . b",
    (const pto_param[]){
        PTO_COMMON_PARAMS("fp16"),
        {"m", PTO_PARAM_COUNT, "1024", "rows of c"},
        {"n", PTO_PARAM_COUNT, "1024", "columns of c"},
        {"k", PTO_PARAM_COUNT, "1024", "products summed for each element"},
        {"out_dtype", PTO_PARAM_DTYPE, NULL, "of c; by default dtype, or int32 for int8"},
        {"trans_a", PTO_PARAM_BOOL, "0", "a is stored as k x m"},
        {"trans_b", PTO_PARAM_BOOL, "0", "b is stored as n x k"},
        {"tile_m", PTO_PARAM_COUNT, NULL, "rows of one cube instruction",
         .candidates = "16,32,48,64,96,128,192,256,512"},
        {"tile_n", PTO_PARAM_COUNT, NULL, "its columns",
         .candidates = "16,32,48,64,96,128,192,256,512"},
        {"tile_k", PTO_PARAM_COUNT, NULL, "its depth", .candidates = "16,32,64,128,256,512"},
        {"step_k", PTO_PARAM_COUNT, NULL, "k tiles per load into L1", .candidates = "1,2,4,8,16"},
        {"grid", PTO_PARAM_SHAPE, NULL, "a fixed split of m and n over cores, as in 4x6",
         .candidates = ""},
        {NULL},
    },
    build,
};
