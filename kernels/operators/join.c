/* Joining and padding. The result is made of parts, each a copy of an operand or a constant. */
#include "kernels/operators/blocks.h"

#include <inttypes.h>

/* The call's integers. Padding has an amount for the last two axes, or fills the whole shape. */
enum { DIM, NUMBER, RIGHT, BOTTOM, FILLS_SHAPE };

/* `to` is `from`, widened with the constant; `from` may be empty. */
typedef struct {
    pto_region to, from;
    pto_block whole;
    int64_t side[PTO_MAX_RANK], pieces;
} part;

static bool pads(const pto_call *call)
{
    return call->integer[DIM] < 0;
}

static void valid_joined(pto_call *call)
{
    pto_region *y = &call->result[0];
    int dim = (int)call->integer[DIM];
    y->valid[dim] = 0;
    for (const pto_region *x = call->operand; x < call->operand + call->operand_count; x++)
        for (int axis = 0; axis < y->rank && x->valid[dim] > 0; axis++)
            y->valid[axis] = axis == dim ? y->valid[axis] + x->valid[axis]
                                         : PTO_MIN(y->valid[axis], x->valid[axis]);
}

static void valid_padded(pto_call *call)
{
    pto_region *y = &call->result[0];
    if (call->integer[FILLS_SHAPE])
        return;
    pto_valid_as_operand(call);
    y->valid[y->rank - 1] += call->integer[RIGHT];
    y->valid[PTO_MAX(y->rank - 2, 0)] += call->integer[BOTTOM];
}

/* Joining has a part for each operand. Padding has one for the rows beyond the operand on each
 * leading axis, and last the rows that the operand has. */
static int part_count(const pto_call *call)
{
    return pads(call) ? call->result[0].rank : call->operand_count;
}

static part find_part(const pto_call *call, const pto_limits *limits, int number)
{
    part p = {call->result[0], call->operand[pads(call) ? 0 : number]};
    int last = p.to.rank - 1, dim = (int)call->integer[DIM];
    for (int axis = 0; pads(call) && axis < last && axis <= number; axis++) {
        int64_t had = p.from.valid[axis];
        pto_region_narrow(&p.to, axis, axis < number ? 0 : had,
                          axis < number ? had : p.to.valid[axis] - had);
    }
    for (int i = 0; !pads(call) && i <= number; i++)
        pto_region_narrow(&p.to, dim, i ? call->operand[i - 1].valid[dim] : 0,
                          call->operand[i].valid[dim]);
    bool copies = !pads(call) || number == last;
    for (int axis = 0; axis <= last; axis++)
        p.from.valid[axis] = copies ? PTO_MIN(p.from.valid[axis], p.to.valid[axis]) : 0;
    if (!copies)
        pto_merge_axes((pto_region *[]){&p.to}, 1, UINT32_MAX);
    else if (p.from.valid[last] == p.to.valid[last])
        pto_merge_axes((pto_region *[]){&p.to, &p.from}, 2, UINT32_MAX);
    p.whole = pto_whole_block(&p.to);
    if (pto_region_count(&p.to, 0, p.to.rank) > 0) {
        pto_fit_block(call, limits, &p.whole,
                      pto_dtype_bytes(p.to.dtype, (1 + pads(call)) * call->tiling.buffers), p.side);
        p.pieces = pto_count_parts(&p.whole, p.side);
    }
    return p;
}

static pto_status plan(pto_call *call, const pto_limits *limits, int64_t *pieces, pto_error *error)
{
    (void)error;
    for (int i = 0; i < part_count(call); i++)
        *pieces += find_part(call, limits, i).pieces;
    return PTO_OK;
}

static void emit_part(const pto_call *call, const part *p, int64_t first, int64_t end,
                      pto_emitter *emitter)
{
    int last = p->to.rank - 1;
    pto_block largest = pto_part(&p->whole, p->side, 0);
    pto_ring rings[2];
    for (int i = 0; i <= pads(call); i++)
        rings[i] = pto_alloc_ring(emitter, call->tiling.buffers, p->to.dtype,
                                  pto_block_rows(&largest), pto_block_cols(&largest));
    pto_scalar number = pto_call_number(call, NUMBER);
    for (int64_t piece = first; piece < end; piece++) {
        pto_block block = pto_part(&p->whole, p->side, piece), had = block;
        had.size[last] = PTO_MIN(block.size[last], p->from.valid[last] - block.corner[last]);
        pto_tile tile = pto_holding(pto_ring_next(&rings[0]), &block);
        if (had.size[last] <= 0) {
            PTO_EMIT(emitter, PTO_TEXPANDS, PTO_TILES(tile), .scalar = number);
        } else {
            pto_tile loaded = pto_transfer_block(emitter, call, PTO_TLOAD, tile, &p->from, &had);
            if (had.size[last] < block.size[last]) {
                tile = pto_holding(pto_ring_next(&rings[1]), &block);
                PTO_EMIT(emitter, PTO_TFILLPAD, PTO_TILES(tile, loaded), .scalar = number);
            }
        }
        pto_transfer_block(emitter, call, PTO_TSTORE, tile, &p->to, &block);
    }
    for (int i = 0; i <= pads(call); i++)
        pto_release(emitter, rings[i].first);
}

static void emit(const pto_call *call, int64_t first, int64_t end, int lane, pto_emitter *emitter)
{
    (void)lane;
    for (int i = 0; i < part_count(call) && end > 0; i++) {
        part p = find_part(call, pto_emit_limits(emitter), i);
        if (p.pieces > PTO_MAX(first, 0))
            emit_part(call, &p, PTO_MAX(first, 0), PTO_MIN(end, p.pieces), emitter);
        first -= p.pieces;
        end -= p.pieces;
    }
}

static const pto_custom_op concat_op = {PTO_TASK_VECTOR, .valid = valid_joined, .plan = plan,
                                        .emit = emit};
static const pto_custom_op pad_op = {PTO_TASK_VECTOR, .valid = valid_padded, .plan = plan,
                                     .emit = emit};

static void check_joinable(pto_recording *r, pto_value tensors, size_t number, int dim)
{
    const pto_var *first = tensors.items[0].tensor, *other = tensors.items[number].tensor;
    if (other->rank != first->rank || other->dtype != first->dtype) {
        pto_refuse(r, "tensor %zu is %s of rank %d, but the first is %s of rank %d", number,
                   pto_dtype_name(other->dtype), other->rank, pto_dtype_name(first->dtype),
                   first->rank);
        return;
    }
    int64_t extents[2];
    int axis = pto_differing_axis(other, first, dim, extents);
    if (axis >= 0)
        pto_refuse(r, "on axis %d, tensor %zu has extent %" PRId64 " but the first %" PRId64, axis,
                   number, extents[0], extents[1]);
}

/* A list that is too long for one call is joined in groups. */
static pto_var *join(pto_recording *r, const pto_value *tensors, size_t count, int dim)
{
    pto_custom_call call = {&concat_op, .integer = {pto_sym_int(r, dim)}};
    size_t group = (count + PTO_MAX_OPERANDS - 1) / PTO_MAX_OPERANDS;
    for (size_t i = 0; i * group < count; i++) {
        pto_var *operand = tensors[i * group].tensor;
        size_t members = PTO_MIN(group, count - i * group);
        if (members > 1)
            operand = join(r, &tensors[i * group], members, dim);
        else if (pto_dtype_bits(operand->dtype) < 8)
            operand = pto_in_lanes(r, operand);
        call.operand[i] = operand;
        if (i == 0)
            call.result[0] = *operand;
        else
            call.result[0].shape[dim] =
                PTO_SYM(r, ADD, call.result[0].shape[dim], operand->shape[dim]);
    }
    return pto_result_tensor(r, pto_custom(r, &call), 0);
}

static pto_value concat(pto_recording *r, const pto_operator *op, const pto_value *args)
{
    (void)op;
    pto_value tensors = args[0];
    for (size_t i = 0; i < PTO_MAX(tensors.count, 1); i++)
        if (!tensors.count || tensors.items[i].kind != PTO_VALUE_TENSOR)
            return pto_refuse(r, "tensors must be a list of one or more tensors");
    int dim = pto_axis(r, args[1].integer, tensors.items[0].tensor->rank);
    for (size_t i = 1; i < tensors.count; i++)
        check_joinable(r, tensors, i, dim);
    if (pto_record_failed(r))
        return PTO_NONE;
    return pto_tensor_value(
        pto_cast(r, join(r, tensors.items, tensors.count, dim), tensors.items[0].tensor->dtype));
}

static pto_value pad_with(pto_recording *r, pto_custom_call *call, pto_value number)
{
    call->integer[DIM] = pto_sym_int(r, -1);
    pto_set_call_number(r, call, NUMBER, number);
    return pto_custom(r, call);
}

static pto_value pad(pto_recording *r, const pto_operator *op, const pto_value *args)
{
    (void)op;
    pto_var *x = args[0].tensor;
    pto_custom_call call = {&pad_op, {x}, {*x}};
    if (args[1].count % 2 || args[1].count > 2 * (size_t)x->rank)
        return pto_refuse(r, "padding has %zu entries; it needs two for each of up to %d axes",
                          args[1].count, x->rank);
    for (int i = 0; i < (int)args[1].count; i++) {
        const pto_sym *amount = pto_to_sym(r, args[1].items[i]);
        int64_t known;
        if (i != 1 && i != 3 && amount != pto_sym_int(r, 0))
            return pto_refuse(r, "only the right and the bottom can be padded, by entries 1 and 3");
        if (pto_sym_is_constant(amount, &known) && known < 0)
            return pto_refuse(r, "padding cannot be negative; take a view");
        if (i == 1 || i == 3) {
            const pto_sym **extent = &call.result[0].shape[x->rank - 1 - i / 2];
            call.integer[RIGHT + i / 2] = amount = PTO_SYM(r, MAX, amount, 0);
            *extent = PTO_SYM(r, ADD, *extent, amount);
        }
    }
    return pad_with(r, &call, args[3]);
}

static pto_value fillpad(pto_recording *r, const pto_operator *op, const pto_value *args)
{
    (void)op;
    pto_custom_call call = {
        &pad_op, {args[0].tensor}, {*args[0].tensor}, {[FILLS_SHAPE] = pto_sym_int(r, 1)}};
    return pad_with(r, &call, args[2]);
}

static const char *const modes[] = {"constant", NULL};

#define PADDED PTO_TENSOR_PARAM("x", PTO_DTYPES_WHOLE_BYTES &PTO_DTYPES_ENCODED)
#define MODE_AND_VALUE                                                           \
    PTO_CHOICE_PARAM("mode", modes, "constant"),                                 \
    {                                                                            \
        "value", PTO_KINDS_NUMBER | PTO_KIND(SYM), .fallback = { PTO_VALUE_INT } \
    }

const pto_operator pto_join_operators[] = {
    {"concat", "the valid parts of the tensors, one after another along dim",
     PTO_PARAMS(PTO_REQUIRED("tensors", LIST), PTO_INT_PARAM("dim", 0)), concat},
    {"pad",
     "x with columns and rows of value after its valid ones; padding is (0, right, 0, bottom)",
     PTO_PARAMS(PADDED, PTO_REQUIRED("padding", LIST), MODE_AND_VALUE), pad},
    {"fillpad", "x with value outside its valid part", PTO_PARAMS(PADDED, MODE_AND_VALUE), fillpad},
    {NULL},
};
