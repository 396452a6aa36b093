/* Comparing lanes into bits, selecting lanes by them, and searching. */
#include "isa/simd/target.h"

#define FLAG(member, holds)          \
    EACH_LANE(i, count)              \
    {                                \
        __auto_type x = a[i].member; \
        __auto_type y = b[i].member; \
        flags[i] = (uint8_t)(holds); \
    }

void ON_PATH(compare)(uint8_t *bits, const pto_lane *a, const pto_lane *b, bool reals, int cmp,
                      int64_t count)
{
    _Alignas(64) uint8_t flags[PTO_STRIP_LANES + 8];
    if (cmp == PTO_CMP_GT || cmp == PTO_CMP_GE) {
        ON_PATH(compare)(bits, b, a, reals, cmp == PTO_CMP_GT ? PTO_CMP_LT : PTO_CMP_LE, count);
        return;
    }
    bool or_equal = cmp == PTO_CMP_LE, unequal = cmp == PTO_CMP_NE;
    bool orders = cmp == PTO_CMP_LT || or_equal;
    if (orders && reals) {
        FLAG(real, (x < y) | (or_equal & (x == y)))
    } else if (orders) {
        FLAG(integer, (x < y) | (or_equal & (x == y)))
    } else if (!reals) {
        FLAG(integer, (x == y) ^ unequal)
    } else if (cmp == PTO_CMP_SAME) {
        FLAG(real, (x == y) | ((x != x) & (y != y)))
    } else {
        FLAG(real, (x == y) ^ unequal)
    }
    memset(flags + count, 0, 8);
    for (int64_t i = 0; i < count; i += 8) {
        uint64_t eight;
        memcpy(&eight, flags + i, sizeof eight);
        /* The product gathers the low bit of each byte in its top byte. */
        bits[i / 8] = (uint8_t)(eight * 0x0102040810204080U >> 56);
    }
}

void ON_PATH(select)(pto_lane *to, const uint8_t *bits, const pto_lane *a, const pto_lane *b,
                     int64_t count)
{
    mask_vector lane_bit;
    for (int lane = 0; lane < VECTOR_LANES; lane++)
        lane_bit[lane] = 1 << lane;
    int64_t i = 0;
    for (; i + VECTOR_LANES <= count; i += VECTOR_LANES) {
        int32_t word = VECTOR_LANES > 8 ? bits[i / 8] | bits[i / 8 + 1] << 8 : bits[i / 8] >> i % 8;
        mask_vector set = (lane_bit & word) != 0;
        *(mask_vector *)&to[i] =
            (set & *(const mask_vector *)&a[i]) | (~set & *(const mask_vector *)&b[i]);
    }
    for (; i < count; i++)
        to[i] = bits[i / 8] >> i % 8 & 1 ? a[i] : b[i];
}

#define COUNT_BELOW(type)                                                                     \
    const type *element = from;                                                               \
    type outside = 0;                                                                         \
    _Pragma("omp simd reduction(| : outside)") for (int64_t i = 0; i < count; i++) outside |= \
        element[i] >= limit;                                                                  \
    int64_t below = outside ? 0 : count;                                                      \
    while (outside && element[below] < limit)                                                 \
        below++;                                                                              \
    return below

int64_t ON_PATH(count_below)(const void *from, int64_t element_bytes, uint32_t limit, int64_t count)
{
    if (element_bytes == 4) {
        COUNT_BELOW(uint32_t);
    }
    COUNT_BELOW(uint64_t);
}

int64_t ON_PATH(find)(const pto_lane *lanes, pto_lane wanted, bool reals, int64_t count)
{
    /* A match has bits, under a mask, in a range: zeros have either sign, and NaNs any payload. */
    bool is_nan = reals && isnan(wanted.real);
    int32_t mask = is_nan || (reals && wanted.real == 0) ? INT32_MAX : -1;
    int32_t low = is_nan ? 0x7f800001 : wanted.integer & mask, high = is_nan ? INT32_MAX : low;
    int64_t i = 0;
    for (; i + VECTOR_LANES <= count; i += VECTOR_LANES) {
        mask_vector bits = *(const mask_vector *)&lanes[i] & mask;
        if (!all_lanes((bits < low) | (bits > high)))
            break;
    }
    int64_t found = count;
    for (int64_t at = PTO_MIN(i + VECTOR_LANES, count) - 1; at >= i; at--) {
        int32_t bits = lanes[at].integer & mask;
        found = (uint32_t)bits - (uint32_t)low <= (uint32_t)(high - low) ? at : found;
    }
    return found;
}
