/* The shared L2: tags, not data. Fully associative and write-back; it allocates on reads and
 * writes, and replaces the line that came in first. */
#ifndef PTO_MODELS_L2_H
#define PTO_MODELS_L2_H

#include "models/chip.h"

typedef struct pto_l2 pto_l2;

/* `count` runs of `run_bytes`, `stride_bytes` apart, at a simulated address. */
typedef struct {
    int64_t address, run_bytes, count, stride_bytes;
} pto_burst;

typedef struct {
    uint64_t hit_lines, miss_lines, written_back_lines;
    uint64_t newest;         /* the highest stamp among the lines touched: see pto_l2_stamp */
    uint64_t replaced_lines; /* clean or dirty */
} pto_l2_outcome;

/* Told of each line that must cross to memory, for a memory that needs addresses. */
typedef void pto_l2_line_fn(void *context, int64_t address, bool write);

typedef enum {
    PTO_L2_READ,
    PTO_L2_WRITE,
    PTO_L2_READ_BYPASS,
    PTO_L2_WRITE_BYPASS
} pto_l2_access_kind;

/* Empty. NULL when memory runs out, as for pto_l2_clone. */
pto_l2 *pto_l2_create(const pto_chip *chip);
pto_l2 *pto_l2_clone(const pto_l2 *l2);
void pto_l2_destroy(pto_l2 *l2);
/* Whether it was made for a chip with this one's size and line. */
bool pto_l2_fits(const pto_l2 *l2, const pto_chip *chip);

/* Touches each line of a burst, in order. A bypass uses lines that are there and brings none in.
 * `on_line` may be NULL. False when memory runs out. */
bool pto_l2_access(pto_l2 *l2, const pto_burst *burst, pto_l2_access_kind kind,
                   pto_l2_outcome *outcome, pto_l2_line_fn *on_line, void *context);

/* A hint for the host's speed alone: a burst will soon start at this address. */
void pto_l2_expect(const pto_l2 *l2, int64_t address);

/* Each line is stamped, as it comes in, with the next number. This is the last stamp given. */
uint64_t pto_l2_stamp(const pto_l2 *l2);

/* Visits the contents as runs of bytes, oldest first. Reading or writing those runs into an empty
 * L2 restores them. False when memory runs out. */
bool pto_l2_contents(const pto_l2 *l2,
                     void (*visit)(void *context, int64_t address, int64_t bytes, bool dirty),
                     void *context);

#endif
