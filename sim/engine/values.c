/* The unit of work is a lane. It runs until it ends, reaches a cross-core wait that cannot pass, or
 * reaches an atomic store out of turn; any thread may take it up again. One lock guards everything
 * but the lane that a thread is running. */
#include "sim/engine/values.h"

#include "base/heap.h"
#include "base/parallel.h"
#include "isa/print.h"
#include "sim/engine/task_window.h"
#include "traces/cross.h"
#include "traces/order.h"
#include "traces/stream.h"

#include <inttypes.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum { PROGRESS_NS = 20000000, MAX_WARNINGS = 100 };

typedef enum { RUNNABLE, AWAITS_FLAG, AWAITS_TURN, ENDED } lane_state;

typedef struct gang_run gang_run;

/* A core's bytes and stream, kept for the next lane when one ends. */
typedef struct lane_run {
    struct lane_run *next; /* among the runnable or the spare */
    gang_run *gang;
    uint32_t member;
    const pto_task *task;
    lane_state state;
    bool has_turn;
    pto_batch batch;
    size_t at;
    const pto_instr *current; /* passed by the order, and not yet carried out */
    uint64_t executed;
    uint64_t cross_counts[PTO_MAX_CROSS_IDS];
    pto_stream *stream;
    pto_core_bytes bytes;
    pto_order order;
} lane_run;

struct gang_run {
    gang_run *next;
    const pto_task *first;
    uint32_t members, unfinished, runnable;
    pto_cross_pending *pending;
    lane_run *lanes[];
};

typedef struct {
    const pto_values_job *job;
    pthread_mutex_t lock;
    pthread_cond_t changed;
    pthread_t caller;
    pto_task_window *tasks;
    pto_heap ready;
    gang_run *gangs;
    int gang_count, working;
    lane_run *runnable, *spare[PTO_CORE_KIND_COUNT];
    uint64_t executed;
    double next_progress_seconds;
    bool over;
    uint64_t failed_task;
    pto_error *error;
    pto_status status;
} runner;

/* The lowest-numbered task's error wins, so that threads rarely change the message. */
static void stop(runner *run, uint64_t task, const pto_error *error)
{
    if (run->status == PTO_OK || task < run->failed_task) {
        *run->error = *error;
        run->status = error->status;
        run->failed_task = task;
    }
    run->over = true;
    pthread_cond_broadcast(&run->changed);
}

static void make_runnable(runner *run, lane_run *lane)
{
    lane->state = RUNNABLE;
    lane->gang->runnable++;
    lane->next = run->runnable;
    run->runnable = lane;
    pthread_cond_signal(&run->changed);
}

static int lane_number(const lane_run *lane)
{
    return (int)(lane->member % (uint32_t)pto_task_lanes(lane->task->kind));
}

static void free_lane(lane_run *lane)
{
    pto_stream_destroy(lane->stream);
    pto_core_bytes_free(&lane->bytes);
    pto_order_reset(&lane->order);
    free(lane);
}

static pto_status start_gang(runner *run, const pto_task *first, pto_error *error)
{
    uint32_t lanes = (uint32_t)pto_task_lanes(first->kind), members = first->gang * lanes;
    gang_run *started = calloc(1, sizeof *started + members * sizeof(lane_run *));
    if (!started)
        return pto_out_of_memory(error);
    *started = (gang_run){run->gangs, first, members, members};
    run->gangs = started;
    run->gang_count++;
    for (uint32_t member = members; member-- > 0;) {
        lane_run **spare = &run->spare[pto_lane_core(first->kind, (int)(member % lanes))];
        lane_run *taken = started->lanes[member] = *spare ? *spare : calloc(1, sizeof *taken);
        if (!taken)
            return pto_out_of_memory(error);
        *spare = taken->next;
        taken->gang = started;
        taken->member = member;
        taken->task = pto_task_window_get(run->tasks, first->number + member / lanes);
        taken->has_turn = false;
        taken->batch = (pto_batch){0};
        taken->at = 0;
        for (int id = 0; id < PTO_MAX_CROSS_IDS; id++)
            taken->cross_counts[id] = 0;
        make_runnable(run, taken);
    }
    return PTO_OK;
}

static pto_status finish_gang(runner *run, gang_run *finished, pto_error *error)
{
    gang_run **link = &run->gangs;
    while (*link != finished)
        link = &(*link)->next;
    *link = finished->next;
    run->gang_count--;
    for (uint32_t member = 0; member < finished->members; member++) {
        lane_run *ended = finished->lanes[member],
                 **spare = &run->spare[pto_lane_core(ended->task->kind, lane_number(ended))];
        ended->next = *spare;
        *spare = ended;
    }
    bool noted = true;
    for (uint64_t number = finished->first->number, end = number + finished->first->gang;
         number < end; number++)
        noted &= pto_task_window_finish(run->tasks, number);
    free(finished->pending);
    free(finished);
    return noted ? PTO_OK : pto_out_of_memory(error);
}

static pto_status cross_set(runner *run, lane_run *sender, const pto_instr *instr, pto_error *error)
{
    gang_run *gang = sender->gang;
    pto_task_kind kind = gang->first->kind;
    pto_cross_route route;
    PTO_TRY(
        pto_cross_route_of(kind, gang->first->gang, sender->member, instr->mode, &route, error));
    if (!gang->pending && !(gang->pending = calloc(gang->members, sizeof *gang->pending)))
        return pto_out_of_memory(error);
    if (pto_cross_arrive(gang->pending, kind, &route, sender->member, instr->mode, instr->id))
        PTO_EACH_MEMBER(member, route.receivers, kind)
        {
            gang->lanes[member]->cross_counts[instr->id]++;
            if (gang->lanes[member]->state == AWAITS_FLAG)
                make_runnable(run, gang->lanes[member]);
        }
    return PTO_OK;
}

static bool involves_others(const lane_run *lane, const pto_instr *instr)
{
    return instr->op == PTO_CROSS_SET || instr->op == PTO_CROSS_WAIT ||
           (instr->atomic && !lane->has_turn);
}

static pto_status begin_lane(const pto_values_job *job, lane_run *lane, pto_error *error)
{
    if (lane->stream) {
        pto_core_bytes_poison(&lane->bytes);
    } else {
        PTO_TRY(pto_core_bytes_init(&lane->bytes,
                                    pto_lane_core(lane->task->kind, lane_number(lane)), job->limits,
                                    job->simd, error));
        if (!(lane->stream = pto_stream_create(job->program, job->limits, job->answers)))
            return pto_out_of_memory(error);
    }
    pto_order_reset(&lane->order);
    pto_stream_start(lane->stream, lane->task, lane_number(lane), lane->bytes.buffer[PTO_UB]);
    return PTO_OK;
}

static pto_status deadlock(const lane_run *lane, pto_error *error)
{
    return pto_fault(error, PTO_KIND_DEADLOCK,
                     "task %" PRIu64 " waits for a flag that nothing sets", lane->task->number);
}

/* Sets lane->current to the next instruction to carry out, or to NULL at the end of the batch. */
static pto_status pick_next(lane_run *lane, pto_error *error)
{
    uint64_t unused;
    lane->current = lane->order.held_count ? pto_order_release(&lane->order, &unused) : NULL;
    while (!lane->current && lane->at < lane->batch.count) {
        const pto_instr *instr = &lane->batch.instr[lane->at++];
        pto_order_verdict verdict = pto_order_offer(&lane->order, instr, 0);
        if (verdict == PTO_ORDER_NOW)
            lane->current = instr;
        else if (verdict != PTO_ORDER_HELD)
            return verdict == PTO_ORDER_STUCK ? deadlock(lane, error) : pto_out_of_memory(error);
    }
    return PTO_OK;
}

/* Keeps the warnings sorted, so that threads do not change their order. */
static bool count_warning(pto_findings *warnings, pto_kind kind, const char *message)
{
    size_t at = 0;
    while (at < warnings->count && strcmp(warnings->items[at].message, message) < 0)
        at++;
    if (at < warnings->count && strcmp(warnings->items[at].message, message) == 0) {
        warnings->items[at].count++;
        return true;
    }
    if (warnings->count == MAX_WARNINGS)
        return true;
    if (!pto_findings_add(warnings, kind, message))
        return false;
    pto_finding added = warnings->items[warnings->count - 1];
    memmove(&warnings->items[at + 1], &warnings->items[at],
            (warnings->count - 1 - at) * sizeof added);
    warnings->items[at] = added;
    return true;
}

static pto_status warn_of_duplicates(runner *run, const pto_instr *instr, pto_error *error)
{
    pto_error warning;
    pto_fault(&warning, PTO_KIND_DUPLICATE,
              "%s at %s:%" PRIu32
              " sends several elements to one position; here the last wins, but "
              "the chip defines no winner",
              pto_ops[instr->op].name, instr->file ? instr->file : "?", instr->line);
    pthread_mutex_lock(&run->lock);
    bool counted = count_warning(run->job->warnings, warning.kind, warning.message);
    pthread_mutex_unlock(&run->lock);
    return counted ? PTO_OK : pto_out_of_memory(error);
}

static pto_status execute(runner *run, lane_run *lane, const pto_instr *instr, pto_error *error)
{
    const pto_values_job *job = run->job;
    lane->bytes.duplicate_writes = 0;
    if (job->inspect)
        job->inspect(job->context, lane->task, lane_number(lane), instr, &lane->bytes, false);
    if (pto_execute(instr, &lane->bytes, job->tensors, error) != PTO_OK) {
        pto_error_at_instr(error, instr, job->program->tensors.items, job->program->tensors.count);
        return pto_error_context(
            error, "%s core of task %" PRIu64,
            pto_core_kind_names[pto_lane_core(lane->task->kind, lane_number(lane))],
            lane->task->number);
    }
    if (job->inspect)
        job->inspect(job->context, lane->task, lane_number(lane), instr, &lane->bytes, true);
    return lane->bytes.duplicate_writes && job->warnings ? warn_of_duplicates(run, instr, error)
                                                         : PTO_OK;
}

/* Without the lock: runs to the end of a batch, or to an instruction that involves other lanes.
 * Leaves the batch empty at the end of the stream. */
static pto_status run_alone(runner *run, lane_run *lane, pto_error *error)
{
    if (!lane->current) {
        if (!lane->batch.count)
            PTO_TRY(begin_lane(run->job, lane, error));
        PTO_TRY(pick_next(lane, error));
    }
    if (!lane->current) {
        PTO_TRY(pto_stream_next(lane->stream, &lane->batch, error));
        if (!lane->batch.count)
            return lane->order.held_count ? deadlock(lane, error) : PTO_OK;
        lane->at = 0;
        lane->executed += lane->batch.count;
        PTO_TRY(pick_next(lane, error));
    }
    while (lane->current && !involves_others(lane, lane->current)) {
        if (pto_ops[lane->current->op].run)
            PTO_TRY(execute(run, lane, lane->current, error));
        PTO_TRY(pick_next(lane, error));
    }
    return PTO_OK;
}

/* With the lock: deals with why the lane came back, which may leave it no longer runnable. */
static pto_status settle(runner *run, lane_run *lane, pto_error *error)
{
    const pto_instr *instr = lane->current;
    if (!lane->batch.count) {
        lane->state = ENDED;
    } else if (instr && instr->op == PTO_CROSS_SET) {
        lane->current = NULL;
        return cross_set(run, lane, instr, error);
    } else if (instr && instr->op == PTO_CROSS_WAIT) {
        lane->has_turn = false;
        if (lane->cross_counts[instr->id] == 0) {
            lane->state = AWAITS_FLAG;
        } else {
            lane->cross_counts[instr->id]--;
            lane->current = NULL;
        }
    } else if (instr) {
        lane->state = AWAITS_TURN;
    }
    return PTO_OK;
}

/* Once the oldest gang can do nothing else, its first lane at an atomic store takes the turn. */
static void pass_turn(runner *run)
{
    gang_run *oldest = run->gangs;
    while (oldest && oldest->first->number != pto_task_window_oldest(run->tasks))
        oldest = oldest->next;
    for (uint32_t member = 0; oldest && !oldest->runnable && member < oldest->members; member++) {
        if (oldest->lanes[member]->state == AWAITS_TURN) {
            oldest->lanes[member]->has_turn = true;
            make_runnable(run, oldest->lanes[member]);
        }
    }
}

static void interrupt(runner *run)
{
    pto_error error;
    pto_fail(&error, PTO_INTERRUPTED, "interrupted");
    stop(run, 0, &error);
}

static void report_progress(runner *run)
{
    if (!run->job->progress || !pthread_equal(pthread_self(), run->caller) ||
        pto_host_seconds() < run->next_progress_seconds)
        return;
    run->next_progress_seconds = pto_host_seconds() + PROGRESS_NS * 1e-9;
    uint64_t executed = run->executed;
    pthread_mutex_unlock(&run->lock);
    bool go_on = run->job->progress(run->job->context, executed);
    pthread_mutex_lock(&run->lock);
    if (!go_on)
        interrupt(run);
}

static pto_status run_lane(runner *run, lane_run *lane, pto_error *error)
{
    pto_status status = PTO_OK;
    run->working++;
    while (status == PTO_OK && lane->state == RUNNABLE && !run->over) {
        report_progress(run);
        pthread_mutex_unlock(&run->lock);
        status = run_alone(run, lane, error);
        pthread_mutex_lock(&run->lock);
        run->executed += lane->executed;
        lane->executed = 0;
        if (status == PTO_OK)
            status = settle(run, lane, error);
    }
    run->working--;
    PTO_TRY(status);
    lane->gang->runnable--;
    if (lane->state == ENDED && --lane->gang->unfinished == 0)
        PTO_TRY(finish_gang(run, lane->gang, error));
    pass_turn(run);
    return PTO_OK;
}

/* Starts the lowest-numbered ready gang, unless many already hold buffers while they wait. */
static pto_status start_more(runner *run, pto_error *error)
{
    for (const pto_task *first;;) {
        PTO_TRY(pto_task_window_next(run->tasks, &first, error));
        if (!first)
            break;
        if (!pto_heap_push(&run->ready, first->number))
            return pto_out_of_memory(error);
    }
    if (!run->ready.count || (run->gang_count >= 2 * run->job->threads &&
                              run->ready.items[0] != pto_task_window_oldest(run->tasks)))
        return PTO_OK;
    return start_gang(run, pto_task_window_get(run->tasks, pto_heap_pop(&run->ready)), error);
}

static void wait_for_change(runner *run)
{
    struct timespec until;
    clock_gettime(CLOCK_MONOTONIC, &until);
    until.tv_nsec += PROGRESS_NS;
    until.tv_sec += until.tv_nsec / 1000000000;
    until.tv_nsec %= 1000000000;
    pthread_cond_clockwait(&run->changed, &run->lock, CLOCK_MONOTONIC, &until);
    report_progress(run);
}

static void work(void *context)
{
    runner *run = context;
    pto_error error;
    bool go_on = !run->job->beside || !pthread_equal(pthread_self(), run->caller) ||
                 run->job->beside(run->job->context);
    pthread_mutex_lock(&run->lock);
    if (!go_on)
        interrupt(run);
    while (!run->over) {
        if (!run->runnable && start_more(run, &error) != PTO_OK) {
            stop(run, UINT64_MAX, &error);
        } else if (run->runnable) {
            lane_run *lane = run->runnable;
            uint64_t task = lane->task->number;
            run->runnable = lane->next;
            if (run_lane(run, lane, &error) != PTO_OK)
                stop(run, task, &error);
        } else if (run->working) {
            wait_for_change(run);
        } else if (pto_task_window_is_done(run->tasks)) {
            run->over = true;
            pthread_cond_broadcast(&run->changed);
        } else {
            pto_fault(&error, PTO_KIND_DEADLOCK,
                      "task %" PRIu64 " waits for a cross-core flag that nothing sets",
                      pto_task_window_oldest(run->tasks));
            stop(run, UINT64_MAX, &error);
        }
    }
    pthread_mutex_unlock(&run->lock);
}

static void free_runner(runner *run)
{
    for (gang_run *left = run->gangs, *next; left; left = next) {
        next = left->next;
        for (uint32_t member = 0; member < left->members; member++)
            if (left->lanes[member])
                free_lane(left->lanes[member]);
        free(left->pending);
        free(left);
    }
    for (pto_core_kind kind = 0; kind < PTO_CORE_KIND_COUNT; kind++) {
        for (lane_run *spare = run->spare[kind], *next; spare; spare = next) {
            next = spare->next;
            free_lane(spare);
        }
    }
    pto_task_window_destroy(run->tasks);
    free(run->ready.items);
}

pto_status pto_compute_values(const pto_values_job *job, pto_error *error)
{
    runner run = {job,
                  PTHREAD_MUTEX_INITIALIZER,
                  PTHREAD_COND_INITIALIZER,
                  pthread_self(),
                  pto_task_window_create(job->program, job->answers),
                  .error = error};
    if (!run.tasks)
        return pto_out_of_memory(error);
    pto_answers_set_live(job->answers, true);
    /* A program of one lane has no use for other threads. */
    pto_status status = start_more(&run, error);
    bool alone = pto_task_window_total(run.tasks) == 1 && run.gangs && run.gangs->members == 1;
    if (status == PTO_OK)
        pto_run_threads(alone ? 1 + (job->beside != NULL) : job->threads, work, &run);
    free_runner(&run);
    pto_answers_set_live(job->answers, false);
    return status == PTO_OK ? run.status : status;
}
