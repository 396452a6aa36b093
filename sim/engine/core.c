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
    pto_core *core = calloc(1, sizeof *core);
    if (!core)
        return NULL;
    core->stats = &timing->result->cores.items[number];
    core->place =
        (pto_place_info){.core = number, .kind = core->stats->kind, .index = core->stats->index};
    core->stream = pto_stream_create(timing->program, &timing->limits, timing->answers);
    bool complete = core->stream != NULL;
    for (pto_pipe id = 0; id < PTO_PIPE_COUNT; id++) {
        if (!(pto_core_pipes(core->place.kind) & PTO_BIT(id)))
            continue;
        pto_pipe_state *pipe = &core->pipe[id];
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

static pto_handovers *own_side(pto_core *core, pto_pipe id)
{
    return id == PTO_PIPE_M ? &core->matmuls : &core->drains;
}

static pto_handovers *other_side(pto_core *core, pto_pipe id)
{
    return id == PTO_PIPE_M ? &core->drains : &core->matmuls;
}

/* Gives the pipe's head its last times and removes it. Adds the pipes that this may unblock. */
PTO_INLINE pto_status retire(pto_timing *timing, pto_core *core, pto_pipe id, uint64_t free_cycle,
                             uint64_t done_cycle, uint32_t *stirred)
{
    pto_pipe_state *pipe = &core->pipe[id];
    pto_queued *head = &pipe->queue[pipe->head++ & pipe->mask];
    if (PTO_UNLIKELY(head->partner_turn)) {
        /* It follows its partner block by block, so it cannot end first. */
        uint64_t partner_end =
            other_side(core, id)->turn[head->partner_turn % PTO_HANDOVER_HISTORY].end_cycle;
        uint64_t late = partner_end > free_cycle ? partner_end - free_cycle : 0;
        free_cycle += late;
        done_cycle += late;
    }
    if (PTO_UNLIKELY(head->hands_over)) {
        pto_handovers *side = own_side(core, id);
        side->timed++;
        side->turn[side->timed % PTO_HANDOVER_HISTORY].start_cycle =
            head->timed.start_cycle + (id == PTO_PIPE_M ? head->latency_cycles : 0);
        side->turn[side->timed % PTO_HANDOVER_HISTORY].end_cycle =
            id == PTO_PIPE_M ? done_cycle : free_cycle;
        *stirred |= PTO_BIT(id == PTO_PIPE_M ? PTO_PIPE_FIX : PTO_PIPE_M);
    }
    pipe->free_cycle = head->timed.free_cycle = free_cycle;
    head->timed.done_cycle = done_cycle;
    pipe->done_cycle = PTO_MAX(pipe->done_cycle, done_cycle);
    if (head->action <= PTO_DO_TRANSFER)
        core->stats->pipe[id].busy_cycles += free_cycle - head->timed.start_cycle;
    if (id == PTO_PIPE_S)
        core->scalar_clock = PTO_MAX(core->scalar_clock, pto_whole_ticks(free_cycle));
    return PTO_UNLIKELY(timing->observes_timing) ? notify_timed(timing, core, &head->timed)
                                                 : PTO_OK;
}

/* Times a pipe's queue from its head until it is empty or blocked. */
PTO_INLINE pto_status drain_pipe(pto_timing *timing, pto_core *core, pto_pipe id, uint32_t *stirred)
{
    pto_pipe_state *pipe = &core->pipe[id];
    while (pipe->head < pipe->tail && !pipe->transferring) {
        pto_queued *head = &pipe->queue[pipe->head & pipe->mask];
        pto_timed *timed = &head->timed;
        uint64_t start = PTO_MAX(timed->dispatch_cycle, pipe->free_cycle), free_cycle = start,
                 done_cycle;
        if (PTO_UNLIKELY(head->partner_turn)) {
            const pto_handovers *partner = other_side(core, id);
            if (partner->timed < head->partner_turn)
                break;
            start = PTO_MAX(start,
                            partner->turn[head->partner_turn % PTO_HANDOVER_HISTORY].start_cycle);
        }
        timed->start_cycle = start;
        pto_flag_state *flag = &core->flag[timed->from][timed->to][timed->id];
        if (head->action == PTO_DO_WAIT) {
            if (!flag->raised)
                break;
            flag->raised--;
            done_cycle = free_cycle = PTO_MAX(start, flag->cycle);
        } else if (head->action == PTO_DO_SET) {
            done_cycle = PTO_MAX(start, pipe->done_cycle);
            *flag = (pto_flag_state){flag->raised + 1,
                                     done_cycle + (uint64_t)timing->chip->sync.flag_cycles};
            *stirred |= PTO_BIT(timed->to);
        } else if (head->action == PTO_DO_COMPUTE) {
            free_cycle = start + head->busy_cycles;
            done_cycle = free_cycle + head->latency_cycles;
        } else if (head->action == PTO_DO_BARRIER) {
            done_cycle = free_cycle = PTO_MAX(start, pipe->done_cycle);
        } else if (head->action == PTO_DO_CROSS_SET) {
            done_cycle = PTO_MAX(start, pipe->done_cycle);
            PTO_TRY(pto_schedule(timing, done_cycle, core, PTO_EVENT_CROSS,
                                 head->mode * PTO_MAX_CROSS_IDS + timed->id));
        } else {
            pipe->transferring = true;
            timed->start_cycle = PTO_MAX(start, timing->now);
            timed->done_cycle = 0;
            return pto_schedule(timing, start, core, PTO_EVENT_TRANSFER, id);
        }
        PTO_TRY(retire(timing, core, id, free_cycle, done_cycle, stirred));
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

/* Fills in what an instruction other than a flag or barrier will do on its pipe. */
static pto_status describe_work(pto_timing *timing, pto_core *core, const pto_instr *instr,
                                pto_queued *entry, uint64_t *issues)
{
    const pto_chip *chip = timing->chip;
    pto_pipe_state *pipe = &core->pipe[instr->pipe];
    pto_cost cost = {0};
    entry->action = PTO_DO_COMPUTE;
    if (instr->pipe == PTO_PIPE_V) {
        cost = pto_vector_cost(chip, instr);
        timing->result->vector_elements += cost.work;
    } else if (instr->pipe == PTO_PIPE_M) {
        cost = pto_cube_cost(chip, instr);
        timing->result->cube_macs += cost.work;
    } else if (instr->pipe == PTO_PIPE_S) {
        cost = pto_scalar_cost(chip, instr, timing->program->tensors.items, &core->cache);
    } else if (!instr->window) {
        cost = pto_move_cost(chip, instr);
    } else if (instr->box->run_bytes && (!instr->tile_count || instr->span[0].count)) {
        cost.issues = pto_transfer_init(&pipe->transfers[pipe->tail & pipe->mask], instr,
                                        timing->program->tensors.items);
        if (!cost.issues)
            return pto_out_of_memory(timing->error);
        entry->action = PTO_DO_TRANSFER;
    }
    entry->busy_cycles = cost.busy_cycles;
    entry->latency_cycles = cost.latency_cycles;
    *issues = cost.issues;
    if (instr->unit_flag)
        link_unit_flag(core, instr, entry);
    count_buffer_bytes(&timing->result->traffic, instr);
    return PTO_OK;
}

PTO_INLINE pto_timed timed_from(const pto_instr *instr, uint64_t dispatch_cycle)
{
    return (pto_timed){instr->op, instr->pipe, instr->from, instr->to,
                       instr->id, instr->line, instr->file, dispatch_cycle};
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
PTO_INLINE pto_status enqueue(pto_timing *timing, pto_core *core, const pto_instr *instr)
{
    pto_pipe_state *pipe = &core->pipe[instr->pipe];
    pto_queued *entry = &pipe->queue[pipe->tail & pipe->mask];
    /* Room came when the entry `depth` earlier left the queue to start. */
    pto_ticks room =
        pto_whole_ticks(pipe->queue[(pipe->tail - pipe->depth) & pipe->mask].timed.start_cycle);
    uint64_t issues = 1;
    entry->hands_over = false;
    entry->partner_turn = 0;
    if (instr->op == PTO_SET_FLAG || instr->op == PTO_WAIT_FLAG) {
        entry->action = instr->op == PTO_SET_FLAG ? PTO_DO_SET : PTO_DO_WAIT;
        core->flags_used = true;
    } else if (instr->op == PTO_BARRIER) {
        entry->action = PTO_DO_BARRIER;
    } else if (instr->op == PTO_CROSS_SET) {
        PTO_TRY(check_cross_set(timing, core, instr));
        entry->action = PTO_DO_CROSS_SET;
        entry->mode = instr->mode;
    } else {
        PTO_TRY(describe_work(timing, core, instr, entry, &issues));
    }
    /* The pipe can begin on the first machine instruction while the rest are being dispatched. */
    pto_ticks each = pto_whole_ticks((uint64_t)timing->chip->scalar.dispatch_cycles),
              from = PTO_MAX(core->scalar_clock, room);
    entry->timed = timed_from(instr, pto_to_cycles(from + (issues ? each : 0)));
    if (entry->action != PTO_DO_SET && entry->action != PTO_DO_WAIT)
        entry->timed.from = entry->timed.to = 0, entry->timed.id %= PTO_MAX_EVENT_IDS;
    core->scalar_clock = from + issues * each;
    core->scalar_busy += issues * each;
    core->stats->pipe[instr->pipe].instructions++;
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
    pto_timed timed = timed_from(instr, pto_to_cycles(core->scalar_clock + issue));
    uint64_t until = instr->op == PTO_BARRIER
                         ? pto_core_last_cycle(core)
                         : counter->cycle[counter->taken++ % PTO_CROSS_HISTORY];
    timed.start_cycle = timed.dispatch_cycle;
    timed.free_cycle = timed.done_cycle = PTO_MAX(timed.start_cycle, until);
    core->scalar_clock = pto_whole_ticks(timed.done_cycle);
    core->scalar_busy += issue;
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
            core->scalar_busy += instr->scalar_ops * timing->scalar_op_ticks;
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
            const pto_pipe_state *pipe = &core->pipe[instr->pipe];
            if (pipe->tail - pipe->head == pipe->depth)
                break;
            PTO_TRY(enqueue(timing, core, instr));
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
    if (core->flags_used)
        for (pto_pipe from = 0; from < PTO_PIPE_COUNT; from++)
            if (pto_core_pipes(core->place.kind) & PTO_BIT(from))
                memset(core->flag[from], 0, sizeof core->flag[from]);
    core->flags_used = core->charged = false;
    core->matmuls.dispatched = core->matmuls.timed = core->drains.dispatched = core->drains.timed =
        0;
    core->batch = (pto_batch){0};
    core->next = core->reported = 0;
    core->position = 0;
    core->scalar_clock = pto_whole_ticks(timing->now);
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
    if (!pipe->step.last)
        return pto_schedule(timing, pipe->step.free_cycle, core, PTO_EVENT_TRANSFER, id);
    pto_transfer_free(&pipe->transfers[pipe->head & pipe->mask]);
    pipe->transferring = false;
    uint32_t stirred = PTO_BIT(id);
    PTO_TRY(retire(timing, core, id, pipe->step.free_cycle, timed->done_cycle, &stirred));
    PTO_TRY(drain_pipes(timing, core, stirred));
    return pto_core_run(timing, core);
}
