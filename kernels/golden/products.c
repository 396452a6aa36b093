#include "kernels/golden/products.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* For each thread. All the patches at once would take many times the memory of the image. */
enum { BAND_PIXELS = 1024 };

/* FixPipe keeps 10 bits of a scale's fraction. */
static double stored_scale(double scale)
{
    int exponent;
    double fraction = frexpf((float)scale, &exponent);
    return scale == 0 ? 1 : ldexp(trunc(ldexp(fraction, 11)), exponent - 11);
}

/* Turns one product's sums into elements `first` onwards of the result. */
static void finish(const pto_golden_batch *p, const pto_expected *sums, int64_t first,
                   pto_expected *out)
{
    double scale = stored_scale(p->scale);
    for (int64_t row = 0, i = 0; row < p->each.m; row++)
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
                ((int32_t *)out->data)[first + i] = (int32_t)value;
            else
                ((float *)out->data)[first + i] = (float)value;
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
    double rtol = 0, atol = 0;
    for (int64_t i = 0; i < p->batch; i++) {
        one.a = (const char *)p->each.a + pto_dtype_bytes(one.dtype, i * one.m * one.k);
        one.b = (const char *)p->each.b +
                pto_dtype_bytes(one.dtype, p->shared_b ? 0 : i * one.k * one.n);
        pto_expected sums = {0};
        pto_status status = pto_golden_matmul(&one, threads, &sums, error);
        if (status == PTO_OK)
            finish(p, &sums, i * count, out);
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

/* Copies the patch under each of some output pixels into a row. */
static void unfold(const pto_convolution *c, const char *x, int64_t first, int64_t count,
                   char *patches)
{
    int64_t pixel_bytes = pto_dtype_bytes(c->dtype, c->channels);
    int64_t taps = c->kernel[0] * c->kernel[1], pixels = c->out_size[0] * c->out_size[1];
    for (int64_t pixel = first; pixel < first + count; pixel++)
        for (int64_t tap = 0; tap < taps; tap++, patches += pixel_bytes) {
            int64_t row = pixel % pixels / c->out_size[1] * c->stride[0] - c->padding[0] +
                          tap / c->kernel[1] * c->dilation[0];
            int64_t col = pixel % c->out_size[1] * c->stride[1] - c->padding[1] +
                          tap % c->kernel[1] * c->dilation[1];
            if (row >= 0 && row < c->size[0] && col >= 0 && col < c->size[1])
                memcpy(patches,
                       x + ((pixel / pixels * c->size[0] + row) * c->size[1] + col) * pixel_bytes,
                       pixel_bytes);
            else
                memset(patches, 0, pixel_bytes);
        }
}

pto_status pto_golden_conv2d(const pto_convolution *c, const void *x, const void *weight,
                             int threads, pto_expected *out, pto_error *error)
{
    pto_golden_product product = {.b = weight,
                                  .dtype = c->dtype,
                                  .out_dtype = c->dtype == PTO_INT8 ? PTO_INT32 : c->dtype,
                                  .m = c->batch * c->out_size[0] * c->out_size[1],
                                  .n = c->out_channels,
                                  .k = c->kernel[0] * c->kernel[1] * c->channels};
    int64_t pixels = product.m, band = PTO_MIN(pixels, (int64_t)threads * BAND_PIXELS);
    pto_dtype stored = product.out_dtype == PTO_INT32 ? PTO_INT32 : PTO_FP32;
    int64_t pixel_bytes = pto_dtype_bytes(stored, product.n);
    char *patches = pto_alloc_array(band * pto_dtype_bytes(c->dtype, product.k));
    *out = (pto_expected){pto_alloc_array(pixels * pixel_bytes), stored};
    pto_status status = patches && out->data ? PTO_OK : pto_out_of_memory(error);
    product.a = patches;
    for (int64_t first = 0; patches && out->data && status == PTO_OK && first < pixels;
         first += band) {
        pto_expected sums = {0};
        product.m = PTO_MIN(band, pixels - first);
        unfold(c, x, first, product.m, patches);
        if ((status = pto_golden_matmul(&product, threads, &sums, error)) == PTO_OK)
            memcpy((char *)out->data + first * pixel_bytes, sums.data, product.m * pixel_bytes);
        out->rtol = sums.rtol;
        out->atol = fmax(out->atol, sums.atol);
        free(sums.data);
    }
    free(patches);
    return status;
}
