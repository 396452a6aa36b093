/* The instructions of flash attention's mixed tasks. Flags within a core are automatic. */
#include "kernels/library/attention/steps.h"

#include <float.h>
#include <math.h>

enum {
    SLOTS = PTO_FLASH_SLOTS,
    GRAIN = PTO_FLASH_FLOATS_PER_BLOCK,
    STEP_SCALAR_OPS = 40, /* finding a step's sizes and addresses */
    CHUNK_SCALAR_OPS = 8,
};

/* Cross-core flags. Weights have one per slot, as an idle vector core signals on another pipe. */
enum { SCORES_READY, UPDATE_READY, WEIGHTS_READY };

typedef struct {
    pto_flash_item item;
    int64_t key;
    int32_t keys, slot;
    bool first, last;
    int32_t row, rows; /* the part of the item that this core takes */
} step;

typedef struct {
    const pto_flash *flash;
    pto_emitter *e;
    int64_t run;
    pto_matmul_pipeline pipeline;
    pto_flash_buffers ub;
    uint32_t in_turn, out_turn;
} core;

static void signal_pair(core *c, pto_pipe pipe, int id)
{
    PTO_EMIT(c->e, PTO_CROSS_SET, .pipe = pipe, .mode = PTO_CROSS_PAIR, .id = id);
}

/* Some of this core's rows, in the step's slot of a ring. */
static pto_window slot_rows(const core *c, const step *s, int ring, int32_t row, int32_t rows,
                            int64_t cols)
{
    int64_t first = (c->run * SLOTS + s->slot) * c->flash->tile_q + s->row + row;
    return pto_flash_scratch_at(c->flash, ring, first, 0, rows, cols);
}

static pto_window scores(const core *c, const step *s, int32_t row, int32_t rows, int32_t cols)
{
    return slot_rows(c, s, PTO_FLASH_SCORES, row, rows, cols);
}

static pto_window weights(const core *c, const step *s, int32_t row, int32_t rows)
{
    return slot_rows(c, s, PTO_FLASH_WEIGHTS, row, rows, s->keys);
}

static pto_window updates(const core *c, const step *s, int32_t row, int32_t rows)
{
    return slot_rows(c, s, PTO_FLASH_UPDATES, row, rows, c->flash->head_dim);
}

static pto_window key_rows(const core *c, const step *s, pto_flash_array array)
{
    const pto_flash *flash = c->flash;
    int64_t row = (s->item.batch * flash->kv_heads + s->item.kv_head) * flash->kv_len + s->key;
    return pto_flash_window(array, flash->dtype, row * flash->head_dim, s->keys, flash->head_dim,
                            flash->head_dim);
}

static pto_window query_rows(const core *c, const step *s, pto_flash_array array, int32_t row,
                             int32_t rows)
{
    return pto_flash_query_rows(c->flash, array, s->item.batch, s->item.head,
                                s->item.position + s->row + row, rows);
}

static void multiply_keys(core *c, const step *s)
{
    pto_matmul_emit(&c->pipeline,
                    &(pto_matmul){.a = query_rows(c, s, c->flash->q, 0, s->rows),
                                  .b = pto_window_transposed(key_rows(c, s, c->flash->k)),
                                  .c = scores(c, s, 0, s->rows, s->keys)});
    signal_pair(c, PTO_PIPE_FIX, SCORES_READY);
}

static void multiply_values(core *c, const step *s)
{
    PTO_EMIT(c->e, PTO_CROSS_WAIT, .id = WEIGHTS_READY + s->slot);
    pto_matmul_emit(&c->pipeline, &(pto_matmul){.a = weights(c, s, 0, s->rows),
                                                .b = key_rows(c, s, c->flash->v),
                                                .c = updates(c, s, 0, s->rows)});
    signal_pair(c, PTO_PIPE_FIX, UPDATE_READY);
}

/* The start of a buffer, as a dense tile. */
static pto_tile dense(pto_tile buffer, int32_t rows, int64_t cols)
{
    return pto_tile_at(PTO_UB, buffer.addr, buffer.dtype, PTO_ND, rows, (int32_t)cols);
}

/* Part of a row of per-row values, as a column. */
static pto_tile column(pto_tile values, int32_t row, int32_t rows)
{
    return pto_transposed(pto_subtile(values, 0, row, 1, rows));
}

/* The position in its head of one of this core's rows. */
static int64_t position_of(const core *c, const step *s, int32_t row)
{
    return (s->item.position + s->row + row) % c->flash->q_len;
}

/* The last column of the step that a query may see. It can lie outside the step. */
static int64_t last_seen(const core *c, const step *s, int64_t position)
{
    return position + c->flash->kv_len - c->flash->q_len - s->key;
}

/* The columns that a chunk must compute: the mask hides the rest from all its rows. */
static int32_t live_cols(const core *c, const step *s, int32_t row, int32_t rows)
{
    if (!c->flash->causal)
        return s->keys;
    int64_t latest = PTO_MIN(position_of(c, s, row) + rows, c->flash->q_len) - 1;
    int64_t seen = PTO_MAX(last_seen(c, s, latest) + 1, 1);
    return (int32_t)PTO_MIN(pto_round_up(seen, PTO_FRACTAL_ROWS), s->keys);
}

/* Makes hidden scores hugely negative. Only the band round the diagonal needs the work. */
static void mask_scores(core *c, const step *s, pto_tile x, int32_t row)
{
    int32_t rows = x.valid_rows;
    int64_t start = position_of(c, s, row), earliest = start + rows > c->flash->q_len ? 0 : start;
    int64_t hidden = PTO_MAX(last_seen(c, s, earliest) + 1, 0);
    if (hidden >= x.valid_cols)
        return;
    int32_t col = (int32_t)hidden / GRAIN * GRAIN, cols = x.valid_cols - col;
    pto_tile band = pto_subtile(x, 0, col, rows, cols), limit = dense(c->ub.scratch, rows, cols);
    for (int32_t at = 0, run; at < rows; at += run) {
        int64_t position = position_of(c, s, row + at);
        int64_t diagonal = PTO_MAX(last_seen(c, s, position) - col, -rows);
        run = (int32_t)PTO_MIN(rows - at, c->flash->q_len - position);
        PTO_EMIT(c->e, PTO_TTRI, PTO_TILES(pto_subtile(limit, at, 0, run, cols)),
                 .col = (int32_t)diagonal);
    }
    PTO_EMIT(c->e, PTO_TSUBS, PTO_TILES(limit, limit), .scalar.real = 0.5);
    PTO_EMIT(c->e, PTO_TMULS, PTO_TILES(limit, limit), .scalar.real = FLT_MAX);
    PTO_EMIT(c->e, PTO_TMIN, PTO_TILES(band, band, limit));
}

/* Stores FP32 values in the kernel's dtype, with zeros in the columns that `x` lacks. */
static void store_narrowed(core *c, pto_tile x, pto_window to)
{
    int32_t rows = x.valid_rows, live = x.valid_cols, cols = (int32_t)pto_window_cols(&to);
    pto_tile out = dense(c->ub.out[c->out_turn++ % 2], rows, cols);
    PTO_EMIT(c->e, out.dtype == PTO_FP32 ? PTO_TMOV : PTO_TCVT,
             PTO_TILES(pto_with_valid(out, rows, live), x));
    if (live < cols)
        PTO_EMIT(c->e, PTO_TEXPANDS, PTO_TILES(pto_subtile(out, 0, live, rows, cols - live)));
    PTO_EMIT(c->e, PTO_TSTORE, PTO_TILES(out), .window = &to);
}

static int earlier_slot(const step *s)
{
    return (s->slot + SLOTS - 1) % SLOTS;
}

static void weigh_chunk(core *c, const step *s, int32_t row, int32_t rows)
{
    pto_emitter *e = c->e;
    int32_t cols = live_cols(c, s, row, rows);
    pto_tile x = dense(c->ub.in[c->in_turn++ % 2], rows, cols), scratch = c->ub.scratch;
    pto_tile max = column(c->ub.max[s->slot], row, rows), max_row = pto_transposed(max);
    pto_tile sum = column(s->first ? c->ub.sum[s->slot] : c->ub.step_sum, row, rows);
    pto_window from = scores(c, s, row, rows, cols);
    pto_emit_scalar_ops(e, CHUNK_SCALAR_OPS);
    PTO_EMIT(e, PTO_TLOAD, PTO_TILES(x), .window = &from);
    PTO_EMIT(e, PTO_TMULS, PTO_TILES(x, x), .scalar.real = 1 / sqrt((double)c->flash->head_dim));
    if (c->flash->causal)
        mask_scores(c, s, x, row);
    PTO_EMIT(e, PTO_TROWMAX, PTO_TILES(max, x, scratch));
    if (!s->first)
        PTO_EMIT(
            e, PTO_TMAX,
            PTO_TILES(max_row, max_row, pto_subtile(c->ub.max[earlier_slot(s)], 0, row, 1, rows)));
    PTO_EMIT(e, PTO_TROWEXPANDEXPDIF, PTO_TILES(x, x, max));
    store_narrowed(c, x, weights(c, s, row, rows));
    PTO_EMIT(e, PTO_TROWSUM, PTO_TILES(sum, x, scratch));
}

static void weigh_scores(core *c, const step *s)
{
    pto_emitter *e = c->e;
    PTO_EMIT(e, PTO_CROSS_WAIT, .id = SCORES_READY);
    for (int32_t row = 0; row < s->rows; row += c->flash->chunk_rows)
        weigh_chunk(c, s, row, PTO_MIN(c->flash->chunk_rows, s->rows - row));
    /* The signal also tells the cube that this core has loaded the slot's previous update. */
    signal_pair(c, s->rows ? PTO_PIPE_MTE3 : PTO_PIPE_MTE2, WEIGHTS_READY + s->slot);
    if (s->first || s->rows == 0)
        return;
    pto_tile shrink = dense(c->ub.shrink[s->slot], 1, s->rows);
    pto_tile sum = dense(c->ub.sum[s->slot], 1, s->rows);
    PTO_EMIT(e, PTO_TSUB, PTO_TILES(shrink, c->ub.max[earlier_slot(s)], c->ub.max[s->slot]));
    PTO_EMIT(e, PTO_TEXP, PTO_TILES(shrink, shrink));
    PTO_EMIT(e, PTO_TMUL, PTO_TILES(sum, c->ub.sum[earlier_slot(s)], shrink));
    PTO_EMIT(e, PTO_TADD, PTO_TILES(sum, sum, c->ub.step_sum));
}

/* Stores one split's share of O, and the log of its sum, by which the merge weighs it. */
static void store_part(core *c, const step *s, pto_tile total, int32_t row)
{
    const pto_flash *flash = c->flash;
    int32_t rows = total.valid_rows;
    int64_t all = pto_flash_all_rows(flash), split = s->item.split;
    int64_t first = (s->item.batch * flash->heads + s->item.head) * flash->q_len + s->row + row;
    pto_window part =
        pto_flash_scratch_at(flash, PTO_FLASH_PARTS, split * all + first, 0, rows, flash->head_dim);
    pto_window log_sums = pto_flash_scratch_at(flash, PTO_FLASH_LOG_SUMS, split, first, 1, rows);
    pto_tile sum = pto_subtile(c->ub.sum[s->slot], 0, row, 1, rows);
    PTO_EMIT(c->e, PTO_TSTORE, PTO_TILES(total), .window = &part);
    PTO_EMIT(c->e, PTO_TLOG, PTO_TILES(sum, sum));
    PTO_EMIT(c->e, PTO_TADD, PTO_TILES(sum, sum, pto_subtile(c->ub.max[s->slot], 0, row, 1, rows)));
    PTO_EMIT(c->e, PTO_TSTORE, PTO_TILES(sum), .window = &log_sums);
}

static void update_chunk(core *c, const step *s, int32_t row, int32_t rows)
{
    pto_emitter *e = c->e;
    int32_t dim = (int32_t)c->flash->head_dim;
    pto_tile total = pto_subtile(c->ub.total, row, 0, rows, dim);
    pto_tile update = s->first ? total : dense(c->ub.in[c->in_turn++ % 2], rows, dim);
    pto_window from = updates(c, s, row, rows);
    pto_emit_scalar_ops(e, CHUNK_SCALAR_OPS);
    PTO_EMIT(e, PTO_TLOAD, PTO_TILES(update), .window = &from);
    if (!s->first) {
        PTO_EMIT(e, PTO_TROWEXPANDMUL,
                 PTO_TILES(total, total, column(c->ub.shrink[s->slot], row, rows)));
        PTO_EMIT(e, PTO_TADD, PTO_TILES(total, total, update));
    }
    if (!s->last)
        return;
    PTO_EMIT(e, PTO_TROWEXPANDDIV, PTO_TILES(total, total, column(c->ub.sum[s->slot], row, rows)));
    if (c->flash->splits > 1)
        store_part(c, s, total, row);
    else
        store_narrowed(c, total, query_rows(c, s, c->flash->o, row, rows));
}

static void update_total(core *c, const step *s)
{
    int32_t row_cols = (int32_t)pto_round_up(c->flash->head_dim, PTO_FRACTAL_ROWS);
    int32_t chunk = c->ub.in[0].rows * c->ub.in[0].cols / row_cols / GRAIN * GRAIN;
    PTO_EMIT(c->e, PTO_CROSS_WAIT, .id = UPDATE_READY);
    for (int32_t row = 0; row < s->rows; row += chunk)
        update_chunk(c, s, row, PTO_MIN(chunk, s->rows - row));
}

static step make_step(const pto_flash *flash, pto_flash_item item, int64_t key, int slot, int lane)
{
    int32_t half = (int32_t)pto_ceil_div(item.rows, PTO_VECTORS_PER_CUBE);
    int32_t row = lane == 0 ? 0 : (lane - 1) * half;
    return (step){.item = item,
                  .key = key,
                  .keys = (int32_t)PTO_MIN(flash->tile_kv, item.key_end - key),
                  .slot = slot,
                  .first = key == item.key_begin,
                  .last = key + flash->tile_kv >= item.key_end,
                  .row = row,
                  .rows = lane == 0 ? item.rows : PTO_MIN(half, item.rows - row)};
}

void pto_flash_emit(const pto_flash *flash, int64_t budget, int64_t first, int64_t end, int lane,
                    pto_emitter *emitter)
{
    int64_t first_item = 0, end_item = 0;
    for (int64_t run = 0; run < end; run++) {
        first_item = run == first ? end_item : first_item;
        end_item = pto_flash_run_end(flash, end_item, budget);
    }
    core c = {flash, emitter, first};
    pto_error error;
    if (lane == 0)
        pto_matmul_begin(&c.pipeline, emitter, flash->dtype, flash->tiling);
    else if (pto_flash_place(flash, pto_emit_placer(emitter), &c.ub, &error) != PTO_OK)
        pto_emit_fail(emitter, &error);

    /* Each core's second stage trails its first, so neither waits for what it has just sent. */
    void (*start)(core *, const step *) = lane == 0 ? multiply_keys : weigh_scores;
    void (*finish)(core *, const step *) = lane == 0 ? multiply_values : update_total;
    step steps[SLOTS];
    int64_t started = 0, finished = 0;
    for (int64_t index = first_item; index < end_item; index++) {
        pto_flash_item item = pto_flash_item_at(flash, index);
        for (int64_t key = item.key_begin; key < item.key_end; key += flash->tile_kv) {
            int slot = (int)(started++ % SLOTS);
            steps[slot] = make_step(flash, item, key, slot, lane);
            pto_emit_scalar_ops(emitter, STEP_SCALAR_OPS);
            start(&c, &steps[slot]);
            if (started - finished == SLOTS)
                finish(&c, &steps[finished++ % SLOTS]);
        }
    }
    while (finished < started)
        finish(&c, &steps[finished++ % SLOTS]);
    if (lane == 0)
        pto_matmul_end(&c.pipeline);
}
