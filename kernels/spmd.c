#include "kernels/spmd.h"

#include <stdlib.h>
#include <string.h>

pto_status pto_spmd_create(const pto_spmd *kernel, size_t bytes, const pto_tensor *tensors,
                           size_t tensor_count, pto_program **program, pto_error *error)
{
    if (!(*program = malloc(bytes)))
        return pto_out_of_memory(error);
    memcpy(*program, kernel, bytes);
    for (size_t i = 0; i < tensor_count; i++)
        PTO_TRY(pto_program_add_tensor(*program, tensors[i], NULL, error));
    return PTO_OK;
}

pto_status pto_spmd_list_tasks(const pto_program *program, pto_task_sink *sink, pto_error *error)
{
    const pto_spmd *kernel = (const pto_spmd *)program;
    for (uint32_t core = 0; core < kernel->cores; core++)
        PTO_TRY(sink->submit(sink, &(pto_task){.kind = kernel->kind, .pinned = true, .core = core},
                             error));
    return PTO_OK;
}

void pto_spmd_destroy(pto_program *program)
{
    free(program);
}
