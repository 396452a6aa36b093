#include "kernels/kernel.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#define PTO_KERNEL(name) extern const pto_kernel pto_kernel_##name;
#define PTO_FAMILY(name) extern const pto_kernel pto_##name##_kernels[];
#include "kernels/kernels.def"
#undef PTO_KERNEL
#undef PTO_FAMILY

/* Large enough for any tensor, and small enough that a product of two cannot overflow. */
#define MAX_COUNT INT64_C(0x7fffffff)

const pto_kernel *pto_kernel_at(size_t index)
{
    static const struct {
        const pto_kernel *first;
        size_t most;
    } entries[] = {
#define PTO_KERNEL(name) {&pto_kernel_##name, 1},
#define PTO_FAMILY(name) {pto_##name##_kernels, SIZE_MAX},
#include "kernels/kernels.def"
    };
    for (size_t i = 0; i < PTO_COUNT_OF(entries); i++)
        for (size_t j = 0; j < entries[i].most && entries[i].first[j].name; j++)
            if (index-- == 0)
                return &entries[i].first[j];
    return NULL;
}

static pto_status find_kernel(const char *name, const pto_kernel **kernel, pto_error *error)
{
    for (size_t i = 0; (*kernel = pto_kernel_at(i)); i++)
        if (strcasecmp((*kernel)->name, name) == 0)
            return PTO_OK;
    pto_text list = {0};
    for (size_t i = 0; pto_kernel_at(i); i++)
        pto_text_add_item(&list, pto_kernel_at(i)->name);
    pto_fail(error, PTO_BAD_INPUT, "unknown kernel '%s'; the choices are %s", name,
             pto_text_str(&list));
    pto_text_free(&list);
    return PTO_BAD_INPUT;
}

static bool parse_dims(const char *text, int64_t least, pto_arg *arg)
{
    for (arg->rank = 0; arg->rank < PTO_MAX_RANK; text++) {
        char *end;
        int64_t dim = arg->dims[arg->rank++] = strtoll(text, &end, 10);
        if (end == text || dim < least || dim > PTO_MAX_TENSOR_BYTES ||
            (*end && !strchr("xX:", *end)))
            return false;
        if (!*(text = end))
            return true;
    }
    return false;
}

static pto_status parse_value(const pto_param *param, const char *text, pto_arg *arg,
                              pto_error *error)
{
    const char *expected = NULL;
    bool truth = false;
    int choice = 0;
    pto_dtype dtype;
    *arg = (pto_arg){.present = true};
    switch (param->type) {
    case PTO_PARAM_COUNT:
        if (!pto_parse_int(text, &arg->integer) || arg->integer < 1 || arg->integer > MAX_COUNT)
            expected = "a whole number from 1 to 2147483647";
        break;
    case PTO_PARAM_INT:
        if (!pto_parse_int(text, &arg->integer) || arg->integer < -PTO_MAX_TENSOR_BYTES ||
            arg->integer > PTO_MAX_TENSOR_BYTES)
            expected = "a whole number within 2^44 of zero";
        break;
    case PTO_PARAM_REAL:
        expected = pto_parse_real(text, &arg->real) ? NULL : "a number";
        break;
    case PTO_PARAM_BOOL:
        expected = pto_parse_bool(text, &truth) ? NULL : "0 or 1";
        arg->integer = truth;
        break;
    case PTO_PARAM_DTYPE:
        PTO_TRY(pto_dtype_parse(text, &dtype, error));
        arg->integer = dtype;
        break;
    case PTO_PARAM_SHAPE:
        expected =
            parse_dims(text, 1, arg) ? NULL : "1 to 5 positive sizes, written as in 4x255x4096";
        break;
    case PTO_PARAM_INTS:
        expected = parse_dims(text, -PTO_MAX_TENSOR_BYTES, arg)
                       ? NULL
                       : "1 to 5 whole numbers, written as in 0:2";
        break;
    case PTO_PARAM_CHOICE:
        PTO_TRY(pto_parse_choice(param->name, text, param->choices, &choice, error));
        arg->integer = choice;
        break;
    }
    return expected ? pto_fail(error, PTO_BAD_INPUT, "%s must be %s, not '%s'", param->name,
                               expected, text)
                    : PTO_OK;
}

static pto_status parse_pair(pto_args *args, const char *pair, bool *given, pto_error *error)
{
    const char *names[PTO_MAX_PARAMS + 1] = {0}, *equals = strchr(pair, '=');
    if (!equals)
        return pto_fail(error, PTO_BAD_INPUT, "expected key=value, not '%s'", pair);
    for (int i = 0; i < PTO_MAX_PARAMS && args->kernel->params[i].name; i++)
        names[i] = args->kernel->params[i].name;
    char key[PTO_NAME_BYTES];
    snprintf(key, sizeof key, "%.*s", (int)PTO_MIN(equals - pair, PTO_NAME_BYTES), pair);
    int index;
    PTO_TRY(pto_parse_choice("key", key, names, &index, error));
    if (given[index])
        return pto_fail(error, PTO_BAD_INPUT, "%s is given twice", names[index]);
    given[index] = true;
    return parse_value(&args->kernel->params[index], equals + 1, &args->value[index], error);
}

pto_status pto_args_parse(const char *kernel, const char *const *pairs, size_t pair_count,
                          pto_args *args, pto_error *error)
{
    *args = (pto_args){0};
    PTO_TRY(find_kernel(kernel, &args->kernel, error));
    const pto_param *params = args->kernel->params;
    for (int i = 0; i < PTO_MAX_PARAMS && params[i].name; i++)
        if (params[i].fallback)
            PTO_TRY(parse_value(&params[i], params[i].fallback, &args->value[i], error));
    bool given[PTO_MAX_PARAMS] = {0};
    for (size_t i = 0; i < pair_count; i++)
        if (parse_pair(args, pairs[i], given, error) != PTO_OK)
            return pto_error_context(error, "%s", args->kernel->name);
    return PTO_OK;
}

const pto_arg *pto_arg_get(const pto_args *args, const char *name)
{
    static const pto_arg absent;
    for (int i = 0; i < PTO_MAX_PARAMS && args->kernel->params[i].name; i++)
        if (strcmp(args->kernel->params[i].name, name) == 0)
            return &args->value[i];
    return &absent;
}

int64_t pto_arg_int(const pto_args *args, const char *name, int64_t if_absent)
{
    const pto_arg *arg = pto_arg_get(args, name);
    return arg->present ? arg->integer : if_absent;
}

pto_status pto_arg_dtype(const pto_args *args, uint32_t allowed, pto_dtype *dtype, pto_error *error)
{
    *dtype = (pto_dtype)pto_arg_int(args, "dtype", PTO_FP32);
    if (allowed & PTO_BIT(*dtype))
        return PTO_OK;
    char list[256];
    pto_dtype_list(allowed, list, sizeof list);
    return pto_fail(error, PTO_BAD_INPUT, "dtype %s is not supported; the choices are %s",
                    pto_dtype_name(*dtype), list);
}

pto_status pto_arg_cores(const pto_args *args, uint32_t available, uint32_t *cores,
                         pto_error *error)
{
    int64_t wanted = pto_arg_int(args, "cores", available);
    if (wanted > available)
        return pto_fail(error, PTO_BAD_INPUT,
                        "cores=%" PRId64 ", but the chip has %" PRIu32
                        " of the kind that it runs on",
                        wanted, available);
    *cores = (uint32_t)wanted;
    return PTO_OK;
}

pto_status pto_kernel_build(const char *kernel, const char *const *pairs, size_t pair_count,
                            const pto_chip *chip, pto_program **program, pto_error *error)
{
    pto_args args;
    *program = NULL;
    PTO_TRY(pto_args_parse(kernel, pairs, pair_count, &args, error));
    PTO_TRY(pto_chip_check(chip, error));
    if (args.kernel->build(&args, chip, program, error) != PTO_OK) {
        pto_program_destroy(*program);
        *program = NULL;
        return pto_error_context(error, "%s", args.kernel->name);
    }
    char *title = (*program)->title;
    size_t room = sizeof(*program)->title,
           used = (size_t)snprintf(title, room, "%s", args.kernel->name);
    for (size_t i = 0; i < pair_count && used < room; i++)
        used += (size_t)snprintf(title + used, room - used, " %s", pairs[i]);
    return PTO_OK;
}
