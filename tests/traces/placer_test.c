#include "tests/support/harness.h"

static pto_tile ub_row(int32_t bytes)
{
    return pto_tile_at(PTO_UB, 0, PTO_INT8, PTO_ND, 1, bytes);
}

static pto_limits default_limits(void)
{
    pto_chip chip = test_chip("910b1", "");
    return pto_chip_limits(&chip);
}

TEST(placer, live_tiles_are_aligned_and_never_overlap)
{
    pto_limits limits = default_limits();
    pto_placer placer = {&limits};
    pto_error error;
    pto_tile live[16];
    size_t count = 0, placed = 0;
    uint64_t random = 1;
    for (int step = 0; step < 4000; step++) {
        if (count == PTO_COUNT_OF(live) || (count && test_random(&random, 0, 2) == 0)) {
            pto_tile *gone = &live[test_random(&random, 0, (int64_t)count - 1)];
            pto_placer_release(&placer, gone->buffer, gone->addr);
            *gone = live[--count];
            continue;
        }
        pto_buffer buffer = (pto_buffer)test_random(&random, PTO_UB, PTO_L0C);
        pto_tile tile =
            pto_tile_at(buffer, 0, PTO_FP32, pto_default_layout(buffer),
                        (int32_t)test_random(&random, 1, 96), (int32_t)test_random(&random, 1, 96));
        if (pto_place(&placer, &tile, (pto_side)test_random(&random, 0, 1), &error) != PTO_OK)
            continue;
        int64_t end = tile.addr + pto_tile_bytes(&tile);
        CHECK_EQ(tile.addr % pto_buffer_alignment_bytes(buffer), 0);
        CHECK(end <= limits.buffer_bytes[buffer]);
        for (size_t i = 0; i < count; i++)
            CHECK(live[i].buffer != buffer || live[i].addr >= end ||
                  live[i].addr + pto_tile_bytes(&live[i]) <= tile.addr);
        live[count++] = tile;
        placed++;
    }
    CHECK(placed > 1000);
    pto_placer_free(&placer);
}

TEST(placer, the_two_sides_of_ub_are_half_a_row_of_banks_apart)
{
    pto_limits limits = default_limits();
    pto_placer placer = {&limits};
    pto_error error;
    pto_tile low = ub_row(4096), high = ub_row(4096);
    CHECK_OK(pto_place(&placer, &low, PTO_SIDE_LOW, &error));
    CHECK_OK(pto_place(&placer, &high, PTO_SIDE_HIGH, &error));
    CHECK_EQ((high.addr - low.addr) / PTO_BLOCK_BYTES % limits.bank_groups, limits.bank_groups / 2);
    uint32_t bank_bytes = limits.buffer_bytes[PTO_UB] / limits.banks_per_group;
    CHECK(low.addr / bank_bytes != high.addr / bank_bytes);
    pto_placer_free(&placer);
}

TEST(placer, reserved_bytes_are_avoided_until_released)
{
    pto_limits limits = default_limits();
    pto_placer placer = {&limits};
    pto_error error;
    pto_tile tile = ub_row(64);
    CHECK_OK(pto_placer_reserve(&placer, PTO_UB, 32, 96, &error));
    CHECK_OK(pto_place(&placer, &tile, PTO_SIDE_LOW, &error));
    CHECK_EQ(tile.addr, 128);
    pto_placer_release(&placer, PTO_UB, 32);
    CHECK_OK(pto_place(&placer, &tile, PTO_SIDE_LOW, &error));
    CHECK_EQ(tile.addr, 0);
    pto_placer_free(&placer);
}

TEST(placer, a_tile_that_does_not_fit_is_refused_with_the_need_and_the_limit)
{
    pto_chip chip = test_chip("910b1", "buffers.ub_kib=8");
    pto_limits limits = pto_chip_limits(&chip);
    pto_placer placer = {&limits};
    pto_error error;
    pto_tile whole = ub_row(8192), more = ub_row(32);
    CHECK_OK(pto_place(&placer, &whole, PTO_SIDE_HIGH, &error));
    CHECK_EQ(pto_place(&placer, &more, PTO_SIDE_LOW, &error), PTO_BAD_INPUT);
    CHECK_CONTAINS(error.message, "needs 8224 of 8192 bytes");
    pto_placer_free(&placer);
}
