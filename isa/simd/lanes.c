/* Turns each row of functions.def into loops. */
#include "isa/simd/target.h"

#include <sleef.h>

#define WRAP(x, op, y) (int32_t)((uint32_t)(x)op(uint32_t)(y))
#define UNUSED __attribute__((unused))

#define LANE_LOOP(name, type, member, result)                                                 \
    static void name(pto_lane *d, const pto_lane *left, const pto_lane *right, int64_t count) \
    {                                                                                         \
        EACH_LANE(i, count)                                                                   \
        {                                                                                     \
            UNUSED type a = left[i].member, b = right[i].member;                              \
            d[i].member = result;                                                             \
        }                                                                                     \
    }

PTO_INLINE void vector_loop(real_vector fn(real_vector, real_vector), pto_lane *d,
                            const pto_lane *a, const pto_lane *b, int64_t count)
{
    int64_t i = 0;
    for (; i + VECTOR_LANES <= count; i += VECTOR_LANES)
        *(real_vector *)&d[i] =
            canonical_vector(fn(*(const real_vector *)&a[i], *(const real_vector *)&b[i]));
    if (i < count) {
        size_t rest_bytes = (size_t)(count - i) * sizeof *d;
        real_vector x = {0}, y = {0};
        memcpy(&x, &a[i], rest_bytes);
        memcpy(&y, &b[i], rest_bytes);
        x = canonical_vector(fn(x, y));
        memcpy(&d[i], &x, rest_bytes);
    }
}

#define PTO_FN(name, on_reals, on_integers)                  \
    LANE_LOOP(real_##name, float, real, canonical(on_reals)) \
    LANE_LOOP(integer_##name, int32_t, integer, (on_integers))
#define PTO_SLEEF_FN(name, on_vectors)                                                        \
    PTO_INLINE real_vector vector_##name(real_vector a, UNUSED real_vector b)                 \
    {                                                                                         \
        return on_vectors;                                                                    \
    }                                                                                         \
    static void real_##name(pto_lane *d, const pto_lane *a, const pto_lane *b, int64_t count) \
    {                                                                                         \
        vector_loop(vector_##name, d, a, b, count);                                           \
    }
#include "isa/simd/functions.def"
#undef PTO_FN
#undef PTO_SLEEF_FN

pto_lane_fn *const ON_PATH(real_fn)[PTO_FN_COUNT] = {
#define PTO_FN(name, ...) real_##name,
#define PTO_SLEEF_FN PTO_FN
#include "isa/simd/functions.def"
#undef PTO_FN
#undef PTO_SLEEF_FN
};

pto_lane_fn *const ON_PATH(integer_fn)[PTO_FN_COUNT] = {
#define PTO_FN(name, ...) integer_##name,
#define PTO_SLEEF_FN(...) NULL,
#include "isa/simd/functions.def"
#undef PTO_FN
#undef PTO_SLEEF_FN
};

#define FILL(type) EACH_LANE(i, count)((type *)to)[i] = (type)bits

void ON_PATH(fill)(void *to, uint64_t bits, int64_t element_bytes, int64_t count)
{
    if (element_bytes == 1) {
        memset(to, (int)bits, (size_t)count);
    } else if (element_bytes == 2) {
        FILL(uint16_t);
    } else if (element_bytes == 4) {
        FILL(uint32_t);
    } else {
        FILL(uint64_t);
    }
}
