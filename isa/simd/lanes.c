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

/* Rounded towards zero. Doubles divide 32-bit integers exactly, and hosts have vectors of them. */
PTO_INLINE int32_t quotient(int32_t a, int32_t b)
{
    int32_t whole = (int32_t)((double)a / (double)(b == 0 || b == -1 ? 1 : b));
    return b == 0 ? 0 : b == -1 ? WRAP(0, -, a) : whole;
}

PTO_INLINE int32_t leftover(int32_t a, int32_t b)
{
    return WRAP(a, -, WRAP(quotient(a, b), *, b));
}

/* 1 if the exact quotient lies above the truncated one, -1 if below, otherwise 0. */
PTO_INLINE int32_t excess(int32_t a, int32_t b)
{
    int32_t rest = leftover(a, b);
    return b == 0 || rest == 0 ? 0 : (rest ^ b) < 0 ? -1 : 1;
}

PTO_INLINE int32_t integer_power(int32_t base, int32_t exponent)
{
    if (exponent < 0 && base != 1 && base != -1)
        return 0;
    uint32_t result = 1, square = (uint32_t)base;
    for (uint32_t rest = (uint32_t)exponent; rest; rest >>= 1, square *= square)
        result *= rest & 1 ? square : 1;
    return (int32_t)result;
}

/* Stein's algorithm. */
PTO_INLINE int32_t common_divisor(int32_t a, int32_t b)
{
    uint32_t x = a < 0 ? -(uint32_t)a : (uint32_t)a, y = b < 0 ? -(uint32_t)b : (uint32_t)b;
    if (!x || !y)
        return (int32_t)(x | y);
    int twos = __builtin_ctz(x | y);
    for (x >>= __builtin_ctz(x); y;) {
        y >>= __builtin_ctz(y);
        uint32_t smaller = PTO_MIN(x, y);
        y = PTO_MAX(x, y) - smaller;
        x = smaller;
    }
    return (int32_t)(x << twos);
}

PTO_INLINE real_vector choose(mask_vector mask, real_vector a, real_vector b)
{
    return (real_vector)((mask & (mask_vector)a) | (~mask & (mask_vector)b));
}

PTO_INLINE real_vector magnitude(real_vector x)
{
    return (real_vector)((mask_vector)x & INT32_MAX);
}

/* Takes SLEEF's result where its arguments are `safe`. In the other lanes it overflows early, so
 * they go through the C library in doubles. */
PTO_INLINE real_vector mended(real_vector result, mask_vector safe, double fn(double, double),
                              real_vector a, real_vector b)
{
    if (all_lanes(safe))
        return result;
    for (int i = 0; i < VECTOR_LANES; i++)
        if (!safe[i])
            result[i] = (float)fn(a[i], b[i]);
    return result;
}

#define IN_DOUBLES(fn)                                 \
    static double wide_##fn(double a, UNUSED double b) \
    {                                                  \
        return fn(a);                                  \
    }
IN_DOUBLES(sinh)
IN_DOUBLES(cosh)
IN_DOUBLES(asinh)
IN_DOUBLES(acosh)
IN_DOUBLES(log1p)
#define UP_TO(limit, fn) mended(SLEEF(fn, u10)(a), magnitude(a) < (limit), wide_##fn, a, b)

/* The remainder with the sign of a. */
PTO_INLINE real_vector truncated_rest(real_vector a, real_vector b)
{
    return mended(SLEEF(fmod, )(a, b),
                  (magnitude(a) < magnitude(b) * 0x1p60F) & (magnitude(a) < 0x1p100F) &
                      (magnitude(b) > 0x1p-100F) & (magnitude(b) < 0x1p100F),
                  fmod, a, b);
}

PTO_INLINE mask_vector crosses_zero(real_vector rest, real_vector b)
{
    return (rest != 0) & ((rest < 0) ^ (b < 0));
}

/* The remainder with the sign of b. */
PTO_INLINE real_vector floored_rest(real_vector a, real_vector b)
{
    real_vector rest = truncated_rest(a, b);
    return choose(crosses_zero(rest, b), rest + b, rest);
}

/* Divides what the remainder leaves, since a / b itself may round up to a whole number. */
PTO_INLINE real_vector floored_quotient(real_vector a, real_vector b)
{
    real_vector rest = truncated_rest(a, b), exact = (a - rest) / b;
    exact = SLEEF(rint, )(choose(crosses_zero(rest, b), exact - 1, exact));
    return choose(b == 0, a / b, choose(exact == 0, a / b * 0, exact));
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
#define PTO_SLEEF_FN(name, on_vectors, on_integers)                                           \
    LANE_LOOP(integer_##name, int32_t, integer, (on_integers))                                \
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
#define PTO_SLEEF_FN PTO_FN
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
