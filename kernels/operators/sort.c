/* Sorting along an axis. The chip sorts records of a score and a position, largest first: runs of
 * 32, then merges of four runs. A row that does not fit in UB is sorted in chunks. If few results
 * are wanted, each chunk is merged with the best so far; otherwise the chunks go to global memory
 * and are merged there, four at a time. */
#include "kernels/operators/lines.h"

#include <inttypes.h>
#include <math.h>

/* Results. The last two hold sorted runs of records, and are empty unless those are needed. */
enum { POSITIONS, SCORES, RUNS, OTHER_RUNS };
enum { DIM = PTO_CALL_DIM, ASCENDS, WANTS_SCORES, CHUNK };
enum { WAYS = 4, RECORD_WORDS = 2, WORD_BYTES = 4, MOST_CHUNK = 4096, STEP_SCALAR_OPS = 32 };
enum { LEAST_PRUNED = 512, BLOCK_RECORDS = PTO_BLOCK_BYTES / PTO_RECORD_BYTES };
enum { EVEN_WORDS, ODD_WORDS }; /* modes of TGATHER_PATTERN */
/* Two tiles of records, the best so far, positions, a mask, a load and a store. */
enum { ELEMENT_BYTES = 3 * PTO_RECORD_BYTES + 3 * WORD_BYTES + 1 };

static int64_t chunk_for(int64_t ub_bytes)
{
    int64_t chunk = MOST_CHUNK;
    while (chunk > PTO_SORT_RUN && chunk * ELEMENT_BYTES > ub_bytes / 8 * 7)
        chunk /= 2;
    return chunk;
}

static void valid(pto_call *call)
{
    int dim = (int)call->integer[DIM];
    int64_t length = call->operand[0].valid[dim], chunk = chunk_for(call->ub_bytes);
    int64_t wanted = PTO_MIN(length, call->result[POSITIONS].shape[dim]);
    bool spills = length > chunk && wanted > chunk / 2;
    int64_t extents[] = {wanted, call->integer[WANTS_SCORES] ? wanted : 0,
                         spills ? RECORD_WORDS * length : 0,
                         spills && length > WAYS * chunk ? RECORD_WORDS * length : 0};
    for (int i = 0; i < call->result_count; i++)
        for (int axis = 0; axis <= dim; axis++)
            call->result[i].valid[axis] = axis == dim ? extents[i] : call->operand[0].valid[axis];
}

/* Whether merges drop the records that cannot be among the results. That goes row by row. */
static bool prunes(const pto_call *call)
{
    int64_t chunk = call->integer[CHUNK];
    return chunk >= LEAST_PRUNED && call->result[POSITIONS].valid[call->integer[DIM]] <= chunk / 8;
}

static pto_status plan(pto_call *call, const pto_limits *limits, int64_t *pieces, pto_error *error)
{
    int dim = (int)call->integer[DIM];
    int64_t length = call->operand[0].valid[dim], chunk = chunk_for(limits->buffer_bytes[PTO_UB]);
    PTO_TRY(pto_check_positions_fit(length, error));
    call->integer[CHUNK] = PTO_MIN(chunk, pto_round_up(length, PTO_SORT_RUN));
    bool takes_single_rows = length > chunk || prunes(call);
    /* Pruning fills up the last group of runs at each level. */
    while (prunes(call) && call->integer[CHUNK] & (call->integer[CHUNK] - 1))
        call->integer[CHUNK] += PTO_SORT_RUN;
    int64_t room = takes_single_rows ? call->integer[CHUNK] : chunk;
    *pieces = pto_plan_lines(call, &(pto_line_needs){(room + PTO_LINE_UNIT) * ELEMENT_BYTES,
                                                     ELEMENT_BYTES, 1, call->integer[CHUNK]});
    return PTO_OK;
}

typedef struct {
    pto_lines lines;
    int64_t length, wanted, chunk;
    pto_tile loaded, stored, numbers, mask, records[2], best;
} sorter;

static pto_tile retyped(pto_tile tile, pto_dtype dtype)
{
    tile.dtype = dtype;
    return tile;
}

static pto_tile holding_records(const sorter *s, pto_tile tile, int64_t count)
{
    return pto_lines_tile(&s->lines, tile, RECORD_WORDS * count);
}

/* Negates the scores, and raises each to the next float. That frees -inf for NaN, which so comes
 * last, and takes +inf to a NaN, which comes first. */
static void reverse_order(const sorter *s, pto_tile scores, pto_tile spare)
{
    pto_emitter *e = s->lines.emitter;
    pto_tile bits = retyped(scores, PTO_INT32), steps = retyped(spare, PTO_INT32);
    PTO_EMIT(e, PTO_TCMP, PTO_TILES(s->mask, scores, scores), .mode = PTO_CMP_EQ);
    PTO_EMIT(e, PTO_TSUBS, PTO_TILES(scores, scores), .reversed = true);
    PTO_EMIT(e, PTO_TSHRS, PTO_TILES(steps, bits), .scalar.integer = 31);
    PTO_EMIT(e, PTO_TORS, PTO_TILES(steps, steps), .scalar.integer = 1);
    PTO_EMIT(e, PTO_TADD, PTO_TILES(bits, bits, steps));
    PTO_EMIT(e, PTO_TSELS, PTO_TILES(scores, s->mask, scores), .scalar.real = -INFINITY);
}

/* Merges `runs` runs of `run` records by fours, and returns how many it kept of each merge. The
 * groups are the rows of one instruction; the last is filled with records that lose every tie. */
static int64_t merge_and_prune(const sorter *s, pto_tile to, pto_tile from, int64_t runs,
                               int64_t run)
{
    int64_t groups = pto_ceil_div(runs, WAYS), words = RECORD_WORDS * run;
    int64_t kept = PTO_MIN(pto_round_up(s->wanted, BLOCK_RECORDS), WAYS * run);
    pto_tile all = pto_tile_over(from, PTO_FP32, groups, WAYS * words);
    pto_tile tiles[1 + WAYS] = {pto_tile_over(to, PTO_FP32, groups, RECORD_WORDS * kept)};
    int lists = (int)PTO_MIN(runs, WAYS), missing = (int)(groups * lists - runs);
    if (missing)
        PTO_EMIT(
            s->lines.emitter, PTO_TEXPANDS,
            PTO_TILES(pto_subtile(all, (int32_t)groups - 1, (int32_t)((WAYS - missing) * words), 1,
                                  (int32_t)(missing * words))),
            .scalar.real = -INFINITY);
    for (int i = 0; i < lists; i++)
        tiles[1 + i] = pto_subtile(all, 0, (int32_t)(i * words), (int32_t)groups,
                                   (int32_t)(RECORD_WORDS * PTO_MIN(run, kept)));
    PTO_EMIT(s->lines.emitter, PTO_TMRGSORT, .tile = tiles, .tile_count = (uint8_t)(1 + lists));
    return kept;
}

/* Returns which of the two tiles of records holds the sorted chunk, or at least its first results.
 */
static int sort_chunk(const sorter *s, int64_t first, int64_t count)
{
    const pto_call *call = s->lines.call;
    pto_emitter *e = s->lines.emitter;
    pto_tile scores =
        pto_lines_transfer(&s->lines, PTO_TLOAD, s->loaded, &call->operand[0], first, count);
    if (call->integer[ASCENDS])
        reverse_order(s, scores, pto_lines_tile(&s->lines, s->records[0], count));
    if (prunes(call) && count % PTO_SORT_RUN) {
        pto_tile loaded = scores;
        count = pto_round_up(count, PTO_SORT_RUN);
        scores = pto_tile_over(s->stored, PTO_FP32, 1, count);
        PTO_EMIT(e, PTO_TFILLPAD, PTO_TILES(scores, loaded), .scalar.real = -INFINITY);
    }
    if (s->length > s->chunk)
        PTO_EMIT(e, PTO_TCI, PTO_TILES(s->numbers, s->records[1]), .scalar.integer = first);
    PTO_EMIT(e, PTO_TSORT32,
             PTO_TILES(holding_records(s, s->records[0], count), scores, s->numbers));
    int sorted = 0;
    if (prunes(call)) {
        for (int64_t runs = count / PTO_SORT_RUN, run = PTO_SORT_RUN; runs > 1;
             runs = pto_ceil_div(runs, WAYS), sorted = !sorted)
            run = merge_and_prune(s, s->records[!sorted], s->records[sorted], runs, run);
        return sorted;
    }
    for (int32_t run = PTO_SORT_RUN; run < count; run *= WAYS, sorted = !sorted)
        PTO_EMIT(e, PTO_TMRGSORT_RUNS,
                 PTO_TILES(holding_records(s, s->records[!sorted], count),
                           holding_records(s, s->records[sorted], count)),
                 .col = run);
    return sorted;
}

/* The scores go through a tile of records that is free. */
static void store_results(const sorter *s, pto_tile records, pto_tile spare, int64_t first,
                          int64_t count)
{
    const pto_call *call = s->lines.call;
    records = holding_records(s, records, count);
    for (int i = POSITIONS; i <= (call->integer[WANTS_SCORES] ? SCORES : POSITIONS); i++) {
        pto_tile words = pto_lines_tile(&s->lines, i == SCORES ? spare : s->stored, count);
        PTO_EMIT(s->lines.emitter, PTO_TGATHER_PATTERN, PTO_TILES(words, records),
                 .mode = i == SCORES ? EVEN_WORDS : ODD_WORDS);
        pto_lines_transfer(&s->lines, PTO_TSTORE, retyped(words, call->result[i].dtype),
                           &call->result[i], first, count);
    }
}

static void keep_best(const sorter *s)
{
    pto_emitter *e = s->lines.emitter;
    pto_tile best = holding_records(s, s->best, s->wanted);
    for (int64_t at = 0; at < s->length; at += s->chunk) {
        int64_t count = PTO_MIN(s->length - at, s->chunk);
        int sorted = sort_chunk(s, at, count);
        pto_tile found = holding_records(s, s->records[sorted], PTO_MIN(count, s->wanted));
        if (at > 0) {
            pto_tile merged = holding_records(s, s->records[!sorted], s->wanted);
            PTO_EMIT(e, PTO_TMRGSORT, PTO_TILES(merged, best, found));
            found = merged;
        }
        PTO_EMIT(e, PTO_TMOV, PTO_TILES(best, found));
    }
    store_results(s, best, s->records[0], 0, s->wanted);
}

static pto_tile transfer_records(const sorter *s, pto_op op, pto_tile tile, int runs, int64_t first,
                                 int64_t count)
{
    return pto_lines_transfer(&s->lines, op, tile, &s->lines.call->result[runs],
                              RECORD_WORDS * first, RECORD_WORDS * count);
}

/* How many of the records have a position below `limit`. */
static int64_t count_below(const sorter *s, pto_tile records, int64_t limit)
{
    pto_emitter *e = s->lines.emitter;
    pto_tile flags = pto_with_valid(s->numbers, 1, records.valid_cols / RECORD_WORDS),
             total = pto_tile_over(s->loaded, PTO_INT32, 1, 1);
    PTO_EMIT(e, PTO_TGATHER_PATTERN, PTO_TILES(flags, retyped(records, PTO_INT32)),
             .mode = ODD_WORDS);
    PTO_EMIT(e, PTO_TSUBS, PTO_TILES(flags, flags), .scalar.integer = limit);
    PTO_EMIT(e, PTO_TSHRS, PTO_TILES(flags, flags), .scalar.integer = 31);
    PTO_EMIT(e, PTO_TROWSUM, PTO_TILES(total, flags));
    return -(int32_t)pto_emit_read(e, &(pto_instr){PTO_TGETVAL, PTO_TILES(total)});
}

/* Merges the runs of `run` records from `begin` to `end`, into the other runs or, if they are the
 * whole row, into the results. A run holds the positions that it lies at, which tells how many of
 * each step's records came from it. */
static void merge_runs(const sorter *s, int from, int64_t begin, int64_t end, int64_t run)
{
    pto_emitter *e = s->lines.emitter;
    bool is_last = end - begin == s->length;
    int64_t step = s->chunk / 2, next[WAYS], stop[WAYS];
    for (int i = 0; i < WAYS; i++) {
        next[i] = PTO_MIN(begin + i * run, end);
        stop[i] = PTO_MIN(next[i] + run, end);
    }
    end = is_last ? s->wanted : end;
    for (int64_t at = begin; at < end; at += step) {
        int64_t count = PTO_MIN(end - at, step);
        pto_tile tiles[1 + WAYS] = {holding_records(s, s->best, count)};
        uint8_t used = 1;
        for (int i = 0; i < WAYS; i++) {
            pto_tile list =
                pto_subtile(s->records[i / 2], 0, (int32_t)(i % 2 * step * RECORD_WORDS), 1,
                            (int32_t)(step * RECORD_WORDS));
            if (next[i] < stop[i])
                tiles[used++] = transfer_records(s, PTO_TLOAD, list, from, next[i],
                                                 PTO_MIN(stop[i] - next[i], count));
        }
        PTO_EMIT(e, used > 2 ? PTO_TMRGSORT : PTO_TMOV, .tile = tiles, .tile_count = used,
                 .scalar_ops = STEP_SCALAR_OPS);
        if (is_last)
            store_results(s, tiles[0], s->records[0], at, count);
        else
            transfer_records(s, PTO_TSTORE, tiles[0], RUNS + OTHER_RUNS - from, at, count);
        for (int64_t i = 0, taken = 0; i < WAYS && at + count < end; i++) {
            if (next[i] == stop[i])
                continue;
            int64_t below = --used > 1 ? count_below(s, tiles[0], stop[i]) : count;
            next[i] += below - taken;
            taken = below;
        }
    }
}

static void sort_through_memory(const sorter *s)
{
    for (int64_t at = 0; at < s->length; at += s->chunk) {
        int64_t count = PTO_MIN(s->length - at, s->chunk);
        transfer_records(s, PTO_TSTORE, s->records[sort_chunk(s, at, count)], RUNS, at, count);
    }
    int from = RUNS;
    for (int64_t run = s->chunk; run < s->length; run *= WAYS, from = RUNS + OTHER_RUNS - from)
        for (int64_t at = 0; at < s->length; at += WAYS * run)
            merge_runs(s, from, at, PTO_MIN(at + WAYS * run, s->length), run);
}

static void emit(const pto_call *call, int64_t first, int64_t end, int lane, pto_emitter *e)
{
    (void)lane;
    int dim = (int)call->integer[DIM];
    sorter s = {{call, e},
                call->operand[0].valid[dim],
                call->result[POSITIONS].valid[dim],
                call->integer[CHUNK]};
    s.loaded = pto_lines_ring(&s.lines, 1, PTO_FP32, s.chunk).first;
    s.stored = pto_lines_ring(&s.lines, 1, PTO_FP32, s.chunk).first;
    s.records[0] = pto_lines_work(&s.lines, PTO_FP32, RECORD_WORDS * s.chunk);
    s.records[1] = pto_lines_ring(&s.lines, 1, PTO_FP32, RECORD_WORDS * s.chunk).first;
    s.numbers = pto_alloc_work(e, PTO_INT32, 1, s.chunk);
    s.mask = pto_lines_mask(&s.lines, s.chunk);
    if (s.length > s.chunk)
        s.best = pto_lines_work(&s.lines, PTO_FP32, RECORD_WORDS * s.chunk / 2);
    else
        PTO_EMIT(e, PTO_TCI, PTO_TILES(s.numbers, s.records[1]));
    for (int64_t piece = first; piece < end; piece++) {
        pto_lines_select(&s.lines, piece);
        if (s.length <= s.chunk) {
            int sorted = sort_chunk(&s, 0, s.length);
            store_results(&s, s.records[sorted], s.records[!sorted], 0, s.wanted);
        } else if (call->result[RUNS].valid[dim] == 0) {
            keep_best(&s);
        } else {
            sort_through_memory(&s);
        }
    }
}

static const pto_custom_op sort_op = {PTO_TASK_VECTOR, .valid = valid, .plan = plan, .emit = emit};

/* The first `count` positions in each row's order, and then their scores if `wants_scores`. */
static pto_value sort_rows(pto_recording *r, pto_var *x, const pto_sym *count, bool ascends,
                           bool wants_scores)
{
    int last = x->rank - 1;
    x = pto_cast(r, x, PTO_FP32);
    pto_custom_call call = {
        &sort_op,
        {x},
        {*x, *x, *x, *x},
        {pto_sym_int(r, last), pto_sym_int(r, ascends), pto_sym_int(r, wants_scores)}};
    call.result[POSITIONS].dtype = PTO_INT32;
    for (int i = POSITIONS; i <= OTHER_RUNS; i++)
        call.result[i].shape[last] =
            i < RUNS ? count : PTO_SYM(r, MUL, x->shape[last], RECORD_WORDS);
    return pto_custom(r, &call);
}

/* Scores cannot hold wide integers, so those are sorted by 16 bits at a time, lowest first. */
static pto_var *sort_by_digits(pto_recording *r, pto_var *x, const pto_sym *count, bool ascends)
{
    int digits = pto_dtype_bits(x->dtype) / 16, first_mode = digits == 2 ? 1 : 3;
    bool is_signed = pto_dtypes[x->dtype].dtype_class == PTO_CLASS_SIGNED;
    pto_var *order = NULL;
    for (int i = 0; i < digits; i++) {
        bool is_top = i == digits - 1;
        pto_var *halves =
            PTO_DO(r, "view", x, PTO_KEY("dtype", is_top && is_signed ? PTO_INT16 : PTO_UINT16));
        pto_var *digit = PTO_DO(r, "gathermask", halves, first_mode + i);
        if (order)
            digit = PTO_DO(r, "gather", digit, -1, order);
        pto_var *step = pto_result_tensor(
            r, sort_rows(r, digit, is_top ? count : x->shape[x->rank - 1], ascends, false),
            POSITIONS);
        order = order ? PTO_DO(r, "gather", order, -1, step) : step;
    }
    return order;
}

/* The values, if wanted, and the positions of the first `count` in order along an axis. */
static pto_value sorted(pto_recording *r, pto_var *input, int dim, const pto_sym *count,
                        bool ascends, bool wants_values)
{
    bool turns = dim != input->rank - 1;
    pto_var *x = turns ? PTO_DO(r, "transpose", input, dim, -1) : input, *values = NULL, *order;
    if (!pto_dtype_is_float(x->dtype) && pto_dtype_bits(x->dtype) > 16) {
        order = sort_by_digits(r, x, count, ascends);
    } else {
        bool has_values = wants_values && !ascends;
        pto_value results = sort_rows(r, x, count, ascends, has_values);
        order = pto_result_tensor(r, results, POSITIONS);
        values = has_values ? pto_cast(r, pto_result_tensor(r, results, SCORES), x->dtype) : NULL;
    }
    if (wants_values && !values)
        values = PTO_DO(r, "gather", x, -1, order);
    pto_var *both[] = {values, order};
    for (int i = !wants_values; i < 2 && turns; i++)
        both[i] = PTO_DO(r, "transpose", both[i], dim, -1);
    return wants_values ? pto_tensor_list(r, both, 2) : pto_tensor_value(both[1]);
}

static int axis_or_last(pto_recording *r, pto_value dim, const pto_var *input)
{
    return pto_axis(r, dim.kind == PTO_VALUE_NONE ? -1 : dim.integer, input->rank);
}

static pto_value topk(pto_recording *r, const pto_operator *op, const pto_value *args)
{
    (void)op;
    pto_var *input = args[0].tensor;
    int dim = axis_or_last(r, args[2], input);
    int64_t count = args[1].integer, length = INT32_MAX;
    if (!pto_sym_is_constant(input->shape[dim], &length))
        length = INT32_MAX;
    if (count < 1 || count > length)
        return pto_refuse(r, "k is %" PRId64 "; it must be 1 to %" PRId64, count, length);
    return sorted(r, input, dim, pto_sym_int(r, count), !args[3].integer, true);
}

static pto_value sort(pto_recording *r, const pto_operator *op, const pto_value *args)
{
    pto_var *input = args[0].tensor;
    int dim = axis_or_last(r, args[1], input);
    return sorted(r, input, dim, input->shape[dim], !args[2].integer, op->variant);
}

/* Both are done by merging. */
static const char *const algorithms[] = {"MERGE_SORT", "RADIX_SELECT", NULL};

#define INPUT PTO_TENSOR_PARAM("input", PTO_DTYPES_REAL | PTO_DTYPES_INDEX)
#define AXIS PTO_OPTIONAL("dim", PTO_KIND(INT))
#define SORT_PARAMS PTO_PARAMS(INPUT, AXIS, PTO_BOOL_PARAM("descending", false))

const pto_operator pto_sort_operators[] = {
    {"topk", "the k largest along an axis, in order, and their INT32 positions; stable",
     PTO_PARAMS(INPUT, PTO_REQUIRED("k", INT), AXIS, PTO_BOOL_PARAM("largest", true),
                PTO_CHOICE_PARAM("algo", algorithms, "MERGE_SORT")),
     topk},
    {"argsort", "the INT32 positions that sort an axis; stable, and NaN is largest", SORT_PARAMS,
     sort, false},
    {"sort", "the sorted values, and argsort", SORT_PARAMS, sort, true},
    {NULL},
};
