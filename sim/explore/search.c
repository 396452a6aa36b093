/* A beam search. It starts from the default and a scatter of other points, and looks round each of
 * the few best until all of those have been looked round; then farther, round the very best. Points
 * are measured in batches, and a batch's limit is set before it starts, so threads change nothing.
 */
#include "sim/explore/search.h"

#include "base/parallel.h"

#include <math.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

enum { BEAM_WIDTH = 4, FEW_POINTS = 128, BATCH_POINTS = 256, SCATTER_PER_CHOICE = 2 };

/* A point that costs more than the best times this is not worth measuring to its end. */
#define PROMISING 1.25

typedef struct {
    uint32_t choice[PTO_MAX_SEARCH_AXES];
    double cost;
    bool expanded;
} point;

typedef struct {
    const pto_search *search;
    PTO_ARRAY(point) points; /* those from `measured` on are the next batch */
    size_t measured;
    double limit;
    pto_search_result *result;
    atomic_bool failed;
    pto_error *error;
} search_state;

static void measure_range(void *context, int64_t begin, int64_t end)
{
    search_state *s = context;
    for (int64_t i = begin; i < end && !s->failed; i++) {
        point *at = &s->points.items[s->measured + (size_t)i];
        pto_error error = {0};
        pto_status status =
            s->search->measure(s->search->context, at->choice, s->limit, &at->cost, &error);
        if (status != PTO_OK && !atomic_exchange(&s->failed, true)) {
            *s->error = error;
            s->error->status = status;
        }
        at->cost = at->cost <= s->limit ? at->cost : INFINITY;
    }
}

static void measure_batch(search_state *s, double margin)
{
    s->limit = s->result->cost * margin;
    pto_parallel_for(s->search->threads, (int64_t)(s->points.count - s->measured), 1, measure_range,
                     s);
    for (; !s->failed && s->measured < s->points.count; s->measured++, s->result->tried++) {
        const point *at = &s->points.items[s->measured];
        if (at->cost < s->result->cost) {
            s->result->cost = at->cost;
            memcpy(s->result->choice, at->choice, sizeof at->choice);
        }
    }
}

static void add(search_state *s, point next)
{
    next.expanded = false;
    if (!PTO_PUSH(s->points, next) && !atomic_exchange(&s->failed, true))
        pto_out_of_memory(s->error);
}

static void add_if_new(search_state *s, point next)
{
    for (size_t i = 0; i < s->points.count; i++)
        if (memcmp(s->points.items[i].choice, next.choice, sizeof next.choice) == 0)
            return;
    add(s, next);
}

/* False after the last point. */
static bool advance(const pto_search *search, point *at)
{
    for (uint32_t axis = 0; axis < search->axes; axis++) {
        if (++at->choice[axis] < search->choices[axis])
            return true;
        at->choice[axis] = 0;
    }
    return false;
}

static void try_all(search_state *s)
{
    point at = {0};
    for (bool more = true; more && !s->failed;) {
        s->measured = s->points.count = 0;
        while (s->points.count < BATCH_POINTS && !s->failed && (more = advance(s->search, &at)))
            add(s, at);
        measure_batch(s, 1);
    }
}

static void scatter(search_state *s)
{
    uint64_t draws = 0;
    const pto_search *search = s->search;
    for (uint32_t each = 0; each < search->axes; each++) {
        for (uint32_t i = 0; i < SCATTER_PER_CHOICE * search->choices[each]; i++) {
            point next = {0};
            for (uint32_t axis = 0; axis < search->axes; axis++)
                next.choice[axis] = (uint32_t)(pto_mix64(++draws) % search->choices[axis]);
            add_if_new(s, next);
        }
    }
    measure_batch(s, PROMISING);
}

/* Whether choice `to` is a step from `from`. The default has no place in the order, so it is a step
 * from every choice. */
static bool adjacent(uint32_t from, uint32_t to)
{
    return from != to && (from == 0 || to == 0 || from + 1 == to || to + 1 == from);
}

/* Every change of one axis. Tiles trade one side for another, so STEPS adds a step along each two
 * axes at once, and PLANES every change of two. */
typedef enum { LINES, STEPS, PLANES } reach;

static void expand(search_state *s, point centre, reach how_far)
{
    const pto_search *search = s->search;
    for (uint32_t a = 0; a < search->axes; a++) {
        for (uint32_t i = 0; i < search->choices[a]; i++) {
            point line = centre;
            line.choice[a] = i;
            add_if_new(s, line);
            for (uint32_t b = a + 1; how_far != LINES && b < search->axes; b++) {
                point pair = line;
                for (pair.choice[b] = 0; pair.choice[b] < search->choices[b]; pair.choice[b]++)
                    if (how_far == PLANES || (adjacent(centre.choice[a], i) &&
                                              adjacent(centre.choice[b], pair.choice[b])))
                        add_if_new(s, pair);
            }
        }
    }
    measure_batch(s, PROMISING);
}

/* The best of the beam that has not been looked round, or NULL. Points of one cost are usually one
 * program under two names, so the first stands for them all. */
static point *next_centre(search_state *s)
{
    double above = -INFINITY;
    for (int rank = 0; rank < BEAM_WIDTH; rank++) {
        point *best = NULL;
        for (point *at = s->points.items; at < s->points.items + s->points.count; at++)
            if (at->cost > above && at->cost < (best ? best->cost : INFINITY))
                best = at;
        if (!best || !best->expanded)
            return best;
        above = best->cost;
    }
    return NULL;
}

static void follow_beam(search_state *s)
{
    expand(s, (point){0}, LINES);
    scatter(s);
    for (size_t known = 0; !s->failed && known < s->points.count;) {
        for (point *centre; !s->failed && (centre = next_centre(s));) {
            centre->expanded = true;
            expand(s, *centre, STEPS);
        }
        known = s->points.count;
        point best = {0};
        memcpy(best.choice, s->result->choice, sizeof best.choice);
        expand(s, best, PLANES);
    }
}

pto_status pto_search_run(const pto_search *search, pto_search_result *result, pto_error *error)
{
    *result = (pto_search_result){.cost = INFINITY, .default_cost = INFINITY};
    if (search->axes > PTO_MAX_SEARCH_AXES)
        return pto_fail(error, PTO_BAD_INPUT, "a search can have at most %d parameters",
                        PTO_MAX_SEARCH_AXES);
    double total = 1;
    for (uint32_t axis = 0; axis < search->axes; axis++) {
        if (search->choices[axis] < 1 || search->choices[axis] > PTO_MAX_SEARCH_CHOICES)
            return pto_fail(error, PTO_BAD_INPUT,
                            "each parameter of a search needs 1 to %d choices",
                            PTO_MAX_SEARCH_CHOICES);
        total *= search->choices[axis];
    }
    if (search->exhaustive && total > PTO_MAX_EXHAUSTIVE_POINTS)
        return pto_fail(error, PTO_BAD_INPUT,
                        "an exhaustive search would try %.0f points; the limit is %d", total,
                        PTO_MAX_EXHAUSTIVE_POINTS);
    search_state s = {search, .result = result, .error = error};
    add(&s, (point){0});
    measure_batch(&s, 1);
    result->default_cost = result->cost;
    bool guided = !search->exhaustive && total > FEW_POINTS;
    if (guided)
        follow_beam(&s);
    if (!guided || (isinf(result->cost) && total <= PTO_MAX_EXHAUSTIVE_POINTS)) {
        result->tried = 1;
        try_all(&s);
    }
    free(s.points.items);
    return s.failed ? error->status : PTO_OK;
}
