#include "traces/lookahead.h"

#include <stdlib.h>
#include <string.h>

/* Two flags for each other pipe, and a barrier. */
enum { MAX_ADDED_BEFORE = 4 * PTO_PIPE_COUNT };

void pto_lookahead_start(pto_lookahead *window, pto_target target)
{
    window->target = target;
    window->taken = window->first = window->next = 1;
    window->last = (pto_stamps){{0}};
    memset(window->known, 0, sizeof window->known);
    memset(window->departed, 0, sizeof window->departed);
    memset(window->ids_used, 0, sizeof window->ids_used);
    window->final_matmul = window->small_matmul = window->plain_drain = 0;
    window->front_count = 0;
    window->before.count = window->before_taken = 0;
    pto_hazards_reset(&window->hazards);
}

void pto_lookahead_free(pto_lookahead *window)
{
    free(window->before.items);
    free(window->moved.items);
    free(window->batch.items);
    pto_hazards_free(&window->hazards);
}

/* An id whose last wait comes before a set that conveys `at_set`, or -1. */
static int free_id(const pto_lookahead *window, pto_pipe from, pto_pipe to,
                   const pto_stamps *at_set)
{
    int used = window->ids_used[from][to];
    for (int id = 0; id < used; id++)
        if (window->waited[pto_flag_number(from, to, (size_t)id)] <= at_set->at[to])
            return id;
    return used < (int)window->target.limits->event_ids ? used : -1;
}

PTO_INLINE void add_before(pto_lookahead *window, pto_slot *slot, pto_added added)
{
    window->before.items[window->before.count++] = added;
    slot->before_count++;
}

PTO_INLINE void add_wait(pto_lookahead *window, pto_slot *slot, pto_added set,
                         const pto_stamps *conveyed)
{
    add_before(window, slot, (pto_added){PTO_WAIT_FLAG, set.from, set.to, set.id});
    window->last.at[set.to] = window->waited[pto_flag_number(set.from, set.to, set.id)] =
        2 * window->next;
    window->ids_used[set.from][set.to] = PTO_MAX(window->ids_used[set.from][set.to], set.id + 1);
    if (set.to != PTO_PIPE_S) {
        pto_stamps_join(&window->known[set.to], conveyed);
        return;
    }
    for (pto_pipe pipe = 0; pipe < PTO_PIPE_COUNT; pipe++)
        pto_stamps_join(&window->known[pipe], conveyed);
}

static void add_barrier(pto_lookahead *window, pto_slot *slot, pto_pipe pipe)
{
    add_before(window, slot, (pto_added){PTO_BARRIER, pipe});
    if (pipe != PTO_PIPE_ALL) {
        window->known[pipe].at[pipe] = window->last.at[pipe];
        return;
    }
    for (pipe = 0; pipe < PTO_PIPE_COUNT; pipe++)
        window->known[pipe] = window->last;
}

/* A set and its wait together, just before the new instruction. */
static bool add_flag_here(pto_lookahead *window, pto_slot *slot, pto_pipe from, pto_pipe to)
{
    pto_stamps conveyed = window->known[from];
    conveyed.at[from] = window->last.at[from];
    int id = free_id(window, from, to, &conveyed);
    if (id < 0)
        return false;
    pto_added set = {PTO_SET_FLAG, from, to, (uint8_t)id};
    add_before(window, slot, set);
    add_wait(window, slot, set, &conveyed);
    return true;
}

static bool add_flag_after_producer(pto_lookahead *window, pto_slot *slot, pto_pipe from,
                                    pto_pipe to, uint32_t stamp)
{
    pto_slot *producer = stamp / 2 >= (uint32_t)window->first
                             ? &window->slot[stamp / 2 % PTO_LOOKAHEAD_SLOTS]
                             : NULL;
    const pto_stamps *conveyed = producer ? &producer->conveyed : &window->departed[from];
    int id = free_id(window, from, to, conveyed);
    if (id < 0)
        return false;
    pto_added set = {PTO_SET_FLAG, from, to, (uint8_t)id};
    if (producer) {
        producer->after[producer->after_count].to = set.to;
        producer->after[producer->after_count++].id = set.id;
    } else {
        window->front[window->front_count++] = set;
    }
    add_wait(window, slot, set, conveyed);
    return true;
}

static void order_after(pto_lookahead *window, pto_slot *slot, pto_pipe from, int32_t stamp)
{
    pto_pipe to = slot->prepared->instr.pipe;
    /* With every id in doubt, a flag the other way proves that their waits have passed. */
    bool ordered =
        pto_has_flags(window->target.core, from, to) &&
        (add_flag_after_producer(window, slot, from, to, (uint32_t)stamp) ||
         add_flag_here(window, slot, from, to) ||
         (add_flag_here(window, slot, to, from) && add_flag_here(window, slot, from, to)));
    if (!ordered)
        add_barrier(window, slot, PTO_PIPE_ALL);
}

/* Drops the needs that the cube and FixPipe meet by themselves. */
static void waive_cube_needs(pto_lookahead *window, const pto_instr *instr, int32_t stamp,
                             pto_stamps *needs)
{
    if (instr->pipe == PTO_PIPE_FIX) {
        if (!instr->unit_flag)
            window->plain_drain = stamp;
        else if (needs->at[PTO_PIPE_M] <= window->final_matmul)
            needs->at[PTO_PIPE_M] = 0;
        return;
    }
    if (instr->unit_flag && needs->at[PTO_PIPE_FIX] > window->plain_drain)
        needs->at[PTO_PIPE_FIX] = window->plain_drain;
    if (instr->unit_flag == PTO_UNIT_FLAG_FINAL)
        window->final_matmul = stamp;
    int64_t fractals = (int64_t)(instr->tile[1].valid_rows / PTO_FRACTAL_ROWS) *
                       (instr->tile[2].valid_cols / PTO_FRACTAL_ROWS);
    if (fractals < window->target.limits->cube_chain_fractals)
        window->small_matmul = stamp;
    else
        needs->at[PTO_PIPE_M] = PTO_MIN(needs->at[PTO_PIPE_M], window->small_matmul);
}

/* Newest first, since waiting for it often settles the others. */
static void meet_needs(pto_lookahead *window, pto_slot *slot, pto_pipe own, const pto_needs *needs)
{
    const int32_t *known = window->known[own].at, *needed = needs->stamps.at;
    for (uint32_t open = needs->raised & ~PTO_BIT(own); open;) {
        pto_pipe newest = (pto_pipe)__builtin_ctz(open);
        for (uint32_t rest = open & (open - 1); rest; rest &= rest - 1)
            if (needed[__builtin_ctz(rest)] > needed[newest])
                newest = (pto_pipe)__builtin_ctz(rest);
        open &= ~PTO_BIT(newest);
        if (needed[newest] > known[newest])
            order_after(window, slot, newest, needed[newest]);
    }
    if (needed[own] > known[own] && own != PTO_PIPE_S)
        add_barrier(window, slot, own);
}

static bool synchronise_slot(pto_lookahead *window, pto_slot *slot, int32_t stamp)
{
    const pto_instr *instr = &slot->prepared->instr;
    pto_pipe own = instr->pipe;
    if (own == PTO_PIPE_ALL)
        return true;
    if (instr->tile_count || instr->window) {
        pto_needs needs = {window->known[own]};
        if (!pto_hazards_add(&window->hazards, slot->prepared, slot->shift_bytes,
                             window->target.tensors, stamp, &needs) ||
            !PTO_RESERVE(window->before, window->before.count + MAX_ADDED_BEFORE))
            return false;
        if (own == PTO_PIPE_M || own == PTO_PIPE_FIX)
            waive_cube_needs(window, instr, stamp, &needs.stamps);
        meet_needs(window, slot, own, &needs);
    }
    slot->conveyed = window->known[own];
    slot->conveyed.at[own] = window->last.at[own] = stamp;
    return true;
}

bool pto_lookahead_push(pto_lookahead *window, bool synchronise)
{
    pto_slot *slot = pto_lookahead_slot(window);
    slot->before_count = slot->after_count = 0;
    if (synchronise && !synchronise_slot(window, slot, 2 * window->next + 1))
        return false;
    window->next++;
    return true;
}

PTO_INLINE pto_instr *append_added(pto_instr *out, pto_added added, const pto_slot *beside)
{
    static const pto_instr blank;
    *out = blank;
    out->op = added.op;
    out->pipe = added.op == PTO_WAIT_FLAG ? added.to : added.from;
    out->from = added.op == PTO_BARRIER ? 0 : added.from;
    out->to = added.to;
    out->id = added.id;
    out->file = beside->file;
    out->line = beside->line;
    return out + 1;
}

PTO_INLINE void append_own(pto_lookahead *window, pto_instr *out, const pto_slot *slot)
{
    *out = slot->prepared->instr;
    out->scalar_ops = slot->scalar_ops;
    out->file = slot->file;
    out->line = slot->line;
    if (!slot->shift_bytes)
        return;
    pto_moved *moved = &window->moved.items[window->moved.count++];
    moved->window = *out->window;
    moved->box = *out->box;
    moved->window.offset_bytes = moved->box.offset_bytes += slot->shift_bytes;
    moved->box.end_bytes += slot->shift_bytes;
    out->window = &moved->window;
    out->box = &moved->box;
}

bool pto_lookahead_take(pto_lookahead *window, int32_t most)
{
    uint32_t first = (uint32_t)window->taken,
             end = (uint32_t)PTO_MIN(window->first, window->taken + most);
    size_t count = window->front_count, moved_count = 0;
    window->batch.count = window->moved.count = 0;
    if (first == end)
        return true;
    for (uint32_t at = first; at < end; at++) {
        const pto_slot *slot = &window->slot[at % PTO_LOOKAHEAD_SLOTS];
        count += slot->before_count + 1U + slot->after_count;
        moved_count += slot->shift_bytes != 0;
    }
    if (!PTO_RESERVE(window->batch, count) || !PTO_RESERVE(window->moved, moved_count))
        return false;
    pto_instr *out = window->batch.items;
    for (uint32_t i = 0; i < window->front_count; i++)
        out = append_added(out, window->front[i], &window->slot[first % PTO_LOOKAHEAD_SLOTS]);
    size_t before = window->before_taken;
    for (uint32_t at = first; at < end; at++) {
        const pto_slot *slot = &window->slot[at % PTO_LOOKAHEAD_SLOTS];
        uint8_t pipe = slot->prepared->instr.pipe;
        for (size_t last = before + slot->before_count; before < last; before++)
            out = append_added(out, window->before.items[before], slot);
        append_own(window, out++, slot);
        for (int i = 0; i < slot->after_count; i++)
            out = append_added(
                out, (pto_added){PTO_SET_FLAG, pipe, slot->after[i].to, slot->after[i].id}, slot);
        if (pipe != PTO_PIPE_ALL)
            window->departed[pipe] = slot->conveyed;
    }
    window->front_count = 0;
    window->batch.count = count;
    window->taken = (int32_t)end;
    window->before_taken = before;
    if (window->taken == window->first && before) {
        window->before.count -= before;
        memmove(window->before.items, window->before.items + before,
                window->before.count * sizeof(pto_added));
        window->before_taken = 0;
    }
    return true;
}
