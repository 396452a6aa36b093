/* A .pto file as a program. docs/pto.md says what is read and how it runs.
 *
 * The program's first tensors are the kernel's pointer arguments, in order and named without the %.
 * Those that the kernel writes are PTO_INOUT and the rest PTO_INPUT; FIFO rings follow, as
 * PTO_SCRATCH. The program suits any chip, and its title says how it is synchronised and placed. */
#ifndef PTO_TRACES_PTO_SOURCE_H
#define PTO_TRACES_PTO_SOURCE_H

#include "traces/program.h"

enum { PTO_MAX_SOURCE_BYTES = 64 << 20, PTO_MAX_BLOCKS = 65535 };

/* What the file does not say. All zeros is one block of a kernel without scalar arguments. */
typedef struct {
    /* NAME=VALUE for each scalar argument. For a pointer, NAME=4x64 replaces the inferred shape. */
    const char *const *arguments;
    size_t argument_count;
    int64_t blocks;    /* 0 means 1 */
    const char *sync;  /* "auto" or "as-written"; NULL is as written if the kernel has flags */
    const char *entry; /* the function to launch, or NULL if the file leaves no doubt */
} pto_launch;

/* Neither keeps a pointer to its arguments. Free the result with pto_program_destroy. */
pto_status pto_source_load(const char *path, const pto_launch *launch, pto_program **program,
                           pto_error *error);
/* `name` stands for the file in messages. */
pto_status pto_source_read(const char *name, const char *text, size_t bytes,
                           const pto_launch *launch, pto_program **program, pto_error *error);

#endif
