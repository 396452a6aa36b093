/* The reference for a decoder layer: the other references in series, in FP32, rounded wherever the
 * kernel stores a tensor. */
#ifndef PTO_KERNELS_GOLDEN_TRANSFORMER_H
#define PTO_KERNELS_GOLDEN_TRANSFORMER_H

#include "kernels/golden/golden.h"

/* Its tensors, in order. */
enum {
    PTO_DECODER_X,              /* batch x q_len x hidden, as y is */
    PTO_DECODER_ATTENTION_NORM, /* hidden */
    PTO_DECODER_W_QKV,          /* hidden x (heads + 2 kv_heads) head_dim */
    PTO_DECODER_COS,            /* q_len x head_dim, as the next is */
    PTO_DECODER_SIN,
    PTO_DECODER_K_CACHE, /* batch x kv_heads x kv_len x head_dim; the last q_len are written */
    PTO_DECODER_V_CACHE,
    PTO_DECODER_W_OUT,     /* heads head_dim x hidden */
    PTO_DECODER_MLP_NORM,  /* hidden */
    PTO_DECODER_W_GATE_UP, /* hidden x 2 ffn */
    PTO_DECODER_W_DOWN,    /* ffn x hidden */
    PTO_DECODER_Y,
};

typedef struct {
    pto_dtype dtype;
    int64_t batch, q_len, kv_len, hidden, heads, kv_heads, head_dim, ffn;
    double eps;
} pto_decoder;

/* `inputs` and `expected` have an entry for each tensor. */
pto_status pto_golden_decoder(const pto_decoder *layer, const void *const *inputs, int threads,
                              pto_expected *expected, pto_error *error);

#endif
