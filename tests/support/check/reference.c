#include "tests/support/check/reference.h"

#include "tests/support/test.h"

#include <stdlib.h>

static pto_status note_task(pto_observer *self, const pto_place_info *place, uint64_t cycle,
                            pto_error *error)
{
    (void)cycle;
    test_capture *capture = (test_capture *)self;
    const pto_task *task = place->task;
    if (task->number >= TEST_MAX_TASKS || task->after_count > TEST_MAX_EDGES)
        return pto_fail(error, PTO_BAD_INPUT, "too many tasks or edges to capture");
    capture->task_count = PTO_MAX(capture->task_count, task->number + 1);
    capture->tasks[task->number] = (pto_task){task->number,
                                              task->kind,
                                              .gang = task->gang,
                                              task->after_all_below,
                                              capture->after[task->number],
                                              task->after_count};
    for (uint32_t i = 0; i < task->after_count; i++)
        capture->after[task->number][i] = task->after[i];
    return PTO_OK;
}

static pto_status note_steps(pto_observer *self, const pto_place_info *place,
                             const pto_instr *instr, size_t count, uint64_t position,
                             pto_error *error)
{
    (void)position;
    test_capture *capture = (test_capture *)self;
    for (const pto_instr *end = instr + count; instr < end; instr++) {
        test_step *step = &capture->steps[capture->step_count];
        if (capture->step_count == TEST_MAX_STEPS || instr->list_count > PTO_COUNT_OF(step->list))
            return pto_fail(error, PTO_BAD_INPUT, "too many instructions or indices to capture");
        *step = (test_step){*instr, .task = (uint32_t)place->task->number, (uint32_t)place->lane,
                            (uint32_t)place->gang_first};
        pto_instr_keep(&step->instr, &step->operands);
        if (instr->list_count)
            step->instr.list = memcpy(step->list, instr->list, instr->list_count * sizeof(int64_t));
        step->instr.file = "step";
        step->instr.line = (uint32_t)++capture->step_count;
    }
    return PTO_OK;
}

test_capture *test_capture_create(void)
{
    test_capture *capture = calloc(1, sizeof *capture);
    CHECK(capture);
    capture->observer = (pto_observer){.lane_started = note_task, .dispatched = note_steps};
    return capture;
}

/* One operand's bytes. A window's space is its tensor, and a tile's is its lane and buffer. */
typedef struct {
    size_t step;
    int64_t space, begin, end;
    bool writes, atomic;
    pto_span span;
    bool *touched; /* from `begin` */
} footprint;

typedef PTO_ARRAY(footprint) footprints;

static bool *add_footprint(footprints *list, footprint print)
{
    print.touched = calloc((size_t)(print.end - print.begin), sizeof(bool));
    CHECK(print.touched && PTO_PUSH(*list, print));
    return print.touched;
}

static void list_window(footprints *list, const pto_instr *instr, size_t index)
{
    const pto_window *window = instr->window;
    bool *touched = add_footprint(list, (footprint){index, -1 - (int64_t)window->tensor,
                                                    window->offset_bytes, instr->box->end_bytes,
                                                    pto_form_of(instr)->window_access & PTO_WRITE,
                                                    instr->atomic});
    int64_t size = pto_dtype_bytes(window->dtype, 1), cols = pto_window_cols(window);
    int64_t rows = pto_is_indexed(instr) ? instr->list_count : pto_window_rows(window);
    for (int64_t i = 0; i < rows * cols; i++) {
        int64_t element = 0,
                rest = pto_is_indexed(instr) ? instr->list[i / cols] * cols + i % cols : i;
        for (int axis = window->rank - 1; axis >= 0; rest /= window->size[axis--])
            element += rest % window->size[axis] * window->stride[axis];
        memset(&touched[element * size], true, (size_t)size);
    }
}

static void list_footprints(footprints *list, const test_step *step, size_t index)
{
    const pto_instr *instr = &step->instr;
    for (int i = 0; i < instr->tile_count; i++) {
        pto_span span = instr->span[i];
        if (!span.count)
            continue;
        int64_t space =
            (step->task * PTO_MAX_LANES + step->lane) * PTO_BUFFER_COUNT + instr->tile[i].buffer;
        bool *touched = add_footprint(
            list, (footprint){index, space, span.addr, pto_span_end(span),
                              pto_form_of(instr)->operand[i].access & PTO_WRITE, false, span});
        for (uint32_t run = 0; run < span.count; run++)
            memset(&touched[run * span.stride_bytes], true, span.run_bytes);
    }
    if (instr->window && instr->box->run_bytes)
        list_window(list, instr, index);
}

static bool same_lane(const test_step *a, const test_step *b)
{
    return a->task == b->task && a->lane == b->lane;
}

static uint32_t repeats_of(const pto_instr *instr, const pto_limits *limits)
{
    uint32_t bytes = 0;
    for (int i = 0; i < instr->tile_count; i++)
        if (pto_form_of(instr)->operand[i].access != PTO_CLOBBER)
            bytes = PTO_MAX(bytes, instr->span[i].count * instr->span[i].run_bytes);
    return (bytes + limits->repeat_bytes - 1) / limits->repeat_bytes;
}

static bool chip_orders(const pto_instr *a, const pto_instr *b, bool identical,
                        const pto_limits *limits)
{
    if (a->pipe != b->pipe)
        return a->pipe == PTO_PIPE_FIX && b->pipe == PTO_PIPE_M && a->unit_flag && b->unit_flag;
    if (a->pipe == PTO_PIPE_M)
        return (a->tile[1].valid_rows + 15) / 16 * ((a->tile[2].valid_cols + 15) / 16) >=
               (int)limits->cube_chain_fractals;
    if (a->pipe == PTO_PIPE_V)
        return identical && repeats_of(a, limits) >= limits->vector_chain_repeats;
    return a->pipe == PTO_PIPE_S;
}

static void find_conflicts(test_capture *capture, const pto_limits *limits)
{
    footprints list = {0};
    for (size_t i = 0; i < capture->step_count; i++)
        list_footprints(&list, &capture->steps[i], i);
    for (const footprint *b = list.items; b < list.items + list.count; b++) {
        for (const footprint *a = list.items; a->step < b->step; a++) {
            test_step *first = &capture->steps[a->step], *second = &capture->steps[b->step];
            if (a->space != b->space || !(a->writes || b->writes) || (a->atomic && b->atomic) ||
                (same_lane(first, second) &&
                 chip_orders(&first->instr, &second->instr,
                             memcmp(&a->span, &b->span, sizeof a->span) == 0, limits)))
                continue;
            int64_t byte = PTO_MAX(a->begin, b->begin), end = PTO_MIN(a->end, b->end);
            while (byte < end && !(a->touched[byte - a->begin] && b->touched[byte - b->begin]))
                byte++;
            if (byte < end)
                test_put(&second->conflicts, a->step);
        }
    }
    for (size_t i = 0; i < list.count; i++)
        free(list.items[i].touched);
    free(list.items);
}

static bool same_flag(const test_step *a, const test_step *b)
{
    return same_lane(a, b) && a->instr.from == b->instr.from && a->instr.to == b->instr.to &&
           a->instr.id == b->instr.id;
}

static bool signals(const test_step *set, const test_step *wait)
{
    if (wait->instr.op == PTO_WAIT_FLAG)
        return set->instr.op == PTO_SET_FLAG && same_flag(set, wait);
    bool same_kind = !set->lane == !wait->lane;
    if (set->instr.op != PTO_CROSS_SET || set->instr.id != wait->instr.id)
        return false;
    return set->instr.mode == PTO_CROSS_ALL
               ? set->gang == wait->gang && same_kind
               : set->task == wait->task && same_kind == (set->instr.mode == PTO_CROSS_VECTORS);
}

/* The nth wait for a flag takes the nth set of each sender. */
static void find_partners(test_capture *capture, size_t index)
{
    test_step *wait = &capture->steps[index];
    uint32_t earlier_waits = 0, sets[TEST_MAX_TASKS][PTO_MAX_LANES] = {{0}};
    for (const test_step *step = capture->steps; step < wait; step++)
        earlier_waits += step->instr.op == wait->instr.op && same_flag(step, wait);
    for (size_t i = 0; i < index; i++) {
        const test_step *step = &capture->steps[i];
        if (signals(step, wait) && sets[step->task][step->lane]++ == earlier_waits)
            test_put(&wait->partners, i);
    }
}

void test_capture_study(test_capture *capture, const pto_limits *limits)
{
    find_conflicts(capture, limits);
    for (size_t i = 0; i < capture->step_count; i++)
        if (capture->steps[i].instr.op == PTO_WAIT_FLAG ||
            capture->steps[i].instr.op == PTO_CROSS_WAIT)
            find_partners(capture, i);
}

static void unite(test_set *to, const test_set *from)
{
    for (size_t i = 0; i < PTO_COUNT_OF(to->word); i++)
        to->word[i] |= from->word[i];
}

static bool includes(const test_set *set, const test_set *part)
{
    test_set both = *set;
    unite(&both, part);
    return memcmp(&both, set, sizeof both) == 0;
}

/* Each is a set of instructions that do work. */
typedef struct {
    test_set before_dispatch, before_start[PTO_PIPE_COUNT], before_drained[PTO_PIPE_COUNT];
    test_set before_final_matmul_ends;
    test_set before_last_wait[PTO_PIPE_COUNT][PTO_PIPE_COUNT][PTO_MAX_EVENT_IDS];
} lane_sets;

typedef struct {
    lane_sets *lanes[TEST_MAX_TASKS][PTO_MAX_LANES];
    test_set before_task_ends[TEST_MAX_TASKS], before_end[TEST_MAX_STEPS];
} history;

static test_set before_gang_starts(const test_capture *capture, const history *past, uint32_t gang)
{
    test_set set = {{0}};
    for (uint32_t i = 0; i < PTO_MAX(capture->tasks[gang].gang, 1); i++) {
        const pto_task *task = &capture->tasks[gang + i];
        for (uint64_t edge = 0; edge < task->after_all_below + task->after_count; edge++) {
            uint64_t earlier =
                edge < task->after_count ? task->after[edge] : edge - task->after_count;
            unite(&set, &past->before_task_ends[earlier]);
        }
    }
    return set;
}

static void judge_step(const test_capture *capture, history *past, lane_sets *lane, size_t index,
                       test_verdict *verdict)
{
    const test_step *step = &capture->steps[index];
    const pto_instr *instr = &step->instr;
    if (instr->pipe == PTO_PIPE_ALL) {
        for (pto_pipe pipe = 0; pipe < PTO_PIPE_COUNT; pipe++)
            unite(&lane->before_dispatch, &lane->before_drained[pipe]);
        return;
    }
    test_set *start = &lane->before_start[instr->pipe],
             *drained = &lane->before_drained[instr->pipe];
    test_set *last_wait = &lane->before_last_wait[instr->from][instr->to][instr->id];
    unite(start, &lane->before_dispatch);
    if (instr->pipe == PTO_PIPE_FIX && instr->unit_flag)
        unite(start, &lane->before_final_matmul_ends);
    for (size_t i = 0; i < index && (instr->op == PTO_WAIT_FLAG || instr->op == PTO_CROSS_WAIT);
         i++)
        if (test_has(&step->partners, i))
            unite(instr->pipe == PTO_PIPE_S ? &lane->before_dispatch : start, &past->before_end[i]);
    unite(drained, start);
    if (instr->op == PTO_BARRIER)
        unite(start, drained);
    if (instr->op == PTO_WAIT_FLAG && instr->pipe != PTO_PIPE_S)
        *last_wait = *drained;
    if (instr->op == PTO_SET_FLAG)
        verdict->loses_a_signal |= !includes(drained, last_wait);
    if (instr->tile_count || instr->window)
        test_put(drained, index);
    if (instr->pipe == PTO_PIPE_M && instr->unit_flag == PTO_UNIT_FLAG_FINAL)
        lane->before_final_matmul_ends = *drained;
    past->before_end[index] = *drained;
    unite(&past->before_task_ends[step->task], drained);
    unite(&past->before_task_ends[step->task], &lane->before_dispatch);
    for (size_t i = 0; i < PTO_COUNT_OF(start->word); i++)
        verdict->unordered[index].word[i] = step->conflicts.word[i] & ~start->word[i];
    verdict->races |= !includes(start, &step->conflicts);
}

void test_judge(const test_capture *capture, const test_set *deleted, test_verdict *verdict)
{
    history *past = calloc(1, sizeof *past);
    CHECK(past);
    verdict->races = verdict->loses_a_signal = false;
    for (size_t i = 0; i < capture->step_count; i++) {
        const test_step *step = &capture->steps[i];
        lane_sets **lane = &past->lanes[step->task][step->lane];
        if (!*lane) {
            CHECK((*lane = calloc(1, sizeof **lane)));
            (*lane)->before_dispatch = before_gang_starts(capture, past, step->gang);
        }
        if (!test_has(deleted, i))
            judge_step(capture, past, *lane, i, verdict);
    }
    for (size_t task = 0; task < capture->task_count; task++)
        for (int lane = 0; lane < PTO_MAX_LANES; lane++)
            free(past->lanes[task][lane]);
    free(past);
}
