/* Kernels that rearrange elements by a fixed rule. */
#include "kernels/library/draft.h"

#include <inttypes.h>
#include <string.h>

static void triangle(pto_draft *d)
{
    d->call.integer = pto_draft_int(d, "diagonal");
    pto_draft_output(d, "y", PTO_DO(d->r, d->name, pto_draft_x(d), d->call.integer));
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

static void slice(pto_draft *d)
{
    pto_var *x = pto_draft_x(d);
    pto_shape whole = pto_shape_of(d->r, x), size = whole, corner = {whole.rank};
    for (int axis = 0; axis < whole.rank; axis++)
        corner.dims[axis] = whole.dims[axis] / 2;
    corner = pto_draft_per_axis(d, "offset", corner);
    for (int axis = 0; axis < whole.rank; axis++)
        size.dims[axis] -= PTO_MAX(corner.dims[axis], 0);
    size = pto_draft_per_axis(d, "out_shape", size);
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
    shape = pto_draft_per_axis(d, "out_shape", shape);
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

static void fillpad(pto_draft *d)
{
    pto_var *x = pto_draft_x(d);
    pto_shape whole = pto_shape_of(d->r, x), valid = whole;
    for (int axis = 0; axis < whole.rank; axis++)
        valid.dims[axis] -= whole.dims[axis] / 4;
    valid = pto_draft_per_axis(d, "valid_shape", valid);
    memcpy(d->call.offset, valid.dims, sizeof valid.dims);
    d->call.real[0] = pto_draft_real(d, "value");
    x = PTO_DO(d->r, "view", x, pto_shape_value(d->r, whole),
               pto_shape_value(d->r, (pto_shape){whole.rank}),
               PTO_KEY("valid_shape", pto_shape_value(d->r, valid)));
    pto_draft_output(d, "y", PTO_DO(d->r, "fillpad", x, "constant", pto_draft_number(d, "value")));
}

static void concat(pto_draft *d)
{
    pto_var *x = pto_draft_x(d);
    pto_var *other = pto_draft_input(d, "other", PTO_INPUT, d->dtype,
                                     pto_draft_per_axis(d, "other_shape", pto_shape_of(d->r, x)),
                                     pto_draft_range(d, 1));
    pto_draft_output(d, "y", PTO_DO(d->r, "concat", PTO_LIST(x, other), pto_draft_dim(d, x->rank)));
}

static pto_var *rows_of_x(pto_draft *d)
{
    pto_var *x = pto_draft_x(d);
    d->call.axes = PTO_BIT(pto_shape_of(d->r, x).rank - 1);
    return x;
}

static void interleave(pto_draft *d)
{
    pto_var *x = rows_of_x(d);
    pto_var *other = pto_draft_input(d, "other", PTO_INPUT, d->dtype, pto_shape_of(d->r, x),
                                     pto_draft_range(d, 1));
    pto_draft_outputs(d, PTO_NAMES("first", "second"), PTO_APPLY(d->r, "interleave", x, other));
}

static void deinterleave(pto_draft *d)
{
    pto_draft_outputs(d, PTO_NAMES("even", "odd"), PTO_APPLY(d->r, "deinterleave", rows_of_x(d)));
}

static void gathermask(pto_draft *d)
{
    d->call.integer = pto_draft_int(d, "pattern_mode");
    pto_draft_output(d, "y", PTO_DO(d->r, "gathermask", rows_of_x(d), d->call.integer));
}

static void pack(pto_draft *d)
{
    pto_draft_output(d, "y", PTO_DO(d->r, "pack", pto_draft_x(d)));
}

static void unpack(pto_draft *d)
{
    pto_var *x = pto_draft_input(d, "x", PTO_INPUT, PTO_UINT8, pto_draft_list(d, "shape"),
                                 (pto_range){0, 256});
    pto_draft_output(d, "y", PTO_DO(d->r, "unpack", x, d->dtype));
}

enum {
    WITH_INT8 = PTO_DTYPES_SIGNED | PTO_BIT(PTO_INT8),
    NUMERIC = PTO_DTYPES_NUMERIC,
    MOVABLE = PTO_DTYPES_WHOLE_BYTES & PTO_DTYPES_ENCODED,
};

/* clang-format off */
#define WITH(...) PTO_VECTOR_PARAMS("fp16", "1024x1024", __VA_ARGS__)
#define DIAGONAL {"diagonal", PTO_PARAM_INT, "0", "the outermost one kept; above 0 is to the right"}
#define ROW PTO_DRAFT_KERNEL

const pto_kernel pto_movement_kernels[] = {
    ROW(triu,      WITH(DIAGONAL), "x with zeros below a diagonal", triangle, WITH_INT8),
    ROW(tril,      WITH(DIAGONAL), "x with zeros above a diagonal", triangle, WITH_INT8),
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
    ROW(fillpad,   WITH({"valid_shape", PTO_PARAM_SHAPE, NULL, "by default three quarters of each extent"},
                       {"value", PTO_PARAM_REAL, "0", "of the other elements"}),
                   "x within a corner, and a constant beyond it", fillpad, NUMERIC),
    ROW(concat,    WITH(PTO_DIM_PARAM("0"), {"other_shape", PTO_PARAM_SHAPE, NULL, "by default shape"}),
                   "x and other, joined along an axis", concat, MOVABLE),
    ROW(interleave,   WITH(), "the columns of x and other in turn, in two halves", interleave, NUMERIC),
    ROW(deinterleave, WITH(), "the even and the odd columns of x", deinterleave, NUMERIC),
    ROW(gathermask,   WITH({"pattern_mode", PTO_PARAM_COUNT, "1", "1, 2: even, odd; 3 to 6: one of each four; 7: all"}),
                      "the columns of x that a pattern picks", gathermask, NUMERIC),
    ROW(pack,      WITH(), "the bytes of x", pack, NUMERIC),
    ROW(unpack,    PTO_VECTOR_PARAMS("fp16", "2097152"), "the bytes in x, read as dtype", unpack, NUMERIC),
    {NULL}};
/* clang-format on */
