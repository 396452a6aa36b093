#include "kernels/matmul_emit.h"

#include <inttypes.h>

enum {
    /* Scalar instructions for loop control and addresses, per step and per load. */
    STEP_SCALAR_OPS = 24,
    LOAD_SCALAR_OPS = 16,
    /* Rows this long load at the full rate. */
    FULL_ROW_BYTES = 512,
    /* Roughly what a core loads in the time that its cube takes over one fractal. */
    LOADED_BYTES_PER_FRACTAL = 96,
    SUM_BYTES = 4,
};

/* Tile sides are multiples of this, so that they hold whole fractals whichever way they lie. */
static int64_t side_unit(pto_dtype dtype)
{
    return PTO_MAX(PTO_FRACTAL_ROWS, PTO_BLOCK_BYTES * 8 / pto_dtype_bits(dtype));
}

static int64_t stored_bytes(pto_dtype dtype, int64_t rows, int64_t cols)
{
    return pto_dtype_bytes(dtype, pto_round_up(rows, side_unit(dtype)) *
                                      pto_round_up(cols, side_unit(dtype)));
}

/* What a tiling needs of each buffer. L1, L0A and L0B are double-buffered. */
static void needed_bytes(const pto_matmul_tiling *t, pto_dtype dtype,
                         int64_t needed[static PTO_BUFFER_COUNT])
{
    int64_t a = stored_bytes(dtype, t->m, t->k), b = stored_bytes(dtype, t->k, t->n);
    needed[PTO_L0A] = 2 * a;
    needed[PTO_L0B] = 2 * b;
    needed[PTO_L1] = 2 * (a + b) * t->step_k;
    needed[PTO_L0C] = (int64_t)SUM_BYTES * t->m * t->n;
}

/* The first buffer that is too small, or PTO_BUFFER_COUNT. */
static pto_buffer overflowing(const pto_matmul_tiling *t, pto_dtype dtype, const pto_limits *limits,
                              int64_t *need)
{
    int64_t needed[PTO_BUFFER_COUNT] = {0};
    needed_bytes(t, dtype, needed);
    pto_buffer buffer = PTO_L0C;
    for (; buffer > PTO_UB; buffer--)
        if ((*need = needed[buffer]) > limits->buffer_bytes[buffer])
            return buffer;
    return PTO_BUFFER_COUNT;
}

static bool fits(pto_matmul_tiling t, pto_dtype dtype, const pto_limits *limits)
{
    int64_t need;
    return overflowing(&t, dtype, limits, &need) == PTO_BUFFER_COUNT &&
           (uint32_t)PTO_MAX(t.m, PTO_MAX(t.n, t.k)) <= limits->max_matmul_extent;
}

/* What loading one side of a tile costs for each unit of k, in bytes. Where that side runs along
 * memory, each row costs as much as the whole lines that it touches. */
static double loaded_bytes(int64_t tile_side, int64_t side, pto_dtype dtype, bool along_memory)
{
    int64_t bytes = pto_dtype_bytes(dtype, PTO_MIN(tile_side, side));
    if (!along_memory || tile_side >= side)
        return (double)bytes;
    int64_t alignment = PTO_MIN(bytes & -bytes, FULL_ROW_BYTES);
    return (double)(bytes + FULL_ROW_BYTES - alignment);
}

/* The launch and the busiest core's time, in fractals: the slower of its cube and its loads, and a
 * little of the other, since the two never overlap perfectly. */
static double estimate(pto_matmul_tiling t, int64_t m, int64_t n, int64_t k, pto_dtype dtype,
                       uint32_t cores)
{
    double size = (double)pto_dtype_bytes(dtype, 1),
           bytes_in_cube_step = size == 4 ? PTO_BLOCK_BYTES / 2.0 : PTO_BLOCK_BYTES;
    double cube =
        (double)(t.m * t.n) / (PTO_FRACTAL_ROWS * PTO_FRACTAL_ROWS) * size / bytes_in_cube_step;
    double loads =
        (loaded_bytes(t.m, m, dtype, t.trans_a) + loaded_bytes(t.n, n, dtype, !t.trans_b)) /
        LOADED_BYTES_PER_FRACTAL;
    int64_t tiles = pto_ceil_div(m, t.m) * pto_ceil_div(n, t.n);
    return (double)pto_ceil_div(tiles, cores) * (double)k *
               (PTO_MAX(cube, loads) + PTO_MIN(cube, loads) / 8) +
           (double)PTO_MIN(tiles, cores) * t.core_launch_cycles;
}

static void choose_sides(pto_matmul_tiling *tiling, int64_t m, int64_t n, int64_t k,
                         pto_dtype dtype, uint32_t cores, const pto_limits *limits)
{
    const pto_matmul_tiling given = *tiling;
    int32_t unit = (int32_t)side_unit(dtype), depth = given.k ? given.k : 2 * unit,
            step_k = PTO_MAX(given.step_k, 1);
    double best = 0;
    tiling->m = given.m ? given.m : PTO_FRACTAL_ROWS;
    tiling->n = given.n ? given.n : PTO_FRACTAL_ROWS;
    for (int32_t tile_m = tiling->m, first_n = tiling->n;; tile_m += PTO_FRACTAL_ROWS) {
        int32_t tile_n = first_n;
        for (; fits((pto_matmul_tiling){tile_m, tile_n, depth, step_k}, dtype, limits);
             tile_n += PTO_FRACTAL_ROWS) {
            pto_matmul_tiling tried = given;
            tried.m = tile_m;
            tried.n = tile_n;
            double time = estimate(tried, m, n, PTO_MAX(k, 1), dtype, cores);
            if (best == 0 || time < best) {
                best = time;
                tiling->m = tile_m;
                tiling->n = tile_n;
            }
            if (given.n || tile_n >= n)
                break;
        }
        if (given.m || tile_m >= m ||
            !fits((pto_matmul_tiling){tile_m, first_n, depth, step_k}, dtype, limits))
            return;
    }
}

pto_status pto_matmul_choose_tiling(pto_matmul_tiling *tiling, int64_t m, int64_t n, int64_t k,
                                    pto_dtype dtype, uint32_t cores, const pto_limits *limits,
                                    pto_error *error)
{
    int32_t unit = (int32_t)side_unit(dtype), most = (int32_t)limits->max_matmul_extent;
    if (tiling->m % PTO_FRACTAL_ROWS || tiling->n % PTO_FRACTAL_ROWS || tiling->k % unit)
        return pto_fail(error, PTO_BAD_INPUT,
                        "tile_m and tile_n must be multiples of %d, and for %s tile_k of %d",
                        PTO_FRACTAL_ROWS, pto_dtype_name(dtype), unit);
    if (PTO_MAX(PTO_MAX(tiling->m, tiling->n), PTO_MAX(tiling->k, tiling->step_k)) > most)
        return pto_fail(error, PTO_BAD_INPUT, "tile_m, tile_n, tile_k and step_k can be at most %d",
                        most);
    choose_sides(tiling, m, n, k, dtype, cores, limits);
    if (!tiling->k)
        for (tiling->k = unit;
             tiling->k < k && fits((pto_matmul_tiling){tiling->m, tiling->n, 2 * tiling->k,
                                                       PTO_MAX(tiling->step_k, 1)},
                                   dtype, limits);)
            tiling->k *= 2;
    if (!tiling->step_k)
        for (tiling->step_k = 1;
             (int64_t)tiling->k * tiling->step_k < k &&
             pto_dtype_bytes(dtype, tiling->k * tiling->step_k) < FULL_ROW_BYTES &&
             fits((pto_matmul_tiling){tiling->m, tiling->n, tiling->k, 2 * tiling->step_k}, dtype,
                  limits);)
            tiling->step_k *= 2;
    int64_t need;
    pto_buffer buffer = overflowing(tiling, dtype, limits, &need);
    if (buffer == PTO_BUFFER_COUNT)
        return PTO_OK;
    return pto_fail(error, PTO_BAD_INPUT,
                    "tile_m=%d tile_n=%d tile_k=%d step_k=%d does not fit in %s: it needs %" PRId64
                    " bytes%s, and the limit is %" PRIu32,
                    tiling->m, tiling->n, tiling->k, tiling->step_k, pto_buffer_names[buffer], need,
                    buffer == PTO_L0C ? "" : " for two buffers", limits->buffer_bytes[buffer]);
}

static pto_tile alloc_either_way(pto_emitter *emitter, pto_buffer buffer, pto_dtype dtype,
                                 int64_t rows, int64_t cols)
{
    int64_t unit = side_unit(dtype);
    return pto_alloc(emitter, buffer, dtype, (int32_t)pto_round_up(rows, unit),
                     (int32_t)pto_round_up(cols, unit));
}

void pto_matmul_begin(pto_matmul_pipeline *pipeline, pto_emitter *emitter, pto_dtype dtype,
                      pto_matmul_tiling tiling)
{
    *pipeline = (pto_matmul_pipeline){emitter, dtype, tiling};
    int64_t depth = (int64_t)tiling.k * tiling.step_k;
    pipeline->sums_count = 2 * (int64_t)SUM_BYTES * tiling.m * tiling.n <=
                                   pto_emit_limits(emitter)->buffer_bytes[PTO_L0C]
                               ? 2
                               : 1;
    for (uint32_t i = 0; i < 2; i++) {
        pipeline->a_l1[i] = alloc_either_way(emitter, PTO_L1, dtype, tiling.m, depth);
        pipeline->b_l1[i] = alloc_either_way(emitter, PTO_L1, dtype, depth, tiling.n);
        pipeline->a_l0[i] = pto_alloc(emitter, PTO_L0A, dtype, tiling.m, tiling.k);
        pipeline->b_l0[i] = pto_alloc(emitter, PTO_L0B, dtype, tiling.k, tiling.n);
        if (i < pipeline->sums_count)
            pipeline->sums[i] = pto_alloc(
                emitter, PTO_L0C, dtype == PTO_INT8 ? PTO_INT32 : PTO_FP32, tiling.m, tiling.n);
    }
}

void pto_matmul_end(pto_matmul_pipeline *pipeline)
{
    const pto_tile tiles[] = {pipeline->a_l1[0], pipeline->a_l1[1], pipeline->b_l1[0],
                              pipeline->b_l1[1], pipeline->a_l0[0], pipeline->a_l0[1],
                              pipeline->b_l0[0], pipeline->b_l0[1], pipeline->sums[0],
                              pipeline->sums[1], pipeline->bias,    pipeline->scales};
    for (size_t i = 0; i < PTO_COUNT_OF(tiles); i++)
        if (tiles[i].rows)
            pto_release(pipeline->emitter, tiles[i]);
}

static pto_window window_part(pto_window window, int64_t row, int64_t col, int64_t rows,
                              int64_t cols)
{
    if (window.rank == 0)
        return window;
    window.offset_bytes +=
        pto_dtype_bytes(window.dtype, row * window.stride[0] + col * window.stride[1]);
    window.size[0] = rows;
    window.size[1] = cols;
    return window;
}

pto_matmul pto_matmul_part(const pto_matmul *product, int64_t row, int64_t col, int64_t rows,
                           int64_t cols)
{
    pto_matmul part = *product;
    part.a = window_part(product->a, row, 0, rows, product->a.size[1]);
    part.b = window_part(product->b, 0, col, product->b.size[0], cols);
    part.c = window_part(product->c, row, col, rows, cols);
    part.bias = window_part(product->bias, 0, col, 1, cols);
    part.scales = window_part(product->scales, 0, col, 1, cols);
    return part;
}

/* Loads a window into L1 the way that it lies in memory: as NZ, or as ZN if it is transposed. */
static pto_tile load_operand(pto_emitter *emitter, pto_tile room, pto_window window)
{
    if (window.stride[1] != 1) {
        room.layout = PTO_ZN;
        room.pitch = room.cols;
    }
    room = pto_with_valid(room, (int32_t)window.size[0], (int32_t)window.size[1]);
    PTO_EMIT(emitter, PTO_TLOAD, PTO_TILES(room), .window = &window, .scalar_ops = LOAD_SCALAR_OPS);
    return room;
}

/* Brings a row of biases or scales to its table, by way of the L1 buffer that is next to be filled.
 */
static pto_tile load_row(pto_matmul_pipeline *pipeline, const pto_window *row, pto_tile *table,
                         pto_buffer buffer, pto_dtype dtype)
{
    pto_emitter *emitter = pipeline->emitter;
    int32_t cols = (int32_t)row->size[1];
    if (!table->rows)
        *table = pto_alloc(emitter, buffer, dtype, 1, pipeline->tiling.n);
    pto_tile staged = pto_tile_at(PTO_L1, pipeline->b_l1[pipeline->l1_turn % 2].addr, row->dtype,
                                  PTO_ND, 1, cols);
    PTO_EMIT(emitter, PTO_TLOAD, PTO_TILES(staged), .window = row, .scalar_ops = LOAD_SCALAR_OPS);
    PTO_EMIT(emitter, PTO_TMOV, PTO_TILES(pto_with_valid(*table, 1, cols), staged));
    return pto_with_valid(*table, 1, cols);
}

static void emit_tile(pto_matmul_pipeline *pipeline, const pto_matmul *tile)
{
    pto_emitter *emitter = pipeline->emitter;
    int32_t m = (int32_t)tile->c.size[0], n = (int32_t)tile->c.size[1], tile_k = pipeline->tiling.k;
    int64_t k = tile->a.size[1], load_depth = (int64_t)tile_k * pipeline->tiling.step_k;
    pto_tile sums =
                 pto_with_valid(pipeline->sums[pipeline->sums_turn++ % pipeline->sums_count], m, n),
             bias = {0}, scales = {0};
    if (tile->bias.rank)
        bias = load_row(pipeline, &tile->bias, &pipeline->bias, PTO_BT, sums.dtype);
    if (tile->scales.rank)
        scales = load_row(pipeline, &tile->scales, &pipeline->scales, PTO_FB, PTO_UINT64);

    for (int64_t first = 0; first < k; first += load_depth) {
        int32_t depth = (int32_t)PTO_MIN(k - first, load_depth);
        uint32_t l1 = pipeline->l1_turn++ % 2;
        pto_tile a_l1 =
            load_operand(emitter, pipeline->a_l1[l1], window_part(tile->a, 0, first, m, depth));
        pto_tile b_l1 =
            load_operand(emitter, pipeline->b_l1[l1], window_part(tile->b, first, 0, depth, n));
        for (int32_t at = 0; at < depth; at += tile_k) {
            int32_t step = PTO_MIN(depth - at, tile_k);
            uint32_t l0 = pipeline->l0_turn++ % 2;
            pto_tile a = pto_with_valid(pipeline->a_l0[l0], m, step),
                     b = pto_with_valid(pipeline->b_l0[l0], step, n);
            PTO_EMIT(emitter, PTO_TEXTRACT, PTO_TILES(a, a_l1), .col = at,
                     .scalar_ops = STEP_SCALAR_OPS);
            PTO_EMIT(emitter, PTO_TEXTRACT, PTO_TILES(b, b_l1), .row = at);
            pto_op op = first + at > 0 ? PTO_TMATMUL_ACC
                        : bias.rows    ? PTO_TMATMUL_BIAS
                                       : PTO_TMATMUL;
            PTO_EMIT(emitter, op, .tile = (const pto_tile[]){sums, a, b, bias},
                     .tile_count = op == PTO_TMATMUL_BIAS ? 4 : 3,
                     .unit_flag =
                         first + at + step == k ? PTO_UNIT_FLAG_FINAL : PTO_UNIT_FLAG_PARTIAL);
        }
    }
    PTO_EMIT(emitter, PTO_TSTORE, .tile = (const pto_tile[]){sums, scales},
             .tile_count = scales.rows ? 2 : 1, .window = &tile->c, .scalar.real = tile->scale,
             .relu = tile->relu, .atomic = tile->atomic, .unit_flag = PTO_UNIT_FLAG_FINAL,
             .scalar_ops = LOAD_SCALAR_OPS);
}

void pto_matmul_emit(pto_matmul_pipeline *pipeline, const pto_matmul *product)
{
    int64_t m = product->c.size[0], n = product->c.size[1], tile_m = pipeline->tiling.m,
            tile_n = pipeline->tiling.n;
    /* The tables that hold a value per column may be narrower than a tile. */
    const uint32_t *capacity = pto_emit_limits(pipeline->emitter)->buffer_bytes;
    if (product->bias.rank || product->scales.rank)
        tile_n = pipeline->tiling.n =
            (int32_t)PTO_MIN(tile_n, (int64_t)PTO_MIN(capacity[PTO_BT] / SUM_BYTES,
                                                      capacity[PTO_FB] / sizeof(uint64_t)));
    for (int64_t row = 0; row < m; row += tile_m) {
        for (int64_t col = 0; col < n; col += tile_n) {
            pto_matmul tile = pto_matmul_part(product, row, col, PTO_MIN(m - row, tile_m),
                                              PTO_MIN(n - col, tile_n));
            emit_tile(pipeline, &tile);
        }
    }
}
