#include "traces/lookahead.h"

#include <stdlib.h>
#include <string.h>

void pto_lookahead_start(pto_lookahead *window, pto_target target)
{
    window->target = target;
    window->first = window->next = 1;
    window->last = (pto_stamps){{0}};
    memset(window->known, 0, sizeof window->known);
    memset(window->departed, 0, sizeof window->departed);
    memset(window->ids_used, 0, sizeof window->ids_used);
    window->final_matmul = window->small_matmul = window->plain_drain = 0;
    window->front_count = 0;
    pto_hazards_reset(&window->hazards);
}

void pto_lookahead_free(pto_lookahead *window)
{
    for (int i = 0; i < PTO_LOOKAHEAD_SLOTS; i++)
        free(window->slot[i].list.items);
    free(window->batch.items);
    pto_hazards_free(&window->hazards);
}

/* An id whose last wait comes before a set that conveys `at_set`, or -1. */
static int free_id(const pto_lookahead *window, pto_pipe from, pto_pipe to,
                   const pto_stamps *at_set)
{
    int used = window->ids_used[from][to];
    for (int id = 0; id < used; id++)
        if (window->waited[from][to][id] <= at_set->at[to])
            return id;
    return used < (int)window->target.limits->event_ids ? used : -1;
}

static void add_wait(pto_lookahead *window, pto_slot *slot, pto_added set,
                     const pto_stamps *conveyed)
{
    slot->before[slot->before_count++] = (pto_added){PTO_WAIT_FLAG, set.from, set.to, set.id};
    window->last.at[set.to] = window->waited[set.from][set.to][set.id] = 2 * window->next;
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
    slot->before[slot->before_count++] = (pto_added){PTO_BARRIER, pipe};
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
    slot->before[slot->before_count++] = set;
    add_wait(window, slot, set, &conveyed);
    return true;
}

static bool add_flag_after_producer(pto_lookahead *window, pto_slot *slot, pto_pipe from,
                                    int32_t stamp)
{
    pto_pipe to = slot->instr.pipe;
    pto_slot *producer =
        stamp / 2 >= window->first ? &window->slot[stamp / 2 % PTO_LOOKAHEAD_SLOTS] : NULL;
    const pto_stamps *conveyed = producer ? &producer->conveyed : &window->departed[from];
    int id = free_id(window, from, to, conveyed);
    if (id < 0)
        return false;
    pto_added set = {PTO_SET_FLAG, from, to, (uint8_t)id};
    if (producer)
        producer->after[producer->after_count++] = set;
    else
        window->front[window->front_count++] = set;
    add_wait(window, slot, set, conveyed);
    return true;
}

static void order_after(pto_lookahead *window, pto_slot *slot, pto_pipe from, int32_t stamp)
{
    pto_pipe to = slot->instr.pipe;
    /* With every id in doubt, a flag the other way proves that their waits have passed. */
    bool ordered =
        pto_has_flags(window->target.core, from, to) &&
        (add_flag_after_producer(window, slot, from, stamp) ||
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

static bool synchronise_slot(pto_lookahead *window, pto_slot *slot, int32_t stamp)
{
    const pto_instr *instr = &slot->instr;
    pto_pipe own = instr->pipe;
    if (own == PTO_PIPE_ALL)
        return true;
    if (instr->tile_count || instr->window) {
        pto_stamps needs;
        if (!pto_hazards_add(&window->hazards, instr, window->target.tensors, stamp, &needs))
            return false;
        if (own == PTO_PIPE_M || own == PTO_PIPE_FIX)
            waive_cube_needs(window, instr, stamp, &needs);
        /* Newest first, since waiting for it often settles the others. */
        const pto_stamps *known = &window->known[own];
        for (;;) {
            pto_pipe newest = PTO_PIPE_ALL;
            for (pto_pipe pipe = 0; pipe < PTO_PIPE_COUNT; pipe++)
                if (needs.at[pipe] > known->at[pipe] && pipe != own &&
                    needs.at[pipe] > needs.at[newest])
                    newest = pipe;
            if (newest == PTO_PIPE_ALL)
                break;
            order_after(window, slot, newest, needs.at[newest]);
        }
        if (needs.at[own] > known->at[own] && own != PTO_PIPE_S)
            add_barrier(window, slot, own);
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

PTO_INLINE pto_instr *append_added(pto_instr *out, const pto_added *added, uint32_t count,
                                   const pto_instr *beside)
{
    static const pto_instr blank;
    for (uint32_t i = 0; i < count; i++, out++) {
        *out = blank;
        out->op = added[i].op;
        out->pipe = added[i].op == PTO_WAIT_FLAG ? added[i].to : added[i].from;
        if (added[i].op != PTO_BARRIER) {
            out->from = added[i].from;
            out->to = added[i].to;
            out->id = added[i].id;
        }
        out->file = beside->file;
        out->line = beside->line;
    }
    return out;
}

bool pto_lookahead_take(pto_lookahead *window, int32_t keep)
{
    window->batch.count = 0;
    for (; window->first < window->next - keep; window->first++) {
        const pto_slot *slot = &window->slot[window->first % PTO_LOOKAHEAD_SLOTS];
        if (!PTO_RESERVE(window->batch, window->batch.count + window->front_count +
                                            slot->before_count + 1 + slot->after_count))
            return false;
        pto_instr *out = append_added(window->batch.items + window->batch.count, window->front,
                                      window->front_count, &slot->instr);
        window->front_count = 0;
        out = append_added(out, slot->before, slot->before_count, &slot->instr);
        *out++ = slot->instr;
        out = append_added(out, slot->after, slot->after_count, &slot->instr);
        window->batch.count = (size_t)(out - window->batch.items);
        if (slot->instr.pipe != PTO_PIPE_ALL)
            window->departed[slot->instr.pipe] = slot->conveyed;
    }
    return true;
}
