/* Which tasks a task follows, through any chain of edges. */
#ifndef PTO_SIM_CHECK_ANCESTRY_H
#define PTO_SIM_CHECK_ANCESTRY_H

#include "base/util.h"

enum { PTO_ANCESTRY_PAGE_TASKS = 256, PTO_ANCESTRY_MEMOS = 4096 };

typedef PTO_ARRAY(uint32_t) pto_task_numbers;

typedef struct {
    uint32_t floor; /* it follows every task below this */
    uint32_t edges; /* in `edges`: a count, then its other predecessors in rising order; or 0 */
} pto_lineage;

/* Tasks that all have the same lineage, as after a barrier, take no room of their own. */
typedef struct {
    bool begun;
    pto_lineage common;
    pto_lineage *each;
} pto_lineage_page;

/* All zeros is empty. */
typedef struct {
    PTO_ARRAY(pto_lineage_page) pages;
    pto_task_numbers edges, frontier;
    uint32_t last_edges;
    struct {
        uint32_t task, earlier;
        bool follows;
    } memo[PTO_ANCESTRY_MEMOS];
    bool out_of_memory;
} pto_ancestry;

/* Tasks first..first + count - 1 follow all below `floor`, and those in `after`, which were added
 * before. `after` is reordered. */
void pto_ancestry_add(pto_ancestry *ancestry, uint32_t first, uint32_t count, uint32_t floor,
                      pto_task_numbers *after);
/* A number such that `task` follows every task below it. */
uint32_t pto_ancestry_floor(const pto_ancestry *ancestry, uint32_t task);
bool pto_ancestry_follows(pto_ancestry *ancestry, uint32_t task, uint32_t earlier);
void pto_ancestry_free(pto_ancestry *ancestry);

#endif
