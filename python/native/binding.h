/* Everything that Python can call. declare.py turns these headers into cffi declarations. */
#ifndef PTO_PYTHON_NATIVE_BINDING_H
#define PTO_PYTHON_NATIVE_BINDING_H

#include "base/file.h"
#include "base/parallel.h"
#include "kernels/kernel.h"
#include "kernels/tensor/bind.h"
#include "kernels/tensor/operator.h"
#include "python/native/swimlane.h"
#include "sim/explore/search.h"
#include "sim/explore/sweep.h"
#include "sim/record.h"
#include "sim/report/json.h"
#include "sim/report/profile.h"
#include "sim/report/summary.h"
#include "traces/pto/source.h"

extern const char *const pto_python_version;

/* Frees what the library returns from malloc. */
void pto_python_free(void *memory);

/* Adds a run to totals for each kind of core: the cycles of the cores used, and their pipes'. */
typedef struct {
    uint64_t core_cycles[PTO_CORE_KIND_COUNT];
    uint64_t busy_cycles[PTO_CORE_KIND_COUNT][PTO_PIPE_COUNT];
} pto_pipe_totals;

void pto_pipe_totals_add(pto_pipe_totals *totals, const pto_result *result);

#endif
