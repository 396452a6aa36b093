/* The definition of every encoding and rounding mode, one value at a time. The SIMD conversions
 * are tested against it. */
#include "isa/dtype.h"

#include <math.h>
#include <string.h>

/* A sign, an exponent and a fraction. Codes above `largest` are infinity, if any, and NaNs. */
typedef struct {
    int fraction_bits, bias;
    uint64_t largest, infinity, nan;
} float_format;

static const float_format float_formats[PTO_DTYPE_COUNT] = {
    [PTO_FP64] = {52, 1023, 0x7fefffffffffffff, 0x7ff0000000000000, 0x7ff8000000000000},
    [PTO_FP32] = {23, 127, 0x7f7fffff, 0x7f800000, 0x7fc00000},
    [PTO_FP16] = {10, 15, 0x7bff, 0x7c00, 0x7e00},
    [PTO_BF16] = {7, 127, 0x7f7f, 0x7f80, 0x7fc0},
    [PTO_FP8_E4M3] = {3, 7, 0x7e, 0, 0x7f},
    [PTO_FP8_E5M2] = {2, 15, 0x7b, 0x7c, 0x7e},
    [PTO_FP4_E2M1] = {1, 1, 7, 0, 0},
    [PTO_FP4_E1M2] = {2, 1, 7, 0, 0},
};

enum { HF8_NAN = 0x80, HF8_INFINITY = 0x6f, HF8_LARGEST = 0x6e, E8M0_NAN = 255, E8M0_BIAS = 127 };

static uint64_t low_bits(uint64_t bits, pto_dtype dtype)
{
    return bits & UINT64_MAX >> (64 - pto_dtype_bits(dtype));
}

static int64_t integer_from_bits(pto_dtype dtype, uint64_t bits)
{
    int unused = 64 - pto_dtype_bits(dtype);
    if (dtype == PTO_BOOL)
        return low_bits(bits, dtype) != 0;
    return pto_dtypes[dtype].dtype_class == PTO_CLASS_SIGNED ? (int64_t)(bits << unused) >> unused
                                                             : (int64_t)low_bits(bits, dtype);
}

static long double round_whole(long double value, pto_round round)
{
    long double whole = truncl(value), away = whole + copysignl(1, value);
    if (whole == value || isnan(value))
        return value;
    switch (round) {
    case PTO_ROUND_ROUND:
        return fabsl(value - whole) >= 0.5L ? away : whole;
    case PTO_ROUND_FLOOR:
        return value < 0 ? away : whole;
    case PTO_ROUND_CEIL:
        return value > 0 ? away : whole;
    case PTO_ROUND_TRUNC:
        return whole;
    case PTO_ROUND_ODD:
        return fmodl(whole, 2) == 0 ? away : whole;
    default:
        return rintl(value);
    }
}

/* Whether a finite value beyond the largest code stays finite. */
static bool rounds_inward(long double value, pto_round round)
{
    return !isinf(value) && (round == PTO_ROUND_TRUNC || round == PTO_ROUND_ODD ||
                             round == (value < 0 ? PTO_ROUND_CEIL : PTO_ROUND_FLOOR));
}

static long double decode_magnitude(const float_format *format, uint64_t code)
{
    if (code > format->largest)
        return code == format->infinity ? INFINITY : NAN;
    uint64_t one = UINT64_C(1) << format->fraction_bits, fraction = code & (one - 1);
    int field = (int)(code >> format->fraction_bits);
    return ldexpl((long double)(field ? one + fraction : fraction),
                  PTO_MAX(field, 1) - format->bias - format->fraction_bits);
}

static uint64_t encode_magnitude(const float_format *format, long double value, pto_round round,
                                 bool saturate)
{
    if (value == 0)
        return 0;
    int exponent = isinf(value) ? 0 : PTO_MAX(ilogbl(value), 1 - format->bias);
    if (!isinf(value) &&
        exponent + format->bias <= (int)(format->largest >> format->fraction_bits)) {
        long double steps = round_whole(ldexpl(value, format->fraction_bits - exponent), round);
        uint64_t code = ((uint64_t)(exponent + format->bias - 1) << format->fraction_bits) +
                        (uint64_t)fabsl(steps);
        if (code <= format->largest)
            return code;
    }
    if (saturate || rounds_inward(value, round) || !format->nan)
        return format->largest;
    return format->infinity ? format->infinity : format->nan;
}

/* HiFloat8: a prefix gives the widths of the exponent and the fraction. */
static const struct {
    unsigned prefix;
    int exponent_bits, fraction_bits;
} hf8_ranges[] = {{0x08, 0, 3}, {0x10, 1, 3}, {0x20, 2, 3}, {0x40, 3, 2}, {0x60, 4, 1}};

static long double decode_hf8_magnitude(unsigned code)
{
    if (code == HF8_INFINITY)
        return INFINITY;
    if (code < hf8_ranges[0].prefix)
        return code ? ldexpl(1, (int)code - 23) : 0;
    size_t range = PTO_COUNT_OF(hf8_ranges) - 1;
    while (code < hf8_ranges[range].prefix)
        range--;
    int fraction_bits = hf8_ranges[range].fraction_bits;
    int field = (int)(code - hf8_ranges[range].prefix) >> fraction_bits;
    int leading_one = (1 << hf8_ranges[range].exponent_bits) / 2;
    int exponent = field >= leading_one ? -field : field + leading_one;
    unsigned one = PTO_BIT(fraction_bits);
    return ldexpl(one + (code & (one - 1)), exponent - fraction_bits);
}

static size_t hf8_range_of(int exponent)
{
    return exponent ? (size_t)(32 - __builtin_clz((unsigned)(exponent < 0 ? -exponent : exponent)))
                    : 0;
}

static uint64_t encode_hf8_magnitude(long double value, pto_round round, bool saturate)
{
    if (value == 0)
        return 0;
    if (!isinf(value)) {
        int exponent = PTO_MAX(ilogbl(value), -22);
        int bits =
            exponent < -15 || exponent > 15 ? 0 : hf8_ranges[hf8_range_of(exponent)].fraction_bits;
        long double size =
            fabsl(ldexpl(round_whole(ldexpl(value, bits - exponent), round), exponent - bits));
        if (size < 0x1p-15L)
            return size == 0 ? 0 : (uint64_t)(ilogbl(size) + 23);
        if (size <= 0x1p15L) {
            exponent = ilogbl(size);
            size_t range = hf8_range_of(exponent);
            bits = hf8_ranges[range].fraction_bits;
            int field =
                exponent < 0 ? -exponent : exponent - (1 << hf8_ranges[range].exponent_bits) / 2;
            return hf8_ranges[range].prefix + ((unsigned)field << bits) +
                   (unsigned)ldexpl(size, bits - exponent) - PTO_BIT(bits);
        }
    }
    return saturate || rounds_inward(value, round) ? HF8_LARGEST : HF8_INFINITY;
}

static uint64_t encode_e8m0(long double value, pto_round round, bool saturate)
{
    if (value == 0)
        return 0;
    int code = E8M0_NAN;
    if (!isinf(value)) {
        int exponent = ilogbl(value);
        code = exponent + (round_whole(ldexpl(value, -exponent), round) > 1) + E8M0_BIAS;
    }
    return (uint64_t)PTO_MIN(PTO_MAX(code, 0),
                             E8M0_NAN - (saturate || rounds_inward(value, round)));
}

static uint64_t clamp_to_integer(pto_dtype dtype, long double whole)
{
    bool is_signed = pto_dtypes[dtype].dtype_class == PTO_CLASS_SIGNED;
    long double largest = (long double)(UINT64_MAX >> (64 - pto_dtype_bits(dtype) + is_signed));
    long double smallest = is_signed ? -largest - 1 : 0;
    whole = PTO_MIN(PTO_MAX(whole, smallest), largest);
    return is_signed ? (uint64_t)(int64_t)whole : (uint64_t)whole;
}

long double pto_decode(pto_dtype dtype, uint64_t bits)
{
    if (!pto_dtype_is_float(dtype))
        return dtype == PTO_UINT64 ? (long double)bits
                                   : (long double)integer_from_bits(dtype, bits);
    if (dtype == PTO_FP8_E8M0)
        return bits == E8M0_NAN ? NAN : ldexpl(1, (int)bits - E8M0_BIAS);
    if (dtype == PTO_HF8 && bits == HF8_NAN)
        return NAN;
    uint64_t sign = UINT64_C(1) << (pto_dtype_bits(dtype) - 1), code = bits & (sign - 1);
    long double size = dtype == PTO_HF8 ? decode_hf8_magnitude((unsigned)code)
                                        : decode_magnitude(&float_formats[dtype], code);
    return bits & sign ? -size : size;
}

uint64_t pto_encode(pto_dtype dtype, long double value, pto_round round, bool saturate)
{
    if (dtype == PTO_BOOL)
        return value != 0;
    if (isnan(value) && (saturate || !pto_dtype_is_float(dtype)))
        return 0;
    if (!pto_dtype_is_float(dtype)) {
        pto_dtype range = saturate || pto_dtype_bits(dtype) >= 32 ? dtype : PTO_INT32;
        return low_bits(clamp_to_integer(range, round_whole(value, round)), dtype);
    }
    if (dtype == PTO_FP8_E8M0)
        return isnan(value) ? E8M0_NAN : encode_e8m0(fabsl(value), round, saturate);
    uint64_t sign = (uint64_t)(signbit(value) != 0) << (pto_dtype_bits(dtype) - 1);
    if (dtype == PTO_HF8) {
        if (isnan(value))
            return HF8_NAN;
        uint64_t code = encode_hf8_magnitude(value, round, saturate);
        return code ? sign | code : 0;
    }
    const float_format *format = &float_formats[dtype];
    return isnan(value) ? format->nan : sign | encode_magnitude(format, value, round, saturate);
}

uint64_t pto_convert(pto_dtype to, pto_dtype from, uint64_t bits, pto_round round, bool saturate)
{
    if (!pto_dtype_is_float(from) && !pto_dtype_is_float(to) && to != PTO_BOOL && !saturate)
        return low_bits((uint64_t)integer_from_bits(from, bits), to);
    long double value = pto_decode(from, bits);
    if (to == from && round != PTO_ROUND_NONE)
        value = round_whole(value, round);
    return pto_encode(to, value, round, saturate);
}

pto_scalar pto_scalar_from_bits(pto_dtype dtype, uint64_t bits)
{
    return pto_dtype_is_float(dtype) ? (pto_scalar){.real = (double)pto_decode(dtype, bits)}
                                     : (pto_scalar){.integer = integer_from_bits(dtype, bits)};
}

uint64_t pto_scalar_to_bits(pto_dtype dtype, pto_scalar scalar)
{
    if (dtype == PTO_FP32 && !isnan(scalar.real)) {
        float value = (float)scalar.real;
        uint32_t bits;
        memcpy(&bits, &value, sizeof bits);
        return bits;
    }
    return pto_dtype_is_float(dtype)
               ? pto_encode(dtype, scalar.real, PTO_ROUND_RINT, false)
               : pto_convert(dtype, PTO_INT64, (uint64_t)scalar.integer, PTO_ROUND_NONE, false);
}
