/* Writing a program as a trace, in one pass over its streams and with bounded memory. */
#ifndef PTO_TRACES_FILE_WRITE_H
#define PTO_TRACES_FILE_WRITE_H

#include "traces/answers.h"
#include "traces/file/trace.h"

#include <stdio.h>

typedef struct {
    const pto_program *program;
    const pto_limits *limits;
    pto_answers *answers; /* must know every answer already */
    const pto_trace_setup *setup;
    /* Per tensor, or NULL: contents at launch that replace the program's own. */
    const void *const *given;
    /* Per tensor, or NULL. Where it has no data, a trace keeps the golden result that it has. */
    const pto_expected *expected;
} pto_recording;

/* The stream need not seek. `path` is for messages. */
pto_status pto_write_binary_trace(const pto_recording *recording, FILE *stream, const char *path,
                                  pto_error *error);
pto_status pto_write_text_trace(const pto_recording *recording, FILE *stream, const char *path,
                                pto_error *error);

#endif
