/* Random samples of every op in the table. A new row fails here until it has a reference. */
#include "tests/support/isa/reference.h"

enum { SAMPLES = 40, MAYBE = 4 };

static sample_memory after, other, touched, declared;

static void for_each_sample(void (*check)(isa_sample *sample, bool wild))
{
    for (pto_op op = 0; op < PTO_OP_COUNT; op++) {
        /* These forms have many more combinations of buffers, layouts and dtypes. */
        int samples = pto_ops[op].form->cost_class >= PTO_COST_PATCHES ? 10 * SAMPLES : SAMPLES;
        for (int seed = 0; pto_ops[op].run && seed < samples; seed++)
            check(sample_make(op, (uint64_t)seed, seed % 2), seed % 2);
    }
}

static void run_on(const isa_sample *sample, const pto_simd *simd, sample_memory *memory)
{
    pto_error error;
    if (!simd)
        CHECK_OK(pto_simd_select(NULL, &simd, &error));
    CHECK_THAT(sample_execute(&sample->instr, simd, memory, &error) == PTO_OK, "%s: %s",
               sample->text, error.message);
}

static void run(const isa_sample *sample, const pto_simd *simd, sample_memory *memory)
{
    sample_copy(sample, memory);
    run_on(sample, simd, memory);
}

static void clear(const isa_sample *sample, sample_memory *marks)
{
    for (int space = 0; space < SPACE_COUNT; space++)
        memset(marks->space[space], 0, sample->used_bytes[space]);
}

static void mark(uint8_t *marks, int64_t bytes, int access)
{
    for (int64_t at = 0; at < bytes; at++)
        marks[at] |= (uint8_t)access;
}

/* Fractals are declared whole, and tables whatever the indices pick. */
static bool is_loose(const pto_instr *instr, int tile)
{
    bool is_table = tile == 1 && (instr->op == PTO_TGATHER || instr->op == PTO_TGATHERB);
    return is_table || instr->tile[tile].layout > PTO_DN;
}

static void mark_footprint(const isa_sample *sample)
{
    const pto_instr *instr = &sample->instr;
    const pto_form *form = pto_form_of(instr);
    clear(sample, &declared);
    for (int i = 0; i < instr->tile_count; i++) {
        pto_span span = instr->span[i];
        for (uint32_t run = 0; run < span.count; run++)
            mark(declared.space[instr->tile[i].buffer] + span.addr +
                     (size_t)run * span.stride_bytes,
                 span.run_bytes, form->operand[i].access | (is_loose(instr, i) ? MAYBE : 0));
    }
    for (uint32_t i = 0; instr->window && i < (pto_is_indexed(instr) ? instr->list_count : 1);
         i++) {
        pto_box box = pto_is_indexed(instr) ? pto_indexed_box(instr, i) : *instr->box;
        for (int64_t run = 0; run < box.runs; run++)
            mark(declared.space[GLOBAL_SPACE] + pto_box_run_offset(&box, run), box.run_bytes,
                 pto_updates_memory(instr) ? PTO_UPDATE : form->window_access);
    }
}

#define EACH_BYTE(sample, space, at)                  \
    for (int space = 0; space < SPACE_COUNT; space++) \
        for (uint32_t at = 0; at < (sample)->used_bytes[space]; at++)

static void check_against_reference(isa_sample *sample, bool wild)
{
    if (wild && !reference_takes_any_bits(sample->instr.op))
        return;
    run(sample, NULL, &after);
    clear(sample, &touched);
    reference_check(sample, &after, &touched);
    mark_footprint(sample);
    EACH_BYTE(sample, in, at)
    {
        int needed = touched.space[in][at], given = declared.space[in][at];
        CHECK_THAT(given & MAYBE ? !(needed & ~given) : needed == given,
                   "%s: byte %u of space %d has access %d, but the footprint says %d", sample->text,
                   at, in, needed, given);
    }
}

TEST(isa, values_and_footprints_match_the_reference)
{
    for_each_sample(check_against_reference);
}

static void check_footprint(isa_sample *sample, bool wild)
{
    (void)wild;
    run(sample, NULL, &after);
    mark_footprint(sample);
    EACH_BYTE(sample, in, at)
    {
        uint8_t before = sample->memory.space[in][at];
        other.space[in][at] = declared.space[in][at] & PTO_READ ? before : ~before;
    }
    run_on(sample, NULL, &other);
    EACH_BYTE(sample, in, at)
    {
        uint8_t before = sample->memory.space[in][at], first = after.space[in][at],
                second = other.space[in][at];
        int given = declared.space[in][at];
        bool kept = first == before && second == (given & PTO_READ ? before : (uint8_t)~before);
        CHECK_THAT(given & PTO_WRITE || kept,
                   "%s writes byte %u of space %d, outside its footprint", sample->text, at, in);
        CHECK_THAT(!(given & PTO_WRITE) || first == second || (given & MAYBE && kept),
                   "%s: byte %u of space %d depends on bytes outside the footprint", sample->text,
                   at, in);
    }
}

TEST(isa, bytes_outside_the_footprint_are_neither_used_nor_changed)
{
    for_each_sample(check_footprint);
}

static void check_paths(isa_sample *sample, bool wild)
{
    (void)wild;
    const pto_simd *paths[4];
    sample_paths(paths);
    run(sample, paths[0], &after);
    for (int i = 1; paths[i]; i++) {
        run(sample, paths[i], &other);
        for (int in = 0; in < SPACE_COUNT; in++)
            CHECK_THAT(!memcmp(after.space[in], other.space[in], sample->used_bytes[in]),
                       "%s differs between %s and %s", sample->text, paths[0]->name,
                       paths[i]->name);
    }
}

TEST(isa, every_simd_path_gives_the_same_bytes)
{
    for_each_sample(check_paths);
}

/* Moves the destination onto a source, or a block to either side. If that is legal, the result
 * must be what it is with the two apart. */
static void check_overlap(isa_sample *sample, bool wild)
{
    (void)wild;
    pto_instr moved = sample->instr;
    pto_operands operands;
    pto_error error;
    if (pto_form_of(&moved)->min_tiles < 2 || moved.window ||
        pto_form_of(&moved)->operand[0].access != PTO_WRITE)
        return;
    int source = (int)test_random(&sample->random, 1, pto_form_of(&moved)->min_tiles - 1);
    if (moved.tile[0].buffer != PTO_UB || pto_form_of(&moved)->operand[source].access != PTO_READ)
        return;
    pto_instr_keep(&moved, &operands);
    operands.tile[0].addr =
        moved.tile[source].addr + (uint32_t)test_random(&sample->random, -1, 1) * PTO_BLOCK_BYTES;
    if (sample_prepare(&moved, &operands, &error) != PTO_OK) {
        CHECK_THAT(error.kind == PTO_KIND_ALIAS || error.kind == PTO_KIND_BOUNDS, "%s",
                   error.message);
        return;
    }
    const pto_simd *paths[4];
    sample_paths(paths);
    run(sample, NULL, &after);
    sample_copy(sample, &other);
    CHECK_OK(sample_execute(&moved, paths[0], &other, &error));
    pto_span apart = sample->instr.span[0];
    for (size_t run = 0; run < apart.count; run++)
        CHECK_THAT(!memcmp(after.space[PTO_UB] + apart.addr + run * apart.stride_bytes,
                           other.space[PTO_UB] + moved.span[0].addr + run * apart.stride_bytes,
                           apart.run_bytes),
                   "%s differs with d at byte %u", sample->text, operands.tile[0].addr);
}

TEST(isa, a_legal_overlap_reads_the_sources_first)
{
    for_each_sample(check_overlap);
}
