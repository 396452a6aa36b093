/* The part of a run that a timeline shows. */
#ifndef PTO_SIM_REPORT_SELECTION_H
#define PTO_SIM_REPORT_SELECTION_H

#include "models/chip.h"

typedef struct {
    pto_core_kind kind;
    int64_t first, last;
} pto_core_range;

typedef struct {
    double from_us, to_us;
    PTO_ARRAY(pto_core_range) cores; /* empty for all */
} pto_selection;

/* Either text may be NULL. Whatever the status, free(selection->cores.items) releases it. */
pto_status pto_selection_parse(const char *window, const char *cores, pto_selection *selection,
                               pto_error *error);
/* Refuses a core that the chip lacks. */
pto_status pto_selection_check(const pto_selection *selection, const pto_chip *chip,
                               pto_error *error);
bool pto_selection_has_core(const pto_selection *selection, pto_core_kind kind, uint32_t index);

#endif
