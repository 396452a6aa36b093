/* The tokens of a .pto file. There is no token stream, since what a character begins depends on
 * where it stands (`16x64xf32`): the reader asks for what it expects. After each call the lexer
 * rests on the next token. A call that fails does not return, but jumps to `failure`. */
#ifndef PTO_TRACES_PTO_LEXER_H
#define PTO_TRACES_PTO_LEXER_H

#include "base/error.h"
#include "base/util.h"

#include <setjmp.h>
#include <string.h>

typedef struct {
    const char *at;
    size_t length;
} pto_word;

/* For "%.*s". */
#define PTO_WORD(word) (int)PTO_MIN((word).length, 100), (word).at

typedef struct {
    const char *file, *text, *end; /* *end is a zero byte */
    const char *at, *line_start;
    uint32_t line;
    pto_error *error;
    jmp_buf failure;
} pto_lexer;

typedef struct {
    const char *at;
    bool is_real, is_hex;
    int64_t integer; /* the low 64 bits */
    double real;
} pto_number;

void pto_lex_start(pto_lexer *lexer, const char *file, const char *text, size_t bytes,
                   pto_error *error);
/* Moves to `at`, and on past white space and comments. */
void pto_lex_resume(pto_lexer *lexer, const char *at);

/* Reports bad input at the line and column of `at`. */
_Noreturn void pto_lex_fail(pto_lexer *lexer, const char *at, const char *format, ...)
    PTO_PRINTF(3, 4);
_Noreturn void pto_lex_unexpected(pto_lexer *lexer, const char *wanted);
void pto_lex_require_memory(pto_lexer *lexer, bool granted);

static inline bool pto_word_is(pto_word word, const char *text)
{
    return word.length == strlen(text) && memcmp(word.at, text, word.length) == 0;
}

/* Takes the next token if it is this punctuation. */
static inline bool pto_lex_take(pto_lexer *lexer, char mark)
{
    if (*lexer->at != mark)
        return false;
    pto_lex_resume(lexer, lexer->at + 1);
    return true;
}

void pto_lex_expect(pto_lexer *lexer, char mark);
/* The same for a bare word, or for `->`. */
bool pto_lex_take_word(pto_lexer *lexer, const char *word);
void pto_lex_expect_word(pto_lexer *lexer, const char *word);
/* Takes `key =` if the next word is `key`. */
bool pto_lex_take_key(pto_lexer *lexer, const char *key);
void pto_lex_expect_key(pto_lexer *lexer, const char *key);

/* The bare word that comes next, which may be empty, without taking it. */
pto_word pto_lex_peek(const pto_lexer *lexer);
pto_word pto_lex_word(pto_lexer *lexer, const char *wanted);
/* A name with its first character, one of % @ ! and #. */
pto_word pto_lex_name(pto_lexer *lexer, char sigil);
/* What stands between the quotes, with escapes left as they are. */
pto_word pto_lex_string(pto_lexer *lexer);
pto_number pto_lex_number(pto_lexer *lexer);
int64_t pto_lex_integer(pto_lexer *lexer, const char *what, int64_t low, int64_t high);
/* A decimal number or `?`, which gives -1. Stops right after it, even inside a word. */
int64_t pto_lex_extent(pto_lexer *lexer, int64_t limit);
/* Skips from an opening bracket to its partner. */
void pto_lex_skip_brackets(pto_lexer *lexer);

/* The position of `word` in a list that ends with NULL, in any letter case; or a failure. */
int pto_lex_choice(pto_lexer *lexer, const char *what, pto_word word, const char *const *choices);

#endif
