/* A decoder layer in the style of Llama, for prefill or decode. Each stage has its own label, by
 * which a run reports its time. */
#include "kernels/golden/transformer.h"
#include "kernels/library/layers.h"

#include <inttypes.h>
#include <math.h>

enum { MAX_SIZE = 1 << 24 };

static pto_decoder sizes_of(const pto_args *args)
{
    pto_decoder l = {.dtype = pto_arg_int(args, "dtype", 0),
                     .batch = pto_arg_int(args, "batch", 0),
                     .q_len = pto_arg_int(args, "q_len", 0),
                     .hidden = pto_arg_int(args, "hidden", 0),
                     .heads = pto_arg_int(args, "heads", 0),
                     .ffn = pto_arg_int(args, "ffn", 0),
                     .eps = pto_arg_get(args, "eps")->real};
    l.kv_len = pto_arg_int(args, "kv_len", l.q_len);
    l.kv_heads = pto_arg_int(args, "kv_heads", l.heads);
    l.head_dim = pto_arg_int(args, "head_dim", l.hidden / l.heads);
    return l;
}

static bool sizes_agree(pto_recording *r, const pto_decoder *l)
{
    int64_t sizes[] = {l->batch, l->q_len, l->hidden, l->heads, l->kv_heads, l->head_dim, l->ffn};
    for (size_t i = 0; i < PTO_COUNT_OF(sizes); i++)
        if (sizes[i] > MAX_SIZE)
            pto_refuse(r, "a size is %" PRId64 "; the limit is %d", sizes[i], MAX_SIZE);
    if (l->head_dim < 2 || l->head_dim % 2)
        pto_refuse(r, "head_dim is %" PRId64 "; rope needs an even number", l->head_dim);
    if (l->kv_len < l->q_len)
        pto_refuse(r, "kv_len counts the new tokens too, so it cannot be less than q_len");
    return !pto_record_failed(r);
}

/* Scaled so that a product has about the spread of its input. */
static pto_var *weight(pto_draft *d, const char *name, int64_t rows, int64_t cols)
{
    double bound = sqrt(3 / (double)rows);
    return pto_draft_input(d, name, PTO_INPUT, d->dtype, (pto_shape){2, {rows, cols}},
                           (pto_range){-bound, bound});
}

static void declare(pto_draft *d, const pto_decoder *l, pto_var **t)
{
    pto_shape x = {3, {l->batch, l->q_len, l->hidden}}, row = {1, {l->hidden}};
    pto_shape angles = {2, {l->q_len, l->head_dim}};
    pto_shape cache = {4, {l->batch, l->kv_heads, l->kv_len, l->head_dim}};
    pto_range unit = {-1, 1}, gain = {0.5, 1.5}, keys = {-2, 2};
    pto_dtype dtype = d->dtype;
    t[PTO_DECODER_X] = pto_draft_input(d, "x", PTO_INPUT, dtype, x, unit);
    t[PTO_DECODER_ATTENTION_NORM] =
        pto_draft_input(d, "attention_norm", PTO_INPUT, dtype, row, gain);
    t[PTO_DECODER_W_QKV] =
        weight(d, "w_qkv", l->hidden, (l->heads + 2 * l->kv_heads) * l->head_dim);
    t[PTO_DECODER_COS] = pto_draft_input(d, "cos", PTO_INPUT, dtype, angles, unit);
    t[PTO_DECODER_SIN] = pto_draft_input(d, "sin", PTO_INPUT, dtype, angles, unit);
    t[PTO_DECODER_K_CACHE] = pto_draft_input(d, "k_cache", PTO_INOUT, dtype, cache, keys);
    t[PTO_DECODER_V_CACHE] = pto_draft_input(d, "v_cache", PTO_INOUT, dtype, cache, keys);
    t[PTO_DECODER_W_OUT] = weight(d, "w_out", l->heads * l->head_dim, l->hidden);
    t[PTO_DECODER_MLP_NORM] = pto_draft_input(d, "mlp_norm", PTO_INPUT, dtype, row, gain);
    t[PTO_DECODER_W_GATE_UP] = weight(d, "w_gate_up", l->hidden, 2 * l->ffn);
    t[PTO_DECODER_W_DOWN] = weight(d, "w_down", l->ffn, l->hidden);
    t[PTO_DECODER_Y] = pto_draft_blank_output(d, "y", dtype, x);
}

static pto_var *project(pto_recording *r, const char *label, pto_var *x, pto_var *w)
{
    pto_record_label(r, label);
    return PTO_DO(r, "matmul", x, w, x->dtype);
}

/* `count` heads of the joint projection, as batch x q_len x count x head_dim. */
static pto_var *heads_of(pto_recording *r, const pto_decoder *l, pto_var *qkv, int64_t first,
                         int64_t count)
{
    return PTO_DO(r, "view", qkv, PTO_LIST(l->batch, l->q_len, count, l->head_dim),
                  PTO_LIST(0, 0, first, 0));
}

static pto_var *attention(pto_draft *d, const pto_decoder *l, pto_var *const *t, pto_var *qkv)
{
    static const int heads_first[] = {0, 2, 1, 3};
    pto_recording *r = d->r;
    pto_shape newest = {4, {0, 0, l->kv_len - l->q_len, 0}};
    pto_var *cosines = t[PTO_DECODER_COS], *sines = t[PTO_DECODER_SIN];

    pto_record_label(r, "rope");
    qkv = PTO_DO(r, "reshape", qkv, PTO_LIST(l->batch, l->q_len, -1, l->head_dim));
    pto_var *q = PTO_DECLARE(r, d->dtype, l->batch, l->q_len, l->heads, l->head_dim);
    pto_layer_rope(r, heads_of(r, l, qkv, 0, l->heads), PTO_DO(r, "unsqueeze", cosines, 1),
                   PTO_DO(r, "unsqueeze", sines, 1), q, (pto_shape){4});
    pto_var *k = pto_reorder(r, heads_of(r, l, qkv, l->heads, l->kv_heads), heads_first);
    pto_layer_rope(r, k, cosines, sines, t[PTO_DECODER_K_CACHE], newest);

    pto_record_label(r, "cache_values");
    pto_var *v = heads_of(r, l, qkv, l->heads + l->kv_heads, l->kv_heads);
    PTO_DO(r, "assemble", pto_reorder(r, v, heads_first), pto_shape_value(r, newest),
           t[PTO_DECODER_V_CACHE]);

    pto_record_label(r, "attention");
    pto_var *o = pto_layer_attention(d, q, t[PTO_DECODER_K_CACHE], t[PTO_DECODER_V_CACHE],
                                     (pto_attention_options){.causal = true, .length_first = true});
    return PTO_DO(r, "reshape", o, PTO_LIST(l->batch * l->q_len, -1));
}

static void record(pto_draft *d)
{
    pto_recording *r = d->r;
    pto_decoder l = sizes_of(d->args);
    pto_var *t[PTO_DECODER_Y + 1];
    if (!sizes_agree(r, &l))
        return;
    declare(d, &l, t);

    pto_record_label(r, "attention_norm");
    pto_var *x = PTO_DO(r, "reshape", t[PTO_DECODER_X], PTO_LIST(-1, l.hidden));
    pto_var *h = PTO_DO(r, "rms_norm", x, t[PTO_DECODER_ATTENTION_NORM], l.eps);
    h = attention(d, &l, t, project(r, "qkv_matmul", h, t[PTO_DECODER_W_QKV]));
    h = project(r, "out_matmul", h, t[PTO_DECODER_W_OUT]);

    pto_record_label(r, "residual_mlp_norm");
    x = PTO_DO(r, "add", x, h);
    h = PTO_DO(r, "rms_norm", x, t[PTO_DECODER_MLP_NORM], l.eps);
    h = project(r, "gate_up_matmul", h, t[PTO_DECODER_W_GATE_UP]);
    pto_record_label(r, "swiglu");
    h = project(r, "down_matmul", pto_layer_swiglu(r, h, 1), t[PTO_DECODER_W_DOWN]);
    pto_record_label(r, "residual");
    pto_move(r, t[PTO_DECODER_Y], PTO_DO(r, "add", x, h));
}

static pto_status expect(const pto_args *args, const void *const *inputs, int threads,
                         pto_expected *expected, pto_error *error)
{
    pto_decoder layer = sizes_of(args);
    return pto_golden_decoder(&layer, inputs, threads, expected, error);
}

static const pto_param params[] = {
    PTO_COMMON_PARAMS("fp16"),
    {"batch", PTO_PARAM_COUNT, "1", "sequences"},
    {"q_len", PTO_PARAM_COUNT, "256", "new tokens per sequence; 1 for decoding"},
    {"kv_len", PTO_PARAM_COUNT, NULL, "cached tokens, the new ones included; by default q_len"},
    {"hidden", PTO_PARAM_COUNT, "1024", "the model's width"},
    {"heads", PTO_PARAM_COUNT, "8", "query heads"},
    {"kv_heads", PTO_PARAM_COUNT, NULL, "key and value heads; by default as many as heads"},
    {"head_dim", PTO_PARAM_COUNT, NULL, "by default hidden / heads"},
    {"ffn", PTO_PARAM_COUNT, "2816", "the width of the feed-forward part"},
    {"eps", PTO_PARAM_REAL, "1e-6", "added to the mean square in each norm"},
    {NULL}};

const pto_kernel pto_kernel_transformer_layer =
    PTO_DRAFT_KERNEL(transformer_layer, params, "a decoder layer, with time reported per operator",
                     record, PTO_DTYPES_REAL, .expect = expect);
