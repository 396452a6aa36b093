/* Vector arithmetic, conversion and broadcasts. */
#include "isa/ops/forms.h"

#include <string.h>

#define VECTOR_FORM(tiles, cost) \
    .min_tiles = (tiles), .pipe = PTO_PIPE_V, .cost_class = PTO_COST_##cost, .by_element = true
#define D VECTOR("d", WRITE, LEAD)
#define A VECTOR("a", READ, LEAD)

static pto_status review_with_column(pto_review *review)
{
    const pto_tile *b = &review->instr->tile[2];
    if (pto_is_spread(b))
        review->rect[2].cols = PTO_MIN(b->valid_cols, review->rect[0].cols);
    return PTO_OK;
}

const pto_form pto_form_unary = {VECTOR_FORM(2, ELEMENTWISE), .max_tiles = 3,
                                 .operand = {D, A, SCRATCH}};
const pto_form pto_form_with_scalar = {VECTOR_FORM(2, ELEMENTWISE), .max_tiles = 3,
                                       .fields = PTO_HAS(SCALAR) | PTO_HAS(REVERSED),
                                       .operand = {D, A, SCRATCH}};
const pto_form pto_form_binary = {VECTOR_FORM(3, ELEMENTWISE), .max_tiles = 4,
                                  .operand = {D, A, VECTOR("b", READ, LEAD), SCRATCH}};
const pto_form pto_form_with_row = {VECTOR_FORM(3, ELEMENTWISE), .max_tiles = 4,
                                    .operand = {D, A, VECTOR("b", READ, LEAD_ROW), SCRATCH}};
const pto_form pto_form_with_column = {VECTOR_FORM(3, ROW_BROADCAST), .max_tiles = 4,
                                       .review = review_with_column,
                                       .operand = {D, A, COLUMN("b", READ), SCRATCH}};
const pto_form pto_form_fill = {VECTOR_FORM(1, ELEMENTWISE), .max_tiles = 1,
                                .fields = PTO_HAS(SCALAR), .operand = {D}};
const pto_form pto_form_row_expand = {VECTOR_FORM(2, ROW_BROADCAST), .max_tiles = 2,
                                      .operand = {D, COLUMN("a", READ)}};
const pto_form pto_form_col_expand = {VECTOR_FORM(2, ELEMENTWISE), .max_tiles = 2,
                                      .operand = {D, VECTOR("a", READ, LEAD_ROW)}};
const pto_form pto_form_convert = {
    VECTOR_FORM(2, CONVERT), .max_tiles = 3, .fields = PTO_HAS(ROUND) | PTO_HAS(SATURATE),
    .operand = {D, {"a", PTO_READ, PTO_COVER_LEAD, IN(UB), AS(ND), PTO_DTYPES_ENCODED}, SCRATCH}};

/* The destination's valid region, as one long row if no operand has gaps or broadcasts. */
static pto_rect rows_to_visit(const pto_instr *instr)
{
    const pto_form *form = pto_form_of(instr);
    pto_rect rect = pto_valid_rect(&instr->tile[0]);
    for (int i = 0; i < instr->tile_count && form->operand[i].access != PTO_CLOBBER; i++)
        if (form->operand[i].cover != PTO_COVER_LEAD || instr->tile[i].pitch != rect.cols)
            return rect;
    return (pto_rect){0, 0, 1, rect.rows * rect.cols};
}

/* Where a source's values for row `row` begin, and whether they advance along it. */
static const uint8_t *source_row(const pto_exec *exec, int tile, int64_t row, int *step)
{
    pto_cover cover = pto_form_of(exec->instr)->operand[tile].cover;
    pto_plane plane = pto_exec_plane(exec, tile);
    *step = cover != PTO_COVER_LEAD_COLUMN;
    return pto_plane_at(&plane, cover == PTO_COVER_LEAD_ROW ? 0 : row, 0);
}

/* Many short rows are packed together a band at a time, as a call for each would cost far more. */
enum { SHORT_COLS = 24, MANY_ROWS = 8 };

typedef struct {
    _Alignas(64) uint64_t bytes[PTO_STRIP_LANES];
} band_room;

static bool suits_bands(pto_rect rect)
{
    return rect.cols <= SHORT_COLS && rect.rows >= MANY_ROWS;
}

/* The band of `rect` from row `row` on. */
static pto_rect band_at(pto_rect rect, int32_t row)
{
    return (pto_rect){row, 0, PTO_MIN(rect.rows - row, PTO_STRIP_LANES / rect.cols), rect.cols};
}

/* Tile 0 is written from `room`, and the others are read into it. */
static void *move_band(const pto_exec *exec, int tile, pto_rect band, band_room *room)
{
    pto_cover cover = pto_form_of(exec->instr)->operand[tile].cover;
    int64_t size = pto_dtype_bytes(exec->instr->tile[tile].dtype, 1);
    pto_plane plane = pto_exec_plane(exec, tile),
              packed = pto_strided_plane(room, band.cols * size, size);
    plane.row.step_bytes = cover == PTO_COVER_LEAD_ROW ? 0 : plane.row.step_bytes;
    plane.col.step_bytes = cover == PTO_COVER_LEAD_COLUMN ? 0 : plane.col.step_bytes;
    plane = pto_plane_from(plane, band.row, 0);
    exec->simd->copy(tile ? &packed : &plane, tile ? &plane : &packed, band.rows, band.cols, size);
    return room;
}

static void apply_by_bands(const pto_exec *exec, pto_rect rect, const uint64_t *scalar)
{
    const pto_instr *instr = exec->instr;
    int last = pto_form_of(instr)->min_tiles - 1;
    band_room a, other;
    for (pto_rect band = band_at(rect, 0); band.rows; band = band_at(rect, band.row + band.rows)) {
        move_band(exec, 1, band, &a);
        const void *b = scalar      ? scalar
                        : last == 1 ? (void *)&a
                                    : move_band(exec, last, band, &other);
        pto_apply(exec->simd, exec->variant, instr->tile[0].dtype, &a, &a, b, !scalar,
                  instr->reversed, (int64_t)band.rows * band.cols);
        move_band(exec, 0, band, &a);
    }
}

static void convert_by_bands(const pto_exec *exec, pto_rect rect)
{
    const pto_instr *instr = exec->instr;
    band_room to, from;
    for (pto_rect band = band_at(rect, 0); band.rows; band = band_at(rect, band.row + band.rows)) {
        exec->simd->convert(&to, instr->tile[0].dtype, move_band(exec, 1, band, &from),
                            instr->tile[1].dtype, (int64_t)band.rows * band.cols, instr->round,
                            instr->saturate);
        move_band(exec, 0, band, &to);
    }
}

static void apply_with_blocks(const pto_exec *exec)
{
    _Alignas(64) uint8_t repeated[PTO_STRIP_LANES];
    const pto_tile *d = &exec->instr->tile[0];
    int64_t size = pto_dtype_bytes(d->dtype, 1),
            strip = PTO_MIN(d->valid_cols, PTO_STRIP_LANES / size);
    for (int64_t row = 0; row < d->valid_rows; row++) {
        for (int64_t at = 0; at < strip * size; at += PTO_BLOCK_BYTES)
            memcpy(repeated + at, pto_exec_at(exec, 2, row, 0),
                   (size_t)PTO_MIN(strip * size, PTO_BLOCK_BYTES));
        for (int64_t col = 0; col < d->valid_cols; col += strip)
            pto_apply(exec->simd, exec->variant, d->dtype, pto_exec_at(exec, 0, row, col),
                      pto_exec_at(exec, 1, row, col), repeated, 1, false,
                      PTO_MIN(strip, d->valid_cols - col));
    }
}

pto_status pto_run_elementwise(const pto_exec *exec)
{
    const pto_instr *instr = exec->instr;
    const pto_form *form = pto_form_of(instr);
    pto_dtype dtype = instr->tile[0].dtype;
    if (form == &pto_form_with_column && pto_is_spread(&instr->tile[2])) {
        apply_with_blocks(exec);
        return PTO_OK;
    }
    bool has_scalar = form->fields & PTO_HAS(SCALAR);
    uint64_t scalar_bits = has_scalar ? pto_scalar_to_bits(dtype, instr->scalar) : 0;
    pto_rect rect = rows_to_visit(instr);
    if (suits_bands(rect)) {
        apply_by_bands(exec, rect, has_scalar ? &scalar_bits : NULL);
        return PTO_OK;
    }
    for (int64_t row = 0; row < rect.rows; row++) {
        int b_step = 0;
        const void *b = has_scalar ? (const void *)&scalar_bits
                                   : source_row(exec, form->min_tiles - 1, row, &b_step);
        pto_apply(exec->simd, exec->variant, dtype, pto_exec_at(exec, 0, row, 0),
                  pto_exec_at(exec, 1, row, 0), b, b_step, instr->reversed, rect.cols);
    }
    return PTO_OK;
}

pto_status pto_run_broadcast(const pto_exec *exec)
{
    const pto_instr *instr = exec->instr;
    pto_dtype dtype = instr->tile[0].dtype;
    int64_t size = pto_dtype_bytes(dtype, 1);
    uint64_t bits = instr->tile_count == 1 ? pto_scalar_to_bits(dtype, instr->scalar) : 0;
    pto_rect rect = rows_to_visit(instr);
    for (int64_t row = 0; row < rect.rows; row++) {
        int step = 0;
        const void *from =
            instr->tile_count == 1 ? (const void *)&bits : source_row(exec, 1, row, &step);
        if (step)
            memcpy(pto_exec_at(exec, 0, row, 0), from, (size_t)(rect.cols * size));
        else
            exec->simd->fill(pto_exec_at(exec, 0, row, 0), pto_load_bits(dtype, from, 0), size,
                             rect.cols);
    }
    return PTO_OK;
}

pto_status pto_run_convert(const pto_exec *exec)
{
    const pto_instr *instr = exec->instr;
    pto_rect rect = rows_to_visit(instr);
    uint32_t dtypes = PTO_BIT(instr->tile[0].dtype) | PTO_BIT(instr->tile[1].dtype);
    if (suits_bands(rect) && !(dtypes & PTO_DTYPES_4_BIT)) {
        convert_by_bands(exec, rect);
        return PTO_OK;
    }
    for (int64_t row = 0; row < rect.rows; row++)
        exec->simd->convert(pto_exec_at(exec, 0, row, 0), instr->tile[0].dtype,
                            pto_exec_at(exec, 1, row, 0), instr->tile[1].dtype, rect.cols,
                            instr->round, instr->saturate);
    return PTO_OK;
}
