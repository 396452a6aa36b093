/* A binary min-heap of 64-bit keys. All zeros is empty, and free(heap.items) releases it. */
#ifndef PTO_BASE_HEAP_H
#define PTO_BASE_HEAP_H

#include "base/util.h"

typedef PTO_ARRAY(uint64_t) pto_heap;

/* False when memory runs out. */
static inline bool pto_heap_push(pto_heap *heap, uint64_t key)
{
    if (!PTO_RESERVE(*heap, heap->count + 1))
        return false;
    size_t at = heap->count++;
    for (; at > 0 && heap->items[(at - 1) / 2] > key; at = (at - 1) / 2)
        heap->items[at] = heap->items[(at - 1) / 2];
    heap->items[at] = key;
    return true;
}

/* The heap must not be empty. */
static inline uint64_t pto_heap_pop(pto_heap *heap)
{
    uint64_t *items = heap->items, least = items[0], last = items[--heap->count];
    size_t at = 0;
    /* The last key still sits just past the end, so a missing right child never wins wrongly. */
    for (size_t child; (child = 2 * at + 1) < heap->count; at = child) {
        child += items[child + 1] < items[child];
        if (items[child] >= last)
            break;
        items[at] = items[child];
    }
    items[at] = last;
    return least;
}

#endif
