/* Follows bytes that nothing wrote through one core's instructions, without values, and warns when
 * they reach global memory. Where it would take values to tell, a result counts as defined. */
#ifndef PTO_SIM_CHECK_UNDEFINED_H
#define PTO_SIM_CHECK_UNDEFINED_H

#include "sim/check/findings.h"
#include "sim/check/ranges.h"
#include "sim/check/written.h"

/* A read of bytes that nothing wrote. */
typedef struct {
    pto_site site;
    const char *tensor; /* NULL for a buffer */
    pto_buffer buffer;
    int64_t begin, end;
} pto_origin;

typedef PTO_ARRAY(pto_rect) pto_rects;

enum { PTO_RECENT_TAINTS = 32, PTO_SETTLED_KINS = 64 };

/* Zero it and set the first three members to begin. */
typedef struct {
    const pto_tensor *tensors;
    pto_written *written; /* per tensor; shared by all cores */
    pto_folder *warnings;
    /* Instructions that read only defined bytes and define no more, until some become undefined. */
    uint64_t settled; /* a bit for each entry that holds */
    uint32_t settled_kin[PTO_SETTLED_KINS];
    pto_ranges defined[PTO_BUFFER_COUNT];
    /* The last results that were partly undefined, and why. */
    struct {
        pto_buffer buffer;
        pto_span span;
        pto_origin origin;
    } taints[PTO_RECENT_TAINTS];
    uint64_t taint_count;
    pto_rects holes;
    bool out_of_memory;
} pto_undefined;

/* Whether there is no need to follow an instruction. */
static inline bool pto_undefined_is_settled(const pto_undefined *state, const pto_instr *instr)
{
    uint32_t at = instr->kin % PTO_SETTLED_KINS;
    return state->settled >> at & 1 && state->settled_kin[at] == instr->kin;
}

void pto_undefined_follow(pto_undefined *state, const pto_instr *instr,
                          const pto_whereabouts *where);
/* Makes every buffer undefined. */
void pto_undefined_clear(pto_undefined *state);
void pto_undefined_free(pto_undefined *state);

#endif
