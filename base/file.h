/* Reading whole files, and writing files that appear complete or not at all. */
#ifndef PTO_BASE_FILE_H
#define PTO_BASE_FILE_H

#include "base/text.h"

#include <stdio.h>

/* Opens a file for reading. A missing file or a directory is bad input. */
pto_status pto_open_input(const char *path, FILE **stream, pto_error *error);

/* Appends a file's bytes to `text`, refusing one above `limit_bytes`. */
pto_status pto_read_file(const char *path, size_t limit_bytes, pto_text *text, pto_error *error);

bool pto_has_suffix(const char *path, const char *suffix);

/* An output file. Write to `stream`; until pto_output_commit it has no name, so the target is
 * untouched and a kill leaves nothing behind. */
typedef struct {
    FILE *stream;
    char *path;
    char *temporary_path; /* NULL for a device or pipe, which is written directly */
} pto_output;

pto_status pto_output_open(pto_output *output, const char *path, pto_error *error);
/* Reports any write error so far. Call it on each of several outputs before committing the first,
 * so that a full disk replaces none of them. Harmless on one that is not open. */
pto_status pto_output_flush(pto_output *output, pto_error *error);
/* Closes the file and moves it into place, reporting any earlier write error. */
pto_status pto_output_commit(pto_output *output, pto_error *error);
/* Drops the file. Harmless after a commit, a failed open, or on all zeros. */
void pto_output_discard(pto_output *output);

#endif
