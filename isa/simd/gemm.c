/* The cube's inner loop. Each element's products are added in order of k on every path. */
#include "isa/simd/target.h"

/* A patch of c fills the registers: up to PATCH_ROWS rows by PATCH_BLOCKS fractals across. */
enum {
    SIDE = PTO_FRACTAL_ROWS,
    BLOCK_VECTORS = SIDE / VECTOR_LANES,
    PATCH_ROWS = VECTOR_LANES == 16  ? 8
                 : VECTOR_LANES == 8 ? 6
                                     : 4,
    PATCH_BLOCKS = VECTOR_LANES == 16 ? 2 : 1,
    PATCH_VECTORS = PATCH_BLOCKS * BLOCK_VECTORS,
    BAND_PATCHES = (SIDE + PATCH_ROWS - 1) / PATCH_ROWS,
};

typedef real_vector patch_sums[PATCH_ROWS][PATCH_VECTORS];

/* Where vector `v` of a patch's row lies, in an array whose blocks are `block_rows` long. */
PTO_INLINE int64_t vector_at(int64_t row, int v, int64_t block_rows)
{
    return (v / BLOCK_VECTORS * block_rows + row) * BLOCK_VECTORS + v % BLOCK_VECTORS;
}

PTO_INLINE void add_products(patch_sums sum, const float *a, const real_vector *b, int64_t k,
                             int rows, int vectors)
{
    UNROLLED
    for (int i = 0; i < rows; i++) {
        UNROLLED
        for (int v = 0; v < vectors; v++)
            sum[i][v] = multiply_add(a[i * SIDE], b[vector_at(0, v, k)], sum[i][v]);
    }
}

PTO_INLINE void multiply_patch(const pto_gemm *g, int64_t row, int64_t block, int rows, int blocks)
{
    int64_t k = g->k, c_rows = g->c_pitch_rows;
    real_vector *c = (real_vector *)g->c + (block * c_rows + row) * BLOCK_VECTORS;
    const real_vector *b = (const real_vector *)g->b + block * k * BLOCK_VECTORS;
    const float *a = g->a + (row & -SIDE) * ((k + SIDE - 1) & -SIDE) + (row & (SIDE - 1)) * SIDE;
    int vectors = blocks * BLOCK_VECTORS;

    patch_sums sum;
    UNROLLED
    for (int at = 0; at < rows * vectors; at++)
        sum[at / vectors][at % vectors] =
            g->from_zero ? (real_vector){0} : c[vector_at(at / vectors, at % vectors, c_rows)];
    int64_t left = k;
    for (; left >= SIDE; left -= SIDE, a += SIDE * SIDE) {
        _Pragma("GCC unroll 4") for (int p = 0; p < SIDE; p++, b += BLOCK_VECTORS)
            add_products(sum, a + p, b, k, rows, vectors);
    }
    for (; left > 0; left--, a++, b += BLOCK_VECTORS)
        add_products(sum, a, b, k, rows, vectors);
    UNROLLED
    for (int at = 0; at < rows * vectors; at++)
        c[vector_at(at / vectors, at % vectors, c_rows)] =
            canonical_vector(sum[at / vectors][at % vectors]);
}

PTO_INLINE void multiply_columns(const pto_gemm *g, int64_t block, int blocks)
{
    int64_t row = 0;
    for (; row + SIDE <= g->m; row += SIDE) {
        UNROLLED
        for (int part = 0; part < BAND_PATCHES; part++) {
            int first = part * SIDE / BAND_PATCHES, end = (part + 1) * SIDE / BAND_PATCHES;
            multiply_patch(g, row + first, block, end - first, blocks);
        }
    }
    for (; row + 4 <= g->m; row += 4)
        multiply_patch(g, row, block, 4, blocks);
    for (; row < g->m; row++)
        multiply_patch(g, row, block, 1, blocks);
}

void ON_PATH(gemm)(const pto_gemm *gemm)
{
    /* A copy, which the stores to c cannot change. */
    const pto_gemm g = *gemm;
    int64_t blocks = pto_ceil_div(g.n, SIDE), block = 0;
    for (; block + PATCH_BLOCKS <= blocks; block += PATCH_BLOCKS)
        multiply_columns(&g, block, PATCH_BLOCKS);
    for (; block < blocks; block++)
        multiply_columns(&g, block, 1);
}
