/* clang-format off */
#include "tests/support/check/cases.h"

TEST(memo, a_known_instruction_is_still_held_to_its_tensor)
{
    const char *text = "sync auto\ninput x fp32 128\ntile a = UB@0:fp32:1x8\ntask vector\n"
                       "TLOAD a x+32[8]\nTLOAD a x+480[8]\n-TLOAD a x%+d[8]\n";
    test_expect_finding(test_format(text, -4), PTO_KIND_BOUNDS, "t:7|-4..27 of tensor x");
    test_expect_finding(test_format(text, 484), PTO_KIND_BOUNDS, "t:7|484..515 of tensor x");
    test_expect_finding(test_format(text, 34), PTO_KIND_ALIGNMENT, "t:7|byte 34 of tensor x");
}

TEST(memo, an_instruction_known_on_one_kind_of_core_is_not_legal_on_the_other)
{
    test_expect_finding("task vector\nTEXPANDS UB@0:fp32:1x8\ntask cube after=0\n-TEXPANDS UB@0:fp32:1x8\n",
                        PTO_KIND_UNSUPPORTED, "a cube core lacks");
}

TEST(memo, a_known_instruction_sees_data_that_has_become_undefined)
{
    test_expect_finding("sync auto\ninout y fp32 8x64\ntile a = UB@0:fp32:8x64\ntile b = UB@2048:fp32:8x64\n"
        "task vector\nTLOAD a y\nTSTORE a y\n-TABS a b\nTSTORE a y\n", PTO_KIND_UNDEFINED, "t:9|before TABS");
}

enum { TASKS = 6, TURNS = 3000 };

/* Adds 0, 1, 2 and so on, if `distinct`; otherwise always 1. */
static void add_up(pto_emitter *emitter, const pto_task *task, int lane, const void *distinct)
{
    (void)lane;
    pto_tile sum = pto_alloc(emitter, PTO_UB, PTO_INT32, 1, 8);
    PTO_EMIT(emitter, PTO_TEXPANDS, PTO_TILES(sum));
    for (int64_t turn = 0; turn < TURNS; turn++)
        PTO_EMIT(emitter, PTO_TADDS, PTO_TILES(sum, sum),
                 .scalar.integer = distinct ? turn + (int64_t)task->number : 1);
    pto_window row = pto_window_2d(0, PTO_INT32, 8 * (int64_t)task->number, 1, 8, 8);
    PTO_EMIT(emitter, PTO_TSTORE, PTO_TILES(sum), .window = &row);
}

TEST(memo, more_distinct_instructions_than_it_holds_give_the_same_cycles_and_right_values)
{
    pto_chip chip = test_chip("910b1", "cube_cores=1");
    test_program program = {add_up, NULL, PTO_TASK_VECTOR, TASKS,
                            .tensors = {{"y", PTO_INT32, PTO_OUTPUT, 2, {TASKS, 8}}}};
    uint64_t cycles = test_program_cycles(&program, &chip);
    program.context = &program;
    test_run run = test_clean(test_try_program(&program, &chip, NULL));
    CHECK_EQ(run.result.cycles, cycles);
    for (int task = 0; task < TASKS; task++)
        CHECK_EQ(((const int32_t *)test_tensor(&run, "y"))[8 * task], TURNS * (TURNS - 1) / 2 + task * TURNS);
    test_run_free(&run);
}
