/* Building strings, and reading numbers and names as users type them. */
#ifndef PTO_BASE_TEXT_H
#define PTO_BASE_TEXT_H

#include "base/error.h"
#include "base/util.h"

/* A growable string; all zeros is empty. Running out of memory sets `failed` and drops the rest. */
typedef struct {
    PTO_ARRAY(char) chars;
    bool failed;
} pto_text;

void pto_text_add(pto_text *text, const char *format, ...) PTO_PRINTF(2, 3);
void pto_text_add_bytes(pto_text *text, const void *bytes, size_t count);
/* Adds `item`, after ", " unless the text is empty. */
void pto_text_add_item(pto_text *text, const char *item);
const char *pto_text_str(const pto_text *text);
void pto_text_clear(pto_text *text);
void pto_text_free(pto_text *text);

/* Each accepts the whole string or nothing. Integers are decimal, or hexadecimal after 0x. */
bool pto_parse_int(const char *string, int64_t *value);
bool pto_parse_real(const char *string, double *value);
bool pto_parse_bool(const char *string, bool *value);

/* Finds `name`, in any letter case, in a list that ends with NULL. The error lists the choices. */
pto_status pto_parse_choice(const char *what, const char *name, const char *const *choices,
                            int *index, pto_error *error);

#endif
