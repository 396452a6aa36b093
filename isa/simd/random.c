/* Counter-based random bits: Philox4x32, from Salmon, Moraes, Dror and Shaw, "Parallel random
 * numbers: as easy as 1, 2, 3". */
#include "isa/simd/target.h"

enum { ROUNDS = 10 };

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
