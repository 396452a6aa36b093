/* What the default schedules achieve, and what their parameters change. */
#include "kernels/kernel.h"
#include "kernels/tensor/operator.h"
#include "tests/support/planted.h"

#include <stdio.h>

static test_run timed(const char *command, const pto_chip *chip)
{
    return test_clean(test_try_kernel(command, chip, &(pto_run_options){.timing_only = true}));
}

/* The time that HBM needs for the bytes that a run moved to and from it, over the run's time. */
static double hbm_share(const char *command)
{
    pto_chip chip = test_chip("910b1", "");
    test_run run = timed(command, &chip);
    const pto_global_traffic *moved = &run.result.traffic.global;
    double least_us = ((double)moved->hbm_read_bytes / chip.hbm.read_efficiency +
                       (double)moved->hbm_written_bytes / chip.hbm.write_efficiency) /
                      (1e3 * chip.hbm.bandwidth_gb_s);
    double share = least_us / run.result.time_us;
    test_run_free(&run);
    return share;
}

TEST(kernel_library, simple_kernels_keep_hbm_busy)
{
    const char *const commands[] = {"add shape=16384x16384", "add shape=9999x20001 dtype=fp32",
                                    "copy shape=16384x16384", "cast shape=16384x16384",
                                    "cast shape=16384x16384 dtype=fp32 out_dtype=bf16"};
    for (size_t i = 0; i < PTO_COUNT_OF(commands); i++) {
        double share = hbm_share(commands[i]);
        CHECK_THAT(share >= 0.8 && share <= 1.01, "%s keeps HBM %.2f busy", commands[i], share);
    }
}

static double cube_share(const char *command)
{
    pto_chip chip = test_chip("910b1", "");
    test_run run = timed(command, &chip);
    double busy_cycles = 0;
    for (size_t i = 0; i < run.result.cores.count; i++)
        busy_cycles += (double)run.result.cores.items[i].pipe[PTO_PIPE_M].busy_cycles;
    double share = busy_cycles / (double)chip.cube_cores / (double)run.result.cycles;
    test_run_free(&run);
    return share;
}

TEST(kernel_library, large_products_keep_the_cube_busy)
{
    CHECK(cube_share("matmul m=4096 n=4096 k=4096") >= 0.7);
    CHECK(cube_share("batch_matmul batch=6 m=2048 n=2048 k=2048") >= 0.7);
    CHECK(cube_share("conv2d shape=48x28x28x256 out_channels=256") >= 0.5);
}

TEST(kernel_library, tiling_parameters_change_the_time)
{
    const char *const slower_then_faster[][2] = {
        {"cores=1 buffers=1", "cores=1 buffers=2"},
        {"cores=1 tile=256", "cores=1 tile=8192"},
        {"cores=2", "cores=8"},
    };
    for (size_t i = 0; i < PTO_COUNT_OF(slower_then_faster); i++) {
        uint64_t cycles[2];
        for (int j = 0; j < 2; j++) {
            char command[96];
            snprintf(command, sizeof command, "add shape=1024x1024 %s", slower_then_faster[i][j]);
            cycles[j] = test_kernel_cycles(command, NULL);
        }
        CHECK_THAT(cycles[0] > 1.1 * cycles[1], "%s is no faster", slower_then_faster[i][1]);
    }
}

TEST(kernel_library, a_transformer_layer_reports_each_operator)
{
    const char *const stages[] = {"attention_norm", "qkv_matmul",     "rope",   "attention",
                                  "out_matmul",     "gate_up_matmul", "swiglu", "down_matmul"};
    test_run run = timed("transformer_layer", NULL);
    uint64_t previous_end = 0;
    for (size_t i = 0; i < PTO_COUNT_OF(stages); i++) {
        uint64_t end = 0;
        for (size_t j = 0; j < run.result.labels.count; j++)
            if (!strcmp(run.result.labels.items[j].label, stages[i]))
                end = run.result.labels.items[j].last_cycle;
        CHECK_THAT(end > previous_end, "%s is missing or out of order", stages[i]);
        previous_end = end;
    }
    test_run_free(&run);
}

static bool nudge_a_constant(pto_instr *instr, pto_operands *operands)
{
    (void)operands;
    if (instr->op != PTO_TMULS && instr->op != PTO_TADDS && instr->op != PTO_TDIVS)
        return false;
    instr->scalar.real *= 1.0002;
    return true;
}

static bool truncate_a_result(pto_instr *instr, pto_operands *operands)
{
    if (instr->op != PTO_TCVT || operands->tile[0].dtype == PTO_FP32)
        return false;
    instr->round = PTO_ROUND_TRUNC;
    return true;
}

TEST(kernel_library, tolerances_are_tight)
{
    pto_chip chip = test_chip("910b1", "");
    CHECK(test_golden_rejects("gelu shape=9x999 dtype=fp32 approximate=tanh", &chip,
                              nudge_a_constant));
    CHECK(test_golden_rejects("sigmoid shape=9x999 dtype=fp32", &chip, nudge_a_constant));
    CHECK(test_golden_rejects("rms_norm shape=9x999 dtype=fp32", &chip, nudge_a_constant));
    CHECK(test_golden_rejects("layer_norm shape=9x999 dtype=fp32", &chip, nudge_a_constant));
    CHECK(test_golden_rejects("cast shape=9x999 dtype=fp32", &chip, truncate_a_result));
    CHECK(test_golden_rejects("add shape=9x999 dtype=bf16", &chip, truncate_a_result));
}

/* From 2^17 elements on, the reference for one operand of 16 bits goes through a table. */
TEST(kernel_library, references_by_table_are_as_strict)
{
    pto_chip chip = test_chip("910b1", "");
    const char *const commands[] = {"gelu shape=301x499", "cast shape=301x499 out_dtype=bf16"};
    for (size_t i = 0; i < PTO_COUNT_OF(commands); i++) {
        test_run run = test_clean(test_try_kernel(commands[i], &chip, NULL));
        CHECK_EQ(run.result.golden, PTO_GOLDEN_PASS);
        test_run_free(&run);
    }
    CHECK(test_golden_rejects("cast shape=301x499 out_dtype=bf16", &chip, truncate_a_result));
}

static bool has_kernel(const char *name)
{
    for (size_t i = 0; pto_kernel_at(i); i++)
        if (!strcmp(pto_kernel_at(i)->name, name))
            return true;
    return false;
}

TEST(kernel_library, every_operator_has_a_kernel)
{
    /* Other spellings and special cases, and the kernel that runs the same thing. */
    static const char *const served[][2] = {
        {"view", "slice"},           {"getitem", "slice"},
        {"assemble", "rope"},        {"setitem", "conv"},
        {"reshape", "conv"},         {"unsqueeze", "transformer_layer"},
        {"clone", "copy"},           {"expand_clone", "expand"},
        {"zeros", "full"},           {"ones", "full"},
        {"greater", "gt"},           {"axpy_", "axpy"},
        {"scatter_", "scatter"},     {"index_add_", "index_add"},
        {"index_put_", "index_put"}, {"gather_in_l1", "gather_in_ub"},
    };
    for (size_t i = 0; pto_operator_at(i); i++) {
        const char *name = pto_operator_at(i)->name;
        for (size_t j = 0; j < PTO_COUNT_OF(served); j++)
            name = strcmp(name, served[j][0]) ? name : served[j][1];
        CHECK_THAT(has_kernel(name), "the operator %s has no kernel", name);
    }
}
