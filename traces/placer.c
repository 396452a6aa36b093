#include "traces/placer.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

/* The lowest or highest free address that is `phase` past a multiple of `alignment`, or -1. */
static int64_t find_gap(const pto_placer *placer, pto_buffer buffer, int64_t bytes,
                        int64_t alignment, int64_t phase, bool highest)
{
    const pto_placed *taken = placer->taken[buffer].items;
    size_t count = placer->taken[buffer].count;
    int64_t found = -1, begin = 0;
    for (size_t i = 0; i <= count; i++) {
        int64_t end = i < count ? taken[i].begin : placer->limits->buffer_bytes[buffer];
        int64_t first = pto_round_up(PTO_MAX(begin - phase, 0), alignment) + phase;
        if (first + bytes <= end) {
            if (!highest)
                return first;
            found = first + (end - bytes - first) / alignment * alignment;
        }
        begin = i < count ? PTO_MAX(begin, taken[i].end) : begin;
    }
    return found;
}

pto_status pto_place(pto_placer *placer, pto_tile *tile, pto_side side, pto_error *error)
{
    pto_buffer buffer = tile->buffer;
    if ((uint32_t)(tile->rows | tile->cols | tile->pitch) >= PTO_MAX_TILE_EXTENT)
        return pto_fail(error, PTO_BAD_INPUT,
                        "a tile of %d x %d cannot be placed in %s, of %" PRIu32 " bytes",
                        tile->valid_rows, tile->valid_cols, pto_buffer_names[buffer],
                        placer->limits->buffer_bytes[buffer]);
    int64_t bytes = PTO_MAX(pto_tile_bytes(tile), 1), addr = -1;
    int64_t bank_row_bytes = (int64_t)placer->limits->bank_groups * PTO_BLOCK_BYTES;
    bool high = buffer == PTO_UB && side == PTO_SIDE_HIGH;
    if (buffer == PTO_UB && bytes >= bank_row_bytes)
        addr = find_gap(placer, buffer, bytes, bank_row_bytes,
                        high ? placer->limits->bank_groups / 2 * PTO_BLOCK_BYTES : 0, high);
    if (addr < 0)
        addr = find_gap(placer, buffer, bytes, pto_buffer_alignment_bytes(buffer), 0, high);
    if (addr < 0) {
        int64_t used = 0;
        for (size_t i = 0; i < placer->taken[buffer].count; i++)
            used += placer->taken[buffer].items[i].end - placer->taken[buffer].items[i].begin;
        return pto_fail(
            error, PTO_BAD_INPUT,
            "a %d x %d %s tile of %" PRId64
            " bytes does not fit in %s: with the tiles already there it needs %" PRId64
            " of %" PRIu32 " bytes%s",
            tile->rows, tile->cols, pto_dtype_name(tile->dtype), bytes, pto_buffer_names[buffer],
            used + bytes, placer->limits->buffer_bytes[buffer],
            used + bytes <= placer->limits->buffer_bytes[buffer] ? ", and no gap is that long"
                                                                 : "");
    }
    tile->addr = (uint32_t)addr;
    return pto_placer_reserve(placer, buffer, tile->addr, (uint32_t)bytes, error);
}

pto_status pto_placer_reserve(pto_placer *placer, pto_buffer buffer, uint32_t addr, uint32_t bytes,
                              pto_error *error)
{
    if ((uint64_t)addr + bytes > placer->limits->buffer_bytes[buffer])
        return pto_fail(error, PTO_BAD_INPUT,
                        "%" PRIu32 " bytes at %" PRIu32 " do not fit in %s, of %" PRIu32 " bytes",
                        bytes, addr, pto_buffer_names[buffer],
                        placer->limits->buffer_bytes[buffer]);
    if (!PTO_RESERVE(placer->taken[buffer], placer->taken[buffer].count + 1))
        return pto_out_of_memory(error);
    pto_placed *taken = placer->taken[buffer].items;
    size_t at = placer->taken[buffer].count++;
    for (; at > 0 && taken[at - 1].begin > addr; at--)
        taken[at] = taken[at - 1];
    taken[at] = (pto_placed){addr, addr + bytes};
    return PTO_OK;
}

void pto_placer_release(pto_placer *placer, pto_buffer buffer, uint32_t addr)
{
    pto_placed *taken = placer->taken[buffer].items;
    for (size_t i = 0; i < placer->taken[buffer].count; i++) {
        if (taken[i].begin == addr) {
            memmove(&taken[i], &taken[i + 1], (--placer->taken[buffer].count - i) * sizeof *taken);
            return;
        }
    }
}

void pto_placer_reset(pto_placer *placer)
{
    for (pto_buffer buffer = 0; buffer < PTO_BUFFER_COUNT; buffer++)
        placer->taken[buffer].count = 0;
}

void pto_placer_free(pto_placer *placer)
{
    for (pto_buffer buffer = 0; buffer < PTO_BUFFER_COUNT; buffer++)
        free(placer->taken[buffer].items);
    *placer = (pto_placer){.limits = placer->limits};
}
