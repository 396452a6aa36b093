/* The chip's machine instructions, as the tile instructions that expand to exactly one of them. */
#ifndef PTO_SIM_VALIDATE_MACHINE_OPS_H
#define PTO_SIM_VALIDATE_MACHINE_OPS_H

#include "models/chip.h"

/* Counts that a measurement does not give are 0. */
typedef struct {
    pto_dtype dtype, result_dtype;
    int32_t rows, cols, k, repeats, bytes;
    int32_t address[3]; /* in UB: the destination, then two sources */
} pto_machine_operands;

/* Fills `instr`, which then points into `storage`; its window, if any, is on tensor 0.
 * An unknown name is bad input. PTO_FAULT says why no tile instruction expresses a known one. */
pto_status pto_express(const char *name, const pto_machine_operands *operands, const pto_chip *chip,
                       pto_instr *instr, pto_operands *storage, const char **family,
                       pto_error *error);

#endif
