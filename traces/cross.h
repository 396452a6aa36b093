/* Who hears a cross-core flag. Lanes of a gang are numbered task by task, as "members". */
#ifndef PTO_TRACES_CROSS_H
#define PTO_TRACES_CROSS_H

#include "traces/program.h"

/* Some lanes of each of some tasks of a gang. */
typedef struct {
    uint32_t first_task, tasks, lane_mask;
} pto_lane_set;

typedef struct {
    pto_lane_set senders, receivers;
} pto_cross_route;

/* A member's sets that still wait for the other senders. All zeros to begin. */
typedef struct {
    uint32_t count[PTO_CROSS_MODE_COUNT][PTO_MAX_CROSS_IDS];
} pto_cross_pending;

/* Modes other than "all" are a fault outside a mixed task. */
pto_status pto_cross_route_of(pto_task_kind kind, uint32_t gang_tasks, uint32_t member,
                              pto_cross_mode mode, pto_cross_route *route, pto_error *error);

/* Counts a member's set. True if every sender has now set the flag; one set of each is then used.
 */
bool pto_cross_arrive(pto_cross_pending *members, pto_task_kind kind, const pto_cross_route *route,
                      uint32_t member, pto_cross_mode mode, int id);

#define PTO_EACH_MEMBER(member, set, kind)                                                     \
    for (uint32_t lanes_ = (uint32_t)pto_task_lanes(kind), member = (set).first_task * lanes_; \
         member < ((set).first_task + (set).tasks) * lanes_; member++)                         \
        if ((set).lane_mask & PTO_BIT(member % lanes_))

#endif
