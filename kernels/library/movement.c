/* Kernels that create, pick or place elements. */
#include "kernels/library/draft.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

static void full(pto_draft *d)
{
    pto_value shape = pto_shape_value(d->r, pto_draft_shape(d, "shape", (pto_shape){0}));
    d->call.real[0] = pto_draft_real(d, "value");
    pto_draft_output(d, "y", PTO_DO(d->r, "full", shape, pto_draft_number(d, "value"), d->dtype));
}

static void arange(pto_draft *d)
{
    d->call.real[0] = pto_draft_real(d, "start");
    d->call.real[1] = pto_draft_real(d, "step");
    pto_var *y = PTO_DO(d->r, "arange", pto_draft_number(d, "start"), pto_draft_number(d, "end"),
                        pto_draft_number(d, "step"));
    pto_draft_output(d, "y", PTO_DO(d->r, "cast", y, d->dtype));
}

static void triangle(pto_draft *d)
{
    d->call.integer = pto_draft_int(d, "diagonal");
    pto_draft_output(d, "y", PTO_DO(d->r, d->name, pto_draft_x(d), d->call.integer));
}

/* A shape argument that needs an entry for each axis of x. */
static pto_shape per_axis(pto_draft *d, const char *name, pto_shape if_absent)
{
    pto_shape shape = pto_draft_shape(d, name, if_absent);
    if (shape.rank == if_absent.rank)
        return shape;
    pto_refuse(d->r, "%s has %d axes, but shape has %d", name, shape.rank, if_absent.rank);
    return if_absent;
}

static void slice(pto_draft *d)
{
    pto_var *x = pto_draft_x(d);
    pto_shape whole = pto_shape_of(d->r, x), size = whole, corner = {whole.rank};
    for (int axis = 0; axis < whole.rank; axis++)
        corner.dims[axis] = whole.dims[axis] / 2;
    corner = per_axis(d, "offset", corner);
    for (int axis = 0; axis < whole.rank; axis++)
        size.dims[axis] -= PTO_MAX(corner.dims[axis], 0);
    size = per_axis(d, "out_shape", size);
    for (int axis = 0; axis < whole.rank; axis++)
        if (corner.dims[axis] < 0 || size.dims[axis] < 1 ||
            size.dims[axis] > whole.dims[axis] - corner.dims[axis])
            pto_refuse(d->r, "the slice leaves axis %d, which has %" PRId64 " elements", axis,
                       whole.dims[axis]);
    memcpy(d->call.offset, corner.dims, sizeof corner.dims);
    pto_draft_output(
        d, "y",
        PTO_DO(d->r, "view", x, pto_shape_value(d->r, size), pto_shape_value(d->r, corner)));
}

static void expand(pto_draft *d)
{
    pto_var *x = pto_draft_x(d);
    pto_shape shape = pto_shape_of(d->r, x);
    for (int axis = 0; axis < shape.rank; axis++)
        shape.dims[axis] = shape.dims[axis] == 1 ? 64 : shape.dims[axis];
    shape = per_axis(d, "out_shape", shape);
    pto_draft_output(d, "y", PTO_DO(d->r, "expand_clone", x, pto_shape_value(d->r, shape)));
}

/* Random positions on the golden call's axis of x. */
static pto_var *index_input(pto_draft *d, pto_var *x, pto_shape shape)
{
    pto_range range = {0, (double)pto_shape_of(d->r, x).dims[d->call.dim]};
    return pto_draft_input(d, "index", PTO_INPUT, pto_draft_int(d, "index_dtype"), shape, range);
}

static pto_var *element_indices(pto_draft *d, pto_var *x)
{
    pto_draft_dim(d, x->rank);
    return index_input(d, x, per_axis(d, "index_shape", pto_shape_of(d->r, x)));
}

static const char *const reductions[] = {"none", "add", "multiply", NULL};

static void scatter(pto_draft *d)
{
    pto_var *x = pto_draft_x(d), *index = element_indices(d, x);
    pto_var *src = pto_draft_input(d, "src", PTO_INPUT, d->dtype, pto_shape_of(d->r, index),
                                   pto_draft_range(d, 1));
    d->call.integer = pto_draft_int(d, "reduce");
    const char *reduce = d->call.integer ? reductions[d->call.integer] : NULL;
    pto_draft_output(
        d, "y", PTO_DO(d->r, "scatter", x, d->call.dim, index, src, PTO_KEY("reduce", reduce)));
}

enum {
    SIGNED = PTO_DTYPES_REAL | PTO_BIT(PTO_INT16) | PTO_BIT(PTO_INT32),
    NUMERIC = PTO_DTYPES_NUMERIC,
    WITH_INT8 = SIGNED | PTO_BIT(PTO_INT8),
    WIDE = NUMERIC & ~PTO_BIT(PTO_INT8) & ~PTO_BIT(PTO_UINT8),
    MOVABLE = PTO_DTYPES_WHOLE_BYTES & PTO_DTYPES_ENCODED,
};

/* clang-format off */
#define WITH(...) PTO_VECTOR_PARAMS("fp16", "1024x1024", __VA_ARGS__)
#define DIAGONAL {"diagonal", PTO_PARAM_INT, "0", "the outermost one kept; above 0 is to the right"}
#define INDEX_DTYPE {"index_dtype", PTO_PARAM_DTYPE, "int32", "int32 or int64"}
#define ELEMENTS PTO_DIM_PARAM("-1"), {"index_shape", PTO_PARAM_SHAPE, NULL, "by default shape"}, INDEX_DTYPE
#define SLICES {"count", PTO_PARAM_COUNT, "256", "indices"}, INDEX_DTYPE
#define ROW PTO_DRAFT_KERNEL

const pto_kernel pto_movement_kernels[] = {
    ROW(full,      WITH({"value", PTO_PARAM_REAL, "1", "of every element"}), "a constant tensor", full, NUMERIC | PTO_BIT(PTO_BOOL)),
    ROW(arange,    ((const pto_param[]){PTO_COMMON_PARAMS("fp32"), {"start", PTO_PARAM_REAL, "0", "the first value"},
                       {"end", PTO_PARAM_REAL, "1048576", "the bound, which is left out"},
                       {"step", PTO_PARAM_REAL, "1", "between values"}, PTO_TILING_PARAMS, {NULL}}),
                   "evenly spaced values", arange, SIGNED),
    ROW(triu,      WITH(DIAGONAL), "x with zeros below a diagonal", triangle, WITH_INT8),
    ROW(tril,      WITH(DIAGONAL), "x with zeros above a diagonal", triangle, WITH_INT8),
    ROW(slice,     WITH({"offset", PTO_PARAM_INTS, NULL, "the corner, such as 0:16; by default the middle"},
                       {"out_shape", PTO_PARAM_SHAPE, NULL, "by default all from the corner on"}),
                   "a window of x", slice, MOVABLE),
    ROW(expand,    PTO_VECTOR_PARAMS("fp16", "1x16384", {"out_shape", PTO_PARAM_SHAPE, NULL, "by default each extent of 1 becomes 64"}),
                   "x, broadcast", expand, NUMERIC | PTO_BIT(PTO_BOOL)),
    ROW(scatter,   PTO_VECTOR_PARAMS("fp16", "256x256", ELEMENTS, {"reduce", PTO_PARAM_CHOICE, "none", "how src meets x", reductions}),
                   "x with src put where index says, in row-major order", scatter, WITH_INT8 | PTO_BIT(PTO_UINT8), {{-4, 4}, {-1.5, 1.5}}),
    {NULL}};
/* clang-format on */
