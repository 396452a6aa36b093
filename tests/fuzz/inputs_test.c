/* The fuzzers' starting inputs, and what they have found. A file whose name begins with "bad" must
 * be refused, and any other accepted. */
#include "base/file.h"
#include "tests/fuzz/targets.h"
#include "tests/support/test.h"

#include <glob.h>
#include <limits.h>

TEST(fuzz, kept_inputs_are_accepted_or_refused_as_named)
{
    for (const fuzz_target *target = fuzz_targets; target->name; target++) {
        char pattern[PATH_MAX];
        snprintf(pattern, sizeof pattern, "%s/tests/fuzz/inputs/%s/*", TEST_SOURCE_DIR,
                 target->name);
        glob_t found;
        CHECK_THAT(glob(pattern, 0, NULL, &found) == 0, "nothing matches %s", pattern);
        for (size_t i = 0; i < found.gl_pathc; i++) {
            const char *path = found.gl_pathv[i];
            pto_text text = {0};
            pto_error error = {0};
            CHECK_OK(pto_read_file(path, 1 << 20, &text, &error));
            pto_status status = target->read(pto_text_str(&text), text.chars.count, &error);
            bool bad = strncmp(strrchr(path, '/'), "/bad", strlen("/bad")) == 0;
            CHECK_THAT(status == (bad ? PTO_BAD_INPUT : PTO_OK), "%s: %s", path,
                       status == PTO_OK ? "it is accepted" : error.message);
            pto_text_free(&text);
        }
        globfree(&found);
    }
}
