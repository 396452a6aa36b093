#include "base/parallel.h"

#include "base/util.h"

#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>

int pto_thread_count(int requested)
{
    cpu_set_t allowed;
    if (requested <= 0)
        requested = sched_getaffinity(0, sizeof allowed, &allowed) == 0 ? CPU_COUNT(&allowed) : 1;
    return PTO_MIN(requested, PTO_MAX_THREADS);
}

typedef struct {
    void (*work)(void *context);
    void *context;
} thread_job;

static void *thread_main(void *argument)
{
    const thread_job *job = argument;
    job->work(job->context);
    return NULL;
}

void pto_run_threads(int threads, void (*work)(void *context), void *context)
{
    thread_job job = {work, context};
    pthread_t others[PTO_MAX_THREADS];
    int started = 0, wanted = pto_thread_count(threads) - 1;
    while (started < wanted && pthread_create(&others[started], NULL, thread_main, &job) == 0)
        started++;
    work(context);
    while (started > 0)
        pthread_join(others[--started], NULL);
}

typedef struct {
    atomic_int_fast64_t next;
    int64_t count, grain;
    void (*work)(void *context, int64_t begin, int64_t end);
    void *context;
} shared_loop;

static void take_ranges(void *argument)
{
    shared_loop *loop = argument;
    int64_t begin;
    while ((begin = atomic_fetch_add(&loop->next, loop->grain)) < loop->count)
        loop->work(loop->context, begin, PTO_MIN(begin + loop->grain, loop->count));
}

void pto_parallel_for(int threads, int64_t count, int64_t grain,
                      void (*work)(void *context, int64_t begin, int64_t end), void *context)
{
    shared_loop loop = {0, count, PTO_MAX(grain, 1), work, context};
    int64_t ranges = pto_ceil_div(count, loop.grain), available = pto_thread_count(threads);
    if (ranges > 0)
        pto_run_threads((int)PTO_MIN(available, ranges), take_ranges, &loop);
}
