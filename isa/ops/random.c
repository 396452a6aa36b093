/* Counter-based random bits: Philox4x32, from Salmon, Moraes, Dror and Shaw, "Parallel random
 * numbers: as easy as 1, 2, 3". */
#include "isa/ops/forms.h"

enum { KEY_WORDS = 2, BLOCK_WORDS = 4, ROUNDS = 10 };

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

static void philox(uint32_t word[BLOCK_WORDS], const int64_t *list, uint64_t block)
{
    for (int i = 0; i < BLOCK_WORDS; i++, block >>= 32) {
        block += (uint64_t)list[KEY_WORDS + i];
        word[i] = (uint32_t)block;
    }
    uint32_t key[KEY_WORDS] = {(uint32_t)list[0], (uint32_t)list[1]};
    for (int round = 0; round < ROUNDS; round++) {
        uint64_t low = UINT64_C(0xd2511f53) * word[0], high = UINT64_C(0xcd9e8d57) * word[2];
        word[0] = (uint32_t)(high >> 32) ^ word[1] ^ key[0];
        word[1] = (uint32_t)high;
        word[2] = (uint32_t)(low >> 32) ^ word[3] ^ key[1];
        word[3] = (uint32_t)low;
        key[0] += 0x9e3779b9U;
        key[1] += 0xbb67ae85U;
    }
}

pto_status pto_run_random(const pto_exec *exec)
{
    const pto_tile *d = &exec->instr->tile[0];
    uint32_t word[BLOCK_WORDS] = {0};
    uint64_t made = 0;
    for (int64_t row = 0; row < d->valid_rows; row++) {
        uint32_t *to = (uint32_t *)pto_exec_at(exec, 0, row, 0);
        for (int64_t col = 0; col < d->valid_cols; col++, made++) {
            if (made % BLOCK_WORDS == 0)
                philox(word, exec->instr->list, made / BLOCK_WORDS);
            to[col] = word[made % BLOCK_WORDS];
        }
    }
    return PTO_OK;
}
