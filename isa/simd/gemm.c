/* The cube's inner loop. Each element's products are added in order of k on every path. */
#include "isa/simd/target.h"

/* A patch of c that fills the registers: PATCH_ROWS rows by PATCH_BLOCKS fractals across. */
enum {
    SIDE = PTO_FRACTAL_ROWS,
    BLOCK_VECTORS = SIDE / VECTOR_LANES,
    PATCH_ROWS = VECTOR_LANES == 16 ? 8 : 4,
    PATCH_BLOCKS = VECTOR_LANES == 16 ? 2 : 1,
};

#define UNROLLED _Pragma("GCC unroll 16")

PTO_INLINE void multiply_patch(const pto_gemm *g, int64_t row, int64_t block, int rows, int blocks)
{
    int64_t k = g->k, c_block = g->c_pitch_rows * BLOCK_VECTORS, b_block = k * BLOCK_VECTORS;
    real_vector *c = (real_vector *)g->c + block * c_block + row * BLOCK_VECTORS;
    const real_vector *b = (const real_vector *)g->b + block * b_block;
    const float *a = g->a + row / SIDE * SIDE * pto_round_up(k, SIDE) + row % SIDE * SIDE;
    int vectors = blocks * BLOCK_VECTORS;

    real_vector sum[PATCH_ROWS][PATCH_BLOCKS * BLOCK_VECTORS];
    UNROLLED for (int i = 0; i < rows; i++) UNROLLED for (int v = 0; v < vectors; v++) sum[i][v] =
        g->from_zero ? (real_vector){0}
                     : c[v / BLOCK_VECTORS * c_block + i * BLOCK_VECTORS + v % BLOCK_VECTORS];
    for (int64_t first = 0; first < k; first += SIDE, a += SIDE * SIDE) {
        int64_t depth = PTO_MIN(k - first, SIDE);
        for (int64_t p = 0; p < depth; p++, b += BLOCK_VECTORS)
            UNROLLED for (int i = 0; i < rows; i++) UNROLLED for (int v = 0; v < vectors; v++)
                sum[i][v] = multiply_add(
                    a[i * SIDE + p], b[v / BLOCK_VECTORS * b_block + v % BLOCK_VECTORS], sum[i][v]);
    }
    UNROLLED for (int i = 0; i < rows; i++) UNROLLED for (int v = 0; v < vectors; v++)
        c[v / BLOCK_VECTORS * c_block + i * BLOCK_VECTORS + v % BLOCK_VECTORS] =
            canonical_vector(sum[i][v]);
}

PTO_INLINE void multiply_columns(const pto_gemm *g, int64_t block, int blocks)
{
    int64_t row = 0;
    for (; row + PATCH_ROWS <= g->m; row += PATCH_ROWS)
        multiply_patch(g, row, block, PATCH_ROWS, blocks);
    for (; row < g->m; row++)
        multiply_patch(g, row, block, 1, blocks);
}

void ON_PATH(gemm)(const pto_gemm *gemm)
{
    int64_t blocks = pto_ceil_div(gemm->n, SIDE), block = 0;
    for (; block + PATCH_BLOCKS <= blocks; block += PATCH_BLOCKS)
        multiply_columns(gemm, block, PATCH_BLOCKS);
    for (; block < blocks; block++)
        multiply_columns(gemm, block, 1);
}
