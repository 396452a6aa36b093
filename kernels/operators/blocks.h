/* What the vector operators with their own emitter share: cutting a region into blocks that fit in
 * UB, and moving a block to or from a tile. A block's last axis is the tile's columns, and its
 * other axes fold into the rows. */
#ifndef PTO_KERNELS_OPERATORS_BLOCKS_H
#define PTO_KERNELS_OPERATORS_BLOCKS_H

#include "kernels/operators/common.h"

enum {
    /* The call's last integers hold the sides of a block. */
    PTO_CALL_SIDES = PTO_MAX_CALL_INTS - PTO_MAX_RANK,
    PTO_DTYPES_INDEX = PTO_DTYPES_NARROW_INT | PTO_BIT(PTO_INT64) | PTO_BIT(PTO_UINT64),
    /* Below this, another core is not worth its start. */
    PTO_LEAST_PIECE_ELEMENTS = 2048,
};

typedef struct {
    int rank;
    int64_t corner[PTO_MAX_RANK], size[PTO_MAX_RANK];
} pto_block;

/* The valid part of a region. */
pto_block pto_whole_block(const pto_region *region);
int64_t pto_block_rows(const pto_block *block);

static inline int64_t pto_block_cols(const pto_block *block)
{
    return block->size[block->rank - 1];
}

/* The parts of a block that have these sides, in row-major order. Those at its edge are smaller. */
int64_t pto_count_parts(const pto_block *whole, const int64_t *side);
pto_block pto_part(const pto_block *whole, const int64_t *side, int64_t number);
/* The first part, which is the largest. */
pto_block pto_largest_part(const pto_call *call, int rank);

/* Planning. */

/* Where a later axis continues an earlier one in every region, it takes on that one's extent and
 * leaves it 1. Only the axes in the mask are merged; their valid extents must agree. */
void pto_merge_axes(pto_region *const *regions, int count, uint32_t axes);
/* What of UB an operator may fill. */
int64_t pto_room_bytes(const pto_limits *limits);
/* The same, or less if the user's tile shape asks for fewer elements of `element_bytes` each. */
int64_t pto_tile_room_bytes(const pto_call *call, const pto_limits *limits, int64_t element_bytes);
/* The elements that give each core one piece of `elements`, if that is enough work. */
int64_t pto_core_share(const pto_call *call, int64_t elements);
/* The side, a multiple of `unit` or else `extent`, that cuts evenly into parts of about `most`. */
int64_t pto_even_side(int64_t extent, int64_t most, int64_t unit);
/* Sets the sides of the axes in a mask, innermost first, for at most `rows` rows. */
void pto_fit_rows(int64_t *side, const pto_block *whole, uint32_t axes, int64_t rows);
/* Sets every side, for an operator that needs `element_bytes` of UB for each element. */
void pto_fit_block(const pto_call *call, const pto_limits *limits, const pto_block *whole,
                   int64_t element_bytes, int64_t *side);

/* Emitting. */

/* Equal tiles that are used in turn, so that transfers overlap the work between them. */
typedef struct {
    pto_tile first;
    uint32_t step_bytes, count, turn;
} pto_ring;

pto_ring pto_alloc_ring(pto_emitter *emitter, uint32_t count, pto_dtype dtype, int64_t rows,
                        int64_t cols);
pto_tile pto_ring_next(pto_ring *ring);
/* Writes zeros, so that padding which is computed on is defined. */
void pto_clear_ring(pto_emitter *emitter, const pto_ring *ring);
/* A tile for rows x cols, on the side of UB that rings are not on. */
pto_tile pto_alloc_work(pto_emitter *emitter, pto_dtype dtype, int64_t rows, int64_t cols);

/* The tile with the block's rows and columns as its valid region. */
pto_tile pto_holding(pto_tile tile, const pto_block *block);
/* The same bytes as a tile of another dtype or shape, with no gaps beyond those of whole blocks. */
pto_tile pto_tile_over(pto_tile tile, pto_dtype dtype, int64_t rows, int64_t cols);
/* A TLOAD or TSTORE of a block. Returns the tile as it holds the block. */
pto_tile pto_transfer_block(pto_emitter *emitter, const pto_call *call, pto_op op, pto_tile tile,
                            const pto_region *region, const pto_block *block);
/* Returns `from` if it has the dtype of `to`; otherwise converts it into `to`. */
pto_tile pto_emit_cast(pto_emitter *emitter, pto_tile to, pto_tile from);

/* The number that pto_set_call_number gave the call, in its first result's dtype. */
pto_scalar pto_call_number(const pto_call *call, int integer);
/* Positions along an axis are INT32. */
pto_status pto_check_positions_fit(int64_t extent, pto_error *error);

/* Recording. */

/* Keeps a number or a scalar in one of the call's integers, or in its first real. */
void pto_set_call_number(pto_recording *r, pto_custom_call *call, int integer, pto_value number);
/* An index tensor as INT32 or INT64. */
pto_var *pto_as_index(pto_recording *r, pto_var *index);
/* The columns of two tensors of one shape and a dtype in PTO_DTYPES_LANE, alternately. */
pto_var *pto_zip(pto_recording *r, pto_var *even, pto_var *odd);
/* A `valid` function: the first result is valid where the first operand is. */
void pto_valid_as_operand(pto_call *call);
/* `a` in a dtype that the vector unit can select and gather, and that holds all its values. */
pto_var *pto_in_lanes(pto_recording *r, pto_var *a);
/* For tensors of one rank: the first axis but `exempt` whose two extents are constants that differ,
 * or -1. Those go in `extents`. */
int pto_differing_axis(const pto_var *a, const pto_var *b, int exempt, int64_t extents[static 2]);
/* Refuses unless `a` has the rank of `index`, and on every axis but `exempt` no smaller extent. */
void pto_check_covers(pto_recording *r, const char *name, const pto_var *a, const pto_var *index,
                      int exempt);

#endif
