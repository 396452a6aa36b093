/* Bytes moved over time, in a fixed number of bins that widen as the run goes on. */
#ifndef PTO_SIM_REPORT_BANDWIDTH_H
#define PTO_SIM_REPORT_BANDWIDTH_H

#include "models/memory.h"

enum { PTO_BANDWIDTH_BINS = 4096 };
enum { PTO_HBM_READS, PTO_HBM_WRITES, PTO_L2_READS, PTO_L2_WRITES, PTO_FLOW_COUNT };

typedef struct {
    uint64_t from_cycle, to_cycle; /* what lies outside is left out */
    uint64_t bin_cycles;
    size_t bins;
    double bytes[PTO_BANDWIDTH_BINS][PTO_FLOW_COUNT];
} pto_bandwidth;

/* It must start as all zeros. */
void pto_bandwidth_init(pto_bandwidth *series, uint64_t from_cycle, uint64_t to_cycle);
/* Spreads what the traffic has gained evenly between two cycles. */
void pto_bandwidth_add(pto_bandwidth *series, uint64_t from_cycle, uint64_t to_cycle,
                       const pto_global_traffic *before, const pto_global_traffic *after);
double pto_bandwidth_gb_s(const pto_bandwidth *series, size_t bin, int flow, double clock_mhz);

#endif
