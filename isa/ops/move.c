/* Copies inside a core. */
#include "isa/ops/forms.h"

/* The pipe that serves each path, by source and destination; S where there is no path. */
static const uint8_t path_pipes[PTO_BUFFER_COUNT][PTO_BUFFER_COUNT] = {
    [PTO_UB] = {[PTO_UB] = PTO_PIPE_V},
    [PTO_L1] = {[PTO_L0A] = PTO_PIPE_MTE1,
                [PTO_L0B] = PTO_PIPE_MTE1,
                [PTO_BT] = PTO_PIPE_MTE1,
                [PTO_FB] = PTO_PIPE_FIX},
    [PTO_L0C] = {[PTO_L1] = PTO_PIPE_FIX},
};

static pto_status review_path(pto_review *review)
{
    pto_instr *instr = review->instr;
    const pto_tile *d = &instr->tile[0], *a = &instr->tile[1];
    instr->pipe = path_pipes[a->buffer][d->buffer];
    if (instr->pipe == PTO_PIPE_S)
        return pto_fault(review->error, PTO_KIND_UNSUPPORTED, "the chip has no path from %s to %s",
                         pto_buffer_names[a->buffer], pto_buffer_names[d->buffer]);
    bool widens_bias = d->buffer == PTO_BT && a->dtype == PTO_FP16 && d->dtype == PTO_FP32;
    return pto_review_fixpipe(review, 1, widens_bias ? a->dtype : d->dtype);
}

static pto_status review_move(pto_review *review)
{
    const pto_tile *d = &review->instr->tile[0], *a = &review->instr->tile[1];
    review->rect[0] = review->rect[1] = (pto_rect){0, 0, PTO_MIN(d->valid_rows, a->valid_rows),
                                                   PTO_MIN(d->valid_cols, a->valid_cols)};
    return review_path(review);
}

/* Moves the rectangle of the larger tile to the instruction's offset. */
static pto_status review_offset(pto_review *review, int larger)
{
    const pto_instr *instr = review->instr;
    const pto_tile *tile = &instr->tile[larger];
    review->rect[larger].row = instr->row;
    review->rect[larger].col = instr->col;
    if (tile->layout != PTO_ND && tile->layout != PTO_DN) {
        int32_t along = 1 << pto_fractal_shift(tile);
        int32_t rows = tile->layout == PTO_ZN ? along : PTO_FRACTAL_ROWS,
                cols = tile->layout == PTO_ZN ? PTO_FRACTAL_ROWS : along;
        if (instr->row & (rows - 1) || instr->col & (cols - 1))
            return pto_fault(review->error, PTO_KIND_ALIGNMENT,
                             "offset (%d, %d) is not on the corner of a %d x %d fractal",
                             instr->row, instr->col, rows, cols);
    }
    return review_path(review);
}

static pto_status review_extract(pto_review *review)
{
    return review_offset(review, 1);
}

static pto_status review_insert(pto_review *review)
{
    return review_offset(review, 0);
}

static pto_status review_transpose(pto_review *review)
{
    review->rect[0] = (pto_rect){0, 0, review->rect[1].cols, review->rect[1].rows};
    return PTO_OK;
}

#define MOVE_FORM                                                                                \
    .min_tiles = 2, .max_tiles = 3, .cost_class = PTO_COST_MOVE,                                 \
    .operand = {                                                                                 \
        {"d", PTO_WRITE, PTO_COVER_LEAD, (uint8_t)~IN(L0C), ANY_LAYOUT, PTO_DTYPES_WHOLE_BYTES}, \
        {"a", PTO_READ, PTO_COVER_LEAD, IN(UB) | IN(L1) | IN(L0C), ANY_LAYOUT,                   \
         PTO_DTYPES_WHOLE_BYTES},                                                                \
        COLUMN_SCALES}
#define OFFSET_FIELDS (FIXPIPE_FIELDS | PTO_HAS(ROW) | PTO_HAS(COL))

const pto_form pto_form_move = {MOVE_FORM, .fields = FIXPIPE_FIELDS, .review = review_move};
const pto_form pto_form_extract = {MOVE_FORM, .fields = OFFSET_FIELDS, .review = review_extract};
const pto_form pto_form_insert = {MOVE_FORM, .lead = 1, .fields = OFFSET_FIELDS,
                                  .review = review_insert};
const pto_form pto_form_transpose = {
    ON_VECTOR(2, 3, ELEMENTWISE), .lead = 1,
    .operand = {VECTOR("d", WRITE, LEAD), VECTOR("a", READ, LEAD), SCRATCH},
    .review = review_transpose};

/* Row by row, for the paths that change the dtype: out of L0C, and FP16 into the bias table. */
static pto_status convert_rows(const pto_exec *exec, pto_plane to, pto_rect from)
{
    const pto_tile *d = &exec->instr->tile[0], *a = &exec->instr->tile[1];
    int64_t size = pto_dtype_bytes(d->dtype, 1);
    uint8_t *line = pto_workspace_get(exec->scratch, (size_t)(2 * size * from.cols));
    if (!line)
        return pto_out_of_memory(exec->error);
    pto_plane converted = pto_strided_plane(line, 0, size),
              gathered = pto_strided_plane(line + size * from.cols, 0, 2);
    for (int64_t row = 0; row < from.rows; row++) {
        if (a->buffer == PTO_L0C) {
            pto_fixpipe_row(exec, 1, from.row + row, from.col, from.cols, line, d->dtype);
        } else {
            pto_plane source = pto_plane_from(pto_exec_plane(exec, 1), from.row + row, from.col);
            exec->simd->copy(&gathered, &source, 1, from.cols, 2);
            exec->simd->widen((pto_lane *)line, gathered.base, a->dtype, from.cols);
        }
        pto_plane to_row = pto_plane_from(to, row, 0);
        exec->simd->copy(&to_row, &converted, 1, from.cols, size);
    }
    return PTO_OK;
}

pto_status pto_run_move(const pto_exec *exec)
{
    const pto_instr *instr = exec->instr;
    const pto_tile *d = &instr->tile[0], *a = &instr->tile[1];
    pto_plane to = pto_exec_plane(exec, 0);
    pto_rect from = {0, 0, PTO_MIN(d->valid_rows, a->valid_rows),
                     PTO_MIN(d->valid_cols, a->valid_cols)};
    if (instr->op == PTO_TEXTRACT) {
        from = (pto_rect){instr->row, instr->col, d->valid_rows, d->valid_cols};
    } else if (instr->op == PTO_TINSERT) {
        from = pto_valid_rect(a);
        to = pto_plane_from(to, instr->row, instr->col);
    }
    if (a->buffer == PTO_L0C || pto_dtype_bits(a->dtype) != pto_dtype_bits(d->dtype))
        return convert_rows(exec, to, from);
    pto_plane source = pto_plane_from(pto_exec_plane(exec, 1), from.row, from.col);
    exec->simd->copy(&to, &source, from.rows, from.cols, pto_dtype_bytes(d->dtype, 1));
    return PTO_OK;
}

pto_status pto_run_transpose(const pto_exec *exec)
{
    const pto_tile *a = &exec->instr->tile[1];
    pto_plane to = pto_plane_transposed(pto_exec_plane(exec, 0)), from = pto_exec_plane(exec, 1);
    exec->simd->copy(&to, &from, a->valid_rows, a->valid_cols, pto_dtype_bytes(a->dtype, 1));
    return PTO_OK;
}
