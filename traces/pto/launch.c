/* Which functions a launch runs, and with what arguments. */
#include "base/text.h"
#include "traces/pto/kernel.h"

#include <stdlib.h>
#include <string.h>

enum { CUBE_MASK = PTO_BIT(PTO_CUBE_CORE), VECTOR_MASK = PTO_BIT(PTO_VECTOR_CORE) };

/* Fails with a message that ends in `list`, and frees that. */
static pto_status fail_with_list(pto_text *list, pto_error *error)
{
    size_t used = strlen(error->message);
    strncat(error->message, pto_text_str(list), sizeof error->message - 1 - used);
    pto_text_free(list);
    return error->status;
}

static pto_status list_functions(const pto_ir_module *module, pto_error *error)
{
    pto_text list = {0};
    for (size_t i = 0; i < module->functions.count; i++)
        pto_text_add_item(&list, module->functions.items[i].name + 1);
    return fail_with_list(&list, error);
}

/* Marked entries come first, then public functions that nothing calls, then private ones. */
static int entry_rank(const pto_ir_function *function)
{
    return function->is_called ? 0 : function->is_entry ? 3 : function->is_private ? 1 : 2;
}

static bool are_a_pair(const pto_ir_function *a, const pto_ir_function *b)
{
    return a->needs && b->needs && (a->needs ^ b->needs) == (CUBE_MASK | VECTOR_MASK);
}

static pto_status choose_entries(pto_ir_kernel *kernel, const char *name, pto_error *error)
{
    const pto_ir_module *module = &kernel->module;
    const pto_ir_function *functions = module->functions.items, *first = NULL, *second = NULL;
    int best = 0, count = 0;
    for (const pto_ir_function *f = functions; f < functions + module->functions.count; f++) {
        int rank = name ? strcmp(f->name + 1, name + (*name == '@')) == 0 : entry_rank(f);
        if (rank > best)
            best = rank, count = 0, first = f;
        if (rank == best && count++)
            second = f;
    }
    if (!first) {
        pto_fail(error, PTO_BAD_INPUT, "%s has no function '%s'; the choices are ", module->file,
                 name ? name : "");
        return list_functions(module, error);
    }
    if (count == 1)
        second = first->peer && are_a_pair(first, &functions[first->peer - 1])
                     ? &functions[first->peer - 1]
                     : first;
    if (count > 2 || (count == 2 && !are_a_pair(first, second))) {
        pto_fail(error, PTO_BAD_INPUT,
                 "%s has several kernels; pick one with --entry: ", module->file);
        return list_functions(module, error);
    }
    kernel->entry[PTO_CUBE_CORE] = first->needs & CUBE_MASK ? first : second;
    kernel->entry[PTO_VECTOR_CORE] = first->needs & CUBE_MASK ? second : first;
    uint8_t needs = first->needs | second->needs;
    kernel->kind = needs == (CUBE_MASK | VECTOR_MASK) ? PTO_TASK_MIXED
                   : needs == CUBE_MASK               ? PTO_TASK_CUBE
                                                      : PTO_TASK_VECTOR;
    return PTO_OK;
}

static void mark_reached(pto_ir_kernel *kernel, const pto_ir_function *function)
{
    const pto_ir_module *module = &kernel->module;
    bool *reached = &kernel->is_reached[function - module->functions.items];
    for (uint32_t at = function->begin; !*reached && at < function->end; at++)
        if (module->statements.items[at].code == PTO_IR_CALL)
            mark_reached(kernel, &module->functions.items[module->statements.items[at].detail]);
    *reached = true;
}

/* An argument that the user gives, as each entry function has it. */
typedef struct {
    const pto_ir_argument *on[PTO_CORE_KIND_COUNT];
    const pto_ir_type *type;
    const char *text;
} parameter;

typedef struct {
    parameter item[PTO_IR_MAX_LIST];
    size_t count;
} parameter_list;

static pto_status list_parameters(const pto_ir_kernel *kernel, parameter_list *list,
                                  pto_error *error)
{
    const pto_ir_module *module = &kernel->module;
    bool agree = true;
    for (pto_core_kind core = 0; core < PTO_CORE_KIND_COUNT; core++) {
        const pto_ir_function *entry = kernel->entry[core];
        size_t count = 0;
        for (uint32_t i = 0; i < entry->argument_count; i++) {
            const pto_ir_argument *argument = &module->arguments.items[entry->arguments + i];
            const pto_ir_type *type = pto_ir_type_of(module, argument->value);
            if (argument->query != PTO_IR_QUERY_COUNT)
                continue;
            if (type->kind != PTO_IR_SCALAR && type->kind != PTO_IR_POINTER)
                return pto_fail(error, PTO_BAD_INPUT,
                                "%s:%u:%u: %%%s of %s is %s, but a kernel takes only pointers and "
                                "scalars",
                                module->file, entry->line, entry->column, argument->name,
                                entry->name, pto_ir_print_type(type).text);
            parameter *next = &list->item[count++];
            agree &= !core || (next->type && pto_ir_same_type(next->type, type));
            next->on[core] = argument;
            next->type = type;
        }
        if (core && !(agree && count == list->count))
            return pto_fail(
                error, PTO_BAD_INPUT,
                "%s:%u:%u: type mismatch: %s and %s run together, so they must take the "
                "same arguments; --entry picks one alone",
                module->file, entry->line, entry->column, kernel->entry[PTO_CUBE_CORE]->name,
                entry->name);
        list->count = count;
    }
    return PTO_OK;
}

static pto_status show_parameters(const pto_ir_kernel *kernel, const parameter_list *list,
                                  pto_error *error)
{
    pto_text text = {0};
    pto_text_add(&text, "; %s takes ", kernel->entry[0]->name);
    for (size_t i = 0; i < list->count; i++)
        pto_text_add(&text, "%s%s: %s", i ? ", " : "", list->item[i].on[0]->name,
                     pto_ir_print_type(list->item[i].type).text);
    pto_text_add(&text, "%s", list->count ? "" : "no arguments");
    return fail_with_list(&text, error);
}

static bool is_named(const parameter *candidate, const char *name, size_t length, int core)
{
    return strncmp(candidate->on[core]->name, name, length) == 0 &&
           candidate->on[core]->name[length] == '\0';
}

static pto_status match_word(parameter_list *list, const char *word, pto_error *error)
{
    const char *name = word + (*word == '%');
    size_t length = strcspn(name, "=");
    if (!name[length])
        return pto_fail(error, PTO_BAD_INPUT, "'%s' is not NAME=VALUE", word);
    for (int core = 0; core < PTO_CORE_KIND_COUNT; core++) {
        for (parameter *found = list->item; found < list->item + list->count; found++) {
            if (!is_named(found, name, length, core))
                continue;
            if (found->text)
                return pto_fail(error, PTO_BAD_INPUT, "%s is given twice", found->on[0]->name);
            found->text = name + length + 1;
            return PTO_OK;
        }
    }
    return pto_fail(error, PTO_BAD_INPUT, "unknown argument '%.*s'%s", (int)length, name,
                    strncmp(name, "__pypto_spmd", 12) ? "" : ", which is filled from --blocks");
}

static pto_status match_words(parameter_list *list, const pto_launch *launch, pto_error *error)
{
    for (size_t i = 0; i < launch->argument_count; i++)
        PTO_TRY(match_word(list, launch->arguments[i], error));
    pto_text missing = {0};
    for (size_t i = 0; i < list->count; i++)
        if (list->item[i].type->kind == PTO_IR_SCALAR && !list->item[i].text)
            pto_text_add_item(&missing, list->item[i].on[0]->name);
    if (!missing.chars.count && !missing.failed)
        return PTO_OK;
    pto_fail(error, PTO_BAD_INPUT, "missing scalar arguments, to be given as NAME=VALUE: ");
    return fail_with_list(&missing, error);
}

static bool parse_scalar(const char *text, pto_dtype dtype, pto_scalar *scalar)
{
    bool truth;
    if (pto_dtype_is_float(dtype)) {
        if (!pto_parse_real(text, &scalar->real))
            return false;
        scalar->real = pto_ir_round(dtype, scalar->real);
    } else if (dtype == PTO_BOOL) {
        if (!pto_parse_bool(text, &truth))
            return false;
        scalar->integer = truth;
    } else {
        if (!pto_parse_int(text, &scalar->integer) || !pto_ir_fits(dtype, scalar->integer))
            return false;
        scalar->integer = pto_ir_wrap(dtype, (uint64_t)scalar->integer);
    }
    return true;
}

static bool parse_shape(const char *text, pto_tensor *tensor)
{
    for (char *end;; text = end + 1) {
        if (*text < '0' || *text > '9' || tensor->rank == PTO_MAX_RANK)
            return false;
        tensor->shape[tensor->rank++] = strtoll(text, &end, 10);
        if (*end != 'x')
            return *end == '\0';
    }
}

static void set_in_frame(pto_ir_kernel *kernel, const parameter *given, const void *value,
                         size_t bytes)
{
    for (pto_core_kind core = 0; core < PTO_CORE_KIND_COUNT; core++)
        memcpy(kernel->frame + kernel->module.values.items[given->on[core]->value].frame_word,
               value, bytes);
}

static pto_status bind_parameter(pto_ir_kernel *kernel, const parameter *given, pto_error *error)
{
    const char *name = given->on[0]->name;
    pto_dtype dtype = given->type->dtype;
    if (given->type->kind == PTO_IR_SCALAR) {
        pto_scalar scalar;
        if (!parse_scalar(given->text, dtype, &scalar))
            return pto_fail(error, PTO_BAD_INPUT, "%s must be a value of type %s, not '%s'", name,
                            pto_ir_print_type(given->type).text, given->text);
        set_in_frame(kernel, given, &scalar, sizeof scalar);
        return PTO_OK;
    }
    double range = pto_dtype_is_float(dtype);
    pto_ir_pointer pointer = {{.dtype = dtype, .low = 0 - range, .high = range},
                              given->text != NULL,
                              {given->on[0]->value, given->on[1]->value}};
    memcpy(pointer.tensor.name, name, PTO_NAME_BYTES);
    if (given->text && !parse_shape(given->text, &pointer.tensor))
        return pto_fail(error, PTO_BAD_INPUT,
                        "%s is a pointer, so it takes a shape such as 4x64, not '%s'; its contents "
                        "come from --in",
                        name, given->text);
    pto_window base = {.tensor = (uint32_t)kernel->pointers.count, .dtype = dtype};
    set_in_frame(kernel, given, &base, sizeof base);
    return PTO_PUSH(kernel->pointers, pointer) ? PTO_OK : pto_out_of_memory(error);
}

static pto_status bind_arguments(pto_ir_kernel *kernel, parameter_list *list,
                                 const pto_launch *launch, pto_error *error)
{
    const pto_ir_module *module = &kernel->module;
    for (size_t i = 0; i < module->values.count; i++) {
        const pto_ir_value *value = &module->values.items[i];
        if (value->is_literal)
            memcpy(kernel->frame + value->frame_word, &value->literal, sizeof value->literal);
    }
    PTO_TRY(list_parameters(kernel, list, error));
    if (match_words(list, launch, error) != PTO_OK)
        return show_parameters(kernel, list, error);
    for (size_t i = 0; i < list->count; i++)
        PTO_TRY(bind_parameter(kernel, &list->item[i], error));
    return PTO_OK;
}

pto_status pto_ir_launch(pto_ir_kernel *kernel, const pto_launch *launch, pto_error *error)
{
    static const char *const sync_names[] = {
        [PTO_SYNC_AUTO] = "auto", [PTO_SYNC_AS_WRITTEN] = "as-written", NULL};
    int sync = 0;
    if (launch->sync)
        PTO_TRY(pto_parse_choice("--sync", launch->sync, sync_names, &sync, error));
    if (launch->blocks < 0 || launch->blocks > PTO_MAX_BLOCKS)
        return pto_fail(error, PTO_BAD_INPUT, "a launch has 1 to %d blocks", PTO_MAX_BLOCKS);
    kernel->blocks = PTO_MAX(launch->blocks, 1);
    PTO_TRY(choose_entries(kernel, launch->entry, error));
    kernel->is_reached = calloc(kernel->module.functions.count, sizeof *kernel->is_reached);
    kernel->frame = calloc(kernel->module.frame_words + 1, sizeof *kernel->frame);
    if (!kernel->is_reached || !kernel->frame)
        return pto_out_of_memory(error);
    for (pto_core_kind core = 0; core < PTO_CORE_KIND_COUNT; core++) {
        mark_reached(kernel, kernel->entry[core]);
        bool flagged = kernel->entry[core]->flagged & PTO_BIT(core);
        kernel->sync[core] = (launch->sync ? sync : flagged) ? PTO_SYNC_AS_WRITTEN : PTO_SYNC_AUTO;
    }
    parameter_list *list = calloc(1, sizeof *list);
    pto_status status =
        list ? bind_arguments(kernel, list, launch, error) : pto_out_of_memory(error);
    free(list);
    return status;
}
