#include "kernels/golden/golden.h"

#include <string.h>

pto_status pto_golden_gather_rows(const void *table, const int32_t *index, int64_t count,
                                  int64_t row_bytes, pto_dtype dtype, pto_expected *out,
                                  pto_error *error)
{
    char *rows = pto_alloc_array(count * row_bytes);
    *out = (pto_expected){rows, dtype};
    if (!rows)
        return pto_out_of_memory(error);
    for (int64_t i = 0; i < count; i++)
        memcpy(rows + i * row_bytes, (const char *)table + index[i] * row_bytes, row_bytes);
    return PTO_OK;
}
