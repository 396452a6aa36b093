/* The lines of part of a text trace, through a buffer that is only as large as the longest. */
#ifndef PTO_TRACES_FILE_LINES_H
#define PTO_TRACES_FILE_LINES_H

#include "traces/file/reader.h"

typedef struct {
    int64_t offset_bytes;
    uint32_t line;
} pto_line_position;

typedef struct {
    const pto_trace *trace;
    pto_line_position current, next;
    int64_t end_bytes;
    const char *text; /* the current line, without its ending; NULL past the last */
    pto_scan scan;    /* on the current line */
    PTO_ARRAY(char) buffer;
    size_t used_bytes;
} pto_lines;

pto_lines pto_lines_start(const pto_trace *trace, pto_line_position start, int64_t end_bytes,
                          pto_error *error);
/* Moves to the next line that has more than a comment. */
pto_status pto_lines_next(pto_lines *lines);
/* Puts "FILE:LINE:COLUMN: " before the error's message, unless `status` is PTO_OK. */
pto_status pto_lines_locate(const pto_lines *lines, pto_status status);
void pto_lines_free(pto_lines *lines);

#endif
