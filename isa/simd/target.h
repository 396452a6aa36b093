/* What differs between the builds of this folder. The build defines PTO_SIMD_PATH as its name. */
#ifndef PTO_ISA_SIMD_TARGET_H
#define PTO_ISA_SIMD_TARGET_H

#include "isa/simd.h"

#include <math.h>
#include <string.h>

#define PASTE_(a, b) a##b
#define PASTE(a, b) PASTE_(a, b)
#define ON_PATH(name) PASTE(pto_simd_##name##_, PTO_SIMD_PATH)

#if defined(__AVX512F__)
#define VECTOR_LANES 16
#define SLEEF(name, accuracy) Sleef_cinz_##name##f16_##accuracy##avx512fnofma
#elif defined(__AVX2__)
#define VECTOR_LANES 8
#define SLEEF(name, accuracy) Sleef_cinz_##name##f8_##accuracy##avx
#elif defined(__x86_64__)
#define VECTOR_LANES 4
#define SLEEF(name, accuracy) Sleef_cinz_##name##f4_##accuracy##sse2
#else
#define VECTOR_LANES 4
#define SLEEF(name, accuracy) Sleef_cinz_##name##f4_##accuracy##advsimdnofma
#endif

#ifdef __AVX2__
#include <immintrin.h>
#endif

/* Buffers are bytes, so every view of them may alias. */
typedef float real_vector __attribute__((vector_size(4 * VECTOR_LANES), aligned(4), may_alias));
typedef int32_t mask_vector __attribute__((vector_size(4 * VECTOR_LANES), aligned(4), may_alias));

#define UNROLLED _Pragma("GCC unroll 16")

/* A loop whose iterations are independent, so that it is vectorised without overlap checks. */
#define EACH_LANE(i, count) _Pragma("omp simd") for (int64_t i = 0; i < (count); i++)

PTO_INLINE float canonical(float x)
{
    return x != x ? NAN : x;
}

PTO_INLINE real_vector canonical_vector(real_vector x)
{
#if VECTOR_LANES == 16
    return _mm512_mask_mov_ps(x, _mm512_cmp_ps_mask(x, x, _CMP_UNORD_Q), _mm512_set1_ps(NAN));
#elif VECTOR_LANES == 8
    return _mm256_blendv_ps(x, _mm256_set1_ps(NAN), _mm256_cmp_ps(x, x, _CMP_UNORD_Q));
#else
    mask_vector is_nan = ((mask_vector)x & INT32_MAX) > 0x7f800000;
    return (real_vector)(((mask_vector)x & ~is_nan) | (is_nan & 0x7fc00000));
#endif
}

/* Whether a comparison holds in every lane. */
PTO_INLINE bool all_lanes(mask_vector mask)
{
#if VECTOR_LANES == 16
    return _mm512_movepi32_mask((__m512i)mask) == UINT16_MAX;
#elif VECTOR_LANES == 8
    return _mm256_movemask_ps((__m256)mask) == UINT8_MAX;
#else
    int32_t all = -1;
    _Pragma("omp simd reduction(& : all)") for (int i = 0; i < VECTOR_LANES; i++) all &= mask[i];
    return all != 0;
#endif
}

/* a * b + c, rounded once. */
PTO_INLINE real_vector multiply_add(float a, real_vector b, real_vector c)
{
#if defined(__AVX512F__)
    return _mm512_fmadd_ps(_mm512_set1_ps(a), b, c);
#elif defined(__AVX2__)
    return _mm256_fmadd_ps(_mm256_set1_ps(a), b, c);
#else
    for (int i = 0; i < VECTOR_LANES; i++)
        c[i] = fmaf(a, b[i], c[i]);
    return c;
#endif
}

extern pto_lane_fn *const ON_PATH(real_fn)[PTO_FN_COUNT];
extern pto_lane_fn *const ON_PATH(integer_fn)[PTO_FN_COUNT];
void ON_PATH(fill)(void *to, uint64_t bits, int64_t element_bytes, int64_t count);
void ON_PATH(widen)(pto_lane *to, const void *from, pto_dtype dtype, int64_t count);
void ON_PATH(narrow)(void *to, const pto_lane *from, pto_dtype dtype, int64_t count);
void ON_PATH(convert)(void *to, pto_dtype to_dtype, const void *from, pto_dtype from_dtype,
                      int64_t count, pto_round round, bool saturate);
void ON_PATH(copy)(const pto_plane *to, const pto_plane *from, int64_t rows, int64_t cols,
                   int64_t element_bytes);
void ON_PATH(compare)(uint8_t *bits, const pto_lane *a, const pto_lane *b, bool reals, int cmp,
                      int64_t count);
void ON_PATH(select)(pto_lane *to, const uint8_t *bits, const pto_lane *a, const pto_lane *b,
                     int64_t count);
void ON_PATH(gather)(void *to, const void *from, const pto_lane *index, int64_t element_bytes,
                     int64_t count);
int64_t ON_PATH(count_below)(const void *from, int64_t element_bytes, uint32_t limit,
                             int64_t count);
int64_t ON_PATH(find)(const pto_lane *lanes, pto_lane wanted, bool reals, int64_t count);
void ON_PATH(sort_run)(pto_sort_record *to, const void *scores, const uint32_t *index, int count,
                       bool is_half);
void ON_PATH(merge)(pto_sort_record *to, int64_t count, const pto_sort_list *lists, bool is_half,
                    void *spare);
void ON_PATH(seeded)(pto_lane *to, uint64_t key, int64_t first, int64_t count, double low,
                     double high, bool reals);
void ON_PATH(philox)(uint32_t *to, uint64_t key, uint64_t counter_low, uint64_t counter_high,
                     int64_t blocks);
void ON_PATH(gemm)(const pto_gemm *gemm);

#endif
