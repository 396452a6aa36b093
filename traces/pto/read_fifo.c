/* The FIFO between a cube core and its vector cores. */
#include "traces/pto/reader.h"

enum { MAX_BUFFER_BYTES = 1 << 30, MAX_SLOTS = 1024, USUAL_SLOTS = 8, BOTH_WAYS = 3 };

static bool read_base_result(pto_reader *reader)
{
    pto_lex_expect_word(&reader->lexer, "->");
    pto_read_result(reader, pto_read_type(reader, PTO_WANT_INTEGER));
    return true;
}

static bool read_reserve(pto_reader *reader)
{
    pto_ir_module *module = reader->module;
    if (module->reservations.count == PTO_IR_MAX_RESERVATIONS)
        PTO_READ_FAIL(reader, reader->op.at, "a file reserves at most %d buffers",
                      PTO_IR_MAX_RESERVATIONS);
    pto_read_dictionary(reader);
    pto_ir_reservation buffer = {.function = (uint32_t)module->functions.count - 1};
    pto_word name = pto_read_needed(reader, "name").word;
    if (name.length >= sizeof buffer.name)
        PTO_READ_FAIL(reader, name.at, "a buffer's name has at most %zu characters",
                      sizeof buffer.name - 1);
    memcpy(buffer.name, name.at, name.length);
    buffer.bytes =
        (uint32_t)pto_read_in_range(reader, pto_read_needed(reader, "size"), 1, MAX_BUFFER_BYTES);
    buffer.buffer = pto_lex_choice(&reader->lexer, "location",
                                   pto_read_needed(reader, "location").word, pto_ir_locations);
    buffer.is_auto = pto_read_optional(reader, "auto", 0, 1, 0);
    int64_t base = pto_read_optional(reader, "base", 0, MAX_BUFFER_BYTES, -1);
    if (base < 0 && !buffer.is_auto)
        PTO_READ_FAIL(reader, reader->op.at, "pto.reserve_buffer needs a base, or auto = true");
    buffer.is_auto = base < 0;
    buffer.base = (uint32_t)PTO_MAX(base, 0);
    reader->statement->detail = (uint32_t)module->reservations.count;
    PTO_READ_PUSH(reader, module->reservations, buffer);
    return read_base_result(reader);
}

static bool read_import(pto_reader *reader)
{
    pto_read_dictionary(reader);
    pto_reference peer = {.statement = (uint32_t)reader->module->statements.count - 1};
    peer.function = pto_read_needed(reader, "peer_func").word;
    peer.buffer_name = pto_read_needed(reader, "name").word;
    PTO_READ_PUSH(reader, reader->references, peer);
    return read_base_result(reader);
}

/* Finds the FIFO that the attributes name, and notes which core the statement is for. */
static pto_ir_fifo *take_fifo(pto_reader *reader)
{
    pto_ir_module *module = reader->module;
    pto_read_dictionary(reader);
    pto_read_needs_core(reader, reader->statement->variant);
    int64_t id = pto_read_optional(reader, "id", 0, INT32_MAX, 0);
    uint32_t index = 0;
    while (index < module->fifo_count && module->fifos[index].id != id)
        index++;
    if (index == PTO_IR_MAX_FIFOS)
        PTO_READ_FAIL(reader, reader->op.at, "a kernel has at most %d FIFOs", PTO_IR_MAX_FIFOS);
    module->fifo_count += index == module->fifo_count;
    module->fifos[index].id = id;
    reader->statement->detail = index;
    return &module->fifos[index];
}

/* Leaves as operands the ring and the base of this core's own slots, and says if there is a base.
 */
static bool read_fifo_operands(pto_reader *reader, pto_core_kind core)
{
    static const char *const keys[] = {[PTO_CUBE_CORE] = "v2c_consumer_buf",
                                       [PTO_VECTOR_CORE] = "c2v_consumer_buf",
                                       "gm_slot_buffer",
                                       NULL};
    pto_lexer *lexer = &reader->lexer;
    bool has_base = false;
    PTO_READ_EACH(reader, '(', ')')
    {
        int key =
            pto_lex_choice(lexer, "FIFO operand", pto_lex_word(lexer, "an operand's name"), keys);
        pto_lex_expect(lexer, '=');
        pto_read_operand(reader, key < PTO_CORE_KIND_COUNT ? PTO_WANT_INTEGER : PTO_WANT_POINTER);
        pto_read_annotation(reader, reader->uses.count - 1);
        reader->uses.count -= key == !core;
        has_base |= key == (int)core;
    }
    return has_base;
}

static bool read_open(pto_reader *reader)
{
    pto_core_kind core = reader->statement->variant;
    pto_ir_fifo *fifo = take_fifo(reader);
    int64_t directions =
        pto_read_in_range(reader, pto_read_needed(reader, "dir_mask"), 1, BOTH_WAYS);
    int64_t slot_bytes =
        pto_read_in_range(reader, pto_read_needed(reader, "slot_size"), 1, MAX_BUFFER_BYTES);
    int64_t slots = pto_read_optional(reader, "slot_num", 1, MAX_SLOTS,
                                      directions == BOTH_WAYS ? USUAL_SLOTS / 2 : USUAL_SLOTS);
    fifo->local_slots[core] =
        (uint32_t)pto_read_optional(reader, "local_slot_num", 1, MAX_SLOTS, slots);
    pto_read_optional(reader, "nosplit", 0, 1, 0);
    if (fifo->opened_by &&
        (fifo->directions != directions || fifo->slot_bytes != slot_bytes || fifo->slots != slots))
        PTO_READ_FAIL(reader, reader->op.at,
                      "%.*s disagrees with the other end, which has dir_mask = %d, slot_size = %u "
                      "and slot_num = %u",
                      PTO_WORD(reader->op), fifo->directions, fifo->slot_bytes, fifo->slots);
    fifo->opened_by |= PTO_BIT(core);
    fifo->directions = (uint8_t)directions;
    fifo->slot_bytes = (uint32_t)slot_bytes;
    fifo->slots = (uint32_t)slots;
    if (!read_fifo_operands(reader, core) && directions & PTO_BIT(!core))
        PTO_READ_FAIL(reader, reader->op.at, "%.*s needs a %s_consumer_buf", PTO_WORD(reader->op),
                      core == PTO_CUBE_CORE ? "v2c" : "c2v");
    return true;
}

static bool read_transfer(pto_reader *reader)
{
    take_fifo(reader);
    reader->statement->split = (uint8_t)pto_read_optional(reader, "split", 0, PTO_IR_SPLIT_COLS, 0);
    return true;
}

/* The pop has already given the slot in global memory back. */
static bool read_free(pto_reader *reader)
{
    read_transfer(reader);
    return false;
}

static void require_buffer(pto_reader *reader, const pto_ir_type *type, pto_buffer on_cube)
{
    pto_buffer buffer = reader->statement->variant == PTO_CUBE_CORE ? on_cube : PTO_UB;
    if (type->tile.buffer != buffer)
        PTO_READ_FAIL(reader, reader->op.at, "type mismatch: %.*s needs a tile in %s, not in %s",
                      PTO_WORD(reader->op), pto_ir_locations[buffer],
                      pto_ir_locations[type->tile.buffer]);
    reader->statement->scalar_ops = 4; /* the slot's number and address, and the test for credit */
}

static bool read_push(pto_reader *reader)
{
    pto_lex_expect(&reader->lexer, '(');
    pto_read_operand(reader, PTO_WANT_TILE);
    pto_ir_type type = pto_read_annotation(reader, 0);
    pto_lex_expect(&reader->lexer, ')');
    require_buffer(reader, &type, PTO_L0C);
    return read_transfer(reader);
}

static bool read_pop(pto_reader *reader)
{
    if (pto_lex_take(&reader->lexer, '(')) {
        uint32_t count = pto_read_operands(reader, PTO_WANT_INTEGER);
        if (count != 0 && count != 2)
            PTO_READ_FAIL(reader, reader->op.at, "%.*s takes both valid sizes or neither",
                          PTO_WORD(reader->op));
        pto_lex_expect(&reader->lexer, ')');
    }
    read_transfer(reader);
    pto_lex_expect_word(&reader->lexer, "->");
    pto_ir_type type = pto_read_type(reader, PTO_WANT_TILE);
    require_buffer(reader, &type, PTO_L1);
    pto_read_result(reader, type);
    return true;
}

const pto_syntax pto_fifo_syntax[] = {
    {"pto.reserve_buffer", read_reserve, PTO_IR_BUFFER_BASE},
    {"pto.import_reserved_buffer", read_import, PTO_IR_BUFFER_BASE},
    {"pto.aic_initialize_pipe", read_open, PTO_IR_OPEN_FIFO, PTO_CUBE_CORE},
    {"pto.aiv_initialize_pipe", read_open, PTO_IR_OPEN_FIFO, PTO_VECTOR_CORE},
    {"pto.tpush_to_aiv", read_push, PTO_IR_PUSH, PTO_CUBE_CORE},
    {"pto.tpush_to_aic", read_push, PTO_IR_PUSH, PTO_VECTOR_CORE},
    {"pto.tpop_from_aiv", read_pop, PTO_IR_POP, PTO_CUBE_CORE},
    {"pto.tpop_from_aic", read_pop, PTO_IR_POP, PTO_VECTOR_CORE},
    {"pto.tfree_from_aiv", read_free, 0, PTO_CUBE_CORE},
    {"pto.tfree_from_aic", read_free, 0, PTO_VECTOR_CORE},
    {NULL}};
