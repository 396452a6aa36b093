/* Reductions, and the normalisations that are built on them. Floats are summed in FP32. */
#include "kernels/operators/common.h"

static pto_value finish(pto_recording *r, pto_var *value, pto_dtype dtype, uint32_t dropped_axes)
{
    return pto_tensor_value(pto_drop_axes(r, pto_cast(r, value, dtype), dropped_axes));
}

static pto_value reduce(pto_recording *r, const pto_operator *op, const pto_value *args)
{
    pto_var *input = args[0].tensor;
    pto_op combine = (pto_op)op->variant;
    int axis = pto_axis(r, args[1].integer, input->rank);
    bool rounds = pto_dtype_is_float(input->dtype) && (combine == PTO_TADD || combine == PTO_TMUL);
    pto_var *wide = pto_cast(r, input, rounds ? PTO_FP32 : pto_compute_in(combine, input->dtype));
    return finish(r, pto_fold(r, combine, wide, axis), input->dtype,
                  args[2].integer ? 0 : PTO_BIT(axis));
}

/* None and an empty list mean all axes. */
static uint32_t read_axes(pto_recording *r, const pto_value *dim, int rank)
{
    if (dim->kind == PTO_VALUE_INT)
        return PTO_BIT(pto_axis(r, dim->integer, rank));
    uint32_t axes = 0;
    for (size_t i = 0; dim->kind == PTO_VALUE_LIST && i < dim->count; i++) {
        int64_t number = 0;
        if (!pto_sym_is_constant(pto_to_sym(r, dim->items[i]), &number))
            pto_refuse(r, "an axis must be a constant");
        int axis = pto_axis(r, number, rank);
        if (axes & PTO_BIT(axis))
            pto_refuse(r, "axis %d is named twice", axis);
        axes |= PTO_BIT(axis);
    }
    return axes ? axes : PTO_BIT(rank) - 1;
}

/* The sum over some axes, divided by how many elements their shape has, less `correction`. */
static pto_var *average(pto_recording *r, pto_var *value, uint32_t axes, double correction)
{
    const pto_sym *count = pto_sym_int(r, 1);
    for (int axis = value->rank - 1; axis >= 0; axis--) {
        if (axes & PTO_BIT(axis)) {
            count = PTO_SYM(r, MUL, count, value->shape[axis]);
            value = pto_fold(r, PTO_TADD, value, axis);
        }
    }
    int64_t known;
    if (pto_sym_is_constant(count, &known))
        return pto_map_number(r, PTO_TDIV, value, PTO_MAX((double)known - correction, 0));
    pto_var *divisor = pto_constant(r, pto_sym_value(count), PTO_FP32);
    if (correction != 0)
        divisor = pto_map_number(r, PTO_TMAX, pto_map_number(r, PTO_TSUB, divisor, correction), 0);
    return pto_map(r, PTO_TDIV, value, divisor);
}

static pto_value mean(pto_recording *r, const pto_operator *op, const pto_value *args)
{
    (void)op;
    pto_var *input = args[0].tensor;
    uint32_t axes = read_axes(r, &args[1], input->rank);
    return finish(r, average(r, pto_cast(r, input, PTO_FP32), axes, 0), input->dtype,
                  args[2].integer ? 0 : axes);
}

static pto_value variance(pto_recording *r, const pto_operator *op, const pto_value *args)
{
    (void)op;
    pto_var *input = args[0].tensor, *wide = pto_cast(r, input, PTO_FP32);
    uint32_t axes = read_axes(r, &args[1], input->rank);
    pto_var *deviation = pto_map(r, PTO_TSUB, wide, average(r, wide, axes, 0));
    return finish(r, average(r, pto_map(r, PTO_TMUL, deviation, deviation), axes, args[2].real),
                  input->dtype, args[3].integer ? 0 : axes);
}

static pto_var *exp_below(pto_recording *r, pto_var *value, pto_var *peak)
{
    return pto_map(r, PTO_TEXP, pto_map(r, PTO_TSUB, value, peak), NULL);
}

static pto_value softmax(pto_recording *r, const pto_operator *op, const pto_value *args)
{
    (void)op;
    pto_var *input = args[0].tensor, *wide = pto_cast(r, input, PTO_FP32);
    int axis = pto_axis(r, args[1].integer, input->rank);
    pto_var *weights = exp_below(r, wide, pto_fold(r, PTO_TMAX, wide, axis));
    pto_var *scale = pto_map(r, PTO_TRECIP, pto_fold(r, PTO_TADD, weights, axis), NULL);
    return finish(r, pto_map(r, PTO_TMUL, weights, scale), input->dtype, 0);
}

static pto_value rms_norm(pto_recording *r, const pto_operator *op, const pto_value *args)
{
    (void)op;
    pto_var *input = args[0].tensor, *wide = pto_cast(r, input, PTO_FP32);
    pto_var *spread = average(r, pto_map(r, PTO_TMUL, wide, wide), PTO_BIT(input->rank - 1), 0);
    spread = pto_map(r, PTO_TSQRT, pto_map_number(r, PTO_TADD, spread, args[2].real), NULL);
    pto_var *result = pto_map(r, PTO_TMUL, wide, pto_map(r, PTO_TRECIP, spread, NULL));
    if (args[1].kind == PTO_VALUE_TENSOR)
        result = pto_map(r, PTO_TMUL, result, pto_cast(r, args[1].tensor, PTO_FP32));
    return finish(r, result, input->dtype, 0);
}

static pto_value online_softmax(pto_recording *r, const pto_operator *op, const pto_value *args)
{
    (void)op;
    pto_var *scores = pto_map_number(r, PTO_TMUL, args[0].tensor, args[1].real);
    pto_var *peak = pto_fold(r, PTO_TMAX, scores, 0), *weights = exp_below(r, scores, peak);
    pto_var *total = pto_fold(r, PTO_TADD, weights, 0);
    return pto_tensor_list(r, (pto_var *[]){pto_cast(r, weights, PTO_BF16), peak, total}, 3);
}

static pto_value online_update(pto_recording *r, const pto_operator *op, const pto_value *args)
{
    (void)op;
    pto_var *results[3] = {pto_map(r, PTO_TMAX, args[0].tensor, args[3].tensor)};
    pto_var *old_weight = exp_below(r, args[0].tensor, results[0]);
    pto_var *new_weight = exp_below(r, args[3].tensor, results[0]);
    for (int i = 1; i < 3; i++) {
        pto_var *old_part = pto_map(r, PTO_TMUL, args[i].tensor, old_weight);
        results[i] =
            pto_map(r, PTO_TADD, old_part, pto_map(r, PTO_TMUL, args[i + 3].tensor, new_weight));
    }
    return pto_tensor_list(r, results, 3);
}

/* clang-format off */
#define REAL(name) PTO_TENSOR_PARAM(name, PTO_DTYPES_REAL)
#define FP32(name) PTO_TENSOR_PARAM(name, PTO_BIT(PTO_FP32))
#define KEEPDIM PTO_BOOL_PARAM("keepdim", false)
#define AXES PTO_OPTIONAL("dim", PTO_KIND(INT) | PTO_KIND(LIST))
#define ALONG_ONE_AXIS(name) PTO_PARAMS(PTO_TENSOR_PARAM(name, PTO_DTYPES_NUMERIC & ~PTO_BIT(PTO_UINT32)), PTO_REQUIRED("dim", INT), KEEPDIM)

const pto_operator pto_reductions_operators[] = {
    {"sum", "the sum along an axis", ALONG_ONE_AXIS("input"), reduce, PTO_TADD},
    {"prod", "the product along an axis", ALONG_ONE_AXIS("self"), reduce, PTO_TMUL},
    {"amax", "the maximum along an axis", ALONG_ONE_AXIS("input"), reduce, PTO_TMAX},
    {"amin", "the minimum along an axis", ALONG_ONE_AXIS("input"), reduce, PTO_TMIN},
    {"mean", "the mean over some axes, or all", PTO_PARAMS(REAL("input"), AXES, KEEPDIM), mean},
    {"var", "the variance over some axes, or all, in two passes", PTO_PARAMS(REAL("input"), AXES, PTO_REAL_PARAM("correction", 1), KEEPDIM), variance},
    {"softmax", "exp(a), scaled to sum to 1 along an axis", PTO_PARAMS(REAL("input"), PTO_REQUIRED("dim", INT)), softmax},
    {"rms_norm", "a / sqrt(mean(a^2) + epsilon) * gamma, along the last axis", PTO_PARAMS(REAL("input"), PTO_OPTIONAL("gamma", PTO_KIND(TENSOR), .dtypes = PTO_DTYPES_REAL), PTO_REAL_PARAM("epsilon", 1e-6)), rms_norm},
    {"online_softmax", "along axis 0 of scores * scale: exp(a - max) as BF16, the maximum, and the sum", PTO_PARAMS(FP32("scores"), PTO_REQUIRED("scale", REAL)), online_softmax},
    {"online_softmax_update", "merges two partial softmaxes: their maximum, sum and output", PTO_PARAMS(FP32("previous_max"), FP32("previous_sum"), FP32("previous_output"), FP32("current_max"), FP32("current_sum"), FP32("current_output")), online_update},
    {NULL},
};
