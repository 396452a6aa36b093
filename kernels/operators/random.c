/* Random numbers from Philox4x32-10. Each tile starts the counter where the one before ends, so the
 * stream does not depend on the tiling. */
#include "kernels/operators/blocks.h"

#include <math.h>

enum { KEY, COUNTER, IS_NORMAL };
enum { WORD_BYTES = 4, BLOCK_WORDS = 4, WORK_TILES = 3 };

static pto_status plan(pto_call *call, const pto_limits *limits, int64_t *pieces, pto_error *error)
{
    (void)error;
    pto_region *y = &call->result[0];
    pto_merge_axes(&y, 1, UINT32_MAX);
    pto_block whole = pto_whole_block(y);
    int64_t *side = &call->integer[PTO_CALL_SIDES];
    pto_fit_block(call, limits, &whole, WORD_BYTES * (int64_t)(WORK_TILES + call->tiling.buffers),
                  side);
    *pieces = pto_count_parts(&whole, side);
    return PTO_OK;
}

/* FP32 numbers in [0, 1) from the low `bits` of the words from number `first` on. */
static void emit_uniform(const pto_call *call, pto_emitter *e, pto_tile to, int64_t first, int bits)
{
    uint64_t key = (uint64_t)call->integer[KEY], block = (uint64_t)first / BLOCK_WORDS,
             high = (uint64_t)call->integer[COUNTER];
    const int64_t list[] = {(uint32_t)key,           (uint32_t)(key >> 32), (uint32_t)block,
                            (uint32_t)(block >> 32), (uint32_t)high,        (uint32_t)(high >> 32)};
    pto_tile words = to;
    words.dtype = PTO_INT32;
    PTO_EMIT(e, PTO_TRANDOM, PTO_TILES(words), .list = list, .list_count = PTO_COUNT_OF(list));
    PTO_EMIT(e, PTO_TANDS, PTO_TILES(words, words), .scalar.integer = (1 << bits) - 1);
    PTO_EMIT(e, PTO_TCVT, PTO_TILES(to, words));
    PTO_EMIT(e, PTO_TMULS, PTO_TILES(to, to), .scalar.real = ldexp(1, -bits));
}

/* Box and Muller's transform, in place, of a row of whole pairs of blocks. */
static void emit_normal(pto_emitter *e, pto_tile pairs, pto_tile spare, pto_tile other)
{
    int32_t half = pairs.valid_cols / 2;
    pto_tile radius = pto_subtile(spare, 0, 0, 1, half),
             angle = pto_subtile(spare, 0, half, 1, half), sine = pto_subtile(other, 0, 0, 1, half),
             cosine = pto_subtile(other, 0, half, 1, half),
             left = pto_subtile(pairs, 0, 0, 1, half), right = pto_subtile(pairs, 0, half, 1, half);
    PTO_EMIT(e, PTO_TDEINTERLEAVE, PTO_TILES(radius, angle, left, right));
    PTO_EMIT(e, PTO_TMAXS, PTO_TILES(radius, radius), .scalar.real = 1e-7);
    PTO_EMIT(e, PTO_TLOG, PTO_TILES(radius, radius));
    PTO_EMIT(e, PTO_TMULS, PTO_TILES(radius, radius), .scalar.real = -2);
    PTO_EMIT(e, PTO_TSQRT, PTO_TILES(radius, radius));
    PTO_EMIT(e, PTO_TMULS, PTO_TILES(angle, angle), .scalar.real = 2 * M_PI);
    PTO_EMIT(e, PTO_TSIN, PTO_TILES(sine, angle));
    PTO_EMIT(e, PTO_TCOS, PTO_TILES(cosine, angle));
    PTO_EMIT(e, PTO_TMUL, PTO_TILES(sine, sine, radius));
    PTO_EMIT(e, PTO_TMUL, PTO_TILES(cosine, cosine, radius));
    PTO_EMIT(e, PTO_TINTERLEAVE, PTO_TILES(left, right, sine, cosine));
}

static int fraction_bits(pto_dtype dtype)
{
    return dtype == PTO_FP32 ? 23 : dtype == PTO_FP16 ? 10 : 7;
}

static void emit(const pto_call *call, int64_t first, int64_t end, int lane, pto_emitter *e)
{
    (void)lane;
    const pto_region *y = &call->result[0];
    pto_block whole = pto_whole_block(y), largest = pto_largest_part(call, y->rank);
    int32_t cols = (int32_t)pto_round_up(pto_block_cols(&largest), PTO_BLOCK_BYTES);
    bool is_normal = call->integer[IS_NORMAL];
    pto_ring stored = pto_alloc_ring(e, call->tiling.buffers, y->dtype, 1, cols);
    pto_tile work[WORK_TILES];
    for (int i = 0; i < WORK_TILES; i++)
        work[i] = pto_alloc_work(e, PTO_FP32, 1, cols);
    for (int64_t piece = first; piece < end; piece++) {
        pto_block block = pto_part(&whole, largest.size, piece);
        pto_tile tile = pto_ring_next(&stored), numbers = y->dtype == PTO_FP32 ? tile : work[0];
        emit_uniform(call, e, numbers, block.corner[y->rank - 1],
                     fraction_bits(is_normal ? PTO_FP32 : y->dtype));
        if (is_normal)
            emit_normal(e, numbers, work[1], work[2]);
        pto_transfer_block(e, call, PTO_TSTORE, pto_emit_cast(e, tile, numbers), y, &block);
    }
}

static const pto_custom_op random_op = {PTO_TASK_VECTOR, .packed = true, .plan = plan,
                                        .emit = emit};

static pto_value draw(pto_recording *r, const pto_operator *op, const pto_value *args)
{
    pto_value key = args[1], counter = args[2], algorithm = args[3];
    if (key.count != 1 || counter.count != 2)
        return pto_refuse(r, "key must be a list of one integer, and counter of two");
    const pto_sym *number = algorithm.count == 1 ? pto_to_sym(r, algorithm.items[0]) : NULL;
    if (number != pto_sym_int(r, 1) && number != pto_sym_int(r, 3))
        return pto_refuse(r, "alg must be [1] or [3], both of which are Philox");
    if (!(PTO_DTYPES_REAL & PTO_BIT(args[4].dtype)))
        return pto_refuse(r, "dtype is %s; the choices are fp32, fp16, bf16",
                          pto_dtype_name(args[4].dtype));
    pto_custom_call call = {&random_op, .result = {{.dtype = args[4].dtype}},
                            .integer = {pto_to_sym(r, key.items[0]),
                                        pto_to_sym(r, counter.items[1]),
                                        pto_sym_int(r, op->variant)}};
    call.result[0].rank = pto_to_syms(r, args[0], call.result[0].shape);
    return pto_custom(r, &call);
}

static const pto_operator_param params[] = {
    PTO_REQUIRED("shape", LIST), PTO_REQUIRED("key", LIST),    PTO_REQUIRED("counter", LIST),
    PTO_REQUIRED("alg", LIST),   PTO_REQUIRED("dtype", DTYPE), {NULL},
};

const pto_operator pto_random_operators[] = {
    {"uniform", "random numbers in [0, 1), from Philox4x32-10", params, draw, false},
    {"normal", "random numbers of mean 0 and variance 1, from pairs of uniform ones", params, draw,
     true},
    {NULL},
};
