#include "sim/cli/cli.h"

#include <malloc.h>
#include <stdlib.h>
#include <sys/mman.h>

enum { HUGE_HEAP_BYTES = 24 << 20, OWN_MAPPING_BYTES = 4 << 20 };

static bool is_tiny(const pto_program *program)
{
    int64_t bytes = 0;
    for (size_t i = 0; i < program->tensors.count; i++)
        bytes += program->tensors.items[i].bytes;
    return bytes < PTO_HUGE_PAGE_BYTES / 2;
}

/* A short run spends most of its time in page faults, as it first touches the state of each core.
 * Where any of this fails or is not supported, the heap stays as it was. */
void *cli_warm_heap(const pto_program *program)
{
    if (is_tiny(program))
        return NULL;
#if defined(M_MMAP_THRESHOLD) && defined(MADV_HUGEPAGE)
    mallopt(M_TRIM_THRESHOLD, 2 * HUGE_HEAP_BYTES);
    mallopt(M_MMAP_THRESHOLD, HUGE_HEAP_BYTES + PTO_HUGE_PAGE_BYTES);
    char *start = malloc(HUGE_HEAP_BYTES);
    mallopt(M_MMAP_THRESHOLD, OWN_MAPPING_BYTES);
    if (!start)
        return NULL;
    size_t spacer_bytes = PTO_HUGE_PAGE_BYTES - (uintptr_t)start % PTO_HUGE_PAGE_BYTES;
    madvise(start + spacer_bytes, HUGE_HEAP_BYTES - PTO_HUGE_PAGE_BYTES, MADV_HUGEPAGE);
    void *spacer = realloc(start, spacer_bytes);
    return spacer ? spacer : start;
#else
    return NULL;
#endif
}
