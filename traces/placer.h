/* Gives tiles their addresses. The emitter has one; planners and readers can keep their own. */
#ifndef PTO_TRACES_PLACER_H
#define PTO_TRACES_PLACER_H

#include "isa/tile.h"

/* Vector operands on opposite sides of UB share neither bank groups in step nor banks, so the two
 * sources of a binary op belong on opposite sides. Other buffers ignore the side. */
typedef enum { PTO_SIDE_LOW, PTO_SIDE_HIGH } pto_side;

typedef struct {
    uint32_t begin, end;
} pto_placed;

/* Zero it and set `limits` to begin. */
typedef struct {
    const pto_limits *limits;
    PTO_ARRAY(pto_placed) taken[PTO_BUFFER_COUNT]; /* sorted by address */
} pto_placer;

/* Sets tile->addr. A tile that does not fit is bad input, with the need and the limit named. */
pto_status pto_place(pto_placer *placer, pto_tile *tile, pto_side side, pto_error *error);
/* Keeps placement away from bytes that the caller addresses itself. */
pto_status pto_placer_reserve(pto_placer *placer, pto_buffer buffer, uint32_t addr, uint32_t bytes,
                              pto_error *error);
/* Gives back what was placed or reserved at `addr`. */
void pto_placer_release(pto_placer *placer, pto_buffer buffer, uint32_t addr);
void pto_placer_reset(pto_placer *placer);
void pto_placer_free(pto_placer *placer);

#endif
