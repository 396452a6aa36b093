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
    bool steered;
    cpu_set_t allowed;
} thread_job;

static void *thread_main(void *argument)
{
    const thread_job *job = argument;
    if (job->steered)
        sched_setaffinity(0, sizeof job->allowed, &job->allowed);
    job->work(job->context);
    return NULL;
}

/* Linux often starts a thread on its parent's core, and takes milliseconds to move it. */
static bool steer_to_other_cores(pthread_attr_t *attributes, cpu_set_t *allowed)
{
    int here = sched_getcpu();
    if (here < 0 || sched_getaffinity(0, sizeof *allowed, allowed) != 0 || CPU_COUNT(allowed) < 2)
        return false;
    cpu_set_t elsewhere = *allowed;
    CPU_CLR(here, &elsewhere);
    return pthread_attr_setaffinity_np(attributes, sizeof elsewhere, &elsewhere) == 0;
}

void pto_run_threads(int threads, void (*work)(void *context), void *context)
{
    thread_job job = {work, context};
    pthread_t others[PTO_MAX_THREADS];
    int started = 0, wanted = pto_thread_count(threads) - 1;
    pthread_attr_t attributes;
    if (wanted > 0 && pthread_attr_init(&attributes) == 0) {
        job.steered = steer_to_other_cores(&attributes, &job.allowed);
        while (started < wanted &&
               pthread_create(&others[started], &attributes, thread_main, &job) == 0)
            started++;
        pthread_attr_destroy(&attributes);
    }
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
