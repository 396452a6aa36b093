#include "sim/report/bandwidth.h"

#include <string.h>

/* About as long as one window of a transfer, below which the model has no detail. */
enum { NARROWEST_BIN_CYCLES = 256 };

void pto_bandwidth_init(pto_bandwidth *series, uint64_t from_cycle, uint64_t to_cycle)
{
    series->from_cycle = from_cycle;
    series->to_cycle = to_cycle;
    series->bin_cycles = NARROWEST_BIN_CYCLES;
}

static void widen(pto_bandwidth *series)
{
    for (size_t bin = 0; bin < PTO_BANDWIDTH_BINS / 2; bin++)
        for (int flow = 0; flow < PTO_FLOW_COUNT; flow++)
            series->bytes[bin][flow] =
                series->bytes[2 * bin][flow] + series->bytes[2 * bin + 1][flow];
    memset(series->bytes + PTO_BANDWIDTH_BINS / 2, 0, sizeof series->bytes / 2);
    series->bin_cycles *= 2;
    series->bins = (series->bins + 1) / 2;
}

void pto_bandwidth_add(pto_bandwidth *series, uint64_t from_cycle, uint64_t to_cycle,
                       const pto_global_traffic *before, const pto_global_traffic *after)
{
    const uint64_t gained[PTO_FLOW_COUNT] = {after->hbm_read_bytes - before->hbm_read_bytes,
                                             after->hbm_written_bytes - before->hbm_written_bytes,
                                             after->l2_read_bytes - before->l2_read_bytes,
                                             after->l2_written_bytes - before->l2_written_bytes};
    to_cycle = PTO_MAX(to_cycle, from_cycle + 1);
    if (to_cycle <= series->from_cycle || from_cycle >= series->to_cycle)
        return;
    uint64_t at = PTO_MAX(from_cycle, series->from_cycle) - series->from_cycle,
             end = PTO_MIN(to_cycle, series->to_cycle) - series->from_cycle;
    while (end > series->bin_cycles * PTO_BANDWIDTH_BINS)
        widen(series);
    for (size_t bin = at / series->bin_cycles; at < end; bin++) {
        uint64_t next = PTO_MIN((bin + 1) * series->bin_cycles, end);
        double share = (double)(next - at) / (double)(to_cycle - from_cycle);
        for (int flow = 0; flow < PTO_FLOW_COUNT; flow++)
            series->bytes[bin][flow] += share * (double)gained[flow];
        series->bins = PTO_MAX(series->bins, bin + 1);
        at = next;
    }
}

double pto_bandwidth_gb_s(const pto_bandwidth *series, size_t bin, int flow, double clock_mhz)
{
    if (bin >= series->bins)
        return 0;
    uint64_t cycles = PTO_MIN(series->bin_cycles,
                              series->to_cycle - series->from_cycle - bin * series->bin_cycles);
    return series->bytes[bin][flow] / (double)cycles * clock_mhz / 1000;
}
