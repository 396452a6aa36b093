/* The timing engine's state, shared by its files: core.c runs one core, dispatch.c hands out tasks,
 * timing.c handles events, and deadlock.c explains a hang. */
#ifndef PTO_SIM_ENGINE_STATE_H
#define PTO_SIM_ENGINE_STATE_H

#include "base/heap.h"
#include "models/cost.h"
#include "models/dma.h"
#include "sim/engine/path.h"
#include "sim/engine/task_window.h"
#include "sim/engine/timing.h"
#include "traces/cross.h"
#include "traces/stream.h"

typedef enum {
    PTO_DO_COMPUTE,
    PTO_DO_TRANSFER,
    PTO_DO_SET,
    PTO_DO_WAIT,
    PTO_DO_BARRIER,
    PTO_DO_CROSS_SET
} pto_action;

/* An instruction in a pipe's queue. */
typedef struct {
    pto_timed timed;
    uint8_t action;
    bool hands_over;       /* a FINAL matmul, or a drain with the unit flag on */
    uint16_t flag;         /* its number; for a cross-core set, its mode */
    uint32_t partner_turn; /* the other side's hand-over that it follows, from 1; or 0 */
    pto_step_id step;      /* the scalar unit's at its dispatch; then that of its start */
    uint32_t latency_cycles;
    uint64_t busy_cycles, conflict_cycles;
} pto_queued;

enum { PTO_HANDOVER_HISTORY = 8, PTO_CROSS_HISTORY = 16 };

typedef struct {
    uint64_t start_cycle, end_cycle;
    pto_step_id start_step, end_step;
    pto_span span;
} pto_handover;

/* One side of the unit flag. */
typedef struct {
    uint32_t dispatched, timed;
    pto_handover turn[PTO_HANDOVER_HISTORY];
} pto_handovers;

typedef struct {
    pto_queued *queue;       /* a ring, which also remembers when departed entries started */
    pto_transfer *transfers; /* beside it, on pipes that reach global memory */
    pto_pipe_stats *stats;
    uint64_t mask, depth;
    uint64_t head, tail;
    uint64_t free_cycle, done_cycle;
    pto_step_id free_step, done_step;
    uint64_t l2_wait_cycles, hbm_wait_cycles; /* of the transfer at its head */
    bool transferring;                        /* its head is with the memory system */
    uint32_t port_requests;                   /* of the window in flight */
    pto_dma_step step;
} pto_pipe_state;

typedef struct {
    uint32_t raised; /* sets less waits */
    pto_step_id step;
    uint64_t cycle;
} pto_flag_state;

typedef struct {
    uint64_t given, taken;
    uint64_t cycle[PTO_CROSS_HISTORY];
    pto_step_id step[PTO_CROSS_HISTORY];
} pto_cross_counter;

/* A cross-core flag whose event has yet to come. */
typedef struct {
    uint64_t cycle;
    pto_step_id step;
} pto_cross_set;

/* Tasks that started together. */
typedef struct {
    pto_task_kind kind;
    uint32_t members, running;
    pto_cross_pending *pending; /* by member */
    uint32_t core[];            /* by member */
} pto_gang;

typedef enum {
    PTO_CORE_IDLE,
    PTO_CORE_STARTING,
    PTO_CORE_RUNNING,
    PTO_CORE_DRAINING,
    PTO_CORE_FINISHING,
    PTO_CORE_FINISHED
} pto_core_phase;

typedef struct {
    pto_place_info place;
    pto_core_phase phase;
    pto_gang *gang;
    uint32_t member;
    pto_core_stats *stats;
    pto_stream *stream;
    pto_batch batch;
    size_t next, reported; /* in the batch: to dispatch, and to tell the observers of */
    uint64_t position;     /* of the batch in the stream */
    bool charged;          /* the next instruction's scalar work has been counted */
    uint64_t task_handed_cycle, task_start_cycle;
    pto_ticks scalar_clock;
    pto_step_id scalar_step;        /* from its end until `scalar_clock` the scalar unit was busy */
    uint64_t scalar_skipped_cycles; /* of those before `scalar_clock`, the ones outside a task */
    PTO_ARRAY(pto_cross_set) cross_sets; /* in the order of their events, from `first_cross_set` */
    size_t first_cross_set;
    pto_pipe_state pipe[PTO_PIPE_COUNT];
    pto_handovers matmuls, drains;
    bool cross_used;
    uint32_t flags_begun; /* in this task; the rest of `flag` is not initialised */
    pto_cross_counter cross[PTO_MAX_CROSS_IDS];
    pto_scalar_cache cache;
    pto_flag_state flag[PTO_FLAG_COUNT];
} pto_core;

/* Gangs that are ready, in the order that they became so. */
typedef struct {
    uint64_t first, last, count;
} pto_ready_list;

typedef enum {
    PTO_EVENT_TRANSFER,
    PTO_EVENT_CROSS,
    PTO_EVENT_FINISH,
    PTO_EVENT_START
} pto_event_type;

/* The detail of a START event that only resumes a core, and how often it is used. */
enum { PTO_RESUME = 1, PTO_BATCHES_PER_TURN = 1024 };

enum { PTO_KNOWN_COSTS = 256 };

/* What an instruction and its kin cost, on a pipe where that depends on nothing else. */
typedef struct {
    uint32_t kin;
    pto_cost cost;
} pto_known_cost;

struct pto_timing {
    const pto_program *program;
    const pto_chip *chip;
    pto_limits limits;
    pto_answers *answers;
    pto_observer *observers;
    bool observes_timing;
    pto_result *result;
    pto_error *error; /* of the call in progress */
    uint64_t now, work, port_pending;
    bool launched;
    pto_heap events;
    pto_path path;
    pto_step_id event_step; /* of the latest cross-core flag or end of a lane */
    pto_ticks scalar_op_ticks;
    pto_dma dma;
    pto_memory_system memory;
    pto_task_window *tasks;
    pto_stream_group streams;
    pto_known_cost costs[PTO_KNOWN_COSTS];
    uint32_t core_count;
    pto_core **cores; /* NULL until first used */
    bool *busy;       /* by core */
    uint32_t idle_cores[PTO_CORE_KIND_COUNT];
    pto_ready_list unpinned[PTO_TASK_KIND_COUNT], gangs;
    pto_ready_list *pinned; /* by core; a mixed task is on its cube core's */
    uint64_t pinned_count;
    uint64_t next_ready[PTO_TASK_WINDOW];
};

/* timing.c */
pto_status pto_schedule(pto_timing *timing, uint64_t cycle, const pto_core *core,
                        pto_event_type type, uint32_t detail);

/* core.c. Each call runs the core on as far as it can go. */
pto_core *pto_core_create(pto_timing *timing, uint32_t number);
void pto_core_destroy(pto_core *core);
pto_status pto_core_start(pto_timing *timing, pto_core *core);
pto_status pto_core_run(pto_timing *timing, pto_core *core);
/* Issues the next window of the transfer at the head of a pipe. */
pto_status pto_core_transfer(pto_timing *timing, pto_core *core, pto_pipe id);
/* Goes on once that window's time is known. */
pto_status pto_core_window_done(pto_timing *timing, pto_core *core, pto_pipe id);
uint64_t pto_core_last_cycle(const pto_core *core);
/* Puts the core's name and task before the current error's message. */
pto_status pto_core_blame(const pto_timing *timing, const pto_core *core);

/* account.c: what the stalls and the critical path need outside a core's inner loops. */
/* Call it at a lane's FINISH event, and for its sender at a CROSS event. Each sets `event_step`. */
void pto_account_lane_end(pto_timing *timing, const pto_core *core);
void pto_account_cross_arrival(pto_timing *timing, pto_core *sender);
/* The lane was handed to its core now, and starts at `task_start_cycle`. */
void pto_account_lane_start(pto_timing *timing, pto_core *core);
pto_status pto_account_cross_set(pto_timing *timing, pto_core *core, pto_cross_set set);
/* The step of pto_core_last_cycle. */
pto_step_id pto_core_last_step(const pto_core *core);
/* Invalidates every step that is not in the engine's state. */
pto_status pto_prune_steps(pto_timing *timing);
/* Completes each pipe's cycles and the critical path, once the result has its total. */
pto_status pto_account_finish(pto_timing *timing);

/* dispatch.c */
pto_status pto_dispatch(pto_timing *timing);
pto_status pto_lane_finish(pto_timing *timing, pto_core *core);
void pto_leave_gang(pto_core *core);

/* deadlock.c */
pto_status pto_report_deadlock(pto_timing *timing);

#define PTO_NOTIFY(timing, callback, ...)                                                   \
    for (pto_observer *observer = (timing)->observers; observer; observer = observer->next) \
        if (observer->callback)                                                             \
    PTO_TRY(observer->callback(observer, __VA_ARGS__, (timing)->error))

#endif
