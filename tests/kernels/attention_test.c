#include "tests/support/planted.h"

static uint64_t cycles(const char *command)
{
    return test_kernel_cycles(command, NULL);
}

static pto_result timed(const char *command)
{
    test_run run =
        test_clean(test_try_kernel(command, NULL, &(pto_run_options){.timing_only = true}));
    pto_result result = run.result;
    run.result = (pto_result){0};
    test_run_free(&run);
    return result;
}

TEST(attention, cube_and_vector_cores_work_at_once)
{
    pto_result result = timed("attention heads=1 q_len=128 kv_len=8192 cores=1");
    uint64_t cube = 0, vector = 0;
    for (size_t i = 0; i < result.cores.count; i++) {
        cube = PTO_MAX(cube, result.cores.items[i].pipe[PTO_PIPE_M].busy_cycles);
        vector = PTO_MAX(vector, result.cores.items[i].pipe[PTO_PIPE_V].busy_cycles);
    }
    CHECK(cube + vector > result.cycles);
    pto_result_free(&result);
}

TEST(attention, a_causal_mask_skips_hidden_blocks)
{
    CHECK(cycles("attention q_len=4096 causal=1") < 0.65 * cycles("attention q_len=4096"));
}

TEST(attention, grouped_heads_read_their_keys_once)
{
    pto_result result = timed("attention batch=24 heads=8 kv_heads=1 q_len=1 kv_len=1024");
    double keys_and_values_bytes = 2.0 * 24 * 1024 * 128 * 2;
    CHECK(result.traffic.written_bytes[PTO_L1] < 1.2 * keys_and_values_bytes);
    pto_result_free(&result);
}

TEST(attention, decoding_splits_the_keys_over_idle_cores)
{
    CHECK(4 * cycles("attention heads=1 q_len=1 kv_len=32768") <
          cycles("attention heads=1 q_len=1 kv_len=32768 cores=1"));
}

static bool shift_the_mask(pto_instr *instr, pto_operands *operands)
{
    (void)operands;
    instr->col += instr->op == PTO_TTRI;
    return instr->op == PTO_TTRI;
}

static bool forget_to_shrink(pto_instr *instr, pto_operands *operands)
{
    (void)operands;
    if (instr->op != PTO_TROWEXPANDMUL)
        return false;
    *instr = (pto_instr){.op = PTO_NOP};
    return true;
}

TEST(attention, its_tolerance_lets_no_slip_through)
{
    pto_chip chip = test_chip("910b1", "");
    CHECK(test_golden_rejects("attention heads=1 q_len=64 kv_len=600 causal=1", &chip,
                              shift_the_mask));
    CHECK(test_golden_rejects("attention heads=1 q_len=64 kv_len=600 dtype=bf16", &chip,
                              forget_to_shrink));
}

TEST(attention, names_sizes_that_cannot_work)
{
    const char *const cases[][2] = {{"attention heads=6 kv_heads=4", "multiple of kv_heads"},
                                    {"attention q_len=9 kv_len=8 causal=1", "would see no key"},
                                    {"attention head_dim=100000 heads=1 q_len=1", "UB"},
                                    {"attention dtype=int8", "the choices are"}};
    for (size_t i = 0; i < PTO_COUNT_OF(cases); i++) {
        test_run run = test_try_kernel(cases[i][0], NULL, NULL);
        CHECK_EQ(run.status, PTO_BAD_INPUT);
        CHECK_CONTAINS(run.error.message, cases[i][1]);
    }
}
