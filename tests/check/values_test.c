/* Small cases in which other simulators have disagreed with the chip. */
/* clang-format off */
#include "tests/support/check/cases.h"

static void expect_golden(const char *text)
{
    test_run run = test_clean(test_run_case(text, true, false));
    CHECK_EQ(run.result.golden, PTO_GOLDEN_PASS);
    test_run_free(&run);
}

TEST(values, a_conversion_keeps_to_its_rounding_mode)
{
    static const struct { const char *dtype, *options, *from, *to; } cases[] = {
        {"fp8_e4m3", "round=rint", "1.1 1.0625 1.1875", "1.125 1 1.25"},
        {"fp8_e4m3", "round=trunc", "1.1 1.0625 1.1875", "1 1 1.125"},
        {"int32", "round=rint", "2.5 -2.5 3.5", "2 -2 4"},
        {"int32", "round=round", "2.5 -2.5 3.5", "3 -3 4"},
        {"int8", "round=rint saturate=1", "200.7 -200.7 1", "127 -128 1"},
    };
    for (size_t i = 0; i < PTO_COUNT_OF(cases); i++)
        expect_golden(test_format("sync auto\ninput x fp32 3\noutput y %s 3\ntile a = UB@0:fp32:1x3\n"
            "tile d = UB@32:%s:1x3\ntask vector\nTLOAD a x[3]\nTCVT d a %s\nTSTORE d y[3]\n"
            "data x %s\nexpect y rtol=0 atol=0 %s\n",
            cases[i].dtype, cases[i].dtype, cases[i].options, cases[i].from, cases[i].to));
}

/* 2^24 + 1 rounds back to 2^24, twice. Adding the accumulator last would give 2^24 + 2. */
TEST(values, a_matmul_starts_from_its_accumulator)
{
    expect_golden("sync auto\ninput x fp16 1\ninput ends fp16 32\noutput y fp32 1\n"
        "tile l = L1@0:fp16:1x32\ntile a = L0A@0:fp16:1x32\ntile b = L0B@0:fp16:32x1\n"
        "tile r = L1@1024:fp16:32x1\ntile c = L0C@0:fp32:1x1\ntask cube\n"
        "TLOAD l/1x1 x[1]\nTLOAD r/1x1 x[1]\nTMOV a/1x1 l/1x1\nTMOV b/1x1 r/1x1\nTMATMUL c a/1x1 b/1x1\n"
        "TLOAD l ends[32]\nTLOAD r ends[32:1,1:1]\nTMOV a l\nTMOV b r\nTMATMUL_ACC c a b\nTSTORE c y[1]\n"
        "data x 4096\ndata ends 1 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 1\n"
        "expect y rtol=0 atol=0 16777216\n");
}

TEST(values, a_scatter_takes_flat_indices_and_clears_the_rest)
{
    expect_golden("sync auto\ninput x fp32 3\ninput i int32 3\noutput y fp32 2x2\ntile a = UB@0:fp32:1x3\n"
        "tile index = UB@32:int32:1x3\ntile d = UB@64:fp32:2x16\ntask vector\nTLOAD a x[3]\n"
        "TLOAD index i[3]\nTEXPANDS d scalar=7\nTSCATTER d a index\nTSTORE d/2x2 y\n"
        "data x 10 20 30\ndata i 1 1 17\nexpect y 0 20 0 30\n");
}
