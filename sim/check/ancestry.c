#include "sim/check/ancestry.h"

#include <stdlib.h>
#include <string.h>

static pto_lineage lineage_of(const pto_ancestry *ancestry, uint32_t task)
{
    if (task / PTO_ANCESTRY_PAGE_TASKS >= ancestry->pages.count)
        return (pto_lineage){0};
    const pto_lineage_page *page = &ancestry->pages.items[task / PTO_ANCESTRY_PAGE_TASKS];
    return page->each ? page->each[task % PTO_ANCESTRY_PAGE_TASKS] : page->common;
}

static bool set_lineage(pto_ancestry *ancestry, uint32_t task, pto_lineage lineage)
{
    while (ancestry->pages.count <= task / PTO_ANCESTRY_PAGE_TASKS)
        if (!PTO_PUSH(ancestry->pages, (pto_lineage_page){0}))
            return false;
    pto_lineage_page *page = &ancestry->pages.items[task / PTO_ANCESTRY_PAGE_TASKS];
    if (!page->begun)
        *page = (pto_lineage_page){true, lineage, NULL};
    if (!page->each) {
        if (page->common.floor == lineage.floor && page->common.edges == lineage.edges)
            return true;
        page->each = malloc(PTO_ANCESTRY_PAGE_TASKS * sizeof *page->each);
        if (!page->each)
            return false;
        for (int i = 0; i < PTO_ANCESTRY_PAGE_TASKS; i++)
            page->each[i] = page->common;
    }
    page->each[task % PTO_ANCESTRY_PAGE_TASKS] = lineage;
    return true;
}

static int by_number(const void *a, const void *b)
{
    uint32_t left = *(const uint32_t *)a, right = *(const uint32_t *)b;
    return (left > right) - (left < right);
}

/* Stores a list of edges, or shares the last one if it is the same. 0 when memory runs out. */
static uint32_t keep_edges(pto_ancestry *ancestry, const uint32_t *after, uint32_t count)
{
    uint32_t last = ancestry->last_edges;
    if (last && ancestry->edges.items[last] == count &&
        memcmp(&ancestry->edges.items[last + 1], after, count * sizeof *after) == 0)
        return last;
    size_t at = PTO_MAX(ancestry->edges.count, 1), end = at + 1 + count;
    if (end > UINT32_MAX || !PTO_RESERVE(ancestry->edges, end)) {
        ancestry->out_of_memory = true;
        return 0;
    }
    ancestry->edges.items[at] = count;
    memcpy(&ancestry->edges.items[at + 1], after, count * sizeof *after);
    ancestry->edges.count = end;
    return ancestry->last_edges = (uint32_t)at;
}

void pto_ancestry_add(pto_ancestry *ancestry, uint32_t first, uint32_t count, uint32_t floor,
                      pto_task_numbers *after)
{
    if (after->count > 1)
        qsort(after->items, after->count, sizeof *after->items, by_number);
    for (size_t i = 0; i < after->count; i++)
        floor = PTO_MAX(floor, lineage_of(ancestry, after->items[i]).floor);
    uint32_t kept = 0;
    for (size_t i = 0; i < after->count; i++) {
        uint32_t task = after->items[i];
        if (task == floor)
            floor++;
        else if (task > floor && (kept == 0 || after->items[kept - 1] != task))
            after->items[kept++] = task;
    }
    pto_lineage lineage = {floor, kept ? keep_edges(ancestry, after->items, kept) : 0};
    for (uint32_t i = 0; i < count; i++)
        ancestry->out_of_memory |= !set_lineage(ancestry, first + i, lineage);
}

uint32_t pto_ancestry_floor(const pto_ancestry *ancestry, uint32_t task)
{
    return lineage_of(ancestry, task).floor;
}

static bool push_frontier(pto_task_numbers *heap, uint32_t task)
{
    if (!PTO_RESERVE(*heap, heap->count + 1))
        return false;
    size_t at = heap->count++;
    for (; at > 0 && heap->items[(at - 1) / 2] < task; at = (at - 1) / 2)
        heap->items[at] = heap->items[(at - 1) / 2];
    heap->items[at] = task;
    return true;
}

static uint32_t pop_highest(pto_task_numbers *heap)
{
    uint32_t highest = heap->items[0], moved = heap->items[--heap->count];
    size_t at = 0;
    for (size_t child = 1; child < heap->count; at = child, child = 2 * at + 1) {
        child += child + 1 < heap->count && heap->items[child + 1] > heap->items[child];
        if (heap->items[child] <= moved)
            break;
        heap->items[at] = heap->items[child];
    }
    heap->items[at] = moved;
    return highest;
}

static size_t memo_slot(uint32_t task, uint32_t earlier)
{
    return pto_mix64((uint64_t)task << 32 | earlier) % PTO_ANCESTRY_MEMOS;
}

/* Walks back from the highest number down, so a task that is reached twice comes up twice in a row
 * and needs no mark. */
static bool search(pto_ancestry *ancestry, uint32_t task, uint32_t earlier)
{
    pto_task_numbers *frontier = &ancestry->frontier;
    frontier->count = 0;
    for (;;) {
        size_t slot = memo_slot(task, earlier);
        uint32_t at = lineage_of(ancestry, task).edges;
        if (ancestry->memo[slot].task == task && ancestry->memo[slot].earlier == earlier) {
            if (ancestry->memo[slot].follows)
                return true;
        } else if (at) {
            const uint32_t *after = &ancestry->edges.items[at + 1];
            uint32_t count = ancestry->edges.items[at];
            if (bsearch(&earlier, after, count, sizeof *after, by_number))
                return true;
            while (count > 0 && after[--count] > earlier)
                ancestry->out_of_memory |= !push_frontier(frontier, after[count]);
        }
        for (uint32_t visited = task; task == visited; task = pop_highest(frontier))
            if (frontier->count == 0)
                return false;
    }
}

bool pto_ancestry_follows(pto_ancestry *ancestry, uint32_t task, uint32_t earlier)
{
    if (earlier >= task)
        return false;
    if (earlier < lineage_of(ancestry, task).floor)
        return true;
    bool follows = search(ancestry, task, earlier);
    size_t slot = memo_slot(task, earlier);
    ancestry->memo[slot].task = task;
    ancestry->memo[slot].earlier = earlier;
    ancestry->memo[slot].follows = follows;
    return follows;
}

void pto_ancestry_free(pto_ancestry *ancestry)
{
    for (size_t i = 0; i < ancestry->pages.count; i++)
        free(ancestry->pages.items[i].each);
    free(ancestry->pages.items);
    free(ancestry->edges.items);
    free(ancestry->frontier.items);
}
