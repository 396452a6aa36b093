/* Moving slices between a table in global memory, where indices pick them, and a dense tensor. */
#ifndef PTO_KERNELS_OPERATORS_SLICES_H
#define PTO_KERNELS_OPERATORS_SLICES_H

#include "kernels/operators/lines.h"

/* Operands. The dense tensor is the third, or else the result. */
enum { PTO_TABLE, PTO_INDEX };

/* For a gather that fetches each element by itself: `plan` and `emit` of a call whose index has
 * the shape of its result. They use the call's integers up to PTO_CALL_DIM + 2. */
int64_t pto_plan_fetches(pto_call *call, const pto_limits *limits);
void pto_emit_slices(const pto_call *call, int64_t first, int64_t end, int lane,
                     pto_emitter *emitter);

/* index_select by whole slices. */
pto_var *pto_select_slices(pto_recording *r, pto_var *input, int dim, pto_var *index);
/* An index tensor as INT32. An entry outside 0 to extent - 1 is a fault. */
pto_var *pto_checked_index(pto_recording *r, pto_var *index, const pto_sym *extent);

#endif
