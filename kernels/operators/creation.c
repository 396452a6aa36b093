/* Tensors made from numbers or from positions. */
#include "kernels/operators/common.h"

#include <math.h>

/* FP32 holds every integer up to this. */
enum { EXACT_FP32_INTEGERS = 1 << 24 };

static pto_value filled(pto_recording *r, pto_value size, pto_value number, pto_dtype dtype,
                        pto_value valid)
{
    if (!(PTO_DTYPES_WHOLE_BYTES & PTO_DTYPES_ENCODED & PTO_BIT(dtype)))
        return pto_refuse(r, "a tensor of %s cannot be filled; cast a wider one",
                          pto_dtype_name(dtype));
    if (pto_dtypes[dtype].dtype_class == PTO_CLASS_UNSIGNED && dtype != PTO_BOOL &&
        number.kind != PTO_VALUE_SYM && number.real < 0)
        return pto_refuse(r, "%s has no negative values", pto_dtype_name(dtype));
    const pto_sym *shape[PTO_MAX_RANK];
    int rank = pto_to_syms(r, size, shape);
    return pto_tensor_value(pto_expand(r, pto_constant(r, number, dtype), rank, shape, valid));
}

static pto_value full(pto_recording *r, const pto_operator *op, const pto_value *args)
{
    (void)op;
    return filled(r, args[0], args[1], args[2].dtype, args[3]);
}

static pto_value zeros_or_ones(pto_recording *r, const pto_operator *op, const pto_value *args)
{
    bool is_nested = args[0].count == 1 && args[0].items[0].kind == PTO_VALUE_LIST;
    return filled(r, is_nested ? args[0].items[0] : args[0], pto_int_value(op->variant),
                  args[1].kind == PTO_VALUE_DTYPE ? args[1].dtype : PTO_FP32, PTO_NONE);
}

static pto_value arange(pto_recording *r, const pto_operator *op, const pto_value *args)
{
    (void)op;
    bool has_start = args[1].kind != PTO_VALUE_NONE;
    double start = has_start ? args[0].real : 0, end = args[has_start].real, step = args[2].real;
    bool is_real = false;
    for (int i = 0; i < 3; i++)
        is_real |= args[i].kind == PTO_VALUE_REAL;
    double length = ceil((end - start) / step);
    if (!(length >= 1 && length <= INT32_MAX))
        return pto_refuse(r, "from %g to %g in steps of %g is not 1 to %d elements", start, end,
                          step, INT32_MAX);
    if (!is_real && PTO_MAX(fabs(start + 0.5), fabs(start + (length - 1) * step + 0.5)) > 0x1p31)
        return pto_refuse(r, "the values from %.0f to %.0f do not fit in int32", start, end);
    bool counts_from_start = !is_real && step == 1;
    pto_var *values = pto_iota(r, 1, 0, pto_sym_int(r, (int64_t)length),
                               pto_sym_int(r, counts_from_start ? (int64_t)start : 0));
    if (is_real)
        values = pto_cast(r, values, PTO_FP32);
    if (step != 1)
        values = pto_map_number(r, PTO_TMUL, values, step);
    if (!counts_from_start && start != 0)
        values = pto_map_number(r, PTO_TADD, values, start);
    return pto_tensor_value(values);
}

static pto_value triangle(pto_recording *r, const pto_operator *op, const pto_value *args)
{
    pto_var *input = args[0].tensor;
    if (input->rank < 2)
        return pto_refuse(r, "the input must have at least two axes");
    const pto_sym *rows = input->shape[input->rank - 2], *cols = input->shape[input->rank - 1];
    const pto_sym *diagonal =
        PTO_SYM(r, MIN, PTO_SYM(r, MAX, args[1], PTO_SYM(r, SUB, 0, rows)), cols);
    int64_t reach;
    bool fits =
        pto_sym_is_constant(PTO_SYM(r, ADD, rows, cols), &reach) && reach <= EXACT_FP32_INTEGERS;
    pto_dtype dtype = fits ? PTO_FP32 : PTO_INT32;
    pto_var *column = pto_cast(r, pto_iota(r, 2, 1, cols, pto_sym_int(r, 0)), dtype);
    pto_var *edge = pto_cast(r, pto_iota(r, 2, 0, rows, diagonal), dtype);
    /* A choice takes its valid shape from what it compares. */
    const pto_sym *valid[PTO_MAX_RANK];
    column = pto_expand(r, column, input->rank, input->shape, pto_valid_shape(r, input, valid));
    return pto_tensor_value(pto_pick(r, (pto_sym_op)op->variant, column, edge, args[0],
                                     pto_int_value(0), input->dtype));
}

enum { KINDS_BOUND = PTO_KIND(INT) | PTO_KIND(REAL) };

#define SIZE_AND_DTYPE                                     \
    PTO_PARAMS({"size", PTO_KIND(LIST), .variadic = true}, \
               PTO_OPTIONAL("dtype", PTO_KIND(DTYPE), .keyword_only = true))
#define TRIANGLE_PARAMS                                     \
    PTO_PARAMS(PTO_TENSOR_PARAM("input", PTO_DTYPES_TRUTH), \
               {"diagonal", PTO_KINDS_SYM, .fallback = {PTO_VALUE_INT}})

const pto_operator pto_creation_operators[] = {
    {"full", "a tensor of one value",
     PTO_PARAMS(PTO_REQUIRED("size", LIST), {"fill_value", PTO_KINDS_NUMBER | PTO_KIND(SYM)},
                PTO_REQUIRED("dtype", DTYPE),
                PTO_OPTIONAL("valid_shape", PTO_KIND(LIST), .keyword_only = true)),
     full},
    {"zeros", "a tensor of zeros, FP32 by default", SIZE_AND_DTYPE, zeros_or_ones, 0},
    {"ones", "a tensor of ones, FP32 by default", SIZE_AND_DTYPE, zeros_or_ones, 1},
    {"arange", "start, start + step, ... before end; INT32 if all are integers, otherwise FP32",
     PTO_PARAMS({"start", KINDS_BOUND}, PTO_OPTIONAL("end", KINDS_BOUND),
                {"step", KINDS_BOUND, .fallback = {PTO_VALUE_INT, .integer = 1}}),
     arange},
    {"triu", "zeros below a diagonal of the last two axes", TRIANGLE_PARAMS, triangle, PTO_SYM_GE},
    {"tril", "zeros above a diagonal of the last two axes", TRIANGLE_PARAMS, triangle, PTO_SYM_LE},
    {NULL},
};
