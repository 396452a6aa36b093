/* Timing a machine instruction as its measurement did: in a long loop, on the engine. */
#ifndef PTO_SIM_VALIDATE_PROBE_H
#define PTO_SIM_VALIDATE_PROBE_H

#include "models/chip.h"

/* The cells of one row of instruction timings; docs/accuracy.md describes them. */
typedef struct {
    const char *id, *op, *dtype, *rows, *cols, *detail;
} pto_probe_row;

/* Gives the cycles per turn of the loop, and whether the row belongs to the family "vector",
 * "cube", "move" or "global". PTO_FAULT says why no tile instruction expresses it. */
pto_status pto_probe(const pto_probe_row *row, const pto_chip *chip, double *cycles,
                     const char **family, pto_error *error);

#endif
