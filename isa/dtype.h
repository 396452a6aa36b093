/* Element types: their sizes, names and exact conversions. */
#ifndef PTO_ISA_DTYPE_H
#define PTO_ISA_DTYPE_H

#include "base/error.h"
#include "base/util.h"

typedef enum {
    PTO_FP32,
    PTO_FP16,
    PTO_BF16,
    PTO_INT8,
    PTO_UINT8,
    PTO_INT16,
    PTO_UINT16,
    PTO_INT32,
    PTO_UINT32,
    PTO_INT64,
    PTO_UINT64,
    PTO_BOOL,
    PTO_INT4, /* 4-bit types pack two to a byte, the even element in the low half */
    PTO_FP64,
    PTO_FP8_E4M3,
    PTO_FP8_E5M2,
    PTO_FP8_E8M0,
    PTO_HF8,
    PTO_FP4_E2M1,
    PTO_FP4_E1M2,
    PTO_FP8, /* this and the next have a size but no published encoding */
    PTO_HF4,
    PTO_DTYPE_COUNT
} pto_dtype;

/* Sets of dtypes, as bit masks. */
enum {
    PTO_DTYPES_FLOAT = PTO_BIT(PTO_FP32) | PTO_BIT(PTO_FP16), /* what the vector unit computes in */
    PTO_DTYPES_ARITHMETIC = PTO_DTYPES_FLOAT | PTO_BIT(PTO_INT16) | PTO_BIT(PTO_INT32),
    PTO_DTYPES_BITWISE = PTO_BIT(PTO_INT8) | PTO_BIT(PTO_UINT8) | PTO_BIT(PTO_INT16) |
                         PTO_BIT(PTO_UINT16) | PTO_BIT(PTO_INT32) | PTO_BIT(PTO_UINT32) |
                         PTO_BIT(PTO_BOOL),
    PTO_DTYPES_INTEGER = PTO_DTYPES_BITWISE & ~PTO_BIT(PTO_BOOL),
    /* What the vector unit can select and gather. */
    PTO_DTYPES_LANE =
        PTO_DTYPES_ARITHMETIC | PTO_BIT(PTO_BF16) | PTO_BIT(PTO_UINT16) | PTO_BIT(PTO_UINT32),
    PTO_DTYPES_CUBE = PTO_DTYPES_FLOAT | PTO_BIT(PTO_BF16) | PTO_BIT(PTO_INT8),
    PTO_DTYPES_ALL = PTO_BIT(PTO_DTYPE_COUNT) - 1,
    PTO_DTYPES_4_BIT =
        PTO_BIT(PTO_INT4) | PTO_BIT(PTO_FP4_E2M1) | PTO_BIT(PTO_FP4_E1M2) | PTO_BIT(PTO_HF4),
    PTO_DTYPES_WHOLE_BYTES = PTO_DTYPES_ALL & ~PTO_DTYPES_4_BIT,
    PTO_DTYPES_ENCODED = PTO_DTYPES_ALL & ~PTO_BIT(PTO_FP8) & ~PTO_BIT(PTO_HF4),
};

typedef enum { PTO_CLASS_FLOAT, PTO_CLASS_SIGNED, PTO_CLASS_UNSIGNED } pto_dtype_class;

typedef struct {
    const char *name;
    const char *aliases[2];
    uint8_t log2_bits;
    uint8_t dtype_class;
} pto_dtype_info;

extern const pto_dtype_info pto_dtypes[PTO_DTYPE_COUNT];

/* PTO's numbering. NONE rounds as RINT does. */
typedef enum {
    PTO_ROUND_NONE,
    PTO_ROUND_RINT,  /* nearest, ties to even */
    PTO_ROUND_ROUND, /* nearest, ties away from zero */
    PTO_ROUND_FLOOR,
    PTO_ROUND_CEIL,
    PTO_ROUND_TRUNC,
    PTO_ROUND_ODD,
    PTO_ROUND_COUNT
} pto_round;

/* An immediate: `real` for a float dtype, `integer` for the rest. */
typedef union {
    double real;
    int64_t integer;
} pto_scalar;

static inline const char *pto_dtype_name(pto_dtype dtype)
{
    return pto_dtypes[dtype].name;
}

static inline int pto_dtype_bits(pto_dtype dtype)
{
    return 1 << pto_dtypes[dtype].log2_bits;
}

/* Bytes that `count` consecutive elements occupy. */
static inline int64_t pto_dtype_bytes(pto_dtype dtype, int64_t count)
{
    return (count * pto_dtype_bits(dtype) + 7) >> 3;
}

static inline bool pto_dtype_is_float(pto_dtype dtype)
{
    return pto_dtypes[dtype].dtype_class == PTO_CLASS_FLOAT;
}

/* Accepts "fp16", "f16" or "float16", in any letter case. */
pto_status pto_dtype_parse(const char *name, pto_dtype *dtype, pto_error *error);
/* Writes the names in a set, joined by commas. */
void pto_dtype_list(uint32_t set, char *list, size_t list_bytes);

/* The bit pattern of element `index` of an array. */
uint64_t pto_load_bits(pto_dtype dtype, const void *array, int64_t index);
void pto_store_bits(pto_dtype dtype, void *array, int64_t index, uint64_t bits);

/* One value at a time, for any dtype in PTO_DTYPES_ENCODED. A long double holds them all exactly.
 * With `saturate`, overflow gives the largest finite value and NaN gives 0. Without it, integers
 * keep their low bits; a float first clamps to 32 bits, or to the target if that is as wide. */
long double pto_decode(pto_dtype dtype, uint64_t bits);
uint64_t pto_encode(pto_dtype dtype, long double value, pto_round round, bool saturate);
uint64_t pto_convert(pto_dtype to, pto_dtype from, uint64_t bits, pto_round round, bool saturate);

pto_scalar pto_scalar_from_bits(pto_dtype dtype, uint64_t bits);
uint64_t pto_scalar_to_bits(pto_dtype dtype, pto_scalar scalar);

#endif
