/* Writes a value change dump (VCD) of pipes, queues and flags as the run goes. Write errors are
 * left on the stream. */
#ifndef PTO_SIM_REPORT_WAVEFORM_H
#define PTO_SIM_REPORT_WAVEFORM_H

#include "sim/engine/observer.h"
#include "sim/report/selection.h"

#include <stdio.h>

typedef struct pto_waveform pto_waveform;

/* Declares the selected cores' signals, which are shown between the two cycles. NULL when memory
 * runs out. */
pto_waveform *pto_waveform_create(FILE *stream, const pto_chip *chip,
                                  const pto_selection *selection, uint64_t from_cycle,
                                  uint64_t to_cycle);
void pto_waveform_destroy(pto_waveform *waveform);

/* The observer of a launch that starts at `start_cycle`, put before the list `next`. */
pto_observer *pto_waveform_begin_launch(pto_waveform *waveform, uint64_t start_cycle,
                                        pto_observer *next);
/* Writes the rest of a launch, however it ended. Every signal is 0 after its `cycles`. */
void pto_waveform_end_launch(pto_waveform *waveform, uint64_t cycles);
void pto_waveform_end(pto_waveform *waveform);

#endif
