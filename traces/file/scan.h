/* Reading the words and numbers of one line of a text trace. After a failure, `at` is where the
 * fault begins. Only pto_scan_more and pto_scan_end skip blanks. */
#ifndef PTO_TRACES_FILE_SCAN_H
#define PTO_TRACES_FILE_SCAN_H

#include "base/text.h"
#include "isa/window.h"

typedef struct {
    const char *at;
    pto_error *error;
} pto_scan;

typedef char pto_word[PTO_NAME_BYTES];

static inline bool pto_scan_take(pto_scan *scan, char c)
{
    return *scan->at == c && ++scan->at;
}

/* Skips blanks and commas, and says whether more than a comment is left. */
bool pto_scan_more(pto_scan *scan);
/* Refuses anything but a comment. */
pto_status pto_scan_end(pto_scan *scan);
/* Refuses anything but a blank, a comma or the line's end. */
pto_status pto_scan_gap(pto_scan *scan);

/* Fails with "expected WHAT, but found ...". */
pto_status pto_scan_expected(pto_scan *scan, const char *what);
pto_status pto_scan_fail(pto_scan *scan, const char *where, const char *format, ...)
    PTO_PRINTF(3, 4);

/* Letters, digits, `_` and `.`. Empty if there are none. */
pto_status pto_scan_name(pto_scan *scan, pto_word name);
/* Takes `word`, in any letter case, if it is next and whole. */
bool pto_scan_keyword(pto_scan *scan, const char *word);
/* Takes "KEY=", where the key is one of `keys`. */
pto_status pto_scan_key(pto_scan *scan, const char *const *keys, int *index);
/* Up to a blank; or in double quotes, with \xNN for a byte. */
pto_status pto_scan_string(pto_scan *scan, char *string, size_t capacity);
pto_status pto_scan_choice(pto_scan *scan, const char *what, const char *const *choices,
                           int *index);
pto_status pto_scan_dtype(pto_scan *scan, pto_dtype *dtype);

/* Decimal, or hexadecimal after 0x. */
pto_status pto_scan_integer(pto_scan *scan, const char *what, int64_t low, int64_t high,
                            int64_t *value);
/* Decimal only, for shapes, in which 0x8 is no rows of eight columns. */
pto_status pto_scan_extent(pto_scan *scan, int64_t low, int64_t high, int64_t *value);
/* Any integer that fits 64 bits, signed or not. */
pto_status pto_scan_bits(pto_scan *scan, const char *what, uint64_t *bits);
pto_status pto_scan_real(pto_scan *scan, const char *what, double *value);
/* A value of a dtype, as its bits. */
pto_status pto_scan_element(pto_scan *scan, pto_dtype dtype, uint64_t *bits);

/* A digit's value, or -1. */
int pto_hex_digit(char c);
/* Whether pto_scan_name reads all of a string, and nothing could take it for a number. */
bool pto_is_plain_name(const char *string);
/* Appends what pto_scan_string reads back. */
void pto_print_string(pto_text *text, const char *string);

#endif
