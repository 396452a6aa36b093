/* The edges of the task graph, found from the bytes that tasks touch. Each tensor remembers its
 * latest accesses; whatever it has forgotten is waited for wholesale. */
#include "kernels/lowering/lowering.h"

#include <stdlib.h>
#include <string.h>

enum { PAGE_ACCESSES = 32, MAX_PAGES = 128, MAX_EDGES = 256 };

typedef struct {
    pto_box box;
    uint64_t first_task, end_task;
} access;

typedef struct {
    int64_t begin_bytes, end_bytes; /* round all its accesses, to skip it quickly */
    uint32_t count, live;           /* `live` is a mask */
    access item[PAGE_ACCESSES];
} page;

typedef struct {
    PTO_ARRAY(page) pages; /* a ring, once full */
    size_t newest;
    uint64_t forgotten_below;
} history;

typedef struct {
    access access;
    uint32_t tensor;
    pto_touch touch;
    bool met_any;
} fresh_access;

struct pto_edges {
    uint64_t next_task, after_all_below, after_reads;
    PTO_ARRAY(uint64_t) after;
    PTO_ARRAY(fresh_access) fresh;
    size_t tensor_count;
    history history[][PTO_TOUCH_COUNT];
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
            free(edges->history[i][touch].pages.items);
    free(edges->after.items);
    free(edges->fresh.items);
    free(edges);
}

static bool covers(const pto_box *a, const pto_box *b)
{
    if (a->rank == 0)
        return a->offset_bytes <= b->offset_bytes && a->end_bytes >= b->end_bytes;
    return a->offset_bytes == b->offset_bytes && a->run_bytes == b->run_bytes &&
           a->rank == b->rank && !memcmp(a->axis, b->axis, (size_t)a->rank * sizeof a->axis[0]);
}

/* Adds edges from the accesses that meet a box, or forgets those that it covers. */
static bool scan(pto_lowering *l, history *past, const pto_box *box, bool forget)
{
    pto_edges *edges = l->edges;
    bool met_any = false;
    for (size_t i = 0; i < past->pages.count; i++) {
        page *p = &past->pages.items[i];
        if (p->begin_bytes >= box->end_bytes || p->end_bytes <= box->offset_bytes)
            continue;
        for (uint32_t live = p->live; live; live &= live - 1) {
            const access *old = &p->item[__builtin_ctz(live)];
            if (old->box.offset_bytes >= box->end_bytes || old->box.end_bytes <= box->offset_bytes)
                continue;
            if (forget) {
                p->live &= covers(box, &old->box) ? ~(live & -live) : ~0U;
            } else if (pto_boxes_overlap(box, &old->box)) {
                met_any = true;
                for (uint64_t task = old->first_task; task < old->end_task; task++)
                    pto_lower_need_memory(l, PTO_PUSH(edges->after, task));
            }
        }
    }
    return met_any;
}

static fresh_access find_edges(pto_lowering *l, const pto_window *window, pto_touch touch)
{
    pto_edges *edges = edges_of(l);
    fresh_access fresh = {
        {.first_task = edges->next_task, .end_task = edges->next_task + 1}, window->tensor, touch};
    if (pto_window_box(window, &l->program->tensors.items[window->tensor], &fresh.access.box,
                       l->error) != PTO_OK)
        pto_lower_try(l, pto_blame(l->error, l->origin));
    for (pto_touch other = 0; other < PTO_TOUCH_COUNT; other++) {
        history *past = &edges->history[window->tensor][other];
        if (other == touch && touch != PTO_TOUCH_WRITE)
            continue;
        fresh.met_any |= scan(l, past, &fresh.access.box, false);
        edges->after_all_below = PTO_MAX(edges->after_all_below, past->forgotten_below);
    }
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
            covers(&same->access.box, &fresh.access.box) &&
            covers(&fresh.access.box, &same->access.box)) {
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

static void remember(pto_lowering *l, history *past, const access *fresh)
{
    if (!past->pages.count || past->pages.items[past->newest].count == PAGE_ACCESSES) {
        if (past->pages.count < MAX_PAGES) {
            pto_lower_need_memory(l, PTO_RESERVE(past->pages, past->pages.count + 1));
            past->newest = past->pages.count++;
            past->pages.items[past->newest].live = 0;
        } else {
            past->newest = (past->newest + 1) % MAX_PAGES;
        }
        page *oldest = &past->pages.items[past->newest];
        for (uint32_t live = oldest->live; live; live &= live - 1)
            past->forgotten_below =
                PTO_MAX(past->forgotten_below, oldest->item[__builtin_ctz(live)].end_task);
        oldest->begin_bytes = INT64_MAX;
        oldest->end_bytes = oldest->count = oldest->live = 0;
    }
    page *p = &past->pages.items[past->newest];
    p->begin_bytes = PTO_MIN(p->begin_bytes, fresh->box.offset_bytes);
    p->end_bytes = PTO_MAX(p->end_bytes, fresh->box.end_bytes);
    p->live |= PTO_BIT(p->count);
    p->item[p->count++] = *fresh;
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
                scan(l, &edges->history[fresh->tensor][touch], &fresh->access.box, true);
    }
    for (size_t i = 0; i < edges->fresh.count; i++) {
        const fresh_access *fresh = &edges->fresh.items[i];
        remember(l, &edges->history[fresh->tensor][fresh->touch], &fresh->access);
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
