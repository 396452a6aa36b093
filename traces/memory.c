#include "traces/memory.h"

#include "base/parallel.h"
#include "isa/simd.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { SURELY_HELD_BYTES = 2 << 20, FILL_GRAIN = 1 << 20 };

typedef enum { ABSENT, MADE, PROVIDED, BOUND } tensor_origin;

struct pto_memory {
    const pto_program *program;
    uint64_t seed;
    int threads;
    int64_t held_bytes;
    uint8_t **data;
    tensor_origin *origin;
};

pto_status pto_memory_create(const pto_program *program, uint64_t seed, int threads,
                             pto_memory **memory, pto_error *error)
{
    size_t slots = program->tensors.count + 1;
    *memory = calloc(1, sizeof **memory + slots * (sizeof(uint8_t *) + sizeof(tensor_origin)));
    if (!*memory)
        return pto_out_of_memory(error);
    uint8_t **data = (uint8_t **)(*memory + 1);
    **memory = (pto_memory){program, seed, threads, 0, data, (tensor_origin *)(data + slots)};
    return PTO_OK;
}

void pto_memory_destroy(pto_memory *memory)
{
    for (size_t i = 0; memory && i < memory->program->tensors.count; i++)
        if (memory->origin[i] != BOUND)
            free(memory->data[i]);
    free(memory);
}

void pto_memory_bind(pto_memory *memory, uint32_t tensor, void *data)
{
    memory->data[tensor] = data;
    memory->origin[tensor] = BOUND;
}

bool pto_memory_is_given(const pto_memory *memory, uint32_t tensor)
{
    return memory->origin[tensor] >= PROVIDED;
}

uint64_t pto_memory_seed(const pto_memory *memory)
{
    return memory->seed;
}

/* Its physical memory, or a container's limit. */
static int64_t host_memory_bytes(void)
{
    int64_t bytes = (int64_t)sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE);
    char text[32] = "";
    FILE *file = fopen("/sys/fs/cgroup/memory.max", "re");
    int64_t limit_bytes = file && fgets(text, sizeof text, file) ? strtoll(text, NULL, 10) : 0;
    if (file)
        fclose(file);
    return limit_bytes > 0 ? PTO_MIN(bytes, limit_bytes) : bytes;
}

/* The host would grant more than it has, and kill the process later. */
static pto_status check_host_room(int64_t bytes, pto_error *error)
{
    if (bytes < SURELY_HELD_BYTES)
        return PTO_OK;
    int64_t host_bytes = host_memory_bytes();
    if (bytes > host_bytes)
        return pto_fail(error, PTO_HOST_FAILURE,
                        "the tensors need %" PRId64 " MiB, but the host has %" PRId64
                        " MiB; a timing-only run needs none of it",
                        bytes >> 20, host_bytes >> 20);
    return PTO_OK;
}

static pto_status allocate(pto_memory *memory, uint32_t tensor, pto_error *error)
{
    if (memory->data[tensor])
        return PTO_OK;
    int64_t bytes = memory->program->tensors.items[tensor].bytes;
    PTO_TRY(check_host_room(memory->held_bytes + bytes, error));
    if (!(memory->data[tensor] = pto_alloc_array(bytes)))
        return pto_out_of_memory(error);
    memory->held_bytes += bytes;
    return PTO_OK;
}

pto_status pto_memory_provide(pto_memory *memory, uint32_t tensor, void **data, pto_error *error)
{
    PTO_TRY(allocate(memory, tensor, error));
    if (memory->origin[tensor] != BOUND)
        memory->origin[tensor] = PROVIDED;
    *data = memory->data[tensor];
    return PTO_OK;
}

typedef struct {
    const pto_tensor *tensor;
    const pto_simd *simd;
    uint8_t *data;
    uint64_t key;
} filling;

static void fill_poison(void *context, int64_t begin, int64_t end)
{
    memset(((const filling *)context)->data + begin, PTO_POISON_BYTE, (size_t)(end - begin));
}

/* Each element depends on the seed, the tensor and its own index alone. */
static void fill_random(void *context, int64_t begin, int64_t end)
{
    const filling *fill = context;
    pto_dtype dtype = fill->tensor->dtype;
    if (!(PTO_DTYPES_ENCODED & PTO_BIT(dtype)))
        dtype = pto_dtype_bits(dtype) == 4 ? PTO_INT4 : PTO_INT8;
    bool real = pto_dtype_is_float(dtype);
    pto_lane lanes[PTO_STRIP_LANES];
    for (int64_t first = begin; first < end; first += PTO_STRIP_LANES) {
        int64_t count = PTO_MIN(end - first, PTO_STRIP_LANES);
        fill->simd->seeded(lanes, fill->key, first, count, fill->tensor->low, fill->tensor->high,
                           real);
        fill->simd->convert(fill->data + pto_dtype_bytes(dtype, first), dtype, lanes,
                            real ? PTO_FP32 : PTO_INT32, count, PTO_ROUND_NONE, false);
    }
}

static pto_status make_contents(pto_memory *memory, uint32_t index, pto_error *error)
{
    const pto_program *program = memory->program;
    const pto_tensor *tensor = &program->tensors.items[index];
    filling fill = {tensor, NULL, memory->data[index],
                    pto_mix64(pto_mix64(memory->seed) + index + 1)};
    if (tensor->role == PTO_OUTPUT || tensor->role == PTO_SCRATCH) {
        pto_parallel_for(memory->threads, tensor->bytes, 4 * FILL_GRAIN, fill_poison, &fill);
        return PTO_OK;
    }
    bool filled = false;
    if (program->ops->fill)
        PTO_TRY(program->ops->fill(program, index, fill.data, &filled, error));
    if (filled || tensor->bytes == 0)
        return PTO_OK;
    PTO_TRY(pto_simd_select(NULL, &fill.simd, error));
    fill.data[tensor->bytes - 1] = 0; /* the spare half of an odd count of 4-bit elements */
    pto_parallel_for(memory->threads, pto_tensor_elements(tensor), FILL_GRAIN, fill_random, &fill);
    return PTO_OK;
}

pto_status pto_memory_get(pto_memory *memory, uint32_t tensor, void **data, pto_error *error)
{
    if (memory->origin[tensor] == ABSENT) {
        PTO_TRY(allocate(memory, tensor, error));
        PTO_TRY(make_contents(memory, tensor, error));
        memory->origin[tensor] = MADE;
    }
    *data = memory->data[tensor];
    return PTO_OK;
}

pto_status pto_memory_get_all(pto_memory *memory, uint8_t *const **data, pto_error *error)
{
    int64_t needed_bytes = memory->held_bytes;
    for (size_t i = 0; i < memory->program->tensors.count; i++)
        needed_bytes += memory->data[i] ? 0 : memory->program->tensors.items[i].bytes;
    PTO_TRY(check_host_room(needed_bytes, error));
    /* Allocating is quick and filling is not, so a refusal comes at once. */
    for (uint32_t i = 0; i < memory->program->tensors.count; i++)
        PTO_TRY(allocate(memory, i, error));
    void *unused;
    for (uint32_t i = 0; i < memory->program->tensors.count; i++)
        PTO_TRY(pto_memory_get(memory, i, &unused, error));
    *data = memory->data;
    return PTO_OK;
}
