/* What the cores share, and what overlap buys, on whole kernels. */
#include "tests/support/harness.h"

/* 1000 bytes a cycle from HBM, 4000 from L2. */
#define ROUND                                                                        \
    "clock_mhz=1000 hbm.bandwidth_gb_s=1000 hbm.read_efficiency=1 hbm.jump_bytes=0 " \
    "l2.bandwidth_gb_s=4000 "

static double cycles_on(const char *settings, const char *command)
{
    pto_chip chip = test_chip("910b1", settings);
    return (double)test_kernel_cycles(command, &chip);
}

TEST(memory, cores_share_hbm)
{
    const double bytes = 32 << 20;
    const char *settings = ROUND "dma.to_ub.sustained_bytes_per_cycle=50";
    CHECK_NEAR(cycles_on(settings, "stream shape=4096x4096 cores=4"), bytes / 50 / 4, 500);
    CHECK_NEAR(cycles_on(settings, "stream shape=4096x4096 cores=32"), bytes / 1000, 1000);
    CHECK_NEAR(cycles_on(settings, "stream shape=4096x4096 cores=48"), bytes / 1000, 1000);
}

TEST(memory, a_second_pass_is_fast_only_if_l2_holds_the_first)
{
    const double bytes = 32 << 20;
    const char *twice = "stream shape=4096x4096 passes=2";
    CHECK_NEAR(cycles_on(ROUND "l2.size_mib=32", twice), bytes / 1000 + bytes / 4000, 1500);
    CHECK_NEAR(cycles_on(ROUND "l2.size_mib=24", twice), 2 * bytes / 1000, 1500);
}

TEST(memory, gaps_between_rows_cost_hbm_time)
{
    const char *narrow = "stream shape=4096x4096 tile=64x256";
    CHECK_NEAR(cycles_on(ROUND "hbm.jump_bytes=128", narrow) / cycles_on(ROUND, narrow), 1.25,
               0.02);
}

TEST(memory, lines_that_cores_share_flow_more_slowly)
{
#define ALONE "dma.shared_read_slowdown=1 l2.shared_read_cost=1 "
    const char *shares = "matmul m=1024 n=1536 k=4096 tile_m=64 tile_n=256",
               *apart = "stream passes=3";
    CHECK(cycles_on(ALONE "dma.shared_read_slowdown=2", shares) > 1.4 * cycles_on(ALONE, shares));
    CHECK(cycles_on(ALONE "l2.shared_read_cost=3", shares) > 1.4 * cycles_on(ALONE, shares));
    CHECK_EQ(cycles_on("dma.shared_read_slowdown=2 l2.shared_read_cost=3", apart),
             cycles_on(ALONE, apart));
}

static void copy_through_buffers(pto_emitter *emitter, const pto_task *task, int lane,
                                 const void *context)
{
    (void)task, (void)lane;
    int buffers = *(const int *)context;
    pto_tile tile[2] = {pto_alloc(emitter, PTO_UB, PTO_FP32, 32, 256),
                        pto_alloc(emitter, PTO_UB, PTO_FP32, 32, 256)};
    for (int64_t row = 0; row < 1024; row += 32) {
        pto_window from = pto_window_2d(0, PTO_FP32, row * 256, 32, 256, 256), to = from;
        to.tensor = 1;
        PTO_EMIT(emitter, PTO_TLOAD, PTO_TILES(tile[row / 32 % buffers]), .window = &from);
        PTO_EMIT(emitter, PTO_TSTORE, PTO_TILES(tile[row / 32 % buffers]), .window = &to);
    }
}

static test_run copy(int buffers, const char *settings)
{
    static const int counts[] = {0, 1, 2};
    pto_chip chip = test_chip("910b1", settings);
    test_program program = {copy_through_buffers, &counts[buffers], PTO_TASK_VECTOR,
                            .tensors = {{"x", PTO_FP32, PTO_INPUT, 2, {1024, 256}, 0, 1},
                                        {"y", PTO_FP32, PTO_OUTPUT, 2, {1024, 256}}}};
    return test_clean(test_try_program(&program, &chip, &(pto_run_options){.timing_only = true}));
}

TEST(memory, double_buffering_overlaps_loads_with_stores)
{
    const char *rates =
        "dma.to_ub.sustained_bytes_per_cycle=32 dma.from_ub.sustained_bytes_per_cycle=32";
    test_run single = copy(1, rates), twin = copy(2, rates);
    const double each_way = (1 << 20) / 32.0;
    CHECK_NEAR(single.result.cycles / each_way, 2, 0.05);
    CHECK_NEAR(twin.result.cycles / each_way, 1.03, 0.05);
    test_run_free(&single);
    test_run_free(&twin);
}

TEST(memory, stores_reach_hbm_only_once_l2_is_full)
{
    test_run roomy = copy(2, "l2.size_mib=2"), tight = copy(2, "l2.size_mib=0.5");
    CHECK_EQ(roomy.result.traffic.global.hbm_written_bytes, 0);
    CHECK_EQ(roomy.result.traffic.global.hbm_read_bytes, 1 << 20);
    CHECK_NEAR(tight.result.traffic.global.hbm_written_bytes, 1 << 20, 32 << 10);
    /* 2 MiB come in, so 0.25 MiB are replaced, and as much is written back. */
    test_run nearly = copy(2, "l2.size_mib=1.75");
    CHECK_EQ(nearly.result.traffic.global.hbm_written_bytes, 256 << 10);
    test_run_free(&nearly);
    test_run_free(&roomy);
    test_run_free(&tight);
}

TEST(memory, write_backs_cost_time_only_while_hbm_is_busy)
{
    const char *busy = "copy shape=2048x2048", *idle = "copy shape=2048x2048 cores=2";
#define WRITES_AT(efficiency) ROUND "l2.size_mib=2 hbm.write_efficiency=" #efficiency
    CHECK(cycles_on(WRITES_AT(0.5), busy) > 1.25 * cycles_on(WRITES_AT(1), busy));
    CHECK_NEAR(cycles_on(WRITES_AT(0.5), idle) / cycles_on(WRITES_AT(1), idle), 1, 0.001);
}
