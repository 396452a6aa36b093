/* One core: the scalar unit dispatches in order into bounded queues, and each pipe works through
 * its own. A pipe's head gets its times as soon as all that it depends on has them, so a queue
 * holds only what waits on a flag not yet timed, or on the memory system. */
#include "sim/engine/state.h"

#include "isa/print.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

pto_core *pto_core_create(pto_timing *timing, uint32_t number)
{
    pto_core *core = malloc(sizeof *core);
    if (!core)
        return NULL;
    memset(core, 0, offsetof(pto_core, flag));
    core->stats = &timing->result->cores.items[number];
    core->place =
        (pto_place_info){.core = number, .kind = core->stats->kind, .index = core->stats->index};
    core->stream = pto_stream_create(timing->program, &timing->limits, timing->answers);
    bool complete = core->stream != NULL;
    if (complete)
        pto_stream_join(core->stream, &timing->streams);
    for (pto_pipe id = 0; id < PTO_PIPE_COUNT; id++) {
        if (!(pto_core_pipes(core->place.kind) & PTO_BIT(id)))
            continue;
        pto_pipe_state *pipe = &core->pipe[id];
        pipe->stats = &core->stats->pipe[id];
        pipe->depth = id == PTO_PIPE_S ? 1 : (uint64_t)timing->chip->scalar.queue_depth[id];
        while (pipe->mask + 1 < pipe->depth)
            pipe->mask = 2 * pipe->mask + 1;
        complete &= (pipe->queue = calloc(pipe->mask + 1, sizeof *pipe->queue)) != NULL;
        if (id >= PTO_PIPE_MTE2)
            complete &=
                (pipe->transfers = malloc((pipe->mask + 1) * sizeof *pipe->transfers)) != NULL;
    }
    if (complete)
        return core;
    pto_core_destroy(core);
    return NULL;
}

void pto_core_destroy(pto_core *core)
{
    if (!core)
        return;
    for (pto_pipe id = 0; id < PTO_PIPE_COUNT; id++) {
        pto_pipe_state *pipe = &core->pipe[id];
        for (uint64_t at = pipe->head; at < pipe->tail; at++)
            if (pipe->queue[at & pipe->mask].action == PTO_DO_TRANSFER)
                pto_transfer_free(&pipe->transfers[at & pipe->mask]);
        free(pipe->queue);
        free(pipe->transfers);
    }
    pto_leave_gang(core);
    free(core->cross_sets.items);
    pto_stream_destroy(core->stream);
    free(core);
}

pto_status pto_core_blame(const pto_timing *timing, const pto_core *core)
{
    if (timing->error->status != PTO_FAULT)
        return timing->error->status;
    return pto_error_context(timing->error, "%s core %" PRIu32 ", task %" PRIu64,
                             pto_core_kind_names[core->place.kind], core->place.index,
                             core->place.task->number);
}

uint64_t pto_core_last_cycle(const pto_core *core)
{
    uint64_t last = pto_to_cycles(core->scalar_clock);
    for (pto_pipe id = 0; id < PTO_PIPE_COUNT; id++)
        last = PTO_MAX(last, core->pipe[id].done_cycle);
    return last;
}

static pto_status notify_timed(pto_timing *timing, pto_core *core, const pto_timed *timed)
{
    PTO_NOTIFY(timing, timed, &core->place, timed);
    return PTO_OK;
}

static pto_status notify_scalar_work(pto_timing *timing, pto_core *core, const pto_instr *next)
{
    pto_ticks from = core->scalar_clock - next->scalar_ops * timing->scalar_op_ticks;
    PTO_NOTIFY(timing, scalar_worked, &core->place, next, pto_to_cycles(from),
               pto_to_cycles(core->scalar_clock));
    return PTO_OK;
}

static pto_handovers *own_side(pto_core *core, pto_pipe id)
{
    return id == PTO_PIPE_M ? &core->matmuls : &core->drains;
}

static pto_handovers *other_side(pto_core *core, pto_pipe id)
{
    return id == PTO_PIPE_M ? &core->drains : &core->matmuls;
}

/* When an instruction lets go of its pipe, and when its effects are complete. */
typedef struct {
    uint64_t free_cycle, done_cycle;
    pto_step_id step;
} ending;

/* The instruction is held from `from_cycle` to `until_cycle` by whatever ends in `step`. */
PTO_INLINE pto_step_id stall(pto_timing *timing, pto_pipe_stats *stats, const pto_timed *timed,
                             pto_stall why, pto_step_id step, uint64_t from_cycle,
                             uint64_t until_cycle)
{
    stats->stall_cycles[why] += until_cycle - from_cycle;
    pto_path_cause cause = why == PTO_STALL_BARRIER      ? PTO_PATH_BARRIER
                           : why == PTO_STALL_CROSS_FLAG ? PTO_PATH_CROSS_FLAG
                                                         : PTO_PATH_FLAG;
    return pto_path_add(&timing->path, step, cause, timed, until_cycle);
}

/* The unit flag's part in the end of a matmul or a drain. Returns the pipes that it may unblock. */
static uint32_t hand_over(pto_timing *timing, pto_core *core, pto_pipe id, const pto_queued *head,
                          ending *end)
{
    const pto_handover *partner =
        &other_side(core, id)->turn[head->partner_turn % PTO_HANDOVER_HISTORY];
    /* It follows its partner block by block, so it cannot end first. */
    if (head->partner_turn && partner->end_cycle > end->free_cycle)
        *end = (ending){partner->end_cycle, end->done_cycle + partner->end_cycle - end->free_cycle,
                        stall(timing, &core->stats->pipe[id], &head->timed, PTO_STALL_UNIT_FLAG,
                              partner->end_step, end->free_cycle, partner->end_cycle)};
    if (!head->hands_over)
        return 0;
    pto_handovers *side = own_side(core, id);
    pto_handover *turn = &side->turn[++side->timed % PTO_HANDOVER_HISTORY];
    turn->start_cycle = head->timed.start_cycle + (id == PTO_PIPE_M ? head->latency_cycles : 0);
    turn->end_cycle = id == PTO_PIPE_M ? end->done_cycle : end->free_cycle;
    turn->start_step = head->step;
    turn->end_step = end->step;
    return PTO_BIT(id == PTO_PIPE_M ? PTO_PIPE_FIX : PTO_PIPE_M);
}

/* Gives the pipe's head its last times and removes it. Adds the pipes that this may unblock. */
PTO_INLINE pto_status retire(pto_timing *timing, pto_core *core, pto_pipe id, ending end,
                             uint32_t *stirred)
{
    pto_pipe_state *pipe = &core->pipe[id];
    pto_queued *head = &pipe->queue[pipe->head++ & pipe->mask];
    if (PTO_UNLIKELY(head->partner_turn || head->hands_over)) {
        ending later = end;
        *stirred |= hand_over(timing, core, id, head, &later);
        end = later;
    }
    pipe->free_cycle = head->timed.free_cycle = end.free_cycle;
    pipe->free_step = end.step;
    head->timed.done_cycle = end.done_cycle;
    if (end.done_cycle > pipe->done_cycle) {
        pipe->done_cycle = end.done_cycle;
        pipe->done_step = end.step;
    }
    if (id == PTO_PIPE_S) {
        core->scalar_clock = PTO_MAX(core->scalar_clock, pto_whole_ticks(end.free_cycle));
        core->scalar_step = end.step;
    }
    return PTO_UNLIKELY(timing->observes_timing) ? notify_timed(timing, core, &head->timed)
                                                 : PTO_OK;
}

/* Starts the pipe's head, which nothing untimed holds back. */
PTO_INLINE void take_up(pto_timing *timing, pto_core *core, pto_pipe id, pto_queued *head)
{
    const pto_pipe_state *pipe = &core->pipe[id];
    pto_pipe_stats *stats = pipe->stats;
    pto_timed *timed = &head->timed;
    uint64_t start = pipe->free_cycle;
    pto_step_id step = pipe->free_step;
    if (timed->dispatch_cycle > start) {
        stats->stall_cycles[PTO_STALL_DISPATCH] += timed->dispatch_cycle - start;
        start = timed->dispatch_cycle;
        step = pto_path_add(&timing->path, head->step, PTO_PATH_DISPATCH, timed, start);
        /* So that later lines are not blamed for the scalar work up to here. */
        if (core->scalar_step == head->step)
            core->scalar_step = step;
    }
    if (PTO_UNLIKELY(head->partner_turn)) {
        const pto_handover *partner =
            &other_side(core, id)->turn[head->partner_turn % PTO_HANDOVER_HISTORY];
        if (partner->start_cycle > start) {
            step = stall(timing, stats, timed, PTO_STALL_UNIT_FLAG, partner->start_step, start,
                         partner->start_cycle);
            start = partner->start_cycle;
        }
    }
    timed->start_cycle = start;
    head->step = step;
}

/* Adds a part of an instruction's time on its pipe. */
PTO_INLINE void spend(pto_timing *timing, const pto_timed *timed, pto_path_cause cause,
                      uint64_t cycles, uint64_t *total_cycles, ending *end)
{
    if (cycles == 0)
        return;
    *total_cycles += cycles;
    end->free_cycle += cycles;
    end->step = pto_path_add(&timing->path, end->step, cause, timed, end->free_cycle);
}

static pto_status schedule_window(pto_timing *timing, pto_core *core, pto_pipe id, uint64_t cycle)
{
    const pto_pipe_state *pipe = &core->pipe[id];
    pto_l2_expect(timing->memory.l2,
                  pto_transfer_address(&pipe->transfers[pipe->head & pipe->mask]));
    return pto_schedule(timing, cycle, core, PTO_EVENT_TRANSFER, id);
}

static pto_status begin_transfer(pto_timing *timing, pto_core *core, pto_pipe id, pto_timed *timed)
{
    pto_pipe_state *pipe = &core->pipe[id];
    uint64_t start = PTO_MAX(timed->start_cycle, timing->now);
    core->stats->pipe[id].stall_cycles[PTO_STALL_DISPATCH] += start - timed->start_cycle;
    pipe->transferring = true;
    pipe->l2_wait_cycles = pipe->hbm_wait_cycles = timed->done_cycle = 0;
    pipe->free_cycle = timed->start_cycle = start;
    pipe->free_step = pipe->queue[pipe->head & pipe->mask].step;
    if (start > pipe->done_cycle) {
        pipe->done_cycle = start;
        pipe->done_step = pipe->free_step;
    }
    return schedule_window(timing, core, id, start);
}

/* Times a pipe's queue from its head until it is empty or blocked. */
PTO_INLINE pto_status drain_pipe(pto_timing *timing, pto_core *core, pto_pipe id, uint32_t *stirred)
{
    pto_pipe_state *pipe = &core->pipe[id];
    pto_pipe_stats *stats = pipe->stats;
    while (pipe->head < pipe->tail && !pipe->transferring) {
        pto_queued *head = &pipe->queue[pipe->head & pipe->mask];
        pto_timed *timed = &head->timed;
        pto_flag_state *flag = &core->flag[head->flag];
        if (head->action == PTO_DO_WAIT ? !flag->raised
                                        : PTO_UNLIKELY(head->partner_turn) &&
                                              other_side(core, id)->timed < head->partner_turn)
            break;
        take_up(timing, core, id, head);
        uint64_t start = timed->start_cycle;
        ending end = {start, start, head->step};
        if (head->action == PTO_DO_WAIT) {
            flag->raised--;
            if (flag->cycle > start)
                end = (ending){flag->cycle, flag->cycle,
                               stall(timing, stats, timed, PTO_STALL_FLAG + timed->from, flag->step,
                                     start, flag->cycle)};
        } else if (head->action == PTO_DO_COMPUTE) {
            spend(timing, timed, PTO_PATH_WORK, head->busy_cycles, &stats->busy_cycles, &end);
            spend(timing, timed, PTO_PATH_BANK_CONFLICT, head->conflict_cycles,
                  &stats->stall_cycles[PTO_STALL_BANK_CONFLICT], &end);
            end.done_cycle = end.free_cycle + head->latency_cycles;
        } else if (head->action == PTO_DO_TRANSFER) {
            return begin_transfer(timing, core, id, timed);
        } else {
            /* The rest take effect once the pipe's earlier work is complete. */
            pto_step_id step = pipe->done_cycle > start ? pipe->done_step : end.step;
            end.done_cycle = PTO_MAX(start, pipe->done_cycle);
            if (head->action == PTO_DO_SET) {
                *flag = (pto_flag_state){flag->raised + 1, step,
                                         end.done_cycle + (uint64_t)timing->chip->sync.flag_cycles};
                *stirred |= PTO_BIT(timed->to);
            } else if (head->action == PTO_DO_CROSS_SET) {
                PTO_TRY(pto_account_cross_set(timing, core, (pto_cross_set){end.done_cycle, step}));
                PTO_TRY(pto_schedule(timing, end.done_cycle, core, PTO_EVENT_CROSS,
                                     head->flag * PTO_MAX_CROSS_IDS + timed->id));
            } else if (end.done_cycle > start) {
                end.free_cycle = end.done_cycle;
                end.step =
                    stall(timing, stats, timed, PTO_STALL_BARRIER, step, start, end.done_cycle);
            }
        }
        PTO_TRY(retire(timing, core, id, end, stirred));
    }
    return PTO_OK;
}

static pto_status drain_pipes(pto_timing *timing, pto_core *core, uint32_t stirred)
{
    while (stirred) {
        pto_pipe id = (pto_pipe)__builtin_ctz(stirred);
        stirred &= stirred - 1;
        PTO_TRY(drain_pipe(timing, core, id, &stirred));
    }
    return PTO_OK;
}

static void link_unit_flag(pto_core *core, const pto_instr *instr, pto_queued *entry)
{
    pto_handovers *drains = &core->drains;
    if (instr->pipe == PTO_PIPE_FIX) {
        entry->hands_over = true;
        entry->partner_turn = core->matmuls.dispatched;
        drains->turn[++drains->dispatched % PTO_HANDOVER_HISTORY].span =
            instr->span[instr->tile[0].buffer != PTO_L0C];
        return;
    }
    entry->hands_over = instr->unit_flag == PTO_UNIT_FLAG_FINAL;
    core->matmuls.dispatched += entry->hands_over;
    if (pto_form_of(instr)->operand[0].access == PTO_UPDATE)
        return;
    for (uint32_t turn = drains->dispatched;
         turn > 0 && turn + PTO_HANDOVER_HISTORY > drains->dispatched && !entry->partner_turn;
         turn--)
        if (pto_spans_overlap(drains->turn[turn % PTO_HANDOVER_HISTORY].span, instr->span[0]))
            entry->partner_turn = turn;
}

static void count_buffer_bytes(pto_traffic *traffic, const pto_instr *instr)
{
    const pto_operand *operand = pto_form_of(instr)->operand;
    for (int i = 0; i < instr->tile_count; i++) {
        uint64_t bytes = (uint64_t)instr->span[i].run_bytes * instr->span[i].count;
        traffic->read_bytes[instr->tile[i].buffer] += operand[i].access & PTO_READ ? bytes : 0;
        traffic->written_bytes[instr->tile[i].buffer] +=
            operand[i].access == PTO_WRITE || operand[i].access == PTO_UPDATE ? bytes : 0;
    }
}

static pto_cost local_cost(pto_timing *timing, const pto_instr *instr)
{
    pto_known_cost *known = &timing->costs[instr->kin % PTO_KNOWN_COSTS];
    if (PTO_UNLIKELY(known->kin != instr->kin || !instr->kin))
        *known = (pto_known_cost){instr->kin,
                                  instr->pipe == PTO_PIPE_V   ? pto_vector_cost(timing->chip, instr)
                                  : instr->pipe == PTO_PIPE_M ? pto_cube_cost(timing->chip, instr)
                                                              : pto_move_cost(timing->chip, instr)};
    return known->cost;
}

/* Fills in what an instruction other than a flag or barrier will do on its pipe. */
static pto_status describe_work(pto_timing *timing, pto_core *core, const pto_instr *instr,
                                pto_queued *entry, uint64_t *issues)
{
    const pto_chip *chip = timing->chip;
    pto_pipe_state *pipe = &core->pipe[instr->pipe];
    pto_cost cost = {0};
    entry->action = PTO_DO_COMPUTE;
    if (instr->pipe == PTO_PIPE_S) {
        cost = pto_scalar_cost(chip, instr, timing->program->tensors.items, &core->cache);
    } else if (!instr->window) {
        cost = local_cost(timing, instr);
        timing->result->vector_elements += instr->pipe == PTO_PIPE_V ? cost.work : 0;
        timing->result->cube_macs += instr->pipe == PTO_PIPE_M ? cost.work : 0;
    } else if (instr->box->run_bytes && (!instr->tile_count || instr->span[0].count)) {
        cost.issues = pto_transfer_init(&pipe->transfers[pipe->tail & pipe->mask], instr,
                                        timing->program->tensors.items);
        if (!cost.issues)
            return pto_out_of_memory(timing->error);
        entry->action = PTO_DO_TRANSFER;
        const pto_box *box = &pipe->transfers[pipe->tail & pipe->mask].box;
        core->stats->pipe[instr->pipe].global_bytes += (uint64_t)(box->run_bytes * box->runs);
    }
    entry->busy_cycles = cost.busy_cycles - cost.conflict_cycles;
    entry->conflict_cycles = cost.conflict_cycles;
    entry->latency_cycles = (uint32_t)cost.latency_cycles;
    *issues = cost.issues;
    if (instr->unit_flag)
        link_unit_flag(core, instr, entry);
    count_buffer_bytes(&timing->result->traffic, instr);
    return PTO_OK;
}

/* Leaves the later cycles to be set as they become known. */
PTO_INLINE void describe(pto_timed *timed, const pto_instr *instr, uint64_t dispatch_cycle)
{
    timed->op = instr->op;
    timed->pipe = instr->pipe;
    timed->from = instr->from;
    timed->to = instr->to;
    timed->id = instr->id;
    timed->line = instr->line;
    timed->file = instr->file;
    timed->dispatch_cycle = dispatch_cycle;
}

static pto_status check_cross_set(pto_timing *timing, pto_core *core, const pto_instr *instr)
{
    pto_cross_route route;
    if (pto_cross_route_of(core->gang->kind, core->place.gang_tasks, core->member, instr->mode,
                           &route, timing->error) == PTO_OK)
        return PTO_OK;
    pto_error_at_instr(timing->error, instr, NULL, 0);
    return pto_core_blame(timing, core);
}

/* Appends an instruction to its pipe's queue, which has room. */
PTO_INLINE pto_status enqueue(pto_timing *timing, pto_core *core, pto_pipe_state *pipe,
                              const pto_instr *instr)
{
    pto_queued *entry = &pipe->queue[pipe->tail & pipe->mask];
    /* Room came when the entry `depth` earlier left the queue to start. */
    const pto_queued *left = &pipe->queue[(pipe->tail - pipe->depth) & pipe->mask];
    if (pto_whole_ticks(left->timed.start_cycle) > core->scalar_clock) {
        core->stats->pipe[PTO_PIPE_S].stall_cycles[PTO_STALL_QUEUE + instr->pipe] +=
            left->timed.start_cycle - pto_to_cycles(core->scalar_clock);
        core->scalar_clock = pto_whole_ticks(left->timed.start_cycle);
        core->scalar_step = left->step;
    }
    uint64_t issues = 1;
    entry->step = core->scalar_step;
    entry->hands_over = false;
    entry->partner_turn = 0;
    if (instr->op == PTO_SET_FLAG || instr->op == PTO_WAIT_FLAG) {
        entry->action = instr->op == PTO_SET_FLAG ? PTO_DO_SET : PTO_DO_WAIT;
        entry->flag = (uint16_t)pto_flag_of(instr);
        while (PTO_UNLIKELY(core->flags_begun <= entry->flag))
            core->flag[core->flags_begun++].raised = 0;
    } else if (instr->op == PTO_BARRIER) {
        entry->action = PTO_DO_BARRIER;
    } else if (instr->op == PTO_CROSS_SET) {
        PTO_TRY(check_cross_set(timing, core, instr));
        entry->action = PTO_DO_CROSS_SET;
        entry->flag = instr->mode;
    } else {
        PTO_TRY(describe_work(timing, core, instr, entry, &issues));
    }
    /* The pipe can begin on the first machine instruction while the rest are being dispatched. */
    pto_ticks each = pto_whole_ticks((uint64_t)timing->chip->scalar.dispatch_cycles),
              from = core->scalar_clock;
    describe(&entry->timed, instr, pto_to_cycles(from + (issues ? each : 0)));
    core->scalar_clock = from + issues * each;
    if (pipe->tail++ != pipe->head)
        return PTO_OK;
    uint32_t stirred = 0;
    PTO_TRY(drain_pipe(timing, core, instr->pipe, &stirred));
    return stirred ? drain_pipes(timing, core, stirred) : PTO_OK;
}

static bool queues_are_empty(const pto_core *core)
{
    for (pto_pipe id = 0; id < PTO_PIPE_COUNT; id++)
        if (core->pipe[id].head != core->pipe[id].tail)
            return false;
    return true;
}

/* A barrier on ALL or a cross-core wait, which hold the scalar unit itself. */
static pto_status hold_scalar(pto_timing *timing, pto_core *core, const pto_instr *instr,
                              bool *passed)
{
    pto_cross_counter *counter = &core->cross[instr->id % PTO_MAX_CROSS_IDS];
    *passed = instr->op == PTO_BARRIER ? queues_are_empty(core) : counter->taken < counter->given;
    if (!*passed)
        return PTO_OK;
    pto_ticks issue = pto_whole_ticks((uint64_t)timing->chip->scalar.dispatch_cycles);
    pto_timed timed;
    describe(&timed, instr, pto_to_cycles(core->scalar_clock + issue));
    bool is_barrier = instr->op == PTO_BARRIER;
    size_t set = is_barrier ? 0 : counter->taken++ % PTO_CROSS_HISTORY;
    uint64_t until = is_barrier ? pto_core_last_cycle(core) : counter->cycle[set];
    timed.start_cycle = timed.dispatch_cycle;
    timed.free_cycle = timed.done_cycle = PTO_MAX(timed.start_cycle, until);
    if (until > timed.start_cycle)
        core->scalar_step = stall(timing, &core->stats->pipe[PTO_PIPE_S], &timed,
                                  is_barrier ? PTO_STALL_BARRIER : PTO_STALL_CROSS_FLAG,
                                  is_barrier ? pto_core_last_step(core) : counter->step[set],
                                  timed.start_cycle, until);
    core->scalar_clock = pto_whole_ticks(timed.done_cycle);
    core->stats->pipe[PTO_PIPE_S].instructions++;
    return notify_timed(timing, core, &timed);
}

/* Dispatches from the current batch until it ends or the scalar unit is blocked. */
static pto_status dispatch_batch(pto_timing *timing, pto_core *core)
{
    const pto_pipe_state *scalar = &core->pipe[PTO_PIPE_S];
    for (; core->next < core->batch.count && scalar->head == scalar->tail; core->next++) {
        const pto_instr *instr = &core->batch.instr[core->next];
        if (instr->scalar_ops && !core->charged) {
            core->scalar_clock += instr->scalar_ops * timing->scalar_op_ticks;
            if (PTO_UNLIKELY(timing->observes_timing))
                PTO_TRY(notify_scalar_work(timing, core, instr));
            if (core->scalar_clock >> (PTO_CYCLE_BITS + PTO_TICK_BITS))
                return pto_schedule(timing, pto_to_cycles(core->scalar_clock), core,
                                    PTO_EVENT_FINISH, 0);
        }
        core->charged = true;
        if (PTO_UNLIKELY(instr->pipe == PTO_PIPE_ALL || instr->op == PTO_CROSS_WAIT)) {
            bool passed;
            PTO_TRY(hold_scalar(timing, core, instr, &passed));
            if (!passed)
                break;
        } else {
            pto_pipe_state *pipe = &core->pipe[instr->pipe];
            if (pipe->tail - pipe->head == pipe->depth)
                break;
            PTO_TRY(enqueue(timing, core, pipe, instr));
        }
        core->charged = false;
    }
    return PTO_OK;
}

static pto_status report_dispatched(pto_timing *timing, pto_core *core)
{
    size_t first = core->reported, count = core->next - first;
    if (count == 0)
        return PTO_OK;
    core->reported = core->next;
    timing->result->instructions += count;
    timing->work += count;
    PTO_NOTIFY(timing, dispatched, &core->place, core->batch.instr + first, count,
               core->position + first);
    return PTO_OK;
}

pto_status pto_core_run(pto_timing *timing, pto_core *core)
{
    for (int batches = 0; core->phase == PTO_CORE_RUNNING; batches++) {
        if (PTO_UNLIKELY(timing->path.steps.count >= timing->path.prune_at))
            PTO_TRY(pto_prune_steps(timing));
        PTO_TRY(dispatch_batch(timing, core));
        PTO_TRY(report_dispatched(timing, core));
        if (core->next < core->batch.count ||
            core->pipe[PTO_PIPE_S].head != core->pipe[PTO_PIPE_S].tail)
            return PTO_OK;
        /* A core that needs no event could run for ever; let the caller look up now and then. */
        if (batches == PTO_BATCHES_PER_TURN)
            return pto_schedule(timing, timing->now, core, PTO_EVENT_START, PTO_RESUME);
        core->position += core->batch.count;
        core->next = core->reported = 0;
        if (pto_stream_next(core->stream, &core->batch, timing->error) != PTO_OK)
            return pto_core_blame(timing, core);
        if (core->batch.count == 0)
            core->phase = PTO_CORE_DRAINING;
    }
    if (core->phase != PTO_CORE_DRAINING || !queues_are_empty(core))
        return PTO_OK;
    core->phase = PTO_CORE_FINISHING;
    return pto_schedule(timing, pto_core_last_cycle(core), core, PTO_EVENT_FINISH, 0);
}

pto_status pto_core_start(pto_timing *timing, pto_core *core)
{
    core->flags_begun = 0;
    core->charged = false;
    core->matmuls.dispatched = core->matmuls.timed = core->drains.dispatched = core->drains.timed =
        0;
    core->batch = (pto_batch){0};
    core->next = core->reported = 0;
    core->position = 0;
    core->scalar_skipped_cycles += core->task_handed_cycle - pto_to_cycles(core->scalar_clock);
    core->stats->pipe[PTO_PIPE_S].stall_cycles[PTO_STALL_TASK_START] +=
        timing->now - core->task_handed_cycle;
    core->scalar_clock = pto_whole_ticks(timing->now);
    for (pto_pipe id = 0; id < PTO_PIPE_COUNT; id++) {
        core->pipe[id].free_cycle = timing->now;
        core->pipe[id].free_step = core->scalar_step;
    }
    core->phase = PTO_CORE_RUNNING;
    pto_stream_start(core->stream, core->place.task, core->place.lane, NULL);
    return pto_core_run(timing, core);
}

pto_status pto_core_transfer(pto_timing *timing, pto_core *core, pto_pipe id)
{
    pto_pipe_state *pipe = &core->pipe[id];
    if (!pto_dma_advance(&timing->dma, &timing->memory, &pipe->transfers[pipe->head & pipe->mask],
                         timing->now, core->place.core * PTO_PIPE_COUNT + id, &pipe->step))
        return pto_out_of_memory(timing->error);
    pipe->port_requests = pipe->step.port_requests;
    timing->port_pending += pipe->port_requests;
    return pipe->port_requests ? PTO_OK : pto_core_window_done(timing, core, id);
}

pto_status pto_core_window_done(pto_timing *timing, pto_core *core, pto_pipe id)
{
    pto_pipe_state *pipe = &core->pipe[id];
    pto_timed *timed = &pipe->queue[pipe->head & pipe->mask].timed;
    timed->done_cycle = PTO_MAX(timed->done_cycle, pipe->step.done_cycle);
    pipe->l2_wait_cycles += pipe->step.l2_wait_cycles;
    pipe->hbm_wait_cycles += pipe->step.hbm_wait_cycles;
    PTO_NOTIFY(timing, transferred, timing->now, pipe->step.free_cycle, &timing->memory.traffic);
    if (!pipe->step.last)
        return schedule_window(timing, core, id, pipe->step.free_cycle);
    pto_transfer_free(&pipe->transfers[pipe->head & pipe->mask]);
    pipe->transferring = false;
    uint32_t stirred = PTO_BIT(id);
    pto_pipe_stats *stats = &core->stats->pipe[id];
    ending end = {timed->start_cycle, timed->done_cycle, pipe->free_step};
    spend(timing, timed, PTO_PATH_L2, pipe->l2_wait_cycles, &stats->stall_cycles[PTO_STALL_L2],
          &end);
    spend(timing, timed, PTO_PATH_HBM, pipe->hbm_wait_cycles, &stats->stall_cycles[PTO_STALL_HBM],
          &end);
    spend(timing, timed, PTO_PATH_WORK, pipe->step.free_cycle - end.free_cycle, &stats->busy_cycles,
          &end);
    PTO_TRY(retire(timing, core, id, end, &stirred));
    PTO_TRY(drain_pipes(timing, core, stirred));
    return pto_core_run(timing, core);
}
