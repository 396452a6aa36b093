/* The entry point of the library that `--engine systemc` loads. It is a library of its own so that
 * other runs neither load SystemC nor need it. */
#ifndef PTO_SIM_SYSTEMC_ENGINE_H
#define PTO_SIM_SYSTEMC_ENGINE_H

#include "sim/engine/timing.h"

/* Runs the SystemC kernel until the launch ends. `poll` may be NULL. SystemC has one kernel in a
 * process, so calls must not overlap. */
typedef pto_status pto_systemc_engine_fn(pto_timing *timing, double clock_mhz,
                                         void (*poll)(void *context), void *context,
                                         pto_error *error);

pto_systemc_engine_fn pto_systemc_engine;

#endif
