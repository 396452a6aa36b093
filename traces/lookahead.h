/* The emitter's window of instructions not yet handed on, and flag insertion inside it.
 *
 * When an instruction needs one on another pipe, the wait goes just before it and the set goes back
 * to just after the producer, or as far back as the window reaches. An event id is reused only once
 * its last wait is known to come before the new set. */
#ifndef PTO_TRACES_LOOKAHEAD_H
#define PTO_TRACES_LOOKAHEAD_H

#include "traces/hazards.h"

enum { PTO_LOOKAHEAD_SLOTS = 128, PTO_LOOKAHEAD_KEPT = 48 };

/* A flag or barrier that was added. */
typedef struct {
    uint8_t op, from, to, id;
} pto_added;

typedef struct {
    pto_instr instr;
    uint8_t before_count, after_count;
    pto_added after[PTO_PIPE_COUNT], before[4 * PTO_PIPE_COUNT];
    pto_stamps conveyed; /* what a set just after it would tell its waiter */
    pto_operands operands;
    PTO_ARRAY(int64_t) list;
} pto_slot;

typedef struct {
    pto_target target;
    /* Slots first..next are in the window. Slot n has stamp 2n + 1, and waits before it have 2n. */
    int32_t first, next;
    pto_stamps last;                     /* the newest on each pipe */
    pto_stamps known[PTO_PIPE_COUNT];    /* what has finished before each pipe's next instruction */
    pto_stamps departed[PTO_PIPE_COUNT]; /* `conveyed` of each pipe's last slot to leave */
    int32_t waited[PTO_PIPE_COUNT][PTO_PIPE_COUNT][PTO_MAX_EVENT_IDS]; /* each id's last wait */
    uint8_t ids_used[PTO_PIPE_COUNT][PTO_PIPE_COUNT];
    int32_t final_matmul, small_matmul, plain_drain; /* the last of each */
    uint32_t front_count;
    pto_added front[PTO_PIPE_COUNT * PTO_PIPE_COUNT]; /* sets that go before the first slot */
    pto_hazards hazards;
    PTO_ARRAY(pto_instr) batch;
    pto_slot slot[PTO_LOOKAHEAD_SLOTS];
} pto_lookahead;

void pto_lookahead_start(pto_lookahead *window, pto_target target);
void pto_lookahead_free(pto_lookahead *window);

static inline int32_t pto_lookahead_count(const pto_lookahead *window)
{
    return window->next - window->first;
}

/* The slot to fill next; the window must not be full. */
static inline pto_slot *pto_lookahead_slot(pto_lookahead *window)
{
    return &window->slot[window->next % PTO_LOOKAHEAD_SLOTS];
}

/* Takes in that slot, now prepared, ordering it after what it depends on if `synchronise` is set.
 * False when memory runs out. */
bool pto_lookahead_push(pto_lookahead *window, bool synchronise);

/* Moves all but the newest `keep` slots, with their flags, into `batch`, which stays valid until
 * the next push. False when memory runs out. */
bool pto_lookahead_take(pto_lookahead *window, int32_t keep);

/* Whether stamps are running out. The window must then be emptied, after a barrier on ALL if it
 * synchronises, and started again. */
static inline bool pto_lookahead_is_worn(const pto_lookahead *window)
{
    return window->next >= INT32_MAX / 4;
}

#endif
