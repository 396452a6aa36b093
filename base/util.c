#include "base/util.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>

bool pto_grow(void *items_pointer, size_t *capacity, size_t needed, size_t item_bytes)
{
    size_t larger = PTO_MAX(needed, PTO_MAX(*capacity * 2, 4));
    void *items;
    memcpy(&items, items_pointer, sizeof items);
    items = reallocarray(items, larger, item_bytes);
    if (!items)
        return false;
    memcpy(items_pointer, &items, sizeof items);
    *capacity = larger;
    return true;
}

void *pto_alloc_array(int64_t bytes)
{
    int64_t alignment =
        bytes >= 2 * PTO_HUGE_PAGE_BYTES ? PTO_HUGE_PAGE_BYTES : PTO_HOST_LINE_BYTES;
    size_t rounded = (size_t)pto_round_up(PTO_MAX(bytes, 1), alignment);
    void *array = aligned_alloc((size_t)alignment, rounded);
    if (array && alignment == PTO_HUGE_PAGE_BYTES)
        madvise(array, rounded, MADV_HUGEPAGE);
    return array;
}

double pto_host_seconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec * 1e-9;
}
