/* Picking elements by index. Some lines of the input are loaded, and the vector unit gathers from
 * them. Lines that do not fit come a stretch at a time, each of which replaces the results whose
 * index reaches it. If little of the input is wanted, each element is fetched by itself. */
#include "kernels/operators/slices.h"

#include <inttypes.h>

/* The call's integers; fetching has the two after DIM. */
enum { DIM = PTO_CALL_DIM, FETCHES = DIM + 3, INDEX_STRETCH, TABLE_COPIES };
enum { WORD_BYTES = 4, WORK_WORDS = 3 };
/* A fetch takes about as long as loading this many elements, or gathering in this many stretches.
 */
enum { FETCH_ELEMENTS = 256, FETCH_STRETCHES = 32 };

static void valid(pto_call *call)
{
    const pto_region *table = &call->operand[PTO_TABLE], *index = &call->operand[PTO_INDEX];
    for (int axis = 0; axis < table->rank; axis++) {
        bool repeats = index->rank < table->rank && axis < table->rank - 1;
        int64_t given = repeats ? INT64_MAX : index->valid[PTO_MIN(axis, index->rank - 1)];
        call->result[0].valid[axis] =
            axis == call->integer[DIM] ? given : PTO_MIN(given, table->valid[axis]);
    }
}

/* Gives the operands the result's extents. An index of rank 1 serves every row. */
static void match_result(pto_call *call)
{
    pto_region *table = &call->operand[PTO_TABLE], *index = &call->operand[PTO_INDEX];
    for (int axis = 0; axis < table->rank; axis++) {
        if (index->rank < table->rank)
            index->stride[axis] = axis == table->rank - 1;
        index->valid[axis] = call->result[0].valid[axis];
        if (axis != call->integer[DIM])
            table->valid[axis] = index->valid[axis];
    }
    index->rank = table->rank;
}

static pto_status plan(pto_call *call, const pto_limits *limits, int64_t *pieces, pto_error *error)
{
    match_result(call);
    int dim = (int)call->integer[DIM];
    int64_t length = call->operand[PTO_TABLE].valid[dim], count = call->result[0].valid[dim];
    PTO_TRY(pto_check_positions_fit(length, error));
    int64_t size = pto_dtype_bytes(call->result[0].dtype, 1), copies = call->tiling.buffers;
    int64_t index_bytes = (pto_dtype_bytes(call->operand[PTO_INDEX].dtype, 1) + size) * copies +
                          size + WORK_WORDS * WORD_BYTES + 1;
    int64_t room = pto_room_bytes(limits),
            least_lines = pto_lines_are_rows(call) ? 1 : PTO_LINE_UNIT;
    /* The indices keep at least a quarter of the room. */
    bool doubles = length * size * copies * least_lines <= room / 2;
    call->integer[TABLE_COPIES] = doubles ? copies : 1;
    int64_t table_bytes = size * call->integer[TABLE_COPIES];
    int64_t least = pto_lines_are_rows(call) ? PTO_LINE_UNIT : 1;
    int64_t words = pto_lines_are_rows(call) ? 2 + least * index_bytes / PTO_BLOCK_BYTES
                                             : 2 + pto_ceil_div(index_bytes, WORD_BYTES);
    pto_call planned = *call;
    *pieces = pto_plan_lines(&planned,
                             &(pto_line_needs){doubles && count > least ? room / 2 : room / 4 * 3,
                                               table_bytes, words, length});
    int64_t stretch = planned.integer[PTO_CALL_SIDES + dim], lines = pto_lines_in_tile(&planned);
    int64_t line_room = room / lines - (pto_round_up(stretch, least) * table_bytes +
                                        (least > 1 ? 2 * PTO_BLOCK_BYTES : WORD_BYTES));
    int64_t share = pto_ceil_div(count, PTO_MAX(call->tiling.cores / *pieces, 1));
    int64_t index_stretch = pto_even_side(
        count, PTO_MIN(line_room / index_bytes, PTO_MAX(share, PTO_LEAST_PIECE_ELEMENTS / lines)),
        least);
    /* Lines that do not fit are loaded again for each stretch of indices. */
    int64_t served = stretch < length ? index_stretch : count;
    if (size > WORD_BYTES || length == 0 || length > FETCH_ELEMENTS * served ||
        length > FETCH_STRETCHES * stretch) {
        call->integer[FETCHES] = true;
        *pieces = pto_plan_fetches(call, limits);
        return PTO_OK;
    }
    *call = planned;
    call->integer[INDEX_STRETCH] = index_stretch;
    *pieces *= pto_ceil_div(count, call->integer[INDEX_STRETCH]);
    return PTO_OK;
}

typedef struct {
    pto_lines lines;
    pto_ring tables, indices, results;
    pto_tile table, narrowed, shifted, positions, picked, mask, numbers;
    int64_t length, stretch;
} gatherer;

static gatherer begin(const pto_call *call, pto_emitter *e)
{
    int dim = (int)call->integer[DIM];
    pto_dtype dtype = call->result[0].dtype;
    int64_t count = call->integer[INDEX_STRETCH];
    gatherer g = {{call, e},
                  .length = call->operand[PTO_TABLE].valid[dim],
                  .stretch = call->integer[PTO_CALL_SIDES + dim]};
    g.tables = pto_lines_ring(&g.lines, (uint32_t)call->integer[TABLE_COPIES], dtype, g.stretch);
    g.indices =
        pto_lines_ring(&g.lines, call->tiling.buffers, call->operand[PTO_INDEX].dtype, count);
    g.results = pto_lines_ring(&g.lines, call->tiling.buffers, dtype, count);
    g.narrowed = pto_lines_work(&g.lines, PTO_INT32, count);
    g.positions = pto_lines_work(&g.lines, PTO_INT32, count);
    g.numbers = pto_lines_numbers(&g.lines, g.tables.first, g.positions);
    if (g.stretch < g.length) {
        g.shifted = pto_lines_work(&g.lines, PTO_INT32, count);
        g.picked = pto_lines_work(&g.lines, dtype, count);
        g.mask = pto_lines_mask(&g.lines, count);
    }
    return g;
}

static void gather_in_stretches(gatherer *g, pto_tile result, pto_tile index, int64_t count)
{
    pto_lines *lines = &g->lines;
    pto_emitter *e = lines->emitter;
    pto_tile shifted = pto_lines_tile(lines, g->shifted, count),
             positions = pto_lines_tile(lines, g->positions, count),
             picked = pto_lines_tile(lines, g->picked, count);
    for (int64_t at = 0; at < g->length; at += g->stretch) {
        int64_t length = PTO_MIN(g->length - at, g->stretch);
        pto_tile table = pto_lines_transfer(lines, PTO_TLOAD, pto_ring_next(&g->tables),
                                            &lines->call->operand[PTO_TABLE], at, length);
        if (at > 0) {
            PTO_EMIT(e, PTO_TSUBS, PTO_TILES(shifted, index), .scalar.integer = at);
            PTO_EMIT(e, PTO_TMAXS, PTO_TILES(positions, shifted), .scalar.integer = 0);
            PTO_EMIT(e, PTO_TCMP, PTO_TILES(g->mask, positions, shifted), .mode = PTO_CMP_EQ);
        }
        PTO_EMIT(e, PTO_TMINS, PTO_TILES(positions, at ? positions : index),
                 .scalar.integer = length - 1);
        pto_lines_positions(lines, positions, positions, table, g->numbers);
        PTO_EMIT(e, PTO_TGATHER, PTO_TILES(at ? picked : result, table, positions));
        if (at > 0)
            PTO_EMIT(e, PTO_TSEL, PTO_TILES(result, g->mask, picked, result));
    }
}

static void emit(const pto_call *call, int64_t first, int64_t end, int lane, pto_emitter *e)
{
    if (call->integer[FETCHES]) {
        pto_emit_slices(call, first, end, lane, e);
        return;
    }
    gatherer g = begin(call, e);
    pto_lines *lines = &g.lines;
    int64_t wanted = call->result[0].valid[call->integer[DIM]], step = call->integer[INDEX_STRETCH];
    int64_t steps = pto_ceil_div(wanted, step);
    for (int64_t piece = first; piece < end; piece++) {
        int64_t at = piece % steps * step, count = PTO_MIN(wanted - at, step);
        pto_lines_select(lines, piece / steps);
        if (g.stretch == g.length && (piece == first || at == 0))
            g.table = pto_lines_transfer(lines, PTO_TLOAD, pto_ring_next(&g.tables),
                                         &call->operand[PTO_TABLE], 0, g.length);
        pto_tile index = pto_lines_transfer(lines, PTO_TLOAD, pto_ring_next(&g.indices),
                                            &call->operand[PTO_INDEX], at, count);
        PTO_EMIT(e, PTO_CHECK_INDEX, PTO_TILES(index), .col = (int32_t)g.length);
        index = pto_emit_cast(e, pto_lines_tile(lines, g.narrowed, count), index);
        pto_tile result = pto_lines_tile(lines, pto_ring_next(&g.results), count);
        if (g.stretch < g.length) {
            gather_in_stretches(&g, result, index, count);
        } else {
            pto_tile positions = pto_lines_tile(lines, g.positions, count);
            pto_lines_positions(lines, positions, index, g.table, g.numbers);
            PTO_EMIT(e, PTO_TGATHER, PTO_TILES(result, g.table, positions));
        }
        pto_lines_transfer(lines, PTO_TSTORE, result, &call->result[0], at, count);
    }
}

static const pto_custom_op gather_op = {PTO_TASK_VECTOR, .valid = valid, .plan = plan,
                                        .emit = emit};

static pto_var *gathered(pto_recording *r, pto_var *input, int dim, pto_var *index)
{
    if (pto_lines_should_be_rows(input, dim, index)) {
        pto_var *rows = PTO_DO(r, "transpose", input, dim, -1);
        rows = PTO_DO(r, "gather", rows, -1, PTO_DO(r, "transpose", index, dim, -1));
        return PTO_DO(r, "transpose", rows, dim, -1);
    }
    pto_var *table = pto_in_lanes(r, input);
    pto_custom_call call = {
        &gather_op, {table, pto_as_index(r, index)}, {*table}, {pto_sym_int(r, dim)}};
    for (int axis = 0; axis < index->rank; axis++)
        call.result[0].shape[input->rank - index->rank + axis] = index->shape[axis];
    return pto_cast(r, pto_result_tensor(r, pto_custom(r, &call), 0), input->dtype);
}

static pto_value gather(pto_recording *r, const pto_operator *op, const pto_value *args)
{
    (void)op;
    int dim = pto_axis(r, args[1].integer, args[0].tensor->rank);
    pto_check_covers(r, "input", args[0].tensor, args[2].tensor, dim);
    return pto_record_failed(r)
               ? PTO_NONE
               : pto_tensor_value(gathered(r, args[0].tensor, dim, args[2].tensor));
}

static pto_value index_select(pto_recording *r, const pto_operator *op, const pto_value *args)
{
    (void)op;
    pto_var *input = args[0].tensor, *index = args[2].tensor;
    int dim = pto_axis(r, args[1].integer, input->rank);
    bool by_element =
        dim == input->rank - 1 && index->rank == 1 && PTO_DTYPES_TRUTH & PTO_BIT(input->dtype);
    return pto_tensor_value((by_element ? gathered : pto_select_slices)(r, input, dim, index));
}

/* Rows of a paged cache. The first four arguments are the same for UB and L1. */
static pto_var *paged_rows(pto_recording *r, pto_var *cache, const pto_value *args)
{
    pto_var *tokens = args[1].tensor, *pages = args[2].tensor;
    if (cache->rank != 2 || tokens->rank != 2 || pages->rank != 2 ||
        pto_static_extent(r, tokens, 0) != 1)
        pto_refuse(r, "the three tensors must have rank 2, and indices one row");
    if (args[3].integer < 1 || args[3].integer > INT32_MAX)
        pto_refuse(r, "block_size must be 1 to %d", INT32_MAX);
    pto_var *page = PTO_DO(r, "floor_div", tokens, args[3]);
    pto_var *shift = PTO_DO(r, "sub", PTO_DO(r, "gather", pages, 1, page), page);
    pto_var *rows = PTO_DO(r, "add", PTO_DO(r, "mul", shift, args[3]), tokens);
    return PTO_DO(r, "index_select", cache, 0, pto_drop_axes(r, rows, PTO_BIT(0)));
}

static pto_value gather_in_ub(pto_recording *r, const pto_operator *op, const pto_value *args)
{
    (void)op;
    if (args[4].integer != -2 && args[4].integer != 0)
        return pto_refuse(r, "axis must be -2");
    return pto_tensor_value(paged_rows(r, args[0].tensor, args));
}

static pto_value gather_in_l1(pto_recording *r, const pto_operator *op, const pto_value *args)
{
    (void)op;
    int64_t cols = pto_static_extent(r, args[0].tensor, args[0].tensor->rank - 1);
    if (args[4].integer < 1 || args[4].integer > cols)
        return pto_refuse(r, "size must be 1 to %" PRId64, cols);
    pto_var *columns =
        PTO_DO(r, "getitem", args[0], PTO_LIST(PTO_SLICE(0, PTO_NONE), PTO_SLICE(0, args[4])));
    return pto_tensor_value(paged_rows(r, columns, args));
}

#define PAGED(name)                                      \
    PTO_TENSOR_PARAM(name, PTO_DTYPES_WHOLE_BYTES),      \
        PTO_TENSOR_PARAM("indices", PTO_BIT(PTO_INT32)), \
        PTO_TENSOR_PARAM("block_table", PTO_BIT(PTO_INT32)), PTO_REQUIRED("block_size", INT)
#define PICKING(dtypes)                                                     \
    PTO_PARAMS(PTO_TENSOR_PARAM("input", dtypes), PTO_REQUIRED("dim", INT), \
               PTO_TENSOR_PARAM("index", PTO_DTYPES_INDEX))

const pto_operator pto_gather_operators[] = {
    {"gather", "the elements that index picks along dim", PICKING(PTO_DTYPES_ENCODED), gather},
    {"index_select", "the slices that index, of rank 1 or 2, picks along dim",
     PICKING(PTO_DTYPES_WHOLE_BYTES), index_select},
    {"gather_in_ub", "for each index t, row t % block_size of block block_table[0, t / block_size]",
     PTO_PARAMS(PAGED("param"), PTO_REQUIRED("axis", INT)), gather_in_ub},
    {"gather_in_l1", "the first size columns of the rows that gather_in_ub picks",
     PTO_PARAMS(PAGED("src"), PTO_REQUIRED("size", INT), PTO_REQUIRED("is_b_matrix", BOOL),
                PTO_REQUIRED("is_trans", BOOL)),
     gather_in_l1},
    {NULL},
};
