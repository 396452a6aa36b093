/* Finding operators, and matching and checking their arguments. */
#include "base/text.h"
#include "kernels/tensor/statement.h"

#include <inttypes.h>
#include <string.h>

enum { MAX_PARAMS = 16 };

#define PTO_FAMILY(name) extern const pto_operator pto_##name##_operators[];
#include "kernels/operators/families.def"
#undef PTO_FAMILY

static const pto_operator *const families[] = {
#define PTO_FAMILY(name) pto_##name##_operators,
#include "kernels/operators/families.def"
#undef PTO_FAMILY
};

static const char *const kind_names[PTO_VALUE_KIND_COUNT] = {
    "nothing", "None",           "a bool",   "an int", "a float", "a dtype",
    "a name",  "a symbolic int", "a tensor", "a list", "a slice", "an ellipsis"};

const pto_operator *pto_operator_at(size_t index)
{
    for (size_t i = 0; i < PTO_COUNT_OF(families); i++)
        for (const pto_operator *op = families[i]; op->name; op++)
            if (index-- == 0)
                return op;
    return NULL;
}

const pto_operator *pto_operator_find(const char *name)
{
    for (size_t i = 0; i < PTO_COUNT_OF(families); i++)
        for (const pto_operator *op = families[i]; op->name; op++)
            if (op->name[0] == name[0] && !strcmp(op->name, name))
                return op;
    return NULL;
}

static void refuse_kind(pto_recording *r, const char *what, uint32_t kinds, pto_value_kind given)
{
    pto_text list = {0};
    for (int kind = 0; kind < PTO_VALUE_KIND_COUNT; kind++)
        if (kinds & PTO_BIT(kind))
            pto_text_add(&list, "%s%s", list.chars.count ? " or " : "", kind_names[kind]);
    pto_refuse(r, "%s must be %s, not %s", what, pto_text_str(&list),
               given < PTO_VALUE_KIND_COUNT ? kind_names[given] : "an unknown kind of value");
    pto_text_free(&list);
}

static void check_tensor(pto_recording *r, const pto_operator_param *param, const pto_var *tensor)
{
    if (tensor->rank == 0) {
        pto_refuse(r, "%s is empty: nothing has been moved into it", param->name);
    } else if (param->dtypes && !(param->dtypes & PTO_BIT(tensor->dtype))) {
        char list[256];
        pto_dtype_list(param->dtypes, list, sizeof list);
        pto_refuse(r, "%s has dtype %s; the choices are %s", param->name,
                   pto_dtype_name(tensor->dtype), list);
    }
}

static void resolve_choice(pto_recording *r, const pto_operator_param *param, pto_value *arg)
{
    int index = 0;
    pto_error error;
    if (arg->kind == PTO_VALUE_INT) {
        while (param->choices[index] && index != arg->integer)
            index++;
        if (!param->choices[index])
            pto_refuse(r, "%s cannot be %" PRId64, param->name, arg->integer);
    } else if (pto_parse_choice(param->name, arg->text, param->choices, &index, &error)) {
        pto_refuse(r, "%s", error.message);
    }
    *arg = (pto_value){PTO_VALUE_TEXT, .integer = index, .text = param->choices[index]};
}

/* Turns a number into the kind that the parameter takes, where nothing is lost. */
static void coerce(uint32_t kinds, pto_value *arg)
{
    if (arg->kind == PTO_VALUE_SYM && !(kinds & PTO_KIND(SYM)) &&
        pto_sym_is_constant(arg->sym, &arg->integer))
        arg->kind = PTO_VALUE_INT;
    if (arg->kind != PTO_VALUE_INT && arg->kind != PTO_VALUE_BOOL)
        return;
    arg->real = (double)arg->integer;
    if (kinds & PTO_BIT(arg->kind))
        return;
    if (kinds & PTO_KIND(DTYPE) && arg->kind == PTO_VALUE_INT)
        *arg = (pto_value){PTO_VALUE_DTYPE,
                           .dtype = (pto_dtype)PTO_MIN((uint64_t)arg->integer, PTO_DTYPE_COUNT)};
    else if (kinds & PTO_KIND(INT))
        arg->kind = PTO_VALUE_INT;
    else if (kinds & PTO_KIND(REAL))
        arg->kind = PTO_VALUE_REAL;
    else if (kinds & PTO_KIND(BOOL))
        *arg = (pto_value){PTO_VALUE_BOOL, .integer = arg->integer != 0};
}

static void check_argument(pto_recording *r, const pto_operator_param *param, pto_value *arg)
{
    if (arg->kind == PTO_VALUE_ABSENT)
        *arg = param->fallback;
    if (arg->kind == PTO_VALUE_ABSENT) {
        pto_refuse(r, "the argument %s is missing", param->name);
        return;
    }
    arg->name = NULL;
    if (param->choices && (arg->kind == PTO_VALUE_INT || arg->kind == PTO_VALUE_TEXT))
        resolve_choice(r, param, arg);
    coerce(param->kinds, arg);
    if (arg->kind >= PTO_VALUE_KIND_COUNT || !(param->kinds & PTO_BIT(arg->kind)))
        refuse_kind(r, param->name, param->kinds, arg->kind);
    else if ((arg->kind == PTO_VALUE_DTYPE || arg->typed) && arg->dtype >= PTO_DTYPE_COUNT)
        pto_refuse(r, "%s is not a dtype", param->name);
    else if (arg->kind == PTO_VALUE_TENSOR)
        check_tensor(r, param, arg->tensor);
    for (size_t i = 0; arg->kind == PTO_VALUE_LIST && i < arg->count; i++)
        if (arg->items[i].kind == PTO_VALUE_TENSOR)
            check_tensor(r, param, arg->items[i].tensor);
}

static void match_keyword(pto_recording *r, const pto_operator *op, const pto_value *arg,
                          pto_value *matched)
{
    pto_text names = {0};
    int i = 0;
    for (; op->params[i].name && strcmp(op->params[i].name, arg->name) != 0; i++)
        pto_text_add_item(&names, op->params[i].name);
    if (!op->params[i].name)
        pto_refuse(r, "there is no parameter %s; the choices are %s", arg->name,
                   pto_text_str(&names));
    else if (matched[i].kind != PTO_VALUE_ABSENT)
        pto_refuse(r, "the argument %s is given twice", arg->name);
    else
        matched[i] = *arg;
    pto_text_free(&names);
}

static void match(pto_recording *r, const pto_operator *op, const pto_value *args, size_t count,
                  pto_value *matched)
{
    size_t positional = 0, used = 0;
    while (positional < count && !args[positional].name)
        positional++;
    for (int i = 0; used < positional && op->params[i].name && !op->params[i].keyword_only; i++) {
        if (op->params[i].variadic) {
            matched[i] =
                (pto_value){PTO_VALUE_LIST, .items = args + used, .count = positional - used};
            used = positional;
        } else {
            matched[i] = args[used++];
        }
    }
    if (used < positional)
        pto_refuse(r, "it takes at most %zu positional arguments, not %zu", used, positional);
    for (size_t i = positional; i < count; i++) {
        if (args[i].name)
            match_keyword(r, op, &args[i], matched);
        else
            pto_refuse(r, "a positional argument follows a keyword one");
    }
    for (int i = 0; op->params[i].name; i++)
        check_argument(r, &op->params[i], &matched[i]);
}

pto_value pto_operator_apply(pto_recording *r, const pto_operator *op, const pto_value *args,
                             size_t count)
{
    const char *outer_name = r->origin.operator_name;
    if (!outer_name)
        r->origin.operator_name = op->name;
    pto_value matched[MAX_PARAMS] = {0};
    match(r, op, args, count, matched);
    pto_value result = pto_record_failed(r) ? PTO_NONE : op->record(r, op, matched);
    r->origin.operator_name = outer_name;
    if (pto_record_failed(r))
        return (pto_value){PTO_VALUE_TENSOR, .tensor = &r->placeholder.var,
                           .sym = r->placeholder.var.shape[0]};
    return result;
}

pto_value pto_apply_at(pto_recording *r, const char *file, uint32_t line, const char *name,
                       const pto_value *args, size_t count)
{
    if (!r->origin.operator_name)
        pto_record_source(r, file, line);
    const pto_operator *op = pto_operator_find(name);
    return op ? pto_operator_apply(r, op, args, count)
              : pto_refuse(r, "there is no operator %s", name);
}

pto_var *pto_result_tensor(pto_recording *r, pto_value result, size_t index)
{
    if (result.kind == PTO_VALUE_LIST && index < result.count)
        return result.items[index].tensor;
    return result.kind == PTO_VALUE_TENSOR && index == 0 ? result.tensor : &r->placeholder.var;
}

static pto_value *new_list(pto_recording *r, size_t count, pto_value *list)
{
    pto_value *items = pto_record_allocate(r, count * sizeof *items);
    *list = (pto_value){PTO_VALUE_LIST, .items = items, .count = items ? count : 0};
    return items;
}

pto_value pto_int_list(pto_recording *r, const int64_t *integers, int count)
{
    pto_value list, *items = new_list(r, (size_t)count, &list);
    for (size_t i = 0; i < list.count; i++)
        items[i] = pto_int_value(integers[i]);
    return list;
}

pto_value pto_sym_list(pto_recording *r, const pto_sym *const *syms, int count)
{
    pto_value list, *items = new_list(r, (size_t)count, &list);
    for (size_t i = 0; i < list.count; i++)
        items[i] = pto_sym_value(syms[i]);
    return list;
}

pto_value pto_tensor_list(pto_recording *r, pto_var *const *tensors, size_t count)
{
    pto_value list, *items = new_list(r, count, &list);
    for (size_t i = 0; i < list.count; i++)
        items[i] = pto_tensor_value(tensors[i]);
    return list;
}

const pto_sym *pto_to_sym(pto_recording *r, pto_value value)
{
    if (value.kind == PTO_VALUE_SYM)
        return value.sym;
    if (value.kind == PTO_VALUE_INT || value.kind == PTO_VALUE_BOOL)
        return pto_sym_int(r, value.integer);
    refuse_kind(r, "an extent, offset or index", PTO_KINDS_SYM, value.kind);
    return pto_sym_int(r, 1);
}

int pto_to_syms(pto_recording *r, pto_value list, const pto_sym *syms[PTO_MAX_RANK])
{
    for (int i = 0; i < PTO_MAX_RANK; i++)
        syms[i] = pto_sym_int(r, 1);
    if (list.kind != PTO_VALUE_LIST || list.count < 1 || list.count > PTO_MAX_RANK) {
        pto_refuse(r, "a shape or a position must be a list of 1 to %d integers", PTO_MAX_RANK);
        return 1;
    }
    for (size_t i = 0; i < list.count; i++)
        syms[i] = pto_to_sym(r, list.items[i]);
    return (int)list.count;
}

pto_var *pto_parameter_of(pto_recording *r, const char *name, pto_role role, pto_dtype dtype,
                          pto_value shape)
{
    const pto_sym *extents[PTO_MAX_RANK];
    int rank = pto_to_syms(r, shape, extents);
    return pto_parameter(r, name, role, dtype, rank, extents);
}

pto_var *pto_declare_of(pto_recording *r, pto_dtype dtype, pto_value shape)
{
    const pto_sym *extents[PTO_MAX_RANK];
    int rank = pto_to_syms(r, shape, extents);
    return pto_declare(r, dtype, rank, extents);
}
