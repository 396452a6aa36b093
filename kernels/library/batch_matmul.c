/* The matmul operator of tensor programs, with its batches, bias, ReLU and scale. */
#include "kernels/golden/products.h"
#include "kernels/library/draft.h"

#include <math.h>

enum { A, B, BIAS };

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

static const pto_param params[] = {
    PTO_COMMON_PARAMS("fp16"),
    {"batch", PTO_PARAM_COUNT, "8", "products"},
    {"m", PTO_PARAM_COUNT, "512", "rows of each"},
    {"n", PTO_PARAM_COUNT, "512", "columns of each"},
    {"k", PTO_PARAM_COUNT, "512", "products summed for each element"},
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
