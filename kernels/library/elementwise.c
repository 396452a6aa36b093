/* Kernels whose every result comes from one element of each input. */
#include "kernels/library/layers.h"

#include <string.h>

/* A second input, by default of x's shape. Missing leading axes count as 1. */
static pto_var *other_input(pto_draft *d, pto_var *x)
{
    pto_shape whole = pto_shape_of(d->r, x), given = pto_draft_shape(d, "other_shape", whole);
    pto_shape shape = {whole.rank, {1, 1, 1, 1, 1}};
    if (given.rank > whole.rank)
        pto_refuse(d->r, "other_shape has more axes than shape");
    else
        memcpy(shape.dims + whole.rank - given.rank, given.dims, given.rank * sizeof *given.dims);
    return pto_draft_input(d, "other", PTO_INPUT, d->dtype, shape, pto_draft_range(d, 1));
}

static void unary(pto_draft *d)
{
    pto_draft_output(d, "y", PTO_DO(d->r, d->name, pto_draft_x(d)));
}

static void binary(pto_draft *d)
{
    pto_var *x = pto_draft_x(d);
    pto_draft_output(d, "y", PTO_DO(d->r, d->name, x, other_input(d, x)));
}

static void copy(pto_draft *d)
{
    pto_draft_output(d, "y", pto_draft_x(d));
}

static void cast(pto_draft *d)
{
    pto_dtype to = pto_arg_int(d->args, "out_dtype", d->dtype == PTO_FP32 ? PTO_FP16 : PTO_FP32);
    pto_round asked = pto_draft_int(d, "round");
    pto_round usual = pto_dtype_is_float(to) ? PTO_ROUND_RINT : PTO_ROUND_TRUNC;
    if (asked != PTO_ROUND_NONE && (to == d->dtype || to == PTO_HF8))
        pto_refuse(d->r, "round must be none when out_dtype is hf8 or the same as dtype");
    d->call.integer = to == PTO_HF8 ? PTO_ROUND_ROUND : asked == PTO_ROUND_NONE ? usual : asked;
    pto_draft_output(d, "y", PTO_DO(d->r, "cast", pto_draft_x(d), to, (int)asked));
}

static void silu(pto_draft *d)
{
    pto_draft_output(d, "y", pto_layer_silu(d->r, pto_draft_x(d)));
}

static void gelu(pto_draft *d)
{
    d->call.integer = pto_draft_int(d, "approximate");
    pto_draft_output(d, "y", pto_layer_gelu(d->r, pto_draft_x(d), d->call.integer));
}

static void clip(pto_draft *d)
{
    d->call.real[0] = pto_draft_real(d, "min");
    d->call.real[1] = pto_draft_real(d, "max");
    pto_value low = pto_draft_number(d, "min"), high = pto_draft_number(d, "max");
    pto_draft_output(d, "y", PTO_DO(d->r, "clip", pto_draft_x(d), low, high));
}

static void lrelu(pto_draft *d)
{
    d->call.real[0] = pto_draft_real(d, "negative_slope");
    pto_draft_output(d, "y", PTO_DO(d->r, "lrelu", pto_draft_x(d), d->call.real[0]));
}

/* An input with one value for each position of an axis, as the golden reference broadcasts it. */
static pto_var *along_axis(pto_draft *d, const char *name, pto_dtype dtype, pto_shape shape,
                           uint32_t axes, pto_shape declared)
{
    pto_var *input = pto_draft_input(d, name, PTO_INPUT, dtype, declared, d->recipe->range[1]);
    d->call.in[1].rank = shape.rank;
    for (int axis = 0; axis < shape.rank; axis++)
        d->call.in[1].shape[axis] = axes & PTO_BIT(axis) ? shape.dims[axis] : 1;
    return input;
}

static void prelu(pto_draft *d)
{
    pto_var *x = pto_draft_x(d);
    pto_shape shape = pto_shape_of(d->r, x), channels = {1, {shape.rank > 1 ? shape.dims[1] : 1}};
    pto_var *weight = along_axis(d, "weight", d->dtype, shape, PTO_BIT(1), channels);
    pto_draft_output(d, "y", PTO_DO(d->r, "prelu", x, weight));
}

static void rescale_rows(pto_draft *d)
{
    pto_var *x = pto_draft_x(d);
    pto_shape shape = pto_shape_of(d->r, x), rows = shape;
    if (--rows.rank == 0)
        pto_refuse(d->r, "shape needs at least two axes, as there is a scale for each row");
    pto_var *scale = along_axis(d, "scale", PTO_FP32, shape, PTO_BIT(rows.rank) - 1, rows);
    pto_dtype to = d->dtype == PTO_FP32 ? PTO_INT8 : PTO_FP32;
    pto_draft_output(d, "y", PTO_DO(d->r, d->name, x, scale, to, -1));
}

static void axpy(pto_draft *d)
{
    pto_var *x = pto_draft_x(d), *other = other_input(d, x);
    pto_var *y = pto_variable(d->r);
    pto_move(d->r, y, x);
    d->call.real[0] = pto_draft_real(d, "alpha");
    pto_draft_output(d, "y", PTO_DO(d->r, "axpy_", y, other, d->call.real[0]));
}

static void atomic_add(pto_draft *d)
{
    pto_shape shape = pto_draft_list(d, "shape");
    pto_var *x = pto_draft_input(d, "x", PTO_INOUT, d->dtype, shape, pto_draft_range(d, 0));
    pto_var *other = pto_draft_input(d, "other", PTO_INPUT, d->dtype, shape, pto_draft_range(d, 1));
    PTO_DO(d->r, "atomic_add", other, pto_shape_value(d->r, (pto_shape){shape.rank}), x);
}

static void where(pto_draft *d)
{
    pto_var *x = pto_draft_x(d), *other = other_input(d, x);
    pto_var *condition = pto_draft_input(d, "condition", PTO_INPUT, PTO_BOOL, pto_shape_of(d->r, x),
                                         (pto_range){0, 2});
    pto_draft_output(d, "y", PTO_DO(d->r, "where", condition, x, other));
}

enum {
    REAL = PTO_DTYPES_REAL,
    SIGNED = PTO_DTYPES_SIGNED,
    BYTES = PTO_BIT(PTO_INT8) | PTO_BIT(PTO_UINT8),
    WHOLE = BYTES | PTO_BIT(PTO_INT16) | PTO_BIT(PTO_INT32),
    HALF_WORDS = PTO_BIT(PTO_INT16) | PTO_BIT(PTO_UINT16),
    TRUTH = REAL | WHOLE | PTO_BIT(PTO_BOOL),
};

/* clang-format off */
#define ONE(dtype, ...) PTO_VECTOR_PARAMS(dtype, "1024x1024", __VA_ARGS__)
#define OTHER_SHAPE {"other_shape", PTO_PARAM_SHAPE, NULL, "by default shape; extents of 1 broadcast"}
#define TWO(dtype, ...) ONE(dtype, OTHER_SHAPE __VA_OPT__(,) __VA_ARGS__)
#define ROW PTO_DRAFT_KERNEL
#define ANY {-4, 4}
#define POSITIVE {0.125, 8}
#define UNIT {-0.99, 0.99}
#define FEW {1023.747, 1023.753} /* 2 values of FP16 and 100 of FP32, so that some are equal */

static const char *const roundings[] = {"none", "rint", "round", "floor", "ceil", "trunc", NULL}; /* as pto_round */
static const char *const approximations[] = {"none", "tanh", NULL};
static const pto_param one[] = {PTO_VECTOR_PARAM_LIST("fp16", "1024x1024"), {NULL}};
static const pto_param two[] = {PTO_VECTOR_PARAM_LIST("fp16", "1024x1024"), OTHER_SHAPE, {NULL}};

const pto_kernel pto_elementwise_kernels[] = {
    ROW(copy,        one, "y = x", copy, PTO_DTYPES_ALL),
    ROW(cast,        ONE("fp16", {"out_dtype", PTO_PARAM_DTYPE, NULL, "by default fp32, or fp16 from fp32"},
                          {"round", PTO_PARAM_CHOICE, "none", "none is rint for floats and trunc for integers", roundings}),
                          "x in another dtype", cast, PTO_DTYPES_ENCODED),
    ROW(add,         two, "x + other", binary, SIGNED),
    ROW(sub,         two, "x - other", binary, SIGNED),
    ROW(mul,         two, "x * other", binary, SIGNED),
    ROW(div,         two, "x / other", binary, SIGNED, {ANY, POSITIVE}),
    ROW(floor_div,   TWO("int32"), "x / other, rounded down", binary, REAL | BYTES | PTO_BIT(PTO_INT32), {ANY, POSITIVE}),
    ROW(ceil_div,    TWO("int32"), "x / other, rounded up", binary, PTO_BIT(PTO_INT32), {ANY, POSITIVE}),
    ROW(fmod,        two, "the remainder of x / other, with the sign of x", binary, REAL, {ANY, POSITIVE}),
    ROW(remainder,   two, "the remainder of x / other, with the sign of other", binary, SIGNED, {ANY, POSITIVE}),
    ROW(pow,         two, "x to the power other", binary, REAL | WHOLE, {POSITIVE, {0.125, 3}}),
    ROW(maximum,     two, "the greater of x and other", binary, SIGNED),
    ROW(minimum,     two, "the lesser of x and other", binary, SIGNED),
    ROW(hypot,       two, "sqrt(x^2 + other^2)", binary, REAL),
    ROW(atan2,       two, "the angle of the point (other, x)", binary, REAL),
    ROW(copysign,    two, "x with the sign of other", binary, REAL),
    ROW(gcd,         TWO("int32"), "the greatest common divisor", binary, WHOLE),
    ROW(expand_exp_dif, two, "exp(x - other)", binary, REAL),
    ROW(axpy,        TWO("fp16", {"alpha", PTO_PARAM_REAL, "0.5", "the factor"}), "x + alpha * other", axpy, PTO_DTYPES_FLOAT),
    ROW(atomic_add,  one, "adds other to x in place, by atomic stores", atomic_add, SIGNED),
    ROW(clip,        ONE("fp16", {"min", PTO_PARAM_REAL, "-1", "the lower bound"}, {"max", PTO_PARAM_REAL, "1", "the upper bound"}),
                          "x, held between two bounds", clip, SIGNED),
    ROW(exp,         one, "e to the power x", unary, REAL),
    ROW(exp2,        one, "2 to the power x", unary, REAL),
    ROW(expm1,       one, "exp(x) - 1", unary, REAL),
    ROW(log,         one, "the natural logarithm", unary, REAL, {POSITIVE}),
    ROW(log2,        one, "the logarithm to base 2", unary, REAL, {POSITIVE}),
    ROW(log10,       one, "the logarithm to base 10", unary, REAL, {POSITIVE}),
    ROW(log1p,       one, "log(1 + x)", unary, REAL, {UNIT}),
    ROW(sqrt,        one, "the square root", unary, REAL, {POSITIVE}),
    ROW(rsqrt,       one, "1 / sqrt(x)", unary, REAL, {POSITIVE}),
    ROW(cbrt,        one, "the cube root", unary, REAL),
    ROW(reciprocal,  one, "1 / x", unary, REAL, {POSITIVE}),
    ROW(sin,         one, "the sine", unary, REAL),
    ROW(cos,         one, "the cosine", unary, REAL),
    ROW(tan,         one, "the tangent", unary, REAL, {UNIT}),
    ROW(asin,        one, "the inverse sine", unary, REAL, {UNIT}),
    ROW(acos,        one, "the inverse cosine", unary, REAL, {UNIT}),
    ROW(atan,        one, "the inverse tangent", unary, REAL),
    ROW(sinh,        one, "the hyperbolic sine", unary, REAL),
    ROW(cosh,        one, "the hyperbolic cosine", unary, REAL),
    ROW(tanh,        one, "the hyperbolic tangent", unary, REAL),
    ROW(asinh,       one, "the inverse hyperbolic sine", unary, REAL),
    ROW(acosh,       one, "the inverse hyperbolic cosine", unary, REAL, {{1, 8}}),
    ROW(atanh,       one, "the inverse hyperbolic tangent", unary, REAL, {UNIT}),
    ROW(erf,         one, "the error function", unary, REAL),
    ROW(erfc,        one, "1 - erf(x)", unary, REAL),
    ROW(abs,         one, "|x|", unary, SIGNED | PTO_BIT(PTO_INT8)),
    ROW(neg,         one, "-x", unary, SIGNED),
    ROW(sign,        one, "-1, 0 or 1", unary, SIGNED | PTO_BIT(PTO_INT8)),
    ROW(ceil,        one, "x rounded up", unary, SIGNED),
    ROW(floor,       one, "x rounded down", unary, SIGNED),
    ROW(trunc,       one, "x rounded towards 0", unary, SIGNED),
    ROW(round,       one, "x rounded to the nearest whole number, ties to even", unary, SIGNED),
    ROW(relu,        one, "max(x, 0)", unary, SIGNED),
    ROW(lrelu,       ONE("fp16", {"negative_slope", PTO_PARAM_REAL, "0.01", "the factor for x below 0"}),
                          "leaky ReLU", lrelu, REAL),
    ROW(prelu,       one, "leaky ReLU, with a slope for each position of axis 1", prelu, REAL, {ANY, UNIT}),
    ROW(sigmoid,     one, "1 / (1 + exp(-x))", unary, REAL),
    ROW(silu,        one, "x * sigmoid(x)", silu, REAL),
    ROW(gelu,        ONE("fp16", {"approximate", PTO_PARAM_CHOICE, "none", "the formula", approximations}),
                          "x times the normal distribution function of x", gelu, REAL),
    ROW(signbit,     one, "whether the sign bit is set", unary, SIGNED),
    ROW(isfinite,    one, "whether x is neither infinite nor NaN", unary, SIGNED),
    ROW(isnan,       one, "whether x is NaN", unary, REAL),
    ROW(eq,          two, "x == other", binary, PTO_DTYPES_FLOAT, {FEW, FEW}),
    ROW(ne,          two, "x != other", binary, PTO_DTYPES_FLOAT, {FEW, FEW}),
    ROW(lt,          two, "x < other", binary, PTO_DTYPES_FLOAT),
    ROW(le,          two, "x <= other", binary, PTO_DTYPES_FLOAT),
    ROW(gt,          two, "x > other", binary, PTO_DTYPES_FLOAT),
    ROW(ge,          two, "x >= other", binary, PTO_DTYPES_FLOAT),
    ROW(where,       two, "x where condition holds, otherwise other", where, SIGNED),
    ROW(logical_not, ONE("bool"), "whether x is 0", unary, TRUTH),
    ROW(logical_and, TWO("bool"), "whether neither x nor other is 0", binary, TRUTH),
    ROW(logical_or,  TWO("bool"), "whether x or other is not 0", binary, TRUTH),
    ROW(bitwise_and, TWO("int16"), "x & other", binary, PTO_DTYPES_NARROW_INT),
    ROW(bitwise_or,  TWO("int16"), "x | other", binary, PTO_DTYPES_NARROW_INT),
    ROW(bitwise_xor, TWO("int16"), "x ^ other", binary, PTO_DTYPES_NARROW_INT),
    ROW(bitwise_not, ONE("int16"), "~x", unary, PTO_DTYPES_NARROW_INT),
    ROW(bitwise_left_shift,  TWO("int16"), "x << other", binary, HALF_WORDS, {ANY, POSITIVE}),
    ROW(bitwise_right_shift, TWO("int16"), "x >> other", binary, HALF_WORDS, {ANY, POSITIVE}),
    ROW(quantize,    ONE("fp32"), "x times its row's scale, as INT8", rescale_rows, PTO_BIT(PTO_FP32), {ANY, {8, 40}}),
    ROW(dequantize,  ONE("int8"), "x times its row's scale, as FP32", rescale_rows, PTO_BIT(PTO_INT8) | PTO_BIT(PTO_INT16), {ANY, POSITIVE}),
    {NULL}};
/* clang-format on */
