/* Small arithmetic, growable arrays and the host clock. */
#ifndef PTO_BASE_UTIL_H
#define PTO_BASE_UTIL_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define PTO_COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))
#define PTO_MIN(a, b) ((a) < (b) ? (a) : (b))
#define PTO_MAX(a, b) ((a) > (b) ? (a) : (b))
#define PTO_BIT(index) (1U << (index))
#define PTO_UNLIKELY(condition) __builtin_expect(!!(condition), 0)
#define PTO_INLINE static inline __attribute__((always_inline))

static inline int64_t pto_ceil_div(int64_t value, int64_t divisor)
{
    return (value + divisor - 1) / divisor;
}

static inline int64_t pto_round_up(int64_t value, int64_t multiple)
{
    return pto_ceil_div(value, multiple) * multiple;
}

/* SplitMix64's finaliser: hashing, and random numbers that depend only on their index. */
static inline uint64_t pto_mix64(uint64_t x)
{
    x = (x ^ (x >> 30)) * 0xbf58476d1ce4e5b9U;
    x = (x ^ (x >> 27)) * 0x94d049bb133111ebU;
    return x ^ (x >> 31);
}

/* A growable array; all zeros is empty, and free(array.items) releases it. */
#define PTO_ARRAY(type)         \
    struct {                    \
        type *items;            \
        size_t count, capacity; \
    }

/* Makes room for `needed` items in all. False, with the array intact, when memory runs out. */
#define PTO_RESERVE(array, needed)   \
    ((needed) <= (array).capacity || \
     pto_grow(&(array).items, &(array).capacity, (needed), sizeof *(array).items))

/* Appends a value. False when memory runs out. */
#define PTO_PUSH(array, ...)                  \
    (PTO_RESERVE(array, (array).count + 1) && \
     ((array).items[(array).count] = (__VA_ARGS__), ++(array).count))

bool pto_grow(void *items_pointer, size_t *capacity, size_t needed, size_t item_bytes);

enum { PTO_HOST_LINE_BYTES = 64, PTO_HUGE_PAGE_BYTES = 2 << 20 };

/* As malloc, but on a cache line, and on huge pages if it is large, which fault in far quicker. */
void *pto_alloc_array(int64_t bytes);

/* Seconds on a monotonic host clock. */
double pto_host_seconds(void);

#endif
