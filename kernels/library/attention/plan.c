/* Flash attention's tiling, buffers and division of work. */
#include "kernels/library/attention/steps.h"

#include <inttypes.h>

enum {
    MAX_SPLITS = 16,
    LINE_BYTES = 512,
    KEY_TILES_PER_STEP = 4, /* long rows spread the cost of reductions and of cross-core flags */
    ROW_GRAIN = PTO_FLASH_FLOATS_PER_BLOCK,
};

static int64_t blocks_per_head(const pto_flash *flash)
{
    return pto_ceil_div(flash->q_len, flash->block_len);
}

static int64_t head_blocks_per_group(const pto_flash *flash)
{
    return pto_ceil_div(flash->heads / flash->kv_heads, flash->block_heads);
}

pto_flash_item pto_flash_item_at(const pto_flash *flash, int64_t index)
{
    int64_t group = flash->heads / flash->kv_heads;
    pto_flash_item item = {.split = index % flash->splits};
    index /= flash->splits;
    item.position = index % blocks_per_head(flash) * flash->block_len;
    index /= blocks_per_head(flash);
    int64_t head_in_group = index % head_blocks_per_group(flash) * flash->block_heads;
    index /= head_blocks_per_group(flash);
    item.kv_head = index % flash->kv_heads;
    item.batch = index / flash->kv_heads;
    item.head = item.kv_head * group + head_in_group;

    int64_t length = PTO_MIN(flash->block_len, flash->q_len - item.position);
    int64_t unseen = flash->causal ? flash->q_len - item.position - length : 0;
    item.rows = (int32_t)(length * PTO_MIN(flash->block_heads, group - head_in_group));
    item.key_begin = item.split * flash->split_keys;
    item.key_end = PTO_MIN(item.key_begin + flash->split_keys, flash->kv_len - unseen);
    return item;
}

static pto_status place(pto_placer *placer, pto_tile *tile, pto_dtype dtype, int64_t rows,
                        int64_t cols, pto_side side, pto_error *error)
{
    *tile = pto_tile_at(PTO_UB, 0, dtype, PTO_ND, (int32_t)rows, (int32_t)cols);
    return pto_place(placer, tile, side, error);
}

pto_status pto_flash_place(const pto_flash *flash, pto_placer *placer, pto_flash_buffers *buffers,
                           pto_error *error)
{
    int64_t rows = pto_ceil_div(flash->tile_q, PTO_VECTORS_PER_CUBE), chunk = flash->chunk_rows;
    int64_t cols = pto_round_up(PTO_MAX(flash->tile_kv, flash->head_dim), PTO_FRACTAL_ROWS);
    int64_t mask_cols = (flash->block_heads > 1 ? flash->block_len : chunk) + 2 * PTO_FRACTAL_ROWS;
    int64_t scratch_cols = PTO_MAX(placer->limits->repeat_bytes / 4, flash->causal ? mask_cols : 0);
    PTO_TRY(place(placer, &buffers->total, PTO_FP32, rows, flash->head_dim, PTO_SIDE_LOW, error));
    for (int i = 0; i < 2; i++) {
        PTO_TRY(place(placer, &buffers->in[i], PTO_FP32, chunk, cols, PTO_SIDE_HIGH, error));
        PTO_TRY(place(placer, &buffers->out[i], flash->dtype, chunk, cols, PTO_SIDE_LOW, error));
    }
    PTO_TRY(place(placer, &buffers->scratch, PTO_FP32, chunk, scratch_cols, PTO_SIDE_LOW, error));
    PTO_TRY(place(placer, &buffers->step_sum, PTO_FP32, 1, rows, PTO_SIDE_LOW, error));
    for (int slot = 0; slot < PTO_FLASH_SLOTS; slot++) {
        PTO_TRY(place(placer, &buffers->max[slot], PTO_FP32, 1, rows, PTO_SIDE_LOW, error));
        PTO_TRY(place(placer, &buffers->sum[slot], PTO_FP32, 1, rows, PTO_SIDE_LOW, error));
        PTO_TRY(place(placer, &buffers->shrink[slot], PTO_FP32, 1, rows, PTO_SIDE_LOW, error));
    }
    return PTO_OK;
}

/* Takes the most rows at a time that UB has room for. */
static pto_status fit_chunk(pto_flash *flash, const pto_limits *limits, pto_error *error)
{
    pto_placer placer = {.limits = limits};
    pto_flash_buffers buffers;
    pto_status status;
    int64_t rows = pto_ceil_div(flash->tile_q, PTO_VECTORS_PER_CUBE), chunks = 1;
    do {
        pto_placer_reset(&placer);
        flash->chunk_rows = (int32_t)pto_round_up(pto_ceil_div(rows, chunks++), ROW_GRAIN);
        status = pto_flash_place(flash, &placer, &buffers, error);
    } while (status == PTO_BAD_INPUT && flash->chunk_rows > ROW_GRAIN);
    pto_placer_free(&placer);
    return status;
}

/* Heads that share their keys can share a block, if their rows are evenly spaced. */
static void shape_blocks(pto_flash *flash, int64_t rows)
{
    bool folds = !flash->length_first || flash->q_len == 1;
    flash->block_len = PTO_MIN(rows, flash->q_len);
    flash->block_heads =
        folds ? PTO_MIN(rows / flash->block_len, flash->heads / flash->kv_heads) : 1;
    flash->tile_q = flash->block_heads * flash->block_len;
}

/* The side of the largest square of sums that L0C can double-buffer. */
static int64_t square_side(const pto_limits *limits)
{
    int64_t side = PTO_FRACTAL_ROWS;
    while (2 * (2 * side) * (2 * side) * sizeof(float) <= limits->buffer_bytes[PTO_L0C])
        side *= 2;
    return side;
}

static pto_status fit_vector_cores(pto_flash *flash, const pto_limits *limits, pto_error *error)
{
    bool rows_given = flash->tile_q > 0, keys_given = flash->tile_kv > 0;
    int64_t side = square_side(limits), rows = rows_given ? flash->tile_q : side;
    flash->tile_kv =
        PTO_MIN(keys_given ? flash->tile_kv : KEY_TILES_PER_STEP * side, flash->kv_len);
    for (;;) {
        shape_blocks(flash, rows);
        if (PTO_MAX(flash->tile_q, PTO_MAX(flash->tile_kv, flash->head_dim)) >
            limits->buffer_bytes[PTO_UB])
            return pto_fail(error, PTO_BAD_INPUT,
                            "tile_q, tile_kv or head_dim is too large for the %" PRIu32
                            " bytes of UB",
                            limits->buffer_bytes[PTO_UB]);
        pto_status status = fit_chunk(flash, limits, error);
        if (status != PTO_BAD_INPUT)
            return status;
        if (!keys_given && flash->tile_kv > PTO_MAX(flash->head_dim, PTO_FRACTAL_ROWS))
            flash->tile_kv = pto_round_up(flash->tile_kv / 2, PTO_FRACTAL_ROWS);
        else if (!rows_given && rows > PTO_FRACTAL_ROWS)
            rows /= 2;
        else
            return pto_error_context(error,
                                     "tile_q=%" PRId64 " tile_kv=%" PRId64 " head_dim=%" PRId64,
                                     flash->tile_q, flash->tile_kv, flash->head_dim);
    }
}

/* One tiling serves both products, whose n and k are the keys and head_dim either way round. */
static pto_status fit_cube(pto_flash *flash, const pto_limits *limits, pto_error *error)
{
    int64_t side = square_side(limits), longest = PTO_MAX(flash->tile_kv, flash->head_dim);
    flash->tiling = (pto_matmul_tiling){
        .m = (int32_t)PTO_MIN(side, pto_round_up(flash->tile_q, PTO_FRACTAL_ROWS)),
        .n = (int32_t)PTO_MIN(side, pto_round_up(longest, PTO_FRACTAL_ROWS))};
    return pto_matmul_choose_tiling(&flash->tiling, flash->tile_q, longest, longest, flash->dtype,
                                    1, limits, error);
}

static void split_keys(pto_flash *flash)
{
    int64_t blocks =
        flash->batch * flash->kv_heads * head_blocks_per_group(flash) * blocks_per_head(flash);
    int64_t steps = pto_ceil_div(flash->kv_len, flash->tile_kv), splits = 1;
    if (flash->block_len == flash->q_len && flash->tile_q <= PTO_FRACTAL_ROWS)
        splits = PTO_MAX(PTO_MIN(flash->cores / blocks, MAX_SPLITS), 1);
    flash->split_keys = pto_ceil_div(steps, splits) * flash->tile_kv;
    flash->splits = pto_ceil_div(flash->kv_len, flash->split_keys);
    flash->items = blocks * flash->splits;
    flash->cores = (uint32_t)PTO_MIN(flash->cores, flash->items);
}

pto_status pto_flash_plan(pto_flash *flash, const pto_limits *limits, pto_error *error)
{
    if (flash->heads % flash->kv_heads)
        return pto_fail(error, PTO_BAD_INPUT,
                        "heads (%" PRId64 ") must be a multiple of kv_heads (%" PRId64 ")",
                        flash->heads, flash->kv_heads);
    if (flash->causal && flash->q_len > flash->kv_len)
        return pto_fail(error, PTO_BAD_INPUT,
                        "with a causal mask, q_len (%" PRId64 ") cannot exceed kv_len (%" PRId64
                        "): the first queries would see no key",
                        flash->q_len, flash->kv_len);
    PTO_TRY(fit_vector_cores(flash, limits, error));
    PTO_TRY(fit_cube(flash, limits, error));
    split_keys(flash);

    int64_t rows = flash->cores * PTO_FLASH_SLOTS * flash->tile_q;
    int64_t keys = pto_round_up(flash->tile_kv, PTO_FRACTAL_ROWS), dim = flash->head_dim;
    int64_t split_rows = flash->splits > 1 ? pto_flash_all_rows(flash) : 1;
    pto_flash_scratch *scratch = flash->scratch;
    scratch[PTO_FLASH_SCORES] = (pto_flash_scratch){PTO_FP32, rows, keys};
    scratch[PTO_FLASH_WEIGHTS] = (pto_flash_scratch){flash->dtype, rows, keys};
    scratch[PTO_FLASH_UPDATES] = (pto_flash_scratch){PTO_FP32, rows, dim};
    scratch[PTO_FLASH_PARTS] = (pto_flash_scratch){PTO_FP32, flash->splits * split_rows, dim};
    scratch[PTO_FLASH_LOG_SUMS] = (pto_flash_scratch){PTO_FP32, flash->splits, split_rows};
    flash->workspace_bytes = 0;
    for (pto_flash_scratch *s = scratch; s < scratch + PTO_FLASH_SCRATCH_COUNT; s++) {
        s->offset_bytes = flash->workspace_bytes;
        flash->workspace_bytes +=
            pto_round_up(pto_dtype_bytes(s->dtype, s->rows * s->cols), LINE_BYTES);
    }
    return PTO_OK;
}

/* In proportion to the item's time. Rescaling and storing O costs about head_dim keys. */
static int64_t item_cost(const pto_flash *flash, int64_t index)
{
    pto_flash_item item = pto_flash_item_at(flash, index);
    return (item.key_end - item.key_begin + flash->head_dim) *
           pto_ceil_div(item.rows, PTO_FRACTAL_ROWS);
}

int64_t pto_flash_run_end(const pto_flash *flash, int64_t begin, int64_t budget)
{
    while (begin < flash->items && (budget -= item_cost(flash, begin)) >= 0)
        begin++;
    return begin;
}

/* The least cost per core with which runs of neighbouring items, which share keys, cover all. */
static int64_t least_budget(const pto_flash *flash)
{
    int64_t total = 0, largest = 0;
    for (int64_t index = 0; index < flash->items; index++) {
        int64_t cost = item_cost(flash, index);
        total += cost;
        largest = PTO_MAX(largest, cost);
    }
    int64_t low = PTO_MAX(total / flash->cores, largest), high = low + largest;
    while (low < high) {
        int64_t budget = (low + high) / 2, end = 0;
        for (uint32_t core = 0; core < flash->cores; core++)
            end = pto_flash_run_end(flash, end, budget);
        if (end == flash->items)
            high = budget;
        else
            low = budget + 1;
    }
    return high;
}

int64_t pto_flash_share_out(const pto_flash *flash, int64_t *budget)
{
    int64_t runs = 0;
    *budget = least_budget(flash);
    for (int64_t end = 0; end < flash->items; runs++)
        end = pto_flash_run_end(flash, end, *budget);
    return runs;
}
