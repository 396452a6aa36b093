/* One pass of a radix selection. The chip has no instruction for it, so it is a scalar loop. */
#include "isa/ops/forms.h"

#include <string.h>

enum { BINS = 256 };

static const char *const byte_names[] = {"byte0", "byte1", "byte2", "byte3", NULL};

static pto_status review_histogram(pto_review *review)
{
    const pto_instr *instr = review->instr;
    if (instr->mode >= pto_dtype_bytes(instr->tile[1].dtype, 1))
        return pto_fault(review->error, PTO_KIND_FIELD, "%s has no %s",
                         pto_dtype_name(instr->tile[1].dtype), byte_names[instr->mode]);
    review->rect[0].cols = review->rect[0].cols ? BINS : 0;
    return PTO_OK;
}

const pto_form pto_form_histogram = {.min_tiles = 2,
                                     .max_tiles = 3,
                                     .lead = 1,
                                     .pipe = PTO_PIPE_S,
                                     .cost_class = PTO_COST_SCALAR,
                                     .fields = PTO_HAS(MODE),
                                     .modes = byte_names,
                                     .operand = {TYPED("d", WRITE, LEAD, WORD_DTYPES),
                                                 VECTOR("a", READ, LEAD),
                                                 {"prefix", PTO_READ, PTO_COVER_LEAD_COLUMN, IN(UB),
                                                  AS(ND) | AS(DN), PTO_DTYPES_INTEGER}},
                                     .review = review_histogram};

pto_status pto_run_histogram(const pto_exec *exec)
{
    const pto_instr *instr = exec->instr;
    const pto_tile *a = &instr->tile[1];
    bool filters = instr->tile_count > 2;
    for (int64_t row = 0; row < a->valid_rows; row++) {
        uint64_t prefix = 0;
        if (filters) {
            pto_plane prefixes = pto_exec_plane(exec, 2);
            prefix = pto_load_bits(instr->tile[2].dtype, pto_plane_at(&prefixes, row, 0), 0);
        }
        uint32_t *counts = memset(pto_exec_at(exec, 0, row, 0), 0, BINS * sizeof *counts);
        for (int64_t col = 0; col < a->valid_cols; col++) {
            uint64_t bits =
                pto_load_bits(a->dtype, pto_exec_at(exec, 1, row, 0), col) >> (8 * instr->mode);
            counts[bits % BINS] += !filters || bits / BINS == prefix;
        }
    }
    return PTO_OK;
}
