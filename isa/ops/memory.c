/* Transfers between tiles and global memory. */
#include "isa/ops/forms.h"

#include <inttypes.h>
#include <string.h>

enum {
    PREFETCH_ROWS = 8,
    ATOMIC_DTYPES = PTO_DTYPES_ARITHMETIC | PTO_BIT(PTO_BF16) | PTO_BIT(PTO_INT8),
    INDEX_DTYPES =
        PTO_BIT(PTO_INT16) | PTO_BIT(PTO_INT32) | PTO_BIT(PTO_UINT32) | PTO_BIT(PTO_INT64),
};

/* A burst is contiguous on both sides, so the window must run the way the tile does. */
static pto_status review_direction(const pto_review *review)
{
    const pto_window *window = review->instr->window;
    const pto_tile *tile = &review->instr->tile[0];
    int along = window->rank - 1 - pto_is_column_major(tile->layout);
    if (along >= 0 && window->size[along] > 1 && window->stride[along] != 1)
        return pto_fault(review->error, PTO_KIND_UNSUPPORTED,
                         "a tile in layout %s needs a window whose %s are contiguous, but their "
                         "stride is %" PRId64,
                         pto_layout_names[tile->layout],
                         pto_is_column_major(tile->layout) ? "columns" : "rows",
                         window->stride[along]);
    if (pto_dtype_bits(tile->dtype) == 4 && tile->layout != PTO_ND)
        return pto_fault(review->error, PTO_KIND_UNSUPPORTED, "%s moves only in layout ND",
                         pto_dtype_name(tile->dtype));
    return PTO_OK;
}

static pto_status review_sizes(const pto_review *review)
{
    const pto_instr *instr = review->instr;
    const pto_tile *tile = &instr->tile[0];
    bool tile_empty = tile->valid_rows == 0 || tile->valid_cols == 0;
    int64_t rows = pto_is_indexed(instr) ? tile->valid_rows : pto_window_rows(instr->window),
            cols = pto_window_cols(instr->window);
    if (!(tile_empty && instr->box->run_bytes == 0) &&
        (rows != tile->valid_rows || cols != tile->valid_cols))
        return pto_fault(review->error, PTO_KIND_SHAPE,
                         "the window is %" PRId64 " x %" PRId64
                         ", but the tile's valid region is %d x %d",
                         rows, cols, tile->valid_rows, tile->valid_cols);
    return tile_empty ? PTO_OK : review_direction(review);
}

/* Elements that a padded load adds to each burst, to fill its last block. */
static int32_t padding_elements(const pto_tile *tile)
{
    if (tile->pad == PTO_PAD_NONE || tile->buffer != PTO_UB ||
        !(PTO_DTYPES_WHOLE_BYTES & PTO_BIT(tile->dtype)))
        return 0;
    int32_t valid = tile->layout == PTO_DN ? tile->valid_rows : tile->valid_cols;
    int32_t stored = tile->layout == PTO_DN ? tile->rows : tile->cols;
    return PTO_MIN(-valid & ((1 << pto_fractal_shift(tile)) - 1), stored - valid);
}

static pto_status review_load(pto_review *review)
{
    const pto_instr *instr = review->instr;
    const pto_tile *d = &instr->tile[0];
    PTO_TRY(review_sizes(review));
    if (pto_dtype_bits(d->dtype) != pto_dtype_bits(instr->window->dtype))
        return pto_fault(review->error, PTO_KIND_UNSUPPORTED, "a load cannot convert %s to %s",
                         pto_dtype_name(instr->window->dtype), pto_dtype_name(d->dtype));
    if (d->buffer == PTO_L1 && d->layout <= PTO_DN && instr->box->rank > 0) {
        int64_t gap_blocks =
            (instr->box->axis[0].stride_bytes - instr->box->run_bytes) / PTO_BLOCK_BYTES;
        if (gap_blocks > review->limits->max_l1_gap_blocks)
            return pto_fault(review->error, PTO_KIND_FIELD,
                             "the gap between bursts is %" PRId64
                             " blocks; the field holds at most %u",
                             gap_blocks, review->limits->max_l1_gap_blocks);
    }
    if (!pto_is_indexed(instr))
        *(d->layout == PTO_DN ? &review->rect[0].rows : &review->rect[0].cols) +=
            padding_elements(d);
    return PTO_OK;
}

static pto_status review_atomic(const pto_review *review)
{
    pto_dtype dtype = review->instr->window->dtype;
    if (review->instr->atomic == PTO_ATOMIC_REPLACE && !pto_is_indexed(review->instr))
        return pto_fault(review->error, PTO_KIND_FIELD, "only MSCATTER takes atomic=replace");
    if (pto_updates_memory(review->instr) && !(ATOMIC_DTYPES & PTO_BIT(dtype)))
        return pto_fault(review->error, PTO_KIND_UNSUPPORTED, "the chip has no atomic stores of %s",
                         pto_dtype_name(dtype));
    return PTO_OK;
}

static pto_status review_store(pto_review *review)
{
    PTO_TRY(review_sizes(review));
    PTO_TRY(review_atomic(review));
    return pto_review_fixpipe(review, 0, review->instr->window->dtype);
}

static pto_status review_indexed(pto_review *review)
{
    const pto_instr *instr = review->instr;
    const pto_tile *index = &instr->tile[1];
    int32_t rows = instr->tile[0].valid_rows;
    if (instr->window->rank != 2 || (int64_t)index->valid_rows * index->valid_cols != rows ||
        instr->list_count != (uint32_t)rows)
        return pto_fault(review->error, PTO_KIND_SHAPE,
                         "it needs a window of rank 2, and one index for each of its %d rows",
                         rows);
    for (int32_t i = 0; i < rows; i++)
        if (instr->list[i] < 0 || instr->list[i] >= instr->window->size[0])
            return pto_fault(review->error, PTO_KIND_BOUNDS,
                             "index %d is %" PRId64 ", but the table has rows 0 to %" PRId64, i,
                             instr->list[i], instr->window->size[0] - 1);
    PTO_TRY(review_atomic(review));
    return review_load(review);
}

#define TRANSFER(access, on_pipe) \
    .window_access = PTO_##access, .pipe = PTO_PIPE_##on_pipe, .cost_class = PTO_COST_GLOBAL
#define INDEXED .min_tiles = 2, .max_tiles = 2, .asks = true, .review = review_indexed
#define ROW_NUMBERS {"index", PTO_READ, PTO_COVER_VALID, IN(UB), AS(ND) | AS(DN), INDEX_DTYPES}

const pto_form pto_form_load = {
    TRANSFER(READ, MTE2),
    .min_tiles = 1,
    .max_tiles = 1,
    .fields = PTO_HAS(L2_BYPASS),
    .operand = {{"d", PTO_WRITE, PTO_COVER_LEAD, IN(UB) | IN(L1), ANY_LAYOUT & ~AS(ZZ), 0}},
    .review = review_load};
const pto_form pto_form_store = {
    TRANSFER(WRITE, MTE3),
    .min_tiles = 1,
    .max_tiles = 2,
    .fields = FIXPIPE_FIELDS | PTO_HAS(ATOMIC) | PTO_HAS(L2_BYPASS),
    .operand = {{"a", PTO_READ, PTO_COVER_LEAD, IN(UB) | IN(L1) | IN(L0C), ANY_LAYOUT & ~AS(ZZ), 0},
                COLUMN_SCALES},
    .review = review_store};
const pto_form pto_form_gather_rows = {TRANSFER(READ, MTE2), INDEXED,
                                       .fields = PTO_HAS(LIST) | PTO_HAS(L2_BYPASS),
                                       .operand = {VECTOR("d", WRITE, LEAD), ROW_NUMBERS}};
const pto_form pto_form_scatter_rows = {
    TRANSFER(WRITE, MTE3), INDEXED, .fields = PTO_HAS(LIST) | PTO_HAS(L2_BYPASS) | PTO_HAS(ATOMIC),
    .operand = {VECTOR("a", READ, LEAD), ROW_NUMBERS}};

/* A window is a stack of matrices, each over its last axis and one other. */
static pto_plane window_plane(const pto_exec *exec, int64_t row, int down)
{
    const pto_window *window = exec->instr->window;
    int64_t offset = 0, last = window->rank - 1;
    for (int64_t axis = last - 1; axis >= 0 && row > 0; row /= window->size[axis--])
        offset += window->size[axis] > 1 ? row % window->size[axis] * window->stride[axis] : 0;
    int64_t row_step = down >= 0 && window->size[down] > 1 ? window->stride[down] : 1;
    int64_t col_step = window->size[last] > 1 ? window->stride[last] : 1;
    return pto_strided_plane(exec->global + pto_dtype_bytes(window->dtype, offset),
                             pto_dtype_bytes(window->dtype, row_step),
                             pto_dtype_bytes(window->dtype, col_step));
}

/* The innermost axis but the last, or if that is short and the tile's rows can be strided, the
 * longest. */
static int row_axis(const pto_window *window, const pto_tile *tile)
{
    int down = window->rank - 2;
    for (int axis = down - 1; axis >= 0; axis--)
        if (window->size[down] < (tile->layout == PTO_ND ? PTO_FRACTAL_ROWS : 2) &&
            window->size[axis] > window->size[down])
            down = axis;
    return down;
}

static void copy_window(const pto_exec *exec, bool to_tile)
{
    const pto_tile *tile = &exec->instr->tile[0];
    const pto_window *window = exec->instr->window;
    int down = row_axis(window, tile);
    int64_t size = pto_dtype_bytes(tile->dtype, 1), cols = tile->valid_cols,
            rows = down < 0 ? 1 : window->size[down], interleaved = 1;
    if (pto_dtype_bits(tile->dtype) == 4)
        cols = pto_dtype_bytes(tile->dtype, cols);
    for (int axis = down + 1; axis < window->rank - 1; axis++)
        interleaved *= window->size[axis];
    for (int64_t first = 0; first < tile->valid_rows; first += rows * interleaved) {
        for (int64_t row = first; row < first + interleaved; row++) {
            pto_plane on_chip = pto_plane_from(pto_exec_plane(exec, 0), row, 0),
                      global = window_plane(exec, row, down);
            if (interleaved > 1)
                on_chip = pto_strided_plane(pto_plane_at(&on_chip, 0, 0),
                                            on_chip.row.step_bytes * interleaved, size);
            exec->simd->copy(to_tile ? &on_chip : &global, to_tile ? &global : &on_chip, rows, cols,
                             size);
        }
    }
}

/* Fills the rest of each burst's last block: with the pad value in UB, with zeros in fractals. */
static void pad_bursts(const pto_exec *exec)
{
    const pto_tile *d = &exec->instr->tile[0];
    pto_tile upright = pto_is_column_major(d->layout) ? pto_transposed(*d) : *d;
    int64_t count = upright.layout == PTO_NZ
                        ? -upright.valid_cols & ((1 << pto_fractal_shift(d)) - 1)
                        : padding_elements(d);
    if (count == 0)
        return;
    pto_plane plane = pto_tile_plane(&upright, exec->data[0]);
    uint64_t bits = upright.layout == PTO_NZ ? 0 : pto_pad_bits(d);
    for (int64_t row = 0; row < upright.valid_rows; row++)
        exec->simd->fill(pto_plane_at(&plane, row, upright.valid_cols), bits,
                         pto_dtype_bytes(d->dtype, 1), count);
}

pto_status pto_run_load(const pto_exec *exec)
{
    copy_window(exec, true);
    pad_bursts(exec);
    return PTO_OK;
}

static void store_run(const pto_exec *exec, void *to, const void *from, int64_t count)
{
    static const pto_fn updates[] = {[PTO_ATOMIC_ADD] = PTO_FN_ADD,
                                     [PTO_ATOMIC_MAX] = PTO_FN_MAX,
                                     [PTO_ATOMIC_MIN] = PTO_FN_MIN};
    pto_dtype dtype = exec->instr->window->dtype;
    if (pto_updates_memory(exec->instr))
        pto_apply(exec->simd, updates[exec->instr->atomic], dtype, to, to, from, 1, false, count);
    else
        memcpy(to, from, (size_t)pto_dtype_bytes(dtype, count));
}

pto_status pto_run_store(const pto_exec *exec)
{
    const pto_instr *instr = exec->instr;
    const pto_tile *a = &instr->tile[0];
    if (a->buffer != PTO_L0C && !instr->atomic) {
        copy_window(exec, false);
        return PTO_OK;
    }
    int64_t size = pto_dtype_bytes(instr->window->dtype, 1);
    uint8_t *line = pto_workspace_get(exec->scratch, (size_t)(size * a->valid_cols));
    if (!line)
        return pto_out_of_memory(exec->error);
    pto_plane staged = pto_strided_plane(line, 0, size);
    for (int64_t row = 0; row < a->valid_rows; row++) {
        pto_plane to = window_plane(exec, row, -1),
                  from = pto_plane_from(pto_exec_plane(exec, 0), row, 0);
        if (a->buffer == PTO_L0C)
            pto_fixpipe_row(exec, 0, row, 0, a->valid_cols, line, instr->window->dtype);
        else
            exec->simd->copy(&staged, &from, 1, a->valid_cols, size);
        int64_t run = to.col.step_bytes == size ? a->valid_cols : 1;
        for (int64_t col = 0; col < a->valid_cols; col += run)
            store_run(exec, pto_plane_at(&to, 0, col), line + col * size, run);
    }
    return PTO_OK;
}

pto_status pto_run_indexed_rows(const pto_exec *exec)
{
    const pto_instr *instr = exec->instr;
    const pto_tile *index = &instr->tile[1];
    const pto_window *table = instr->window;
    int64_t pitch_bytes = table->size[0] > 1 ? pto_dtype_bytes(table->dtype, table->stride[0]) : 0;
    pto_plane numbers = pto_exec_plane(exec, 1);
    for (uint32_t i = 0; i < instr->list_count; i++) {
        if (i + PREFETCH_ROWS < instr->list_count)
            __builtin_prefetch(exec->global + instr->list[i + PREFETCH_ROWS] * pitch_bytes);
        const uint8_t *entry = pto_plane_at(&numbers, i / (uint32_t)index->valid_cols,
                                            i % (uint32_t)index->valid_cols);
        int64_t number =
            pto_scalar_from_bits(index->dtype, pto_load_bits(index->dtype, entry, 0)).integer;
        if (number != instr->list[i])
            return pto_fail(exec->error, PTO_BAD_INPUT,
                            "index %" PRIu32 " is %" PRId64 " with this data, but was %" PRId64
                            " when the instruction was recorded; a trace replays only on data that "
                            "takes the same path",
                            i, number, instr->list[i]);
        uint8_t *global = exec->global + number * pitch_bytes,
                *on_chip = pto_exec_at(exec, 0, i, 0);
        if (instr->op == PTO_MGATHER)
            memcpy(on_chip, global, (size_t)pto_dtype_bytes(table->dtype, table->size[1]));
        else
            store_run(exec, global, on_chip, instr->tile[0].valid_cols);
    }
    return PTO_OK;
}
