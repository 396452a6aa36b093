/* Chooses the templates of a binary trace as it is written.
 *
 * A template is an instruction less its window's offset and its list, so a kernel has few and a
 * lane is mostly their numbers. Instructions that differ only in tile addresses and immediates are
 * a family. A family's first members get a template each; the rest share one, and their numbers
 * follow each use. */
#ifndef PTO_TRACES_FILE_TEMPLATES_H
#define PTO_TRACES_FILE_TEMPLATES_H

#include "traces/file/binary_format.h"

/* Compared as bytes: unused parts are zero, and `instr` holds no pointer but its file. */
typedef struct {
    pto_instr instr;
    uint32_t follows, has_window;
    pto_window window;
    pto_tile tile[PTO_MAX_TILES];
} ptt_template;

typedef struct ptt_entry ptt_entry;

/* All zeros is empty. */
typedef struct {
    PTO_ARRAY(const ptt_template *) list;
    ptt_entry **slots;
    size_t slot_count, entry_count;
} ptt_templates;

#define PTT_UNLISTED UINT32_MAX

/* Fills `chosen`, and gives its place in the list, or PTT_UNLISTED if the list is full. False when
 * memory runs out. */
bool ptt_choose_template(ptt_templates *templates, const pto_instr *instr, ptt_template *chosen,
                         uint32_t *number);
void ptt_templates_free(ptt_templates *templates);

#endif
