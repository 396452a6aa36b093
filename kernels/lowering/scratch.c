/* Scratch global memory. Reusing bytes makes a task wait for their last user, so allocation roams
 * over a few tens of megabytes before it comes round, and grows past that only if nothing fits. */
#include "kernels/lowering/lowering.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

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
                       " bytes of scratch memory",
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
