/* Flag insertion, seen in the instructions that come out and in the times that they get. */
#include "isa/print.h"
#include "sim/engine/observer.h"
#include "tests/support/harness.h"
#include "traces/file/trace.h"
#include "traces/walk.h"

#include <stdlib.h>

static pto_status list_ops(void *context, const pto_task *task, int lane, pto_batch batch,
                           pto_error *error)
{
    (void)task, (void)lane, (void)error;
    for (const pto_instr *instr = batch.instr; batch.count--; instr++) {
        if (instr->op == PTO_SET_FLAG || instr->op == PTO_WAIT_FLAG)
            pto_text_add(context, "%s(%s>%s,%d) ", instr->op == PTO_SET_FLAG ? "set" : "wait",
                         pto_pipe_names[instr->from], pto_pipe_names[instr->to], instr->id);
        else if (instr->op == PTO_BARRIER)
            pto_text_add(context, "barrier(%s) ", pto_pipe_names[instr->pipe]);
        else
            pto_text_add(context, "%s ", pto_ops[instr->op].name);
    }
    return PTO_OK;
}

static void check_stream(const char *body, const char *wanted)
{
    pto_text source = {0}, got = {0};
    pto_text_add(&source,
                 "inout x fp32 16x64\ntile a = UB@0:fp32:8x64\ntile b = UB@2048:fp32:8x64\n"
                 "task vector sync=auto\n%s",
                 body);
    pto_error error;
    pto_program *program;
    pto_memory *memory;
    CHECK_OK(pto_trace_from_text("test", pto_text_str(&source), &program, &error));
    CHECK_OK(pto_memory_create(program, 0, 1, &memory, &error));
    pto_answers *answers = pto_answers_create(program, memory);
    pto_chip chip = test_chip("910b1", "");
    pto_limits limits = pto_chip_limits(&chip);
    CHECK_OK(pto_walk(program, &limits, answers, list_ops, &got, &error));
    CHECK_THAT(strcmp(pto_text_str(&got), wanted) == 0, "got: %s", pto_text_str(&got));
    pto_answers_destroy(answers);
    pto_memory_destroy(memory);
    pto_program_destroy(program);
    pto_text_free(&source);
    pto_text_free(&got);
}

TEST(flag_insertion, a_set_follows_its_producer_and_a_wait_precedes_its_consumer)
{
    check_stream("TLOAD a x\nTLOAD b x+2048\nTABS a a\n",
                 "TLOAD set(MTE2>V,0) TLOAD wait(MTE2>V,0) TABS ");
}

TEST(flag_insertion, independent_work_gets_no_flag)
{
    check_stream("TLOAD a x\nTEXPANDS b scalar=1\n", "TLOAD TEXPANDS ");
}

TEST(flag_insertion, one_flag_serves_everything_before_it)
{
    check_stream("TLOAD a x\nTLOAD b x+2048\nTADD a a b\n",
                 "TLOAD TLOAD set(MTE2>V,0) wait(MTE2>V,0) TADD ");
}

TEST(flag_insertion, dependent_work_on_one_pipe_gets_a_barrier)
{
    check_stream("TEXPANDS a scalar=1\nTABS b a\n", "TEXPANDS barrier(V) TABS ");
}

TEST(flag_insertion, a_load_waits_for_the_store_of_the_same_global_bytes)
{
    check_stream("TSTORE a x\nTLOAD b x\n", "TSTORE set(MTE3>MTE2,0) wait(MTE3>MTE2,0) TLOAD ");
    check_stream("TSTORE a x\nTLOAD b x+2048\n", "TSTORE TLOAD ");
}

TEST(flag_insertion, written_flags_are_replaced)
{
    check_stream("SET_FLAG V MTE3 5\nTLOAD a x\nBARRIER V\nWAIT_FLAG V MTE3 5\nBARRIER ALL\n",
                 "TLOAD barrier(ALL) ");
}

/* Each step works on ranges of rows, of UB and of one tensor, that overlap at random. */
enum { STEPS = 600, ROWS = 24, COLS = 64 };

typedef struct {
    enum { LOAD, STORE, INCREMENT } kind;
    int32_t rows, to, from;
    uint64_t start_cycle, done_cycle;
} step;

typedef struct {
    pto_observer observer;
    step steps[STEPS];
} random_stream;

static pto_tile rows_at(int32_t row, int32_t rows)
{
    return pto_tile_at(PTO_UB, (uint32_t)row * COLS * 4, PTO_FP32, PTO_ND, rows, COLS);
}

static void emit_steps(pto_emitter *emitter, const pto_task *task, int lane, const void *context)
{
    (void)task, (void)lane;
    const step *steps = ((const random_stream *)context)->steps;
    for (uint32_t i = 0; i < STEPS; i++) {
        const step *s = &steps[i];
        pto_emit_set_source(emitter, "steps", i);
        pto_window window = pto_window_2d(0, PTO_FP32, (s->kind == LOAD ? s->from : s->to) * COLS,
                                          s->rows, COLS, COLS);
        if (s->kind == LOAD)
            PTO_EMIT(emitter, PTO_TLOAD, PTO_TILES(rows_at(s->to, s->rows)), .window = &window);
        else if (s->kind == STORE)
            PTO_EMIT(emitter, PTO_TSTORE, PTO_TILES(rows_at(s->from, s->rows)), .window = &window);
        else
            PTO_EMIT(emitter, PTO_TADDS,
                     PTO_TILES(rows_at(s->to, s->rows), rows_at(s->from, s->rows)),
                     .scalar.real = 1);
    }
}

static pto_status note_times(pto_observer *self, const pto_place_info *place,
                             const pto_timed *timed, pto_error *error)
{
    (void)place, (void)error;
    if (timed->op == PTO_TLOAD || timed->op == PTO_TSTORE || timed->op == PTO_TADDS) {
        step *s = &((random_stream *)self)->steps[timed->line];
        s->start_cycle = timed->start_cycle;
        s->done_cycle = timed->done_cycle;
    }
    return PTO_OK;
}

/* Rows of the tensor are numbered after those of UB. */
static int32_t written_row(const step *s)
{
    return s->to + (s->kind == STORE ? ROWS : 0);
}

static int32_t read_row(const step *s)
{
    return s->from + (s->kind == LOAD ? ROWS : 0);
}

static bool writes_what_is_used(const step *writer, const step *user)
{
    int32_t first = written_row(writer), end = first + writer->rows;
    return (first < written_row(user) + user->rows && written_row(user) < end) ||
           (first < read_row(user) + user->rows && read_row(user) < end);
}

static void check_random_stream(uint64_t seed, const char *settings)
{
    random_stream stream = {{.timed = note_times}, {{LOAD, ROWS}}};
    for (step *s = stream.steps + 1; s < stream.steps + STEPS; s++) {
        s->kind = test_random(&seed, LOAD, INCREMENT);
        s->rows = (int32_t)test_random(&seed, 1, 4);
        s->to = (int32_t)test_random(&seed, 0, ROWS - s->rows);
        s->from = (int32_t)test_random(&seed, 0, ROWS - s->rows);
        if (s->kind == INCREMENT && abs(s->to - s->from) < s->rows)
            s->from = s->to;
    }
    float x[ROWS][COLS], wanted[2 * ROWS] = {0};
    for (int i = 0; i < ROWS * COLS; i++) {
        int row = i / COLS;
        x[row][i % COLS] = wanted[ROWS + row] = 1000.0F * (float)row;
    }
    pto_chip chip = test_chip("910b1", settings);
    test_program program = {emit_steps, &stream, PTO_TASK_VECTOR,
                            .tensors = {{"x", PTO_FP32, PTO_INOUT, 2, {ROWS, COLS}}}, .data = {x}};
    test_run run = test_clean(
        test_try_program(&program, &chip, &(pto_run_options){.observers = &stream.observer}));
    test_run_free(&run);
    int overlapped = 0;
    for (const step *later = stream.steps; later < stream.steps + STEPS; later++) {
        for (int32_t row = 0; row < later->rows; row++)
            wanted[written_row(later) + row] =
                wanted[read_row(later) + row] + (float)(later->kind == INCREMENT);
        for (const step *earlier = stream.steps; earlier < later; earlier++) {
            bool overlaps = earlier->done_cycle > later->start_cycle;
            overlapped += overlaps;
            CHECK_THAT(!overlaps || !(writes_what_is_used(earlier, later) ||
                                      writes_what_is_used(later, earlier)),
                       "steps %td and %td overlap", earlier - stream.steps, later - stream.steps);
        }
    }
    CHECK(overlapped > STEPS / 4);
    for (int row = 0; row < ROWS; row++)
        CHECK_EQ(x[row][COLS - 1], wanted[ROWS + row]);
}

TEST(flag_insertion, random_conflicting_work_never_overlaps_and_other_work_does)
{
    for (uint64_t seed = 0; seed < 8; seed++)
        check_random_stream(seed, "");
}

TEST(flag_insertion, one_event_id_and_short_queues_are_enough)
{
    for (uint64_t seed = 8; seed < 16; seed++)
        check_random_stream(seed,
                            "sync.event_ids=1 scalar.queue_depth.v=2 scalar.queue_depth.mte2=2");
}
