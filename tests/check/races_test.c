/* clang-format off */
#include "tests/support/check/cases.h"

#include "base/text.h"

#define RACE(text, pieces) test_expect_finding(text, PTO_KIND_RACE, pieces)

TEST(races, a_buffer_is_reused_while_its_store_is_in_flight)
{
    const char *text = "output y fp32 64\ntask vector\n"
        "TEXPANDS UB@0:fp32:1x64 scalar=1\n" FLAG(V, MTE3)
        "TSTORE UB@0:fp32:1x64 y[64]\n"
        "%s"
        "%cTEXPANDS UB@128:fp32:1x64 scalar=2\n"
        "%cTEXPANDS UB@256:fp32:1x64 scalar=2\n";
    RACE(test_format(text, "", '-', '+'),
         "vector core 0, task 0|write after read on bytes 128..255 of UB|TSTORE on pipe MTE3 at t:6"
         "|TEXPANDS on pipe V at t:7|SET_FLAG from=MTE3 to=V");
    RACE(test_format(text, MENDING_FLAG(MTE3, V), ' ', '#'), "write after read");
}

#define CUBE_TILES \
    "input x fp16 64x64\ninput s uint64 64\noutput y fp32 64x64\noutput z int8 64x64\n" \
    "tile l1 = L1@0:fp16:64x64\ntile a = L0A@0:fp16:64x64\ntile b = L0B@0:fp16:64x64\n" \
    "tile c = L0C@0:fp32:64x64\n"
#define FILL_L0 "task cube\nTLOAD l1 x\n" FLAG(MTE2, MTE1) "TMOV a l1\nTMOV b l1\n"
#define MULTIPLY CUBE_TILES FILL_L0 FLAG(MTE1, M)

TEST(races, every_buffer_of_the_cube_core_is_checked)
{
    RACE(CUBE_TILES FILL_L0 MENDING_FLAG(MTE1, MTE2) "TLOAD l1 x\n",
         "write after read on bytes 0..8191 of L1|from=MTE1 to=MTE2");
    RACE(CUBE_TILES FILL_L0 MENDING_FLAG(MTE1, M) "TMATMUL c a b\n", "read after write|of L0A");
    RACE(MULTIPLY "TMATMUL c a b\n" MENDING_FLAG(M, MTE1) "TMOV b l1\n", "write after read|of L0B");
    RACE(MULTIPLY "TMATMUL c a b\n" MENDING_FLAG(M, FIX) "TSTORE c y\n", "of L0C|from=M to=FIX");
    RACE(MULTIPLY "TLOAD L1@8192:fp32:ND:1x64 x:fp32[64]\n" FLAG(MTE2, MTE1)
         "TMOV BT@0:fp32:1x64 L1@8192:fp32:ND:1x64\n" MENDING_FLAG(MTE1, M)
         "TMATMUL_BIAS c a b BT@0:fp32:1x64\n", "of BT");
    RACE(MULTIPLY "TMATMUL c a b\n" FLAG(M, FIX) "TLOAD L1@8192:uint64:ND:1x64 s[64]\n"
         FLAG(MTE2, FIX) "TMOV FB@0:uint64:1x64 L1@8192:uint64:ND:1x64\n+BARRIER FIX\n"
         "TSTORE c FB@0:uint64:1x64 z\n", "of FB|BARRIER pipe=FIX");
}

TEST(races, the_unit_flag_orders_the_cube_and_its_drain)
{
    RACE(MULTIPLY "-TMATMUL c a b unit_flag=partial\n+TMATMUL c a b unit_flag=final\n"
         "TSTORE c y unit_flag=final\n", "read after write|of L0C");
    RACE(MULTIPLY "TMATMUL c a b unit_flag=final\nTSTORE c y unit_flag=final\n"
         "-TMATMUL c a b\n+TMATMUL c a b unit_flag=final\n", "write after read|of L0C");
}

TEST(races, a_small_accumulator_needs_a_barrier)
{
    const char *text = "set sync.cube_chain_fractals=%d\n" MULTIPLY
                       "TMATMUL c a b\n%sTMATMUL_ACC c a b\n";
    test_expect_clean(test_format(text, 16, ""));
    RACE(test_format(text, 17, "+BARRIER M\n"), "of L0C|BARRIER pipe=M");
}

TEST(races, the_pipe_depends_on_the_form_of_the_op)
{
    RACE("tile i = UB@0:int32:1x64\ntask vector\n"
         "-TCI i scalar=0\n+TCI i UB@1024:fp32:1x512 scalar=0\n"
         "BARRIER V\nTCVT UB@256:fp32:1x64 i\n", "TCI on pipe S|TCVT on pipe V|from=S to=V");
    RACE("output y int32 64\ntile i = UB@0:int32:1x64\ntask vector\n"
         "TCI i UB@1024:fp32:1x512 scalar=0\n" MENDING_FLAG(V, MTE3) "TSTORE i y[64]\n",
         "TCI on pipe V|from=V to=MTE3");
}

TEST(races, dependent_vector_ops_need_a_barrier_unless_long_and_identical)
{
    const char *text = "%s\ntile a = UB@0:fp32:1x%d\ntile b = UB@8192:fp32:1x%d\n"
                       "tile c = UB@16384:fp32:1x%d\ntask vector\nTADD b a a\n%sTMUL %s\n";
    const char *barrier = "+BARRIER V\n";
    RACE(test_format(text, "", 64, 64, 64, barrier, "c b b"), "read after write|BARRIER pipe=V");
    RACE(test_format(text, "", 64, 64, 64, barrier, "a c c"), "write after read");
    RACE(test_format(text, "", 64, 64, 64, barrier, "b c c"), "write after write");
    RACE(test_format(text, "", 960, 960, 960, barrier, "c b b"), "read after write");
    test_expect_clean(test_format(text, "", 1024, 1024, 1024, "", "c b b"));
    RACE(test_format(text, "", 1024, 1024, 512, barrier, "c b b"), "read after write");
    RACE(test_format(text, "set sync.vector_chain_repeats=17", 1024, 1024, 1024, barrier, "c b b"),
         "read after write");
    test_expect_clean(test_format(text, "set sync.vector_chain_repeats=0", 64, 64, 32, "", "c b b"));
}

TEST(races, copies_on_one_pipe_to_the_same_bytes_need_a_barrier)
{
    RACE("input x fp32 64\ntask vector\nTLOAD UB@0:fp32:1x64 x[64]\n+BARRIER MTE2\n"
         "TLOAD UB@224:fp32:1x64 x[64]\n", "write after write on bytes 224..255|pipe=MTE2");
    RACE("output y fp32 128\ntile a = UB@0:fp32:1x64\ntask vector\nTEXPANDS a\n" FLAG(V, MTE3)
         "TSTORE a y[64]\n+BARRIER MTE3\nTSTORE a y+252[64]\n",
         "bytes 252..255 of tensor y|pipe=MTE3");
}

TEST(races, interleaved_accesses_share_no_byte)
{
    RACE("input x fp32 8x64\ntask vector\nTLOAD UB@0:fp32:8x32:pitch=64 x[8,32]\n"
         "-TEXPANDS UB@96:fp32:8x32:pitch=64\n+TEXPANDS UB@128:fp32:8x32:pitch=64\n",
         "bytes 96..127 of UB (the first shared run");
    RACE("output y fp32 8x64\ntile a = UB@0:fp32:8x32\nsync auto\n"
         "task vector\nTEXPANDS a\nTSTORE a y\n"
         "task vector\nTEXPANDS a\n-TSTORE a y+124\n+TSTORE a y+128\n", "bytes 124..127 of tensor y");
}

TEST(races, a_store_and_a_load_of_one_core_meet_in_global_memory)
{
    RACE("scratch w fp32 64\ntile a = UB@0:fp32:1x64\ntask vector\nTEXPANDS a\n" FLAG(V, MTE3)
         "TSTORE a w[64]\n" MENDING_FLAG(MTE3, MTE2) "TLOAD UB@256:fp32:1x64 w[64]\n",
         "read after write on bytes 0..255 of tensor w|from=MTE3 to=MTE2");
}

TEST(races, order_passes_through_other_pipes_and_a_wait_may_precede_its_set)
{
    RACE("input x fp32 64\noutput y fp32 64\ntile a = UB@0:fp32:1x64\ntask vector\n"
         "TLOAD a x[64]\n" MENDING_FLAG(MTE2, V) FLAG(V, MTE3) "TSTORE a y[64]\n", "read after write");
    RACE("input x fp32 64\ntile a = UB@0:fp32:1x64\ntask vector\nWAIT_FLAG MTE2 V 0\nTABS a a\n"
         "-SET_FLAG MTE2 V 0\nTLOAD a x[64]\n+SET_FLAG MTE2 V 0\n", "TABS|TLOAD");
}

#define RESULT(slot) "TSTORE c w+" #slot "\nCROSS_SET pipe=FIX id=0 mode=pair\n"
#define CONSUME(slot) "CROSS_WAIT id=0\nTLOAD UB@0:fp32:64x64 w+" #slot "\nBARRIER MTE2\n"
#define FREE "+CROSS_SET pipe=MTE2 id=1 mode=pair\n"
#define CONSUMER CONSUME(0) FREE CONSUME(16384) FREE CONSUME(0) CONSUME(16384)

TEST(races, the_cube_core_outruns_its_consumers_however_slow_it_is)
{
    const char *text = CUBE_TILES "scratch w fp32 128x64\ntask mixed\nlane 0\nTLOAD l1 x\n"
        FLAG(MTE2, MTE1) "TMOV a l1\nTMOV b l1\n" FLAG(MTE1, M) "TMATMUL c a b\n" FLAG(M, FIX)
        RESULT(0) RESULT(16384) "NOP scalar_ops=%d\n+CROSS_WAIT id=1\n" RESULT(0)
        "+CROSS_WAIT id=1\n" RESULT(16384) "lane 1\n" CONSUMER "lane 2\n" CONSUMER;
    for (int delay = 1; delay <= 1000000; delay *= 1000)
        RACE(test_format(text, delay), "of tensor w|TSTORE on pipe FIX at t:28 (cube core 0, task 0)"
                                       "|TLOAD on pipe MTE2|vector core|mode=pair");
}

#define ROW "sync auto\ntile a = UB@0:fp32:1x64\ninout w fp32 4x64\noutput y fp32 64\n"

TEST(races, a_cross_core_flag_conveys_only_its_own_pipe)
{
    RACE(ROW "task vector gang=2\nTEXPANDS a\nTSTORE a w\n"
         "-CROSS_SET pipe=V id=3 mode=all\n+CROSS_SET pipe=MTE3 id=3 mode=all\nCROSS_WAIT id=3\n"
         "task vector\nCROSS_SET pipe=V id=3 mode=all\nCROSS_WAIT id=3\nTLOAD a w\n",
         "read after write|task 0|task 1|CROSS_SET pipe=MTE3 mode=all");
}

TEST(races, following_one_task_of_a_gang_orders_what_it_had_heard_of)
{
#define MEET "CROSS_SET pipe=MTE3 id=0 mode=all\nCROSS_WAIT id=0\n"
    RACE(ROW "task vector gang=2\nTEXPANDS a\nTSTORE a w\n" MEET "TSTORE a w+256\n"
         "task vector\n" MEET "task vector after=1\n+TLOAD a w\n-TLOAD a w+256\n",
         "bytes 256..511|an edge from task 0 to task 2");
}

TEST(races, a_later_task_overwrites_what_an_earlier_one_reads)
{
    /* Sharing a core is no order. */
    RACE(ROW "task vector core=0\nTEXPANDS a scalar=1\nTSTORE a w\n"
         "task vector core=0 after=0\nTLOAD a w\nTSTORE a y[64]\n"
         "-task vector core=0 after=0\n+task vector core=0 after=1\nTEXPANDS a scalar=2\nTSTORE a w\n",
         "write after read|t:9 (vector core 0, task 1)|an edge from task 1 to task 2");
    RACE(ROW "task vector\nTLOAD a w\ntask cube\n-task vector after=1\n+task vector after_all_below=2\n"
         "TEXPANDS a\nTSTORE a w\n", "an edge from task 0 to task 2");
}

TEST(races, atomic_stores_race_only_with_other_accesses)
{
    const char *text = ROW "task vector\nTEXPANDS a\nTSTORE a w atomic=add\nTSTORE a w atomic=add\n"
                           "task vector\nTEXPANDS a\n+TSTORE a w atomic=add\n-%s a w\n";
    RACE(test_format(text, "TSTORE"), "write after write");
    RACE(test_format(text, "TLOAD"), "read after write");
}

TEST(races, an_indexed_access_touches_only_its_rows)
{
    RACE(ROW "tile i = UB@256:int32:1x1\n"
         "task vector\nTEXPANDS a\nTEXPANDS i scalar=2\nMSCATTER a i w[4,64]\n"
         "task vector\n-TLOAD a w+512\n+TLOAD a w+256\n", "bytes 512..767|MSCATTER");
}

TEST(races, scalar_stores_share_a_cache_line)
{
    const char *text = "%s\noutput y int32 64\ntask vector\nSTORE_SCALAR y[1] scalar=1\n"
                       "STORE_SCALAR y+8[1] scalar=1\ntask cube\n"
                       "-STORE_SCALAR y+%d[1] scalar=2\n+STORE_SCALAR y+%d[1] scalar=2\n";
    RACE(test_format(text, "", 4, 64), "share the cache line at bytes 0..63 of tensor y");
    RACE(test_format(text, "set scalar.cache_line_bytes=128", 64, 128), "bytes 0..127");
}

static void overwrite_in_a_loop(pto_emitter *emitter, const pto_task *task, int lane,
                                const void *distinct_lines)
{
    (void)task, (void)lane;
    pto_emit_set_sync(emitter, PTO_SYNC_AS_WRITTEN);
    pto_tile tile = pto_alloc(emitter, PTO_UB, PTO_FP32, 1, 8);
    for (uint32_t turn = 0; turn <= 300; turn++) {
        pto_emit_set_source(emitter, "loop", distinct_lines ? turn + 1 : 1);
        PTO_EMIT(emitter, PTO_TEXPANDS, PTO_TILES(tile));
    }
}

TEST(races, repeats_are_folded_and_the_list_is_bounded)
{
    test_program program = {overwrite_in_a_loop, NULL, PTO_TASK_VECTOR, 5};
    test_run run = test_try_program(&program, NULL, NULL);
    CHECK_EQ(run.result.faults.count, 1);
    CHECK_EQ(run.result.faults.items[0].count, 1500);
    test_run_free(&run);

    program.context = &program;
    run = test_try_program(&program, NULL, NULL);
    CHECK_EQ(run.result.faults.count, 101);
    CHECK_EQ(run.result.faults.items[100].count, 1000);
    test_run_free(&run);
}

TEST(races, a_long_written_out_trace_keeps_each_line)
{
    enum { TASKS = 3000, FIRST_LINE = 5, TASK_LINES = 5 };
    pto_text text = {0};
    pto_text_add(&text, "sync auto\ninout w fp32 %dx24\ntile a = UB@0:fp32:1x8\n\n", TASKS);
    for (int task = 0; task < TASKS; task++)
        pto_text_add(&text, "task vector\nTEXPANDS a\nTSTORE a w+%d[8]\nTSTORE a w+%d[8]\nTSTORE a w+%d[8]\n",
                     96 * task, 96 * task + 32, 96 * task + 64);
    pto_text_add(&text, "-task vector\n+task vector after=2900\nTLOAD a w+%d[8]\n", 96 * 2900 + 32);
    RACE(pto_text_str(&text), test_format("TSTORE on pipe MTE3 at t:%d (|task 2900",
                                          FIRST_LINE + 2900 * TASK_LINES + 3));
    pto_text_free(&text);
}

/* Scatters to even rows, many times over; the last task reads row `*last_row`. */
static void scatter_then_read(pto_emitter *emitter, const pto_task *task, int lane, const void *last_row)
{
    (void)lane;
    pto_tile rows = pto_alloc(emitter, PTO_UB, PTO_FP32, 2, 8), index = pto_alloc(emitter, PTO_UB, PTO_INT32, 1, 2);
    pto_window table = pto_window_2d(0, PTO_FP32, 0, 2400, 8, 8);
    if (task->number == 1) {
        pto_window row = pto_window_2d(0, PTO_FP32, 8 * *(const int64_t *)last_row, 1, 8, 8);
        PTO_EMIT(emitter, PTO_TLOAD, PTO_TILES(pto_with_valid(rows, 1, 8)), .window = &row);
    }
    for (int64_t turn = 0; task->number == 0 && turn < 600; turn++)
        PTO_EMIT(emitter, PTO_MSCATTER, PTO_TILES(rows, index), .window = &table,
                 .list = (const int64_t[]){2 * turn, 2398 - 2 * turn}, .list_count = 2);
}

TEST(races, rows_are_told_apart_however_many_instructions_scatter_them)
{
    static const int64_t read_rows[] = {0, 1, 1198, 1199, 1200, 2398, 2399};
    for (size_t i = 0; i < PTO_COUNT_OF(read_rows); i++) {
        test_program program = {scatter_then_read, &read_rows[i], PTO_TASK_VECTOR, 2,
                                .tensors = {{"w", PTO_FP32, PTO_INOUT, 2, {2400, 8}}}};
        test_run run = test_try_program(&program, NULL, &(pto_run_options){.timing_only = true});
        CHECK_EQ(run.status, PTO_OK);
        CHECK_EQ(run.result.faults.count, read_rows[i] % 2 == 0);
        if (run.result.faults.count)
            CHECK_CONTAINS(run.result.faults.items[0].message, test_format("bytes %d..", 32 * (int)read_rows[i]));
        test_run_free(&run);
    }
}
