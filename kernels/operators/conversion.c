/* Changing dtypes, with or without a scale. */
#include "kernels/operators/common.h"

/* In the order of pto_round. */
static const char *const cast_modes[] = {"CAST_NONE", "CAST_RINT",  "CAST_ROUND", "CAST_FLOOR",
                                         "CAST_CEIL", "CAST_TRUNC", "CAST_ODD",   NULL};
static const char *const saturation_modes[] = {"OFF", "ON", NULL};

static pto_value cast(pto_recording *r, const pto_operator *op, const pto_value *args)
{
    (void)op;
    pto_var *input = args[0].tensor;
    pto_dtype from = input->dtype, to = args[1].dtype;
    pto_round round = (pto_round)args[2].integer;
    if (round == PTO_ROUND_ODD && (from != PTO_FP32 || to != PTO_FP16))
        round = PTO_ROUND_NONE;
    if (from == to && (round == PTO_ROUND_NONE || from != PTO_FP32))
        return args[2].integer || args[3].integer ? pto_tensor_value(pto_copy(r, input)) : args[0];
    if (to == PTO_HF8)
        round = PTO_ROUND_ROUND;
    else if (round == PTO_ROUND_NONE && !pto_dtype_is_float(to))
        round = PTO_ROUND_TRUNC;
    return pto_tensor_value(
        pto_map_convert(r, input, to, round, args[3].integer && !pto_dtype_is_float(to)));
}

/* Scales and zero points lack the axis along which they stay the same, or have it of extent 1. */
static pto_var *apply_along(pto_recording *r, pto_op op, pto_var *value, pto_value factors,
                            int axis)
{
    if (factors.kind != PTO_VALUE_TENSOR)
        return value;
    pto_var *wide = pto_cast(r, factors.tensor, PTO_FP32);
    if (wide->rank == value->rank - 1)
        wide = pto_insert_axes(r, wide, PTO_BIT(axis));
    return pto_map(r, op, value, wide);
}

static pto_value quantize(pto_recording *r, const pto_operator *op, const pto_value *args)
{
    (void)op;
    pto_dtype dtype = args[2].dtype;
    if (dtype != PTO_INT8 && dtype != PTO_UINT8)
        return pto_refuse(r, "otype is %s; the choices are int8, uint8", pto_dtype_name(dtype));
    pto_var *value = pto_cast(r, args[0].tensor, PTO_FP32);
    int axis = pto_axis(r, args[3].integer, value->rank);
    value = apply_along(r, PTO_TADD, apply_along(r, PTO_TMUL, value, args[1], axis), args[4], axis);
    return pto_tensor_value(pto_map_convert(r, value, dtype, PTO_ROUND_RINT, true));
}

static pto_value dequantize(pto_recording *r, const pto_operator *op, const pto_value *args)
{
    (void)op;
    pto_dtype dtype = args[2].dtype;
    if (!(PTO_DTYPES_REAL & PTO_BIT(dtype)))
        return pto_refuse(r, "otype is %s; the choices are fp32, fp16, bf16",
                          pto_dtype_name(dtype));
    pto_var *value = pto_cast(r, args[0].tensor, PTO_FP32);
    int axis = pto_axis(r, args[3].integer, value->rank);
    value = apply_along(r, PTO_TMUL, apply_along(r, PTO_TSUB, value, args[4], axis), args[1], axis);
    return pto_tensor_value(pto_cast(r, value, dtype));
}

#define SCALED(dtypes_in)                                                                        \
    PTO_PARAMS(PTO_TENSOR_PARAM("input", dtypes_in), PTO_TENSOR_PARAM("scale", PTO_DTYPES_REAL), \
               PTO_REQUIRED("otype", DTYPE), PTO_REQUIRED("axis", INT),                          \
               PTO_OPTIONAL("zero_points", PTO_KIND(TENSOR), .dtypes = PTO_DTYPES_NUMERIC))

const pto_operator pto_conversion_operators[] = {
    {"cast", "converts; by default floats round to nearest, and truncate into integers",
     PTO_PARAMS(PTO_TENSOR_PARAM("input", 0), PTO_REQUIRED("dtype", DTYPE),
                PTO_CHOICE_PARAM("mode", cast_modes, "CAST_NONE"),
                PTO_CHOICE_PARAM("satmode", saturation_modes, "OFF")),
     cast},
    {"quantize", "input * scale + zero_points, rounded and clamped to 8 bits",
     SCALED(PTO_DTYPES_REAL), quantize},
    {"dequantize", "(input - zero_points) * scale", SCALED(PTO_DTYPES_NARROW_INT), dequantize},
    {NULL},
};
