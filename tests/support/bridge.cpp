// Hands the C tests to GoogleTest. A failure unwinds through the C frames, which are built with
// -fexceptions.
#include "tests/support/test.h"

#include <cstdarg>
#include <cstdio>
#include <gtest/gtest.h>

namespace
{

struct TestEnded {
};

class CTest : public testing::Test
{
  public:
    explicit CTest(void (*function)()) : body(function)
    {
    }

    void TestBody() override
    {
        try {
            body();
        } catch (const TestEnded &) {
            return;
        }
    }

  private:
    void (*body)();
};

} // namespace

void test_register(const char *suite, const char *name, const char *file, int line, void (*body)())
{
    testing::RegisterTest(suite, name, nullptr, nullptr, file, line,
                          [body]() -> testing::Test * { return new CTest(body); });
}

void test_fail(const char *file, int line, const char *format, ...)
{
    char message[8192];
    va_list args;
    va_start(args, format);
    vsnprintf(message, sizeof message, format, args);
    va_end(args);
    ADD_FAILURE_AT(file, line) << message;
    throw TestEnded();
}
