#include "kernels/kernel.h"
#include "sim/cli/cli.h"

pto_status cli_run(const cli_options *options, pto_error *error)
{
    if (options->words.count == 0)
        return pto_fail(error, PTO_BAD_INPUT,
                        "run needs a kernel; `ptosim list kernels` shows them");
    pto_chip chip;
    PTO_TRY(cli_load_chip(options, &chip, error));
    pto_program *program;
    PTO_TRY(pto_kernel_build(options->words.items[0], options->words.items + 1,
                             options->words.count - 1, &chip, &program, error));
    pto_status status = cli_simulate(options, &chip, program, error);
    pto_program_destroy(program);
    return status;
}
