/* Random numbers that depend only on their index: the chip's, and those that fill inputs. */
#include "isa/simd/convert.h"

enum { ROUNDS = 10 };

/* Philox4x32, from Salmon, Moraes, Dror and Shaw, "Parallel random numbers: as easy as 1, 2, 3". */
void ON_PATH(philox)(uint32_t *to, uint64_t key, uint64_t counter_low, uint64_t counter_high,
                     int64_t blocks)
{
    EACH_LANE(i, blocks)
    {
        uint64_t low = counter_low + (uint64_t)i, high = counter_high + (low < counter_low);
        uint32_t a = (uint32_t)low, b = (uint32_t)(low >> 32), c = (uint32_t)high,
                 d = (uint32_t)(high >> 32);
        UNROLLED
        for (uint32_t round = 0; round < ROUNDS; round++) {
            uint32_t first = (uint32_t)(UINT64_C(0xd2511f53) * a >> 32),
                     second = (uint32_t)(UINT64_C(0xcd9e8d57) * c >> 32), kept = a * 0xd2511f53U;
            a = second ^ b ^ ((uint32_t)key + round * 0x9e3779b9U);
            b = c * 0xcd9e8d57U;
            c = first ^ d ^ ((uint32_t)(key >> 32) + round * 0xbb67ae85U);
            d = kept;
        }
        to[4 * i] = a, to[4 * i + 1] = b, to[4 * i + 2] = c, to[4 * i + 3] = d;
    }
}

PTO_INLINE int32_t lane_bits(double value, bool real)
{
    if (real)
        return (int32_t)as_bits((float)value);
    value = floor(value);
    value = value < INT32_MIN ? (double)INT32_MIN : value;
    return (int32_t)(value > INT32_MAX ? (double)INT32_MAX : value);
}

PTO_INLINE void seeded_as(pto_lane *to, uint64_t key, int64_t first, int64_t count, double low,
                          double step, bool reals)
{
    EACH_LANE(i, (count + 1) / 2)
    {
        uint64_t bits = pto_mix64(key + (uint64_t)(first + 2 * i) * 0x9e3779b97f4a7c15U);
        to[2 * i].integer = lane_bits(low + step * (uint32_t)bits, reals);
        to[2 * i + 1].integer = lane_bits(low + step * (uint32_t)(bits >> 32), reals);
    }
}

/* Traces store only the seed, so these values are part of their format. */
void ON_PATH(seeded)(pto_lane *to, uint64_t key, int64_t first, int64_t count, double low,
                     double high, bool reals)
{
    if (reals)
        seeded_as(to, key, first, count, low, (high - low) * 0x1p-32, true);
    else
        seeded_as(to, key, first, count, low, (high - low) * 0x1p-32, false);
}
