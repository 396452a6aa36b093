/* The command line: its options, and the pieces that its commands share. */
#ifndef PTO_SIM_CLI_CLI_H
#define PTO_SIM_CLI_CLI_H

#include "sim/run.h"
#include "sim/systemc/engine.h"

typedef PTO_ARRAY(const char *) cli_strings;

/* One member per row of options.def. A list keeps every use of its option. */
typedef struct {
    cli_strings words; /* what is not an option, after the command */
#define CLI_SWITCH(member, ...) bool member;
#define CLI_VALUE(member, ...) const char *member;
#define CLI_LIST(member, ...) cli_strings member;
#include "sim/cli/options.def"
#undef CLI_SWITCH
#undef CLI_VALUE
#undef CLI_LIST
} cli_options;

/* A command returns PTO_FAULT, with an empty message, once it has itself reported the faults. */
#define CLI_COMMAND(name, ...) pto_status cli_##name(const cli_options *options, pto_error *error);
#include "sim/cli/commands.def"
#undef CLI_COMMAND

/* An option's integer value, or `fallback` if `text` is NULL. */
pto_status cli_integer(const char *option, const char *text, int64_t low, int64_t high,
                       int64_t fallback, int64_t *value, pto_error *error);

/* Splits NAME=VALUE, copying the name. */
pto_status cli_split(const char *option, const char *pair, char name[static PTO_NAME_BYTES],
                     const char **value, pto_error *error);

/* Applies --set. */
pto_status cli_change_chip(const cli_options *options, pto_chip *chip, pto_error *error);
/* The chip that --chip and --set describe. */
pto_status cli_load_chip(const cli_options *options, pto_chip *chip, pto_error *error);

/* Loads the scheduler that --engine names; NULL is the native one. */
pto_status cli_load_engine(const cli_options *options, pto_systemc_engine_fn **engine,
                           pto_error *error);

/* What `run` and `replay` share: loads --in and --expect, runs, writes every output and reports. */
pto_status cli_simulate(const cli_options *options, const pto_chip *chip,
                        const pto_program *program, pto_error *error);

/* Puts the next part of the heap on huge pages, unless the program is tiny. Free the result last:
 * it fills the heap up to them. */
void *cli_warm_heap(const pto_program *program);

#endif
