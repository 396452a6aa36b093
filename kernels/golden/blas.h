/* OpenBLAS, opened when a reference needs it: linking it would slow the start of every process. */
#ifndef PTO_KERNELS_GOLDEN_BLAS_H
#define PTO_KERNELS_GOLDEN_BLAS_H

#include "base/error.h"
#include "base/util.h"

typedef struct {
    void (*sgemm)(int order, int trans_a, int trans_b, int m, int n, int k, float alpha,
                  const float *a, int lda, const float *b, int ldb, float beta, float *c, int ldc);
} pto_blas;

/* Element (i, j) is at data[i * pitch + j], or at data[j * pitch + i] if transposed. */
typedef struct {
    const float *data;
    int64_t pitch;
    bool transposed;
} pto_blas_matrix;

static inline pto_blas_matrix pto_blas_from(pto_blas_matrix matrix, int64_t row, int64_t col)
{
    matrix.data += matrix.transposed ? col * matrix.pitch + row : row * matrix.pitch + col;
    return matrix;
}

pto_status pto_blas_open(pto_blas *blas, int threads, pto_error *error);

/* c = a . b on the caller's thread. */
void pto_blas_multiply(const pto_blas *blas, int64_t m, int64_t n, int64_t k, pto_blas_matrix a,
                       pto_blas_matrix b, float *c, int64_t c_pitch);
/* The same on several threads, into a dense c. */
void pto_blas_multiply_parallel(const pto_blas *blas, int threads, int64_t m, int64_t n, int64_t k,
                                pto_blas_matrix a, pto_blas_matrix b, float *c);

#endif
