/* Trace files, binary (.ptt) or text, as programs. docs/traces.md describes both forms.
 *
 * Opening a trace checks all of it. Tasks, instructions and tensors then stay in the file, and are
 * read when a run asks for them. */
#ifndef PTO_TRACES_FILE_TRACE_H
#define PTO_TRACES_FILE_TRACE_H

#include "traces/program.h"

/* Simulated addresses that are in L2 at launch. */
typedef struct {
    int64_t address, bytes;
    bool dirty;
} pto_cached_run;

typedef struct {
    char *path, *value;
    uint32_t line; /* in a text trace; otherwise 0 */
} pto_chip_setting;

/* How a trace's run starts, as plain data. sim/record.h turns it into a chip and an L2. */
typedef struct {
    char chip[PTO_NAME_BYTES]; /* a built-in chip, or empty for the default */
    uint32_t chip_line;
    PTO_ARRAY(pto_chip_setting) settings;
    uint64_t seed;
    bool warm_l2;
    PTO_ARRAY(pto_cached_run) cached; /* oldest first */
} pto_trace_setup;

/* Each gives a program to free with pto_program_destroy. The form is told from the contents. */
pto_status pto_trace_open(const char *path, pto_program **program, pto_error *error);
/* `name` stands for the file in errors and findings. */
pto_status pto_trace_from_text(const char *name, const char *text, pto_program **program,
                               pto_error *error);

/* NULL if the program is not a trace. */
const pto_trace_setup *pto_trace_setup_of(const pto_program *program);

/* Call this before running a trace on other inputs than its own. Its golden result no longer
 * applies, and its answers must be verified. Other programs are left as they are. */
void pto_trace_replace_inputs(pto_program *program);

/* Copies the strings. False when memory runs out. */
bool pto_trace_setup_add(pto_trace_setup *setup, const char *path, const char *value,
                         uint32_t line);
void pto_trace_setup_free(pto_trace_setup *setup);

#endif
