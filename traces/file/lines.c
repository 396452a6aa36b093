#include "traces/file/lines.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum { READ_BYTES = 1 << 15, MAX_LINE_BYTES = 1 << 26 };

pto_lines pto_lines_start(const pto_trace *trace, pto_line_position start, int64_t end_bytes,
                          pto_error *error)
{
    return (pto_lines){.trace = trace,
                       .current = start,
                       .next = start,
                       .end_bytes = end_bytes,
                       .scan.error = error};
}

void pto_lines_free(pto_lines *lines)
{
    free(lines->buffer.items);
    lines->buffer.items = NULL;
}

/* Keeps the unused bytes, and reads at least as many again. */
static pto_status read_more(pto_lines *lines, size_t unread_bytes)
{
    size_t kept = lines->buffer.count - lines->used_bytes;
    if (kept >= MAX_LINE_BYTES)
        return pto_fail(lines->scan.error, PTO_BAD_INPUT, "a line can have at most %d MiB",
                        MAX_LINE_BYTES >> 20);
    size_t bytes = PTO_MIN(unread_bytes, PTO_MAX(kept, READ_BYTES));
    if (!PTO_RESERVE(lines->buffer, kept + bytes + 1))
        return pto_out_of_memory(lines->scan.error);
    memmove(lines->buffer.items, lines->buffer.items + lines->used_bytes, kept);
    lines->used_bytes = 0;
    lines->buffer.count = kept + bytes;
    lines->buffer.items[lines->buffer.count] = '\0';
    return pto_trace_read(lines->trace, lines->next.offset_bytes + (int64_t)kept, bytes,
                          lines->buffer.items + kept, lines->scan.error);
}

static pto_status read_line(pto_lines *lines)
{
    lines->text = NULL;
    lines->current = lines->next;
    size_t left = (size_t)(lines->end_bytes - lines->next.offset_bytes), length = 0;
    if (left == 0)
        return PTO_OK;
    for (;;) {
        size_t held = lines->buffer.count - lines->used_bytes;
        if (held > 0)
            length = strcspn(lines->buffer.items + lines->used_bytes, "\r\n");
        if (length + 1 < held || held == left) /* the byte after a CR is needed too */
            break;
        PTO_TRY(read_more(lines, left - held));
    }
    char *line = lines->buffer.items + lines->used_bytes;
    if (length < left && line[length] == '\0')
        return pto_fail(lines->scan.error, PTO_BAD_INPUT,
                        "this is neither a binary trace nor UTF-8 text (if it is UTF-16, save it "
                        "as UTF-8)");
    size_t taken =
        PTO_MIN(left, length + (line[length] == '\r' && line[length + 1] == '\n' ? 2 : 1));
    line[length] = '\0';
    lines->used_bytes += taken;
    lines->next =
        (pto_line_position){lines->next.offset_bytes + (int64_t)taken, lines->next.line + 1};
    bool has_mark = lines->current.offset_bytes == 0 && strncmp(line, "\xef\xbb\xbf", 3) == 0;
    lines->text = lines->scan.at = line + (has_mark ? 3 : 0);
    return PTO_OK;
}

pto_status pto_lines_next(pto_lines *lines)
{
    do
        PTO_TRY(read_line(lines));
    while (lines->text && !pto_scan_more(&lines->scan));
    return PTO_OK;
}

pto_status pto_lines_locate(const pto_lines *lines, pto_status status)
{
    if (status == PTO_OK)
        return PTO_OK;
    return pto_error_context(lines->scan.error, "%s:%" PRIu32 ":%td", lines->trace->path,
                             lines->current.line,
                             lines->text ? lines->scan.at - lines->text + 1 : 1);
}
