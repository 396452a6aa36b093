/* Predicted against measured times, for a table of kernels or of machine instructions. */
#ifndef PTO_SIM_VALIDATE_VALIDATE_H
#define PTO_SIM_VALIDATE_VALIDATE_H

#include "base/csv.h"

typedef struct {
    const char *path;
    const char *chip;            /* in place of every row's own; or NULL */
    const char *const *settings; /* PATH=VALUE, for every row's chip */
    size_t setting_count;
    int threads;
} pto_validate_spec;

typedef struct {
    size_t line;
    const char *id, *family, *tiling, *name, *detail;
    double measured, predicted;
    /* PTO_FAULT for a row that cannot be simulated, such as an instruction that no tile expresses.
     */
    pto_status status;
    char *reason;
} pto_validated_row;

/* Absolute relative errors, as fractions. */
typedef struct {
    char name[64];
    size_t rows;
    double median_error, p90_error;
} pto_error_group;

typedef struct {
    const char *unit; /* "time_us" or "cycles" */
    PTO_ARRAY(pto_validated_row) rows;
    PTO_ARRAY(pto_error_group) groups; /* each family, then each tiling, then all */
    pto_csv table;                     /* holds the rows' strings */
} pto_validation;

/* A row that is bad input is an error with its line. Free `validation` whatever the status. */
pto_status pto_validate(const pto_validate_spec *spec, pto_validation *validation,
                        pto_error *error);
void pto_validation_free(pto_validation *validation);

#endif
