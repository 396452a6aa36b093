/* Kernels that work along an axis: reductions, scans, sorts and normalisations. */
#include "kernels/library/layers.h"

static void along_dim(pto_draft *d)
{
    pto_var *x = pto_draft_x(d);
    pto_draft_output(d, "y", PTO_DO(d->r, d->name, x, pto_draft_dim(d, x->rank)));
}

static void reduce(pto_draft *d)
{
    pto_var *x = pto_draft_x(d);
    int dim = pto_draft_dim(d, x->rank);
    pto_draft_output(d, "y", PTO_DO(d->r, d->name, x, dim, pto_draft_int(d, "keepdim")));
}

static void var(pto_draft *d)
{
    pto_var *x = pto_draft_x(d);
    pto_shape dims = pto_draft_list(d, "dim");
    for (int i = 0; i < dims.rank; i++)
        d->call.axes |= PTO_BIT(pto_axis(d->r, dims.dims[i], x->rank));
    d->call.real[0] = pto_draft_real(d, "correction");
    pto_draft_output(d, "y",
                     PTO_DO(d->r, "var", x, pto_shape_value(d->r, dims), d->call.real[0],
                            pto_draft_int(d, "keepdim")));
}

static void topk(pto_draft *d)
{
    pto_var *x = pto_draft_x(d);
    d->call.integer = pto_draft_int(d, "largest");
    pto_draft_outputs(d, PTO_NAMES("y", "index"),
                      PTO_APPLY(d->r, "topk", x, pto_draft_int(d, "k"), pto_draft_dim(d, x->rank),
                                (bool)d->call.integer));
}

static void sort(pto_draft *d)
{
    pto_var *x = pto_draft_x(d);
    d->call.integer = pto_draft_int(d, "descending");
    pto_value sorted =
        PTO_APPLY(d->r, d->name, x, pto_draft_dim(d, x->rank), (bool)d->call.integer);
    if (sorted.kind == PTO_VALUE_TENSOR)
        pto_draft_output(d, "y", sorted.tensor);
    else
        pto_draft_outputs(d, PTO_NAMES("y", "index"), sorted);
}

static void online_softmax(pto_draft *d)
{
    d->call.real[0] = pto_draft_real(d, "scale");
    pto_draft_outputs(d, PTO_NAMES("y", "max", "sum"),
                      PTO_APPLY(d->r, "online_softmax", pto_draft_x(d), d->call.real[0]));
}

static void online_softmax_update(pto_draft *d)
{
    static const char *const names[] = {"previous_max", "previous_sum", "previous_output",
                                        "current_max",  "current_sum",  "current_output"};
    static const pto_range ranges[] = {{-4, 4}, {1, 64}, {-16, 16}};
    pto_shape whole = pto_draft_list(d, "shape"), row = whole;
    pto_var *in[PTO_COUNT_OF(names)];
    row.dims[0] = 1;
    for (size_t i = 0; i < PTO_COUNT_OF(names); i++)
        in[i] = pto_draft_input(d, names[i], PTO_INPUT, d->dtype, i % 3 == 2 ? whole : row,
                                ranges[i % 3]);
    pto_draft_outputs(d, PTO_NAMES("max", "sum", "output"),
                      PTO_APPLY(d->r, d->name, in[0], in[1], in[2], in[3], in[4], in[5]));
}

static void quant_mx(pto_draft *d)
{
    pto_var *x = pto_draft_x(d);
    pto_dtype to = pto_draft_int(d, "out_dtype");
    d->call.integer = pto_draft_int(d, "round_up");
    const char *mode = d->call.integer ? "ROUND_UP" : "ROUND_DOWN";
    pto_draft_outputs(d, PTO_NAMES("y", "scale"),
                      PTO_APPLY(d->r, "quant_mx", x, to, mode, pto_draft_dim(d, x->rank)));
}

static void swiglu(pto_draft *d)
{
    pto_var *x = pto_draft_x(d);
    pto_draft_output(d, "y", pto_layer_swiglu(d->r, x, pto_draft_dim(d, x->rank)));
}

/* An input with a value for each position along `dim`. */
static pto_var *per_position(pto_draft *d, const char *name, pto_var *x, pto_range range)
{
    int64_t length = pto_shape_of(d->r, x).dims[pto_draft_dim(d, x->rank)];
    return pto_draft_input(d, name, PTO_INPUT, d->dtype, (pto_shape){1, {length}}, range);
}

static void rms_norm(pto_draft *d)
{
    pto_var *x = pto_draft_x(d), *weight = per_position(d, "weight", x, (pto_range){0.5, 1.5});
    d->call.real[0] = pto_draft_real(d, "eps");
    /* The operator works only along the last axis. */
    pto_draft_output(d, "y",
                     d->call.dim == x->rank - 1
                         ? PTO_DO(d->r, "rms_norm", x, weight, d->call.real[0])
                         : pto_layer_norm(d->r, x, d->call.dim, weight, NULL, d->call.real[0]));
}

static void layer_norm(pto_draft *d)
{
    pto_var *x = pto_draft_x(d), *weight = per_position(d, "weight", x, (pto_range){0.5, 1.5});
    pto_var *bias = per_position(d, "bias", x, (pto_range){-1, 1});
    d->call.real[0] = pto_draft_real(d, "eps");
    pto_draft_output(d, "y", pto_layer_norm(d->r, x, d->call.dim, weight, bias, d->call.real[0]));
}

static void rope(pto_draft *d)
{
    pto_var *x = pto_draft_x(d);
    pto_shape shape = pto_shape_of(d->r, x), table = {PTO_MIN(shape.rank, 2)};
    for (int axis = 0; axis < table.rank; axis++)
        table.dims[axis] = shape.dims[shape.rank - table.rank + axis];
    pto_var *cosines = pto_draft_input(d, "cos", PTO_INPUT, d->dtype, table, (pto_range){-1, 1});
    pto_var *sines = pto_draft_input(d, "sin", PTO_INPUT, d->dtype, table, (pto_range){-1, 1});
    d->call.axes = PTO_BIT(shape.rank - 1);
    pto_layer_rope(d->r, x, cosines, sines, pto_draft_blank_output(d, "y", d->dtype, shape),
                   (pto_shape){shape.rank});
}

static void dynamic_quant(pto_draft *d)
{
    pto_var *x = pto_draft_x(d), *scale;
    pto_draft_output(d, "y", pto_layer_dynamic_quant(d->r, x, pto_draft_dim(d, x->rank), &scale));
    pto_draft_output(d, "scale", scale);
}

enum {
    REAL = PTO_DTYPES_REAL,
    SIGNED = PTO_DTYPES_SIGNED,
};

/* clang-format off */
#define ALONG(dtype, ...) PTO_VECTOR_PARAMS(dtype, "1024x1024", PTO_DIM_PARAM("-1") __VA_OPT__(,) __VA_ARGS__)
#define KEEPDIM {"keepdim", PTO_PARAM_BOOL, "0", "keep a reduced axis, with extent 1"}
#define DESCENDING {"descending", PTO_PARAM_BOOL, "0", "the largest first"}
#define EPS {"eps", PTO_PARAM_REAL, "1e-6", "added to the mean square"}
#define ROW PTO_DRAFT_KERNEL
#define NEAR_ONE {{0.97, 1.03}}

const pto_kernel pto_rows_kernels[] = {
    ROW(sum,        ALONG("fp16", KEEPDIM), "the sum along an axis", reduce, SIGNED),
    ROW(mean,       ALONG("fp16", KEEPDIM), "the mean along an axis", reduce, REAL),
    ROW(prod,       ALONG("fp32", KEEPDIM), "the product along an axis", reduce, PTO_DTYPES_ARITHMETIC & ~PTO_BIT(PTO_FP16), NEAR_ONE),
    ROW(amax,       ALONG("fp16", KEEPDIM), "the maximum along an axis", reduce, SIGNED),
    ROW(amin,       ALONG("fp16", KEEPDIM), "the minimum along an axis", reduce, SIGNED),
    ROW(argmax,     ALONG("fp16", KEEPDIM), "the position of the first maximum along an axis", reduce, SIGNED),
    ROW(argmin,     ALONG("fp16", KEEPDIM), "the position of the first minimum along an axis", reduce, SIGNED),
    ROW(cumsum,     ALONG("fp16"), "running sums along an axis", along_dim, SIGNED),
    ROW(cumprod,    ALONG("fp32"), "running products along an axis", along_dim, REAL, NEAR_ONE),
    ROW(topk,       ALONG("fp32", {"k", PTO_PARAM_COUNT, "8", "how many"}, {"largest", PTO_PARAM_BOOL, "1", "0 takes the smallest"}),
                    "the k largest along an axis, in order, and their positions", topk, SIGNED),
    ROW(sort,       ALONG("fp32", DESCENDING), "x sorted along an axis, and the positions; stable", sort, SIGNED),
    ROW(argsort,    ALONG("fp32", DESCENDING), "the positions that sort an axis; stable", sort, SIGNED),
    ROW(var,        PTO_VECTOR_PARAMS("fp16", "1024x1024", {"dim", PTO_PARAM_INTS, "-1", "the axes, such as 0:2"},
                        {"correction", PTO_PARAM_REAL, "1", "taken from the count before dividing"}, KEEPDIM),
                    "the variance over some axes", var, REAL, {{-2, 6}}),
    ROW(softmax,    ALONG("fp16"), "exp(x), scaled to sum to 1 along an axis", along_dim, REAL),
    ROW(online_softmax, PTO_VECTOR_PARAMS("fp32", "1024x1024", {"scale", PTO_PARAM_REAL, "0.125", "multiplies x first"}),
                    "along axis 0: exp(x - max) as BF16, the maximum, and the sum", online_softmax, PTO_BIT(PTO_FP32), {{-32, 32}}),
    ROW(online_softmax_update, PTO_VECTOR_PARAMS("fp32", "1024x1024"), "merges two partial softmaxes along axis 0", online_softmax_update, PTO_BIT(PTO_FP32)),
    ROW(swiglu,     ALONG("fp16"), "silu(first half) * second half", swiglu, REAL),
    ROW(rms_norm,   ALONG("fp16", EPS), "rows divided by their root mean square, times weight", rms_norm, REAL),
    ROW(layer_norm, ALONG("fp16", EPS), "rows brought to mean 0 and variance 1, times weight, plus bias", layer_norm, REAL, {{-2, 6}}),
    ROW(rope,       PTO_VECTOR_PARAMS("fp16", "8x1024x128"), "rotary position embedding of ... x length x head_dim", rope, REAL),
    ROW(dynamic_quant, ALONG("fp16"), "rows as INT8, each with its scale, max |x| / 127", dynamic_quant, REAL),
    ROW(quant_mx,   ALONG("fp16", {"out_dtype", PTO_PARAM_DTYPE, "fp8_e4m3", "or fp4_e2m1"}, {"round_up", PTO_PARAM_BOOL, "0", "scales large enough that nothing saturates"}),
                    "FP8 or FP4, with a power of two as the scale of each run of 32", quant_mx, REAL, {{-4.1, 4.1}}),
    {NULL}};
/* clang-format on */
