#include "sim/engine/state.h"

#include <inttypes.h>
#include <stdlib.h>

/* An event is one key: its cycle, core, type and detail, from the high bits down. */
enum {
    DETAIL_BITS = 6,
    TYPE_BITS = 2,
    CORE_BITS = 12,
    CYCLE_SHIFT = DETAIL_BITS + TYPE_BITS + CORE_BITS
};

_Static_assert(CYCLE_SHIFT + PTO_CYCLE_BITS == 64, "an event must fill its key");

pto_status pto_schedule(pto_timing *timing, uint64_t cycle, const pto_core *core,
                        pto_event_type type, uint32_t detail)
{
    if (cycle >> PTO_CYCLE_BITS)
        return pto_fail(timing->error, PTO_BAD_INPUT,
                        "the run lasts beyond the limit of 2^%d cycles", PTO_CYCLE_BITS);
    uint64_t key = PTO_MAX(cycle, timing->now) << CYCLE_SHIFT |
                   ((uint64_t)core->place.core << TYPE_BITS | type) << DETAIL_BITS | detail;
    return pto_heap_push(&timing->events, key) ? PTO_OK : pto_out_of_memory(timing->error);
}

static pto_status check_tensors_fit(const pto_program *program, const pto_chip *chip,
                                    pto_error *error)
{
    int64_t end = 0;
    for (size_t i = 0; i < program->tensors.count; i++)
        end = PTO_MAX(end, program->tensors.items[i].address + program->tensors.items[i].bytes);
    double needed_gib = (double)end * 0x1p-30;
    if (needed_gib > chip->hbm.size_gib)
        return pto_fail(error, PTO_BAD_INPUT,
                        "the tensors need %.4g GiB, but hbm.size_gib of chip %s is %g", needed_gib,
                        chip->name, chip->hbm.size_gib);
    return PTO_OK;
}

pto_status pto_timing_create(const pto_program *program, const pto_chip *chip, pto_answers *answers,
                             pto_l2 *l2, pto_observer *observers, pto_result *result,
                             pto_timing **created, pto_error *error)
{
    PTO_TRY(check_tensors_fit(program, chip, error));
    pto_timing *timing = *created = calloc(1, sizeof *timing);
    if (!timing)
        return pto_out_of_memory(error);
    timing->program = program;
    timing->chip = chip;
    timing->limits = pto_chip_limits(chip);
    timing->answers = answers;
    timing->observers = observers;
    for (; observers; observers = observers->next)
        timing->observes_timing |= observers->timed != NULL;
    timing->result = result;
    timing->error = error;
    timing->scalar_op_ticks = pto_to_ticks(chip->scalar.op_cycles);
    pto_dma_init(&timing->dma, chip);
    pto_memory_system_init(&timing->memory, chip, l2, NULL);
    uint32_t cubes = timing->idle_cores[PTO_CUBE_CORE] = timing->limits.cube_cores;
    uint32_t count = cubes + (timing->idle_cores[PTO_VECTOR_CORE] = timing->limits.vector_cores);
    timing->tasks = pto_task_window_create(program, answers);
    timing->cores = calloc(count, sizeof(pto_core *));
    timing->busy = calloc(count, sizeof *timing->busy);
    timing->pinned = calloc(count, sizeof *timing->pinned);
    if (!timing->tasks || !timing->cores || !timing->busy || !timing->pinned ||
        !pto_path_init(&timing->path) || !PTO_RESERVE(result->cores, count))
        return pto_out_of_memory(error);
    result->cores.count = timing->core_count = count;
    for (uint32_t i = 0; i < count; i++)
        result->cores.items[i] = i < cubes ? (pto_core_stats){PTO_CUBE_CORE, i}
                                           : (pto_core_stats){PTO_VECTOR_CORE, i - cubes};
    pto_status status = pto_dispatch(timing);
    timing->launched = true;
    return status;
}

void pto_timing_destroy(pto_timing *timing)
{
    if (!timing)
        return;
    for (uint32_t i = 0; i < timing->core_count; i++)
        pto_core_destroy(timing->cores[i]);
    pto_stream_group_free(&timing->streams);
    pto_task_window_destroy(timing->tasks);
    free(timing->cores);
    free(timing->busy);
    free(timing->pinned);
    free(timing->events.items);
    pto_path_free(&timing->path);
    free(timing);
}

void pto_timing_set_port(pto_timing *timing, pto_memory_port *port)
{
    timing->memory.port = port;
}

uint64_t pto_timing_next_cycle(const pto_timing *timing)
{
    return timing->events.count ? timing->events.items[0] >> CYCLE_SHIFT : PTO_NEVER;
}

static pto_status cross_flag_arrives(pto_timing *timing, pto_core *sender, pto_cross_mode mode,
                                     int id)
{
    pto_gang *gang = sender->gang;
    pto_cross_route route;
    pto_account_cross_arrival(timing, sender);
    PTO_TRY(pto_cross_route_of(gang->kind, sender->place.gang_tasks, sender->member, mode, &route,
                               timing->error));
    if (!gang->pending && !(gang->pending = calloc(gang->members, sizeof *gang->pending)))
        return pto_out_of_memory(timing->error);
    if (!pto_cross_arrive(gang->pending, gang->kind, &route, sender->member, mode, id))
        return PTO_OK;
    PTO_EACH_MEMBER(member, route.receivers, gang->kind)
    {
        pto_core *core = timing->cores[gang->core[member]];
        if (core->gang != gang)
            continue;
        core->cross_used = true;
        core->cross[id].step[core->cross[id].given % PTO_CROSS_HISTORY] = timing->event_step;
        core->cross[id].cycle[core->cross[id].given++ % PTO_CROSS_HISTORY] =
            timing->now + (uint64_t)timing->chip->sync.cross_flag_cycles;
        PTO_TRY(pto_core_run(timing, core));
    }
    return PTO_OK;
}

static pto_status handle(pto_timing *timing, uint64_t key)
{
    uint32_t detail = key & (PTO_BIT(DETAIL_BITS) - 1);
    pto_core *core = timing->cores[key >> (DETAIL_BITS + TYPE_BITS) & (PTO_BIT(CORE_BITS) - 1)];
    timing->now = key >> CYCLE_SHIFT;
    switch ((pto_event_type)(key >> DETAIL_BITS & (PTO_BIT(TYPE_BITS) - 1))) {
    case PTO_EVENT_TRANSFER:
        return pto_core_transfer(timing, core, detail);
    case PTO_EVENT_CROSS:
        return cross_flag_arrives(timing, core, detail / PTO_MAX_CROSS_IDS,
                                  (int)(detail % PTO_MAX_CROSS_IDS));
    case PTO_EVENT_FINISH:
        return pto_lane_finish(timing, core);
    default:
        return detail == PTO_RESUME ? pto_core_run(timing, core) : pto_core_start(timing, core);
    }
}

pto_status pto_timing_advance(pto_timing *timing, uint64_t until_cycle, uint64_t work_limit,
                              pto_error *error)
{
    timing->error = error;
    for (timing->work = 0; timing->events.count && timing->work < work_limit &&
                           pto_timing_next_cycle(timing) <= until_cycle;
         timing->work++)
        PTO_TRY(handle(timing, pto_heap_pop(&timing->events)));
    return PTO_OK;
}

pto_status pto_timing_port_answer(pto_timing *timing, uint32_t token, uint64_t cycle,
                                  pto_error *error)
{
    timing->error = error;
    pto_core *core = timing->cores[token / PTO_PIPE_COUNT];
    pto_pipe_state *pipe = &core->pipe[token % PTO_PIPE_COUNT];
    uint64_t late = cycle > pipe->step.free_cycle ? cycle - pipe->step.free_cycle : 0;
    pipe->step.free_cycle += late;
    pipe->step.done_cycle += late;
    pipe->step.hbm_wait_cycles += late;
    timing->port_pending--;
    return --pipe->port_requests ? PTO_OK
                                 : pto_core_window_done(timing, core, token % PTO_PIPE_COUNT);
}

uint64_t pto_timing_port_pending(const pto_timing *timing)
{
    return timing->port_pending;
}

pto_status pto_timing_finish(pto_timing *timing, pto_error *error)
{
    pto_result *result = timing->result;
    const pto_chip *chip = timing->chip;
    bool stuck = timing->events.count == 0 && timing->port_pending == 0 &&
                 !pto_task_window_is_done(timing->tasks);
    uint32_t started[PTO_CORE_KIND_COUNT] = {0};
    timing->error = error;
    result->cycles = timing->now;
    for (uint32_t i = 0; i < timing->core_count; i++)
        if (timing->cores[i])
            result->cycles = PTO_MAX(result->cycles, pto_core_last_cycle(timing->cores[i]));
    for (uint32_t i = 0; i < timing->core_count; i++) {
        pto_core *core = timing->cores[i];
        if (!core)
            continue;
        started[core->place.kind]++;
        if (core->phase != PTO_CORE_IDLE && core->phase != PTO_CORE_FINISHED &&
            result->cycles > core->task_start_cycle)
            core->stats->active_cycles += result->cycles - core->task_start_cycle;
    }
    PTO_TRY(pto_account_finish(timing));
    result->traffic.global = timing->memory.traffic;
    uint32_t cubes = started[PTO_CUBE_CORE], vectors = started[PTO_VECTOR_CORE];
    result->launch_us = (chip->launch.base_ns + cubes * chip->launch.per_cube_core_ns +
                         vectors * chip->launch.per_vector_core_ns +
                         (cubes && vectors ? chip->launch.mixed_ns : 0)) /
                        1000;
    result->time_us = result->launch_us + (double)result->cycles / chip->clock_mhz;
    return stuck && result->faults.count == 0 ? pto_report_deadlock(timing) : PTO_OK;
}
