#include "kernels/library/layers.h"

#include <float.h>
#include <inttypes.h>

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

/* x * (c[0] + c[1] x^2 + c[2] x^4 + ...), by Horner's rule. */
static pto_var *odd_polynomial(pto_recording *r, pto_var *x, const double *c, size_t count)
{
    pto_var *square = PTO_DO(r, "mul", x, x), *sum = PTO_DO(r, "mul", square, c[count - 1]);
    for (size_t i = count - 1; i-- > 0;)
        sum = PTO_DO(r, "mul", PTO_DO(r, "add", sum, c[i]), i ? square : x);
    return sum;
}

/* Both formulas are x / (1 + exp(p(x))) with p odd, which takes half the passes of erf. For the
 * exact one, p is a minimax fit whose error in the result is 3.1e-6 with five terms, which serve
 * the 16-bit types, and 7e-8 with seven. */
pto_var *pto_layer_gelu(pto_recording *r, pto_var *x, bool by_tanh)
{
    static const double tanh_form[] = {-1.5957691216, -1.5957691216 * 0.044715};
    static const double five[] = {-1.59565515, -0.0729398615, 2.50952384e-4, 6.09343982e-5,
                                  -2.22526343e-6};
    static const double seven[] = {-1.59576843,    -0.0726685671, 6.62600133e-5, 1.10480309e-4,
                                   -7.93821788e-6, 2.66892755e-7, -3.61123142e-9};
    pto_var *value = wide(r, x);
    pto_var *exponent = by_tanh ? odd_polynomial(r, value, tanh_form, PTO_COUNT_OF(tanh_form))
                        : x->dtype == PTO_FP32
                            ? odd_polynomial(r, value, seven, PTO_COUNT_OF(seven))
                            : odd_polynomial(r, value, five, PTO_COUNT_OF(five));
    return PTO_DO(r, "cast", gated(r, value, exponent), x->dtype);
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

/* A vector, in FP32, shaped to run along one axis of x. */
static pto_var *along(pto_recording *r, pto_var *vector, const pto_var *x, int axis)
{
    pto_shape shape = {PTO_MAX(x->rank - axis, 1), {-1, 1, 1, 1, 1}};
    return wide(r,
                shape.rank > 1 ? PTO_DO(r, "reshape", vector, pto_shape_value(r, shape)) : vector);
}

pto_var *pto_layer_norm(pto_recording *r, pto_var *x, int axis, pto_var *weight, pto_var *bias,
                        double eps)
{
    pto_var *t = wide(r, x);
    if (bias)
        t = PTO_DO(r, "sub", t, PTO_DO(r, "mean", t, axis, true));
    pto_var *spread = PTO_DO(r, "mean", PTO_DO(r, "mul", t, t), axis, true);
    spread = PTO_DO(r, "add", spread, eps);
    spread = PTO_DO(r, "sqrt", spread);
    t = PTO_DO(r, "mul", t, PTO_DO(r, "reciprocal", spread));
    t = PTO_DO(r, "mul", t, along(r, weight, x, axis));
    if (bias)
        t = PTO_DO(r, "add", t, along(r, bias, x, axis));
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

pto_var *pto_layer_dynamic_quant(pto_recording *r, pto_var *x, int axis, pto_var **scale)
{
    pto_var *t = wide(r, x), *size = PTO_DO(r, "abs", t);
    *scale = PTO_DO(r, "mul", PTO_DO(r, "amax", size, axis, true), 1.0 / INT8_MAX);
    pto_var *divisor = PTO_DO(r, "maximum", *scale, FLT_MIN);
    t = PTO_DO(r, "div", t, divisor);
    t = PTO_DO(r, "cast", t, PTO_FP16);
    return PTO_DO(r, "cast", t, PTO_INT8, "CAST_RINT", "ON");
}
