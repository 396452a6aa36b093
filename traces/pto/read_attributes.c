/* Attributes and their dictionaries. */
#include "traces/pto/reader.h"

#include <inttypes.h>

/* After `#pto.pipe` or `#pto`: `<WORD>`, `<kind WORD>`, or anything else, which gives no word. */
static pto_word read_enumeration(pto_lexer *lexer)
{
    const char *start = lexer->at, *line_start = lexer->line_start;
    uint32_t line = lexer->line;
    pto_word word = {start, 0};
    pto_lex_expect(lexer, '<');
    while (pto_lex_peek(lexer).length)
        word = pto_lex_word(lexer, "a word");
    if (pto_lex_take(lexer, '>'))
        return word;
    lexer->at = start;
    lexer->line = line;
    lexer->line_start = line_start;
    pto_lex_skip_brackets(lexer);
    return (pto_word){start, 0};
}

pto_attribute pto_read_attribute_value(pto_reader *reader)
{
    pto_lexer *lexer = &reader->lexer;
    pto_attribute attribute = {.word = {lexer->at, 0}, .number.at = lexer->at};
    char first = *lexer->at;
    if (first == '"') {
        attribute.word = pto_lex_string(lexer);
    } else if (first == '@') {
        attribute.word = pto_lex_name(lexer, '@');
    } else if (first == '[' || first == '{') {
        pto_lex_skip_brackets(lexer);
    } else if (first == '#' || first == '<') {
        pto_word name = first == '#' ? pto_lex_name(lexer, '#') : attribute.word;
        const pto_binding *alias = pto_read_find(reader, name);
        if (*lexer->at == '<')
            attribute.word = read_enumeration(lexer);
        else if (alias)
            attribute = reader->attribute_aliases.items[alias->first];
        else
            PTO_READ_FAIL(reader, name.at, "attribute %.*s is not defined", PTO_WORD(name));
    } else if (first == '-' || (first >= '0' && first <= '9')) {
        attribute.is_number = true;
        attribute.number = pto_lex_number(lexer);
        if (pto_lex_take(lexer, ':'))
            pto_read_type(reader, PTO_WANT_NUMBER);
    } else {
        attribute.word =
            first == '!' ? pto_lex_name(lexer, '!') : pto_lex_word(lexer, "an attribute's value");
        attribute.number.integer = pto_word_is(attribute.word, "true");
        attribute.is_number = attribute.number.integer || pto_word_is(attribute.word, "false");
        if (*lexer->at == '<' || *lexer->at == '(')
            pto_lex_skip_brackets(lexer);
    }
    return attribute;
}

void pto_read_dictionary(pto_reader *reader)
{
    pto_lexer *lexer = &reader->lexer;
    if (*lexer->at != '{')
        return;
    PTO_READ_EACH(reader, '{', '}')
    {
        pto_word key =
            *lexer->at == '"' ? pto_lex_string(lexer) : pto_lex_word(lexer, "an attribute's name");
        pto_attribute attribute = {
            .word = {key.at, 0}, .is_number = true, .number = {.at = key.at, .integer = 1}};
        if (pto_lex_take(lexer, '='))
            attribute = pto_read_attribute_value(reader);
        attribute.key = key;
        PTO_READ_PUSH(reader, reader->attributes, attribute);
    }
}

bool pto_read_take(pto_reader *reader, const char *key, pto_attribute *attribute)
{
    for (size_t i = 0; i < reader->attributes.count; i++) {
        if (pto_word_is(reader->attributes.items[i].key, key)) {
            *attribute = reader->attributes.items[i];
            reader->attributes.items[i] = reader->attributes.items[--reader->attributes.count];
            return true;
        }
    }
    return false;
}

pto_attribute pto_read_needed(pto_reader *reader, const char *key)
{
    pto_attribute attribute;
    if (!pto_read_take(reader, key, &attribute))
        PTO_READ_FAIL(reader, reader->op.at, "%.*s needs the attribute '%s'", PTO_WORD(reader->op),
                      key);
    return attribute;
}

int64_t pto_read_in_range(pto_reader *reader, pto_attribute attribute, int64_t low, int64_t high)
{
    if (!attribute.is_number || attribute.number.is_real || attribute.number.integer < low ||
        attribute.number.integer > high)
        PTO_READ_FAIL(reader, attribute.key.at,
                      "%.*s must be an integer from %" PRId64 " to %" PRId64,
                      PTO_WORD(attribute.key), low, high);
    return attribute.number.integer;
}

int64_t pto_read_optional(pto_reader *reader, const char *key, int64_t low, int64_t high,
                          int64_t fallback)
{
    pto_attribute attribute;
    return pto_read_take(reader, key, &attribute) ? pto_read_in_range(reader, attribute, low, high)
                                                  : fallback;
}

/* A key with a dialect's prefix is a note for some tool, which others may drop. The rest choose
 * between ways to the same result. */
static bool is_harmless(pto_word key)
{
    return memchr(key.at, '.', key.length) || pto_word_is(key, "precisionType") ||
           pto_word_is(key, "isBinary") || pto_word_is(key, "operandSegmentSizes");
}

void pto_read_finish_attributes(pto_reader *reader)
{
    for (; reader->attributes.count; reader->attributes.count--) {
        pto_word key = reader->attributes.items[reader->attributes.count - 1].key;
        if (!is_harmless(key))
            PTO_READ_FAIL(reader, key.at,
                          "the attribute '%.*s' of %.*s is unknown, repeated or not supported",
                          PTO_WORD(key), PTO_WORD(reader->op));
    }
}

void pto_read_skip_location(pto_reader *reader)
{
    if (!pto_lex_take_word(&reader->lexer, "loc"))
        return;
    if (*reader->lexer.at != '(')
        pto_lex_unexpected(&reader->lexer, "'('");
    pto_lex_skip_brackets(&reader->lexer);
}
