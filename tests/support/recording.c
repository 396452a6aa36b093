#include "tests/support/recording.h"

static void provide(test_run *run, uint32_t index, const double *values)
{
    const pto_tensor *tensor = &run->program->tensors.items[index];
    pto_error error;
    void *data;
    CHECK_OK(pto_memory_provide(run->memory, index, &data, &error));
    for (int64_t i = 0; i < pto_tensor_elements(tensor); i++)
        pto_store_bits(tensor->dtype, data, i,
                       pto_encode(tensor->dtype, values[i], PTO_ROUND_RINT, false));
}

test_run test_try_recording(pto_recording *r, const test_launch *launch)
{
    static const test_launch plain;
    launch = launch ? launch : &plain;
    pto_chip chip = launch->chip ? *launch->chip : test_chip("910b1", "");
    pto_limits limits = pto_chip_limits(&chip);
    test_run run = {0};
    run.status = pto_record_finish(r, &run.error);
    if (run.status == PTO_OK)
        run.status = pto_bind(r, &limits, &launch->binding, &run.program, &run.error);
    pto_record_release(r);
    if (run.status != PTO_OK)
        return run;
    pto_error error;
    CHECK_OK(pto_memory_create(run.program, 0, 1, &run.memory, &error));
    for (uint32_t i = 0; i < PTO_MIN(PTO_COUNT_OF(launch->values), run.program->tensors.count);
         i++) {
        pto_role role = run.program->tensors.items[i].role;
        if (launch->values[i] && (role == PTO_INPUT || role == PTO_INOUT))
            provide(&run, i, launch->values[i]);
    }
    run.status = pto_run(run.program, &chip, run.memory, &launch->options, &run.result, &run.error);
    return run;
}

double test_element(test_run *run, const char *name, int64_t index)
{
    pto_error error;
    uint32_t number;
    CHECK_OK(pto_program_find_tensor(run->program, name, &number, &error));
    pto_dtype dtype = run->program->tensors.items[number].dtype;
    return (double)pto_decode(dtype, pto_load_bits(dtype, test_tensor(run, name), index));
}
