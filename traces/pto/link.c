/* What can be known only once the whole file has been read. */
#include "traces/pto/reader.h"

enum { BEING_LINKED = UINT8_MAX };

PTO_PRINTF(3, 4)
static _Noreturn void refuse(pto_reader *reader, const pto_ir_statement *statement,
                             const char *format, ...)
{
    va_list args;
    va_start(args, format);
    pto_vfail(reader->lexer.error, PTO_BAD_INPUT, format, args);
    va_end(args);
    pto_ir_locate(reader->module, statement, reader->lexer.error);
    longjmp(reader->lexer.failure, 1);
}

static void link_call(pto_reader *reader, pto_ir_statement *call, uint32_t function)
{
    pto_ir_module *module = reader->module;
    pto_ir_function *callee = &module->functions.items[function];
    call->detail = function;
    callee->is_called = true;
    if (call->operand_count != callee->argument_count)
        refuse(reader, call, "type mismatch: %s takes %u arguments, but is given %u", callee->name,
               callee->argument_count, call->operand_count);
    for (uint32_t i = 0; i < call->operand_count; i++) {
        const pto_ir_argument *argument = &module->arguments.items[callee->arguments + i];
        uint32_t given = pto_ir_operand(module, call, i);
        const pto_ir_type *wanted = pto_ir_type_of(module, argument->value),
                          *type = pto_ir_type_of(module, given);
        if (!pto_ir_same_type(type, wanted))
            refuse(reader, call, "type mismatch: %%%s of %s is %s, but is given %s", argument->name,
                   callee->name, pto_ir_print_type(wanted).text, pto_ir_print_type(type).text);
        if (type->kind != PTO_IR_TILE)
            pto_read_relate(reader, given, argument->value);
    }
}

static void link_import(pto_reader *reader, const pto_reference *reference, uint32_t importer,
                        uint32_t peer)
{
    pto_ir_module *module = reader->module;
    module->functions.items[importer].peer = peer + 1;
    module->functions.items[peer].peer = importer + 1;
    for (uint32_t i = 0; i < module->reservations.count; i++) {
        const pto_ir_reservation *buffer = &module->reservations.items[i];
        if (buffer->function == peer && pto_word_is(reference->buffer_name, buffer->name)) {
            module->statements.items[reference->statement].detail = i;
            return;
        }
    }
    PTO_READ_FAIL(reader, reference->buffer_name.at, "%.*s reserves no buffer named \"%.*s\"",
                  PTO_WORD(reference->function), PTO_WORD(reference->buffer_name));
}

static void link_references(pto_reader *reader)
{
    pto_ir_module *module = reader->module;
    uint32_t user = 0;
    for (size_t i = 0; i < reader->references.count; i++) {
        const pto_reference *reference = &reader->references.items[i];
        const pto_binding *found = pto_read_find(reader, reference->function);
        if (!found || *found->name.at != '@')
            PTO_READ_FAIL(reader, reference->function.at, "function %.*s is not defined",
                          PTO_WORD(reference->function));
        while (module->functions.items[user].end <= reference->statement)
            user++;
        pto_ir_statement *statement = &module->statements.items[reference->statement];
        if (statement->code == PTO_IR_CALL)
            link_call(reader, statement, found->first);
        else
            link_import(reader, reference, user, found->first);
    }
}

static void check_transfer(pto_reader *reader, const pto_ir_statement *statement)
{
    const pto_ir_fifo *fifo = &reader->module->fifos[statement->detail];
    pto_core_kind pusher =
        statement->code == PTO_IR_PUSH ? statement->variant : !statement->variant;
    for (pto_core_kind core = 0; core < PTO_CORE_KIND_COUNT; core++)
        if (!(fifo->opened_by & PTO_BIT(core)))
            refuse(reader, statement, "FIFO %d has no pto.%s_initialize_pipe", (int)fifo->id,
                   core == PTO_CUBE_CORE ? "aic" : "aiv");
    if (!(fifo->directions & PTO_BIT(pusher)))
        refuse(reader, statement, "FIFO %d has dir_mask = %d, so nothing goes from %s to %s",
               (int)fifo->id, fifo->directions, pto_core_kind_names[pusher],
               pto_core_kind_names[!pusher]);
}

/* Adds to a function what its callees need. `depth` counts the calls that led here. */
static void link_function(pto_reader *reader, pto_ir_function *function, int depth)
{
    pto_ir_module *module = reader->module;
    uint8_t deepest = 0;
    function->call_depth = BEING_LINKED;
    for (uint32_t at = function->begin; at < function->end; at++) {
        const pto_ir_statement *statement = &module->statements.items[at];
        if (statement->code == PTO_IR_PUSH || statement->code == PTO_IR_POP)
            check_transfer(reader, statement);
        if (statement->code == PTO_IR_SECTION && !function->is_tagged &&
            !pto_ir_runs(function, statement->variant))
            refuse(reader, statement,
                   "%s has a %s section, but %s work outside it; no A2/A3 core can run both kinds",
                   function->name, pto_core_kind_names[statement->variant],
                   pto_core_kind_names[!statement->variant]);
        if (statement->code != PTO_IR_CALL)
            continue;
        pto_ir_function *callee = &module->functions.items[statement->detail];
        if (callee->call_depth == BEING_LINKED)
            refuse(reader, statement, "this call of %s is recursive", callee->name);
        if (!callee->call_depth && depth < PTO_IR_MAX_CALL_DEPTH)
            link_function(reader, callee, depth + 1);
        if (!callee->call_depth || callee->call_depth > PTO_IR_MAX_CALL_DEPTH)
            refuse(reader, statement, "calls nest deeper than the limit of %d",
                   PTO_IR_MAX_CALL_DEPTH);
        if (!function->is_tagged && !statement->variant && function->runs_on && callee->runs_on &&
            function->runs_on != callee->runs_on)
            refuse(reader, statement, "%s and %s work on tiles of different kinds of core",
                   function->name, callee->name);
        uint8_t callers = statement->variant ? statement->variant : UINT8_MAX;
        function->needs |= callee->needs & callers;
        function->flagged |= callee->flagged & callers;
        deepest = PTO_MAX(deepest, callee->call_depth);
    }
    function->call_depth = deepest + 1;
    if (function->runs_on) {
        function->needs &= function->runs_on;
        function->flagged &= function->runs_on;
    }
}

void pto_read_link(pto_reader *reader)
{
    pto_ir_module *module = reader->module;
    link_references(reader);
    for (size_t i = 0; i < module->functions.count; i++)
        if (!module->functions.items[i].call_depth)
            link_function(reader, &module->functions.items[i], 0);
    for (uint32_t value = 0; value < module->values.count; value++)
        module->values.items[value].family = pto_read_family(reader, value);
}
