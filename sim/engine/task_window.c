#include "sim/engine/task_window.h"

#include "base/coroutine.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

typedef PTO_ARRAY(uint64_t) number_list;

typedef struct {
    pto_task task;
    bool finished;
    uint64_t unmet;           /* of a gang's first task: edges, and members not yet listed */
    number_list on_finish;    /* gangs that wait for this task */
    number_list on_retire;    /* and for it and all before it */
    PTO_ARRAY(uint64_t) kept; /* its edges, then its payload */
} task_slot;

typedef enum { LISTING, AWAITING_VALUES, LISTED, STOPPING } list_state;

struct pto_task_window {
    pto_task_sink sink;
    const pto_program *program;
    pto_answers *answers;
    pto_asker asker;
    pto_coroutine *lister;
    list_state state;
    bool started;
    pto_error error;
    uint64_t oldest, next;
    uint64_t gang_first, gang_end;
    number_list ready;
    size_t ready_taken;
    task_slot *slots;
    uint64_t slots_used; /* the rest have never been touched, which keeps small runs quick */
};

static task_slot *slot_of(const pto_task_window *window, uint64_t number)
{
    return &window->slots[number % PTO_TASK_WINDOW];
}

static bool meet(pto_task_window *window, uint64_t gang_first)
{
    return --slot_of(window, gang_first)->unmet > 0 || PTO_PUSH(window->ready, gang_first);
}

static pto_status suspend(pto_task_window *window, list_state state, pto_error *error)
{
    if (window->state != STOPPING) {
        window->state = state;
        pto_coroutine_yield(window->lister);
    }
    return window->state == STOPPING ? pto_fail(error, PTO_INTERRUPTED, "the run has ended")
                                     : PTO_OK;
}

static pto_status check_task(const pto_task_window *window, const pto_task *task, pto_error *error)
{
    bool joins = window->next < window->gang_end;
    uint64_t first = joins ? window->gang_first : window->next;
    if ((unsigned)task->kind >= PTO_TASK_KIND_COUNT || task->gang > PTO_MAX_GANG)
        return pto_fail(error, PTO_BAD_INPUT,
                        "its kind is unknown, or its gang is above the limit of %d", PTO_MAX_GANG);
    if (joins && (task->gang > 1 || task->kind != slot_of(window, first)->task.kind))
        return pto_fail(error, PTO_BAD_INPUT,
                        "it is in the gang of task %" PRIu64
                        ", so it must be of the same kind and cannot start another",
                        first);
    bool backwards = task->after_all_below <= first;
    for (uint32_t i = 0; i < task->after_count; i++)
        backwards &= task->after[i] < first;
    return backwards ? PTO_OK
                     : pto_fail(error, PTO_BAD_INPUT,
                                "it can wait only for tasks numbered below %" PRIu64, first);
}

static bool keep_task(task_slot *slot, const pto_task *task)
{
    size_t payload_at = task->after_count + task->after_count % 2; /* aligned as malloc aligns */
    if (!PTO_RESERVE(slot->kept, payload_at + task->payload_bytes / sizeof(uint64_t) + 1))
        return false;
    slot->task = *task;
    slot->finished = false;
    if (task->after_count)
        slot->task.after =
            memcpy(slot->kept.items, task->after, task->after_count * sizeof(uint64_t));
    if (task->payload_bytes)
        slot->task.payload =
            memcpy(slot->kept.items + payload_at, task->payload, task->payload_bytes);
    return true;
}

static bool add_edges(pto_task_window *window, const pto_task *task)
{
    task_slot *first = slot_of(window, window->gang_first);
    for (uint32_t i = 0; i < task->after_count; i++) {
        task_slot *before = slot_of(window, task->after[i]);
        if (task->after[i] < window->oldest || before->finished)
            continue;
        first->unmet++;
        if (!PTO_PUSH(before->on_finish, window->gang_first))
            return false;
    }
    if (task->after_all_below <= window->oldest)
        return true;
    first->unmet++;
    return PTO_PUSH(slot_of(window, task->after_all_below - 1)->on_retire, window->gang_first);
}

static pto_status submit(pto_task_sink *sink, const pto_task *task, pto_error *error)
{
    pto_task_window *window = (pto_task_window *)sink;
    if (window->next - window->oldest == PTO_TASK_WINDOW || window->state == STOPPING)
        PTO_TRY(suspend(window, LISTING, error));
    if (check_task(window, task, error) != PTO_OK)
        return pto_error_context(error, "task %" PRIu64, window->next);
    task_slot *slot = slot_of(window, window->next);
    if (window->slots_used == window->next && window->next < PTO_TASK_WINDOW)
        window->slots[window->slots_used++] = (task_slot){0};
    if (!keep_task(slot, task))
        return pto_out_of_memory(error);
    slot->task.number = window->next++;
    if (slot->task.number >= window->gang_end) {
        slot->unmet = slot->task.gang = PTO_MAX(task->gang, 1);
        window->gang_first = slot->task.number;
        window->gang_end = window->gang_first + slot->task.gang;
    }
    return add_edges(window, task) && meet(window, window->gang_first) ? PTO_OK
                                                                       : pto_out_of_memory(error);
}

static pto_status read_element(pto_task_sink *sink, uint32_t tensor, int64_t offset_bytes,
                               pto_dtype dtype, uint64_t *bits, pto_error *error)
{
    pto_task_window *window = (pto_task_window *)sink;
    if (!pto_answers_is_fixed(window->answers, tensor) && window->oldest < window->next) {
        if (window->next < window->gang_end)
            return pto_fail(error, PTO_BAD_INPUT,
                            "the task list reads a result in the middle of a gang");
        PTO_TRY(suspend(window, AWAITING_VALUES, error));
    }
    return pto_ask_global(window->answers, &window->asker, tensor, offset_bytes, dtype, bits,
                          error);
}

static void list_tasks(void *context)
{
    pto_task_window *window = context;
    pto_error error;
    pto_status status = window->program->ops->list_tasks(window->program, &window->sink, &error);
    if (status == PTO_OK && window->next < window->gang_end)
        status =
            pto_fail(&error, PTO_BAD_INPUT, "the task list ends inside the gang of task %" PRIu64,
                     window->gang_first);
    if (status != PTO_OK)
        window->error = error;
    for (window->state = LISTED;;)
        pto_coroutine_yield(window->lister);
}

pto_task_window *pto_task_window_create(const pto_program *program, pto_answers *answers)
{
    pto_task_window *window = malloc(sizeof *window);
    if (!window)
        return NULL;
    *window = (pto_task_window){{submit, read_element},
                                program,
                                answers,
                                {.key = PTO_TASK_LIST_KEY},
                                pto_coroutine_create(list_tasks, window),
                                .slots = malloc(PTO_TASK_WINDOW * sizeof(task_slot))};
    if (window->lister && window->slots)
        return window;
    pto_task_window_destroy(window);
    return NULL;
}

void pto_task_window_destroy(pto_task_window *window)
{
    if (!window)
        return;
    if (window->started && window->state != LISTED) {
        window->state = STOPPING;
        pto_coroutine_resume(window->lister);
    }
    pto_coroutine_destroy(window->lister);
    pto_asker_finish(window->answers, &window->asker);
    for (uint64_t i = 0; i < window->slots_used; i++) {
        free(window->slots[i].on_finish.items);
        free(window->slots[i].on_retire.items);
        free(window->slots[i].kept.items);
    }
    free(window->slots);
    free(window->ready.items);
    free(window);
}

pto_status pto_task_window_next(pto_task_window *window, const pto_task **first, pto_error *error)
{
    uint64_t in_flight = window->next - window->oldest;
    if (window->state == LISTING ? in_flight <= PTO_TASK_WINDOW * 3 / 4
                                 : window->state == AWAITING_VALUES && in_flight == 0) {
        window->started = true;
        pto_coroutine_resume(window->lister);
    }
    if (window->error.status != PTO_OK) {
        *error = window->error;
        return error->status;
    }
    *first = NULL;
    if (window->ready_taken < window->ready.count)
        *first = &slot_of(window, window->ready.items[window->ready_taken++])->task;
    if (window->ready_taken == window->ready.count)
        window->ready_taken = window->ready.count = 0;
    return PTO_OK;
}

const pto_task *pto_task_window_get(const pto_task_window *window, uint64_t number)
{
    return &slot_of(window, number)->task;
}

static bool meet_all(pto_task_window *window, number_list *waiters)
{
    bool met = true;
    for (size_t i = 0; i < waiters->count; i++)
        met &= meet(window, waiters->items[i]);
    waiters->count = 0;
    return met;
}

bool pto_task_window_finish(pto_task_window *window, uint64_t number)
{
    slot_of(window, number)->finished = true;
    bool met = meet_all(window, &slot_of(window, number)->on_finish);
    while (window->oldest < window->next && slot_of(window, window->oldest)->finished)
        met &= meet_all(window, &slot_of(window, window->oldest++)->on_retire);
    return met;
}

uint64_t pto_task_window_oldest(const pto_task_window *window)
{
    return window->oldest;
}

bool pto_task_window_is_done(const pto_task_window *window)
{
    return window->state == LISTED && window->oldest == window->next;
}

uint64_t pto_task_window_total(const pto_task_window *window)
{
    return window->state == LISTED ? window->next : UINT64_MAX;
}
