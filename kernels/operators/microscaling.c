/* Tensors in which each run of 32 elements shares a scale that is a power of two. The 910 chips
 * have no instructions for them, so the vector unit does all the scaling. */
#include "kernels/operators/common.h"

#include <math.h>

/* Scales are stored in pairs. */
enum { RUN = 32, PAIR = 2 * RUN };

static pto_var *run_scales(pto_recording *r, pto_var *runs, double largest, bool rounds_up)
{
    pto_var *peak = pto_fold(r, PTO_TMAX, pto_map(r, PTO_TABS, runs, NULL), 2);
    peak = pto_map_number(r, PTO_TDIV, peak, rounds_up ? largest : exp2(floor(log2(largest))));
    peak = pto_map_number(r, PTO_TMIN, pto_map_number(r, PTO_TMAX, peak, 0x1p-127), 0x1p127);
    return pto_map_convert(r, peak, PTO_FP8_E8M0, rounds_up ? PTO_ROUND_CEIL : PTO_ROUND_FLOOR,
                           false);
}

static pto_value quant_mx(pto_recording *r, const pto_operator *op, const pto_value *args)
{
    (void)op;
    pto_var *input = args[0].tensor;
    pto_dtype dtype = args[1].dtype;
    int rank = input->rank, axis = pto_axis(r, args[3].integer, rank);
    if (dtype != PTO_FP8_E4M3 && dtype != PTO_FP4_E2M1)
        return pto_refuse(r, "quant_dtype is %s; the choices are fp8_e4m3, fp4_e2m1",
                          pto_dtype_name(dtype));
    if (axis < rank - 2 || rank == PTO_MAX_RANK)
        return pto_refuse(r, "axis must be one of the last two, of at most %d", PTO_MAX_RANK - 1);
    const pto_sym *padded[PTO_MAX_RANK + 1] = {0}, *valid[PTO_MAX_RANK + 1] = {0};
    pto_value corner = pto_int_list(r, (int64_t[PTO_MAX_RANK]){0}, rank);
    pto_value input_valid = pto_valid_shape(r, input, valid);
    int64_t pairs = pto_ceil_div(pto_static_extent(r, input, axis), PAIR);
    for (int i = 0; i < rank; i++)
        padded[i] = i == axis ? pto_sym_int(r, pairs * PAIR) : input->shape[i];
    pto_value padded_shape = pto_sym_list(r, padded, rank);
    const pto_sym *inner = axis == rank - 1 ? pto_sym_int(r, 1) : input->shape[rank - 1];

    pto_var *runs = PTO_DO(r, "zeros", padded_shape, PTO_KEY("dtype", input->dtype));
    PTO_DO(r, "assemble", input, corner, runs);
    runs = pto_cast(r, PTO_DO(r, "reshape", runs, PTO_LIST(-1, 2, RUN, inner)), PTO_FP32);
    double largest = dtype == PTO_FP8_E4M3 ? 448 : 6;
    pto_var *scales = run_scales(r, runs, largest, args[2].integer == 0);
    pto_var *data = pto_map(r, PTO_TDIV, runs, pto_cast(r, scales, PTO_FP32));
    data = pto_map_number(r, PTO_TMIN, pto_map_number(r, PTO_TMAX, data, -largest), largest);
    data = PTO_DO(r, "view", PTO_DO(r, "reshape", data, padded_shape),
                  pto_sym_list(r, input->shape, rank), corner, PTO_KEY("valid_shape", input_valid));

    padded[axis] = pto_sym_int(r, pairs);
    valid[axis] = PTO_SYM(r, DIV, PTO_SYM(r, ADD, valid[axis], PAIR - 1), PAIR);
    padded[rank] = valid[rank] = pto_sym_int(r, 2);
    scales = PTO_DO(r, "reshape", pto_reorder(r, scales, (int[]){0, 2, 3, 1}),
                    pto_sym_list(r, padded, rank + 1),
                    PTO_KEY("valid_shape", pto_sym_list(r, valid, rank + 1)));
    return pto_tensor_list(r, (pto_var *[]){pto_cast(r, data, dtype), scales}, 2);
}

/* An operand times its scales, which BF16 holds exactly. The flags say which of the two has K as
 * its last axis and which as its first. */
static pto_var *scaled(pto_recording *r, pto_var *matrix, bool k_is_last, pto_var *scales,
                       bool k_is_first)
{
    if (matrix->rank < 2 || scales->rank != 3 || scales->shape[2] != pto_sym_int(r, 2)) {
        pto_refuse(r, "it needs matrices, and scales of rank 3 whose last extent is 2");
        return matrix;
    }
    int k = !k_is_first;
    const pto_sym *runs = PTO_SYM(r, MUL, scales->shape[k], 2), *side = scales->shape[!k];
    scales = pto_reorder(r, pto_cast(r, scales, PTO_FP32),
                         k_is_last ? (int[]){!k, k, 2} : (int[]){k, 2, !k});
    scales =
        PTO_DO(r, "reshape", scales, k_is_last ? PTO_LIST(side, runs, 1) : PTO_LIST(runs, 1, side));
    scales = PTO_DO(r, "expand_clone", scales,
                    k_is_last ? PTO_LIST(side, runs, RUN) : PTO_LIST(runs, RUN, side));
    scales = PTO_DO(r, "reshape", scales, k_is_last ? PTO_LIST(side, -1) : PTO_LIST(-1, side));
    scales = PTO_DO(r, "view", scales, pto_sym_list(r, matrix->shape + matrix->rank - 2, 2),
                    PTO_LIST(0, 0));
    return pto_cast(r, pto_map(r, PTO_TMUL, pto_cast(r, matrix, PTO_FP32), scales), PTO_BF16);
}

static pto_value scaled_mm(pto_recording *r, const pto_operator *op, const pto_value *args)
{
    enum { A_TRANS = 5, B_TRANS, SCALE_A_TRANS, SCALE_B_TRANS, FIRST_SHARED, PARAM_COUNT = 14 };
    pto_value passed[PARAM_COUNT] = {
        pto_tensor_value(scaled(r, args[0].tensor, !args[A_TRANS].integer, args[3].tensor,
                                args[SCALE_A_TRANS].integer)),
        pto_tensor_value(scaled(r, args[1].tensor, args[B_TRANS].integer, args[4].tensor,
                                !args[SCALE_B_TRANS].integer)),
        args[2]};
    size_t count = 3;
    for (int i = A_TRANS; i < PARAM_COUNT; i++)
        if (i <= B_TRANS || i >= FIRST_SHARED)
            passed[count++] = pto_named_value(op->params[i].name, args[i]);
    return pto_operator_apply(r, pto_operator_find("matmul"), passed, count);
}

static const char *const rounding_modes[] = {"ROUND_UP", "ROUND_DOWN", NULL};

enum { NARROW_FLOATS = PTO_BIT(PTO_FP8_E4M3) | PTO_BIT(PTO_FP8_E5M2) | PTO_BIT(PTO_FP4_E2M1) };

#define SCALES(name) PTO_TENSOR_PARAM(name, PTO_BIT(PTO_FP8_E8M0))
#define FLAG(name) PTO_BOOL_PARAM(name, false, .keyword_only = true)
#define FOR_MATMUL(name, kinds) PTO_OPTIONAL(name, kinds, .keyword_only = true)

const pto_operator pto_microscaling_operators[] = {
    {"quant_mx", "FP8 or FP4 data, and an E8M0 scale for each run of 32 along an axis",
     PTO_PARAMS(
         PTO_TENSOR_PARAM("input", PTO_DTYPES_REAL),
         {"quant_dtype", PTO_KIND(DTYPE), .fallback = {PTO_VALUE_DTYPE, .dtype = PTO_FP8_E4M3}},
         PTO_CHOICE_PARAM("mode", rounding_modes, "ROUND_DOWN"), PTO_INT_PARAM("axis", -1),
         PTO_BOOL_PARAM("performance_mode", true)),
     quant_mx},
    {"scaled_mm", "matmul of FP8 or FP4 operands with an E8M0 scale for each run of 32 along K",
     PTO_PARAMS(PTO_TENSOR_PARAM("mat_a", NARROW_FLOATS), PTO_TENSOR_PARAM("mat_b", NARROW_FLOATS),
                PTO_REQUIRED("out_dtype", DTYPE), SCALES("scale_a"), SCALES("scale_b"),
                FLAG("a_trans"), FLAG("b_trans"), FLAG("scale_a_trans"), FLAG("scale_b_trans"),
                FLAG("c_matrix_nz"), FOR_MATMUL("bias_tensor", PTO_KIND(TENSOR)),
                FOR_MATMUL("scale", PTO_KIND(REAL)), FOR_MATMUL("scale_tensor", PTO_KIND(TENSOR)),
                PTO_CHOICE_PARAM("relu_type", pto_relu_names, "NO_RELU", .keyword_only = true)),
     scaled_mm},
    {NULL},
};
