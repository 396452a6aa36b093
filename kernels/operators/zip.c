/* Alternating the columns of two tensors, and picking every second or fourth column of one. */
#include "kernels/operators/blocks.h"

/* gathermask counts the modes of TGATHER_PATTERN from 1, and the call's first integer from 0. */
enum { EVEN = 1, ODD = 2 };

static void valid_zipped(pto_call *call)
{
    pto_region *y = &call->result[0];
    for (int axis = 0; axis < y->rank; axis++)
        y->valid[axis] = PTO_MIN(call->operand[0].valid[axis], call->operand[1].valid[axis]);
    y->valid[y->rank - 1] *= 2;
}

static pto_block pairs_of(const pto_call *call)
{
    pto_block whole = pto_whole_block(&call->result[0]);
    whole.size[whole.rank - 1] /= 2;
    return whole;
}

static pto_status plan_zip(pto_call *call, const pto_limits *limits, int64_t *pieces,
                           pto_error *error)
{
    (void)error;
    pto_block whole = pairs_of(call);
    int64_t *side = &call->integer[PTO_CALL_SIDES];
    pto_fit_block(call, limits, &whole,
                  pto_dtype_bytes(call->result[0].dtype, 4 * call->tiling.buffers), side);
    *pieces = pto_count_parts(&whole, side);
    return PTO_OK;
}

static void emit_zip(const pto_call *call, int64_t first, int64_t end, int lane, pto_emitter *e)
{
    (void)lane;
    pto_block whole = pairs_of(call), largest = pto_largest_part(call, whole.rank);
    int last = whole.rank - 1;
    pto_ring ring = pto_alloc_ring(e, 4 * call->tiling.buffers, call->result[0].dtype,
                                   pto_block_rows(&largest), pto_block_cols(&largest));
    for (int64_t piece = first; piece < end; piece++) {
        pto_block block = pto_part(&whole, largest.size, piece);
        pto_tile tile[4];
        for (int i = 0; i < 4; i++)
            tile[i] = pto_holding(pto_ring_next(&ring), &block);
        for (int i = 0; i < 2; i++)
            pto_transfer_block(e, call, PTO_TLOAD, tile[2 + i], &call->operand[i], &block);
        PTO_EMIT(e, PTO_TINTERLEAVE, .tile = tile, .tile_count = 4);
        block.corner[last] *= 2;
        for (int i = 0; i < 2; i++, block.corner[last] += block.size[last])
            pto_transfer_block(e, call, PTO_TSTORE, tile[i], &call->result[0], &block);
    }
}

static void valid_picked(pto_call *call)
{
    pto_column_pattern pattern = pto_column_patterns[call->integer[0]];
    pto_valid_as_operand(call);
    int64_t *cols = &call->result[0].valid[call->result[0].rank - 1];
    *cols = pto_ceil_div(*cols - pattern.first, pattern.step);
}

static pto_status plan_pick(pto_call *call, const pto_limits *limits, int64_t *pieces,
                            pto_error *error)
{
    (void)error;
    pto_block whole = pto_whole_block(&call->result[0]);
    int64_t *side = &call->integer[PTO_CALL_SIDES];
    int64_t copies = (pto_column_patterns[call->integer[0]].step + 1) * call->tiling.buffers;
    pto_fit_block(call, limits, &whole, pto_dtype_bytes(call->result[0].dtype, copies), side);
    *pieces = pto_count_parts(&whole, side);
    return PTO_OK;
}

static void emit_pick(const pto_call *call, int64_t first, int64_t end, int lane, pto_emitter *e)
{
    (void)lane;
    const pto_region *x = &call->operand[0];
    pto_block whole = pto_whole_block(&call->result[0]), largest = pto_largest_part(call, x->rank);
    int last = x->rank - 1;
    int64_t step = pto_column_patterns[call->integer[0]].step, rows = pto_block_rows(&largest);
    pto_ring loaded =
        pto_alloc_ring(e, call->tiling.buffers, x->dtype, rows, largest.size[last] * step);
    pto_ring stored = pto_alloc_ring(e, call->tiling.buffers, x->dtype, rows, largest.size[last]);
    for (int64_t piece = first; piece < end; piece++) {
        pto_block block = pto_part(&whole, largest.size, piece), source = block;
        source.corner[last] *= step;
        source.size[last] = PTO_MIN(block.size[last] * step, x->valid[last] - source.corner[last]);
        pto_tile a = pto_transfer_block(e, call, PTO_TLOAD, pto_ring_next(&loaded), x, &source);
        pto_tile d = pto_holding(pto_ring_next(&stored), &block);
        PTO_EMIT(e, PTO_TGATHER_PATTERN, PTO_TILES(d, a), .mode = (uint8_t)call->integer[0]);
        pto_transfer_block(e, call, PTO_TSTORE, d, &call->result[0], &block);
    }
}

static const pto_custom_op zip_op = {PTO_TASK_VECTOR, .valid = valid_zipped, .plan = plan_zip,
                                     .emit = emit_zip};
static const pto_custom_op pick_op = {PTO_TASK_VECTOR, .valid = valid_picked, .plan = plan_pick,
                                      .emit = emit_pick};

pto_var *pto_zip(pto_recording *r, pto_var *even, pto_var *odd)
{
    pto_custom_call call = {&zip_op, {even, odd}, {*even}};
    call.result[0].shape[even->rank - 1] = PTO_SYM(r, MUL, even->shape[even->rank - 1], 2);
    return pto_result_tensor(r, pto_custom(r, &call), 0);
}

static pto_var *pick(pto_recording *r, pto_var *input, int64_t mode)
{
    pto_var *source = pto_in_lanes(r, input);
    pto_custom_call call = {&pick_op, {source}, {*source}, {pto_sym_int(r, mode - 1)}};
    pto_column_pattern pattern = pto_column_patterns[mode - 1];
    const pto_sym **cols = &call.result[0].shape[input->rank - 1];
    *cols = PTO_SYM(r, DIV, PTO_SYM(r, ADD, *cols, pattern.step - 1 - pattern.first), pattern.step);
    if (*cols == pto_sym_int(r, 0))
        pto_refuse(r, "the last axis is too short to have any of those positions");
    return pto_cast(r, pto_result_tensor(r, pto_custom(r, &call), 0), input->dtype);
}

static pto_value gathermask(pto_recording *r, const pto_operator *op, const pto_value *args)
{
    (void)op;
    if (args[1].integer < 1 || args[1].integer > PTO_COLUMN_PATTERN_COUNT)
        return pto_refuse(r, "pattern_mode must be 1 to %d", PTO_COLUMN_PATTERN_COUNT);
    return pto_tensor_value(pick(r, args[0].tensor, args[1].integer));
}

static void check_alike(pto_recording *r, const pto_value *args)
{
    pto_shared_dtype(r, args[0], args[1]);
    const pto_var *a = args[0].tensor, *b = args[1].tensor;
    int64_t extents[2];
    if (a->rank != b->rank || pto_differing_axis(a, b, -1, extents) >= 0)
        pto_refuse(r, "input and other must have the same shape");
}

static pto_value interleave(pto_recording *r, const pto_operator *op, const pto_value *args)
{
    (void)op;
    check_alike(r, args);
    if (pto_record_failed(r))
        return PTO_NONE;
    pto_var *input = args[0].tensor, *halves[2];
    pto_var *both = pto_zip(r, pto_in_lanes(r, input), pto_in_lanes(r, args[1].tensor));
    const pto_sym *valid[PTO_MAX_RANK], *corner[PTO_MAX_RANK];
    int rank = input->rank;
    for (int axis = 0; axis < rank; axis++) {
        valid[axis] = PTO_SYM(r, DIV, pto_valid_extent(r, both, axis), axis == rank - 1 ? 2 : 1);
        corner[axis] = pto_sym_int(r, 0);
    }
    for (int i = 0; i < 2; i++, corner[rank - 1] = valid[rank - 1]) {
        pto_var *half = PTO_DO(r, "view", both, pto_sym_list(r, input->shape, rank),
                               pto_sym_list(r, corner, rank),
                               PTO_KEY("valid_shape", pto_sym_list(r, valid, rank)));
        halves[i] = pto_cast(r, half, input->dtype);
    }
    return pto_tensor_list(r, halves, 2);
}

static pto_value deinterleave(pto_recording *r, const pto_operator *op, const pto_value *args)
{
    (void)op;
    pto_var *both = args[0].tensor;
    if (args[1].kind == PTO_VALUE_TENSOR) {
        check_alike(r, args);
        both = PTO_DO(r, "concat", PTO_LIST(both, args[1]), -1);
    }
    pto_var *even = pick(r, both, EVEN);
    return pto_tensor_list(r, (pto_var *[]){even, pick(r, both, ODD)}, 2);
}

#define LANES(name) PTO_TENSOR_PARAM(name, PTO_DTYPES_TRUTH)

const pto_operator pto_zip_operators[] = {
    {"interleave", "alternates the columns of the two; gives the first and the second half",
     PTO_PARAMS(LANES("input"), LANES("other")), interleave},
    {"deinterleave", "the even and the odd columns of input, continued in other",
     PTO_PARAMS(LANES("input"),
                PTO_OPTIONAL("other", PTO_KIND(TENSOR), .dtypes = PTO_DTYPES_TRUTH)),
     deinterleave},
    {"gathermask", "modes 1, 2: the even, odd columns; 3 to 6: one of every four; 7: all",
     PTO_PARAMS(LANES("self"), PTO_REQUIRED("pattern_mode", INT)), gathermask},
    {NULL},
};
