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
    uint32_t held_count;
    struct {
        pto_held *first, *last;
    } held[PTO_PIPE_COUNT + 1];
    pto_held *released;
    uint32_t raised[PTO_FLAG_COUNT]; /* sets less waits */
} pto_order;

typedef enum {
    PTO_ORDER_NOW,
    PTO_ORDER_HELD,
    PTO_ORDER_STUCK,
    PTO_ORDER_NO_MEMORY
} pto_order_verdict;

/* Applies an instruction's effect on the flags, unless it has to wait. */
static inline bool pto_order_passes(pto_order *order, const pto_instr *instr)
{
    if (instr->op != PTO_SET_FLAG && instr->op != PTO_WAIT_FLAG)
        return true;
    uint32_t *raised = &order->raised[pto_flag_of(instr)];
    if (instr->op == PTO_WAIT_FLAG && *raised == 0)
        return false;
    *raised += instr->op == PTO_SET_FLAG ? 1 : -1U;
    return true;
}

pto_order_verdict pto_order_offer_slowly(pto_order *order, const pto_instr *instr, uint64_t tag);

/* Offers the stream's next instruction; `tag` comes back with it if it is held. STUCK means that
 * dispatch itself can never go on: the core is deadlocked. */
static inline pto_order_verdict pto_order_offer(pto_order *order, const pto_instr *instr,
                                                uint64_t tag)
{
    return !order->held_count && pto_order_passes(order, instr)
               ? PTO_ORDER_NOW
               : pto_order_offer_slowly(order, instr, tag);
}

/* A held instruction that may now go, valid until the next call; or NULL. While held_count is not
 * 0, call this until NULL after each instruction that is carried out. */
const pto_instr *pto_order_release(pto_order *order, uint64_t *tag);

/* Frees what is held and returns to all zeros. */
void pto_order_reset(pto_order *order);

#endif
