#include "isa/tile.h"

#include <math.h>

const char *const pto_layout_names[] = {"ND", "DN", "NZ", "ZZ", "ZN", NULL};
const char *const pto_pad_names[] = {"none", "zero", "max", "min", NULL};

pto_layout pto_default_layout(pto_buffer buffer)
{
    static const uint8_t layouts[PTO_BUFFER_COUNT] = {
        [PTO_L1] = PTO_NZ, [PTO_L0A] = PTO_ZZ, [PTO_L0B] = PTO_ZN, [PTO_L0C] = PTO_NZ};
    return layouts[buffer];
}

pto_tile pto_tile_at(pto_buffer buffer, uint32_t addr, pto_dtype dtype, pto_layout layout,
                     int32_t rows, int32_t cols)
{
    pto_tile tile = {addr, rows, cols, rows, cols, 0, buffer, dtype, layout, PTO_PAD_NONE};
    int32_t *along = pto_is_column_major(layout) ? &tile.rows : &tile.cols;
    int32_t *across = pto_is_column_major(layout) ? &tile.cols : &tile.rows;
    int64_t block_mask = (INT64_C(1) << pto_fractal_shift(&tile)) - 1;
    *along = (int32_t)((*along + block_mask) & ~block_mask);
    if (layout != PTO_ND && layout != PTO_DN)
        *across = (int32_t)pto_round_up(*across, PTO_FRACTAL_ROWS);
    tile.pitch = layout == PTO_DN || layout == PTO_NZ ? tile.rows : tile.cols;
    return tile;
}

pto_tile pto_subtile(pto_tile parent, int32_t row, int32_t col, int32_t rows, int32_t cols)
{
    parent.addr = (uint32_t)pto_rect_span(&parent, (pto_rect){row, col, 1, 1}).addr;
    parent.rows = parent.valid_rows = rows;
    parent.cols = parent.valid_cols = cols;
    return parent;
}

pto_tile pto_transposed(pto_tile tile)
{
    static const uint8_t opposite[] = {[PTO_ND] = PTO_DN,
                                       [PTO_DN] = PTO_ND,
                                       [PTO_NZ] = PTO_ZN,
                                       [PTO_ZZ] = PTO_LAYOUT_COUNT,
                                       [PTO_ZN] = PTO_NZ};
    return (pto_tile){tile.addr,  tile.cols,   tile.rows,  tile.valid_cols,       tile.valid_rows,
                      tile.pitch, tile.buffer, tile.dtype, opposite[tile.layout], tile.pad};
}

bool pto_spans_overlap(pto_span a, pto_span b)
{
    if (!a.count || !b.count || a.addr >= pto_span_end(b) || b.addr >= pto_span_end(a))
        return false;
    if (a.count > b.count)
        return pto_spans_overlap(b, a);
    if (b.count == 1)
        return true;
    for (uint32_t i = 0; i < a.count; i++) {
        int64_t begin = (int64_t)a.addr + (int64_t)i * a.stride_bytes - b.addr;
        /* The first run of b that ends after this run of a begins. */
        int64_t run = begin < b.run_bytes ? 0 : (begin - b.run_bytes) / b.stride_bytes + 1;
        if (run < b.count && run * b.stride_bytes < begin + a.run_bytes)
            return true;
    }
    return false;
}

int64_t pto_tile_bytes(const pto_tile *tile)
{
    if (tile->rows <= 0 || tile->cols <= 0)
        return 0;
    pto_wide_span span = pto_rect_span(tile, (pto_rect){0, 0, tile->rows, tile->cols});
    return (span.count - 1) * span.stride_bytes + span.run_bytes;
}

uint64_t pto_pad_bits(const pto_tile *tile)
{
    if (tile->pad != PTO_PAD_MAX && tile->pad != PTO_PAD_MIN)
        return 0;
    return pto_encode(tile->dtype, tile->pad == PTO_PAD_MAX ? INFINITY : -INFINITY, PTO_ROUND_NONE,
                      !pto_dtype_is_float(tile->dtype));
}
