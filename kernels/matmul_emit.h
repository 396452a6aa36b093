/* The one matrix-multiplication emitter: products of matrices in global memory, double-buffered
 * through L1 and L0, on one cube core. */
#ifndef PTO_KERNELS_MATMUL_EMIT_H
#define PTO_KERNELS_MATMUL_EMIT_H

#include "traces/emitter.h"

typedef struct {
    int32_t m, n, k; /* one cube instruction */
    int32_t step_k;  /* k tiles per load into L1 */
    /* For the chooser: how the operands lie, and what each core used adds to the launch. */
    bool trans_a, trans_b;
    double core_launch_cycles;
} pto_matmul_tiling;

/* c = a . b. The windows have rank 2: a is m x k, b is k x n and c is m x n. A transposed operand
 * is a window whose first stride is 1. */
typedef struct {
    pto_window a, b, c;
    pto_window bias;   /* 1 x n, in the accumulator's dtype or FP16; rank 0 for none */
    pto_window scales; /* 1 x n 64-bit words, for FixPipe; rank 0 for none */
    double scale;      /* for FixPipe; 0 for none */
    bool relu;
    pto_atomic atomic;
} pto_matmul;

/* The buffers of a series of products with one dtype and tiling, and whose turn it is in each. */
typedef struct {
    pto_emitter *emitter;
    pto_dtype dtype;
    pto_matmul_tiling tiling;
    pto_tile a_l1[2], b_l1[2], a_l0[2], b_l0[2], sums[2], bias, scales;
    uint32_t l1_turn, l0_turn, sums_turn, sums_count;
} pto_matmul_pipeline;

/* Fills the zero fields of `tiling` for an m x n x k product spread over `cores`, and refuses one
 * that does not fit the buffers. */
pto_status pto_matmul_choose_tiling(pto_matmul_tiling *tiling, int64_t m, int64_t n, int64_t k,
                                    pto_dtype dtype, uint32_t cores, const pto_limits *limits,
                                    pto_error *error);

/* Places the buffers. */
void pto_matmul_begin(pto_matmul_pipeline *pipeline, pto_emitter *emitter, pto_dtype dtype,
                      pto_matmul_tiling tiling);
/* Emits a product with k of at least 1, tile by tile. Its loads overlap the end of the product
 * before it. */
void pto_matmul_emit(pto_matmul_pipeline *pipeline, const pto_matmul *product);
/* Gives the buffers back. */
void pto_matmul_end(pto_matmul_pipeline *pipeline);

/* The part of `product` that makes rows x cols of c, from (row, col). */
pto_matmul pto_matmul_part(const pto_matmul *product, int64_t row, int64_t col, int64_t rows,
                           int64_t cols);

#endif
