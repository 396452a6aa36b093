/* Seeded cases for one operator. Operands are ragged views of larger tensors, and results land on
 * a background that their padding must leave alone. */
#ifndef PTO_TESTS_CASES_H
#define PTO_TESTS_CASES_H

#include "tests/support/recording.h"

/* The valid part of a tensor. */
typedef struct {
    int rank;
    int64_t shape[PTO_MAX_RANK];
    double *data;
} test_array;

typedef struct {
    uint64_t seed, random;
    pto_recording *r;
    pto_chip chip;
    test_launch launch;
    int parameters;
    int64_t
        margin[PTO_MAX_RANK]; /* by how much the next operands' shapes exceed their valid ones */
    test_array expected[8];   /* by parameter, where `data` is set */
    double tolerance;
    PTO_ARRAY(void *) owned;
} test_case;

/* Runs `body` for each seed, on several chips and tilings, and compares what it expects. */
void test_cases(uint64_t count, void (*body)(test_case *c));

int64_t case_draw(test_case *c, int64_t low, int64_t high);
/* A shape with about `elements` at most. */
test_array case_shape(test_case *c, int rank, int64_t elements);
/* Gives a shape its data, whole numbers from `low` to `high`. */
test_array case_fill(test_case *c, test_array shape, int64_t low, int64_t high);
pto_var *case_input(test_case *c, pto_dtype dtype, const test_array *a);
/* A whole parameter, which must hold what `a` does once the case has been recorded. */
pto_var *case_updated(test_case *c, pto_dtype dtype, const test_array *a);
void case_expect(test_case *c, pto_var *result, pto_dtype dtype, const test_array *a);

int64_t array_count(const test_array *a);
void array_locate(const test_array *a, int64_t number, int64_t *at);
double *array_at(const test_array *a, const int64_t *at);

/* `at` runs over the positions of an array in row-major order, and `i` counts them. */
#define EACH_POSITION(a, i, at)                                               \
    for (int64_t i = 0, at[PTO_MAX_RANK + 1] = {0}, i##_end = array_count(a); \
         (i) < i##_end && (array_locate(a, i, at), true); (i)++)

#endif
