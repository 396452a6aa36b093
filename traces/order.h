/* Turns a stream's order into one in which instructions can be carried out one at a time.
 *
 * The two differ only when a wait is dispatched before its set: its pipe then stands still while
 * later instructions on other pipes go first. Those that must stand still are held here. */
#ifndef PTO_TRACES_ORDER_H
#define PTO_TRACES_ORDER_H

#include "isa/op.h"

typedef struct pto_held pto_held;

/* All zeros is the state at the start of a task. */
typedef struct {
    uint32_t raised[PTO_PIPE_COUNT][PTO_PIPE_COUNT][PTO_MAX_EVENT_IDS]; /* sets less waits */
    uint32_t held_count;
    struct {
        pto_held *first, *last;
    } held[PTO_PIPE_COUNT + 1];
    pto_held *released;
} pto_order;

typedef enum {
    PTO_ORDER_NOW,
    PTO_ORDER_HELD,
    PTO_ORDER_STUCK,
    PTO_ORDER_NO_MEMORY
} pto_order_verdict;

/* Offers the stream's next instruction; `tag` comes back with it if it is held. STUCK means that
 * dispatch itself can never go on: the core is deadlocked. */
pto_order_verdict pto_order_offer(pto_order *order, const pto_instr *instr, uint64_t tag);

/* A held instruction that may now go, valid until the next call; or NULL. While held_count is not
 * 0, call this until NULL after each instruction that is carried out. */
const pto_instr *pto_order_release(pto_order *order, uint64_t *tag);

/* Frees what is held and returns to all zeros. */
void pto_order_reset(pto_order *order);

#endif
