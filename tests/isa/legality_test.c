/* Each rule has an instruction that breaks it, and the change that mends that instruction. */
#include "tests/support/harness.h"
#include "traces/file/trace.h"

#include <stdio.h>

typedef struct {
    const char *core, *instruction; /* with %s where the two differ */
    const char *wrong, *right;
    pto_kind kind;
    const char *message;
} rule;

#define V "vector"
#define C "cube"
#define D "UB@0:fp32:8x64 "
#define A "UB@4096:fp32:8x64 "
#define B "UB@8192:fp32:8x64 "
#define SUMS "L0C@0:fp32:16x16 "
#define IMAGE "L1@0:fp16:16x16 "
#define ZERO_TO_7 "TCI UB@8192:int32:1x8\n"

/* clang-format off */
static const rule rules[] = {
    {V, "TADD " D A "%s", "L1@0:fp32:8x64", B, PTO_KIND_UNSUPPORTED, "buffer L1; the chip allows UB"},
    {V, "TADD " D A "%s", "UB@8192:fp16:8x64", B, PTO_KIND_UNSUPPORTED, "dtype fp16"},
    {V, "TADD " D A "UB@8192:fp32:%s:8x64", "DN", "ND", PTO_KIND_UNSUPPORTED, "layout DN"},
    {V, "TEXPANDS UB@0:%s:8x64", "int4", "int8", PTO_KIND_UNSUPPORTED, "dtype int4"},
    {V, "TEXPANDS %s", "UB@196000:fp32:8x64", "UB@194560:fp32:8x64", PTO_KIND_BOUNDS, "of its 196608 bytes"},
    {V, "TEXPANDS UB@%s:fp32:8x64", "16", "32", PTO_KIND_ALIGNMENT, "multiple of 32"},
    {V, "TEXPANDS UB@0:fp32:8x64:pitch=%s", "68", "72", PTO_KIND_ALIGNMENT, "pitch of 272 bytes"},
    {V, "TEXPANDS UB@0:fp32:8x64:pitch=%s", "56", "64", PTO_KIND_SHAPE, "too small"},
    {V, "TEXPANDS UB@0:fp32:8x64/%s", "9x64", "8x64", PTO_KIND_SHAPE, "valid region"},
    {V, "TABS " D "UB@4096:fp32:%s", "4x64", "8x64/4x64", PTO_KIND_BOUNDS, "a tile of 4 x 64"},
    {V, "TABS UB@%s:fp32:8x64 " A, "4128", "4064", PTO_KIND_ALIAS, "before reading them"},
    {V, "%s " A A, "TRECIP", "TSQRT", PTO_KIND_ALIAS, "not safe in place"},
    {V, "TCVT UB@4096:%s:8x64 UB@4096:fp16:8x64", "fp32", "int8", PTO_KIND_ALIAS, "overlaps"},
    {V, "TROWSUM UB@0:fp32:DN:8x1 UB@4096:fp32:8x128 UB@16384:fp32:%s", "4x64", "8x64", PTO_KIND_SCRATCH, "2048 bytes"},
    {V, "TCMP UB@0:uint8:8x32 UB@4096:int32:8x64 UB@8192:int32:8x64 mode=%s", "lt", "ne", PTO_KIND_UNSUPPORTED, "only for eq and ne"},
    {V, "TAXPY UB@0:%s:8x64 " A, "fp16", "fp32", PTO_KIND_UNSUPPORTED, "cannot be fp32"},
    {V, "TPARTADD " D "UB@4096:fp32:8x64/4x64 UB@8192:fp32:8x64/%s", "8x32", "8x64", PTO_KIND_SHAPE, "must be valid"},
    {V, ZERO_TO_7 "TADDS UB@8192:int32:1x8 UB@8192:int32:1x8 scalar=%s\nTGATHER UB@0:fp32:1x8 " A "UB@8192:int32:1x8", "505", "504", PTO_KIND_BOUNDS, "index[0, 7] is 512"},
    {V, "TCI UB@8192:int32:1x8 scalar=%s\nTSCATTER " D "UB@4096:fp32:1x8 UB@8192:int32:1x8", "-1", "0", PTO_KIND_BOUNDS, "is -1"},
    {V, "TEXPANDS UB@8192:int32:1x8 scalar=%s\nTGATHERB UB@0:fp32:1x64 " A "UB@8192:int32:1x8", "8", "32", PTO_KIND_ALIGNMENT, "is 8"},
    {V, "TSCATTER_INTO UB@0:bool:1x32 UB@64:bool:1x32/1x0 UB@8192:int32:1x32 mode=%s", "add", "replace", PTO_KIND_UNSUPPORTED, "cannot add"},
    {V, "THISTOGRAM UB@0:uint32:1x256 UB@4096:uint16:1x16 mode=%s", "byte2", "byte1", PTO_KIND_FIELD, "uint16 has no byte2"},
    {V, "TRANDOM UB@0:uint32:1x8 list=1,2,3,4,5%s", "", ",6", PTO_KIND_FIELD, "words of key"},
    {V, "TSORT32 UB@16384:fp32:%s " A "UB@8192:uint32:8x64", "8x64", "8x128", PTO_KIND_BOUNDS, "8 x 128"},
    {V, "TMRGSORT " D A "UB@8192:fp32:8x64/%s", "8x63", "8x62", PTO_KIND_SHAPE, "a record takes 2"},
    {V, "TMRGSORT_RUNS " D A "col=%s", "4096", "4095", PTO_KIND_FIELD, "1 to 4095"},
    {V, "TLOAD " D "x+%s[8:64,64:1]", "30724", "30720", PTO_KIND_BOUNDS, "tensor x"},
    {V, "TLOAD " D "x+0[%s:64,64:1]", "7", "8", PTO_KIND_SHAPE, "window is 7 x 64"},
    {V, "TLOAD " D "x+0[8:128,64:%s]", "2", "1", PTO_KIND_UNSUPPORTED, "contiguous"},
    {V, "TLOAD " D "x+0:%s[8:64,64:1]", "fp16", "int32", PTO_KIND_UNSUPPORTED, "cannot convert"},
    {V, "TSTORE " D "%s+0[8:64,64:1]", "x", "y", PTO_KIND_BOUNDS, "declared as an input"},
    {V, "TSTORE " D "y atomic=%s", "replace", "add", PTO_KIND_FIELD, "only MSCATTER"},
    {V, ZERO_TO_7 "CHECK_INDEX UB@8192:int32:1x8 col=%s", "7", "8", PTO_KIND_BOUNDS, "an index is 7"},
    {V, "TSTORE UB@0:uint32:8x64 y+0:uint32[8:64,64:1] atomic=%s", "add", "none", PTO_KIND_UNSUPPORTED, "no atomic stores of uint32"},
    {V, "TSTORE " D "y+0[8:64,64:1] relu=%s", "1", "0", PTO_KIND_UNSUPPORTED, "only FixPipe"},
    {V, ZERO_TO_7 "MGATHER " D "UB@8192:int32:1x8 x+0[%s:64,64:1] list=0,1,2,3,4,5,6,7", "7", "8", PTO_KIND_BOUNDS, "rows 0 to 6"},
    {V, "TSETVAL " D "row=%s", "8", "7", PTO_KIND_BOUNDS, "at (8, 0)"},
    {V, "CROSS_SET pipe=%s id=0 mode=all\nCROSS_WAIT id=0", "M", "MTE3", PTO_KIND_FLAG, "cannot run it on M"},
    {C, "TLOAD %s x+0[8:64,64:1]", D, "L1@0:fp32:16x64/8x64", PTO_KIND_UNSUPPORTED, "a cube core lacks"},
    {C, "TMOV %s L0C@0:fp32:16x16", "L0A@0:fp32:16x16", "L1@0:fp32:16x16", PTO_KIND_UNSUPPORTED, "no path from L0C to L0A"},
    {C, "TMOV BT@0:fp32:1x16 L1@0:fp16:ND:1x16 relu=%s", "1", "0", PTO_KIND_UNSUPPORTED, "only FixPipe"},
    {C, "TSTORE L0C@0:int32:16x16 y+0:fp16[16:16,16:1] scale=%s", "0", "2", PTO_KIND_UNSUPPORTED, "without a scale"},
    {C, "TEXTRACT L0A@0:fp16:16x16 L1@0:fp16:32x32 row=%s", "8", "16", PTO_KIND_ALIGNMENT, "corner"},
    {C, "TMATMUL L0C@0:%s:16x16 L0A@0:int8:16x32 L0B@0:int8:32x16", "fp32", "int32", PTO_KIND_UNSUPPORTED, "must be int32"},
    {C, "TGEMV L0C@0:int32:16x16 L0A@0:int8:ND:1x4096/1x%s L0B@0:int8:4096x16", "4096", "4095", PTO_KIND_FIELD, "limit is 4095"},
    {C, "%s " SUMS "L0A@0:fp16:16x16 L0B@0:fp16:16x16", "TGEMV", "TMATMUL", PTO_KIND_SHAPE, "16 valid rows"},
    {C, "TIMG2COL L0A@0:fp16:16x16 " IMAGE "list=4,4,3,3,1,1,1,1,1,1,1%s", "", ",1", PTO_KIND_SHAPE, "six pairs"},
    {C, "TIMG2COL L0A@0:fp16:16x16 " IMAGE "list=4,4,3,3,%s,1,1,1,1,1,1,1", "0", "1", PTO_KIND_FIELD, "stride is 0"},
    {C, "TIMG2COL L0A@0:fp16:16x16 " IMAGE "list=4,%s,3,3,1,1,1,1,1,1,1,1", "5", "4", PTO_KIND_SHAPE, "4 x 5 pixels"},
    {C, "TIMG2COL L0A@0:fp16:16x16 " IMAGE "list=4,4,3,3,1,1,1,1,1,1,1,1 col=%s", "144", "128", PTO_KIND_BOUNDS, "16 x 144"},
    {C, "TIMG2COL L0A@0:fp16:16x16 " IMAGE "list=4,4,3,3,1,1,1,1,1,1,1,1 col=%s", "8", "16", PTO_KIND_ALIGNMENT, "16 channels"},
};
/* clang-format on */

/* The first fault of a one-task trace. */
static pto_error fault_of(const rule *r, const char *word)
{
    char line[512], text[1024];
    snprintf(line, sizeof line, r->instruction, word);
    snprintf(text, sizeof text,
             "sync auto\ninput x fp32 128x64\noutput y fp32 128x64\ntask %s\n%s\n", r->core, line);
    pto_error error = {0};
    test_run run = {0};
    pto_chip chip = test_chip("910b1", "");
    if (pto_trace_from_text("rule", text, &run.program, &error) != PTO_OK)
        return error;
    CHECK_OK(pto_memory_create(run.program, 1, 1, &run.memory, &error));
    CHECK_OK(pto_run(run.program, &chip, run.memory, &(pto_run_options){.threads = 1}, &run.result,
                     &error));
    if (run.result.faults.count)
        pto_fault(&error, run.result.faults.items[0].kind, "%s",
                  run.result.faults.items[0].message);
    test_run_free(&run);
    return error;
}

TEST(legality, each_rule_refuses_its_case_and_accepts_the_mended_one)
{
    for (const rule *r = rules; r < rules + PTO_COUNT_OF(rules); r++) {
        pto_error wrong = fault_of(r, r->wrong), right = fault_of(r, r->right);
        CHECK_THAT(wrong.kind == r->kind && strstr(wrong.message, r->message),
                   "%s with %s gives %s: %s", r->instruction, r->wrong, pto_kind_name(wrong.kind),
                   wrong.message);
        CHECK_THAT(right.status == PTO_OK, "%s with %s: %s", r->instruction, r->right,
                   right.message);
    }
}
