#include "traces/memo.h"

#include <stdlib.h>
#include <string.h>

/* The op and its byte fields. */
enum { HEAD_BYTES = offsetof(pto_instr, scalar_ops) };
enum { INDEX_BITS = 12, INDEX_SLOTS = 1 << INDEX_BITS, STORE_WORDS = UINT16_MAX };

/* Its spans, and any window and box, are stored just before it. */
typedef struct {
    uint8_t given_head[HEAD_BYTES];
    pto_prepared prepared;
    pto_core_kind core;
    pto_tile tile[];
} entry;

struct pto_memo {
    uint32_t holders, used_words, *last_kin;
    bool full;
    uint16_t index[INDEX_SLOTS]; /* open addressing; an entry's first word, or 0 */
    uint64_t store[STORE_WORDS];
};

_Static_assert(STORE_WORDS * sizeof(uint64_t) / sizeof(entry) < INDEX_SLOTS * 2 / 3,
               "the index must not fill");

void pto_find_reaches(pto_prepared *prepared)
{
    const pto_instr *instr = &prepared->instr;
    const pto_operand *operand = pto_form_of(instr)->operand;
    prepared->reach_count = 0;
    for (int i = 0; i < instr->tile_count; i++)
        if (instr->span[i].count)
            prepared->reach[prepared->reach_count++] =
                (pto_reach){instr->span[i].addr, pto_span_end(instr->span[i]),
                            instr->tile[i].buffer, operand[i].access & PTO_WRITE};
}

pto_memo *pto_memo_create(uint32_t *last_kin)
{
    pto_memo *memo = malloc(sizeof *memo);
    if (memo) {
        memset(memo, 0, offsetof(pto_memo, store));
        memo->holders = memo->used_words = 1;
        memo->last_kin = last_kin;
    }
    return memo;
}

pto_memo *pto_memo_hold(pto_memo *memo)
{
    if (memo)
        memo->holders++;
    return memo;
}

void pto_memo_release(pto_memo *memo)
{
    if (memo && --memo->holders == 0)
        free(memo);
}

bool pto_memo_is_full(const pto_memo *memo)
{
    return memo->full;
}

PTO_INLINE uint64_t word_at(const void *bytes, size_t offset)
{
    uint64_t word;
    memcpy(&word, (const char *)bytes + offset, sizeof word);
    return word;
}

PTO_INLINE size_t home_of(const pto_instr *instr)
{
    const uint64_t odd = 0x9e3779b97f4a7c15U;
    uint64_t hash = (word_at(instr, 0) + 3 * word_at(instr, sizeof hash)) * odd +
                    word_at(instr, offsetof(pto_instr, row)) + 5 * (uint64_t)instr->scalar.integer;
    for (int i = 0; i < instr->tile_count; i++)
        hash = (hash ^ hash >> 32) * odd + instr->tile[i].addr +
               word_at(&instr->tile[i], offsetof(pto_tile, valid_rows)) * 0x1000003;
    if (instr->window)
        hash += (uint64_t)instr->window->tensor << 20;
    return (hash ^ hash >> 32) * odd >> (64 - INDEX_BITS);
}

PTO_INLINE bool same_but_for_offset(const pto_window *a, const pto_window *b)
{
    if (!a || !b)
        return a == b;
    bool same = a->tensor == b->tensor && a->dtype == b->dtype && a->rank == b->rank;
    for (int axis = 0; same && axis < a->rank; axis++)
        same = a->size[axis] == b->size[axis] && a->stride[axis] == b->stride[axis];
    return same;
}

PTO_INLINE bool matches(const entry *known, const pto_instr *instr, pto_core_kind core)
{
    const pto_instr *kept = &known->prepared.instr;
    if (memcmp(known->given_head, instr, HEAD_BYTES) != 0 || known->core != core ||
        kept->row != instr->row || kept->col != instr->col ||
        kept->scalar.integer != instr->scalar.integer)
        return false;
    for (int i = 0; i < instr->tile_count; i++)
        if (memcmp(&known->tile[i], &instr->tile[i], sizeof(pto_tile)) != 0)
            return false;
    return same_but_for_offset(kept->window, instr->window);
}

/* Only bounds and alignment depend on where a window starts. */
static bool can_move(const pto_instr *kept, int64_t offset_bytes, const pto_target *target)
{
    int64_t length_bytes = kept->box->end_bytes - kept->box->offset_bytes;
    return offset_bytes >= 0 &&
           offset_bytes <= target->tensors[kept->window->tensor].bytes - length_bytes &&
           !(offset_bytes & (pto_dtype_bytes(kept->window->dtype, 1) - 1));
}

pto_prepared *pto_memo_find(pto_memo *memo, const pto_instr *instr, const pto_target *target,
                            int64_t *shift_bytes)
{
    if (instr->list_count || instr->tile_count > PTO_MAX_TILES)
        return NULL;
    for (size_t slot = home_of(instr); memo->index[slot]; slot = (slot + 1) % INDEX_SLOTS) {
        entry *known = (entry *)&memo->store[memo->index[slot]];
        if (!matches(known, instr, target->core))
            continue;
        if (instr->window) {
            if (!can_move(&known->prepared.instr, instr->window->offset_bytes, target))
                return NULL;
            *shift_bytes = instr->window->offset_bytes - known->prepared.instr.box->offset_bytes;
        }
        return &known->prepared;
    }
    return NULL;
}

static size_t words_for(size_t bytes)
{
    return (bytes + sizeof(uint64_t) - 1) / sizeof(uint64_t);
}

static void *keep(pto_memo *memo, const void *data, size_t bytes)
{
    void *copy = &memo->store[memo->used_words];
    memo->used_words += (uint32_t)words_for(bytes);
    return bytes ? memcpy(copy, data, bytes) : copy;
}

pto_prepared *pto_memo_add(pto_memo *memo, const pto_instr *instr, const pto_target *target,
                           const pto_prepared *prepared)
{
    pto_instr kept = prepared->instr;
    memo->full =
        memo->used_words + words_for(sizeof(entry) + sizeof(pto_operands)) + 2 > STORE_WORDS;
    if (memo->full || *memo->last_kin == UINT32_MAX || kept.list_count ||
        (kept.window && !kept.box->run_bytes))
        return NULL;
    kept.kin = ++*memo->last_kin;
    kept.list = NULL;
    kept.span = keep(memo, kept.span, kept.tile_count * sizeof(pto_span));
    if (kept.window) {
        kept.window = keep(memo, kept.window, sizeof(pto_window));
        kept.box = keep(memo, kept.box, sizeof(pto_box));
    }
    size_t slot = home_of(instr);
    while (memo->index[slot])
        slot = (slot + 1) % INDEX_SLOTS;
    memo->index[slot] = (uint16_t)memo->used_words;
    entry *known = (entry *)&memo->store[memo->used_words];
    memo->used_words += (uint32_t)words_for(sizeof *known + kept.tile_count * sizeof(pto_tile));
    memcpy(known->given_head, instr, HEAD_BYTES);
    known->core = target->core;
    kept.tile = memcpy(known->tile, kept.tile, kept.tile_count * sizeof(pto_tile));
    known->prepared = *prepared;
    known->prepared.instr = kept;
    return &known->prepared;
}
