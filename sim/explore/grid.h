/* A sweep's points: its spec read into knobs, and a point's number turned into a trial. */
#ifndef PTO_SIM_EXPLORE_GRID_H
#define PTO_SIM_EXPLORE_GRID_H

#include "sim/explore/knob.h"
#include "sim/explore/sweep.h"
#include "sim/explore/trial.h"

typedef struct {
    pto_subject target;
    pto_knob knobs[PTO_MAX_SWEEP_KNOBS]; /* earlier axes change more slowly */
    size_t knob_count, points;
    PTO_ARRAY(pto_chip) chips; /* one per value of the chip's knob, or just one */
    pto_sweep_spec options;    /* the spec without its pointers */
} pto_grid;

/* `grid` starts as all zeros. Free it whatever the status. */
pto_status pto_grid_create(const pto_sweep_spec *spec, pto_grid *grid, pto_error *error);
void pto_grid_free(pto_grid *grid);

/* Sets all that the spec decides but the tuned knobs. The trial's arguments go in `arguments`. */
pto_status pto_grid_trial(const pto_grid *grid, size_t point,
                          const char *arguments[static PTO_MAX_SWEEP_KNOBS], pto_trial *trial,
                          pto_error *error);
/* A hash of all that a point's row depends on, so of neither its number nor the other points. */
uint64_t pto_grid_key(const pto_grid *grid, size_t point);

#endif
