#include "isa/machine.h"

const char *const pto_core_kind_names[] = {"cube", "vector", NULL};
const char *const pto_pipe_names[] = {"S", "V", "M", "MTE1", "MTE2", "MTE3", "FIX", "ALL", NULL};
const char *const pto_buffer_names[] = {"UB", "L1", "L0A", "L0B", "L0C", "BT", "FB", NULL};

bool pto_has_flags(pto_core_kind kind, pto_pipe from, pto_pipe to)
{
    uint32_t pair = PTO_BIT(from) | PTO_BIT(to);
    if (from == to || (pair & ~pto_core_pipes(kind)))
        return false;
    return kind == PTO_VECTOR_CORE || (!(pair & PTO_BIT(PTO_PIPE_S)) &&
                                       pair != (PTO_BIT(PTO_PIPE_M) | PTO_BIT(PTO_PIPE_MTE3)));
}
