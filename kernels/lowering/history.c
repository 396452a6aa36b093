/* Accesses are kept in order of arrival, in pages, and pages in groups. Each has a hull. */
#include "kernels/lowering/history.h"

#include <stddef.h>
#include <stdlib.h>
#include <string.h>

enum { PAGE_ACCESSES = 16, GROUP_PAGES = 16, GROUP_ACCESSES = PAGE_ACCESSES * GROUP_PAGES };

struct pto_history_group {
    pto_hull hull;
    uint32_t live_pages, live_accesses[GROUP_PAGES]; /* masks */
    pto_hull page_hull[GROUP_PAGES];
    pto_past_access access[GROUP_PAGES][PAGE_ACCESSES];
};

pto_hull pto_hull_of(const pto_box *box)
{
    pto_hull hull = {box->offset_bytes, box->end_bytes};
    for (int i = 0; i < PTO_MIN(box->rank, 2); i++) {
        int64_t pitch = box->axis[i ? box->rank - 1 : 0].stride_bytes;
        if (pitch == 0)
            continue;
        int64_t begin = box->offset_bytes % pitch, end = begin + box->run_bytes;
        for (int axis = 0; axis < box->rank; axis++)
            end += box->axis[axis].stride_bytes % pitch * (box->axis[axis].count - 1);
        hull.columns[i].pitch_bytes = pitch;
        hull.columns[i].begin_bytes = end <= pitch ? begin : 0;
        hull.columns[i].end_bytes = PTO_MIN(end, pitch);
    }
    return hull;
}

static void enclose(pto_hull *hull, const pto_hull *other)
{
    hull->begin_bytes = PTO_MIN(hull->begin_bytes, other->begin_bytes);
    hull->end_bytes = PTO_MAX(hull->end_bytes, other->end_bytes);
    for (int i = 0; i < 2; i++) {
        if (hull->columns[i].pitch_bytes != other->columns[i].pitch_bytes)
            hull->columns[i].pitch_bytes = 0;
        hull->columns[i].begin_bytes =
            PTO_MIN(hull->columns[i].begin_bytes, other->columns[i].begin_bytes);
        hull->columns[i].end_bytes =
            PTO_MAX(hull->columns[i].end_bytes, other->columns[i].end_bytes);
    }
}

static inline bool may_meet(const pto_hull *a, const pto_hull *b)
{
    if (a->begin_bytes >= b->end_bytes || b->begin_bytes >= a->end_bytes)
        return false;
    for (int i = 0; i < 2; i++)
        if (a->columns[i].pitch_bytes && a->columns[i].pitch_bytes == b->columns[i].pitch_bytes &&
            (a->columns[i].begin_bytes >= b->columns[i].end_bytes ||
             b->columns[i].begin_bytes >= a->columns[i].end_bytes))
            return false;
    return true;
}

bool pto_box_covers(const pto_box *a, const pto_box *b)
{
    if (a->rank == 0)
        return a->offset_bytes <= b->offset_bytes && a->end_bytes >= b->end_bytes;
    return a->offset_bytes == b->offset_bytes && a->run_bytes == b->run_bytes &&
           a->rank == b->rank && !memcmp(a->axis, b->axis, (size_t)a->rank * sizeof a->axis[0]);
}

static void empty_group(pto_history *history, pto_history_group *group)
{
    for (uint32_t pages = group->live_pages; pages; pages &= pages - 1) {
        int page = __builtin_ctz(pages);
        for (uint32_t live = group->live_accesses[page]; live; live &= live - 1)
            history->forgotten_below = PTO_MAX(history->forgotten_below,
                                               group->access[page][__builtin_ctz(live)].end_task);
        group->live_accesses[page] = 0;
    }
    group->live_pages = 0;
}

bool pto_history_add(pto_history *history, const pto_past_access *access)
{
    pto_history_group **slot =
        &history->groups[history->added / GROUP_ACCESSES % PTO_HISTORY_GROUPS];
    if (!*slot) {
        if (!(*slot = malloc(sizeof **slot)))
            return false;
        memset(*slot, 0, offsetof(pto_history_group, page_hull));
    }
    pto_history_group *group = *slot;
    uint32_t number = history->added++ % GROUP_ACCESSES, page = number / PAGE_ACCESSES;
    if (number == 0)
        empty_group(history, group);
    if (!group->live_pages)
        group->hull = access->hull;
    if (!group->live_accesses[page])
        group->page_hull[page] = access->hull;
    enclose(&group->hull, &access->hull);
    enclose(&group->page_hull[page], &access->hull);
    group->live_pages |= PTO_BIT(page);
    group->live_accesses[page] |= PTO_BIT(number % PAGE_ACCESSES);
    group->access[page][number % PAGE_ACCESSES] = *access;
    return true;
}

/* Appends to `tasks`; or if that is NULL, drops what the access covers. */
static bool visit_page(pto_history_group *group, int page, const pto_past_access *access,
                       pto_task_numbers *tasks)
{
    for (uint32_t live = group->live_accesses[page]; live; live &= live - 1) {
        const pto_past_access *old = &group->access[page][__builtin_ctz(live)];
        if (!may_meet(&old->hull, &access->hull))
            continue;
        if (!tasks && pto_box_covers(&access->box, &old->box))
            group->live_accesses[page] &= ~(live & -live);
        if (tasks && pto_boxes_overlap(&access->box, &old->box))
            for (uint64_t task = old->first_task; task < old->end_task; task++)
                if (!PTO_PUSH(*tasks, task))
                    return false;
    }
    if (!group->live_accesses[page])
        group->live_pages &= ~PTO_BIT(page);
    return true;
}

bool pto_history_find(pto_history *history, const pto_past_access *access, pto_task_numbers *tasks)
{
    for (int i = 0; i < PTO_HISTORY_GROUPS && history->groups[i]; i++) {
        pto_history_group *group = history->groups[i];
        if (!may_meet(&group->hull, &access->hull))
            continue;
        for (uint32_t pages = group->live_pages; pages; pages &= pages - 1)
            if (may_meet(&group->page_hull[__builtin_ctz(pages)], &access->hull) &&
                !visit_page(group, __builtin_ctz(pages), access, tasks))
                return false;
    }
    return true;
}

void pto_history_drop_covered(pto_history *history, const pto_past_access *access)
{
    pto_history_find(history, access, NULL);
}

void pto_history_free(pto_history *history)
{
    for (int i = 0; i < PTO_HISTORY_GROUPS; i++)
        free(history->groups[i]);
}
