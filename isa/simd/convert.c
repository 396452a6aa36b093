/* Conversions by way of 32-bit lanes. Values that a lane cannot hold go one by one through
 * encoding.c, which also defines what these loops must give. */
#include "isa/simd/convert.h"

#include <float.h>

#define WIDEN(type, result)                \
    EACH_LANE(i, count)                    \
    {                                      \
        type x = ((const type *)from)[i];  \
        to[i].integer = (int32_t)(result); \
    }

#define NARROW(type, result)                    \
    EACH_LANE(i, count)                         \
    {                                           \
        uint32_t x = (uint32_t)from[i].integer; \
        ((type *)to)[i] = (type)(result);       \
    }

PTO_INLINE uint32_t fp16_to_fp32(uint32_t half)
{
    uint32_t size = (half & 0x7fff) << 13;
    uint32_t special = size | FP32_INFINITY | (size > 0x0f800000 ? 0x400000 : 0);
    return (half & 0x8000) << 16 |
           (size >= 0x0f800000 ? special : as_bits(as_real(size) * 0x1p112F));
}

PTO_INLINE uint32_t fp32_to_fp16(uint32_t bits)
{
    uint32_t size = bits & FP32_MAGNITUDE;
    /* Adding 0.5 leaves a subnormal's steps, correctly rounded, in the low bits. */
    uint32_t subnormal = as_bits(as_real(size) + 0.5F) - as_bits(0.5F);
    uint32_t normal = (size - as_bits(0x1p-15F) + 0xfff + (size >> 13 & 1)) >> 13;
    uint32_t finite = size < as_bits(0x1p-14F) ? subnormal : PTO_MIN(normal, 0x7c00);
    return (bits >> 16 & 0x8000) | (size > FP32_INFINITY ? 0x7e00 | (size >> 13 & 0x3ff) : finite);
}

PTO_INLINE uint32_t fp32_to_bf16(uint32_t bits)
{
    return (bits & FP32_MAGNITUDE) > FP32_INFINITY ? 0x7fc0
                                                   : (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
}

/* Each of these two converts whole vectors with the host's own instruction, and says how many. */
static int64_t widen_fp16_natively(pto_lane *to, const uint16_t *from, int64_t count)
{
    int64_t i = 0;
#if defined(__AVX512F__)
    for (; i + 16 <= count; i += 16)
        _mm512_storeu_ps(&to[i].real, _mm512_cvtph_ps(_mm256_loadu_si256((const void *)&from[i])));
#endif
#if defined(__AVX2__)
    for (; i + 8 <= count; i += 8)
        _mm256_storeu_ps(&to[i].real, _mm256_cvtph_ps(_mm_loadu_si128((const void *)&from[i])));
#endif
    (void)to, (void)from, (void)count;
    return i;
}

static int64_t narrow_fp16_natively(void *to, const pto_lane *from, int64_t count)
{
    int64_t i = 0;
#if defined(__AVX512F__)
    for (; i + 16 <= count; i += 16)
        _mm256_storeu_si256((void *)((uint16_t *)to + i),
                            _mm512_cvtps_ph(_mm512_loadu_ps(&from[i].real), 0));
#endif
#if defined(__AVX2__)
    for (; i + 8 <= count; i += 8)
        _mm_storeu_si128((void *)((uint16_t *)to + i),
                         _mm256_cvtps_ph(_mm256_loadu_ps(&from[i].real), 0));
#endif
    (void)to, (void)from, (void)count;
    return i;
}

void ON_PATH(widen)(pto_lane *to, const void *from, pto_dtype dtype, int64_t count)
{
    switch (dtype) {
    case PTO_FP16: {
        int64_t done = widen_fp16_natively(to, from, count);
        to += done, from = (const uint16_t *)from + done, count -= done;
        WIDEN(uint16_t, fp16_to_fp32(x))
        break;
    }
    case PTO_BF16:
        WIDEN(uint16_t, (uint32_t)x << 16)
        break;
    case PTO_INT8:
        WIDEN(uint8_t, (x ^ 0x80) - 0x80)
        break;
    case PTO_UINT8:
    case PTO_BOOL:
        WIDEN(uint8_t, x)
        break;
    case PTO_INT16:
        WIDEN(int16_t, x)
        break;
    case PTO_UINT16:
        WIDEN(uint16_t, x)
        break;
    default:
        memmove(to, from, (size_t)count * sizeof *to);
    }
}

void ON_PATH(narrow)(void *to, const pto_lane *from, pto_dtype dtype, int64_t count)
{
    if (dtype == PTO_FP16) {
        int64_t done = narrow_fp16_natively(to, from, count);
        to = (uint16_t *)to + done, from += done, count -= done;
        NARROW(uint16_t, fp32_to_fp16(x))
    } else if (dtype == PTO_BF16) {
        NARROW(uint16_t, fp32_to_bf16(x))
    } else if (pto_dtype_bits(dtype) == 8) {
        NARROW(uint8_t, x)
    } else if (pto_dtype_bits(dtype) == 16) {
        NARROW(uint16_t, x)
    } else {
        memmove(to, from, (size_t)count * sizeof *from);
    }
}

PTO_INLINE float round_whole(float x, pto_round round)
{
    float whole = truncf(x), away = whole + copysignf(1, x);
    switch (round) {
    case PTO_ROUND_ROUND:
        return fabsf(x - whole) >= 0.5F ? away : whole;
    case PTO_ROUND_FLOOR:
        return floorf(x);
    case PTO_ROUND_CEIL:
        return ceilf(x);
    case PTO_ROUND_TRUNC:
        return whole;
    case PTO_ROUND_ODD:
        return whole != x && truncf(whole * 0.5F) * 2 == whole ? away : whole;
    default:
        return rintf(x);
    }
}

typedef struct {
    int fraction_bits;
    float smallest_normal, largest;
} float_grid;

/* Rounds to a value of a narrower float type, so that narrowing it afterwards is exact. */
PTO_INLINE float round_to_grid(float x, float_grid grid, pto_round round)
{
    float binade = PTO_MAX(as_real(as_bits(x) & FP32_INFINITY), grid.smallest_normal);
    float steps = (float)(1 << grid.fraction_bits);
    /* A subnormal x could vanish in the division and so lose its direction. */
    float scaled = x != 0 && x / binade == 0 ? x : x / binade * steps;
    float rounded = round_whole(scaled, round) / steps * binade;
    bool inward = rounds_inward(x, round);
    rounded = inward && fabsf(rounded) > grid.largest ? copysignf(grid.largest, x) : rounded;
    return fabsf(x) > FLT_MAX ? x : rounded;
}

PTO_INLINE void round_as(pto_lane *lanes, int64_t count, const float_grid *grid, pto_round round)
{
    if (grid) {
        float_grid own = *grid;
        EACH_LANE(i, count) lanes[i].real = round_to_grid(lanes[i].real, own, round);
    } else {
        EACH_LANE(i, count) lanes[i].real = round_whole(lanes[i].real, round);
    }
}

/* To the grid, or without one to whole numbers. Each mode gets its own branch-free loop. */
static void round_lanes(pto_lane *lanes, int64_t count, const float_grid *grid, pto_round round)
{
    switch (round) {
    case PTO_ROUND_ROUND:
        round_as(lanes, count, grid, PTO_ROUND_ROUND);
        break;
    case PTO_ROUND_FLOOR:
        round_as(lanes, count, grid, PTO_ROUND_FLOOR);
        break;
    case PTO_ROUND_CEIL:
        round_as(lanes, count, grid, PTO_ROUND_CEIL);
        break;
    case PTO_ROUND_TRUNC:
        round_as(lanes, count, grid, PTO_ROUND_TRUNC);
        break;
    case PTO_ROUND_ODD:
        round_as(lanes, count, grid, PTO_ROUND_ODD);
        break;
    default:
        round_as(lanes, count, grid, PTO_ROUND_RINT);
    }
}

void ON_PATH(round_to_whole)(pto_lane *lanes, int64_t count, pto_round round)
{
    round_lanes(lanes, count, NULL, round);
}

static void reals_to_float_type(pto_lane *lanes, int64_t count, pto_dtype to, pto_round round,
                                bool saturate)
{
    static const float_grid grids[] = {[PTO_FP32] = {23, FLT_MIN, FLT_MAX},
                                       [PTO_FP16] = {10, 0x1p-14F, 65504},
                                       [PTO_BF16] = {7, FLT_MIN, 0x1.fep127F}};
    if (to != PTO_FP32 && round > PTO_ROUND_RINT)
        round_lanes(lanes, count, &grids[to], round);
    float largest = grids[to].largest;
    if (saturate) {
        EACH_LANE(i, count)
        {
            float x = lanes[i].real;
            lanes[i].real = x != x ? 0 : PTO_MIN(PTO_MAX(x, -largest), largest);
        }
    } else {
        EACH_LANE(i, count) lanes[i].real = canonical(lanes[i].real);
    }
}

static void reals_to_integers(pto_lane *lanes, int64_t count, pto_round round)
{
    round_lanes(lanes, count, NULL, round);
    EACH_LANE(i, count)
    {
        float x = lanes[i].real == lanes[i].real ? lanes[i].real : 0;
        int32_t whole = (int32_t)PTO_MIN(PTO_MAX(x, -0x1p31F), 0x1.fffffep30F);
        lanes[i].integer = x >= 0x1p31F ? INT32_MAX : whole;
    }
}

/* The bits of the greatest magnitude; those of a NaN are greater still. */
static uint32_t largest_bits(const pto_lane *lanes, int64_t count)
{
    int32_t largest = 0;
    _Pragma("omp simd reduction(max : largest)") for (int64_t i = 0; i < count; i++) largest =
        PTO_MAX(largest, lanes[i].integer & FP32_MAGNITUDE);
    return (uint32_t)largest;
}

/* False if the plain conversion would round, and not as asked. */
static bool integers_to_reals(pto_lane *lanes, int64_t count, pto_dtype to, pto_round round)
{
    EACH_LANE(i, count) lanes[i].real = (float)lanes[i].integer;
    return (to == PTO_FP32 && round <= PTO_ROUND_RINT) ||
           largest_bits(lanes, count) < as_bits(0x1p24F);
}

static void clamp_integers(pto_lane *lanes, int64_t count, pto_dtype to)
{
    int32_t high = (int32_t)pto_encode(to, INFINITY, PTO_ROUND_NONE, true);
    int32_t low = pto_dtypes[to].dtype_class == PTO_CLASS_SIGNED ? -high - 1 : 0;
    EACH_LANE(i, count) lanes[i].integer = PTO_MIN(PTO_MAX(lanes[i].integer, low), high);
}

static bool is_small_float(pto_dtype dtype)
{
    return pto_dtype_is_float(dtype) && pto_dtype_bits(dtype) <= 8;
}

/* False unless each is an INT32 value. */
static bool load_wide_integers(pto_lane *lanes, const void *from, pto_dtype dtype, int64_t count)
{
    uint64_t outside = 0, shift = dtype == PTO_INT64 ? UINT64_C(1) << 31 : 0;
#define LOAD(type)                                                                 \
    _Pragma("omp simd reduction(| : outside)") for (int64_t i = 0; i < count; i++) \
    {                                                                              \
        lanes[i].integer = (int32_t)((const type *)from)[i];                       \
        outside |= ((const type *)from)[i] + shift;                                \
    }
    if (dtype == PTO_UINT32) {
        LOAD(uint32_t)
    } else {
        LOAD(uint64_t)
    }
    return outside >> (shift ? 32 : 31) == 0;
}

/* False unless each is an FP32 value. */
static bool load_doubles(pto_lane *lanes, const double *from, int64_t count)
{
    int64_t inexact = 0;
    _Pragma("omp simd reduction(| : inexact)") for (int64_t i = 0; i < count; i++)
    {
        lanes[i].real = (float)from[i];
        inexact |= (float)from[i] != from[i];
    }
    return !inexact;
}

static void load_nibbles(pto_lane *lanes, const uint8_t *from, int64_t count, int32_t sign)
{
    EACH_LANE(i, (count + 1) / 2)
    {
        lanes[2 * i].integer = ((from[i] & 15) ^ sign) - sign;
        lanes[2 * i + 1].integer = (from[i] >> 4 ^ sign) - sign;
    }
}

/* As FP32 or INT32. False if that would change a value. */
static bool load_lanes(pto_lane *lanes, const void *from, pto_dtype dtype, int64_t count)
{
    if (dtype == PTO_FP64)
        return load_doubles(lanes, from, count);
    if (dtype >= PTO_UINT32 && dtype <= PTO_UINT64)
        return load_wide_integers(lanes, from, dtype, count);
    if (pto_dtype_bits(dtype) == 4)
        load_nibbles(lanes, from, count, dtype == PTO_INT4 ? 8 : 0);
    else
        ON_PATH(widen)(lanes, from, is_small_float(dtype) ? PTO_UINT8 : dtype, count);
    if (dtype == PTO_BOOL)
        EACH_LANE(i, count) lanes[i].integer = lanes[i].integer != 0;
    if (is_small_float(dtype))
        ON_PATH(decode_small)(lanes, count, dtype);
    return true;
}

static void store_lanes(void *to, const pto_lane *lanes, pto_dtype dtype, int64_t count)
{
    if (dtype == PTO_FP64) {
        EACH_LANE(i, count)((double *)to)[i] = lanes[i].real;
    } else if (pto_dtype_bits(dtype) == 64) {
        EACH_LANE(i, count)((int64_t *)to)[i] = lanes[i].integer;
    } else if (pto_dtype_bits(dtype) == 4) {
        EACH_LANE(i, count / 2)((uint8_t *)to)[i] =
            (uint8_t)((lanes[2 * i].integer & 15) | (lanes[2 * i + 1].integer & 15) << 4);
        if (count % 2)
            pto_store_bits(dtype, to, count - 1, lanes[count - 1].integer & 15);
    } else {
        ON_PATH(narrow)(to, lanes, dtype, count);
    }
}

/* False if a result may be beyond INT32, where the dtype is not. */
static bool lanes_to_integers(pto_lane *lanes, int64_t count, pto_dtype to, bool from_reals,
                              pto_round round, bool saturate)
{
    bool wide = to >= PTO_UINT32 && to <= PTO_UINT64;
    if (from_reals && wide && largest_bits(lanes, count) >= as_bits(0x1p31F))
        return false;
    if (from_reals)
        reals_to_integers(lanes, count, round);
    if (wide && to != PTO_INT64 && (saturate || from_reals))
        EACH_LANE(i, count) lanes[i].integer = PTO_MAX(lanes[i].integer, 0);
    if (!wide && saturate)
        clamp_integers(lanes, count, to);
    return true;
}

/* False if the lanes cannot give the exact result. */
static bool convert_lanes(pto_lane *lanes, int64_t count, pto_dtype to, pto_dtype from,
                          pto_round round, bool saturate)
{
    bool from_reals = pto_dtype_is_float(from);
    if (to == PTO_BOOL) {
        int32_t significant = from_reals ? FP32_MAGNITUDE : -1;
        EACH_LANE(i, count) lanes[i].integer = (lanes[i].integer & significant) != 0;
        return true;
    }
    if (!pto_dtype_is_float(to))
        return lanes_to_integers(lanes, count, to, from_reals, round, saturate);
    if ((to == PTO_FP64 && saturate) ||
        (!from_reals && !integers_to_reals(lanes, count, to, round)))
        return false;
    if (to == from && round != PTO_ROUND_NONE)
        round_lanes(lanes, count, NULL, round);
    if (is_small_float(to))
        ON_PATH(encode_small)(lanes, count, to, round, saturate);
    else
        reals_to_float_type(lanes, count, to == PTO_FP64 ? PTO_FP32 : to, round, saturate);
    return true;
}

/* Pairs that need no lanes: the cube's operands, indices, and wide types to FP32. False for the
 * rest. */
static bool convert_directly(void *to, pto_dtype to_dtype, const void *from, pto_dtype from_dtype,
                             int64_t count, pto_round round, bool saturate)
{
#define CAST(to_type, from_type) \
    EACH_LANE(i, count)((to_type *)to)[i] = (to_type)((const from_type *)from)[i]
    if (to_dtype == PTO_FP32 && from_dtype == PTO_INT8) {
        CAST(float, int8_t);
    } else if (to_dtype == PTO_FP32 && from_dtype == PTO_INT64 && round <= PTO_ROUND_RINT) {
        CAST(float, int64_t);
    } else if (to_dtype == PTO_FP32 && from_dtype == PTO_FP64 && round <= PTO_ROUND_RINT &&
               !saturate) {
        EACH_LANE(i, count)((float *)to)[i] = canonical((float)((const double *)from)[i]);
    } else if (to_dtype == PTO_INT64 && from_dtype == PTO_INT32) {
        CAST(int64_t, int32_t);
    } else if (to_dtype == PTO_INT32 && from_dtype == PTO_INT64) {
        int64_t low = saturate ? INT32_MIN : INT64_MIN, high = saturate ? INT32_MAX : INT64_MAX;
        EACH_LANE(i, count)((int32_t *)to)[i] =
            (int32_t)PTO_MIN(PTO_MAX(((const int64_t *)from)[i], low), high);
    } else {
        return false;
    }
    return true;
}

/* The commonest pairs, with one pass fewer than the rest. False for another pair. */
static bool convert_halves(void *to, pto_dtype to_dtype, const void *from, pto_dtype from_dtype,
                           int64_t count, pto_lane *spare)
{
    if (to_dtype > PTO_BF16 || from_dtype > PTO_BF16 ||
        (to_dtype == PTO_FP32) == (from_dtype == PTO_FP32))
        return false;
    if (to_dtype == PTO_FP32) {
        ON_PATH(widen)(spare, from, from_dtype, count);
        EACH_LANE(i, count)((float *)to)[i] = canonical(spare[i].real);
    } else {
        EACH_LANE(i, count) spare[i].real = canonical(((const float *)from)[i]);
        ON_PATH(narrow)(to, spare, to_dtype, count);
    }
    return true;
}

void ON_PATH(convert)(void *to, pto_dtype to_dtype, const void *from, pto_dtype from_dtype,
                      int64_t count, pto_round round, bool saturate)
{
    if (convert_directly(to, to_dtype, from, from_dtype, count, round, saturate))
        return;
    _Alignas(64) pto_lane lanes[PTO_STRIP_LANES];
    for (int64_t done = 0; done < count; done += PTO_STRIP_LANES) {
        int64_t strip = PTO_MIN(count - done, PTO_STRIP_LANES);
        void *strip_to = (uint8_t *)to + pto_dtype_bytes(to_dtype, done);
        const void *strip_from = (const uint8_t *)from + pto_dtype_bytes(from_dtype, done);
        if (!saturate && round <= PTO_ROUND_RINT &&
            convert_halves(strip_to, to_dtype, strip_from, from_dtype, strip, lanes))
            continue;
        if (load_lanes(lanes, strip_from, from_dtype, strip) &&
            convert_lanes(lanes, strip, to_dtype, from_dtype, round, saturate)) {
            store_lanes(strip_to, lanes, to_dtype, strip);
            continue;
        }
        for (int64_t i = 0; i < strip; i++)
            pto_store_bits(to_dtype, strip_to, i,
                           pto_convert(to_dtype, from_dtype,
                                       pto_load_bits(from_dtype, strip_from, i), round, saturate));
    }
}
