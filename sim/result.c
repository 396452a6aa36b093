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
