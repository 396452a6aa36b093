/* clang-format off */
#include "tests/support/check/cases.h"

#define AUTO "sync auto\n"

TEST(legality, a_valid_extent_goes_negative)
{
    test_expect_finding(AUTO "input x fp32 20x8\ninout y fp32 21x8\ntile a = UB@0:fp32:16x8\n"
        "task vector\nTLOAD a/4x8 x+512\nTSTORE a/4x8 y+512\n"
        "-TABS a/-12x8 a/-12x8\n+TMOV a/0x8 a/0x8\n"
        "task vector\nTLOAD a/1x8 y+640\n", PTO_KIND_SHAPE, "t:8|-12 x 8");
    test_expect_clean("input x fp32 8x8\ntile a = UB@0:fp32:16x8/0x8\ntask vector\nTLOAD a x[0,8]\n"
                      FLAG(MTE2, V) "TMOV a a\n");
    test_expect_finding("task vector\n-TROWMAX UB@0:fp32:8x8 UB@256:fp32:8x8/8x0\n"
                        "+TROWMAX UB@0:fp32:8x8 UB@256:fp32:8x8/8x1\n", PTO_KIND_SHAPE, "TROWMAX");
}

TEST(legality, the_scratch_tile_is_too_small)
{
    test_expect_finding("tile d = UB@0:fp32:8x8\ntile a = UB@256:fp32:8x512\ntask vector\n"
        "-TROWMAX d a UB@32768:fp32:DN:8x1\n+TROWMAX d a UB@32768:fp32:8x64\n",
        PTO_KIND_SCRATCH, "needs 2048 bytes|has 32");
}

TEST(legality, an_op_is_not_safe_in_place)
{
    test_expect_finding(AUTO "output y fp32 8\ntile a = UB@0:fp32:1x8\ntile b = UB@32:fp32:1x8\n"
        "tile d = UB@64:fp32:1x8\ntask vector\nTEXPANDS a scalar=7\nTEXPANDS b scalar=4\n"
        "-TFMOD a a b\n+TFMOD d a b\nTADD d d d\nTSTORE d y[8]\nexpect y all 6\n",
        PTO_KIND_ALIAS, "TFMOD|not safe in place");
    test_expect_finding("tile a = UB@0:fp32:8x8\ntask vector\n-TTRANS a a\n+TTRANS UB@256:fp32:8x8 a\n",
                        PTO_KIND_ALIAS, "TTRANS");
    test_expect_finding("tile a = UB@0:fp32:1x512\ntask vector\n-TABS UB@32:fp32:1x512 a\n+TABS a a\n",
                        PTO_KIND_ALIAS, "before reading them");
}

TEST(legality, a_column_slice_is_misaligned_or_keeps_its_pitch)
{
    test_expect_finding(AUTO "output y fp32 2x32\ntile h = UB@16:fp16:2x32:pitch=64\n"
        "tile f = UB@32:fp32:2x32:pitch=64\ntask vector\nTEXPANDS UB@0:fp32:2x64 scalar=1\n"
        "-TADD h h h\n+TADD f f f\nTSTORE f y\nexpect y all 2\n", PTO_KIND_ALIGNMENT, "byte 16 of UB");
    test_expect_finding("task cube\n-TMOV L0A@256:fp16:16x16 L1@0:fp16:16x16\n"
                        "+TMOV L0A@512:fp16:16x16 L1@0:fp16:16x16\n", PTO_KIND_ALIGNMENT, "multiple of 512");
}

TEST(legality, an_access_leaves_its_buffer_or_tensor)
{
    test_expect_finding("task vector\nTEXPANDS UB@131072:fp32:1x16384\n-TEXPANDS UB@196608:fp32:1x8\n",
                        PTO_KIND_BOUNDS, "196640 of its 196608 bytes");
    const char *text = "input before fp32 128\ninput x fp32 128\ninput after fp32 128\ntask vector\n"
                       "-TLOAD UB@0:fp32:1x8 x%+d[8]\n+TLOAD UB@0:fp32:1x8 x+480[8]\n";
    test_expect_finding(test_format(text, -32), PTO_KIND_BOUNDS, "-32..-1 of tensor x");
    test_expect_finding(test_format(text, 484), PTO_KIND_BOUNDS, "484..515 of tensor x");
}

TEST(legality, a_field_is_too_narrow)
{
    test_expect_finding("input x fp16 1048640\ntile a = L1@0:fp16:ND:2x16\ntask cube\n"
        "-TLOAD a x[2:1048592,16:1]\n+TLOAD a x[2:1048576,16:1]\n", PTO_KIND_FIELD, "65536 blocks|65535");
}

TEST(legality, the_chip_lacks_a_dtype_or_a_path)
{
    test_expect_finding("task vector\n-TADD UB@0:bf16:1x16 UB@0:bf16:1x16 UB@0:bf16:1x16\n"
        "+TADD UB@0:fp16:1x16 UB@0:fp16:1x16 UB@0:fp16:1x16\n", PTO_KIND_UNSUPPORTED, "bf16");
    test_expect_finding("task cube\n-TMOV UB@0:fp32:16x16 L0C@0:fp32:16x16\n"
        "+TMOV L1@0:fp16:16x16 L0C@0:fp32:16x16\n", PTO_KIND_UNSUPPORTED, "UB");
}

TEST(legality, a_scatter_with_duplicate_indices_is_a_warning)
{
    test_expect_finding(AUTO "input i int32 3\ntile a = UB@0:fp32:1x3\ntile index = UB@32:int32:1x3\n"
        "task vector\nTEXPANDS a\nTLOAD index i[3]\nTSCATTER UB@64:fp32:2x16 a index\n"
        "-data i 1 1 17\n+data i 1 2 17\n", PTO_KIND_DUPLICATE, "TSCATTER at t:8");
}
