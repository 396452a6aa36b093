/* Copies between layouts, by cutting the matrix into patches in which both sides are strided. */
#include "isa/simd/target.h"

enum { BAND_ROWS = 16, SQUARE = 8, HOST_LINE_BYTES = 64, FAR_BYTES = 1024 };

typedef struct {
    uint8_t *to;
    const uint8_t *from;
    int64_t to_row_bytes, to_col_bytes, from_row_bytes, from_col_bytes;
} patch;

PTO_INLINE void copy_rows(patch p, int64_t rows, size_t row_bytes)
{
    for (int64_t i = 0; i < rows; i++)
        memcpy(p.to + i * p.to_row_bytes, p.from + i * p.from_row_bytes, row_bytes);
}

PTO_INLINE void copy_elements(patch p, int64_t first_row, int64_t rows, int64_t first_col,
                              int64_t cols, size_t size)
{
    for (int64_t i = first_row; i < rows; i++)
        for (int64_t j = first_col; j < cols; j++)
            memcpy(p.to + i * p.to_row_bytes + j * p.to_col_bytes,
                   p.from + i * p.from_row_bytes + j * p.from_col_bytes, size);
}

/* Three perfect shuffles of eight vectors transpose them. */
#define DEFINE_TRANSPOSE(name, type)                                                              \
    static void name(patch p, int64_t rows, int64_t cols)                                         \
    {                                                                                             \
        typedef type line                                                                         \
            __attribute__((vector_size(SQUARE * sizeof(type)), aligned(1), may_alias));           \
        int64_t whole_rows = rows / SQUARE * SQUARE, whole_cols = cols / SQUARE * SQUARE;         \
        for (int64_t i = 0; i < whole_rows; i += SQUARE) {                                        \
            for (int64_t j = 0; j < whole_cols; j += SQUARE) {                                    \
                line v[4][SQUARE];                                                                \
                for (int k = 0; k < SQUARE; k++)                                                  \
                    v[0][k] = *(const line *)(p.from + (j + k) * p.from_col_bytes +               \
                                              i * (int64_t)sizeof(type));                         \
                _Pragma("GCC unroll 12") for (int step = 0; step < 12; step++)                    \
                {                                                                                 \
                    int pass = step / 4, k = step % 4;                                            \
                    line x = v[pass][k], y = v[pass][k + 4];                                      \
                    v[pass + 1][2 * k] = __builtin_shufflevector(x, y, 0, 8, 1, 9, 2, 10, 3, 11); \
                    v[pass + 1][2 * k + 1] =                                                      \
                        __builtin_shufflevector(x, y, 4, 12, 5, 13, 6, 14, 7, 15);                \
                }                                                                                 \
                for (int k = 0; k < SQUARE; k++)                                                  \
                    *(line *)(p.to + (i + k) * p.to_row_bytes + j * (int64_t)sizeof(type)) =      \
                        v[3][k];                                                                  \
            }                                                                                     \
        }                                                                                         \
        copy_elements(p, 0, whole_rows, whole_cols, cols, sizeof(type));                          \
        copy_elements(p, whole_rows, rows, 0, cols, sizeof(type));                                \
    }

DEFINE_TRANSPOSE(transpose_8_bits, uint8_t)
DEFINE_TRANSPOSE(transpose_16_bits, uint16_t)
DEFINE_TRANSPOSE(transpose_32_bits, uint32_t)

PTO_INLINE void copy_patch(patch p, int64_t rows, int64_t cols, int64_t size)
{
    if (p.to_col_bytes == size && p.from_col_bytes == size) {
        if (cols * size == PTO_BLOCK_BYTES)
            copy_rows(p, rows, PTO_BLOCK_BYTES);
        else if (cols * size == HOST_LINE_BYTES)
            copy_rows(p, rows, HOST_LINE_BYTES);
        else
            copy_rows(p, rows, (size_t)(cols * size));
    } else if (p.to_col_bytes == size && p.from_row_bytes == size && size <= 4) {
        (size == 4   ? transpose_32_bits
         : size == 2 ? transpose_16_bits
                     : transpose_8_bits)(p, rows, cols);
    } else if (size == 4) {
        copy_elements(p, 0, rows, 0, cols, 4);
    } else if (size == 2) {
        copy_elements(p, 0, rows, 0, cols, 2);
    } else {
        copy_elements(p, 0, rows, 0, cols, (size_t)size);
    }
}

/* Short rows far apart defeat the host's prefetcher. */
static void prefetch_rows(const pto_plane *plane, int64_t first_row, int64_t end_row,
                          int64_t row_bytes)
{
    for (int64_t i = first_row; i < end_row; i++) {
        const uint8_t *row = pto_plane_at(plane, i, 0);
        for (int64_t at = 0; at < row_bytes; at += HOST_LINE_BYTES)
            __builtin_prefetch(row + at, 0, 2);
    }
}

void ON_PATH(copy)(const pto_plane *to, const pto_plane *from, int64_t rows, int64_t cols,
                   int64_t element_bytes)
{
    if (to->col.step_bytes != element_bytes && to->row.step_bytes == element_bytes) {
        pto_plane to_transposed = pto_plane_transposed(*to),
                  from_transposed = pto_plane_transposed(*from);
        ON_PATH(copy)(&to_transposed, &from_transposed, cols, rows, element_bytes);
        return;
    }
    bool scattered = from->row.step_bytes >= FAR_BYTES && from->col.step_bytes == element_bytes &&
                     cols * element_bytes <= FAR_BYTES;
    patch p = {NULL,
               NULL,
               to->row.step_bytes,
               to->col.step_bytes,
               from->row.step_bytes,
               from->col.step_bytes};
    for (int64_t i = 0, height; i < rows; i += height) {
        height = PTO_MIN(PTO_MIN(rows - i, BAND_ROWS),
                         PTO_MIN(pto_axis_run(&to->row, i), pto_axis_run(&from->row, i)));
        if (scattered)
            prefetch_rows(from, i ? i + height : 0, PTO_MIN(rows, i + height + BAND_ROWS),
                          cols * element_bytes);
        uint8_t *to_band = to->base + pto_axis_offset(&to->row, i);
        const uint8_t *from_band = from->base + pto_axis_offset(&from->row, i);
        for (int64_t j = 0, width; j < cols; j += width) {
            width =
                PTO_MIN(cols - j, PTO_MIN(pto_axis_run(&to->col, j), pto_axis_run(&from->col, j)));
            p.to = to_band + pto_axis_offset(&to->col, j);
            p.from = from_band + pto_axis_offset(&from->col, j);
            copy_patch(p, height, width, element_bytes);
        }
    }
}

void ON_PATH(gather)(void *to, const void *from, const pto_lane *index, int64_t element_bytes,
                     int64_t count)
{
    if (element_bytes == 4) {
        EACH_LANE(i, count)((uint32_t *)to)[i] = ((const uint32_t *)from)[index[i].integer];
    } else {
        EACH_LANE(i, count)((uint16_t *)to)[i] = ((const uint16_t *)from)[index[i].integer];
    }
}
