#include "python/native/binding.h"

#include <stdlib.h>

const char *const pto_python_version = PTO_VERSION;

void pto_python_free(void *memory)
{
    free(memory);
}

void pto_pipe_totals_add(pto_pipe_totals *totals, const pto_result *result)
{
    for (size_t i = 0; i < result->cores.count; i++) {
        const pto_core_stats *core = &result->cores.items[i];
        totals->core_cycles[core->kind] += core->tasks ? result->cycles : 0;
        for (pto_pipe pipe = 0; pipe < PTO_PIPE_COUNT; pipe++)
            totals->busy_cycles[core->kind][pipe] += core->pipe[pipe].busy_cycles;
    }
}
