/* Every 8- and 16-bit value into every dtype, in every mode. The reference lists the values of a
 * type and picks a neighbour, where isa/ computes with exponents. */
#include "tests/support/isa/sample.h"

#include <stdlib.h>

enum { CODES = 1 << 16 };

/* The finite magnitudes of a small float type, ascending, then the first that it lacks. */
typedef struct {
    int count;
    double value[CODES / 2 + 1];
} ladder;

static double ieee_magnitude(unsigned code, int fraction_bits, int bias)
{
    double fraction = ldexp(code % (1U << fraction_bits), -fraction_bits);
    int exponent = (int)(code >> fraction_bits);
    return exponent ? ldexp(1 + fraction, exponent - bias) : ldexp(fraction, 1 - bias);
}

static double hf8_magnitude(unsigned code)
{
    if (code < 8)
        return code ? ldexp(1, (int)code - 23) : 0;
    int exponent_bits = code >> 5 ? (int)(code >> 5) + 1 : code >> 4 ? 1 : 0;
    int fraction_bits = PTO_MIN(5 - exponent_bits, 3), exponent = 0;
    if (exponent_bits) {
        unsigned top = 1U << (exponent_bits - 1), field = code >> fraction_bits;
        exponent = (int)(top | field % top) * (field & top ? -1 : 1);
    }
    return ldexp(1 + ldexp(code % (1U << fraction_bits), -fraction_bits), exponent);
}

/* The value of a code, as if the type had no infinity and no NaN. */
static double plain_magnitude(pto_dtype dtype, unsigned code)
{
    static const int formats[PTO_DTYPE_COUNT][2] = {
        [PTO_FP32] = {23, 127},  [PTO_FP16] = {10, 15},    [PTO_BF16] = {7, 127},
        [PTO_FP8_E4M3] = {3, 7}, [PTO_FP8_E5M2] = {2, 15}, [PTO_FP4_E2M1] = {1, 1},
        [PTO_FP4_E1M2] = {2, 1}};
    return dtype == PTO_HF8        ? hf8_magnitude(code)
           : dtype == PTO_FP8_E8M0 ? ldexp(1, (int)code - 127)
                                   : ieee_magnitude(code, formats[dtype][0], formats[dtype][1]);
}

/* The first code that is not finite. */
static const unsigned first_special[PTO_DTYPE_COUNT] = {
    [PTO_FP32] = 0x7f800000, [PTO_FP16] = 0x7c00,   [PTO_BF16] = 0x7f80,
    [PTO_FP8_E4M3] = 0x7f,   [PTO_FP8_E5M2] = 0x7c, [PTO_FP8_E8M0] = 0xff,
    [PTO_HF8] = 0x6f,        [PTO_FP4_E2M1] = 8,    [PTO_FP4_E1M2] = 8};

static double value_of(pto_dtype dtype, uint64_t code)
{
    int width = pto_dtype_bits(dtype);
    if (dtype == PTO_FP64) {
        double value;
        memcpy(&value, &code, sizeof value);
        return value;
    }
    if (!pto_dtype_is_float(dtype)) {
        bool is_signed = pto_dtypes[dtype].dtype_class == PTO_CLASS_SIGNED;
        return dtype == PTO_BOOL ? code != 0
               : is_signed       ? (double)((int64_t)(code << (64 - width)) >> (64 - width))
                                 : (double)code;
    }
    unsigned sign = dtype == PTO_FP8_E8M0 ? 0 : (unsigned)code & 1U << (width - 1),
             size = (unsigned)code ^ sign;
    double value = plain_magnitude(dtype, size);
    if (size == first_special[dtype])
        value = dtype == PTO_FP8_E4M3 || dtype == PTO_FP8_E8M0 ? NAN : INFINITY;
    else if (dtype == PTO_HF8 ? code == 0x80 : size > first_special[dtype])
        value = NAN;
    return sign ? -value : value;
}

static int ascending(const void *a, const void *b)
{
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

static void climb(pto_dtype dtype, ladder *steps)
{
    steps->count = 0;
    for (unsigned code = 0; code < (dtype == PTO_HF8 ? 128 : first_special[dtype]); code++)
        if (code != first_special[dtype])
            steps->value[steps->count++] = plain_magnitude(dtype, code);
    qsort(steps->value, (size_t)steps->count, sizeof(double), ascending);
    steps->value[steps->count] = plain_magnitude(dtype, first_special[dtype]);
}

/* A value's magnitude, between two neighbours. */
typedef struct {
    double x, below, above;
    bool below_is_odd;
} bracket;

static bracket between(double x, double below, double above)
{
    return (bracket){x, below, above, above > below && (uint64_t)(below / (above - below)) % 2};
}

static bracket on_ladder(double x, const ladder *steps)
{
    int low = 0, high = steps->count;
    while (high - low > 1)
        *(steps->value[(low + high) / 2] <= fabs(x) ? &low : &high) = (low + high) / 2;
    return between(x, steps->value[low], steps->value[high]);
}

static double pick(bracket b, pto_round round)
{
    double size = fabs(b.x), middle = (b.below + b.above) / 2;
    bool up = round == PTO_ROUND_ROUND   ? size >= middle
              : round == PTO_ROUND_FLOOR ? b.x < 0
              : round == PTO_ROUND_CEIL  ? b.x > 0
              : round == PTO_ROUND_TRUNC ? false
              : round == PTO_ROUND_ODD   ? !b.below_is_odd
                                         : size > middle || (size == middle && b.below_is_odd);
    return !isfinite(b.x) ? b.x : copysign(up && size > b.below ? b.above : b.below, b.x);
}

static double expected_integer(pto_dtype to, pto_dtype from, bracket b, pto_round round,
                               bool saturate)
{
    if (to == PTO_BOOL)
        return b.x != 0;
    double whole = isnan(b.x) ? 0 : pick(b, round);
    pto_dtype range = saturate || pto_dtype_bits(to) >= 32 ? to : PTO_INT32;
    bool is_signed = pto_dtypes[range].dtype_class == PTO_CLASS_SIGNED;
    double limit = 2 * (double)(UINT64_C(1) << (pto_dtype_bits(range) - 1 - is_signed));
    if (saturate || pto_dtype_is_float(from))
        whole = PTO_MIN(PTO_MAX(whole, is_signed ? -limit : 0), limit - 1);
    if (whole >= 0x1p63)
        return whole;
    return value_of(to, (uint64_t)(int64_t)whole & UINT64_MAX >> (64 - pto_dtype_bits(to)));
}

static double expected_real(pto_dtype to, const ladder *steps, bracket b, pto_round round,
                            bool saturate)
{
    bool all_finite = pto_dtype_bits(to) == 4;
    if (isnan(b.x))
        return !saturate && !all_finite ? NAN : value_of(to, 0);
    double largest = steps->value[steps->count - 1],
           value = steps->count > 1 ? pick(b, round) : b.x;
    if (fabs(value) <= largest)
        return value;
    /* Rounding to odd truncates first. */
    if (saturate || all_finite || (round == PTO_ROUND_ODD && isfinite(b.x)))
        return copysign(largest, value);
    return to == PTO_FP64 ? value : copysign(value_of(to, first_special[to]), value);
}

static void check_pair(pto_dtype to, pto_dtype from, const uint8_t *codes, int count,
                       const pto_simd *const *paths)
{
    static ladder steps;
    static bracket near[CODES], wholes[CODES];
    static double decoded[CODES];
    static uint64_t results[2][CODES];
    bool is_small = pto_dtype_bits(to) <= 16, is_real = pto_dtype_is_float(to);
    if (is_real && is_small)
        climb(to, &steps);
    else
        steps.count = 1, steps.value[0] = to == PTO_FP32 ? 0x1.fffffep127 : 0x1.fffffffffffffp1023;
    for (int code = 0; is_small && code < 1 << pto_dtype_bits(to); code++)
        decoded[code] = value_of(to, (uint64_t)code);
    for (int i = 0; i < count; i++) {
        double x = value_of(from, pto_load_bits(from, codes, i));
        x = to == PTO_FP8_E8M0 ? fabs(x) : x;
        wholes[i] = between(x, floor(fabs(x)), floor(fabs(x)) + 1);
        near[i] = on_ladder(x, &steps);
    }
    for (int mode = 0; mode < 2 * PTO_ROUND_COUNT; mode++) {
        pto_round round = mode / 2;
        bool saturate = mode % 2;
        paths[0]->convert(results[0], to, codes, from, count, round, saturate);
        for (int path = 1; paths[path]; path++) {
            paths[path]->convert(results[1], to, codes, from, count, round, saturate);
            CHECK_THAT(!memcmp(results[0], results[1], (size_t)pto_dtype_bytes(to, count)),
                       "%s to %s in mode %d differs on %s", pto_dtype_name(from),
                       pto_dtype_name(to), mode, paths[path]->name);
        }
        for (int i = 0; i < count; i++) {
            bracket b = to == from && round && is_real ? on_ladder(pick(wholes[i], round), &steps)
                                                       : near[i];
            uint64_t code = pto_load_bits(to, results[0], i);
            double got = is_small         ? decoded[code]
                         : to == PTO_FP32 ? (pto_lane){.integer = (int32_t)code}.real
                                          : value_of(to, code);
            double wanted = is_real ? expected_real(to, &steps, b, round, saturate)
                                    : expected_integer(to, from, wholes[i], round, saturate);
            bool keeps_sign = !is_real || to == PTO_HF8 || !signbit(got) == !signbit(wanted);
            CHECK_THAT((got == wanted && keeps_sign) || (isnan(got) && isnan(wanted)),
                       "%s %a as %s, round %d, saturate %d, is %a, not %a", pto_dtype_name(from),
                       wholes[i].x, pto_dtype_name(to), round, saturate, got, wanted);
        }
    }
}

static void check_source(pto_dtype from, const void *codes, int count)
{
    const pto_simd *paths[4];
    sample_paths(paths);
    for (pto_dtype to = 0; to < PTO_DTYPE_COUNT; to++)
        if (PTO_DTYPES_ENCODED & PTO_BIT(to))
            check_pair(to, from, codes, count, paths);
}

static void check_every_code(pto_dtype from)
{
    static uint16_t codes[CODES];
    int count = 1 << pto_dtype_bits(from);
    for (int code = 0; code < count; code++)
        pto_store_bits(from, codes, code, (uint64_t)code);
    check_source(from, codes, count);
}

TEST(convert, every_value_of_4_and_8_bits)
{
    for (pto_dtype from = 0; from < PTO_DTYPE_COUNT; from++)
        if (PTO_DTYPES_ENCODED & PTO_BIT(from) && pto_dtype_bits(from) <= 8)
            check_every_code(from);
}

TEST(convert, every_fp16)
{
    check_every_code(PTO_FP16);
}

TEST(convert, every_bf16)
{
    check_every_code(PTO_BF16);
}

TEST(convert, every_16_bit_integer)
{
    check_every_code(PTO_INT16);
    check_every_code(PTO_UINT16);
}

TEST(convert, fp32_on_and_beside_ties)
{
    static uint32_t codes[8191];
    uint64_t random = 1;
    for (size_t i = 0; i < PTO_COUNT_OF(codes); i++) {
        int64_t exponent = i % 2 ? test_random(&random, 0, 255) : test_random(&random, 100, 160);
        int64_t fraction =
            test_random(&random, 0, 0x7fffff) & -(INT64_C(1) << test_random(&random, 0, 23));
        codes[i] = (uint32_t)(test_random(&random, 0, 1) << 31 | exponent << 23 | fraction) +
                   (uint32_t)test_random(&random, -1, 1);
    }
    check_source(PTO_FP32, codes, PTO_COUNT_OF(codes));
}

TEST(convert, wide_types_agree_with_the_definition_on_every_path)
{
    enum { COUNT = 301 };
    uint64_t from_codes[COUNT], to_codes[COUNT] = {0}, random = 2;
    const pto_simd *paths[4];
    sample_paths(paths);
    for (int trial = 0; trial < 3000; trial++) {
        pto_dtype from =
                      trial % 7 ? (pto_dtype)test_random(&random, PTO_INT32, PTO_UINT64) : PTO_FP64,
                  to = (pto_dtype)test_random(&random, 0, PTO_FP4_E1M2);
        pto_round round = (pto_round)test_random(&random, 0, PTO_ROUND_ODD);
        int least_shift = (int)test_random(&random, 0, 63);
        for (int i = 0; i < COUNT; i++) {
            int64_t whole = (int64_t)pto_mix64(++random) >> test_random(&random, least_shift, 63);
            whole = trial % 5 ? whole : whole & INT64_MAX >> least_shift;
            pto_store_bits(from, from_codes, i,
                           from == PTO_FP64 ? pto_encode(from, whole / 64.0L, PTO_ROUND_RINT, false)
                                            : (uint64_t)whole);
        }
        const pto_simd *simd = paths[trial % 3 && paths[1] ? 1 + (trial % 3 == 2 && paths[2]) : 0];
        simd->convert(to_codes, to, from_codes, from, COUNT, round, trial % 2);
        for (int i = 0; i < COUNT; i++)
            CHECK_EQ(pto_load_bits(to, to_codes, i),
                     pto_convert(to, from, pto_load_bits(from, from_codes, i), round, trial % 2));
    }
}

TEST(convert, seeded_contents_are_the_same_on_every_path)
{
    enum { COUNT = 302 };
    const pto_simd *paths[4];
    sample_paths(paths);
    for (int reals = 0; reals < 2; reals++) {
        pto_lane wanted[COUNT], got[COUNT];
        paths[0]->seeded(wanted, 7, 0, COUNT, -3e9, 3e9, reals);
        for (int path = 0; paths[path]; path++) {
            paths[path]->seeded(got, 7, 0, 6, -3e9, 3e9, reals);
            paths[path]->seeded(got + 6, 7, 6, COUNT - 6, -3e9, 3e9, reals);
            for (int i = 0; i < COUNT; i++)
                CHECK_EQ(got[i].integer, wanted[i].integer);
        }
    }
}
