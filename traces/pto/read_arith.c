/* Statements of the `arith` dialect. */
#include "traces/pto/reader.h"

typedef enum { UNARY, BINARY, COMPARE, CAST } arith_shape;

static const struct {
    const char *name;
    arith_shape shape;
    pto_want takes, gives;
} operations[] = {
#define PTO_ARITH(id, name, shape, takes, gives) {name, shape, PTO_WANT_##takes, PTO_WANT_##gives},
#include "traces/pto/arith.def"
#undef PTO_ARITH
};

static pto_scalar literal_of(pto_reader *reader, pto_number number, const pto_ir_type *type)
{
    bool real = pto_dtype_is_float(type->dtype);
    if (real && !number.is_hex)
        return (pto_scalar){.real = pto_ir_round(type->dtype, number.real)};
    if (number.is_real || !pto_ir_fits(type->dtype, number.integer))
        PTO_READ_FAIL(reader, number.at, "type mismatch: the literal is not a value of %s",
                      pto_ir_print_type(type).text);
    return real ? pto_scalar_from_bits(type->dtype, (uint64_t)number.integer)
                : (pto_scalar){.integer = pto_ir_wrap(type->dtype, (uint64_t)number.integer)};
}

static void read_constant(pto_reader *reader)
{
    pto_lexer *lexer = &reader->lexer;
    pto_ir_type type = pto_ir_scalar_type(PTO_BOOL);
    pto_read_dictionary(reader);
    pto_scalar literal = {.integer = pto_lex_take_word(lexer, "true")};
    if (literal.integer || pto_lex_take_word(lexer, "false")) {
        if (pto_lex_take(lexer, ':'))
            pto_read_type(reader, PTO_WANT_BIT);
    } else {
        bool dense = pto_lex_take_word(lexer, "dense");
        if (dense)
            pto_lex_expect(lexer, '<');
        pto_number number = pto_lex_number(lexer);
        if (dense)
            pto_lex_expect(lexer, '>');
        pto_lex_expect(lexer, ':');
        type = pto_read_type(reader, PTO_WANT_NUMBER);
        literal = literal_of(reader, number, &type);
    }
    uint32_t result = pto_read_result(reader, type);
    pto_ir_value *value = &reader->module->values.items[result];
    value->is_literal = value->is_constant = true;
    value->literal = literal;
}

static void read_select(pto_reader *reader)
{
    pto_read_operand(reader, PTO_WANT_BIT);
    for (int i = 0; i < 2; i++) {
        pto_lex_expect(&reader->lexer, ',');
        pto_read_operand(reader, PTO_WANT_ANY);
    }
    pto_ir_type type = pto_read_annotation(reader, 1);
    pto_read_check_operand(reader, 2, &type);
    uint32_t result = pto_read_result(reader, type);
    pto_read_relate(reader, reader->uses.items[1].value, result);
    pto_read_relate(reader, reader->uses.items[2].value, result);
    reader->statement->code = PTO_IR_SELECT;
    reader->statement->scalar_ops = 1;
}

static uint32_t read_predicate(pto_lexer *lexer, bool real)
{
    enum { LT = PTO_IR_LESS, EQ = PTO_IR_EQUAL, GT = PTO_IR_GREATER, U = PTO_IR_UNSIGNED };
    static const char *const integer_names[] = {"eq",  "ne",  "slt", "sle", "sgt", "sge",
                                                "ult", "ule", "ugt", "uge", NULL};
    static const uint8_t integer_masks[] = {EQ,      LT | GT, LT,          LT | EQ, GT,
                                            GT | EQ, U | LT,  U | LT | EQ, U | GT,  U | GT | EQ};
    /* In the order of their masks. */
    static const char *const real_names[] = {"false", "olt", "oeq", "ole",  "ogt", "one",
                                             "oge",   "ord", "uno", "ult",  "ueq", "ule",
                                             "ugt",   "une", "uge", "true", NULL};
    pto_word word = *lexer->at == '"' ? pto_lex_string(lexer) : pto_lex_word(lexer, "a predicate");
    int choice = pto_lex_choice(lexer, "predicate", word, real ? real_names : integer_names);
    pto_lex_expect(lexer, ',');
    return real ? (uint32_t)choice : integer_masks[choice];
}

static void read_computation(pto_reader *reader, pto_ir_arith op)
{
    pto_lexer *lexer = &reader->lexer;
    pto_ir_statement *statement = reader->statement;
    arith_shape shape = operations[op].shape;
    statement->code = PTO_IR_ARITH;
    statement->variant = op;
    if (shape == COMPARE)
        statement->detail = read_predicate(lexer, operations[op].takes == PTO_WANT_REAL);
    uint32_t a = pto_read_operand(reader, operations[op].takes), b = a;
    if (shape == BINARY || shape == COMPARE) {
        pto_lex_expect(lexer, ',');
        b = pto_read_operand(reader, operations[op].takes);
    }
    if ((pto_lex_take_word(lexer, "overflow") || pto_lex_take_word(lexer, "fastmath")) &&
        *lexer->at == '<')
        pto_lex_skip_brackets(lexer);
    pto_ir_type from = pto_read_annotation(reader, 0), to = from;
    pto_read_check_operand(reader, reader->uses.count - 1, &from);
    if (shape == CAST) {
        pto_lex_expect_word(lexer, "to");
        to = pto_read_type(reader, operations[op].gives);
    } else if (shape == COMPARE) {
        to = pto_ir_scalar_type(PTO_BOOL);
    }
    if (op == PTO_ARITH_BITCAST && pto_dtype_bits(to.dtype) != pto_dtype_bits(from.dtype))
        PTO_READ_FAIL(reader, reader->op.at, "type mismatch: arith.bitcast must keep the width");
    uint32_t result = pto_read_result(reader, to);
    pto_ir_value *values = reader->module->values.items;
    values[result].is_constant = values[a].is_constant && values[b].is_constant;
    statement->scalar_ops = !values[result].is_constant && op != PTO_ARITH_INDEX_CAST;
}

bool pto_read_arith(pto_reader *reader)
{
    pto_word name = {reader->op.at + strlen("arith."), reader->op.length - strlen("arith.")};
    size_t op = 0;
    if (pto_word_is(name, "constant")) {
        read_constant(reader);
        return false;
    }
    if (pto_word_is(name, "select")) {
        read_select(reader);
    } else {
        while (!pto_word_is(name, operations[op].name))
            if (++op == PTO_COUNT_OF(operations))
                PTO_READ_FAIL(reader, reader->op.at, "unknown operation %.*s",
                              PTO_WORD(reader->op));
        read_computation(reader, op);
    }
    return true;
}
