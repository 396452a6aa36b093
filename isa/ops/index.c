/* Sequences, and indexed access inside UB. An index outside its tile is a fault. */
#include "isa/ops/forms.h"

#include <inttypes.h>
#include <string.h>

static const char *const scatter_modes[] = {"replace", "add", "multiply", NULL};
static const char *const patterns[] = {"p0101", "p1010", "p0001", "p0010",
                                       "p0100", "p1000", "p1111", NULL};
const pto_column_pattern pto_column_patterns[] = {{0, 2}, {1, 2}, {0, 4}, {1, 4},
                                                  {2, 4}, {3, 4}, {0, 1}};

static pto_status review_sequence(pto_review *review)
{
    if (review->instr->tile_count == 1)
        review->instr->pipe = PTO_PIPE_S;
    return PTO_OK;
}

static pto_status review_gather(pto_review *review)
{
    if (!review->rect[0].rows || !review->rect[0].cols)
        review->rect[1] = (pto_rect){0};
    return PTO_OK;
}

static int32_t blocks_in_row(const pto_tile *tile)
{
    return (int32_t)pto_ceil_div(pto_dtype_bytes(tile->dtype, tile->valid_cols), PTO_BLOCK_BYTES);
}

static pto_status review_gather_blocks(pto_review *review)
{
    review->rect[2].cols = blocks_in_row(&review->instr->tile[0]);
    return review_gather(review);
}

static int32_t picked_count(const pto_instr *instr)
{
    return (int32_t)pto_ceil_div(instr->tile[1].valid_cols - pto_column_patterns[instr->mode].first,
                                 pto_column_patterns[instr->mode].step);
}

static pto_status review_pattern(pto_review *review)
{
    review->rect[0].cols = picked_count(review->instr);
    return PTO_OK;
}

static pto_status review_scatter(pto_review *review)
{
    const pto_instr *instr = review->instr;
    const pto_tile *a = &instr->tile[1];
    if (instr->mode >= PTO_SCATTER_ADD &&
        !((PTO_DTYPES_LANE | PTO_DTYPES_INTEGER) & PTO_BIT(a->dtype)))
        return pto_fault(review->error, PTO_KIND_UNSUPPORTED, "it cannot %s elements of %s",
                         scatter_modes[instr->mode], pto_dtype_name(a->dtype));
    if (!a->valid_rows || !a->valid_cols)
        review->rect[0] = (pto_rect){0};
    else if (!review->rect[0].rows || !review->rect[0].cols)
        return pto_fault(review->error, PTO_KIND_SHAPE, "d has no storage to scatter into");
    return PTO_OK;
}

#define D VECTOR("d", WRITE, LEAD)
#define POSITIONS(name) TYPED(name, READ, LEAD, PTO_DTYPES_LANE &PTO_DTYPES_INTEGER)
#define SCATTER(access, offered)                                                    \
    {                                                                               \
        .min_tiles = 3, .max_tiles = 3, .lead = 1, .pipe = PTO_PIPE_S,              \
        .cost_class = PTO_COST_SCALAR, .fields = (offered), .modes = scatter_modes, \
        .review = review_scatter, .operand = {                                      \
            VECTOR("d", access, WHOLE),                                             \
            VECTOR("a", READ, LEAD),                                                \
            POSITIONS("index")                                                      \
        }                                                                           \
    }

const pto_form pto_form_sequence = {
    ON_VECTOR(1, 2, ELEMENTWISE), .fields = PTO_HAS(SCALAR) | PTO_HAS(REVERSED),
    .review = review_sequence, .operand = {VECTOR("d", WRITE, LEAD_ROW), SCRATCH}};
const pto_form pto_form_gather = {
    ON_VECTOR(3, 4, ELEMENTWISE), .review = review_gather,
    .operand = {D, VECTOR("a", READ, WHOLE), POSITIONS("index"), SCRATCH}};
const pto_form pto_form_gather_blocks = {
    ON_VECTOR(3, 3, ELEMENTWISE), .review = review_gather_blocks,
    .operand = {D, VECTOR("a", READ, WHOLE), TYPED("offsets", READ, LEAD, WORD_DTYPES)}};
const pto_form pto_form_pattern = {
    ON_VECTOR(2, 2, ELEMENTWISE), .lead = 1,
    .fields = PTO_HAS(MODE),      .modes = patterns,
    .review = review_pattern,     .operand = {D, VECTOR("a", READ, LEAD)}};
const pto_form pto_form_check_index = {ON_VECTOR(1, 1, ELEMENTWISE), .fields = PTO_HAS(COL),
                                       .operand = {VECTOR("a", READ, LEAD)}};
const pto_form pto_form_scatter = SCATTER(WRITE, 0);
const pto_form pto_form_scatter_into = SCATTER(UPDATE, PTO_HAS(MODE));

pto_status pto_run_sequence(const pto_exec *exec)
{
    _Alignas(64) pto_lane lanes[PTO_STRIP_LANES];
    const pto_tile *d = &exec->instr->tile[0];
    uint32_t next = (uint32_t)exec->instr->scalar.integer,
             step = exec->instr->reversed ? UINT32_MAX : 1;
    for (int64_t col = 0; col < d->valid_cols; col += PTO_STRIP_LANES) {
        int64_t count = PTO_MIN(d->valid_cols - col, PTO_STRIP_LANES);
        for (int64_t i = 0; i < count; i++, next += step)
            lanes[i].integer = (int32_t)next;
        exec->simd->narrow(pto_exec_at(exec, 0, 0, col), lanes, d->dtype, count);
    }
    return PTO_OK;
}

pto_status pto_run_check_index(const pto_exec *exec)
{
    const pto_tile *a = &exec->instr->tile[0];
    int32_t extent = PTO_MAX(exec->instr->col, 0);
    int64_t size = pto_dtype_bytes(a->dtype, 1);
    for (int64_t row = 0; row < a->valid_rows; row++) {
        const uint8_t *index = pto_exec_at(exec, 0, row, 0);
        int64_t col = exec->simd->count_below(index, size, (uint32_t)extent, a->valid_cols);
        if (col < a->valid_cols)
            return pto_fault(
                exec->error, PTO_KIND_BOUNDS,
                "an index is %" PRId64 ", but its axis has positions 0 to %" PRId32,
                pto_scalar_from_bits(a->dtype, pto_load_bits(a->dtype, index, col)).integer,
                extent - 1);
    }
    return PTO_OK;
}

/* Whether `count` elements from `position` on lie in a tile's storage. */
PTO_INLINE bool is_stored(const pto_tile *tile, uint32_t position, uint32_t count)
{
    uint32_t pitch = (uint32_t)tile->pitch, cols = (uint32_t)tile->cols;
    if (tile->rows <= 1 || pitch <= cols)
        return (uint64_t)position + count <= (uint64_t)tile->rows * cols;
    return position / pitch < (uint32_t)tile->rows && position % pitch + count <= cols;
}

static pto_status outside(const pto_exec *exec, int tile, int64_t row, int64_t col, pto_lane index)
{
    const pto_operand *operand = pto_form_of(exec->instr)->operand;
    return pto_fault(exec->error, PTO_KIND_BOUNDS,
                     "%s[%" PRId64 ", %" PRId64 "] is %" PRId32
                     ", which is outside operand %s, a tile of %d x %d",
                     operand[2].name, row, col, index.integer, operand[tile].name,
                     exec->instr->tile[tile].rows, exec->instr->tile[tile].cols);
}

/* Calls `visit` on each strip of the indices, once they are known to lie in tile `indexed`. */
typedef void strip_visitor(const pto_exec *exec, uint8_t *elements, const pto_lane *index,
                           int64_t count, void *context);

static pto_status visit_indices(const pto_exec *exec, int indexed, strip_visitor *visit,
                                void *context)
{
    _Alignas(64) pto_lane spare[PTO_STRIP_LANES];
    const pto_tile table = exec->instr->tile[indexed], *lead = &exec->instr->tile[!indexed];
    uint32_t gapless = (uint32_t)(table.pitch <= table.cols ? table.rows * table.cols : table.cols);
    for (int64_t row = 0; row < lead->valid_rows; row++) {
        for (int64_t col = 0; col < lead->valid_cols; col += PTO_STRIP_LANES) {
            int64_t count = PTO_MIN(lead->valid_cols - col, PTO_STRIP_LANES);
            const pto_lane *index = pto_as_lanes(exec->simd, pto_exec_at(exec, 2, row, col),
                                                 exec->instr->tile[2].dtype, count, spare);
            for (int64_t i = exec->simd->count_below(index, sizeof *index, gapless, count);
                 i < count; i++)
                if (PTO_UNLIKELY(!is_stored(&table, (uint32_t)index[i].integer, 1)))
                    return outside(exec, indexed, row, col + i, index[i]);
            visit(exec, pto_exec_at(exec, !indexed, row, col), index, count, context);
        }
    }
    return PTO_OK;
}

static void gather_strip(const pto_exec *exec, uint8_t *to, const pto_lane *index, int64_t count,
                         void *context)
{
    (void)context;
    exec->simd->gather(to, exec->data[1], index, pto_dtype_bytes(exec->instr->tile[0].dtype, 1),
                       count);
}

pto_status pto_run_gather(const pto_exec *exec)
{
    return visit_indices(exec, 1, gather_strip, NULL);
}

PTO_INLINE void move_sized(uint8_t *table, uint8_t *dense, const pto_lane *index, int64_t count,
                           size_t size, bool scatters)
{
    for (size_t i = 0; i < (size_t)count; i++) {
        uint8_t *there = table + (size_t)index[i].integer * size, *here = dense + i * size;
        memcpy(scatters ? there : here, scatters ? here : there, size);
    }
}

/* Between consecutive elements and those of d that the indices pick, in order. */
PTO_INLINE void move_picked(const pto_exec *exec, uint8_t *dense, const pto_lane *index,
                            int64_t count, bool scatters)
{
    switch (pto_dtype_bits(exec->instr->tile[0].dtype)) {
    case 8:
        move_sized(exec->data[0], dense, index, count, 1, scatters);
        break;
    case 16:
        move_sized(exec->data[0], dense, index, count, 2, scatters);
        break;
    case 32:
        move_sized(exec->data[0], dense, index, count, 4, scatters);
        break;
    default:
        move_sized(exec->data[0], dense, index, count, 8, scatters);
    }
}

/* `context`, if there is one, has a byte for each position that says whether it was written. */
static void scatter_strip(const pto_exec *exec, uint8_t *from, const pto_lane *index, int64_t count,
                          void *context)
{
    move_picked(exec, from, index, count, true);
    uint8_t *written = context;
    for (int64_t i = 0; written && i < count; i++) {
        *exec->duplicate_writes += written[index[i].integer];
        written[index[i].integer] = 1;
    }
}

/* The batch in which each position, by its low bits, was last met. */
typedef struct {
    uint8_t batch, met[4096];
} meetings;

/* Updates elements in batches that end before a position could repeat. */
static void update_strip(const pto_exec *exec, uint8_t *from, const pto_lane *index, int64_t count,
                         void *context)
{
    _Alignas(64) uint8_t old[PTO_STRIP_LANES * sizeof(pto_lane)];
    meetings *m = context;
    pto_dtype dtype = exec->instr->tile[0].dtype;
    for (int64_t first = 0, end; first < count; first = end) {
        uint8_t batch = ++m->batch;
        m->met[(uint32_t)index[first].integer % sizeof m->met] = batch;
        for (end = first + 1; end < count; end++) {
            uint8_t *met = &m->met[(uint32_t)index[end].integer % sizeof m->met];
            if (*met == batch)
                break;
            *met = batch;
        }
        move_picked(exec, old, index + first, end - first, false);
        pto_apply(exec->simd, exec->instr->mode == PTO_SCATTER_ADD ? PTO_FN_ADD : PTO_FN_MUL, dtype,
                  old, old, from + pto_dtype_bytes(dtype, first), 1, false, end - first);
        move_picked(exec, old, index + first, end - first, true);
    }
}

pto_status pto_run_scatter_into(const pto_exec *exec)
{
    if (exec->instr->mode == PTO_SCATTER_REPLACE)
        return visit_indices(exec, 0, scatter_strip, NULL);
    return visit_indices(exec, 0, update_strip, &(meetings){0});
}

pto_status pto_run_scatter(const pto_exec *exec)
{
    const pto_tile *d = &exec->instr->tile[0];
    size_t positions = (size_t)(d->rows - 1) * (size_t)d->pitch + (size_t)d->cols;
    uint8_t *written = pto_workspace_get(exec->scratch, positions);
    if (!written)
        return pto_out_of_memory(exec->error);
    memset(written, 0, positions);
    for (int64_t row = 0; row < d->rows; row++)
        memset(pto_exec_at(exec, 0, row, 0), 0, (size_t)pto_dtype_bytes(d->dtype, d->cols));
    return visit_indices(exec, 0, scatter_strip, written);
}

pto_status pto_run_gather_blocks(const pto_exec *exec)
{
    const pto_tile *d = &exec->instr->tile[0];
    int64_t size = pto_dtype_bytes(d->dtype, 1), row_bytes = d->valid_cols * size;
    for (int64_t row = 0; row < d->valid_rows; row++) {
        const pto_lane *offsets = (const pto_lane *)pto_exec_at(exec, 2, row, 0);
        for (int64_t block = 0; block < blocks_in_row(d); block++) {
            int64_t bytes = PTO_MIN(row_bytes - block * PTO_BLOCK_BYTES, PTO_BLOCK_BYTES);
            uint32_t offset = (uint32_t)offsets[block].integer;
            if (!is_stored(&exec->instr->tile[1], (uint32_t)(offset / size),
                           (uint32_t)(bytes / size)))
                return outside(exec, 1, row, block, offsets[block]);
            if (offset % PTO_BLOCK_BYTES)
                return pto_fault(exec->error, PTO_KIND_ALIGNMENT,
                                 "offsets[%" PRId64 ", %" PRId64 "] is %" PRIu32
                                 ", not a multiple of %d",
                                 row, block, offset, PTO_BLOCK_BYTES);
            memcpy(pto_exec_at(exec, 0, row, 0) + block * PTO_BLOCK_BYTES, exec->data[1] + offset,
                   (size_t)bytes);
        }
    }
    return PTO_OK;
}

pto_status pto_run_pattern(const pto_exec *exec)
{
    const pto_instr *instr = exec->instr;
    int64_t size = pto_dtype_bytes(instr->tile[1].dtype, 1);
    pto_plane to = pto_exec_plane(exec, 0), from = pto_exec_plane(exec, 1);
    from.base += pto_column_patterns[instr->mode].first * size;
    from.col.step_bytes *= pto_column_patterns[instr->mode].step;
    exec->simd->copy(&to, &from, instr->tile[1].valid_rows, picked_count(instr), size);
    return PTO_OK;
}
