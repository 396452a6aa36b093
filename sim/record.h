/* Recording a run as a trace, and starting a trace's run the way the recorded one started.
 * traces/file/trace.h opens a trace as a program. */
#ifndef PTO_SIM_RECORD_H
#define PTO_SIM_RECORD_H

#include "sim/run.h"
#include "traces/file/trace.h"

#include <stdio.h>

typedef enum { PTO_TRACE_BINARY, PTO_TRACE_TEXT } pto_trace_format;

/* Text for a name that ends with .txt, and otherwise binary. */
pto_trace_format pto_trace_format_for(const char *path);

/* Writes the run that the `afterwards` hook is shown. `path` is for messages. PTO_FAULT means that
 * the program failed before all of its instructions were known. */
pto_status pto_record(const pto_run_view *view, pto_trace_format format, FILE *stream,
                      const char *path, pto_error *error);

/* Writes a trace again, in either form. */
pto_status pto_trace_convert(const pto_program *trace, pto_trace_format format, FILE *stream,
                             const char *path, pto_error *error);

/* The chip that a trace names, with its settings; the default chip for any other program. */
pto_status pto_replay_chip(const pto_program *program, pto_chip *chip, pto_error *error);

/* The seed of a trace's random inputs; 0 for any other program. */
uint64_t pto_replay_seed(const pto_program *program);

/* Sets options->warm_l2 and options->l2 as a trace says, and leaves them for any other program.
 * The caller destroys options->l2. */
pto_status pto_replay_l2(const pto_program *program, const pto_chip *chip, pto_run_options *options,
                         pto_error *error);

#endif
