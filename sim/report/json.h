/* A run's result as JSON. */
#ifndef PTO_SIM_REPORT_JSON_H
#define PTO_SIM_REPORT_JSON_H

#include "models/chip.h"
#include "sim/result.h"

/* One object, from malloc; NULL when memory runs out. */
char *pto_result_json(const char *title, const pto_chip *chip, const pto_result *result);

/* A new jansson string. File names need not be UTF-8; one that is not gets ? for its high bytes. */
struct json_t *pto_json_text(const char *text);
struct json_t *pto_result_object(const char *title, const pto_chip *chip, const pto_result *result);

/* These two take the item, and give up the container if anything has failed. */
struct json_t *pto_json_append(struct json_t *array, struct json_t *item);
struct json_t *pto_json_set(struct json_t *object, const char *key, struct json_t *item);

/* Takes a value, and gives it as text, from malloc, that is safe inside an HTML script element too.
 * NULL if the value is, or when memory runs out. */
char *pto_json_inline(struct json_t *value);

#endif
