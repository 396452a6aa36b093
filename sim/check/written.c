#include "sim/check/written.h"

#include <stdlib.h>

/* Sets the bits of `count` runs, or tests that they are all set. */
PTO_INLINE bool visit_runs(const pto_written *written, int64_t begin, int64_t run_bytes,
                           int64_t count, int64_t stride_bytes, bool set)
{
    for (; count > 0; count--, begin += stride_bytes) {
        uint64_t first = (uint64_t)begin >> written->granule_shift,
                 last = (uint64_t)(begin + run_bytes - 1) >> written->granule_shift;
        uint64_t mask = UINT64_MAX << first % 64;
        for (uint64_t word = first / 64; word <= last / 64; word++, mask = UINT64_MAX) {
            if (word == last / 64)
                mask &= UINT64_MAX >> (63 - last % 64);
            if (set)
                written->bits[word] |= mask;
            else if (mask & ~written->bits[word])
                return false;
        }
    }
    return true;
}

PTO_INLINE bool visit_box(const pto_written *written, const pto_box *box, bool set)
{
    int64_t count = box->rank ? box->axis[0].count : 1;
    int64_t stride = box->rank ? box->axis[0].stride_bytes : 0;
    /* Gaps that are shorter than a granule skip none. */
    bool dense = (stride - box->run_bytes) >> written->granule_shift <= 0;
    for (int64_t run = 0; run < box->runs; run += count) {
        int64_t begin = pto_box_run_offset(box, run);
        if (!(dense ? visit_runs(written, begin, (count - 1) * stride + box->run_bytes, 1, 0, set)
                    : visit_runs(written, begin, box->run_bytes, count, stride, set)))
            return false;
    }
    return true;
}

bool pto_written_add(pto_written *written, const pto_tensor *tensor, const pto_box *box)
{
    if (!written->bits) {
        while (tensor->bytes >> written->granule_shift > PTO_MAX_GRANULES)
            written->granule_shift++;
        written->bits =
            calloc((size_t)(tensor->bytes >> written->granule_shift) / 64 + 1, sizeof(uint64_t));
    }
    return written->bits && visit_box(written, box, true);
}

void pto_written_remove(pto_written *written, int64_t begin, int64_t end)
{
    int64_t stop = end >> written->granule_shift;
    for (int64_t at = -(-begin >> written->granule_shift); at < stop; at = (at | 63) + 1)
        written->bits[at / 64] &= ~(UINT64_MAX >> (64 - PTO_MIN(stop - at, 64)) << at % 64);
}

bool pto_written_has(const pto_written *written, const pto_box *box)
{
    return written->bits && visit_box(written, box, false);
}

int64_t pto_written_find(const pto_written *written, int64_t begin, int64_t end, bool is_written)
{
    if (!written->bits)
        return is_written ? end : begin;
    for (int64_t at = begin >> written->granule_shift; at << written->granule_shift < end;
         at = (at | 63) + 1) {
        uint64_t word = written->bits[at / 64], found = (is_written ? word : ~word) >> at % 64;
        if (found)
            return PTO_MIN(PTO_MAX((at + __builtin_ctzll(found)) << written->granule_shift, begin),
                           end);
    }
    return end;
}
