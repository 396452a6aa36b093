/* Statements that describe tiles, and those that become instructions. */
#include "traces/pto/lane.h"

#include <inttypes.h>

static void stamp(pto_ir_lane *lane, const pto_ir_statement *statement, pto_instr *instr)
{
    instr->file = lane->module->file;
    instr->line = statement->line;
    instr->scalar_ops = lane->scalar_ops;
    lane->scalar_ops = 0;
}

void pto_ir_emit(pto_ir_lane *lane, const pto_ir_statement *statement, pto_instr instr)
{
    stamp(lane, statement, &instr);
    pto_emit(lane->emitter, &instr);
}

pto_scalar pto_ir_emit_read(pto_ir_lane *lane, const pto_ir_statement *statement, pto_instr instr)
{
    stamp(lane, statement, &instr);
    pto_dtype dtype = pto_instr_dtype(&instr);
    pto_scalar found = pto_scalar_from_bits(dtype, pto_emit_read(lane->emitter, &instr));
    if (dtype == PTO_BOOL)
        found.integer = found.integer != 0;
    return found;
}

/* A size or offset. One that is too large stays so, for the instruction that uses it to refuse. */
static int32_t extent(const pto_ir_lane *lane, const pto_ir_statement *statement, uint32_t operand)
{
    int64_t value = pto_ir_integer(lane, statement, operand);
    return (int32_t)PTO_MAX(PTO_MIN(value, PTO_MAX_TILE_EXTENT), -PTO_MAX_TILE_EXTENT);
}

static uint32_t checked_address(pto_ir_lane *lane, const pto_ir_statement *statement,
                                pto_buffer buffer, int64_t address)
{
    if (address < 0 || address > INT32_MAX)
        pto_ir_fault(lane, statement, PTO_KIND_BOUNDS, "byte %" PRId64 " is far outside %s",
                     address, pto_buffer_names[buffer]);
    return (uint32_t)address;
}

pto_tile pto_ir_new_tile(pto_ir_lane *lane, const pto_ir_statement *statement, int64_t address,
                         uint32_t first_size)
{
    pto_tile tile = pto_ir_type_of(lane->module, statement->result)->tile;
    tile.addr = checked_address(lane, statement, tile.buffer, address);
    bool both = statement->operand_count == first_size + 2;
    if (both || tile.valid_rows == PTO_IR_DYNAMIC)
        tile.valid_rows = first_size < statement->operand_count
                              ? extent(lane, statement, first_size++)
                              : tile.rows;
    if (both || tile.valid_cols == PTO_IR_DYNAMIC)
        tile.valid_cols =
            first_size < statement->operand_count ? extent(lane, statement, first_size) : tile.cols;
    return tile;
}

static pto_tile *tile_input(const pto_ir_lane *lane, const pto_ir_statement *statement,
                            uint32_t operand)
{
    return pto_ir_input(lane, statement, operand);
}

static pto_tile make_subview(pto_ir_lane *lane, const pto_ir_statement *statement)
{
    const pto_tile *parent = tile_input(lane, statement, 0);
    int32_t row = extent(lane, statement, 1), col = extent(lane, statement, 2);
    uint32_t valid = statement->operand_count - 2U;
    pto_tile tile = *parent;
    tile.rows = extent(lane, statement, 3);
    tile.cols = extent(lane, statement, 4);
    tile = pto_with_valid(tile, extent(lane, statement, valid), extent(lane, statement, valid + 1));
    tile.pad = pto_ir_type_of(lane->module, statement->result)->tile.pad;
    if (pto_ir_is_empty(&tile) &&
        (row < 0 || col < 0 || row >= parent->rows || col >= parent->cols))
        return tile;
    if (row < 0 || col < 0 || row + tile.valid_rows > parent->rows ||
        col + tile.valid_cols > parent->cols)
        pto_ir_fault(lane, statement, PTO_KIND_BOUNDS,
                     "pto.subview covers %d x %d elements at (%d, %d) of a tile of %d x %d",
                     tile.valid_rows, tile.valid_cols, row, col, parent->rows, parent->cols);
    if (tile.layout != PTO_ND && tile.layout != PTO_DN) {
        bool turned = pto_is_column_major(tile.layout);
        if ((turned ? col : row) % PTO_FRACTAL_ROWS ||
            (turned ? row : col) % (1 << pto_fractal_shift(&tile)))
            pto_ir_fault(lane, statement, PTO_KIND_ALIGNMENT,
                         "pto.subview starts at (%d, %d), which is not the corner of a box", row,
                         col);
    }
    tile.addr = checked_address(lane, statement, tile.buffer,
                                pto_rect_span(parent, (pto_rect){row, col, 1, 1}).addr);
    return tile;
}

static pto_tile reinterpret(pto_ir_lane *lane, const pto_ir_statement *statement)
{
    const pto_tile *from = tile_input(lane, statement, 0),
                   *type = &pto_ir_type_of(lane->module, statement->result)->tile;
    pto_tile tile = pto_ir_new_tile(lane, statement, from->addr, statement->operand_count);
    if (tile.rows != from->rows || tile.cols != from->cols)
        return tile;
    if (type->valid_rows == PTO_IR_DYNAMIC)
        tile.valid_rows = from->valid_rows;
    if (type->valid_cols == PTO_IR_DYNAMIC)
        tile.valid_cols = from->valid_cols;
    if (tile.layout == from->layout && pto_dtype_bits(tile.dtype) == pto_dtype_bits(from->dtype))
        tile.pitch = from->pitch;
    return tile;
}

static pto_tile make_tile(pto_ir_lane *lane, const pto_ir_statement *statement)
{
    if (statement->code == PTO_IR_SUBVIEW)
        return make_subview(lane, statement);
    if (statement->code == PTO_IR_REINTERPRET)
        return reinterpret(lane, statement);
    if (statement->code == PTO_IR_ALLOC_TILE)
        return pto_ir_new_tile(lane, statement,
                               statement->variant
                                   ? pto_ir_integer(lane, statement, 0)
                                   : lane->placed[statement - lane->module->statements.items],
                               statement->variant);
    pto_tile tile = *tile_input(lane, statement, 0);
    tile.addr = checked_address(lane, statement, tile.buffer, pto_ir_integer(lane, statement, 1));
    return tile;
}

/* The position counts through the storage, so in a subview it may reach between the rows. */
static void access_element(pto_ir_lane *lane, const pto_ir_statement *statement)
{
    bool reads = statement->code == PTO_IR_GET_VALUE;
    pto_tile tile = *tile_input(lane, statement, reads ? 0 : 2);
    if (tile.layout == PTO_DN)
        tile = pto_transposed(tile);
    tile.cols = tile.pitch;
    tile = pto_with_valid(tile, tile.rows, tile.cols);
    int32_t position = extent(lane, statement, reads ? 1 : 0);
    pto_instr instr = {.op = reads ? PTO_TGETVAL : PTO_TSETVAL,
                       .tile = &tile,
                       .tile_count = 1,
                       .row = position / tile.pitch,
                       .col = position % tile.pitch};
    if (reads) {
        *(pto_scalar *)pto_ir_slot(lane, statement->result) =
            pto_ir_emit_read(lane, statement, instr);
    } else {
        instr.scalar = *(const pto_scalar *)pto_ir_input(lane, statement, 1);
        pto_ir_emit(lane, statement, instr);
    }
}

static bool is_empty_window(const pto_window *window)
{
    for (int axis = 0; window && axis < window->rank; axis++)
        if (window->size[axis] == 0)
            return true;
    return false;
}

static bool does_nothing(const pto_instr *instr)
{
    const pto_form *form = pto_form_of(instr);
    const pto_tile *tile = instr->tile;
    if (form->cost_class == PTO_COST_MATMUL)
        return pto_ir_is_empty(&tile[1]) || tile[2].valid_cols == 0;
    return pto_ir_is_empty(&tile[0]) || pto_ir_is_empty(&tile[form->lead]) ||
           is_empty_window(instr->window) || (instr->op == PTO_TMOV && pto_ir_is_empty(&tile[1]));
}

/* MTE1 fills a tile whatever its valid region, or if it is compact the boxes under that. What it
 * would read beyond the source is of no use, and is no fault unless it is valid. */
static void cover_boxes(const pto_instr *instr, pto_tile *tile, bool compact)
{
    pto_tile *to = &tile[0], *from = &tile[1];
    pto_tile boxes =
        compact ? pto_tile_at(to->buffer, 0, to->dtype, to->layout, to->valid_rows, to->valid_cols)
                : *to;
    to->valid_rows = PTO_MAX(to->valid_rows, PTO_MIN(boxes.rows, from->rows - instr->row));
    to->valid_cols = PTO_MAX(to->valid_cols, PTO_MIN(boxes.cols, from->cols - instr->col));
    if (instr->op == PTO_TMOV)
        *from = pto_with_valid(*from, from->rows, from->cols);
}

/* The vector unit works along rows. Where position means nothing, a column will do as a row. */
static void turn_columns(pto_instr *instr, pto_tile *tile)
{
    const pto_form *form = pto_form_of(instr);
    if (instr->op == PTO_TTRANS && (tile[0].layout == PTO_DN || tile[1].layout == PTO_DN)) {
        *instr = (pto_instr){.op = PTO_TMOV, .tile = tile, .tile_count = 2};
        tile[1] = pto_transposed(tile[1]);
        return;
    }
    if (!form->by_element || instr->op == PTO_TSEL || instr->op == PTO_TSELS)
        return;
    for (int i = 0; i < instr->tile_count; i++)
        if (form->operand[i].access != PTO_CLOBBER &&
            (tile[i].layout != PTO_DN || form->operand[i].cover != PTO_COVER_LEAD))
            return;
    for (int i = 0; i < instr->tile_count; i++)
        tile[i] = pto_transposed(tile[i]);
}

/* An integer that stands for a scale is FixPipe's word, whose low half is a float. */
static pto_scalar scalar_for(const pto_instr *instr, pto_dtype given, pto_scalar scalar)
{
    if (pto_form_of(instr)->fields & PTO_HAS(SCALE))
        return pto_dtype_is_float(given) ? scalar
                                         : pto_scalar_from_bits(PTO_FP32, (uint32_t)scalar.integer);
    pto_dtype wanted = pto_instr_dtype(instr);
    return given == wanted ? scalar
                           : pto_scalar_from_bits(wanted, pto_scalar_to_bits(wanted, scalar));
}

static void check_sum(pto_ir_lane *lane, const pto_ir_statement *statement, const pto_tile *sum,
                      const pto_tile *result)
{
    if (sum->addr != result->addr || sum->buffer != result->buffer)
        pto_ir_fault(
            lane, statement, PTO_KIND_ALIAS,
            "the cube adds to its destination, at byte %u of L0C, but the sum so far is at "
            "byte %u of %s",
            result->addr, sum->addr, pto_buffer_names[sum->buffer]);
}

/* The operands after the tiles and the window. */
static void read_fields(pto_ir_lane *lane, const pto_ir_statement *statement, pto_instr *instr,
                        int64_t *list)
{
    const pto_form *form = pto_form_of(instr);
    uint32_t next = instr->tile_count + (instr->window != NULL),
             end = statement->operand_count - instr->list_count;
    if (form->fields & PTO_HAS(ROW))
        instr->row = extent(lane, statement, next++);
    if (form->fields & PTO_HAS(COL))
        instr->col = extent(lane, statement, next++);
    if (instr->op == PTO_TMRGSORT_RUNS) /* the file counts columns */
        instr->col /= PTO_RECORD_BYTES * 8 / pto_dtype_bits(instr->tile[1].dtype);
    if (next < end && form->cost_class == PTO_COST_MATMUL)
        check_sum(lane, statement, tile_input(lane, statement, next), instr->tile);
    else if (next < end)
        instr->scalar = scalar_for(instr, pto_ir_input_type(lane, statement, next)->dtype,
                                   *(const pto_scalar *)pto_ir_input(lane, statement, next));
    for (uint32_t i = 0; i < instr->list_count; i++)
        list[i] = (uint32_t)pto_ir_integer(lane, statement, end + i);
    instr->list = instr->list_count ? list : NULL;
}

static void run_tile_op(pto_ir_lane *lane, const pto_ir_statement *statement)
{
    pto_instr instr = lane->module->patterns.items[statement->detail];
    pto_tile tile[PTO_MAX_TILES] = {0};
    int64_t list[PTO_IR_MAX_TILE_OPERANDS];
    for (uint32_t i = 0; i < instr.tile_count; i++)
        tile[i] = *tile_input(lane, statement, i);
    instr.tile = tile;
    if (pto_form_of(&instr)->window_access)
        instr.window = pto_ir_input(lane, statement, instr.tile_count);
    if (does_nothing(&instr))
        return;
    read_fields(lane, statement, &instr, list);
    if ((instr.op == PTO_TMOV || instr.op == PTO_TEXTRACT) && tile[1].buffer == PTO_L1 &&
        tile[0].valid_rows > 0 && tile[0].valid_cols > 0)
        cover_boxes(&instr, tile, pto_ir_input_type(lane, statement, 0)->compact);
    else if (tile[0].buffer == PTO_UB)
        turn_columns(&instr, tile);
    pto_ir_emit(lane, statement, instr);
}

static void run_sync(pto_ir_lane *lane, const pto_ir_statement *statement)
{
    pto_instr instr = lane->module->patterns.items[statement->detail];
    if (statement->operand_count) {
        int64_t id = pto_ir_integer(lane, statement, 0);
        if (id < 0 || id > UINT8_MAX)
            pto_ir_fault(lane, statement, PTO_KIND_FLAG, "id %" PRId64 " is out of range", id);
        instr.id = (uint8_t)id;
    }
    pto_ir_emit(lane, statement, instr);
}

void pto_ir_run_tile_statement(pto_ir_lane *lane, const pto_ir_statement *statement)
{
    switch (statement->code) {
    case PTO_IR_TILE_OP:
        run_tile_op(lane, statement);
        break;
    case PTO_IR_SET_VALID:
        tile_input(lane, statement, 0)->valid_rows = extent(lane, statement, 1);
        tile_input(lane, statement, 0)->valid_cols = extent(lane, statement, 2);
        break;
    case PTO_IR_GET_VALUE:
    case PTO_IR_SET_VALUE:
        access_element(lane, statement);
        break;
    case PTO_IR_SYNC:
        run_sync(lane, statement);
        break;
    case PTO_IR_SYNC_ALL:
        pto_ir_sync_all(lane, statement);
        break;
    case PTO_IR_PUSH:
        pto_ir_push(lane, statement);
        break;
    case PTO_IR_POP:
        pto_ir_pop(lane, statement);
        break;
    default:
        *(pto_tile *)pto_ir_slot(lane, statement->result) = make_tile(lane, statement);
    }
}
