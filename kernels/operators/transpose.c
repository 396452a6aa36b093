/* Reordering axes. While the innermost axis stays innermost, only strides change. Otherwise blocks
 * are loaded along the input's rows, transposed in UB, and stored along the result's. */
#include "kernels/operators/blocks.h"

enum { LEAST_SIDE = 64 };

/* The call's first integers are the input's axis for each of the result's. */
static void valid(pto_call *call)
{
    for (int axis = 0; axis < call->result[0].rank; axis++)
        call->result[0].valid[axis] = call->operand[0].valid[call->integer[axis]];
}

static pto_region reordered(const pto_region *region, const int64_t *order, int rank)
{
    pto_region result = *region;
    result.rank = rank;
    for (int axis = 0; axis < rank; axis++) {
        result.valid[axis] = region->valid[order[axis]];
        result.stride[axis] = region->stride[order[axis]];
    }
    return result;
}

/* The longest contiguous axis but `taken`, or else one of extent 1. */
static int contiguous_axis(const pto_region *region, int taken)
{
    int found = -1;
    for (int axis = 0; axis < region->rank; axis++)
        if (axis != taken && (region->stride[axis] == 1 || region->valid[axis] == 1) &&
            (found < 0 || region->valid[axis] > region->valid[found]))
            found = axis;
    return found;
}

/* Gives both regions the same axes, ending with a batch, the axis along which the result is
 * contiguous, and the one along which the input is. */
static void align_axes(pto_region *x, pto_region *y, const int64_t *order)
{
    *x = reordered(x, order, x->rank);
    pto_merge_axes((pto_region *[]){x, y}, 2, UINT32_MAX);
    for (; x->rank < 3; y->rank = ++x->rank)
        x->valid[x->rank] = y->valid[x->rank] = 1;
    int across = contiguous_axis(x, -1), down = contiguous_axis(y, across), count = 0;
    if (down < 0)
        across = contiguous_axis(x, down = across);
    int64_t axes[PTO_MAX_RANK];
    for (int axis = 0; axis < x->rank; axis++) {
        if (axis == across || axis == down)
            continue;
        int at = count++;
        for (; at > 0 && x->valid[axes[at - 1]] > x->valid[axis]; at--)
            axes[at] = axes[at - 1];
        axes[at] = axis;
    }
    axes[count] = down;
    axes[count + 1] = across;
    *x = reordered(x, axes, x->rank);
    *y = reordered(y, axes, y->rank);
}

static int64_t block_elements(pto_dtype dtype)
{
    return PTO_BLOCK_BYTES / pto_dtype_bytes(dtype, 1);
}

static pto_status plan(pto_call *call, const pto_limits *limits, int64_t *pieces, pto_error *error)
{
    (void)error;
    align_axes(&call->operand[0], &call->result[0], call->integer);
    pto_block whole = pto_whole_block(&call->operand[0]);
    int across = whole.rank - 1, down = across - 1;
    int64_t *side = &call->integer[PTO_CALL_SIDES], unit = block_elements(call->result[0].dtype);
    int64_t element_bytes = pto_dtype_bytes(call->result[0].dtype, 2 * call->tiling.buffers);
    int64_t share = pto_core_share(call, pto_block_rows(&whole) * pto_block_cols(&whole));
    int64_t most = pto_tile_room_bytes(call, limits, element_bytes) / element_bytes, square = unit;
    /* Square blocks keep the bursts long on both sides. */
    while (4 * square * square <= PTO_MIN(most, PTO_MAX(share, LEAST_SIDE * LEAST_SIDE)))
        square *= 2;
    int64_t height = PTO_MIN(whole.size[down], square);
    side[across] = pto_even_side(
        whole.size[across],
        PTO_MIN(most / pto_round_up(height, unit), PTO_MAX(share / height, square)), unit);
    int64_t pitch = pto_round_up(side[across], unit);
    side[down] = pto_even_side(whole.size[down],
                               PTO_MIN(most / pitch, PTO_MAX(share / side[across], square)), unit);
    pto_fit_rows(side, &whole, PTO_BIT(down) - 1, 1);
    pto_fit_rows(
        side, &whole, PTO_BIT(down - 1),
        PTO_MIN(most / pitch / pto_round_up(side[down], unit), share / side[across] / side[down]));
    *pieces = pto_count_parts(&whole, side);
    return PTO_OK;
}

/* Transfers a block whose last three axes are taken in another order. */
static void transfer(const pto_call *call, pto_emitter *emitter, pto_op op, pto_tile tile,
                     const pto_block *block, const int64_t *order)
{
    pto_region part = op == PTO_TLOAD ? call->operand[0] : call->result[0];
    for (int axis = 0; axis < part.rank; axis++)
        pto_region_narrow(&part, axis, block->corner[axis], block->size[axis]);
    part = reordered(&part, order, 3);
    pto_block all = pto_whole_block(&part);
    pto_transfer_block(emitter, call, op, tile, &part, &all);
}

/* The matrices of a batch lie side by side in the loaded tile, so one TTRANS serves them all and
 * leaves them stacked. Padding between them makes it take a store for each, or for each row. */
static void emit(const pto_call *call, int64_t first, int64_t end, int lane, pto_emitter *emitter)
{
    (void)lane;
    pto_dtype dtype = call->result[0].dtype;
    pto_block whole = pto_whole_block(&call->operand[0]);
    int across = whole.rank - 1, down = across - 1, batch = down - 1;
    const int64_t *side = &call->integer[PTO_CALL_SIDES], unit = block_elements(dtype);
    int64_t width = side[batch] * pto_round_up(side[across], unit);
    pto_ring loaded = pto_alloc_ring(emitter, call->tiling.buffers, dtype, side[down], width);
    pto_ring turned = pto_alloc_ring(emitter, call->tiling.buffers, dtype, width, side[down]);
    if (side[batch] > 1 && side[across] % unit)
        pto_clear_ring(emitter, &loaded);
    for (int64_t piece = first; piece < end; piece++) {
        pto_block block = pto_part(&whole, side, piece);
        int64_t count = block.size[batch], rows = block.size[down], cols = block.size[across];
        int64_t pitch = pto_round_up(cols, unit);
        pto_tile a = pto_tile_over(pto_ring_next(&loaded), dtype, rows * count, cols);
        transfer(call, emitter, PTO_TLOAD, a, &block, (int64_t[]){down, batch, across});
        a = pto_tile_over(a, dtype, rows, (count - 1) * pitch + cols);
        pto_tile d = pto_tile_over(pto_ring_next(&turned), dtype, a.valid_cols, rows);
        PTO_EMIT(emitter, PTO_TTRANS, PTO_TILES(d, a));

        int cut = count <= cols ? batch : across;
        int64_t stores = pitch == cols ? 1 : block.size[cut];
        int64_t step_bytes = pto_dtype_bytes(dtype, (cut == batch ? pitch : 1) * d.pitch);
        block.size[cut] /= stores;
        if (cut == across && pitch != cols)
            d.pitch *= (int32_t)pitch;
        for (int64_t i = 0; i < stores; i++, block.corner[cut]++, d.addr += (uint32_t)step_bytes)
            transfer(call, emitter, PTO_TSTORE, d, &block, (int64_t[]){batch, across, down});
    }
}

static const pto_custom_op transpose_op = {PTO_TASK_VECTOR, .valid = valid, .plan = plan,
                                           .emit = emit};

static bool moves_innermost_axis(pto_recording *r, const pto_var *input, const int *order)
{
    const pto_sym *one = pto_sym_int(r, 1);
    int before = input->rank - 1, after = before;
    while (before > 0 && input->shape[before] == one)
        before--;
    while (after > 0 && input->shape[order[after]] == one)
        after--;
    return input->shape[before] != one && order[after] != before;
}

static pto_value reorder(pto_recording *r, pto_var *input, const int *order)
{
    if (pto_record_failed(r))
        return PTO_NONE;
    pto_var *source = pto_dtype_bits(input->dtype) < 8 ? pto_in_lanes(r, input) : input;
    pto_custom_call call = {&transpose_op, {source}, {*source}};
    for (int axis = 0; axis < input->rank; axis++) {
        call.result[0].shape[axis] = input->shape[order[axis]];
        call.integer[axis] = pto_sym_int(r, order[axis]);
    }
    pto_var *result = moves_innermost_axis(r, input, order)
                          ? pto_result_tensor(r, pto_custom(r, &call), 0)
                          : pto_reorder(r, source, order);
    return pto_tensor_value(pto_cast(r, result, input->dtype));
}

static pto_value transpose(pto_recording *r, const pto_operator *op, const pto_value *args)
{
    (void)op;
    int rank = args[0].tensor->rank, order[PTO_MAX_RANK] = {0};
    int a = pto_axis(r, args[1].integer, rank), b = pto_axis(r, args[2].integer, rank);
    for (int axis = 0; axis < rank; axis++)
        order[axis] = axis == a ? b : axis == b ? a : axis;
    return reorder(r, args[0].tensor, order);
}

static pto_value permute(pto_recording *r, const pto_operator *op, const pto_value *args)
{
    (void)op;
    int rank = args[0].tensor->rank, order[PTO_MAX_RANK] = {0};
    if (args[1].count != (size_t)rank)
        return pto_refuse(r, "dims has %zu entries, but the tensor has rank %d", args[1].count,
                          rank);
    uint32_t named = 0;
    for (int axis = 0; axis < rank; axis++) {
        int64_t dim = 0;
        if (!pto_sym_is_constant(pto_to_sym(r, args[1].items[axis]), &dim))
            pto_refuse(r, "an axis must be a constant");
        order[axis] = pto_axis(r, dim, rank);
        if (named & PTO_BIT(order[axis]))
            pto_refuse(r, "axis %d is named twice", order[axis]);
        named |= PTO_BIT(order[axis]);
    }
    return reorder(r, args[0].tensor, order);
}

const pto_operator pto_transpose_operators[] = {
    {"transpose", "a copy with two axes exchanged",
     PTO_PARAMS(PTO_TENSOR_PARAM("input", 0), PTO_REQUIRED("dim0", INT), PTO_REQUIRED("dim1", INT)),
     transpose},
    {"permute", "a copy whose axis i is the input's axis dims[i]",
     PTO_PARAMS(PTO_TENSOR_PARAM("input_tensor", 0), PTO_REQUIRED("dims", LIST)), permute},
    {NULL},
};
