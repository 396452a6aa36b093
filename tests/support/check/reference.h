/* A naive race checker that shares only footprints with the real one. It lists the bytes of each
 * access, and for each instruction the set of all that have finished before it starts. */
#ifndef PTO_TESTS_CHECK_REFERENCE_H
#define PTO_TESTS_CHECK_REFERENCE_H

#include "sim/engine/observer.h"

enum { TEST_MAX_STEPS = 1024, TEST_MAX_TASKS = 64, TEST_MAX_EDGES = 16 };

typedef struct {
    uint64_t word[TEST_MAX_STEPS / 64];
} test_set;

static inline bool test_has(const test_set *set, size_t index)
{
    return set->word[index / 64] >> index % 64 & 1;
}

static inline void test_put(test_set *set, size_t index)
{
    set->word[index / 64] |= UINT64_C(1) << index % 64;
}

typedef struct {
    pto_instr instr; /* its line is its index plus 1 */
    pto_operands operands;
    int64_t list[64];
    uint32_t task, lane, gang;
    test_set conflicts; /* earlier steps that it must be ordered with */
    test_set partners;  /* of a wait: the sets that it takes */
} test_step;

/* A small run, in the order that it was dispatched. Every set comes before its wait. */
typedef struct {
    pto_observer observer;
    size_t step_count, task_count;
    test_step steps[TEST_MAX_STEPS];
    pto_task tasks[TEST_MAX_TASKS];
    uint64_t after[TEST_MAX_TASKS][TEST_MAX_EDGES];
} test_capture;

/* Give its observer to a run. Free it with free. */
test_capture *test_capture_create(void);
/* After the run: finds conflicts and partners. */
void test_capture_study(test_capture *capture, const pto_limits *limits);

typedef struct {
    bool races, loses_a_signal;
    test_set unordered[TEST_MAX_STEPS]; /* for each step, the earlier ones that it races with */
} test_verdict;

void test_judge(const test_capture *capture, const test_set *deleted, test_verdict *verdict);

#endif
