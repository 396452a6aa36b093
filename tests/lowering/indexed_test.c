/* The operators that take indices, against naive loops. */
#include "tests/support/cases.h"

enum { CASES = 90, ELEMENTS = 8000 };

static pto_dtype index_dtype(test_case *c)
{
    return (pto_dtype[]){PTO_INT16, PTO_UINT16, PTO_INT32, PTO_INT64}[case_draw(c, 0, 3)];
}

static pto_dtype element_dtype(test_case *c, pto_dtype last)
{
    return (pto_dtype)case_draw(c, PTO_FP32, last);
}

static void gather(test_case *c)
{
    pto_dtype dtype = element_dtype(c, PTO_INT64);
    test_array x = case_fill(c, case_shape(c, (int)case_draw(c, 1, 5), ELEMENTS), 0, 120),
               index = x;
    int dim = (int)case_draw(c, 0, x.rank - 1);
    for (int axis = 0; axis < x.rank; axis++)
        if (axis == dim || c->seed % 4 == 0)
            index.shape[axis] = case_draw(c, 1,
                                          axis != dim   ? x.shape[axis]
                                          : c->seed % 7 ? 2 * x.shape[axis]
                                                        : 3);
    index = case_fill(c, index, 0, x.shape[dim] - 1);
    test_array y = case_fill(c, index, 0, 0);
    EACH_POSITION(&y, i, at)
    {
        at[dim] = (int64_t)index.data[i];
        y.data[i] = *array_at(&x, at);
    }
    pto_var *input = case_input(c, dtype, &x);
    case_expect(c, PTO_DO(c->r, "gather", input, dim, case_input(c, index_dtype(c), &index)), dtype,
                &y);
}

TEST(indexed, gather)
{
    test_cases(2 * CASES, gather);
}

/* A table, an index for one of its axes, and the dense tensor of the slices. */
typedef struct {
    test_array table, index, dense;
    int dim;
} slices;

static slices draw_slices(test_case *c, test_array table, int dim, int index_rank)
{
    slices s = {case_fill(c, table, 0, 9), case_shape(c, index_rank, table.shape[dim] + 9), table,
                dim};
    s.index = case_fill(c, s.index, 0, table.shape[dim] - 1);
    s.dense.rank += index_rank - 1;
    for (int axis = dim; axis < s.dense.rank; axis++)
        s.dense.shape[axis] = axis < dim + index_rank ? s.index.shape[axis - dim]
                                                      : table.shape[axis - index_rank + 1];
    s.dense = case_fill(c, s.dense, 0, 2);
    return s;
}

static slices any_slices(test_case *c, int index_rank)
{
    test_array table = case_shape(c, (int)case_draw(c, 1, 4), ELEMENTS / 2);
    return draw_slices(c, table, (int)case_draw(c, 0, table.rank - 1), index_rank);
}

static double *picked(const slices *s, int64_t *at)
{
    at[s->dim] = (int64_t)*array_at(&s->index, at + s->dim);
    for (int axis = s->dim + 1; axis < s->table.rank; axis++)
        at[axis] = at[axis + s->index.rank - 1];
    return array_at(&s->table, at);
}

static void apply_updates(const slices *s, pto_dtype dtype, double alpha)
{
    EACH_POSITION(&s->dense, i, at)
    {
        double *to = picked(s, at), sum = alpha ? *to + alpha * s->dense.data[i] : s->dense.data[i];
        *to = (double)pto_decode(dtype, pto_encode(dtype, sum, PTO_ROUND_RINT, false));
    }
}

/* Gives the index, and then the dense tensor, margins that agree. */
static pto_var *index_input(test_case *c, const slices *s)
{
    int64_t margin = c->margin[0];
    memset(c->margin, 0, sizeof c->margin);
    c->margin[s->index.rank - 1] = margin;
    pto_var *index = case_input(c, index_dtype(c), &s->index);
    c->margin[s->index.rank - 1] = 0;
    c->margin[s->dim + s->index.rank - 1] = margin;
    return case_draw(c, 0, 2) ? index : PTO_DO(c->r, "cast", index, PTO_UINT32);
}

static void index_select(test_case *c)
{
    pto_dtype dtype = element_dtype(c, PTO_INT64);
    slices s = any_slices(c, (int)case_draw(c, 1, 2));
    EACH_POSITION(&s.dense, i, at)
    {
        s.dense.data[i] = *picked(&s, at);
    }
    pto_var *input = case_input(c, dtype, &s.table);
    case_expect(c, PTO_DO(c->r, "index_select", input, s.dim, index_input(c, &s)), dtype, &s.dense);
}

TEST(indexed, index_select)
{
    test_cases(CASES, index_select);
}

static void index_add(test_case *c)
{
    pto_dtype dtype = element_dtype(c, PTO_UINT32);
    slices s = any_slices(c, 1);
    int64_t alpha = case_draw(c, 1, 3);
    pto_var *input = case_updated(c, dtype, &s.table), *index = index_input(c, &s);
    CHECK(PTO_DO(c->r, "index_add_", input, s.dim, index, case_input(c, dtype, &s.dense),
                 PTO_KEY("alpha", alpha)) == input);
    apply_updates(&s, dtype, (double)alpha);
}

TEST(indexed, index_add_sums_duplicates)
{
    test_cases(CASES, index_add);
}

static void index_put(test_case *c)
{
    bool adds = case_draw(c, 0, 1);
    pto_dtype dtype = element_dtype(c, adds ? PTO_UINT32 : PTO_INT64);
    test_array x = case_shape(c, (int)case_draw(c, 1, 4), ELEMENTS / 2), rows = {1, {1}},
               leading = x;
    leading.rank = (int)case_draw(c, 1, x.rank);
    rows.shape[0] = array_count(&leading);
    for (int axis = leading.rank; axis < x.rank; axis++)
        rows.shape[rows.rank++] = x.shape[axis];
    slices s = draw_slices(c, rows, 0, 1);
    x.data = s.table.data;
    pto_var *input = case_updated(c, dtype, &x);
    pto_value indices[PTO_MAX_RANK];
    memset(c->margin + 1, 0, sizeof c->margin - sizeof *c->margin);
    for (int axis = 0; axis < leading.rank; axis++) {
        test_array index = case_fill(c, s.index, 0, 0);
        EACH_POSITION(&index, i, at)
        {
            array_locate(&leading, (int64_t)s.index.data[i], at);
            index.data[i] = (double)at[axis];
        }
        indices[axis] = pto_tensor_value(case_input(c, index_dtype(c), &index));
    }
    pto_value list = {PTO_VALUE_LIST, .items = indices, .count = (size_t)leading.rank};
    PTO_APPLY(c->r, "index_put_", input, list, case_input(c, dtype, &s.dense), adds);
    apply_updates(&s, dtype, adds);
}

TEST(indexed, index_put_keeps_the_last_write)
{
    test_cases(CASES, index_put);
}

static void scatter_update(test_case *c)
{
    pto_dtype dtype = element_dtype(c, PTO_INT32);
    test_array cache = case_shape(c, 3, ELEMENTS / 2);
    int64_t cols = cache.shape[2];
    slices s = draw_slices(c, (test_array){2, {cache.shape[0] * cache.shape[1], cols}}, 0, 2);
    bool is_paged = case_draw(c, 0, 1);
    test_array x = s.table, source = {2, {array_count(&s.index), cols}, s.dense.data};
    if (is_paged) {
        x = (test_array){4, {cache.shape[0], cache.shape[1], 1, cols}, x.data};
        source = (test_array){4, {s.index.shape[0], s.index.shape[1], 1, cols}, source.data};
    }
    pto_var *input = case_updated(c, dtype, &x);
    c->margin[1] *= is_paged;
    c->margin[2] = c->margin[3] = 0;
    pto_var *index = case_input(c, index_dtype(c), &s.index);
    c->margin[0] *= is_paged ? 1 : s.index.shape[1];
    pto_var *result =
        PTO_DO(c->r, "scatter_update", input, -2, index, case_input(c, dtype, &source));
    apply_updates(&s, dtype, 0);
    case_expect(c, result, dtype, &x);
}

TEST(indexed, scatter_update)
{
    test_cases(CASES / 2, scatter_update);
}

static void paged_rows(test_case *c)
{
    int64_t block = case_draw(c, 1, 16), blocks = case_draw(c, 1, 9), cols = case_draw(c, 1, 200);
    int64_t size = c->seed % 4 < 2 ? cols : case_draw(c, 1, cols);
    test_array cache = case_fill(c, (test_array){2, {blocks * block, cols}}, -999, 999);
    test_array pages = case_fill(c, (test_array){2, {1, 5}}, 0, blocks - 1);
    test_array tokens = case_fill(c, (test_array){2, {1, case_draw(c, 1, 90)}}, 0, 5 * block - 1);
    test_array y = case_fill(c, (test_array){2, {tokens.shape[1], size}}, 0, 0);
    EACH_POSITION(&y, i, at)
    {
        int64_t token = (int64_t)tokens.data[at[0]];
        at[0] = (int64_t)pages.data[token / block] * block + token % block;
        y.data[i] = *array_at(&cache, at);
    }
    c->margin[0] = 0;
    pto_var *x = case_input(c, PTO_FP16, &cache), *indices = case_input(c, PTO_INT32, &tokens);
    pto_var *table = case_input(c, PTO_INT32, &pages);
    case_expect(c,
                c->seed % 4 < 2
                    ? PTO_DO(c->r, "gather_in_ub", x, indices, table, block, -2)
                    : PTO_DO(c->r, "gather_in_l1", x, indices, table, block, size, true, false),
                PTO_FP16, &y);
}

TEST(indexed, rows_of_a_paged_cache)
{
    test_cases(CASES / 4, paged_rows);
}

static void one_hot(test_case *c)
{
    int64_t classes = case_draw(c, 1, 70);
    test_array x = case_fill(c, case_shape(c, (int)case_draw(c, 1, 4), 200), 0, classes - 1), y = x;
    y.shape[y.rank++] = classes;
    y = case_fill(c, y, 0, 0);
    for (int64_t i = 0; i < array_count(&x); i++)
        y.data[i * classes + (int64_t)x.data[i]] = 1;
    case_expect(c, PTO_DO(c->r, "one_hot", case_input(c, index_dtype(c), &x), classes), PTO_INT64,
                &y);
}

TEST(indexed, one_hot)
{
    test_cases(CASES / 4, one_hot);
}

/* Each use has an axis of 5. */
static pto_var *use_index(pto_recording *r, int use, pto_var *x, pto_var *index)
{
    pto_var *row = PTO_DO(r, "unsqueeze", index, 0), *slab = PTO_DO(r, "ones", 2, 5);
    switch (use) {
    case 0:
    case 1:
        return PTO_DO(r, "gather", x, use, row);
    case 2:
    case 3:
        return PTO_DO(r, "index_select", x, use - 2, index);
    case 4:
        return PTO_DO(r, "one_hot", index, 5);
    case 5:
        return PTO_DO(r, "index_add_", x, 0, index, slab);
    case 6:
        return PTO_DO(r, "scatter_update", x, -2, row, slab);
    case 7:
    case 8:
        return PTO_DO(r, "scatter", x, use - 7, row, 1.0);
    default:
        PTO_APPLY(r, "index_put_", x, PTO_LIST(PTO_DO(r, "arange", 2), index),
                  PTO_DO(r, "ones", 1));
        return x;
    }
}

TEST(indexed, an_index_out_of_range_is_a_fault_that_names_it)
{
    static const struct {
        double index;
        const char *text;
    } outside[] = {{-1, "is -1,"}, {5, "is 5,"}, {0x1p32, "is 4294967296,"}};
    for (int i = 0; i < 30; i++) {
        pto_recording *r = pto_record_begin("outside");
        pto_var *x = PTO_PARAMETER(r, "x", PTO_INOUT, PTO_FP32, 5, 5);
        pto_var *y = use_index(r, i / 3, x, PTO_PARAMETER(r, "index", PTO_INPUT, PTO_INT64, 2));
        pto_move(r, PTO_PARAMETER(r, "y", PTO_OUTPUT, PTO_FP32, 5, 5), y);
        test_run run =
            test_try_recording(r, &(test_launch){.values[1] = (double[]){0, outside[i % 3].index}});
        CHECK_THAT(run.result.faults.count == 1, "use %d: %s", i / 3, run.error.message);
        CHECK_EQ(run.result.faults.items[0].kind, PTO_KIND_BOUNDS);
        CHECK_CONTAINS(run.result.faults.items[0].message, outside[i % 3].text);
        CHECK_CONTAINS(run.result.faults.items[0].message, "indexed_test.c");
        test_run_free(&run);
    }
}
