/* Rounding, by value: the references never build a bit pattern. */
#include "kernels/golden/golden.h"

#include <float.h>
#include <math.h>
#include <string.h>

typedef struct {
    int fraction_bits, least_exponent;
    double largest, beyond; /* the greatest finite value, and what overflow gives */
} format;

static const format formats[PTO_DTYPE_COUNT] = {
    [PTO_FP32] = {23, -126, FLT_MAX, INFINITY},   [PTO_FP16] = {10, -14, 65504, INFINITY},
    [PTO_BF16] = {7, -126, 0x1.fep127, INFINITY}, [PTO_FP8_E4M3] = {3, -6, 448, NAN},
    [PTO_FP8_E5M2] = {2, -14, 57344, INFINITY},   [PTO_FP8_E8M0] = {0, -127, 0x1p127, NAN},
    [PTO_HF8] = {3, -22, 32768, INFINITY},        [PTO_FP4_E2M1] = {1, 0, 6, 6},
    [PTO_FP4_E1M2] = {2, 0, 1.75, 1.75},
};

static double whole(double x, pto_round mode)
{
    switch (mode) {
    case PTO_ROUND_ROUND:
        return round(x);
    case PTO_ROUND_FLOOR:
        return floor(x);
    case PTO_ROUND_CEIL:
        return ceil(x);
    case PTO_ROUND_TRUNC:
        return trunc(x);
    case PTO_ROUND_ODD:
        return fmod(floor(x), 2) != 0 ? floor(x) : ceil(x);
    default:
        return rint(x);
    }
}

static double power_of_two(int exponent)
{
    uint64_t bits = (uint64_t)(exponent + 1023) << 52;
    double value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

static double to_float(pto_dtype dtype, pto_round mode, double x)
{
    const format *f = &formats[dtype];
    x = dtype == PTO_FP8_E8M0 ? fabs(x) : x; /* it has neither a sign nor a zero */
    uint64_t bits;
    memcpy(&bits, &x, sizeof bits);
    int exponent = (int)(bits >> 52 & 0x7ff) - 1023, fraction_bits = f->fraction_bits;
    exponent = PTO_MIN(PTO_MAX(exponent, f->least_exponent), 512);
    if (dtype == PTO_HF8) /* its precision tapers away from 1 */
        for (int size = PTO_MAX(exponent, -exponent); size >= 4 && fraction_bits > 0; size /= 2)
            fraction_bits--;
    double rounded = whole(x * power_of_two(fraction_bits - exponent), mode) *
                     power_of_two(exponent - fraction_bits);
    if (fabs(rounded) > f->largest) {
        bool inward = mode == PTO_ROUND_TRUNC || mode == PTO_ROUND_ODD ||
                      mode == (x > 0 ? PTO_ROUND_FLOOR : PTO_ROUND_CEIL);
        rounded = copysign(inward && isfinite(x) ? f->largest : f->beyond, x);
    }
    if (dtype == PTO_FP8_E8M0 && rounded == 0)
        return 0x1p-127;
    return isnan(x) && isfinite(f->beyond) ? 0 : rounded;
}

/* The usual case, without a branch: adding a number whose last place is the format's rounds. */
static void to_nearest(const format *f, double *values, int64_t count)
{
    double least = power_of_two(f->least_exponent), largest = f->largest;
    double shift = 1.5 * power_of_two(DBL_MANT_DIG - 1 - f->fraction_bits);
    for (int64_t i = 0; i < count; i++) {
        union {
            double real;
            uint64_t bits;
        } power = {values[i]};
        power.bits &= UINT64_C(0x7ff) << (DBL_MANT_DIG - 1);
        double big = PTO_MIN(PTO_MAX(power.real, least), 0x1p512) * shift;
        double size = fabs(values[i]) + big - big;
        values[i] = copysign(size > largest ? INFINITY : size, values[i]);
    }
}

/* Clamps to at least 32 bits, then keeps the low bits. */
static double to_integer(pto_dtype dtype, pto_round mode, double x)
{
    int bits = pto_dtype_bits(dtype);
    bool is_signed = pto_dtypes[dtype].dtype_class == PTO_CLASS_SIGNED;
    double span = power_of_two(bits), low = is_signed ? -span / 2 : 0;
    x = isnan(x) ? 0 : whole(x, mode);
    if (x >= low && x < low + span)
        return x;
    if (bits >= 32)
        return x < low ? low : low + span - 1;
    x = fmin(fmax(x, INT32_MIN), INT32_MAX);
    return x - span * floor((x - low) / span);
}

void pto_golden_round(pto_dtype dtype, pto_round round, double *values, int64_t count)
{
    if (dtype == PTO_FP64)
        return;
    if (dtype <= PTO_BF16 && round == PTO_ROUND_RINT) {
        to_nearest(&formats[dtype], values, count);
        return;
    }
    for (int64_t i = 0; i < count; i++)
        values[i] = dtype == PTO_BOOL           ? values[i] != 0
                    : pto_dtype_is_float(dtype) ? to_float(dtype, round, values[i])
                                                : to_integer(dtype, round, values[i]);
}
