#include "sim/engine/observer.h"
#include "sim/report/bottleneck.h"
#include "tests/support/harness.h"

static const pto_run_options timing_only = {.timing_only = true};

/* Sums, apart from the engine's own counters, what each instruction's times say. */
typedef struct {
    pto_observer observer;
    uint64_t occupied[PTO_PIPE_COUNT], flag_waits[PTO_PIPE_COUNT][PTO_PIPE_COUNT];
} tally;

static pto_status count_timed(pto_observer *self, const pto_place_info *place,
                              const pto_timed *timed, pto_error *error)
{
    (void)place, (void)error;
    tally *sums = (tally *)self;
    if (timed->op == PTO_WAIT_FLAG)
        sums->flag_waits[timed->pipe][timed->from] += timed->free_cycle - timed->start_cycle;
    else if (pto_ops[timed->op].form->cost_class != PTO_COST_SYNC)
        sums->occupied[timed->pipe] += timed->free_cycle - timed->start_cycle;
    return PTO_OK;
}

static void check_pipes_add_up(const pto_result *result)
{
    for (size_t core = 0; core < result->cores.count; core++) {
        for (pto_pipe id = 0; id < PTO_PIPE_COUNT; id++) {
            const pto_pipe_stats *pipe = &result->cores.items[core].pipe[id];
            /* In doubles, so that a count which has wrapped round cannot cancel. */
            double total = (double)pipe->busy_cycles + (double)pipe->idle_cycles;
            for (pto_stall why = 0; why < PTO_STALL_COUNT; why++)
                total += (double)pipe->stall_cycles[why];
            CHECK_NEAR(total, result->cycles, 0);
        }
    }
}

static pto_bottleneck bottleneck_of(test_run run, const pto_chip *chip)
{
    pto_bottleneck found;
    test_clean(run);
    check_pipes_add_up(&run.result);
    CHECK(pto_find_bottleneck(chip, &run.result, &found));
    double total = 0;
    for (int share = 0; share < PTO_SHARE_COUNT; share++)
        total += (double)found.cycles[share];
    CHECK_NEAR(total, run.result.cycles, 0);
    test_run_free(&run);
    return found;
}

TEST(explain, cycles_add_up_and_agree_with_the_instructions)
{
    static const char *const kernels[] = {"matmul m=1000 n=777 k=4321", "stream", "gather_rows",
                                          "attention heads=6 q_len=1024 kv_len=2048 causal=1"};
    static const char *const chips[] = {"", "cube_cores=3 l2.size_mib=1 l2.bandwidth_gb_s=200",
                                        "scalar.queue_depth.mte1=2 scalar.op_cycles=2.7"};
    for (size_t i = 0; i < PTO_COUNT_OF(kernels) * PTO_COUNT_OF(chips); i++) {
        pto_chip chip = test_chip("910b1", chips[i % PTO_COUNT_OF(chips)]);
        tally sums = {{.timed = count_timed}};
        pto_run_options options = {.timing_only = true, .observers = &sums.observer};
        test_run run =
            test_clean(test_try_kernel(kernels[i / PTO_COUNT_OF(chips)], &chip, &options));
        for (pto_pipe id = PTO_PIPE_V; id < PTO_PIPE_COUNT; id++) {
            uint64_t handed_over = 0;
            for (size_t core = 0; core < run.result.cores.count; core++) {
                const pto_pipe_stats *pipe = &run.result.cores.items[core].pipe[id];
                sums.occupied[id] -= pto_occupied_cycles(pipe);
                handed_over += pipe->stall_cycles[PTO_STALL_UNIT_FLAG];
                for (pto_pipe from = 0; from < PTO_PIPE_COUNT; from++)
                    sums.flag_waits[id][from] -= pipe->stall_cycles[PTO_STALL_FLAG + from];
            }
            CHECK(sums.occupied[id] <= handed_over);
            for (pto_pipe from = 0; from < PTO_PIPE_COUNT; from++)
                CHECK_EQ(sums.flag_waits[id][from], 0);
        }
        bottleneck_of(run, &chip);
    }
}

typedef struct {
    int turns, elements;
    uint64_t scalar_ops;
    bool barriers;
} doubling;

enum { MOST_ELEMENTS = 8192, MOST_TURNS = 64 };

/* y = x + x, with two buffers each way. */
static void emit_doubling(pto_emitter *emitter, const pto_task *task, int lane, const void *context)
{
    (void)task, (void)lane;
    const doubling *job = context;
    pto_emit_set_sync(emitter, job->barriers ? PTO_SYNC_AS_WRITTEN : PTO_SYNC_AUTO);
    pto_tile tiles[4];
    for (int i = 0; i < 4; i++)
        tiles[i] = pto_alloc(emitter, PTO_UB, PTO_FP32, 1, job->elements);
    for (int turn = 0; turn < job->turns; turn++) {
        pto_tile in = tiles[turn % 2], out = tiles[2 + turn % 2];
        int64_t offset_bytes = (int64_t)(turn % MOST_TURNS) * job->elements * 4;
        pto_window x = pto_window_2d(0, PTO_FP32, offset_bytes, 1, job->elements, job->elements),
                   y = x;
        y.tensor = 1;
        const pto_instr steps[] = {{PTO_TLOAD, PTO_TILES(in), .window = &x, .line = 1},
                                   {PTO_TADD, PTO_TILES(out, in, in), .line = 2},
                                   {PTO_TSTORE, PTO_TILES(out), .window = &y, .line = 3}};
        for (size_t i = 0; i < PTO_COUNT_OF(steps); i++) {
            pto_emit_set_source(emitter, "doubling", steps[i].line);
            pto_emit_scalar_ops(emitter, i == 0 ? job->scalar_ops : 0);
            pto_emit(emitter, &steps[i]);
            if (job->barriers)
                PTO_EMIT(emitter, PTO_BARRIER, .pipe = PTO_PIPE_ALL);
        }
    }
}

static test_run run_doubling(doubling job, const pto_chip *chip)
{
    test_program program = {
        emit_doubling, &job, PTO_TASK_VECTOR,
        .tensors = {{"x", PTO_FP32, PTO_INPUT, 2, {MOST_TURNS, MOST_ELEMENTS}},
                    {"y", PTO_FP32, PTO_OUTPUT, 2, {MOST_TURNS, MOST_ELEMENTS}}}};
    return test_try_program(&program, chip, &timing_only);
}

static void check_kind(test_run run, const pto_chip *chip, const char *kind, const char *words)
{
    pto_bottleneck found = bottleneck_of(run, chip);
    CHECK_THAT(strcmp(found.kind, kind) == 0, "not %s: %s", kind, found.message);
    CHECK_CONTAINS(found.message, words);
}

TEST(explain, names_a_cube_bound_kernel)
{
    pto_chip chip = test_chip("910b1", "cube.fp16_fractal_cycles=2");
    check_kind(test_try_kernel("matmul m=3072 n=2048 k=4096", &chip, &timing_only), &chip, "cube",
               "Cube-bound");
}

TEST(explain, names_a_memory_bound_kernel_and_the_level)
{
    pto_chip chip = test_chip("910b1", ""), narrow = test_chip("910b1", "l2.bandwidth_gb_s=500");
    check_kind(test_try_kernel("matmul m=16 n=8192 k=4096", &chip, &timing_only), &chip, "memory",
               "HBM is busy");
    check_kind(test_try_kernel("matmul m=2048 n=2048 k=2048", &narrow, &timing_only), &narrow,
               "memory", "L2 is busy");
}

TEST(explain, names_a_barrier_bound_kernel_but_not_its_pipelined_twin)
{
    pto_chip chip = test_chip("910b1", "");
    check_kind(run_doubling((doubling){64, 2048, .barriers = true}, &chip), &chip, "barrier",
               "Barrier-bound");
    pto_bottleneck twin = bottleneck_of(run_doubling((doubling){64, 2048}, &chip), &chip);
    CHECK(strcmp(twin.kind, "barrier") != 0);
}

/* It is long enough for the path to be pruned many times. */
TEST(explain, names_a_scalar_bound_kernel_and_its_line)
{
    pto_chip chip = test_chip("910b1", "scalar.op_cycles=1");
    doubling job = {20000, 64, 5000};
    test_run run = test_clean(run_doubling(job, &chip));
    const pto_path_line *line = &run.result.path.lines[0];
    CHECK(strcmp(line->file, "doubling") == 0 && line->line == 1);
    CHECK_NEAR(line->cycles, job.turns * job.scalar_ops, 0.01 * job.turns * job.scalar_ops);
    check_kind(run, &chip, "scalar", "Scalar-bound");
}

TEST(explain, a_serial_run_has_all_its_work_on_the_path)
{
    pto_chip chip = test_chip("910b1", "");
    test_run run = test_clean(run_doubling((doubling){9000, 512, .barriers = true}, &chip));
    const pto_core_stats *core = &run.result.cores.items[chip.cube_cores];
    for (pto_pipe id = PTO_PIPE_V; id < PTO_PIPE_COUNT; id++)
        CHECK_EQ(run.result.path.cycles[id][PTO_PATH_WORK], core->pipe[id].busy_cycles);
    CHECK(core->pipe[PTO_PIPE_V].busy_cycles > 0);
    test_run_free(&run);
}

static void emit_fill(pto_emitter *emitter, const pto_task *task, int lane, const void *context)
{
    (void)lane, (void)context;
    pto_tile tile = pto_alloc(emitter, PTO_UB, PTO_FP32, 1, 64);
    pto_emit_scalar_ops(emitter, task->number == 1 ? 100 : 1);
    PTO_EMIT(emitter, PTO_TEXPANDS, PTO_TILES(tile));
}

TEST(explain, the_path_follows_the_task_that_finished_last)
{
    pto_chip chip = test_chip("910b1", "scalar.op_cycles=1 clock_mhz=1000 launch.dispatch_ns=700");
    const pto_task tasks[] = {{.kind = PTO_TASK_VECTOR},
                              {.kind = PTO_TASK_VECTOR},
                              {.kind = PTO_TASK_VECTOR, .after_all_below = 2}};
    test_run run = test_try_program(&(test_program){emit_fill, .task_count = 3, .tasks = tasks},
                                    &chip, &timing_only);
    CHECK_EQ(test_clean(run)
                 .result.cores.items[chip.cube_cores]
                 .pipe[PTO_PIPE_S]
                 .stall_cycles[PTO_STALL_TASK_START],
             700);
    CHECK_EQ(run.result.path.cycles[PTO_PIPE_S][PTO_PATH_DISPATCH],
             101 + 2 * chip.scalar.dispatch_cycles);
    check_kind(run, &chip, "dispatch", "tasks");
}

static void emit_hang(pto_emitter *emitter, const pto_task *task, int lane, const void *context)
{
    pto_emit_set_sync(emitter, PTO_SYNC_AS_WRITTEN);
    pto_emit_scalar_ops(emitter, UINT64_C(1) << 31);
    emit_fill(emitter, task, lane, context);
    pto_emit_scalar_ops(emitter, UINT64_C(1) << 31);
    PTO_EMIT(emitter, PTO_WAIT_FLAG, .from = PTO_PIPE_MTE2, .to = PTO_PIPE_V);
}

TEST(explain, a_deadlock_past_32_bits_adds_up_and_has_no_bottleneck)
{
    pto_chip chip = test_chip("910b1", "scalar.op_cycles=1");
    test_run run =
        test_try_program(&(test_program){emit_hang, .kind = PTO_TASK_VECTOR}, &chip, &timing_only);
    pto_bottleneck found;
    CHECK(run.result.faults.count > 0 && run.result.cycles > UINT32_MAX);
    check_pipes_add_up(&run.result);
    CHECK(!pto_find_bottleneck(&chip, &run.result, &found));
    test_run_free(&run);
}
