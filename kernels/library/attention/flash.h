/* Flash attention, scheduled by hand.
 *
 * An item is a block of query rows with a range of keys, and a step is one block of those keys.
 * Each mixed task takes a run of items through four stages, which overlap across steps and items:
 *
 *   cube: S = Q.K^T    vector: P = exp(S - max)    cube: U = P.V    vector: O = O * shrink + U
 *
 * S, P and U travel through rings in global memory, small enough to stay in L2. When a few rows
 * face many keys, the keys are split over cores, and vector tasks merge the parts. */
#ifndef PTO_KERNELS_LIBRARY_ATTENTION_FLASH_H
#define PTO_KERNELS_LIBRARY_ATTENTION_FLASH_H

#include "kernels/matmul_emit.h"

enum { PTO_FLASH_DTYPES = PTO_DTYPES_FLOAT | PTO_BIT(PTO_BF16) };

/* Where a dense array begins. */
typedef struct {
    uint32_t tensor;
    int64_t offset_bytes;
} pto_flash_array;

enum {
    PTO_FLASH_SCORES,
    PTO_FLASH_WEIGHTS,
    PTO_FLASH_UPDATES,
    PTO_FLASH_PARTS, /* this and the next serve split keys */
    PTO_FLASH_LOG_SUMS,
    PTO_FLASH_SCRATCH_COUNT
};

/* A matrix within the workspace. */
typedef struct {
    pto_dtype dtype;
    int64_t rows, cols, offset_bytes;
} pto_flash_scratch;

/* Plain data. */
typedef struct {
    pto_dtype dtype;
    int64_t batch, heads, kv_heads, q_len, kv_len, head_dim;
    bool causal;
    /* Arrays are batch x heads x length x head_dim, but with this q and o have length first. */
    bool length_first;
    pto_flash_array q, k, v, o, workspace; /* needed only to emit */
    uint32_t cores;                        /* cube cores */
    int64_t tile_q, tile_kv;               /* 0 for a default */

    /* Set by pto_flash_plan. */
    int64_t block_heads, block_len; /* of a block of rows; several heads only if they are whole */
    int64_t splits, split_keys;
    int64_t items;
    int32_t chunk_rows; /* the rows that a vector core takes at a time */
    pto_matmul_tiling tiling;
    pto_flash_scratch scratch[PTO_FLASH_SCRATCH_COUNT];
    int64_t workspace_bytes;
} pto_flash;

/* Checks the sizes and picks the tiling. */
pto_status pto_flash_plan(pto_flash *flash, const pto_limits *limits, pto_error *error);

/* Cuts the items into runs of at most `budget` each, one per core. Returns how many there are. */
int64_t pto_flash_share_out(const pto_flash *flash, int64_t *budget);
/* One lane of the mixed task that takes runs `first` to `end - 1`. */
void pto_flash_emit(const pto_flash *flash, int64_t budget, int64_t first, int64_t end, int lane,
                    pto_emitter *emitter);

static inline int64_t pto_flash_all_rows(const pto_flash *flash)
{
    return flash->batch * flash->heads * flash->q_len;
}

/* If the keys are split, each row needs this on a vector core once all mixed tasks have ended. */
void pto_flash_emit_merge(const pto_flash *flash, int64_t first_row, int64_t end_row,
                          pto_emitter *emitter);

#endif
