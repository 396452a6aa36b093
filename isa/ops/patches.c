/* Convolution patches. The image is a tile with a row for each pixel and a column for each channel.
 * The patch matrix has a row for each place of the kernel, and its columns run over blocks of
 * channels, then the kernel's rows, then its columns, then the channels of a block. */
#include "isa/patches.h"

#include "isa/ops/forms.h"

#include <inttypes.h>
#include <string.h>

enum { DOWN = PTO_PATCH_DOWN, ACROSS = PTO_PATCH_ACROSS };

static pto_status review_geometry(const pto_review *review)
{
    static const struct {
        const char *name;
        int64_t least, most;
    } pairs[] = {
        {"image size", 1, INT16_MAX}, {"kernel size", 1, UINT8_MAX}, {"stride", 1, 63},
        {"dilation", 1, UINT8_MAX},   {"padding", 0, UINT8_MAX},     {"padding", 0, UINT8_MAX}};
    const pto_instr *instr = review->instr;
    if (instr->list_count != PTO_PATCH_ENTRIES)
        return pto_fault(review->error, PTO_KIND_SHAPE,
                         "its list must hold six pairs: image size, kernel size, stride, dilation, "
                         "padding before and padding after");
    for (int i = 0; i < PTO_PATCH_ENTRIES; i++)
        if (instr->list[i] < pairs[i / 2].least || instr->list[i] > pairs[i / 2].most)
            return pto_fault(review->error, PTO_KIND_FIELD,
                             "the %s is %" PRId64 "; the field holds %" PRId64 " to %" PRId64,
                             pairs[i / 2].name, instr->list[i], pairs[i / 2].least,
                             pairs[i / 2].most);
    if (instr->list[DOWN] * instr->list[ACROSS] != instr->tile[1].valid_rows)
        return pto_fault(review->error, PTO_KIND_SHAPE,
                         "the image is %" PRId64 " x %" PRId64 " pixels, but a has %d valid rows",
                         instr->list[DOWN], instr->list[ACROSS], instr->tile[1].valid_rows);
    return PTO_OK;
}

/* d with a row for each place. */
static pto_tile upright(const pto_instr *instr)
{
    return instr->tile[0].buffer == PTO_L0B ? pto_transposed(instr->tile[0]) : instr->tile[0];
}

static int64_t tap_count(const int64_t *list)
{
    return list[PTO_PATCH_KERNEL + DOWN] * list[PTO_PATCH_KERNEL + ACROSS];
}

/* The whole lines of the image, and the blocks of channels, that d's patches reach. */
static pto_rect reached(const pto_instr *instr, const pto_tile *d)
{
    const int64_t *list = instr->list;
    int shift = pto_fractal_shift(d);
    int64_t across = pto_patch_places(list, ACROSS), block_cols = tap_count(list) << shift;
    int64_t top = PTO_MAX(pto_patch_pixel(list, DOWN, instr->row / across, 0), 0);
    int64_t bottom = pto_patch_pixel(list, DOWN, (instr->row + d->valid_rows - 1) / across, 0) +
                     pto_patch_reach(list, DOWN);
    int64_t lines = PTO_MAX(PTO_MIN(bottom, list[DOWN]) - top, 0);
    int64_t first = instr->col / block_cols << shift;
    int64_t end = PTO_MIN(pto_ceil_div(instr->col + d->valid_cols, block_cols) << shift,
                          instr->tile[1].valid_cols);
    return (pto_rect){(int32_t)(top * list[ACROSS]), (int32_t)first,
                      (int32_t)(lines * list[ACROSS]), (int32_t)(end - first)};
}

static pto_status review_patches(pto_review *review)
{
    PTO_TRY(review_geometry(review));
    const pto_instr *instr = review->instr;
    pto_tile d = upright(instr);
    int64_t block = INT64_C(1) << pto_fractal_shift(&d);
    int64_t rows = pto_patch_places(instr->list, DOWN) * pto_patch_places(instr->list, ACROSS),
            cols = pto_round_up(instr->tile[1].valid_cols, block) * tap_count(instr->list);
    if ((instr->row | instr->col) < 0 ||
        (int64_t)instr->row + d.valid_rows > PTO_MIN(rows, INT32_MAX) ||
        (int64_t)instr->col + d.valid_cols > PTO_MIN(cols, INT32_MAX))
        return pto_fault(review->error, PTO_KIND_BOUNDS,
                         "it takes %d x %d elements at (%d, %d) of a patch matrix of %" PRId64
                         " x %" PRId64,
                         d.valid_rows, d.valid_cols, instr->row, instr->col, rows, cols);
    if (instr->col % block)
        return pto_fault(review->error, PTO_KIND_ALIGNMENT,
                         "col is %d, not a multiple of the %" PRId64 " channels in a block",
                         instr->col, block);
    review->rect[1] = d.valid_rows && d.valid_cols ? reached(instr, &d) : (pto_rect){0};
    return PTO_OK;
}

const pto_form pto_form_patches = {
    .min_tiles = 2,
    .max_tiles = 2,
    .pipe = PTO_PIPE_MTE1,
    .cost_class = PTO_COST_PATCHES,
    .fields = PTO_HAS(ROW) | PTO_HAS(COL) | PTO_HAS(SCALAR) | PTO_HAS(LIST),
    .operand = {{"d", PTO_WRITE, PTO_COVER_LEAD, IN(L0A) | IN(L0B), AS(ZZ) | AS(ZN), 0},
                {"a", PTO_READ, PTO_COVER_VALID, IN(L1), AS(NZ), 0}},
    .review = review_patches};

/* Makes one block of columns of d, which is one tap of one block of channels. */
static void copy_tap(const pto_exec *exec, const pto_tile *d, int64_t col)
{
    const pto_instr *instr = exec->instr;
    const int64_t *list = instr->list;
    int shift = pto_fractal_shift(d);
    int64_t size = pto_dtype_bytes(d->dtype, 1), across = pto_patch_places(list, ACROSS);
    int64_t block = (instr->col + col) >> shift, tap = block % tap_count(list),
            channel = block / tap_count(list) << shift;
    int64_t width = PTO_MIN(d->valid_cols - col, 1 << shift),
            channels = PTO_MIN(instr->tile[1].valid_cols - channel, width);
    int64_t tap_down = tap / list[PTO_PATCH_KERNEL + ACROSS],
            tap_across = tap % list[PTO_PATCH_KERNEL + ACROSS];
    _Alignas(PTO_BLOCK_BYTES) uint8_t padding[PTO_BLOCK_BYTES];
    exec->simd->fill(padding, pto_scalar_to_bits(d->dtype, instr->scalar), size, channels);
    pto_plane to = pto_tile_plane(d, exec->data[0]), image = pto_exec_plane(exec, 1);
    const uint8_t *pixels = pto_plane_at(&image, 0, channel);
    int64_t line = instr->row / across, place = instr->row % across;
    for (int64_t row = 0; row < d->valid_rows; row++) {
        int64_t y = pto_patch_pixel(list, DOWN, line, tap_down),
                x = pto_patch_pixel(list, ACROSS, place, tap_across);
        bool inside = y >= 0 && y < list[DOWN] && x >= 0 && x < list[ACROSS];
        const uint8_t *from = inside ? pixels + (y * list[ACROSS] + x) * PTO_BLOCK_BYTES : padding;
        uint8_t *at = pto_plane_at(&to, row, col);
        if (channels * size == PTO_BLOCK_BYTES) {
            memcpy(at, from, PTO_BLOCK_BYTES);
        } else {
            memcpy(at, from, (size_t)(channels * size));
            memset(at + channels * size, 0, (size_t)((width - channels) * size));
        }
        if (++place == across)
            place = 0, line++;
    }
}

pto_status pto_run_patches(const pto_exec *exec)
{
    pto_tile d = upright(exec->instr);
    for (int64_t col = 0; col < d.valid_cols; col += 1 << pto_fractal_shift(&d))
        copy_tap(exec, &d, col);
    return PTO_OK;
}
