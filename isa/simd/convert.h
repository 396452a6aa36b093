/* What the files of conversions share. */
#ifndef PTO_ISA_SIMD_CONVERT_H
#define PTO_ISA_SIMD_CONVERT_H

#include "isa/simd/target.h"

enum { FP32_INFINITY = 0x7f800000, FP32_MAGNITUDE = 0x7fffffff };

PTO_INLINE float as_real(uint32_t bits)
{
    return (pto_lane){.integer = (int32_t)bits}.real;
}

PTO_INLINE uint32_t as_bits(float real)
{
    return (uint32_t)(pto_lane){.real = real}.integer;
}

/* Whether a finite value that is too large stays finite. */
PTO_INLINE bool rounds_inward(float x, pto_round round)
{
    return (round == PTO_ROUND_TRUNC) | (round == PTO_ROUND_ODD) |
           ((round == PTO_ROUND_CEIL) & (x < 0)) | ((round == PTO_ROUND_FLOOR) & (x > 0));
}

void ON_PATH(round_to_whole)(pto_lane *lanes, int64_t count, pto_round round);

/* Between the codes of a float type of 8 or 4 bits, one to a lane, and FP32. In place, and at most
 * PTO_STRIP_LANES at a time. */
void ON_PATH(decode_small)(pto_lane *lanes, int64_t count, pto_dtype dtype);
void ON_PATH(encode_small)(pto_lane *lanes, int64_t count, pto_dtype dtype, pto_round round,
                           bool saturate);

#endif
