/* Changing and checking a chip's parameters. */
#include "models/chip_params.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>

/* Lists what may follow the longest part of `path` that exists. */
static pto_status unknown_path(const char *path, pto_error *error)
{
    size_t known = 0;
    for (const pto_chip_param *param = pto_chip_params; param->path; param++)
        for (const char *dot = strchr(param->path, '.'); dot; dot = strchr(dot + 1, '.')) {
            size_t length = (size_t)(dot - param->path);
            if (strncasecmp(param->path, path, length) == 0 &&
                (path[length] == '.' || !path[length]))
                known = PTO_MAX(known, length + 1);
        }
    pto_text list = {0};
    const char *previous = "";
    for (const pto_chip_param *param = pto_chip_params; param->path; param++) {
        if (known &&
            (strncasecmp(param->path, path, known - 1) != 0 || param->path[known - 1] != '.'))
            continue;
        size_t length = known + strcspn(param->path + known, ".");
        if (strncmp(previous, param->path, length + 1) != 0)
            pto_text_add(&list, "%s%.*s%s", *previous ? ", " : "", (int)length, param->path,
                         param->path[length] ? ".*" : "");
        previous = param->path;
    }
    pto_fail(error, PTO_BAD_INPUT, "unknown chip parameter '%s'; the choices are %s", path,
             pto_text_str(&list));
    pto_text_free(&list);
    return PTO_BAD_INPUT;
}

static const pto_chip_param *find_param(const char *path, pto_error *error)
{
    for (const pto_chip_param *param = pto_chip_params; param->path; param++)
        if (strcasecmp(param->path, path) == 0)
            return param;
    unknown_path(path, error);
    return NULL;
}

double pto_chip_value(const pto_chip *chip, const pto_chip_param *param)
{
    const void *member = (const char *)chip + param->offset;
    return param->kind == PTO_VALUE_REAL ? *(const double *)member
                                         : (double)*(const int64_t *)member;
}

pto_status pto_chip_get(const pto_chip *chip, const char *path, double *value, pto_error *error)
{
    const pto_chip_param *param = find_param(path, error);
    if (!param)
        return PTO_BAD_INPUT;
    *value = pto_chip_value(chip, param);
    return PTO_OK;
}

pto_status pto_chip_set_from(pto_chip *chip, const char *path, const char *value, pto_origin origin,
                             pto_error *error)
{
    static const char *const kinds[] = {"a number", "a whole number", "a power of two"};
    const pto_chip_param *param = find_param(path, error);
    if (!param)
        return PTO_BAD_INPUT;
    double number;
    bool valid = pto_parse_real(value, &number) && number >= param->low && number <= param->high;
    int64_t whole = valid ? (int64_t)number : 0;
    if (!valid || (param->kind != PTO_VALUE_REAL && (double)whole != number) ||
        (param->kind == PTO_VALUE_POWER_OF_TWO && whole & (whole - 1)))
        return pto_fail(error, PTO_BAD_INPUT, "%s must be %s from %.10g to %.10g, not '%s'",
                        param->path, kinds[param->kind], param->low, param->high, value);
    void *member = (char *)chip + param->offset;
    if (param->kind == PTO_VALUE_REAL)
        *(double *)member = number;
    else
        *(int64_t *)member = whole;
    chip->origin[param - pto_chip_params] = (uint8_t)origin;
    return PTO_OK;
}

pto_status pto_chip_set(pto_chip *chip, const char *path, const char *value, pto_error *error)
{
    return pto_chip_set_from(chip, path, value, PTO_ORIGIN_ASSUMED, error);
}

pto_status pto_chip_apply(pto_chip *chip, const char *const *settings, size_t count,
                          pto_error *error)
{
    for (size_t i = 0; i < count; i++) {
        const char *equals = strchr(settings[i], '=');
        if (!equals || equals == settings[i] || !equals[1])
            return pto_fail(error, PTO_BAD_INPUT, "a chip setting is PATH=VALUE, not '%s'",
                            settings[i]);
        char path[128];
        snprintf(path, sizeof path, "%.*s", (int)(equals - settings[i]), settings[i]);
        PTO_TRY(pto_chip_set(chip, path, equals + 1, error));
    }
    return pto_chip_check(chip, error);
}

pto_status pto_chip_check(const pto_chip *chip, pto_error *error)
{
    pto_limits limits = pto_chip_limits(chip);
    for (pto_buffer buffer = 0; buffer < PTO_BUFFER_COUNT; buffer++)
        if (chip->buffer_kib[buffer] * 1024 != limits.buffer_bytes[buffer] ||
            limits.buffer_bytes[buffer] % 512)
            return pto_fail(error, PTO_BAD_INPUT,
                            "buffers: the size of %s must be a multiple of 0.5 KiB, not %g",
                            pto_buffer_names[buffer], chip->buffer_kib[buffer]);
    if (chip->dma.sector_bytes > chip->l2.line_bytes)
        return pto_fail(error, PTO_BAD_INPUT,
                        "dma.sector_bytes (%" PRId64 ") cannot exceed l2.line_bytes (%" PRId64 ")",
                        chip->dma.sector_bytes, chip->l2.line_bytes);
    if (chip->l2.size_mib * 0x1p20 < (double)chip->l2.line_bytes)
        return pto_fail(error, PTO_BAD_INPUT,
                        "l2.size_mib (%g) holds no line of l2.line_bytes (%" PRId64 ")",
                        chip->l2.size_mib, chip->l2.line_bytes);
    return PTO_OK;
}

pto_limits pto_chip_limits(const pto_chip *chip)
{
    pto_limits limits = {
        .cube_cores = (uint32_t)chip->cube_cores,
        .vector_cores = (uint32_t)chip->cube_cores * PTO_VECTORS_PER_CUBE,
        .repeat_bytes = (uint32_t)chip->vector.repeat_bytes,
        .bank_groups = (uint32_t)chip->vector.bank_groups,
        .banks_per_group = (uint32_t)chip->vector.banks_per_group,
        .event_ids = (uint32_t)chip->sync.event_ids,
        .cross_ids = (uint32_t)chip->sync.cross_ids,
        .cross_count_limit = (uint32_t)chip->sync.cross_count_limit,
        .vector_chain_repeats = (uint32_t)chip->sync.vector_chain_repeats,
        .cube_chain_fractals = (uint32_t)chip->sync.cube_chain_fractals,
        .max_matmul_extent = (uint32_t)chip->cube.max_extent,
        .max_l1_gap_blocks = (uint32_t)chip->dma.max_l1_gap_blocks,
        .global_bytes = (uint64_t)ldexp(chip->hbm.size_gib, 30),
    };
    for (pto_buffer buffer = 0; buffer < PTO_BUFFER_COUNT; buffer++)
        limits.buffer_bytes[buffer] = (uint32_t)(chip->buffer_kib[buffer] * 1024);
    return limits;
}
