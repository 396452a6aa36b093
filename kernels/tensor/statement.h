/* What a recording holds: a flat list of statements over numbered variables and registers. */
#ifndef PTO_KERNELS_TENSOR_STATEMENT_H
#define PTO_KERNELS_TENSOR_STATEMENT_H

#include "kernels/tensor/extend.h"

#include <stdatomic.h>

enum { PTO_MAX_NESTING = 128 };

typedef enum {
    PTO_FORM_SUM,      /* constant + the sum of factor * term; a constant has no terms */
    PTO_FORM_REGISTER, /* register number `constant` */
    PTO_FORM_BINARY,   /* pto_sym_op number `constant`, of two terms */
    PTO_FORM_SELECT,
} pto_sym_form;

typedef struct {
    int64_t factor;
    const pto_sym *sym;
} pto_term;

struct pto_sym {
    pto_sym_form form;
    uint32_t id, depth, count;
    bool varies; /* it needs more than the symbols given at launch */
    int64_t constant;
    const char *name; /* of a register */
    const pto_term *terms;
};

typedef enum {
    PTO_DO_LOOP, /* `target` = start, stop and step in `shape` */
    PTO_DO_END_LOOP,
    PTO_DO_IF, /* the next three have their scalar in shape[0] */
    PTO_DO_ASSUME,
    PTO_DO_SET_CELL,
    PTO_DO_GET_CELL,
    PTO_DO_ELSE,
    PTO_DO_END_IF,
    PTO_DO_READ,  /* `target` = the element at `offset` */
    PTO_DO_VALID, /* `target` = the valid extent of `axis` */
    PTO_DO_DECLARE,
    PTO_DO_MOVE,
    PTO_DO_ASSEMBLE, /* operand 0 into operand 1 */
    PTO_DO_ALIAS,    /* a reshape that shares memory */
    PTO_DO_CUSTOM,
    PTO_DO_VIEW,
    PTO_DO_RETYPE,
    PTO_DO_RESHAPE,
    PTO_DO_REGROUP,
    PTO_DO_REORDER,
    PTO_DO_CONSTANT, /* `scalar`, or offset[0] if there is one */
    PTO_DO_IOTA,     /* from offset[0] */
    PTO_DO_EXPAND,
    PTO_DO_MAP,
    PTO_DO_CHOOSE,
    PTO_DO_FOLD,
} pto_statement_kind;

/* Where a statement came from, and how it is to be cut. */
typedef struct {
    const char *file, *operator_name, *label;
    uint32_t line;
    const pto_tiling *tiling;
} pto_origin;

typedef struct {
    pto_statement_kind kind;
    pto_origin origin;
    uint8_t operand_count, result_count;
    uint32_t operand[PTO_MAX_OPERANDS], result[PTO_MAX_RESULTS];
    uint8_t operand_dtype[PTO_MAX_OPERANDS], operand_rank[PTO_MAX_OPERANDS];
    uint32_t target;  /* a register */
    uint32_t partner; /* LOOP and END_LOOP name each other; IF its ELSE; ELSE its END_IF */
    pto_dtype dtype;
    int rank, axis, op;
    const pto_sym *shape[PTO_MAX_RANK], *offset[PTO_MAX_RANK], *valid[PTO_MAX_RANK];
    uint8_t order[PTO_MAX_RANK], round, saturate, atomic;
    bool reads_own_scope; /* operand 0 was made or assigned in the same loop body or arm */
    pto_scalar scalar;
    const pto_custom_call *custom;
    /* Variables that nothing reads again: masks of operands and results, and those that die on
     * entering a body or an arm, or on leaving a loop. */
    uint8_t dead_operands, dead_results;
    const uint32_t *dropped;
    uint32_t dropped_count;
} pto_statement;

typedef struct pto_slot pto_slot;
struct pto_slot {
    pto_var var;
    int32_t parameter; /* whose memory a move writes, or -1 */
    pto_slot *root;    /* the variable whose memory it shares through reshapes in place */
    bool written;      /* on a root */
    bool stored_into;  /* written other than by a move */
    bool may_share;    /* it is a reshape in place, or one may be moved into it */
    bool is_blank;     /* declared, and not yet written */
    bool whole;        /* its valid shape is its shape */
    uint32_t scope,
        assigned_scope; /* the loop bodies or arms that made it, and last moved into it */
};

typedef struct {
    char name[PTO_NAME_BYTES];
    pto_role role;
    pto_var declared;
} pto_parameter_info;

/* An open loop or branch. */
typedef struct {
    uint32_t statement, outer_scope;
    size_t first_undo;
    pto_origin origin;
} pto_block;

typedef struct pto_chunk pto_chunk;

struct pto_recording {
    atomic_uint references;
    const char *name;
    bool finished;
    pto_error error;
    pto_origin origin;
    pto_chunk *chunks;
    PTO_ARRAY(pto_statement) statements;
    PTO_ARRAY(pto_slot *) slots;
    PTO_ARRAY(pto_parameter_info) parameters;
    PTO_ARRAY(const pto_sym *) symbols;
    PTO_ARRAY(pto_block) blocks;
    PTO_ARRAY(pto_var) undo; /* variables as they were before a move in an open block */
    PTO_ARRAY(const char *) strings;
    const pto_sym **sym_table; /* open addressing */
    uint32_t sym_count, sym_capacity, register_count, scope, scope_count;
    pto_slot placeholder;
};

static inline pto_slot *pto_slot_of(pto_var *var)
{
    return (pto_slot *)var;
}

/* Zeroed memory that lasts as long as the recording. When it runs out, fails and gives NULL. */
void *pto_record_allocate(pto_recording *r, size_t bytes);
const char *pto_record_string(pto_recording *r, const char *string);
/* Puts "FILE:LINE: OPERATOR: " before the message and returns the error's status. */
pto_status pto_blame(pto_error *error, const pto_origin *origin);

/* Appends a statement with these operands, which end with NULL. False if the recording has failed.
 */
bool pto_record_statement(pto_recording *r, pto_statement *statement, pto_var *const *operands);
/* The same for a statement whose result is a new variable, of its dtype, rank and shape. */
pto_var *pto_record_value(pto_recording *r, pto_statement *statement, pto_var *const *operands);
pto_var *pto_new_variable(pto_recording *r, pto_dtype dtype, int rank, const pto_sym *const *shape);
/* Notes that a variable's memory is written in place, unless it is declared as an input. */
void pto_mark_stored_into(pto_recording *r, pto_var *tensor);
const pto_sym *pto_new_register(pto_recording *r, const char *name, bool varies);

void pto_resolve_aliases(pto_recording *r);
/* Fills in what each statement leaves dead. */
void pto_find_lifetimes(pto_recording *r);

/* A read from outside a tensor. Only using its result is a fault. */
typedef struct {
    const pto_origin *origin; /* NULL if the register has a value */
    int axis;
    int64_t index, extent;
} pto_missed_read;

/* The registers of one run, and the values of the expressions since one last changed. */
typedef struct {
    int64_t *registers, *values;
    uint64_t *epochs, epoch;
    pto_missed_read *missed; /* for each register */
    const pto_missed_read *used_missed;
    bool divided_by_zero;
} pto_scalars;

/* False when memory runs out. */
bool pto_scalars_begin(pto_scalars *scalars, const pto_recording *r, const int64_t *symbols);
void pto_scalars_free(pto_scalars *scalars);
int64_t pto_evaluate(pto_scalars *scalars, const pto_sym *sym);

static inline void pto_set_register(pto_scalars *scalars, uint32_t number, int64_t value)
{
    scalars->registers[number] = value;
    scalars->epoch++;
}

#endif
