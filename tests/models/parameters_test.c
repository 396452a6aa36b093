/* Every chip parameter changes some result. */
#include "models/chip_params.h"
#include "tests/support/harness.h"

#include <stdio.h>

#define VECTOR_TILES(dtype)                                                              \
    "tile d = UB@0:" dtype ":16x128\ntile a = UB@0x4020:" dtype ":16x128\n"              \
    "tile b = UB@0x10000:" dtype ":16x128\ntile column = UB@0x20000:" dtype ":DN:16x1\n" \
    "tile mask = UB@0x21000:uint8:16x32\ntile index = UB@0x22000:int32:16x128\n"
#define VECTOR_WORK(dtype)                                                                     \
    "sync auto\n" VECTOR_TILES(                                                                \
        dtype) "task vector\nTEXPANDS index scalar=0\n"                                        \
               "TADD d a b\nTABS a d\nTEXP d d\nTDIV d d b\nTMULADDDST d a b\nTCMP mask a b\n" \
               "BARRIER ALL\nTSEL d mask a b\nBARRIER ALL\nTCMPS mask/1x32 a/1x8 scalar=0\n"   \
               "TCVT UB@0x28000:int16:16x128 d\nBARRIER ALL\nTROWSUM column d\nBARRIER ALL\n"  \
               "TROWMAX column d\nBARRIER ALL\nTROWEXPANDADD d d column\nTGATHER d a "         \
               "index\nBARRIER ALL\n"                                                          \
               "TGATHERB d a index/16x16\nBARRIER ALL\nTGATHER_PATTERN d a\nBARRIER ALL\n"     \
               "TMRGSORT_RUNS d a col=8\nBARRIER ALL\nTTRANS UB@0x28000:" dtype ":128x16 a\n"  \
               "TEXPANDS UB@0:" dtype ":1x16 scalar=0\nTABS b b\nTABS d b\nTADD d d d\n"

/* Each path is followed by a barrier, so that its latency shows. */
#define PATHS(rows, cols)                                                                   \
    "input x fp16 256x1024\noutput y fp16 256x1024\ntile t = UB@0:fp16:" rows "x" cols "\n" \
    "tile nd = L1@0:fp16:ND:" rows "x" cols "\ntile nz = L1@0:fp16:" rows "x" cols "\n"     \
    "task vector\nTLOAD t x\nBARRIER ALL\nTSTORE t y\n"                                     \
    "task cube after=0\nTLOAD nd x+512\nBARRIER ALL\nTLOAD nz x+1024\nBARRIER ALL\n"        \
    "TSTORE nd y+512\nBARRIER ALL\nTSTORE L0C@0:fp32:" rows "x" cols " y+1024\n"

#define THRICE(line) line line line
#define QUEUED(kind, line)                                             \
    "sync auto\ninput x fp16 64x256\noutput y fp16 64x256\ntask " kind \
    "\n" THRICE(THRICE(line "\n")) "NOP scalar_ops=9000\n"

static const char *const programs[] = {
    VECTOR_WORK("fp32"),
    VECTOR_WORK("fp16"),
    PATHS("64", "256"),
    PATHS("1", "16"),
    PATHS("64", "80"),
    "sync auto\ntile t = UB@0:fp16:64x128\ntask vector\nTABS t t\nTABS t t\n"
    "TGATHER t t UB@0x8000:int16:64x128\n",
    "tile t = UB@0:fp16:64x128\ntask vector\nTEXPANDS t scalar=0\nBARRIER V\nTABS t t\nTABS t t\n",
    "input x int32 64\ntask vector\nLOAD_SCALAR x[1] scalar_ops=9\nLOAD_SCALAR x+32[1]\n"
    "TSETVAL UB@0:fp32:1x8 scalar=1\nSET_FLAG S V 7\nWAIT_FLAG S V 7\n",
    "task mixed\nlane 0\n" THRICE("CROSS_SET pipe=FIX id=15 mode=pair\n") "lane 1\n" THRICE(
        "CROSS_WAIT id=15\n") "lane 2\n" THRICE("CROSS_WAIT id=15\n"),
    "task cube\nTMOV BT@0:fp32:1x256 L1@0:fp32:ND:1x256\nBARRIER ALL\n"
    "TMOV FB@0:uint64:1x256 L1@0:uint64:ND:1x256\nBARRIER ALL\n"
    "TMOV L1@0x40000:fp16:64x64 L0C@0:fp32:64x64\n",
    QUEUED("vector", "TABS UB@0:fp16:64x256 UB@0:fp16:64x256"),
    QUEUED("vector", "TLOAD UB@0:fp16:64x256 x"),
    QUEUED("vector", "TSTORE UB@0:fp16:64x256 y"),
    QUEUED("cube", "TMOV L0A@0:fp16:64x256 L1@0:fp16:64x256"),
    QUEUED("cube", "TMATMUL_ACC L0C@0:fp32:64x64 L0A@0:fp16:64x256 L0B@0:fp16:256x64"),
    QUEUED("cube", "TSTORE L0C@0:fp32:64x256 y"),
    "matmul m=256 n=256 k=256 dtype=fp16 tile_m=128 tile_n=128",
    "matmul m=64 n=64 k=64 dtype=fp32",
    "matmul m=64 n=64 k=64 dtype=int8",
    "stream shape=1024x1024 passes=2",
};

/* A digest of the time and the findings, or of the refusal. */
static uint64_t outcome(const char *program, const pto_chip *chip, bool must_be_clean)
{
    pto_run_options options = {.timing_only = true, .threads = 1};
    test_run run = strchr(program, '\n') ? test_try_trace(program, chip, &options)
                                         : test_try_kernel(program, chip, &options);
    if (must_be_clean)
        test_clean(run);
    uint64_t digest = pto_mix64((uint64_t)(run.result.time_us * 1e6) + run.result.instructions) +
                      run.status + run.result.faults.count;
    test_run_free(&run);
    return digest;
}

TEST(parameters, each_changes_some_result)
{
    /* An L2 this small makes the programs write back. */
    const pto_chip bases[] = {test_chip("910b1", ""), test_chip("910b1", "l2.size_mib=0.01")};
    enum { PROGRAMS = PTO_COUNT_OF(programs), CASES = PROGRAMS * PTO_COUNT_OF(bases) };
    uint64_t usual[CASES];
    for (int i = 0; i < CASES; i++)
        usual[i] = outcome(programs[i % PROGRAMS], &bases[i / PROGRAMS], true);
    pto_text idle = {0};
    for (const pto_chip_param *param = pto_chip_params; param->path; param++) {
        bool matters = false;
        for (int i = 0; i < 2 * CASES && !matters; i++) {
            pto_chip chip = bases[i / 2 / PROGRAMS];
            double higher =
                PTO_MIN(pto_chip_value(&chip, param) * 64 + (param->low ? 0 : 64), param->high);
            char value[32];
            snprintf(value, sizeof value, "%.17g", i % 2 ? param->low : higher);
            pto_error error;
            CHECK_OK(pto_chip_set(&chip, param->path, value, &error));
            matters = pto_chip_check(&chip, &error) == PTO_OK &&
                      outcome(programs[i / 2 % PROGRAMS], &chip, false) != usual[i / 2];
        }
        if (!matters)
            pto_text_add_item(&idle, param->path);
    }
    CHECK_THAT(idle.chars.count == 0, "nothing depends on %s", pto_text_str(&idle));
}
