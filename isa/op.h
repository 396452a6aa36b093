/* The op table. A row (ops.def) names a form, which ops with the same operands share. Legality,
 * footprints, files, timing and values all read these two structs. */
#ifndef PTO_ISA_OP_H
#define PTO_ISA_OP_H

#include "isa/instr.h"

typedef enum {
    PTO_READ = 1,
    PTO_WRITE = 2,
    PTO_UPDATE = PTO_READ | PTO_WRITE,
    PTO_CLOBBER = PTO_WRITE | 4, /* scratch: written, and undefined afterwards */
} pto_access;

/* Which part of a tile an op covers. "Lead" is the valid region of the form's lead operand. */
typedef enum {
    PTO_COVER_LEAD,
    PTO_COVER_LEAD_COLUMN, /* its rows, one column */
    PTO_COVER_LEAD_ROW,    /* one row, its columns */
    PTO_COVER_VALID,       /* the tile's own valid region */
    PTO_COVER_WHOLE,       /* all its storage */
} pto_cover;

typedef struct {
    const char *name;
    uint8_t access, cover;
    uint8_t buffers, layouts; /* bit masks of what is allowed */
    uint32_t dtypes;          /* likewise; 0 means the dtype of the lead operand */
} pto_operand;

/* How a destination may overlap a source. Where it may, sources are read first. */
typedef enum {
    PTO_ALIAS_FORWARD, /* if no byte is written before the repeat that reads it, as in place */
    PTO_ALIAS_NEVER,
    PTO_ALIAS_FREELY,
} pto_alias;

/* The optional fields of pto_instr. */
typedef enum {
    PTO_FIELD_PIPE,
    PTO_FIELD_FROM,
    PTO_FIELD_TO,
    PTO_FIELD_ID,
    PTO_FIELD_MODE,
    PTO_FIELD_ROUND,
    PTO_FIELD_SATURATE,
    PTO_FIELD_ATOMIC,
    PTO_FIELD_RELU,
    PTO_FIELD_UNIT_FLAG,
    PTO_FIELD_L2_BYPASS,
    PTO_FIELD_REVERSED,
    PTO_BYTE_FIELD_COUNT,
    PTO_FIELD_ROW = PTO_BYTE_FIELD_COUNT,
    PTO_FIELD_COL,
    PTO_FIELD_SCALAR, /* of the lead operand's dtype, or the window's if there are no tiles */
    PTO_FIELD_SCALE,  /* `scalar` again, but always real; 0 means none */
    PTO_FIELD_LIST,
    PTO_FIELD_COUNT
} pto_field;

#define PTO_HAS(field) PTO_BIT(PTO_FIELD_##field)

typedef struct {
    const char *name;
    uint8_t offset;             /* in pto_instr */
    const char *const *choices; /* ends with NULL; absent for a number, and for the form's mode */
} pto_field_info;

extern const pto_field_info pto_fields[PTO_FIELD_COUNT];

/* How the timing models expand an instruction into machine work. */
typedef enum {
    PTO_COST_SYNC,
    PTO_COST_SCALAR,        /* the scalar unit touches each element of its lead operand */
    PTO_COST_ELEMENTWISE,   /* the recipe, over the lead operand's valid region */
    PTO_COST_ROW_BROADCAST, /* the same, after spreading a column into blocks */
    PTO_COST_CONVERT,
    PTO_COST_ROW_REDUCE, /* the recipe's first step combines repeats; its second reduces one */
    PTO_COST_COL_REDUCE,
    PTO_COST_SORT, /* the recipe, over the records written */
    PTO_COST_PATCHES,
    PTO_COST_MOVE, /* by its path: a copy on V, MTE1 or FIX */
    PTO_COST_MATMUL,
    PTO_COST_GLOBAL, /* a transfer to or from global memory */
} pto_cost_class;

/* The vector unit's own operations, as far as their timing differs. A chip file times each. */
typedef enum {
    PTO_VOP_NONE,
    PTO_VOP_BINARY, /* add, subtract, multiply, maximum, minimum, and, or: two tile sources */
    PTO_VOP_UNARY, /* the same with a scalar; abs, relu, not, shifts, estimates of 1/x and 1/sqrt */
    PTO_VOP_EXP,   /* exp, ln, sqrt */
    PTO_VOP_DIVIDE,
    PTO_VOP_MULTIPLY_ADD,
    PTO_VOP_COMPARE,
    PTO_VOP_SELECT,
    PTO_VOP_CONVERT,
    PTO_VOP_COPY,   /* also fill */
    PTO_VOP_SPREAD, /* eight elements to eight blocks */
    PTO_VOP_SUM_REPEAT,
    PTO_VOP_MAX_REPEAT,
    PTO_VOP_COMPACT,
    PTO_VOP_GATHER,
    PTO_VOP_GATHER_BLOCKS,
    PTO_VOP_SORT,
    PTO_VOP_TRANSPOSE,
    PTO_VOP_COUNT
} pto_vop;

enum { PTO_MAX_RECIPE_STEPS = 7 };

/* `count` dependent passes of one machine operation over the operands. */
typedef struct {
    uint8_t vop, count;
} pto_step;

/* What a form's own legality check works on. */
typedef struct {
    pto_instr *instr; /* with its box, if it has a window; the check may change its pipe */
    const pto_limits *limits;
    pto_core_kind core;
    pto_rect rect[PTO_MAX_TILES]; /* the part covered of each tile; the check may change them */
    pto_error *error;
} pto_review;

typedef struct {
    uint8_t min_tiles, max_tiles; /* trailing operands may be left out */
    uint8_t lead;                 /* the operand whose dtype and valid region govern */
    uint8_t window_access;        /* a pto_access, or 0 for no window */
    uint8_t pipe, cost_class;
    /* The list holds values read from memory at emission: the row numbers in the last tile if
     * there is a window too, otherwise one element. */
    bool asks;
    bool by_element; /* each result needs only the same position of equally shaped sources */
    uint32_t fields;
    const char *const *modes;
    pto_operand operand[PTO_MAX_TILES];
    pto_status (*review)(pto_review *review);
} pto_form;

typedef struct pto_exec pto_exec;

typedef struct {
    const char *name;
    const pto_form *form;
    uint32_t dtypes; /* of the lead operand */
    pto_alias alias;
    pto_status (*run)(const pto_exec *exec); /* computes its values; NULL for synchronisation */
    int variant;                             /* tells apart the rows that share `run` */
    const char *summary;
    pto_step recipe[PTO_MAX_RECIPE_STEPS];
} pto_op_info;

extern const pto_op_info pto_ops[PTO_OP_COUNT];

static inline const pto_form *pto_form_of(const pto_instr *instr)
{
    return pto_ops[instr->op].form;
}

/* Whether a window's rows are picked by the instruction's list, as in a row gather. */
static inline bool pto_is_indexed(const pto_instr *instr)
{
    return instr->window && instr->tile_count > 0 && pto_form_of(instr)->asks;
}

/* The dtype of the lead operand, or of the window if there are no tiles. */
pto_dtype pto_instr_dtype(const pto_instr *instr);

/* Finds an op by name, in any letter case. */
pto_status pto_op_parse(const char *name, pto_op *op, pto_error *error);

/* Where an instruction is to run. */
typedef struct {
    const pto_limits *limits;
    pto_core_kind core;
    const pto_tensor *tensors;
    uint32_t tensor_count;
} pto_target;

/* Checks that an instruction is legal, and derives its pipe and its footprint, which it keeps in
 * `storage`. Everything downstream may assume that a prepared instruction stays in bounds.
 * The box of an indexed instruction is its whole table; pto_indexed_box gives each row. */
pto_status pto_prepare(pto_instr *instr, pto_operands *storage, const pto_target *target,
                       pto_error *error);

/* The bytes of the row that entry `index` of an indexed instruction's list picks. */
pto_box pto_indexed_box(const pto_instr *instr, uint32_t index);

#endif
