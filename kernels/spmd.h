/* A hand-written kernel that runs one independent task on each of some cores. */
#ifndef PTO_KERNELS_SPMD_H
#define PTO_KERNELS_SPMD_H

#include "traces/program.h"

/* Embed this first. Task number i is core i's share. */
typedef struct {
    pto_program program;
    pto_task_kind kind;
    uint32_t cores;
} pto_spmd;

/* Copies `kernel`, a struct of `bytes` that starts with a pto_spmd, to the heap and adds tensors.
 */
pto_status pto_spmd_create(const pto_spmd *kernel, size_t bytes, const pto_tensor *tensors,
                           size_t tensor_count, pto_program **program, pto_error *error);

/* For its pto_program_ops. */
pto_status pto_spmd_list_tasks(const pto_program *program, pto_task_sink *sink, pto_error *error);
void pto_spmd_destroy(pto_program *program);

/* The start of share `index` when `total` items are split evenly `shares` ways. */
static inline int64_t pto_share_begin(int64_t total, int64_t shares, int64_t index)
{
    return total / shares * index + PTO_MIN(index, total % shares);
}

#endif
