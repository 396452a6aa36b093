#include "traces/file/text_arrays.h"

#include "traces/tensor_file.h"

#include <inttypes.h>
#include <string.h>

/* Moves to the next value, which may be on a later line. */
static pto_status find_value(pto_lines *lines, int64_t found, int64_t needed, const char *unit)
{
    if (pto_scan_more(&lines->scan))
        return PTO_OK;
    PTO_TRY(pto_lines_next(lines));
    if (lines->text)
        return PTO_OK;
    return pto_fail(lines->scan.error, PTO_BAD_INPUT,
                    "the file ends after %" PRId64 " of a tensor's %" PRId64 " %s", found, needed,
                    unit);
}

static pto_status read_hex(pto_lines *lines, int64_t bytes, uint8_t *data)
{
    pto_scan *scan = &lines->scan;
    for (int64_t done = 0; done < bytes;) {
        PTO_TRY(find_value(lines, done, bytes, "bytes"));
        const char *at = scan->at;
        for (int high, low; done < bytes && (high = pto_hex_digit(at[0])) >= 0 &&
                            (low = pto_hex_digit(at[1])) >= 0;
             at += 2, done++)
            if (data)
                data[done] = (uint8_t)(high << 4 | low);
        if (at == scan->at) {
            pto_scan_expected(scan, "two hexadecimal digits");
            return pto_error_context(scan->error, "byte %" PRId64 " of %" PRId64, done + 1, bytes);
        }
        scan->at = at;
    }
    return PTO_OK;
}

/* With `data` NULL, only checks them. */
static pto_status read_values(pto_lines *lines, pto_dtype dtype, int64_t elements, void *data)
{
    pto_scan *scan = &lines->scan;
    uint64_t bits;
    pto_scan_more(scan);
    if (pto_scan_keyword(scan, "hex")) {
        PTO_TRY(read_hex(lines, pto_dtype_bytes(dtype, elements), data));
    } else if (pto_scan_keyword(scan, "all")) {
        pto_scan_more(scan);
        PTO_TRY(pto_scan_element(scan, dtype, &bits));
        for (int64_t i = 0; data && i < elements; i++)
            pto_store_bits(dtype, data, i, bits);
    } else {
        for (int64_t i = 0; i < elements; i++) {
            PTO_TRY(find_value(lines, i, elements, "values"));
            if (pto_scan_element(scan, dtype, &bits) != PTO_OK)
                return pto_error_context(scan->error, "value %" PRId64 " of %" PRId64, i + 1,
                                         elements);
            if (data)
                pto_store_bits(dtype, data, i, bits);
        }
    }
    if (pto_scan_more(scan))
        return pto_scan_fail(scan, scan->at, "this is more than the tensor's %" PRId64 " elements",
                             elements);
    return PTO_OK;
}

static pto_status parse_tolerance(pto_scan *scan, pto_stored_array *golden)
{
    static const char *const keys[] = {"dtype", "rtol", "atol", NULL};
    while (pto_scan_more(scan) && scan->at[strcspn(scan->at, "=#")] == '=') {
        int key;
        PTO_TRY(pto_scan_key(scan, keys, &key));
        const char *start = scan->at;
        PTO_TRY(key == 0
                    ? pto_scan_dtype(scan, &golden->dtype)
                    : pto_scan_real(scan, keys[key], key == 1 ? &golden->rtol : &golden->atol));
        if (!(golden->rtol >= 0 && golden->atol >= 0))
            return pto_scan_fail(scan, start, "%s must be 0 or more", keys[key]);
    }
    return PTO_OK;
}

pto_status pto_index_text_array(pto_trace *trace, pto_lines *lines, bool is_golden)
{
    pto_scan *scan = &lines->scan;
    pto_scan_more(scan);
    const char *start = scan->at;
    uint32_t number;
    PTO_TRY(pto_parse_tensor_name(scan, &trace->symbols, &number));
    const pto_tensor *tensor = &trace->program.tensors.items[number];
    pto_stored_tensor *stored = &trace->stored.items[number];
    pto_stored_array *array = is_golden ? &stored->golden : &stored->contents;
    if (array->present)
        return pto_scan_fail(scan, start, "these values of tensor %s are given twice",
                             tensor->name);
    if (!is_golden && tensor->role != PTO_INPUT && tensor->role != PTO_INOUT)
        return pto_scan_fail(
            scan, start, "tensor %s has no contents at launch; declare it as inout", tensor->name);
    double tolerance = pto_usual_tolerance(tensor->dtype);
    *array = (pto_stored_array){.present = true,
                                .line = lines->current.line,
                                .dtype = tensor->dtype,
                                .rtol = tolerance,
                                .atol = tolerance};
    if (is_golden)
        PTO_TRY(parse_tolerance(scan, array));
    array->offset_bytes = lines->current.offset_bytes + (scan->at - lines->text);
    return read_values(lines, array->dtype, pto_tensor_elements(tensor), NULL);
}

pto_status pto_read_text_array(const pto_trace *trace, const pto_stored_array *array,
                               int64_t elements, void *data, pto_error *error)
{
    if (elements == 0)
        return PTO_OK;
    pto_lines lines = pto_lines_start(trace, (pto_line_position){array->offset_bytes, array->line},
                                      trace->file_bytes, error);
    lines.scan.at = "";
    pto_status status = find_value(&lines, 0, elements, "values");
    if (status == PTO_OK)
        status = read_values(&lines, array->dtype, elements, data);
    status = pto_lines_locate(&lines, status);
    pto_lines_free(&lines);
    return status;
}
