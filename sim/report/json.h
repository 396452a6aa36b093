/* A run's result as JSON. */
#ifndef PTO_SIM_REPORT_JSON_H
#define PTO_SIM_REPORT_JSON_H

#include "models/chip.h"
#include "sim/result.h"

/* One object, from malloc; NULL when memory runs out. */
char *pto_result_json(const char *title, const pto_chip *chip, const pto_result *result);

/* A new jansson string. File names need not be UTF-8; one that is not gets ? for its high bytes. */
struct json_t *pto_json_text(const char *text);

#endif
