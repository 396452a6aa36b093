/* The host bytes of a program's tensors. A tensor gets its bytes when they are first asked for, so
 * a timing-only run holds none but those that it reads. */
#ifndef PTO_TRACES_MEMORY_H
#define PTO_TRACES_MEMORY_H

#include "traces/program.h"

typedef struct pto_memory pto_memory;

/* The program must outlive it. `seed` picks the random contents; `threads` fill them. */
pto_status pto_memory_create(const pto_program *program, uint64_t seed, int threads,
                             pto_memory **memory, pto_error *error);
void pto_memory_destroy(pto_memory *memory);

/* Uses the caller's bytes, in place and as they are, for a tensor that has none yet. They are
 * aligned to its elements and outlive the memory. */
void pto_memory_bind(pto_memory *memory, uint32_t tensor, void *data);
/* New bytes for a tensor, for the caller to fill with its contents at launch. */
pto_status pto_memory_provide(pto_memory *memory, uint32_t tensor, void **data, pto_error *error);
/* Whether the caller bound or provided the tensor's contents. */
bool pto_memory_is_given(const pto_memory *memory, uint32_t tensor);
uint64_t pto_memory_seed(const pto_memory *memory);

/* A tensor's bytes, made on first use: stored, seeded random or poison. Not thread-safe until then.
 */
pto_status pto_memory_get(pto_memory *memory, uint32_t tensor, void **data, pto_error *error);
/* The same for every tensor; the array belongs to the memory. */
pto_status pto_memory_get_all(pto_memory *memory, uint8_t *const **data, pto_error *error);

#endif
