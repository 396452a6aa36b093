/* Turning a finished recording into a program. Its tensors are the parameters, in order, and then
 * one of scratch if it needs any. Loops and branches are resolved as its tasks are listed. */
#ifndef PTO_KERNELS_TENSOR_BIND_H
#define PTO_KERNELS_TENSOR_BIND_H

#include "kernels/tensor/record.h"
#include "traces/program.h"

/* All zeros suits a recording without symbols. Everything is copied. */
typedef struct {
    const int64_t *symbols; /* a value for each pto_sym_symbol */
    size_t symbol_count;
    /* NULL, or for each parameter the number of the first that has the same memory. */
    const uint32_t *same_as;
    /* Optional: as in pto_program_ops. They find `context` with pto_bound_context. */
    pto_status (*fill)(const pto_program *program, uint32_t tensor, void *data, bool *filled,
                       pto_error *error);
    pto_status (*expect)(const pto_program *program, const void *const *inputs, int threads,
                         pto_expected *expected, pto_error *error);
    const void *context;
    size_t context_bytes;
    /* Optional. Binding may walk every iteration, and calls this now and then; false stops it. */
    bool (*keep_going)(void);
} pto_binding;

/* `binding` may be NULL. A recording can be bound many times, and from several threads at once.
 * Random contents are in [-1, 1) for floats; change program->tensors for another range. */
pto_status pto_bind(pto_recording *r, const pto_limits *limits, const pto_binding *binding,
                    pto_program **program, pto_error *error);

const void *pto_bound_context(const pto_program *program);

#endif
