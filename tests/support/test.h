/* Tests in C, run by GoogleTest through bridge.cpp.
 *
 *   TEST(suite, what_it_shows) { CHECK_EQ(2 + 2, 4); }
 *
 * A failed check ends its test. */
#ifndef PTO_TESTS_TEST_H
#define PTO_TESTS_TEST_H

#include <stdbool.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

void test_register(const char *suite, const char *name, const char *file, int line,
                   void (*body)(void));
/* Records a failure with GoogleTest and leaves the test. */
__attribute__((noreturn, format(printf, 3, 4))) void test_fail(const char *file, int line,
                                                               const char *format, ...);

#ifdef __cplusplus
}
#else

#include "base/error.h"
#include "base/util.h"

#include <math.h>
#include <string.h>

#define TEST(suite, name)                                                    \
    static void suite##_##name(void);                                        \
    __attribute__((constructor)) static void register_##suite##_##name(void) \
    {                                                                        \
        test_register(#suite, #name, __FILE__, __LINE__, suite##_##name);    \
    }                                                                        \
    static void suite##_##name(void)

#define CHECK_THAT(condition, ...) \
    ((condition) ? (void)0 : test_fail(__FILE__, __LINE__, __VA_ARGS__))
#define CHECK(condition) CHECK_THAT(condition, "%s", #condition)

#define CHECK_EQ(got, want)                                                                       \
    do {                                                                                          \
        long long got_value = (long long)(got), want_value = (long long)(want);                   \
        CHECK_THAT(got_value == want_value, "%s is %lld, not %lld", #got, got_value, want_value); \
    } while (0)

#define CHECK_NEAR(got, want, tolerance)                                                      \
    do {                                                                                      \
        double got_value = (double)(got), want_value = (double)(want);                        \
        CHECK_THAT(fabs(got_value - want_value) <= (tolerance), "%s is %.9g, not %.9g", #got, \
                   got_value, want_value);                                                    \
    } while (0)

#define CHECK_CONTAINS(text, part) CHECK_THAT(strstr(text, part), "\"%s\" lacks \"%s\"", text, part)

/* For a call that reports through a pto_error called `error`. */
#define CHECK_OK(call) CHECK_THAT((call) == PTO_OK, "%s: %s", #call, error.message)

/* Seeded random numbers: from `low` to `high`, both included. */
static inline int64_t test_random(uint64_t *state, int64_t low, int64_t high)
{
    return low + (int64_t)(pto_mix64(*state += 0x9e3779b97f4a7c15U) % (uint64_t)(high - low + 1));
}

#endif
#endif
