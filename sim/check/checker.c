/* The checker as an observer: the lives of lanes and gangs. */
#include "sim/check/state.h"

#include <inttypes.h>
#include <stdlib.h>

pto_whereabouts pto_whereabouts_of(const pto_checker *checker, uint64_t task, uint32_t lane)
{
    if (checker->tasks_begun - task > PTO_REMEMBERED_TASKS)
        return (pto_whereabouts){task, PTO_CORE_FORGOTTEN};
    uint32_t index = checker->placed[task % PTO_REMEMBERED_TASKS].index;
    return (pto_whereabouts){
        task, lane ? index * PTO_VECTORS_PER_CUBE + lane - 1 : index,
        pto_lane_core(checker->placed[task % PTO_REMEMBERED_TASKS].kind, (int)lane)};
}

pto_whereabouts pto_member_whereabouts(const pto_checker *checker, const pto_checked_gang *gang,
                                       uint32_t member)
{
    return pto_whereabouts_of(checker, gang->first + member / gang->lanes, member % gang->lanes);
}

static pto_status health(const pto_checker *checker, pto_error *error)
{
    return checker->out_of_memory || checker->pool.out_of_memory || checker->ancestry.out_of_memory
               ? pto_out_of_memory(error)
               : PTO_OK;
}

static void note_task(pto_checker *checker, pto_checked_gang *gang, const pto_place_info *place)
{
    const pto_task *task = place->task;
    if (!gang->tasks) {
        gang->first = place->gang_first;
        gang->tasks = place->gang_tasks;
        gang->kind = task->kind;
        gang->lanes = (uint32_t)pto_task_lanes(task->kind);
        gang->unfinished = gang->tasks * gang->lanes;
        gang->after_all_below = gang->after.count = 0;
        gang->book.ledger = (pto_ledger){(uint32_t)(gang - checker->gangs) + 1, .in_order = true};
    }
    gang->after_all_below = PTO_MAX(gang->after_all_below, task->after_all_below);
    for (uint32_t i = 0; i < task->after_count; i++)
        checker->out_of_memory |= !PTO_PUSH(gang->after, (uint32_t)task->after[i]);
    checker->placed[task->number % PTO_REMEMBERED_TASKS].index = (uint16_t)place->index;
    checker->placed[task->number % PTO_REMEMBERED_TASKS].kind = task->kind;
}

static pto_status lane_started(pto_observer *self, const pto_place_info *place, uint64_t cycle,
                               pto_error *error)
{
    (void)cycle;
    pto_checker *checker = (pto_checker *)self;
    uint64_t task = place->task->number;
    if (task >= UINT32_MAX)
        return pto_fail(error, PTO_BAD_INPUT, "the checker follows at most %" PRIu32 " tasks",
                        UINT32_MAX);
    pto_checked_lane *lane = checker->lanes[place->core];
    if (!lane) {
        if (!(lane = checker->lanes[place->core] = calloc(1, sizeof *lane)))
            return pto_out_of_memory(error);
        lane->core = place->core;
        lane->undefined.tensors = checker->tensors;
        lane->undefined.written = checker->written;
        lane->undefined.warnings = &checker->warnings;
    }
    for (; checker->tasks_begun <= task; checker->tasks_begun++)
        if (checker->tasks_begun < PTO_GANG_SLOTS)
            checker->gangs[checker->tasks_begun] = (pto_checked_gang){0};
    lane->gang = &checker->gangs[place->gang_first % PTO_GANG_SLOTS];
    if (place->lane == 0)
        note_task(checker, lane->gang, place);
    lane->member = (uint32_t)(task - place->gang_first) * lane->gang->lanes + (uint32_t)place->lane;
    lane->where = (pto_whereabouts){task, place->index, place->kind};
    pto_lane_begin(lane);
    return health(checker, error);
}

static pto_status dispatched(pto_observer *self, const pto_place_info *place,
                             const pto_instr *instr, size_t count, uint64_t position,
                             pto_error *error)
{
    (void)position;
    pto_checker *checker = (pto_checker *)self;
    pto_lane_check(checker, checker->lanes[place->core], instr, count);
    return health(checker, error);
}

/* Retires gangs in order: those that have finished or, if the launch is `over`, all that began. */
static void retire_gangs(pto_checker *checker, bool over)
{
    while (checker->next_to_retire < checker->tasks_begun) {
        pto_checked_gang *gang = &checker->gangs[checker->next_to_retire % PTO_GANG_SLOTS];
        if (!over && (!gang->tasks || gang->unfinished))
            return;
        checker->next_to_retire += PTO_MAX(gang->tasks, 1);
        if (gang->tasks)
            pto_retire_accesses(checker, gang);
        pto_cross_free(gang);
        gang->tasks = 0;
    }
}

static pto_status lane_finished(pto_observer *self, const pto_place_info *place, uint64_t cycle,
                                pto_error *error)
{
    (void)cycle;
    pto_checker *checker = (pto_checker *)self;
    pto_checked_lane *lane = checker->lanes[place->core];
    pto_lane_end(checker, lane);
    if (--lane->gang->unfinished == 0) {
        pto_check_cross_leftovers(checker, lane->gang);
        if (lane->gang->tasks == 1)
            pto_cross_free(lane->gang); /* it may wait long to retire, and needs them no more */
        retire_gangs(checker, false);
    }
    return health(checker, error);
}

pto_checker *pto_checker_create(const pto_program *program, const pto_chip *chip)
{
    pto_checker *checker = malloc(sizeof *checker);
    if (!checker)
        return NULL;
    memset(checker, 0, offsetof(pto_checker, gangs));
    checker->observer = (pto_observer){
        .lane_started = lane_started, .dispatched = dispatched, .lane_finished = lane_finished};
    checker->pool.tensors = checker->tensors = program->tensors.items;
    checker->tensor_count = program->tensors.count;
    checker->limits = pto_chip_limits(chip);
    checker->cache_line_bytes = chip->scalar.cache_line_bytes;
    checker->lanes = (pto_checked_lane **)calloc(
        checker->limits.cube_cores + checker->limits.vector_cores, sizeof(pto_checked_lane *));
    checker->written = calloc(checker->tensor_count + 1, sizeof *checker->written);
    checker->pool.pitch_bytes = calloc(checker->tensor_count + 1, sizeof(uint32_t));
    if (checker->lanes && checker->written && checker->pool.pitch_bytes)
        return checker;
    pto_checker_destroy(checker);
    return NULL;
}

pto_observer *pto_checker_observer(pto_checker *checker, pto_observer *rest)
{
    checker->observer.next = rest;
    return &checker->observer;
}

pto_status pto_checker_finish(pto_checker *checker, pto_result *result, pto_error *error)
{
    retire_gangs(checker, true);
    checker->out_of_memory |= !pto_folder_deliver(&checker->faults, &result->faults) ||
                              !pto_folder_deliver(&checker->warnings, &result->warnings);
    return health(checker, error);
}

void pto_checker_destroy(pto_checker *checker)
{
    if (!checker)
        return;
    uint32_t cores = checker->limits.cube_cores + checker->limits.vector_cores;
    for (uint32_t i = 0; checker->lanes && i < cores; i++)
        pto_lane_free(checker->lanes[i]);
    for (size_t i = 0; checker->written && i < checker->tensor_count; i++)
        free(checker->written[i].bits);
    for (uint64_t i = 0; i < PTO_MIN(checker->tasks_begun, PTO_GANG_SLOTS); i++) {
        pto_cross_free(&checker->gangs[i]);
        pto_book_drop_bundles(&checker->gangs[i].book);
        free(checker->gangs[i].after.items);
    }
    pto_findings_free(&checker->faults.list);
    pto_findings_free(&checker->warnings.list);
    pto_book_drop_bundles(&checker->retired);
    pto_patterns_free(&checker->patterns);
    pto_ledger_pool_free(&checker->pool);
    pto_ancestry_free(&checker->ancestry);
    free(checker->drained.items);
    free(checker->written);
    free((void *)checker->lanes);
    free(checker);
}
