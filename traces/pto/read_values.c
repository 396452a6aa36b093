/* Names and their scopes, and the operands and results of the statement being read. */
#include "traces/pto/reader.h"

static uint32_t *bucket_of(const pto_reader *reader, pto_word name)
{
    uint64_t hash = name.length;
    for (size_t i = 0; i < name.length; i += sizeof hash) {
        uint64_t piece = 0;
        memcpy(&piece, name.at + i, PTO_MIN(sizeof piece, name.length - i));
        hash = pto_mix64(hash ^ piece);
    }
    return &reader->buckets[hash & reader->bucket_mask];
}

const pto_binding *pto_read_find(const pto_reader *reader, pto_word name)
{
    for (uint32_t next = *bucket_of(reader, name); next;) {
        const pto_binding *binding = &reader->bindings.items[next - 1];
        if (binding->name.length == name.length &&
            memcmp(binding->name.at, name.at, name.length) == 0)
            return binding;
        next = binding->shadowed;
    }
    return NULL;
}

void pto_read_bind(pto_reader *reader, pto_word name, uint32_t first, uint32_t count)
{
    if (pto_read_find(reader, name))
        PTO_READ_FAIL(reader, name.at, "%.*s is already defined", PTO_WORD(name));
    uint32_t *bucket = bucket_of(reader, name);
    PTO_READ_PUSH(reader, reader->bindings, (pto_binding){name, first, count, *bucket});
    *bucket = (uint32_t)reader->bindings.count;
}

void pto_read_unbind(pto_reader *reader, size_t count)
{
    while (reader->bindings.count > count) {
        const pto_binding *binding = &reader->bindings.items[--reader->bindings.count];
        *bucket_of(reader, binding->name) = binding->shadowed;
    }
}

uint32_t pto_read_new_value(pto_reader *reader, const pto_ir_type *type)
{
    pto_ir_module *module = reader->module;
    uint32_t value = (uint32_t)module->values.count;
    PTO_READ_PUSH(reader, module->values,
                  (pto_ir_value){.type = *type,
                                 .frame_word = module->frame_words,
                                 .defined_at = (uint32_t)module->statements.count,
                                 .family = value});
    module->frame_words += pto_ir_words(type->kind);
    return value;
}

static void check_list_length(pto_reader *reader, size_t count)
{
    if (count == PTO_IR_MAX_LIST)
        PTO_READ_FAIL(reader, reader->lexer.at, "an operation has at most %d operands or results",
                      PTO_IR_MAX_LIST);
}

uint32_t pto_read_result(pto_reader *reader, pto_ir_type type)
{
    check_list_length(reader, reader->statement->result_count);
    uint32_t value = pto_read_new_value(reader, &type);
    reader->module->values.items[value].defined_at--;
    if (reader->statement->result_count++ == 0)
        reader->statement->result = value;
    return value;
}

uint32_t pto_read_operand(pto_reader *reader, pto_want want)
{
    check_list_length(reader, reader->uses.count);
    pto_word name = pto_lex_name(&reader->lexer, '%');
    const pto_binding *binding = pto_read_find(reader, name);
    if (!binding)
        PTO_READ_FAIL(reader, name.at, "%.*s is not defined here", PTO_WORD(name));
    uint32_t value = binding->first;
    if (pto_lex_take(&reader->lexer, '#'))
        value += (uint32_t)pto_lex_integer(&reader->lexer, "a result's number", 0,
                                           (int64_t)binding->count - 1);
    pto_read_require(reader, name.at, pto_ir_type_of(reader->module, value), want);
    PTO_READ_PUSH(reader, reader->uses, (pto_use){value, name.at});
    return value;
}

uint32_t pto_read_operands(pto_reader *reader, pto_want want)
{
    uint32_t count = 0;
    for (bool more = *reader->lexer.at == '%'; more; count++) {
        pto_read_operand(reader, want);
        more = pto_lex_take(&reader->lexer, ',') && *reader->lexer.at != '{';
    }
    return count;
}

void pto_read_check_operand(pto_reader *reader, size_t index, const pto_ir_type *written)
{
    const pto_ir_type *type = pto_read_type_of(reader, index);
    if (pto_ir_same_type(type, written))
        return;
    pto_lexer again = {.at = reader->uses.items[index].at};
    pto_word name = pto_lex_name(&again, '%');
    PTO_READ_FAIL(reader, name.at, "type mismatch: %.*s is %s, but %.*s uses it as %s",
                  PTO_WORD(name), pto_ir_print_type(type).text, PTO_WORD(reader->op),
                  pto_ir_print_type(written).text);
}

static pto_ir_type read_type_of(pto_reader *reader, size_t index)
{
    pto_want kind = *reader->lexer.at == '<' ? pto_read_type_of(reader, index)->kind : PTO_WANT_ANY;
    pto_ir_type written = pto_read_type(reader, kind);
    pto_read_check_operand(reader, index, &written);
    return *pto_read_type_of(reader, index);
}

void pto_read_operand_types(pto_reader *reader, size_t first)
{
    for (size_t i = first; i < reader->uses.count; i++) {
        if (i > first)
            pto_lex_expect(&reader->lexer, ',');
        read_type_of(reader, i);
    }
}

pto_ir_type pto_read_annotation(pto_reader *reader, size_t index)
{
    pto_read_dictionary(reader);
    pto_lex_expect(&reader->lexer, ':');
    return read_type_of(reader, index);
}

void pto_read_commit(pto_reader *reader)
{
    pto_ir_module *module = reader->module;
    pto_ir_statement *statement = reader->statement;
    pto_ir_value *values = module->values.items;
    bool from_data = statement->code == PTO_IR_LOAD_SCALAR || statement->code == PTO_IR_GET_VALUE;
    statement->operands = (uint32_t)module->operands.count;
    statement->operand_count = (uint16_t)reader->uses.count;
    for (size_t i = 0; i < reader->uses.count; i++) {
        PTO_READ_PUSH(reader, module->operands, reader->uses.items[i].value);
        from_data |= values[reader->uses.items[i].value].from_data;
    }
    for (uint32_t i = 0; i < statement->result_count; i++)
        values[statement->result + i].from_data = from_data;
    reader->uses.count = 0;
    reader->statement = NULL;
}

uint32_t pto_read_family(pto_reader *reader, uint32_t value)
{
    pto_ir_value *values = reader->module->values.items;
    while (values[value].family != value)
        value = values[value].family = values[values[value].family].family;
    return value;
}

void pto_read_relate(pto_reader *reader, uint32_t a, uint32_t b)
{
    if (pto_ir_type_of(reader->module, a)->kind == PTO_IR_SCALAR)
        return;
    a = pto_read_family(reader, a);
    b = pto_read_family(reader, b);
    reader->module->values.items[PTO_MAX(a, b)].family = PTO_MIN(a, b);
}

void pto_read_needs_core(pto_reader *reader, pto_core_kind core)
{
    pto_ir_function *function = reader->function;
    uint8_t here = reader->section ? reader->section : function->runs_on;
    if (here && here != PTO_BIT(core))
        PTO_READ_FAIL(reader, reader->op.at,
                      "this %.*s needs a %s core, but %s %s is for a %s core; no A2/A3 core can "
                      "run both kinds",
                      PTO_WORD(reader->op), pto_core_kind_names[core],
                      reader->section ? "its section of" : "function", function->name,
                      pto_core_kind_names[!core]);
    if (!reader->section)
        function->runs_on = (uint8_t)PTO_BIT(core);
    function->needs |= PTO_BIT(core);
}

void pto_read_set_pattern(pto_reader *reader, pto_instr pattern)
{
    reader->statement->detail = (uint32_t)reader->module->patterns.count;
    PTO_READ_PUSH(reader, reader->module->patterns, pattern);
}
