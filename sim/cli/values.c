/* Reads the values of options that several commands take. */
#include "sim/cli/cli.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

pto_status cli_integer(const char *option, const char *text, int64_t low, int64_t high,
                       int64_t fallback, int64_t *value, pto_error *error)
{
    *value = fallback;
    if (text && (!pto_parse_int(text, value) || *value < low || *value > high))
        return pto_fail(error, PTO_BAD_INPUT,
                        "--%s must be a whole number from %" PRId64 " to %" PRId64 ", not '%s'",
                        option + strspn(option, "-"), low, high, text);
    return PTO_OK;
}

pto_status cli_split(const char *option, const char *pair, char name[static PTO_NAME_BYTES],
                     const char **value, pto_error *error)
{
    size_t length = strcspn(pair, "=");
    if (length == 0 || length >= PTO_NAME_BYTES || !pair[length] || !pair[length + 1])
        return pto_fail(error, PTO_BAD_INPUT, "--%s takes NAME=VALUE, not '%s'",
                        option + strspn(option, "-"), pair);
    snprintf(name, PTO_NAME_BYTES, "%.*s", (int)length, pair);
    *value = pair + length + 1;
    return PTO_OK;
}

pto_status cli_change_chip(const cli_options *options, pto_chip *chip, pto_error *error)
{
    return pto_chip_apply(chip, options->set.items, options->set.count, error);
}

pto_status cli_load_chip(const cli_options *options, pto_chip *chip, pto_error *error)
{
    PTO_TRY(pto_chip_load(options->chip ? options->chip : pto_chip_names[0], chip, error));
    return cli_change_chip(options, chip, error);
}
