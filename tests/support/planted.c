#include "tests/support/planted.h"

#include "sim/engine/values.h"
#include "traces/stream.h"

/* A program that repeats the instructions of another, flags and all. */
typedef struct {
    pto_program program;
    const pto_program *original;
    pto_answers *answers;
    test_plant *plant;
} relay;

static pto_status list_tasks(const pto_program *program, pto_task_sink *sink, pto_error *error)
{
    const pto_program *original = ((const relay *)program)->original;
    return original->ops->list_tasks(original, sink, error);
}

static pto_status expect(const pto_program *program, const void *const *inputs, int threads,
                         pto_expected *expected, pto_error *error)
{
    const pto_program *original = ((const relay *)program)->original;
    return original->ops->expect(original, inputs, threads, expected, error);
}

static void close_stream(void *stream)
{
    pto_stream_destroy(stream);
}

static void emit(const pto_program *program, const pto_task *task, int lane, pto_emitter *emitter)
{
    const relay *self = (const relay *)program;
    pto_stream *stream = pto_stream_create(self->original, pto_emit_limits(emitter), self->answers);
    pto_emit_defer(emitter, close_stream, stream);
    pto_emit_set_sync(emitter, PTO_SYNC_AS_WRITTEN);
    pto_stream_start(stream, task, lane, NULL);
    bool planted = false;
    pto_batch batch;
    do {
        pto_error error;
        if (pto_stream_next(stream, &batch, &error) != PTO_OK)
            pto_emit_fail(emitter, &error);
        for (size_t i = 0; i < batch.count; i++) {
            pto_instr instr = batch.instr[i];
            pto_operands operands;
            pto_instr_keep(&instr, &operands);
            planted = planted || self->plant(&instr, &operands);
            pto_emit(emitter, &instr);
        }
    } while (batch.count);
}

/* Those of a sound run, for the kernels whose addresses depend on values that they compute. */
static pto_answers *answers_of(const test_run *run, const pto_chip *chip)
{
    pto_limits limits = pto_chip_limits(chip);
    pto_values_job job = {run->program, &limits, pto_answers_create(run->program, run->memory),
                          .threads = 1};
    pto_error error;
    CHECK_OK(pto_memory_get_all(run->memory, &job.tensors, &error));
    CHECK_OK(pto_simd_select(NULL, &job.simd, &error));
    CHECK_OK(pto_compute_values(&job, &error));
    return job.answers;
}

bool test_golden_rejects(const char *command, const pto_chip *chip, test_plant *plant)
{
    static const pto_program_ops ops = {list_tasks, emit, .expect = expect};
    test_run sound =
        test_clean(test_try_kernel(command, chip, &(pto_run_options){.timing_only = true}));
    relay changed = {*sound.program, sound.program, answers_of(&sound, chip), plant};
    changed.program.ops = &ops;
    pto_memory *memory;
    pto_result result;
    pto_error error;
    CHECK_OK(
        pto_memory_create(&changed.program, pto_memory_seed(sound.memory), 1, &memory, &error));
    CHECK_OK(
        pto_run(&changed.program, chip, memory, &(pto_run_options){.threads = 1}, &result, &error));
    bool rejected = result.golden == PTO_GOLDEN_FAIL;
    pto_result_free(&result);
    pto_memory_destroy(memory);
    pto_answers_destroy(changed.answers);
    test_run_free(&sound);
    return rejected;
}
