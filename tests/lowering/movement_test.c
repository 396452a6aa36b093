/* The operators that move elements without indices, against naive loops. */
#include "tests/support/cases.h"

enum { CASES = 60, ELEMENTS = 9000 };

static pto_dtype any_width(test_case *c)
{
    static const pto_dtype dtypes[] = {PTO_INT8, PTO_FP16,  PTO_BF16,
                                       PTO_FP32, PTO_INT32, PTO_INT64};
    return dtypes[case_draw(c, 0, 5)];
}

static test_array any_array(test_case *c)
{
    return case_fill(c, case_shape(c, (int)case_draw(c, 1, 5), ELEMENTS), -120, 120);
}

static void permute(test_case *c)
{
    pto_dtype dtype = any_width(c);
    test_array x = any_array(c), y = x;
    int64_t order[] = {0, 1, 2, 3, 4}, swaps = case_draw(c, 1, 4), a = 0, b = 0, from[PTO_MAX_RANK];
    for (int i = 0; i < swaps; i++) {
        a = case_draw(c, 0, x.rank - 1), b = case_draw(c, 0, x.rank - 1);
        int64_t kept = order[a];
        order[a] = order[b], order[b] = kept;
    }
    for (int axis = 0; axis < x.rank; axis++)
        y.shape[axis] = x.shape[order[axis]];
    y = case_fill(c, y, 0, 0);
    EACH_POSITION(&y, i, at)
    {
        for (int axis = 0; axis < x.rank; axis++)
            from[order[axis]] = at[axis];
        y.data[i] = *array_at(&x, from);
    }
    pto_var *input = case_input(c, dtype, &x);
    case_expect(c,
                swaps == 1 ? PTO_DO(c->r, "transpose", input, a, b - x.rank)
                           : PTO_DO(c->r, "permute", input, pto_int_list(c->r, order, x.rank)),
                dtype, &y);
}

TEST(movement, permute_and_transpose)
{
    test_cases(3 * CASES, permute);
}

static void concat(test_case *c)
{
    enum { MOST = 20 };
    pto_dtype dtype = any_width(c);
    test_array shape = case_shape(c, (int)case_draw(c, 1, 5), ELEMENTS / 8), x[3], y = shape;
    int dim = (int)case_draw(c, 0, y.rank - 1);
    int count = (int)case_draw(c, 1, case_draw(c, 0, 3) ? 3 : MOST);
    pto_value inputs[MOST];
    for (int i = 0; i < 3; i++) {
        x[i] = case_fill(c, shape, -120, 120);
        inputs[i] = pto_tensor_value(case_input(c, dtype, &x[i]));
        shape.shape[dim] = case_draw(c, 1, y.shape[dim] + 2);
    }
    y.shape[dim] = 0;
    for (int i = 0; i < count; i++) {
        inputs[i] = inputs[i % 3];
        y.shape[dim] += x[i % 3].shape[dim];
    }
    y = case_fill(c, y, 0, 0);
    EACH_POSITION(&y, i, at)
    {
        int part = 0;
        for (; !array_at(&x[part % 3], at); part++)
            at[dim] -= x[part % 3].shape[dim];
        y.data[i] = *array_at(&x[part % 3], at);
    }
    pto_value list = {PTO_VALUE_LIST, .items = inputs, .count = (size_t)count};
    case_expect(c, PTO_DO(c->r, "concat", list, dim), dtype, &y);
}

TEST(movement, concat_joins_the_valid_parts)
{
    test_cases(CASES, concat);
}

static void pad(test_case *c)
{
    pto_dtype dtype = any_width(c);
    test_array x = any_array(c), y = x;
    bool fills = case_draw(c, 0, 1);
    int64_t amounts[] = {0, case_draw(c, 0, array_count(&x) < 99 ? 400 : 3), 0,
                         x.rank > 1 ? case_draw(c, 0, 2) : 0};
    for (int axis = 0; axis < x.rank; axis++)
        y.shape[axis] += fills                ? c->margin[axis]
                         : axis >= x.rank - 2 ? amounts[2 * (x.rank - axis) - 1]
                                              : 0;
    y = case_fill(c, y, -3, -3);
    EACH_POSITION(&x, i, at)
    {
        *array_at(&y, at) = x.data[i];
    }
    pto_var *input = case_input(c, dtype, &x);
    case_expect(c,
                fills ? PTO_DO(c->r, "fillpad", input, PTO_KEY("value", -3.0))
                      : PTO_DO(c->r, "pad", input, pto_int_list(c->r, amounts, x.rank > 1 ? 4 : 2),
                               "constant", -3),
                dtype, &y);
}

TEST(movement, pad_and_fillpad)
{
    test_cases(CASES, pad);
}

static void zip(test_case *c)
{
    pto_dtype dtype = (pto_dtype)case_draw(c, PTO_FP32, PTO_UINT32);
    test_array shape = case_shape(c, (int)case_draw(c, 1, 4), ELEMENTS / 2), plain[2], zipped[2];
    for (int i = 0; i < 2; i++) {
        plain[i] = case_fill(c, shape, 0, 120);
        zipped[i] = case_fill(c, shape, 0, 0);
    }
    int64_t cols = shape.shape[shape.rank - 1];
    for (int64_t i = 0; i < 2 * array_count(&shape); i++) {
        int64_t row = i / (2 * cols), col = i % (2 * cols);
        zipped[col / cols].data[row * cols + col % cols] =
            plain[col % 2].data[row * cols + col / 2];
    }
    bool splits = case_draw(c, 0, 1);
    const test_array *from = splits ? zipped : plain, *to = splits ? plain : zipped;
    pto_var *input = case_input(c, dtype, &from[0]), *other = case_input(c, dtype, &from[1]);
    pto_value both = PTO_APPLY(c->r, splits ? "deinterleave" : "interleave", input, other);
    for (size_t i = 0; i < 2; i++)
        case_expect(c, pto_result_tensor(c->r, both, i), dtype, &to[i]);
}

TEST(movement, interleave_and_deinterleave)
{
    test_cases(CASES, zip);
}

static void gathermask(test_case *c)
{
    test_array x = case_shape(c, (int)case_draw(c, 1, 3), ELEMENTS / 4), y = x;
    int64_t mode = case_draw(c, 1, 7), step = mode < 3 ? 2 : mode < 7 ? 4 : 1;
    int64_t first = mode < 3 ? mode - 1 : (mode - 3) % 4;
    int last = x.rank - 1;
    x.shape[last] = (y.shape[last] - 1) * step + first + case_draw(c, 1, step);
    x = case_fill(c, x, -999, 999);
    y = case_fill(c, y, 0, 0);
    EACH_POSITION(&y, i, at)
    {
        at[last] = at[last] * step + first;
        y.data[i] = *array_at(&x, at);
    }
    case_expect(c, PTO_DO(c->r, "gathermask", case_input(c, PTO_FP16, &x), mode), PTO_FP16, &y);
}

TEST(movement, gathermask)
{
    test_cases(CASES / 2, gathermask);
}

/* Word `number` of the stream, by the definition of Philox4x32-10. */
static uint32_t philox(uint64_t key, uint64_t counter, int64_t number)
{
    uint32_t a = (uint32_t)(number / 4), b = 0, c = (uint32_t)counter,
             d = (uint32_t)(counter >> 32);
    for (uint32_t round = 0; round < 10; round++) {
        uint64_t first = a * UINT64_C(0xd2511f53), second = c * UINT64_C(0xcd9e8d57);
        a = (uint32_t)(second >> 32) ^ b ^ ((uint32_t)key + round * 0x9e3779b9U);
        c = (uint32_t)(first >> 32) ^ d ^ ((uint32_t)(key >> 32) + round * 0xbb67ae85U);
        b = (uint32_t)second;
        d = (uint32_t)first;
    }
    return (uint32_t[]){a, b, c, d}[number % 4];
}

static void random_numbers(test_case *c)
{
    pto_dtype dtype = (pto_dtype)case_draw(c, PTO_FP32, PTO_BF16);
    bool is_normal = case_draw(c, 0, 1);
    int bits = dtype == PTO_FP32 ? 23 : dtype == PTO_FP16 ? 10 : 7;
    uint64_t key = pto_mix64(c->seed + 1), counter = pto_mix64(key);
    test_array y = any_array(c);
    EACH_POSITION(&y, i, at)
    {
        double u = philox(key, counter, i & ~1) % (1 << 23) * 0x1p-23;
        double angle = 2 * M_PI * (philox(key, counter, i | 1) % (1 << 23)) * 0x1p-23;
        y.data[i] = is_normal ? sqrt(-2 * log(fmax(u, 1e-7))) * (i % 2 ? cos(angle) : sin(angle))
                              : ldexp(philox(key, counter, i) % (1U << bits), -bits);
    }
    c->tolerance = is_normal ? ldexp(5, -PTO_MIN(bits, 20)) : 0;
    case_expect(c,
                PTO_DO(c->r, is_normal ? "normal" : "uniform", pto_int_list(c->r, y.shape, y.rank),
                       PTO_LIST((int64_t)key), PTO_LIST(5, (int64_t)counter), PTO_LIST(1), dtype),
                dtype, &y);
}

TEST(movement, random_numbers_do_not_depend_on_the_tiling)
{
    test_cases(CASES / 2, random_numbers);
}
