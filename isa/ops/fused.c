/* Instructions that chain several lane functions, and those whose sources' valid regions differ. */
#include "isa/ops/forms.h"

#include <string.h>

#define D VECTOR("d", WRITE, LEAD)
#define A VECTOR("a", READ, LEAD)
#define B VECTOR("b", READ, LEAD)
#define FUSED(least, most) ON_VECTOR(least, most, ELEMENTWISE), .by_element = true
#define BY_ROW ON_VECTOR(3, 4, ROW_BROADCAST), .by_element = true
#define EIGHT_BITS (PTO_BIT(PTO_INT8) | PTO_BIT(PTO_UINT8))

static pto_status review_axpy(pto_review *review)
{
    const pto_tile *tile = review->instr->tile;
    if (tile[0].dtype == PTO_FP16 && tile[1].dtype == PTO_FP32)
        return pto_fault(review->error, PTO_KIND_UNSUPPORTED, "d is fp16, so a cannot be fp32");
    return PTO_OK;
}

static pto_status review_partial(pto_review *review)
{
    pto_rect whole = review->rect[0];
    bool covered = false;
    for (int i = 1; i <= 2; i++) {
        pto_rect part = review->rect[i] = pto_within_valid(whole, &review->instr->tile[i]);
        covered |= part.rows == whole.rows && part.cols == whole.cols;
        /* Indices, if there are any, go with their values. */
        review->rect[i + 3] = part;
    }
    if (!covered && whole.rows && whole.cols)
        return pto_fault(review->error, PTO_KIND_SHAPE,
                         "a or b must be valid over all %d x %d elements of d", whole.rows,
                         whole.cols);
    return PTO_OK;
}

const pto_form pto_form_three_tiles = {FUSED(4, 4), .operand = {D, A, B, VECTOR("c", READ, LEAD)}};
const pto_form pto_form_scalar_between = {FUSED(3, 3), .fields = PTO_HAS(SCALAR),
                                          .operand = {D, A, B}};
const pto_form pto_form_updating = {FUSED(3, 3), .operand = {VECTOR("d", UPDATE, LEAD), A, B}};
const pto_form pto_form_axpy = {
    FUSED(2, 2), .fields = PTO_HAS(SCALAR), .review = review_axpy,
    .operand = {VECTOR("d", UPDATE, LEAD), TYPED("a", READ, LEAD, PTO_DTYPES_FLOAT)}};
const pto_form pto_form_narrowing = {
    FUSED(3, 3), .lead = 1,
    .operand = {TYPED("d", WRITE, LEAD, PTO_BIT(PTO_FP16) | PTO_BIT(PTO_INT8)), A, B}};
const pto_form pto_form_add_dequantise = {
    FUSED(3, 4), .lead = 1, .fields = PTO_HAS(SCALE),
    .operand = {TYPED("d", WRITE, LEAD, PTO_BIT(PTO_FP16)), A, B, SCRATCH}};
const pto_form pto_form_quantise = {BY_ROW, .lead = 1,
                                    .operand = {TYPED("d", WRITE, LEAD, EIGHT_BITS), A,
                                                COLUMN("scale", READ), COLUMN("offset", READ)}};
const pto_form pto_form_dequantise = {
    BY_ROW, .operand = {D, TYPED("a", READ, LEAD, EIGHT_BITS | PTO_BIT(PTO_INT16)),
                        COLUMN("scale", READ), COLUMN("offset", READ)}};
const pto_form pto_form_partial = {ON_VECTOR(3, 3, ELEMENTWISE), .review = review_partial,
                                   .operand = {D, A, B}};
const pto_form pto_form_partial_arg = {ON_VECTOR(6, 6, ELEMENTWISE), .review = review_partial,
                                       .operand = {D, A, B,
                                                   TYPED("d_index", WRITE, LEAD, WORD_DTYPES),
                                                   TYPED("a_index", READ, LEAD, WORD_DTYPES),
                                                   TYPED("b_index", READ, LEAD, WORD_DTYPES)}};

/* Sources other than tiles. */
enum { S = PTO_MAX_TILES, NOTHING };

/* Starts from one tile, then applies each function to the result so far and another source. A link
 * whose source was left out is skipped. Integers become FP32 when they first meet a float. */
typedef struct {
    uint8_t first, count;
    bool rounds; /* to the dtype after every link, as separate machine operations do */
    struct {
        uint8_t fn, source;
    } link[3];
} chain;

#define LINK(fn, source) {PTO_FN_##fn, source}
#define RELU LINK(RELU, NOTHING)

static const chain chains[PTO_OP_COUNT] = {
    [PTO_TADDC] = {1, 2, true, {LINK(ADD, 2), LINK(ADD, 3)}},
    [PTO_TSUBC] = {1, 2, true, {LINK(SUB, 2), LINK(ADD, 3)}},
    [PTO_TADDSC] = {1, 2, true, {LINK(ADD, S), LINK(ADD, 2)}},
    [PTO_TSUBSC] = {1, 2, true, {LINK(SUB, S), LINK(ADD, 2)}},
    [PTO_TAXPY] = {1, 2, false, {LINK(MUL, S), LINK(ADD, 0)}},
    [PTO_TMULADDDST] = {1, 2, false, {LINK(MUL, 2), LINK(ADD, 0)}},
    [PTO_TFUSEDMULADD] = {0, 2, false, {LINK(MUL, 1), LINK(ADD, 2)}},
    [PTO_TFUSEDMULADDRELU] = {0, 3, false, {LINK(MUL, 1), LINK(ADD, 2), RELU}},
    [PTO_TADDRELU] = {1, 2, true, {LINK(ADD, 2), RELU}},
    [PTO_TSUBRELU] = {1, 2, true, {LINK(SUB, 2), RELU}},
    [PTO_TADDRELUCONV] = {1, 2, false, {LINK(ADD, 2), RELU}},
    [PTO_TSUBRELUCONV] = {1, 2, false, {LINK(SUB, 2), RELU}},
    [PTO_TADDDEQRELU] = {1, 3, false, {LINK(ADD, 2), LINK(MUL, S), RELU}},
    [PTO_TQUANT] = {1, 2, false, {LINK(MUL, 2), LINK(ADD, 3)}},
    [PTO_TDEQUANT] = {1, 2, false, {LINK(SUB, 3), LINK(MUL, 2)}},
};

static pto_dtype source_dtype(const pto_instr *instr, int source)
{
    if (source < S)
        return instr->tile[source].dtype;
    return pto_form_of(instr)->fields & PTO_HAS(SCALE) ? PTO_FP32 : pto_instr_dtype(instr);
}

static const pto_lane *source_lanes(const pto_exec *exec, int source, pto_rect strip,
                                    pto_lane *spare)
{
    const pto_instr *instr = exec->instr;
    pto_dtype dtype = source_dtype(instr, source);
    if (source == S) {
        pto_lane bits = {.integer = (int32_t)pto_scalar_to_bits(dtype, instr->scalar)};
        exec->simd->widen(spare, &bits, dtype, 1);
    } else if (pto_form_of(instr)->operand[source].cover == PTO_COVER_LEAD_COLUMN) {
        pto_plane column = pto_exec_plane(exec, source);
        exec->simd->widen(spare, pto_plane_at(&column, strip.row, 0), dtype, 1);
    } else {
        return pto_as_lanes(exec->simd, pto_exec_at(exec, source, strip.row, strip.col), dtype,
                            strip.cols, spare);
    }
    exec->simd->fill(spare, (uint32_t)spare[0].integer, sizeof *spare, strip.cols);
    return spare;
}

static void run_chain(const pto_exec *exec, const chain *steps, pto_rect strip)
{
    _Alignas(64) pto_lane result[PTO_STRIP_LANES], spare[PTO_STRIP_LANES];
    const pto_instr *instr = exec->instr;
    const pto_simd *simd = exec->simd;
    pto_dtype to = instr->tile[0].dtype, first = instr->tile[steps->first].dtype;
    pto_dtype lanes = pto_dtype_is_float(first) ? PTO_FP32 : PTO_INT32;
    simd->widen(result, pto_exec_at(exec, steps->first, strip.row, strip.col), first, strip.cols);
    for (int i = 0; i < steps->count; i++) {
        int source = steps->link[i].source;
        if (source < S && source >= instr->tile_count)
            continue;
        if (lanes == PTO_INT32 && source != NOTHING &&
            pto_dtype_is_float(source_dtype(instr, source))) {
            simd->convert(result, PTO_FP32, result, PTO_INT32, strip.cols, PTO_ROUND_NONE, false);
            lanes = PTO_FP32;
        }
        pto_lane_fn_for(simd, steps->link[i].fn, lanes)(
            result, result, source == NOTHING ? result : source_lanes(exec, source, strip, spare),
            strip.cols);
        if (steps->rounds && pto_dtype_bits(to) < 32) {
            simd->narrow(spare, result, to, strip.cols);
            simd->widen(result, spare, to, strip.cols);
        }
    }
    simd->convert(pto_exec_at(exec, 0, strip.row, strip.col), to, result, lanes, strip.cols,
                  PTO_ROUND_NONE, pto_dtype_bits(to) == 8);
}

pto_status pto_run_fused(const pto_exec *exec)
{
    const pto_tile *lead = &exec->instr->tile[pto_form_of(exec->instr)->lead];
    for (int32_t row = 0; row < lead->valid_rows; row++)
        for (int32_t col = 0; col < lead->valid_cols; col += PTO_STRIP_LANES)
            run_chain(exec, &chains[exec->instr->op],
                      (pto_rect){row, col, 1, PTO_MIN(lead->valid_cols - col, PTO_STRIP_LANES)});
    return PTO_OK;
}

/* How many columns of a row of d are valid in a source too. */
static int64_t valid_width(const pto_instr *instr, int source, int64_t row)
{
    const pto_tile *tile = &instr->tile[source];
    return row < tile->valid_rows ? PTO_MIN(tile->valid_cols, instr->tile[0].valid_cols) : 0;
}

static void copy_rest_of_row(const pto_exec *exec, int to, int from, int64_t row, int64_t col)
{
    int64_t bytes =
        pto_dtype_bytes(exec->instr->tile[to].dtype, exec->instr->tile[0].valid_cols - col);
    memcpy(pto_exec_at(exec, to, row, col), pto_exec_at(exec, from, row, col), (size_t)bytes);
}

/* Takes the index of a wherever the result is a's value. */
static void choose_indices(const pto_exec *exec, int64_t row, int64_t cols)
{
    _Alignas(64) pto_lane spare_d[PTO_STRIP_LANES], spare_a[PTO_STRIP_LANES];
    uint8_t bits[PTO_STRIP_LANES / 8];
    const pto_simd *simd = exec->simd;
    pto_dtype dtype = exec->instr->tile[0].dtype;
    for (int64_t col = 0; col < cols; col += PTO_STRIP_LANES) {
        int64_t count = PTO_MIN(cols - col, PTO_STRIP_LANES);
        simd->compare(bits,
                      pto_as_lanes(simd, pto_exec_at(exec, 0, row, col), dtype, count, spare_d),
                      pto_as_lanes(simd, pto_exec_at(exec, 1, row, col), dtype, count, spare_a),
                      pto_dtype_is_float(dtype), PTO_CMP_SAME, count);
        simd->select((pto_lane *)pto_exec_at(exec, 3, row, col), bits,
                     (pto_lane *)pto_exec_at(exec, 4, row, col),
                     (pto_lane *)pto_exec_at(exec, 5, row, col), count);
    }
}

pto_status pto_run_partial(const pto_exec *exec)
{
    const pto_instr *instr = exec->instr;
    const pto_tile *d = &instr->tile[0];
    for (int64_t row = 0; row < d->valid_rows; row++) {
        int64_t in_a = valid_width(instr, 1, row), in_b = valid_width(instr, 2, row),
                both = PTO_MIN(in_a, in_b);
        int wider = in_a > in_b ? 1 : 2;
        if (both)
            pto_apply(exec->simd, exec->variant, d->dtype, pto_exec_at(exec, 0, row, 0),
                      pto_exec_at(exec, 1, row, 0), pto_exec_at(exec, 2, row, 0), 1, false, both);
        copy_rest_of_row(exec, 0, wider, row, both);
        if (instr->tile_count > 3) {
            choose_indices(exec, row, both);
            copy_rest_of_row(exec, 3, wider + 3, row, both);
        }
    }
    return PTO_OK;
}
