/* The scalar unit's access to single elements. A read carries the bit pattern that it found. */
#include "isa/ops/forms.h"

#include <inttypes.h>

static pto_status review_scalar(pto_review *review)
{
    const pto_instr *instr = review->instr;
    if (instr->list_count != pto_form_of(instr)->asks)
        return pto_fault(review->error, PTO_KIND_SHAPE,
                         "its list must hold just the value that it read");
    if (instr->window && (instr->box->runs != 1 ||
                          instr->box->run_bytes * 8 != pto_dtype_bits(instr->window->dtype)))
        return pto_fault(review->error, PTO_KIND_SHAPE,
                         "its window must be one element of at least a byte");
    review->rect[0] = (pto_rect){instr->row, instr->col, 1, 1};
    return PTO_OK;
}

#define SCALAR_FORM .pipe = PTO_PIPE_S, .cost_class = PTO_COST_SCALAR, .review = review_scalar
#define ELEMENT(name, access)       \
    .min_tiles = 1, .max_tiles = 1, \
    .operand = {{name, access, PTO_COVER_WHOLE, IN(UB), AS(ND) | AS(DN), 0}}

const pto_form pto_form_load_scalar = {SCALAR_FORM, .window_access = PTO_READ, .asks = true,
                                       .fields = PTO_HAS(LIST)};
const pto_form pto_form_store_scalar = {SCALAR_FORM, .window_access = PTO_WRITE,
                                        .fields = PTO_HAS(SCALAR)};
const pto_form pto_form_get_value = {SCALAR_FORM, ELEMENT("a", PTO_READ), .asks = true,
                                     .fields = PTO_HAS(ROW) | PTO_HAS(COL) | PTO_HAS(LIST)};
const pto_form pto_form_set_value = {SCALAR_FORM, ELEMENT("d", PTO_WRITE),
                                     .fields = PTO_HAS(ROW) | PTO_HAS(COL) | PTO_HAS(SCALAR)};

static uint8_t *element(const pto_exec *exec)
{
    if (exec->instr->window)
        return exec->global;
    pto_plane plane = pto_exec_plane(exec, 0);
    return pto_plane_at(&plane, exec->instr->row, exec->instr->col);
}

pto_status pto_run_read_scalar(const pto_exec *exec)
{
    pto_dtype dtype = pto_instr_dtype(exec->instr);
    uint64_t found = pto_load_bits(dtype, element(exec), 0),
             recorded = (uint64_t)exec->instr->list[0];
    if (found != recorded)
        return pto_fail(
            exec->error, PTO_BAD_INPUT,
            "it reads bits 0x%" PRIx64 " with this data, but read 0x%" PRIx64
            " when it was recorded; a trace replays only on data that takes the same path",
            found, recorded);
    return PTO_OK;
}

pto_status pto_run_write_scalar(const pto_exec *exec)
{
    pto_dtype dtype = pto_instr_dtype(exec->instr);
    pto_store_bits(dtype, element(exec), 0, pto_scalar_to_bits(dtype, exec->instr->scalar));
    return PTO_OK;
}
