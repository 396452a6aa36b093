/* A random legal instruction with the memory that it runs on, for any op in the table. */
#ifndef PTO_TESTS_ISA_SAMPLE_H
#define PTO_TESTS_ISA_SAMPLE_H

#include "isa/exec.h"
#include "tests/support/test.h"

/* The spaces are the buffers, then one tensor. */
enum { GLOBAL_SPACE = PTO_BUFFER_COUNT, SPACE_COUNT, SPACE_BYTES = 1 << 18 };

typedef struct {
    _Alignas(64) uint8_t space[SPACE_COUNT][SPACE_BYTES];
} sample_memory;

typedef struct {
    uint64_t random;
    pto_instr instr;
    pto_operands operands;
    int64_t list[64];
    uint32_t used_bytes[SPACE_COUNT];
    sample_memory memory;
    char text[1024]; /* the instruction, for messages */
} isa_sample;

extern const pto_limits sample_limits;

/* The SIMD paths that this host has, ending with NULL. */
void sample_paths(const pto_simd *paths[4]);

/* A wild sample holds any bit patterns. The others hold values whose sums are exact. The sample
 * lasts until the next call. */
isa_sample *sample_make(pto_op op, uint64_t seed, bool wild);
void sample_copy(const isa_sample *sample, sample_memory *to);
/* Prepares for the kind of core that has the first tile, with one tensor of SPACE_BYTES. */
pto_status sample_prepare(pto_instr *instr, pto_operands *storage, pto_error *error);
pto_status sample_execute(const pto_instr *instr, const pto_simd *simd, sample_memory *memory,
                          pto_error *error);

/* Where elements lie in their space, by formulas of the tests' own. */
int64_t sample_tile_offset(const pto_tile *tile, int64_t row, int64_t col);
int64_t sample_window_offset(const pto_window *window, int64_t row, int64_t col);

#endif
