/* Formats in which each run of 32 elements shares a scale that is a power of two. */
#include "base/parallel.h"
#include "kernels/golden/family.h"
#include "kernels/golden/products.h"

#include <math.h>
#include <stdlib.h>

enum { RUN = 32 };

/* Scales are stored in pairs, which come last: outer x pairs x inner x 2. */
static int64_t scale_number(int64_t outer, int64_t run, int64_t inner, int64_t length,
                            int64_t inners)
{
    return ((outer * pto_ceil_div(length, INT64_C(2) * RUN) + run / 2) * inners + inner) * 2 +
           run % 2;
}

static double scale_for(double peak, double largest, bool rounds_up)
{
    if (isnan(peak))
        return NAN;
    double exponent = rounds_up ? ceil(log2(peak / largest)) : logb(peak) - logb(largest);
    return exp2(fmin(fmax(exponent, -127), 127));
}

/* A line is the elements that differ only on the axis `dim`. */
static void quantise_lines(void *context, int64_t begin, int64_t end)
{
    const pto_golden_request *request = context;
    const pto_golden_call *c = request->call;
    int64_t length = c->in->shape[c->dim],
            inners = c->dim == c->in->rank - 1 ? 1 : c->in->shape[c->dim + 1];
    double largest = c->out->dtype == PTO_FP8_E4M3 ? 448 : 6, raw[RUN], values[RUN];
    int64_t offsets[RUN];
    for (int64_t i = 0; i < RUN; i++)
        offsets[i] = i * inners;
    for (int64_t line = begin; line < end; line++) {
        int64_t outer = line / inners, inner = line % inners;
        for (int64_t run = 0; run < 2 * pto_ceil_div(length, INT64_C(2) * RUN); run++) {
            int64_t first = (outer * length + run * RUN) * inners + inner;
            int64_t count = PTO_MIN(RUN, length - run * RUN);
            pto_golden_pick(c->in->dtype, c->in->data, first, offsets, count, raw);
            pto_golden_doubles(c->in->dtype, raw, 0, count, values);
            double peak = 0;
            for (int64_t i = 0; i < count; i++)
                peak = isnan(peak) || peak > fabs(values[i]) ? peak : fabs(values[i]);
            double scale = scale_for(peak, largest, c->integer);
            for (int64_t i = 0; i < count; i++) {
                double value = values[i] / scale;
                values[i] = fabs(value) > largest ? copysign(largest, value) : value;
            }
            pto_golden_round(c->out->dtype, PTO_ROUND_RINT, values, count);
            pto_golden_put(&request->out[0], c->out->dtype, first, inners, count, values);
            pto_golden_put(&request->out[1], PTO_FP8_E8M0,
                           scale_number(outer, run, inner, length, inners), 1, 1, &scale);
        }
    }
}

pto_status pto_golden_quant_mx(const pto_golden_request *request)
{
    const pto_golden_call *c = request->call;
    int64_t length = c->in->shape[c->dim];
    for (int i = 0; i < 2; i++)
        PTO_TRY(pto_golden_result(&c->out[i], true, &request->out[i], request->error));
    pto_parallel_for(request->threads, pto_golden_count(c->in) / length, 1 + (1 << 16) / length,
                     quantise_lines, (void *)request);
    return PTO_OK;
}

/* A matrix of outer x k x inner, times its scales. NULL when memory runs out. */
static float *rescaled(const pto_golden_product *p, const void *matrix, const void *scales,
                       int64_t outers, int64_t inners, int threads)
{
    float *values = pto_golden_decoded(p->dtype, matrix, outers * p->k * inners, threads);
    float *factors =
        pto_golden_decoded(PTO_FP8_E8M0, scales, scale_number(outers, 0, 0, p->k, inners), threads);
    for (int64_t row = 0; values && factors && row < outers * p->k; row++) {
        const float *pair = factors + scale_number(row / p->k, row % p->k / RUN, 0, p->k, inners);
        for (int64_t inner = 0; inner < inners; inner++)
            values[row * inners + inner] *= pair[2 * inner];
    }
    if (!factors) {
        free(values);
        return NULL;
    }
    free(factors);
    return values;
}

pto_status pto_golden_scaled_mm(const pto_golden_product *p, const void *scale_a,
                                const void *scale_b, int threads, pto_expected *out,
                                pto_error *error)
{
    float *a = rescaled(p, p->a, scale_a, p->m, 1, threads),
          *b = rescaled(p, p->b, scale_b, 1, p->n, threads);
    pto_golden_product plain = {a, b, PTO_FP32, p->out_dtype, p->m, p->n, p->k};
    pto_status status =
        a && b ? pto_golden_matmul(&plain, threads, out, error) : pto_out_of_memory(error);
    free(a);
    free(b);
    return status;
}
