/* Each unit's timing against a closed formula. */
#include "tests/support/harness.h"

#include <stdio.h>

/* Free dispatch and a memory that never makes anyone wait, so that only the unit under test counts.
 */
#define IDEAL \
    "scalar.dispatch_cycles=0 l2.bandwidth_gb_s=1e7 hbm.bandwidth_gb_s=1e7 hbm.latency_ns=0 "

static uint64_t cycles_of(const char *settings, const char *format, ...) PTO_PRINTF(2, 3);
static uint64_t cycles_of(const char *settings, const char *format, ...)
{
    char text[2048], all_settings[512];
    va_list args;
    va_start(args, format);
    vsnprintf(text, sizeof text, format, args);
    va_end(args);
    snprintf(all_settings, sizeof all_settings, IDEAL "%s", settings);
    pto_chip chip = test_chip("910b1", all_settings);
    return test_trace_cycles(text, &chip);
}

static uint64_t add_cycles(int repeats, int d, int a, int b)
{
    return cycles_of("vector.binary.latency_cycles=20 vector.read_write_conflict_cycles=1.5",
                     "task vector\nTADD UB@%d:fp32:%dx64 UB@%d:fp32:%dx64 UB@%d:fp32:%dx64\n", d,
                     repeats, a, repeats, b, repeats);
}

TEST(units, vector_takes_a_cycle_per_repeat_and_its_latency)
{
    for (int repeats = 1; repeats <= 200; repeats += 11)
        CHECK_EQ(add_cycles(repeats, 0x20000, 0, 0x10100), PTO_MAX(repeats, 3) + 20);
}

TEST(units, bank_conflicts_slow_each_repeat)
{
    CHECK_EQ(add_cycles(64, 0x20000, 0, 0x10000), 2 * 64 + 20);
    CHECK_EQ(add_cycles(64, 0x4020, 0, 0x10100), 96 + 20);
    CHECK_EQ(add_cycles(64, 0, 0, 0x10100), 64 + 20);
}

TEST(units, vector_rate_follows_the_op_the_dtype_and_the_width)
{
    const char *exp = "task vector\nTEXP UB@0:%s:32x128 UB@0:%s:32x128\n";
    CHECK_EQ(cycles_of("vector.exp.latency_cycles=0", exp, "fp32", "fp32"), 64 * 2);
    CHECK_EQ(cycles_of("vector.exp.latency_cycles=0", exp, "fp16", "fp16"), 32 * 4);
    CHECK_EQ(cycles_of("vector.exp.latency_cycles=0 vector.repeat_bytes=128", exp, "fp32", "fp32"),
             128 * 2);
}

TEST(units, a_barrier_exposes_the_latency)
{
    const char *two = "task vector\nTABS UB@0:fp32:8x64 UB@0:fp32:8x64\n%s\n"
                      "TABS UB@4096:fp32:8x64 UB@4096:fp32:8x64\n";
    CHECK_EQ(cycles_of("vector.unary.latency_cycles=30", two, ""), 8 + 8 + 30);
    CHECK_EQ(cycles_of("vector.unary.latency_cycles=30", two, "BARRIER V"), 2 * (8 + 30));
}

TEST(units, cube_counts_whole_fractals_by_dtype)
{
    static const struct {
        const char *dtype, *sums;
        int depth, cycles;
    } cases[] = {{"fp16", "fp32", 16, 1},
                 {"bf16", "fp32", 16, 1},
                 {"fp32", "fp32", 8, 2},
                 {"int8", "int32", 32, 1}};
    uint64_t seed = 1;
    for (int i = 0; i < 40; i++) {
        int m = (int)test_random(&seed, 1, 128), n = (int)test_random(&seed, 1, 128),
            k = (int)test_random(&seed, 1, 128);
        const char *dtype = cases[i % 4].dtype;
        CHECK_EQ(cycles_of("cube.issue_cycles=5 cube.latency_cycles=7",
                           "task cube\nTMATMUL L0C@0:%s:%dx%d L0A@0:%s:%dx%d L0B@0:%s:%dx%d\n",
                           cases[i % 4].sums, m, n, dtype, m, k, dtype, k, n),
                 5 + 7 +
                     pto_ceil_div(m, 16) * pto_ceil_div(n, 16) *
                         pto_ceil_div(k, cases[i % 4].depth) * cases[i % 4].cycles);
    }
}

TEST(units, mte1_runs_at_its_ports_rates)
{
    CHECK_EQ(cycles_of("move.l1_to_l0a.latency_cycles=9",
                       "task cube\nTMOV L0A@0:fp16:64x128 L1@0:fp16:ZZ:64x128\n"),
             2 + 16384 / 256 + 9);
    CHECK_EQ(cycles_of("move.l1_to_l0b.latency_cycles=9",
                       "task cube\nTMOV L0B@0:fp16:64x128 L1@0:fp16:ZN:64x128\n"),
             2 + 16384 / 128 + 9);
}

#define TO_UB                                                                \
    "dma.to_ub.bytes_per_cycle=128 dma.to_ub.sustained_bytes_per_cycle=128 " \
    "dma.to_ub.latency_cycles=200 "

TEST(units, a_load_takes_its_bytes_and_one_latency)
{
    for (int kib = 4; kib <= 128; kib *= 2)
        CHECK_EQ(cycles_of(TO_UB, "input x fp32 %dx256\ntask vector\nTLOAD UB@0:fp32:%dx256 x\n",
                           kib, kib),
                 kib * 1024 / 128 + 200);
}

TEST(units, successive_loads_overlap_their_latency)
{
    CHECK_EQ(cycles_of(TO_UB "dma.to_ub.issue_cycles=21",
                       "input x fp32 3x32\ntask vector\nTLOAD UB@0:fp32:1x32 x\n"
                       "TLOAD UB@128:fp32:1x32 x\nTLOAD UB@256:fp32:1x32 x\n"),
             3 * 21 + 200);
}

TEST(units, bursts_are_rounded_out_to_sectors)
{
    const char *rows = "input x fp32 64x1024\ntask vector\nTLOAD UB@0:fp32:64x%d x+%d[64,%d]\n";
    CHECK_EQ(cycles_of(TO_UB, rows, 32, 0, 32), 64 + 200);
    CHECK_EQ(cycles_of(TO_UB, rows, 8, 0, 8), 64 + 200);
    CHECK_EQ(cycles_of(TO_UB, rows, 32, 32, 32), 2 * 64 + 200);
}

TEST(units, requests_in_flight_limit_misses_and_hide_the_latency)
{
    const char *load = "input x fp32 64x256\ntask vector\nTLOAD UB@0:fp32:64x256 x\n";
    CHECK_NEAR(cycles_of(TO_UB "dma.to_ub.sustained_bytes_per_cycle=32", "%s", load), 65536.0 / 32,
               0);
}

TEST(units, stores_and_drains_run_at_their_ports_rates)
{
    CHECK_EQ(cycles_of("dma.from_ub.bytes_per_cycle=64 dma.from_ub.latency_cycles=100",
                       "output y fp32 32x256\ntask vector\nTSTORE UB@0:fp32:32x256 y\n"),
             32768 / 64 + 100);
    CHECK_EQ(cycles_of("dma.from_l0c.bytes_per_cycle=64 dma.from_l0c.latency_cycles=100",
                       "output y fp16 64x256\ntask cube\nTSTORE L0C@0:fp32:64x256 y\n"),
             32768 / 64 + 100);
}

TEST(units, the_unit_flag_overlaps_the_drain_with_the_multiply)
{
    const char *settings = "cube.issue_cycles=0 cube.latency_cycles=0 sync.flag_cycles=0 "
                           "dma.from_l0c.bytes_per_cycle=64 dma.from_l0c.latency_cycles=0";
    const char *tile = "output y fp32 128x128\ntile c = L0C@0:fp32:128x128\ntask cube\n"
                       "TMATMUL c L0A@0:fp16:128x128 L0B@0:fp16:128x128 %s\nTSTORE c y %s\n";
    CHECK_EQ(cycles_of(settings, tile, "\nSET_FLAG M FIX 0\nWAIT_FLAG M FIX 0", ""), 512 + 1024);
    CHECK_EQ(cycles_of(settings, tile, "unit_flag=final", "unit_flag=final"), 1024);
}

TEST(units, scalar_work_and_flags_add_their_cycles)
{
    CHECK_EQ(cycles_of("scalar.op_cycles=1.5", "task vector\nNOP scalar_ops=1000\n"), 1500);
    CHECK_EQ(cycles_of("scalar.ub_access_cycles=8 sync.flag_cycles=40 vector.copy.latency_cycles=0",
                       "task vector\nTEXPANDS UB@0:fp32:16x64 scalar=1\nSET_FLAG V S 0\n"
                       "WAIT_FLAG V S 0\nNOP scalar_ops=100\n"),
             16 + 40 + 100);
    CHECK_EQ(cycles_of("sync.cross_flag_cycles=300",
                       "task mixed\nlane 0\nCROSS_SET pipe=FIX id=0 mode=pair scalar_ops=50\n"
                       "lane 1\nCROSS_WAIT id=0\nlane 2\nCROSS_WAIT id=0\n"),
             50 + 300);
}

TEST(units, a_full_queue_holds_back_the_other_pipes)
{
    const char *text = "task vector\nTABS UB@0:fp32:100x64 UB@0:fp32:100x64\n"
                       "TABS UB@32768:fp32:100x64 UB@32768:fp32:100x64\n"
                       "TABS UB@65536:fp32:100x64 UB@65536:fp32:100x64\nNOP scalar_ops=1000\n";
    CHECK_EQ(cycles_of("scalar.queue_depth.v=2", "%s", text), 1000);
    CHECK_EQ(cycles_of("scalar.queue_depth.v=1", "%s", text), 100 + 1000);
}

TEST(units, later_tasks_pay_for_their_dispatch)
{
    const char *settings = "cube_cores=1 clock_mhz=1000 launch.dispatch_ns=300";
    const char *tasks = "task vector\nNOP scalar_ops=100\ntask vector %s\nNOP scalar_ops=100\n";
    CHECK_EQ(cycles_of(settings, tasks, ""), 100);
    CHECK_EQ(cycles_of(settings, tasks, "after=0"), 100 + 300 + 100);
    /* Pins wrap round the two vector cores. */
    CHECK_EQ(
        cycles_of(
            settings,
            "task vector core=0\nNOP scalar_ops=100\ntask vector core=2\nNOP scalar_ops=100\n"),
        500);
}

TEST(units, a_launch_costs_by_the_cores_that_it_starts)
{
    pto_chip chip = test_chip("910b1", "launch.base_ns=1000 launch.per_cube_core_ns=200 "
                                       "launch.per_vector_core_ns=100 launch.mixed_ns=500");
    static const struct {
        const char *text;
        double launch_us;
    } cases[] = {{"task cube\nNOP\n", 1.2},
                 {"task vector\nNOP\ntask vector\nNOP\n", 1.2},
                 {"task mixed\nlane 0\nNOP\n", 1.9}};
    for (size_t i = 0; i < PTO_COUNT_OF(cases); i++) {
        test_run run = test_clean(test_try_trace(cases[i].text, &chip, NULL));
        CHECK_NEAR(run.result.time_us, cases[i].launch_us + run.result.cycles / chip.clock_mhz,
                   1e-9);
        test_run_free(&run);
    }
}
