/* Scatter. The chip has no such vector instruction, so the vector unit turns indices into positions
 * in a block of the input, and the scalar unit writes there one element at a time.
 *
 * A line is the elements that differ only along `dim`. Writes meet only within a line, so a piece
 * of work is a stretch of some neighbouring lines, and it visits their indices in order. */
#include "kernels/operators/lines.h"

enum { INPUT, INDEX, SOURCE };
/* The call's integers. The last three are the sides of a piece and of a tile of indices. */
enum { DIM = PTO_CALL_DIM, MODE, NUMBER, BLOCKS, LINES, STRETCH, INDICES };
enum { WORDS_IN_BLOCK = 8 };
enum { BYTES_PER_INDEX = 28, ROW_ELEMENTS = PTO_BLOCK_BYTES, PIECE_SCALAR_OPS = 24 };

/* The axis on which a piece's lines lie side by side, or -1. */
static int across_axis(const pto_call *call)
{
    return call->result[0].rank - 1 - pto_lines_are_rows(call);
}

static int64_t piece_side(const pto_call *call, int axis)
{
    return axis == call->integer[DIM]  ? call->integer[STRETCH]
           : axis == across_axis(call) ? call->integer[LINES]
                                       : 1;
}

static int64_t round_down(int64_t value, int64_t multiple)
{
    return PTO_MAX(value / multiple, 1) * multiple;
}

static pto_status plan(pto_call *call, const pto_limits *limits, int64_t *pieces, pto_error *error)
{
    pto_merge_other_axes(call);
    const pto_region *y = &call->result[0];
    int dim = (int)call->integer[DIM], across = across_axis(call);
    PTO_TRY(pto_check_positions_fit(y->shape[dim], error));
    int64_t element_bytes = pto_dtype_bytes(y->dtype, 1), block = PTO_BLOCK_BYTES / element_bytes;
    int64_t room = limits->buffer_bytes[PTO_UB] / 4 / element_bytes,
            index_room = limits->buffer_bytes[PTO_UB] / 3 / BYTES_PER_INDEX;
    int64_t length = y->valid[dim], width = across < 0 ? 1 : y->valid[across];
    int64_t planes = pto_region_count(y, 0, y->rank) / length / width;
    int64_t lines = pto_ceil_div(width, pto_ceil_div(call->tiling.cores, planes)), stretch, indices;
    /* Every stretch visits every index, so one block of whole lines beats two of less. */
    int64_t least = pto_lines_are_rows(call) ? length + block : (length + 1) * block;
    call->integer[BLOCKS] = least > room ? 1 : 2;
    room = room * 2 / call->integer[BLOCKS];
    if (pto_lines_are_rows(call)) {
        stretch = PTO_MIN(length, round_down(room - block, block));
        lines = PTO_MIN(
            lines, PTO_MIN(room / pto_round_up(stretch + 1, block), index_room / ROW_ELEMENTS));
        lines = PTO_MAX(lines, 1);
        indices = round_down(index_room / lines, ROW_ELEMENTS);
    } else {
        lines = PTO_MIN(pto_round_up(lines, block),
                        round_down(PTO_MIN(room / (length + 1), index_room), block));
        stretch = PTO_MAX(PTO_MIN(length, room / lines - 1), 1);
        indices = PTO_MAX(index_room / (pto_round_up(lines, WORDS_IN_BLOCK) + 2), 1);
    }
    call->integer[LINES] = PTO_MIN(lines, width);
    call->integer[STRETCH] = stretch;
    call->integer[INDICES] = PTO_MAX(PTO_MIN(indices, call->operand[INDEX].valid[dim]), 1);
    *pieces = planes * pto_ceil_div(width, lines) * pto_ceil_div(length, stretch);
    return PTO_OK;
}

typedef struct {
    const pto_call *call;
    pto_emitter *emitter;
    int64_t corner[PTO_MAX_RANK], lines, stretch;
    pto_tile block, loaded, index, clamped, in_stretch, source, line_offsets;
} scatterer;

static pto_tile sized(const pto_call *call, pto_tile tile, int64_t lines, int64_t length)
{
    return pto_lines_are_rows(call) ? pto_with_valid(tile, (int32_t)lines, (int32_t)length)
                                    : pto_with_valid(tile, (int32_t)length, (int32_t)lines);
}

static pto_tile place(const scatterer *s, pto_dtype dtype, int64_t length, bool is_mask)
{
    pto_tile like = sized(s->call, (pto_tile){0}, s->call->integer[LINES], length);
    return pto_alloc(s->emitter, PTO_UB, dtype, like.valid_rows,
                     is_mask ? (like.valid_cols + 7) / 8 : like.valid_cols);
}

/* Moves a tile to or from the piece's lines of a region, from position `first` along them. */
static void transfer(const scatterer *s, pto_op op, pto_tile tile, const pto_region *region,
                     int64_t first)
{
    int dim = (int)s->call->integer[DIM];
    int row_axis = pto_lines_are_rows(s->call) ? PTO_MAX(dim - 1, 0) : dim;
    int64_t offset = 0;
    for (int axis = 0; axis < region->rank; axis++)
        offset += (axis == dim ? first : s->corner[axis]) * region->stride[axis];
    pto_window window =
        pto_region_rows(region, offset, tile.valid_rows, tile.valid_cols, region->stride[row_axis]);
    PTO_EMIT(s->emitter, op, PTO_TILES(tile), .window = &window, .scalar_ops = PIECE_SCALAR_OPS);
}

/* Indices that belong to another stretch go to a spare position past this one. */
static void find_positions(const scatterer *s, pto_tile index)
{
    pto_emitter *e = s->emitter;
    int dim = (int)s->call->integer[DIM];
    if (s->stretch < s->call->operand[INPUT].shape[dim]) {
        pto_tile clamped = pto_with_valid(s->clamped, index.valid_rows, index.valid_cols);
        PTO_EMIT(e, PTO_TSUBS, PTO_TILES(index, index), .scalar.integer = s->corner[dim]);
        PTO_EMIT(e, PTO_TMAXS, PTO_TILES(clamped, index), .scalar.integer = 0);
        PTO_EMIT(e, PTO_TMINS, PTO_TILES(clamped, clamped), .scalar.integer = s->stretch - 1);
        PTO_EMIT(e, PTO_TCMP, PTO_TILES(s->in_stretch, clamped, index), .mode = PTO_CMP_EQ);
        PTO_EMIT(e, PTO_TSELS, PTO_TILES(index, s->in_stretch, index),
                 .scalar.integer = s->stretch);
    }
    pto_lines_positions(&(pto_lines){s->call, e}, index, index, s->block, s->line_offsets);
}

static void scatter_into_block(const scatterer *s)
{
    const pto_call *call = s->call;
    int dim = (int)call->integer[DIM], across = across_axis(call);
    int64_t lines = s->lines, count = INT64_MAX;
    for (const pto_region *r = &call->operand[INDEX]; r < call->operand + call->operand_count;
         r++) {
        count = PTO_MIN(count, r->valid[dim]);
        for (int axis = 0; axis < r->rank; axis++)
            if (axis != dim && s->corner[axis] >= r->valid[axis])
                return;
        if (across >= 0)
            lines = PTO_MIN(lines, r->valid[across] - s->corner[across]);
    }
    for (int64_t first = 0; first < count; first += call->integer[INDICES]) {
        int64_t length = PTO_MIN(count - first, call->integer[INDICES]);
        pto_tile loaded = sized(call, s->loaded, lines, length),
                 index = sized(call, s->index, lines, length),
                 source = sized(call, s->source, lines, length);
        transfer(s, PTO_TLOAD, loaded, &call->operand[INDEX], first);
        if (call->operand_count > SOURCE)
            transfer(s, PTO_TLOAD, source, &call->operand[SOURCE], first);
        PTO_EMIT(s->emitter, PTO_CHECK_INDEX, PTO_TILES(loaded),
                 .col = (int32_t)call->operand[INPUT].shape[dim]);
        find_positions(s, pto_emit_cast(s->emitter, index, loaded));
        PTO_EMIT(s->emitter, PTO_TSCATTER_INTO, PTO_TILES(s->block, source, index),
                 .mode = (uint8_t)call->integer[MODE]);
    }
}

static scatterer begin(const pto_call *call, pto_emitter *e)
{
    scatterer s = {call, e};
    pto_dtype dtype = call->result[0].dtype, index_dtype = call->operand[INDEX].dtype;
    int64_t indices = call->integer[INDICES];
    s.block = place(&s, dtype, call->integer[STRETCH] + 1, false);
    s.index = place(&s, PTO_INT32, indices, false);
    s.loaded = index_dtype == PTO_INT32 ? s.index : place(&s, index_dtype, indices, false);
    s.clamped = place(&s, PTO_INT32, indices, false);
    s.in_stretch = place(&s, PTO_UINT8, indices, true);
    s.source = place(&s, dtype, indices, false);
    s.line_offsets = pto_alloc(e, PTO_UB, PTO_INT32, 1, (int32_t)call->integer[LINES]);
    PTO_EMIT(e, PTO_TCI, PTO_TILES(s.line_offsets, s.clamped));
    if (pto_lines_are_rows(call))
        PTO_EMIT(e, PTO_TMULS, PTO_TILES(s.line_offsets, s.line_offsets),
                 .scalar.integer = s.block.pitch);
    if (call->operand_count <= SOURCE)
        PTO_EMIT(e, PTO_TEXPANDS, PTO_TILES(s.source), .scalar = pto_call_number(call, NUMBER));
    return s;
}

static void emit(const pto_call *call, int64_t first, int64_t end, int lane, pto_emitter *emitter)
{
    (void)lane;
    scatterer s = begin(call, emitter);
    const pto_region *y = &call->result[0];
    int dim = (int)call->integer[DIM], across = across_axis(call);
    pto_tile blocks[] = {s.block, s.block};
    if (call->integer[BLOCKS] > 1)
        blocks[1] = place(&s, y->dtype, call->integer[STRETCH] + 1, false);
    for (int64_t piece = first; piece < end; piece++) {
        int64_t rest = piece;
        for (int axis = y->rank - 1; axis >= 0; axis--) {
            int64_t side = piece_side(call, axis), count = pto_ceil_div(y->valid[axis], side);
            s.corner[axis] = rest % count * side;
            rest /= count;
        }
        s.lines =
            across < 0 ? 1 : PTO_MIN(call->integer[LINES], y->valid[across] - s.corner[across]);
        s.stretch = PTO_MIN(call->integer[STRETCH], y->valid[dim] - s.corner[dim]);
        s.block = sized(call, blocks[piece % 2], s.lines, s.stretch);
        transfer(&s, PTO_TLOAD, s.block, &call->operand[INPUT], s.corner[dim]);
        scatter_into_block(&s);
        transfer(&s, PTO_TSTORE, s.block, y, s.corner[dim]);
    }
}

static const pto_custom_op scatter_op = {PTO_TASK_VECTOR, .valid = pto_valid_as_operand,
                                         .plan = plan, .emit = emit};

static pto_value scatter(pto_recording *r, const pto_operator *op, const pto_value *args)
{
    pto_var *input = args[0].tensor, *index = args[2].tensor;
    pto_value source = args[3];
    int dim = pto_axis(r, args[1].integer, input->rank);
    int64_t mode = args[4].kind == PTO_VALUE_NONE ? PTO_SCATTER_REPLACE : args[4].integer;
    pto_check_covers(r, "input", input, index, dim);
    pto_shared_dtype(r, args[0], source);
    if (mode != PTO_SCATTER_REPLACE && !(PTO_DTYPES_NUMERIC & PTO_BIT(input->dtype)))
        return pto_refuse(r, "elements of %s can only be replaced", pto_dtype_name(input->dtype));
    pto_custom_call call = {
        &scatter_op, {input, index}, {*input}, {pto_sym_int(r, dim), pto_sym_int(r, mode)}};
    if (source.kind == PTO_VALUE_TENSOR)
        pto_check_covers(r, "src", call.operand[SOURCE] = source.tensor, index, -1);
    else
        pto_set_call_number(r, &call, NUMBER, source);
    bool turns = pto_lines_should_be_rows(input, dim, index);
    for (int i = 0; turns && i <= SOURCE && call.operand[i]; i++)
        call.operand[i] = PTO_DO(r, "transpose", call.operand[i], dim, -1);
    call.result[0] = *call.operand[INPUT];
    call.integer[DIM] = pto_sym_int(r, turns ? input->rank - 1 : dim);
    pto_value result = pto_custom(r, &call);
    if (turns)
        result = PTO_APPLY(r, "transpose", result, dim, -1);
    if (!op->variant)
        return result;
    pto_move(r, input, pto_result_tensor(r, result, 0));
    return args[0];
}

/* In the order of pto_scatter_mode. */
static const char *const reductions[] = {"none", "add", "multiply", NULL};

static const pto_operator_param params[] = {
    PTO_TENSOR_PARAM("input", PTO_DTYPES_WHOLE_BYTES &PTO_DTYPES_ENCODED),
    PTO_REQUIRED("dim", INT),
    PTO_TENSOR_PARAM("index", PTO_BIT(PTO_INT32) | PTO_BIT(PTO_INT64)),
    {"src", PTO_KINDS_OPERAND},
    PTO_OPTIONAL("reduce", PTO_KIND(TEXT), .choices = reductions, .keyword_only = true),
    {NULL},
};

const pto_operator pto_scatter_operators[] = {
    {"scatter", "input with src written along dim at index, in row-major order", params, scatter,
     false},
    {"scatter_", "moves the result of scatter into input", params, scatter, true},
    {NULL},
};
