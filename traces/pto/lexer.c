#include "traces/pto/lexer.h"

#include <inttypes.h>
#include <locale.h>
#include <stdio.h>
#include <stdlib.h>
#include <strings.h>

static bool is_digit(char c)
{
    return c >= '0' && c <= '9';
}

static bool starts_word(char c)
{
    return ((c | 0x20) >= 'a' && (c | 0x20) <= 'z') || c == '_';
}

static bool continues_word(char c)
{
    return starts_word(c) || is_digit(c) || c == '.' || c == '$';
}

void pto_lex_start(pto_lexer *lexer, const char *file, const char *text, size_t bytes,
                   pto_error *error)
{
    lexer->file = file;
    lexer->end = text + bytes;
    if (strncmp(text, "\xef\xbb\xbf", 3) == 0)
        text += 3;
    lexer->text = lexer->line_start = text;
    lexer->line = 1;
    lexer->error = error;
    pto_lex_resume(lexer, text);
}

static bool ends_line(const char *at)
{
    return *at == '\n' || (*at == '\r' && at[1] != '\n');
}

void pto_lex_resume(pto_lexer *lexer, const char *at)
{
    for (;; at++) {
        if (*at > '/')
            break;
        if (*at == ' ')
            continue;
        if (at[0] == '/' && at[1] == '/') {
            at += strcspn(at, "\r\n") - 1;
        } else if (ends_line(at)) {
            lexer->line++;
            lexer->line_start = at + 1;
        } else if (*at < '\t' || *at > '\r') {
            break;
        }
    }
    lexer->at = at;
}

void pto_lex_fail(pto_lexer *lexer, const char *at, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    pto_vfail(lexer->error, PTO_BAD_INPUT, format, args);
    va_end(args);
    size_t line = 1;
    const char *line_start = lexer->text;
    for (const char *c = lexer->text; c < at; c++)
        if (ends_line(c))
            line++, line_start = c + 1;
    pto_error_context(lexer->error, "%s:%zu:%td", lexer->file, line, at - line_start + 1);
    longjmp(lexer->failure, 1);
}

void pto_lex_unexpected(pto_lexer *lexer, const char *wanted)
{
    const char *at = lexer->at;
    if (at == lexer->end)
        pto_lex_fail(lexer, at, "expected %s, but the file ends", wanted);
    if (*at < ' ' || *at > '~')
        pto_lex_fail(lexer, at,
                     "expected %s, but found byte 0x%02x; a .pto file is UTF-8 text, with only "
                     "ASCII outside comments and strings",
                     wanted, (unsigned char)*at);
    pto_word found = {at, 1};
    while ((continues_word(*at) || strchr("%@!#", *at)) && continues_word(at[found.length]))
        found.length++;
    pto_lex_fail(lexer, at, "expected %s, but found '%.*s'", wanted, PTO_WORD(found));
}

void pto_lex_require_memory(pto_lexer *lexer, bool granted)
{
    if (granted)
        return;
    pto_out_of_memory(lexer->error);
    longjmp(lexer->failure, 1);
}

void pto_lex_expect(pto_lexer *lexer, char mark)
{
    if (!pto_lex_take(lexer, mark))
        pto_lex_unexpected(lexer, (const char[]){'\'', mark, '\'', '\0'});
}

bool pto_lex_take_word(pto_lexer *lexer, const char *word)
{
    const char *at = lexer->at;
    for (; *word; at++, word++)
        if (*at != *word)
            return false;
    if (at[-1] != '>' && continues_word(*at))
        return false;
    pto_lex_resume(lexer, at);
    return true;
}

void pto_lex_expect_word(pto_lexer *lexer, const char *word)
{
    if (pto_lex_take_word(lexer, word))
        return;
    char quoted[64];
    snprintf(quoted, sizeof quoted, "'%s'", word);
    pto_lex_unexpected(lexer, quoted);
}

bool pto_lex_take_key(pto_lexer *lexer, const char *key)
{
    if (!pto_lex_take_word(lexer, key))
        return false;
    pto_lex_expect(lexer, '=');
    return true;
}

void pto_lex_expect_key(pto_lexer *lexer, const char *key)
{
    pto_lex_expect_word(lexer, key);
    pto_lex_expect(lexer, '=');
}

pto_word pto_lex_peek(const pto_lexer *lexer)
{
    pto_word word = {lexer->at, 0};
    if (starts_word(*word.at))
        while (continues_word(word.at[word.length]))
            word.length++;
    return word;
}

pto_word pto_lex_word(pto_lexer *lexer, const char *wanted)
{
    pto_word word = pto_lex_peek(lexer);
    if (!word.length)
        pto_lex_unexpected(lexer, wanted);
    pto_lex_resume(lexer, word.at + word.length);
    return word;
}

pto_word pto_lex_name(pto_lexer *lexer, char sigil)
{
    const char *start = lexer->at, *at = start + 1;
    if (*start == sigil)
        while (continues_word(*at) || (sigil == '%' && *at == '-' && at[1] != '>'))
            at++;
    if (at == start + 1)
        pto_lex_unexpected(lexer, sigil == '%'   ? "a value such as %x"
                                  : sigil == '@' ? "a function such as @f"
                                  : sigil == '!' ? "a type"
                                                 : "an attribute");
    pto_lex_resume(lexer, at);
    return (pto_word){start, (size_t)(at - start)};
}

pto_word pto_lex_string(pto_lexer *lexer)
{
    if (*lexer->at != '"')
        pto_lex_unexpected(lexer, "a string");
    const char *start = lexer->at + 1, *at = start;
    for (; *at != '"'; at++) {
        at += *at == '\\';
        if (*at == '\0' || *at == '\n' || *at == '\r')
            pto_lex_fail(lexer, lexer->at, "the string does not end on its line");
    }
    pto_lex_resume(lexer, at + 1);
    return (pto_word){start, (size_t)(at - start)};
}

static int digit_value(char c, int base)
{
    if (is_digit(c))
        return c - '0';
    return base == 16 && (c | 0x20) >= 'a' && (c | 0x20) <= 'f' ? (c | 0x20) - 'a' + 10 : -1;
}

/* The host program's locale may write the point as a comma. */
static double read_real(pto_lexer *lexer, const char **end)
{
    locale_t plain = newlocale(LC_ALL_MASK, "C", (locale_t)0);
    pto_lex_require_memory(lexer, plain != (locale_t)0);
    double value = strtod_l(lexer->at, (char **)end, plain);
    freelocale(plain);
    return value;
}

pto_number pto_lex_number(pto_lexer *lexer)
{
    pto_number number = {.at = lexer->at};
    bool negative = *number.at == '-', overflows = false;
    const char *at = number.at + negative;
    if (!is_digit(*at))
        pto_lex_unexpected(lexer, "a number");
    number.is_hex = at[0] == '0' && at[1] == 'x' && digit_value(at[2], 16) >= 0;
    int base = number.is_hex ? 16 : 10;
    uint64_t magnitude = 0;
    for (at += 2 * number.is_hex; digit_value(*at, base) >= 0; at++)
        overflows |=
            __builtin_mul_overflow(magnitude, (uint64_t)base, &magnitude) ||
            __builtin_add_overflow(magnitude, (uint64_t)digit_value(*at, base), &magnitude);
    number.is_real = !number.is_hex && (*at == '.' || (*at | 0x20) == 'e');
    if (number.is_real) {
        number.real = read_real(lexer, &at);
    } else if (overflows || (negative && magnitude > (uint64_t)INT64_MAX + 1)) {
        pto_lex_fail(lexer, number.at, "the integer does not fit in 64 bits");
    } else {
        number.integer = (int64_t)(negative ? -magnitude : magnitude);
        number.real = negative ? -(double)magnitude : (double)magnitude;
    }
    pto_lex_resume(lexer, at);
    return number;
}

int64_t pto_lex_integer(pto_lexer *lexer, const char *what, int64_t low, int64_t high)
{
    pto_number number = pto_lex_number(lexer);
    if (number.is_real || number.integer < low || number.integer > high)
        pto_lex_fail(lexer, number.at, "%s must be an integer from %" PRId64 " to %" PRId64, what,
                     low, high);
    return number.integer;
}

int64_t pto_lex_extent(pto_lexer *lexer, int64_t limit)
{
    if (pto_lex_take(lexer, '?'))
        return -1;
    const char *at = lexer->at;
    if (!is_digit(*at))
        pto_lex_unexpected(lexer, "a size or '?'");
    int64_t extent = 0;
    for (; is_digit(*at); at++)
        if ((extent = extent * 10 + (*at - '0')) > limit)
            pto_lex_fail(lexer, lexer->at, "the size is above the limit of %" PRId64, limit);
    pto_lex_resume(lexer, at);
    return extent;
}

void pto_lex_skip_brackets(pto_lexer *lexer)
{
    const char *start = lexer->at;
    size_t depth = 0;
    do {
        char c = *lexer->at;
        if (c == '\0')
            pto_lex_fail(lexer, start, "this '%c' is never closed", *start);
        if (c == '"') {
            pto_lex_string(lexer);
        } else if (!pto_lex_take_word(lexer, "->")) {
            depth += strchr("([{<", c) != NULL;
            depth -= strchr(")]}>", c) != NULL;
            pto_lex_resume(lexer, lexer->at + 1);
        }
    } while (depth > 0);
}

int pto_lex_choice(pto_lexer *lexer, const char *what, pto_word word, const char *const *choices)
{
    for (int i = 0; choices[i]; i++)
        if (word.length && (choices[i][0] | 0x20) == (word.at[0] | 0x20) &&
            strncasecmp(choices[i], word.at, word.length) == 0 && choices[i][word.length] == '\0')
            return i;
    char list[512] = "";
    for (size_t i = 0, used = 0; choices[i] && used < sizeof list; i++)
        used +=
            (size_t)snprintf(list + used, sizeof list - used, "%s%s", i ? ", " : "", choices[i]);
    pto_lex_fail(lexer, word.at, "unknown %s '%.*s'; the choices are %s", what, PTO_WORD(word),
                 list);
}
