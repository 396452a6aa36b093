#include "kernels/golden/transformer.h"

#include "kernels/golden/attention.h"
#include "kernels/golden/blas.h"
#include "kernels/golden/operator.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* One rounding can turn a later one, so errors of a unit or so spread through the layer. */
enum { TOLERANCE_UNITS = 4, STRIP = 1024 };

typedef struct {
    const pto_decoder *layer;
    const void *const *inputs;
    int threads;
    pto_error *error;
    pto_blas blas;
    int64_t tokens;
    float *x; /* the residual stream */
    float *h; /* what the last stage gave */
} state;

static void round_all(pto_dtype dtype, float *values, int64_t count)
{
    double strip[STRIP];
    for (int64_t first = 0; dtype != PTO_FP32 && first < count; first += STRIP) {
        int64_t length = PTO_MIN(STRIP, count - first);
        pto_golden_doubles(PTO_FP32, values, first, length, strip);
        pto_golden_round(dtype, PTO_ROUND_RINT, strip, length);
        for (int64_t i = 0; i < length; i++)
            values[first + i] = (float)strip[i];
    }
}

/* Makes `values`, which may be NULL for lack of memory, the stage's result. */
static pto_status advance(state *s, pto_status status, float *values, int64_t cols)
{
    free(s->h);
    s->h = values;
    if (status != PTO_OK || !values)
        return status != PTO_OK ? status : pto_out_of_memory(s->error);
    round_all(s->layer->dtype, values, s->tokens * cols);
    return PTO_OK;
}

static pto_status along_rows(state *s, const char *name, const float *x, int64_t cols,
                             int64_t out_cols, pto_golden_array weight)
{
    pto_golden_call call = {.in = {{x, PTO_FP32, 2, {s->tokens, cols}}, weight},
                            .out = {{NULL, PTO_FP32, 2, {s->tokens, out_cols}}},
                            .axes = PTO_BIT(1),
                            .real = {s->layer->eps}};
    pto_expected out = {0};
    pto_status status = pto_golden_operator(name, &call, s->threads, &out, s->error);
    return advance(s, status, out.data, out_cols);
}

static pto_status normalise(state *s, int weight)
{
    int64_t cols = s->layer->hidden;
    return along_rows(s, "rms_norm", s->x, cols, cols,
                      (pto_golden_array){s->inputs[weight], s->layer->dtype, 1, {cols}});
}

static pto_status project(state *s, int weight, int64_t k, int64_t n)
{
    float *w = pto_golden_decoded(s->layer->dtype, s->inputs[weight], k * n, s->threads);
    float *c = w ? malloc(s->tokens * n * sizeof *c) : NULL;
    if (c)
        pto_blas_multiply_parallel(&s->blas, s->threads, s->tokens, n, k,
                                   (pto_blas_matrix){s->h, k}, (pto_blas_matrix){w, n}, c);
    free(w);
    return advance(s, PTO_OK, c, n);
}

static void add_residual(state *s)
{
    for (int64_t i = 0; i < s->tokens * s->layer->hidden; i++)
        s->x[i] += s->h[i];
    round_all(s->layer->dtype, s->x, s->tokens * s->layer->hidden);
}

static void rotate(const state *s, int64_t position, const float *from, float *to)
{
    int64_t dim = s->layer->head_dim;
    pto_dtype dtype = s->layer->dtype;
    for (int64_t i = 0; i < dim; i++) {
        double cosine, sine, partner = i < dim / 2 ? -from[i + dim / 2] : from[i - dim / 2];
        pto_golden_doubles(dtype, s->inputs[PTO_DECODER_COS], position * dim + i, 1, &cosine);
        pto_golden_doubles(dtype, s->inputs[PTO_DECODER_SIN], position * dim + i, 1, &sine);
        to[i] = (float)(from[i] * cosine + partner * sine);
    }
    round_all(dtype, to, dim);
}

/* Where a token's row of one head lies, in an array whose heads hold `length` rows. */
static int64_t head_row(const pto_decoder *l, int64_t token, int64_t head, int64_t heads,
                        int64_t length)
{
    return ((token / l->q_len * heads + head + 1) * length - l->q_len + token % l->q_len) *
           l->head_dim;
}

static pto_status attend(state *s, float *k, float *v)
{
    const pto_decoder *l = s->layer;
    int64_t dim = l->head_dim;
    float *q = malloc(s->tokens * l->heads * dim * sizeof *q);
    const float *from = s->h;
    for (int64_t token = 0; q && token < s->tokens; token++) {
        for (int64_t head = 0; head < l->heads; head++, from += dim)
            rotate(s, token % l->q_len, from, q + head_row(l, token, head, l->heads, l->q_len));
        for (int64_t head = 0; head < l->kv_heads; head++, from += dim)
            rotate(s, token % l->q_len, from, k + head_row(l, token, head, l->kv_heads, l->kv_len));
        for (int64_t head = 0; head < l->kv_heads; head++, from += dim)
            memcpy(v + head_row(l, token, head, l->kv_heads, l->kv_len), from, dim * sizeof *v);
    }
    pto_golden_heads heads = {q,        k,           v,        PTO_FP32,  l->dtype, l->batch,
                              l->heads, l->kv_heads, l->q_len, l->kv_len, dim,      true};
    pto_expected o = {0};
    pto_status status = q ? pto_golden_attention(&heads, s->threads, &o, s->error) : PTO_OK;
    for (int64_t row = 0; q && status == PTO_OK && row < s->tokens * l->heads; row++)
        memcpy(q + row * dim,
               (float *)o.data + head_row(l, row / l->heads, row % l->heads, l->heads, l->q_len),
               dim * sizeof *q);
    free(o.data);
    return advance(s, status, q, l->heads * dim);
}

static pto_status run_layer(state *s, float *k, float *v)
{
    const pto_decoder *l = s->layer;
    PTO_TRY(normalise(s, PTO_DECODER_ATTENTION_NORM));
    PTO_TRY(project(s, PTO_DECODER_W_QKV, l->hidden, (l->heads + 2 * l->kv_heads) * l->head_dim));
    PTO_TRY(attend(s, k, v));
    PTO_TRY(project(s, PTO_DECODER_W_OUT, l->heads * l->head_dim, l->hidden));
    add_residual(s);
    PTO_TRY(normalise(s, PTO_DECODER_MLP_NORM));
    PTO_TRY(project(s, PTO_DECODER_W_GATE_UP, l->hidden, 2 * l->ffn));
    PTO_TRY(along_rows(s, "swiglu", s->h, 2 * l->ffn, l->ffn, (pto_golden_array){0}));
    PTO_TRY(project(s, PTO_DECODER_W_DOWN, l->ffn, l->hidden));
    add_residual(s);
    return PTO_OK;
}

static void set_tolerance(const pto_decoder *l, pto_expected *out, int64_t count)
{
    const float *values = out->data;
    double largest = 0;
    for (int64_t i = 0; i < count; i++)
        largest = fabsf(values[i]) > largest && isfinite(values[i]) ? fabsf(values[i]) : largest;
    double sums = 0x1p-23 * sqrt((double)PTO_MAX(l->hidden, PTO_MAX(l->ffn, l->kv_len)));
    out->atol = TOLERANCE_UNITS * (pto_golden_epsilon(l->dtype) / 2 + sums) * largest;
}

pto_status pto_golden_decoder(const pto_decoder *layer, const void *const *inputs, int threads,
                              pto_expected *expected, pto_error *error)
{
    state s = {layer, inputs, threads, error, .tokens = layer->batch * layer->q_len};
    int64_t cached = layer->batch * layer->kv_heads * layer->kv_len * layer->head_dim;
    const struct {
        int result, start;
        int64_t count;
    } results[] = {{PTO_DECODER_Y, PTO_DECODER_X, s.tokens * layer->hidden},
                   {PTO_DECODER_K_CACHE, PTO_DECODER_K_CACHE, cached},
                   {PTO_DECODER_V_CACHE, PTO_DECODER_V_CACHE, cached}};
    PTO_TRY(pto_blas_open(&s.blas, threads, error));
    for (size_t i = 0; i < PTO_COUNT_OF(results); i++) {
        float *values =
            pto_golden_decoded(layer->dtype, inputs[results[i].start], results[i].count, threads);
        if (!values)
            return pto_out_of_memory(error);
        expected[results[i].result] = (pto_expected){values, PTO_FP32};
    }
    s.x = expected[PTO_DECODER_Y].data;
    pto_status status =
        run_layer(&s, expected[PTO_DECODER_K_CACHE].data, expected[PTO_DECODER_V_CACHE].data);
    free(s.h);
    for (size_t i = 0; i < PTO_COUNT_OF(results); i++)
        set_tolerance(layer, &expected[results[i].result], results[i].count);
    return status;
}
