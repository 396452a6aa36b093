/* One function for each parser. Each takes any bytes, and goes on to use what it could read, since
 * a value that should have been refused does its harm later. */
#ifndef PTO_TESTS_FUZZ_TARGETS_H
#define PTO_TESTS_FUZZ_TARGETS_H

#include "base/error.h"

#include <stddef.h>

typedef struct {
    const char *name; /* also the folder of its inputs, under tests/fuzz/inputs */
    /* `text` ends with a zero byte, at `bytes`. Returns whether it was accepted, and if not why. */
    pto_status (*read)(const char *text, size_t bytes, pto_error *error);
} fuzz_target;

/* Ends with an empty row. */
extern const fuzz_target fuzz_targets[];

#endif
