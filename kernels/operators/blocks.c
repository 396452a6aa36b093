#include "kernels/operators/blocks.h"

#include <inttypes.h>
#include <string.h>

enum { TRANSFER_SCALAR_OPS = 12, LEAST_TILE_ELEMENTS = 256 };

pto_block pto_whole_block(const pto_region *region)
{
    pto_block block = {region->rank};
    memcpy(block.size, region->valid, sizeof block.size);
    return block;
}

int64_t pto_block_rows(const pto_block *block)
{
    int64_t rows = 1;
    for (int axis = 0; axis < block->rank - 1; axis++)
        rows *= block->size[axis];
    return rows;
}

int64_t pto_count_parts(const pto_block *whole, const int64_t *side)
{
    int64_t count = 1;
    for (int axis = 0; axis < whole->rank; axis++)
        count *= pto_ceil_div(whole->size[axis], side[axis]);
    return count;
}

pto_block pto_part(const pto_block *whole, const int64_t *side, int64_t number)
{
    pto_block part = *whole;
    for (int axis = whole->rank - 1; axis >= 0; axis--) {
        int64_t count = pto_ceil_div(whole->size[axis], side[axis]);
        int64_t first = number % count * side[axis];
        part.corner[axis] += first;
        part.size[axis] = PTO_MIN(side[axis], whole->size[axis] - first);
        number /= count;
    }
    return part;
}

pto_block pto_largest_part(const pto_call *call, int rank)
{
    pto_block part = {rank};
    memcpy(part.size, &call->integer[PTO_CALL_SIDES], sizeof part.size);
    return part;
}

static bool continues(pto_region *const *regions, int count, int outer, int inner)
{
    for (int i = 0; i < count; i++) {
        const pto_region *region = regions[i];
        if (region->valid[inner] > 1
                ? region->stride[outer] != region->stride[inner] * region->valid[inner]
                : inner < region->rank - 1 || region->stride[outer] != 1)
            return false;
    }
    return true;
}

void pto_merge_axes(pto_region *const *regions, int count, uint32_t axes)
{
    for (int inner = regions[0]->rank - 1; inner > 0; inner--) {
        for (int outer = inner - 1; outer >= 0 && axes & PTO_BIT(inner); outer--) {
            if (!(axes & PTO_BIT(outer)) || !continues(regions, count, outer, inner))
                continue;
            for (int i = 0; i < count; i++) {
                if (regions[i]->valid[inner] == 1)
                    regions[i]->stride[inner] = 1;
                regions[i]->valid[inner] *= regions[i]->valid[outer];
                regions[i]->valid[outer] = 1;
            }
        }
    }
}

/* The rest is for the gaps that placement leaves. */
int64_t pto_room_bytes(const pto_limits *limits)
{
    return (int64_t)limits->buffer_bytes[PTO_UB] / 4 * 3;
}

int64_t pto_tile_room_bytes(const pto_call *call, const pto_limits *limits, int64_t element_bytes)
{
    int64_t room = pto_room_bytes(limits);
    int64_t elements = call->tiling.vec_rank ? 1 : PTO_MIN(call->tiling.tile_elements, room);
    for (int axis = 0; axis < call->tiling.vec_rank; axis++)
        elements = PTO_MIN(elements * PTO_MIN(call->tiling.vec_tile[axis], room), room);
    return elements ? PTO_MIN(room, PTO_MAX(elements, LEAST_TILE_ELEMENTS) * element_bytes) : room;
}

int64_t pto_core_share(const pto_call *call, int64_t elements)
{
    return PTO_MAX(pto_ceil_div(elements, call->tiling.cores), PTO_LEAST_PIECE_ELEMENTS);
}

int64_t pto_even_side(int64_t extent, int64_t most, int64_t unit)
{
    extent = PTO_MAX(extent, 1);
    int64_t parts = pto_ceil_div(extent, PTO_MAX(most / unit, 1) * unit);
    return PTO_MIN(pto_round_up(pto_ceil_div(extent, parts), unit), extent);
}

void pto_fit_rows(int64_t *side, const pto_block *whole, uint32_t axes, int64_t rows)
{
    for (int axis = whole->rank - 1; axis >= 0; axis--) {
        if (axes & PTO_BIT(axis)) {
            side[axis] = pto_even_side(whole->size[axis], rows, 1);
            rows = side[axis] < whole->size[axis] ? 1 : rows / side[axis];
        }
    }
}

/* Rows are counted in whole blocks of the narrowest dtype. */
void pto_fit_block(const pto_call *call, const pto_limits *limits, const pto_block *whole,
                   int64_t element_bytes, int64_t *side)
{
    int last = whole->rank - 1;
    int64_t most = pto_tile_room_bytes(call, limits, element_bytes) / element_bytes;
    int64_t share = pto_core_share(call, pto_block_rows(whole) * pto_block_cols(whole));
    side[last] = pto_even_side(whole->size[last], PTO_MIN(most, share), PTO_BLOCK_BYTES);
    pto_fit_rows(
        side, whole, PTO_BIT(last) - 1,
        PTO_MIN(most / pto_round_up(side[last], PTO_BLOCK_BYTES), pto_ceil_div(share, side[last])));
}

pto_ring pto_alloc_ring(pto_emitter *emitter, uint32_t count, pto_dtype dtype, int64_t rows,
                        int64_t cols)
{
    pto_tile all = pto_alloc(emitter, PTO_UB, dtype, (int32_t)(rows * count), (int32_t)cols);
    pto_tile first = pto_tile_over(all, dtype, rows, cols);
    return (pto_ring){first, (uint32_t)pto_tile_bytes(&first), count};
}

pto_tile pto_ring_next(pto_ring *ring)
{
    pto_tile tile = ring->first;
    tile.addr += ring->turn++ % ring->count * ring->step_bytes;
    return tile;
}

void pto_clear_ring(pto_emitter *emitter, const pto_ring *ring)
{
    pto_tile first = ring->first;
    PTO_EMIT(emitter, PTO_TEXPANDS,
             PTO_TILES(
                 pto_tile_over(first, first.dtype, (int64_t)first.rows * ring->count, first.cols)));
}

pto_tile pto_alloc_work(pto_emitter *emitter, pto_dtype dtype, int64_t rows, int64_t cols)
{
    return pto_alloc_like(emitter, pto_tile_over((pto_tile){0}, dtype, rows, cols), PTO_SIDE_HIGH);
}

pto_tile pto_holding(pto_tile tile, const pto_block *block)
{
    return pto_with_valid(tile, (int32_t)pto_block_rows(block), (int32_t)pto_block_cols(block));
}

pto_tile pto_tile_over(pto_tile tile, pto_dtype dtype, int64_t rows, int64_t cols)
{
    return pto_tile_at(PTO_UB, tile.addr, dtype, PTO_ND, (int32_t)rows, (int32_t)cols);
}

pto_tile pto_transfer_block(pto_emitter *emitter, const pto_call *call, pto_op op, pto_tile tile,
                            const pto_region *region, const pto_block *block)
{
    pto_window window = pto_region_window(region, block->corner, block->size);
    tile = pto_holding(tile, block);
    PTO_EMIT(emitter, op, PTO_TILES(tile), .window = &window, .scalar_ops = TRANSFER_SCALAR_OPS,
             .l2_bypass = op == PTO_TLOAD && call->tiling.l2_bypass);
    return tile;
}

pto_tile pto_emit_cast(pto_emitter *emitter, pto_tile to, pto_tile from)
{
    if (to.dtype == from.dtype)
        return from;
    to = pto_with_valid(to, from.valid_rows, from.valid_cols);
    PTO_EMIT(emitter, PTO_TCVT, PTO_TILES(to, from));
    return to;
}

pto_scalar pto_call_number(const pto_call *call, int integer)
{
    if (pto_dtype_is_float(call->result[0].dtype))
        return (pto_scalar){.real = call->integer[integer] ? (double)call->integer[integer]
                                                           : call->real[0]};
    return (pto_scalar){.integer = call->integer[integer]};
}

pto_status pto_check_positions_fit(int64_t extent, pto_error *error)
{
    if (extent > INT32_MAX)
        return pto_fail(error, PTO_BAD_INPUT, "the axis has %" PRId64 " elements; the limit is %d",
                        extent, INT32_MAX);
    return PTO_OK;
}

void pto_set_call_number(pto_recording *r, pto_custom_call *call, int integer, pto_value number)
{
    pto_dtype dtype = call->result[0].dtype;
    if (number.kind != PTO_VALUE_REAL)
        call->integer[integer] = pto_to_sym(r, number);
    else if (pto_dtype_is_float(dtype))
        call->real[0] = number.real;
    else
        call->integer[integer] = pto_sym_int(
            r, pto_scalar_from_bits(dtype, pto_encode(dtype, number.real, PTO_ROUND_TRUNC, true))
                   .integer);
}

pto_var *pto_as_index(pto_recording *r, pto_var *index)
{
    bool is_wide = pto_dtype_bits(index->dtype) == 64 || index->dtype == PTO_UINT32;
    return pto_cast(r, index, is_wide ? PTO_INT64 : PTO_INT32);
}

void pto_valid_as_operand(pto_call *call)
{
    memcpy(call->result[0].valid, call->operand[0].valid, sizeof call->result[0].valid);
}

pto_var *pto_in_lanes(pto_recording *r, pto_var *a)
{
    if (pto_dtype_bits(a->dtype) > 8)
        return a;
    return pto_cast(r, a, a->dtype == PTO_FP8_E8M0 || a->dtype == PTO_HF8 ? PTO_FP32 : PTO_FP16);
}

int pto_differing_axis(const pto_var *a, const pto_var *b, int exempt, int64_t extents[static 2])
{
    for (int axis = 0; axis < a->rank; axis++)
        if (axis != exempt && pto_sym_is_constant(a->shape[axis], &extents[0]) &&
            pto_sym_is_constant(b->shape[axis], &extents[1]) && extents[0] != extents[1])
            return axis;
    return -1;
}

void pto_check_covers(pto_recording *r, const char *name, const pto_var *a, const pto_var *index,
                      int exempt)
{
    if (a->rank != index->rank) {
        pto_refuse(r, "index has rank %d, but %s has rank %d", index->rank, name, a->rank);
        return;
    }
    for (int axis = 0; axis < index->rank; axis++) {
        int64_t own, needed;
        if (axis != exempt && pto_sym_is_constant(a->shape[axis], &own) &&
            pto_sym_is_constant(index->shape[axis], &needed) && own < needed)
            pto_refuse(r, "on axis %d, index has extent %" PRId64 " but %s has only %" PRId64, axis,
                       needed, name, own);
    }
}
