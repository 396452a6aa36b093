/* What timelines are made of: slices of time on the lanes of a core. */
#ifndef PTO_SIM_REPORT_SLICE_H
#define PTO_SIM_REPORT_SLICE_H

#include "base/text.h"
#include "sim/engine/observer.h"

/* A core has a lane for each pipe, and one for its tasks. */
enum { PTO_TASK_LANE = PTO_PIPE_COUNT, PTO_LANES_PER_CORE };
/* Slices that are not instructions, as values of pto_timed.op. A task's `file` is its label. */
enum { PTO_SLICE_SCALAR_WORK = PTO_OP_COUNT, PTO_SLICE_TASK };

/* What the slices of one instruction in the source have in common. */
typedef struct {
    const char *file;
    uint64_t key;
    /* The start of a JSON object with "name", "cat" and "args"; two braces close it. */
    size_t json_offset, json_bytes;
} pto_site;

/* All zeros is empty. */
typedef struct {
    PTO_ARRAY(pto_site) all;
    pto_text json;
    size_t first_known; /* the files of earlier ones may be gone */
    uint32_t *index;    /* a hash table of 1 + their numbers */
    size_t index_slots;
} pto_sites;

/* False when memory runs out. */
bool pto_site_of(pto_sites *sites, const pto_timed *timed, uint32_t *number);
/* Call it once the program that the sites came from may be destroyed. */
void pto_sites_forget_files(pto_sites *sites);
void pto_sites_free(pto_sites *sites);

typedef struct {
    uint32_t core, lane, site;
    uint64_t start_cycle, end_cycle; /* from the start of the first launch */
} pto_slice;

enum { PTO_MAX_DIGITS = 20 };

/* Writes a number without a NUL, and returns its end. printf would take most of a timeline's time.
 */
static inline char *pto_put_digits(char *at, uint64_t value)
{
    char digits[PTO_MAX_DIGITS];
    int count = 0;
    do
        digits[count++] = (char)('0' + value % 10);
    while (value /= 10);
    while (count)
        *at++ = digits[--count];
    return at;
}

#endif
