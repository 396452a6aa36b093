/* Kernels that make a tensor from a few numbers. */
#include "kernels/library/draft.h"

#include <math.h>

static void full(pto_draft *d)
{
    pto_value shape = pto_shape_value(d->r, pto_draft_list(d, "shape"));
    d->call.real[0] = pto_draft_real(d, "value");
    pto_draft_output(d, "y", PTO_DO(d->r, "full", shape, pto_draft_number(d, "value"), d->dtype));
}

static void arange(pto_draft *d)
{
    double start = d->call.real[0] = pto_draft_real(d, "start");
    double step = d->call.real[1] = pto_draft_real(d, "step"), end = pto_draft_real(d, "end");
    pto_value bound = pto_real_value(end);
    if (!pto_dtype_is_float(d->dtype) && step != 0) {
        /* The dtype must hold the last value, but need not hold the bound. */
        pto_value last =
            pto_draft_value(d, "the last value", start + (ceil((end - start) / step) - 1) * step);
        bound = pto_int_value(last.integer + (step > 0 ? 1 : -1));
    }
    pto_var *y =
        PTO_DO(d->r, "arange", pto_draft_number(d, "start"), bound, pto_draft_number(d, "step"));
    pto_draft_output(d, "y", PTO_DO(d->r, "cast", y, d->dtype));
}

static void one_hot(pto_draft *d)
{
    int64_t classes = pto_draft_int(d, "num_classes");
    pto_var *x = pto_draft_input(d, "x", PTO_INPUT, d->dtype, pto_draft_list(d, "shape"),
                                 (pto_range){0, (double)classes});
    pto_draft_output(d, "y", PTO_DO(d->r, "one_hot", x, classes));
}

static void draw(pto_draft *d)
{
    int64_t key = d->call.offset[0] = pto_draft_int(d, "key");
    int64_t counter = d->call.offset[1] = pto_draft_int(d, "counter");
    pto_value shape = pto_shape_value(d->r, pto_draft_list(d, "shape"));
    pto_draft_output(
        d, "y",
        PTO_DO(d->r, d->name, shape, PTO_LIST(key), PTO_LIST(0, counter), PTO_LIST(1), d->dtype));
}

/* clang-format off */
#define WITH(...) PTO_VECTOR_PARAMS("fp16", "1024x1024", __VA_ARGS__)
#define STREAM {"key", PTO_PARAM_INT, "0", "Philox's key"}, {"counter", PTO_PARAM_INT, "0", "the upper half of its first counter"}
#define ROW PTO_DRAFT_KERNEL

const pto_kernel pto_creation_kernels[] = {
    ROW(full,      WITH({"value", PTO_PARAM_REAL, "1", "of every element"}), "a constant tensor", full, PTO_DTYPES_NUMERIC | PTO_BIT(PTO_BOOL)),
    ROW(arange,    ((const pto_param[]){PTO_COMMON_PARAMS("fp32"), {"start", PTO_PARAM_REAL, "0", "the first value"},
                       {"end", PTO_PARAM_REAL, "1048576", "the bound, which is left out"},
                       {"step", PTO_PARAM_REAL, "1", "between values"}, PTO_TILING_PARAMS, {NULL}}),
                   "evenly spaced values", arange, PTO_DTYPES_SIGNED),
    ROW(one_hot,   PTO_VECTOR_PARAMS("int32", "1024", {"num_classes", PTO_PARAM_COUNT, "100", "the extent of the new axis"}),
                   "1 at each label's position, otherwise 0", one_hot, PTO_BIT(PTO_INT32) | PTO_BIT(PTO_INT64)),
    ROW(uniform,   WITH(STREAM), "random numbers from 0 up to 1", draw, PTO_DTYPES_REAL),
    ROW(normal,    WITH(STREAM), "random numbers of mean 0 and variance 1", draw, PTO_DTYPES_REAL),
    {NULL}};
/* clang-format on */
