/* Chip files: YAML mappings whose nested keys spell the parameters' paths. */
#include "models/chip_params.h"

#include "base/file.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>
#include <yaml.h>

enum {
    FORMAT_VERSION = 1,
    MAX_FILE_BYTES = 1 << 20,
    MAX_NESTING = 4,
    MAX_EXTENDS = 8,
    PATH_BYTES = 128
};

const char *const pto_chip_names[] = {"910b1", "910b2", "910b3", "910b4", NULL};

static const char *const origin_names[] = {"unset", "documented", "measured", "fitted", "assumed"};

static const char *built_in_text(const char *name)
{
    static const char b1[] = {
#include "910b1.yaml.inc"
    };
    static const char b2[] = {
#include "910b2.yaml.inc"
    };
    static const char b3[] = {
#include "910b3.yaml.inc"
    };
    static const char b4[] = {
#include "910b4.yaml.inc"
    };
    static const char *const texts[] = {b1, b2, b3, b4};
    for (size_t i = 0; i < PTO_COUNT_OF(texts); i++)
        if (strcasecmp(name, pto_chip_names[i]) == 0)
            return texts[i];
    return NULL;
}

typedef struct {
    const char *source; /* the file's path, or a built-in name */
    int depth;          /* of `extends` */
    yaml_parser_t parser;
    yaml_event_t event;
    const char *line_start; /* of line number `line`, from 0 */
    size_t line;
    pto_chip own, base;
    bool extends;
    pto_error *error;
} chip_reader;

static pto_status load(const char *name_or_path, int depth, pto_chip *chip, pto_error *error);

static pto_status next_event(chip_reader *reader)
{
    yaml_event_delete(&reader->event);
    if (yaml_parser_parse(&reader->parser, &reader->event))
        return PTO_OK;
    reader->event.start_mark = reader->parser.problem_mark;
    if (!reader->parser.problem)
        return pto_out_of_memory(reader->error);
    bool at_tab = reader->parser.buffer.pointer && *reader->parser.buffer.pointer == '\t';
    return pto_fail(reader->error, PTO_BAD_INPUT, "not YAML: %s",
                    at_tab ? "indent with spaces, not tabs" : reader->parser.problem);
}

/* The YAML parser drops comments, so the one beside the current value is found by its line. */
static pto_origin commented_origin(chip_reader *reader)
{
    for (const char *end;
         reader->line < reader->event.end_mark.line && (end = strchr(reader->line_start, '\n'));
         reader->line++)
        reader->line_start = end + 1;
    const char *comment = reader->line_start + strcspn(reader->line_start, "#\n");
    if (*comment == '#') {
        comment += strspn(comment, "# ");
        for (pto_origin origin = PTO_ORIGIN_DOCUMENTED; origin < PTO_ORIGIN_ASSUMED; origin++)
            if (strncasecmp(comment, origin_names[origin], strlen(origin_names[origin])) == 0)
                return origin;
    }
    return PTO_ORIGIN_ASSUMED;
}

/* A relative path starts from the folder of the file that names it. */
static pto_status read_extends(chip_reader *reader, const char *name)
{
    const char *slash = strrchr(reader->source, '/');
    pto_text path = {0};
    if (slash && name[0] != '/' && !built_in_text(name))
        pto_text_add(&path, "%.*s/", (int)(slash - reader->source), reader->source);
    pto_text_add(&path, "%s", name);
    reader->extends = true;
    pto_status status =
        path.failed ? pto_out_of_memory(reader->error)
                    : load(pto_text_str(&path), reader->depth + 1, &reader->base, reader->error);
    pto_text_free(&path);
    return status;
}

static pto_status read_value(chip_reader *reader, const char *path)
{
    const char *value = (const char *)reader->event.data.scalar.value;
    int64_t version;
    if (strcasecmp(path, "version") == 0)
        return pto_parse_int(value, &version) && version == FORMAT_VERSION
                   ? PTO_OK
                   : pto_fail(reader->error, PTO_BAD_INPUT,
                              "unknown version '%s'; this release reads version %d", value,
                              FORMAT_VERSION);
    if (strcasecmp(path, "extends") == 0)
        return reader->extends ? pto_fail(reader->error, PTO_BAD_INPUT, "extends is given twice")
                               : read_extends(reader, value);
    if (strcasecmp(path, "name") == 0) {
        if (strlen(value) >= PTO_NAME_BYTES)
            return pto_fail(reader->error, PTO_BAD_INPUT, "the name is longer than %d bytes",
                            PTO_NAME_BYTES - 1);
        snprintf(reader->own.name, sizeof reader->own.name, "%s", value);
        return PTO_OK;
    }
    for (size_t i = 0; pto_chip_params[i].path; i++)
        if (reader->own.origin[i] && strcasecmp(path, pto_chip_params[i].path) == 0)
            return pto_fail(reader->error, PTO_BAD_INPUT, "%s is given twice", path);
    return pto_chip_set_from(&reader->own, path, value, commented_origin(reader), reader->error);
}

static pto_status read_mapping(chip_reader *reader, const char *prefix, int nesting)
{
    if (reader->event.type != YAML_MAPPING_START_EVENT || nesting > MAX_NESTING)
        return pto_fail(reader->error, PTO_BAD_INPUT, "expected %s",
                        nesting ? "a number" : "lines of the form `key: value`");
    for (;;) {
        PTO_TRY(next_event(reader));
        if (reader->event.type == YAML_MAPPING_END_EVENT)
            return PTO_OK;
        if (reader->event.type != YAML_SCALAR_EVENT)
            return pto_fail(reader->error, PTO_BAD_INPUT, "expected a key");
        char path[PATH_BYTES];
        snprintf(path, sizeof path, "%.80s%s%.40s", prefix, nesting ? "." : "",
                 (const char *)reader->event.data.scalar.value);
        PTO_TRY(next_event(reader));
        PTO_TRY(reader->event.type == YAML_SCALAR_EVENT ? read_value(reader, path)
                                                        : read_mapping(reader, path, nesting + 1));
    }
}

static pto_status read_document(chip_reader *reader)
{
    for (int event = 0; event < 3; event++) /* the stream, the document and its root */
        PTO_TRY(next_event(reader));
    PTO_TRY(read_mapping(reader, "", 0));
    for (int event = 0; event < 2; event++)
        PTO_TRY(next_event(reader));
    return reader->event.type == YAML_STREAM_END_EVENT
               ? PTO_OK
               : pto_fail(reader->error, PTO_BAD_INPUT, "a chip file holds one document");
}

static pto_status inherit(chip_reader *reader)
{
    for (size_t i = 0; pto_chip_params[i].path; i++) {
        if (reader->own.origin[i])
            continue;
        if (!reader->extends)
            return pto_fail(reader->error, PTO_BAD_INPUT,
                            "%s is missing; give it, or add a line such as `extends: %s`",
                            pto_chip_params[i].path, pto_chip_names[0]);
        size_t offset = pto_chip_params[i].offset;
        memcpy((char *)&reader->own + offset, (char *)&reader->base + offset, sizeof(double));
        reader->own.origin[i] = reader->base.origin[i];
    }
    if (!reader->own.name[0])
        snprintf(reader->own.name, sizeof reader->own.name, "custom");
    return pto_chip_check(&reader->own, reader->error);
}

static pto_status parse(const char *source, const char *text, size_t length, int depth,
                        pto_chip *chip, pto_error *error)
{
    chip_reader reader = {.source = source, .depth = depth, .line_start = text, .error = error};
    if (!yaml_parser_initialize(&reader.parser))
        return pto_out_of_memory(error);
    yaml_parser_set_input_string(&reader.parser, (const unsigned char *)text, length);
    pto_status status = read_document(&reader);
    if (status != PTO_OK)
        pto_error_context(error, "%s:%zu", source, reader.event.start_mark.line + 1);
    else if ((status = inherit(&reader)) != PTO_OK)
        pto_error_context(error, "%s", source);
    else
        *chip = reader.own;
    yaml_event_delete(&reader.event);
    yaml_parser_delete(&reader.parser);
    return status;
}

pto_status pto_chip_parse(const char *source, const char *text, size_t length, pto_chip *chip,
                          pto_error *error)
{
    return parse(source, text, length, 0, chip, error);
}

static pto_status load(const char *name_or_path, int depth, pto_chip *chip, pto_error *error)
{
    if (depth > MAX_EXTENDS)
        return pto_fail(error, PTO_BAD_INPUT, "more than %d files extend one another", MAX_EXTENDS);
    const char *built_in = built_in_text(name_or_path);
    if (built_in)
        return parse(name_or_path, built_in, strlen(built_in), 0, chip, error);
    if (access(name_or_path, F_OK) != 0) {
        int unused;
        pto_parse_choice("chip", name_or_path, pto_chip_names, &unused, error);
        size_t used = strlen(error->message);
        snprintf(error->message + used, sizeof error->message - used,
                 ", or the path of a chip file");
        return PTO_BAD_INPUT;
    }
    pto_text text = {0};
    pto_status status = pto_read_file(name_or_path, MAX_FILE_BYTES, &text, error);
    if (status == PTO_OK)
        status = parse(name_or_path, pto_text_str(&text), text.chars.count, depth, chip, error);
    pto_text_free(&text);
    return status;
}

pto_status pto_chip_load(const char *name_or_path, pto_chip *chip, pto_error *error)
{
    return load(name_or_path, 0, chip, error);
}

/* Opens the sections of `path` that `previous` was not in; returns its last key and its depth. */
static const char *print_sections(pto_text *text, const char *path, const char *previous,
                                  int *depth)
{
    const char *key = path;
    *depth = 0;
    for (const char *dot; (dot = strchr(key, '.')); key = dot + 1, ++*depth)
        if (strncmp(path, previous, (size_t)(dot - path) + 1) != 0)
            pto_text_add(text, "%*s%.*s:\n", 2 * *depth, "", (int)(dot - key), key);
    return key;
}

void pto_chip_print(const pto_chip *chip, pto_text *text)
{
    pto_text_add(text, "version: %d\nname: \"", FORMAT_VERSION);
    for (const unsigned char *c = (const unsigned char *)chip->name; *c; c++)
        pto_text_add(text, *c < ' ' || strchr("\"\\\x7f", *c) ? "\\x%02x" : "%c", *c);
    pto_text_add(text, "\"\n");
    for (size_t i = 0; pto_chip_params[i].path; i++) {
        const pto_chip_param *param = &pto_chip_params[i];
        int depth;
        const char *key = print_sections(text, param->path, i ? param[-1].path : "", &depth);
        char number[32];
        double value = pto_chip_value(chip, param);
        snprintf(number, sizeof number, "%.15g", value);
        if (strtod(number, NULL) != value)
            snprintf(number, sizeof number, "%.17g", value);
        pto_text_add(text, "%*s%s: %s  # %s%s%s\n", 2 * depth, "", key, number,
                     origin_names[chip->origin[i]], *param->summary ? "; " : "", param->summary);
    }
}
