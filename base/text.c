#include "base/text.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

static bool make_room(pto_text *text, size_t more_bytes)
{
    text->failed = text->failed || !PTO_RESERVE(text->chars, text->chars.count + more_bytes + 1);
    return !text->failed;
}

void pto_text_add(pto_text *text, const char *format, ...)
{
    size_t length = 64;
    while (make_room(text, length)) {
        size_t room = text->chars.capacity - text->chars.count;
        va_list args;
        va_start(args, format);
        length = (size_t)vsnprintf(text->chars.items + text->chars.count, room, format, args);
        va_end(args);
        if (length < room) {
            text->chars.count += length;
            return;
        }
    }
}

void pto_text_add_bytes(pto_text *text, const void *bytes, size_t count)
{
    if (count == 0 || !make_room(text, count))
        return;
    memcpy(text->chars.items + text->chars.count, bytes, count);
    text->chars.count += count;
    text->chars.items[text->chars.count] = '\0';
}

void pto_text_add_item(pto_text *text, const char *item)
{
    pto_text_add(text, "%s%s", text->chars.count ? ", " : "", item);
}

const char *pto_text_str(const pto_text *text)
{
    return text->chars.count ? text->chars.items : "";
}

void pto_text_clear(pto_text *text)
{
    text->chars.count = 0;
}

void pto_text_free(pto_text *text)
{
    free(text->chars.items);
    *text = (pto_text){0};
}

bool pto_parse_int(const char *string, int64_t *value)
{
    const char *digits = string + (*string == '-' || *string == '+');
    int base = strncasecmp(digits, "0x", 2) == 0 ? 16 : 10;
    char *end;
    errno = 0;
    *value = strtoll(string, &end, base);
    return end != string && *end == '\0' && errno == 0;
}

bool pto_parse_real(const char *string, double *value)
{
    char *end;
    *value = strtod(string, &end);
    return end != string && *end == '\0';
}

bool pto_parse_bool(const char *string, bool *value)
{
    static const char *const words[] = {"0", "1", "false", "true", "no", "yes", "off", "on"};
    for (size_t i = 0; i < PTO_COUNT_OF(words); i++) {
        if (strcasecmp(string, words[i]) == 0) {
            *value = i % 2;
            return true;
        }
    }
    return false;
}

pto_status pto_parse_choice(const char *what, const char *name, const char *const *choices,
                            int *index, pto_error *error)
{
    for (int i = 0; choices[i]; i++) {
        if (strcasecmp(name, choices[i]) == 0) {
            *index = i;
            return PTO_OK;
        }
    }
    pto_text list = {0};
    for (int i = 0; choices[i]; i++)
        pto_text_add_item(&list, choices[i]);
    pto_fail(error, PTO_BAD_INPUT, "unknown %s '%s'; the choices are %s", what, name,
             pto_text_str(&list));
    pto_text_free(&list);
    return PTO_BAD_INPUT;
}
