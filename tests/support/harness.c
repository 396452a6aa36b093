#include "tests/support/harness.h"

#include "kernels/kernel.h"
#include "traces/file/trace.h"

#include <stdlib.h>

enum { MAX_WORDS = 64 };

typedef struct {
    pto_program program;
    test_program source;
} function_program;

static size_t split_words(char *text, const char **words)
{
    size_t count = 0;
    for (char *rest, *word = strtok_r(text, " ", &rest); word && count < MAX_WORDS;
         word = strtok_r(NULL, " ", &rest))
        words[count++] = word;
    return count;
}

pto_chip test_chip(const char *name, const char *settings)
{
    pto_chip chip;
    pto_error error;
    CHECK_OK(pto_chip_load(name, &chip, &error));
    const char *words[MAX_WORDS];
    CHECK_OK(pto_chip_apply(&chip, words, split_words(strdupa(settings), words), &error));
    return chip;
}

static pto_status list_tasks(const pto_program *program, pto_task_sink *sink, pto_error *error)
{
    const test_program *source = &((const function_program *)program)->source;
    for (uint32_t i = 0; i < PTO_MAX(source->task_count, 1); i++)
        PTO_TRY(sink->submit(
            sink, source->tasks ? &source->tasks[i] : &(pto_task){.kind = source->kind}, error));
    return PTO_OK;
}

static void emit(const pto_program *program, const pto_task *task, int lane, pto_emitter *emitter)
{
    const test_program *source = &((const function_program *)program)->source;
    source->body(emitter, task, lane, source->context);
}

static void destroy(pto_program *program)
{
    free(program);
}

static void start(test_run *run, const pto_chip *chip, const pto_run_options *options,
                  void *const *data)
{
    pto_error error;
    CHECK_OK(pto_memory_create(run->program, 0, 1, &run->memory, &error));
    for (uint32_t i = 0; data && i < run->program->tensors.count; i++)
        if (data[i])
            pto_memory_bind(run->memory, i, data[i]);
    run->status = pto_run(run->program, chip, run->memory,
                          options ? options : &(pto_run_options){0}, &run->result, &run->error);
}

test_run test_try_program(const test_program *program, const pto_chip *chip,
                          const pto_run_options *options)
{
    static const pto_program_ops ops = {list_tasks, emit, .destroy = destroy};
    function_program *made = malloc(sizeof *made);
    CHECK(made);
    *made = (function_program){{&ops, "test"}, *program};
    pto_error error;
    for (size_t i = 0; i < PTO_COUNT_OF(program->tensors) && program->tensors[i].name[0]; i++)
        CHECK_OK(pto_program_add_tensor(&made->program, program->tensors[i], NULL, &error));
    test_run run = {&made->program};
    pto_chip chosen = chip ? *chip : test_chip("910b1", "");
    start(&run, &chosen, options, program->data);
    return run;
}

test_run test_try_kernel(const char *command, const pto_chip *chip, const pto_run_options *options)
{
    const char *words[MAX_WORDS];
    size_t count = split_words(strdupa(command), words);
    CHECK(count > 0);
    test_run run = {0};
    pto_chip chosen = chip ? *chip : test_chip("910b1", "");
    run.status =
        pto_kernel_build(words[0], words + 1, count - 1, &chosen, &run.program, &run.error);
    if (run.status == PTO_OK)
        start(&run, &chosen, options, NULL);
    return run;
}

test_run test_try_trace(const char *text, const pto_chip *chip, const pto_run_options *options)
{
    test_run run = {0};
    pto_error error;
    CHECK_OK(pto_trace_from_text("trace", text, &run.program, &error));
    pto_chip chosen = chip ? *chip : test_chip("910b1", "");
    start(&run, &chosen, options, NULL);
    return run;
}

test_run test_clean(test_run run)
{
    const char *title = run.program ? run.program->title : "building";
    CHECK_THAT(run.status == PTO_OK, "%s: %s", title, run.error.message);
    CHECK_THAT(run.result.faults.count == 0, "%s: %s", title, run.result.faults.items[0].message);
    return run;
}

static uint64_t cycles_of(test_run run)
{
    uint64_t cycles = test_clean(run).result.cycles;
    test_run_free(&run);
    return cycles;
}

uint64_t test_program_cycles(const test_program *program, const pto_chip *chip)
{
    return cycles_of(test_try_program(program, chip, &(pto_run_options){.timing_only = true}));
}

uint64_t test_kernel_cycles(const char *command, const pto_chip *chip)
{
    return cycles_of(test_try_kernel(command, chip, &(pto_run_options){.timing_only = true}));
}

uint64_t test_trace_cycles(const char *text, const pto_chip *chip)
{
    return cycles_of(test_try_trace(text, chip, &(pto_run_options){.timing_only = true}));
}

const void *test_tensor(test_run *run, const char *name)
{
    pto_error error;
    uint32_t index;
    void *data;
    CHECK_OK(pto_program_find_tensor(run->program, name, &index, &error));
    CHECK_OK(pto_memory_get(run->memory, index, &data, &error));
    return data;
}

void test_run_free(test_run *run)
{
    pto_result_free(&run->result);
    pto_memory_destroy(run->memory);
    pto_program_destroy(run->program);
    run->memory = NULL;
    run->program = NULL;
}
