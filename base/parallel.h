/* Host threads. */
#ifndef PTO_BASE_PARALLEL_H
#define PTO_BASE_PARALLEL_H

#include <stdint.h>

enum { PTO_MAX_THREADS = 256 };

/* `requested` if it is positive, otherwise the number of cores that this process may use. */
int pto_thread_count(int requested);

/* Runs `work` on up to `threads` threads, the caller's among them, and waits for all. Fewer run if
 * the host refuses a thread, so any one call of `work` must be able to finish the job. */
void pto_run_threads(int threads, void (*work)(void *context), void *context);

/* Calls `work` on ranges of at most `grain` items that together cover 0 to count. */
void pto_parallel_for(int threads, int64_t count, int64_t grain,
                      void (*work)(void *context, int64_t begin, int64_t end), void *context);

#endif
