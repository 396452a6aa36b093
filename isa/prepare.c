/* The legality rules that all forms share, and footprints. */
#include "isa/op.h"

#include "base/text.h"

#include <inttypes.h>

static pto_status not_among(const char *operand, const char *what, const char *given,
                            const char *const *names, uint32_t allowed, pto_error *error)
{
    pto_text list = {0};
    for (int i = 0; names[i]; i++)
        if (allowed & PTO_BIT(i))
            pto_text_add_item(&list, names[i]);
    pto_fault(error, PTO_KIND_UNSUPPORTED, "operand %s has %s %s; the chip allows %s", operand,
              what, given, pto_text_str(&list));
    pto_text_free(&list);
    return PTO_FAULT;
}

static pto_status wrong_dtype(const char *operand, pto_dtype dtype, uint32_t allowed,
                              pto_error *error)
{
    char list[256];
    pto_dtype_list(allowed, list, sizeof list);
    return pto_fault(error, PTO_KIND_UNSUPPORTED,
                     "operand %s has dtype %s; here the chip allows %s", operand,
                     pto_dtype_name(dtype), list);
}

PTO_INLINE uint32_t layouts_in_buffer(const pto_tile *tile)
{
    static const uint8_t layouts[PTO_BUFFER_COUNT] = {[PTO_UB] = PTO_BIT(PTO_ND) | PTO_BIT(PTO_DN),
                                                      [PTO_L1] = PTO_BIT(PTO_LAYOUT_COUNT) - 1,
                                                      [PTO_L0A] = PTO_BIT(PTO_ZZ),
                                                      [PTO_L0B] = PTO_BIT(PTO_ZN),
                                                      [PTO_L0C] = PTO_BIT(PTO_NZ),
                                                      [PTO_BT] = PTO_BIT(PTO_ND),
                                                      [PTO_FB] = PTO_BIT(PTO_ND)};
    bool is_gemv_run = tile->buffer == PTO_L0A && tile->rows == 1;
    return layouts[tile->buffer] | (is_gemv_run ? PTO_BIT(PTO_ND) : 0);
}

PTO_INLINE pto_status check_tile(const pto_tile *tile, const pto_operand *operand, uint32_t dtypes,
                                 pto_core_kind core, pto_error *error)
{
    if (PTO_UNLIKELY(tile->buffer >= PTO_BUFFER_COUNT || tile->dtype >= PTO_DTYPE_COUNT ||
                     tile->layout >= PTO_LAYOUT_COUNT || tile->pad >= PTO_PAD_COUNT))
        return pto_fault(error, PTO_KIND_UNSUPPORTED,
                         "operand %s has an unknown buffer, dtype, layout or pad", operand->name);
    if (PTO_UNLIKELY(!(operand->buffers & PTO_BIT(tile->buffer))))
        return not_among(operand->name, "buffer", pto_buffer_names[tile->buffer], pto_buffer_names,
                         operand->buffers, error);
    if (PTO_UNLIKELY(pto_buffer_core(tile->buffer) != core))
        return pto_fault(error, PTO_KIND_UNSUPPORTED, "operand %s is in %s, which a %s core lacks",
                         operand->name, pto_buffer_names[tile->buffer], pto_core_kind_names[core]);
    uint32_t layouts = operand->layouts & layouts_in_buffer(tile);
    if (PTO_UNLIKELY(!(layouts & PTO_BIT(tile->layout))))
        return not_among(operand->name, "layout", pto_layout_names[tile->layout], pto_layout_names,
                         layouts, error);
    if (tile->buffer == PTO_L0C)
        dtypes &= PTO_BIT(PTO_FP32) | PTO_BIT(PTO_INT32);
    if (PTO_UNLIKELY(!(dtypes & PTO_BIT(tile->dtype))))
        return wrong_dtype(operand->name, tile->dtype, dtypes, error);
    if (PTO_UNLIKELY((uint32_t)(tile->rows | tile->cols | tile->pitch) >= PTO_MAX_TILE_EXTENT ||
                     (uint32_t)tile->valid_rows > (uint32_t)tile->rows ||
                     (uint32_t)tile->valid_cols > (uint32_t)tile->cols))
        return pto_fault(error, PTO_KIND_SHAPE,
                         "operand %s has a valid region of %d x %d in a tile of %d x %d",
                         operand->name, tile->valid_rows, tile->valid_cols, tile->rows, tile->cols);
    return PTO_OK;
}

PTO_INLINE pto_rect covered_rect(pto_cover cover, const pto_tile *tile, const pto_tile *lead)
{
    switch (cover) {
    case PTO_COVER_LEAD:
        return pto_valid_rect(lead);
    case PTO_COVER_LEAD_COLUMN:
        return (pto_rect){0, 0, lead->valid_rows, lead->valid_cols > 0};
    case PTO_COVER_LEAD_ROW:
        return (pto_rect){0, 0, lead->valid_rows > 0, lead->valid_cols};
    case PTO_COVER_VALID:
        return pto_valid_rect(tile);
    default:
        return (pto_rect){0, 0, tile->rows, tile->cols};
    }
}

PTO_INLINE pto_status find_span(const pto_review *review, int index, const char *name,
                                pto_span *span)
{
    const pto_tile *tile = &review->instr->tile[index];
    pto_rect rect = review->rect[index];
    if (rect.rows == 0 || rect.cols == 0) {
        *span = (pto_span){0};
        return PTO_OK;
    }
    if (PTO_UNLIKELY((rect.row | rect.col | rect.rows | rect.cols) < 0 ||
                     (int64_t)rect.row + rect.rows > tile->rows ||
                     (int64_t)rect.col + rect.cols > tile->cols))
        return pto_fault(review->error, PTO_KIND_BOUNDS,
                         "it covers %d x %d elements at (%d, %d) of operand %s, a tile of %d x %d",
                         rect.rows, rect.cols, rect.row, rect.col, name, tile->rows, tile->cols);
    pto_wide_span wide = pto_rect_span(tile, rect);
    int64_t end = wide.addr + (wide.count - 1) * wide.stride_bytes + wide.run_bytes;
    uint32_t capacity = review->limits->buffer_bytes[tile->buffer];
    if (PTO_UNLIKELY(end > capacity))
        return pto_fault(review->error, PTO_KIND_BOUNDS,
                         "operand %s covers bytes %" PRId64 "..%" PRId64
                         " of %s, and so needs %" PRId64 " of its %" PRIu32 " bytes",
                         name, wide.addr, end - 1, pto_buffer_names[tile->buffer], end, capacity);
    uint32_t alignment = review->instr->pipe == PTO_PIPE_S
                             ? (uint32_t)pto_dtype_bytes(tile->dtype, 1)
                             : pto_buffer_alignment_bytes(tile->buffer);
    if (PTO_UNLIKELY(tile->addr & (alignment - 1)))
        return pto_fault(review->error, PTO_KIND_ALIGNMENT,
                         "operand %s starts at byte %" PRIu32
                         " of %s, not on a multiple of %" PRIu32,
                         name, tile->addr, pto_buffer_names[tile->buffer], alignment);
    if (PTO_UNLIKELY(wide.count > 1 && wide.stride_bytes < wide.run_bytes))
        return pto_fault(review->error, PTO_KIND_SHAPE,
                         "operand %s has a pitch of %d, too small for its %d x %d elements", name,
                         tile->pitch, rect.rows, rect.cols);
    if (PTO_UNLIKELY(wide.count > 1 && wide.stride_bytes % PTO_BLOCK_BYTES &&
                     review->instr->pipe != PTO_PIPE_S))
        return pto_fault(review->error, PTO_KIND_ALIGNMENT,
                         "operand %s has a pitch of %" PRId64 " bytes, not a multiple of %d", name,
                         wide.stride_bytes, PTO_BLOCK_BYTES);
    if (wide.count == 1 || wide.stride_bytes == wide.run_bytes)
        *span = (pto_span){(uint32_t)wide.addr, (uint32_t)(end - wide.addr), 1, 0};
    else
        *span = (pto_span){(uint32_t)wide.addr, (uint32_t)wide.run_bytes, (uint32_t)wide.count,
                           (uint32_t)wide.stride_bytes};
    return PTO_OK;
}

/* Whether each element of `written` lies at or before the same element of `read`. */
static bool trails(const pto_tile *written, const pto_tile *read, int32_t rows)
{
    int written_bits = pto_dtype_bits(written->dtype), read_bits = pto_dtype_bits(read->dtype);
    return written->addr <= read->addr && written_bits <= read_bits &&
           (rows == 1 ||
            (int64_t)written->pitch * written_bits <= (int64_t)read->pitch * read_bits);
}

static pto_status check_alias(pto_review *review, int written, int read)
{
    pto_instr *instr = review->instr;
    const pto_form *form = pto_form_of(instr);
    const pto_tile *to = &instr->tile[written], *from = &instr->tile[read];
    pto_alias rule = pto_ops[instr->op].alias;
    bool in_step = form->by_element && form->operand[read].cover == PTO_COVER_LEAD &&
                   review->rect[read].cols == review->rect[written].cols &&
                   trails(to, from, review->rect[written].rows);
    if (rule == PTO_ALIAS_NEVER || (rule == PTO_ALIAS_FORWARD && !in_step))
        return pto_fault(
            review->error, PTO_KIND_ALIAS,
            "operand %s, at byte %" PRIu32 " of %s, overlaps operand %s, at byte %" PRIu32 "; %s",
            form->operand[written].name, to->addr, pto_buffer_names[to->buffer],
            form->operand[read].name, from->addr,
            rule == PTO_ALIAS_NEVER ? "this instruction is not safe in place"
                                    : "it would overwrite elements before reading them");
    if (!in_step || to->addr != from->addr || to->pitch != from->pitch || to->dtype != from->dtype)
        instr->overlaps |= (uint8_t)PTO_BIT(read);
    return PTO_OK;
}

PTO_INLINE pto_status check_aliases(pto_review *review, const pto_form *form)
{
    const pto_instr *instr = review->instr;
    for (int written = 0; written < instr->tile_count; written++) {
        if (form->operand[written].access != PTO_WRITE &&
            form->operand[written].access != PTO_UPDATE)
            continue;
        for (int read = 0; read < instr->tile_count; read++)
            if (form->operand[read].access == PTO_READ &&
                instr->tile[read].buffer == instr->tile[written].buffer &&
                pto_spans_overlap(instr->span[written], instr->span[read]))
                PTO_TRY(check_alias(review, written, read));
    }
    return PTO_OK;
}

static pto_status prepare_window(pto_instr *instr, pto_box *box, const pto_target *target,
                                 pto_error *error)
{
    if (instr->window->tensor >= target->tensor_count)
        return pto_fault(error, PTO_KIND_BOUNDS, "there is no tensor number %" PRIu32,
                         instr->window->tensor);
    const pto_tensor *tensor = &target->tensors[instr->window->tensor];
    if (pto_form_of(instr)->window_access & PTO_WRITE && tensor->role == PTO_INPUT)
        return pto_fault(error, PTO_KIND_BOUNDS,
                         "it writes tensor %s, which is declared as an input", tensor->name);
    instr->box = box;
    return pto_window_box(instr->window, tensor, box, error);
}

static bool is_choice(const char *const *choices, int value)
{
    while (value > 0 && *choices)
        choices++, value--;
    return *choices != NULL;
}

static pto_status check_fields(const pto_instr *instr, const pto_form *form, pto_error *error)
{
    for (pto_field field = PTO_FIELD_MODE; field < PTO_BYTE_FIELD_COUNT; field++) {
        int value = ((const uint8_t *)instr)[pto_fields[field].offset];
        if (value &&
            !(form->fields & PTO_BIT(field) &&
              is_choice(field == PTO_FIELD_MODE ? form->modes : pto_fields[field].choices, value)))
            return pto_fault(error, PTO_KIND_FIELD, "%s cannot be %d here", pto_fields[field].name,
                             value);
    }
    return PTO_OK;
}

pto_status pto_prepare(pto_instr *instr, pto_operands *storage, const pto_target *target,
                       pto_error *error)
{
    const pto_op_info *info = &pto_ops[instr->op];
    const pto_form *form = info->form;
    int count = instr->tile_count;
    if (PTO_UNLIKELY(count < form->min_tiles || count > form->max_tiles ||
                     !instr->window != !form->window_access))
        return pto_fault(error, PTO_KIND_SHAPE,
                         "it takes %d to %d tiles and %s window, but has %d and %s",
                         form->min_tiles, form->max_tiles, form->window_access ? "a" : "no", count,
                         instr->window ? "one" : "none");
    if (instr->mode | instr->round | instr->saturate | instr->atomic | instr->relu |
        instr->unit_flag | instr->l2_bypass | instr->reversed)
        PTO_TRY(check_fields(instr, form, error));
    if (!(form->fields & PTO_HAS(PIPE)))
        instr->pipe = form->pipe;
    instr->overlaps = 0;
    instr->kin = 0;
    instr->span = storage->span;
    instr->box = NULL;
    if (instr->window)
        PTO_TRY(prepare_window(instr, &storage->box, target, error));

    pto_review review;
    review.instr = instr;
    review.limits = target->limits;
    review.core = target->core;
    review.error = error;
    for (int i = 0; i < count; i++) {
        const pto_operand *operand = &form->operand[i];
        const pto_tile *lead = &instr->tile[form->lead];
        uint32_t like_lead =
            lead->dtype < PTO_DTYPE_COUNT && i != form->lead ? PTO_BIT(lead->dtype) : info->dtypes;
        PTO_TRY(check_tile(&instr->tile[i], operand, operand->dtypes ? operand->dtypes : like_lead,
                           target->core, error));
        review.rect[i] = covered_rect(operand->cover, &instr->tile[i], lead);
    }
    if (form->review)
        PTO_TRY(form->review(&review));
    for (int i = 0; i < count; i++)
        PTO_TRY(find_span(&review, i, form->operand[i].name, &storage->span[i]));
    return check_aliases(&review, form);
}
