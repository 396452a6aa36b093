/* For operators that work along an axis. A line is the elements that differ only along it, and a
 * tile holds a stretch of some neighbouring lines: as its rows if that axis is the last, and
 * otherwise as its columns. If the last axis is then short, several groups of lines lie side by
 * side, with padding between them that is computed on but never stored.
 *
 * The axis is the call's first integer. */
#ifndef PTO_KERNELS_OPERATORS_LINES_H
#define PTO_KERNELS_OPERATORS_LINES_H

#include "kernels/operators/blocks.h"

enum {
    PTO_CALL_DIM = 0,
    /* Rows are rounded up to this, so that tiles of 16 bits and wider pad alike. */
    PTO_LINE_UNIT = PTO_BLOCK_BYTES / 2,
};

typedef struct {
    int64_t room_bytes;
    int64_t element_bytes; /* what the operator needs for each element of a stretch */
    int64_t words;         /* the values that it keeps for each line */
    int64_t length;        /* it would like to hold this much of a line */
    int64_t least_width;   /* but not with fewer lines side by side than this */
} pto_line_needs;

static inline bool pto_lines_are_rows(const pto_call *call)
{
    return call->integer[PTO_CALL_DIM] == call->result[0].rank - 1;
}

/* Whether to transpose first, for an operator that holds whole lines of `input` to index them. */
bool pto_lines_should_be_rows(const pto_var *input, int dim, const pto_var *index);

/* pto_merge_axes of all but the axis, if the results and the operands agree on their extents. */
void pto_merge_other_axes(pto_call *call);
/* Does that and sets the sides; the axis's is the stretch. Returns the number of groups of lines.
 */
int64_t pto_plan_lines(pto_call *call, const pto_line_needs *needs);
/* How many lines a tile holds, padding included. */
int64_t pto_lines_in_tile(const pto_call *call);

typedef struct {
    const pto_call *call;
    pto_emitter *emitter;
    pto_block group; /* of extent 1 on the axis */
} pto_lines;

/* Tiles for stretches of this length of any group. Their padding is defined. */
pto_ring pto_lines_ring(const pto_lines *lines, uint32_t count, pto_dtype dtype, int64_t length);
pto_tile pto_lines_work(const pto_lines *lines, pto_dtype dtype, int64_t length);
/* A bit for each element of such a tile. */
pto_tile pto_lines_mask(const pto_lines *lines, int64_t length);

void pto_lines_select(pto_lines *lines, int64_t group_number);
/* One of those tiles, shaped for a stretch of the selected group. */
pto_tile pto_lines_tile(const pto_lines *lines, pto_tile tile, int64_t length);
/* A TLOAD or TSTORE of a stretch of the selected group. Returns the tile so shaped. */
pto_tile pto_lines_transfer(const pto_lines *lines, pto_op op, pto_tile tile,
                            const pto_region *region, int64_t first, int64_t length);

/* Turning positions along lines into positions in a tile that holds them. `numbers` is a tile from
 * pto_lines_numbers, and `index` is INT32, shaped for the selected group. */
pto_tile pto_lines_numbers(const pto_lines *lines, pto_tile table, pto_tile scratch);
void pto_lines_positions(const pto_lines *lines, pto_tile positions, pto_tile index, pto_tile table,
                         pto_tile numbers);

#endif
