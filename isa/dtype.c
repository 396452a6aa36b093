#include "isa/dtype.h"

#include <stdio.h>
#include <string.h>
#include <strings.h>

const pto_dtype_info pto_dtypes[PTO_DTYPE_COUNT] = {
    [PTO_FP32] = {"fp32", {"f32", "float32"}, 5, PTO_CLASS_FLOAT},
    [PTO_FP16] = {"fp16", {"f16", "float16"}, 4, PTO_CLASS_FLOAT},
    [PTO_BF16] = {"bf16", {"bfloat16"}, 4, PTO_CLASS_FLOAT},
    [PTO_INT8] = {"int8", {"i8", "si8"}, 3, PTO_CLASS_SIGNED},
    [PTO_UINT8] = {"uint8", {"u8", "ui8"}, 3, PTO_CLASS_UNSIGNED},
    [PTO_INT16] = {"int16", {"i16", "si16"}, 4, PTO_CLASS_SIGNED},
    [PTO_UINT16] = {"uint16", {"u16", "ui16"}, 4, PTO_CLASS_UNSIGNED},
    [PTO_INT32] = {"int32", {"i32", "si32"}, 5, PTO_CLASS_SIGNED},
    [PTO_UINT32] = {"uint32", {"u32", "ui32"}, 5, PTO_CLASS_UNSIGNED},
    [PTO_INT64] = {"int64", {"i64", "si64"}, 6, PTO_CLASS_SIGNED},
    [PTO_UINT64] = {"uint64", {"u64", "ui64"}, 6, PTO_CLASS_UNSIGNED},
    [PTO_BOOL] = {"bool", {0}, 3, PTO_CLASS_UNSIGNED},
    [PTO_INT4] = {"int4", {"i4"}, 2, PTO_CLASS_SIGNED},
    [PTO_FP64] = {"fp64", {"f64", "float64"}, 6, PTO_CLASS_FLOAT},
    [PTO_FP8_E4M3] = {"fp8e4m3", {"fp8_e4m3", "float8_e4m3fn"}, 3, PTO_CLASS_FLOAT},
    [PTO_FP8_E5M2] = {"fp8e5m2", {"fp8_e5m2", "float8_e5m2"}, 3, PTO_CLASS_FLOAT},
    [PTO_FP8_E8M0] = {"fp8e8m0", {"fp8_e8m0", "float8_e8m0fnu"}, 3, PTO_CLASS_FLOAT},
    [PTO_HF8] = {"hf8", {"hifloat8"}, 3, PTO_CLASS_FLOAT},
    [PTO_FP4_E2M1] = {"fp4e2m1", {"fp4_e2m1"}, 2, PTO_CLASS_FLOAT},
    [PTO_FP4_E1M2] = {"fp4e1m2", {"fp4_e1m2"}, 2, PTO_CLASS_FLOAT},
    [PTO_FP8] = {"fp8", {0}, 3, PTO_CLASS_FLOAT},
    [PTO_HF4] = {"hf4", {0}, 2, PTO_CLASS_FLOAT},
};

static bool is_named(const pto_dtype_info *info, const char *name)
{
    for (size_t i = 0; i < PTO_COUNT_OF(info->aliases); i++)
        if (info->aliases[i] && strcasecmp(name, info->aliases[i]) == 0)
            return true;
    return strcasecmp(name, info->name) == 0;
}

pto_status pto_dtype_parse(const char *name, pto_dtype *dtype, pto_error *error)
{
    for (*dtype = 0; *dtype < PTO_DTYPE_COUNT; ++*dtype)
        if (is_named(&pto_dtypes[*dtype], name))
            return PTO_OK;
    char list[256];
    pto_dtype_list(PTO_DTYPES_ALL, list, sizeof list);
    return pto_fail(error, PTO_BAD_INPUT, "unknown dtype '%s'; the choices are %s", name, list);
}

void pto_dtype_list(uint32_t set, char *list, size_t list_bytes)
{
    size_t used = 0;
    list[0] = '\0';
    for (pto_dtype dtype = 0; dtype < PTO_DTYPE_COUNT && used < list_bytes; dtype++)
        if (set & PTO_BIT(dtype))
            used += (size_t)snprintf(list + used, list_bytes - used, "%s%s", used ? ", " : "",
                                     pto_dtype_name(dtype));
}

/* The host is little-endian, as the chip is. */
_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "big-endian hosts are not supported");

uint64_t pto_load_bits(pto_dtype dtype, const void *array, int64_t index)
{
    const uint8_t *bytes = array;
    uint64_t bits = 0;
    switch (pto_dtype_bits(dtype)) {
    case 4:
        return bytes[index / 2] >> (index % 2 * 4) & 15;
    case 8:
        return bytes[index];
    case 16:
        memcpy(&bits, bytes + 2 * index, 2);
        return bits;
    case 32:
        memcpy(&bits, bytes + 4 * index, 4);
        return bits;
    default:
        memcpy(&bits, bytes + 8 * index, 8);
        return bits;
    }
}

void pto_store_bits(pto_dtype dtype, void *array, int64_t index, uint64_t bits)
{
    uint8_t *bytes = array;
    int shift = (int)(index % 2 * 4);
    switch (pto_dtype_bits(dtype)) {
    case 4:
        bytes[index / 2] = (uint8_t)((bytes[index / 2] & ~(15U << shift)) | (bits & 15) << shift);
        break;
    case 8:
        bytes[index] = (uint8_t)bits;
        break;
    case 16:
        memcpy(bytes + 2 * index, &bits, 2);
        break;
    case 32:
        memcpy(bytes + 4 * index, &bits, 4);
        break;
    default:
        memcpy(bytes + 8 * index, &bits, 8);
    }
}
