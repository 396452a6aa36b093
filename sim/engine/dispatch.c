/* Hands ready tasks to cores: gangs first, then pinned tasks, then mixed, cube and vector ones,
 * each in the order that they became ready and to the lowest-numbered cores that are free. */
#include "sim/engine/state.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

static uint32_t places_for(const pto_timing *timing, pto_task_kind kind)
{
    return kind == PTO_TASK_VECTOR ? timing->limits.vector_cores : timing->limits.cube_cores;
}

/* A place is a vector core for a vector task, and otherwise a cube core. */
static uint32_t core_of(const pto_timing *timing, pto_task_kind kind, uint32_t place, int lane)
{
    if (kind == PTO_TASK_VECTOR)
        return timing->limits.cube_cores + place;
    return lane == 0
               ? place
               : timing->limits.cube_cores + place * PTO_VECTORS_PER_CUBE + (uint32_t)lane - 1;
}

static bool is_free(const pto_timing *timing, pto_task_kind kind, uint32_t place)
{
    for (int lane = 0; lane < pto_task_lanes(kind); lane++)
        if (timing->busy[core_of(timing, kind, place, lane)])
            return false;
    return true;
}

static void set_busy(pto_timing *timing, pto_task_kind kind, uint32_t place, bool busy)
{
    for (int lane = 0; lane < pto_task_lanes(kind); lane++) {
        timing->busy[core_of(timing, kind, place, lane)] = busy;
        timing->idle_cores[pto_lane_core(kind, lane)] += busy ? -1U : 1;
    }
}

/* Claims a place for a task: its pin, unless `anywhere`. */
static bool claim(pto_timing *timing, const pto_task *task, bool anywhere, uint32_t *place)
{
    uint32_t places = places_for(timing, task->kind);
    bool pinned = task->pinned && !anywhere;
    for (*place = pinned ? task->core % places : 0; *place < places; ++*place) {
        if (is_free(timing, task->kind, *place)) {
            set_busy(timing, task->kind, *place, true);
            return true;
        }
        if (pinned)
            break;
    }
    return false;
}

static pto_status begin_lane(pto_timing *timing, pto_gang *gang, const pto_task *first,
                             uint32_t member, uint64_t cycle)
{
    uint32_t number = gang->core[member], lanes = (uint32_t)pto_task_lanes(gang->kind);
    pto_core *core = timing->cores[number];
    core->gang = gang;
    gang->running++;
    core->member = member;
    core->place.task = pto_task_window_get(timing->tasks, first->number + member / lanes);
    core->place.lane = (int)(member % lanes);
    core->place.gang_first = first->number;
    core->place.gang_tasks = first->gang;
    core->phase = PTO_CORE_STARTING;
    core->task_start_cycle = cycle;
    core->stats->tasks++;
    pto_account_lane_start(timing, core);
    for (int id = 0; core->cross_used && id < PTO_MAX_CROSS_IDS; id++)
        core->cross[id].given = core->cross[id].taken = 0;
    core->cross_used = false;
    PTO_NOTIFY(timing, lane_started, &core->place, cycle);
    return pto_schedule(timing, cycle, core, PTO_EVENT_START, 0);
}

static pto_status begin_gang(pto_timing *timing, const pto_task *first, const uint32_t *places)
{
    uint32_t lanes = (uint32_t)pto_task_lanes(first->kind), members = first->gang * lanes;
    for (uint32_t member = 0; member < members; member++) {
        uint32_t number =
            core_of(timing, first->kind, places[member / lanes], (int)(member % lanes));
        if (!timing->cores[number] && !(timing->cores[number] = pto_core_create(timing, number)))
            return pto_out_of_memory(timing->error);
    }
    pto_gang *gang = malloc(sizeof *gang + members * sizeof(uint32_t));
    if (!gang)
        return pto_out_of_memory(timing->error);
    *gang = (pto_gang){first->kind, members};
    for (uint32_t member = 0; member < members; member++)
        gang->core[member] =
            core_of(timing, first->kind, places[member / lanes], (int)(member % lanes));
    /* The launch itself brings the first tasks to their cores. */
    uint64_t cycle =
        timing->now +
        (timing->launched ? pto_ns_to_cycles(timing->chip, timing->chip->launch.dispatch_ns) : 0);
    timing->result->tasks += first->gang;
    for (uint32_t member = 0; member < members; member++)
        PTO_TRY(begin_lane(timing, gang, first, member, cycle));
    return PTO_OK;
}

/* A member of a gang whose pin another member has taken goes to any free core. */
static bool claim_gang(pto_timing *timing, const pto_task *first, uint32_t *places)
{
    for (uint32_t i = 0; i < first->gang; i++) {
        const pto_task *task = pto_task_window_get(timing->tasks, first->number + i);
        bool clash = false;
        for (uint32_t j = 0; j < i && task->pinned; j++)
            clash |= places[j] == task->core % places_for(timing, task->kind);
        if (!claim(timing, task, clash, &places[i])) {
            while (i > 0)
                set_busy(timing, first->kind, places[--i], false);
            return false;
        }
    }
    return true;
}

/* Starts gangs from the front of a list for as long as they find cores. */
static pto_status serve(pto_timing *timing, pto_ready_list *list)
{
    uint32_t places[PTO_MAX_GANG];
    while (list->count) {
        const pto_task *first = pto_task_window_get(timing->tasks, list->first);
        if (timing->idle_cores[pto_lane_core(first->kind, 0)] < first->gang ||
            !claim_gang(timing, first, places))
            break;
        list->first = timing->next_ready[list->first % PTO_TASK_WINDOW];
        list->count--;
        timing->pinned_count -= first->gang == 1 && first->pinned;
        PTO_TRY(begin_gang(timing, first, places));
    }
    return PTO_OK;
}

static pto_status add_ready(pto_timing *timing, const pto_task *first)
{
    uint32_t places = places_for(timing, first->kind);
    if (first->gang > places)
        return pto_fail(timing->error, PTO_BAD_INPUT,
                        "tasks %" PRIu64 " to %" PRIu64 " must run together, which needs %" PRIu32
                        " %s cores; chip %s has %" PRIu32,
                        first->number, first->number + first->gang - 1, first->gang,
                        pto_core_kind_names[pto_lane_core(first->kind, 0)], timing->chip->name,
                        places);
    pto_ready_list *list = first->gang > 1 ? &timing->gangs : &timing->unpinned[first->kind];
    if (first->gang == 1 && first->pinned) {
        list = &timing->pinned[core_of(timing, first->kind, first->core % places, 0)];
        timing->pinned_count++;
    }
    if (list->count++)
        timing->next_ready[list->last % PTO_TASK_WINDOW] = first->number;
    else
        list->first = first->number;
    list->last = first->number;
    return PTO_OK;
}

pto_status pto_dispatch(pto_timing *timing)
{
    for (const pto_task *first;;) {
        PTO_TRY(pto_task_window_next(timing->tasks, &first, timing->error));
        if (!first)
            break;
        PTO_TRY(add_ready(timing, first));
    }
    PTO_TRY(serve(timing, &timing->gangs));
    for (uint32_t core = 0; core < timing->core_count && timing->pinned_count; core++)
        if (!timing->busy[core] && timing->pinned[core].count)
            PTO_TRY(serve(timing, &timing->pinned[core]));
    PTO_TRY(serve(timing, &timing->unpinned[PTO_TASK_MIXED]));
    PTO_TRY(serve(timing, &timing->unpinned[PTO_TASK_CUBE]));
    return serve(timing, &timing->unpinned[PTO_TASK_VECTOR]);
}

void pto_leave_gang(pto_core *core)
{
    if (core->gang && --core->gang->running == 0) {
        free(core->gang->pending);
        free(core->gang);
    }
    core->gang = NULL;
}

static pto_status count_label(pto_timing *timing, const pto_core *core)
{
    const char *label = core->place.task->label;
    pto_result *result = timing->result;
    size_t at = result->labels.count;
    while (at > 0 && strcmp(result->labels.items[at - 1].label, label) != 0)
        at--;
    if (at == 0) {
        char *copy = strdup(label);
        if (!copy || !PTO_PUSH(result->labels,
                               (pto_label_stats){copy, .first_cycle = core->task_start_cycle})) {
            free(copy);
            return pto_out_of_memory(timing->error);
        }
        at = result->labels.count;
    }
    pto_label_stats *stats = &result->labels.items[at - 1];
    stats->tasks += core->place.lane == 0;
    stats->first_cycle = PTO_MIN(stats->first_cycle, core->task_start_cycle);
    stats->last_cycle = timing->now;
    stats->core_cycles += timing->now - core->task_start_cycle;
    return PTO_OK;
}

/* A task keeps all its cores until its last lane is done. */
pto_status pto_lane_finish(pto_timing *timing, pto_core *core)
{
    core->phase = PTO_CORE_FINISHED;
    pto_account_lane_end(timing, core);
    core->stats->active_cycles += timing->now - core->task_start_cycle;
    if (core->place.task->label)
        PTO_TRY(count_label(timing, core));
    PTO_NOTIFY(timing, lane_finished, &core->place, timing->now);
    const pto_task *task = core->place.task;
    pto_core *lanes[PTO_MAX_LANES];
    for (int lane = 0; lane < pto_task_lanes(task->kind); lane++) {
        lanes[lane] =
            timing->cores[core->gang
                              ->core[core->member - (uint32_t)core->place.lane + (uint32_t)lane]];
        if (lanes[lane]->phase != PTO_CORE_FINISHED)
            return PTO_OK;
    }
    set_busy(timing, task->kind, lanes[0]->place.index, false);
    for (int lane = 0; lane < pto_task_lanes(task->kind); lane++) {
        lanes[lane]->phase = PTO_CORE_IDLE;
        pto_leave_gang(lanes[lane]);
    }
    return pto_task_window_finish(timing->tasks, task->number) ? pto_dispatch(timing)
                                                               : pto_out_of_memory(timing->error);
}
