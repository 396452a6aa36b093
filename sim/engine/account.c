/* Where the cycles went: the parts of stall accounting and of the critical path that lie outside a
 * core's inner loops. */
#include "sim/engine/state.h"

#include <string.h>

static const pto_timed no_instruction;

pto_step_id pto_core_last_step(const pto_core *core)
{
    uint64_t last = pto_to_cycles(core->scalar_clock);
    pto_step_id step = core->scalar_step;
    for (pto_pipe id = 0; id < PTO_PIPE_COUNT; id++) {
        if (core->pipe[id].done_cycle > last) {
            last = core->pipe[id].done_cycle;
            step = core->pipe[id].done_step;
        }
    }
    return step;
}

void pto_account_lane_start(pto_timing *timing, pto_core *core)
{
    core->task_handed_cycle = timing->now;
    core->scalar_step = pto_path_add(&timing->path, timing->event_step, PTO_PATH_TASK,
                                     &no_instruction, core->task_start_cycle);
}

void pto_account_lane_end(pto_timing *timing, const pto_core *core)
{
    bool scalar_ends_it = pto_to_cycles(core->scalar_clock) == timing->now;
    timing->event_step = pto_path_add(&timing->path, pto_core_last_step(core),
                                      scalar_ends_it ? PTO_PATH_DISPATCH : PTO_PATH_TASK,
                                      &no_instruction, timing->now);
}

pto_status pto_account_cross_set(pto_timing *timing, pto_core *core, pto_cross_set set)
{
    if (!PTO_PUSH(core->cross_sets, set))
        return pto_out_of_memory(timing->error);
    pto_cross_set *at = &core->cross_sets.items[core->cross_sets.count - 1];
    for (; at > core->cross_sets.items + core->first_cross_set && at[-1].cycle > set.cycle; at--)
        *at = at[-1];
    *at = set;
    return PTO_OK;
}

void pto_account_cross_arrival(pto_timing *timing, pto_core *sender)
{
    pto_cross_set *sets = sender->cross_sets.items;
    timing->event_step = sets[sender->first_cross_set++].step;
    if (2 * sender->first_cross_set < sender->cross_sets.count)
        return;
    sender->cross_sets.count -= sender->first_cross_set;
    memmove(sets, sets + sender->first_cross_set, sender->cross_sets.count * sizeof *sets);
    sender->first_cross_set = 0;
}

static void hold_pipe_steps(pto_path *path, pto_core *core, pto_pipe id)
{
    pto_pipe_state *pipe = &core->pipe[id];
    pto_path_hold(path, &pipe->free_step);
    pto_path_hold(path, &pipe->done_step);
    for (uint64_t at = 0; pipe->queue && at <= pipe->mask; at++) {
        /* One that has left matters only if the scalar unit may yet be held until its start. */
        pto_queued *entry = &pipe->queue[at];
        if (((at - pipe->head) & pipe->mask) < pipe->tail - pipe->head ||
            pto_whole_ticks(entry->timed.start_cycle) > core->scalar_clock)
            pto_path_hold(path, &entry->step);
    }
}

static void hold_core_steps(pto_path *path, pto_core *core)
{
    pto_path_hold(path, &core->scalar_step);
    for (pto_pipe id = 0; id < PTO_PIPE_COUNT; id++)
        hold_pipe_steps(path, core, id);
    for (pto_flag_state *flag = core->flag; flag < core->flag + core->flags_begun; flag++)
        if (flag->raised)
            pto_path_hold(path, &flag->step);
    for (int turn = 0; turn < PTO_HANDOVER_HISTORY; turn++) {
        pto_path_hold(path, &core->matmuls.turn[turn].start_step);
        pto_path_hold(path, &core->matmuls.turn[turn].end_step);
        pto_path_hold(path, &core->drains.turn[turn].start_step);
        pto_path_hold(path, &core->drains.turn[turn].end_step);
    }
    for (pto_cross_counter *flag = core->cross; flag < core->cross + PTO_MAX_CROSS_IDS; flag++)
        for (uint64_t i = 0; i < PTO_MIN(flag->given - flag->taken, PTO_CROSS_HISTORY); i++)
            pto_path_hold(path, &flag->step[(flag->taken + i) % PTO_CROSS_HISTORY]);
    for (size_t i = core->first_cross_set; i < core->cross_sets.count; i++)
        pto_path_hold(path, &core->cross_sets.items[i].step);
}

pto_status pto_prune_steps(pto_timing *timing)
{
    pto_path_hold(&timing->path, &timing->event_step);
    for (uint32_t i = 0; i < timing->core_count; i++)
        if (timing->cores[i])
            hold_core_steps(&timing->path, timing->cores[i]);
    return pto_path_prune(&timing->path) ? PTO_OK : pto_out_of_memory(timing->error);
}

static uint64_t stalled_cycles(const pto_pipe_stats *stats)
{
    uint64_t cycles = 0;
    for (pto_stall why = 0; why < PTO_STALL_COUNT; why++)
        cycles += stats->stall_cycles[why];
    return cycles;
}

pto_status pto_account_finish(pto_timing *timing)
{
    pto_result *result = timing->result;
    for (uint32_t i = 0; i < timing->core_count; i++) {
        const pto_core *core = timing->cores[i];
        pto_pipe_stats *pipes = result->cores.items[i].pipe, *scalar = &pipes[PTO_PIPE_S];
        /* The scalar unit is busy whenever it is not held, and never waits for its own dispatch. */
        scalar->stall_cycles[PTO_STALL_DISPATCH] = 0;
        for (pto_pipe id = 0; core && id < PTO_PIPE_COUNT; id++)
            pipes[id].instructions += core->pipe[id].tail;
        if (core)
            scalar->busy_cycles = pto_to_cycles(core->scalar_clock) - core->scalar_skipped_cycles -
                                  stalled_cycles(scalar);
        for (pto_pipe_stats *pipe = pipes; pipe < pipes + PTO_PIPE_COUNT; pipe++)
            pipe->idle_cycles = result->cycles - pipe->busy_cycles - stalled_cycles(pipe);
    }
    if (pto_task_window_is_done(timing->tasks) &&
        !pto_path_sum(&timing->path, timing->event_step, &result->path))
        return pto_out_of_memory(timing->error);
    return PTO_OK;
}
