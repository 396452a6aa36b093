#include "kernels/golden/blas.h"
#include "kernels/golden/golden.h"

#include <math.h>
#include <stdlib.h>

/* This many products of INT8 values sum to at most 2^24, which FP32 holds exactly. */
enum { EXACT_TERMS = 1024 };

/* The greatest Euclidean length among the rows of a matrix, over its finite elements. */
static double longest_row(pto_blas_matrix matrix, int64_t rows, int64_t cols)
{
    enum { BAND = 64 };
    double longest = 0;
    int64_t band = matrix.transposed ? BAND : 1;
    for (int64_t row = 0; row < rows; row += band) {
        double squares[BAND] = {0};
        int64_t count = PTO_MIN(band, rows - row);
        for (int64_t col = 0; col < cols; col++) {
            const float *x = pto_blas_from(matrix, row, col).data;
            for (int64_t i = 0; i < count; i++)
                squares[i] += isfinite(x[i]) ? (double)x[i] * x[i] : 0;
        }
        for (int64_t i = 0; i < count; i++)
            longest = fmax(longest, squares[i]);
    }
    return sqrt(longest);
}

static pto_status multiply_reals(const pto_blas *blas, const pto_golden_product *p,
                                 pto_blas_matrix a, pto_blas_matrix b, int threads,
                                 pto_expected *out, pto_error *error)
{
    PTO_TRY(pto_golden_reals(p->out_dtype, p->m * p->n, out, error));
    pto_blas_multiply_parallel(blas, threads, p->m, p->n, p->k, a, b, out->data);
    pto_golden_overflow(p->out_dtype, out->data, p->m * p->n);
    /* No partial sum exceeds the product of the lengths. Roundings add up as a random walk, except
     * where the terms are alike, and then the error is relative to the result. */
    b.transposed = !b.transposed;
    out->atol += 0x1p-23 * (sqrt((double)p->k) + 2) * longest_row(a, p->m, p->k) *
                 longest_row(b, p->n, p->k);
    out->rtol += 0x1p-25 * (double)p->k;
    return PTO_OK;
}

static pto_status multiply_integers(const pto_blas *blas, const pto_golden_product *p,
                                    pto_blas_matrix a, pto_blas_matrix b, int threads,
                                    pto_expected *out, pto_error *error)
{
    int64_t count = p->m * p->n;
    uint32_t *sums = calloc(count, sizeof *sums); /* unsigned, as the accumulator wraps round */
    float *part = malloc(count * sizeof *part);
    *out = (pto_expected){sums, PTO_INT32};
    bool allocated = sums && part;
    for (int64_t k = 0; allocated && k < p->k; k += EXACT_TERMS) {
        pto_blas_multiply_parallel(blas, threads, p->m, p->n, PTO_MIN(EXACT_TERMS, p->k - k),
                                   pto_blas_from(a, 0, k), pto_blas_from(b, k, 0), part);
        for (int64_t i = 0; i < count; i++)
            sums[i] += (uint32_t)(int32_t)part[i];
    }
    free(part);
    return allocated ? PTO_OK : pto_out_of_memory(error);
}

pto_status pto_golden_matmul(const pto_golden_product *p, int threads, pto_expected *out,
                             pto_error *error)
{
    pto_blas blas;
    PTO_TRY(pto_blas_open(&blas, threads, error));
    int64_t rows = p->trans_a ? p->k : p->m, cols = p->trans_a ? p->m : p->k;
    float *a = p->a_gap ? pto_alloc_array(rows * cols * (int64_t)sizeof *a)
                        : pto_golden_decoded(p->dtype, p->a, rows * cols, threads);
    for (int64_t row = 0; a && p->a_gap && row < rows; row++)
        pto_golden_floats(p->dtype, p->a, row * (cols + p->a_gap), cols, a + row * cols);
    float *b = pto_golden_decoded(p->dtype, p->b, p->k * p->n, threads);
    pto_blas_matrix left = {a, cols, p->trans_a};
    pto_blas_matrix right = {b, p->trans_b ? p->k : p->n, p->trans_b};
    pto_status status = !a || !b ? pto_out_of_memory(error)
                        : p->dtype == PTO_INT8
                            ? multiply_integers(&blas, p, left, right, threads, out, error)
                            : multiply_reals(&blas, p, left, right, threads, out, error);
    free(a);
    free(b);
    return status;
}
