/* Row and column reductions and scans. FP16 is combined in FP32 and rounded once. */
#include "isa/ops/forms.h"

#include <inttypes.h>
#include <math.h>

/* A row is folded into this many lanes, then pairwise: a fixed order, whatever the host. */
enum { FOLD_LANES = 256 };
/* Once rows are this short, a band of them is transposed and folded together. */
enum { SHORT_LANES = 32, BAND_ROWS = 64 };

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
    ON_VECTOR(2, 3, ROW_REDUCE), .lead = 1,
    .operand = {COLUMN("d", WRITE), VECTOR("a", READ, LEAD), SCRATCH}, .review = review_row_reduce};
const pto_form pto_form_col_reduce = {
    ON_VECTOR(2, 3, COL_REDUCE), .lead = 1,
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

/* Folds `width` groups of `group` lanes pairwise until at most `least` are left, and counts those.
 */
static int64_t halve(const pto_exec *exec, pto_lane *lanes, int64_t width, int64_t group,
                     int64_t least)
{
    pto_lane_fn *fn = pto_lane_fn_for(exec->simd, exec->variant, exec->instr->tile[1].dtype);
    for (; width > least; width -= width / 2)
        fn(lanes, lanes, lanes + (width - width / 2) * group, width / 2 * group);
    return width;
}

/* Leaves the results of `rows` rows from `first` on at the start of `turned`. */
static void fold_band(const pto_exec *exec, pto_lane turned[SHORT_LANES * BAND_ROWS], int64_t first,
                      int64_t rows)
{
    _Alignas(64) pto_lane partial[BAND_ROWS * SHORT_LANES + FOLD_LANES];
    const pto_tile *a = &exec->instr->tile[1];
    int64_t size = pto_dtype_bytes(a->dtype, 1), width = a->valid_cols;
    if (width <= SHORT_LANES) {
        pto_plane from = pto_plane_from(pto_exec_plane(exec, 1), first, 0),
                  to = pto_strided_plane(partial, size, rows * size);
        exec->simd->copy(&to, &from, rows, width, size);
        exec->simd->widen(turned, partial, a->dtype, rows * width);
    } else {
        for (int64_t row = 0; row < rows; row++) {
            pto_lane *lanes = partial + row * SHORT_LANES;
            width = PTO_MIN(a->valid_cols, FOLD_LANES);
            fold(exec, lanes, width, pto_exec_at(exec, 1, first + row, 0), width, a->valid_cols);
            width = halve(exec, lanes, width, 1, SHORT_LANES);
        }
        size = sizeof *partial;
        pto_plane from = pto_strided_plane(partial, SHORT_LANES * size, size),
                  to = pto_strided_plane(turned, size, rows * size);
        exec->simd->copy(&to, &from, rows, width, size);
    }
    halve(exec, turned, width, rows, 1);
}

static void put_column(const pto_exec *exec, int64_t first, int64_t rows, void *elements)
{
    int64_t size = pto_dtype_bytes(exec->instr->tile[0].dtype, 1);
    pto_plane to = pto_plane_from(pto_plane_transposed(pto_exec_plane(exec, 0)), 0, first),
              from = pto_strided_plane(elements, 0, size);
    exec->simd->copy(&to, &from, 1, rows, size);
}

static void fold_columns(const pto_exec *exec, pto_lane *partial, int64_t col, int64_t width)
{
    const pto_tile *a = &exec->instr->tile[1];
    fold(exec, partial, width, pto_exec_at(exec, 1, 0, col), PTO_MAX(a->pitch, width),
         (int64_t)(a->valid_rows - 1) * a->pitch + width);
}

pto_status pto_run_row_reduce(const pto_exec *exec)
{
    _Alignas(64) pto_lane results[SHORT_LANES * BAND_ROWS], narrowed[BAND_ROWS];
    const pto_tile *a = &exec->instr->tile[1];
    for (int64_t first = 0; first < a->valid_rows; first += BAND_ROWS) {
        int64_t rows = PTO_MIN(a->valid_rows - first, BAND_ROWS);
        fold_band(exec, results, first, rows);
        exec->simd->narrow(narrowed, results, a->dtype, rows);
        put_column(exec, first, rows, narrowed);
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

static int32_t find_in_row(const pto_exec *exec, int64_t row, pto_lane wanted)
{
    _Alignas(64) pto_lane spare[PTO_STRIP_LANES];
    const pto_tile *a = &exec->instr->tile[1];
    int64_t col = 0;
    for (int64_t end = 0; col == end && col < a->valid_cols;) {
        end = PTO_MIN(col + PTO_STRIP_LANES, a->valid_cols);
        col += exec->simd->find(
            pto_as_lanes(exec->simd, pto_exec_at(exec, 1, row, col), a->dtype, end - col, spare),
            wanted, pto_dtype_is_float(a->dtype), end - col);
    }
    return (int32_t)col;
}

pto_status pto_run_row_arg(const pto_exec *exec)
{
    _Alignas(64) pto_lane results[SHORT_LANES * BAND_ROWS];
    const pto_tile *a = &exec->instr->tile[1];
    for (int64_t first = 0; first < a->valid_rows; first += BAND_ROWS) {
        int64_t rows = PTO_MIN(a->valid_rows - first, BAND_ROWS);
        fold_band(exec, results, first, rows);
        for (int64_t row = 0; row < rows; row++)
            results[row].integer = find_in_row(exec, first + row, results[row]);
        put_column(exec, first, rows, results);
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

pto_status pto_run_col_scan(const pto_exec *exec)
{
    _Alignas(64) pto_lane running[PTO_STRIP_LANES], spare[PTO_STRIP_LANES];
    const pto_tile *d = &exec->instr->tile[0];
    const pto_simd *simd = exec->simd;
    pto_lane_fn *fn = pto_lane_fn_for(simd, exec->variant, d->dtype);
    for (int64_t col = 0; col < d->valid_cols; col += PTO_STRIP_LANES) {
        int64_t width = PTO_MIN(d->valid_cols - col, PTO_STRIP_LANES);
        for (int64_t row = 0; row < d->valid_rows; row++) {
            const uint8_t *from = pto_exec_at(exec, 1, row, col);
            if (row == 0)
                simd->widen(running, from, d->dtype, width);
            else
                fn(running, running, pto_as_lanes(simd, from, d->dtype, width, spare), width);
            simd->narrow(pto_exec_at(exec, 0, row, col), running, d->dtype, width);
        }
    }
    return PTO_OK;
}

/* Each step needs the one before, so no SIMD path can help. Returns the last result. */
PTO_INLINE pto_lane scan(pto_lane *to, const pto_lane *from, pto_lane start, int64_t count,
                         bool reals, bool adds)
{
    float real = start.real;
    uint32_t integer = (uint32_t)start.integer;
    for (int64_t i = 0; i < count; i++) {
        if (reals)
            to[i].real = real = adds ? real + from[i].real : real * from[i].real;
        else
            to[i].integer = (int32_t)(integer = adds ? integer + (uint32_t)from[i].integer
                                                     : integer * (uint32_t)from[i].integer);
    }
    /* Hosts differ in the NaN that they make, and once made it stays. */
    for (int64_t i = count - 1; reals && i >= 0 && isnan(to[i].real); i--)
        to[i].real = NAN;
    return to[count - 1];
}

pto_status pto_run_row_scan(const pto_exec *exec)
{
    _Alignas(64) pto_lane spare[PTO_STRIP_LANES];
    const pto_tile *d = &exec->instr->tile[0];
    bool reals = pto_dtype_is_float(d->dtype), adds = exec->variant == PTO_FN_ADD;
    for (int64_t row = 0; row < d->valid_rows; row++) {
        pto_lane last = reals ? (pto_lane){adds ? -0.0F : 1} : (pto_lane){.integer = !adds};
        for (int64_t col = 0; col < d->valid_cols; col += PTO_STRIP_LANES) {
            int64_t count = PTO_MIN(d->valid_cols - col, PTO_STRIP_LANES);
            const pto_lane *from =
                pto_as_lanes(exec->simd, pto_exec_at(exec, 1, row, col), d->dtype, count, spare);
            pto_lane *to = from == spare ? spare : (pto_lane *)pto_exec_at(exec, 0, row, col);
            last = reals ? (adds ? scan(to, from, last, count, true, true)
                                 : scan(to, from, last, count, true, false))
                         : scan(to, from, last, count, false, adds);
            if (to == spare)
                exec->simd->narrow(pto_exec_at(exec, 0, row, col), spare, d->dtype, count);
        }
    }
    return PTO_OK;
}
