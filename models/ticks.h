/* Fractions of a cycle, for rates. Chip parameters become ticks once, so that timing is integer. */
#ifndef PTO_MODELS_TICKS_H
#define PTO_MODELS_TICKS_H

#include "models/chip.h"

typedef uint64_t pto_ticks;

enum { PTO_TICK_BITS = 16, PTO_CYCLE_BITS = 44 };

static inline pto_ticks pto_to_ticks(double cycles)
{
    return (pto_ticks)(cycles * (1 << PTO_TICK_BITS) + 0.5);
}

static inline pto_ticks pto_whole_ticks(uint64_t cycles)
{
    return cycles << PTO_TICK_BITS;
}

/* Rounds up. */
static inline uint64_t pto_to_cycles(pto_ticks ticks)
{
    return (ticks + (1 << PTO_TICK_BITS) - 1) >> PTO_TICK_BITS;
}

static inline uint64_t pto_ns_to_cycles(const pto_chip *chip, double ns)
{
    return (uint64_t)(ns * chip->clock_mhz / 1000 + 0.5);
}

/* A bandwidth, as the ticks that one KiB takes. */
typedef uint64_t pto_pace;

static inline pto_pace pto_pace_of(double bytes_per_cycle)
{
    return pto_to_ticks(1024 / bytes_per_cycle);
}

static inline pto_ticks pto_ticks_for(pto_pace pace, uint64_t bytes)
{
    return (bytes >> 10) * pace + ((bytes & 1023) * pace >> 10);
}

#endif
