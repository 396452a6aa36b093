/* Random bits. */
#include "isa/ops/forms.h"

enum { KEY_WORDS = 2, BLOCK_WORDS = 4 };

static pto_status review_random(pto_review *review)
{
    const pto_instr *instr = review->instr;
    bool fits = instr->list_count == KEY_WORDS + BLOCK_WORDS;
    for (uint32_t i = 0; fits && i < instr->list_count; i++)
        fits = instr->list[i] >= 0 && instr->list[i] <= UINT32_MAX;
    if (!fits)
        return pto_fault(review->error, PTO_KIND_FIELD,
                         "its list must hold %d words of key and %d of counter, each of 32 bits, "
                         "low word first",
                         KEY_WORDS, BLOCK_WORDS);
    return PTO_OK;
}

const pto_form pto_form_random = {ON_VECTOR(1, 1, ELEMENTWISE), .fields = PTO_HAS(LIST),
                                  .review = review_random, .operand = {VECTOR("d", WRITE, LEAD)}};

static uint64_t long_word(const int64_t *words)
{
    return (uint64_t)words[0] | (uint64_t)words[1] << 32;
}

pto_status pto_run_random(const pto_exec *exec)
{
    const pto_tile *d = &exec->instr->tile[0];
    const int64_t *list = exec->instr->list;
    int64_t blocks = pto_ceil_div((int64_t)d->valid_rows * d->valid_cols, BLOCK_WORDS);
    uint32_t *words =
        pto_workspace_get(exec->scratch, (size_t)blocks * BLOCK_WORDS * sizeof *words);
    if (!words)
        return pto_out_of_memory(exec->error);
    exec->simd->philox(words, long_word(list), long_word(list + KEY_WORDS),
                       long_word(list + KEY_WORDS + 2), blocks);
    pto_plane to = pto_exec_plane(exec, 0),
              from =
                  pto_strided_plane(words, d->valid_cols * (int64_t)sizeof *words, sizeof *words);
    exec->simd->copy(&to, &from, d->valid_rows, d->valid_cols, sizeof *words);
    return PTO_OK;
}
