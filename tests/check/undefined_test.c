/* clang-format off */
#include "tests/support/check/cases.h"

#include "sim/check/ranges.h"

#define WARNING(text, pieces) test_expect_finding(text, PTO_KIND_UNDEFINED, pieces)
#define START \
    "sync auto\ninput x fp32 64x64\noutput y fp32 64x64\nscratch w fp32 64x64\n" \
    "tile a = UB@0:fp32:16x16\ntile b = UB@1024:fp32:16x16\ntile c = UB@2048:fp32:16x16\n"
/* Rows 0..9 and columns 0..7 of a are defined. */
#define CORNER START "task vector\nTLOAD a/10x8 x\n"

TEST(undefined, padding_enters_a_reduction)
{
    const char *text = "sync auto\ninput x fp32 3\noutput y fp32 1\ntile a = UB@0:fp32:1x8\n"
        "tile d = UB@32:fp32:1x1\ntask vector\n%s\nTSTORE d y[1]\ndata x -5 -2 -9\n+expect y all %d\n";
    WARNING(test_format(text, "TLOAD a/1x3 x[3]\n-TROWMAX d a\n+TROWMAX d a/1x3", -2),
            "tensor y through TSTORE on pipe MTE3 at t:10|bytes 12..31 of UB before TROWMAX on pipe V at t:8");
    test_expect_clean(test_format(text, "TLOAD a/1x3:pad=zero x[3]\nTROWMAX d a", 0));
    test_expect_clean(test_format(text, "TLOAD a/1x3:pad=min x[3]\nTROWMAX d a", -2));
}

TEST(undefined, only_padding_that_is_stored_counts)
{
    static const struct { const char *work, *defined, *undefined; } cases[] = {
        {"TEXP b a\nTADD b b a", "10x8", "10x9"},
        {"TEXP b a\nTADD b b a", "10x8", "11x8"},
        {"TTRANS b a", "8x10", "9x10"},
        {"TROWSUM b a/16x8", "10x1", "11x1"},
        {"TCOLMAX b a/10x16", "1x8", "1x9"},
        {"TROWEXPAND b a", "10x16", "11x1"},
        {"TCOLEXPAND b a", "16x8", "1x9"},
        {"TEXTRACT b/8x8 a row=4", "6x8", "7x8"},
        {"TEXPANDS b\nTINSERT b a/12x8 row=2", "12x16", "13x1"},
        {"TEXPANDS c\nTCONCAT b c/16x8 a/16x8", "10x16", "11x9"},
        {"TROWCUMSUM b a", "10x8", "10x9"},
        {"TFILLPAD b:pad=zero a/11x8", "10x16", "11x1"},
        {"TCMPS UB@2048:uint8:16x32 a\nTEXPANDS b\nTSELS b UB@2048:uint8:16x32 b", "10x8", "10x9"},
        {"TCVT UB@4096:fp16:16x16 a\nTCVT b UB@4096:fp16:16x16", "10x8", "10x9"},
    };
    for (size_t i = 0; i < PTO_COUNT_OF(cases); i++)
        WARNING(test_format(CORNER "%s\n+TSTORE b/%s y\n-TSTORE b/%s y\n", cases[i].work,
                            cases[i].defined, cases[i].undefined), "reaches tensor y");
}

TEST(undefined, the_warning_names_the_first_reader)
{
    WARNING(CORNER "+TEXPANDS a\nTEXP b a\nTABS c b\nTSTORE c y\n", "bytes 32..63 of UB before TEXP");
}

TEST(undefined, holes_pass_through_the_cube)
{
    const char *text = "sync auto\ninput x fp16 32x32\noutput y fp32 32x32\ntile l = L1@0:fp16:32x32\n"
        "tile r = L1@2048:fp16:32x32\ntile a = L0A@0:fp16:32x32\ntile b = L0B@0:fp16:32x32\n"
        "tile c = L0C@0:fp32:32x32\ntask cube\n%s\nTMOV a l\nTMOV b r\nTMATMUL c a b\n"
        "+TSTORE c/%s y\n-TSTORE c y\n";
    WARNING(test_format(text, "TLOAD l/16x32 x\nTLOAD r x", "16x32"), "of L1 before TMOV");
    WARNING(test_format(text, "TLOAD l x\nTLOAD r/32x16 x", "32x16"), "of L1 before TMOV");
    WARNING(test_format(text, "TLOAD l x\n+TLOAD r x\n-TLOAD r/16x32 x", "32x32"), "of L1");
    test_expect_clean(test_format(text, "TLOAD l/20x32 x\nTLOAD r/32x21 x", "20x21"));
    WARNING("sync auto\ninput x fp16 16x16\noutput y fp32 16x16\ntile l = L1@0:fp16:16x16\n"
        "tile a = L0A@0:fp16:16x16\ntile b = L0B@0:fp16:16x16\ntile c = L0C@0:fp32:16x16\ntask cube\n"
        "TLOAD l x\nTMOV a l\nTMOV b l\n+TMATMUL c a b\nTMATMUL_ACC c a b\nTSTORE c y\n",
        "of L0C before TMATMUL_ACC");
}

TEST(undefined, scratch_and_a_new_task_start_undefined)
{
    WARNING(START "task vector\nTLOAD a x\nTLOAD c x\n-TROWSUM b a c\nTSTORE c y\n", "bytes 2048..3071");
    WARNING(START "task vector core=0\nTLOAD a x\ntask vector core=0\n+TLOAD a x\nTSTORE a y\n", "task 1");
}

TEST(undefined, global_memory_that_nothing_wrote)
{
    WARNING(START "task vector\nTLOAD a x\nTSTORE a/16x8 w\ntask vector after=0\nTLOAD b w\n"
            "-TSTORE b/1x9 y\n+TSTORE b/16x8 y\n", "bytes 32..63 of tensor w before TLOAD");
    WARNING(START "task vector\nTLOAD a x\n+TSTORE a y\nTSTORE a y atomic=add\n", "of tensor y before TSTORE");
}

TEST(undefined, holes_pass_through_scratch_and_count_only_in_a_result)
{
    const char *text = CORNER "TEXPANDS c\nTSTORE c w\nTSTORE a w\ntask vector after=0\nTLOAD b w\n"
        "+TSTORE b/10x8 y\n-TSTORE b/%s y\n";
    WARNING(test_format(text, "10x9"), "reaches tensor y|of tensor w before TLOAD");
    WARNING(test_format(text, "11x8"), "reaches tensor y|of tensor w before TLOAD");
}

TEST(undefined, bytes_that_nothing_wrote_read_as_poison)
{
    test_run run = test_run_case(CORNER "TSTORE a y\n", false, false);
    CHECK_EQ(((const uint32_t *)test_tensor(&run, "y"))[8], 0xffffffffU);
    CHECK_EQ(run.result.faults.count, 0);
    test_run_free(&run);
}

TEST(undefined, ranges_agree_with_an_array_of_bytes)
{
    uint64_t seed = 3;
    pto_ranges set = {0};
    bool held[256] = {0};
    for (int turn = 0; turn < 100000; turn++) {
        pto_span span = {test_random(&seed, 0, 100), test_random(&seed, 1, 12), test_random(&seed, 1, 6)};
        span.stride_bytes = span.run_bytes + test_random(&seed, 0, 12);
        int64_t action = test_random(&seed, 0, 9);
        bool all = true;
        for (uint32_t i = 0; i < span.count * span.run_bytes; i++) {
            bool *byte = &held[span.addr + i / span.run_bytes * span.stride_bytes + i % span.run_bytes];
            all &= *byte;
            *byte = action < 4 ? action > 0 : *byte;
        }
        if (action < 4)
            CHECK(action ? pto_ranges_add(&set, span) : pto_ranges_remove(&set, span));
        else
            CHECK_EQ(pto_ranges_hold(&set, span), all);
    }
    pto_ranges_free(&set);
}
