/* Scalars, control flow, subscripts and shared memory. */
#include "tests/support/recording.h"

static const double counting[] = {0,  1,  2,  3,  4,  5,  6,  7,  8,  9,  10, 11,
                                  12, 13, 14, 15, 16, 17, 18, 19, 20, 21, 22, 23};

static void check_values(pto_recording *r, const test_launch *launch, const double *want,
                         size_t count)
{
    test_run run = test_clean(test_try_recording(r, launch));
    for (size_t i = 0; i < count; i++)
        CHECK_THAT(test_element(&run, "y", (int64_t)i) == want[i], "y[%zu] is %g, not %g", i,
                   test_element(&run, "y", (int64_t)i), want[i]);
    test_run_free(&run);
}

#define CHECK_Y(r, launch, ...) \
    check_values(r, launch, (double[]){__VA_ARGS__}, PTO_COUNT_OF(((double[]){__VA_ARGS__})))

static const test_launch from_counting = {.values = {counting, counting}};

TEST(programs, linear_terms_cancel_and_division_truncates)
{
    pto_recording *r = pto_record_begin("scalars");
    const pto_sym *i = pto_sym_symbol(r, "i"), *n = pto_sym_symbol(r, "n");
    CHECK(PTO_SYM(r, SUB, PTO_SYM(r, MUL, PTO_SYM(r, ADD, i, 1), n), PTO_SYM(r, MUL, n, i)) == n);
    CHECK(PTO_SYM(r, DIV, -7, 2) == pto_sym_int(r, -3));
    CHECK(PTO_SYM(r, MOD, -7, 2) == pto_sym_int(r, -1));
    CHECK(PTO_SYM(r, MIN, i, PTO_SYM(r, ADD, i, 1)) == i);
    char text[64];
    pto_sym_print(PTO_SYM(r, MIN, PTO_SYM(r, MUL, i, 4), n), text, sizeof text);
    CHECK_CONTAINS(text, "min((4 * i), n)");
    pto_record_release(r);
}

TEST(programs, subscripts_take_negative_indices_and_an_ellipsis)
{
    pto_recording *r = pto_record_begin("subscripts");
    pto_var *x = PTO_PARAMETER(r, "x", PTO_INPUT, PTO_INT32, 2, 3, 4);
    pto_var *y = PTO_PARAMETER(r, "y", PTO_INOUT, PTO_INT32, 3, 3);
    pto_var *column = PTO_DO(r, "getitem", x, PTO_LIST(-1, PTO_ELLIPSIS, 2));
    PTO_DO(r, "setitem", y, PTO_LIST(PTO_SLICE(0, PTO_NONE), 1), column);
    /* The slice overhangs x, and so has one valid element. */
    PTO_DO(r, "setitem", y, 2, PTO_DO(r, "getitem", x, PTO_LIST(0, -2, PTO_SLICE(-1, 6))));
    PTO_DO(r, "setitem", y, PTO_LIST(0, -1), PTO_APPLY(r, "getitem", x, PTO_LIST(1, 2, 3)));
    CHECK_Y(r, &from_counting, 0, 14, 23, 3, 18, 5, 7, 22, 8);
}

TEST(programs, a_dynamic_extent_is_resolved_at_each_launch)
{
    for (int64_t rows = 1; rows <= 8; rows += 7) {
        pto_recording *r = pto_record_begin("dynamic");
        const pto_sym *extent = pto_sym_symbol(r, "rows");
        pto_var *x = PTO_PARAMETER(r, "x", PTO_INPUT, PTO_FP32, extent, 3);
        pto_var *y = PTO_PARAMETER(r, "y", PTO_OUTPUT, PTO_FP32, 3), *total = pto_variable(r);
        pto_move(r, total, PTO_DO(r, "zeros", 3));
        PTO_FOR(r, row, 0, extent, 5)
        {
            pto_var *part = PTO_DO(r, "view", x, PTO_LIST(5, 3), PTO_LIST(row, 0));
            pto_move(r, total, PTO_DO(r, "add", total, PTO_DO(r, "sum", part, 0)));
        }
        pto_move(r, y, total);
        double n = (double)rows, first = 1.5 * n * (n - 1);
        CHECK_Y(r, (&(test_launch){.values = {counting}, .binding = {&rows, 1}}), first, first + n,
                first + 2 * n);
    }
}

static pto_recording *record_steered_by_data(void)
{
    pto_recording *r = pto_record_begin("steered");
    pto_var *x = PTO_PARAMETER(r, "x", PTO_INPUT, PTO_INT32, 8);
    pto_var *y = PTO_PARAMETER(r, "y", PTO_INOUT, PTO_INT32, 6), *doubled = PTO_DO(r, "mul", x, 2);
    uint32_t taken = pto_cell_create(r);
    PTO_FOR(r, i, 0, PTO_APPLY(r, "getitem", doubled, 2), 1)
    {
        pto_if(r, PTO_SYM(r, MOD, PTO_APPLY(r, "getitem", x, i), 2));
        PTO_DO(r, "setitem", y, i, -1);
        pto_cell_set(r, taken, PTO_SYM(r, ADD, pto_cell_get(r, taken), 10));
        pto_else(r);
        PTO_DO(r, "setitem", y, i, 7);
        pto_end(r);
    }
    PTO_DO(r, "setitem", y, -1, pto_cell_get(r, taken));
    return r;
}

TEST(programs, computed_values_steer_loops_and_branches_even_when_only_timing)
{
    CHECK_Y(record_steered_by_data(), &from_counting, 7, -1, 7, -1, 4, 20);
    uint64_t cycles[2];
    for (int i = 0; i < 2; i++) {
        test_launch launch = from_counting;
        launch.options.timing_only = i;
        test_run run = test_clean(test_try_recording(record_steered_by_data(), &launch));
        cycles[i] = run.result.cycles;
        test_run_free(&run);
    }
    CHECK_EQ(cycles[0], cycles[1]);
}

/* One arm for each outcome, as a front end records that runs a body again for each. */
static pto_recording *record_paths(bool stores_first)
{
    pto_recording *r = pto_record_begin("paths");
    pto_var *x = PTO_PARAMETER(r, "x", PTO_INPUT, PTO_INT32, 7);
    pto_var *y = PTO_PARAMETER(r, "y", PTO_INOUT, PTO_INT32, 4), *total = PTO_DO(r, "clone", y);
    PTO_FOR(r, i, 0, 4, 1)
    {
        for (int outcome = 0; outcome < 2; outcome++) {
            pto_if(r, NULL);
            pto_var *pair = PTO_DO(r, "view", x, PTO_LIST(2), PTO_LIST(PTO_SYM(r, MUL, i, 2)));
            pto_move(r, total, PTO_DO(r, "add", total, PTO_DO(r, "sum", pair, 0)));
            if (stores_first)
                PTO_DO(r, "setitem", total, 0, -1);
            const pto_sym *holds =
                PTO_SYM(r, AND, PTO_SYM(r, GT, PTO_APPLY(r, "getitem", total, 0), 5),
                        PTO_SYM(r, EQ, pto_valid_extent(r, pair, 0), 2));
            pto_assume(r, PTO_SYM(r, EQ, holds, outcome));
            PTO_DO(r, "setitem", y, i,
                   PTO_SYM(r, ADD, PTO_APPLY(r, "getitem", total, 0), 100 * outcome));
            pto_else(r);
        }
        pto_end(r);
        pto_end(r);
    }
    return r;
}

TEST(programs, a_path_may_assume_things_of_values_that_it_computes)
{
    CHECK_Y(record_paths(false), &from_counting, 1, 106, 115, 21);
    test_launch launch = {.values = {counting + 9, counting}};
    test_run run = test_try_recording(record_paths(true), &launch);
    CHECK_CONTAINS(run.error.message, "reads what its own path stores");
    test_run_free(&run);
}

TEST(programs, a_declaration_gives_way_to_what_an_earlier_arm_moved_there)
{
    pto_recording *r = pto_record_begin("loose");
    pto_var *x = PTO_PARAMETER(r, "x", PTO_INPUT, PTO_FP16, 3, 2);
    pto_var *total = PTO_DECLARE(r, PTO_FP32, 1, 2);
    PTO_FOR(r, i, 0, 3, 1)
    {
        pto_var *row = PTO_DO(r, "getitem", x, i);
        pto_if(r, PTO_SYM(r, EQ, i, 0));
        pto_move(r, total, row);
        pto_else(r);
        pto_move(r, total, PTO_DO(r, "add", total, row));
        pto_end(r);
    }
    pto_move(r, PTO_PARAMETER(r, "y", PTO_OUTPUT, PTO_FP16, 2), total);
    CHECK_Y(r, &from_counting, 6, 9);
}

TEST(programs, a_reshape_in_place_writes_through_to_its_parameter)
{
    pto_recording *r = pto_record_begin("alias");
    pto_var *y = PTO_PARAMETER(r, "y", PTO_INOUT, PTO_FP16, 6);
    pto_var *matrix = PTO_DO(r, "reshape", y, PTO_LIST(2, 3), PTO_KEY("inplace", true));
    pto_move(r, matrix, PTO_DO(r, "neg", matrix));
    PTO_DO(r, "assemble", PTO_DO(r, "full", PTO_LIST(2, 1), 9, PTO_FP16), PTO_LIST(0, 1), matrix);
    CHECK_Y(r, &from_counting, 0, 9, -2, -3, 9, -5);
}

TEST(programs, two_parameters_may_be_one_buffer)
{
    pto_recording *r = pto_record_begin("shift");
    pto_var *y = PTO_PARAMETER(r, "y", PTO_INOUT, PTO_FP32, 6);
    pto_var *same = PTO_PARAMETER(r, "same", PTO_INOUT, PTO_FP32, 6);
    PTO_DO(r, "assemble", PTO_DO(r, "add", y, 10), PTO_LIST(2), same);
    CHECK_Y(r, (&(test_launch){.values = {counting}, .binding.same_as = (uint32_t[]){0, 0}}), 0, 1,
            10, 11, 12, 13);
}

TEST(programs, every_dtype_can_be_moved)
{
    for (pto_dtype dtype = 0; dtype < PTO_DTYPE_COUNT; dtype++) {
        pto_recording *r = pto_record_begin("move");
        pto_var *x = PTO_PARAMETER(r, "x", PTO_INPUT, dtype, 4, 6);
        pto_var *y = PTO_PARAMETER(r, "y", PTO_OUTPUT, dtype, 3, 4);
        pto_move(r, y, PTO_DO(r, "view", x, PTO_LIST(3, 4), PTO_LIST(1, 2)));
        test_run run = test_clean(test_try_recording(r, NULL));
        for (int i = 0; i < 12; i++)
            CHECK_EQ(pto_load_bits(dtype, test_tensor(&run, "y"), i),
                     pto_load_bits(dtype, test_tensor(&run, "x"), 8 + i / 4 * 6 + i % 4));
        test_run_free(&run);
    }
}

TEST(programs, reading_past_a_tensor_is_a_fault)
{
    pto_recording *r = pto_record_begin("outside");
    pto_var *x = PTO_PARAMETER(r, "x", PTO_INPUT, PTO_INT32, 4);
    pto_var *y = PTO_PARAMETER(r, "y", PTO_OUTPUT, PTO_INT32, 1);
    PTO_APPLY(r, "getitem", x, PTO_TO_SYM(r, 9)); /* harmless, as nothing uses it */
    PTO_FOR(r, i, 0, 5, 1)
    PTO_DO(r, "setitem", y, 0, PTO_APPLY(r, "getitem", x, i));
    test_run run = test_try_recording(r, NULL);
    CHECK_EQ(run.result.faults.count, 1);
    CHECK_CONTAINS(run.result.faults.items[0].message, "index 4 is outside axis 0");
    test_run_free(&run);
}

/* `links` operators in a row, each of which keeps an earlier value alive. */
static test_run run_chain(int links, const pto_chip *chip)
{
    pto_recording *r = pto_record_begin("chain");
    pto_var *x = PTO_PARAMETER(r, "x", PTO_INPUT, PTO_INT32, 24), *values[600] = {x};
    for (int i = 1; i <= links; i++)
        values[i] = PTO_DO(r, "add", values[i - 1], 1);
    pto_var *total = x;
    for (int i = links; i > 0; i--)
        total = PTO_DO(r, "add", total, values[i]);
    pto_move(r, PTO_PARAMETER(r, "y", PTO_OUTPUT, PTO_INT32, 24), total);
    test_run run = test_clean(test_try_recording(r, &(test_launch){chip, {counting}}));
    CHECK_EQ(test_element(&run, "y", 5), 5 * (links + 1) + links * (links + 1) / 2);
    return run;
}

TEST(programs, chains_stay_in_ub_and_spill_when_they_must)
{
    test_run run = run_chain(20, NULL);
    CHECK_EQ(run.result.tasks, 1);
    CHECK_EQ(run.program->tensors.count, 2);
    test_run_free(&run);
    pto_chip small = test_chip("910b1", "buffers.ub_kib=3");
    run = run_chain(500, &small);
    CHECK(run.result.tasks > 1);
    test_run_free(&run);
}

TEST(programs, a_chain_stays_in_ub_across_reshapes)
{
    pto_recording *r = pto_record_begin("heads");
    pto_var *x = PTO_PARAMETER(r, "x", PTO_INPUT, PTO_FP16, 2, 6);
    pto_var *heads = PTO_DO(r, "reshape", PTO_DO(r, "cast", x, PTO_FP32), PTO_LIST(2, 2, 3));
    heads = PTO_DO(r, "sub", heads, PTO_DO(r, "amax", heads, -1, true));
    pto_var *flat = PTO_DO(r, "cast", PTO_DO(r, "reshape", heads, PTO_LIST(2, 6)), PTO_FP16);
    pto_move(r, PTO_PARAMETER(r, "y", PTO_OUTPUT, PTO_FP16, 2, 6), PTO_DO(r, "add", flat, x));
    test_run run = test_clean(test_try_recording(r, &from_counting));
    CHECK_EQ(run.result.tasks, 1);
    for (int i = 0; i < 12; i++)
        CHECK_EQ(test_element(&run, "y", i), i + i % 3 - 2);
    test_run_free(&run);
}

TEST(programs, padding_that_a_reshape_exposes_can_be_masked)
{
    pto_recording *r = pto_record_begin("mask");
    pto_var *x = PTO_PARAMETER(r, "x", PTO_INPUT, PTO_FP32, 6);
    pto_var *rows = PTO_DO(r, "view", PTO_PARAMETER(r, "rows", PTO_INPUT, PTO_FP32, 2, 2),
                           PTO_LIST(3, 2), PTO_LIST(0, 0));
    rows =
        PTO_DO(r, "reshape", PTO_DO(r, "sub", rows, PTO_DO(r, "amax", rows, 1, true)), PTO_LIST(6));
    pto_move(r, PTO_PARAMETER(r, "y", PTO_OUTPUT, PTO_FP32, 6),
             PTO_DO(r, "where", PTO_DO(r, "lt", x, 4), rows, 7));
    CHECK_Y(r, &from_counting, -1, 0, -1, 0, 7, 7);
}

TEST(programs, a_shape_from_data_may_outgrow_every_parameter)
{
    pto_recording *r = pto_record_begin("outer");
    pto_var *length = PTO_PARAMETER(r, "length", PTO_INPUT, PTO_INT32, 1);
    pto_var *x = PTO_DO(r, "getitem", PTO_PARAMETER(r, "x", PTO_INPUT, PTO_FP32, 500, 1),
                        PTO_SLICE(0, PTO_APPLY(r, "getitem", length, 0)));
    pto_var *outer = PTO_DO(r, "matmul", x, x, PTO_FP32, PTO_KEY("b_trans", true));
    pto_move(r, PTO_PARAMETER(r, "y", PTO_OUTPUT, PTO_FP32, 1),
             PTO_DO(r, "amax", PTO_DO(r, "amax", outer, 0), 0));
    double values[500] = {[398] = 3, [400] = 9};
    CHECK_Y(r, (&(test_launch){.values = {(double[]){400}, values}}), 9);
}

static uint64_t loop_cycles(int64_t step_rows)
{
    pto_recording *r = pto_record_begin("loop");
    pto_var *y = PTO_PARAMETER(r, "y", PTO_INOUT, PTO_FP32, 40, 512);
    PTO_FOR(r, i, 0, 40, 1)
    {
        pto_value corner = PTO_LIST(PTO_SYM(r, MUL, i, step_rows), 0);
        PTO_DO(r, "assemble", PTO_DO(r, "exp", PTO_DO(r, "view", y, PTO_LIST(1, 512), corner)),
               corner, y);
    }
    test_run run = test_clean(test_try_recording(r, &(test_launch){.options.timing_only = true}));
    uint64_t cycles = run.result.cycles;
    test_run_free(&run);
    return cycles;
}

/* Far more tasks than dependences are remembered for, on tiles that interleave in memory. */
TEST(programs, a_long_sweep_across_columns_is_ordered_where_it_must_be)
{
    enum { TILES = 5000, WIDTH = 3 };
    pto_recording *r = pto_record_begin("sweep");
    pto_var *y = PTO_PARAMETER(r, "y", PTO_OUTPUT, PTO_INT32, 2, 3, TILES * WIDTH);
    pto_move(r, y, PTO_DO(r, "full", pto_sym_list(r, y->shape, 3), 0, PTO_INT32));
    for (int shift = 0; shift < 2; shift++) {
        PTO_FOR(r, i, shift, TILES * WIDTH, WIDTH)
        {
            pto_value corner = PTO_LIST(0, shift, i);
            pto_var *tile = PTO_DO(r, "view", y, PTO_LIST(2, 2, WIDTH + shift), corner);
            PTO_DO(r, "assemble", PTO_DO(r, "add", tile, 1), corner, y);
        }
    }
    test_run run = test_clean(test_try_recording(r, NULL));
    for (int i = 0; i < 2 * 3 * TILES * WIDTH; i++) {
        int row = i / (TILES * WIDTH) % 3, col = i % (TILES * WIDTH);
        int second_visits = (col > 0) + (col > WIDTH && col % WIDTH == 1);
        CHECK_EQ(test_element(&run, "y", i), (row < 2) + (row > 0) * second_visits);
    }
    test_run_free(&run);
}

TEST(programs, iterations_overlap_unless_they_touch_the_same_bytes)
{
    CHECK(10 * loop_cycles(1) < loop_cycles(0));
}
