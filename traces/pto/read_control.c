/* Regions and their statements: loops, branches, sections and calls. */
#include "traces/pto/reader.h"

static uint32_t current_index(const pto_reader *reader)
{
    return (uint32_t)reader->module->statements.count - 1;
}

/* `(TYPE, ...)` or one type alone, each giving a result. */
static void read_result_types(pto_reader *reader)
{
    if (*reader->lexer.at != '(') {
        pto_read_result(reader, pto_read_type(reader, PTO_WANT_ANY));
        return;
    }
    PTO_READ_EACH(reader, '(', ')')
    {
        pto_read_result(reader, pto_read_type(reader, PTO_WANT_ANY));
    }
}

/* Reads the statement's first region, or its only one. */
static pto_ir_statement *read_body(pto_reader *reader)
{
    uint32_t index = current_index(reader);
    pto_read_commit(reader);
    pto_read_region(reader, index);
    pto_ir_statement *statement = &reader->module->statements.items[index];
    statement->else_at = statement->end = (uint32_t)reader->module->statements.count;
    return statement;
}

static bool read_for(pto_reader *reader)
{
    pto_lexer *lexer = &reader->lexer;
    size_t first_name = reader->pending.count, outer_bindings = reader->bindings.count;
    pto_binding name = {pto_lex_name(lexer, '%')};
    PTO_READ_PUSH(reader, reader->pending, name);
    pto_lex_expect(lexer, '=');
    pto_read_operand(reader, PTO_WANT_INTEGER);
    pto_lex_expect_word(lexer, "to");
    pto_read_operand(reader, PTO_WANT_INTEGER);
    pto_lex_expect_word(lexer, "step");
    pto_read_operand(reader, PTO_WANT_INTEGER);
    uint32_t counter = pto_read_result(reader, *pto_read_type_of(reader, 0));
    if (pto_lex_take_word(lexer, "iter_args")) {
        PTO_READ_EACH(reader, '(', ')')
        {
            name.name = pto_lex_name(lexer, '%');
            PTO_READ_PUSH(reader, reader->pending, name);
            pto_lex_expect(lexer, '=');
            pto_read_operand(reader, PTO_WANT_ANY);
        }
        pto_lex_expect_word(lexer, "->");
        read_result_types(reader);
    }
    uint32_t carried = reader->statement->result_count - 1U;
    if (carried + 3 != reader->uses.count)
        PTO_READ_FAIL(reader, reader->op.at, "scf.for has %zu iter_args, but %u types",
                      reader->uses.count - 3, carried);
    pto_ir_type counter_type = {.dtype = PTO_INT64, .is_index = true};
    if (pto_lex_take(lexer, ':'))
        counter_type = pto_read_type(reader, PTO_WANT_INTEGER);
    for (size_t i = 0; i < 3; i++)
        pto_read_check_operand(reader, i, &counter_type);
    for (uint32_t i = 1; i <= carried; i++) {
        pto_read_check_operand(reader, 2 + i, pto_ir_type_of(reader->module, counter + i));
        pto_read_relate(reader, reader->uses.items[2 + i].value, counter + i);
    }
    for (uint32_t i = 0; i <= carried; i++)
        pto_read_bind(reader, reader->pending.items[first_name + i].name, counter + i, 1);
    reader->pending.count = first_name;
    read_body(reader);
    pto_read_unbind(reader, outer_bindings);
    return true;
}

static bool read_if(pto_reader *reader)
{
    uint32_t index = current_index(reader);
    const char *at = reader->op.at;
    pto_read_operand(reader, PTO_WANT_BIT);
    if (pto_lex_take_word(&reader->lexer, "->"))
        read_result_types(reader);
    reader->statement->scalar_ops = 1;
    bool has_results = read_body(reader)->result_count > 0;
    if (pto_lex_take_word(&reader->lexer, "else"))
        pto_read_region(reader, index);
    else if (has_results)
        PTO_READ_FAIL(reader, at, "an scf.if with results needs an else");
    reader->module->statements.items[index].end = (uint32_t)reader->module->statements.count;
    return true;
}

static bool read_section(pto_reader *reader)
{
    uint8_t outer = reader->section;
    reader->section = (uint8_t)PTO_BIT(reader->statement->variant);
    reader->function->needs |= reader->section;
    read_body(reader);
    reader->section = outer;
    return true;
}

static bool read_call(pto_reader *reader)
{
    pto_lexer *lexer = &reader->lexer;
    pto_reference callee = {current_index(reader), pto_lex_name(lexer, '@')};
    PTO_READ_PUSH(reader, reader->references, callee);
    pto_lex_expect(lexer, '(');
    pto_read_operands(reader, PTO_WANT_ANY);
    pto_lex_expect(lexer, ')');
    pto_read_dictionary(reader);
    pto_lex_expect(lexer, ':');
    pto_lex_expect(lexer, '(');
    pto_read_operand_types(reader, 0);
    pto_lex_expect(lexer, ')');
    pto_lex_expect_word(lexer, "->");
    pto_lex_expect(lexer, '(');
    pto_lex_expect(lexer, ')');
    reader->statement->variant = reader->section;
    reader->statement->scalar_ops = 1;
    return true;
}

const pto_syntax pto_control_syntax[] = {
    {"scf.for", read_for, PTO_IR_FOR},
    {"scf.if", read_if, PTO_IR_IF},
    {"func.call", read_call, PTO_IR_CALL},
    {"call", read_call, PTO_IR_CALL},
    {"pto.section.cube", read_section, PTO_IR_SECTION, PTO_CUBE_CORE},
    {"pto.section.vector", read_section, PTO_IR_SECTION, PTO_VECTOR_CORE},
    {NULL}};

static void start_statement(pto_reader *reader, pto_ir_code code)
{
    pto_lexer *lexer = &reader->lexer;
    pto_ir_statement statement = {.code = code,
                                  .line = lexer->line,
                                  .column = (uint32_t)(lexer->at - lexer->line_start + 1),
                                  .end = (uint32_t)reader->module->statements.count + 1};
    PTO_READ_PUSH(reader, reader->module->statements, statement);
    reader->statement = &reader->module->statements.items[current_index(reader)];
}

static bool read_operation(pto_reader *reader)
{
    static const pto_syntax *const lists[] = {pto_view_syntax, pto_control_syntax, pto_sync_syntax,
                                              pto_fifo_syntax};
    if (strncmp(reader->op.at, "arith.", 6) == 0)
        return pto_read_arith(reader);
    for (size_t i = 0; i < PTO_COUNT_OF(lists); i++) {
        for (const pto_syntax *syntax = lists[i]; syntax->name; syntax++) {
            if (pto_word_is(reader->op, syntax->name)) {
                reader->statement->code = syntax->code;
                reader->statement->variant = syntax->variant;
                return syntax->read(reader);
            }
        }
    }
    return pto_read_tile_op(reader);
}

/* The results that the text can name: all but a loop's counter. */
static uint32_t named_results(const pto_ir_statement *statement, uint32_t *first)
{
    uint32_t hidden = statement->code == PTO_IR_FOR;
    *first = statement->result + hidden;
    return statement->result_count - hidden;
}

void pto_read_refuse_generic(pto_reader *reader)
{
    if (*reader->lexer.at != '"')
        return;
    pto_word name = pto_lex_string(&reader->lexer);
    PTO_READ_FAIL(reader, name.at - 1, "\"%.*s\" is in the generic form, which is not read",
                  PTO_WORD(name));
}

static void read_statement(pto_reader *reader)
{
    pto_lexer *lexer = &reader->lexer;
    size_t first_name = reader->pending.count, named = 0;
    start_statement(reader, PTO_IR_ARITH);
    uint32_t index = current_index(reader), value;
    if (*lexer->at == '%') {
        do {
            pto_binding name = {.name = pto_lex_name(lexer, '%'), .count = 1};
            if (pto_lex_take(lexer, ':'))
                name.count =
                    (uint32_t)pto_lex_integer(lexer, "a count of results", 1, PTO_IR_MAX_LIST);
            PTO_READ_PUSH(reader, reader->pending, name);
            named += name.count;
        } while (pto_lex_take(lexer, ','));
        pto_lex_expect(lexer, '=');
    }
    pto_read_refuse_generic(reader);
    pto_word op = reader->op = pto_lex_word(lexer, "an operation");
    bool runs = read_operation(reader);
    reader->op = op;
    pto_read_dictionary(reader);
    pto_read_finish_attributes(reader);
    if (reader->statement)
        pto_read_commit(reader);
    uint32_t given = named_results(&reader->module->statements.items[index], &value);
    if (named && named != given)
        PTO_READ_FAIL(reader, op.at, "%.*s gives %u results, but %zu are named", PTO_WORD(op),
                      given, named);
    for (size_t i = first_name; i < reader->pending.count;
         value += reader->pending.items[i++].count)
        pto_read_bind(reader, reader->pending.items[i].name, value, reader->pending.items[i].count);
    reader->pending.count = first_name;
    reader->module->statements.count -= !runs;
    pto_read_skip_location(reader);
}

/* Reads the end of a region, where a yield without values may be left out. */
static void read_yield(pto_reader *reader, uint32_t owner)
{
    pto_ir_module *module = reader->module;
    uint32_t first, wanted = named_results(&module->statements.items[owner], &first), given = 0;
    start_statement(reader, PTO_IR_YIELD);
    reader->op = pto_lex_peek(&reader->lexer);
    if (pto_lex_take_word(&reader->lexer, "scf.yield") &&
        (given = pto_read_operands(reader, PTO_WANT_ANY))) {
        pto_lex_expect(&reader->lexer, ':');
        pto_read_operand_types(reader, 0);
    }
    if (given != wanted)
        PTO_READ_FAIL(reader, reader->op.at,
                      "the region must end with an scf.yield of %u values, not %u", wanted, given);
    reader->statement->result = first;
    reader->statement->detail = module->frame_words;
    for (uint32_t i = 0; i < given; i++) {
        uint32_t value = reader->uses.items[i].value;
        pto_read_check_operand(reader, i, pto_ir_type_of(module, first + i));
        pto_read_relate(reader, value, first + i);
        module->values.items[first + i].from_data |= module->values.items[value].from_data;
        module->values.items[first + i].type.rank = pto_ir_type_of(module, value)->rank;
        module->frame_words += pto_ir_words(pto_ir_type_of(module, value)->kind);
    }
    pto_read_commit(reader);
    module->statements.count -= given == 0;
}

static bool at_terminator(const pto_lexer *lexer)
{
    pto_word word = pto_lex_peek(lexer);
    return *lexer->at == '}' || pto_word_is(word, "scf.yield") || pto_word_is(word, "return") ||
           pto_word_is(word, "func.return");
}

void pto_read_region(pto_reader *reader, int64_t owner)
{
    pto_lexer *lexer = &reader->lexer;
    if (reader->depth++ > PTO_IR_MAX_NESTING)
        PTO_READ_FAIL(reader, lexer->at, "regions nest deeper than the limit of %d",
                      PTO_IR_MAX_NESTING);
    size_t outer_bindings = reader->bindings.count;
    pto_lex_expect(lexer, '{');
    while (!at_terminator(lexer))
        read_statement(reader);
    if (owner >= 0)
        read_yield(reader, (uint32_t)owner);
    else if (!pto_lex_take_word(lexer, "func.return"))
        pto_lex_expect_word(lexer, "return");
    pto_read_skip_location(reader);
    pto_lex_expect(lexer, '}');
    pto_read_unbind(reader, outer_bindings);
    reader->depth--;
}
