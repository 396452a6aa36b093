#include "kernels/golden/family.h"

#include <string.h>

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
    *out = (pto_expected){pto_alloc_array(pto_dtype_bytes(stored, count)), stored};
    return out->data ? PTO_OK : pto_out_of_memory(error);
}

void pto_golden_put_integers(pto_expected *out, pto_dtype dtype, int64_t first, int64_t count,
                             const int64_t *values)
{
#define PUT(type, value)                \
    for (int64_t i = 0; i < count; i++) \
    ((type *)data)[first + i] = (type)(value)
    void *data = out->data;
    int bits = pto_dtype_bits(dtype);
    if (dtype == PTO_BOOL)
        PUT(uint8_t, values[i] != 0);
    else if (bits == 4)
        PUT(int8_t, ((values[i] & 15) ^ 8) - 8);
    else if (bits == 8)
        PUT(uint8_t, values[i]);
    else if (bits == 16)
        PUT(uint16_t, values[i]);
    else if (bits == 32)
        PUT(uint32_t, values[i]);
    else
        PUT(int64_t, values[i]);
}

/* The bits of a whole number. The largest 64-bit integers arrive rounded up to a power of two. */
static int64_t integer_bits(pto_dtype dtype, double value)
{
    if (dtype == PTO_UINT64)
        return value >= 0x1p64 ? -1 : (int64_t)(uint64_t)value;
    return value >= 0x1p63 ? INT64_MAX : (int64_t)value;
}

static void put_run(pto_expected *out, pto_dtype dtype, int64_t first, int64_t count,
                    const double *values)
{
    if (out->dtype == PTO_FP64) {
        memcpy((double *)out->data + first, values, count * sizeof *values);
    } else if (out->dtype == PTO_FP32) {
        float *to = (float *)out->data + first;
        for (int64_t i = 0; i < count; i++)
            to[i] = (float)values[i];
        pto_golden_overflow(dtype, to, count);
    } else {
        int64_t integers[PTO_GOLDEN_STRIP];
        for (int64_t i = 0; i < count; i++)
            integers[i] = integer_bits(dtype, values[i]);
        pto_golden_put_integers(out, dtype, first, count, integers);
    }
}

void pto_golden_put(pto_expected *out, pto_dtype dtype, int64_t first, int64_t step, int64_t count,
                    const double *values)
{
    int64_t run = step == 1 ? PTO_GOLDEN_STRIP : 1;
    for (int64_t i = 0; i < count; i += run)
        put_run(out, dtype, first + i * step, PTO_MIN(run, count - i), values + i);
}

pto_status pto_golden_operator(const char *name, const pto_golden_call *call, int threads,
                               pto_expected *out, pto_error *error)
{
#define LONE(name) {#name, pto_golden_##name}
    static const struct {
        const char *name;
        pto_status (*apply)(const pto_golden_request *request);
    } lone[] = {LONE(uniform), LONE(normal), LONE(online_softmax), LONE(online_softmax_update),
                LONE(quant_mx)};
    pto_golden_request request = {name, call, threads, out, error};
    for (size_t i = 0; i < PTO_COUNT_OF(lone); i++)
        if (!strcmp(lone[i].name, name))
            return lone[i].apply(&request);
    pto_status status;
    if (pto_golden_elementwise(&request, &status) || pto_golden_lines(&request, &status) ||
        pto_golden_movement(&request, &status))
        return status;
    return pto_fail(error, PTO_BAD_INPUT, "there is no golden reference for %s", name);
}
