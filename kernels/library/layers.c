#include "kernels/library/layers.h"

#include <float.h>
#include <inttypes.h>
#include <math.h>

static pto_var *wide(pto_recording *r, pto_var *x)
{
    return PTO_DO(r, "cast", x, PTO_FP32);
}

/* x / (1 + exp(exponent)) */
static pto_var *gated(pto_recording *r, pto_var *x, pto_var *exponent)
{
    pto_var *growth = PTO_DO(r, "exp", exponent);
    pto_var *divisor = PTO_DO(r, "add", growth, 1.0);
    return PTO_DO(r, "div", x, divisor);
}

pto_var *pto_layer_silu(pto_recording *r, pto_var *x)
{
    pto_var *value = wide(r, x);
    return PTO_DO(r, "cast", gated(r, value, PTO_DO(r, "neg", value)), x->dtype);
}

pto_var *pto_layer_gelu(pto_recording *r, pto_var *x, bool by_tanh)
{
    pto_var *value = wide(r, x), *t;
    if (by_tanh) { /* (1 + tanh(u)) / 2 is 1 / (1 + exp(-2u)) */
        t = PTO_DO(r, "mul", value, value);
        t = PTO_DO(r, "mul", t, value);
        t = PTO_DO(r, "mul", t, 0.044715);
        t = PTO_DO(r, "add", t, value);
        t = gated(r, value, PTO_DO(r, "mul", t, -2 * sqrt(M_2_PI)));
    } else {
        t = PTO_DO(r, "mul", value, M_SQRT1_2);
        t = PTO_DO(r, "erf", t);
        t = PTO_DO(r, "add", t, 1.0);
        t = PTO_DO(r, "mul", t, 0.5);
        t = PTO_DO(r, "mul", t, value);
    }
    return PTO_DO(r, "cast", t, x->dtype);
}

/* The first or second half of an axis, in FP32. */
static pto_var *half_of(pto_recording *r, pto_var *x, int axis, int which)
{
    pto_shape shape = pto_shape_of(r, x), corner = {shape.rank};
    if (shape.dims[axis] % 2)
        pto_refuse(r, "the axis that is halved has %" PRId64 " elements; it needs an even number",
                   shape.dims[axis]);
    shape.dims[axis] /= 2;
    corner.dims[axis] = which * shape.dims[axis];
    return wide(r, PTO_DO(r, "view", x, pto_shape_value(r, shape), pto_shape_value(r, corner)));
}

static int last_axis(const pto_var *x)
{
    return PTO_MAX(x->rank - 1, 0);
}

pto_var *pto_layer_swiglu(pto_recording *r, pto_var *x, int axis)
{
    pto_var *gate = pto_layer_silu(r, half_of(r, x, axis, 0));
    pto_var *product = PTO_DO(r, "mul", gate, half_of(r, x, axis, 1));
    return PTO_DO(r, "cast", product, x->dtype);
}

static pto_var *row_mean(pto_recording *r, pto_var *x)
{
    pto_var *sum = PTO_DO(r, "sum", x, -1, true);
    return PTO_DO(r, "mul", sum, 1.0 / (double)pto_shape_of(r, x).dims[last_axis(x)]);
}

pto_var *pto_layer_norm(pto_recording *r, pto_var *x, pto_var *weight, pto_var *bias, double eps)
{
    pto_var *t = wide(r, x);
    t = PTO_DO(r, "sub", t, row_mean(r, t));
    pto_var *spread = row_mean(r, PTO_DO(r, "mul", t, t));
    spread = PTO_DO(r, "add", spread, eps);
    spread = PTO_DO(r, "sqrt", spread);
    t = PTO_DO(r, "mul", t, PTO_DO(r, "reciprocal", spread));
    t = PTO_DO(r, "mul", t, wide(r, weight));
    t = PTO_DO(r, "add", t, wide(r, bias));
    return PTO_DO(r, "cast", t, x->dtype);
}

void pto_layer_rope(pto_recording *r, pto_var *x, pto_var *cosines, pto_var *sines, pto_var *to,
                    pto_shape corner)
{
    int axis = last_axis(x);
    pto_var *halves[2] = {half_of(r, x, axis, 0), half_of(r, x, axis, 1)}, *turned[2];
    for (int i = 0; i < 2; i++) {
        pto_var *own = PTO_DO(r, "mul", halves[i], half_of(r, cosines, last_axis(cosines), i));
        pto_var *other = PTO_DO(r, "mul", halves[!i], half_of(r, sines, last_axis(sines), i));
        pto_var *sum = PTO_DO(r, i ? "add" : "sub", own, other);
        turned[i] = PTO_DO(r, "cast", sum, x->dtype);
    }
    for (int i = 0; i < 2; i++) {
        PTO_DO(r, "assemble", turned[i], pto_shape_value(r, corner), to);
        corner.dims[axis] += pto_shape_of(r, turned[i]).dims[axis];
    }
}

pto_var *pto_layer_dynamic_quant(pto_recording *r, pto_var *x, pto_var **scale)
{
    pto_var *t = wide(r, x), *size = PTO_DO(r, "abs", t);
    *scale = PTO_DO(r, "mul", PTO_DO(r, "amax", size, -1, true), 1.0 / INT8_MAX);
    pto_var *divisor = PTO_DO(r, "maximum", *scale, FLT_MIN);
    t = PTO_DO(r, "div", t, divisor);
    t = PTO_DO(r, "cast", t, PTO_FP16);
    return PTO_DO(r, "cast", t, PTO_INT8, "CAST_RINT", "ON");
}
