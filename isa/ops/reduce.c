/* Row and column reductions. FP16 is combined in FP32 and rounded once. */
#include "isa/ops/forms.h"

#include <inttypes.h>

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
    int64_t repeat_bytes = review->limits->repeat_bytes;
    bool folds = pto_dtype_bytes(a->dtype, a->valid_cols) > repeat_bytes;
    return pto_review_scratch(review, 2, folds ? a->valid_rows * repeat_bytes : 0);
}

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

pto_status pto_run_row_reduce(const pto_exec *exec)
{
    _Alignas(64) pto_lane partial[FOLD_LANES];
    const pto_tile *a = &exec->instr->tile[1];
    pto_lane_fn *fn = pto_lane_fn_for(exec->simd, exec->variant, a->dtype);
    pto_plane d = pto_exec_plane(exec, 0);
    for (int64_t row = 0; row < a->valid_rows; row++) {
        int64_t width = PTO_MIN(a->valid_cols, FOLD_LANES);
        fold(exec, partial, width, pto_exec_at(exec, 1, row, 0), width, a->valid_cols);
        for (; width > 1; width -= width / 2)
            fn(partial, partial, partial + width - width / 2, width / 2);
        exec->simd->narrow(pto_plane_at(&d, row, 0), partial, a->dtype, 1);
    }
    return PTO_OK;
}

pto_status pto_run_col_reduce(const pto_exec *exec)
{
    _Alignas(64) pto_lane partial[PTO_STRIP_LANES];
    const pto_tile *a = &exec->instr->tile[1];
    for (int64_t col = 0; col < a->valid_cols; col += PTO_STRIP_LANES) {
        int64_t width = PTO_MIN(a->valid_cols - col, PTO_STRIP_LANES);
        fold(exec, partial, width, pto_exec_at(exec, 1, 0, col), a->pitch,
             (int64_t)(a->valid_rows - 1) * a->pitch + width);
        exec->simd->narrow(pto_exec_at(exec, 0, 0, col), partial, a->dtype, width);
    }
    return PTO_OK;
}
