/* The L2 against a reference that keeps a plain queue of lines. */
#include "tests/support/harness.h"

enum { CAPACITY = 256, LINE_BYTES = 512 };

typedef struct {
    struct {
        int64_t line;
        bool dirty;
    } queue[CAPACITY]; /* oldest first */
    int count;
} reference;

static void touch(reference *cache, int64_t line, pto_l2_access_kind kind, pto_l2_outcome *outcome)
{
    bool writes = kind == PTO_L2_WRITE || kind == PTO_L2_WRITE_BYPASS;
    for (int i = 0; i < cache->count; i++) {
        if (cache->queue[i].line == line) {
            cache->queue[i].dirty |= writes;
            outcome->hit_lines++;
            return;
        }
    }
    outcome->miss_lines++;
    if (kind == PTO_L2_READ_BYPASS || kind == PTO_L2_WRITE_BYPASS)
        return;
    if (cache->count == CAPACITY) {
        outcome->written_back_lines += cache->queue[0].dirty;
        memmove(cache->queue, cache->queue + 1, --cache->count * sizeof cache->queue[0]);
    }
    cache->queue[cache->count].line = line;
    cache->queue[cache->count++].dirty = writes;
}

TEST(l2, agrees_with_a_queue_of_lines_and_survives_cloning)
{
    pto_chip chip = test_chip("910b1", "l2.size_mib=0.125 l2.line_bytes=512");
    pto_l2 *l2 = pto_l2_create(&chip);
    reference cache = {0};
    uint64_t seed = 7, hits = 0, written_back = 0;
    /* Few enough bursts that they come round again while their lines are still there. */
    pto_burst bursts[24];
    for (size_t i = 0; i < PTO_COUNT_OF(bursts); i++) {
        int64_t run_bytes = test_random(&seed, 1, i % 4 ? 1200 : 9000);
        bursts[i] = (pto_burst){test_random(&seed, 0, 400000), run_bytes,
                                test_random(&seed, 1, i % 4 ? 20 : 3),
                                run_bytes + test_random(&seed, 0, 2000)};
    }
    for (int step = 0; step < 5000; step++) {
        const pto_burst *burst = &bursts[test_random(&seed, 0, PTO_COUNT_OF(bursts) - 1)];
        pto_l2_access_kind kind =
            step % 2 ? PTO_L2_READ : (pto_l2_access_kind)test_random(&seed, 0, 3);
        pto_l2_outcome got, want = {0};
        CHECK(pto_l2_access(l2, burst, kind, &got, NULL, NULL));
        for (int64_t run = 0, at = burst->address; run < burst->count;
             run++, at += burst->stride_bytes)
            for (int64_t line = at / LINE_BYTES; line * LINE_BYTES < at + burst->run_bytes; line++)
                touch(&cache, line, kind, &want);
        CHECK_EQ(got.hit_lines, want.hit_lines);
        CHECK_EQ(got.miss_lines, want.miss_lines);
        CHECK_EQ(got.written_back_lines, want.written_back_lines);
        hits += want.hit_lines;
        written_back += want.written_back_lines;
        if (step % 500 == 499) {
            pto_l2 *clone = pto_l2_clone(l2);
            pto_l2_destroy(l2);
            l2 = clone;
        }
    }
    CHECK(hits > 10000 && written_back > 1000);
    pto_l2_destroy(l2);
}
