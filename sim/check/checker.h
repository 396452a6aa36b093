/* The checker: races, misused flags and undefined data. It watches what the timing engine
 * dispatches and never looks at a cycle, so what it finds holds for any timing. */
#ifndef PTO_SIM_CHECK_CHECKER_H
#define PTO_SIM_CHECK_CHECKER_H

#include "models/chip.h"
#include "sim/engine/observer.h"
#include "sim/result.h"

typedef struct pto_checker pto_checker;

/* For one launch. NULL when memory runs out. */
pto_checker *pto_checker_create(const pto_program *program, const pto_chip *chip);
/* Accepts NULL. */
void pto_checker_destroy(pto_checker *checker);

/* The checker as the head of a list of observers. */
pto_observer *pto_checker_observer(pto_checker *checker, pto_observer *rest);

/* Adds what it found to `result`, whether or not the launch ran to its end. */
pto_status pto_checker_finish(pto_checker *checker, pto_result *result, pto_error *error);

#endif
