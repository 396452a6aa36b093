/* The iterations of a loop mostly fuse into the same kernels at other addresses, so the latest
 * plans are kept, with their offsets left out. */
#include "kernels/lowering/vector.h"

#include <stdlib.h>
#include <string.h>

enum { KEPT_PLANS = 64 };

typedef struct {
    pto_vector_kernel *fused;
    bool fits;
    pto_vector_plan plan;
} kept_plan;

struct pto_planner {
    pto_placer placer;
    pto_vector_kernel *selected;
    kept_plan *kept[KEPT_PLANS];
};

void pto_planner_free(pto_planner *planner)
{
    if (!planner)
        return;
    for (int i = 0; i < KEPT_PLANS; i++) {
        if (planner->kept[i]) {
            free(planner->kept[i]->fused);
            free(planner->kept[i]->plan.kernel);
            free(planner->kept[i]);
        }
    }
    pto_placer_free(&planner->placer);
    free(planner->selected);
    free(planner);
}

static pto_planner *planner_of(pto_lowering *l)
{
    if (!l->planner) {
        l->planner = calloc(1, sizeof *l->planner);
        pto_lower_need_memory(l, l->planner);
        l->planner->placer.limits = l->limits;
        l->planner->selected = malloc(pto_kernel_bytes(PTO_MAX_VECTOR_STEPS));
        pto_lower_need_memory(l, l->planner->selected);
    }
    return l->planner;
}

static void keep_copy(pto_lowering *l, pto_vector_kernel **copy, const pto_vector_kernel *kernel)
{
    size_t bytes = pto_kernel_bytes(kernel->step_count);
    pto_vector_kernel *room = realloc(*copy, bytes);
    pto_lower_need_memory(l, room);
    *copy = memcpy(room, kernel, bytes);
}

static kept_plan *entry_for(pto_lowering *l, const pto_vector_kernel *fused,
                            const pto_origin *origin)
{
    uint64_t hash = (uintptr_t)origin + (uint64_t)fused->step_count;
    for (int axis = 0; axis < PTO_AXES; axis++)
        hash = hash * 31 + (uint64_t)fused->extent[axis];
    kept_plan **entry = &planner_of(l)->kept[pto_mix64(hash) % KEPT_PLANS];
    if (!*entry)
        *entry = calloc(1, sizeof **entry);
    pto_lower_need_memory(l, *entry);
    return *entry;
}

pto_vector_plan *pto_vector_plan_for(pto_lowering *l, pto_vector_kernel *fused, int64_t share,
                                     const pto_origin *origin)
{
    int64_t offsets[PTO_MAX_VECTOR_STEPS / 4];
    for (int i = 0; i < fused->step_count; i++) {
        pto_vector_step *step = &fused->step[i];
        offsets[i] = step->offset;
        step->fused_step = (uint8_t)i;
        /* Selection checks where 4-bit elements lie. */
        if (pto_dtype_bits(step->dtype) != 4)
            step->offset = 0;
    }
    kept_plan *kept = entry_for(l, fused, origin);
    pto_vector_plan *plan = &kept->plan;
    if (plan->origin != origin || plan->share != share ||
        kept->fused->step_count != fused->step_count ||
        memcmp(kept->fused, fused, pto_kernel_bytes(fused->step_count)) != 0) {
        keep_copy(l, &kept->fused, fused);
        pto_vector_select(l, fused, l->planner->selected);
        keep_copy(l, &plan->kernel, l->planner->selected);
        plan->origin = origin;
        plan->share = share;
        kept->fits = pto_vector_fit(l, plan, &l->planner->placer);
    }
    for (int i = 0; i < plan->kernel->step_count; i++)
        if (pto_step_has_strides(&plan->kernel->step[i]))
            plan->kernel->step[i].offset = offsets[plan->kernel->step[i].fused_step];
    return kept->fits ? plan : NULL;
}
