/* The HTML report of a run: what it gathers on the way, and the page itself. */
#ifndef PTO_SIM_REPORT_RUN_PAGE_H
#define PTO_SIM_REPORT_RUN_PAGE_H

#include "sim/report/bandwidth.h"
#include "sim/report/slice.h"
#include "sim/result.h"

#include <stdio.h>

/* Past this many the page's timeline is cut short, and says so. */
enum { PTO_MAX_PAGE_SLICES = 2000000 };

typedef struct pto_run_page pto_run_page;

/* Each gives NULL or false when memory runs out. */
pto_run_page *pto_run_page_create(const pto_chip *chip);
void pto_run_page_destroy(pto_run_page *page);

bool pto_run_page_add_slice(pto_run_page *page, const pto_slice *slice);
/* Notes what a lane's instructions touch, and at its end how much that was. */
bool pto_run_page_add_instructions(pto_run_page *page, uint32_t core, const pto_instr *instr,
                                   size_t count);
void pto_run_page_end_lane(pto_run_page *page, uint32_t core);
bool pto_run_page_add_launch(pto_run_page *page, const char *title, uint64_t start_cycle,
                             const pto_result *result);

/* `total` is the sum of the launches, which end at `end_cycle`. */
bool pto_run_page_write(const pto_run_page *page, const pto_result *total, uint64_t end_cycle,
                        const pto_sites *sites, const pto_bandwidth *series, FILE *stream);

#endif
