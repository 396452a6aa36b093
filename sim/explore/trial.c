#include "sim/explore/trial.h"

#include "base/file.h"
#include "sim/record.h"

#include <stdlib.h>
#include <string.h>
#include <zlib.h>

static pto_status checksum_file(const char *path, uint64_t *checksum, pto_error *error)
{
    FILE *stream;
    PTO_TRY(pto_open_input(path, &stream, error));
    unsigned char block[16384];
    for (size_t got; (got = fread(block, 1, sizeof block, stream)) > 0;)
        *checksum = crc32_z(*checksum, block, got);
    fclose(stream);
    return PTO_OK;
}

pto_status pto_subject_open(const char *name, pto_subject *target, pto_error *error)
{
    *target = (pto_subject){strdup(name)};
    if (!target->name)
        return pto_out_of_memory(error);
    if (pto_has_suffix(name, ".pto")) {
        PTO_TRY(pto_read_file(name, PTO_MAX_SOURCE_BYTES, &target->source, error));
        target->checksum = crc32_z(0, (const unsigned char *)pto_text_str(&target->source),
                                   target->source.chars.count);
        return PTO_OK;
    }
    if (strpbrk(name, "./")) {
        PTO_TRY(pto_trace_open(name, &target->trace, error));
        return checksum_file(name, &target->checksum, error);
    }
    pto_args args;
    PTO_TRY(pto_args_parse(name, NULL, 0, &args, error));
    target->kernel = args.kernel;
    return PTO_OK;
}

void pto_subject_close(pto_subject *target)
{
    free(target->name);
    pto_program_destroy(target->trace);
    pto_text_free(&target->source);
}

static bool keeps_going(void *context, const char *phase, uint64_t done, uint64_t total)
{
    (void)phase, (void)done, (void)total;
    const pto_trial *trial = context;
    return trial->keeps_going(trial->context);
}

static pto_status run_program(const pto_trial *trial, const pto_program *program,
                              pto_result *result, pto_error *error)
{
    pto_run_options options = {.timing_only = !trial->values,
                               .no_check = trial->no_check,
                               .warm_l2 = trial->l2 == PTO_L2_WARM,
                               .threads = trial->threads,
                               .give_up_cycle = trial->give_up_cycle,
                               .progress = keeps_going,
                               .context = (void *)trial};
    uint64_t seed = trial->target->trace ? pto_replay_seed(program) : trial->seed;
    pto_memory *memory = NULL;
    pto_status status = pto_memory_create(program, seed, trial->threads, &memory, error);
    if (status == PTO_OK && trial->l2 == PTO_L2_AS_RECORDED)
        status = pto_replay_l2(program, &trial->chip, &options, error);
    if (status == PTO_OK)
        status = pto_run(program, &trial->chip, memory, &options, result, error);
    pto_l2_destroy(options.l2);
    pto_memory_destroy(memory);
    return status;
}

pto_status pto_trial_run(const pto_trial *trial, pto_result *result, pto_error *error)
{
    const pto_subject *target = trial->target;
    const pto_launch *launch = &trial->launch;
    *result = (pto_result){0};
    if (target->trace)
        return run_program(trial, target->trace, result, error);
    pto_program *program;
    PTO_TRY(target->kernel ? pto_kernel_build(target->name, launch->arguments,
                                              launch->argument_count, &trial->chip, &program, error)
                           : pto_source_read(target->name, pto_text_str(&target->source),
                                             target->source.chars.count, launch, &program, error));
    pto_status status = run_program(trial, program, result, error);
    pto_program_destroy(program);
    return status;
}
