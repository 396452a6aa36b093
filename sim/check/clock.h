/* Each pipe numbers its instructions from 1. A clock says how many of each pipe's have finished. */
#ifndef PTO_SIM_CHECK_CLOCK_H
#define PTO_SIM_CHECK_CLOCK_H

#include "isa/machine.h"

/* Beside the pipes, a clock that goes between cores counts the cross-core waits that have passed.
 */
enum { PTO_CROSS_WAITS = PTO_PIPE_COUNT, PTO_CLOCK_HANDS };

typedef struct {
    uint64_t at[PTO_CLOCK_HANDS];
} pto_clock;

static inline void pto_clock_join(pto_clock *restrict to, const pto_clock *restrict from)
{
#pragma GCC unroll 8
    for (int hand = 0; hand < PTO_CLOCK_HANDS; hand++)
        to->at[hand] = PTO_MAX(to->at[hand], from->at[hand]);
}

/* Whether `clock` has reached `other` on every pipe. */
static inline bool pto_clock_reaches(const pto_clock *clock, const pto_clock *other)
{
    uint64_t borrows = 0;
    for (int hand = 0; hand < PTO_CLOCK_HANDS; hand++)
        borrows |= clock->at[hand] - other->at[hand];
    return !(borrows >> 63);
}

#endif
