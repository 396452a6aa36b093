/* The matrix products of tensor programs: batches, bias, ReLU and scales. */
#include "kernels/golden/products.h"
#include "kernels/library/draft.h"

enum { A, B, BIAS, SCALE_A = BIAS, SCALE_B, SCALED_C };

extern const pto_kernel pto_kernel_transposed_batchmatmul;

static pto_golden_batch describe(const pto_args *args)
{
    pto_golden_batch p = {.each = {.dtype = pto_arg_int(args, "dtype", 0),
                                   .m = pto_arg_int(args, "m", 0),
                                   .n = pto_arg_int(args, "n", 0),
                                   .k = pto_arg_int(args, "k", 0),
                                   .trans_a = pto_arg_int(args, "trans_a", 0),
                                   .trans_b = pto_arg_int(args, "trans_b", 0)},
                          .batch = pto_arg_int(args, "batch", 0),
                          .shared_b = pto_arg_int(args, "shared_b", 0),
                          .relu = pto_arg_int(args, "relu", 0),
                          .scale = pto_arg_get(args, "scale")->real};
    p.batch_inside = args->kernel == &pto_kernel_transposed_batchmatmul;
    pto_dtype usual = p.each.dtype != PTO_INT8 ? p.each.dtype : p.scale ? PTO_FP16 : PTO_INT32;
    p.each.out_dtype = pto_arg_int(args, "out_dtype", usual);
    return p;
}

static pto_shape matrices(int64_t batch, int64_t rows, int64_t cols, bool transposed)
{
    return (pto_shape){3, {batch, transposed ? cols : rows, transposed ? rows : cols}};
}

static void record(pto_draft *d)
{
    pto_golden_batch p = describe(d->args);
    const pto_golden_product *e = &p.each;
    bool integers = d->dtype == PTO_INT8;
    if (e->out_dtype == PTO_INT8)
        pto_refuse(d->r, "out_dtype cannot be int8");
    pto_range range = integers ? (pto_range){-128, 128} : (pto_range){-1, 1};
    pto_var *a = pto_draft_input(d, "a", PTO_INPUT, d->dtype,
                                 matrices(p.batch, e->m, e->k, e->trans_a), range);
    pto_var *b = pto_draft_input(d, "b", PTO_INPUT, d->dtype,
                                 matrices(p.shared_b ? 1 : p.batch, e->k, e->n, e->trans_b), range);
    pto_var *bias = NULL;
    if (pto_draft_int(d, "bias"))
        bias = pto_draft_input(d, "bias", PTO_INPUT, integers ? PTO_INT32 : PTO_FP32,
                               (pto_shape){2, {1, e->n}}, range);
    pto_draft_output(d, "c",
                     PTO_DO(d->r, "matmul", a, b, e->out_dtype, PTO_KEY("a_trans", e->trans_a),
                            PTO_KEY("b_trans", e->trans_b), PTO_KEY("bias_tensor", bias),
                            PTO_KEY("relu_type", p.relu), PTO_KEY("scale", p.scale)));
}

static void record_batch_inside(pto_draft *d)
{
    pto_golden_batch p = describe(d->args);
    const pto_golden_product *e = &p.each;
    pto_range range = {-1, 1};
    pto_var *a =
        pto_draft_input(d, "a", PTO_INPUT, d->dtype, (pto_shape){3, {e->m, p.batch, e->k}}, range);
    pto_var *b =
        pto_draft_input(d, "b", PTO_INPUT, d->dtype, (pto_shape){3, {p.batch, e->k, e->n}}, range);
    pto_draft_output(d, "c", PTO_DO(d->r, d->name, a, b, e->out_dtype));
}

static void record_scaled(pto_draft *d)
{
    pto_golden_product p = describe(d->args).each;
    int64_t pairs = pto_ceil_div(p.k, 64);
    pto_range range = {-6, 6}, scales = {0x1p-5, 1};
    pto_var *a = pto_draft_input(d, "a", PTO_INPUT, d->dtype, (pto_shape){2, {p.m, p.k}}, range);
    pto_var *b = pto_draft_input(d, "b", PTO_INPUT, d->dtype, (pto_shape){2, {p.k, p.n}}, range);
    pto_var *scale_a = pto_draft_input(d, "scale_a", PTO_INPUT, PTO_FP8_E8M0,
                                       (pto_shape){3, {p.m, pairs, 2}}, scales);
    pto_var *scale_b = pto_draft_input(d, "scale_b", PTO_INPUT, PTO_FP8_E8M0,
                                       (pto_shape){3, {pairs, p.n, 2}}, scales);
    pto_draft_output(d, "c", PTO_DO(d->r, d->name, a, b, p.out_dtype, scale_a, scale_b));
}

static pto_status expect_scaled(const pto_args *args, const void *const *inputs, int threads,
                                pto_expected *expected, pto_error *error)
{
    pto_golden_product p = describe(args).each;
    p.a = inputs[A];
    p.b = inputs[B];
    return pto_golden_scaled_mm(&p, inputs[SCALE_A], inputs[SCALE_B], threads, &expected[SCALED_C],
                                error);
}

static pto_status expect(const pto_args *args, const void *const *inputs, int threads,
                         pto_expected *expected, pto_error *error)
{
    pto_golden_batch p = describe(args);
    bool biased = pto_arg_int(args, "bias", 0);
    p.each.a = inputs[A];
    p.each.b = inputs[B];
    p.bias = biased ? inputs[BIAS] : NULL;
    return pto_golden_batch_matmul(&p, threads, &expected[BIAS + biased], error);
}

/* clang-format off */
#define BATCH {"batch", PTO_PARAM_COUNT, "8", "products"}
#define SIZES(side) \
    {"m", PTO_PARAM_COUNT, side, "rows of a product"}, \
    {"n", PTO_PARAM_COUNT, side, "its columns"}, \
    {"k", PTO_PARAM_COUNT, side, "terms summed for each element"}
/* clang-format on */

static const pto_param params[] = {
    PTO_COMMON_PARAMS("fp16"),
    BATCH,
    SIZES("512"),
    {"out_dtype", PTO_PARAM_DTYPE, NULL, "by default dtype; for int8, int32, or fp16 with a scale"},
    {"trans_a", PTO_PARAM_BOOL, "0", "a is stored as batch x k x m"},
    {"trans_b", PTO_PARAM_BOOL, "0", "b is stored as batch x n x k"},
    {"shared_b", PTO_PARAM_BOOL, "0", "one b serves the whole batch"},
    {"bias", PTO_PARAM_BOOL, "0", "add a row, in fp32 or int32"},
    {"relu", PTO_PARAM_BOOL, "0", "then clamp at 0"},
    {"scale", PTO_PARAM_REAL, "0", "then multiply by this, for int8; 0 for none"},
    {NULL}};

const pto_kernel pto_kernel_batch_matmul =
    PTO_DRAFT_KERNEL(batch_matmul, params, "c = scale * relu(a . b + bias), for a batch", record,
                     PTO_DTYPES_REAL | PTO_BIT(PTO_INT8), .expect = expect);

static const pto_param inside_params[] = {PTO_COMMON_PARAMS("fp16"),
                                          BATCH,
                                          SIZES("512"),
                                          {"out_dtype", PTO_PARAM_DTYPE, NULL, "by default dtype"},
                                          {NULL}};

const pto_kernel pto_kernel_transposed_batchmatmul = PTO_DRAFT_KERNEL(
    transposed_batchmatmul, inside_params, "m x batch x k by batch x k x n gives m x batch x n",
    record_batch_inside, PTO_BIT(PTO_FP16) | PTO_BIT(PTO_BF16), .expect = expect);

static const pto_param scaled_params[] = {PTO_COMMON_PARAMS("fp8_e4m3"),
                                          SIZES("1024"),
                                          {"out_dtype", PTO_PARAM_DTYPE, "bf16", "of c"},
                                          {NULL}};

const pto_kernel pto_kernel_scaled_mm = PTO_DRAFT_KERNEL(
    scaled_mm, scaled_params, "c = a . b, with a scale for each run of 32 along k", record_scaled,
    PTO_BIT(PTO_FP8_E4M3) | PTO_BIT(PTO_FP8_E5M2) | PTO_BIT(PTO_FP4_E2M1), .expect = expect_scaled);
