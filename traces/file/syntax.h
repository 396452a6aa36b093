/* Instructions as a trace spells them: the syntax of isa/print.h, and shorthands for writing by
 * hand. Binary traces use it for their templates, so nothing in a file depends on the order of the
 * op table. */
#ifndef PTO_TRACES_FILE_SYNTAX_H
#define PTO_TRACES_FILE_SYNTAX_H

#include "traces/file/names.h"
#include "traces/file/scan.h"
#include "traces/file/trace.h"

enum { PTO_MAX_LIST_ENTRIES = 1 << 22 };

/* The names that instructions can use. Zero it and set `program` to begin. */
typedef struct {
    const pto_program *program;
    pto_names tensor_names, tile_names;
    PTO_ARRAY(pto_tile) tiles;
} pto_symbols;

/* An instruction with room for what it points at. Start it as zeros, and free `list.items`. */
typedef struct {
    pto_instr instr;
    pto_tile tile[PTO_MAX_TILES];
    pto_window window;
    PTO_ARRAY(int64_t) list;
} pto_parsed;

/* Reads the rest of the line. Whether the instruction is legal is left to the run. */
pto_status pto_parse_instr(pto_scan *scan, const pto_symbols *symbols, pto_parsed *parsed);
pto_status pto_parse_tile(pto_scan *scan, const pto_symbols *symbols, pto_tile *tile);
/* A tensor's name, quoted if it is not plain, or $NUMBER. */
pto_status pto_parse_tensor_name(pto_scan *scan, const pto_symbols *symbols, uint32_t *tensor);

void pto_symbols_free(pto_symbols *symbols);

#endif
