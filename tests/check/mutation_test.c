/* Deletes each flag pair, barrier and edge of small programs in turn. The checker must agree with
 * the naive reference on whether there is a race, and name only pairs that do race. */
#include "tests/support/check/reference.h"
#include "tests/support/harness.h"

#include <stdlib.h>

typedef struct {
    test_capture *capture;
    const pto_program *original;
    test_set deleted;
    const pto_chip *chip;
    int racy, harmless;
} mutant;

static void emit_mutant(pto_emitter *emitter, const pto_task *task, int lane, const void *context)
{
    const mutant *self = context;
    pto_emit_set_sync(emitter, PTO_SYNC_AS_WRITTEN);
    for (size_t i = 0; i < self->capture->step_count; i++) {
        const test_step *step = &self->capture->steps[i];
        if (step->task == task->number && (int)step->lane == lane && !test_has(&self->deleted, i))
            pto_emit(emitter, &step->instr);
    }
}

static bool names_a_racing_pair(const test_verdict *verdict, const char *message)
{
    char *rest;
    size_t a = strtoul(strstr(message, "step:") + strlen("step:"), &rest, 10) - 1;
    size_t b = strtoul(strstr(rest, "step:") + strlen("step:"), NULL, 10) - 1;
    return test_has(&verdict->unordered[PTO_MAX(a, b)], PTO_MIN(a, b));
}

static void compare(mutant *self, const char *what, size_t which)
{
    static test_verdict verdict;
    test_judge(self->capture, &self->deleted, &verdict);
    test_program program = {emit_mutant, self, .task_count = (uint32_t)self->capture->task_count,
                            self->capture->tasks};
    CHECK(self->original->tensors.count <= PTO_COUNT_OF(program.tensors));
    memcpy(program.tensors, self->original->tensors.items,
           self->original->tensors.count * sizeof(pto_tensor));
    test_run run = test_try_program(&program, self->chip, &(pto_run_options){.timing_only = true});
    CHECK_THAT(run.status == PTO_OK, "%s", run.error.message);
    bool races = false, loses_a_signal = false;
    for (size_t i = 0; i < run.result.faults.count; i++) {
        const pto_finding *fault = &run.result.faults.items[i];
        if (strstr(fault->message, "only the first"))
            continue;
        races |= fault->kind == PTO_KIND_RACE;
        loses_a_signal |= fault->kind == PTO_KIND_FLAG;
        CHECK_THAT(fault->kind == PTO_KIND_RACE
                       ? names_a_racing_pair(&verdict, fault->message)
                       : fault->kind == PTO_KIND_FLAG && verdict.loses_a_signal,
                   "%s without %s %zu: false finding: %s", self->original->title, what, which,
                   fault->message);
    }
    CHECK_THAT(races == verdict.races && loses_a_signal == verdict.loses_a_signal,
               "%s without %s %zu: the checker missed a %s", self->original->title, what, which,
               races == verdict.races ? "lost signal" : "race");
    ++*(races ? &self->racy : &self->harmless);
    test_run_free(&run);
}

static void delete_each_flag_and_barrier(mutant *self)
{
    const test_capture *capture = self->capture;
    for (size_t i = 0; i < capture->step_count; i++) {
        const test_step *step = &capture->steps[i];
        if (step->instr.op != PTO_BARRIER && step->instr.op != PTO_WAIT_FLAG &&
            step->instr.op != PTO_CROSS_WAIT)
            continue;
        self->deleted = step->partners;
        test_put(&self->deleted, i);
        /* A cross-core signal goes with the waits of all its receivers. */
        for (size_t j = 0; j < capture->step_count && step->instr.op == PTO_CROSS_WAIT; j++)
            if (memcmp(&capture->steps[j].partners, &step->partners, sizeof(test_set)) == 0)
                test_put(&self->deleted, j);
        compare(self, "step", i + 1);
    }
    self->deleted = (test_set){{0}};
}

static void delete_each_edge(mutant *self)
{
    for (size_t i = 0; i < self->capture->task_count; i++) {
        pto_task *task = &self->capture->tasks[i], whole = *task;
        uint64_t *after = self->capture->after[i];
        for (uint32_t edge = 0; edge < whole.after_count; edge++) {
            uint64_t removed = after[edge];
            after[edge] = after[--task->after_count];
            compare(self, "an edge of task", i);
            after[edge] = removed;
            *task = whole;
        }
        task->after_all_below = 0;
        if (whole.after_all_below)
            compare(self, "the floor of task", i);
        *task = whole;
    }
}

/* Frees the run and its capture. */
static void mutate(mutant *self, test_run run, bool flags)
{
    CHECK_THAT(run.status == PTO_OK, "%s", run.error.message);
    pto_limits limits = pto_chip_limits(self->chip);
    test_capture_study(self->capture, &limits);
    self->original = run.program;
    compare(self, "nothing", 0);
    if (flags)
        delete_each_flag_and_barrier(self);
    delete_each_edge(self);
    test_run_free(&run);
    free(self->capture);
}

static const pto_run_options *capturing(mutant *self)
{
    static pto_run_options options = {.timing_only = true};
    self->capture = test_capture_create();
    options.observers = &self->capture->observer;
    return &options;
}

TEST(mutation, library_kernels)
{
    static const char *const commands[] = {
        "matmul m=40 n=40 k=70 tile_m=32 tile_n=32 tile_k=16 step_k=2 cores=1",
        "matmul m=130 n=64 k=96 tile_m=64 tile_n=64 tile_k=32 step_k=1 trans_b=1 cores=1",
        "attention batch=1 heads=3 q_len=16 kv_len=48 head_dim=16 cores=1",
        "gather_rows shape=40x24 count=30 cores=2",
    };
    pto_chip chip = test_chip("910b1", "cube_cores=2");
    for (size_t i = 0; i < PTO_COUNT_OF(commands); i++) {
        mutant self = {.chip = &chip};
        mutate(&self, test_clean(test_try_kernel(commands[i], &chip, capturing(&self))), true);
        CHECK_THAT(self.racy > 0, "no mutant of %s races", commands[i]);
    }
}

enum { SIDE = 64 };

typedef struct {
    uint64_t seed;
    int turns, meetings;
    bool crowded; /* every task may touch any part of the tensor */
} random_plan;

/* Tiles overlap and interleave, and some fit in one cell of the checker's. */
static pto_tile random_tile(uint64_t *seed, uint32_t area, int32_t rows, int32_t cols)
{
    pto_tile tile = pto_tile_at(PTO_UB, area + 32 * (uint32_t)test_random(seed, 0, 24), PTO_FP32,
                                PTO_ND, rows, cols);
    tile.pitch += 8 * (int32_t)test_random(seed, 0, 2);
    return tile;
}

/* Rows picked by a list, or a short loop of transfers that step evenly through the tensor. */
static void random_transfers(pto_emitter *emitter, uint64_t *seed, pto_tile tile, int64_t band)
{
    int64_t rows = tile.valid_rows, cols = tile.valid_cols, kind = test_random(seed, 0, 4);
    int64_t row = band + test_random(seed, 0, 8 - rows), col = test_random(seed, 16, 32);
    int64_t step = test_random(seed, -1, 1) * test_random(seed, 4, 8);
    if (test_random(seed, 0, 2) == 0) {
        int64_t list[4];
        for (int i = 0; i < rows; i++)
            list[i] = test_random(seed, 0, 7);
        pto_window table = pto_window_2d(0, PTO_FP32, band * SIDE + col, 8, cols, SIDE);
        PTO_EMIT(emitter, kind < 2 ? PTO_MGATHER : PTO_MSCATTER,
                 PTO_TILES(tile, pto_tile_at(PTO_UB, 8192, PTO_INT32, PTO_ND, 1, (int32_t)rows)),
                 .window = &table, .list = list, .list_count = (uint32_t)rows,
                 .atomic = kind == 4 ? PTO_ATOMIC_ADD : PTO_ATOMIC_NONE);
        return;
    }
    for (int64_t turn = test_random(seed, 1, 3); turn > 0; turn--, col += step) {
        pto_window window = pto_window_2d(0, PTO_FP32, row * SIDE + col, rows, cols, SIDE);
        PTO_EMIT(emitter, kind < 2 ? PTO_TLOAD : PTO_TSTORE, PTO_TILES(tile), .window = &window,
                 .atomic = kind == 4 ? PTO_ATOMIC_ADD : PTO_ATOMIC_NONE);
    }
}

static void random_work(pto_emitter *emitter, const pto_task *task, int lane, const void *context)
{
    (void)lane;
    const random_plan *plan = context;
    uint64_t seed = plan->seed * TEST_MAX_TASKS + task->number;
    for (int phase = 0; phase <= plan->meetings; phase++) {
        for (int turn = 0; turn < plan->turns; turn++) {
            int32_t rows = (int32_t)test_random(&seed, 1, 4),
                    cols = (int32_t)test_random(&seed, 1, 16);
            uint32_t area = 2048 * (uint32_t)test_random(&seed, 0, 1);
            pto_tile tile = random_tile(&seed, area, rows, cols),
                     other = random_tile(&seed, area ^ 2048, rows, cols);
            int64_t choice = plan->crowded ? 2 : test_random(&seed, 0, 3);
            int64_t band = plan->crowded ? test_random(&seed, 0, SIDE - 8)
                                         : 8 * (((int64_t)task->number + phase) % 3);
            if (choice == 0)
                PTO_EMIT(emitter, PTO_TABS, PTO_TILES(tile, other));
            else if (choice == 1)
                PTO_EMIT(emitter, PTO_TSETVAL, PTO_TILES(tile), .row = rows - 1);
            else
                random_transfers(emitter, &seed, tile, band);
        }
        if (phase == plan->meetings)
            break;
        PTO_EMIT(emitter, PTO_BARRIER, .pipe = PTO_PIPE_ALL);
        PTO_EMIT(emitter, PTO_CROSS_SET, .pipe = PTO_PIPE_MTE3, .mode = PTO_CROSS_ALL);
        PTO_EMIT(emitter, PTO_CROSS_WAIT, .id = 0);
    }
}

static test_run random_run(mutant *self, const random_plan *plan, const pto_task *tasks,
                           uint32_t task_count)
{
    test_program program = {random_work,
                            plan,
                            .task_count = task_count,
                            tasks,
                            {{"w", PTO_FP32, PTO_INOUT, 2, {SIDE, SIDE}}}};
    return test_try_program(&program, self->chip, capturing(self));
}

TEST(mutation, random_strided_programs_on_one_core_and_in_a_gang)
{
    pto_chip chip = test_chip("910b1", "cube_cores=2");
    mutant self = {.chip = &chip};
    for (uint64_t seed = 0; seed < 24; seed++) {
        uint32_t gang = seed % 3 ? 1 : 3;
        pto_task tasks[3] = {{.kind = PTO_TASK_VECTOR, .gang = gang},
                             {.kind = PTO_TASK_VECTOR},
                             {.kind = PTO_TASK_VECTOR}};
        random_plan plan = {seed, gang > 1 ? 4 : 30, gang > 1 ? 2 : 0};
        mutate(&self, test_clean(random_run(&self, &plan, tasks, gang)), true);
    }
    CHECK(self.racy > 300 && self.harmless > 100);
}

/* Gives each task an edge from every earlier one that it conflicts with. */
static void add_needed_edges(const test_capture *capture, pto_task *tasks,
                             uint64_t after[][TEST_MAX_EDGES])
{
    bool needed[TEST_MAX_TASKS][TEST_MAX_TASKS] = {{false}};
    for (size_t b = 0; b < capture->step_count; b++) {
        for (size_t a = 0; a < b; a++) {
            uint32_t one = capture->steps[a].task, other = capture->steps[b].task;
            if (one != other && test_has(&capture->steps[b].conflicts, a))
                needed[PTO_MAX(one, other)][PTO_MIN(one, other)] = true;
        }
    }
    for (size_t task = 0; task < capture->task_count; task++) {
        tasks[task].after = after[task];
        for (size_t earlier = 0; earlier < task; earlier++)
            if (needed[task][earlier] && earlier >= tasks[task].after_all_below)
                after[task][tasks[task].after_count++] = earlier;
    }
}

TEST(mutation, random_task_graphs)
{
    pto_chip chip = test_chip("910b1", "cube_cores=2");
    pto_limits limits = pto_chip_limits(&chip);
    mutant self = {.chip = &chip};
    for (uint64_t seed = 0; seed < 30; seed++) {
        pto_task tasks[TEST_MAX_EDGES];
        uint64_t after[TEST_MAX_EDGES][TEST_MAX_EDGES];
        for (uint32_t i = 0; i < PTO_COUNT_OF(tasks); i++)
            tasks[i] = (pto_task){.kind = PTO_TASK_VECTOR,
                                  .after_all_below = i == seed    ? i
                                                     : i % 7 == 6 ? i / 2
                                                                  : 0};
        random_plan plan = {seed, 3, .crowded = true};
        test_run unordered = random_run(&self, &plan, tasks, PTO_COUNT_OF(tasks));
        test_capture_study(self.capture, &limits);
        add_needed_edges(self.capture, tasks, after);
        mutate(&self, unordered, false);
        mutate(&self, test_clean(random_run(&self, &plan, tasks, PTO_COUNT_OF(tasks))), false);
    }
    CHECK(self.racy > 200 && self.harmless > 50);
}
