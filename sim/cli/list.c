/* The commands that describe the simulator: list and chip. */
#include "kernels/kernel.h"
#include "kernels/tensor/operator.h"
#include "sim/cli/cli.h"

#include <inttypes.h>
#include <stdio.h>

static void print_param(const pto_param *param)
{
    int width = printf("    %s", param->name);
    if (param->fallback)
        width += printf("=%s", param->fallback);
    printf("%*s %s", PTO_MAX(28 - width, 0), "", param->summary);
    for (size_t i = 0; param->type == PTO_PARAM_CHOICE && param->choices[i]; i++)
        printf("%s%s%s", i ? "|" : " (", param->choices[i], param->choices[i + 1] ? "" : ")");
    printf("\n");
}

static void list_kernels(void)
{
    const pto_kernel *kernel;
    for (size_t i = 0; (kernel = pto_kernel_at(i)); i++) {
        printf("%s: %s\n", kernel->name, kernel->summary);
        for (const pto_param *param = kernel->params; param->name; param++)
            print_param(param);
    }
}

static pto_status list_chips(pto_error *error)
{
    printf("%-7s %5s %7s %6s %7s %8s %9s\n", "chip", "cubes", "vectors", "MHz", "L2 MiB", "HBM GiB",
           "HBM GB/s");
    for (const char *const *name = pto_chip_names; *name; name++) {
        pto_chip chip;
        PTO_TRY(pto_chip_load(*name, &chip, error));
        printf("%-7s %5" PRId64 " %7" PRId64 " %6g %7g %8g %9g\n", chip.name, chip.cube_cores,
               chip.cube_cores * PTO_VECTORS_PER_CUBE, chip.clock_mhz, chip.l2.size_mib,
               chip.hbm.size_gib, chip.hbm.bandwidth_gb_s);
    }
    return PTO_OK;
}

static void list_isa(void)
{
    for (const pto_op_info *op = pto_ops; op < pto_ops + PTO_OP_COUNT; op++) {
        const pto_form *form = op->form;
        printf("%s", op->name);
        for (int i = 0; i < form->max_tiles; i++)
            printf(i < form->min_tiles ? " %s" : " [%s]", form->operand[i].name);
        printf("%s", form->window_access ? " g" : "");
        for (pto_field field = 0; field < PTO_FIELD_COUNT; field++)
            if (form->fields & PTO_BIT(field))
                printf(" %s=", pto_fields[field].name);
        char dtypes[256];
        pto_dtype_list(op->dtypes, dtypes, sizeof dtypes);
        printf("\n    %s\n", op->summary);
        if (op->dtypes)
            printf("    pipe %s; %s\n",
                   form->cost_class == PTO_COST_MOVE ? "by path" : pto_pipe_names[form->pipe],
                   op->dtypes == PTO_DTYPES_ALL           ? "any dtype"
                   : op->dtypes == PTO_DTYPES_WHOLE_BYTES ? "any dtype of 8 bits or more"
                                                          : dtypes);
    }
}

static void print_default(const pto_value *value)
{
    if (value->kind == PTO_VALUE_NONE)
        printf("=None");
    else if (value->kind == PTO_VALUE_BOOL)
        printf("=%s", value->integer ? "True" : "False");
    else if (value->kind == PTO_VALUE_INT)
        printf("=%" PRId64, value->integer);
    else if (value->kind == PTO_VALUE_REAL)
        printf("=%g", value->real);
    else if (value->kind != PTO_VALUE_ABSENT)
        printf("=%s", value->kind == PTO_VALUE_TEXT ? value->text : pto_dtype_name(value->dtype));
}

static void list_operators(void)
{
    const pto_operator *op;
    for (size_t i = 0; (op = pto_operator_at(i)); i++) {
        printf("%s(", op->name);
        uint32_t dtypes = 0;
        for (const pto_operator_param *param = op->params; param->name; param++) {
            bool first = param == op->params;
            bool begins_keywords =
                param->keyword_only && (first || !(param[-1].keyword_only || param[-1].variadic));
            printf("%s%s%s%s", first ? "" : ", ", begins_keywords ? "*, " : "",
                   param->variadic ? "*" : "", param->name);
            print_default(&param->fallback);
            dtypes = first ? param->dtypes : dtypes;
        }
        printf(")\n    %s\n", op->summary);
        char list[256];
        pto_dtype_list(dtypes, list, sizeof list);
        if (dtypes)
            printf("    %s: %s\n", op->params[0].name, list);
    }
}

pto_status cli_list(const cli_options *options, pto_error *error)
{
    static const char *const topics[] = {"kernels", "chips", "isa", "operators", NULL};
    int topic = 0;
    if (options->words.count > 1)
        return pto_fail(error, PTO_BAD_INPUT,
                        "list takes one of kernels, chips, isa and operators");
    if (options->words.count)
        PTO_TRY(pto_parse_choice("list", options->words.items[0], topics, &topic, error));
    if (topic == 1)
        return list_chips(error);
    (topic == 0 ? list_kernels : topic == 2 ? list_isa : list_operators)();
    return PTO_OK;
}

pto_status cli_chip(const cli_options *options, pto_error *error)
{
    cli_options named = *options;
    if (options->words.count + (options->chip != NULL) > 1)
        return pto_fail(error, PTO_BAD_INPUT, "chip takes one name or file");
    if (options->words.count)
        named.chip = options->words.items[0];
    pto_chip chip;
    PTO_TRY(cli_load_chip(&named, &chip, error));
    pto_text text = {0};
    pto_chip_print(&chip, &text);
    pto_status status = text.failed ? pto_out_of_memory(error) : PTO_OK;
    fputs(pto_text_str(&text), stdout);
    pto_text_free(&text);
    return status;
}
