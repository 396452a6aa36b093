/* One instruction. Fields that its op does not use are zero. */
#ifndef PTO_ISA_INSTR_H
#define PTO_ISA_INSTR_H

#include "isa/tile.h"
#include "isa/window.h"

/* The numbers are not stable: files store names. */
typedef enum {
#define PTO_OP(name, ...) PTO_##name,
#include "isa/ops.def"
#undef PTO_OP
    PTO_OP_COUNT
} pto_op;

enum { PTO_MAX_TILES = 7 };

/* Sorting works on records: a score in the low word and an index in the high one. */
enum { PTO_RECORD_BYTES = 8, PTO_SORT_RUN = 32, PTO_MAX_MERGE_RECORDS = 4095 };

typedef enum {
    PTO_ATOMIC_NONE,
    PTO_ATOMIC_ADD,
    PTO_ATOMIC_MAX,
    PTO_ATOMIC_MIN,
    /* A plain MSCATTER that may meet another core's. The chip lets either win; here the later does.
     */
    PTO_ATOMIC_REPLACE,
} pto_atomic;

/* Lets the cube and FixPipe hand over L0C block by block, in place of flags. A matmul with it on
 * waits for the drain of earlier contents; a drain with it on waits for a FINAL matmul. */
typedef enum { PTO_UNIT_FLAG_OFF, PTO_UNIT_FLAG_PARTIAL, PTO_UNIT_FLAG_FINAL } pto_unit_flag;

/* Whom a cross-core flag joins. Once all senders have set it, each receiver's count rises by 1. */
typedef enum {
    PTO_CROSS_ALL,     /* all cores of the setter's kind in its gang, to each of them */
    PTO_CROSS_VECTORS, /* the two vector cores of a mixed task, to both */
    PTO_CROSS_PAIR,    /* a cube core to its two vector cores, or both of those to it */
    PTO_CROSS_MODE_COUNT
} pto_cross_mode;

/* What `mode` holds for comparisons, TTRI and TSCATTER_INTO. */
typedef enum { PTO_CMP_EQ, PTO_CMP_NE, PTO_CMP_LT, PTO_CMP_LE, PTO_CMP_GT, PTO_CMP_GE } pto_cmp;
typedef enum { PTO_TRI_LOWER, PTO_TRI_UPPER } pto_triangle;
typedef enum { PTO_SCATTER_REPLACE, PTO_SCATTER_ADD, PTO_SCATTER_MULTIPLY } pto_scatter_mode;

/* The columns that each mode of TGATHER_PATTERN picks. */
typedef struct {
    int32_t first, step;
} pto_column_pattern;

enum { PTO_COLUMN_PATTERN_COUNT = 7 };
extern const pto_column_pattern pto_column_patterns[PTO_COLUMN_PATTERN_COUNT];

typedef struct {
    uint16_t op;
    uint8_t pipe; /* given for a barrier and a cross-core set; pto_prepare derives the rest */
    uint8_t tile_count;
    uint8_t from, to, id; /* a flag's pipes and event */
    uint8_t mode;         /* a pto_cross_mode, or whichever choice the op's form lists */
    uint8_t round, saturate, atomic, relu, unit_flag, l2_bypass;
    uint8_t reversed; /* the scalar is the left operand, or a sequence descends */
    uint8_t
        overlaps; /* derived: bit i is set if source i must be read before anything is written */
    uint32_t scalar_ops; /* scalar instructions that run before this one */
    uint32_t line;
    const char *file; /* with `line`, where it was emitted; lives as long as the program */
    int32_t row, col; /* an offset into a tile */
    pto_scalar scalar;
    const pto_tile *tile; /* destination first */
    const pto_window *window;
    /* What the op read from memory when it was emitted, or further integer operands. */
    const int64_t *list;
    uint32_t list_count;
    /* Derived. Instructions of one pass with the same number, other than 0, differ at most in their
     * position, their scalar work and their window's offset. */
    uint32_t kin;
    /* The footprint, derived: the bytes of each tile, and of the window. */
    const pto_span *span;
    const pto_box *box;
} pto_instr;

static inline size_t pto_flag_of(const pto_instr *instr)
{
    return pto_flag_number(instr->from, instr->to, instr->id);
}

/* Whether a store combines with what memory held. */
static inline bool pto_updates_memory(const pto_instr *instr)
{
    return instr->atomic && instr->atomic != PTO_ATOMIC_REPLACE;
}

/* Room for what an instruction points at, apart from its list. */
typedef struct {
    pto_span span[PTO_MAX_TILES];
    pto_tile tile[PTO_MAX_TILES];
    pto_window window;
    pto_box box;
} pto_operands;

/* Points `instr` at copies, in `storage`, of its operands and of its footprint if it has one. */
void pto_instr_keep(pto_instr *instr, pto_operands *storage);

#endif
