/* Row and column reductions and scans. FP16 is combined in FP32 and rounded once. */
#include "isa/ops/forms.h"

#include <inttypes.h>
#include <string.h>

/* A row is folded into this many lanes, then pairwise: a fixed order, whatever the host. */
enum { FOLD_LANES = 256 };

pto_status pto_review_scratch(const pto_review *review, int tile, int64_t needed_bytes)
{
    if (tile >= review->instr->tile_count)
        return PTO_OK;
    int64_t bytes = pto_tile_bytes(&review->instr->tile[tile]);
    if (bytes < needed_bytes)
        return pto_fault(review->error, PTO_KIND_SCRATCH,
                         "it needs %" PRId64 " bytes of scratch, but tmp has %" PRId64,
                         needed_bytes, bytes);
    return PTO_OK;
}

static pto_status review_row_reduce(pto_review *review)
{
    const pto_tile *a = &review->instr->tile[1];
    if (a->valid_rows == 0 || a->valid_cols == 0)
        return pto_fault(review->error, PTO_KIND_SHAPE,
                         "operand a has a valid region of %d x %d, and the chip cannot reduce the "
                         "rows of an empty one",
                         a->valid_rows, a->valid_cols);
    int64_t repeat_bytes = review->limits->repeat_bytes;
    bool folds = pto_dtype_bytes(a->dtype, a->valid_cols) > repeat_bytes;
    return pto_review_scratch(review, 2, folds ? a->valid_rows * repeat_bytes : 0);
}

static pto_status review_pair_reduce(pto_review *review)
{
    review->rect[0].cols = (review->rect[0].cols + 1) / 2;
    return PTO_OK;
}

const pto_form pto_form_pair_reduce = {
    ON_VECTOR(2, 2, ELEMENTWISE), .lead = 1, .review = review_pair_reduce,
    .operand = {VECTOR("d", WRITE, LEAD), VECTOR("a", READ, LEAD)}};
const pto_form pto_form_row_reduce = {
    .min_tiles = 2,
    .max_tiles = 3,
    .lead = 1,
    .pipe = PTO_PIPE_V,
    .cost_class = PTO_COST_ROW_REDUCE,
    .operand = {COLUMN("d", WRITE), VECTOR("a", READ, LEAD), SCRATCH},
    .review = review_row_reduce};
const pto_form pto_form_col_reduce = {
    .min_tiles = 2,
    .max_tiles = 3,
    .lead = 1,
    .pipe = PTO_PIPE_V,
    .cost_class = PTO_COST_COL_REDUCE,
    .operand = {VECTOR("d", WRITE, LEAD_ROW), VECTOR("a", READ, LEAD), SCRATCH}};

const pto_form pto_form_row_arg = {
    ON_VECTOR(2, 3, ROW_REDUCE), .lead = 1,
    .operand = {{"d", PTO_WRITE, PTO_COVER_LEAD_COLUMN, IN(UB), AS(ND) | AS(DN), WORD_DTYPES},
                VECTOR("a", READ, LEAD),
                SCRATCH}};
const pto_form pto_form_col_arg = {
    ON_VECTOR(2, 3, ELEMENTWISE), .lead = 1,
    .operand = {TYPED("d", WRITE, LEAD_ROW, WORD_DTYPES), VECTOR("a", READ, LEAD), SCRATCH}};
const pto_form pto_form_scan = {
    ON_VECTOR(2, 3, ELEMENTWISE),
    .operand = {VECTOR("d", WRITE, LEAD), VECTOR("a", READ, LEAD), SCRATCH}};

/* partial[j] = fn of all from[i * stride + j], for j below `width`, over `count` elements. */
static void fold(const pto_exec *exec, pto_lane *partial, int64_t width, const uint8_t *from,
                 int64_t stride, int64_t count)
{
    _Alignas(64) pto_lane spare[PTO_STRIP_LANES];
    pto_dtype dtype = exec->instr->tile[1].dtype;
    pto_lane_fn *fn = pto_lane_fn_for(exec->simd, exec->variant, dtype);
    exec->simd->widen(partial, from, dtype, width);
    for (int64_t at = stride; at < count; at += stride) {
        int64_t lanes = PTO_MIN(width, count - at);
        fn(partial, partial,
           pto_as_lanes(exec->simd, from + pto_dtype_bytes(dtype, at), dtype, lanes, spare), lanes);
    }
}

static pto_lane fold_row(const pto_exec *exec, int64_t row)
{
    _Alignas(64) pto_lane partial[FOLD_LANES];
    const pto_tile *a = &exec->instr->tile[1];
    pto_lane_fn *fn = pto_lane_fn_for(exec->simd, exec->variant, a->dtype);
    int64_t width = PTO_MIN(a->valid_cols, FOLD_LANES);
    fold(exec, partial, width, pto_exec_at(exec, 1, row, 0), width, a->valid_cols);
    for (; width > 1; width -= width / 2)
        fn(partial, partial, partial + width - width / 2, width / 2);
    return partial[0];
}

static void fold_columns(const pto_exec *exec, pto_lane *partial, int64_t col, int64_t width)
{
    const pto_tile *a = &exec->instr->tile[1];
    fold(exec, partial, width, pto_exec_at(exec, 1, 0, col), PTO_MAX(a->pitch, width),
         (int64_t)(a->valid_rows - 1) * a->pitch + width);
}

pto_status pto_run_row_reduce(const pto_exec *exec)
{
    const pto_tile *a = &exec->instr->tile[1];
    pto_plane d = pto_exec_plane(exec, 0);
    for (int64_t row = 0; row < a->valid_rows; row++) {
        pto_lane result = fold_row(exec, row);
        exec->simd->narrow(pto_plane_at(&d, row, 0), &result, a->dtype, 1);
    }
    return PTO_OK;
}

pto_status pto_run_col_reduce(const pto_exec *exec)
{
    _Alignas(64) pto_lane partial[PTO_STRIP_LANES];
    const pto_tile *a = &exec->instr->tile[1];
    for (int64_t col = 0; col < a->valid_cols; col += PTO_STRIP_LANES) {
        int64_t width = PTO_MIN(a->valid_cols - col, PTO_STRIP_LANES);
        fold_columns(exec, partial, col, width);
        exec->simd->narrow(pto_exec_at(exec, 0, 0, col), partial, a->dtype, width);
    }
    return PTO_OK;
}

pto_status pto_run_pair_reduce(const pto_exec *exec)
{
    _Alignas(64) pto_lane odd[PTO_STRIP_LANES];
    const pto_tile *a = &exec->instr->tile[1];
    int64_t size = pto_dtype_bytes(a->dtype, 1), pairs = a->valid_cols / 2;
    pto_plane d = pto_exec_plane(exec, 0), evens = pto_exec_plane(exec, 1),
              strip = pto_strided_plane(odd, 0, size);
    evens.col.step_bytes *= 2;
    exec->simd->copy(&d, &evens, a->valid_rows, a->valid_cols - pairs, size);
    for (int64_t row = 0; row < a->valid_rows; row++) {
        for (int64_t col = 0; col < pairs; col += PTO_STRIP_LANES) {
            int64_t count = PTO_MIN(pairs - col, PTO_STRIP_LANES);
            pto_plane odds = pto_strided_plane(pto_exec_at(exec, 1, row, 2 * col + 1), 0, 2 * size);
            uint8_t *sums = pto_exec_at(exec, 0, row, col);
            exec->simd->copy(&strip, &odds, 1, count, size);
            pto_apply(exec->simd, exec->variant, a->dtype, sums, sums, odd, 1, false, count);
        }
    }
    return PTO_OK;
}

/* Marks which of `count` elements of a, from (row, col) on, are the `wanted` ones. */
static void mark_matches(const pto_exec *exec, uint8_t *bits, int64_t row, int64_t col,
                         const pto_lane *wanted, int64_t count)
{
    _Alignas(64) pto_lane spare[PTO_STRIP_LANES];
    pto_dtype dtype = exec->instr->tile[1].dtype;
    exec->simd->compare(
        bits, pto_as_lanes(exec->simd, pto_exec_at(exec, 1, row, col), dtype, count, spare), wanted,
        pto_dtype_is_float(dtype), PTO_CMP_SAME, count);
}

pto_status pto_run_row_arg(const pto_exec *exec)
{
    enum { WORD_BITS = 64 };
    _Alignas(64) pto_lane wanted[WORD_BITS];
    const pto_tile *a = &exec->instr->tile[1];
    pto_plane d = pto_exec_plane(exec, 0);
    for (int64_t row = 0; row < a->valid_rows; row++) {
        exec->simd->fill(wanted, (uint32_t)fold_row(exec, row).integer, sizeof *wanted, WORD_BITS);
        for (int64_t col = 0; col < a->valid_cols; col += WORD_BITS) {
            uint64_t bits = 0;
            mark_matches(exec, (uint8_t *)&bits, row, col, wanted,
                         PTO_MIN(a->valid_cols - col, WORD_BITS));
            if (bits) {
                pto_store_bits(PTO_INT32, pto_plane_at(&d, row, 0), 0,
                               (uint64_t)(col + __builtin_ctzll(bits)));
                break;
            }
        }
    }
    return PTO_OK;
}

pto_status pto_run_col_arg(const pto_exec *exec)
{
    _Alignas(64) pto_lane wanted[PTO_STRIP_LANES], number[PTO_STRIP_LANES];
    uint8_t bits[PTO_STRIP_LANES / 8];
    const pto_tile *a = &exec->instr->tile[1];
    for (int64_t col = 0; col < a->valid_cols; col += PTO_STRIP_LANES) {
        int64_t width = PTO_MIN(a->valid_cols - col, PTO_STRIP_LANES);
        pto_lane *d = (pto_lane *)pto_exec_at(exec, 0, 0, col);
        fold_columns(exec, wanted, col, width);
        for (int64_t row = a->valid_rows - 1; row >= 0; row--) {
            mark_matches(exec, bits, row, col, wanted, width);
            exec->simd->fill(number, (uint64_t)row, sizeof *number, width);
            exec->simd->select(d, bits, number, d, width);
        }
    }
    return PTO_OK;
}

/* Combines each row of `from` with the running result of the rows above it, in 32-bit lanes. */
static void scan_down(const pto_exec *exec, pto_plane to, pto_plane from, int64_t rows,
                      int64_t cols)
{
    enum { SIDE = 64 };
    _Alignas(64) pto_lane lanes[SIDE + 1][SIDE], packed[SIDE * SIDE];
    const pto_simd *simd = exec->simd;
    pto_dtype dtype = exec->instr->tile[1].dtype;
    pto_lane_fn *fn = pto_lane_fn_for(simd, exec->variant, dtype);
    int64_t size = pto_dtype_bytes(dtype, 1);
    pto_plane square = pto_strided_plane(packed, SIDE * size, size);
    for (int64_t col = 0; col < cols; col += SIDE) {
        for (int64_t row = 0; row < rows; row += SIDE) {
            int64_t height = PTO_MIN(rows - row, SIDE), width = PTO_MIN(cols - col, SIDE);
            pto_plane source = pto_plane_from(from, row, col),
                      result = pto_plane_from(to, row, col);
            simd->copy(&square, &source, height, width, size);
            for (int64_t i = 0; i < height; i++) {
                simd->widen(lanes[i + 1], pto_plane_at(&square, i, 0), dtype, width);
                if (row + i > 0)
                    fn(lanes[i + 1], lanes[i], lanes[i + 1], width);
                simd->narrow(pto_plane_at(&square, i, 0), lanes[i + 1], dtype, width);
            }
            memcpy(lanes[0], lanes[height], sizeof lanes[0]);
            simd->copy(&result, &square, height, width, size);
        }
    }
}

pto_status pto_run_col_scan(const pto_exec *exec)
{
    const pto_tile *d = &exec->instr->tile[0];
    scan_down(exec, pto_exec_plane(exec, 0), pto_exec_plane(exec, 1), d->valid_rows, d->valid_cols);
    return PTO_OK;
}

pto_status pto_run_row_scan(const pto_exec *exec)
{
    const pto_tile *d = &exec->instr->tile[0];
    scan_down(exec, pto_plane_transposed(pto_exec_plane(exec, 0)),
              pto_plane_transposed(pto_exec_plane(exec, 1)), d->valid_cols, d->valid_rows);
    return PTO_OK;
}
