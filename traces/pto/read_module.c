/* The top of a .pto file: aliases, the module and its functions. */
#include "traces/pto/reader.h"

#include <stdlib.h>

/* Names per bucket stay near one: real files take well over this to define a value. */
enum { BYTES_PER_BUCKET = 32 };

static void read_alias(pto_reader *reader)
{
    pto_word name = pto_lex_name(&reader->lexer, *reader->lexer.at);
    pto_lex_expect(&reader->lexer, '=');
    size_t index;
    if (*name.at == '!') {
        index = reader->type_aliases.count;
        pto_ir_type type = pto_read_type(reader, PTO_WANT_ANY);
        PTO_READ_PUSH(reader, reader->type_aliases, type);
    } else {
        index = reader->attribute_aliases.count;
        pto_attribute attribute = pto_read_attribute_value(reader);
        PTO_READ_PUSH(reader, reader->attribute_aliases, attribute);
    }
    pto_read_bind(reader, name, (uint32_t)index, 1);
}

static void read_optional_attributes(pto_reader *reader)
{
    if (!pto_lex_take_word(&reader->lexer, "attributes"))
        return;
    if (*reader->lexer.at != '{')
        pto_lex_unexpected(&reader->lexer, "'{'");
    pto_read_dictionary(reader);
}

static pto_ir_query query_named(pto_word name)
{
    static const char *const names[] = {[PTO_IR_BLOCK_INDEX] = "%__pypto_spmd_block_idx",
                                        [PTO_IR_BLOCK_COUNT] = "%__pypto_spmd_block_num",
                                        [PTO_IR_LANE_INDEX] = "%__pypto_spmd_subblock_idx"};
    for (pto_ir_query query = 0; query < PTO_COUNT_OF(names); query++)
        if (pto_word_is(name, names[query]))
            return query;
    return PTO_IR_QUERY_COUNT;
}

static void read_argument(pto_reader *reader)
{
    pto_word name = pto_lex_name(&reader->lexer, '%');
    if (name.length > PTO_NAME_BYTES)
        PTO_READ_FAIL(reader, name.at, "an argument's name has at most %d characters",
                      PTO_NAME_BYTES - 1);
    if (reader->function->argument_count++ == PTO_IR_MAX_LIST)
        PTO_READ_FAIL(reader, name.at, "a function has at most %d arguments", PTO_IR_MAX_LIST);
    pto_lex_expect(&reader->lexer, ':');
    pto_ir_query query = query_named(name);
    pto_ir_type type =
        pto_read_type(reader, query == PTO_IR_QUERY_COUNT ? PTO_WANT_ANY : PTO_WANT_INTEGER);
    pto_ir_argument argument = {.value = pto_read_new_value(reader, &type), .query = query};
    memcpy(argument.name, name.at + 1, name.length - 1);
    PTO_READ_PUSH(reader, reader->module->arguments, argument);
    pto_read_bind(reader, name, argument.value, 1);
    pto_read_dictionary(reader);
    reader->attributes.count = 0;
    pto_read_skip_location(reader);
}

static void read_function_attributes(pto_reader *reader, pto_ir_function *function)
{
    static const char *const entry_keys[] = {"pto.entry", "pto.kernel", "hacc.entry", "pto.aicore"};
    read_optional_attributes(reader);
    pto_attribute attribute;
    for (size_t i = 0; i < PTO_COUNT_OF(entry_keys); i++)
        function->is_entry |= pto_read_take(reader, entry_keys[i], &attribute);
    function->is_tagged = pto_read_take(reader, "pto.kernel_kind", &attribute);
    if (function->is_tagged)
        function->needs = function->runs_on = (uint8_t)PTO_BIT(
            pto_lex_choice(&reader->lexer, "kernel kind", attribute.word, pto_core_kind_names));
    reader->attributes.count = 0;
}

static void read_function(pto_reader *reader)
{
    pto_lexer *lexer = &reader->lexer;
    pto_ir_module *module = reader->module;
    pto_ir_function start = {.begin = (uint32_t)module->statements.count,
                             .arguments = (uint32_t)module->arguments.count,
                             .is_private = pto_lex_take_word(lexer, "private")};
    pto_lex_take_word(lexer, "public");
    start.line = lexer->line;
    start.column = (uint32_t)(lexer->at - lexer->line_start + 1);
    pto_word name = reader->op = pto_lex_name(lexer, '@');
    if (module->functions.count == PTO_IR_MAX_FUNCTIONS)
        PTO_READ_FAIL(reader, name.at, "a file has at most %d functions", PTO_IR_MAX_FUNCTIONS);
    pto_read_bind(reader, name, (uint32_t)module->functions.count, 1);
    PTO_READ_PUSH(reader, module->functions, start);
    pto_ir_function *function = &module->functions.items[module->functions.count - 1];
    function->name = strndup(name.at, name.length);
    pto_lex_require_memory(lexer, function->name != NULL);
    reader->function = function;

    size_t outer_bindings = reader->bindings.count;
    PTO_READ_EACH(reader, '(', ')')
    {
        read_argument(reader);
    }
    if (pto_lex_take_word(lexer, "->") && !(pto_lex_take(lexer, '(') && pto_lex_take(lexer, ')')))
        PTO_READ_FAIL(reader, name.at, "%.*s returns a value, but results leave through pointers",
                      PTO_WORD(name));
    read_function_attributes(reader, function);
    pto_read_region(reader, -1);
    function->end = (uint32_t)module->statements.count;
    pto_read_unbind(reader, outer_bindings);
    pto_read_skip_location(reader);
}

static void check_chip(pto_reader *reader)
{
    static const char *const architectures[] = {"a2a3", "a2", "a3", NULL};
    pto_attribute chip;
    if (pto_read_take(reader, "pto.target_arch", &chip)) {
        if (pto_word_is(chip.word, "a5"))
            PTO_READ_FAIL(reader, chip.word.at, "the file is for the a5 chip, not for A2 or A3");
        pto_lex_choice(&reader->lexer, "pto.target_arch", chip.word, architectures);
    }
    reader->attributes.count = 0;
}

/* Reads up to the end of the file, or of the module that has been opened. */
static void read_items(pto_reader *reader, bool in_module)
{
    pto_lexer *lexer = &reader->lexer;
    while (in_module ? !pto_lex_take(lexer, '}') : lexer->at != lexer->end) {
        if (pto_lex_take_word(lexer, "func.func")) {
            read_function(reader);
        } else if (!in_module && (*lexer->at == '!' || *lexer->at == '#')) {
            read_alias(reader);
        } else if (!in_module && (pto_lex_take_word(lexer, "module") ||
                                  pto_lex_take_word(lexer, "builtin.module"))) {
            if (*lexer->at == '@')
                pto_lex_name(lexer, '@');
            read_optional_attributes(reader);
            check_chip(reader);
            pto_lex_expect(lexer, '{');
            read_items(reader, true);
            pto_read_skip_location(reader);
        } else {
            pto_read_refuse_generic(reader);
            pto_lex_unexpected(lexer, in_module ? "'func.func' or '}'" : "'module'");
        }
    }
}

static pto_status read_file(pto_reader *reader)
{
    if (setjmp(reader->lexer.failure))
        return reader->lexer.error->status;
    read_items(reader, false);
    if (reader->module->functions.count == 0)
        PTO_READ_FAIL(reader, reader->lexer.at, "the file has no function");
    pto_read_link(reader);
    return PTO_OK;
}

pto_status pto_ir_read(const char *name, const char *text, size_t bytes, pto_ir_module *module,
                       pto_error *error)
{
    pto_reader reader = {.module = module, .bucket_mask = 63};
    while (reader.bucket_mask < bytes / BYTES_PER_BUCKET)
        reader.bucket_mask = 2 * reader.bucket_mask + 1;
    reader.buckets = calloc((size_t)reader.bucket_mask + 1, sizeof *reader.buckets);
    module->file = strdup(name);
    pto_lex_start(&reader.lexer, name, text, bytes, error);
    pto_status status =
        reader.buckets && module->file ? read_file(&reader) : pto_out_of_memory(error);
    free(reader.buckets);
    free(reader.bindings.items);
    free(reader.type_aliases.items);
    free(reader.attribute_aliases.items);
    free(reader.references.items);
    free(reader.uses.items);
    free(reader.attributes.items);
    free(reader.pending.items);
    return status;
}

pto_status pto_ir_locate(const pto_ir_module *module, const pto_ir_statement *statement,
                         pto_error *error)
{
    return pto_error_context(error, "%s:%u:%u", module->file, statement->line, statement->column);
}

void pto_ir_free(pto_ir_module *module)
{
    for (size_t i = 0; i < module->functions.count; i++)
        free(module->functions.items[i].name);
    free(module->file);
    free(module->functions.items);
    free(module->arguments.items);
    free(module->statements.items);
    free(module->values.items);
    free(module->operands.items);
    free(module->patterns.items);
    free(module->reservations.items);
}
