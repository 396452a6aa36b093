#include "sim/report/summary.h"

#include "sim/report/bottleneck.h"

#include <inttypes.h>
#include <string.h>

enum { MAX_LABELS_SHOWN = 40, MAX_LINES_SHOWN = 3, WIDTH = 88 };

static void add_bytes(pto_text *text, uint64_t bytes)
{
    static const char *const units[] = {"B", "KiB", "MiB", "GiB", "TiB"};
    double size = (double)bytes;
    size_t unit = 0;
    for (; size >= 1024 && unit + 1 < PTO_COUNT_OF(units); unit++)
        size /= 1024;
    pto_text_add(text, " %8.*f %-3s", unit ? 1 : 0, size, units[unit]);
}

static void add_level(pto_text *text, const char *name, uint64_t read_bytes, uint64_t written_bytes)
{
    pto_text_add(text, "  %-7s", name);
    add_bytes(text, read_bytes);
    add_bytes(text, written_bytes);
}

static void add_pipes(pto_text *text, const pto_result *result, pto_core_kind kind)
{
    uint32_t used = 0;
    uint64_t busy[PTO_PIPE_COUNT] = {0};
    for (size_t i = 0; i < result->cores.count; i++) {
        const pto_core_stats *core = &result->cores.items[i];
        for (pto_pipe pipe = 0; core->kind == kind && pipe < PTO_PIPE_COUNT; pipe++)
            busy[pipe] += pto_occupied_cycles(&core->pipe[pipe]);
        used += core->kind == kind && core->tasks > 0;
    }
    if (!used || !result->cycles)
        return;
    pto_text_add(text, "busy      %" PRIu32 " %s core%s:", used, pto_core_kind_names[kind],
                 used == 1 ? "" : "s");
    for (pto_pipe pipe = 0; pipe < PTO_PIPE_COUNT; pipe++)
        if (pto_core_pipes(kind) & PTO_BIT(pipe))
            pto_text_add(text, "  %s %.0f%%", pto_pipe_names[pipe],
                         100.0 * (double)busy[pipe] / used / (double)result->cycles);
    pto_text_add(text, "\n");
}

static void add_traffic(pto_text *text, const pto_traffic *traffic)
{
    const pto_global_traffic *global = &traffic->global;
    pto_text_add(text, "traffic   %8s %16s\n", "read", "written");
    add_level(text, "HBM", global->hbm_read_bytes, global->hbm_written_bytes);
    pto_text_add(text, "\n");
    add_level(text, "L2", global->l2_read_bytes, global->l2_written_bytes);
    if (global->l2_hit_lines + global->l2_miss_lines)
        pto_text_add(text, "   %.0f%% hits",
                     100.0 * (double)global->l2_hit_lines /
                         (double)(global->l2_hit_lines + global->l2_miss_lines));
    pto_text_add(text, "\n");
    for (pto_buffer buffer = 0; buffer < PTO_BUFFER_COUNT; buffer++) {
        if (traffic->read_bytes[buffer] + traffic->written_bytes[buffer] == 0)
            continue;
        add_level(text, pto_buffer_names[buffer], traffic->read_bytes[buffer],
                  traffic->written_bytes[buffer]);
        pto_text_add(text, "\n");
    }
}

static void add_labels(pto_text *text, const pto_chip *chip, const pto_result *result)
{
    if (result->labels.count < 2)
        return;
    pto_text_add(text, "%-26s %10s %10s %8s\n", "operators", "start us", "time us", "tasks");
    for (size_t i = 0; i < PTO_MIN(result->labels.count, MAX_LABELS_SHOWN); i++) {
        const pto_label_stats *label = &result->labels.items[i];
        pto_text_add(text, "  %-24s %10.2f %10.2f %8" PRIu64 "\n", label->label,
                     (double)label->first_cycle / chip->clock_mhz,
                     (double)(label->last_cycle - label->first_cycle) / chip->clock_mhz,
                     label->tasks);
    }
    if (result->labels.count > MAX_LABELS_SHOWN)
        pto_text_add(text, "  and %zu more, in the JSON\n",
                     result->labels.count - MAX_LABELS_SHOWN);
}

static void add_bottleneck(pto_text *text, const pto_chip *chip, const pto_result *result)
{
    pto_bottleneck bottleneck;
    if (!pto_find_bottleneck(chip, result, &bottleneck))
        return;
    text->failed |= bottleneck.out_of_memory;
    for (size_t i = 0; i < PTO_MIN(result->path.line_count, MAX_LINES_SHOWN); i++) {
        const pto_path_line *line = &result->path.lines[i];
        if (100 * line->cycles < result->cycles)
            break;
        pto_text_add(text, "%-9s %3.0f%%  %s:%" PRIu32 " %s\n", i ? "" : "costliest",
                     100.0 * (double)line->cycles / (double)result->cycles, line->file, line->line,
                     pto_ops[line->op].name);
    }
    pto_text_add(text, "\n");
    for (const char *rest = bottleneck.message; *rest;) {
        const char *space = strlen(rest) > WIDTH ? memrchr(rest, ' ', WIDTH + 1) : NULL;
        int length = (int)(space ? (size_t)(space - rest) : strlen(rest));
        pto_text_add(text, "%.*s\n", length, rest);
        rest += length + (space != NULL);
    }
}

void pto_summary(pto_text *text, const char *title, const pto_chip *chip, const pto_result *result)
{
    pto_text_add(text, "%s on %s\n", title, chip->name);
    pto_text_add(text, "time      %.2f us: %" PRIu64 " cycles at %g MHz, and %.2f us to launch\n",
                 result->time_us, result->cycles, chip->clock_mhz, result->launch_us);
    pto_text_add(text, "work      %" PRIu64 " instructions in %" PRIu64 " task%s",
                 result->instructions, result->tasks, result->tasks == 1 ? "" : "s");
    if (result->cube_macs)
        pto_text_add(text, "; %.1f TFLOP/s on the cubes",
                     2e-6 * (double)result->cube_macs / result->time_us);
    pto_text_add(text, "\n");
    for (pto_core_kind kind = 0; kind < PTO_CORE_KIND_COUNT; kind++)
        add_pipes(text, result, kind);
    add_traffic(text, &result->traffic);
    add_labels(text, chip, result);
    pto_text_add(text, "golden    %s\n", pto_golden_names[result->golden]);
    pto_text_add(text, "host      %.3f s", result->host_seconds);
    if (result->simd)
        pto_text_add(text, ", with values on %d thread%s (%s)", result->threads,
                     result->threads == 1 ? "" : "s", result->simd);
    pto_text_add(text, "\n");
    add_bottleneck(text, chip, result);
}

static void add_findings(pto_text *text, const char *severity, const pto_findings *findings)
{
    for (size_t i = 0; i < findings->count; i++) {
        const pto_finding *finding = &findings->items[i];
        pto_text_add(text, "%s: %s: %s", severity, pto_kind_name(finding->kind), finding->message);
        if (finding->count > 1)
            pto_text_add(text, " (%" PRIu64 " times)", finding->count);
        pto_text_add(text, "\n");
    }
}

void pto_summary_findings(pto_text *text, const pto_result *result)
{
    add_findings(text, "warning", &result->warnings);
    add_findings(text, "fault", &result->faults);
}
