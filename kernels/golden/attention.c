#include "kernels/golden/attention.h"

#include "base/parallel.h"
#include "kernels/golden/blas.h"

#include <math.h>
#include <stdlib.h>

enum { BAND_ROWS = 128, SHARE_ROWS = 8 * BAND_ROWS };

/* What the tolerance depends on. */
typedef struct {
    double value, score;
    double weight_norm; /* Euclidean, of a row of weights that sum to 1 */
    bool computed;
} extremes;

/* The heads that share keys form one matrix of rows, which threads take in shares. */
typedef struct {
    const pto_golden_heads *h;
    pto_blas blas;
    int64_t rows, shares;
    float *o;
    extremes *seen; /* per share */
} job;

static void softmax(float *row, int64_t visible, int64_t count, float scale, extremes *seen)
{
    float max = -INFINITY;
    double sum = 0, squares = 0;
    for (int64_t j = 0; j < visible; j++)
        max = row[j] > max ? row[j] : max;
    for (int64_t j = 0; j < visible; j++) {
        row[j] = expf((row[j] - max) * scale);
        sum += row[j];
        squares += row[j] * row[j];
    }
    float share = (float)(1 / sum);
    for (int64_t j = 0; j < count; j++)
        row[j] = j < visible ? row[j] * share : 0;
    seen->score = fmax(seen->score, isfinite(max) ? fabsf(max * scale) : 0);
    seen->weight_norm = fmax(seen->weight_norm, sqrt(squares) / sum);
}

static void attend(const job *j, int64_t share, float *k, extremes *seen)
{
    const pto_golden_heads *h = j->h;
    int64_t group = share / j->shares, begin = share % j->shares * SHARE_ROWS;
    int64_t end = PTO_MIN(begin + SHARE_ROWS, j->rows), dim = h->head_dim, keys = h->kv_len;
    float *v = k + keys * dim, *q = v + keys * dim, *scores = q + BAND_ROWS * dim;
    pto_golden_floats(h->dtype, h->k, group * keys * dim, keys * dim, k);
    pto_golden_floats(h->dtype, h->v, group * keys * dim, keys * dim, v);
    for (int64_t i = 0; i < keys * dim; i++)
        if (fabsf(v[i]) > seen->value && isfinite(v[i]))
            seen->value = fabsf(v[i]);
    for (int64_t row = begin; row < end; row += BAND_ROWS) {
        int64_t rows = PTO_MIN(BAND_ROWS, end - row), first = (group * j->rows + row) * dim;
        pto_golden_floats(h->dtype, h->q, first, rows * dim, q);
        pto_blas_multiply(&j->blas, rows, keys, dim, (pto_blas_matrix){q, dim},
                          (pto_blas_matrix){k, dim, true}, scores, keys);
        for (int64_t i = 0; i < rows; i++) {
            int64_t hidden = h->causal ? h->q_len - 1 - (row + i) % h->q_len : 0;
            softmax(scores + i * keys, keys - hidden, keys, 1 / sqrtf((float)dim), seen);
        }
        pto_blas_multiply(&j->blas, rows, dim, keys, (pto_blas_matrix){scores, keys},
                          (pto_blas_matrix){v, dim}, j->o + first, dim);
    }
    seen->computed = true;
}

static void attend_shares(void *context, int64_t begin, int64_t end)
{
    const job *j = context;
    int64_t dim = j->h->head_dim, keys = j->h->kv_len;
    float *room =
        malloc(((2 * keys + BAND_ROWS) * dim + PTO_MIN(BAND_ROWS, j->rows) * keys) * sizeof *room);
    for (int64_t share = begin; room && share < end; share++)
        attend(j, share, room, &j->seen[share]);
    free(room);
}

pto_status pto_golden_attention(const pto_golden_heads *h, int threads, pto_expected *out,
                                pto_error *error)
{
    job j = {.h = h, .rows = h->heads / h->kv_heads * h->q_len};
    j.shares = pto_ceil_div(j.rows, SHARE_ROWS);
    int64_t groups = h->batch * h->kv_heads, shares = groups * j.shares;
    PTO_TRY(pto_blas_open(&j.blas, threads, error));
    PTO_TRY(pto_golden_reals(h->precision, groups * j.rows * h->head_dim, out, error));
    j.o = out->data;
    if (!(j.seen = calloc(shares, sizeof *j.seen)))
        return pto_out_of_memory(error);
    pto_parallel_for(threads, shares, 1 + shares / 64, attend_shares, &j);
    extremes all = {.computed = true};
    for (const extremes *one = j.seen; one < j.seen + shares; one++)
        all = (extremes){fmax(all.value, one->value), fmax(all.score, one->score),
                         fmax(all.weight_norm, one->weight_norm), all.computed && one->computed};
    free(j.seen);
    /* Each weight is rounded, which adds up as a random walk but never exceeds half a unit. An
     * error in a score, from its FP32 sum, is a relative error in its weight. */
    double epsilon = pto_golden_epsilon(h->precision);
    out->rtol = 2 * epsilon + 0x1p-25 * (double)h->kv_len;
    out->atol += all.value * (epsilon * fmin(0.5, 1.5 * all.weight_norm) +
                              0x1p-22 * (4 + all.score * sqrt((double)h->head_dim)));
    return all.computed ? PTO_OK : pto_out_of_memory(error);
}
