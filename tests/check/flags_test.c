/* clang-format off */
#include "tests/support/check/cases.h"

#include "base/text.h"

#define MISUSE(text, pieces) test_expect_finding(text, PTO_KIND_FLAG, pieces)
#define HANG(text, pieces) test_expect_finding(text, PTO_KIND_DEADLOCK, pieces)
#define TURN "WAIT_FLAG M MTE1 3\n" FLAG(MTE1, M) "SET_FLAG M MTE1 3\n"

TEST(flags, a_loop_waits_on_a_flag_that_nothing_primed)
{
    HANG("task cube\n+SET_FLAG M MTE1 3\n" TURN TURN "WAIT_FLAG M MTE1 3\n",
         "cube core 0, task 0|pipe MTE1, t:3: WAIT_FLAG waits for flag (M, MTE1, 3)"
         "|pipe M sets it at t:6, which is queued on blocked pipe M|pipe M, t:5");
}

TEST(flags, a_hang_says_where_the_set_is)
{
    HANG("task vector\n+SET_FLAG V S 0\nWAIT_FLAG V S 0\n-SET_FLAG V S 0\n",
         "pipe S, t:3|sets it at t:4, which is not dispatched yet");
    HANG("task vector\n+SET_FLAG V MTE3 0\nWAIT_FLAG V MTE3 0\nBARRIER ALL\n",
         "pipe V has no set of it left|pipe S, t:4: BARRIER waits for every pipe");
    HANG("set scalar.queue_depth.v=2\ntask vector\n+SET_FLAG MTE2 V 0\nWAIT_FLAG MTE2 V 0\n"
         "BARRIER V\nBARRIER V\n-SET_FLAG MTE2 V 0\n", "t:6: BARRIER waits for room in the queue of pipe V");
    HANG("task vector gang=2\nCROSS_SET pipe=V id=2 mode=all\nCROSS_WAIT id=2\n"
         "task vector\n+CROSS_SET pipe=V id=2 mode=all\nCROSS_WAIT id=2\n-CROSS_SET pipe=V id=2 mode=all\n",
         "waits for cross-core flag 2; vector core 1 sets it at t:7");
}

TEST(flags, a_race_is_reported_beside_a_hang)
{
    test_run run = test_run_case("output y int32 1\ntask vector\nSTORE_SCALAR y[1]\n"
                                 "WAIT_FLAG V S 0\ntask vector\nLOAD_SCALAR y[1] list=0\n", false, true);
    CHECK_EQ(run.result.faults.count, 2);
    CHECK_EQ(run.result.faults.items[0].kind, PTO_KIND_DEADLOCK);
    CHECK_EQ(run.result.faults.items[1].kind, PTO_KIND_RACE);
    test_run_free(&run);
}

TEST(flags, a_flag_is_left_raised_and_a_barrier_does_not_lower_it)
{
    MISUSE("task cube\nSET_FLAG M MTE1 3\n" TURN TURN "BARRIER ALL\n+WAIT_FLAG M MTE1 3\n",
           "flag (M, MTE1, 3) is left raised|t:10|WAIT_FLAG from=M to=MTE1 id=3");
}

TEST(flags, a_raised_flag_does_not_reach_the_next_task_on_its_core)
{
    test_run run = test_run_case("task vector core=0\nSET_FLAG V S 0\n"
                                 "task vector core=0\n" FLAG(V, S), false, true);
    CHECK_EQ(run.result.faults.count, 1);
    test_run_free(&run);
}

TEST(flags, an_event_id_is_reused)
{
    MISUSE("task vector\nSET_FLAG MTE3 V 2\n-SET_FLAG MTE3 V 2\n+SET_FLAG MTE3 V 3\n"
           "WAIT_FLAG MTE3 V 2\n-WAIT_FLAG MTE3 V 2\n+WAIT_FLAG MTE3 V 3\n",
           "flag (MTE3, V, 2) is set by|t:3 while still raised by|t:2");
    test_expect_clean("task vector\nSET_FLAG MTE3 V 2\nSET_FLAG V MTE2 2\nSET_FLAG MTE3 MTE2 2\n"
                      "WAIT_FLAG MTE3 V 2\nWAIT_FLAG V MTE2 2\nWAIT_FLAG MTE3 MTE2 2\n");
}

TEST(flags, a_set_must_not_overtake_the_last_wait)
{
    /* V may still be filling when both sets have happened. */
    MISUSE("task vector\nTEXPANDS UB@0:fp32:1x8\n" FLAG(MTE2, V) MENDING_FLAG(V, MTE2) FLAG(MTE2, V),
           "may be set by|t:7 before WAIT_FLAG on pipe V at t:4|a flag from V to MTE2");
    /* With nothing ahead of it, a wait passes at once. */
    test_expect_clean("task vector\n" FLAG(MTE2, V) "TEXPANDS UB@0:fp32:1x8\n" FLAG(MTE2, V));
    test_expect_clean("task vector\nTEXPANDS UB@0:fp32:1x8\n" FLAG(V, S) FLAG(V, S) FLAG(V, S));
}

TEST(flags, ids_and_pipe_pairs_are_those_of_the_chip)
{
    MISUSE("task vector\n-SET_FLAG V S 8\n+SET_FLAG V S 7\n+WAIT_FLAG V S 7\n", "id 8|0 to 7|t:2");
    MISUSE("set sync.event_ids=4\ntask vector\n-SET_FLAG V S 4\n", "0 to 3");
    MISUSE("task vector\n-CROSS_WAIT id=16\n", "id 16|0 to 15");
    MISUSE("task cube\n-SET_FLAG M MTE3 0\n+SET_FLAG M FIX 0\n+WAIT_FLAG M FIX 0\n", "from M to MTE3");
    MISUSE("task vector\n-SET_FLAG V M 0\n", "from V to M");
    MISUSE("task vector\n-SET_FLAG V V 0\n", "from V to V");
    MISUSE("task vector\n-CROSS_SET pipe=V id=0 mode=pair\n", "outside a mixed task");
}

/* A ring of `slots` from a cube core to its vector cores, which give back a credit for each item
 * on lines that start with `credit`. */
static const char *ring(int items, int slots, const char *credit, const char *cube_ending)
{
    static pto_text text;
    pto_text_clear(&text);
    pto_text_add(&text, "task mixed\nlane 0\n");
    for (int i = 0; i < items + slots; i++) {
        if (i >= slots)
            pto_text_add(&text, "%sCROSS_WAIT id=1\n", credit);
        if (i < items)
            pto_text_add(&text, "CROSS_SET pipe=FIX id=0 mode=pair\n");
    }
    pto_text_add(&text, "%s", cube_ending);
    for (int i = 0; i < 2 * (items + 1); i++) {
        if (i % (items + 1) == 0)
            pto_text_add(&text, "lane %d\n", i ? 2 : 1);
        else
            pto_text_add(&text, "CROSS_WAIT id=0\n%sCROSS_SET pipe=MTE2 id=1 mode=pair\n", credit);
    }
    return pto_text_str(&text);
}

TEST(flags, a_cross_core_count_overflows_unless_the_sender_is_held_back)
{
    MISUSE(ring(20, 15, "+", ""), "cross-core flag 0 can overflow its count of 15|cube core 0");
    MISUSE(ring(16, 2, "+", ""), "can overflow");
    test_run run = test_run_case(ring(15, 2, "+", ""), false, true);
    CHECK_EQ(run.result.faults.count, 0);
    test_run_free(&run);
    run = test_run_case(ring(40, 16, "", ""), true, true);
    CHECK_CONTAINS(run.result.faults.items[0].message, "can overflow");
    test_run_free(&run);
}

TEST(flags, a_ring_is_drained_once_too_often)
{
    HANG(ring(0, 2, "", "-CROSS_WAIT id=1\n"), "waits for cross-core flag 1");
    for (int items = 1; items <= 5; items++)
        HANG(ring(items, 2, "", "-CROSS_WAIT id=1\n"),
             test_format("waits for cross-core flag 1; vector core 0 has no set of it left"
                         "|flag 0: %d received, %d taken|flag 1: %d received, %d taken",
                         items, items, items, items));
}

TEST(flags, a_cross_core_flag_is_left_over)
{
    MISUSE("task mixed\nlane 0\nCROSS_SET pipe=FIX id=4 mode=pair\n"
           "lane 1\nCROSS_WAIT id=4\nlane 2\n+CROSS_WAIT id=4\n",
           "vector core 1, task 0: cross-core flag 4 is left raised|t:3");
    MISUSE("task mixed\nlane 0\n+CROSS_WAIT id=4\nlane 1\nCROSS_SET pipe=V id=4 mode=pair\n"
           "lane 2\n+CROSS_SET pipe=V id=4 mode=pair\n", "never gets the other senders' share|t:5");
}

TEST(flags, a_hang_after_more_than_32_bits_of_cycles_has_its_cycle)
{
    test_run run = test_run_case("set scalar.op_cycles=2\nset scalar.dispatch_cycles=1\ntask vector\n"
                                 "NOP scalar_ops=2147483650\nWAIT_FLAG V S 0\n", false, true);
    CHECK(run.result.cycles >= (UINT64_C(1) << 32) + 5 && run.result.cycles < (UINT64_C(1) << 32) + 9);
    CHECK_CONTAINS(run.result.faults.items[0].message,
                   test_format("after cycle %llu", (unsigned long long)run.result.cycles));
    test_run_free(&run);
}
