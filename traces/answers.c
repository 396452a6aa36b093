#include "traces/answers.h"

#include <pthread.h>
#include <stdlib.h>

typedef struct {
    uint64_t key;
    uint64_t *bits;
    size_t count;
} answer_list;

struct pto_answers {
    const pto_program *program;
    pto_memory *memory;
    bool live;
    pthread_mutex_t lock;
    PTO_ARRAY(answer_list) lists; /* sorted by key once no longer live */
};

pto_answers *pto_answers_create(const pto_program *program, pto_memory *memory)
{
    pto_answers *answers = malloc(sizeof *answers);
    if (answers)
        *answers = (pto_answers){program, memory, false, PTHREAD_MUTEX_INITIALIZER};
    return answers;
}

void pto_answers_destroy(pto_answers *answers)
{
    if (!answers)
        return;
    for (size_t i = 0; i < answers->lists.count; i++)
        free(answers->lists.items[i].bits);
    free(answers->lists.items);
    free(answers);
}

static int by_key(const void *a, const void *b)
{
    uint64_t left = ((const answer_list *)a)->key, right = ((const answer_list *)b)->key;
    return (left > right) - (left < right);
}

void pto_answers_set_live(pto_answers *answers, bool live)
{
    answers->live = live;
    if (!live && answers->lists.count)
        qsort(answers->lists.items, answers->lists.count, sizeof(answer_list), by_key);
}

bool pto_answers_is_fixed(const pto_answers *answers, uint32_t tensor)
{
    return tensor < answers->program->tensors.count &&
           answers->program->tensors.items[tensor].role == PTO_INPUT;
}

pto_status pto_answers_fixed_data(pto_answers *answers, uint32_t tensor, const uint8_t **data,
                                  pto_error *error)
{
    void *contents;
    PTO_TRY(pto_memory_get(answers->memory, tensor, &contents, error));
    *data = contents;
    return PTO_OK;
}

pto_status pto_ask_local(pto_answers *answers, pto_asker *asker, const void *element,
                         pto_dtype dtype, uint64_t *bits, pto_error *error)
{
    if (answers->live) {
        *bits = pto_load_bits(dtype, element, 0);
        return PTO_PUSH(asker->fresh, *bits) ? PTO_OK : pto_out_of_memory(error);
    }
    const answer_list wanted = {.key = asker->key};
    const answer_list *list =
        answers->lists.count
            ? bsearch(&wanted, answers->lists.items, answers->lists.count, sizeof wanted, by_key)
            : NULL;
    if (!list || asker->next >= list->count)
        return pto_fail(error, PTO_NEEDS_VALUES,
                        "the program depends on values that have not been computed");
    *bits = list->bits[asker->next++];
    return PTO_OK;
}

pto_status pto_ask_global(pto_answers *answers, pto_asker *asker, uint32_t tensor,
                          int64_t offset_bytes, pto_dtype dtype, uint64_t *bits, pto_error *error)
{
    if (tensor >= answers->program->tensors.count)
        return pto_fault(error, PTO_KIND_BOUNDS, "there is no tensor number %u", tensor);
    pto_window element = {tensor, dtype, 1, offset_bytes, {1}, {1}};
    pto_box box;
    PTO_TRY(pto_window_box(&element, &answers->program->tensors.items[tensor], &box, error));
    bool fixed = pto_answers_is_fixed(answers, tensor);
    if (!fixed && !answers->live)
        return pto_ask_local(answers, asker, NULL, dtype, bits, error);
    void *data;
    PTO_TRY(pto_memory_get(answers->memory, tensor, &data, error));
    if (!fixed)
        return pto_ask_local(answers, asker, (uint8_t *)data + offset_bytes, dtype, bits, error);
    *bits = pto_load_bits(dtype, (uint8_t *)data + offset_bytes, 0);
    return PTO_OK;
}

void pto_asker_finish(pto_answers *answers, pto_asker *asker)
{
    bool kept = false;
    if (asker->fresh.count) {
        /* If this fails, the next pass finds no answers and says so. */
        pthread_mutex_lock(&answers->lock);
        kept = PTO_PUSH(answers->lists,
                        (answer_list){asker->key, asker->fresh.items, asker->fresh.count});
        pthread_mutex_unlock(&answers->lock);
    }
    if (!kept)
        free(asker->fresh.items);
    *asker = (pto_asker){0};
}
