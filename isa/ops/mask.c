/* Bit masks: making them by comparison and selecting by them. Also the triangular mask. */
#include "isa/ops/forms.h"

#include <string.h>

static const char *const comparisons[] = {"eq", "ne", "lt", "le", "gt", "ge", NULL};
static const char *const triangles[] = {"lower", "upper", NULL};

/* A mask has one bit for each element of the lead operand. */
static void cover_mask(pto_review *review, int mask)
{
    pto_rect *rect = &review->rect[mask];
    rect->cols = (int32_t)pto_ceil_div(rect->cols, pto_dtype_bits(review->instr->tile[mask].dtype));
}

static pto_status review_compare(pto_review *review)
{
    if (review->instr->tile[1].dtype == PTO_INT32 && review->instr->mode > PTO_CMP_NE)
        return pto_fault(review->error, PTO_KIND_UNSUPPORTED,
                         "the chip compares int32 only for eq and ne, not %s",
                         comparisons[review->instr->mode]);
    cover_mask(review, 0);
    return PTO_OK;
}

static pto_status review_select(pto_review *review)
{
    cover_mask(review, 1);
    return PTO_OK;
}

#define MASK(access) TYPED("mask", access, LEAD, PTO_DTYPES_BITWISE)
#define D VECTOR("d", WRITE, LEAD)
#define A VECTOR("a", READ, LEAD)
#define B VECTOR("b", READ, LEAD)
#define COMPARE .lead = 1, .modes = comparisons, .review = review_compare

const pto_form pto_form_compare = {ON_VECTOR(3, 3, ELEMENTWISE), COMPARE, .fields = PTO_HAS(MODE),
                                   .operand = {MASK(WRITE), A, B}};
const pto_form pto_form_compare_scalar = {ON_VECTOR(2, 2, ELEMENTWISE), COMPARE,
                                          .fields = PTO_HAS(MODE) | PTO_HAS(SCALAR),
                                          .operand = {MASK(WRITE), A}};
const pto_form pto_form_select = {ON_VECTOR(4, 5, ELEMENTWISE), .by_element = true,
                                  .review = review_select,
                                  .operand = {D, MASK(READ), A, B, SCRATCH}};
const pto_form pto_form_select_scalar = {ON_VECTOR(3, 4, ELEMENTWISE), .by_element = true,
                                         .review = review_select, .fields = PTO_HAS(SCALAR),
                                         .operand = {D, MASK(READ), A, SCRATCH}};
const pto_form pto_form_triangle = {ON_VECTOR(1, 1, ELEMENTWISE),
                                    .fields = PTO_HAS(MODE) | PTO_HAS(COL), .modes = triangles,
                                    .operand = {D}};

/* A strip of the last source, which is tile `tile`, or else the scalar that `spare` was filled
 * with. */
static const pto_lane *last_source(const pto_exec *exec, int tile, pto_dtype as, int64_t row,
                                   int64_t col, int64_t count, pto_lane *spare)
{
    if (pto_form_of(exec->instr)->fields & PTO_HAS(SCALAR))
        return spare;
    return pto_as_lanes(exec->simd, pto_exec_at(exec, tile, row, col), as, count, spare);
}

static void spread_scalar(const pto_exec *exec, const pto_tile *lead, pto_dtype as, pto_lane *lanes)
{
    if (!(pto_form_of(exec->instr)->fields & PTO_HAS(SCALAR)))
        return;
    pto_lane bits = {.integer = (int32_t)pto_scalar_to_bits(lead->dtype, exec->instr->scalar)};
    exec->simd->widen(lanes, &bits, as, 1);
    exec->simd->fill(lanes, (uint32_t)lanes[0].integer, sizeof *lanes,
                     PTO_MIN(lead->valid_cols, PTO_STRIP_LANES));
}

pto_status pto_run_compare(const pto_exec *exec)
{
    _Alignas(64) pto_lane spare_a[PTO_STRIP_LANES], spare_b[PTO_STRIP_LANES];
    const pto_tile *a = &exec->instr->tile[1];
    int64_t word_bytes = pto_dtype_bytes(exec->instr->tile[0].dtype, 1),
            used_bytes = pto_ceil_div(a->valid_cols, 8);
    spread_scalar(exec, a, a->dtype, spare_b);
    for (int64_t row = 0; row < a->valid_rows; row++) {
        uint8_t *bits = pto_exec_at(exec, 0, row, 0);
        for (int64_t col = 0; col < a->valid_cols; col += PTO_STRIP_LANES) {
            int64_t count = PTO_MIN(a->valid_cols - col, PTO_STRIP_LANES);
            exec->simd->compare(
                bits + col / 8,
                pto_as_lanes(exec->simd, pto_exec_at(exec, 1, row, col), a->dtype, count, spare_a),
                last_source(exec, 2, a->dtype, row, col, count, spare_b),
                pto_dtype_is_float(a->dtype), exec->instr->mode, count);
        }
        memset(bits + used_bytes, 0, (size_t)(-used_bytes & (word_bytes - 1)));
    }
    return PTO_OK;
}

pto_status pto_run_select(const pto_exec *exec)
{
    _Alignas(64) pto_lane spare_a[PTO_STRIP_LANES], spare_b[PTO_STRIP_LANES];
    const pto_tile *d = &exec->instr->tile[0];
    pto_dtype as = pto_dtype_bits(d->dtype) == 32 ? PTO_UINT32 : PTO_UINT16;
    spread_scalar(exec, d, as, spare_b);
    for (int64_t row = 0; row < d->valid_rows; row++) {
        for (int64_t col = 0; col < d->valid_cols; col += PTO_STRIP_LANES) {
            int64_t count = PTO_MIN(d->valid_cols - col, PTO_STRIP_LANES);
            void *to = pto_exec_at(exec, 0, row, col);
            exec->simd->select(
                as == PTO_UINT32 ? to : spare_a, pto_exec_at(exec, 1, row, 0) + col / 8,
                pto_as_lanes(exec->simd, pto_exec_at(exec, 2, row, col), as, count, spare_a),
                last_source(exec, 3, as, row, col, count, spare_b), count);
            if (as != PTO_UINT32)
                exec->simd->narrow(to, spare_a, as, count);
        }
    }
    return PTO_OK;
}

pto_status pto_run_triangle(const pto_exec *exec)
{
    const pto_tile *d = &exec->instr->tile[0];
    bool lower = exec->instr->mode == PTO_TRI_LOWER;
    int64_t size = pto_dtype_bytes(d->dtype, 1);
    uint64_t one = pto_convert(d->dtype, PTO_INT8, 1, PTO_ROUND_NONE, false);
    for (int64_t row = 0; row < d->valid_rows; row++) {
        int64_t left = PTO_MIN(PTO_MAX(row + exec->instr->col + lower, 0), d->valid_cols);
        exec->simd->fill(pto_exec_at(exec, 0, row, 0), lower ? one : 0, size, left);
        exec->simd->fill(pto_exec_at(exec, 0, row, left), lower ? 0 : one, size,
                         d->valid_cols - left);
    }
    return PTO_OK;
}
