/* Kernels that pick or place elements where a tensor of indices says. */
#include "kernels/library/draft.h"

/* Random positions on the golden call's axis of x. */
static pto_var *index_input(pto_draft *d, pto_var *x, pto_shape shape)
{
    pto_range range = {0, (double)pto_shape_of(d->r, x).dims[d->call.dim]};
    return pto_draft_input(d, "index", PTO_INPUT, pto_draft_int(d, "index_dtype"), shape, range);
}

static pto_var *element_indices(pto_draft *d, pto_var *x)
{
    pto_draft_dim(d, x->rank);
    return index_input(d, x, pto_draft_per_axis(d, "index_shape", pto_shape_of(d->r, x)));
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

/* Rows of a paged cache, by their position in a sequence that has as many blocks as the cache. */
static void gather_paged(pto_draft *d)
{
    pto_var *x = pto_draft_x(d);
    int64_t block_size = d->call.integer = pto_draft_int(d, "block_size");
    int64_t blocks = pto_shape_of(d->r, x).dims[0] / block_size;
    if (x->rank != 2 || blocks == 0)
        pto_refuse(d->r, "shape must be two sizes, with at least block_size rows");
    pto_var *index = pto_draft_input(d, "index", PTO_INPUT, PTO_INT32,
                                     (pto_shape){2, {1, pto_draft_int(d, "count")}},
                                     (pto_range){0, (double)(blocks * block_size)});
    pto_var *table = pto_draft_input(d, "block_table", PTO_INPUT, PTO_INT32,
                                     (pto_shape){2, {1, blocks}}, (pto_range){0, (double)blocks});
    pto_draft_output(d, "y", PTO_DO(d->r, "gather_in_ub", x, index, table, block_size, -2));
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
    pto_shape shape = pto_draft_list(d, "shape");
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
    SIGNED = PTO_DTYPES_SIGNED,
    WITH_INT8 = SIGNED | PTO_BIT(PTO_INT8),
    MOVABLE = PTO_DTYPES_WHOLE_BYTES & PTO_DTYPES_ENCODED,
};

/* clang-format off */
#define WITH(...) PTO_VECTOR_PARAMS("fp16", "1024x1024", __VA_ARGS__)
#define INDEX_DTYPE {"index_dtype", PTO_PARAM_DTYPE, "int32", "int32 or int64"}
#define ELEMENTS PTO_DIM_PARAM("-1"), {"index_shape", PTO_PARAM_SHAPE, NULL, "by default shape"}, INDEX_DTYPE
#define COUNT {"count", PTO_PARAM_COUNT, "256", "indices"}
#define SLICES COUNT, INDEX_DTYPE
#define ROW PTO_DRAFT_KERNEL

const pto_kernel pto_indexed_kernels[] = {
    ROW(gather,    WITH(ELEMENTS), "the elements of x that index picks along an axis", gather, MOVABLE),
    ROW(scatter,   PTO_VECTOR_PARAMS("fp16", "256x256", ELEMENTS, {"reduce", PTO_PARAM_CHOICE, "none", "how src meets x", reductions}),
                   "x with src put where index says, in row-major order", scatter, WITH_INT8 | PTO_BIT(PTO_UINT8), {{-4, 4}, {-1.5, 1.5}}),
    ROW(index_select,   WITH(PTO_DIM_PARAM("0"), SLICES), "the slices of x that index picks", index_select, MOVABLE),
    ROW(gather_in_ub,   WITH(COUNT, {"block_size", PTO_PARAM_COUNT, "128", "rows in a block"}),
                        "the rows that index picks through block_table", gather_paged, MOVABLE),
    ROW(index_add,      WITH(PTO_DIM_PARAM("0"), SLICES), "adds slices of src to those of x that index picks, in place", index_add, WITH_INT8),
    ROW(index_put,      WITH(SLICES, {"accumulate", PTO_PARAM_BOOL, "0", "add, not replace"}),
                        "puts slices of src where index says on axis 0 of x, in place", index_put, WITH_INT8),
    ROW(scatter_update, WITH(SLICES), "puts rows of src where index says in the matrix x, in place", scatter_update, SIGNED),
    {NULL}};
/* clang-format on */
