/* The parameters of a chip file. */
#ifndef PTO_MODELS_CHIP_PARAMS_H
#define PTO_MODELS_CHIP_PARAMS_H

#include "models/chip.h"

typedef enum { PTO_VALUE_REAL, PTO_VALUE_WHOLE, PTO_VALUE_POWER_OF_TWO } pto_value_kind;

/* How a value is known. In a chip file it is the first word of the comment beside the value. */
typedef enum {
    PTO_ORIGIN_UNSET,
    PTO_ORIGIN_DOCUMENTED,
    PTO_ORIGIN_MEASURED,
    PTO_ORIGIN_FITTED,
    PTO_ORIGIN_ASSUMED
} pto_origin;

typedef struct {
    const char *path;
    size_t offset; /* in pto_chip: a double if real, else an int64_t */
    pto_value_kind kind;
    double low, high;
    const char *summary;
} pto_chip_param;

/* In file order, so that paths with one prefix are adjacent. Ends with a NULL path. */
extern const pto_chip_param pto_chip_params[];

/* pto_chip_set, saying how the value is known. */
pto_status pto_chip_set_from(pto_chip *chip, const char *path, const char *value, pto_origin origin,
                             pto_error *error);

double pto_chip_value(const pto_chip *chip, const pto_chip_param *param);

#endif
