/* Answers a program's questions about memory, the same way in every pass over it.
 *
 * An input is read directly. Anything else is read live while values are being computed, and kept,
 * so that later passes get it without computing; before then it is PTO_NEEDS_VALUES. */
#ifndef PTO_TRACES_ANSWERS_H
#define PTO_TRACES_ANSWERS_H

#include "traces/memory.h"

typedef struct pto_answers pto_answers;

/* One stream's, or the task list's, place in its answers. Start it with pto_asker_start. */
typedef struct {
    uint64_t key;
    size_t next;
    PTO_ARRAY(uint64_t) fresh;
} pto_asker;

#define PTO_TASK_LIST_KEY UINT64_MAX

/* NULL when memory runs out. */
pto_answers *pto_answers_create(const pto_program *program, pto_memory *memory);
void pto_answers_destroy(pto_answers *answers);

/* Live while a pass computes values. */
void pto_answers_set_live(pto_answers *answers, bool live);

/* Whether a tensor's contents are known without computing anything. */
bool pto_answers_is_fixed(const pto_answers *answers, uint32_t tensor);

/* Those contents. */
pto_status pto_answers_fixed_data(pto_answers *answers, uint32_t tensor, const uint8_t **data,
                                  pto_error *error);

static inline void pto_asker_start(pto_asker *asker, uint64_t key)
{
    asker->key = key;
    asker->next = asker->fresh.count = 0;
}

/* The bits of an element of a tensor. Checks its bounds. */
pto_status pto_ask_global(pto_answers *answers, pto_asker *asker, uint32_t tensor,
                          int64_t offset_bytes, pto_dtype dtype, uint64_t *bits, pto_error *error);
/* The bits of an element in a buffer; `element` is read only when live. */
pto_status pto_ask_local(pto_answers *answers, pto_asker *asker, const void *element,
                         pto_dtype dtype, uint64_t *bits, pto_error *error);
/* Hands over what the asker was told live, and frees its memory. Thread-safe. */
void pto_asker_finish(pto_answers *answers, pto_asker *asker);

#endif
