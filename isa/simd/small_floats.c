/* The float types of 8 and 4 bits, in loops without branches. encoding.c defines them. */
#include "isa/simd/convert.h"

enum { FP32_FRACTION_BITS = 23, FP32_BIAS = 127, HF8_LEAST_NORMAL = -15, HF8_LEAST = -22 };

/* The codes are of magnitudes, apart from `nan`. `beyond` is what overflow gives. */
typedef struct {
    int32_t fraction_bits, least_exponent;
    int32_t sign, largest, beyond, nan;
} small_format;

static const small_format formats[PTO_DTYPE_COUNT] = {
    [PTO_FP8_E4M3] = {3, -6, 0x80, 0x7e, 0x7f, 0x7f},
    [PTO_FP8_E5M2] = {2, -14, 0x80, 0x7b, 0x7c, 0x7e},
    [PTO_FP8_E8M0] = {0, -127, 0, 0xfe, 0xff, 0xff},
    [PTO_HF8] = {3, HF8_LEAST, 0x80, 0x6e, 0x6f, 0x80},
    [PTO_FP4_E2M1] = {1, 0, 8, 7, 7, 0},
    [PTO_FP4_E1M2] = {2, 0, 8, 7, 7, 0},
};

PTO_INLINE float power_of_two(int32_t exponent)
{
    return as_real((uint32_t)(exponent + FP32_BIAS) << FP32_FRACTION_BITS);
}

PTO_INLINE int32_t exponent_of(float x)
{
    return (int32_t)((as_bits(x) & FP32_INFINITY) >> FP32_FRACTION_BITS) - FP32_BIAS;
}

PTO_INLINE float ieee_magnitude(small_format f, int32_t code)
{
    int32_t binade = PTO_MAX((code >> f.fraction_bits) - 1, 0);
    return (float)(code - (binade << f.fraction_bits)) *
           power_of_two(binade + f.least_exponent - f.fraction_bits);
}

/* HiFloat8 spends more bits on the exponent, and fewer on the fraction, the further it is from 0.
 */
PTO_INLINE int32_t hf8_fraction_bits(int32_t exponent)
{
    int32_t size = PTO_MAX(exponent, -exponent);
    return (size < 4) + (size < 8) + (size < 16);
}

PTO_INLINE float hf8_magnitude(int32_t code)
{
    /* `fields` is the exponent's field above three bits of fraction, of which some may be unused.
     */
    int32_t extra = PTO_MAX((code >> 5) - 1, 0), lead = code >= 0x20 ? 2 << extra : code >> 4;
    int32_t fields = code << extra, size = (fields >> 3 & (lead - 1)) + lead;
    int32_t exponent = code < 0x10 ? 0 : fields >> 3 & lead ? -size : size;
    int32_t bits = (exponent + FP32_BIAS) * 8 + (fields & 7);
    int32_t subnormal = code ? (code + HF8_LEAST - 1 + FP32_BIAS) * 8 : 0;
    return as_real((uint32_t)(code >= 8 ? bits : subnormal) << (FP32_FRACTION_BITS - 3));
}

/* Of a magnitude that HiFloat8 holds. */
PTO_INLINE int32_t hf8_code(float size)
{
    int32_t exponent = exponent_of(size), reach = PTO_MAX(exponent, -exponent);
    int32_t lead = reach >= 8 ? 8 : reach >= 4 ? 4 : PTO_MIN(reach, 2);
    int32_t prefix = lead == 8 ? 0x60 : lead ? lead << 4 : 8, bits = hf8_fraction_bits(exponent);
    int32_t fraction = (int32_t)(as_bits(size) & 0x7fffff) >> (FP32_FRACTION_BITS - bits);
    int32_t normal = prefix + ((exponent < 0 ? reach : reach - lead) << bits) + fraction;
    return exponent >= HF8_LEAST_NORMAL ? normal : PTO_MAX(exponent - HF8_LEAST + 1, 0);
}

void ON_PATH(decode_small)(pto_lane *lanes, int64_t count, pto_dtype dtype)
{
    small_format f = formats[dtype];
    float beyond = f.beyond == f.nan ? NAN : INFINITY;
    if (dtype == PTO_FP8_E8M0) {
        EACH_LANE(i, count)
        {
            int32_t code = lanes[i].integer;
            lanes[i].real = code == f.nan ? NAN : code ? power_of_two(code - FP32_BIAS) : 0x1p-127F;
        }
    } else if (dtype == PTO_HF8) {
        EACH_LANE(i, count)
        {
            int32_t code = lanes[i].integer, magnitude = code & (f.sign - 1);
            float size = magnitude == f.beyond ? beyond : hf8_magnitude(magnitude);
            lanes[i].real = code == f.nan ? NAN : code & f.sign ? -size : size;
        }
    } else {
        EACH_LANE(i, count)
        {
            int32_t code = lanes[i].integer, magnitude = code & (f.sign - 1);
            float special = magnitude == f.beyond ? beyond : NAN;
            float size = magnitude > f.largest ? special : ieee_magnitude(f, magnitude);
            lanes[i].real = code & f.sign ? -size : size;
        }
    }
}

/* Every encoder splits a value into a power of two and a count of steps, and rounds the steps. */
typedef struct {
    _Alignas(64) pto_lane steps[PTO_STRIP_LANES];
    int32_t scale[PTO_STRIP_LANES];
} split;

/* Beyond every type but E8M0. */
PTO_INLINE float bounded(float x)
{
    return fabsf(x) < 0x1p16F ? x : copysignf(0x1p16F, x);
}

/* These three leave the codes of the magnitudes in `steps`; one that overflows is INT32_MAX. */
static void encode_ieee(split *s, const pto_lane *lanes, int64_t count, small_format f,
                        pto_round round)
{
    EACH_LANE(i, count)
    {
        float x = bounded(lanes[i].real);
        s->scale[i] = PTO_MAX(exponent_of(x), f.least_exponent);
        s->steps[i].real = x * power_of_two(f.fraction_bits - s->scale[i]);
    }
    ON_PATH(round_to_whole)(s->steps, count, round);
    EACH_LANE(i, count)
    {
        int32_t code = ((s->scale[i] - f.least_exponent) << f.fraction_bits) +
                       (int32_t)fabsf(s->steps[i].real);
        s->steps[i].integer = code > f.largest ? INT32_MAX : code;
    }
}

static void encode_hf8(split *s, const pto_lane *lanes, int64_t count, pto_round round)
{
    EACH_LANE(i, count)
    {
        float x = bounded(lanes[i].real);
        int32_t exponent = PTO_MAX(exponent_of(x), HF8_LEAST);
        s->scale[i] = exponent - hf8_fraction_bits(exponent);
        s->steps[i].real = x * power_of_two(-s->scale[i]);
    }
    ON_PATH(round_to_whole)(s->steps, count, round);
    EACH_LANE(i, count)
    {
        float size = fabsf(s->steps[i].real) * power_of_two(s->scale[i]);
        s->steps[i].integer = size > 0x1p15F ? INT32_MAX : hf8_code(size);
    }
}

static void encode_e8m0(split *s, const pto_lane *lanes, int64_t count, pto_round round)
{
    EACH_LANE(i, count)
    {
        int32_t fraction = lanes[i].integer & 0x7fffff;
        s->scale[i] = exponent_of(lanes[i].real) + FP32_BIAS;
        s->steps[i].real =
            s->scale[i] ? 1 + (float)fraction * 0x1p-23F : (float)fraction * 0x1p-22F;
    }
    ON_PATH(round_to_whole)(s->steps, count, round);
    EACH_LANE(i, count)
    {
        int32_t code = s->scale[i] + (s->steps[i].real > 1);
        s->steps[i].integer = code > formats[PTO_FP8_E8M0].largest ? INT32_MAX : code;
    }
}

void ON_PATH(encode_small)(pto_lane *lanes, int64_t count, pto_dtype dtype, pto_round round,
                           bool saturate)
{
    small_format f = formats[dtype];
    split s;
    if (dtype == PTO_FP8_E8M0)
        encode_e8m0(&s, lanes, count, round);
    else if (dtype == PTO_HF8)
        encode_hf8(&s, lanes, count, round);
    else
        encode_ieee(&s, lanes, count, f, round);
    int32_t nan = saturate ? 0 : f.nan, infinite = saturate ? f.largest : f.beyond;
    int32_t above = rounds_inward(1, round) ? f.largest : infinite;
    int32_t below = rounds_inward(f.sign ? -1 : 1, round) ? f.largest : infinite;
    int32_t zero_sign = dtype == PTO_HF8 ? 0 : f.sign;
    EACH_LANE(i, count)
    {
        int32_t bits = lanes[i].integer, size = bits & FP32_MAGNITUDE, code = s.steps[i].integer;
        int32_t overflow = size == FP32_INFINITY ? infinite : bits < 0 ? below : above;
        int32_t sign = (code ? f.sign : zero_sign) & bits >> 31;
        lanes[i].integer =
            size > FP32_INFINITY ? nan : sign | (code == INT32_MAX ? overflow : code);
    }
}
