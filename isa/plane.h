/* Host bytes seen as a matrix, whatever their layout. Each axis is cut into blocks of a power of
 * two, which describes tiles and windows alike, and transposing is exchanging the axes. */
#ifndef PTO_ISA_PLANE_H
#define PTO_ISA_PLANE_H

#include "isa/tile.h"

enum { PTO_UNBLOCKED = 40 };

typedef struct {
    int64_t origin;      /* index of the plane's first row or column */
    int64_t step_bytes;  /* to the next index inside a block */
    int64_t block_bytes; /* to the next block */
    int block_shift;     /* log2 of the indices in a block, or PTO_UNBLOCKED */
} pto_axis;

typedef struct {
    uint8_t *base;
    pto_axis row, col;
} pto_plane;

static inline int64_t pto_axis_offset(const pto_axis *axis, int64_t index)
{
    int64_t block = (index + axis->origin) >> axis->block_shift;
    return block * axis->block_bytes +
           (index + axis->origin - (block << axis->block_shift)) * axis->step_bytes;
}

/* How many indices, from `index` on, lie in its block. */
static inline int64_t pto_axis_run(const pto_axis *axis, int64_t index)
{
    int64_t block = INT64_C(1) << axis->block_shift;
    return block - ((index + axis->origin) & (block - 1));
}

static inline uint8_t *pto_plane_at(const pto_plane *plane, int64_t row, int64_t col)
{
    return plane->base + pto_axis_offset(&plane->row, row) + pto_axis_offset(&plane->col, col);
}

static inline pto_plane pto_strided_plane(void *base, int64_t row_bytes, int64_t col_bytes)
{
    return (pto_plane){base, {0, row_bytes, 0, PTO_UNBLOCKED}, {0, col_bytes, 0, PTO_UNBLOCKED}};
}

static inline pto_plane pto_plane_transposed(pto_plane plane)
{
    return (pto_plane){plane.base, plane.col, plane.row};
}

/* The same plane, with (row, col) as its corner. */
static inline pto_plane pto_plane_from(pto_plane plane, int64_t row, int64_t col)
{
    plane.row.origin += row;
    plane.col.origin += col;
    return plane;
}

/* A tile whose first byte is at `data`. In a 4-bit tile a column is a pair of elements. */
static inline pto_plane pto_tile_plane(const pto_tile *tile, void *data)
{
    int64_t size = pto_dtype_bytes(tile->dtype, 1), row_bytes = pto_fractal_row_bytes(tile);
    int shift = pto_fractal_shift(tile);
    pto_plane plane = pto_strided_plane(data, pto_dtype_bytes(tile->dtype, tile->pitch), size);
    if (tile->layout == PTO_ZZ) {
        int64_t fractal_bytes = PTO_FRACTAL_ROWS * row_bytes;
        plane.row = (pto_axis){0, row_bytes, (tile->pitch >> shift) * fractal_bytes, 4};
        plane.col = (pto_axis){0, size, fractal_bytes, shift};
    } else if (tile->layout == PTO_NZ || tile->layout == PTO_ZN) {
        plane.row.step_bytes = row_bytes;
        plane.col = (pto_axis){0, size, tile->pitch * row_bytes, shift};
    }
    return pto_is_column_major(tile->layout) ? pto_plane_transposed(plane) : plane;
}

#endif
