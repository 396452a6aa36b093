/* Scratch global memory. Reusing bytes makes a task wait for their last user, so allocation roams
 * over a few tens of megabytes before it comes round, and grows past that only if nothing fits. */
#include "kernels/lowering/lowering.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

/* What an estimate allows for. */
enum { ITERATIONS_IN_FLIGHT = 64, LARGEST_VALUES_AT_ONCE = 4, MOST_GUESSED_ELEMENTS = 1 << 26 };

/* The elements of a variable, with `guess` for each extent that is not known at launch. */
static double count_elements(const pto_var *var, pto_scalars *scalars, double guess, bool *varies)
{
    double elements = 1;
    for (int axis = 0; axis < var->rank; axis++) {
        *varies |= var->shape[axis]->varies;
        elements *=
            var->shape[axis]->varies ? guess : (double)pto_evaluate(scalars, var->shape[axis]);
    }
    return PTO_MAX(elements, 0);
}

/* There is room for two of every value, as a loop may hold the old beside the new, and for some
 * iterations to overlap. A value whose shape depends on data counts as the largest parameter, and a
 * few may be as long on those axes as any parameter is. */
double pto_scratch_estimate(const pto_recording *r, const pto_program *program,
                            pto_scalars *scalars, int64_t *roam_bytes)
{
    double most_elements = 1, longest = 1, once = 0, repeated = 0, guessed = 0;
    for (size_t i = 0; i < r->parameters.count; i++) {
        const pto_tensor *tensor = &program->tensors.items[i];
        most_elements = PTO_MAX(most_elements, (double)pto_tensor_elements(tensor));
        for (int axis = 0; axis < tensor->rank; axis++)
            longest = PTO_MAX(longest, (double)tensor->shape[axis]);
    }
    int loops = 0;
    for (size_t i = 0; i < r->statements.count; i++) {
        const pto_statement *s = &r->statements.items[i];
        loops += (s->kind == PTO_DO_LOOP) - (s->kind == PTO_DO_END_LOOP);
        if ((s->kind == PTO_DO_RESHAPE || s->kind == PTO_DO_ALIAS) &&
            r->slots.items[s->operand[0]]->parameter >= 0)
            continue;
        for (int j = 0; j < s->result_count; j++) {
            const pto_var *var = &r->slots.items[s->result[j]]->var;
            bool varies = false;
            double element_bytes = pto_dtype_bits(var->dtype) / 8.0,
                   elements = count_elements(var, scalars, 1, &varies);
            if (varies) {
                double at_most = count_elements(var, scalars, longest, &varies);
                guessed = PTO_MAX(guessed, PTO_MIN(at_most, MOST_GUESSED_ELEMENTS) * element_bytes);
                elements = PTO_MAX(elements, most_elements);
            }
            double bytes = elements * element_bytes + PTO_SCRATCH_ALIGNMENT_BYTES;
            once += bytes;
            if (loops > 0 &&
                (s->kind == PTO_DO_CUSTOM || s->kind == PTO_DO_MOVE || s->kind == PTO_DO_DECLARE))
                repeated += 2 * bytes;
        }
    }
    *roam_bytes = (int64_t)PTO_MIN(repeated * ITERATIONS_IN_FLIGHT, PTO_ROAM_BYTES);
    return 2 * once + LARGEST_VALUES_AT_ONCE * guessed + (double)*roam_bytes;
}

/* The first gap in [from, end) that holds `bytes`, or -1; `index` is its place in the live list. */
static int64_t find_gap(const pto_lowering *l, int64_t from, int64_t end, int64_t bytes,
                        size_t *index)
{
    pto_area *const *live = l->scratch.live.items;
    size_t i = l->scratch.live.count;
    while (i > 0 && live[i - 1]->begin_bytes + live[i - 1]->bytes > from)
        i--;
    for (; i < l->scratch.live.count && live[i]->begin_bytes < from + bytes; i++)
        from = live[i]->begin_bytes + live[i]->bytes;
    *index = i;
    return from + bytes <= end ? from : -1;
}

pto_area *pto_scratch_take(pto_lowering *l, int64_t bytes)
{
    bytes = pto_round_up(PTO_MAX(bytes, 1), PTO_SCRATCH_ALIGNMENT_BYTES);
    int64_t roam_bytes = PTO_MAX(l->scratch.roam_bytes, l->scratch.peak_bytes);
    size_t index;
    int64_t begin = find_gap(l, l->scratch.cursor_bytes, roam_bytes, bytes, &index);
    if (begin < 0)
        begin = find_gap(l, 0, l->scratch.limit_bytes, bytes, &index);
    if (begin < 0)
        pto_lower_fail(l, PTO_KIND_NONE,
                       "a temporary of %" PRId64 " bytes does not fit in the %" PRId64
                       " bytes of scratch memory; if its shape comes from data, give it a fixed "
                       "shape and a valid_shape",
                       bytes, l->scratch.limit_bytes);
    pto_lower_need_memory(l, PTO_RESERVE(l->scratch.live, l->scratch.live.count + 1));
    pto_area *area = malloc(sizeof *area), **live = l->scratch.live.items;
    pto_lower_need_memory(l, area);
    *area = (pto_area){1, (uint32_t)l->r->parameters.count, .is_scratch = true,
                       .begin_bytes = begin, .bytes = bytes};
    memmove((void *)&live[index + 1], (void *)&live[index],
            (l->scratch.live.count++ - index) * sizeof(pto_area *));
    l->scratch.cursor_bytes = begin + bytes;
    l->scratch.peak_bytes = PTO_MAX(l->scratch.peak_bytes, begin + bytes);
    return live[index] = area;
}

void pto_area_release(pto_lowering *l, pto_area *area)
{
    if (--area->references > 0 || !area->is_scratch)
        return;
    pto_area **live = l->scratch.live.items;
    size_t index = --l->scratch.live.count;
    while (live[index] != area)
        index--;
    memmove((void *)&live[index], (void *)&live[index + 1],
            (l->scratch.live.count - index) * sizeof(pto_area *));
    free(area);
}
