/* Results known from outside, and what the random samples do not reach. */
#include "tests/support/isa/sample.h"

static sample_memory memory;

static void execute(pto_instr instr)
{
    pto_operands storage;
    pto_error error;
    const pto_simd *simd;
    CHECK_OK(pto_simd_select(NULL, &simd, &error));
    CHECK_OK(sample_prepare(&instr, &storage, &error));
    CHECK_OK(sample_execute(&instr, simd, &memory, &error));
}

/* A known answer of the Random123 library: the counter and key are digits of pi. */
TEST(isa, random_bits_are_philox)
{
    static const int64_t list[] = {0xa4093822, 0x299f31d0, 0x243f6a88,
                                   0x85a308d3, 0x13198a2e, 0x03707344};
    static const uint32_t words[] = {0xd16cfe09, 0x94fdcceb, 0x5001e420, 0x24126ea1};
    pto_tile d = pto_tile_at(PTO_UB, 0, PTO_UINT32, PTO_ND, 1, 4);
    execute((pto_instr){PTO_TRANDOM, .tile = &d, .tile_count = 1, .list = list, .list_count = 6});
    CHECK(memcmp(memory.space[PTO_UB], words, sizeof words) == 0);
}

TEST(isa, int8_sums_stay_exact_beyond_fp32)
{
    enum { DEPTH = 4095 };
    pto_tile tiles[] = {pto_tile_at(PTO_L0C, 0, PTO_INT32, PTO_NZ, 1, 1),
                        pto_tile_at(PTO_L0A, 0, PTO_INT8, PTO_ZZ, 1, DEPTH),
                        pto_tile_at(PTO_L0B, 0, PTO_INT8, PTO_ZN, DEPTH, 1)};
    memset(memory.space[PTO_L0A], 127, SPACE_BYTES);
    memset(memory.space[PTO_L0B], 127, SPACE_BYTES);
    execute((pto_instr){PTO_TMATMUL, .tile = tiles, .tile_count = 3});
    CHECK_EQ(pto_load_bits(PTO_INT32, memory.space[PTO_L0C], 0), 127 * 127 * DEPTH);
}

TEST(isa, four_bit_rows_move_as_packed_bytes)
{
    pto_tile tile = pto_tile_at(PTO_UB, 0, PTO_INT4, PTO_ND, 2, 6);
    pto_window from = pto_window_2d(0, PTO_INT4, 2, 2, 6, 10),
               to = pto_window_2d(0, PTO_INT4, 32, 2, 6, 6);
    uint8_t *global = memory.space[GLOBAL_SPACE];
    for (int at = 0; at < 32; at++)
        global[at] = (uint8_t)at;
    execute((pto_instr){PTO_TLOAD, .tile = &tile, .tile_count = 1, .window = &from});
    execute((pto_instr){PTO_TSTORE, .tile = &tile, .tile_count = 1, .window = &to});
    CHECK(memcmp(global + 15, (uint8_t[]){15, 1, 2, 3, 6, 7, 8, 22}, 8) == 0);
}

TEST(isa, spans_overlap_only_where_they_share_a_byte)
{
    uint64_t random = 1;
    for (int trial = 0; trial < 20000; trial++) {
        pto_span spans[2];
        uint8_t owners[256] = {0};
        for (int i = 0; i < 2; i++) {
            uint32_t run = (uint32_t)test_random(&random, 1, 6);
            spans[i] = (pto_span){(uint32_t)test_random(&random, 0, 40), run,
                                  (uint32_t)test_random(&random, 0, 6),
                                  run + (uint32_t)test_random(&random, 1, 20)};
            for (uint32_t at = 0; at < spans[i].count * run; at++)
                owners[spans[i].addr + at / run * spans[i].stride_bytes + at % run] |=
                    (uint8_t)PTO_BIT(i);
        }
        CHECK_EQ(pto_spans_overlap(spans[0], spans[1]), memchr(owners, 3, sizeof owners) != NULL);
    }
}

TEST(isa, boxes_overlap_only_where_they_share_a_byte)
{
    static const pto_tensor tensor = {"g", PTO_INT8, PTO_INOUT, 1, {4096}, .bytes = 4096};
    uint64_t random = 2;
    pto_error error;
    for (int trial = 0; trial < 20000; trial++) {
        pto_box boxes[2];
        uint8_t owners[4096] = {0};
        for (int i = 0; i < 2; i++) {
            pto_window window = {0, PTO_INT8, (uint8_t)test_random(&random, 1, 4),
                                 test_random(&random, 0, 60)};
            for (int axis = 0; axis < window.rank; axis++) {
                window.size[axis] = test_random(&random, 1, trial % 2 ? 4 : 10);
                window.stride[axis] = test_random(&random, 0, 1) ? test_random(&random, 0, 4)
                                                                 : test_random(&random, 1, 6) * 12;
            }
            CHECK_OK(pto_window_box(&window, &tensor, &boxes[i], &error));
            for (int64_t row = 0; row < pto_window_rows(&window); row++)
                for (int64_t col = 0; col < pto_window_cols(&window); col++)
                    owners[sample_window_offset(&window, row, col)] |= (uint8_t)PTO_BIT(i);
        }
        CHECK_EQ(pto_boxes_overlap(&boxes[0], &boxes[1]), memchr(owners, 3, sizeof owners) != NULL);
    }
}
