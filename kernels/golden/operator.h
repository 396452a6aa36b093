/* The references for single operators, found by the kernel's name. */
#ifndef PTO_KERNELS_GOLDEN_OPERATOR_H
#define PTO_KERNELS_GOLDEN_OPERATOR_H

#include "kernels/golden/golden.h"

enum { PTO_GOLDEN_INPUTS = 6, PTO_GOLDEN_OUTPUTS = 3 };

typedef struct {
    const void *data; /* NULL in an output */
    pto_dtype dtype;
    int rank; /* 0 if the operator has no such operand */
    int64_t shape[PTO_MAX_RANK];
} pto_golden_array;

typedef enum { PTO_GOLDEN_REPLACE, PTO_GOLDEN_ADD, PTO_GOLDEN_MULTIPLY } pto_golden_update;

/* An operator's operands and settings. Each reads the settings that it needs. */
typedef struct {
    pto_golden_array in[PTO_GOLDEN_INPUTS], out[PTO_GOLDEN_OUTPUTS];
    int dim;                      /* from 0 */
    uint32_t axes;                /* a bit for each one that is reduced or run along */
    int order[PTO_MAX_RANK];      /* the input's axis for each of the output's */
    int64_t offset[PTO_MAX_RANK]; /* a corner, or a random stream's key and counter */
    double real[2];               /* such as eps, a slope, two bounds, or a start and a step */
    int64_t integer;              /* such as a diagonal, a rounding mode or a pto_golden_update */
} pto_golden_call;

/* `out` has an entry for each output. */
pto_status pto_golden_operator(const char *name, const pto_golden_call *call, int threads,
                               pto_expected *out, pto_error *error);

#endif
