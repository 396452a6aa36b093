/* Copies between layouts, by cutting the matrix into patches in which both sides are strided. */
#include "isa/simd/target.h"

enum { BAND_ROWS = 32, FAR_BAND_ROWS = 8, PREFETCH_ROWS = 12, HALF_BYTES = 16, FAR_BYTES = 1024 };

/* Transposes use vectors of two halves, which hosts shuffle side by side at no extra cost. */
typedef uint8_t half_line __attribute__((vector_size(HALF_BYTES), aligned(1), may_alias));
typedef uint8_t line __attribute__((vector_size(2 * HALF_BYTES), aligned(1), may_alias));

typedef struct {
    uint8_t *to;
    const uint8_t *from;
    int64_t to_row_bytes, to_col_bytes, from_row_bytes, from_col_bytes;
} patch;

PTO_INLINE void copy_rows(patch p, int64_t rows, size_t row_bytes)
{
    for (int64_t i = 0; i < rows; i++, p.to += p.to_row_bytes, p.from += p.from_row_bytes) {
        /* Compilers split a memcpy of one block in two. */
        if (__builtin_constant_p(row_bytes) && row_bytes == sizeof(line))
            *(line *)p.to = *(const line *)p.from;
        else
            memcpy(p.to, p.from, row_bytes);
    }
}

/* Rows of more than `part` bytes and at most twice that, as two moves that may overlap. */
PTO_INLINE void copy_short_rows(patch p, int64_t rows, size_t row_bytes, size_t part)
{
    for (int64_t i = 0; i < rows; i++, p.to += p.to_row_bytes, p.from += p.from_row_bytes) {
        memcpy(p.to, p.from, part);
        memcpy(p.to + row_bytes - part, p.from + row_bytes - part, part);
    }
}

static void copy_any_rows(patch p, int64_t rows, size_t row_bytes)
{
    if (row_bytes > PTO_HOST_LINE_BYTES || row_bytes == 1)
        copy_rows(p, rows, row_bytes);
    else if (row_bytes > 32)
        copy_short_rows(p, rows, row_bytes, 32);
    else if (row_bytes > 16)
        copy_short_rows(p, rows, row_bytes, 16);
    else if (row_bytes > 8)
        copy_short_rows(p, rows, row_bytes, 8);
    else if (row_bytes > 4)
        copy_short_rows(p, rows, row_bytes, 4);
    else
        copy_short_rows(p, rows, row_bytes, 2);
}

PTO_INLINE void copy_elements(patch p, int64_t first_row, int64_t rows, int64_t first_col,
                              int64_t cols, size_t size)
{
    for (int64_t i = first_row; i < rows; i++)
        for (int64_t j = first_col; j < cols; j++)
            memcpy(p.to + i * p.to_row_bytes + j * p.to_col_bytes,
                   p.from + i * p.from_row_bytes + j * p.from_col_bytes, size);
}

PTO_INLINE line load_halves(const uint8_t *low, const uint8_t *high)
{
#ifdef __AVX2__
    return (line)_mm256_loadu2_m128i((const void *)high, (const void *)low);
#else
    union {
        half_line half[2];
        line whole;
    } both = {{*(const half_line *)low, *(const half_line *)high}};
    return both.whole;
#endif
}

/* In each half, alternates the elements of x and y: their first ones, or else their last. */
PTO_INLINE line zipped(line x, line y, bool last, int size)
{
#ifdef __AVX2__
#define ZIP(bits)                                                   \
    (line)(last ? _mm256_unpackhi_epi##bits((__m256i)x, (__m256i)y) \
                : _mm256_unpacklo_epi##bits((__m256i)x, (__m256i)y))
    return size == 1 ? ZIP(8) : size == 2 ? ZIP(16) : ZIP(32);
#else
    line both;
    for (int at = 0; at < 2 * HALF_BYTES; at++) {
        int element = at % HALF_BYTES / size;
        int from =
            at / HALF_BYTES * HALF_BYTES + last * HALF_BYTES / 2 + element / 2 * size + at % size;
        both[at] = element % 2 ? y[from] : x[from];
    }
    return both;
#endif
}

/* Makes n rows of 2n elements, where n fill a half: log2(n) perfect shuffles transpose n vectors.
 */
PTO_INLINE void transpose_block(uint8_t *to, int64_t to_row_bytes, const uint8_t *from,
                                int64_t from_col_bytes, int size)
{
    int n = HALF_BYTES / size;
    line v[HALF_BYTES], next[HALF_BYTES];
    UNROLLED
    for (int k = 0; k < n; k++)
        v[k] = load_halves(from + k * from_col_bytes, from + (n + k) * from_col_bytes);
    UNROLLED
    for (int pass = 0; pass < __builtin_ctz((unsigned)n); pass++) {
        UNROLLED
        for (int k = 0; k < n; k++)
            next[k] = zipped(v[k / 2], v[(k + n) / 2], k % 2, size);
        UNROLLED
        for (int k = 0; k < n; k++)
            v[k] = next[k];
    }
    UNROLLED
    for (int k = 0; k < n; k++)
        *(line *)(to + k * to_row_bytes) = v[k];
}

PTO_INLINE void transpose(patch p, int64_t rows, int64_t cols, int size)
{
    int64_t n = HALF_BYTES / size, whole_rows = rows & -n, whole_cols = cols & (-2 * n);
    for (int64_t j = 0; j < whole_cols; j += 2 * n)
        for (int64_t i = 0; i < whole_rows; i += n)
            transpose_block(p.to + i * p.to_row_bytes + j * size, p.to_row_bytes,
                            p.from + j * p.from_col_bytes + i * size, p.from_col_bytes, size);
    if (whole_cols < cols)
        copy_elements(p, 0, whole_rows, whole_cols, cols, (size_t)size);
    copy_elements(p, whole_rows, rows, 0, cols, (size_t)size);
}

#define COPY_ALTERNATE(type) EACH_LANE(j, cols)((type *)p.to)[j] = ((const type *)p.from)[2 * j]

/* Every second element, which compilers do with shuffles. */
PTO_INLINE void copy_alternate(patch p, int64_t rows, int64_t cols, int size)
{
    typedef uint16_t half __attribute__((aligned(1)));
    typedef uint32_t word __attribute__((aligned(1)));
    for (int64_t i = 0; i < rows; i++, p.to += p.to_row_bytes, p.from += p.from_row_bytes) {
        if (size == 4) {
            COPY_ALTERNATE(word);
        } else if (size == 2) {
            COPY_ALTERNATE(half);
        } else {
            COPY_ALTERNATE(uint8_t);
        }
    }
}

/* Equal patches side by side. */
typedef struct {
    int64_t count, to_step_bytes, from_step_bytes;
} series;

#define EACH_PATCH(p, s)                     \
    for (int64_t left = (s).count; left > 0; \
         left--, (p).to += (s).to_step_bytes, (p).from += (s).from_step_bytes)

PTO_INLINE void copy_strided(patch p, series s, int64_t rows, int64_t cols, int size)
{
    if (p.from_row_bytes == size && p.to_col_bytes == size) {
        EACH_PATCH(p, s) transpose(p, rows, cols, size);
    } else if (p.from_col_bytes == 2 * size && p.to_col_bytes == size) {
        EACH_PATCH(p, s) copy_alternate(p, rows, cols, size);
    } else {
        EACH_PATCH(p, s) copy_elements(p, 0, rows, 0, cols, (size_t)size);
    }
}

/* Each common width gets a loop of its own, with no call in it. */
static void copy_patches(patch p, series s, int64_t rows, int64_t cols, int64_t size)
{
    if (p.to_col_bytes == size && p.from_col_bytes == size) {
        if (cols * size == PTO_BLOCK_BYTES) {
            EACH_PATCH(p, s) copy_rows(p, rows, PTO_BLOCK_BYTES);
        } else if (cols * size == PTO_HOST_LINE_BYTES) {
            EACH_PATCH(p, s) copy_rows(p, rows, PTO_HOST_LINE_BYTES);
        } else if (cols * size == HALF_BYTES) {
            EACH_PATCH(p, s) copy_rows(p, rows, HALF_BYTES);
        } else {
            EACH_PATCH(p, s) copy_any_rows(p, rows, (size_t)(cols * size));
        }
    } else if (size == 4) {
        copy_strided(p, s, rows, cols, 4);
    } else if (size == 2) {
        copy_strided(p, s, rows, cols, 2);
    } else if (size == 1) {
        copy_strided(p, s, rows, cols, 1);
    } else {
        EACH_PATCH(p, s) copy_elements(p, 0, rows, 0, cols, sizeof(uint64_t));
    }
}

/* How many indices from `index` on fall into equally spaced pieces of `width`, and their step. */
PTO_INLINE int64_t regular_run(const pto_axis *axis, int64_t index, int64_t width,
                               int64_t *step_bytes)
{
    bool is_block = width == INT64_C(1) << axis->block_shift;
    *step_bytes = is_block ? axis->block_bytes : width * axis->step_bytes;
    return is_block ? INT64_MAX : pto_axis_run(axis, index);
}

/* Short rows far apart defeat the host's prefetcher. */
static void prefetch_rows(const pto_plane *plane, int64_t first_row, int64_t end_row,
                          int64_t row_bytes)
{
    for (int64_t i = first_row; i < end_row; i++) {
        const uint8_t *row = pto_plane_at(plane, i, 0);
        for (int64_t at = 0; at < row_bytes; at += PTO_HOST_LINE_BYTES)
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
    bool far = from->row.step_bytes >= FAR_BYTES && from->col.step_bytes == element_bytes;
    bool scattered = far && cols * element_bytes <= FAR_BYTES;
    /* Rows far apart tend to share a set of the host's cache, so few are read at a time. */
    int64_t band_rows = far ? FAR_BAND_ROWS : BAND_ROWS;
    patch p = {NULL,
               NULL,
               to->row.step_bytes,
               to->col.step_bytes,
               from->row.step_bytes,
               from->col.step_bytes};
    for (int64_t i = 0, height; i < rows; i += height) {
        height = PTO_MIN(PTO_MIN(rows - i, band_rows),
                         PTO_MIN(pto_axis_run(&to->row, i), pto_axis_run(&from->row, i)));
        if (scattered)
            prefetch_rows(from, i ? i + PREFETCH_ROWS : 0,
                          PTO_MIN(rows, i + height + PREFETCH_ROWS), cols * element_bytes);
        uint8_t *to_band = to->base + pto_axis_offset(&to->row, i);
        const uint8_t *from_band = from->base + pto_axis_offset(&from->row, i);
        for (int64_t j = 0; j < cols;) {
            series s;
            int64_t width =
                PTO_MIN(cols - j, PTO_MIN(pto_axis_run(&to->col, j), pto_axis_run(&from->col, j)));
            int64_t to_run = regular_run(&to->col, j, width, &s.to_step_bytes),
                    from_run = regular_run(&from->col, j, width, &s.from_step_bytes);
            s.count = PTO_MIN(cols - j, PTO_MIN(to_run, from_run)) / width;
            p.to = to_band + pto_axis_offset(&to->col, j);
            p.from = from_band + pto_axis_offset(&from->col, j);
            copy_patches(p, s, height, width, element_bytes);
            j += s.count * width;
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
