#include "base/text.h"
#include "tests/support/harness.h"

TEST(path, keeps_its_sums_and_costliest_line_among_very_many)
{
    enum { LINES = 20000, LONG_LINE = 1234 };
    pto_text text = {0};
    pto_text_add(&text, "task vector\n");
    for (int line = 2; line <= LINES; line++)
        pto_text_add(&text, "TEXPANDS UB@0:fp32:1x%d\n", line == LONG_LINE ? 8192 : 1024);
    test_run run = test_clean(
        test_try_trace(pto_text_str(&text), NULL, &(pto_run_options){true, .no_check = true}));
    uint64_t cycles = 0;
    for (pto_pipe pipe = 0; pipe < PTO_PIPE_COUNT; pipe++)
        for (pto_path_cause cause = 0; cause < PTO_PATH_CAUSE_COUNT; cause++)
            cycles += run.result.path.cycles[pipe][cause];
    CHECK_EQ(cycles, run.result.cycles);
    CHECK_EQ(run.result.path.lines[0].line, LONG_LINE);
    test_run_free(&run);
    pto_text_free(&text);
}
