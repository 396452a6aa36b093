#include "sim/result.h"

#include <stdlib.h>
#include <string.h>

const char *const pto_golden_names[] = {"skipped", "pass", "fail"};

#define BY_PIPE(prefix) \
    prefix "S", prefix "V", prefix "M", prefix "MTE1", prefix "MTE2", prefix "MTE3", prefix "FIX"

const char *const pto_stall_names[PTO_STALL_COUNT] = {
    BY_PIPE("flag_"), BY_PIPE("queue_"), "unit_flag", "barrier", "cross_flag",
    "dispatch",       "task_start",      "l2",        "hbm",     "bank_conflict"};

static int by_position(const void *left, const void *right)
{
    const pto_path_line *a = left, *b = right;
    if (a->line != b->line)
        return a->line < b->line ? -1 : 1;
    return a->op != b->op ? (int)a->op - (int)b->op : strcmp(a->file, b->file);
}

static int by_cost(const void *left, const void *right)
{
    const pto_path_line *a = left, *b = right;
    return a->cycles == b->cycles ? by_position(a, b) : a->cycles > b->cycles ? -1 : 1;
}

static void free_lines(pto_critical_path *path)
{
    while (path->line_count)
        free((char *)path->lines[--path->line_count].file);
}

bool pto_critical_path_add_lines(pto_critical_path *path, const pto_path_line *lines, size_t count)
{
    size_t total = path->line_count + count, distinct = 0;
    pto_path_line *all = malloc((total + 1) * sizeof *all);
    if (!all)
        return false;
    for (size_t i = 0; i < total; i++)
        all[i] = i < count ? lines[i] : path->lines[i - count];
    qsort(all, total, sizeof *all, by_position);
    for (size_t i = 0; i < total; i++) {
        if (distinct && by_position(&all[distinct - 1], &all[i]) == 0)
            all[distinct - 1].cycles += all[i].cycles;
        else
            all[distinct++] = all[i];
    }
    qsort(all, distinct, sizeof *all, by_cost);
    size_t wanted = PTO_MIN(distinct, PTO_MAX_PATH_LINES), copied = 0;
    while (copied < wanted && (all[copied].file = strdup(all[copied].file)))
        copied++;
    free_lines(path);
    memcpy(path->lines, all, copied * sizeof *all);
    path->line_count = copied;
    free(all);
    return copied == wanted;
}

bool pto_findings_add(pto_findings *findings, pto_kind kind, const char *message)
{
    char *copy = strdup(message);
    if (copy && PTO_PUSH(*findings, (pto_finding){kind, copy, 1}))
        return true;
    free(copy);
    return false;
}

static void add_counts(uint64_t *totals, const uint64_t *counts, size_t size)
{
    for (size_t i = 0; i < size; i++)
        totals[i] += counts[i];
}

/* For a struct or array that holds nothing but uint64_t. */
#define ADD_COUNTS(total, more) \
    add_counts((uint64_t *)&(total), (const uint64_t *)&(more), sizeof(total) / (sizeof(uint64_t)))

static bool add_findings(pto_findings *total, const pto_findings *more)
{
    for (size_t i = 0; i < more->count; i++) {
        if (!pto_findings_add(total, more->items[i].kind, more->items[i].message))
            return false;
        total->items[total->count - 1].count = more->items[i].count;
    }
    return true;
}

static bool add_labels(pto_result *total, const pto_result *launch, uint64_t start_cycle)
{
    for (size_t i = 0; i < launch->labels.count; i++) {
        pto_label_stats label = launch->labels.items[i];
        label.first_cycle += start_cycle;
        label.last_cycle += start_cycle;
        if (!(label.label = strdup(label.label)) || !PTO_PUSH(total->labels, label)) {
            free(label.label);
            return false;
        }
    }
    return true;
}

bool pto_result_add(pto_result *total, const pto_result *launch, uint64_t start_cycle)
{
    for (size_t i = 0; i < launch->cores.count; i++) {
        const pto_core_stats *core = &launch->cores.items[i];
        if (i == total->cores.count &&
            !PTO_PUSH(total->cores, (pto_core_stats){core->kind, core->index}))
            return false;
        total->cores.items[i].tasks += core->tasks;
        total->cores.items[i].active_cycles += core->active_cycles;
        ADD_COUNTS(total->cores.items[i].pipe, core->pipe);
    }
    total->cycles += launch->cycles;
    total->launch_us += launch->launch_us;
    total->time_us += launch->time_us;
    total->instructions += launch->instructions;
    total->tasks += launch->tasks;
    total->cube_macs += launch->cube_macs;
    total->vector_elements += launch->vector_elements;
    total->host_seconds += launch->host_seconds;
    total->golden = PTO_MAX(total->golden, launch->golden);
    ADD_COUNTS(total->traffic, launch->traffic);
    ADD_COUNTS(total->path.cycles, launch->path.cycles);
    return pto_critical_path_add_lines(&total->path, launch->path.lines, launch->path.line_count) &&
           add_labels(total, launch, start_cycle) &&
           add_findings(&total->faults, &launch->faults) &&
           add_findings(&total->warnings, &launch->warnings);
}

void pto_findings_free(pto_findings *findings)
{
    for (size_t i = 0; i < findings->count; i++)
        free(findings->items[i].message);
    free(findings->items);
}

void pto_result_free(pto_result *result)
{
    pto_findings_free(&result->faults);
    pto_findings_free(&result->warnings);
    for (size_t i = 0; i < result->labels.count; i++)
        free(result->labels.items[i].label);
    free(result->labels.items);
    free(result->cores.items);
    free_lines(&result->path);
    *result = (pto_result){0};
}
