#include "traces/cross.h"

enum { FIRST_LANE = 1, VECTOR_LANES = 6 };

pto_status pto_cross_route_of(pto_task_kind kind, uint32_t gang_tasks, uint32_t member,
                              pto_cross_mode mode, pto_cross_route *route, pto_error *error)
{
    uint32_t lanes = (uint32_t)pto_task_lanes(kind),
             own = member % lanes ? VECTOR_LANES : FIRST_LANE;
    if (mode != PTO_CROSS_ALL && kind != PTO_TASK_MIXED)
        return pto_fault(error, PTO_KIND_FLAG,
                         "outside a mixed task, a cross-core flag can only have mode all");
    route->senders = mode == PTO_CROSS_ALL ? (pto_lane_set){0, gang_tasks, own}
                                           : (pto_lane_set){member / lanes, 1, own};
    route->receivers = route->senders;
    if (mode == PTO_CROSS_PAIR)
        route->receivers.lane_mask ^= FIRST_LANE | VECTOR_LANES;
    return PTO_OK;
}

bool pto_cross_arrive(pto_cross_pending *members, pto_task_kind kind, const pto_cross_route *route,
                      uint32_t member, pto_cross_mode mode, int id)
{
    members[member].count[mode][id]++;
    PTO_EACH_MEMBER(sender, route->senders, kind)
    {
        if (members[sender].count[mode][id] == 0)
            return false;
    }
    PTO_EACH_MEMBER(sender, route->senders, kind)
    {
        members[sender].count[mode][id]--;
    }
    return true;
}
