#include "traces/file/scan.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

static bool is_digit(char c)
{
    return c >= '0' && c <= '9';
}

static bool is_name_char(char c)
{
    return is_digit(c) || ((c | 0x20) >= 'a' && (c | 0x20) <= 'z') || c == '_' || c == '.';
}

/* As pasted from a web page. */
static bool is_no_break_space(const char *at)
{
    return at[0] == '\xc2' && at[1] == '\xa0';
}

static bool is_gap(const char *at)
{
    return *at == ' ' || *at == '\t' || *at == ',' || *at == '#' || *at == '\0' ||
           is_no_break_space(at);
}

int pto_hex_digit(char c)
{
    if (is_digit(c))
        return c - '0';
    return (c | 0x20) >= 'a' && (c | 0x20) <= 'f' ? (c | 0x20) - 'a' + 10 : -1;
}

bool pto_scan_more(pto_scan *scan)
{
    for (;; scan->at++) {
        if (is_no_break_space(scan->at))
            scan->at++;
        else if (*scan->at != ' ' && *scan->at != '\t' && *scan->at != ',')
            return *scan->at && *scan->at != '#';
    }
}

pto_status pto_scan_end(pto_scan *scan)
{
    return pto_scan_more(scan) ? pto_scan_expected(scan, "the end of the line") : PTO_OK;
}

pto_status pto_scan_gap(pto_scan *scan)
{
    return is_gap(scan->at) ? PTO_OK : pto_scan_expected(scan, "a space");
}

pto_status pto_scan_fail(pto_scan *scan, const char *where, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    pto_vfail(scan->error, PTO_BAD_INPUT, format, args);
    va_end(args);
    scan->at = where;
    return PTO_BAD_INPUT;
}

pto_status pto_scan_expected(pto_scan *scan, const char *what)
{
    const char *at = scan->at;
    int length = 0;
    while (length < 40 && at[length] > ' ' && at[length] < 0x7f)
        length++;
    if (length > 0 && *at != '#')
        return pto_scan_fail(scan, at, "expected %s, but found '%.*s'", what, length, at);
    if (is_gap(at))
        return pto_scan_fail(scan, at, "expected %s here", what);
    return pto_scan_fail(scan, at, "expected %s, but found the byte 0x%02x", what, (uint8_t)*at);
}

static pto_status take_word(pto_scan *scan, bool with_hyphens, pto_word word)
{
    size_t length = 0;
    for (; is_name_char(scan->at[length]) || (with_hyphens && scan->at[length] == '-'); length++) {
        if (length == sizeof(pto_word) - 1)
            return pto_scan_fail(scan, scan->at, "a name can have at most %zu characters", length);
        word[length] = scan->at[length];
    }
    word[length] = '\0';
    scan->at += length;
    return PTO_OK;
}

pto_status pto_scan_name(pto_scan *scan, pto_word name)
{
    return take_word(scan, false, name);
}

bool pto_scan_keyword(pto_scan *scan, const char *word)
{
    size_t length = strlen(word);
    if (strncasecmp(scan->at, word, length) != 0 || is_name_char(scan->at[length]))
        return false;
    scan->at += length;
    return true;
}

pto_status pto_scan_choice(pto_scan *scan, const char *what, const char *const *choices, int *index)
{
    const char *start = scan->at;
    pto_word word;
    PTO_TRY(take_word(scan, true, word));
    if (pto_parse_choice(what, word, choices, index, scan->error) == PTO_OK)
        return PTO_OK;
    scan->at = start;
    return PTO_BAD_INPUT;
}

pto_status pto_scan_key(pto_scan *scan, const char *const *keys, int *index)
{
    if (!is_name_char(*scan->at))
        return pto_scan_expected(scan, "KEY=VALUE");
    PTO_TRY(pto_scan_choice(scan, "key", keys, index));
    pto_scan_more(scan);
    if (!pto_scan_take(scan, '='))
        return pto_scan_expected(scan, "'='");
    pto_scan_more(scan);
    return PTO_OK;
}

pto_status pto_scan_string(pto_scan *scan, char *string, size_t capacity)
{
    const char *start = scan->at;
    bool quoted = pto_scan_take(scan, '"');
    size_t length = 0;
    while (quoted ? *scan->at && *scan->at != '"' : !is_gap(scan->at)) {
        if (length == capacity - 1)
            return pto_scan_fail(scan, start, "this can have at most %zu bytes", length);
        const char *at = scan->at;
        bool escaped = quoted && at[0] == '\\' && at[1] == 'x' && pto_hex_digit(at[2]) >= 0 &&
                       pto_hex_digit(at[3]) >= 0;
        string[length++] = escaped ? (char)(pto_hex_digit(at[2]) * 16 + pto_hex_digit(at[3])) : *at;
        scan->at += escaped ? 4 : 1;
    }
    string[length] = '\0';
    if (quoted && !pto_scan_take(scan, '"'))
        return pto_scan_fail(scan, start, "this quote is not closed");
    return scan->at > start ? PTO_OK : pto_scan_expected(scan, "a name");
}

pto_status pto_scan_dtype(pto_scan *scan, pto_dtype *dtype)
{
    const char *start = scan->at;
    pto_word name;
    PTO_TRY(pto_scan_name(scan, name));
    if (pto_dtype_parse(name, dtype, scan->error) == PTO_OK)
        return PTO_OK;
    scan->at = start;
    return PTO_BAD_INPUT;
}

static pto_status scan_wide(pto_scan *scan, const char *what, bool may_be_hex, __int128 low,
                            __int128 high, __int128 *value)
{
    const char *start = scan->at, *at = start + (*start == '-' || *start == '+');
    int base = may_be_hex && at[0] == '0' && (at[1] | 0x20) == 'x' ? 16 : 10, digit;
    at += base == 16 ? 2 : 0;
    const char *digits = at;
    for (*value = 0; (digit = pto_hex_digit(*at)) >= 0 && digit < base; at++)
        if (*value <= UINT64_MAX)
            *value = *value * base + digit;
    if (at == digits || (may_be_hex && is_name_char(*at))) {
        char wanted[96];
        snprintf(wanted, sizeof wanted, "a whole number for %s", what);
        return pto_scan_expected(scan, wanted);
    }
    *value = *start == '-' ? -*value : *value;
    if (*value < low || *value > high)
        return pto_scan_fail(scan, start, "%s must be from %" PRId64 " to %" PRIu64, what,
                             (int64_t)low, (uint64_t)high);
    scan->at = at;
    return PTO_OK;
}

pto_status pto_scan_integer(pto_scan *scan, const char *what, int64_t low, int64_t high,
                            int64_t *value)
{
    __int128 wide;
    PTO_TRY(scan_wide(scan, what, true, low, high, &wide));
    *value = (int64_t)wide;
    return PTO_OK;
}

pto_status pto_scan_extent(pto_scan *scan, int64_t low, int64_t high, int64_t *value)
{
    __int128 wide;
    PTO_TRY(scan_wide(scan, "an extent", false, low, high, &wide));
    *value = (int64_t)wide;
    return PTO_OK;
}

pto_status pto_scan_bits(pto_scan *scan, const char *what, uint64_t *bits)
{
    __int128 wide;
    PTO_TRY(scan_wide(scan, what, true, INT64_MIN, UINT64_MAX, &wide));
    *bits = (uint64_t)wide;
    return PTO_OK;
}

pto_status pto_scan_real(pto_scan *scan, const char *what, double *value)
{
    char *end;
    *value = strtod(scan->at, &end);
    if (end == scan->at || is_name_char(*end)) {
        char wanted[96];
        snprintf(wanted, sizeof wanted, "a number for %s", what);
        return pto_scan_expected(scan, wanted);
    }
    scan->at = end;
    return PTO_OK;
}

pto_status pto_scan_element(pto_scan *scan, pto_dtype dtype, uint64_t *bits)
{
    const char *name = pto_dtype_name(dtype);
    if (!(PTO_DTYPES_ENCODED & PTO_BIT(dtype)))
        return pto_scan_fail(scan, scan->at, "%s has no published encoding; give it in hex", name);
    if (pto_dtype_is_float(dtype)) {
        double real;
        PTO_TRY(pto_scan_real(scan, name, &real));
        *bits = pto_encode(dtype, real, PTO_ROUND_RINT, false);
        return pto_scan_gap(scan);
    }
    __int128 values = (__int128)1 << (dtype == PTO_BOOL ? 1 : pto_dtype_bits(dtype)), value;
    __int128 low = pto_dtypes[dtype].dtype_class == PTO_CLASS_SIGNED ? -values / 2 : 0;
    PTO_TRY(scan_wide(scan, name, true, low, low + values - 1, &value));
    *bits = (uint64_t)(value & (values - 1));
    return pto_scan_gap(scan);
}

bool pto_is_plain_name(const char *string)
{
    const char *end = string;
    while (is_name_char(*end))
        end++;
    return end > string && !*end && !is_digit(*string) && *string != '.';
}

void pto_print_string(pto_text *text, const char *string)
{
    if (pto_is_plain_name(string)) {
        pto_text_add(text, "%s", string);
        return;
    }
    pto_text_add(text, "\"");
    for (; *string; string++) {
        uint8_t c = (uint8_t)*string;
        if (c < ' ' || c == 0x7f || c == '"' || c == '\\')
            pto_text_add(text, "\\x%02x", c);
        else
            pto_text_add_bytes(text, string, 1);
    }
    pto_text_add(text, "\"");
}
