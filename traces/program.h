/* A program: tensors, and a graph of tasks, each an instruction stream for one to three cores.
 * Kernels, tensor programs, trace files and .pto files all implement this one interface.
 *
 * Nothing is stored up front. The task list and each stream are ordinary loops that a run suspends
 * and may repeat, on any thread and several at once. So they must not change the program, and must
 * give the same output whenever they get the same answers. */
#ifndef PTO_TRACES_PROGRAM_H
#define PTO_TRACES_PROGRAM_H

#include "isa/op.h"

typedef struct pto_program pto_program;
typedef struct pto_emitter pto_emitter;

/* A mixed task has three lanes: 0 is the cube core, 1 and 2 are its vector cores. */
typedef enum { PTO_TASK_CUBE, PTO_TASK_VECTOR, PTO_TASK_MIXED, PTO_TASK_KIND_COUNT } pto_task_kind;

enum { PTO_MAX_LANES = 1 + PTO_VECTORS_PER_CUBE, PTO_MAX_GANG = 2048, PTO_MAX_TENSORS = 1 << 16 };

extern const char *const pto_task_kind_names[];

/* Tasks are numbered from 0 in the order listed, and edges point only backwards. All zeros, apart
 * from `kind`, is a task that may run anywhere at any time. */
typedef struct {
    uint64_t number; /* set by the run */
    pto_task_kind kind;
    bool pinned;
    uint32_t core; /* if pinned: a vector core for a vector task, else a cube core; wraps round */
    /* This and the next gang - 1 tasks, all of one kind, start together and may use cross-core
     * flags in mode "all". Set on the first alone; 0 means 1. */
    uint32_t gang;
    uint64_t after_all_below; /* every task with a lower number than this must have finished */
    const uint64_t *after;    /* and so must these */
    uint32_t after_count;
    const char *label; /* the operator that it belongs to, or NULL; lives as long as the program */
    const void *payload; /* for the program's own `emit`; copied, as `after` is */
    size_t payload_bytes;
} pto_task;

static inline int pto_task_lanes(pto_task_kind kind)
{
    return kind == PTO_TASK_MIXED ? PTO_MAX_LANES : 1;
}

static inline pto_core_kind pto_lane_core(pto_task_kind kind, int lane)
{
    return kind == PTO_TASK_VECTOR || lane > 0 ? PTO_VECTOR_CORE : PTO_CUBE_CORE;
}

/* Where a task list goes. A status other than PTO_OK must be returned at once, after tidying up. */
typedef struct pto_task_sink pto_task_sink;
struct pto_task_sink {
    pto_status (*submit)(pto_task_sink *sink, const pto_task *task, pto_error *error);
    /* The bits of one element, as every task submitted so far leaves it. Cheap on a PTO_INPUT. */
    pto_status (*read)(pto_task_sink *sink, uint32_t tensor, int64_t offset_bytes, pto_dtype dtype,
                       uint64_t *bits, pto_error *error);
};

/* The golden result for one tensor. An element passes if |got - want| <= atol + rtol * |want|, or
 * if both are NaN or the same infinity. */
typedef struct {
    void *data; /* from malloc; NULL if the tensor is not checked */
    pto_dtype dtype;
    double rtol, atol;
} pto_expected;

typedef struct {
    pto_status (*list_tasks)(const pto_program *program, pto_task_sink *sink, pto_error *error);
    /* Emits one lane of a task. See emitter.h for how it fails and allocates. */
    void (*emit)(const pto_program *program, const pto_task *task, int lane, pto_emitter *emitter);
    /* Optional: a tensor's stored contents. Leaving `filled` false asks for seeded random ones. */
    pto_status (*fill)(const pto_program *program, uint32_t tensor, void *data, bool *filled,
                       pto_error *error);
    /* Optional: fills `expected`, which has an entry per tensor, from the contents at launch.
     * `inputs` has NULL for tensors that have none. */
    pto_status (*expect)(const pto_program *program, const void *const *inputs, int threads,
                         pto_expected *expected, pto_error *error);
    /* Frees whatever the implementation added, and the struct that embeds the program. */
    void (*destroy)(pto_program *program);
} pto_program_ops;

/* Implementations embed this as their first member. */
struct pto_program {
    const pto_program_ops *ops;
    char title[256]; /* such as "matmul m=64 n=64 k=64 dtype=fp16" */
    PTO_ARRAY(pto_tensor) tensors;
    /* Its answers were recorded on other data, so even a timing-only run must compute values. */
    bool must_verify_answers;
    /* Its tensors' shapes were inferred, so files for them need only enough elements. */
    bool shapes_are_inferred;
};

/* The simulated address of the tensor that is added after `last`, which is NULL for the first. */
int64_t pto_address_after(const pto_tensor *last);
/* Checks a tensor, gives it its size and simulated address, and appends it. `index` may be NULL. */
pto_status pto_program_add_tensor(pto_program *program, pto_tensor tensor, uint32_t *index,
                                  pto_error *error);
/* The error lists the tensors that there are. */
pto_status pto_program_find_tensor(const pto_program *program, const char *name, uint32_t *index,
                                   pto_error *error);
/* Accepts NULL. */
void pto_program_destroy(pto_program *program);

#endif
