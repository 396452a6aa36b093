/* Sections of a binary trace: streams of numbers and strings, in compressed chunks. The first
 * failure sticks in `status`, and later calls do nothing, so callers check once in a while. */
#ifndef PTO_TRACES_FILE_CHUNKS_H
#define PTO_TRACES_FILE_CHUNKS_H

#include "traces/file/binary_format.h"
#include "traces/file/reader.h"

typedef struct {
    FILE *stream;
    const char *path;
    uint64_t offset_bytes;
    uint32_t crc;
    pto_status status;
    pto_error *error;
} ptt_output;

typedef struct {
    ptt_output *output;
    ptt_section section;
    size_t count;
    uint8_t raw[PTT_CHUNK_BYTES];
} ptt_writer;

/* Bytes outside any chunk. */
void ptt_output_bytes(ptt_output *output, const void *bytes, size_t count);

/* Ends the chunk, if it has anything. */
void ptt_flush(ptt_writer *writer);
void ptt_put_bytes(ptt_writer *writer, const void *bytes, size_t count);
void ptt_put_string(ptt_writer *writer, const char *string);

/* Seven bits to a byte, lowest first. */
static inline void ptt_put(ptt_writer *writer, uint64_t number)
{
    if (PTO_UNLIKELY(writer->count > PTT_CHUNK_BYTES - 10))
        ptt_flush(writer);
    for (; number >= 0x80; number >>= 7)
        writer->raw[writer->count++] = (uint8_t)(number | 0x80);
    writer->raw[writer->count++] = (uint8_t)number;
}

/* Stores the change from `*last`, with its sign in the lowest bit. */
static inline void ptt_put_change(ptt_writer *writer, uint64_t *last, uint64_t number)
{
    uint64_t change = number - *last;
    *last = number;
    ptt_put(writer, change << 1 ^ (uint64_t)((int64_t)change >> 63));
}

/* Set the first four members to begin. Reading starts at the first chunk of the section at or after
 * `next_offset`; or set `at` and `end`, and no section, to read bytes in memory. */
typedef struct {
    const pto_trace *trace;
    ptt_section section;
    uint64_t next_offset;
    pto_error *error;
    pto_status status;
    const uint8_t *at, *end;
    PTO_ARRAY(uint8_t) raw;
} ptt_reader;

/* Fails the reader, saying that the file is damaged. Returns its status. */
pto_status ptt_damaged(ptt_reader *reader, const char *detail);
uint64_t ptt_get_slowly(ptt_reader *reader);
void ptt_get_bytes(ptt_reader *reader, void *bytes, size_t count);
void ptt_get_string(ptt_reader *reader, char string[static PTT_MAX_STRING_BYTES]);
void ptt_reader_free(ptt_reader *reader);

/* 0 after a failure. */
static inline uint64_t ptt_get(ptt_reader *reader)
{
    return reader->at < reader->end && *reader->at < 0x80 ? *reader->at++ : ptt_get_slowly(reader);
}

/* A number that must be below `limit`. */
static inline uint64_t ptt_get_below(ptt_reader *reader, uint64_t limit)
{
    uint64_t number = ptt_get(reader);
    if (number < limit)
        return number;
    ptt_damaged(reader, "a number is out of range");
    return 0;
}

static inline uint64_t ptt_get_change(ptt_reader *reader, uint64_t *last)
{
    uint64_t change = ptt_get(reader);
    return *last += change >> 1 ^ -(change & 1);
}

#endif
