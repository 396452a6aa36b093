/* The indexed and movement operators with no valid data, odd dtypes and wrong arguments. */
#include "tests/support/recording.h"

enum { USES = 17 };

/* One use of each schedule, on an FP32 matrix and an INT32 one of the same shape. */
static pto_var *use(pto_recording *r, int number, pto_var *x, pto_var *index)
{
    pto_var *row = PTO_DO(r, "getitem", index, 0);
    pto_var *column = PTO_DO(r, "getitem", index, PTO_LIST(PTO_SLICE(0, PTO_NONE), 0));
    /* clang-format off */
    switch (number) {
    case 0: return PTO_DO(r, "transpose", x, 0, 1);
    case 1: return PTO_DO(r, "concat", PTO_LIST(x, x), 0);
    case 2: return PTO_DO(r, "concat", PTO_LIST(x, x), 1);
    case 3: return PTO_DO(r, "interleave", x, x);
    case 4: return PTO_DO(r, "deinterleave", x);
    case 5: return PTO_DO(r, "gather", x, 0, index);
    case 6: return PTO_DO(r, "gather", x, 1, index);
    case 7: return PTO_DO(r, "index_select", x, 0, column);
    case 8: return PTO_DO(r, "index_select", x, 1, row);
    case 9: return PTO_DO(r, "index_add_", x, 0, column, PTO_DO(r, "clone", x));
    case 10: return PTO_DO(r, "one_hot", column, 3);
    case 11: return PTO_DO(r, "cumsum", index, 0);
    case 12: return PTO_DO(r, "cumprod", x, 1);
    case 13: return PTO_DO(r, "argmax", x, 0, true);
    case 14: return PTO_DO(r, "topk", x, 2, -1, false);
    case 15: return PTO_DO(r, "argsort", x, 0);
    default: return PTO_DO(r, "scatter", x, 1, index, x);
    }
    /* clang-format on */
}

/* Applies a use to a window at (row, col), and stores the result on a background of -1. */
static test_run run_use(int number, int64_t row, int64_t col, bool timing_only)
{
    static const double zeros[8 * 8];
    pto_recording *r = pto_record_begin("use");
    const pto_sym *rows = pto_sym_symbol(r, "rows");
    pto_var *x = PTO_PARAMETER(r, "x", PTO_INPUT, PTO_FP32, rows, 8);
    pto_var *index = PTO_PARAMETER(r, "index", PTO_INPUT, PTO_INT32, rows, 8);
    pto_var *y = PTO_PARAMETER(r, "y", PTO_OUTPUT, PTO_FP32, 16, 16);
    pto_move(r, y, PTO_DO(r, "full", PTO_LIST(16, 16), -1, PTO_FP32));
    x = PTO_DO(r, "view", x, PTO_LIST(rows, 8), PTO_LIST(row, col));
    index = PTO_DO(r, "view", index, PTO_LIST(rows, 8), PTO_LIST(row, col));
    PTO_DO(r, "assemble", PTO_DO(r, "cast", use(r, number, x, index), PTO_FP32), PTO_LIST(0, 0), y);
    test_run run = test_try_recording(r, &(test_launch){.values = {zeros, zeros},
                                                        .binding = {(int64_t[]){8}, 1},
                                                        .options.timing_only = timing_only});
    CHECK_THAT(run.status == PTO_OK, "use %d: %s", number, run.error.message);
    return test_clean(run);
}

TEST(edge_cases, a_window_past_the_edge_gives_nothing)
{
    for (int i = 0; i < 2 * USES; i++) {
        test_run run = run_use(i / 2, i % 2 * 8, !(i % 2) * 8, false);
        for (int j = 0; j < 16 * 16; j++)
            CHECK_THAT(test_element(&run, "y", j) == -1, "use %d wrote y[%d]", i / 2, j);
        test_run_free(&run);
    }
}

TEST(edge_cases, dynamic_extents_take_the_same_cycles_without_values)
{
    for (int i = 0; i < USES; i++) {
        test_run full = run_use(i, 1, 2, false), timed = run_use(i, 1, 2, true);
        CHECK(test_element(&full, "y", 0) >= 0);
        CHECK_EQ(timed.result.cycles, full.result.cycles);
        test_run_free(&full);
        test_run_free(&timed);
    }
}

TEST(edge_cases, narrow_dtypes_move_too)
{
    static const pto_dtype dtypes[] = {PTO_INT4,     PTO_FP4_E2M1, PTO_BOOL,
                                       PTO_FP8_E4M3, PTO_FP8_E8M0, PTO_HF8};
    static const double x[] = {1, 2, 4, 1, 4, 2, 1, 1}, want[] = {4, 1, 2, 2, 1, 4, 1, 1};
    for (size_t i = 0; i < PTO_COUNT_OF(dtypes); i++) {
        pto_recording *r = pto_record_begin("narrow");
        pto_var *input = PTO_PARAMETER(r, "x", PTO_INPUT, dtypes[i], 2, 4);
        pto_var *index = PTO_PARAMETER(r, "index", PTO_INPUT, PTO_INT32, 2, 4);
        pto_var *both = PTO_DO(r, "concat", PTO_LIST(input, input));
        pto_move(r, PTO_PARAMETER(r, "y", PTO_OUTPUT, dtypes[i], 4, 2),
                 PTO_DO(r, "transpose", PTO_DO(r, "gather", both, 0, index), 0, 1));
        test_run run = test_clean(test_try_recording(
            r, &(test_launch){.values = {x, (double[]){3, 1, 3, 1, 2, 0, 2, 0}}}));
        for (int j = 0; j < 8; j++)
            CHECK_EQ(test_element(&run, "y", j), dtypes[i] == PTO_BOOL ? 1 : want[j]);
        test_run_free(&run);
    }
}

#define REFUSED(text, ...)                            \
    do {                                              \
        PTO_APPLY(r, __VA_ARGS__);                    \
        CHECK(pto_record_check(r, &error) != PTO_OK); \
        CHECK_CONTAINS(error.message, text);          \
    } while (0)

TEST(edge_cases, wrong_arguments_are_refused_by_name)
{
    pto_error error;
    pto_recording *r = pto_record_begin("wrong");
    pto_var *x = PTO_DECLARE(r, PTO_FP32, 4, 6), *tall = PTO_DECLARE(r, PTO_FP32, 5, 6);
    pto_var *row = PTO_DECLARE(r, PTO_INT32, 4), *index = PTO_DECLARE(r, PTO_INT32, 5, 6);
    pto_var *deep = PTO_DECLARE(r, PTO_INT32, 2, 2, 2, 2, 2), *wide = PTO_DECLARE(r, PTO_INT64, 4);
    pto_value none = {PTO_VALUE_LIST};
    REFUSED("axis 2 is out of range", "transpose", x, 0, 2);
    REFUSED("axis 1 is named twice", "permute", x, PTO_LIST(1, -1));
    REFUSED("dims has 1 entries", "permute", x, PTO_LIST(0));
    REFUSED("one or more tensors", "concat", none);
    REFUSED("one or more tensors", "concat", PTO_LIST(x, 1));
    REFUSED("tensor 1 is int32 of rank 2", "concat", PTO_LIST(x, index));
    REFUSED("tensor 1 has extent 5", "concat", PTO_LIST(x, tall), 1);
    REFUSED("only the right and the bottom", "pad", x, PTO_LIST(1, 0));
    REFUSED("cannot be negative", "pad", x, PTO_LIST(0, -1));
    REFUSED("padding has 3 entries", "pad", x, PTO_LIST(0, 1, 0));
    REFUSED("constant", "pad", x, PTO_LIST(0, 1), "reflect");
    REFUSED("the same shape", "interleave", x, tall);
    REFUSED("the same shape", "interleave", deep, row);
    REFUSED("the same shape", "deinterleave", row, deep);
    REFUSED("pattern_mode must be 1 to 7", "gathermask", x, 0);
    REFUSED("index has rank 1", "gather", x, 0, row);
    REFUSED("index has extent 5 but input has only 4", "gather", x, 1, index);
    REFUSED("index has dtype fp32", "index_select", x, 0, x);
    REFUSED("index has rank 5", "index_select", x, 0, deep);
    REFUSED("source has extent 5 but must have 4", "index_add_", x, 0, row, tall);
    REFUSED("the float 0.5", "index_add_", row, 0, row, row, PTO_KEY("alpha", 0.5));
    REFUSED("indices has 3 entries", "index_put_", x, PTO_LIST(row, row, row), x);
    REFUSED("a tensor of rank 1", "index_put_", x, PTO_LIST(index), x);
    REFUSED("values is int32", "index_put_", x, PTO_LIST(row), index);
    REFUSED("cannot add to elements of int64", "index_put_", wide, PTO_LIST(row), wide, true);
    REFUSED("dim must be -2", "scatter_update", x, 1, index, x);
    REFUSED("index must have rank 2", "scatter_update", x, -2, row, x);
    REFUSED("cannot take a shape of 180", "scatter_update", x, -2, index, x);
    REFUSED("indices one row", "gather_in_ub", x, index, index, 2, -2);
    REFUSED("must have rank 2", "gather_in_ub", deep, row, row, 2, -2);
    REFUSED("size must be 1 to 6", "gather_in_l1", x, index, index, 2, 7, false, false);
    REFUSED("num_classes must be", "one_hot", row, 0);
    REFUSED("no axis for the classes", "one_hot", deep, 2);
    REFUSED("k is 7; it must be 1 to 6", "topk", x, 7);
    REFUSED("axis 3 is out of range", "argsort", x, 3);
    REFUSED("counter of two", "uniform", PTO_LIST(4), PTO_LIST(1), PTO_LIST(1), PTO_LIST(1),
            PTO_FP32);
    REFUSED("alg must be", "normal", PTO_LIST(4), PTO_LIST(1), PTO_LIST(0, 0), PTO_LIST(2),
            PTO_FP32);
    pto_record_release(r);
}
