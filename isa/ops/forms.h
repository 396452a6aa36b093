/* Shorthand for writing forms, and the pieces that the op families share. */
#ifndef PTO_ISA_OPS_FORMS_H
#define PTO_ISA_OPS_FORMS_H

#include "isa/exec.h"

#define IN(buffer) PTO_BIT(PTO_##buffer)
#define AS(layout) PTO_BIT(PTO_##layout)
#define ANY_LAYOUT (PTO_BIT(PTO_LAYOUT_COUNT) - 1)
#define ACCUMULATOR_DTYPES (PTO_BIT(PTO_FP32) | PTO_BIT(PTO_INT32))

/* A row-major tile in UB, of the lead operand's dtype. */
#define VECTOR(name, access, cover) {name, PTO_##access, PTO_COVER_##cover, IN(UB), AS(ND), 0}
/* One value for each row of the lead operand. */
#define COLUMN(name, access) {name, PTO_##access, PTO_COVER_LEAD_COLUMN, IN(UB), AS(ND) | AS(DN), 0}
/* A row-major tile in UB, with its own dtypes. */
#define TYPED(name, access, cover, dtypes) \
    {name, PTO_##access, PTO_COVER_##cover, IN(UB), AS(ND), dtypes}
#define WORD_DTYPES (PTO_BIT(PTO_INT32) | PTO_BIT(PTO_UINT32))
#define ON_VECTOR(least, most, cost) \
    .min_tiles = (least), .max_tiles = (most), .pipe = PTO_PIPE_V, .cost_class = PTO_COST_##cost
#define SCRATCH {"tmp", PTO_CLOBBER, PTO_COVER_WHOLE, IN(UB), AS(ND) | AS(DN), PTO_DTYPES_ALL}
/* One 64-bit word per column, whose low half is an FP32 multiplier. */
#define COLUMN_SCALES \
    {"scales", PTO_READ, PTO_COVER_VALID, IN(FB), AS(ND), PTO_BIT(PTO_UINT64) | PTO_BIT(PTO_INT64)}
#define FIXPIPE_FIELDS (PTO_HAS(RELU) | PTO_HAS(SCALE) | PTO_HAS(UNIT_FLAG))

/* The part of `rect` that lies in the tile's valid region. */
static inline pto_rect pto_within_valid(pto_rect rect, const pto_tile *tile)
{
    return (pto_rect){0, 0, PTO_MIN(rect.rows, tile->valid_rows),
                      PTO_MIN(rect.cols, tile->valid_cols)};
}

/* A scratch operand that is present must have `needed_bytes`. */
pto_status pto_review_scratch(const pto_review *review, int tile, int64_t needed_bytes);

/* FixPipe, for an instruction that reads tile `source`. Any tile after it holds column scales.
 * With a source outside L0C, the review insists that nothing is asked of FixPipe. */
pto_status pto_review_fixpipe(pto_review *review, int source, pto_dtype to);
/* Converts `count` elements of a row of the accumulator, starting at column `col`. */
void pto_fixpipe_row(const pto_exec *exec, int source, int64_t row, int64_t col, int64_t count,
                     void *to, pto_dtype to_dtype);

#endif
