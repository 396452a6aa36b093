/* Indices that go on to be computed with, and so are checked first. */
#include "kernels/operators/slices.h"

enum { EXTENT };

static pto_status plan(pto_call *call, const pto_limits *limits, int64_t *pieces, pto_error *error)
{
    PTO_TRY(pto_check_positions_fit(call->integer[EXTENT], error));
    pto_merge_axes((pto_region *[]){&call->operand[0], &call->result[0]}, 2, UINT32_MAX);
    pto_block whole = pto_whole_block(&call->result[0]);
    int64_t *side = &call->integer[PTO_CALL_SIDES];
    pto_fit_block(call, limits, &whole,
                  pto_dtype_bytes(call->operand[0].dtype, 2 * call->tiling.buffers), side);
    *pieces = pto_count_parts(&whole, side);
    return PTO_OK;
}

static void emit(const pto_call *call, int64_t first, int64_t end, int lane, pto_emitter *e)
{
    (void)lane;
    const pto_region *x = &call->operand[0];
    pto_block whole = pto_whole_block(x), largest = pto_largest_part(call, x->rank);
    int64_t rows = pto_block_rows(&largest), cols = pto_block_cols(&largest);
    pto_ring loaded = pto_alloc_ring(e, call->tiling.buffers, x->dtype, rows, cols);
    pto_ring narrowed = pto_alloc_ring(e, call->tiling.buffers, PTO_INT32, rows, cols);
    for (int64_t piece = first; piece < end; piece++) {
        pto_block block = pto_part(&whole, largest.size, piece);
        pto_tile index = pto_transfer_block(e, call, PTO_TLOAD, pto_ring_next(&loaded), x, &block);
        PTO_EMIT(e, PTO_CHECK_INDEX, PTO_TILES(index), .col = (int32_t)call->integer[EXTENT]);
        pto_transfer_block(e, call, PTO_TSTORE, pto_emit_cast(e, pto_ring_next(&narrowed), index),
                           &call->result[0], &block);
    }
}

static const pto_custom_op check_op = {PTO_TASK_VECTOR, .valid = pto_valid_as_operand, .plan = plan,
                                       .emit = emit};

pto_var *pto_checked_index(pto_recording *r, pto_var *index, const pto_sym *extent)
{
    pto_custom_call call = {&check_op, {pto_as_index(r, index)}, {*index}, {extent}};
    call.result[0].dtype = PTO_INT32;
    return pto_result_tensor(r, pto_custom(r, &call), 0);
}

static pto_value one_hot(pto_recording *r, const pto_operator *op, const pto_value *args)
{
    (void)op;
    int rank = args[0].tensor->rank;
    if (args[1].integer < 1 || args[1].integer > INT32_MAX)
        return pto_refuse(r, "num_classes must be 1 to %d", INT32_MAX);
    if (rank == PTO_MAX_RANK)
        return pto_refuse(r, "input has rank %d, which leaves no axis for the classes", rank);
    const pto_sym *classes = pto_sym_int(r, args[1].integer);
    pto_var *labels =
        pto_insert_axes(r, pto_checked_index(r, args[0].tensor, classes), PTO_BIT(rank));
    pto_var *hot = pto_pick(r, PTO_SYM_EQ, labels, pto_iota(r, 1, 0, classes, pto_sym_int(r, 0)),
                            pto_int_value(1), pto_int_value(0), PTO_INT32);
    return pto_tensor_value(pto_cast(r, hot, PTO_INT64));
}

const pto_operator pto_labels_operators[] = {
    {"one_hot", "a new last axis of INT64, with 1 at each label and 0 elsewhere",
     PTO_PARAMS(PTO_TENSOR_PARAM("input", PTO_DTYPES_INDEX), PTO_REQUIRED("num_classes", INT)),
     one_hot},
    {NULL},
};
