#include "traces/order.h"

#include <stdlib.h>
#include <string.h>

struct pto_held {
    pto_held *next;
    uint64_t tag;
    pto_instr instr;
    pto_operands operands;
    int64_t list[];
};

pto_order_verdict pto_order_offer_slowly(pto_order *order, const pto_instr *instr, uint64_t tag)
{
    if (instr->pipe == PTO_PIPE_ALL)
        return order->held_count ? PTO_ORDER_STUCK : PTO_ORDER_NOW;
    if (!order->held[instr->pipe].first && pto_order_passes(order, instr))
        return PTO_ORDER_NOW;
    if (instr->pipe == PTO_PIPE_S)
        return PTO_ORDER_STUCK;
    size_t list_bytes = instr->list_count * sizeof(int64_t);
    pto_held *held = malloc(sizeof *held + list_bytes);
    if (!held)
        return PTO_ORDER_NO_MEMORY;
    held->next = NULL;
    held->tag = tag;
    held->instr = *instr;
    pto_instr_keep(&held->instr, &held->operands);
    if (list_bytes)
        held->instr.list = memcpy(held->list, instr->list, list_bytes);
    if (order->held[instr->pipe].first)
        order->held[instr->pipe].last->next = held;
    else
        order->held[instr->pipe].first = held;
    order->held[instr->pipe].last = held;
    order->held_count++;
    return PTO_ORDER_HELD;
}

const pto_instr *pto_order_release(pto_order *order, uint64_t *tag)
{
    free(order->released);
    order->released = NULL;
    for (pto_pipe pipe = 0; pipe < PTO_PIPE_COUNT; pipe++) {
        pto_held *held = order->held[pipe].first;
        if (held && pto_order_passes(order, &held->instr)) {
            order->held[pipe].first = held->next;
            order->held_count--;
            order->released = held;
            *tag = held->tag;
            return &held->instr;
        }
    }
    return NULL;
}

void pto_order_reset(pto_order *order)
{
    for (pto_pipe pipe = 0; pipe < PTO_PIPE_COUNT; pipe++) {
        for (pto_held *held = order->held[pipe].first, *next; held; held = next) {
            next = held->next;
            free(held);
        }
    }
    free(order->released);
    memset(order, 0, sizeof *order);
}
