#include "tests/support/check/cases.h"

#include "sim/record.h"
#include "traces/file/trace.h"

#include <stdio.h>
#include <stdlib.h>

const char *test_format(const char *format, ...)
{
    static char text[1 << 14];
    va_list args;
    va_start(args, format);
    int length = vsnprintf(text, sizeof text, format, args);
    va_end(args);
    CHECK(length < (int)sizeof text);
    return text;
}

test_run test_run_case(const char *text, bool repaired, bool timing_only)
{
    char *chosen = strdup(text);
    CHECK(chosen);
    for (char *at = chosen; *at; at++)
        if ((at == chosen || at[-1] == '\n') && (*at == '+' || *at == '-'))
            *at = (*at == '+') == repaired ? ' ' : '#';
    test_run run = {0};
    pto_error error;
    pto_chip chip;
    CHECK_OK(pto_trace_from_text("t", chosen, &run.program, &error));
    free(chosen);
    CHECK_OK(pto_replay_chip(run.program, &chip, &error));
    CHECK_OK(pto_memory_create(run.program, 0, 1, &run.memory, &error));
    CHECK_OK(pto_run(run.program, &chip, run.memory,
                     &(pto_run_options){.timing_only = timing_only, .threads = 1}, &run.result,
                     &error));
    return run;
}

void test_expect_clean(const char *text)
{
    for (int timing_only = 0; timing_only < 2; timing_only++) {
        test_run run = test_run_case(text, true, timing_only);
        const pto_findings *found =
            run.result.faults.count ? &run.result.faults : &run.result.warnings;
        CHECK_THAT(found->count == 0, "%s\nin the repaired\n%s", found->items[0].message, text);
        test_run_free(&run);
    }
}

static bool has_pieces(const char *message, const char *pieces)
{
    for (char *rest = strdupa(pieces), *piece; (piece = strsep(&rest, "|"));)
        if (!strstr(message, piece))
            return false;
    return true;
}

void test_expect_finding(const char *text, pto_kind kind, const char *pieces)
{
    test_expect_clean(text);
    bool warns = kind == PTO_KIND_UNDEFINED || kind == PTO_KIND_DUPLICATE;
    for (int timing_only = 0; timing_only < 1 + (kind != PTO_KIND_DUPLICATE); timing_only++) {
        test_run run = test_run_case(text, false, timing_only);
        const pto_findings *found = warns ? &run.result.warnings : &run.result.faults;
        size_t at = 0;
        while (at < found->count &&
               !(found->items[at].kind == kind && has_pieces(found->items[at].message, pieces)))
            at++;
        CHECK_THAT(at < found->count, "no %s with \"%s\"; the first is \"%s\"\nin the faulty\n%s",
                   pto_kind_name(kind), pieces, found->count ? found->items[0].message : "", text);
        test_run_free(&run);
    }
}
