/* What limits a run, read from its critical path. docs/results.md gives the rule. */
#ifndef PTO_SIM_REPORT_BOTTLENECK_H
#define PTO_SIM_REPORT_BOTTLENECK_H

#include "models/chip.h"
#include "sim/result.h"

/* The path's cycles are shared among each pipe's work, and then the other causes. */
enum { PTO_SHARE_COUNT = PTO_PIPE_COUNT + PTO_PATH_CAUSE_COUNT - PTO_PATH_BANK_CONFLICT };

extern const char *const pto_share_names[PTO_SHARE_COUNT];

typedef struct {
    const char *kind;  /* such as "cube", "memory" or "barrier" */
    const char *limit; /* the share, by name, that gave the kind */
    char message[512];
    uint64_t cycles[PTO_SHARE_COUNT];
    bool out_of_memory; /* so the message is cut short */
} pto_bottleneck;

/* False if the run has no critical path. */
bool pto_find_bottleneck(const pto_chip *chip, const pto_result *result,
                         pto_bottleneck *bottleneck);

#endif
