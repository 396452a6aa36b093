/* A bandwidth test: loads, and nothing else. */
#include "kernels/kernel.h"
#include "kernels/spmd.h"
#include "traces/emitter.h"

#include <inttypes.h>

/* Loads go round this many buffers at most, and wait for one another only to reuse one. */
enum { MAX_BUFFERS = 512, LOAD_SCALAR_OPS = 8 };

typedef struct {
    pto_spmd spmd;
    pto_tile tile;
    int64_t rows, cols, passes, parts;
} stream_kernel;

static void emit(const pto_program *program, const pto_task *task, int lane, pto_emitter *emitter)
{
    (void)lane;
    const stream_kernel *kernel = (const stream_kernel *)program;
    const pto_tile first = pto_alloc_like(emitter, kernel->tile, PTO_SIDE_LOW);
    int64_t bytes = pto_tile_bytes(&first), turn = 0;
    int64_t buffers =
        PTO_MIN(pto_emit_limits(emitter)->buffer_bytes[first.buffer] / bytes, MAX_BUFFERS);
    for (int64_t read = 0; read < kernel->parts * kernel->passes; read++) {
        int64_t part = read / kernel->passes,
                top = pto_share_begin(kernel->rows, kernel->parts, part);
        int64_t height = pto_share_begin(kernel->rows, kernel->parts, part + 1) - top;
        int64_t end = top + pto_share_begin(height, kernel->spmd.cores, (int64_t)task->number + 1);
        for (int64_t row = top + pto_share_begin(height, kernel->spmd.cores, (int64_t)task->number);
             row < end; row += first.valid_rows) {
            for (int64_t col = 0; col < kernel->cols; col += first.valid_cols) {
                pto_tile tile =
                    pto_with_valid(first, (int32_t)PTO_MIN(end - row, first.valid_rows),
                                   (int32_t)PTO_MIN(kernel->cols - col, first.valid_cols));
                tile.addr += (uint32_t)(turn * bytes);
                turn = turn + 1 == buffers ? 0 : turn + 1;
                pto_window window = pto_window_2d(0, tile.dtype, row * kernel->cols + col,
                                                  tile.valid_rows, tile.valid_cols, kernel->cols);
                PTO_EMIT(emitter, PTO_TLOAD, PTO_TILES(tile), .window = &window,
                         .scalar_ops = LOAD_SCALAR_OPS);
            }
        }
    }
}

static pto_status build(const pto_args *args, const pto_chip *chip, pto_program **program,
                        pto_error *error)
{
    static const pto_program_ops ops = {pto_spmd_list_tasks, emit, .destroy = pto_spmd_destroy};
    const pto_arg *shape = pto_arg_get(args, "shape"), *tile = pto_arg_get(args, "tile");
    pto_limits limits = pto_chip_limits(chip);
    pto_buffer buffer = pto_arg_int(args, "to", 0) ? PTO_L1 : PTO_UB;
    pto_dtype dtype;
    PTO_TRY(pto_arg_dtype(args, PTO_DTYPES_WHOLE_BYTES, &dtype, error));
    if (shape->rank != 2 || tile->rank != 2 ||
        PTO_MAX(tile->dims[0], tile->dims[1]) >= PTO_MAX_TILE_EXTENT / 2)
        return pto_fail(
            error, PTO_BAD_INPUT,
            "shape and tile must each be two sizes, as in 64x1024, and the tile must fit in %s",
            pto_buffer_names[buffer]);
    stream_kernel kernel = {{{&ops}, buffer == PTO_UB ? PTO_TASK_VECTOR : PTO_TASK_CUBE},
                            pto_tile_at(buffer, 0, dtype, pto_default_layout(buffer),
                                        (int32_t)tile->dims[0], (int32_t)tile->dims[1]),
                            shape->dims[0],
                            shape->dims[1],
                            pto_arg_int(args, "passes", 1),
                            pto_arg_int(args, "parts", 1)};
    if (kernel.parts > kernel.rows)
        return pto_fail(error, PTO_BAD_INPUT, "parts can be at most the %" PRId64 " rows",
                        kernel.rows);
    PTO_TRY(pto_arg_cores(args, buffer == PTO_UB ? limits.vector_cores : limits.cube_cores,
                          &kernel.spmd.cores, error));
    const pto_tensor x = {"x", dtype, PTO_INPUT, 2, {kernel.rows, kernel.cols}, 0, 1};
    return pto_spmd_create(&kernel.spmd, sizeof kernel, &x, 1, program, error);
}

const pto_kernel pto_kernel_stream = {
    "stream",
    "all cores load a matrix, split by rows, and store nothing",
    (const pto_param[]){
        PTO_COMMON_PARAMS("fp16"),
        {"shape", PTO_PARAM_SHAPE, "4096x4096", "of x"},
        {"to", PTO_PARAM_CHOICE, "ub", "the buffer; l1 converts to NZ",
         (const char *const[]){"ub", "l1", NULL}},
        {"tile", PTO_PARAM_SHAPE, "64x1024", "rows and columns of one load"},
        {"passes", PTO_PARAM_COUNT, "1", "times that each part is read"},
        {"parts", PTO_PARAM_COUNT, "1", "bands of rows, each finished before the next"},
        {NULL},
    },
    build,
};
