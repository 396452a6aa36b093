#include "sim/cli/cli.h"
#include "sim/record.h"

static pto_status open_trace(const char *command, const cli_options *options, pto_program **trace,
                             pto_error *error)
{
    *trace = NULL;
    if (options->words.count != 1)
        return pto_fail(error, PTO_BAD_INPUT, "%s takes one trace file, but was given %zu", command,
                        options->words.count);
    return pto_trace_open(options->words.items[0], trace, error);
}

static pto_status replay(const cli_options *options, pto_program *trace, pto_error *error)
{
    pto_chip chip;
    PTO_TRY(options->chip ? pto_chip_load(options->chip, &chip, error)
                          : pto_replay_chip(trace, &chip, error));
    PTO_TRY(cli_change_chip(options, &chip, error));
    if (options->in.count)
        pto_trace_replace_inputs(trace);
    return cli_simulate(options, &chip, trace, error);
}

pto_status cli_replay(const cli_options *options, pto_error *error)
{
    pto_program *trace;
    PTO_TRY(open_trace("replay", options, &trace, error));
    pto_status status = replay(options, trace, error);
    pto_program_destroy(trace);
    return status;
}

pto_status cli_dump(const cli_options *options, pto_error *error)
{
    pto_program *trace;
    PTO_TRY(open_trace("dump", options, &trace, error));
    pto_status status = pto_trace_convert(trace, PTO_TRACE_TEXT, stdout, "standard output", error);
    pto_program_destroy(trace);
    return status;
}
