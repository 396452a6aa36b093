/* References that come down to matrix products. */
#ifndef PTO_KERNELS_GOLDEN_PRODUCTS_H
#define PTO_KERNELS_GOLDEN_PRODUCTS_H

#include "kernels/golden/golden.h"

/* c[i] = scale * relu(a[i] . b[i] + bias), for each i below `batch`. */
typedef struct {
    pto_golden_product each; /* with the first a and b */
    int64_t batch;
    bool shared_b;    /* there is only one b */
    const void *bias; /* n of FP32, or of INT32 for INT8 operands; or NULL */
    bool relu;
    double scale; /* 0 for none */
} pto_golden_batch;

pto_status pto_golden_batch_matmul(const pto_golden_batch *p, int threads, pto_expected *out,
                                   pto_error *error);

/* x is batch x height x width x channels, and the result likewise. The weights are kernel height x
 * kernel width x channels x out_channels. Each pair is the vertical value, then the horizontal. */
typedef struct {
    pto_dtype dtype;
    int64_t batch, channels, out_channels;
    int64_t size[2], out_size[2], kernel[2], stride[2], padding[2], dilation[2];
} pto_convolution;

pto_status pto_golden_conv2d(const pto_convolution *c, const void *x, const void *weight,
                             int threads, pto_expected *out, pto_error *error);

#endif
