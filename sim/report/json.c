#include "sim/report/json.h"

#include "sim/report/bottleneck.h"

#include <jansson.h>
#include <stdlib.h>
#include <string.h>

json_t *pto_json_text(const char *text)
{
    json_t *string = json_string(text);
    char *ascii = string ? NULL : strdup(text);
    for (char *c = ascii; c && *c; c++)
        *c = (char)(*c & 0x80 ? '?' : *c);
    string = ascii ? json_string(ascii) : string;
    free(ascii);
    return string;
}

json_t *pto_json_append(json_t *array, json_t *item)
{
    if (json_array_append_new(array, item) == 0)
        return array;
    json_decref(array);
    return NULL;
}

json_t *pto_json_set(json_t *object, const char *key, json_t *item)
{
    if (json_object_set_new(object, key, item) == 0)
        return object;
    json_decref(object);
    return NULL;
}

static json_t *findings_json(const pto_findings *findings)
{
    json_t *list = json_array();
    for (size_t i = 0; i < findings->count; i++) {
        const pto_finding *finding = &findings->items[i];
        list = pto_json_append(
            list, json_pack("{s:s, s:o, s:I}", "kind", pto_kind_name(finding->kind), "message",
                            pto_json_text(finding->message), "count", (json_int_t)finding->count));
    }
    return list;
}

static json_t *level_json(uint64_t read_bytes, uint64_t written_bytes)
{
    return json_pack("{s:I, s:I}", "read_bytes", (json_int_t)read_bytes, "written_bytes",
                     (json_int_t)written_bytes);
}

static json_t *traffic_json(const pto_traffic *traffic)
{
    const pto_global_traffic *global = &traffic->global;
    json_t *l2 = level_json(global->l2_read_bytes, global->l2_written_bytes);
    l2 = pto_json_set(l2, "hit_lines", json_integer((json_int_t)global->l2_hit_lines));
    l2 = pto_json_set(l2, "miss_lines", json_integer((json_int_t)global->l2_miss_lines));
    json_t *levels =
        json_pack("{s:o, s:o}", "HBM",
                  level_json(global->hbm_read_bytes, global->hbm_written_bytes), "L2", l2);
    for (pto_buffer buffer = 0; buffer < PTO_BUFFER_COUNT; buffer++)
        levels =
            pto_json_set(levels, pto_buffer_names[buffer],
                         level_json(traffic->read_bytes[buffer], traffic->written_bytes[buffer]));
    return levels;
}

/* The counts that are not 0, by name. */
static json_t *counts_json(const char *const *names, const uint64_t *counts, size_t size)
{
    json_t *object = json_object();
    for (size_t i = 0; i < size; i++)
        if (counts[i])
            object = pto_json_set(object, names[i], json_integer((json_int_t)counts[i]));
    return object;
}

static json_t *pipe_json(const pto_pipe_stats *pipe)
{
    return json_pack("{s:I, s:I, s:I, s:o}", "instructions", (json_int_t)pipe->instructions,
                     "busy_cycles", (json_int_t)pipe->busy_cycles, "idle_cycles",
                     (json_int_t)pipe->idle_cycles, "stall_cycles",
                     counts_json(pto_stall_names, pipe->stall_cycles, PTO_STALL_COUNT));
}

static json_t *bottleneck_json(const pto_chip *chip, const pto_result *result)
{
    pto_bottleneck bottleneck;
    if (!pto_find_bottleneck(chip, result, &bottleneck))
        return json_null();
    json_t *lines = bottleneck.out_of_memory ? NULL : json_array();
    for (size_t i = 0; i < result->path.line_count; i++) {
        const pto_path_line *line = &result->path.lines[i];
        lines = pto_json_append(
            lines, json_pack("{s:o, s:I, s:s, s:I}", "file", pto_json_text(line->file), "line",
                             (json_int_t)line->line, "op", pto_ops[line->op].name, "cycles",
                             (json_int_t)line->cycles));
    }
    return json_pack("{s:s, s:s, s:s, s:o, s:o}", "kind", bottleneck.kind, "limit",
                     bottleneck.limit, "message", bottleneck.message, "path_cycles",
                     counts_json(pto_share_names, bottleneck.cycles, PTO_SHARE_COUNT), "lines",
                     lines);
}

static json_t *core_json(const pto_core_stats *core)
{
    json_t *pipes = json_object();
    for (pto_pipe pipe = 0; pipe < PTO_PIPE_COUNT; pipe++)
        if (pto_core_pipes(core->kind) & PTO_BIT(pipe))
            pipes = pto_json_set(pipes, pto_pipe_names[pipe], pipe_json(&core->pipe[pipe]));
    return json_pack("{s:s, s:i, s:I, s:I, s:o}", "kind", pto_core_kind_names[core->kind], "index",
                     (int)core->index, "tasks", (json_int_t)core->tasks, "active_cycles",
                     (json_int_t)core->active_cycles, "pipes", pipes);
}

static json_t *label_json(const pto_label_stats *label)
{
    return json_pack("{s:o, s:I, s:I, s:I, s:I}", "name", pto_json_text(label->label), "tasks",
                     (json_int_t)label->tasks, "first_cycle", (json_int_t)label->first_cycle,
                     "last_cycle", (json_int_t)label->last_cycle, "core_cycles",
                     (json_int_t)label->core_cycles);
}

json_t *pto_result_object(const char *title, const pto_chip *chip, const pto_result *result)
{
    json_t *cores = json_array(), *operators = json_array();
    for (size_t i = 0; i < result->cores.count; i++)
        if (result->cores.items[i].tasks)
            cores = pto_json_append(cores, core_json(&result->cores.items[i]));
    for (size_t i = 0; i < result->labels.count; i++)
        operators = pto_json_append(operators, label_json(&result->labels.items[i]));
    json_t *root = json_pack("{s:o, s:o, s:f}", "program", pto_json_text(title), "chip",
                             pto_json_text(chip->name), "clock_mhz", chip->clock_mhz);
    root = pto_json_set(root, "cycles", json_integer((json_int_t)result->cycles));
    root = pto_json_set(root, "time_us", json_real(result->time_us));
    root = pto_json_set(root, "launch_us", json_real(result->launch_us));
    root = pto_json_set(root, "instructions", json_integer((json_int_t)result->instructions));
    root = pto_json_set(root, "tasks", json_integer((json_int_t)result->tasks));
    root = pto_json_set(root, "cube_macs", json_integer((json_int_t)result->cube_macs));
    root = pto_json_set(root, "vector_elements", json_integer((json_int_t)result->vector_elements));
    root = pto_json_set(root, "golden", json_string(pto_golden_names[result->golden]));
    root = pto_json_set(root, "faults", findings_json(&result->faults));
    root = pto_json_set(root, "warnings", findings_json(&result->warnings));
    root = pto_json_set(root, "host_seconds", json_real(result->host_seconds));
    root = pto_json_set(root, "threads", json_integer(result->threads));
    root = pto_json_set(root, "simd", result->simd ? json_string(result->simd) : json_null());
    root = pto_json_set(root, "bottleneck", bottleneck_json(chip, result));
    root = pto_json_set(root, "traffic", traffic_json(&result->traffic));
    root = pto_json_set(root, "operators", operators);
    root = pto_json_set(root, "cores", cores);
    return root;
}

static int add_dumped(const char *bytes, size_t count, void *text)
{
    pto_text_add_bytes(text, bytes, count);
    return 0;
}

/* Takes the value. json_dumps overlooks an allocation that fails inside a key. */
static char *dump(json_t *value, size_t flags)
{
    pto_text text = {0};
    if (json_dump_callback(value, add_dumped, &text, JSON_REAL_PRECISION(12) | flags) != 0 ||
        text.failed)
        pto_text_free(&text);
    json_decref(value);
    return text.chars.items;
}

char *pto_json_inline(json_t *value)
{
    char *json = dump(value, JSON_COMPACT | JSON_ENCODE_ANY);
    pto_text safe = {.failed = !json};
    for (const char *rest = json; rest && *rest;) {
        size_t plain = strcspn(rest, "<");
        pto_text_add_bytes(&safe, rest, plain);
        pto_text_add(&safe, "%s", rest[plain] ? "\\u003c" : "");
        rest += plain + (rest[plain] != '\0');
    }
    free(json);
    if (safe.failed)
        pto_text_free(&safe);
    return safe.chars.items;
}

char *pto_result_json(const char *title, const pto_chip *chip, const pto_result *result)
{
    return dump(pto_result_object(title, chip, result), 0);
}
