// The C library's headers, for C++.
#ifndef PTO_SIM_SYSTEMC_C_API_HPP
#define PTO_SIM_SYSTEMC_C_API_HPP

extern "C" {
#include "sim/engine/timing.h"
#include "sim/record.h"
#include "sim/report/profile.h"
}

#endif
