/* The conv operator of tensor programs: channels first, over one to three axes, in groups. */
#include "kernels/golden/products.h"
#include "kernels/library/draft.h"

#include <string.h>

enum { X, WEIGHT, Y };
enum { LEADING_AXES = 2, MAX_SETTING = 1 << 16 };

/* One number stands for every axis. False if the count or a value is wrong. */
static bool read_setting(const pto_args *args, const char *name, int axes, int64_t *values)
{
    const pto_arg *arg = pto_arg_get(args, name);
    bool valid = !arg->present || arg->rank == 1 || arg->rank == axes;
    for (int axis = 0; arg->present && axis < axes; axis++) {
        values[axis] = arg->dims[arg->rank == 1 ? 0 : axis];
        valid &= values[axis] >= 0 && values[axis] <= MAX_SETTING;
    }
    return valid;
}

static bool describe(const pto_args *args, pto_convolution *c)
{
    const pto_arg *shape = pto_arg_get(args, "shape");
    *c = (pto_convolution){pto_arg_int(args, "dtype", 0),
                           shape->rank - LEADING_AXES,
                           true,
                           shape->dims[0],
                           shape->dims[1],
                           pto_arg_int(args, "out_channels", 0),
                           pto_arg_int(args, "groups", 0)};
    if (c->axes < 1 || !read_setting(args, "kernel", c->axes, c->kernel) ||
        !read_setting(args, "stride", c->axes, c->stride) ||
        !read_setting(args, "dilation", c->axes, c->dilation))
        return false;
    for (int axis = 0; axis < c->axes; axis++)
        c->padding[axis] = (c->kernel[axis] - 1) * c->dilation[axis] / 2;
    if (!read_setting(args, "padding", c->axes, c->padding))
        return false;
    for (int axis = 0; axis < c->axes; axis++) {
        c->size[axis] = shape->dims[LEADING_AXES + axis];
        int64_t room =
            c->size[axis] + 2 * c->padding[axis] - (c->kernel[axis] - 1) * c->dilation[axis] - 1;
        c->out_size[axis] = room / c->stride[axis] + 1;
    }
    return true;
}

static void record(pto_draft *d)
{
    pto_convolution c;
    if (!describe(d->args, &c)) {
        pto_refuse(d->r,
                   "shape needs 3 to 5 axes; kernel, stride, padding and dilation need one number "
                   "from 0 to %d, "
                   "or one for each axis after the first two",
                   MAX_SETTING);
        return;
    }
    pto_shape filters = {LEADING_AXES + c.axes,
                         {c.out_channels, pto_ceil_div(c.channels, c.groups)}};
    memcpy(filters.dims + LEADING_AXES, c.kernel, sizeof c.kernel);
    int64_t paddings[2 * PTO_CONVOLUTION_AXES];
    for (int side = 0; side < 2 * c.axes; side++)
        paddings[side] = c.padding[side / 2];
    pto_var *x = pto_draft_x(d);
    pto_var *weight =
        pto_draft_input(d, "weight", PTO_INPUT, d->dtype, filters, pto_draft_range(d, WEIGHT));
    pto_draft_output(d, "y",
                     PTO_DO(d->r, "conv", x, weight, d->dtype, pto_int_list(d->r, c.stride, c.axes),
                            pto_int_list(d->r, paddings, 2 * c.axes),
                            pto_int_list(d->r, c.dilation, c.axes), PTO_KEY("groups", c.groups)));
}

static pto_status expect(const pto_args *args, const void *const *inputs, int threads,
                         pto_expected *expected, pto_error *error)
{
    pto_convolution c;
    describe(args, &c);
    return pto_golden_convolution(&c, inputs[X], inputs[WEIGHT], threads, &expected[Y], error);
}

static const pto_param params[] = {
    PTO_COMMON_PARAMS("fp16"),
    {"shape", PTO_PARAM_SHAPE, "8x64x56x56", "of x: batch x channels x one to three sizes"},
    {"out_channels", PTO_PARAM_COUNT, "64", "filters"},
    {"groups", PTO_PARAM_COUNT, "1", "of channels, each with its own filters"},
    {"kernel", PTO_PARAM_SHAPE, "3", "its sizes; here and below, one number means every axis"},
    {"stride", PTO_PARAM_SHAPE, "1", "between outputs"},
    {"padding", PTO_PARAM_INTS, NULL, "zeros on each side; by default half the kernel's span"},
    {"dilation", PTO_PARAM_SHAPE, "1", "between the kernel's taps"},
    {NULL}};

const pto_kernel pto_kernel_conv =
    PTO_DRAFT_KERNEL(conv, params, "convolution with channels first, over one to three axes",
                     record, PTO_DTYPES_REAL, {{-1, 1}, {-1, 1}}, expect);
