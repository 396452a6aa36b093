/* Convolution over one to three axes. The vector cores lay the input's patches out as a matrix, one
 * axis at a time, and the cube multiplies the weights by it. */
#include "kernels/operators/common.h"

#include <inttypes.h>

enum {
    INPUT,
    WEIGHT,
    OUT_DTYPE,
    STRIDES,
    PADDINGS,
    DILATIONS,
    GROUPS,
    TRANSPOSED,
    OUTPUT_PADDINGS,
    BIAS,
    RELU
};
enum { MAX_SETTING = 1 << 16, MAX_TAPS = 1 << 10 };

typedef struct {
    int64_t length, taps, stride, dilation, pad_before, out_length;
} sweep;

static int64_t setting(pto_recording *r, const pto_operator *op, const pto_value *args, int which,
                       int count, int index)
{
    int64_t value = 1, least = which != PADDINGS;
    if (args[which].count != (size_t)count ||
        !pto_sym_is_constant(pto_to_sym(r, args[which].items[index]), &value) || value < least ||
        value > MAX_SETTING) {
        pto_refuse(r, "%s must be %d integers from %" PRId64 " to %d", op->params[which].name,
                   count, least, MAX_SETTING);
        return 1;
    }
    return value;
}

static sweep read_sweep(pto_recording *r, const pto_operator *op, const pto_value *args, int axis)
{
    int axes = args[INPUT].tensor->rank - 2;
    sweep s = {pto_static_extent(r, args[INPUT].tensor, axis + 2),
               pto_static_extent(r, args[WEIGHT].tensor, axis + 2),
               setting(r, op, args, STRIDES, axes, axis),
               setting(r, op, args, DILATIONS, axes, axis),
               setting(r, op, args, PADDINGS, 2 * axes, 2 * axis)};
    int64_t slack = s.pad_before + s.length +
                    setting(r, op, args, PADDINGS, 2 * axes, 2 * axis + 1) -
                    (PTO_MIN(s.taps, MAX_TAPS) - 1) * s.dilation - 1;
    if (slack < 0 || s.taps < 1 || s.taps > MAX_TAPS)
        pto_refuse(r, "on axis %d the weights must fit in the padded input, and have 1 to %d taps",
                   axis + 2, MAX_TAPS);
    s.out_length = slack / s.stride + 1;
    return s;
}

/* Turns [outer, done, length, rest] into [outer, taps, done, out_length, rest]. */
static pto_var *unfold(pto_recording *r, pto_var *x, const sweep *s)
{
    const pto_sym *outer = x->shape[0], *done = x->shape[1], *rest = x->shape[3];
    int64_t span = s->out_length * s->stride;
    pto_var *padded = PTO_DO(r, "zeros", outer, done, span + (s->taps - 1) * s->dilation, rest,
                             PTO_KEY("dtype", x->dtype));
    PTO_DO(r, "assemble", x, PTO_LIST(0, 0, s->pad_before, 0), padded);
    pto_var *patches = PTO_DECLARE(r, x->dtype, outer, s->taps, done, s->out_length, rest);
    PTO_FOR(r, tap, 0, s->taps, 1)
    {
        pto_var *seen = PTO_DO(r, "view", padded, PTO_LIST(outer, done, span, rest),
                               PTO_LIST(0, 0, PTO_SYM(r, MUL, tap, s->dilation), 0));
        seen = PTO_DO(r, "reshape", seen, PTO_LIST(outer, done, s->out_length, s->stride, rest));
        seen = PTO_DO(r, "getitem", seen, PTO_LIST(PTO_ELLIPSIS, 0, PTO_SLICE(PTO_NONE, PTO_NONE)));
        PTO_DO(r, "setitem", patches, PTO_LIST(PTO_SLICE(PTO_NONE, PTO_NONE), tap), seen);
    }
    return patches;
}

static pto_value conv(pto_recording *r, const pto_operator *op, const pto_value *args)
{
    pto_var *x = args[INPUT].tensor, *weight = args[WEIGHT].tensor;
    int rank = x->rank;
    if (args[TRANSPOSED].integer)
        return pto_refuse(r, "transposed convolution is not supported");
    if (rank < 3 || weight->rank != rank)
        return pto_refuse(r, "the input and the weights must both have rank 3, 4 or 5");
    int64_t groups = args[GROUPS].integer, channels = pto_static_extent(r, x, 1),
            filters = pto_static_extent(r, weight, 0), depth = pto_static_extent(r, weight, 1);
    if (groups < 1 || channels % groups || filters % groups || channels / groups != depth)
        return pto_refuse(r,
                          "%" PRId64 " channels in %" PRId64 " groups do not suit %" PRId64
                          " filters of %" PRId64 " channels",
                          channels, groups, filters, depth);
    const pto_sym *shape[PTO_MAX_RANK] = {x->shape[0], weight->shape[0]};
    const pto_sym *outer = PTO_SYM(r, MUL, shape[0], channels), *done = pto_sym_int(r, 1);
    for (int axis = 0; axis < rank - 2 && !pto_record_failed(r); axis++) {
        sweep s = read_sweep(r, op, args, axis);
        x = unfold(r, PTO_DO(r, "reshape", x, PTO_LIST(outer, done, s.length, -1)), &s);
        shape[axis + 2] = pto_sym_int(r, s.out_length);
        outer = PTO_SYM(r, MUL, outer, s.taps);
        done = PTO_SYM(r, MUL, done, s.out_length);
    }
    if (pto_record_failed(r))
        return PTO_NONE;
    weight = PTO_DO(r, "reshape", weight, PTO_LIST(1, groups, filters / groups, -1));
    x = PTO_DO(r, "reshape", x, PTO_LIST(shape[0], groups, weight->shape[3], done));
    pto_var *y = PTO_DO(r, "matmul", weight, x, PTO_FP32);
    if (args[BIAS].kind == PTO_VALUE_TENSOR) {
        pto_var *bias = PTO_DO(r, "reshape", args[BIAS], PTO_LIST(groups, filters / groups, 1));
        y = pto_map(r, PTO_TADD, y, pto_cast(r, bias, PTO_FP32));
    }
    if (args[RELU].integer)
        y = pto_map(r, PTO_TRELU, y, NULL);
    return PTO_APPLY(r, "reshape", pto_cast(r, y, args[OUT_DTYPE].dtype),
                     pto_sym_list(r, shape, rank));
}

#define KEYWORD .keyword_only = true

const pto_operator pto_convolution_operators[] = {
    {"conv", "convolution of [batch, channels, ...]; paddings has two amounts for each axis",
     PTO_PARAMS(PTO_TENSOR_PARAM("input_conv", PTO_DTYPES_REAL),
                PTO_TENSOR_PARAM("weight", PTO_DTYPES_REAL), PTO_REQUIRED("out_dtype", DTYPE),
                PTO_REQUIRED("strides", LIST), PTO_REQUIRED("paddings", LIST),
                PTO_REQUIRED("dilations", LIST), PTO_INT_PARAM("groups", 1, KEYWORD),
                PTO_BOOL_PARAM("transposed", false, KEYWORD),
                PTO_OPTIONAL("output_paddings", PTO_KIND(LIST), KEYWORD),
                PTO_OPTIONAL("bias_tensor", PTO_KIND(TENSOR), .dtypes = PTO_DTYPES_REAL, KEYWORD),
                PTO_CHOICE_PARAM("relu_type", pto_relu_names, "NO_RELU", KEYWORD)),
     conv},
    {NULL},
};
