/* Finding the fastest combination of a few discrete choices, without trying them all. It knows
 * nothing of what the choices mean. */
#ifndef PTO_SIM_EXPLORE_SEARCH_H
#define PTO_SIM_EXPLORE_SEARCH_H

#include "base/error.h"
#include "base/util.h"

enum {
    PTO_MAX_SEARCH_AXES = 16,
    PTO_MAX_SEARCH_CHOICES = 256,
    PTO_MAX_EXHAUSTIVE_POINTS = 1 << 20
};

typedef struct {
    /* Choice 0 of an axis is its default; the rest are in order, so that neighbours are alike. */
    uint32_t axes, choices[PTO_MAX_SEARCH_AXES];
    /* Gives the cost of one choice per axis: infinity if it is illegal, and it may say so too once
     * the cost is known to exceed `limit`. A status other than PTO_OK ends the search. */
    pto_status (*measure)(void *context, const uint32_t *choice, double limit, double *cost,
                          pto_error *error);
    void *context;
    int threads; /* that may call `measure` at once; 1 is the caller's alone, 0 all host cores */
    bool exhaustive;
} pto_search;

typedef struct {
    uint32_t choice[PTO_MAX_SEARCH_AXES]; /* all zeros unless something beats the default */
    double cost, default_cost;            /* infinity if illegal */
    uint64_t tried;
} pto_search_result;

/* The result does not depend on the number of threads. */
pto_status pto_search_run(const pto_search *search, pto_search_result *result, pto_error *error);

#endif
