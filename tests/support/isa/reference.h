/* What each instruction should do, one element at a time. It shares only the encodings with isa/,
 * and those have a test of their own. */
#ifndef PTO_TESTS_ISA_REFERENCE_H
#define PTO_TESTS_ISA_REFERENCE_H

#include "tests/support/isa/sample.h"

/* Whether the reference is right for wild samples too, as it is where no sum is reordered. */
bool reference_takes_any_bits(pto_op op);
/* Fails the test unless `after` is what the instruction makes of the sample's memory. Sets the
 * PTO_READ and PTO_WRITE bits of `touched` at each byte that the reference uses. */
void reference_check(const isa_sample *sample, const sample_memory *after, sample_memory *touched);

/* The function of an elementwise op, with its error in units of the last place. False for others.
 */
bool reference_function(pto_op op, pto_dtype dtype, long double a, long double b,
                        long double *result, double *ulps);

#endif
