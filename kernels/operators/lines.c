#include "kernels/operators/lines.h"

enum { WORD_BYTES = 4, LONGEST_COLUMN = 1024, SPARSE_RATIO = 64 };

static int64_t extent_or(const pto_var *a, int axis, int64_t if_dynamic)
{
    int64_t extent;
    return pto_sym_is_constant(a->shape[axis], &extent) ? extent : if_dynamic;
}

/* As columns, few lines would leave a tile mostly padding, and long ones would make its rows short.
 * A few indices do not repay moving the whole input. */
bool pto_lines_should_be_rows(const pto_var *input, int dim, const pto_var *index)
{
    int last = input->rank - 1;
    if (dim == last || index->rank != input->rank)
        return false;
    int64_t length = extent_or(input, dim, 1);
    bool is_narrow = last > 1 && extent_or(input, last, INT64_MAX) < PTO_LINE_UNIT / 2;
    return (is_narrow || length > LONGEST_COLUMN) &&
           extent_or(index, dim, length) >= length / SPARSE_RATIO;
}

static pto_block all_groups(const pto_call *call)
{
    pto_block whole = pto_whole_block(&call->result[0]);
    whole.size[call->integer[PTO_CALL_DIM]] = 1;
    return whole;
}

void pto_merge_other_axes(pto_call *call)
{
    pto_region *regions[PTO_MAX_OPERANDS + PTO_MAX_RESULTS];
    int count = 0, dim = (int)call->integer[PTO_CALL_DIM];
    for (int i = 0; i < call->result_count; i++)
        if (pto_region_count(&call->result[i], 0, call->result[i].rank) > 0)
            regions[count++] = &call->result[i];
    for (int i = 0; i < call->operand_count; i++)
        regions[count++] = &call->operand[i];
    for (int i = 1; i < count; i++)
        for (int axis = 0; axis < regions[i]->rank; axis++)
            if (axis != dim && regions[i]->valid[axis] != regions[0]->valid[axis])
                return;
    pto_merge_axes(regions, count, ~PTO_BIT(dim));
}

int64_t pto_plan_lines(pto_call *call, const pto_line_needs *needs)
{
    pto_merge_other_axes(call);
    pto_block whole = all_groups(call);
    int dim = (int)call->integer[PTO_CALL_DIM], last = whole.rank - 1;
    int64_t *side = &call->integer[PTO_CALL_SIDES], length = PTO_MAX(needs->length, 1);
    int64_t count = pto_block_rows(&whole) * pto_block_cols(&whole);
    int64_t share = pto_ceil_div(pto_core_share(call, count * length), length);
    uint32_t leading = (PTO_BIT(last) - 1) & ~PTO_BIT(dim);
    if (pto_lines_are_rows(call)) {
        int64_t line_bytes = needs->words * PTO_BLOCK_BYTES;
        side[dim] = pto_even_side(length, (needs->room_bytes - line_bytes) / needs->element_bytes,
                                  PTO_LINE_UNIT);
        line_bytes += pto_round_up(side[dim], PTO_LINE_UNIT) * needs->element_bytes;
        pto_fit_rows(side, &whole, leading, PTO_MIN(needs->room_bytes / line_bytes, share));
    } else {
        int64_t line_bytes = needs->words * WORD_BYTES;
        int64_t fitting = needs->room_bytes / (line_bytes + length * needs->element_bytes);
        int64_t width = PTO_MIN(PTO_MAX(PTO_MIN(fitting, share), needs->least_width),
                                needs->room_bytes / (line_bytes + needs->element_bytes));
        side[last] = pto_even_side(whole.size[last], width, PTO_LINE_UNIT);
        int64_t groups = PTO_MIN(fitting / pto_round_up(side[last], PTO_LINE_UNIT),
                                 pto_ceil_div(share, side[last]));
        pto_fit_rows(side, &whole, leading, side[last] < whole.size[last] ? 1 : groups);
        side[dim] = pto_even_side(
            length,
            (needs->room_bytes / pto_lines_in_tile(call) - line_bytes) / needs->element_bytes, 1);
    }
    return pto_count_parts(&whole, side);
}

static int64_t group_rows(const pto_call *call, pto_block group)
{
    group.size[call->integer[PTO_CALL_DIM]] = 1;
    return pto_block_rows(&group);
}

/* From one group of columns to the next. */
static int64_t group_pitch(const pto_call *call)
{
    return pto_round_up(call->integer[PTO_CALL_SIDES + call->result[0].rank - 1], PTO_LINE_UNIT);
}

int64_t pto_lines_in_tile(const pto_call *call)
{
    int64_t rows = group_rows(call, pto_largest_part(call, call->result[0].rank));
    return pto_lines_are_rows(call) ? rows : rows * group_pitch(call);
}

static pto_rect storage(const pto_call *call, int64_t length)
{
    int32_t lines = (int32_t)pto_lines_in_tile(call);
    return pto_lines_are_rows(call) ? (pto_rect){0, 0, lines, (int32_t)length}
                                    : (pto_rect){0, 0, (int32_t)length, lines};
}

pto_ring pto_lines_ring(const pto_lines *lines, uint32_t count, pto_dtype dtype, int64_t length)
{
    const pto_call *call = lines->call;
    pto_rect rect = storage(call, length);
    pto_ring ring = pto_alloc_ring(lines->emitter, count, dtype, rect.rows, rect.cols);
    if (!pto_lines_are_rows(call) && rect.cols > group_pitch(call) &&
        call->result[0].valid[call->result[0].rank - 1] < group_pitch(call))
        pto_clear_ring(lines->emitter, &ring);
    return ring;
}

pto_tile pto_lines_work(const pto_lines *lines, pto_dtype dtype, int64_t length)
{
    pto_rect rect = storage(lines->call, length);
    return pto_alloc_work(lines->emitter, dtype, rect.rows, rect.cols);
}

pto_tile pto_lines_mask(const pto_lines *lines, int64_t length)
{
    pto_rect rect = storage(lines->call, length);
    return pto_alloc_work(lines->emitter, PTO_UINT8, rect.rows, pto_ceil_div(rect.cols, 8));
}

void pto_lines_select(pto_lines *lines, int64_t group_number)
{
    pto_block whole = all_groups(lines->call);
    lines->group = pto_part(&whole, &lines->call->integer[PTO_CALL_SIDES], group_number);
}

pto_tile pto_lines_tile(const pto_lines *lines, pto_tile tile, int64_t length)
{
    int32_t rows = (int32_t)pto_block_rows(&lines->group);
    if (pto_lines_are_rows(lines->call))
        return pto_with_valid(tile, rows, (int32_t)length);
    int32_t pitch = (int32_t)group_pitch(lines->call);
    return pto_with_valid(pto_tile_over(tile, tile.dtype, length, (int64_t)rows * pitch),
                          (int32_t)length,
                          (rows - 1) * pitch + (int32_t)pto_block_cols(&lines->group));
}

pto_tile pto_lines_transfer(const pto_lines *lines, pto_op op, pto_tile tile,
                            const pto_region *region, int64_t first, int64_t length)
{
    const pto_call *call = lines->call;
    int dim = (int)call->integer[PTO_CALL_DIM];
    pto_region part = *region;
    for (int axis = 0; axis < part.rank; axis++)
        pto_region_narrow(&part, axis, axis == dim ? first : lines->group.corner[axis],
                          axis == dim ? length : lines->group.size[axis]);
    pto_tile moved = tile;
    if (!pto_lines_are_rows(call)) {
        for (int axis = dim; axis > 0; axis--) {
            part.valid[axis] = part.valid[axis - 1];
            part.stride[axis] = part.stride[axis - 1];
        }
        part.valid[0] = length;
        part.stride[0] = region->stride[dim];
        moved = pto_tile_over(tile, tile.dtype, length * pto_block_rows(&lines->group),
                              group_pitch(call));
    }
    pto_block all = pto_whole_block(&part);
    pto_transfer_block(lines->emitter, call, op, moved, &part, &all);
    return pto_lines_tile(lines, tile, length);
}

pto_tile pto_lines_numbers(const pto_lines *lines, pto_tile table, pto_tile scratch)
{
    pto_tile numbers = pto_alloc_work(lines->emitter, PTO_INT32, 1, pto_lines_in_tile(lines->call));
    PTO_EMIT(lines->emitter, PTO_TCI, PTO_TILES(numbers, scratch));
    if (pto_lines_are_rows(lines->call))
        PTO_EMIT(lines->emitter, PTO_TMULS, PTO_TILES(numbers, numbers),
                 .scalar.integer = table.pitch);
    return numbers;
}

void pto_lines_positions(const pto_lines *lines, pto_tile positions, pto_tile index, pto_tile table,
                         pto_tile numbers)
{
    if (pto_lines_are_rows(lines->call)) {
        PTO_EMIT(lines->emitter, PTO_TROWEXPANDADD,
                 PTO_TILES(positions, index, pto_transposed(numbers)));
    } else {
        PTO_EMIT(lines->emitter, PTO_TMULS, PTO_TILES(positions, index),
                 .scalar.integer = table.pitch);
        PTO_EMIT(lines->emitter, PTO_TCOLEXPANDADD, PTO_TILES(positions, positions, numbers));
    }
}
