/* The history's short cuts, against testing every access. */
#include "kernels/lowering/history.h"
#include "tests/support/test.h"

#include <stdlib.h>

/* A window on a tensor of 6 x 10 x 40 bytes, which may start anywhere in memory. */
static pto_past_access random_access(uint64_t *random, int64_t base_bytes, uint64_t task)
{
    static const int64_t extents[] = {6, 10, 40}, strides[] = {400, 40, 1};
    pto_window window = {.dtype = PTO_UINT8, .rank = 3, .offset_bytes = base_bytes};
    for (int axis = 0; axis < 3; axis++) {
        int64_t size = test_random(random, 0, 4) ? test_random(random, 1, 3) : extents[axis];
        window.size[axis] = size;
        window.stride[axis] = strides[axis];
        window.offset_bytes += test_random(random, 0, extents[axis] - size) * strides[axis];
    }
    pto_past_access access = {.first_task = task, .end_task = task + 1};
    pto_error error;
    CHECK_OK(pto_window_box(&window, &(pto_tensor){.bytes = 1 << 20}, &access.box, &error));
    access.hull = pto_hull_of(&access.box);
    return access;
}

TEST(history, finds_exactly_the_accesses_that_share_a_byte)
{
    enum { COUNT = 600 };
    static pto_past_access all[COUNT];
    for (uint64_t seed = 0; seed < 4; seed++) {
        uint64_t random = seed;
        pto_history history = {0};
        pto_task_numbers found = {0};
        for (uint64_t task = 0; task < COUNT; task++) {
            all[task] = random_access(&random, (int64_t)seed * 133, task);
            found.count = 0;
            CHECK(pto_history_find(&history, &all[task], &found));
            size_t met = 0;
            for (uint64_t old = 0; old < task; old++)
                if (pto_boxes_overlap(&all[old].box, &all[task].box))
                    CHECK(met < found.count && found.items[met++] == old);
            CHECK_EQ(found.count, met);
            CHECK(pto_history_add(&history, &all[task]));
        }
        free(found.items);
        pto_history_free(&history);
    }
}
