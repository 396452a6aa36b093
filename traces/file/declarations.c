/* The statements that say how a run starts and declare its tensors. Both forms store them as text.
 */
#include "traces/file/reader.h"

#include <string.h>
#include <strings.h>

enum { MAX_SETTINGS = 4096, MAX_CACHED_RUNS = 1 << 23 };

static pto_status parse_title(pto_trace *trace, pto_scan *scan, uint32_t line)
{
    (void)line;
    return pto_scan_string(scan, trace->program.title, sizeof trace->program.title);
}

static pto_status parse_chip(pto_trace *trace, pto_scan *scan, uint32_t line)
{
    if (*trace->setup.chip)
        return pto_scan_fail(scan, scan->at, "the chip is named twice");
    trace->setup.chip_line = line;
    return pto_scan_string(scan, trace->setup.chip, sizeof trace->setup.chip);
}

static pto_status parse_set(pto_trace *trace, pto_scan *scan, uint32_t line)
{
    pto_word path, value;
    if (trace->setup.settings.count == MAX_SETTINGS)
        return pto_scan_fail(scan, scan->at, "a trace has at most %d settings", MAX_SETTINGS);
    PTO_TRY(pto_scan_name(scan, path));
    if (!*path || !pto_scan_more(scan) || !pto_scan_take(scan, '=') || !pto_scan_more(scan))
        return pto_scan_expected(scan, "PATH=VALUE");
    PTO_TRY(pto_scan_string(scan, value, sizeof value));
    return pto_trace_setup_add(&trace->setup, path, value, line) ? PTO_OK
                                                                 : pto_out_of_memory(scan->error);
}

static pto_status parse_seed(pto_trace *trace, pto_scan *scan, uint32_t line)
{
    (void)line;
    return pto_scan_bits(scan, "the seed", &trace->setup.seed);
}

static pto_status parse_l2(pto_trace *trace, pto_scan *scan, uint32_t line)
{
    (void)line;
    static const char *const states[] = {"cold", "warm", "clean", "dirty", NULL};
    enum { COLD, WARM, CLEAN, DIRTY };
    int state;
    PTO_TRY(pto_scan_choice(scan, "L2 state", states, &state));
    if (state == COLD || state == WARM) {
        trace->setup.warm_l2 = state == WARM;
        return PTO_OK;
    }
    pto_cached_run run = {.dirty = state == DIRTY};
    pto_scan_more(scan);
    PTO_TRY(pto_scan_integer(scan, "an address", 0, INT64_MAX / 4, &run.address));
    pto_scan_more(scan);
    PTO_TRY(pto_scan_integer(scan, "a count of bytes", 1, PTO_MAX_TENSOR_BYTES, &run.bytes));
    if (trace->setup.cached.count == MAX_CACHED_RUNS)
        return pto_scan_fail(scan, scan->at, "L2 can start with at most %d runs", MAX_CACHED_RUNS);
    return PTO_PUSH(trace->setup.cached, run) ? PTO_OK : pto_out_of_memory(scan->error);
}

static pto_status parse_shapes(pto_trace *trace, pto_scan *scan, uint32_t line)
{
    (void)line;
    static const char *const kinds[] = {"exact", "inferred", NULL};
    int kind;
    PTO_TRY(pto_scan_choice(scan, "kind of shapes", kinds, &kind));
    trace->program.shapes_are_inferred = kind == 1;
    return PTO_OK;
}

static pto_status parse_shape(pto_scan *scan, pto_tensor *tensor)
{
    do {
        if (tensor->rank == PTO_MAX_RANK)
            return pto_scan_fail(scan, scan->at, "a tensor has at most %d axes", PTO_MAX_RANK);
        PTO_TRY(pto_scan_extent(scan, 0, 2 * PTO_MAX_TENSOR_BYTES, &tensor->shape[tensor->rank++]));
    } while (pto_scan_take(scan, 'x') || pto_scan_take(scan, 'X'));
    return pto_scan_gap(scan);
}

static pto_status parse_tensor_keys(pto_scan *scan, pto_tensor *tensor)
{
    static const char *const keys[] = {"low", "high", "address", NULL};
    enum { LOW, HIGH, ADDRESS };
    bool is_float = pto_dtype_is_float(tensor->dtype);
    tensor->low = is_float ? -1 : 0;
    tensor->high = is_float ? 1 : tensor->dtype == PTO_BOOL ? 2 : 8;
    while (pto_scan_more(scan)) {
        int key;
        PTO_TRY(pto_scan_key(scan, keys, &key));
        PTO_TRY(key == ADDRESS
                    ? pto_scan_integer(scan, keys[key], 0, PTO_MAX_TENSOR_BYTES, &tensor->address)
                    : pto_scan_real(scan, keys[key], key == HIGH ? &tensor->high : &tensor->low));
    }
    if (tensor->low != tensor->high && !(tensor->low < tensor->high))
        return pto_scan_fail(scan, scan->at, "low, %g, must not be above high, %g", tensor->low,
                             tensor->high);
    return PTO_OK;
}

static pto_status parse_tensor(pto_trace *trace, pto_scan *scan, pto_role role)
{
    const char *start = scan->at;
    pto_tensor tensor = {.role = role, .address = -1};
    uint32_t number;
    PTO_TRY(pto_scan_string(scan, tensor.name, sizeof tensor.name));
    if (pto_names_find(&trace->symbols.tensor_names, tensor.name, &number) ||
        pto_names_find(&trace->symbols.tile_names, tensor.name, &number))
        return pto_scan_fail(scan, start, "the name '%s' is taken", tensor.name);
    pto_scan_more(scan);
    PTO_TRY(pto_scan_dtype(scan, &tensor.dtype));
    pto_scan_more(scan);
    PTO_TRY(parse_shape(scan, &tensor));
    PTO_TRY(parse_tensor_keys(scan, &tensor));
    if (!PTO_PUSH(trace->stored, (pto_stored_tensor){0}) ||
        !pto_names_add(&trace->symbols.tensor_names, tensor.name, &number))
        return pto_out_of_memory(scan->error);
    pto_status status = pto_program_add_tensor(&trace->program, tensor, NULL, scan->error);
    if (status != PTO_OK)
        scan->at = start;
    else if (tensor.address >= 0)
        trace->program.tensors.items[number].address = tensor.address;
    return status;
}

pto_status pto_parse_declaration(pto_trace *trace, const char *keyword, pto_scan *scan,
                                 uint32_t line, bool *known)
{
    static const struct {
        const char *keyword;
        pto_status (*parse)(pto_trace *trace, pto_scan *scan, uint32_t line);
    } statements[] = {{"title", parse_title}, {"chip", parse_chip}, {"set", parse_set},
                      {"seed", parse_seed},   {"l2", parse_l2},     {"shapes", parse_shapes}};
    *known = true;
    pto_scan_more(scan);
    for (size_t i = 0; i < PTO_COUNT_OF(statements); i++) {
        if (strcasecmp(keyword, statements[i].keyword) == 0) {
            PTO_TRY(statements[i].parse(trace, scan, line));
            return pto_scan_end(scan);
        }
    }
    for (pto_role role = 0; role < PTO_ROLE_COUNT; role++)
        if (strcasecmp(keyword, pto_role_names[role]) == 0)
            return parse_tensor(trace, scan, role);
    *known = false;
    return PTO_OK;
}
