#include "sim/engine/path.h"

#include <stdlib.h>
#include <string.h>

enum { FIRST_PRUNING = 1 << 14, WHAT_MASK = (1 << PTO_STEP_END_SHIFT) - 1 };
/* A stretch with more sums than this keeps the lines of only the costlier half. */
enum { MAX_STRETCH_SUMS = 1024 };
/* A step is dead, or has one live child, or is held or has several. */
enum { DEAD, PLAIN, JOINT };

_Static_assert(PTO_OP_COUNT <= 1 << (PTO_STEP_END_SHIFT - PTO_STEP_OP_SHIFT) &&
                   PTO_PATH_CAUSE_COUNT <= 1 << PTO_STEP_PIPE_SHIFT,
               "a step's fields must fit");

bool pto_path_init(pto_path *path)
{
    *path = (pto_path){.prune_at = FIRST_PRUNING};
    return PTO_PUSH(path->steps, (pto_path_step){0});
}

void pto_path_free(pto_path *path)
{
    free(path->steps.items);
    free(path->held.items);
}

static uint64_t end_of(const pto_path_step *step)
{
    return step->end_and_what >> PTO_STEP_END_SHIFT;
}

typedef struct {
    const pto_path_step *old;
    uint8_t *state;          /* by old step */
    pto_step_id *renumbered; /* by old step, for joints */
    pto_path_step *kept;
    pto_step_id kept_count;
    pto_step_id *index; /* a hash table of the kept steps; those of earlier stretches are blanks */
    size_t index_mask;
} pruning;

/* The kept step, from `first` on, with the same position and cause; a new one has no cycles. */
static pto_path_step *like(pruning *prune, const pto_path_step *step, pto_step_id first)
{
    uint64_t what = step->end_and_what & WHAT_MASK;
    size_t slot = ((uintptr_t)step->file + (what << 20) + step->line) * 0x9e3779b97f4a7c15U >> 32;
    for (;; slot++) {
        pto_step_id *entry = &prune->index[slot & prune->index_mask];
        if (*entry < first)
            prune->kept[ *entry = prune->kept_count++] =
                (pto_path_step){step->file, step->line, 0, what};
        pto_path_step *found = &prune->kept[*entry];
        if (found->line == step->line && found->file == step->file &&
            (found->end_and_what & WHAT_MASK) == what)
            return found;
    }
}

static int by_falling_cycles(const void *a, const void *b)
{
    const pto_path_step *left = a, *right = b;
    if (left->end_and_what != right->end_and_what)
        return left->end_and_what < right->end_and_what ? 1 : -1;
    return (left->line > right->line) - (left->line < right->line);
}

/* Adds up the cheap sums from `first` on by pipe and cause alone. */
static void forget_cheap_lines(pruning *prune, pto_step_id first)
{
    uint64_t cycles[1 << PTO_STEP_OP_SHIFT] = {0};
    qsort(&prune->kept[first], prune->kept_count - first, sizeof *prune->kept, by_falling_cycles);
    while (prune->kept_count > first + MAX_STRETCH_SUMS / 2) {
        const pto_path_step *sum = &prune->kept[--prune->kept_count];
        cycles[sum->end_and_what % PTO_COUNT_OF(cycles)] += end_of(sum);
    }
    for (uint64_t what = 0; what < PTO_COUNT_OF(cycles); what++)
        if (cycles[what])
            prune->kept[prune->kept_count++] =
                (pto_path_step){.end_and_what = cycles[what] << PTO_STEP_END_SHIFT | what};
    memset(prune->index, 0, (prune->index_mask + 1) * sizeof *prune->index);
}

/* Replaces the steps from a joint back to the one before it with their sums. */
static void keep_stretch(pruning *prune, pto_step_id joint)
{
    pto_step_id first = prune->kept_count, at = joint;
    do {
        const pto_path_step *step = &prune->old[at];
        uint64_t cycles = end_of(step) - end_of(&prune->old[at = step->parent]);
        if (cycles)
            like(prune, step, first)->end_and_what += cycles << PTO_STEP_END_SHIFT;
    } while (prune->state[at] == PLAIN);
    if (prune->kept_count - first > MAX_STRETCH_SUMS)
        forget_cheap_lines(prune, first);
    pto_step_id parent = prune->renumbered[at];
    for (pto_step_id id = first; id < prune->kept_count; parent = id++) {
        prune->kept[id].parent = parent;
        prune->kept[id].end_and_what += end_of(&prune->kept[parent]) << PTO_STEP_END_SHIFT;
    }
    prune->renumbered[joint] = parent;
}

/* Returns how many steps are live. */
static size_t mark(const pto_path *path, uint8_t *state)
{
    size_t live = 1;
    state[0] = JOINT;
    for (size_t i = 0; i < path->held.count; i++)
        state[*path->held.items[i]] = JOINT;
    for (size_t id = path->steps.count - 1; id > 0; id--) {
        if (state[id] == DEAD)
            continue;
        uint8_t *parent = &state[path->steps.items[id].parent];
        *parent += *parent < JOINT;
        live++;
    }
    return live;
}

bool pto_path_prune(pto_path *path)
{
    size_t count = path->steps.count, slots = 2;
    pruning prune = {path->steps.items, calloc(count, 1), malloc(count * sizeof(pto_step_id)),
                     .kept_count = 1};
    size_t live = prune.state ? mark(path, prune.state) : 1;
    while (slots < 2 * live)
        slots *= 2;
    prune.kept = malloc(live * sizeof *prune.kept);
    prune.index = calloc(slots, sizeof *prune.index);
    prune.index_mask = slots - 1;
    path->failed |= !prune.state || !prune.renumbered || !prune.kept || !prune.index;
    if (!path->failed) {
        prune.kept[0] = (pto_path_step){0};
        prune.renumbered[0] = 0;
        for (const uint8_t *at = prune.state, *last = at + count - 1;
             (at = memchr(at + 1, JOINT, (size_t)(last - at)));)
            keep_stretch(&prune, (pto_step_id)(at - prune.state));
        for (size_t i = 0; i < path->held.count; i++)
            *path->held.items[i] = prune.renumbered[*path->held.items[i]];
        path->steps.count = prune.kept_count;
        memcpy(path->steps.items, prune.kept, prune.kept_count * sizeof *prune.kept);
        path->prune_at = FIRST_PRUNING + 2 * (prune.kept_count + path->held.count);
    }
    path->held.count = 0;
    free(prune.state);
    free(prune.renumbered);
    free(prune.kept);
    free(prune.index);
    return !path->failed;
}

bool pto_path_sum(pto_path *path, pto_step_id last, pto_critical_path *sum)
{
    pto_path_hold(path, &last);
    pto_path_line *lines = pto_path_prune(path) ? malloc(path->steps.count * sizeof *lines) : NULL;
    size_t count = 0;
    for (pto_step_id id = last; lines && id > 0; id = path->steps.items[id].parent) {
        const pto_path_step *step = &path->steps.items[id];
        uint32_t what = step->end_and_what & WHAT_MASK;
        pto_path_cause cause = what % PTO_BIT(PTO_STEP_PIPE_SHIFT);
        pto_pipe pipe = what % PTO_BIT(PTO_STEP_OP_SHIFT) >> PTO_STEP_PIPE_SHIFT;
        uint64_t cycles = end_of(step) - end_of(&path->steps.items[step->parent]);
        bool on_scalar = cause == PTO_PATH_DISPATCH || pipe == PTO_PIPE_ALL;
        sum->cycles[on_scalar ? PTO_PIPE_S : pipe][cause] += cycles;
        if (step->file)
            lines[count++] = (pto_path_line){step->file, step->line,
                                             (pto_op)(what >> PTO_STEP_OP_SHIFT), cycles};
    }
    bool complete = lines && pto_critical_path_add_lines(sum, lines, count);
    free(lines);
    return complete;
}
