#include "kernels/golden/products.h"

#include <math.h>
#include <stdlib.h>

/* FixPipe keeps 10 bits of a scale's fraction. */
static double stored_scale(double scale)
{
    int exponent;
    double fraction = frexpf((float)scale, &exponent);
    return scale == 0 ? 1 : ldexp(trunc(ldexp(fraction, 11)), exponent - 11);
}

/* Turns the sums of product `number` into their part of the result. */
static void finish(const pto_golden_batch *p, const pto_expected *sums, int64_t number,
                   pto_expected *out)
{
    double scale = stored_scale(p->scale);
    for (int64_t row = 0, i = 0; row < p->each.m; row++) {
        int64_t first =
            (p->batch_inside ? row * p->batch + number : number * p->each.m + row) * p->each.n;
        for (int64_t col = 0; col < p->each.n; col++, i++) {
            double value;
            if (sums->dtype == PTO_INT32)
                value = (int32_t)(((const uint32_t *)sums->data)[i] +
                                  (p->bias ? ((const uint32_t *)p->bias)[col] : 0));
            else
                value = ((const float *)sums->data)[i] +
                        (p->bias ? (double)((const float *)p->bias)[col] : 0);
            value = (p->relu && value < 0 ? 0 : value) * scale;
            if (out->dtype == PTO_INT32)
                ((int32_t *)out->data)[first + col] = (int32_t)value;
            else
                ((float *)out->data)[first + col] = (float)value;
        }
    }
}

static double largest_bias(const pto_golden_batch *p)
{
    double largest = 0;
    for (int64_t col = 0; p->bias && p->each.dtype != PTO_INT8 && col < p->each.n; col++) {
        float bias = ((const float *)p->bias)[col];
        largest = isfinite(bias) ? fmax(largest, fabsf(bias)) : largest;
    }
    return largest;
}

pto_status pto_golden_batch_matmul(const pto_golden_batch *p, int threads, pto_expected *out,
                                   pto_error *error)
{
    pto_golden_product one = p->each;
    int64_t count = one.m * one.n;
    if (one.out_dtype != PTO_INT32)
        PTO_TRY(pto_golden_reals(one.out_dtype, p->batch * count, out, error));
    else if (!(*out = (pto_expected){malloc(p->batch * count * sizeof(int32_t)), PTO_INT32}).data)
        return pto_out_of_memory(error);
    one.out_dtype = one.dtype == PTO_INT8 ? PTO_INT32 : PTO_FP32;
    one.a_gap = p->batch_inside ? (p->batch - 1) * one.k : 0;
    double rtol = 0, atol = 0;
    for (int64_t i = 0; i < p->batch; i++) {
        one.a = (const char *)p->each.a +
                pto_dtype_bytes(one.dtype, i * (p->batch_inside ? 1 : one.m) * one.k);
        one.b = (const char *)p->each.b +
                pto_dtype_bytes(one.dtype, p->shared_b ? 0 : i * one.k * one.n);
        pto_expected sums = {0};
        pto_status status = pto_golden_matmul(&one, threads, &sums, error);
        if (status == PTO_OK)
            finish(p, &sums, i, out);
        free(sums.data);
        PTO_TRY(status);
        rtol = fmax(rtol, sums.rtol);
        atol = fmax(atol, sums.atol);
    }
    /* A bias can cancel a sum, whose relative error then counts as an absolute one. */
    out->rtol += rtol;
    out->atol += (atol + rtol * largest_bias(p)) * fabs(stored_scale(p->scale));
    if (out->dtype == PTO_FP32)
        pto_golden_overflow(p->each.out_dtype, out->data, p->batch * count);
    return PTO_OK;
}
