/* What the accesses that one instruction makes to global memory have in common: all but where and
 * when. Each pattern is stored once, so an access is small. */
#ifndef PTO_SIM_CHECK_PATTERNS_H
#define PTO_SIM_CHECK_PATTERNS_H

#include "sim/check/findings.h"

typedef enum {
    PTO_USE_READ,
    PTO_USE_WRITE,
    PTO_USE_ATOMIC,
    PTO_USE_LINE, /* the cache line round a scalar store */
    PTO_USE_COUNT
} pto_use;

typedef struct {
    pto_site site;
    uint32_t tensor;
    /* Tasks of its gang, before and after its own, that cannot end until the access has. */
    uint16_t witnesses_before, witnesses_after;
    uint8_t use;
    pto_box shape; /* at offset 0 */
} pto_pattern_key;

typedef struct pto_pattern pto_pattern;
struct pto_pattern {
    pto_pattern_key key;
    uint64_t hash;
    pto_pattern *next;
    PTO_ARRAY(uint32_t) open; /* for the ledgers: the series that each thread last added to */
    uint64_t counted_task;    /* the last task to hand on accesses of this pattern, plus 1, */
    uint32_t count_in_task;   /* and how many */
};

/* All zeros is empty. */
typedef struct {
    pto_pattern **buckets;
    size_t bucket_count, count;
} pto_patterns;

/* It lives as long as the table. NULL when memory runs out. A written-out trace has a line for
 * each access, so the pattern of a large table may have line 0, and serve many. */
pto_pattern *pto_patterns_get(pto_patterns *patterns, const pto_pattern_key *key);
void pto_patterns_free(pto_patterns *patterns);

/* Whether two boxes differ at most in their offsets. */
bool pto_same_shape(const pto_box *a, const pto_box *b);

/* The bytes of `count` copies of a box, `step_bytes` apart. It must have an axis to spare. */
pto_box pto_box_repeated(pto_box box, int64_t count, int64_t step_bytes);

#endif
