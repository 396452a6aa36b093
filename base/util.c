#include "base/util.h"

#include <stdlib.h>
#include <string.h>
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

double pto_host_seconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec * 1e-9;
}
