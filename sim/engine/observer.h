/* Watching the timing engine. Any callback may be NULL. All run on the engine's thread; a status
 * other than PTO_OK ends the run. A warm-up pass is not observed. */
#ifndef PTO_SIM_ENGINE_OBSERVER_H
#define PTO_SIM_ENGINE_OBSERVER_H

#include "models/memory.h"
#include "traces/program.h"

/* One lane of a task, running on a core. It stays at one address until its task finishes. */
typedef struct {
    const pto_task *task;
    int lane;
    uint32_t core; /* index into pto_result.cores */
    pto_core_kind kind;
    uint32_t index;      /* among the cores of its kind */
    uint64_t gang_first; /* number of the first task of its gang; its own if alone */
    uint32_t gang_tasks;
} pto_place_info;

/* An instruction once its timing is known. */
typedef struct {
    uint16_t op;
    uint8_t pipe, from, to, id;
    uint32_t line;
    const char *file;
    uint64_t dispatch_cycle;
    uint64_t start_cycle; /* when its pipe took it up */
    uint64_t free_cycle;  /* when the pipe could take the next; for a wait, when it passed */
    uint64_t done_cycle;  /* when its effects were complete */
} pto_timed;

typedef struct pto_observer pto_observer;
struct pto_observer {
    /* Once per lane. Every lane of a gang starts before any of them dispatches. */
    pto_status (*lane_started)(pto_observer *self, const pto_place_info *place, uint64_t cycle,
                               pto_error *error);
    /* Consecutive instructions of one lane, the first being number `position` in its stream. Over
     * the chip, a CROSS_WAIT is reported once it has passed, so after the sets that it consumed.
     * Within a lane a WAIT_FLAG may come before its set: see traces/order.h. */
    pto_status (*dispatched)(pto_observer *self, const pto_place_info *place,
                             const pto_instr *instr, size_t count, uint64_t position,
                             pto_error *error);
    /* In order for each pipe, but not across pipes or cores. */
    pto_status (*timed)(pto_observer *self, const pto_place_info *place, const pto_timed *timed,
                        pto_error *error);
    /* Once per lane. A task's successors start only after all its lanes have finished. */
    pto_status (*lane_finished)(pto_observer *self, const pto_place_info *place, uint64_t cycle,
                                pto_error *error);
    /* One window of a transfer, in the order of `from_cycle`. `total` is the launch's traffic so
     * far; what it has gained moves between the two cycles. */
    pto_status (*transferred)(pto_observer *self, uint64_t from_cycle, uint64_t to_cycle,
                              const pto_global_traffic *total, pto_error *error);
    /* The scalar unit's work before an instruction; only for an observer that has `timed` too. */
    pto_status (*scalar_worked)(pto_observer *self, const pto_place_info *place,
                                const pto_instr *next, uint64_t from_cycle, uint64_t to_cycle,
                                pto_error *error);
    pto_observer *next;
};

#endif
