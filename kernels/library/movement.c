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

static void one_hot(pto_draft *d)
{
    int64_t classes = pto_draft_int(d, "num_classes");
    pto_var *x =
        pto_draft_input(d, "x", PTO_INPUT, d->dtype, pto_draft_shape(d, "shape", (pto_shape){0}),
                        (pto_range){0, (double)classes});
    pto_draft_output(d, "y", PTO_DO(d->r, "one_hot", x, classes));
}

static void transpose(pto_draft *d)
{
    pto_var *x = pto_draft_x(d);
    int a = pto_axis(d->r, pto_draft_int(d, "dim0"), x->rank);
    int b = pto_axis(d->r, pto_draft_int(d, "dim1"), x->rank);
    for (int axis = 0; axis < x->rank; axis++)
        d->call.order[axis] = axis == a ? b : axis == b ? a : axis;
    pto_draft_output(d, "y", PTO_DO(d->r, "transpose", x, a, b));
}

static void permute(pto_draft *d)
{
    pto_var *x = pto_draft_x(d);
    pto_shape reversed = {x->rank};
    for (int axis = 0; axis < x->rank; axis++)
        reversed.dims[axis] = x->rank - 1 - axis;
    pto_shape dims = pto_draft_shape(d, "dims", reversed);
    for (int axis = 0; axis < dims.rank; axis++)
        d->call.order[axis] = pto_axis(d->r, dims.dims[axis], x->rank);
    pto_draft_output(d, "y", PTO_DO(d->r, "permute", x, pto_shape_value(d->r, dims)));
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

static void pad(pto_draft *d)
{
    pto_var *x = pto_draft_x(d);
    int64_t amounts[] = {0, pto_draft_int(d, "right"), 0, pto_draft_int(d, "bottom")};
    pto_value list = pto_int_list(d->r, amounts, x->rank > 1 || amounts[3] ? 4 : 2);
    d->call.real[0] = pto_draft_real(d, "value");
    pto_draft_output(d, "y",
                     PTO_DO(d->r, "pad", x, list, "constant", pto_draft_number(d, "value")));
}

static void concat(pto_draft *d)
{
    pto_var *x = pto_draft_x(d);
    pto_var *other =
        pto_draft_input(d, "other", PTO_INPUT, d->dtype,
                        per_axis(d, "other_shape", pto_shape_of(d->r, x)), pto_draft_range(d, 1));
    pto_draft_output(d, "y", PTO_DO(d->r, "concat", PTO_LIST(x, other), pto_draft_dim(d, x->rank)));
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

static pto_var *slice_indices(pto_draft *d, pto_var *x)
{
    pto_draft_dim(d, x->rank);
    return index_input(d, x, (pto_shape){1, {pto_draft_int(d, "count")}});
}

static void gather(pto_draft *d)
{
    pto_var *x = pto_draft_x(d), *index = element_indices(d, x);
    pto_draft_output(d, "y", PTO_DO(d->r, "gather", x, d->call.dim, index));
}

static void index_select(pto_draft *d)
{
    pto_var *x = pto_draft_x(d), *index = slice_indices(d, x);
    pto_draft_output(d, "y", PTO_DO(d->r, "index_select", x, d->call.dim, index));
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

/* The operands of an update, in place, of whole slices of x. */
typedef struct {
    pto_var *x, *index, *src;
} slices;

static slices declare_slices(pto_draft *d, pto_golden_update update)
{
    pto_shape shape = pto_draft_shape(d, "shape", (pto_shape){0});
    slices s = {pto_draft_input(d, "x", PTO_INOUT, d->dtype, shape, pto_draft_range(d, 0))};
    s.index = slice_indices(d, s.x);
    shape.dims[d->call.dim] = pto_draft_int(d, "count");
    s.src = pto_draft_input(d, "src", PTO_INPUT, d->dtype, shape, pto_draft_range(d, 1));
    d->call.integer = update;
    return s;
}

static void index_add(pto_draft *d)
{
    slices s = declare_slices(d, PTO_GOLDEN_ADD);
    PTO_DO(d->r, "index_add_", s.x, d->call.dim, s.index, s.src);
}

static void index_put(pto_draft *d)
{
    bool adds = pto_draft_int(d, "accumulate");
    slices s = declare_slices(d, adds ? PTO_GOLDEN_ADD : PTO_GOLDEN_REPLACE);
    PTO_DO(d->r, "index_put_", s.x, PTO_LIST(s.index), s.src, adds);
}

static void scatter_update(pto_draft *d)
{
    slices s = declare_slices(d, PTO_GOLDEN_REPLACE);
    pto_var *index = PTO_DO(d->r, "reshape", s.index, PTO_LIST(1, -1));
    PTO_DO(d->r, "scatter_update", s.x, -2, index, s.src);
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
    ROW(one_hot,   PTO_VECTOR_PARAMS("int32", "1024", {"num_classes", PTO_PARAM_COUNT, "100", "the extent of the new axis"}),
                   "1 at each label's position, otherwise 0", one_hot, PTO_BIT(PTO_INT32)),
    ROW(transpose, WITH({"dim0", PTO_PARAM_INT, "0", "one axis"}, {"dim1", PTO_PARAM_INT, "-1", "the other"}),
                   "x with two axes exchanged", transpose, MOVABLE),
    ROW(permute,   WITH({"dims", PTO_PARAM_INTS, NULL, "x's axis for each of y's, such as 2:0:1; by default reversed"}),
                   "x with its axes in another order", permute, MOVABLE),
    ROW(slice,     WITH({"offset", PTO_PARAM_INTS, NULL, "the corner, such as 0:16; by default the middle"},
                       {"out_shape", PTO_PARAM_SHAPE, NULL, "by default all from the corner on"}),
                   "a window of x", slice, MOVABLE),
    ROW(expand,    PTO_VECTOR_PARAMS("fp16", "1x16384", {"out_shape", PTO_PARAM_SHAPE, NULL, "by default each extent of 1 becomes 64"}),
                   "x, broadcast", expand, NUMERIC | PTO_BIT(PTO_BOOL)),
    ROW(pad,       WITH({"right", PTO_PARAM_INT, "16", "columns to add"}, {"bottom", PTO_PARAM_INT, "0", "rows to add"},
                       {"value", PTO_PARAM_REAL, "0", "of the new elements"}),
                   "x with more columns and rows", pad, NUMERIC),
    ROW(concat,    WITH(PTO_DIM_PARAM("0"), {"other_shape", PTO_PARAM_SHAPE, NULL, "by default shape"}),
                   "x and other, joined along an axis", concat, MOVABLE),
    ROW(gather,    WITH(ELEMENTS), "the elements of x that index picks along an axis", gather, WIDE),
    ROW(scatter,   PTO_VECTOR_PARAMS("fp16", "256x256", ELEMENTS, {"reduce", PTO_PARAM_CHOICE, "none", "how src meets x", reductions}),
                   "x with src put where index says, in row-major order", scatter, WITH_INT8 | PTO_BIT(PTO_UINT8), {{-4, 4}, {-1.5, 1.5}}),
    ROW(index_select,   WITH(PTO_DIM_PARAM("0"), SLICES), "the slices of x that index picks", index_select, WIDE),
    ROW(index_add,      WITH(PTO_DIM_PARAM("0"), SLICES), "adds slices of src to those of x that index picks, in place", index_add, WITH_INT8),
    ROW(index_put,      WITH(SLICES, {"accumulate", PTO_PARAM_BOOL, "0", "add, not replace"}),
                        "puts slices of src where index says on axis 0 of x, in place", index_put, WITH_INT8),
    ROW(scatter_update, WITH(SLICES), "puts rows of src where index says in the matrix x, in place", scatter_update, SIGNED),
    {NULL}};
/* clang-format on */
