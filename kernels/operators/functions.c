/* Elementwise functions of one tensor. */
#include "kernels/operators/common.h"

#include <math.h>

/* A function that the chip has only for floats turns integers into FP32. */
static pto_value unary(pto_recording *r, const pto_operator *op, const pto_value *args)
{
    pto_var *input = args[0].tensor;
    pto_dtype wide = pto_compute_in((pto_op)op->variant, input->dtype);
    pto_var *result = pto_map(r, (pto_op)op->variant, pto_cast(r, input, wide), NULL);
    bool keeps_dtype = pto_dtype_is_float(input->dtype) == pto_dtype_is_float(wide);
    return pto_tensor_value(keeps_dtype ? pto_cast(r, result, input->dtype) : result);
}

static pto_value to_whole(pto_recording *r, const pto_operator *op, const pto_value *args)
{
    pto_var *input = args[0].tensor;
    return pto_tensor_value(
        pto_dtype_is_float(input->dtype)
            ? pto_map_convert(r, input, input->dtype, (pto_round)op->variant, false)
            : pto_copy(r, input));
}

static pto_value round_decimals(pto_recording *r, const pto_operator *op, const pto_value *args)
{
    pto_dtype dtype = args[0].tensor->dtype;
    int64_t decimals = args[1].integer;
    if (decimals == 0 || (decimals > 0 && !pto_dtype_is_float(dtype)))
        return to_whole(r, op, args);
    double scale = pow(10, fabs((double)decimals));
    pto_var *value = pto_cast(r, args[0].tensor, PTO_FP32);
    value = pto_map_number(r, decimals > 0 ? PTO_TMUL : PTO_TDIV, value, scale);
    value = pto_map_convert(r, value, PTO_FP32, PTO_ROUND_RINT, false);
    value = pto_map_number(r, decimals > 0 ? PTO_TDIV : PTO_TMUL, value, scale);
    return pto_tensor_value(pto_cast(r, value, dtype));
}

static pto_value sigmoid(pto_recording *r, const pto_operator *op, const pto_value *args)
{
    (void)op;
    pto_var *value = pto_map(r, PTO_TNEG, pto_cast(r, args[0].tensor, PTO_FP32), NULL);
    value = pto_map_number(r, PTO_TADD, pto_map(r, PTO_TEXP, value, NULL), 1);
    value = pto_map(r, PTO_TDIV, pto_number(r, 1, PTO_FP32), value);
    return pto_tensor_value(pto_cast(r, value, args[0].tensor->dtype));
}

enum { REAL = PTO_DTYPES_REAL, ORDERED = PTO_DTYPES_NUMERIC & ~PTO_BIT(PTO_UINT32) };

/* clang-format off */
#define OF(name, dtypes) PTO_PARAMS(PTO_TENSOR_PARAM(name, dtypes))
#define PRECISE(name, precision) PTO_PARAMS(PTO_TENSOR_PARAM(name, REAL), PTO_PRECISION_PARAM(precision))

const pto_operator pto_functions_operators[] = {
    {"abs", "|a|", OF("a", ORDERED), unary, PTO_TABS},
    {"neg", "-a", OF("a", ORDERED), unary, PTO_TNEG},
    {"relu", "max(a, 0)", OF("a", ORDERED), unary, PTO_TRELU},
    {"sign", "-1, 0 or 1", OF("a", ORDERED), unary, PTO_TSIGN},
    {"reciprocal", "1 / a", PRECISE("a", "HIGH_PRECISION"), unary, PTO_TRECIP},
    {"sqrt", "the square root", PRECISE("input", "INTRINSIC"), unary, PTO_TSQRT},
    {"rsqrt", "1 / sqrt(a)", PRECISE("input", "INTRINSIC"), unary, PTO_TRSQRT},
    {"cbrt", "the real cube root", OF("self", REAL), unary, PTO_TCBRT},
    {"exp", "e to the power a", PRECISE("input", "INTRINSIC"), unary, PTO_TEXP},
    {"exp2", "2 to the power a; integers give FP32", OF("input", ORDERED), unary, PTO_TEXP2},
    {"expm1", "exp(a) - 1; integers give FP32", OF("input", ORDERED), unary, PTO_TEXPM1},
    {"log", "the natural logarithm", PRECISE("input", "INTRINSIC"), unary, PTO_TLOG},
    {"log2", "the logarithm to base 2", PRECISE("input", "INTRINSIC"), unary, PTO_TLOG2},
    {"log10", "the logarithm to base 10", PRECISE("input", "INTRINSIC"), unary, PTO_TLOG10},
    {"log1p", "log(1 + a)", OF("input", REAL), unary, PTO_TLOG1P},
    {"sin", "the sine", OF("self", REAL), unary, PTO_TSIN},
    {"cos", "the cosine", OF("self", REAL), unary, PTO_TCOS},
    {"tan", "the tangent", OF("x", REAL), unary, PTO_TTAN},
    {"asin", "the inverse sine", OF("self", REAL), unary, PTO_TASIN},
    {"acos", "the inverse cosine", OF("self", REAL), unary, PTO_TACOS},
    {"atan", "the inverse tangent", OF("self", REAL), unary, PTO_TATAN},
    {"sinh", "the hyperbolic sine", OF("input", REAL), unary, PTO_TSINH},
    {"cosh", "the hyperbolic cosine", OF("input", REAL), unary, PTO_TCOSH},
    {"tanh", "the hyperbolic tangent", OF("a", REAL), unary, PTO_TTANH},
    {"asinh", "the inverse hyperbolic sine", OF("input", REAL), unary, PTO_TASINH},
    {"acosh", "the inverse hyperbolic cosine", OF("input", REAL), unary, PTO_TACOSH},
    {"atanh", "the inverse hyperbolic tangent", OF("input", REAL), unary, PTO_TATANH},
    {"erf", "the error function", OF("self", REAL), unary, PTO_TERF},
    {"erfc", "1 - erf(a)", OF("input", REAL), unary, PTO_TERFC},
    {"sigmoid", "1 / (1 + exp(-a)), computed in FP32", OF("input", REAL), sigmoid},
    {"ceil", "rounds up", OF("input", PTO_DTYPES_NUMERIC), to_whole, PTO_ROUND_CEIL},
    {"floor", "rounds down", OF("input", PTO_DTYPES_NUMERIC), to_whole, PTO_ROUND_FLOOR},
    {"trunc", "rounds toward zero", OF("input", PTO_DTYPES_NUMERIC), to_whole, PTO_ROUND_TRUNC},
    {"round", "rounds to some decimal places, ties to even", PTO_PARAMS(PTO_TENSOR_PARAM("input", PTO_DTYPES_NUMERIC), PTO_INT_PARAM("decimals", 0)), round_decimals, PTO_ROUND_RINT},
    {NULL},
};
