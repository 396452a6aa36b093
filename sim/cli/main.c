/* Parses the command line, runs its command and turns the outcome into an exit status. */
#include "sim/cli/cli.h"

#include <getopt.h>
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { EXIT_PROGRAM_FAULT = 1, EXIT_BAD_INPUT = 2, EXIT_INTERRUPTED = 128 + SIGINT };

typedef struct {
    const char *name;
    pto_status (*run)(const cli_options *options, pto_error *error);
    const char *arguments, *summary, *example;
} command;

static const command commands[] = {
#define CLI_COMMAND(name, ...) {#name, cli_##name, __VA_ARGS__},
#include "sim/cli/commands.def"
#undef CLI_COMMAND
};

typedef struct {
    enum { SWITCH, VALUE, LIST } kind;
    size_t offset;
    const char *name, *value, *commands, *summary;
} option_row;

static const option_row option_rows[] = {
#define CLI_SWITCH(member, ...) {SWITCH, offsetof(cli_options, member), __VA_ARGS__},
#define CLI_VALUE(member, ...) {VALUE, offsetof(cli_options, member), __VA_ARGS__},
#define CLI_LIST(member, ...) {LIST, offsetof(cli_options, member), __VA_ARGS__},
#include "sim/cli/options.def"
};

enum { OPTION_COUNT = PTO_COUNT_OF(option_rows), FIRST_OPTION_CODE = 256 };

static bool takes(const command *chosen, const option_row *option)
{
    const char *found = strstr(option->commands, chosen->name);
    return found && (found[strlen(chosen->name)] == ' ' || found[strlen(chosen->name)] == '\0');
}

static void print_overview(FILE *stream)
{
    fprintf(stream,
            "ptosim %s: a cycle-approximate simulator of an Ascend-class NPU\n\nusage: ptosim "
            "COMMAND ...\n\n",
            PTO_VERSION);
    for (size_t i = 0; i < PTO_COUNT_OF(commands); i++)
        fprintf(stream, "  %-10s%s\n", commands[i].name, commands[i].summary);
    fprintf(stream,
            "\nexample: %s\n`ptosim COMMAND --help` shows a command's options.\n"
            "Exit status: 0 success; 1 the simulated program is at fault; 2 the command or a file "
            "is.\n",
            commands[0].example);
}

static void print_help(const command *chosen)
{
    printf("usage: ptosim %s %s [options]\n\n%s\n\n", chosen->name, chosen->arguments,
           chosen->summary);
    for (const option_row *option = option_rows; option < option_rows + OPTION_COUNT; option++)
        if (takes(chosen, option))
            printf("  --%s %-*s %s\n", option->name, 24 - (int)strlen(option->name), option->value,
                   option->summary);
    printf("\nexample: %s\n", chosen->example);
}

static pto_status unknown_option(const command *chosen, const char *word, pto_error *error)
{
    pto_text list = {0};
    for (const option_row *option = option_rows; option < option_rows + OPTION_COUNT; option++)
        if (takes(chosen, option))
            pto_text_add(&list, "--%s, ", option->name);
    pto_fail(error, PTO_BAD_INPUT, "%s does not take '%s'; the choices are %s--help", chosen->name,
             word, pto_text_str(&list));
    pto_text_free(&list);
    return PTO_BAD_INPUT;
}

static pto_status parse_options(const command *chosen, int argc, char **argv, cli_options *options,
                                bool *help, pto_error *error)
{
    struct option table[OPTION_COUNT + 2] = {{"help", no_argument, NULL, 'h'}};
    for (int i = 0, used = 1; i < OPTION_COUNT; i++)
        if (takes(chosen, &option_rows[i]))
            table[used++] = (struct option){option_rows[i].name, option_rows[i].kind != SWITCH,
                                            NULL, FIRST_OPTION_CODE + i};
    /* The leading - keeps words in order among the options; the colon keeps getopt quiet. */
    for (int code, at = 1; (code = getopt_long(argc, argv, "-:h", table, NULL)) != -1;
         at = optind) {
        if (code == ':')
            return pto_fail(error, PTO_BAD_INPUT, "%s needs a value", argv[at]);
        if (code == '?')
            return unknown_option(chosen, argv[at], error);
        *help |= code == 'h';
        const option_row *option =
            code >= FIRST_OPTION_CODE ? &option_rows[code - FIRST_OPTION_CODE] : NULL;
        void *member = option ? (char *)options + option->offset : (void *)&options->words;
        if (option && option->kind == SWITCH)
            *(bool *)member = true;
        else if (option && option->kind == VALUE)
            *(const char **)member = optarg;
        else if (code != 'h' && !PTO_PUSH(*(cli_strings *)member, optarg))
            return pto_out_of_memory(error);
    }
    for (; optind < argc; optind++)
        if (!PTO_PUSH(options->words, argv[optind]))
            return pto_out_of_memory(error);
    return PTO_OK;
}

static pto_status run_command(int argc, char **argv, pto_error *error)
{
    const char *names[PTO_COUNT_OF(commands) + 1] = {0};
    for (size_t i = 0; i < PTO_COUNT_OF(commands); i++)
        names[i] = commands[i].name;
    int index;
    PTO_TRY(pto_parse_choice("command", argv[0], names, &index, error));
    cli_options options = {0};
    bool help = false;
    pto_status status = parse_options(&commands[index], argc, argv, &options, &help, error);
    if (status == PTO_OK && help)
        print_help(&commands[index]);
    else if (status == PTO_OK)
        status = commands[index].run(&options, error);
    free(options.words.items);
    for (const option_row *option = option_rows; option < option_rows + OPTION_COUNT; option++)
        if (option->kind == LIST)
            free(((cli_strings *)((char *)&options + option->offset))->items);
    return status;
}

int main(int argc, char **argv)
{
    if (argc < 2 || strcmp(argv[1], "--help") == 0 || strcmp(argv[1], "-h") == 0 ||
        strcmp(argv[1], "help") == 0) {
        print_overview(argc < 2 ? stderr : stdout);
        return argc < 2 ? EXIT_BAD_INPUT : EXIT_SUCCESS;
    }
    if (strcmp(argv[1], "--version") == 0)
        return puts("ptosim " PTO_VERSION) < 0;
    /* Past a limit on file size, fail the write and tidy up rather than die. */
    signal(SIGXFSZ, SIG_IGN);
    /* The golden references bring their own threads, so OpenBLAS need not start any. */
    setenv("OPENBLAS_NUM_THREADS", "1", true);
    pto_error error = {0};
    pto_status status = run_command(argc - 1, argv + 1, &error);
    if ((fflush(stdout) != 0 || ferror(stdout)) && status == PTO_OK)
        status = pto_fail(&error, PTO_HOST_FAILURE, "cannot write to standard output");
    if (status != PTO_OK && error.message[0])
        fprintf(stderr, "ptosim: %s\n", error.message);
    return status == PTO_OK            ? EXIT_SUCCESS
           : status == PTO_FAULT       ? EXIT_PROGRAM_FAULT
           : status == PTO_INTERRUPTED ? EXIT_INTERRUPTED
                                       : EXIT_BAD_INPUT;
}
