/* Operators that make or use truth values, which are BOOL tensors of one byte each. */
#include "kernels/operators/common.h"

#include <math.h>

static pto_value truth(pto_recording *r, pto_sym_op comparison, pto_var *a, pto_var *b)
{
    return pto_tensor_value(
        pto_pick(r, comparison, a, b, pto_int_value(1), pto_int_value(0), PTO_BOOL));
}

static pto_value compare_with(pto_recording *r, pto_sym_op comparison, pto_var *a, double number)
{
    return truth(r, comparison, a, pto_number(r, number, a->dtype));
}

static pto_value compare(pto_recording *r, const pto_operator *op, const pto_value *args)
{
    if (args[0].kind != PTO_VALUE_TENSOR && args[1].kind != PTO_VALUE_TENSOR)
        return pto_refuse(r, "one of the operands must be a tensor");
    pto_dtype dtype = pto_shared_dtype(r, args[0], args[1]), wide = dtype;
    /* A number may lie outside a narrow integer's range, or between its values. */
    for (int i = 0; i < 2 && !pto_dtype_is_float(dtype); i++)
        if (args[i].kind == PTO_VALUE_REAL ||
            (args[i].kind != PTO_VALUE_TENSOR && pto_dtype_bits(dtype) < 32))
            wide = PTO_FP32;
    pto_var *a = pto_operand_in(r, args[0], wide, wide),
            *b = pto_operand_in(r, args[1], wide, wide);
    return truth(r, (pto_sym_op)op->variant, a, b);
}

static pto_value is_nan(pto_recording *r, const pto_operator *op, const pto_value *args)
{
    (void)op;
    return truth(r, PTO_SYM_NE, args[0].tensor, args[0].tensor);
}

static pto_value is_finite(pto_recording *r, const pto_operator *op, const pto_value *args)
{
    (void)op;
    pto_var *value =
        args[0].tensor->dtype == PTO_FP16 ? args[0].tensor : pto_cast(r, args[0].tensor, PTO_FP32);
    return compare_with(r, PTO_SYM_LT, pto_map(r, PTO_TABS, value, NULL), INFINITY);
}

/* Floats are read as integers, so that negative zeros and NaNs count. */
static pto_value sign_bit(pto_recording *r, const pto_operator *op, const pto_value *args)
{
    (void)op;
    pto_var *value = args[0].tensor;
    if (pto_dtype_is_float(value->dtype))
        value = PTO_DO(r, "view", value,
                       PTO_KEY("dtype", value->dtype == PTO_FP32 ? PTO_INT32 : PTO_INT16));
    return compare_with(r, PTO_SYM_LT, value, 0);
}

static pto_value logical_not(pto_recording *r, const pto_operator *op, const pto_value *args)
{
    (void)op;
    return compare_with(r, PTO_SYM_EQ, args[0].tensor, 0);
}

static pto_value bitwise_not(pto_recording *r, const pto_operator *op, const pto_value *args)
{
    return args[0].tensor->dtype == PTO_BOOL
               ? logical_not(r, op, args)
               : pto_tensor_value(pto_map(r, PTO_TNOT, args[0].tensor, NULL));
}

static pto_value logical(pto_recording *r, const pto_operator *op, const pto_value *args)
{
    pto_var *sides[2];
    for (int i = 0; i < 2; i++)
        sides[i] = args[i].tensor->dtype == PTO_BOOL
                       ? args[i].tensor
                       : compare_with(r, PTO_SYM_NE, args[i].tensor, 0).tensor;
    return pto_tensor_value(pto_map(r, (pto_op)op->variant, sides[0], sides[1]));
}

static pto_value where(pto_recording *r, const pto_operator *op, const pto_value *args)
{
    (void)op;
    pto_value choices[] = {args[1], args[2]};
    /* Unlike in arithmetic, a float may stand beside an integer tensor. */
    pto_dtype dtype = pto_shared_dtype(r, args[1], args[2]);
    if (!(PTO_DTYPES_TRUTH & PTO_BIT(dtype)))
        return pto_refuse(r, "the chip cannot select %s", pto_dtype_name(dtype));
    choices[0].typed = choices[1].typed = true;
    pto_var *condition = pto_cast(r, args[0].tensor, PTO_FP16);
    return pto_tensor_value(pto_pick(r, PTO_SYM_NE, condition, pto_number(r, 0, PTO_FP16),
                                     choices[0], choices[1], dtype));
}

/* clang-format off */
#define OPERAND(name) {name, PTO_KINDS_OPERAND, PTO_DTYPES_TRUTH}
#define TENSOR(name) PTO_TENSOR_PARAM(name, PTO_DTYPES_TRUTH)
#define COMPARED PTO_PARAMS(OPERAND("input"), OPERAND("other"))

const pto_operator pto_logic_operators[] = {
    {"eq", "a == b", COMPARED, compare, PTO_SYM_EQ},
    {"ne", "a != b", COMPARED, compare, PTO_SYM_NE},
    {"lt", "a < b", COMPARED, compare, PTO_SYM_LT},
    {"le", "a <= b", COMPARED, compare, PTO_SYM_LE},
    {"gt", "a > b", COMPARED, compare, PTO_SYM_GT},
    {"ge", "a >= b", COMPARED, compare, PTO_SYM_GE},
    {"greater", "a > b", COMPARED, compare, PTO_SYM_GT},
    {"isnan", "whether it is NaN", PTO_PARAMS(TENSOR("self")), is_nan},
    {"isfinite", "whether it is neither infinite nor NaN", PTO_PARAMS(TENSOR("self")), is_finite},
    {"signbit", "whether the sign bit is set", PTO_PARAMS(TENSOR("a")), sign_bit},
    {"logical_not", "a == 0", PTO_PARAMS(TENSOR("input")), logical_not},
    {"logical_and", "whether neither is 0", PTO_PARAMS(TENSOR("input"), TENSOR("other")), logical, PTO_TAND},
    {"logical_or", "whether either is not 0", PTO_PARAMS(TENSOR("input"), TENSOR("other")), logical, PTO_TOR},
    {"bitwise_not", "~a", PTO_PARAMS(PTO_TENSOR_PARAM("self", PTO_DTYPES_BITWISE)), bitwise_not},
    {"where", "input where the condition holds, otherwise other", PTO_PARAMS(PTO_TENSOR_PARAM("condition", PTO_BIT(PTO_BOOL)), OPERAND("input"), OPERAND("other")), where},
    {NULL},
};
