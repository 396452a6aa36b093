/* A function on its own stack that can be suspended, so that producers are ordinary loops. */
#ifndef PTO_BASE_COROUTINE_H
#define PTO_BASE_COROUTINE_H

enum { PTO_COROUTINE_STACK_BYTES = 1 << 20 };

typedef struct pto_coroutine pto_coroutine;

/* `body` must never return: it ends by yielding. NULL when memory runs out. */
pto_coroutine *pto_coroutine_create(void (*body)(void *context), void *context);
/* Runs the body until it next yields. Any thread may resume it, one at a time. */
void pto_coroutine_resume(pto_coroutine *coroutine);
/* Called by the body: returns from the pto_coroutine_resume that is running it. */
void pto_coroutine_yield(pto_coroutine *coroutine);
/* Drops the stack without unwinding it. Accepts NULL. */
void pto_coroutine_destroy(pto_coroutine *coroutine);

#endif
