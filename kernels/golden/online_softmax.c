/* The two halves of a softmax that is taken a block at a time, down the columns of FP32 matrices.
 */
#include "base/parallel.h"
#include "kernels/golden/family.h"

#include <math.h>

enum { BAND_COLS = 256, ULPS = 16 };

static int64_t cols_of(const pto_golden_array *matrix)
{
    return pto_golden_count(matrix) / matrix->shape[0];
}

static double greater(double a, double b)
{
    return isnan(a) || a > b ? a : b;
}

static pto_status allocate(const pto_golden_request *request, int64_t terms)
{
    for (int i = 0; i < PTO_GOLDEN_OUTPUTS; i++) {
        PTO_TRY(pto_golden_result(&request->call->out[i], false, &request->out[i], request->error));
        request->out[i].rtol += (ULPS + sqrt((double)terms)) * pto_golden_epsilon(PTO_FP32);
    }
    return PTO_OK;
}

static void weigh_band(void *context, int64_t begin, int64_t end)
{
    const pto_golden_request *request = context;
    const pto_golden_array *scores = request->call->in;
    const float *x = scores->data;
    float scale = (float)request->call->real[0];
    float *y = request->out[0].data, *max = request->out[1].data, *sum = request->out[2].data;
    int64_t rows = scores->shape[0], cols = cols_of(scores);
    double totals[BAND_COLS] = {0};
    for (int64_t row = 0; row < rows; row++)
        for (int64_t col = begin; col < end; col++)
            max[col] = (float)greater(x[row * cols + col] * scale, row ? max[col] : -INFINITY);
    for (int64_t row = 0; row < rows; row++)
        for (int64_t col = begin; col < end; col++) {
            double weight = exp((double)(x[row * cols + col] * scale) - max[col]);
            y[row * cols + col] = (float)weight;
            sum[col] = (float)(totals[col - begin] += weight);
        }
}

pto_status pto_golden_online_softmax(const pto_golden_request *request)
{
    PTO_TRY(allocate(request, request->call->in->shape[0]));
    pto_parallel_for(request->threads, cols_of(request->call->in), BAND_COLS, weigh_band,
                     (void *)request);
    return PTO_OK;
}

pto_status pto_golden_online_softmax_update(const pto_golden_request *request)
{
    enum { MAX, SUM, OUTPUT, CURRENT };
    const pto_golden_array *in = request->call->in;
    PTO_TRY(allocate(request, 1));
    int64_t cols = cols_of(in);
    const float *old_max = in[MAX].data, *new_max = in[CURRENT + MAX].data;
    float *max = request->out[MAX].data;
    for (int64_t begin = 0; begin < cols; begin += BAND_COLS) {
        int64_t width = PTO_MIN(BAND_COLS, cols - begin);
        double old_weight[BAND_COLS], new_weight[BAND_COLS];
        for (int64_t i = 0, col = begin; i < width; i++, col++) {
            max[col] = (float)greater(old_max[col], new_max[col]);
            old_weight[i] = exp((double)old_max[col] - max[col]);
            new_weight[i] = exp((double)new_max[col] - max[col]);
        }
        for (int part = SUM; part <= OUTPUT; part++) {
            pto_expected *out = &request->out[part];
            const float *old = in[part].data, *new = in[CURRENT + part].data;
            for (int64_t at = begin; at < pto_golden_count(&in[part]); at += cols)
                for (int64_t i = 0; i < width; i++) {
                    double a = old[at + i] * old_weight[i], b = new[at + i] * new_weight[i];
                    double error =
                        0x1p-21 * PTO_MIN(fabs(a), fabs(b)); /* as the terms can cancel */
                    ((float *)out->data)[at + i] = (float)(a + b);
                    out->atol = error > out->atol && isfinite(error) ? error : out->atol;
                }
        }
    }
    return PTO_OK;
}
