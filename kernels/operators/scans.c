/* Running sums and products, and the position of an extreme. Each walks its lines a stretch at a
 * time, and carries what it has found from one stretch to the next. */
#include "kernels/operators/lines.h"

/* The call's second integer is the elementwise instruction that combines two elements. */
enum { COMBINE = PTO_CALL_DIM + 1 };
enum { WORD_BYTES = 4, LEAST_WIDTH = 64, ARG_WORDS = 6 };
/* The sums of this many elements of 16 bits fit in INT32. */
enum { SHORT_SUM_LENGTH = 1 << 15 };

static pto_status plan_walk(pto_call *call, const pto_limits *limits, int64_t element_bytes,
                            int64_t words, int64_t *pieces)
{
    *pieces = pto_plan_lines(
        call,
        &(pto_line_needs){pto_tile_room_bytes(call, limits, element_bytes), element_bytes, words,
                          call->operand[0].valid[call->integer[PTO_CALL_DIM]], LEAST_WIDTH});
    return PTO_OK;
}

static pto_dtype scanned_in(pto_dtype dtype)
{
    return pto_dtype_is_float(dtype) ? PTO_FP32 : PTO_INT32;
}

static pto_status plan_scan(pto_call *call, const pto_limits *limits, int64_t *pieces,
                            pto_error *error)
{
    (void)error;
    pto_dtype dtype = call->result[0].dtype;
    int64_t element_bytes = pto_dtype_bytes(dtype, 2 * call->tiling.buffers) +
                            (dtype == scanned_in(dtype) ? 0 : 2 * WORD_BYTES);
    return plan_walk(call, limits, element_bytes, 1, pieces);
}

/* The carry joins the first element of a stretch, so the order is that of one long scan. */
static void emit_scan(const pto_call *call, int64_t first, int64_t end, int lane, pto_emitter *e)
{
    (void)lane;
    pto_lines lines = {call, e};
    int dim = (int)call->integer[PTO_CALL_DIM];
    bool rows = pto_lines_are_rows(call), adds = call->integer[COMBINE] == PTO_TADD;
    pto_op scan = rows ? (adds ? PTO_TROWCUMSUM : PTO_TROWCUMPROD)
                       : (adds ? PTO_TCOLCUMSUM : PTO_TCOLCUMPROD);
    pto_dtype dtype = call->result[0].dtype, wide = scanned_in(dtype);
    int64_t stretch = call->integer[PTO_CALL_SIDES + dim], length = call->result[0].valid[dim];
    pto_ring loaded = pto_lines_ring(&lines, call->tiling.buffers, dtype, stretch);
    pto_ring stored = pto_lines_ring(&lines, call->tiling.buffers, dtype, stretch);
    pto_tile carry = pto_lines_work(&lines, wide, 1), widened[2] = {0};
    for (int i = 0; i < 2 && wide != dtype; i++)
        widened[i] = pto_lines_work(&lines, wide, stretch);
    for (int64_t piece = first; piece < end; piece++) {
        pto_lines_select(&lines, piece);
        carry = pto_lines_tile(&lines, carry, 1);
        for (int64_t at = 0; at < length; at += stretch) {
            int32_t count = (int32_t)PTO_MIN(length - at, stretch);
            pto_tile x = pto_lines_transfer(&lines, PTO_TLOAD, pto_ring_next(&loaded),
                                            &call->operand[0], at, count);
            pto_tile y = pto_lines_tile(&lines, pto_ring_next(&stored), count), running = y;
            if (wide != dtype) {
                x = pto_emit_cast(e, pto_lines_tile(&lines, widened[0], count), x);
                running = pto_lines_tile(&lines, widened[1], count);
            }
            pto_tile head = pto_with_valid(x, carry.valid_rows, carry.valid_cols);
            if (at > 0)
                PTO_EMIT(e, (pto_op)call->integer[COMBINE], PTO_TILES(head, head, carry));
            PTO_EMIT(e, scan, PTO_TILES(running, x));
            if (at + count < length)
                PTO_EMIT(e, PTO_TEXTRACT, PTO_TILES(carry, running), .row = rows ? 0 : count - 1,
                         .col = rows ? count - 1 : 0);
            pto_lines_transfer(&lines, PTO_TSTORE, pto_emit_cast(e, y, running), &call->result[0],
                               at, count);
        }
    }
}

static void valid_arg(pto_call *call)
{
    int dim = (int)call->integer[PTO_CALL_DIM];
    pto_valid_as_operand(call);
    call->result[0].valid[dim] = call->operand[0].valid[dim] > 0;
}

static pto_status plan_arg(pto_call *call, const pto_limits *limits, int64_t *pieces,
                           pto_error *error)
{
    pto_dtype dtype = call->operand[0].dtype;
    int64_t length = call->operand[0].valid[call->integer[PTO_CALL_DIM]];
    PTO_TRY(pto_check_positions_fit(length, error));
    int64_t element_bytes = pto_dtype_bytes(dtype, call->tiling.buffers) +
                            (pto_compute_in(PTO_TMAX, dtype) == dtype ? 0 : WORD_BYTES);
    return plan_walk(call, limits, element_bytes, ARG_WORDS, pieces);
}

static void emit_arg(const pto_call *call, int64_t first, int64_t end, int lane, pto_emitter *e)
{
    /* By whether lines are rows, and whether the maximum is wanted. */
    static const struct {
        pto_op position, value, merge;
    } ops[2][2] = {{{PTO_TCOLARGMIN, PTO_TCOLMIN, PTO_TPARTARGMIN},
                    {PTO_TCOLARGMAX, PTO_TCOLMAX, PTO_TPARTARGMAX}},
                   {{PTO_TROWARGMIN, PTO_TROWMIN, PTO_TPARTARGMIN},
                    {PTO_TROWARGMAX, PTO_TROWMAX, PTO_TPARTARGMAX}}};
    (void)lane;
    pto_lines lines = {call, e};
    int dim = (int)call->integer[PTO_CALL_DIM];
    __auto_type op = ops[pto_lines_are_rows(call)][call->integer[COMBINE] == PTO_TMAX];
    pto_dtype dtype = call->operand[0].dtype, wide = pto_compute_in(PTO_TMAX, dtype);
    int64_t stretch = call->integer[PTO_CALL_SIDES + dim], length = call->operand[0].valid[dim];
    pto_ring loaded = pto_lines_ring(&lines, call->tiling.buffers, dtype, stretch);
    pto_ring stored = pto_lines_ring(&lines, 2, PTO_INT32, 1);
    pto_tile widened = wide == dtype ? loaded.first : pto_lines_work(&lines, wide, stretch);
    pto_tile best = pto_lines_work(&lines, wide, 1), rival = pto_lines_work(&lines, wide, 1);
    pto_tile rival_at = pto_lines_work(&lines, PTO_INT32, 1);
    for (int64_t piece = first; piece < end; piece++) {
        pto_lines_select(&lines, piece);
        pto_tile best_at = pto_lines_tile(&lines, pto_ring_next(&stored), 1);
        best = pto_lines_tile(&lines, best, 1);
        rival = pto_lines_tile(&lines, rival, 1);
        rival_at = pto_lines_tile(&lines, rival_at, 1);
        for (int64_t at = 0; at < length; at += stretch) {
            int64_t count = PTO_MIN(length - at, stretch);
            pto_tile x = pto_lines_transfer(&lines, PTO_TLOAD, pto_ring_next(&loaded),
                                            &call->operand[0], at, count);
            x = pto_emit_cast(e, pto_lines_tile(&lines, widened, count), x);
            PTO_EMIT(e, op.position, PTO_TILES(at ? rival_at : best_at, x));
            if (count < length)
                PTO_EMIT(e, op.value, PTO_TILES(at ? rival : best, x));
            if (at == 0)
                continue;
            PTO_EMIT(e, PTO_TADDS, PTO_TILES(rival_at, rival_at), .scalar.integer = at);
            PTO_EMIT(e, op.merge, PTO_TILES(best, best, rival, best_at, best_at, rival_at));
        }
        pto_lines_transfer(&lines, PTO_TSTORE, best_at, &call->result[0], 0, 1);
    }
}

static const pto_custom_op scan_op = {PTO_TASK_VECTOR, .valid = pto_valid_as_operand,
                                      .plan = plan_scan, .emit = emit_scan};
static const pto_custom_op arg_op = {PTO_TASK_VECTOR, .valid = valid_arg, .plan = plan_arg,
                                     .emit = emit_arg};

static pto_var *scanned(pto_recording *r, pto_op combine, pto_var *x, int dim)
{
    pto_custom_call call = {&scan_op, {x}, {*x}, {pto_sym_int(r, dim), pto_sym_int(r, combine)}};
    return pto_result_tensor(r, pto_custom(r, &call), 0);
}

/* The chip has no 64-bit sums. The low words wrap, and the high ones are the running sum of the
 * carries out of them and of the signs of x. */
static pto_var *long_sums(pto_recording *r, pto_var *x, pto_var *low, int dim)
{
    pto_var *before = pto_map(r, PTO_TSUB, low, x);
    pto_var *lost =
        pto_map(r, PTO_TAND, pto_map(r, PTO_TOR, before, x), pto_map(r, PTO_TNOT, low, NULL));
    pto_var *carries = pto_map(r, PTO_TOR, pto_map(r, PTO_TAND, before, x), lost);
    pto_var *steps = pto_map(r, PTO_TSUB, pto_map_number(r, PTO_TSHR, x, 31),
                             pto_map_number(r, PTO_TSHR, carries, 31));
    pto_var *words = pto_zip(r, low, scanned(r, PTO_TADD, steps, dim));
    return PTO_DO(r, "view", words, PTO_KEY("dtype", PTO_INT64));
}

static pto_value scan(pto_recording *r, const pto_operator *op, const pto_value *args)
{
    pto_var *input = args[0].tensor;
    int dim = pto_axis(r, args[1].integer, input->rank);
    if (pto_dtype_is_float(input->dtype))
        return pto_tensor_value(scanned(r, (pto_op)op->variant, input, dim));
    pto_var *x = pto_cast(r, input, PTO_INT32), *low = scanned(r, PTO_TADD, x, dim);
    int64_t length;
    bool fits = pto_dtype_bits(input->dtype) <= 16 &&
                pto_sym_is_constant(input->shape[dim], &length) && length <= SHORT_SUM_LENGTH;
    return pto_tensor_value(fits ? pto_cast(r, low, PTO_INT64) : long_sums(r, x, low, dim));
}

static pto_value arg(pto_recording *r, const pto_operator *op, const pto_value *args)
{
    pto_var *input = pto_in_lanes(r, args[0].tensor);
    int dim = pto_axis(r, args[1].integer, input->rank);
    pto_custom_call call = {
        &arg_op, {input}, {*input}, {pto_sym_int(r, dim), pto_sym_int(r, op->variant)}};
    call.result[0].dtype = PTO_INT32;
    call.result[0].shape[dim] = pto_sym_int(r, 1);
    return pto_tensor_value(pto_drop_axes(r, pto_result_tensor(r, pto_custom(r, &call), 0),
                                          args[2].integer ? 0 : PTO_BIT(dim)));
}

enum { DTYPES_ORDERED = PTO_DTYPES_NUMERIC & ~PTO_BIT(PTO_UINT32) };

#define ARG_PARAMS                                                                  \
    PTO_PARAMS(PTO_TENSOR_PARAM("input", DTYPES_ORDERED), PTO_INT_PARAM("dim", -1), \
               PTO_BOOL_PARAM("keepdim", false))

const pto_operator pto_scans_operators[] = {
    {"cumsum", "running sums along an axis; those of integers are INT64",
     PTO_PARAMS(PTO_TENSOR_PARAM("input", DTYPES_ORDERED), PTO_REQUIRED("dim", INT)), scan,
     PTO_TADD},
    {"cumprod", "running products along an axis",
     PTO_PARAMS(PTO_TENSOR_PARAM("input", PTO_DTYPES_REAL), PTO_REQUIRED("dim", INT)), scan,
     PTO_TMUL},
    {"argmax", "the INT32 position of the first maximum along an axis", ARG_PARAMS, arg, PTO_TMAX},
    {"argmin", "the INT32 position of the first minimum along an axis", ARG_PARAMS, arg, PTO_TMIN},
    {NULL},
};
