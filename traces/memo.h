/* Instructions that have been prepared before. A loop emits the same few again and again, on every
 * core, with only their windows moved. Finding one here saves checking it and storing it. */
#ifndef PTO_TRACES_MEMO_H
#define PTO_TRACES_MEMO_H

#include "isa/op.h"

/* The bytes from the first of a tile operand to its last. */
typedef struct {
    uint32_t begin, end;
    uint8_t buffer;
    bool writes;
    uint16_t hint; /* for flag insertion: where it last found these bytes */
} pto_reach;

/* Its position and scalar work are left to each use. */
typedef struct {
    pto_instr instr;
    uint32_t reach_count;
    pto_reach reach[PTO_MAX_TILES]; /* of the operands that are not empty */
} pto_prepared;

/* Fills in the rest, once `instr` is prepared. */
void pto_find_reaches(pto_prepared *prepared);

/* Serves one program on one chip, and one thread at a time. It never forgets, and it fills up. */
typedef struct pto_memo pto_memo;

/* Its entries get their `kin` by counting up `*last_kin`. NULL when memory runs out. */
pto_memo *pto_memo_create(uint32_t *last_kin);
/* A memo lasts while it has holders, of whom its creator is the first. Both accept NULL. */
pto_memo *pto_memo_hold(pto_memo *memo);
void pto_memo_release(pto_memo *memo);
bool pto_memo_is_full(const pto_memo *memo);

/* The entry that `instr`, which is not prepared, is legal as, once the entry's window is moved by
 * `*shift_bytes`; or NULL. */
pto_prepared *pto_memo_find(pto_memo *memo, const pto_instr *instr, const pto_target *target,
                            int64_t *shift_bytes);
/* Copies what `instr` became, and returns the copy; or NULL if it cannot be kept. */
pto_prepared *pto_memo_add(pto_memo *memo, const pto_instr *instr, const pto_target *target,
                           const pto_prepared *prepared);

#endif
