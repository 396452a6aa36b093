/* The checker's findings: folding repeats, and the wording that all of them share. */
#ifndef PTO_SIM_CHECK_FINDINGS_H
#define PTO_SIM_CHECK_FINDINGS_H

#include "base/text.h"
#include "sim/result.h"

/* Distinct faults that are listed, and as many warnings. The rest are only counted. */
enum { PTO_MAX_FINDINGS = 100 };

/* An instruction, as far as a message names it. */
typedef struct {
    const char *file;
    uint32_t line;
    uint16_t op;
    uint8_t pipe;
} pto_site;

/* Where a lane ran. */
typedef struct {
    uint64_t task;
    uint32_t core_index; /* among its kind; PTO_CORE_FORGOTTEN if it is no longer known */
    uint8_t core_kind;
} pto_whereabouts;

#define PTO_CORE_FORGOTTEN UINT32_MAX

/* Findings with equal keys are one finding. */
typedef struct {
    pto_kind kind;
    uint32_t detail; /* tells apart findings of one kind on the same instructions */
    pto_site first, second;
} pto_finding_key;

/* All zeros is empty. */
typedef struct {
    pto_findings list;
    pto_finding_key keys[PTO_MAX_FINDINGS];
    uint64_t unlisted;
    pto_kind unlisted_kind;
    bool out_of_memory;
} pto_folder;

static inline pto_site pto_site_of(const pto_instr *instr)
{
    return (pto_site){instr->file, instr->line, instr->op, instr->pipe};
}

/* Counts an occurrence. True if it is new, and the caller must give it its message next. */
bool pto_folder_count(pto_folder *folder, pto_finding_key key);
/* Lists the finding that was just counted, and frees `message`. */
void pto_folder_describe(pto_folder *folder, pto_text *message);
/* Moves the findings to `to`, saying how many were left out. False if memory ever ran out. */
bool pto_folder_deliver(pto_folder *folder, pto_findings *to);

/* "TADD on pipe V at FILE:LINE" */
void pto_print_site(pto_text *text, pto_site site);
/* "vector core 3, task 7" */
void pto_print_whereabouts(pto_text *text, pto_whereabouts where);

/* One of the two sides of a race. */
typedef struct {
    pto_site site;
    pto_whereabouts where;
    bool writes;
    pto_box box;
} pto_racer;

/* How far apart the two sides are, which decides what would order them. */
typedef enum { PTO_SAME_LANE, PTO_SAME_TASK, PTO_SAME_GANG, PTO_OTHER_TASK } pto_distance;

typedef struct {
    pto_racer first, second;
    pto_distance distance;
    const char *tensor; /* NULL for a buffer */
    pto_buffer buffer;
    bool shares_line; /* the boxes are a cache line that both wrote to */
} pto_race;

void pto_report_race(pto_folder *faults, const pto_race *race);

#endif
