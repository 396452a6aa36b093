#include "base/parallel.h"
#include "kernels/golden/golden.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

static float from_bits(uint32_t bits)
{
    float value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

static float from_half(uint32_t code)
{
    uint32_t fields = (code & 0x7fff) << 13;
    float subnormal = (float)(int32_t)(code & 0x3ff) * 0x1p-24F;
    float normal = from_bits(fields + (fields < 0x7c00 << 13 ? 112U << 23 : 224U << 23));
    return copysignf(fields < 0x400 << 13 ? subnormal : normal, from_bits(code << 16));
}

/* As ldexp, for the exponents of FP32's normal values, but without a call. */
static double scaled(double value, int exponent)
{
    return value * from_bits((uint32_t)(exponent + 127) << 23);
}

/* A magnitude with an exponent field above `fraction_bits` of fraction, and subnormals. */
static double from_fields(int code, int fraction_bits, int bias)
{
    int exponent = code >> fraction_bits, fraction = code & ((1 << fraction_bits) - 1);
    return exponent ? scaled(fraction + (1 << fraction_bits), exponent - bias - fraction_bits)
                    : scaled(fraction, 1 - bias - fraction_bits);
}

static double from_hifloat(int code)
{
    if (code == 0x6f)
        return INFINITY;
    if (code < 8)
        return code ? scaled(1, code - 23) : 0;
    int exponent_bits = code >= 0x20 ? (code >> 5) + 1 : code >= 0x10;
    int fraction_bits = PTO_MIN(3, 5 - exponent_bits), exponent = 0;
    if (exponent_bits) {
        int field = code >> fraction_bits, lead = 1 << (exponent_bits - 1);
        exponent = (field & lead ? -1 : 1) * (lead + (field & (lead - 1)));
    }
    return scaled(1 + scaled(code & ((1 << fraction_bits) - 1), -fraction_bits), exponent);
}

/* The types of 8 bits and fewer that C lacks. */
static double from_small(pto_dtype dtype, int code)
{
    if (dtype == PTO_INT4)
        return code < 8 ? code : code - 16;
    if (PTO_DTYPES_4_BIT & PTO_BIT(dtype))
        return (code & 8 ? -1 : 1) * from_fields(code & 7, dtype == PTO_FP4_E2M1 ? 1 : 2, 1);
    int magnitude = code & 0x7f, sign = code & 0x80 ? -1 : 1;
    switch (dtype) {
    case PTO_FP8_E4M3:
        return magnitude == 0x7f ? NAN : sign * from_fields(magnitude, 3, 7);
    case PTO_FP8_E5M2:
        return from_half((uint32_t)code << 8);
    case PTO_FP8_E8M0:
        return code == 255 ? NAN : ldexp(1, code - 127);
    case PTO_HF8:
        return code == 0x80 ? NAN : sign * from_hifloat(magnitude);
    default:
        return NAN;
    }
}

static int small_code(pto_dtype dtype, const uint8_t *bytes, int64_t index)
{
    return PTO_DTYPES_4_BIT & PTO_BIT(dtype) ? bytes[index / 2] >> (index % 2 * 4) & 15
                                             : bytes[index];
}

#define DECODE(name, stored, expression)                   \
    case name:                                             \
        for (int64_t i = 0; i < count; i++) {              \
            stored x = ((const stored *)array)[first + i]; \
            values[i] = (expression);                      \
        }                                                  \
        break

#define DEFINE_DECODER(function, real)                                                            \
    void function(pto_dtype dtype, const void *array, int64_t first, int64_t count, real *values) \
    {                                                                                             \
        switch (dtype) {                                                                          \
            DECODE(PTO_FP32, float, x);                                                           \
            DECODE(PTO_FP64, double, x);                                                          \
            DECODE(PTO_FP16, uint16_t, from_half(x));                                             \
            DECODE(PTO_BF16, uint16_t, from_bits((uint32_t)x << 16));                             \
            DECODE(PTO_INT8, uint8_t, (x ^ 128) - 128);                                           \
            DECODE(PTO_UINT8, uint8_t, x);                                                        \
            DECODE(PTO_INT16, int16_t, x);                                                        \
            DECODE(PTO_UINT16, uint16_t, x);                                                      \
            DECODE(PTO_INT32, int32_t, x);                                                        \
            DECODE(PTO_UINT32, uint32_t, x);                                                      \
            DECODE(PTO_INT64, int64_t, x);                                                        \
            DECODE(PTO_UINT64, uint64_t, x);                                                      \
            DECODE(PTO_BOOL, uint8_t, x != 0);                                                    \
        default:                                                                                  \
            for (int64_t i = 0; i < count; i++)                                                   \
                values[i] = from_small(dtype, small_code(dtype, array, first + i));               \
        }                                                                                         \
    }

DEFINE_DECODER(pto_golden_floats, float)
DEFINE_DECODER(pto_golden_doubles, double)
DEFINE_DECODER(pto_golden_integers, int64_t)

void pto_golden_pick(pto_dtype dtype, const void *array, int64_t first, const int64_t *offsets,
                     int64_t count, void *picked)
{
#define PICK(type)                      \
    for (int64_t i = 0; i < count; i++) \
    ((type *)picked)[i] = ((const type *)array)[first + offsets[i]]
    int bits = pto_dtype_bits(dtype);
    if (bits == 8)
        PICK(uint8_t);
    else if (bits == 16)
        PICK(uint16_t);
    else if (bits == 32)
        PICK(uint32_t);
    else
        PICK(uint64_t);
}

typedef struct {
    pto_dtype dtype;
    const void *array;
    float *values;
} decoding;

static void decode_range(void *context, int64_t begin, int64_t end)
{
    const decoding *job = context;
    pto_golden_floats(job->dtype, job->array, begin, end - begin, job->values + begin);
}

float *pto_golden_decoded(pto_dtype dtype, const void *array, int64_t count, int threads)
{
    decoding job = {dtype, array, pto_alloc_array(count * (int64_t)sizeof(float))};
    if (job.values)
        pto_parallel_for(threads, count, 1 << 18, decode_range, &job);
    return job.values;
}

double pto_golden_epsilon(pto_dtype dtype)
{
    return dtype == PTO_FP32   ? 0x1p-23
           : dtype == PTO_FP16 ? 0x1p-10
           : dtype == PTO_BF16 ? 0x1p-7
                               : 0;
}

pto_status pto_golden_reals(pto_dtype dtype, int64_t count, pto_expected *out, pto_error *error)
{
    *out = (pto_expected){pto_alloc_array(count * (int64_t)sizeof(float)), PTO_FP32,
                          pto_golden_epsilon(dtype), dtype == PTO_FP16 ? 0x1p-24 : 0x1p-126};
    return out->data ? PTO_OK : pto_out_of_memory(error);
}

void pto_golden_overflow(pto_dtype dtype, float *values, int64_t count)
{
    if (dtype != PTO_FP16 && dtype != PTO_BF16)
        return;
    float limit = dtype == PTO_FP16 ? 65520 : 0x1.ffp127F;
    for (int64_t i = 0; i < count; i++)
        values[i] = fabsf(values[i]) >= limit ? values[i] * INFINITY : values[i];
}
