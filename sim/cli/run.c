#include "base/file.h"
#include "kernels/kernel.h"
#include "sim/cli/cli.h"
#include "traces/pto/source.h"

#include <string.h>

static pto_status build_program(const cli_options *options, const pto_chip *chip,
                                pto_program **program, pto_error *error)
{
    const char *name = options->words.items[0];
    pto_launch launch = {options->words.items + 1, options->words.count - 1, .sync = options->sync,
                         .entry = options->entry};
    /* No library kernel has a slash in its name, so /dev/stdin is a file too. */
    if (pto_has_suffix(name, ".pto") || strchr(name, '/')) {
        PTO_TRY(
            cli_integer("blocks", options->blocks, 1, PTO_MAX_BLOCKS, 1, &launch.blocks, error));
        return pto_source_load(name, &launch, program, error);
    }
    if (options->blocks || options->sync || options->entry)
        return pto_fail(error, PTO_BAD_INPUT,
                        "--blocks, --sync and --entry are for a .pto file; a library kernel takes "
                        "cores=N");
    return pto_kernel_build(name, launch.arguments, launch.argument_count, chip, program, error);
}

pto_status cli_run(const cli_options *options, pto_error *error)
{
    if (options->words.count == 0)
        return pto_fail(error, PTO_BAD_INPUT,
                        "run needs a .pto file or a kernel; `ptosim list kernels` shows them");
    pto_chip chip;
    PTO_TRY(cli_load_chip(options, &chip, error));
    pto_program *program;
    PTO_TRY(build_program(options, &chip, &program, error));
    pto_status status = cli_simulate(options, &chip, program, error);
    pto_program_destroy(program);
    return status;
}
