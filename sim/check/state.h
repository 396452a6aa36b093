/* The checker's state, shared by its files. Order is proved at three distances: lane.c between the
 * pipes of a core, cross.c between the cores of a gang, and global.c between tasks. */
#ifndef PTO_SIM_CHECK_STATE_H
#define PTO_SIM_CHECK_STATE_H

#include "sim/check/ancestry.h"
#include "sim/check/bundles.h"
#include "sim/check/checker.h"
#include "sim/check/shadow.h"
#include "sim/check/undefined.h"
#include "sim/engine/task_window.h"
#include "traces/order.h"

typedef struct pto_cross_member pto_cross_member;

/* Tasks that started together, from then until all tasks before them have finished too. */
typedef struct {
    uint64_t first;
    uint32_t tasks, lanes; /* lanes of each task */
    uint32_t unfinished;   /* lanes */
    pto_task_kind kind;
    uint64_t after_all_below;
    pto_task_numbers after;
    pto_book book; /* a source is a member and a pipe */
    /* These are by member, and NULL until a cross-core flag is used. */
    pto_cross_member *cross;
    pto_clock *heard; /* for each member, what it knows of each member */
} pto_checked_gang;

typedef struct {
    /* While raised, what its set conveys. Once lowered, all that could have held up its wait. */
    pto_clock clock;
    pto_site set, wait;
    uint64_t task; /* that last used it, plus 1 */
} pto_checked_flag;

typedef struct {
    pto_checked_gang *gang;
    uint32_t member, core;
    pto_whereabouts where;
    bool stuck;
    int64_t raised_flags;
    pto_clock issued;
    pto_clock known[PTO_PIPE_COUNT]; /* what has finished before each pipe's next instruction */
    pto_clock final_matmul;          /* what the end of the last FINAL matmul implies */
    pto_buffer_shadow shadow[PTO_BUFFER_COUNT];
    pto_undefined undefined;
    PTO_ARRAY(pto_checked_flag) flags;   /* those that it has ever set */
    uint16_t flag_place[PTO_FLAG_COUNT]; /* in `flags`, plus 1 */
    pto_order order;
} pto_checked_lane;

/* The oldest gang may begin before the engine's window of tasks does. */
enum { PTO_GANG_SLOTS = 2 * PTO_TASK_WINDOW };

/* How many tasks back a finding can name the core. */
enum { PTO_REMEMBERED_TASKS = 1 << 16 };

enum { PTO_DIGESTS = 128 };

/* What the checker needs of an instruction and all its kin. */
typedef struct {
    uint32_t kin;
    bool is_tracked_globally;
    pto_touch_plan touches;
} pto_digest;

struct pto_checker {
    pto_observer observer;
    const pto_tensor *tensors;
    size_t tensor_count;
    pto_limits limits;
    int64_t cache_line_bytes;
    bool out_of_memory;
    pto_folder faults, warnings;
    pto_checked_lane **lanes; /* by core; NULL until first used */
    pto_written *written;     /* by tensor */
    pto_patterns patterns;
    pto_ledger_pool pool;
    pto_book retired; /* a source is a lane, and a tick is a task */
    pto_series_list drained;
    uint64_t next_to_retire, tasks_begun; /* the second is one past the highest number */
    pto_ancestry ancestry;
    pto_digest digests[PTO_DIGESTS]; /* by kin */
    /* From here on, only what belongs to tasks below `tasks_begun` is initialised. */
    pto_checked_gang gangs[PTO_GANG_SLOTS]; /* by first task; `tasks` is 0 in a free one */
    struct {
        uint16_t index; /* of the core of lane 0 */
        uint8_t kind;
    } placed[PTO_REMEMBERED_TASKS];
};

/* What a set on `pipe` conveys. */
static inline pto_clock pto_conveyed(const pto_checked_lane *lane, pto_pipe pipe)
{
    pto_clock clock = lane->known[pipe];
    clock.at[pipe] = lane->issued.at[pipe];
    return clock;
}

/* checker.c */
pto_whereabouts pto_whereabouts_of(const pto_checker *checker, uint64_t task, uint32_t lane);
pto_whereabouts pto_member_whereabouts(const pto_checker *checker, const pto_checked_gang *gang,
                                       uint32_t member);

/* lane.c */
void pto_lane_begin(pto_checked_lane *lane);
void pto_lane_check(pto_checker *checker, pto_checked_lane *lane, const pto_instr *instr,
                    size_t count);
void pto_lane_end(pto_checker *checker, pto_checked_lane *lane);
/* The scalar unit has waited for `clock`, so all that it dispatches from now on follows that. */
void pto_lane_learn(pto_checked_lane *lane, const pto_clock *clock);
void pto_lane_free(pto_checked_lane *lane);

/* cross.c */
void pto_check_cross_flag(pto_checker *checker, pto_checked_lane *lane, const pto_instr *instr);
void pto_check_cross_leftovers(pto_checker *checker, const pto_checked_gang *gang);
void pto_cross_free(pto_checked_gang *gang);

/* global.c */
void pto_check_global(pto_checker *checker, pto_checked_lane *lane, const pto_instr *instr);
/* Checks a gang's accesses against those of the tasks before it, which have all been retired. */
void pto_retire_accesses(pto_checker *checker, pto_checked_gang *gang);

#endif
