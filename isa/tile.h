/* A tile: a typed two-dimensional view of bytes in an on-chip buffer. It owns nothing, so tiles at
 * one address alias. */
#ifndef PTO_ISA_TILE_H
#define PTO_ISA_TILE_H

#include "isa/dtype.h"
#include "isa/machine.h"

/* Position of element (i, j), with w the elements in a block (16 in L0C):
 *   ND  i*pitch + j                              DN  the same with i and j exchanged
 *   NZ  j/w*pitch*w + i*w + j%w                  ZN  the same with i and j exchanged
 *   ZZ  i/16*pitch*16 + j/w*16*w + i%16*w + j%w */
typedef enum { PTO_ND, PTO_DN, PTO_NZ, PTO_ZZ, PTO_ZN, PTO_LAYOUT_COUNT } pto_layout;

typedef enum { PTO_PAD_NONE, PTO_PAD_ZERO, PTO_PAD_MAX, PTO_PAD_MIN, PTO_PAD_COUNT } pto_pad;

enum { PTO_MAX_TILE_EXTENT = 1 << 24 };

typedef struct {
    uint32_t addr;                  /* bytes from the start of the buffer */
    int32_t rows, cols;             /* storage */
    int32_t valid_rows, valid_cols; /* the top-left part that instructions cover */
    int32_t pitch;                  /* cols (rows for DN and NZ) of this tile or of its parent */
    uint8_t buffer, dtype, layout, pad;
} pto_tile;

/* Part of a tile, in elements. */
typedef struct {
    int32_t row, col, rows, cols;
} pto_rect;

/* On-chip bytes: `count` runs that start `stride_bytes` apart. Empty when count is 0. */
typedef struct {
    uint32_t addr, run_bytes, count, stride_bytes;
} pto_span;

extern const char *const pto_layout_names[];
extern const char *const pto_pad_names[];

/* ND in UB, NZ in L1 and L0C, ZZ in L0A, ZN in L0B. */
pto_layout pto_default_layout(pto_buffer buffer);

/* A tile whose valid region is rows x cols, with storage rounded up to whole blocks or fractals. */
pto_tile pto_tile_at(pto_buffer buffer, uint32_t addr, pto_dtype dtype, pto_layout layout,
                     int32_t rows, int32_t cols);

/* The window of `parent` with its corner at (row, col), which must lie on a fractal's corner. */
pto_tile pto_subtile(pto_tile parent, int32_t row, int32_t col, int32_t rows, int32_t cols);

/* The same bytes as the transposed matrix: ND becomes DN, NZ becomes ZN, and the reverse. */
pto_tile pto_transposed(pto_tile tile);

static inline pto_tile pto_with_valid(pto_tile tile, int32_t rows, int32_t cols)
{
    tile.valid_rows = rows;
    tile.valid_cols = cols;
    return tile;
}

static inline pto_rect pto_valid_rect(const pto_tile *tile)
{
    return (pto_rect){0, 0, tile->valid_rows, tile->valid_cols};
}

/* Bytes in one row of a fractal. */
static inline uint32_t pto_fractal_row_bytes(const pto_tile *tile)
{
    return tile->buffer == PTO_L0C ? 2 * PTO_BLOCK_BYTES : PTO_BLOCK_BYTES;
}

/* log2 of the elements in one row of a fractal. */
static inline int pto_fractal_shift(const pto_tile *tile)
{
    return (tile->buffer == PTO_L0C ? 9 : 8) - pto_dtypes[tile->dtype].log2_bits;
}

static inline bool pto_is_column_major(pto_layout layout)
{
    return layout == PTO_DN || layout == PTO_ZN;
}

/* Whether the operand of a row broadcast is a block for each row, which is repeated along it. */
static inline bool pto_is_spread(const pto_tile *tile)
{
    return tile->layout == PTO_ND &&
           pto_dtype_bytes((pto_dtype)tile->dtype, tile->valid_cols) == PTO_BLOCK_BYTES;
}

/* A span before it is known to fit a buffer. */
typedef struct {
    int64_t addr, run_bytes, count, stride_bytes;
} pto_wide_span;

/* The bytes under a rectangle that is not empty: exact for ND and DN, whole fractal rows for NZ
 * and ZN, whole fractals for ZZ. */
static inline pto_wide_span pto_rect_span(const pto_tile *tile, pto_rect rect)
{
    if (pto_is_column_major((pto_layout)tile->layout))
        rect = (pto_rect){rect.col, rect.row, rect.cols, rect.rows};
    if (tile->layout == PTO_ND || tile->layout == PTO_DN) {
        int64_t bits = pto_dtype_bits((pto_dtype)tile->dtype);
        int64_t stride = tile->pitch * bits >> 3, first = rect.col * bits >> 3;
        return (pto_wide_span){tile->addr + rect.row * stride + first,
                               (((rect.col + rect.cols) * bits + 7) >> 3) - first, rect.rows,
                               stride};
    }
    int shift = pto_fractal_shift(tile);
    int64_t row_bytes = pto_fractal_row_bytes(tile), first = rect.col >> shift;
    int64_t blocks = ((rect.col + rect.cols - 1) >> shift) - first + 1;
    if (tile->layout != PTO_ZZ) {
        int64_t stride = tile->pitch * row_bytes;
        return (pto_wide_span){tile->addr + first * stride + rect.row * row_bytes,
                               rect.rows * row_bytes, blocks, stride};
    }
    int64_t fractal_bytes = PTO_FRACTAL_ROWS * row_bytes, band = rect.row >> 4;
    int64_t stride = (tile->pitch >> shift) * fractal_bytes;
    return (pto_wide_span){tile->addr + band * stride + first * fractal_bytes,
                           blocks * fractal_bytes, ((rect.row + rect.rows - 1) >> 4) - band + 1,
                           stride};
}

/* One past the last byte of a span that is not empty. */
static inline uint32_t pto_span_end(pto_span span)
{
    return span.addr + (span.count - 1) * span.stride_bytes + span.run_bytes;
}

/* Whether two spans in one buffer share a byte. Exact: interleaved spans do not. */
bool pto_spans_overlap(pto_span a, pto_span b);

/* Bytes from a tile's address to the end of its storage. */
int64_t pto_tile_bytes(const pto_tile *tile);

/* The bit pattern that the tile's `pad` asks for. */
uint64_t pto_pad_bits(const pto_tile *tile);

#endif
