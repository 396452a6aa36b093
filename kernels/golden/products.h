/* References that come down to matrix products. */
#ifndef PTO_KERNELS_GOLDEN_PRODUCTS_H
#define PTO_KERNELS_GOLDEN_PRODUCTS_H

#include "kernels/golden/golden.h"

/* c[i] = scale * relu(a[i] . b[i] + bias), for each i below `batch`. */
typedef struct {
    pto_golden_product each; /* with the first a and b */
    int64_t batch;
    bool shared_b;     /* there is only one b */
    bool batch_inside; /* a is m x batch x k, and c is m x batch x n */
    const void *bias;  /* n of FP32, or of INT32 for INT8 operands; or NULL */
    bool relu;
    double scale; /* 0 for none */
} pto_golden_batch;

pto_status pto_golden_batch_matmul(const pto_golden_batch *p, int threads, pto_expected *out,
                                   pto_error *error);

/* With an E8M0 scale for each run of 32 along k: m x pairs x 2 for a, and pairs x n x 2 for b. */
pto_status pto_golden_scaled_mm(const pto_golden_product *p, const void *scale_a,
                                const void *scale_b, int threads, pto_expected *out,
                                pto_error *error);

enum { PTO_CONVOLUTION_AXES = 3 };

/* x is batch x size x channels, the result likewise, and the weights are kernel x channels x
 * out_channels. With `channels_first` they are batch x channels x size, and out_channels x channels
 * of a group x kernel. */
typedef struct {
    pto_dtype dtype;
    int axes;
    bool channels_first;
    int64_t batch, channels, out_channels, groups;
    int64_t size[PTO_CONVOLUTION_AXES], out_size[PTO_CONVOLUTION_AXES],
        kernel[PTO_CONVOLUTION_AXES];
    int64_t stride[PTO_CONVOLUTION_AXES], padding[PTO_CONVOLUTION_AXES],
        dilation[PTO_CONVOLUTION_AXES];
} pto_convolution;

pto_status pto_golden_convolution(const pto_convolution *c, const void *x, const void *weight,
                                  int threads, pto_expected *out, pto_error *error);

#endif
