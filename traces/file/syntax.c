#include "traces/file/syntax.h"

#include <stdlib.h>
#include <string.h>

void pto_symbols_free(pto_symbols *symbols)
{
    pto_names_free(&symbols->tensor_names);
    pto_names_free(&symbols->tile_names);
    free(symbols->tiles.items);
}

static pto_status parse_extents(pto_scan *scan, int64_t limit, int32_t *rows, int32_t *cols)
{
    int64_t first, second;
    PTO_TRY(pto_scan_extent(scan, -limit, limit, &first));
    if (!pto_scan_take(scan, 'x') && !pto_scan_take(scan, 'X'))
        return pto_scan_expected(scan, "the x of ROWSxCOLS");
    PTO_TRY(pto_scan_extent(scan, -limit, limit, &second));
    *rows = (int32_t)first;
    *cols = (int32_t)second;
    return PTO_OK;
}

static pto_status take_colon(pto_scan *scan)
{
    return pto_scan_take(scan, ':')
               ? PTO_OK
               : pto_scan_expected(scan, "a colon, as in BUFFER@ADDRESS:DTYPE:ROWSxCOLS");
}

/* With a layout the extents are the storage, exactly. Without one it is rounded up to blocks. */
static pto_status parse_new_tile(pto_scan *scan, pto_tile *tile)
{
    int buffer, layout;
    int64_t addr;
    pto_dtype dtype;
    int32_t rows, cols;
    PTO_TRY(pto_scan_choice(scan, "buffer", pto_buffer_names, &buffer));
    pto_scan_take(scan, '@');
    PTO_TRY(pto_scan_integer(scan, "an address", 0, UINT32_MAX, &addr));
    PTO_TRY(take_colon(scan));
    PTO_TRY(pto_scan_dtype(scan, &dtype));
    PTO_TRY(take_colon(scan));
    if (*scan->at <= '9') {
        PTO_TRY(parse_extents(scan, PTO_MAX_TILE_EXTENT, &rows, &cols));
        *tile = pto_tile_at(buffer, (uint32_t)addr, dtype, pto_default_layout(buffer), rows, cols);
        return PTO_OK;
    }
    PTO_TRY(pto_scan_choice(scan, "layout", pto_layout_names, &layout));
    PTO_TRY(take_colon(scan));
    PTO_TRY(parse_extents(scan, INT32_MAX, &rows, &cols));
    int32_t pitch = layout == PTO_DN || layout == PTO_NZ ? rows : cols;
    *tile = (pto_tile){(uint32_t)addr, rows, cols, rows, cols, pitch, buffer, dtype, layout};
    return PTO_OK;
}

pto_status pto_parse_tile(pto_scan *scan, const pto_symbols *symbols, pto_tile *tile)
{
    static const char *const keys[] = {"pitch", "pad", NULL};
    const char *start = scan->at;
    pto_word name;
    uint32_t number;
    PTO_TRY(pto_scan_name(scan, name));
    if (*scan->at == '@') {
        scan->at = start;
        PTO_TRY(parse_new_tile(scan, tile));
    } else if (pto_names_find(&symbols->tile_names, name, &number)) {
        *tile = symbols->tiles.items[number];
    } else {
        scan->at = start;
        return pto_scan_expected(scan, "a tile, such as UB@0:fp32:8x64");
    }
    if (pto_scan_take(scan, '/'))
        PTO_TRY(parse_extents(scan, INT32_MAX, &tile->valid_rows, &tile->valid_cols));
    while (pto_scan_take(scan, ':')) {
        int key, pad;
        int64_t pitch;
        PTO_TRY(pto_scan_key(scan, keys, &key));
        if (key == 0) {
            PTO_TRY(pto_scan_integer(scan, "pitch", INT32_MIN, INT32_MAX, &pitch));
            tile->pitch = (int32_t)pitch;
        } else {
            PTO_TRY(pto_scan_choice(scan, "pad", pto_pad_names, &pad));
            tile->pad = (uint8_t)pad;
        }
    }
    return pto_scan_gap(scan);
}

pto_status pto_parse_tensor_name(pto_scan *scan, const pto_symbols *symbols, uint32_t *tensor)
{
    const char *start = scan->at;
    size_t count = symbols->program->tensors.count;
    if (count > 0 && pto_scan_take(scan, '$')) {
        int64_t number;
        PTO_TRY(pto_scan_integer(scan, "a tensor's number", 0, (int64_t)count - 1, &number));
        *tensor = (uint32_t)number;
        return PTO_OK;
    }
    pto_word name;
    PTO_TRY(*start == '"' ? pto_scan_string(scan, name, sizeof name) : pto_scan_name(scan, name));
    if (pto_names_find(&symbols->tensor_names, name, tensor))
        return PTO_OK;
    scan->at = start;
    if (!*name)
        return pto_scan_expected(scan, "a tensor");
    return pto_program_find_tensor(symbols->program, name, tensor, scan->error);
}

/* Gives each axis that has no stride the tensor's, counting axes from the last. */
static void default_strides(pto_window *window, uint32_t given, const pto_tensor *tensor)
{
    uint64_t stride = 1; /* wraps only for windows that are out of bounds anyway */
    for (int axis = window->rank - 1, own = tensor->rank - 1; axis >= 0; axis--, own--) {
        if (!(given & PTO_BIT(axis)))
            window->stride[axis] = (int64_t)stride;
        stride *= (uint64_t)(own > 0 ? tensor->shape[own] : window->size[axis]);
    }
}

static pto_status parse_axes(pto_scan *scan, pto_window *window, uint32_t *given)
{
    for (pto_scan_more(scan); !pto_scan_take(scan, ']'); pto_scan_more(scan), window->rank++) {
        if (!pto_scan_more(scan))
            return pto_scan_expected(scan, "']'");
        if (window->rank == PTO_MAX_RANK)
            return pto_scan_fail(scan, scan->at, "a window has at most %d axes", PTO_MAX_RANK);
        PTO_TRY(
            pto_scan_integer(scan, "a size", INT64_MIN, INT64_MAX, &window->size[window->rank]));
        if (!pto_scan_take(scan, ':'))
            continue;
        *given |= PTO_BIT(window->rank);
        PTO_TRY(pto_scan_integer(scan, "a stride", INT64_MIN, INT64_MAX,
                                 &window->stride[window->rank]));
    }
    return window->rank ? PTO_OK : pto_scan_fail(scan, scan->at - 1, "a window needs an axis");
}

static pto_status parse_window(pto_scan *scan, const pto_symbols *symbols, pto_window *window)
{
    *window = (pto_window){0};
    PTO_TRY(pto_parse_tensor_name(scan, symbols, &window->tensor));
    const pto_tensor *tensor = &symbols->program->tensors.items[window->tensor];
    pto_dtype dtype = tensor->dtype;
    if (*scan->at == '+' || *scan->at == '-')
        PTO_TRY(pto_scan_integer(scan, "an offset", INT64_MIN, INT64_MAX, &window->offset_bytes));
    if (pto_scan_take(scan, ':'))
        PTO_TRY(pto_scan_dtype(scan, &dtype));
    window->dtype = (uint8_t)dtype;
    if (pto_scan_take(scan, '[')) {
        uint32_t given = 0;
        PTO_TRY(parse_axes(scan, window, &given));
        default_strides(window, given, tensor);
    }
    return pto_scan_gap(scan);
}

/* A window without axes is as large as the first tile, and a table reaches its tensor's end. */
static void fit_window(pto_parsed *parsed, const pto_tensor *tensor)
{
    pto_window *window = &parsed->window;
    bool has_tile = parsed->instr.tile_count > 0;
    window->rank = 2;
    window->size[0] = has_tile ? parsed->tile[0].valid_rows : 1;
    window->size[1] = has_tile ? parsed->tile[0].valid_cols : 1;
    default_strides(window, 0, tensor);
    int64_t row_bytes = pto_dtype_bytes(window->dtype, window->stride[0]);
    if (pto_is_indexed(&parsed->instr) && row_bytes > 0 && window->offset_bytes >= 0)
        window->size[0] = tensor->bytes / row_bytes - window->offset_bytes / row_bytes;
}

static pto_status parse_list(pto_scan *scan, pto_parsed *parsed)
{
    parsed->list.count = 0;
    do {
        uint64_t bits;
        if (parsed->list.count == PTO_MAX_LIST_ENTRIES)
            return pto_scan_fail(scan, scan->at, "a list has at most %d entries",
                                 PTO_MAX_LIST_ENTRIES);
        pto_scan_more(scan);
        PTO_TRY(pto_scan_bits(scan, "list", &bits));
        if (!PTO_PUSH(parsed->list, (int64_t)bits))
            return pto_out_of_memory(scan->error);
    } while (pto_scan_take(scan, ','));
    parsed->instr.list = parsed->list.items;
    parsed->instr.list_count = (uint32_t)parsed->list.count;
    return PTO_OK;
}

/* PTO_FIELD_COUNT stands for scalar_ops, which every instruction has. */
static pto_status parse_value(pto_scan *scan, pto_field field, pto_parsed *parsed)
{
    pto_instr *instr = &parsed->instr;
    int64_t value;
    if (field == PTO_FIELD_COUNT) {
        PTO_TRY(pto_scan_integer(scan, "scalar_ops", 0, UINT32_MAX, &value));
        instr->scalar_ops = (uint32_t)value;
        return PTO_OK;
    }
    const pto_field_info *info = &pto_fields[field];
    if (field < PTO_BYTE_FIELD_COUNT) {
        const char *const *choices =
            field == PTO_FIELD_MODE ? pto_form_of(instr)->modes : info->choices;
        int choice = 0;
        PTO_TRY(choices ? pto_scan_choice(scan, info->name, choices, &choice)
                        : pto_scan_integer(scan, info->name, 0, UINT8_MAX, &value));
        ((uint8_t *)instr)[info->offset] = (uint8_t)(choices ? choice : value);
        return PTO_OK;
    }
    if (field == PTO_FIELD_LIST)
        return parse_list(scan, parsed);
    if (field == PTO_FIELD_ROW || field == PTO_FIELD_COL) {
        PTO_TRY(pto_scan_integer(scan, info->name, INT32_MIN, INT32_MAX, &value));
        *(field == PTO_FIELD_ROW ? &instr->row : &instr->col) = (int32_t)value;
        return PTO_OK;
    }
    if (field == PTO_FIELD_SCALE || pto_dtype_is_float(pto_instr_dtype(instr)))
        return pto_scan_real(scan, info->name, &instr->scalar.real);
    return pto_scan_bits(scan, info->name, (uint64_t *)&instr->scalar.integer);
}

static bool at_key(const pto_scan *scan)
{
    pto_scan ahead = *scan;
    pto_word name;
    return pto_scan_name(&ahead, name) == PTO_OK && *name && pto_scan_more(&ahead) &&
           *ahead.at == '=';
}

static pto_status parse_fields(pto_scan *scan, pto_parsed *parsed)
{
    const pto_form *form = pto_form_of(&parsed->instr);
    const char *keys[PTO_FIELD_COUNT + 2];
    pto_field fields[PTO_FIELD_COUNT + 1];
    int count = 0;
    for (pto_field field = 0; field <= PTO_FIELD_COUNT; field++) {
        if (field < PTO_FIELD_COUNT && !(form->fields & PTO_BIT(field)))
            continue;
        keys[count] = field < PTO_FIELD_COUNT ? pto_fields[field].name : "scalar_ops";
        fields[count++] = field;
    }
    keys[count] = NULL;
    /* Flags and barriers may list their values in order, without the keys. */
    int unnamed_limit = form->cost_class == PTO_COST_SYNC ? count - 1 : 0;
    uint32_t seen = 0;
    for (int position = 0; pto_scan_more(scan); position++) {
        const char *start = scan->at;
        int index = position;
        if (position >= unnamed_limit || at_key(scan))
            PTO_TRY(pto_scan_key(scan, keys, &index));
        if (seen & PTO_BIT(fields[index]))
            return pto_scan_fail(scan, start, "%s is given twice", keys[index]);
        seen |= PTO_BIT(fields[index]);
        PTO_TRY(parse_value(scan, fields[index], parsed));
        PTO_TRY(pto_scan_gap(scan));
    }
    uint32_t missing = form->fields & ~seen & (PTO_HAS(PIPE) | PTO_HAS(FROM) | PTO_HAS(TO));
    if (missing)
        return pto_scan_fail(scan, scan->at, "%s needs %s=PIPE", pto_ops[parsed->instr.op].name,
                             pto_fields[__builtin_ctz(missing)].name);
    return PTO_OK;
}

static bool at_tile(const pto_scan *scan, const pto_symbols *symbols)
{
    pto_scan ahead = *scan;
    pto_word name;
    uint32_t number;
    return pto_scan_name(&ahead, name) == PTO_OK &&
           (*ahead.at == '@' || pto_names_find(&symbols->tile_names, name, &number));
}

static pto_status wrong_operands(pto_scan *scan, const pto_instr *instr)
{
    const pto_form *form = pto_form_of(instr);
    pto_text list = {0};
    for (int i = 0; i < form->max_tiles; i++)
        pto_text_add(&list, "%stile %s%s", i ? ", " : "", form->operand[i].name,
                     i < form->min_tiles ? "" : " (optional)");
    if (form->window_access)
        pto_text_add_item(&list, "a window on a tensor");
    pto_scan_fail(scan, scan->at, "%s takes %s", pto_ops[instr->op].name, pto_text_str(&list));
    pto_text_free(&list);
    return PTO_BAD_INPUT;
}

static pto_status parse_operands(pto_scan *scan, const pto_symbols *symbols, pto_parsed *parsed)
{
    pto_instr *instr = &parsed->instr;
    const pto_form *form = pto_form_of(instr);
    while (pto_scan_more(scan) && !at_key(scan)) {
        bool is_tile = at_tile(scan, symbols);
        if (!is_tile && form->window_access && !instr->window) {
            instr->window = &parsed->window;
            PTO_TRY(parse_window(scan, symbols, &parsed->window));
        } else if (instr->tile_count < form->max_tiles) {
            PTO_TRY(pto_parse_tile(scan, symbols, &parsed->tile[instr->tile_count++]));
        } else {
            return wrong_operands(scan, instr);
        }
    }
    if (instr->tile_count < form->min_tiles || (form->window_access && !instr->window))
        return wrong_operands(scan, instr);
    if (instr->window && parsed->window.rank == 0)
        fit_window(parsed, &symbols->program->tensors.items[parsed->window.tensor]);
    return PTO_OK;
}

pto_status pto_parse_instr(pto_scan *scan, const pto_symbols *symbols, pto_parsed *parsed)
{
    const char *start = scan->at;
    pto_word name;
    pto_op op;
    PTO_TRY(pto_scan_name(scan, name));
    if (!*name)
        return pto_scan_expected(scan, "a statement or an instruction");
    if (pto_op_parse(name, &op, scan->error) != PTO_OK) {
        scan->at = start;
        return PTO_BAD_INPUT;
    }
    parsed->instr = (pto_instr){.op = (uint16_t)op, .tile = parsed->tile};
    if (pto_ops[op].form->max_tiles || pto_ops[op].form->window_access)
        PTO_TRY(parse_operands(scan, symbols, parsed));
    return parse_fields(scan, parsed);
}
