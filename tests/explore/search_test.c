#include "sim/explore/search.h"
#include "tests/support/test.h"

/* A bowl round `lowest`, with a narrow valley between the first two axes and an illegal corner. */
typedef struct {
    uint32_t lowest[4];
    bool needs_exactly_lowest, gives_up_early;
    uint32_t fails_at;
} landscape;

static pto_status measure(void *context, const uint32_t *choice, double limit, double *cost,
                          pto_error *error)
{
    const landscape *land = context;
    if (land->fails_at && choice[0] == land->fails_at)
        return pto_fail(error, PTO_HOST_FAILURE, "no room");
    double away[4];
    *cost = 100;
    for (int axis = 0; axis < 4; axis++) {
        away[axis] = (double)choice[axis] - land->lowest[axis];
        *cost += (1 + 0.1 * axis) * fabs(away[axis]);
    }
    *cost += 30 * fabs(away[0] + away[1]);
    if (away[0] + away[1] > 2 || (land->needs_exactly_lowest && *cost > 100) ||
        (land->gives_up_early && *cost > limit))
        *cost = INFINITY;
    return PTO_OK;
}

static pto_search search_of(landscape *land)
{
    return (pto_search){4, {10, 10, 7, 6}, measure, land, .threads = 1};
}

TEST(search, follows_a_valley_to_its_end_and_tries_a_fraction)
{
    uint64_t seed = 1;
    for (int round = 0; round < 20; round++) {
        landscape land = {0};
        pto_search search = search_of(&land);
        for (int axis = 0; axis < 4; axis++)
            land.lowest[axis] = (uint32_t)test_random(&seed, 0, search.choices[axis] - 1);
        pto_search_result found, again;
        pto_error error;
        CHECK_OK(pto_search_run(&search, &found, &error));
        CHECK(memcmp(found.choice, land.lowest, sizeof land.lowest) == 0);
        CHECK(found.cost == 100 && found.tried < 4200 / 3);

        search.threads = 3;
        land.gives_up_early = true;
        CHECK_OK(pto_search_run(&search, &again, &error));
        CHECK(again.cost == found.cost && again.tried == found.tried);
    }
}

TEST(search, finds_the_only_legal_point)
{
    landscape land = {{7, 2, 5, 3}, .needs_exactly_lowest = true};
    pto_search search = search_of(&land);
    pto_search_result found;
    pto_error error;
    CHECK_OK(pto_search_run(&search, &found, &error));
    CHECK(found.cost == 100 && isinf(found.default_cost));
}

TEST(search, an_exhaustive_one_tries_each_point_once_and_has_a_limit)
{
    landscape land = {{9, 9, 6, 5}};
    pto_search search = search_of(&land);
    search.exhaustive = true;
    pto_search_result found;
    pto_error error;
    CHECK_OK(pto_search_run(&search, &found, &error));
    CHECK(found.cost == 100);
    CHECK_EQ(found.tried, 4200);
    search.choices[0] = search.choices[1] = PTO_MAX_SEARCH_CHOICES;
    CHECK_EQ(pto_search_run(&search, &found, &error), PTO_BAD_INPUT);
}

TEST(search, a_failure_ends_it)
{
    landscape land = {{1, 1, 1, 1}, .fails_at = 4};
    pto_search search = search_of(&land);
    search.threads = 2;
    pto_search_result found;
    pto_error error;
    CHECK_EQ(pto_search_run(&search, &found, &error), PTO_HOST_FAILURE);
    CHECK_CONTAINS(error.message, "no room");
}
