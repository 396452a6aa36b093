#include "kernels/golden/family.h"

#include <stdlib.h>

pto_status pto_golden_result(const pto_golden_array *array, bool exact, pto_expected *out,
                             pto_error *error)
{
    int64_t count = pto_golden_count(array);
    if (pto_dtype_is_float(array->dtype) && array->dtype != PTO_FP64) {
        PTO_TRY(pto_golden_reals(array->dtype, count, out, error));
        if (exact)
            out->rtol = out->atol = 0;
        return PTO_OK;
    }
    pto_dtype stored = array->dtype == PTO_INT4 ? PTO_INT8 : array->dtype;
    *out = (pto_expected){malloc(pto_dtype_bytes(stored, count)), stored};
    return out->data ? PTO_OK : pto_out_of_memory(error);
}

void pto_golden_put_integer(pto_expected *out, pto_dtype dtype, int64_t number, int64_t value)
{
    value = dtype == PTO_BOOL ? value != 0 : dtype == PTO_INT4 ? ((value & 15) ^ 8) - 8 : value;
    switch (pto_dtype_bits(out->dtype)) {
    case 8:
        ((uint8_t *)out->data)[number] = (uint8_t)value;
        break;
    case 16:
        ((uint16_t *)out->data)[number] = (uint16_t)value;
        break;
    case 32:
        ((uint32_t *)out->data)[number] = (uint32_t)value;
        break;
    default:
        ((int64_t *)out->data)[number] = value;
    }
}

/* The bits of a whole number. The largest 64-bit integers arrive rounded up to a power of two. */
static int64_t integer_bits(pto_dtype dtype, double value)
{
    if (dtype == PTO_UINT64)
        return value >= 0x1p64 ? -1 : (int64_t)(uint64_t)value;
    return value >= 0x1p63 ? INT64_MAX : (int64_t)value;
}

void pto_golden_put(pto_expected *out, pto_dtype dtype, int64_t first, int64_t step, int64_t count,
                    const double *values)
{
    if (out->dtype == PTO_FP32) {
        float *to = (float *)out->data + first;
        for (int64_t i = 0; i < count; i++)
            to[i * step] = (float)values[i];
        for (int64_t i = 0; i < (step == 1 ? 1 : count); i++)
            pto_golden_overflow(dtype, to + i * step, step == 1 ? count : 1);
        return;
    }
    for (int64_t i = 0; i < count; i++)
        if (out->dtype == PTO_FP64)
            ((double *)out->data)[first + i * step] = values[i];
        else
            pto_golden_put_integer(out, dtype, first + i * step, integer_bits(dtype, values[i]));
}

pto_status pto_golden_operator(const char *name, const pto_golden_call *call, int threads,
                               pto_expected *out, pto_error *error)
{
    pto_golden_request request = {name, call, threads, out, error};
    pto_status status;
    if (pto_golden_elementwise(&request, &status) || pto_golden_lines(&request, &status) ||
        pto_golden_movement(&request, &status))
        return status;
    return pto_fail(error, PTO_BAD_INPUT, "there is no golden reference for %s", name);
}
