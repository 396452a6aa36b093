/* Statements that describe memory, and those by which the scalar unit reads and writes it. */
#include "traces/pto/reader.h"

static pto_ir_type read_arrow_type(pto_reader *reader, pto_want want)
{
    pto_lex_expect_word(&reader->lexer, "->");
    return pto_read_type(reader, want);
}

static void require_dtype(pto_reader *reader, const pto_ir_type *a, const pto_ir_type *b)
{
    if (a->dtype != b->dtype)
        PTO_READ_FAIL(reader, reader->op.at, "type mismatch: %.*s joins %s and %s",
                      PTO_WORD(reader->op), pto_ir_print_type(a).text, pto_ir_print_type(b).text);
}

/* A result that shares the bytes of the first operand. */
static bool derive(pto_reader *reader, pto_ir_type type)
{
    pto_read_relate(reader, reader->uses.items[0].value, pto_read_result(reader, type));
    return true;
}

/* A multiplication and an addition for each of the offsets, from operand 1 on, that varies. */
static void charge_offsets(pto_reader *reader, uint32_t count)
{
    for (uint32_t i = 1; i <= count; i++)
        if (!reader->module->values.items[reader->uses.items[i].value].is_constant)
            reader->statement->scalar_ops += 2;
}

/* A literal where a value is usual becomes a value that no statement defines. */
static void read_index_or_literal(pto_reader *reader)
{
    if (*reader->lexer.at == '%') {
        pto_read_operand(reader, PTO_WANT_INTEGER);
        return;
    }
    pto_use use = {.at = reader->lexer.at};
    int64_t literal = pto_lex_integer(&reader->lexer, "an index", 0, INT64_MAX);
    use.value = pto_read_new_value(reader, &(pto_ir_type){.dtype = PTO_INT64, .is_index = true});
    pto_ir_value *value = &reader->module->values.items[use.value];
    value->is_literal = value->is_constant = true;
    value->literal.integer = literal;
    PTO_READ_PUSH(reader, reader->uses, use);
}

static size_t read_indices(pto_reader *reader)
{
    size_t first = reader->uses.count;
    PTO_READ_EACH(reader, '[', ']')
    {
        read_index_or_literal(reader);
    }
    return reader->uses.count - first;
}

static void read_index_list(pto_reader *reader, const char *what, size_t wanted)
{
    const char *at = reader->lexer.at;
    size_t count = read_indices(reader);
    if (count != wanted)
        PTO_READ_FAIL(reader, at, "%.*s needs %zu %s here, not %zu", PTO_WORD(reader->op), wanted,
                      what, count);
}

static void read_list_key(pto_reader *reader, const char *key)
{
    pto_lex_take(&reader->lexer, ',');
    pto_lex_expect_key(&reader->lexer, key);
}

static bool read_make_view(pto_reader *reader)
{
    static const char *const layouts[] = {"nd", "dn", NULL};
    pto_read_operand(reader, PTO_WANT_POINTER);
    read_list_key(reader, "shape");
    size_t rank = read_indices(reader);
    read_list_key(reader, "strides");
    size_t strides = read_indices(reader);
    pto_read_dictionary(reader);
    pto_attribute layout;
    if (pto_read_take(reader, "layout", &layout))
        pto_lex_choice(&reader->lexer, "A2/A3 view layout", layout.word, layouts);
    pto_lex_expect(&reader->lexer, ':');
    pto_ir_type type = pto_read_type(reader, PTO_WANT_VIEW);
    if (rank < 1 || rank > PTO_MAX_RANK || strides != rank || (type.rank != rank && type.rank != 1))
        PTO_READ_FAIL(reader, reader->op.at,
                      "pto.make_tensor_view has %zu sizes, %zu strides and a type of rank %d; all "
                      "must be the same, from 1 to %d",
                      rank, strides, type.rank, PTO_MAX_RANK);
    type.rank = (uint8_t)rank;
    require_dtype(reader, pto_read_type_of(reader, 0), &type);
    return derive(reader, type);
}

/* After the view. */
static bool read_window(pto_reader *reader)
{
    static const char *const keys[] = {"offsets", "sizes"};
    uint8_t rank = pto_read_type_of(reader, 0)->rank;
    for (size_t i = 0; i < PTO_COUNT_OF(keys); i++) {
        read_list_key(reader, keys[i]);
        read_index_list(reader, keys[i], rank);
    }
    pto_ir_type view = pto_read_annotation(reader, 0),
                type = read_arrow_type(reader, PTO_WANT_PARTITION);
    require_dtype(reader, &view, &type);
    reader->statement->code = PTO_IR_PARTITION_VIEW;
    charge_offsets(reader, rank);
    return derive(reader, type);
}

static bool read_partition_view(pto_reader *reader)
{
    pto_read_operand(reader, PTO_WANT_VIEW);
    return read_window(reader);
}

static bool read_add_pointer(pto_reader *reader)
{
    pto_read_operand(reader, PTO_WANT_POINTER);
    pto_lex_expect(&reader->lexer, ',');
    pto_read_operand(reader, PTO_WANT_INTEGER);
    pto_ir_type from = pto_read_annotation(reader, 0),
                to = read_arrow_type(reader, PTO_WANT_POINTER);
    require_dtype(reader, &from, &to);
    charge_offsets(reader, 1);
    return derive(reader, to);
}

static void check_addressing(pto_reader *reader, bool addressed)
{
    pto_ir_module *module = reader->module;
    *(addressed ? &module->has_addresses : &module->lacks_addresses) = true;
    if (module->has_addresses && module->lacks_addresses)
        PTO_READ_FAIL(reader, reader->op.at,
                      "this pto.alloc_tile has %s address, unlike earlier ones; give all or none",
                      addressed ? "an" : "no");
}

static bool read_alloc_tile(pto_reader *reader)
{
    static const char *const keys[] = {"addr", "valid_row", "valid_col"};
    bool given[PTO_COUNT_OF(keys)];
    for (size_t i = 0; i < PTO_COUNT_OF(keys); i++)
        if ((given[i] = pto_lex_take_key(&reader->lexer, keys[i])))
            pto_read_operand(reader, PTO_WANT_INTEGER);
    pto_read_dictionary(reader);
    pto_lex_expect(&reader->lexer, ':');
    pto_ir_type type = pto_read_type(reader, PTO_WANT_TILE);
    if (given[1] != (type.tile.valid_rows == PTO_IR_DYNAMIC) ||
        given[2] != (type.tile.valid_cols == PTO_IR_DYNAMIC))
        PTO_READ_FAIL(reader, reader->op.at,
                      "type mismatch: pto.alloc_tile takes valid_row and valid_col exactly where "
                      "its type has '?'");
    check_addressing(reader, given[0]);
    reader->statement->variant = given[0];
    pto_read_result(reader, type);
    return true;
}

static bool read_assign_tile(pto_reader *reader)
{
    pto_read_operand(reader, PTO_WANT_TILE);
    pto_lex_expect(&reader->lexer, ',');
    pto_read_operand(reader, PTO_WANT_INTEGER);
    pto_read_annotation(reader, 0);
    pto_ir_type type = read_arrow_type(reader, PTO_WANT_TILE);
    pto_read_check_operand(reader, 0, &type);
    pto_read_result(reader, type);
    return true;
}

static bool read_set_valid(pto_reader *reader)
{
    pto_read_operand(reader, PTO_WANT_TILE);
    for (int i = 0; i < 2; i++) {
        pto_lex_expect(&reader->lexer, ',');
        pto_read_operand(reader, PTO_WANT_INTEGER);
    }
    pto_read_annotation(reader, 0);
    return true;
}

static void require_same_buffer(pto_reader *reader, const pto_ir_type *from, const pto_ir_type *to)
{
    if (from->tile.buffer != to->tile.buffer)
        PTO_READ_FAIL(reader, reader->op.at, "type mismatch: %.*s cannot move a tile from %s to %s",
                      PTO_WORD(reader->op), pto_ir_locations[from->tile.buffer],
                      pto_ir_locations[to->tile.buffer]);
}

/* Operands: the parent, two offsets, two sizes and perhaps two valid sizes. */
static bool read_subview(pto_reader *reader)
{
    pto_read_operand(reader, PTO_WANT_ANY);
    if (pto_read_type_of(reader, 0)->kind == PTO_IR_VIEW)
        return read_window(reader);
    pto_read_require(reader, reader->uses.items[0].at, pto_read_type_of(reader, 0), PTO_WANT_TILE);
    read_index_list(reader, "offsets", 2);
    pto_lex_expect_word(&reader->lexer, "sizes");
    read_index_list(reader, "sizes", 2);
    if (pto_lex_take_word(&reader->lexer, "valid"))
        read_index_list(reader, "valid sizes", 2);
    pto_ir_type parent = pto_read_annotation(reader, 0),
                type = read_arrow_type(reader, PTO_WANT_TILE);
    require_dtype(reader, &parent, &type);
    require_same_buffer(reader, &parent, &type);
    charge_offsets(reader, 2);
    return derive(reader, type);
}

static bool read_reinterpret(pto_reader *reader)
{
    pto_read_operand(reader, PTO_WANT_TILE);
    pto_ir_type from = pto_read_annotation(reader, 0), to = read_arrow_type(reader, PTO_WANT_TILE);
    require_same_buffer(reader, &from, &to);
    long long from_bytes = pto_tile_bytes(&from.tile), to_bytes = pto_tile_bytes(&to.tile);
    if (to_bytes > from_bytes || (to_bytes < from_bytes && pto_word_is(reader->op, "pto.treshape")))
        PTO_READ_FAIL(reader, reader->op.at, "type mismatch: %.*s turns %lld bytes into %lld",
                      PTO_WORD(reader->op), from_bytes, to_bytes);
    return derive(reader, to);
}

/* `%p[%i]` */
static void read_element_address(pto_reader *reader)
{
    pto_read_operand(reader, PTO_WANT_POINTER);
    read_index_list(reader, "index", 1);
}

static bool read_load_scalar(pto_reader *reader)
{
    read_element_address(reader);
    pto_ir_type pointer = pto_read_annotation(reader, 0),
                type = read_arrow_type(reader, PTO_WANT_NUMBER);
    require_dtype(reader, &pointer, &type);
    pto_read_result(reader, type);
    return true;
}

static bool read_store_scalar(pto_reader *reader)
{
    pto_read_operand(reader, PTO_WANT_NUMBER);
    pto_lex_expect(&reader->lexer, ',');
    read_element_address(reader);
    pto_ir_type pointer = pto_read_annotation(reader, 1);
    pto_lex_expect(&reader->lexer, ',');
    pto_ir_type type = pto_read_type(reader, PTO_WANT_NUMBER);
    pto_read_check_operand(reader, 0, &type);
    require_dtype(reader, &pointer, &type);
    return true;
}

/* `KEYWORD(%a, %b : TYPE, TYPE)`, with `second` as PTO_WANT_ANY for one operand. */
static void read_group(pto_reader *reader, const char *keyword, pto_want first, pto_want second)
{
    size_t start = reader->uses.count;
    pto_lex_expect_word(&reader->lexer, keyword);
    pto_lex_expect(&reader->lexer, '(');
    pto_read_operand(reader, first);
    if (second != PTO_WANT_ANY) {
        pto_lex_expect(&reader->lexer, ',');
        pto_read_operand(reader, second);
    }
    pto_lex_expect(&reader->lexer, ':');
    pto_read_operand_types(reader, start);
    pto_lex_expect(&reader->lexer, ')');
}

static bool read_get_value(pto_reader *reader)
{
    read_group(reader, "ins", PTO_WANT_TILE, PTO_WANT_INTEGER);
    pto_lex_expect_word(&reader->lexer, "outs");
    pto_lex_expect(&reader->lexer, ':');
    pto_ir_type type = pto_read_type(reader, PTO_WANT_NUMBER);
    require_dtype(reader, pto_read_type_of(reader, 0), &type);
    pto_read_needs_core(reader, pto_buffer_core(pto_read_type_of(reader, 0)->tile.buffer));
    pto_read_result(reader, type);
    return true;
}

static bool read_set_value(pto_reader *reader)
{
    read_group(reader, "ins", PTO_WANT_INTEGER, PTO_WANT_NUMBER);
    read_group(reader, "outs", PTO_WANT_TILE, PTO_WANT_ANY);
    require_dtype(reader, pto_read_type_of(reader, 1), pto_read_type_of(reader, 2));
    pto_read_needs_core(reader, pto_buffer_core(pto_read_type_of(reader, 2)->tile.buffer));
    return true;
}

static bool read_print(pto_reader *reader)
{
    read_group(reader, "ins", PTO_WANT_ANY, PTO_WANT_ANY);
    return false;
}

static bool read_block_query(pto_reader *reader)
{
    pto_ir_type type = pto_ir_scalar_type(PTO_INT64);
    if (pto_lex_take(&reader->lexer, ':'))
        type = pto_read_type(reader, PTO_WANT_INTEGER);
    pto_read_result(reader, type);
    reader->statement->scalar_ops = 1;
    return true;
}

const pto_syntax pto_view_syntax[] = {
    {"pto.alloc_tile", read_alloc_tile, PTO_IR_ALLOC_TILE},
    {"pto.partition_view", read_partition_view, PTO_IR_PARTITION_VIEW},
    {"pto.make_tensor_view", read_make_view, PTO_IR_MAKE_VIEW},
    {"pto.subview", read_subview, PTO_IR_SUBVIEW},
    {"pto.set_validshape", read_set_valid, PTO_IR_SET_VALID},
    {"pto.addptr", read_add_pointer, PTO_IR_ADD_POINTER},
    {"pto.treshape", read_reinterpret, PTO_IR_REINTERPRET},
    {"pto.bitcast", read_reinterpret, PTO_IR_REINTERPRET},
    {"pto.tassign", read_assign_tile, PTO_IR_ASSIGN_TILE},
    {"pto.load_scalar", read_load_scalar, PTO_IR_LOAD_SCALAR},
    {"pto.store_scalar", read_store_scalar, PTO_IR_STORE_SCALAR},
    {"pto.tgetval", read_get_value, PTO_IR_GET_VALUE},
    {"pto.tsetval", read_set_value, PTO_IR_SET_VALUE},
    {"pto.tprint", read_print},
    {"pto.get_block_idx", read_block_query, PTO_IR_BLOCK_QUERY, PTO_IR_BLOCK_INDEX},
    {"pto.get_block_num", read_block_query, PTO_IR_BLOCK_QUERY, PTO_IR_BLOCK_COUNT},
    {"pto.get_subblock_idx", read_block_query, PTO_IR_BLOCK_QUERY, PTO_IR_LANE_INDEX},
    {"pto.get_subblock_num", read_block_query, PTO_IR_BLOCK_QUERY, PTO_IR_LANE_COUNT},
    {NULL}};
