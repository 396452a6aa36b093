/* Padding, joining and splitting rows in UB. */
#include "isa/ops/forms.h"

#include <string.h>

static pto_status review_fill_pad(pto_review *review)
{
    const pto_tile *tile = review->instr->tile;
    review->rect[0].cols = tile[0].cols;
    review->rect[1] = pto_within_valid(review->rect[0], &tile[1]);
    return PTO_OK;
}

static pto_status review_concat(pto_review *review)
{
    const pto_tile *tile = review->instr->tile;
    if (tile[0].valid_cols == 0)
        return PTO_OK;
    review->rect[0].cols = tile[1].valid_cols + tile[2].valid_cols;
    review->rect[1].cols = tile[1].valid_cols;
    review->rect[2].cols = tile[2].valid_cols;
    return PTO_OK;
}

#define D VECTOR("d", WRITE, LEAD)
#define A VECTOR("a", READ, LEAD)
#define B VECTOR("b", READ, LEAD)

const pto_form pto_form_fill_pad = {ON_VECTOR(2, 2, ELEMENTWISE), .fields = PTO_HAS(SCALAR),
                                    .review = review_fill_pad, .operand = {D, A}};
const pto_form pto_form_concat = {ON_VECTOR(3, 3, ELEMENTWISE), .review = review_concat,
                                  .operand = {D, A, B}};
const pto_form pto_form_zip = {ON_VECTOR(4, 4, ELEMENTWISE),
                               .operand = {D, VECTOR("e", WRITE, LEAD), A, B}};

pto_status pto_run_fill_pad(const pto_exec *exec)
{
    const pto_tile *d = &exec->instr->tile[0], *a = &exec->instr->tile[1];
    int64_t size = pto_dtype_bytes(d->dtype, 1);
    uint64_t bits = d->pad ? pto_pad_bits(d) : pto_scalar_to_bits(d->dtype, exec->instr->scalar);
    for (int64_t row = 0; row < d->valid_rows; row++) {
        int64_t kept = row < a->valid_rows ? PTO_MIN(a->valid_cols, d->cols) : 0;
        if (kept)
            memcpy(pto_exec_at(exec, 0, row, 0), pto_exec_at(exec, 1, row, 0),
                   (size_t)(kept * size));
        exec->simd->fill(pto_exec_at(exec, 0, row, kept), bits, size, d->cols - kept);
    }
    return PTO_OK;
}

pto_status pto_run_concat(const pto_exec *exec)
{
    const pto_tile *tile = exec->instr->tile;
    for (int source = 1; source <= 2; source++) {
        pto_plane to = pto_plane_from(pto_exec_plane(exec, 0), 0,
                                      source == 2 ? tile[1].valid_cols : 0),
                  from = pto_exec_plane(exec, source);
        exec->simd->copy(&to, &from, tile[0].valid_rows, tile[source].valid_cols,
                         pto_dtype_bytes(tile[0].dtype, 1));
    }
    return PTO_OK;
}

/* Two tiles side by side hold the columns of two others alternately. `variant` is 1 to split. */
pto_status pto_run_zip(const pto_exec *exec)
{
    const pto_tile *d = &exec->instr->tile[0];
    bool splits = exec->variant;
    int64_t size = pto_dtype_bytes(d->dtype, 1), cols = d->valid_cols;
    for (int half = 0; half < 2; half++) {
        for (int parity = 0; parity < 2; parity++) {
            int64_t first = (half * cols + parity) % 2;
            pto_plane zipped = pto_exec_plane(exec, 2 * splits + half);
            pto_plane plain = pto_plane_from(pto_exec_plane(exec, 2 * !splits + parity), 0,
                                             (half * cols + first) / 2);
            zipped.base += first * size;
            zipped.col.step_bytes *= 2;
            exec->simd->copy(splits ? &plain : &zipped, splits ? &zipped : &plain, d->valid_rows,
                             pto_ceil_div(cols - first, 2), size);
        }
    }
    return PTO_OK;
}
