/* Scans, extremes and sorts, against naive loops. */
#include "tests/support/cases.h"

#include <stdlib.h>

enum { CASES = 90, ELEMENTS = 12000 };

static test_array any_shape(test_case *c, int *dim)
{
    test_array shape = case_shape(c, (int)case_draw(c, 1, 4), ELEMENTS);
    *dim = (int)case_draw(c, 0, shape.rank - 1);
    return shape;
}

static void scan(test_case *c)
{
    static const pto_dtype dtypes[] = {PTO_FP32, PTO_FP16, PTO_BF16, PTO_INT16, PTO_INT32};
    pto_dtype dtype = dtypes[case_draw(c, 0, 4)];
    bool is_real = pto_dtype_is_float(dtype), multiplies = is_real && case_draw(c, 0, 1);
    int64_t most = is_real ? 9 : dtype == PTO_INT16 ? INT16_MAX : INT32_MAX;
    int dim;
    test_array x = case_fill(c, any_shape(c, &dim), -most - 1, most), y = case_fill(c, x, 0, 0);
    EACH_POSITION(&x, i, at)
    {
        if (multiplies)
            x.data[i] = 1 + x.data[i] / 128;
        double before = at[dim]-- ? *array_at(&y, at) : multiplies;
        y.data[i] = multiplies ? (float)(before * x.data[i]) : before + x.data[i];
    }
    case_expect(c, PTO_DO(c->r, multiplies ? "cumprod" : "cumsum", case_input(c, dtype, &x), dim),
                is_real ? dtype : PTO_INT64, &y);
}

TEST(ordering, scans_go_in_order_and_integer_sums_do_not_wrap)
{
    test_cases(CASES, scan);
}

/* With many ties, and in floats every special value. */
static test_array scores(test_case *c, test_array shape, pto_dtype dtype)
{
    static const double special[] = {NAN, INFINITY, -INFINITY, -0.0, 0x1p-24, -0x1p-24};
    bool is_wide = !pto_dtype_is_float(dtype) && pto_dtype_bits(dtype) > 16;
    int64_t low = pto_dtypes[dtype].dtype_class == PTO_CLASS_UNSIGNED ? 0 : -120;
    test_array x = case_fill(c, shape, low, 120);
    for (int64_t i = 0; is_wide && i < array_count(&x); i++)
        x.data[i] = ldexp(x.data[i], pto_dtype_bits(dtype) == 64 ? 42 : 24) +
                    (double)(case_draw(c, 0, 3) * 30011);
    for (int64_t i = case_draw(c, 0, 12); pto_dtype_is_float(dtype) && i > 0; i--)
        x.data[case_draw(c, 0, array_count(&x) - 1)] = special[case_draw(c, 0, 5)];
    return x;
}

static void extreme(test_case *c)
{
    pto_dtype dtype = (pto_dtype)case_draw(c, PTO_FP32, PTO_INT32);
    int dim, sign = case_draw(c, 0, 1) ? 1 : -1;
    test_array x = scores(c, any_shape(c, &dim), dtype), y = x;
    y.shape[dim] = 1;
    y = case_fill(c, y, 0, 0);
    EACH_POSITION(&y, i, at)
    {
        double best = *array_at(&x, at);
        for (; at[dim] < x.shape[dim] && !isnan(best); at[dim]++) {
            if (!(sign * *array_at(&x, at) <= sign * best)) {
                best = *array_at(&x, at);
                y.data[i] = (double)at[dim];
            }
        }
    }
    bool keeps = x.rank == 1 || case_draw(c, 0, 1);
    for (int axis = dim; !keeps && axis < x.rank - 1; axis++)
        y.shape[axis] = y.shape[axis + 1];
    y.rank -= !keeps;
    case_expect(c,
                PTO_DO(c->r, sign > 0 ? "argmax" : "argmin", case_input(c, dtype, &x), dim, keeps),
                PTO_INT32, &y);
}

TEST(ordering, the_first_extreme_wins_and_nan_beats_all)
{
    test_cases(CASES, extreme);
}

typedef struct {
    double value, sign;
    int64_t position;
} entry;

static int by_value(const void *left, const void *right)
{
    const entry *a = left, *b = right;
    int order = isnan(a->value) || isnan(b->value) ? !!isnan(a->value) - !!isnan(b->value)
                                                   : (a->value > b->value) - (a->value < b->value);
    return order ? order * (int)a->sign : a->position > b->position ? 1 : -1;
}

static void sort(test_case *c)
{
    pto_dtype dtype = (pto_dtype)case_draw(c, PTO_FP32, case_draw(c, 0, 1) ? PTO_FP16 : PTO_INT64);
    int dim;
    bool descends = case_draw(c, 0, 1);
    test_array x = scores(c, any_shape(c, &dim), dtype), starts = x, values = x;
    int64_t kind = case_draw(c, 0, 3), length = x.shape[dim];
    int64_t count = kind < 2 ? length : case_draw(c, 1, kind == 2 ? length : PTO_MIN(length, 40));
    starts.shape[dim] = 1;
    values.shape[dim] = count;
    values = case_fill(c, values, 0, 0);
    test_array positions = case_fill(c, values, 0, 0);
    entry *line = malloc((size_t)length * sizeof *line);
    EACH_POSITION(&starts, i, at)
    {
        for (at[dim] = 0; at[dim] < length; at[dim]++)
            line[at[dim]] = (entry){*array_at(&x, at), descends ? -1 : 1, at[dim]};
        qsort(line, (size_t)length, sizeof *line, by_value);
        for (at[dim] = 0; at[dim] < count; at[dim]++) {
            *array_at(&values, at) = line[at[dim]].value;
            *array_at(&positions, at) = (double)line[at[dim]].position;
        }
    }
    free(line);
    pto_var *input = case_input(c, dtype, &x);
    pto_value result = kind < 2 ? PTO_APPLY(c->r, kind ? "sort" : "argsort", input, dim, descends)
                                : PTO_APPLY(c->r, "topk", input, count, dim, descends);
    case_expect(c, pto_result_tensor(c->r, result, kind > 0), PTO_INT32, &positions);
    if (kind > 0)
        case_expect(c, pto_result_tensor(c->r, result, 0), dtype, &values);
}

TEST(ordering, sorts_are_stable_at_any_length)
{
    test_cases(CASES, sort);
}
