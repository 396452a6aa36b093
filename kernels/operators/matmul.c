/* Matrix products on the cube cores. A piece of work is one tile of one product in the batch, or
 * with split K one part of its depth. */
#include "kernels/matmul_emit.h"
#include "kernels/operators/common.h"

#include <inttypes.h>

/* The call's integers. BIAS and SCALES are the numbers of those operands, or 0. */
enum { A_TRANS, B_TRANS, RELU, BIAS, SCALES, TILE_M, TILE_N, TILE_K, STEP_K, PART_K };

/* The axis of an operand that holds its rows, or with `cols` its columns, once it is transposed. */
static int side_axis(int rank, bool transposed, bool cols)
{
    return rank - 2 + (transposed != cols);
}

static int64_t valid_side(const pto_call *call, int operand, bool cols)
{
    const pto_region *region = &call->operand[operand];
    return region->valid[side_axis(region->rank, call->integer[A_TRANS + operand], cols)];
}

static int64_t depth_of(const pto_call *call)
{
    return PTO_MIN(valid_side(call, 0, true), valid_side(call, 1, false));
}

static int64_t parts_of_depth(const pto_call *call)
{
    return pto_ceil_div(depth_of(call), call->integer[PART_K]);
}

/* Whether the accumulator leaves unchanged, so that parts of it can be added in memory. */
static bool is_plain_sum(const pto_call *call)
{
    return pto_dtype_bits(call->result[0].dtype) == 32 && call->operand_count == 2 &&
           !call->integer[RELU] && call->real[0] == 0;
}

static void valid(pto_call *call)
{
    pto_region *c = &call->result[0];
    for (int i = 0; i < 2; i++) {
        c->valid[c->rank - 2 + i] = valid_side(call, i, i);
        for (int axis = 0; axis < c->rank - 2; axis++)
            if (call->operand[i].shape[axis] > 1 || call->operand[i].valid[axis] == 0)
                c->valid[axis] = PTO_MIN(c->valid[axis], call->operand[i].valid[axis]);
    }
    for (int i = 2; i < call->operand_count; i++)
        c->valid[c->rank - 1] =
            PTO_MIN(c->valid[c->rank - 1], call->operand[i].valid[call->operand[i].rank - 1]);
}

static int32_t wished_side(int64_t wish, int64_t extent, int64_t unit, const pto_limits *limits)
{
    int64_t most = limits->max_matmul_extent / unit * unit;
    return (int32_t)PTO_MIN(pto_round_up(PTO_MIN(wish, extent), unit), most);
}

/* Halves the part of a wish that costs least to give up. False if nothing is left to halve. */
static bool shrink(pto_matmul_tiling *wish, int32_t unit)
{
    int32_t *side = wish->m > wish->n ? &wish->m : &wish->n;
    if (wish->k > 4 * unit || *side <= unit)
        side = &wish->k;
    if (wish->step_k > 1)
        wish->step_k /= 2;
    else if (*side > unit)
        *side = (int32_t)pto_round_up(*side / 2, unit);
    else
        return false;
    return true;
}

static pto_status plan(pto_call *call, const pto_limits *limits, int64_t *pieces, pto_error *error)
{
    const pto_region *c = &call->result[0];
    const pto_tiling *asked = &call->tiling;
    pto_dtype dtype = call->operand[0].dtype;
    int64_t m = c->valid[c->rank - 2], n = c->valid[c->rank - 1], k = depth_of(call);
    int64_t batches = pto_region_count(c, 0, c->rank - 2);
    if (k == 0)
        return call->integer[BIAS]
                   ? pto_fault(error, PTO_KIND_SHAPE, "a product with a bias has no valid depth")
                   : PTO_OK;
    int32_t unit = dtype == PTO_INT8 ? 2 * PTO_FRACTAL_ROWS : PTO_FRACTAL_ROWS;
    pto_matmul_tiling wish = {wished_side(asked->cube_m[0], m, PTO_FRACTAL_ROWS, limits),
                              wished_side(asked->cube_n[0], n, PTO_FRACTAL_ROWS, limits),
                              wished_side(asked->cube_k[0], k, unit, limits),
                              .trans_a = call->integer[A_TRANS], .trans_b = call->integer[B_TRANS]},
                      tiling;
    if (wish.k && asked->cube_k[1])
        wish.step_k = (int32_t)pto_ceil_div(PTO_MIN(asked->cube_k[1], k), wish.k);
    uint32_t cores = (uint32_t)pto_ceil_div(asked->cores, batches);
    for (tiling = wish; pto_matmul_choose_tiling(&tiling, m, n, k, dtype, cores, limits, error);
         tiling = wish)
        if (!shrink(&wish, unit))
            return error->status;
    call->integer[TILE_M] = tiling.m;
    call->integer[TILE_N] = tiling.n;
    call->integer[TILE_K] = tiling.k;
    call->integer[STEP_K] = tiling.step_k;
    int64_t tiles = batches * pto_ceil_div(m, tiling.m) * pto_ceil_div(n, tiling.n);
    int64_t parts = asked->split_k && is_plain_sum(call) ? PTO_MAX(asked->cores / tiles, 1) : 1;
    call->integer[PART_K] = pto_round_up(pto_ceil_div(k, parts), (int64_t)tiling.k * tiling.step_k);
    *pieces = tiles * parts_of_depth(call);
    if (*pieces > tiles)
        call->atomic = PTO_ATOMIC_ADD;
    return PTO_OK;
}

/* Where a piece's tile begins in the result. */
static void find_corner(const pto_call *call, int64_t piece, int64_t corner[PTO_MAX_RANK])
{
    const pto_region *c = &call->result[0];
    piece /= parts_of_depth(call);
    for (int axis = c->rank - 1; axis >= 0; axis--) {
        int64_t step = axis < c->rank - 2 ? 1 : call->integer[TILE_M + axis - (c->rank - 2)];
        int64_t count = pto_ceil_div(c->valid[axis], step);
        corner[axis] = piece % count * step;
        piece /= count;
    }
}

/* The matrix of a region that goes with a corner of the result. Batch axes of extent 1 repeat. */
static pto_window matrix_at(const pto_region *region, int rank, const int64_t *corner,
                            bool transposed)
{
    int64_t offset = 0;
    int last = region->rank - 1;
    for (int axis = 0; axis < last - 1; axis++)
        if (region->valid[axis] > 1)
            offset += corner[axis + rank - region->rank] * region->stride[axis];
    pto_window window = pto_region_rows(region, offset, region->valid[last - 1],
                                        region->valid[last], region->stride[last - 1]);
    return transposed ? pto_window_transposed(window) : window;
}

static void emit(const pto_call *call, int64_t first, int64_t end, int lane, pto_emitter *emitter)
{
    (void)lane;
    const int64_t *given = call->integer;
    pto_matmul_pipeline pipeline;
    pto_matmul_begin(&pipeline, emitter, call->operand[0].dtype,
                     (pto_matmul_tiling){(int32_t)given[TILE_M], (int32_t)given[TILE_N],
                                         (int32_t)given[TILE_K], (int32_t)given[STEP_K]});
    int rank = call->result[0].rank;
    for (int64_t piece = first; piece < end; piece++) {
        int64_t corner[PTO_MAX_RANK] = {0};
        find_corner(call, piece, corner);
        pto_matmul whole = {matrix_at(&call->operand[0], rank, corner, given[A_TRANS]),
                            matrix_at(&call->operand[1], rank, corner, given[B_TRANS]),
                            matrix_at(&call->result[0], rank, corner, false),
                            .scale = call->real[0],
                            .relu = given[RELU],
                            .atomic = call->atomic};
        int64_t skipped = piece % parts_of_depth(call) * given[PART_K];
        whole.a.offset_bytes += pto_dtype_bytes(whole.a.dtype, skipped * whole.a.stride[1]);
        whole.b.offset_bytes += pto_dtype_bytes(whole.b.dtype, skipped * whole.b.stride[0]);
        whole.a.size[1] = whole.b.size[0] = PTO_MIN(depth_of(call) - skipped, given[PART_K]);
        if (given[BIAS])
            whole.bias = matrix_at(&call->operand[given[BIAS]], rank, corner, false);
        if (given[SCALES])
            whole.scales = matrix_at(&call->operand[given[SCALES]], rank, corner, false);
        int64_t row = corner[rank - 2], col = corner[rank - 1];
        pto_matmul tile =
            pto_matmul_part(&whole, row, col, PTO_MIN(given[TILE_M], whole.c.size[0] - row),
                            PTO_MIN(given[TILE_N], whole.c.size[1] - col));
        pto_matmul_emit(&pipeline, &tile);
    }
}

/* Narrows each axis, from the first, for as long as the pieces all begin at one position on it. */
static void touch(pto_call *call, int64_t first, int64_t end)
{
    int64_t low[PTO_MAX_RANK] = {0}, high[PTO_MAX_RANK] = {0};
    find_corner(call, first, low);
    find_corner(call, end - 1, high);
    pto_region *c = &call->result[0];
    for (int axis = 0; axis < c->rank; axis++) {
        int side = axis - (c->rank - 2);
        int64_t stop = high[axis] + (side < 0 ? 1 : call->integer[TILE_M + side]);
        int64_t count = PTO_MIN(stop, c->valid[axis]) - low[axis];
        pto_region_narrow(c, axis, low[axis], count);
        for (int i = 0; i < 2; i++) {
            int own = side < 0 ? axis : side_axis(c->rank, call->integer[A_TRANS + i], i);
            if (side < 0 ? call->operand[i].valid[axis] > 1 : side == i)
                pto_region_narrow(&call->operand[i], own, low[axis], count);
        }
        if (low[axis] != high[axis])
            return;
    }
}

static const pto_custom_op product = {PTO_TASK_CUBE, .can_accumulate = true, .valid = valid,
                                      .plan = plan,  .emit = emit,           .touch = touch};

/* Rounds FP32 to 10 fraction bits, which on these chips is work for the vector unit. */
static pto_var *to_tf32(pto_recording *r, pto_var *x, bool ties_to_even)
{
    enum { DROPPED_BITS = 13, UNIT = 1 << DROPPED_BITS };
    pto_var *bits = PTO_DO(r, "view", x, PTO_KEY("dtype", PTO_INT32));
    pto_var *raised = pto_map_number(r, PTO_TADD, bits, UNIT / 2.0 - ties_to_even);
    if (ties_to_even)
        raised = pto_map(
            r, PTO_TADD, raised,
            pto_map_number(r, PTO_TAND, pto_map_number(r, PTO_TSHR, bits, DROPPED_BITS), 1));
    pto_var *rounded =
        PTO_DO(r, "view", pto_map_number(r, PTO_TAND, raised, -UNIT), PTO_KEY("dtype", PTO_FP32));
    /* A carry could turn a NaN into a number. */
    return pto_choose(r, PTO_SYM_EQ, x, x, rounded, x);
}

/* The cube lacks the narrowest dtypes, whose every value fits in one that it has. */
static pto_var *for_cube(pto_recording *r, pto_var *operand, int rank, pto_round trans_mode)
{
    if (trans_mode != PTO_ROUND_NONE && operand->dtype == PTO_FP32)
        operand = to_tf32(r, operand, trans_mode == PTO_ROUND_RINT);
    if (!(PTO_DTYPES_CUBE & PTO_BIT(operand->dtype)))
        operand = pto_cast(r, operand, operand->dtype == PTO_INT4 ? PTO_INT8 : PTO_BF16);
    return pto_insert_axes(r, operand, PTO_BIT(rank - operand->rank) - 1);
}

static void check_extents(pto_recording *r, const char *what, const pto_sym *a, const pto_sym *b)
{
    int64_t x, y;
    if (pto_sym_is_constant(a, &x) && pto_sym_is_constant(b, &y) && x != y)
        pto_refuse(r, "%s do not agree: they are %" PRId64 " and %" PRId64, what, x, y);
}

static const pto_sym *broadcast_batch(pto_recording *r, const pto_sym *a, const pto_sym *b)
{
    const pto_sym *one = pto_sym_int(r, 1);
    if (a != one && b != one)
        check_extents(r, "the batch extents", a, b);
    return a == one ? b : b == one ? a : PTO_SYM(r, MAX, a, b);
}

/* Adds an operand that has a value for each column. */
static void add_row(pto_recording *r, pto_custom_call *call, int role, pto_var *row)
{
    const pto_var *c = &call->result[0];
    int number = call->operand[2] ? 3 : 2;
    row = pto_insert_axes(r, row, row->rank == 1);
    if (pto_record_failed(r))
        return;
    if (row->rank > c->rank || row->shape[row->rank - 2] != pto_sym_int(r, 1)) {
        pto_refuse(r, "a bias or a scale tensor must be one row for each product");
        return;
    }
    check_extents(r, "the columns of the result and of its bias or scales", c->shape[c->rank - 1],
                  row->shape[row->rank - 1]);
    for (int axis = 0; axis < row->rank - 2; axis++)
        if (row->shape[axis] != pto_sym_int(r, 1))
            check_extents(r, "the batch extents", c->shape[axis + c->rank - row->rank],
                          row->shape[axis]);
    call->operand[number] = row;
    call->integer[role] = pto_sym_int(r, number);
}

static void check_out_dtype(pto_recording *r, pto_dtype in, pto_dtype out, bool is_scaled)
{
    uint32_t allowed = in != PTO_INT8 ? PTO_DTYPES_REAL : PTO_BIT(is_scaled ? PTO_FP16 : PTO_INT32);
    if (is_scaled)
        allowed |= PTO_BIT(PTO_INT8) | PTO_BIT(PTO_UINT8);
    char list[64];
    pto_dtype_list(allowed, list, sizeof list);
    if (!(allowed & PTO_BIT(out)))
        pto_refuse(r, "for %s %s a scale, out_dtype cannot be %s; the choices are %s",
                   pto_dtype_name(in), is_scaled ? "with" : "without", pto_dtype_name(out), list);
}

enum {
    ARG_OUT_DTYPE = 2,
    ARG_A_TRANS,
    ARG_B_TRANS,
    ARG_NZ,
    ARG_BIAS,
    ARG_RELU,
    ARG_SCALE,
    ARG_SCALES,
    ARG_MODE
};

static pto_value matmul(pto_recording *r, const pto_operator *op, const pto_value *args)
{
    (void)op;
    int rank = PTO_MAX(args[0].tensor->rank, args[1].tensor->rank);
    if (PTO_MIN(args[0].tensor->rank, args[1].tensor->rank) < 2)
        return pto_refuse(r, "both operands must have at least two axes");
    if (args[ARG_NZ].integer)
        return pto_refuse(r, "c_matrix_nz is not supported");
    pto_round mode = (pto_round)args[ARG_MODE].integer;
    pto_var *a = for_cube(r, args[0].tensor, rank, mode),
            *b = for_cube(r, args[1].tensor, rank, mode);
    pto_shared_dtype(r, pto_tensor_value(a), pto_tensor_value(b));
    bool a_trans = args[ARG_A_TRANS].integer, b_trans = args[ARG_B_TRANS].integer;
    bool has_scales = args[ARG_SCALES].kind == PTO_VALUE_TENSOR;
    double scale = args[ARG_SCALE].kind == PTO_VALUE_NONE ? 0 : args[ARG_SCALE].real;
    check_out_dtype(r, a->dtype, args[ARG_OUT_DTYPE].dtype, has_scales || scale != 0);
    check_extents(r, "the K extents", a->shape[side_axis(rank, a_trans, true)],
                  b->shape[side_axis(rank, b_trans, false)]);
    pto_custom_call call = {
        &product,
        {a, b},
        {{.dtype = args[ARG_OUT_DTYPE].dtype, .rank = rank}},
        {pto_sym_int(r, a_trans), pto_sym_int(r, b_trans), pto_sym_int(r, args[ARG_RELU].integer)},
        {scale}};
    const pto_sym **shape = call.result[0].shape;
    for (int axis = 0; axis < rank - 2; axis++)
        shape[axis] = broadcast_batch(r, a->shape[axis], b->shape[axis]);
    shape[rank - 2] = a->shape[side_axis(rank, a_trans, false)];
    shape[rank - 1] = b->shape[side_axis(rank, b_trans, true)];
    if (args[ARG_BIAS].kind == PTO_VALUE_TENSOR) {
        pto_var *bias = args[ARG_BIAS].tensor;
        if (pto_dtype_is_float(bias->dtype) != pto_dtype_is_float(a->dtype))
            return pto_refuse(r, "a product of %s cannot take a bias of %s",
                              pto_dtype_name(a->dtype), pto_dtype_name(bias->dtype));
        add_row(r, &call, BIAS, bias->dtype == PTO_BF16 ? pto_cast(r, bias, PTO_FP32) : bias);
    }
    if (has_scales)
        add_row(r, &call, SCALES, args[ARG_SCALES].tensor);
    return pto_custom(r, &call);
}

static pto_value batch_in_middle(pto_recording *r, const pto_operator *op, const pto_value *args)
{
    (void)op;
    static const int swapped[PTO_MAX_RANK] = {1, 0, 2};
    if (args[0].tensor->rank != 3 || args[1].tensor->rank != 3)
        return pto_refuse(r, "both operands must have three axes");
    pto_var *c = PTO_DO(r, "matmul", pto_reorder(r, args[0].tensor, swapped), args[1], args[2]);
    return pto_tensor_value(pto_reorder(r, c, swapped));
}

const char *const pto_relu_names[] = {"NO_RELU", "RELU", NULL};
/* In the order of pto_round. */
static const char *const trans_modes[] = {"CAST_NONE", "CAST_RINT", "CAST_ROUND", NULL};

enum {
    FACTOR_DTYPES = PTO_DTYPES_CUBE | PTO_BIT(PTO_INT4) | PTO_BIT(PTO_FP8_E4M3) |
                    PTO_BIT(PTO_FP8_E5M2) | PTO_BIT(PTO_HF8),
    BIAS_DTYPES = PTO_DTYPES_REAL | PTO_BIT(PTO_INT32),
    SCALE_DTYPES = PTO_BIT(PTO_INT64) | PTO_BIT(PTO_UINT64),
};

#define FACTORS(a, b)                                                       \
    PTO_TENSOR_PARAM(a, FACTOR_DTYPES), PTO_TENSOR_PARAM(b, FACTOR_DTYPES), \
        PTO_REQUIRED("out_dtype", DTYPE)
#define KEYWORD .keyword_only = true

const pto_operator pto_matmul_operators[] = {
    {"matmul", "the matrix product of the last two axes; then bias, ReLU and scale, in that order",
     PTO_PARAMS(FACTORS("input", "mat2"), PTO_BOOL_PARAM("a_trans", false, KEYWORD),
                PTO_BOOL_PARAM("b_trans", false, KEYWORD),
                PTO_BOOL_PARAM("c_matrix_nz", false, KEYWORD),
                PTO_OPTIONAL("bias_tensor", PTO_KIND(TENSOR), .dtypes = BIAS_DTYPES, KEYWORD),
                PTO_CHOICE_PARAM("relu_type", pto_relu_names, "NO_RELU", KEYWORD),
                PTO_OPTIONAL("scale", PTO_KIND(REAL), KEYWORD),
                PTO_OPTIONAL("scale_tensor", PTO_KIND(TENSOR), .dtypes = SCALE_DTYPES, KEYWORD),
                PTO_CHOICE_PARAM("trans_mode", trans_modes, "CAST_NONE", KEYWORD)),
     matmul},
    {"transposed_batchmatmul", "[M, B, K] by [B, K, N] gives [M, B, N]",
     PTO_PARAMS(FACTORS("tensor_a", "tensor_b")), batch_in_middle},
    {NULL},
};
