/* A faulty program and its repaired twin, as one text trace. A line that starts with - is only in
 * the faulty one, and one that starts with + only in the twin. */
#ifndef PTO_TESTS_CHECK_CASES_H
#define PTO_TESTS_CHECK_CASES_H

#include "tests/support/harness.h"

#define FLAG(from, to) "SET_FLAG " #from " " #to " 0\nWAIT_FLAG " #from " " #to " 0\n"
#define MENDING_FLAG(from, to) "+SET_FLAG " #from " " #to " 1\n+WAIT_FLAG " #from " " #to " 1\n"

/* The trace is called t. Its `set` statements apply. */
test_run test_run_case(const char *text, bool repaired, bool timing_only);

/* With values and without, the twin has no finding, and the faulty one has one of `kind` that
 * holds each piece of `pieces` between the bars. Undefined data and duplicates are warnings. */
void test_expect_finding(const char *text, pto_kind kind, const char *pieces);
void test_expect_clean(const char *text);

/* Text that lasts until the next call. */
const char *test_format(const char *format, ...) PTO_PRINTF(1, 2);

#endif
