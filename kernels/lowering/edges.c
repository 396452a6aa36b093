/* The edges of the task graph, found from the bytes that tasks touch. Each tensor remembers its
 * latest accesses; whatever it has forgotten is waited for wholesale. */
#include "kernels/lowering/history.h"
#include "kernels/lowering/lowering.h"

#include <stdlib.h>

enum { MAX_EDGES = 256 };

typedef struct {
    pto_past_access access;
    uint32_t tensor;
    pto_touch touch;
    bool met_any;
} fresh_access;

struct pto_edges {
    uint64_t next_task, after_all_below, after_reads;
    pto_task_numbers after;
    PTO_ARRAY(fresh_access) fresh;
    size_t tensor_count;
    pto_history history[][PTO_TOUCH_COUNT];
};

static pto_edges *edges_of(pto_lowering *l)
{
    if (!l->edges) {
        size_t count = l->program->tensors.count;
        l->edges = calloc(1, sizeof *l->edges + count * sizeof l->edges->history[0]);
        pto_lower_need_memory(l, l->edges);
        l->edges->tensor_count = count;
    }
    return l->edges;
}

void pto_edges_free(pto_edges *edges)
{
    if (!edges)
        return;
    for (size_t i = 0; i < edges->tensor_count; i++)
        for (int touch = 0; touch < PTO_TOUCH_COUNT; touch++)
            pto_history_free(&edges->history[i][touch]);
    free(edges->after.items);
    free(edges->fresh.items);
    free(edges);
}

static fresh_access find_edges(pto_lowering *l, const pto_window *window, pto_touch touch)
{
    pto_edges *edges = edges_of(l);
    fresh_access fresh = {
        {.first_task = edges->next_task, .end_task = edges->next_task + 1}, window->tensor, touch};
    if (pto_window_box(window, &l->program->tensors.items[window->tensor], &fresh.access.box,
                       l->error) != PTO_OK)
        pto_lower_try(l, pto_blame(l->error, l->origin));
    fresh.access.hull = pto_hull_of(&fresh.access.box);
    size_t edges_before = edges->after.count;
    for (pto_touch other = 0; other < PTO_TOUCH_COUNT; other++) {
        pto_history *past = &edges->history[window->tensor][other];
        if (other == touch && touch != PTO_TOUCH_WRITE)
            continue;
        pto_lower_need_memory(l, pto_history_find(past, &fresh.access, &edges->after));
        edges->after_all_below = PTO_MAX(edges->after_all_below, past->forgotten_below);
    }
    fresh.met_any = edges->after.count > edges_before;
    return fresh;
}

void pto_edges_touch(pto_lowering *l, const pto_window *window, pto_touch touch)
{
    if (l->program->tensors.items[window->tensor].role == PTO_INPUT)
        return;
    fresh_access fresh = find_edges(l, window, touch);
    pto_edges *edges = l->edges;
    /* Consecutive tasks that touch the same bytes share an entry. */
    size_t count = edges->fresh.count;
    for (size_t i = count; i > 0 && i + PTO_MAX_OPERANDS + PTO_MAX_RESULTS > count; i--) {
        fresh_access *same = &edges->fresh.items[i - 1];
        if (same->tensor == fresh.tensor && same->touch == touch &&
            same->access.end_task >= edges->next_task &&
            pto_box_covers(&same->access.box, &fresh.access.box) &&
            pto_box_covers(&fresh.access.box, &same->access.box)) {
            same->access.end_task = fresh.access.end_task;
            return;
        }
    }
    pto_lower_need_memory(l, PTO_PUSH(edges->fresh, fresh));
}

static int by_number(const void *a, const void *b)
{
    uint64_t x = *(const uint64_t *)a, y = *(const uint64_t *)b;
    return (x > y) - (x < y);
}

void pto_edges_submit(pto_lowering *l, pto_task_kind kind, const pto_origin *origin,
                      const void *payload, size_t payload_bytes)
{
    pto_edges *edges = edges_of(l);
    uint64_t *after = edges->after.items;
    pto_task task = {.kind = kind,
                     .after_all_below = PTO_MAX(edges->after_all_below, edges->after_reads),
                     .after = after,
                     .label = origin->label ? origin->label : origin->operator_name,
                     .payload = payload,
                     .payload_bytes = payload_bytes};
    if (edges->after.count > 1)
        qsort(after, edges->after.count, sizeof *after, by_number);
    for (size_t i = 0; i < edges->after.count; i++)
        if (after[i] >= task.after_all_below &&
            (!task.after_count || after[i] != after[task.after_count - 1]))
            after[task.after_count++] = after[i];
    if (task.after_count > MAX_EDGES) {
        task.after_all_below = after[task.after_count - 1] + 1;
        task.after_count = 0;
    }
    edges->after.count = edges->after_all_below = 0;
    edges->next_task++;
    pto_lower_try(l, l->sink->submit(l->sink, &task, l->error));
}

void pto_edges_commit(pto_lowering *l)
{
    pto_edges *edges = l->edges;
    if (!edges)
        return;
    /* Whoever would wait for an access that a write covers waits for the write instead. */
    for (size_t i = 0; i < edges->fresh.count; i++) {
        const fresh_access *fresh = &edges->fresh.items[i];
        if (fresh->touch == PTO_TOUCH_WRITE && fresh->met_any)
            for (int touch = 0; touch < PTO_TOUCH_COUNT; touch++)
                pto_history_drop_covered(&edges->history[fresh->tensor][touch], &fresh->access);
    }
    for (size_t i = 0; i < edges->fresh.count; i++) {
        const fresh_access *fresh = &edges->fresh.items[i];
        pto_lower_need_memory(
            l, pto_history_add(&edges->history[fresh->tensor][fresh->touch], &fresh->access));
    }
    edges->fresh.count = 0;
}

uint64_t pto_edges_read(pto_lowering *l, const pto_window *element)
{
    find_edges(l, element, PTO_TOUCH_READ);
    pto_edges *edges = l->edges;
    edges->after_reads = PTO_MAX(edges->after_reads, edges->after_all_below);
    for (; edges->after.count > 0; edges->after.count--)
        edges->after_reads =
            PTO_MAX(edges->after_reads, edges->after.items[edges->after.count - 1] + 1);
    uint64_t bits = 0;
    pto_lower_try(l, l->sink->read(l->sink, element->tensor, element->offset_bytes, element->dtype,
                                   &bits, l->error));
    return bits;
}
