#include "traces/program.h"

#include "base/text.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

/* Kernel arguments are aligned to this, and no two tensors share an L2 line. */
enum { TENSOR_ALIGNMENT_BYTES = 512 };

const char *const pto_task_kind_names[] = {"cube", "vector", "mixed", NULL};

static pto_status measure(pto_tensor *tensor, pto_error *error)
{
    if (tensor->rank < 1 || tensor->rank > PTO_MAX_RANK)
        return pto_fail(error, PTO_BAD_INPUT, "tensor %s has rank %d; it must be 1 to %d",
                        tensor->name, tensor->rank, PTO_MAX_RANK);
    if ((unsigned)tensor->dtype >= PTO_DTYPE_COUNT || (unsigned)tensor->role >= PTO_ROLE_COUNT)
        return pto_fail(error, PTO_BAD_INPUT, "tensor %s has an unknown dtype or role",
                        tensor->name);
    int64_t bits = pto_dtype_bits(tensor->dtype);
    for (int axis = 0; axis < tensor->rank; axis++) {
        if (tensor->shape[axis] < 0)
            return pto_fail(error, PTO_BAD_INPUT, "axis %d of tensor %s is negative", axis,
                            tensor->name);
        if (__builtin_mul_overflow(bits, tensor->shape[axis], &bits) ||
            bits / 8 > PTO_MAX_TENSOR_BYTES)
            return pto_fail(error, PTO_BAD_INPUT,
                            "tensor %s is larger than the limit of %" PRId64 " bytes", tensor->name,
                            PTO_MAX_TENSOR_BYTES);
    }
    tensor->bytes = (bits + 7) / 8;
    return PTO_OK;
}

int64_t pto_address_after(const pto_tensor *last)
{
    return last ? pto_round_up(last->address + last->bytes, TENSOR_ALIGNMENT_BYTES) : 0;
}

pto_status pto_program_add_tensor(pto_program *program, pto_tensor tensor, uint32_t *index,
                                  pto_error *error)
{
    tensor.name[PTO_NAME_BYTES - 1] = '\0';
    PTO_TRY(measure(&tensor, error));
    size_t count = program->tensors.count;
    if (count == PTO_MAX_TENSORS)
        return pto_fail(error, PTO_BAD_INPUT, "a program may have at most %d tensors",
                        PTO_MAX_TENSORS);
    tensor.address = pto_address_after(count ? &program->tensors.items[count - 1] : NULL);
    if (index)
        *index = (uint32_t)count;
    return PTO_PUSH(program->tensors, tensor) ? PTO_OK : pto_out_of_memory(error);
}

pto_status pto_program_find_tensor(const pto_program *program, const char *name, uint32_t *index,
                                   pto_error *error)
{
    for (*index = 0; *index < program->tensors.count; ++*index)
        if (strcmp(program->tensors.items[*index].name, name) == 0)
            return PTO_OK;
    pto_text list = {0};
    for (size_t i = 0; i < program->tensors.count; i++)
        pto_text_add_item(&list, program->tensors.items[i].name);
    pto_fail(error, PTO_BAD_INPUT, "unknown tensor '%s'; the choices are %s", name,
             pto_text_str(&list));
    pto_text_free(&list);
    return PTO_BAD_INPUT;
}

void pto_program_destroy(pto_program *program)
{
    if (!program)
        return;
    free(program->tensors.items);
    program->ops->destroy(program);
}
