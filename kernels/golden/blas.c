#include "kernels/golden/blas.h"

#include "base/parallel.h"

#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>

enum { ROW_MAJOR = 101, AS_STORED = 111, TRANSPOSED = 112, BLOCK = 1024 };

/* OpenBLAS maps a buffer for each thread that calls it, and tries for ever if it cannot. */
enum { BUFFER_MIB = 129, LIBRARY_MIB = 64 };

static bool memory_is_capped(void)
{
    struct rlimit space, data;
    return getrlimit(RLIMIT_AS, &space) == 0 && getrlimit(RLIMIT_DATA, &data) == 0 &&
           (space.rlim_cur != RLIM_INFINITY || data.rlim_cur != RLIM_INFINITY);
}

static pto_status check_room(int threads, pto_error *error)
{
    const char *pool = getenv("OPENBLAS_NUM_THREADS");
    int own_threads = pool && strcmp(pool, "1") == 0 ? 0 : pto_thread_count(0);
    size_t mib = LIBRARY_MIB + (size_t)BUFFER_MIB * (size_t)(threads + own_threads);
    void *room = mmap(NULL, mib << 20, PROT_READ | PROT_WRITE,
                      MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (room == MAP_FAILED)
        return pto_fail(
            error, PTO_HOST_FAILURE,
            "the golden reference needs %zu MiB, which the memory limit does not leave; "
            "use fewer threads, or no golden reference",
            mib);
    munmap(room, mib << 20);
    return PTO_OK;
}

/* It keeps the buffers that are given back, so later allocations cannot take their room. */
static void reserve_buffers(void *library, int threads)
{
    void *(*take)(int) = dlsym(library, "blas_memory_alloc");
    void (*give_back)(void *) = dlsym(library, "blas_memory_free");
    void *buffers[PTO_MAX_THREADS];
    int taken = 0;
    while (take && give_back && taken < threads)
        buffers[taken++] = take(0);
    while (taken > 0)
        give_back(buffers[--taken]);
}

pto_status pto_blas_open(pto_blas *blas, int threads, pto_error *error)
{
    bool capped = memory_is_capped();
    if (capped)
        PTO_TRY(check_room(pto_thread_count(threads), error));
    void *library = dlopen("libopenblas.so.0", RTLD_LAZY | RTLD_NODELETE);
    void (*set_threads)(int) = library ? dlsym(library, "openblas_set_num_threads") : NULL;
    blas->sgemm = set_threads ? dlsym(library, "cblas_sgemm") : NULL;
    if (!blas->sgemm)
        return pto_fail(error, PTO_HOST_FAILURE,
                        "the golden reference needs OpenBLAS (%s); run scripts/setup", dlerror());
    set_threads(1); /* the references bring their own threads */
    if (capped)
        reserve_buffers(library, pto_thread_count(threads));
    dlclose(library);
    return PTO_OK;
}

void pto_blas_multiply(const pto_blas *blas, int64_t m, int64_t n, int64_t k, pto_blas_matrix a,
                       pto_blas_matrix b, float *c, int64_t c_pitch)
{
    blas->sgemm(ROW_MAJOR, a.transposed ? TRANSPOSED : AS_STORED,
                b.transposed ? TRANSPOSED : AS_STORED, (int)m, (int)n, (int)k, 1, a.data,
                (int)a.pitch, b.data, (int)b.pitch, 0, c, (int)c_pitch);
}

typedef struct {
    const pto_blas *blas;
    int64_t m, n, k;
    pto_blas_matrix a, b;
    float *c;
} product;

static void multiply_blocks(void *context, int64_t begin, int64_t end)
{
    const product *p = context;
    int64_t across = pto_ceil_div(p->n, BLOCK);
    for (int64_t block = begin; block < end; block++) {
        int64_t row = block / across * BLOCK, col = block % across * BLOCK;
        pto_blas_multiply(p->blas, PTO_MIN(BLOCK, p->m - row), PTO_MIN(BLOCK, p->n - col), p->k,
                          pto_blas_from(p->a, row, 0), pto_blas_from(p->b, 0, col),
                          p->c + row * p->n + col, p->n);
    }
}

void pto_blas_multiply_parallel(const pto_blas *blas, int threads, int64_t m, int64_t n, int64_t k,
                                pto_blas_matrix a, pto_blas_matrix b, float *c)
{
    pto_parallel_for(threads, pto_ceil_div(m, BLOCK) * pto_ceil_div(n, BLOCK), 1, multiply_blocks,
                     &(product){blas, m, n, k, a, b, c});
}
