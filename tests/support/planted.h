/* Running a library kernel with an error planted in its instructions. */
#ifndef PTO_TESTS_PLANTED_H
#define PTO_TESTS_PLANTED_H

#include "tests/support/harness.h"

/* Changes an instruction, whose tiles and window lie in `operands`, or returns false. It is called
 * on each lane's instructions in turn, until it has changed one. */
typedef bool test_plant(pto_instr *instr, pto_operands *operands);

/* Whether the kernel's golden reference rejects the result. */
bool test_golden_rejects(const char *command, const pto_chip *chip, test_plant *plant);

#endif
