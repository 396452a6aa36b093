/* The parts of a core that instructions name, and the limits that a chip sets on them. */
#ifndef PTO_ISA_MACHINE_H
#define PTO_ISA_MACHINE_H

#include "base/util.h"

typedef enum { PTO_CUBE_CORE, PTO_VECTOR_CORE, PTO_CORE_KIND_COUNT } pto_core_kind;

typedef enum {
    PTO_PIPE_S,    /* the scalar unit, which also dispatches to the others */
    PTO_PIPE_V,    /* vector */
    PTO_PIPE_M,    /* cube */
    PTO_PIPE_MTE1, /* L1 to L0 */
    PTO_PIPE_MTE2, /* loads from global memory */
    PTO_PIPE_MTE3, /* stores from UB or L1 */
    PTO_PIPE_FIX,  /* drains L0C */
    PTO_PIPE_COUNT,
    PTO_PIPE_ALL = PTO_PIPE_COUNT, /* only in a barrier */
} pto_pipe;

typedef enum {
    PTO_UB,
    PTO_L1,
    PTO_L0A,
    PTO_L0B,
    PTO_L0C,
    PTO_BT, /* bias table */
    PTO_FB, /* FixPipe's scales */
    PTO_BUFFER_COUNT
} pto_buffer;

enum {
    PTO_BLOCK_BYTES = 32,  /* the unit of UB and L1 */
    PTO_FRACTAL_ROWS = 16, /* a fractal is 16 rows of one block */
    PTO_VECTORS_PER_CUBE = 2,
    PTO_MAX_EVENT_IDS = 16,
    PTO_MAX_CROSS_IDS = 16,
    PTO_POISON_BYTE = 0xff, /* unwritten bytes: NaN in the float types, -1 in the signed ones */
};

/* Filled from a chip description; read by legality, placement and flag insertion. */
typedef struct {
    uint32_t cube_cores, vector_cores;
    uint32_t buffer_bytes[PTO_BUFFER_COUNT];
    uint32_t repeat_bytes;         /* what the vector unit takes from each operand per repeat */
    uint32_t bank_groups;          /* consecutive UB blocks lie in consecutive groups */
    uint32_t banks_per_group;      /* each covers one contiguous share of UB */
    uint32_t event_ids;            /* per ordered pair of pipes */
    uint32_t cross_ids;            /* per core */
    uint32_t cross_count_limit;    /* unconsumed sets that a cross-core flag can hold */
    uint32_t vector_chain_repeats; /* a producer this long needs no barrier before its consumer */
    uint32_t cube_chain_fractals;  /* nor does an accumulator of this many fractals */
    uint32_t max_matmul_extent;
    uint32_t max_l1_gap_blocks; /* between the bursts of a plain copy to L1 */
    uint64_t global_bytes;
} pto_limits;

/* Each list ends with NULL. */
extern const char *const pto_core_kind_names[];
extern const char *const pto_pipe_names[];
extern const char *const pto_buffer_names[];

/* The pipes that a kind of core has, as a bit mask. */
static inline uint32_t pto_core_pipes(pto_core_kind kind)
{
    uint32_t both = PTO_BIT(PTO_PIPE_S) | PTO_BIT(PTO_PIPE_MTE2) | PTO_BIT(PTO_PIPE_MTE3);
    return kind == PTO_VECTOR_CORE
               ? both | PTO_BIT(PTO_PIPE_V)
               : both | PTO_BIT(PTO_PIPE_M) | PTO_BIT(PTO_PIPE_MTE1) | PTO_BIT(PTO_PIPE_FIX);
}

static inline pto_core_kind pto_buffer_core(pto_buffer buffer)
{
    return buffer == PTO_UB ? PTO_VECTOR_CORE : PTO_CUBE_CORE;
}

/* What a tile's address must be a multiple of. */
static inline uint32_t pto_buffer_alignment_bytes(pto_buffer buffer)
{
    static const uint16_t bytes[PTO_BUFFER_COUNT] = {32, 32, 512, 512, 64, 64, 128};
    return bytes[buffer];
}

/* Whether the core has flags from one pipe to another. */
static inline bool pto_has_flags(pto_core_kind kind, pto_pipe from, pto_pipe to)
{
    uint32_t pair = PTO_BIT(from) | PTO_BIT(to);
    if (from == to || (pair & ~pto_core_pipes(kind)))
        return false;
    return kind == PTO_VECTOR_CORE || (!(pair & PTO_BIT(PTO_PIPE_S)) &&
                                       pair != (PTO_BIT(PTO_PIPE_M) | PTO_BIT(PTO_PIPE_MTE3)));
}

enum { PTO_FLAG_COUNT = PTO_MAX_EVENT_IDS * PTO_PIPE_COUNT * PTO_PIPE_COUNT };

/* A flag's place in a table. Programs mostly use low ids, and so only the table's start. */
static inline size_t pto_flag_number(size_t from, size_t to, size_t id)
{
    return (id * PTO_PIPE_COUNT + from) * PTO_PIPE_COUNT + to;
}

#endif
