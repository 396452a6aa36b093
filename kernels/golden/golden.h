/* Golden references: what a kernel should compute, and how closely. They take only the dtype names
 * from the simulator, and have their own decoding and arithmetic (libm and OpenBLAS), so that an
 * error in an instruction cannot hide in both. docs/kernels.md states each tolerance. */
#ifndef PTO_KERNELS_GOLDEN_GOLDEN_H
#define PTO_KERNELS_GOLDEN_GOLDEN_H

#include "traces/program.h"

/* Elements `first` to `first + count` of an array of any dtype whose encoding is known. */
void pto_golden_floats(pto_dtype dtype, const void *array, int64_t first, int64_t count,
                       float *values);
void pto_golden_doubles(pto_dtype dtype, const void *array, int64_t first, int64_t count,
                        double *values);
/* For integer dtypes alone. */
void pto_golden_integers(pto_dtype dtype, const void *array, int64_t first, int64_t count,
                         int64_t *values);
/* Copies the elements at `first` plus each offset, undecoded. The dtype must be of whole bytes. */
void pto_golden_pick(pto_dtype dtype, const void *array, int64_t first, const int64_t *offsets,
                     int64_t count, void *picked);
/* As floats, on several threads, into memory from malloc. NULL when memory runs out. */
float *pto_golden_decoded(pto_dtype dtype, const void *array, int64_t count, int threads);

/* Rounds each value to one that `dtype` holds, as a conversion without saturation does. */
void pto_golden_round(pto_dtype dtype, pto_round round, double *values, int64_t count);

/* The gap between 1 and the next value of FP32, FP16 or BF16; 0 for other dtypes. */
double pto_golden_epsilon(pto_dtype dtype);

/* Allocates `count` FP32 values for a result that the kernel stores as `dtype`, and sets the
 * tolerance to one unit in the last place of `dtype`. Callers add what their arithmetic needs. */
pto_status pto_golden_reals(pto_dtype dtype, int64_t count, pto_expected *out, pto_error *error);
/* Turns the values that are too large for `dtype` into infinities, as storing them does. */
void pto_golden_overflow(pto_dtype dtype, float *values, int64_t count);

/* c = a . b, with a of m x k and b of k x n, or the other way round where transposed. */
typedef struct {
    const void *a, *b;
    pto_dtype dtype, out_dtype;
    int64_t m, n, k;
    bool trans_a, trans_b;
    int64_t a_gap; /* unused elements between the stored rows of a */
} pto_golden_product;

/* FP16, BF16 or FP32 operands, or INT8 ones, whose INT32 result is exact. */
pto_status pto_golden_matmul(const pto_golden_product *p, int threads, pto_expected *out,
                             pto_error *error);

/* Row i of the result is row index[i] of the table, exactly. The indices must be in range. */
pto_status pto_golden_gather_rows(const void *table, const int32_t *index, int64_t count,
                                  int64_t row_bytes, pto_dtype dtype, pto_expected *out,
                                  pto_error *error);

#endif
