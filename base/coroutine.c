#include "base/coroutine.h"

#include <stdint.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <ucontext.h>

#ifndef __has_feature
#define __has_feature(name) 0
#endif

/* The sanitizers keep state per stack, so they have to be told of every switch. */
#if defined(__SANITIZE_ADDRESS__) || __has_feature(address_sanitizer)
#include <sanitizer/asan_interface.h>
#define UNDER_ASAN(call) call
#else
#define UNDER_ASAN(call)
#endif
#if defined(__SANITIZE_THREAD__) || __has_feature(thread_sanitizer)
#include <sanitizer/tsan_interface.h>
#define UNDER_TSAN(call) call
#else
#define UNDER_TSAN(call)
#endif

enum { GUARD_BYTES = 65536, MAPPED_BYTES = GUARD_BYTES + PTO_COROUTINE_STACK_BYTES };

struct pto_coroutine {
    ucontext_t inside, outside;
    void (*body)(void *context);
    void *context;
    char *mapping;
    const void *outside_stack;
    size_t outside_stack_bytes;
    void *inside_fiber, *outside_fiber;
};

/* makecontext passes only ints. */
static void enter(unsigned high, unsigned low)
{
    pto_coroutine *coroutine = (pto_coroutine *)(uintptr_t)((uint64_t)high << 32 | low);
    UNDER_ASAN(__sanitizer_finish_switch_fiber(NULL, &coroutine->outside_stack,
                                               &coroutine->outside_stack_bytes));
    coroutine->body(coroutine->context);
}

static void switch_stacks(ucontext_t *from, const ucontext_t *to)
{
    /* AddressSanitizer's hook on swapcontext prints a warning; these two calls have no hook. */
    UNDER_ASAN(volatile int resumed = 0; getcontext(from); if (resumed) return; resumed = 1;
               setcontext(to));
    swapcontext(from, to);
}

static void prepare_stack(pto_coroutine *coroutine)
{
    getcontext(&coroutine->inside);
    coroutine->inside.uc_stack.ss_sp = coroutine->mapping + GUARD_BYTES;
    coroutine->inside.uc_stack.ss_size = PTO_COROUTINE_STACK_BYTES;
    uint64_t address = (uintptr_t)coroutine;
    makecontext(&coroutine->inside, (void (*)(void))enter, 2, (unsigned)(address >> 32),
                (unsigned)address);
}

pto_coroutine *pto_coroutine_create(void (*body)(void *context), void *context)
{
    pto_coroutine *coroutine = calloc(1, sizeof *coroutine);
    if (!coroutine)
        return NULL;
    coroutine->mapping = mmap(NULL, MAPPED_BYTES, PROT_READ | PROT_WRITE,
                              MAP_PRIVATE | MAP_ANONYMOUS | MAP_STACK | MAP_NORESERVE, -1, 0);
    if (coroutine->mapping == MAP_FAILED) {
        free(coroutine);
        return NULL;
    }
    mprotect(coroutine->mapping, GUARD_BYTES, PROT_NONE);
    coroutine->body = body;
    coroutine->context = context;
    prepare_stack(coroutine);
    UNDER_TSAN(coroutine->inside_fiber = __tsan_create_fiber(0));
    return coroutine;
}

void pto_coroutine_resume(pto_coroutine *coroutine)
{
    UNDER_ASAN(void *saved; __sanitizer_start_switch_fiber(&saved, coroutine->mapping + GUARD_BYTES,
                                                           PTO_COROUTINE_STACK_BYTES));
    UNDER_TSAN(coroutine->outside_fiber = __tsan_get_current_fiber();
               __tsan_switch_to_fiber(coroutine->inside_fiber, 0));
    switch_stacks(&coroutine->outside, &coroutine->inside);
    UNDER_ASAN(__sanitizer_finish_switch_fiber(saved, NULL, NULL));
}

void pto_coroutine_yield(pto_coroutine *coroutine)
{
    UNDER_ASAN(void *saved; __sanitizer_start_switch_fiber(&saved, coroutine->outside_stack,
                                                           coroutine->outside_stack_bytes));
    UNDER_TSAN(__tsan_switch_to_fiber(coroutine->outside_fiber, 0));
    switch_stacks(&coroutine->inside, &coroutine->outside);
    UNDER_ASAN(__sanitizer_finish_switch_fiber(saved, &coroutine->outside_stack,
                                               &coroutine->outside_stack_bytes));
}

void pto_coroutine_destroy(pto_coroutine *coroutine)
{
    if (!coroutine)
        return;
    UNDER_ASAN(ASAN_UNPOISON_MEMORY_REGION(coroutine->mapping, MAPPED_BYTES));
    UNDER_TSAN(__tsan_destroy_fiber(coroutine->inside_fiber));
    munmap(coroutine->mapping, MAPPED_BYTES);
    free(coroutine);
}
