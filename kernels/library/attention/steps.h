/* What the planner and the emitters of flash attention agree on. */
#ifndef PTO_KERNELS_LIBRARY_ATTENTION_STEPS_H
#define PTO_KERNELS_LIBRARY_ATTENTION_STEPS_H

#include "kernels/library/attention/flash.h"

enum {
    PTO_FLASH_SLOTS = 3, /* steps in flight */
    PTO_FLASH_FLOATS_PER_BLOCK = PTO_BLOCK_BYTES / sizeof(float),
};

typedef struct {
    int64_t batch, head, kv_head, position; /* of its first row */
    int32_t rows;
    int64_t split, key_begin, key_end;
} pto_flash_item;

pto_flash_item pto_flash_item_at(const pto_flash *flash, int64_t index);
/* The end of the longest run of items from `begin` that costs at most `budget`. */
int64_t pto_flash_run_end(const pto_flash *flash, int64_t begin, int64_t budget);

/* The UB of a vector core. */
typedef struct {
    pto_tile in[2], out[2]; /* FP32 from the cube; the kernel's dtype on its way out */
    pto_tile total;         /* O, not yet divided by `sum` */
    pto_tile scratch;       /* for reductions and masks */
    /* A value per row, each as one row: the step's own, and the running ones. */
    pto_tile step_sum, max[PTO_FLASH_SLOTS], sum[PTO_FLASH_SLOTS], shrink[PTO_FLASH_SLOTS];
} pto_flash_buffers;

pto_status pto_flash_place(const pto_flash *flash, pto_placer *placer, pto_flash_buffers *buffers,
                           pto_error *error);

static inline pto_window pto_flash_window(pto_flash_array array, pto_dtype dtype, int64_t offset,
                                          int64_t rows, int64_t cols, int64_t pitch)
{
    pto_window window = pto_window_2d(array.tensor, dtype, offset, rows, cols, pitch);
    window.offset_bytes += array.offset_bytes;
    return window;
}

/* Rows of q or o, from `position` in a head. In a block of several heads they run on. */
static inline pto_window pto_flash_query_rows(const pto_flash *flash, pto_flash_array array,
                                              int64_t batch, int64_t head, int64_t position,
                                              int64_t rows)
{
    int64_t dim = flash->head_dim, heads = flash->heads, length = flash->q_len;
    bool strided = flash->length_first && length > 1;
    int64_t row = strided ? position * heads + head : head * length + position;
    return pto_flash_window(array, flash->dtype, (batch * heads * length + row) * dim, rows, dim,
                            strided ? heads * dim : dim);
}

static inline pto_window pto_flash_scratch_at(const pto_flash *flash, int which, int64_t row,
                                              int64_t col, int64_t rows, int64_t cols)
{
    const pto_flash_scratch *s = &flash->scratch[which];
    pto_flash_array start = {flash->workspace.tensor,
                             flash->workspace.offset_bytes + s->offset_bytes};
    return pto_flash_window(start, s->dtype, row * s->cols + col, rows, cols, s->cols);
}

#endif
