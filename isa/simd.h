/* The loops that compute values. Their one source, in simd/, is compiled once per instruction set,
 * and every build gives the same bits: NaN results are canonical and no sum is reordered. */
#ifndef PTO_ISA_SIMD_H
#define PTO_ISA_SIMD_H

#include "isa/instr.h"
#include "isa/plane.h"

typedef enum {
#define PTO_FN(name, ...) PTO_FN_##name,
#define PTO_SLEEF_FN PTO_FN
#include "isa/simd/functions.def"
#undef PTO_SLEEF_FN
#undef PTO_FN
    PTO_FN_COUNT
} pto_fn;

/* Arithmetic runs on 32-bit lanes: float for the float dtypes, int32 for the rest. */
typedef union {
    float real;
    int32_t integer;
} pto_lane;

/* Lanes that a value function handles at a time, so that its temporaries stay in the host's L1. */
enum { PTO_STRIP_LANES = 1024 };

/* Equal, or both NaN. */
enum { PTO_CMP_SAME = PTO_CMP_GE + 1 };

/* d[i] = f(a[i], b[i]). Unary functions ignore b. d may be a or b, or lie before them. */
typedef void pto_lane_fn(pto_lane *d, const pto_lane *a, const pto_lane *b, int64_t count);

/* c += a . b in fractals of 16 x 16 floats, adding products in order of k. */
typedef struct {
    float *c;       /* [n / 16][c_pitch_rows][16] */
    const float *a; /* [m / 16][k / 16][16][16], k rounded up */
    const float *b; /* [n / 16][k][16] */
    int64_t m, n, k, c_pitch_rows;
    bool from_zero; /* ignore what c holds */
} pto_gemm;

typedef struct {
    uint32_t score, index;
} pto_sort_record;

typedef struct {
    const pto_sort_record *first;
    int64_t count;
} pto_sort_list;

enum { PTO_MERGE_LISTS = 4 };

typedef struct {
    const char *name;
    pto_lane_fn *const *real_fn, *const *integer_fn; /* by pto_fn */
    /* Repeats one element of 1, 2, 4 or 8 bytes. */
    void (*fill)(void *to, uint64_t bits, int64_t element_bytes, int64_t count);
    /* Between lanes and FP32, FP16, BF16 or an integer of 8 to 32 bits. Narrowing rounds to nearest
     * even, or keeps the low bits. */
    void (*widen)(pto_lane *to, const void *from, pto_dtype dtype, int64_t count);
    void (*narrow)(void *to, const pto_lane *from, pto_dtype dtype, int64_t count);
    /* pto_convert, over an array of any dtype. `to` and `from` are one array, or are apart. */
    void (*convert)(void *to, pto_dtype to_dtype, const void *from, pto_dtype from_dtype,
                    int64_t count, pto_round round, bool saturate);
    /* Copies rows x cols elements between planes that do not overlap. */
    void (*copy)(const pto_plane *to, const pto_plane *from, int64_t rows, int64_t cols,
                 int64_t element_bytes);
    /* One bit for each pair, low bit first, with zeros to the end of the last byte. `cmp` is a
     * pto_cmp or PTO_CMP_SAME. This and `select` take at most PTO_STRIP_LANES. */
    void (*compare)(uint8_t *bits, const pto_lane *a, const pto_lane *b, bool reals, int cmp,
                    int64_t count);
    /* a where the bit is set, otherwise b. */
    void (*select)(pto_lane *to, const uint8_t *bits, const pto_lane *a, const pto_lane *b,
                   int64_t count);
    /* to[i] = from[index[i]], for elements of 2 or 4 bytes. */
    void (*gather)(void *to, const void *from, const pto_lane *index, int64_t element_bytes,
                   int64_t count);
    /* How many unsigned elements of 4 or 8 bytes, from the first on, are below `limit`. */
    int64_t (*count_below)(const void *from, int64_t element_bytes, uint32_t limit, int64_t count);
    /* The position of the first lane that is `wanted` by PTO_CMP_SAME, or else `count`. */
    int64_t (*find)(const pto_lane *lanes, pto_lane wanted, bool reals, int64_t count);
    /* Makes sorted records of at most PTO_SORT_RUN scores, of FP16 or else FP32. */
    void (*sort_run)(pto_sort_record *to, const void *scores, const uint32_t *index, int count,
                     bool is_half);
    /* The first `count` records of PTO_MERGE_LISTS sorted lists, or all if they have fewer. `spare`
     * has 8 bytes for each of their records and for each list. */
    void (*merge)(pto_sort_record *to, int64_t count, const pto_sort_list *lists, bool is_half,
                  void *spare);
    /* Blocks of four words of Philox4x32-10, from a 128-bit counter on. */
    void (*philox)(uint32_t *to, uint64_t key, uint64_t counter_low, uint64_t counter_high,
                   int64_t blocks);
    /* Elements from `first` on of a tensor's seeded contents, which lie evenly from `low` up to
     * `high`. `first` is even, and an odd `count` is rounded up. */
    void (*seeded)(pto_lane *to, uint64_t key, int64_t first, int64_t count, double low,
                   double high, bool reals);
    void (*gemm)(const pto_gemm *gemm);
} pto_simd;

/* The path called `name` (avx512, avx2 or portable), or with NULL the fastest that the host has. */
pto_status pto_simd_select(const char *name, const pto_simd **simd, pto_error *error);

#endif
