/* Emits one task of a vector kernel, tile by tile. A step is done again only when the tile has
 * moved along an axis that it depends on, which hoists constants and weights out of the loops. */
#include "kernels/lowering/vector.h"

/* Scalar instructions for a loop's control, and for a transfer's address. */
enum { LOOP_SCALAR_OPS = 4, ADDRESS_SCALAR_OPS = 4 };

typedef struct {
    const pto_vector_kernel *k;
    pto_emitter *emitter;
    int64_t at[PTO_AXES]; /* the tile's corner in the domain */
    int32_t rows, cols;
    struct {
        bool fresh;
        uint8_t turn;
    } step[PTO_MAX_VECTOR_STEPS];
} cursor;

static void move_to(cursor *c, int axis, int64_t position)
{
    const pto_vector_kernel *k = c->k;
    if (c->at[axis] != position)
        for (int i = 0; i < k->step_count; i++)
            c->step[i].fresh &= !(k->step[i].varies & PTO_BIT(axis));
    c->at[axis] = position;
    int32_t size = (int32_t)PTO_MIN(k->tile[axis], k->first[axis] + k->extent[axis] - position);
    if (axis >= PTO_AXIS_ROWS)
        *(axis == PTO_AXIS_ROWS ? &c->rows : &c->cols) = size;
}

static pto_tile tile_of(const cursor *c, int index)
{
    const pto_vector_step *step = &c->k->step[index];
    pto_rect rect = pto_step_rect(step, c->rows, c->cols);
    pto_tile tile = pto_with_valid(step->tile, rect.rows, rect.cols);
    tile.addr += c->step[index].turn * step->copy_bytes;
    return tile;
}

static void next_turn(cursor *c, int index)
{
    if (++c->step[index].turn >= c->k->step[index].copies)
        c->step[index].turn = 0;
}

static int64_t offset_of(const cursor *c, const pto_vector_step *step)
{
    int64_t offset = step->offset;
    for (int axis = 0; axis < PTO_AXES; axis++)
        offset += c->at[axis] * step->stride[axis];
    return offset;
}

static void emit_instruction(cursor *c, const pto_vector_step *step, pto_instr *instr)
{
    instr->file = step->origin->file;
    instr->line = step->origin->line;
    pto_emit(c->emitter, instr);
}

static void emit_transfer(cursor *c, int index)
{
    const pto_vector_step *step = &c->k->step[index];
    bool loads = step->kind == PTO_STEP_LOAD;
    pto_tile tile = tile_of(c, loads ? index : step->input[0]);
    pto_window window =
        pto_window_2d(step->tensor, step->dtype, offset_of(c, step), tile.valid_rows,
                      tile.valid_cols, step->stride[PTO_AXIS_ROWS]);
    pto_emit_scalar_ops(c->emitter, ADDRESS_SCALAR_OPS);
    emit_instruction(c, step,
                     &(pto_instr){.op = loads ? PTO_TLOAD : PTO_TSTORE,
                                  .tile = &tile,
                                  .tile_count = 1,
                                  .window = &window,
                                  .atomic = step->atomic,
                                  .l2_bypass = loads && c->k->l2_bypass});
}

static void emit_iota(cursor *c, int index)
{
    const pto_vector_step *step = &c->k->step[index];
    pto_tile tiles[] = {tile_of(c, index),
                        pto_step_scratch(c->k, step, pto_emit_limits(c->emitter))};
    bool counts = step->spread != PTO_SPREAD_ONE;
    emit_instruction(c, step,
                     &(pto_instr){.op = counts ? PTO_TCI : PTO_TEXPANDS,
                                  .tile = tiles,
                                  .tile_count = 1 + counts,
                                  .scalar.integer = offset_of(c, step)});
}

static void emit_map(cursor *c, int index)
{
    const pto_vector_step *step = &c->k->step[index];
    /* A constant is made once, so it must suit every tile. */
    pto_tile tiles[4] = {step->kind == PTO_STEP_CONSTANT ? step->tile : tile_of(c, index)};
    for (int i = 0; i < step->input_count; i++) {
        tiles[i + 1] = tile_of(c, step->input[i]);
        if (step->spread >= PTO_SPREAD_FULL &&
            c->k->step[step->input[i]].spread == PTO_SPREAD_PER_ROW)
            tiles[i + 1] = pto_transposed(tiles[i + 1]);
    }
    emit_instruction(c, step,
                     &(pto_instr){.op = step->op,
                                  .tile = tiles,
                                  .tile_count = 1 + step->input_count,
                                  .mode = step->mode,
                                  .round = step->round,
                                  .saturate = step->saturate,
                                  .reversed = step->reversed,
                                  .scalar = step->scalar});
}

static pto_op reduction(pto_op op, bool along_rows)
{
    switch (op) {
    case PTO_TADD:
        return along_rows ? PTO_TROWSUM : PTO_TCOLSUM;
    case PTO_TMUL:
        return along_rows ? PTO_TROWPROD : PTO_TCOLPROD;
    case PTO_TMAX:
        return along_rows ? PTO_TROWMAX : PTO_TCOLMAX;
    default:
        return along_rows ? PTO_TROWMIN : PTO_TCOLMIN;
    }
}

static void emit_fold(cursor *c, int index)
{
    const pto_vector_kernel *k = c->k;
    const pto_vector_step *step = &k->step[index];
    bool along_rows = k->fold_axis == PTO_AXIS_COLS;
    bool continues = c->at[k->fold_axis] > k->first[k->fold_axis];
    if (!continues)
        next_turn(c, index);
    pto_tile total = tile_of(c, index), part = total;
    if (continues)
        part.addr = step->partial_addr;
    pto_tile tiles[] = {along_rows ? pto_transposed(part) : part, tile_of(c, step->input[0]),
                        pto_step_scratch(k, step, pto_emit_limits(c->emitter))};
    emit_instruction(c, step,
                     &(pto_instr){.op = reduction(step->op, along_rows),
                                  .tile = tiles,
                                  .tile_count = tiles[2].rows ? 3 : 2});
    if (continues)
        emit_instruction(c, step, &(pto_instr){.op = step->op, PTO_TILES(total, total, part)});
}

static void emit_step(cursor *c, int index)
{
    pto_step_kind kind = c->k->step[index].kind;
    if (kind == PTO_STEP_FOLD) {
        emit_fold(c, index);
        return;
    }
    if (c->step[index].fresh)
        return;
    c->step[index].fresh = true;
    next_turn(c, index);
    if (kind <= PTO_STEP_STORE)
        emit_transfer(c, index);
    else if (kind == PTO_STEP_IOTA)
        emit_iota(c, index);
    else
        emit_map(c, index);
}

/* All loads go first, so that no store can overwrite what the tile has yet to read. */
static void emit_tile(cursor *c, uint64_t passes)
{
    const pto_vector_kernel *k = c->k;
    pto_emit_scalar_ops(c->emitter, LOOP_SCALAR_OPS);
    for (int loads = 1; loads >= 0; loads--)
        for (int i = 0; i < k->step_count; i++)
            if ((k->step[i].kind == PTO_STEP_LOAD) == loads && k->step[i].passes & passes)
                emit_step(c, i);
}

static void emit_passes(cursor *c)
{
    const pto_vector_kernel *k = c->k;
    int axis = k->fold_axis;
    if (axis < 0 || k->extent[axis] <= k->tile[axis]) {
        emit_tile(c, UINT64_MAX);
        return;
    }
    for (int pass = 0; pass < k->pass_count; pass++) {
        for (int64_t done = 0; done < k->extent[axis]; done += k->tile[axis]) {
            move_to(c, axis, k->first[axis] + done);
            emit_tile(c, UINT64_C(1) << pass);
        }
    }
    emit_tile(c, UINT64_C(1) << k->pass_count);
}

static void emit_axis(cursor *c, int axis)
{
    const pto_vector_kernel *k = c->k;
    while (axis < PTO_AXES && (axis == k->fold_axis || k->extent[axis] <= k->tile[axis]))
        axis++;
    if (axis == PTO_AXES) {
        emit_passes(c);
        return;
    }
    for (int64_t done = 0; done < k->extent[axis]; done += k->tile[axis]) {
        move_to(c, axis, k->first[axis] + done);
        emit_axis(c, axis + 1);
    }
}

void pto_vector_emit(const pto_vector_kernel *kernel, pto_emitter *emitter)
{
    cursor c = {kernel, emitter};
    for (int axis = 0; axis < PTO_AXES; axis++)
        move_to(&c, axis, kernel->first[axis]);
    emit_axis(&c, 0);
}
