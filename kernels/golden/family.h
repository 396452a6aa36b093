/* What the families of operator references share. */
#ifndef PTO_KERNELS_GOLDEN_FAMILY_H
#define PTO_KERNELS_GOLDEN_FAMILY_H

#include "kernels/golden/operator.h"

/* The elements that are decoded at a time. */
enum { PTO_GOLDEN_STRIP = 1024 };

typedef union {
    double real[PTO_GOLDEN_STRIP];
    int64_t integer[PTO_GOLDEN_STRIP];
} pto_golden_strip;

typedef struct {
    const char *name;
    const pto_golden_call *call;
    int threads;
    pto_expected *out;
    pto_error *error;
} pto_golden_request;

/* Each returns false, and does nothing, if the operator is not one of its own. */
bool pto_golden_elementwise(const pto_golden_request *request, pto_status *status);
bool pto_golden_lines(const pto_golden_request *request, pto_status *status);
bool pto_golden_movement(const pto_golden_request *request, pto_status *status);

/* Operators that belong to no family. */
pto_status pto_golden_uniform(const pto_golden_request *request);
pto_status pto_golden_normal(const pto_golden_request *request);
pto_status pto_golden_online_softmax(const pto_golden_request *request);
pto_status pto_golden_online_softmax_update(const pto_golden_request *request);
pto_status pto_golden_quant_mx(const pto_golden_request *request);

static inline int64_t pto_golden_count(const pto_golden_array *array)
{
    int64_t count = 1;
    for (int axis = 0; axis < array->rank; axis++)
        count *= array->shape[axis];
    return count;
}

/* The coordinates of an element, from its row-major number, and back. */
static inline void pto_golden_locate(const pto_golden_array *array, int64_t number, int64_t *at)
{
    for (int axis = array->rank - 1; axis >= 0; number /= array->shape[axis--])
        at[axis] = number % array->shape[axis];
}

/* An axis of extent 1 broadcasts. */
static inline int64_t pto_golden_number(const pto_golden_array *array, const int64_t *at)
{
    int64_t number = 0;
    for (int axis = 0; axis < array->rank; axis++)
        number = number * array->shape[axis] + (array->shape[axis] > 1 ? at[axis] : 0);
    return number;
}

/* Allocates the result for an output, in a plain C type that holds its values, with no tolerance
 * if `exact` and otherwise one unit in the last place. */
pto_status pto_golden_result(const pto_golden_array *array, bool exact, pto_expected *out,
                             pto_error *error);
/* Stores values of `dtype` at `first`, `first + step` and so on. Integers keep their low bits. */
void pto_golden_put(pto_expected *out, pto_dtype dtype, int64_t first, int64_t step, int64_t count,
                    const double *values);
void pto_golden_put_integers(pto_expected *out, pto_dtype dtype, int64_t first, int64_t count,
                             const int64_t *values);

#endif
