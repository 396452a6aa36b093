/* A .pto file once read: checked, with every name resolved.
 *
 * Statements lie in one array, in the order of the text, and a region is a range of it. Calls
 * cannot recurse, so each value has one fixed place in the frame of the core that runs the module.
 */
#ifndef PTO_TRACES_PTO_MODULE_H
#define PTO_TRACES_PTO_MODULE_H

#include "isa/op.h"

enum {
    PTO_IR_MAX_NESTING = 64,
    PTO_IR_MAX_CALL_DEPTH = 16,
    PTO_IR_MAX_FUNCTIONS = 1024,
    PTO_IR_MAX_LIST = 1024, /* operands, results or arguments of one statement or function */
    PTO_IR_MAX_TILE_OPERANDS = 24,
    PTO_IR_MAX_FIFOS = 8,
    PTO_IR_MAX_RESERVATIONS = 256,
};

typedef enum {
    PTO_IR_SCALAR,
    PTO_IR_POINTER,
    PTO_IR_VIEW,
    PTO_IR_PARTITION,
    PTO_IR_TILE
} pto_ir_kind;

enum { PTO_IR_DYNAMIC = -1 };

typedef struct {
    uint8_t kind, dtype;
    bool is_index;
    uint8_t rank;  /* of a view or partition */
    bool compact;  /* of a tile */
    pto_tile tile; /* at address 0; a valid size may be PTO_IR_DYNAMIC */
} pto_ir_type;

typedef struct {
    pto_ir_type type;
    uint32_t frame_word; /* where it lies in the frame */
    uint32_t defined_at; /* the statement */
    uint32_t family;     /* leads to the one value that stands for all that may share its bytes */
    bool is_literal;     /* then `literal` is its value, and no statement defines it */
    bool is_constant;    /* a compiler would fold it */
    bool from_data;      /* depends on something read from memory */
    pto_scalar literal;
} pto_ir_value;

typedef enum {
    PTO_IR_ARITH, /* variant: a pto_ir_arith */
    PTO_IR_SELECT,
    PTO_IR_BLOCK_QUERY, /* variant: a pto_ir_query */
    PTO_IR_FOR,         /* bounds, step, initial values; results: the index, then what it carries */
    PTO_IR_IF,
    PTO_IR_SECTION, /* variant: a pto_core_kind */
    PTO_IR_YIELD,   /* `result` is its owner's; detail: a frame word with room for the operands */
    PTO_IR_CALL,    /* detail: the function; variant: the section round it, as a mask */
    PTO_IR_ADD_POINTER,
    PTO_IR_MAKE_VIEW,
    PTO_IR_PARTITION_VIEW,
    PTO_IR_LOAD_SCALAR,
    PTO_IR_STORE_SCALAR,
    PTO_IR_ALLOC_TILE, /* variant: whether its first operand is an address */
    PTO_IR_ASSIGN_TILE,
    PTO_IR_SET_VALID,
    PTO_IR_SUBVIEW,
    PTO_IR_REINTERPRET,
    PTO_IR_GET_VALUE,
    PTO_IR_SET_VALUE,
    PTO_IR_TILE_OP,     /* detail: its pattern; operands: the instruction's tiles, then the rest */
    PTO_IR_SYNC,        /* detail: its pattern; any operand is the id */
    PTO_IR_SYNC_ALL,    /* variant: the kinds of core that it joins, as a mask */
    PTO_IR_BUFFER_BASE, /* detail: the reservation */
    PTO_IR_OPEN_FIFO,   /* this and the rest: variant: a pto_core_kind; detail: the FIFO */
    PTO_IR_PUSH,
    PTO_IR_POP,
} pto_ir_code;

typedef enum {
#define PTO_ARITH(id, ...) PTO_ARITH_##id,
#include "traces/pto/arith.def"
#undef PTO_ARITH
} pto_ir_arith;

/* A comparison is true if its mask has the bit of the outcome. */
enum {
    PTO_IR_LESS = 1,
    PTO_IR_EQUAL = 2,
    PTO_IR_GREATER = 4,
    PTO_IR_UNORDERED = 8,
    PTO_IR_UNSIGNED = 16
};

typedef enum {
    PTO_IR_BLOCK_INDEX,
    PTO_IR_BLOCK_COUNT,
    PTO_IR_LANE_INDEX,
    PTO_IR_LANE_COUNT,
    PTO_IR_QUERY_COUNT
} pto_ir_query;

/* The cross-core flags of pto.syncall, as the tile library numbers them. */
enum {
    PTO_IR_CUBES_FLAG = 11,
    PTO_IR_ARRIVED_FLAG,
    PTO_IR_RELEASED_FLAG,
    PTO_IR_VECTORS_FLAG,
    PTO_IR_SYNC_ALL_IDS = 0xf << PTO_IR_CUBES_FLAG
};

typedef enum { PTO_IR_SPLIT_NONE, PTO_IR_SPLIT_ROWS, PTO_IR_SPLIT_COLS } pto_ir_split;

typedef struct {
    uint8_t code, variant;
    uint8_t split;
    uint8_t scalar_ops; /* what it costs the scalar unit, beyond dispatching its instructions */
    uint16_t operand_count, result_count;
    uint32_t operands; /* the first, in the module's list */
    uint32_t result;   /* the first; the others follow it */
    uint32_t detail;
    uint32_t else_at, end; /* its regions run from the next statement to else_at, then to end */
    uint32_t line, column;
} pto_ir_statement;

typedef struct {
    char name[PTO_NAME_BYTES];
    uint32_t value;
    uint8_t query; /* what the launcher fills it with, or PTO_IR_QUERY_COUNT */
} pto_ir_argument;

typedef struct {
    char *name;
    uint32_t begin, end;
    uint32_t arguments, argument_count; /* in the module's list */
    uint32_t line, column;
    uint32_t peer; /* the function at the other end of its FIFOs, counted from 1 */
    bool is_private, is_entry, is_called, is_tagged;
    /* Masks of pto_core_kind. */
    uint8_t runs_on;    /* by its tag, or else by the tiles that it works on outside sections */
    uint8_t needs;      /* the cores with work in it, in its sections and in its callees */
    uint8_t flagged;    /* the cores that meet a flag or barrier in those */
    uint8_t call_depth; /* 1 if it calls nothing */
} pto_ir_function;

/* Local slots for a FIFO. */
typedef struct {
    char name[256];
    uint32_t function;
    pto_buffer buffer;
    bool is_auto;
    uint32_t base, bytes;
} pto_ir_reservation;

/* Directions are indexed by the kind of core that pushes. */
typedef struct {
    int64_t id;
    uint8_t opened_by, directions; /* masks of pto_core_kind */
    uint32_t slot_bytes, slots, local_slots[PTO_CORE_KIND_COUNT];
    /* Set at launch. */
    uint32_t ring_tensor[PTO_CORE_KIND_COUNT];
    uint8_t data_flag[PTO_CORE_KIND_COUNT], room_flag[PTO_CORE_KIND_COUNT];
} pto_ir_fifo;

typedef struct {
    char *file;
    PTO_ARRAY(pto_ir_function) functions;
    PTO_ARRAY(pto_ir_argument) arguments;
    PTO_ARRAY(pto_ir_statement) statements;
    PTO_ARRAY(pto_ir_value) values;
    PTO_ARRAY(uint32_t) operands;
    PTO_ARRAY(pto_instr) patterns; /* instructions, less what is known only when they run */
    PTO_ARRAY(pto_ir_reservation) reservations;
    pto_ir_fifo fifos[PTO_IR_MAX_FIFOS];
    uint32_t fifo_count;
    uint32_t frame_words;
    uint32_t cross_ids_used; /* a mask */
    bool joins_blocks;       /* so all must be resident at once */
    bool has_addresses, lacks_addresses;
} pto_ir_module;

/* `text` ends with a zero byte, at `bytes`. Always free the module, which starts as all zeros. */
pto_status pto_ir_read(const char *name, const char *text, size_t bytes, pto_ir_module *module,
                       pto_error *error);
void pto_ir_free(pto_ir_module *module);

/* Puts the file, line and column before the error's message, and returns its status. */
pto_status pto_ir_locate(const pto_ir_module *module, const pto_ir_statement *statement,
                         pto_error *error);

/* The type as the file would write it. */
typedef struct {
    char text[200];
} pto_ir_type_text;
pto_ir_type_text pto_ir_print_type(const pto_ir_type *type);
bool pto_ir_same_type(const pto_ir_type *a, const pto_ir_type *b);

static inline uint32_t pto_ir_words(pto_ir_kind kind)
{
    size_t bytes = kind == PTO_IR_SCALAR ? sizeof(pto_scalar)
                   : kind == PTO_IR_TILE ? sizeof(pto_tile)
                                         : sizeof(pto_window);
    return (uint32_t)((bytes + sizeof(uint64_t) - 1) / sizeof(uint64_t));
}

static inline uint32_t pto_ir_operand(const pto_ir_module *module,
                                      const pto_ir_statement *statement, uint32_t index)
{
    return module->operands.items[statement->operands + index];
}

static inline const pto_ir_type *pto_ir_type_of(const pto_ir_module *module, uint32_t value)
{
    return &module->values.items[value].type;
}

/* The one value that stands for all that may share bytes with this one. */
static inline uint32_t pto_ir_family(const pto_ir_module *module, uint32_t value)
{
    return module->values.items[value].family;
}

static inline bool pto_ir_runs(const pto_ir_function *function, pto_core_kind core)
{
    return !function->runs_on || function->runs_on & PTO_BIT(core);
}

/* An integer cut to its dtype's width, and extended as its signedness asks. */
static inline int64_t pto_ir_wrap(pto_dtype dtype, uint64_t bits)
{
    int spare = dtype == PTO_BOOL ? 63 : 64 - pto_dtype_bits(dtype);
    bits <<= spare;
    return pto_dtypes[dtype].dtype_class == PTO_CLASS_SIGNED ? (int64_t)bits >> spare
                                                             : (int64_t)(bits >> spare);
}

/* A number rounded once, to nearest even, to a float dtype. */
static inline double pto_ir_round(pto_dtype dtype, long double value)
{
    return (double)pto_decode(dtype, pto_encode(dtype, value, PTO_ROUND_RINT, false));
}

/* Whether an integer can be written in a dtype's bits, as a signed or an unsigned number. */
static inline bool pto_ir_fits(pto_dtype dtype, int64_t value)
{
    int bits = dtype == PTO_BOOL ? 1 : pto_dtype_bits(dtype);
    return bits == 64 || (value >= -(INT64_C(1) << (bits - 1)) && value < INT64_C(1) << bits);
}

/* `detail` is a comparison's mask. False on an integer division by zero. */
bool pto_ir_compute(pto_ir_arith op, uint32_t detail, pto_dtype to, pto_dtype from, pto_scalar a,
                    pto_scalar b, pto_scalar *result);

#endif
