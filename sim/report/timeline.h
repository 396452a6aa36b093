/* Writes Chrome trace events, which Perfetto opens, as the run goes. A core is a process, and each
 * of its lanes a thread. Write errors are left on the stream. */
#ifndef PTO_SIM_REPORT_TIMELINE_H
#define PTO_SIM_REPORT_TIMELINE_H

#include "sim/report/bandwidth.h"
#include "sim/report/slice.h"

#include <stdio.h>

typedef struct {
    FILE *stream;
    double clock_mhz;
    uint64_t arrows;
} pto_timeline;

/* An instant on a lane. */
typedef struct {
    uint32_t core, lane;
    uint64_t cycle;
} pto_moment;

void pto_timeline_begin(pto_timeline *timeline, FILE *stream);
void pto_timeline_name_core(pto_timeline *timeline, const pto_place_info *place);
/* `task` is shown only on the task lane. */
void pto_timeline_slice(pto_timeline *timeline, const pto_sites *sites, const pto_slice *slice,
                        uint64_t task);
/* From the slice around one moment to the end of a slice that waited for it. */
void pto_timeline_arrow(pto_timeline *timeline, pto_moment from, const pto_slice *wait);
/* False when memory runs out. */
bool pto_timeline_launch(pto_timeline *timeline, const char *title, uint64_t start_cycle,
                         uint64_t end_cycle);
void pto_timeline_end(pto_timeline *timeline, const pto_bandwidth *series);

#endif
