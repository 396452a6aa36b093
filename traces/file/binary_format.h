/* The layout of a binary trace. Fixed-width numbers are little-endian; docs/traces.md has the
 * contents of each section.
 *
 *   header, chunks of the sections in any order, footer */
#ifndef PTO_TRACES_FILE_BINARY_FORMAT_H
#define PTO_TRACES_FILE_BINARY_FORMAT_H

#include "isa/instr.h"

#define PTT_SIGNATURE "\x89PTT\r\n\x1a\n"
#define PTT_END_SIGNATURE "PTT."

enum {
    PTT_VERSION = 1,
    PTT_SIGNATURE_BYTES = 8,
    PTT_CHUNK_BYTES = 1 << 16,       /* before compression, at most */
    PTT_INLINE_LANE_BYTES = 1 << 11, /* a lane up to this long is kept in the task list */
    PTT_MAX_TEMPLATES = 1 << 15,
    PTT_MAX_STRING_BYTES = 1 << 12,
    PTT_OFFSET_SLOTS = 16,
};

typedef struct {
    char signature[PTT_SIGNATURE_BYTES];
    uint32_t version;
} ptt_header;

typedef enum { PTT_TASKS = 1, PTT_CODE, PTT_ARRAY, PTT_DIRECTORY } ptt_section;

/* A zlib stream, which carries its own checksum, follows. */
typedef struct {
    uint32_t section, stored_bytes, raw_bytes;
} ptt_chunk;

typedef struct {
    uint64_t directory_offset, file_bytes;
    char signature[4];
    uint32_t crc; /* CRC-32 of every byte before it */
} ptt_footer;

/* Entries of the task list. */
enum { PTT_LIST_END, PTT_LIST_ANSWER, PTT_LIST_CUBE, PTT_LIST_VECTOR, PTT_LIST_MIXED };

/* Entries of a lane: a template spelled out in place, or the number of one in the directory. */
enum { PTT_LANE_END, PTT_LANE_LITERAL, PTT_LANE_FIRST_TEMPLATE };

/* What follows each use of a template, after its window's offset if it has a window. */
enum { PTT_HAS_NUMBERS = 1, PTT_HAS_LIST = 2 };

/* The values that numbers in a lane are stored as differences from. All start as zero. */
typedef struct {
    uint64_t offset[PTT_OFFSET_SLOTS]; /* by tensor number, modulo the count */
    uint64_t scalar_ops, row, col, scalar, addr[PTO_MAX_TILES];
} ptt_history;

#endif
