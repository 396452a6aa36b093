/* Runs a library kernel on the caller's own arrays. */
#include "kernels/kernel.h"
#include "sim/run.h"

#include <stdio.h>
#include <stdlib.h>

static pto_status multiply(float *a, float *b, float *c, pto_result *result, pto_error *error)
{
    const char *arguments[] = {"m=2", "n=2", "k=3", "dtype=fp32"};
    pto_chip chip;
    PTO_TRY(pto_chip_load("910b1", &chip, error));
    pto_program *program;
    PTO_TRY(pto_kernel_build("matmul", arguments, 4, &chip, &program, error));
    pto_memory *memory;
    pto_status status = pto_memory_create(program, 0, 1, &memory, error);
    if (status == PTO_OK) {
        pto_memory_bind(memory, 0, a);
        pto_memory_bind(memory, 1, b);
        pto_memory_bind(memory, 2, c);
        status = pto_run(program, &chip, memory, &(pto_run_options){0}, result, error);
    }
    pto_memory_destroy(memory);
    pto_program_destroy(program);
    return status;
}

int main(void)
{
    float a[] = {1, 2, 3, 4, 5, 6}, b[] = {1, 0, 0, 1, 1, 1}, c[4] = {0};
    pto_result result = {0};
    pto_error error;
    if (multiply(a, b, c, &result, &error) == PTO_OK)
        printf("c = %g %g %g %g in %.2f us\n", c[0], c[1], c[2], c[3], result.time_us);
    else
        fprintf(stderr, "%s\n", error.message);
    bool passed = result.golden == PTO_GOLDEN_PASS && result.faults.count == 0;
    pto_result_free(&result);
    return passed ? EXIT_SUCCESS : EXIT_FAILURE;
}
