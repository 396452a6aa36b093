#include "sim/explore/grid.h"

#include "base/csv.h"
#include "models/chip_params.h"
#include "sim/record.h"

#include <stdlib.h>
#include <strings.h>

static const char *const label_names[] = {"name",     "id",      "label",       "layer",
                                          "model",    "note",    "notes",       "comment",
                                          "comments", "remarks", "description", NULL};

static const pto_param *find_param(const pto_kernel *kernel, const char *name)
{
    for (const pto_param *param = kernel ? kernel->params : NULL; param && param->name; param++)
        if (strcasecmp(param->name, name) == 0)
            return param;
    return NULL;
}

static const pto_knob *find_knob(const pto_grid *grid, const char *name)
{
    /* The arguments of a .pto file may differ in their case alone. */
    bool exact = !grid->target.kernel && !grid->target.trace;
    for (const pto_knob *knob = grid->knobs; knob < grid->knobs + grid->knob_count; knob++)
        if ((exact && knob->kind == PTO_KNOB_ARGUMENT ? strcmp : strcasecmp)(knob->name, name) == 0)
            return knob;
    return NULL;
}

static pto_status check_name(const pto_grid *grid, pto_knob_kind kind, const char *name,
                             pto_error *error)
{
    const pto_subject *target = &grid->target;
    double unused;
    if (find_knob(grid, name))
        return pto_fail(error, PTO_BAD_INPUT, "%s is given twice", name);
    if (kind == PTO_KNOB_SETTING)
        return pto_chip_get(&(pto_chip){0}, name, &unused, error);
    if (kind >= PTO_KNOB_BLOCKS && kind <= PTO_KNOB_ENTRY && (target->kernel || target->trace))
        return pto_fail(error, PTO_BAD_INPUT, "%s is for a .pto file", name);
    if (kind == PTO_KNOB_ARGUMENT && target->trace)
        return pto_fail(error, PTO_BAD_INPUT,
                        "a trace takes no arguments such as %s; a chip parameter needs --set",
                        name);
    if (kind != PTO_KNOB_ARGUMENT || !target->kernel)
        return PTO_OK;
    const char *names[PTO_MAX_PARAMS + 1] = {0};
    for (int i = 0; i < PTO_MAX_PARAMS && target->kernel->params[i].name; i++)
        names[i] = target->kernel->params[i].name;
    int index;
    if (pto_parse_choice("key", name, names, &index, error) == PTO_OK)
        return PTO_OK;
    return pto_chip_get(&(pto_chip){0}, name, &unused, &(pto_error){0}) == PTO_OK
               ? pto_fail(error, PTO_BAD_INPUT, "%s is a chip parameter, so it needs --set", name)
               : pto_error_context(error, "%s", target->kernel->name);
}

/* NULL on an error. */
static pto_knob *add_knob(pto_grid *grid, pto_knob_kind kind, const char *name, size_t length,
                          pto_error *error)
{
    if (grid->knob_count == PTO_MAX_SWEEP_KNOBS) {
        pto_fail(error, PTO_BAD_INPUT, "a sweep can set at most %d things", PTO_MAX_SWEEP_KNOBS);
        return NULL;
    }
    pto_knob knob = {kind, strndup(name, length)};
    if ((knob.name ? check_name(grid, kind, knob.name, error) : pto_out_of_memory(error)) !=
        PTO_OK) {
        free(knob.name);
        return NULL;
    }
    const pto_param *param = find_param(grid->target.kernel, knob.name);
    knob.changes_work = kind == PTO_KNOB_L2 || kind == PTO_KNOB_ENTRY ||
                        (kind == PTO_KNOB_ARGUMENT && !(param && param->candidates));
    grid->knobs[grid->knob_count] = knob;
    return &grid->knobs[grid->knob_count++];
}

static pto_status add_option(pto_grid *grid, pto_knob_kind kind, const char *name, const char *list,
                             pto_error *error)
{
    if (!list)
        return PTO_OK;
    pto_knob *knob = add_knob(grid, kind, name, strcspn(name, "="), error);
    return knob ? pto_knob_add_list(knob, list, error) : error->status;
}

static pto_status add_pairs(pto_grid *grid, pto_knob_kind kind, const char *const *pairs,
                            size_t count, pto_error *error)
{
    for (size_t i = 0; i < count; i++) {
        const char *equals = strchr(pairs[i], '=');
        if (!equals || equals == pairs[i])
            return pto_fail(error, PTO_BAD_INPUT,
                            "expected NAME=VALUE or NAME=VALUE,VALUE without spaces, not '%s'",
                            pairs[i]);
        PTO_TRY(add_option(grid, kind, pairs[i], equals + 1, error));
    }
    return PTO_OK;
}

static pto_knob_kind kind_of_column(const pto_grid *grid, const char *name)
{
    pto_error unused;
    double value;
    int index;
    if (find_param(grid->target.kernel, name))
        return PTO_KNOB_ARGUMENT;
    if (pto_parse_choice("", name, label_names, &index, &unused) == PTO_OK)
        return PTO_KNOB_LABEL;
    if (strchr(name, '.') || pto_chip_get(&(pto_chip){0}, name, &value, &unused) == PTO_OK)
        return PTO_KNOB_SETTING;
    return strcasecmp(name, "blocks") == 0 ? PTO_KNOB_BLOCKS : PTO_KNOB_ARGUMENT;
}

/* pandas writes 128.0 in a column that has a gap. 1.000 may be a thousand, so it stays. */
static pto_status add_cell(pto_knob *knob, const char *cell, pto_error *error)
{
    PTO_TRY(pto_knob_add_value(knob, cell, error));
    char *value = (char *)pto_knob_value(knob, knob->pairs.count - 1),
         *rest = value + strspn(value, "-0123456789");
    if (knob->kind != PTO_KNOB_LABEL && rest > value &&
        (strcmp(rest, ".0") == 0 || strcmp(rest, ".00") == 0))
        *rest = '\0';
    return PTO_OK;
}

/* A total or a footnote would otherwise run as a point with every default. */
static pto_status check_rows(const pto_grid *grid, const pto_csv *table, pto_error *error)
{
    if (table->rows == 0)
        return pto_fail(error, PTO_BAD_INPUT, "there is no row below the header");
    for (size_t row = 0; row < table->rows; row++) {
        bool has_value = false;
        for (const pto_knob *knob = grid->knobs; knob < grid->knobs + grid->knob_count; knob++)
            has_value |= knob->kind != PTO_KNOB_LABEL && *pto_knob_value(knob, row);
        if (!has_value)
            return pto_fail(error, PTO_BAD_INPUT, "line %zu has a label but no values",
                            pto_csv_line(table, row));
    }
    return PTO_OK;
}

static pto_status add_columns(pto_grid *grid, const pto_csv *table, pto_error *error)
{
    for (size_t column = 0; column < table->columns; column++) {
        const char *name = pto_csv_name(table, column);
        if (!*name)
            continue;
        pto_knob *knob = add_knob(grid, kind_of_column(grid, name), name, strlen(name), error);
        if (!knob)
            return pto_error_context(error, "column %zu is no parameter, nor `name` or `note`",
                                     column + 1);
        knob->role = PTO_KNOB_AXIS;
        knob->from_shapes = true;
        for (size_t row = 0; row < table->rows; row++)
            PTO_TRY(add_cell(knob, pto_csv_cell(table, row, (int)column), error));
    }
    return check_rows(grid, table, error);
}

static pto_status add_shapes(pto_grid *grid, const char *path, pto_error *error)
{
    const pto_kernel *kernel = grid->target.kernel;
    const char *names[PTO_MAX_PARAMS + PTO_MAX_CHIP_PARAMS + 1] = {0}, **name = names;
    for (const pto_param *param = kernel ? kernel->params : NULL; param && param->name; param++)
        *name++ = param->name;
    for (const pto_chip_param *param = pto_chip_params; param->path; param++)
        *name++ = param->path;
    pto_csv table;
    pto_status status =
        pto_csv_read(path, kernel || grid->target.trace ? names : NULL, &table, error);
    if (status == PTO_OK && add_columns(grid, &table, error) != PTO_OK)
        status = pto_error_context(error, "%s", path);
    pto_csv_free(&table);
    return status;
}

static pto_status add_tuned(pto_grid *grid, pto_error *error)
{
    const pto_kernel *kernel = grid->target.kernel;
    if (!kernel)
        return pto_fail(
            error, PTO_BAD_INPUT,
            "only a library kernel can be tuned; sweep the arguments of a file instead");
    bool any = false;
    for (const pto_param *param = kernel->params; param->name; param++) {
        pto_knob *knob = (pto_knob *)find_knob(grid, param->name);
        if (!knob && param->candidates && *param->candidates) {
            if (!(knob = add_knob(grid, PTO_KNOB_ARGUMENT, param->name, SIZE_MAX, error)))
                return error->status;
            PTO_TRY(pto_knob_add_value(knob, "", error));
            PTO_TRY(pto_knob_add_list(knob, param->candidates, error));
        } else if (!knob || !param->candidates || knob->role != PTO_KNOB_AXIS ||
                   knob->from_shapes || grid->options.tuning != PTO_TUNE_LISTED) {
            continue;
        }
        knob->role = PTO_KNOB_TUNED;
        any = true;
    }
    return any ? PTO_OK
               : pto_fail(error, PTO_BAD_INPUT,
                          "%s has no tiling parameter left to tune; leave one out, or give `tune` "
                          "a list such as cores=8,16,24",
                          kernel->name);
}

static pto_status count_points(pto_grid *grid, pto_error *error)
{
    double points = 1;
    for (size_t i = grid->knob_count; i-- > 0;) {
        pto_knob *knob = &grid->knobs[i];
        knob->stride = (size_t)PTO_MIN(points, PTO_MAX_SWEEP_POINTS);
        /* The columns of the shapes come first, and move together. */
        if (knob->role == PTO_KNOB_AXIS && (!knob->from_shapes || i == 0))
            points *= (double)knob->pairs.count;
    }
    if (points > PTO_MAX_SWEEP_POINTS)
        return pto_fail(error, PTO_BAD_INPUT, "the sweep has %.0f points; the limit is %d", points,
                        PTO_MAX_SWEEP_POINTS);
    grid->points = (size_t)points;
    return PTO_OK;
}

static pto_status load_chips(pto_grid *grid, const pto_sweep_spec *spec, pto_error *error)
{
    const pto_knob *knob = spec->chip ? find_knob(grid, "chip") : NULL;
    for (size_t i = 0; i < (knob ? knob->pairs.count : 1); i++) {
        pto_chip chip;
        if (!knob && spec->base_chip)
            chip = *spec->base_chip;
        else if (!knob && grid->target.trace)
            PTO_TRY(pto_replay_chip(grid->target.trace, &chip, error));
        else
            PTO_TRY(
                pto_chip_load(knob ? pto_knob_value(knob, i) : pto_chip_names[0], &chip, error));
        if (!PTO_PUSH(grid->chips, chip))
            return pto_out_of_memory(error);
    }
    return PTO_OK;
}

static pto_status apply(const pto_knob *knob, size_t index, const char **arguments,
                        pto_trial *trial, pto_error *error)
{
    static const char *const l2_states[] = {"cold", "warm", NULL};
    const char *value = pto_knob_value(knob, index);
    pto_launch *launch = &trial->launch;
    int choice;
    switch (*value ? knob->kind : PTO_KNOB_LABEL) {
    case PTO_KNOB_ARGUMENT:
        arguments[launch->argument_count++] = knob->pairs.items[index];
        break;
    case PTO_KNOB_SETTING:
        return pto_chip_set(&trial->chip, knob->name, value, error);
    case PTO_KNOB_L2:
        PTO_TRY(pto_parse_choice("l2", value, l2_states, &choice, error));
        trial->l2 = choice ? PTO_L2_WARM : PTO_L2_COLD;
        break;
    case PTO_KNOB_BLOCKS:
        if (!pto_parse_int(value, &launch->blocks) || launch->blocks < 1 ||
            launch->blocks > PTO_MAX_BLOCKS)
            return pto_fail(error, PTO_BAD_INPUT, "blocks must be from 1 to %d, not '%s'",
                            PTO_MAX_BLOCKS, value);
        break;
    case PTO_KNOB_SYNC:
        launch->sync = value;
        break;
    case PTO_KNOB_ENTRY:
        launch->entry = value;
        break;
    default:
        break;
    }
    return PTO_OK;
}

static pto_status check_fixed(const pto_grid *grid, pto_error *error)
{
    const char *arguments[PTO_MAX_SWEEP_KNOBS];
    pto_trial trial = {0};
    for (const pto_knob *knob = grid->knobs; knob < grid->knobs + grid->knob_count; knob++)
        if (knob->role == PTO_KNOB_FIXED)
            PTO_TRY(apply(knob, 0, arguments, &trial, error));
    pto_args args;
    return grid->target.kernel ? pto_args_parse(grid->target.name, arguments,
                                                trial.launch.argument_count, &args, error)
                               : PTO_OK;
}

pto_status pto_grid_create(const pto_sweep_spec *spec, pto_grid *grid, pto_error *error)
{
    grid->options = (pto_sweep_spec){.seed = spec->seed,
                                     .values = spec->values,
                                     .no_check = spec->no_check,
                                     .tuning = spec->tuning,
                                     .exhaustive = spec->exhaustive};
    if (spec->exhaustive && !spec->tuning)
        return pto_fail(error, PTO_BAD_INPUT, "only tuning can be exhaustive");
    PTO_TRY(pto_subject_open(spec->target, &grid->target, error));
    if (spec->shapes)
        PTO_TRY(add_shapes(grid, spec->shapes, error));
    PTO_TRY(add_pairs(grid, PTO_KNOB_ARGUMENT, spec->arguments, spec->argument_count, error));
    PTO_TRY(add_option(grid, PTO_KNOB_ENTRY, "entry", spec->entry, error));
    PTO_TRY(add_option(grid, PTO_KNOB_BLOCKS, "blocks", spec->blocks, error));
    PTO_TRY(add_option(grid, PTO_KNOB_SYNC, "sync", spec->sync, error));
    PTO_TRY(add_option(grid, PTO_KNOB_L2, "l2", spec->l2, error));
    PTO_TRY(add_option(grid, PTO_KNOB_CHIP, "chip", spec->chip, error));
    PTO_TRY(add_pairs(grid, PTO_KNOB_SETTING, spec->settings, spec->setting_count, error));
    if (spec->tuning)
        PTO_TRY(add_tuned(grid, error));
    PTO_TRY(count_points(grid, error));
    PTO_TRY(check_fixed(grid, error));
    return load_chips(grid, spec, error);
}

void pto_grid_free(pto_grid *grid)
{
    pto_subject_close(&grid->target);
    for (size_t i = 0; i < grid->knob_count; i++)
        pto_knob_free(&grid->knobs[i]);
    free(grid->chips.items);
}

static const pto_chip *chip_at(const pto_grid *grid, size_t point)
{
    for (const pto_knob *knob = grid->knobs; knob < grid->knobs + grid->knob_count; knob++)
        if (knob->kind == PTO_KNOB_CHIP)
            return &grid->chips.items[pto_knob_index(knob, point)];
    return grid->chips.items;
}

pto_status pto_grid_trial(const pto_grid *grid, size_t point,
                          const char *arguments[static PTO_MAX_SWEEP_KNOBS], pto_trial *trial,
                          pto_error *error)
{
    *trial = (pto_trial){&grid->target,
                         *chip_at(grid, point),
                         {arguments},
                         .seed = grid->options.seed,
                         .values = grid->options.values,
                         .no_check = grid->options.no_check};
    for (const pto_knob *knob = grid->knobs; knob < grid->knobs + grid->knob_count; knob++)
        if (knob->role != PTO_KNOB_TUNED)
            PTO_TRY(apply(knob, pto_knob_index(knob, point), arguments, trial, error));
    return pto_chip_check(&trial->chip, error);
}

uint64_t pto_grid_key(const pto_grid *grid, size_t point)
{
    const pto_sweep_spec *options = &grid->options;
    const uint64_t numbers[] = {grid->target.checksum, options->seed, options->values,
                                options->no_check, options->exhaustive};
    uint64_t hash = pto_hash_text(pto_hash_text(0, PTO_VERSION),
                                  grid->target.kernel ? grid->target.kernel->name : "");
    for (size_t i = 0; i < PTO_COUNT_OF(numbers); i++)
        hash = pto_mix64(hash + numbers[i]);
    const pto_chip *chip = chip_at(grid, point);
    for (const pto_chip_param *param = pto_chip_params; param->path; param++) {
        uint64_t bits;
        memcpy(&bits, (const char *)chip + param->offset, sizeof bits);
        hash = pto_mix64(hash + bits);
    }
    for (const pto_knob *knob = grid->knobs; knob < grid->knobs + grid->knob_count; knob++)
        for (size_t i = 0; i < (knob->role == PTO_KNOB_TUNED ? knob->pairs.count : 1); i++)
            hash = pto_hash_text(hash, knob->pairs.items[pto_knob_index(knob, point) + i]);
    return hash;
}
