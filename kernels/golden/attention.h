/* The reference for attention: a plain softmax over whole rows of scores. */
#ifndef PTO_KERNELS_GOLDEN_ATTENTION_H
#define PTO_KERNELS_GOLDEN_ATTENTION_H

#include "kernels/golden/golden.h"

/* Each array is batch x heads x length x head_dim. */
typedef struct {
    const void *q, *k, *v;
    pto_dtype dtype;     /* of the arrays */
    pto_dtype precision; /* in which the kernel keeps its weights and its result */
    int64_t batch, heads, kv_heads, q_len, kv_len, head_dim;
    bool causal;
} pto_golden_heads;

pto_status pto_golden_attention(const pto_golden_heads *h, int threads, pto_expected *out,
                                pto_error *error);

#endif
