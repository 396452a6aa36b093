/* Chooses the scheduler that --engine names. */
#include "sim/cli/cli.h"

#include <dlfcn.h>
#include <libgen.h>
#include <limits.h>
#include <stdio.h>
#include <unistd.h>

/* From the command's own folder: in a build tree, and once installed. */
static const char *const library_folders[] = {".", "../lib/ptosim"};

static pto_status load_systemc(pto_systemc_engine_fn **engine, pto_error *error)
{
    char command[PATH_MAX] = {0}, path[PATH_MAX + 64];
    const char *folder =
        readlink("/proc/self/exe", command, sizeof command - 1) > 0 ? dirname(command) : "";
    for (size_t i = 0; i < PTO_COUNT_OF(library_folders); i++) {
        snprintf(path, sizeof path, "%s/%s/libptosim_engine.so", folder, library_folders[i]);
        if (access(path, F_OK) != 0)
            continue;
        void *library = dlopen(path, RTLD_LAZY);
        *engine = library ? (pto_systemc_engine_fn *)dlsym(library, "pto_systemc_engine") : NULL;
        return *engine ? PTO_OK
                       : pto_fail(error, PTO_HOST_FAILURE, "--engine systemc: %s", dlerror());
    }
    return pto_fail(error, PTO_HOST_FAILURE,
                    "--engine systemc needs %s, which is built where libsystemc-dev is installed",
                    path);
}

pto_status cli_load_engine(const cli_options *options, pto_systemc_engine_fn **engine,
                           pto_error *error)
{
    static const char *const names[] = {"native", "systemc", NULL};
    int systemc = 0;
    *engine = NULL;
    if (options->engine)
        PTO_TRY(pto_parse_choice("--engine", options->engine, names, &systemc, error));
    return systemc ? load_systemc(engine, error) : PTO_OK;
}
