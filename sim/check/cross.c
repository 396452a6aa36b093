/* Order between the cores of a gang. A cross-core wait stops dispatch, so what a core knows of the
 * others holds for all its pipes. */
#include "sim/check/state.h"

#include "traces/cross.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

/* One set from each sender, and all that they knew. */
typedef struct cross_signal {
    struct cross_signal *next; /* among those of its route that still lack a sender */
    uint32_t holders;
    uint32_t sender; /* the last to have joined, */
    pto_site site;   /* and where */
    pto_clock clock[];
} cross_signal;

typedef struct {
    PTO_ARRAY(cross_signal *) inbox;
    size_t inbox_taken;
    uint64_t given, taken;
    PTO_ARRAY(uint64_t) wait_numbers; /* a ring: which of the core's waits took each cross_signal */
} counter;

struct pto_cross_member {
    struct {
        cross_signal *oldest; /* kept by the route's first sender */
        cross_signal *joined; /* the newest that this member is in, while that lacks a sender */
    } open[PTO_CROSS_MODE_COUNT][PTO_MAX_CROSS_IDS];
    counter counter[PTO_MAX_CROSS_IDS];
};

static uint32_t members_of(const pto_checked_gang *gang)
{
    return gang->tasks * gang->lanes;
}

static void release(cross_signal *held)
{
    if (--held->holders == 0)
        free(held);
}

static void report(pto_checker *checker, const pto_checked_gang *gang, const cross_signal *culprit,
                   uint32_t receiver, int id, const char *problem, const char *mending)
{
    if (!pto_folder_count(&checker->faults, (pto_finding_key){PTO_KIND_FLAG, (uint8_t)problem[0],
                                                              .second = culprit->site}))
        return;
    pto_text text = {0};
    pto_print_whereabouts(&text, pto_member_whereabouts(checker, gang, receiver));
    pto_text_add(&text, ": cross-core flag %d %s ", id, problem);
    pto_print_site(&text, culprit->site);
    pto_text_add(&text, " (");
    pto_print_whereabouts(&text, pto_member_whereabouts(checker, gang, culprit->sender));
    pto_text_add(&text, "); to mend it, %s", mending);
    pto_folder_describe(&checker->faults, &text);
}

/* A signal must follow the wait that took the one `limit` before it, or the count can overflow. */
static void deliver(pto_checker *checker, pto_checked_gang *gang, cross_signal *sent,
                    uint32_t receiver, int id)
{
    counter *count = &gang->cross[receiver].counter[id];
    uint64_t limit = checker->limits.cross_count_limit, number = count->given++;
    if (number >= limit &&
        (count->taken <= number - limit ||
         count->wait_numbers.items[number % limit] > sent->clock[receiver].at[PTO_CROSS_WAITS])) {
        char problem[80];
        snprintf(problem, sizeof problem, "can overflow its count of %" PRIu64 " at", limit);
        report(checker, gang, sent, receiver, id, problem,
               "make the sender wait for an answer from this core before it gets that far ahead");
    }
    if (PTO_PUSH(count->inbox, sent))
        sent->holders++;
    else
        checker->out_of_memory = true;
}

static void cross_set(pto_checker *checker, pto_checked_lane *lane, const pto_instr *instr)
{
    pto_checked_gang *gang = lane->gang;
    uint32_t members = members_of(gang), mode = instr->mode, id = instr->id;
    pto_cross_route route;
    pto_error reported_by_engine;
    if (pto_cross_route_of(gang->kind, gang->tasks, lane->member, mode, &route,
                           &reported_by_engine) != PTO_OK)
        return;
    uint32_t first_sender =
        route.senders.first_task * gang->lanes + (uint32_t)__builtin_ctz(route.senders.lane_mask);
    cross_signal **oldest = &gang->cross[first_sender].open[mode][id].oldest,
                 **joined = &gang->cross[lane->member].open[mode][id].joined,
                 **link = *joined ? &(*joined)->next : oldest;
    if (!*link && !(*link = calloc(1, sizeof(cross_signal) + members * sizeof(pto_clock)))) {
        checker->out_of_memory = true;
        return;
    }
    cross_signal *sent = *joined = *link;
    sent->sender = lane->member;
    sent->site = pto_site_of(instr);
    for (uint32_t member = 0; member < members; member++)
        pto_clock_join(&sent->clock[member], &gang->heard[lane->member * members + member]);
    pto_clock own = pto_conveyed(lane, instr->pipe);
    pto_clock_join(&sent->clock[lane->member], &own);

    PTO_EACH_MEMBER(sender, route.senders, gang->kind)
    {
        if (!gang->cross[sender].open[mode][id].joined)
            return;
    }
    /* Every sender is now in the oldest signal. */
    sent = *oldest;
    *oldest = sent->next;
    sent->holders = 1;
    PTO_EACH_MEMBER(sender, route.senders, gang->kind)
    {
        if (gang->cross[sender].open[mode][id].joined == sent)
            gang->cross[sender].open[mode][id].joined = NULL;
    }
    PTO_EACH_MEMBER(receiver, route.receivers, gang->kind)
    {
        deliver(checker, gang, sent, receiver, (int)id);
    }
    release(sent);
}

static void cross_wait(pto_checker *checker, pto_checked_lane *lane, int id)
{
    pto_checked_gang *gang = lane->gang;
    counter *count = &gang->cross[lane->member].counter[id];
    uint32_t members = members_of(gang), limit = checker->limits.cross_count_limit;
    if (count->inbox_taken == count->inbox.count || !PTO_RESERVE(count->wait_numbers, limit)) {
        checker->out_of_memory = true; /* the engine passes no wait that nothing was sent for */
        return;
    }
    cross_signal *taken = count->inbox.items[count->inbox_taken++];
    if (2 * count->inbox_taken >= count->inbox.count) {
        count->inbox.count -= count->inbox_taken;
        memmove((void *)count->inbox.items, (void *)(count->inbox.items + count->inbox_taken),
                count->inbox.count * sizeof(cross_signal *));
        count->inbox_taken = 0;
    }
    pto_clock *heard = &gang->heard[lane->member * members], own = taken->clock[lane->member];
    for (uint32_t member = 0; member < members; member++)
        pto_clock_join(&heard[member], &taken->clock[member]);
    count->wait_numbers.items[count->taken++ % limit] = ++heard[lane->member].at[PTO_CROSS_WAITS];
    own.at[PTO_CROSS_WAITS] = 0;
    pto_lane_learn(lane, &own);
    release(taken);
}

void pto_check_cross_flag(pto_checker *checker, pto_checked_lane *lane, const pto_instr *instr)
{
    pto_checked_gang *gang = lane->gang;
    size_t members = members_of(gang);
    if (!gang->cross) {
        gang->cross = calloc(members, sizeof *gang->cross);
        gang->heard = calloc(members * members, sizeof *gang->heard);
    }
    if (!gang->cross || !gang->heard) {
        pto_cross_free(gang);
        checker->out_of_memory = true;
    } else if (instr->op == PTO_CROSS_SET) {
        cross_set(checker, lane, instr);
    } else {
        cross_wait(checker, lane, instr->id);
    }
}

void pto_check_cross_leftovers(pto_checker *checker, const pto_checked_gang *gang)
{
    for (uint32_t member = 0; gang->cross && member < members_of(gang); member++) {
        for (int id = 0; id < PTO_MAX_CROSS_IDS; id++) {
            const counter *count = &gang->cross[member].counter[id];
            if (count->given > count->taken) {
                char problem[120];
                snprintf(problem, sizeof problem,
                         "is left raised at the end, after %" PRIu64 " signals and %" PRIu64
                         " waits, by",
                         count->given, count->taken);
                report(checker, gang, count->inbox.items[count->inbox.count - 1], member, id,
                       problem, "end with a CROSS_WAIT for each signal that is left");
            }
            for (int mode = 0; mode < PTO_CROSS_MODE_COUNT; mode++) {
                const cross_signal *partial = gang->cross[member].open[mode][id].oldest;
                if (partial)
                    report(checker, gang, partial, partial->sender, id,
                           "never gets the other senders' share of", "set it on every sender");
            }
        }
    }
}

void pto_cross_free(pto_checked_gang *gang)
{
    for (uint32_t member = 0; gang->cross && member < members_of(gang); member++) {
        for (int id = 0; id < PTO_MAX_CROSS_IDS; id++) {
            counter *count = &gang->cross[member].counter[id];
            for (size_t i = count->inbox_taken; i < count->inbox.count; i++)
                release(count->inbox.items[i]);
            free((void *)count->inbox.items);
            free(count->wait_numbers.items);
            for (int mode = 0; mode < PTO_CROSS_MODE_COUNT; mode++) {
                for (cross_signal *left = gang->cross[member].open[mode][id].oldest, *next; left;
                     left = next) {
                    next = left->next;
                    free(left);
                }
            }
        }
    }
    free(gang->cross);
    free(gang->heard);
    gang->cross = NULL;
    gang->heard = NULL;
}
