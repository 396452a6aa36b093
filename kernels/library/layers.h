/* Parts of neural networks, recorded from operators. Like the vendor's, they compute in FP32 and
 * round once. */
#ifndef PTO_KERNELS_LIBRARY_LAYERS_H
#define PTO_KERNELS_LIBRARY_LAYERS_H

#include "kernels/library/draft.h"

pto_var *pto_layer_silu(pto_recording *r, pto_var *x);
pto_var *pto_layer_gelu(pto_recording *r, pto_var *x, bool by_tanh);
/* silu(first half) * second half. */
pto_var *pto_layer_swiglu(pto_recording *r, pto_var *x, int axis);
/* Without a bias the mean stays in, which makes it the RMS norm. */
pto_var *pto_layer_norm(pto_recording *r, pto_var *x, int axis, pto_var *weight, pto_var *bias,
                        double eps);
/* Stores x * cos + (-second half, first half) * sin, over the last axis, into `to` at `corner`. */
void pto_layer_rope(pto_recording *r, pto_var *x, pto_var *cosines, pto_var *sines, pto_var *to,
                    pto_shape corner);
/* INT8 values, and for each line along `axis` the scale that restores them. */
pto_var *pto_layer_dynamic_quant(pto_recording *r, pto_var *x, int axis, pto_var **scale);

typedef struct {
    bool causal;
    bool length_first;       /* q and the result are batch x length x heads x head_dim */
    int64_t tile_q, tile_kv; /* 0 for a default */
} pto_attention_options;

/* Flash attention over tensors of batch x heads x length x head_dim. */
pto_var *pto_layer_attention(pto_draft *d, pto_var *q, pto_var *k, pto_var *v,
                             pto_attention_options options);

#endif
