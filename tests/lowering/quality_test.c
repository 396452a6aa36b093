/* How well the emitted code uses the simulated chip. */
#include "tests/support/recording.h"

static double hbm_bytes_per_cycle(const char *command, const pto_chip *chip)
{
    test_run run =
        test_clean(test_try_kernel(command, chip, &(pto_run_options){.timing_only = true}));
    const pto_global_traffic *moved = &run.result.traffic.global;
    double rate =
        (double)(moved->hbm_read_bytes + moved->hbm_written_bytes) / (double)run.result.cycles;
    test_run_free(&run);
    return rate;
}

/* With reads and writes equally efficient, HBM sustains one known rate. */
TEST(quality, streaming_operators_reach_80_percent_of_hbm_bandwidth)
{
    pto_chip chip = test_chip("910b1", "clock_mhz=1800 l2.size_mib=16 hbm.bandwidth_gb_s=1800 "
                                       "hbm.read_efficiency=0.8 hbm.write_efficiency=0.8");
    const char *const commands[] = {"add shape=5001x5003", "copy shape=5001x5003",
                                    "cast shape=5001x5003 dtype=fp32 out_dtype=bf16"};
    for (size_t i = 0; i < PTO_COUNT_OF(commands); i++) {
        double share = hbm_bytes_per_cycle(commands[i], &chip) / 800;
        CHECK_THAT(share >= 0.8 && share <= 1, "%s reaches %.2f", commands[i], share);
    }
}

static pto_result time_matmul(int64_t side, int64_t depth, bool split_k)
{
    pto_recording *r = pto_record_begin("matmul");
    pto_var *a = PTO_PARAMETER(r, "a", PTO_INPUT, PTO_FP16, side, depth);
    pto_var *b = PTO_PARAMETER(r, "b", PTO_INPUT, PTO_FP16, depth, side);
    pto_record_tiling(r, &(pto_tiling){.split_k = split_k});
    pto_move(r, PTO_PARAMETER(r, "c", PTO_OUTPUT, PTO_FP32, side, side),
             PTO_DO(r, "matmul", a, b, PTO_FP32));
    test_run run = test_clean(test_try_recording(r, &(test_launch){.options.timing_only = true}));
    pto_result totals = {.cycles = run.result.cycles, .cube_macs = run.result.cube_macs};
    test_run_free(&run);
    return totals;
}

TEST(quality, a_large_matmul_keeps_the_cubes_70_percent_busy)
{
    pto_result result = time_matmul(4096, 4096, false);
    CHECK((double)result.cube_macs >= 0.7 * 24 * 16 * 16 * 16 * (double)result.cycles);
}

TEST(quality, split_k_spreads_a_deep_product_over_the_cubes)
{
    CHECK(3 * time_matmul(16, 65536, true).cycles < time_matmul(16, 65536, false).cycles);
}
