/* Recording a tensor program: tensors, symbolic scalars, loops and branches. Operators are in
 * operator.h, and bind.h turns a recording into a program.
 *
 * Errors are sticky. A call that fails returns a harmless placeholder, never NULL, and later calls
 * record nothing; pto_record_check or pto_record_finish reports the first failure. Everything that
 * these calls return belongs to the recording. */
#ifndef PTO_KERNELS_TENSOR_RECORD_H
#define PTO_KERNELS_TENSOR_RECORD_H

#include "isa/window.h"

typedef struct pto_recording pto_recording;

/* A 64-bit integer expression that is evaluated at launch. Equal expressions are one pointer. */
typedef struct pto_sym pto_sym;

/* A tensor variable, as of the point that the recording has reached. Read it; never write it. */
typedef struct pto_var {
    uint32_t id;
    pto_dtype dtype;
    int rank; /* 0 while it is empty */
    const pto_sym *shape[PTO_MAX_RANK];
    bool nz; /* a label: the bytes are row-major all the same */
} pto_var;

/* How the operators that follow are cut and scheduled. Zeros ask for defaults. */
typedef struct {
    int vec_rank;
    int64_t vec_tile[PTO_MAX_RANK];
    int64_t tile_elements;                   /* the size of a vector tile, if vec_rank is 0 */
    int64_t cube_m[2], cube_k[3], cube_n[2]; /* L0, then L1 */
    bool split_k;
    bool l2_bypass;   /* for loads; results still go to L2 */
    uint32_t buffers; /* copies of each tile that is loaded or stored */
    uint32_t cores;   /* the most that one operator spreads over */
} pto_tiling;

/* NULL when memory runs out. Programs bound to a recording keep it alive after its release. */
pto_recording *pto_record_begin(const char *name);
void pto_record_release(pto_recording *r);
/* Reports the first failure since the last check, with its source position, and forgets it. */
pto_status pto_record_check(pto_recording *r, pto_error *error);
/* Checks, and ends the recording. */
pto_status pto_record_finish(pto_recording *r, pto_error *error);

/* Each holds for what is recorded next. Strings are copied. A tiling or label set in a loop or a
 * branch ends with it. Time is reported by label, or by operator while the label is NULL. */
void pto_record_source(pto_recording *r, const char *file, uint32_t line);
void pto_record_label(pto_recording *r, const char *label);
void pto_record_tiling(pto_recording *r, const pto_tiling *tiling);
const pto_tiling *pto_current_tiling(const pto_recording *r);

/* Scalars. Constants fold and linear terms cancel at once. */

typedef enum {
    PTO_SYM_ADD,
    PTO_SYM_SUB,
    PTO_SYM_MUL,
    PTO_SYM_DIV, /* this and the next truncate, as in C */
    PTO_SYM_MOD,
    PTO_SYM_MIN,
    PTO_SYM_MAX,
    PTO_SYM_EQ,
    PTO_SYM_NE,
    PTO_SYM_LT,
    PTO_SYM_LE,
    PTO_SYM_GT,
    PTO_SYM_GE,
    PTO_SYM_AND, /* this and the next are logical */
    PTO_SYM_OR,
    PTO_SYM_OP_COUNT
} pto_sym_op;

const pto_sym *pto_sym_int(pto_recording *r, int64_t value);
/* A value given at launch, such as a dynamic extent. Symbols are numbered in order from 0. */
const pto_sym *pto_sym_symbol(pto_recording *r, const char *name);
const pto_sym *pto_sym_apply(pto_recording *r, pto_sym_op op, const pto_sym *a, const pto_sym *b);
const pto_sym *pto_sym_select(pto_recording *r, const pto_sym *condition, const pto_sym *a,
                              const pto_sym *b);
/* Whether it is a constant; `value` may be NULL. */
bool pto_sym_is_constant(const pto_sym *sym, int64_t *value);
/* Writes it as a formula, cut short if need be. */
void pto_sym_print(const pto_sym *sym, char *text, size_t text_bytes);

/* A cell carries a scalar round a loop or out of a branch. It starts as 0. pto_cell_get gives what
 * it holds at this point in the program. */
uint32_t pto_cell_create(pto_recording *r);
void pto_cell_set(pto_recording *r, uint32_t cell, const pto_sym *value);
const pto_sym *pto_cell_get(pto_recording *r, uint32_t cell);

/* Tensors. */

/* The next parameter. Its extents may use constants and symbols. PTO_INOUT becomes PTO_INPUT if
 * nothing writes it; writing one declared as PTO_INPUT is an error. */
pto_var *pto_parameter(pto_recording *r, const char *name, pto_role role, pto_dtype dtype, int rank,
                       const pto_sym *const *shape);
/* A local tensor with no contents, new each time that the program gets here. */
pto_var *pto_declare(pto_recording *r, pto_dtype dtype, int rank, const pto_sym *const *shape);
/* The same, but made once, before all else: for a tensor that is first met inside a loop. Its
 * extents may use constants and symbols. */
pto_var *pto_declare_outermost(pto_recording *r, pto_dtype dtype, int rank,
                               const pto_sym *const *shape);
/* An empty variable, known to the whole program wherever it is made. */
pto_var *pto_variable(pto_recording *r);
/* Assigns to any variable, which takes on the value's shape, valid shape and dtype. This is what
 * carries a tensor round a loop or out of a branch. A parameter's memory is written too. */
void pto_move(pto_recording *r, pto_var *to, pto_var *from);
void pto_set_nz(pto_var *tensor, bool nz);
const pto_sym *pto_valid_extent(pto_recording *r, pto_var *tensor, int axis);

/* Control flow. Bodies are recorded once, and pto_end closes the innermost. */

/* Returns the index, which runs as in Python's range. */
const pto_sym *pto_loop(pto_recording *r, const pto_sym *start, const pto_sym *stop,
                        const pto_sym *step);
/* With a NULL condition, the first arm is taken if everything that it assumes holds. */
void pto_if(pto_recording *r, const pto_sym *condition);
/* Belongs directly in such an arm. The condition may read tensors that the arm computes, but not
 * what it stores into memory or computes in an inner loop. */
void pto_assume(pto_recording *r, const pto_sym *condition);
void pto_else(pto_recording *r);
void pto_end(pto_recording *r);

#endif
