/* Lowering: one walk over a recording that lists its tasks.
 *
 * interpret.c follows the statements with real scalars. Operators only build nodes (node.c), and
 * writes only join a queue (settle.c). When a result is needed, fuse.c gathers the nodes behind it
 * into one vector kernel (vector.h), or call.c runs an operator that has its own emitter. edges.c
 * orders the tasks by the bytes that they touch. */
#ifndef PTO_KERNELS_LOWERING_LOWERING_H
#define PTO_KERNELS_LOWERING_LOWERING_H

#include "kernels/tensor/statement.h"

#include <setjmp.h>

enum { PTO_MAX_PENDING = 16, PTO_MAX_ITERATIONS = 1 << 28, PTO_SCRATCH_ALIGNMENT_BYTES = 512 };

typedef struct pto_node pto_node;

/* A parameter's memory, or a piece of scratch. */
typedef struct {
    uint32_t references, tensor;
    bool is_scratch, is_input;
    int64_t begin_bytes, bytes;
    pto_node *readers; /* the values that a write here could spoil */
} pto_area;

typedef enum {
    PTO_NODE_PLACE,  /* memory that a variable owns, and that may be written */
    PTO_NODE_STORED, /* a value in memory; every kind below becomes this when it is computed */
    PTO_NODE_CONSTANT,
    PTO_NODE_IOTA,
    PTO_NODE_EXPAND,
    PTO_NODE_RESHAPE,
    PTO_NODE_MAP,
    PTO_NODE_CHOOSE,
    PTO_NODE_FOLD,
    PTO_NODE_CALL,
    PTO_NODE_RESULT, /* result number `index` of the call that is its operand */
} pto_node_kind;

struct pto_node {
    pto_node_kind kind;
    uint32_t references;
    const pto_statement *statement;
    int depth, operand_count;
    pto_node *operand[PTO_MAX_OPERANDS];
    pto_region at;               /* dtype and shapes; in memory, the address too */
    int64_t reach[PTO_MAX_RANK]; /* the part that is in memory, which may exceed the valid part */
    pto_area *area;
    bool is_alias;          /* a place from a reshape in place, which a move hands on */
    pto_node *next, **link; /* among an area's readers, the folds not yet computed, or free nodes */
    pto_scalar scalar;
    int index;                         /* also a comparison */
    pto_node *result[PTO_MAX_RESULTS]; /* of a call; NULL once dropped */
    int64_t integer[PTO_MAX_CALL_INTS];
    uint32_t visit, inside; /* for walks: a mark, and the references that the walk has met */
};

/* A write that has been asked for. It holds references to both nodes. */
typedef struct {
    pto_node *value, *place; /* the place's valid shape is what is written */
    pto_atomic atomic;
    bool rehomes;  /* the value lives at the place afterwards */
    int64_t share; /* if not 0 the value is a fold, and each share of its axis gives one result */
    const pto_origin *origin;
} pto_store;

typedef enum { PTO_TOUCH_READ, PTO_TOUCH_WRITE, PTO_TOUCH_ATOMIC, PTO_TOUCH_COUNT } pto_touch;

typedef struct {
    uint32_t slot;
    pto_node *node;
} pto_saved_slot;

typedef struct pto_edges pto_edges;
typedef struct pto_fusion pto_fusion;
typedef struct pto_planner pto_planner;

typedef struct {
    const pto_recording *r;
    const pto_program *program;
    const pto_limits *limits;
    pto_task_sink *sink; /* NULL while only measuring scratch */
    pto_error *error;
    jmp_buf escape; /* nothing here returns a status: a failure jumps to the end of the walk */
    const pto_origin *origin;
    pto_scalars scalars;
    pto_node **slots;
    PTO_ARRAY(uint32_t) assigned;    /* variables set since a loop last began or repeated */
    PTO_ARRAY(pto_saved_slot) saved; /* variables as they were before a trial */
    pto_area *parameters;
    PTO_ARRAY(pto_node *) all_nodes;
    pto_node *free_nodes, *folds;
    uint32_t visit, iterations;
    bool (*keep_going)(void); /* or NULL */
    pto_store pending[PTO_MAX_PENDING];
    int pending_count;
    struct {
        PTO_ARRAY(pto_area *) live; /* by address */
        int64_t cursor_bytes, peak_bytes, roam_bytes, limit_bytes;
    } scratch;
    pto_fusion *fusion;
    pto_planner *planner;
    pto_edges *edges;
} pto_lowering;

/* interpret.c */

void pto_interpret(pto_lowering *l);
/* These end the walk. A kind other than PTO_KIND_NONE makes it the simulated program's fault. */
_Noreturn void pto_lower_fail(pto_lowering *l, pto_kind kind, const char *format, ...)
    PTO_PRINTF(3, 4);
int64_t pto_lower_scalar(pto_lowering *l, const pto_sym *sym);
void pto_lower_try(pto_lowering *l, pto_status status);
void pto_lower_need_memory(pto_lowering *l, bool got_it);

/* scratch.c */

enum { PTO_ROAM_BYTES = 32 << 20 }; /* scratch that is used once before any is reused */

/* The scratch bytes for a program that reads its own data, and so cannot be walked in advance. */
double pto_scratch_estimate(const pto_recording *r, const pto_program *program,
                            pto_scalars *scalars, int64_t *roam_bytes);
/* Its one reference is the caller's. */
pto_area *pto_scratch_take(pto_lowering *l, int64_t bytes);
void pto_area_release(pto_lowering *l, pto_area *area);

/* node.c. Results carry a reference, and arguments keep theirs. */

/* Its valid shape is whole. */
pto_node *pto_node_new(pto_lowering *l, pto_node_kind kind, pto_dtype dtype, int rank,
                       const int64_t *shape);
pto_node *pto_node_hold(pto_node *node);
void pto_node_release(pto_lowering *l, pto_node *node);
void pto_node_add_operand(pto_node *node, pto_node *operand);
void pto_node_link(pto_node *node, pto_node **list);
void pto_node_unlink(pto_node *node);
/* A row-major place at the start of an area, or of new scratch if that is NULL. */
pto_node *pto_place_new(pto_lowering *l, pto_area *area, pto_dtype dtype, int rank,
                        const int64_t *shape);
/* Another PLACE or STORED node for the same memory. */
pto_node *pto_node_share(pto_lowering *l, const pto_node *from, pto_node_kind kind);
/* Makes a value STORED at another node's memory, keeping its shapes. */
void pto_node_rehome(pto_lowering *l, pto_node *node, const pto_node *home);
/* Moves the corner of a node in memory, and gives it a new shape. */
void pto_node_window(pto_node *node, const int64_t *offset, const int64_t *shape);
/* Gives a node in memory a new shape, wholly valid, if strides can do that. */
bool pto_node_restride(pto_node *node, int rank, const int64_t *shape);
/* For each axis of `from`, the axis of `to` that it is, or -1 if its extent is 1. False unless the
 * shapes differ only in such axes. */
bool pto_match_axes(const pto_region *from, int rank, const int64_t *to, int *axes);
/* Whether computing it again costs no more than storing it would. */
bool pto_node_is_cheap(const pto_node *node);
bool pto_region_is_packed(const pto_region *region, const int64_t *extents);
bool pto_extents_within(int rank, const int64_t *extents, const int64_t *limits);

static inline bool pto_node_is_empty(const pto_node *node)
{
    return pto_region_count(&node->at, 0, node->at.rank) == 0;
}

/* reshape.c */

/* Takes a new node, and returns it or an equal one that fuses better. */
pto_node *pto_move_reshapes(pto_lowering *l, pto_node *node);

/* settle.c */

/* Queues a write of the value's leading corner to the valid part of a place. Takes both references.
 */
void pto_queue_store(pto_lowering *l, pto_node *value, pto_node *place, pto_atomic atomic);
/* Queues a value's move to scratch, unless it is in memory or on its way there. */
void pto_queue_keep(pto_lowering *l, pto_node *value);
void pto_flush(pto_lowering *l);
void pto_flush_area(pto_lowering *l, const pto_area *area);
pto_store pto_take_pending(pto_lowering *l, int index);
/* A store of the whole value to new scratch, where it will then live. */
pto_store pto_store_to_scratch(pto_lowering *l, pto_node *value);
/* Whether the store writes the whole value, plainly, so that it could live at the place. */
bool pto_store_is_whole(const pto_store *store);
void pto_store_finish(pto_lowering *l, pto_store *store);
/* Makes a node STORED. */
void pto_compute(pto_lowering *l, pto_node *node);
/* Writes zeros to the valid part of a place, at once. */
void pto_clear(pto_lowering *l, const pto_node *place);
/* Moves a STORED node to row-major scratch of these extents, with zeros beyond its reach. */
void pto_repack(pto_lowering *l, pto_node *node, const int64_t *extents);
/* Moves away the values that writing the valid part of a place would spoil. */
void pto_protect_readers(pto_lowering *l, const pto_node *place, const pto_store *store);

/* fuse.c */

/* Carries out a store, and any pending ones that can share its kernel. */
void pto_fuse_and_run(pto_lowering *l, pto_store store);

/* call.c */

/* Makes the results of a statement with its own emitter, or runs one that works in place. */
void pto_call_begin(pto_lowering *l, const pto_statement *s, pto_node *const *operands,
                    pto_node **results);
void pto_call_run(pto_lowering *l, pto_node *node);
void pto_call_emit(const void *bytes, int lane, pto_emitter *emitter);
/* The origin's tiling, with `cores` and `buffers` filled in. */
pto_tiling pto_resolved_tiling(const pto_lowering *l, const pto_origin *origin, pto_task_kind kind);

/* edges.c */

/* The first member of every task's payload. */
typedef enum { PTO_PAYLOAD_VECTOR, PTO_PAYLOAD_CALL } pto_payload_kind;

/* An operator says what each of its tasks touches, submits it, and at last commits them all. Its
 * own tasks never wait for one another. */
void pto_edges_touch(pto_lowering *l, const pto_window *window, pto_touch touch);
void pto_edges_submit(pto_lowering *l, pto_task_kind kind, const pto_origin *origin,
                      const void *payload, size_t payload_bytes);
void pto_edges_commit(pto_lowering *l);
/* Reads an element. The tasks that follow may depend on it, so they wait for its writer. */
uint64_t pto_edges_read(pto_lowering *l, const pto_window *element);
void pto_edges_free(pto_edges *edges);

#endif
