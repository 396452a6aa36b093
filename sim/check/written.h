/* Which parts of a tensor that starts as poison have been written. It has a bounded number of
 * granules, each a byte in a small tensor, and a write to part of one counts for all of it. */
#ifndef PTO_SIM_CHECK_WRITTEN_H
#define PTO_SIM_CHECK_WRITTEN_H

#include "isa/window.h"

enum { PTO_MAX_GRANULES = 1 << 18 };

/* All zeros is a tensor that nothing has written. */
typedef struct {
    uint64_t *bits;
    int granule_shift;
} pto_written;

static inline bool pto_starts_as_poison(const pto_tensor *tensor)
{
    return tensor->role == PTO_OUTPUT || tensor->role == PTO_SCRATCH;
}

/* False when memory runs out. */
bool pto_written_add(pto_written *written, const pto_tensor *tensor, const pto_box *box);
/* Forgets the granules that lie wholly between two bytes, after at least one addition. */
void pto_written_remove(pto_written *written, int64_t begin, int64_t end);
bool pto_written_has(const pto_written *written, const pto_box *box);
/* The first byte from `begin` on that is written, or is not; at most `end`. */
int64_t pto_written_find(const pto_written *written, int64_t begin, int64_t end, bool is_written);

#endif
