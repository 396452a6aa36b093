/* The accesses to one core's buffers that a later one could still race with.
 *
 * A write retires what it covers, and a read retires its pipe's last read of the same bytes:
 * whatever would race with those races with the newer access too. */
#ifndef PTO_SIM_CHECK_SHADOW_H
#define PTO_SIM_CHECK_SHADOW_H

#include "sim/check/clock.h"
#include "sim/check/findings.h"

typedef struct {
    uint32_t end;
    pto_span span;
    uint8_t pipe;
    bool streams; /* the chip lets some accesses follow it without a barrier or flag */
    uint16_t op;
    uint32_t line;
    uint64_t tick;
    const char *file;
} pto_touch;

typedef PTO_ARRAY(pto_touch) pto_touches;

typedef struct {
    pto_touches reads, writes;
} pto_shelf;

/* An access that fits in one cell is kept there, so that many small ones make no search long. */
enum { PTO_CELL_SHIFT = 9 };

/* All zeros is empty. */
typedef struct {
    pto_shelf wide;
    PTO_ARRAY(pto_shelf) cells;
    PTO_ARRAY(uint64_t) occupied; /* a bit for each cell; its count is 0 until one is set */
} pto_buffer_shadow;

/* An operand, as the touch that it leaves but for when and where. */
typedef struct {
    pto_touch touch;
    uint8_t buffer;
    bool writes, fits_a_cell;
} pto_planned_touch;

typedef struct {
    size_t count;
    pto_planned_touch operand[PTO_MAX_TILES];
} pto_touch_plan;

void pto_plan_touches(pto_touch_plan *plan, const pto_instr *instr, bool streams);

/* The instruction whose accesses are being entered. */
typedef struct {
    const pto_instr *instr;
    const pto_clock *known; /* what has finished before it starts */
    uint64_t tick;
    const pto_whereabouts *where;
    pto_folder *faults;
} pto_toucher;

/* Reports the races of each tile operand, and records it. False when memory runs out. */
bool pto_shadow_enter(pto_buffer_shadow shadows[static PTO_BUFFER_COUNT],
                      const pto_touch_plan *plan, const pto_toucher *by);
void pto_shadow_clear(pto_buffer_shadow *shadow);
void pto_shadow_free(pto_buffer_shadow *shadow);

#endif
