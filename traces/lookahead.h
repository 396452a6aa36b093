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
    pto_prepared *prepared;
    int64_t shift_bytes; /* of its window */
    const char *file;
    uint32_t line, scalar_ops;
    pto_stamps conveyed; /* what a set just after it would tell its waiter */
    uint8_t before_count, after_count;
    struct {
        uint8_t to, id;
    } after[PTO_PIPE_COUNT]; /* sets */
} pto_slot;

/* A window and its box, moved. */
typedef struct {
    pto_window window;
    pto_box box;
} pto_moved;

/* Zero it up to `hazards.recent` to begin. The rest is touched only as it is needed. */
typedef struct {
    pto_target target;
    /* Slots first..next are in the window, and taken..first have left it but are not yet in a
     * batch. Slot n has stamp 2n + 1, and waits before it have 2n. */
    int32_t taken, first, next;
    pto_stamps last;                     /* the newest on each pipe */
    pto_stamps known[PTO_PIPE_COUNT];    /* what has finished before each pipe's next instruction */
    pto_stamps departed[PTO_PIPE_COUNT]; /* `conveyed` of each pipe's last slot to be taken */
    uint8_t ids_used[PTO_PIPE_COUNT][PTO_PIPE_COUNT];
    int32_t final_matmul, small_matmul, plain_drain; /* the last of each */
    uint32_t front_count;
    pto_added front[PTO_PIPE_COUNT * PTO_PIPE_COUNT]; /* sets that go before the first slot */
    PTO_ARRAY(pto_added) before; /* what goes before each slot, in turn from `before_taken` */
    size_t before_taken;
    PTO_ARRAY(pto_instr) batch;
    PTO_ARRAY(pto_moved) moved; /* for the batch */
    pto_hazards hazards;
    pto_slot slot[PTO_LOOKAHEAD_SLOTS];
    int32_t waited[PTO_FLAG_COUNT]; /* each used flag's last wait */
} pto_lookahead;

void pto_lookahead_start(pto_lookahead *window, pto_target target);
void pto_lookahead_free(pto_lookahead *window);

static inline int32_t pto_lookahead_count(const pto_lookahead *window)
{
    return window->next - window->first;
}

/* The slot to fill next, up to its `scalar_ops`. The window must not be full, and all that has left
 * it must have been taken. */
static inline pto_slot *pto_lookahead_slot(pto_lookahead *window)
{
    return &window->slot[(uint32_t)window->next % PTO_LOOKAHEAD_SLOTS];
}

/* Takes in that slot, ordering it after what it depends on if `synchronise` is set. False when
 * memory runs out. */
bool pto_lookahead_push(pto_lookahead *window, bool synchronise);

/* All but the newest `keep` slots leave the window. */
static inline void pto_lookahead_close(pto_lookahead *window, int32_t keep)
{
    window->first = PTO_MAX(window->first, window->next - keep);
}

/* Moves up to `most` slots that have left, with their flags, into `batch`, which stays valid until
 * the next take or push. False when memory runs out. */
bool pto_lookahead_take(pto_lookahead *window, int32_t most);

/* Whether stamps are running out. The window must then be emptied, after a barrier on ALL if it
 * synchronises, and started again. */
static inline bool pto_lookahead_is_worn(const pto_lookahead *window)
{
    return window->next >= INT32_MAX / 4;
}

#endif
