/* Elementwise operators of two operands, either of which may be a number. */
#include "kernels/operators/common.h"

#include <math.h>

static pto_dtype dtype_of_operands(pto_recording *r, const pto_value *args)
{
    if (args[0].kind != PTO_VALUE_TENSOR && args[1].kind != PTO_VALUE_TENSOR)
        pto_refuse(r, "one of the operands must be a tensor");
    return pto_shared_dtype(r, args[0], args[1]);
}

/* Operands of `dtype` give a `result`. */
static pto_value combine(pto_recording *r, pto_op op, pto_value a, pto_value b, pto_dtype dtype,
                         pto_dtype result)
{
    pto_dtype wide = pto_compute_in(op, result);
    pto_var *left = pto_operand_in(r, a, dtype, wide), *right = pto_operand_in(r, b, dtype, wide);
    return pto_tensor_value(pto_cast(r, pto_map(r, op, left, right), result));
}

static pto_value binary(pto_recording *r, const pto_operator *op, const pto_value *args)
{
    pto_dtype dtype = dtype_of_operands(r, args);
    return combine(r, (pto_op)op->variant, args[0], args[1], dtype, dtype);
}

static pto_value divide(pto_recording *r, const pto_operator *op, const pto_value *args)
{
    (void)op;
    pto_dtype dtype = dtype_of_operands(r, args);
    dtype = pto_dtype_is_float(dtype) ? dtype : PTO_FP32;
    return combine(r, PTO_TDIV, args[0], args[1], dtype, dtype);
}

/* A float wins over an integer, and two different floats meet in FP32. */
static pto_dtype promoted(pto_value a, pto_value b)
{
    pto_dtype dtype = a.tensor->dtype;
    if (b.kind != PTO_VALUE_TENSOR)
        return b.kind == PTO_VALUE_REAL && !pto_dtype_is_float(dtype) ? PTO_FP32 : dtype;
    pto_dtype other = b.tensor->dtype;
    if (dtype == other || pto_dtype_is_float(dtype) != pto_dtype_is_float(other))
        return pto_dtype_is_float(dtype) ? dtype : other;
    return pto_dtype_is_float(dtype) ? PTO_FP32 : PTO_INT32;
}

static pto_value power(pto_recording *r, const pto_operator *op, const pto_value *args)
{
    (void)op;
    if (args[0].kind != PTO_VALUE_TENSOR && args[1].kind != PTO_VALUE_TENSOR)
        return pto_refuse(r, "one of the operands must be a tensor");
    bool base_is_tensor = args[0].kind == PTO_VALUE_TENSOR;
    pto_dtype dtype = promoted(args[!base_is_tensor], args[base_is_tensor]);
    if (PTO_KINDS_NUMBER & PTO_BIT(args[1].kind) && args[1].real == 2)
        return combine(r, PTO_TMUL, args[0], args[0], dtype, dtype);
    return combine(r, PTO_TPOW, args[0], args[1], dtype, dtype);
}

static pto_value clip(pto_recording *r, const pto_operator *op, const pto_value *args)
{
    (void)op;
    pto_dtype dtype = args[0].tensor->dtype, wide = pto_compute_in(PTO_TMAX, dtype);
    if (args[1].kind == PTO_VALUE_NONE && args[2].kind == PTO_VALUE_NONE)
        return args[0];
    pto_var *value = pto_cast(r, args[0].tensor, wide);
    for (int i = 1; i <= 2; i++) {
        pto_value bound = args[i];
        if (bound.kind == PTO_VALUE_NONE)
            continue;
        pto_shared_dtype(r, args[0], bound);
        /* A bound past the range of the dtype holds nothing back. */
        if (!pto_dtype_is_float(dtype) && PTO_KINDS_NUMBER & PTO_BIT(bound.kind))
            bound = pto_int_value(
                (int64_t)pto_decode(dtype, pto_encode(dtype, bound.real, PTO_ROUND_TRUNC, true)));
        value =
            pto_map(r, i == 1 ? PTO_TMAX : PTO_TMIN, value, pto_operand_in(r, bound, dtype, wide));
    }
    return pto_tensor_value(pto_cast(r, value, dtype));
}

static pto_value axpy(pto_recording *r, const pto_operator *op, const pto_value *args)
{
    (void)op;
    pto_var *y = args[0].tensor, *sum = pto_cast(r, y, PTO_FP32);
    pto_var *term =
        pto_map_number(r, PTO_TMUL, pto_cast(r, args[1].tensor, PTO_FP32), args[2].real);
    pto_move(r, y, pto_cast(r, pto_map(r, PTO_TADD, sum, term), y->dtype));
    return args[0];
}

static pto_value exp_of_difference(pto_recording *r, const pto_operator *op, const pto_value *args)
{
    (void)op;
    pto_dtype dtype = dtype_of_operands(r, args), wide = pto_compute_in(PTO_TEXP, dtype);
    pto_var *difference = combine(r, PTO_TSUB, args[0], args[1], dtype, wide).tensor;
    return pto_tensor_value(pto_cast(r, pto_map(r, PTO_TEXP, difference, NULL), dtype));
}

static pto_value leaky_relu(pto_recording *r, const pto_operator *op, const pto_value *args)
{
    if (!(args[1].real >= 0 && isfinite(args[1].real)))
        return pto_refuse(r, "negative_slope is %g, but must be finite and not negative",
                          args[1].real);
    return binary(r, op, args);
}

/* A row of weights runs along the channels, which are axis 1. */
static pto_value parametric_relu(pto_recording *r, const pto_operator *op, const pto_value *args)
{
    pto_var *weight = args[1].tensor;
    if (weight->rank != 1)
        return pto_refuse(r, "weight has rank %d, but must have rank 1", weight->rank);
    uint32_t trailing_axes = PTO_BIT(PTO_MAX(args[0].tensor->rank - 1, 1)) - 2;
    return binary(
        r, op, (pto_value[]){args[0], pto_tensor_value(pto_insert_axes(r, weight, trailing_axes))});
}

/* UINT32 is computed as INT32, which is right only where the sign does not matter. */
enum {
    WRAPPING = PTO_DTYPES_NUMERIC,
    ORDERED = PTO_DTYPES_NUMERIC & ~PTO_BIT(PTO_UINT32),
    WHOLE = ORDERED & PTO_DTYPES_NARROW_INT,
    REAL = PTO_DTYPES_REAL,
    BITS = PTO_DTYPES_BITWISE,
};

/* clang-format off */
#define OPERAND(name, dtypes) {name, PTO_KINDS_OPERAND, dtypes}
#define PAIR(a, b, dtypes) PTO_PARAMS(OPERAND(a, dtypes), OPERAND(b, dtypes))
#define PRECISE_PAIR(a, dtypes) PTO_PARAMS(OPERAND(a, dtypes), OPERAND("other", dtypes), PTO_PRECISION_PARAM("HIGH_PRECISION"))
#define BOUND(name) PTO_OPTIONAL(name, PTO_KINDS_OPERAND)

const pto_operator pto_arithmetic_operators[] = {
    {"add", "a + b", PAIR("input_tensor", "other", WRAPPING), binary, PTO_TADD},
    {"sub", "a - b", PAIR("input_tensor", "other", WRAPPING), binary, PTO_TSUB},
    {"mul", "a * b", PAIR("input_tensor", "other", WRAPPING), binary, PTO_TMUL},
    {"div", "a / b; integers give FP32", PRECISE_PAIR("input", WRAPPING), divide},
    {"floor_div", "a / b rounded down", PAIR("input", "other", ORDERED), binary, PTO_TFLOORDIV},
    {"ceil_div", "a / b rounded up", PAIR("self", "other", WHOLE), binary, PTO_TCEILDIV},
    {"fmod", "the remainder with the sign of a", PRECISE_PAIR("input", ORDERED), binary, PTO_TFMOD},
    {"remainder", "the remainder with the sign of b", PRECISE_PAIR("input", ORDERED), binary, PTO_TREM},
    {"pow", "a to the power b, in the wider dtype", PRECISE_PAIR("base", ORDERED), power},
    {"maximum", "the larger of a and b", PAIR("input", "other", ORDERED), binary, PTO_TMAX},
    {"minimum", "the smaller of a and b", PAIR("input", "other", ORDERED), binary, PTO_TMIN},
    {"clip", "input held between min and max", PTO_PARAMS(PTO_TENSOR_PARAM("input", ORDERED), BOUND("min"), BOUND("max")), clip},
    {"hypot", "sqrt(a^2 + b^2)", PAIR("self", "other", REAL), binary, PTO_THYPOT},
    {"atan2", "the angle of the point (x, y)", PAIR("y", "x", REAL), binary, PTO_TATAN2},
    {"copysign", "|a| with the sign of b", PAIR("input", "other", REAL), binary, PTO_TCOPYSIGN},
    {"gcd", "the greatest common divisor", PAIR("input", "other", WHOLE), binary, PTO_TGCD},
    {"axpy_", "moves y + alpha * x into y", PTO_PARAMS(PTO_TENSOR_PARAM("y", REAL), PTO_TENSOR_PARAM("x", REAL), PTO_REAL_PARAM("alpha", 1)), axpy},
    {"expand_exp_dif", "exp(a - b)", PAIR("input", "other", REAL), exp_of_difference},
    {"lrelu", "negative elements times a slope", PTO_PARAMS(PTO_TENSOR_PARAM("other", REAL), PTO_REAL_PARAM("negative_slope", 0.01)), leaky_relu, PTO_TPRELU},
    {"prelu", "negative elements times their channel's weight", PTO_PARAMS(PTO_TENSOR_PARAM("self", REAL), PTO_TENSOR_PARAM("weight", REAL)), parametric_relu, PTO_TPRELU},
    {"bitwise_and", "a & b", PAIR("self", "other", BITS), binary, PTO_TAND},
    {"bitwise_or", "a | b", PAIR("input1", "input2", BITS), binary, PTO_TOR},
    {"bitwise_xor", "a ^ b", PAIR("first", "second", BITS), binary, PTO_TXOR},
    {"bitwise_left_shift", "a << b", PAIR("input", "other", PTO_DTYPES_NARROW_INT), binary, PTO_TSHL},
    {"bitwise_right_shift", "a >> b", PAIR("input", "other", PTO_DTYPES_NARROW_INT), binary, PTO_TSHR},
    {NULL},
};
