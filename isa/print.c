#include "isa/print.h"

#include <inttypes.h>

static const char *choice_name(const char *const *choices, int value)
{
    while (value > 0 && *choices)
        choices++, value--;
    return *choices ? *choices : "?";
}

static const char *dtype_name(pto_dtype dtype)
{
    return dtype < PTO_DTYPE_COUNT ? pto_dtype_name(dtype) : "?";
}

void pto_print_tile(pto_text *text, const pto_tile *tile)
{
    pto_text_add(text, "%s@0x%" PRIx32 ":%s:%s:%dx%d", choice_name(pto_buffer_names, tile->buffer),
                 tile->addr, dtype_name(tile->dtype), choice_name(pto_layout_names, tile->layout),
                 tile->rows, tile->cols);
    if (tile->valid_rows != tile->rows || tile->valid_cols != tile->cols)
        pto_text_add(text, "/%dx%d", tile->valid_rows, tile->valid_cols);
    if (tile->pitch != (tile->layout == PTO_DN || tile->layout == PTO_NZ ? tile->rows : tile->cols))
        pto_text_add(text, ":pitch=%d", tile->pitch);
    if (tile->pad)
        pto_text_add(text, ":pad=%s", choice_name(pto_pad_names, tile->pad));
}

static void print_window(pto_text *text, const pto_window *window, const char *tensor_name)
{
    pto_text_add(text, " %s%+" PRId64 ":%s", tensor_name, window->offset_bytes,
                 dtype_name(window->dtype));
    for (int axis = 0; axis < PTO_MIN(window->rank, PTO_MAX_RANK); axis++)
        pto_text_add(text, "%c%" PRId64 ":%" PRId64, axis ? ',' : '[', window->size[axis],
                     window->stride[axis]);
    pto_text_add(text, "]");
}

static void print_field(pto_text *text, const pto_instr *instr, pto_field field)
{
    const pto_form *form = pto_form_of(instr);
    const char *name = pto_fields[field].name;
    if (field < PTO_BYTE_FIELD_COUNT) {
        int value = ((const uint8_t *)instr)[pto_fields[field].offset];
        const char *const *choices =
            field == PTO_FIELD_MODE ? form->modes : pto_fields[field].choices;
        if (!value && form->cost_class != PTO_COST_SYNC)
            return;
        if (choices)
            pto_text_add(text, " %s=%s", name, choice_name(choices, value));
        else
            pto_text_add(text, " %s=%d", name, value);
    } else if (field == PTO_FIELD_LIST) {
        for (uint32_t i = 0; instr->list && i < instr->list_count; i++)
            pto_text_add(text, "%s%" PRId64, i ? "," : " list=", instr->list[i]);
    } else if (field == PTO_FIELD_ROW || field == PTO_FIELD_COL) {
        int32_t value = field == PTO_FIELD_ROW ? instr->row : instr->col;
        if (value)
            pto_text_add(text, " %s=%d", name, value);
    } else if (instr->scalar.integer) {
        pto_dtype dtype = field == PTO_FIELD_SCALE ? PTO_FP64 : pto_instr_dtype(instr);
        if (dtype < PTO_DTYPE_COUNT && pto_dtype_is_float(dtype))
            pto_text_add(text, " %s=%.17g", name, instr->scalar.real);
        else
            pto_text_add(text, " %s=%" PRId64, name, instr->scalar.integer);
    }
}

void pto_print_instr(pto_text *text, const pto_instr *instr, const pto_tensor *tensors,
                     size_t tensor_count)
{
    pto_text_add(text, "%s", pto_ops[instr->op].name);
    for (int i = 0; i < instr->tile_count; i++) {
        pto_text_add(text, " ");
        pto_print_tile(text, &instr->tile[i]);
    }
    if (instr->window)
        print_window(text, instr->window,
                     instr->window->tensor < tensor_count ? tensors[instr->window->tensor].name
                                                          : "?");
    for (pto_field field = 0; field < PTO_FIELD_COUNT; field++)
        if (pto_form_of(instr)->fields & PTO_BIT(field))
            print_field(text, instr, field);
}

pto_status pto_error_at_instr(pto_error *error, const pto_instr *instr, const pto_tensor *tensors,
                              size_t tensor_count)
{
    pto_text text = {0};
    pto_print_instr(&text, instr, tensors, tensor_count);
    pto_error_context(error, "pipe %s, %s:%" PRIu32 ": %.400s",
                      choice_name(pto_pipe_names, instr->pipe), instr->file ? instr->file : "?",
                      instr->line, pto_text_str(&text));
    pto_text_free(&text);
    return error->status;
}
