#include "kernels/operators/common.h"

const char *const pto_precision_names[] = {"INTRINSIC", "HIGH_PRECISION", NULL};

pto_var *pto_cast(pto_recording *r, pto_var *a, pto_dtype dtype)
{
    return a->dtype == dtype ? a : pto_map_convert(r, a, dtype, PTO_ROUND_NONE, false);
}

pto_var *pto_copy(pto_recording *r, pto_var *a)
{
    return pto_expand(r, a, a->rank, a->shape, PTO_NONE);
}

pto_var *pto_number(pto_recording *r, double number, pto_dtype dtype)
{
    return pto_constant(r, pto_real_value(number), dtype);
}

pto_dtype pto_compute_in(pto_op op, pto_dtype dtype)
{
    uint32_t offered = pto_ops[op].dtypes;
    if (offered & PTO_BIT(dtype))
        return dtype;
    if (pto_dtype_is_float(dtype) || !(offered & PTO_BIT(PTO_INT32)))
        return PTO_FP32;
    return pto_dtype_bits(dtype) == 8 && offered & PTO_BIT(PTO_INT16) ? PTO_INT16 : PTO_INT32;
}

pto_var *pto_map_number(pto_recording *r, pto_op op, pto_var *a, double number)
{
    return pto_map(r, op, a, pto_number(r, number, a->dtype));
}

pto_dtype pto_shared_dtype(pto_recording *r, pto_value a, pto_value b)
{
    if (a.kind == PTO_VALUE_TENSOR && b.kind == PTO_VALUE_TENSOR &&
        a.tensor->dtype != b.tensor->dtype)
        pto_refuse(r, "the operands have dtypes %s and %s; cast one of them",
                   pto_dtype_name(a.tensor->dtype), pto_dtype_name(b.tensor->dtype));
    if (a.kind == PTO_VALUE_TENSOR || b.kind == PTO_VALUE_TENSOR)
        return (a.kind == PTO_VALUE_TENSOR ? a : b).tensor->dtype;
    return a.typed ? a.dtype : b.typed ? b.dtype : PTO_FP32;
}

pto_var *pto_operand_in(pto_recording *r, pto_value operand, pto_dtype dtype, pto_dtype wide)
{
    if (operand.kind == PTO_VALUE_TENSOR)
        return pto_cast(r, operand.tensor, wide);
    if (pto_dtype_is_float(dtype) || dtype == PTO_BOOL)
        return pto_constant(r, operand, wide);
    if (operand.kind == PTO_VALUE_REAL && !operand.typed)
        pto_refuse(r, "the float %g cannot be combined with a tensor of %s; cast the tensor",
                   operand.real, pto_dtype_name(dtype));
    return pto_constant(r, operand, wide);
}

/* The chip orders only floats, and tells whether INT32 are equal. */
static pto_var *comparable(pto_recording *r, pto_var *a)
{
    if (a->dtype == PTO_UINT32)
        return pto_map_number(r, PTO_TXOR, pto_cast(r, a, PTO_INT32), INT32_MIN);
    if (a->dtype == PTO_INT32 || PTO_DTYPES_FLOAT & PTO_BIT(a->dtype))
        return a;
    return pto_cast(r, a, pto_dtype_bits(a->dtype) == 8 ? PTO_FP16 : PTO_FP32);
}

pto_var *pto_pick(pto_recording *r, pto_sym_op comparison, pto_var *a, pto_var *b, pto_value x,
                  pto_value y, pto_dtype dtype)
{
    a = comparable(r, a);
    b = comparable(r, b);
    if (a->dtype == PTO_INT32 && comparison > PTO_SYM_NE) {
        bool is_strict = comparison == PTO_SYM_LT || comparison == PTO_SYM_GT;
        a = pto_map(r, comparison == PTO_SYM_LT || comparison == PTO_SYM_GE ? PTO_TMIN : PTO_TMAX,
                    a, b);
        comparison = is_strict ? PTO_SYM_NE : PTO_SYM_EQ;
    }
    pto_dtype lane = pto_dtype_bits(dtype) == 8 ? PTO_FP16 : dtype;
    pto_var *if_so = pto_operand_in(r, x, dtype, lane), *if_not = pto_operand_in(r, y, dtype, lane);
    return pto_cast(r, pto_choose(r, comparison, a, b, if_so, if_not), dtype);
}

pto_value pto_valid_shape(pto_recording *r, pto_var *a, const pto_sym **valid)
{
    for (int axis = 0; axis < a->rank; axis++)
        valid[axis] = pto_valid_extent(r, a, axis);
    return pto_sym_list(r, valid, a->rank);
}

pto_var *pto_drop_axes(pto_recording *r, pto_var *a, uint32_t axes)
{
    const pto_sym *shape[PTO_MAX_RANK] = {pto_sym_int(r, 1)};
    int rank = 0;
    for (int axis = 0; axis < a->rank; axis++)
        if (!(axes & PTO_BIT(axis)))
            shape[rank++] = a->shape[axis];
    return axes ? pto_regroup(r, a, PTO_MAX(rank, 1), shape) : a;
}

pto_var *pto_insert_axes(pto_recording *r, pto_var *a, uint32_t axes)
{
    const pto_sym *shape[PTO_MAX_RANK];
    int rank = a->rank + __builtin_popcount(axes);
    for (int axis = 0, own = 0; axis < PTO_MIN(rank, PTO_MAX_RANK); axis++)
        shape[axis] = axes & PTO_BIT(axis) ? pto_sym_int(r, 1) : a->shape[own++];
    return axes ? pto_regroup(r, a, rank, shape) : a;
}
