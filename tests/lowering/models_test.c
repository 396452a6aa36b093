/* Pieces of models as people write them, against plain C, under tile shapes from tiny to far more
 * than the buffers hold. */
#include "tests/support/recording.h"

static const pto_tiling tilings[] = {
    {0},
    {2, {3, 8}, .cube_m = {16, 16}, .cube_k = {16, 32}, .cube_n = {16, 16}},
    {4,
     {16, 64, 1, 1},
     .cube_m = {32, 64},
     .cube_k = {64, 64},
     .cube_n = {32, 128},
     .split_k = true},
    {2, {128, 128}, .cube_m = {128, 128}, .cube_k = {128, 512}, .cube_n = {256, 256}},
    {2, {4096, 8192}, .cube_m = {1024, 1024}, .cube_k = {1024, 4096}, .cube_n = {1024, 1024}},
};

/* Multiples of 1/8, which every float dtype holds. */
static void fill(double *values, size_t count, uint64_t seed)
{
    for (size_t i = 0; i < count; i++)
        values[i] = (double)test_random(&seed, -8, 8) / 8;
}

#define FILL(array, seed) fill((double *)(array), sizeof(array) / sizeof(double), seed)

static void check_model(void (*record)(pto_recording *r), test_launch launch, const double *want,
                        size_t count, double tolerance)
{
    const pto_chip chips[] = {test_chip("910b1", ""),
                              test_chip("910b4", "cube_cores=2 buffers.ub_kib=8")};
    for (size_t i = 0; i < 2 * PTO_COUNT_OF(tilings); i++) {
        pto_recording *r = pto_record_begin("model");
        pto_record_tiling(r, &tilings[i / 2]);
        record(r);
        launch.chip = &chips[i % 2];
        test_run run = test_clean(test_try_recording(r, &launch));
        CHECK_THAT(!run.result.warnings.count, "case %zu: %s", i,
                   run.result.warnings.items[0].message);
        for (size_t j = 0; j < count; j++)
            CHECK_THAT(fabs(test_element(&run, "y", (int64_t)j) - want[j]) <= tolerance,
                       "case %zu: y[%zu] is %g, not %g", i, j, test_element(&run, "y", (int64_t)j),
                       want[j]);
        test_run_free(&run);
    }
}

static pto_var *rows_of(pto_recording *r, pto_var *x, int count, const pto_sym *first,
                        const pto_sym *valid)
{
    return PTO_DO(r, "view", x, PTO_LIST(count, x->shape[1]), PTO_LIST(first, 0),
                  PTO_KEY("valid_shape", PTO_LIST(valid, x->shape[1])));
}

static pto_var *as_rows(pto_recording *r, pto_var *x)
{
    return PTO_DO(r, "reshape", x, PTO_LIST(-1, x->shape[x->rank - 1]), PTO_KEY("inplace", true));
}

enum { REQUESTS = 4, HEADS = 5, DEPTH = 48, PAGE = 16, PAGES = 12, TABLE = 5, PAGES_AT_ONCE = 2 };

/* The table's width is not a multiple of PAGES_AT_ONCE, so the last step reads an entry past its
 * end, and unused entries are -1. Both belong to pages with no valid rows. */
static pto_var *gather_pages(pto_recording *r, pto_var *cache, pto_var *table,
                             const pto_sym *request, const pto_sym *page, const pto_sym *length)
{
    pto_var *joined = PTO_DECLARE(r, PTO_BF16, PAGES_AT_ONCE * PAGE, DEPTH);
    for (int i = 0; i < PAGES_AT_ONCE; i++) {
        pto_value entry =
            PTO_APPLY(r, "getitem", table, PTO_LIST(request, PTO_SYM(r, ADD, page, i)));
        pto_var *rows = rows_of(r, cache, PAGE, PTO_SYM(r, MUL, entry, PAGE),
                                PTO_SYM(r, SUB, length, i * PAGE));
        PTO_DO(r, "setitem", joined, PTO_SLICE(i * PAGE, PTO_NONE), rows);
    }
    return rows_of(r, joined, PAGES_AT_ONCE * PAGE, pto_sym_int(r, 0), length);
}

static void record_paged_attention(pto_recording *r)
{
    const pto_sym *requests = pto_sym_symbol(r, "requests");
    pto_var *q = as_rows(r, PTO_PARAMETER(r, "q", PTO_INPUT, PTO_BF16, requests, HEADS, DEPTH));
    pto_var *k = as_rows(r, PTO_PARAMETER(r, "k", PTO_INPUT, PTO_BF16, PAGES, PAGE, 1, DEPTH));
    pto_var *v = as_rows(r, PTO_PARAMETER(r, "v", PTO_INPUT, PTO_BF16, PAGES, PAGE, 1, DEPTH));
    pto_var *table = PTO_PARAMETER(r, "table", PTO_INPUT, PTO_INT32, requests, TABLE);
    pto_var *lengths = PTO_PARAMETER(r, "lengths", PTO_INPUT, PTO_INT32, requests);
    pto_var *y = PTO_PARAMETER(r, "y", PTO_INOUT, PTO_FP32, requests, HEADS, DEPTH);
    PTO_FOR(r, request, 0, requests, 1)
    {
        const pto_sym *length = PTO_APPLY(r, "getitem", lengths, request).sym;
        const pto_sym *pages = PTO_SYM(r, DIV, PTO_SYM(r, ADD, length, PAGE - 1), PAGE);
        pto_var *state[] = {PTO_DECLARE(r, PTO_FP32, HEADS, 1), PTO_DECLARE(r, PTO_FP32, HEADS, 1),
                            PTO_DECLARE(r, PTO_FP32, HEADS, DEPTH)};
        PTO_FOR(r, page, 0, pages, PAGES_AT_ONCE)
        {
            const pto_sym *left = PTO_SYM(r, SUB, length, PTO_SYM(r, MUL, page, PAGE));
            pto_var *heads =
                rows_of(r, q, HEADS, PTO_SYM(r, MUL, request, HEADS), pto_sym_int(r, HEADS));
            pto_var *scores =
                PTO_DO(r, "matmul", heads, gather_pages(r, k, table, request, page, left), PTO_FP32,
                       PTO_KEY("b_trans", true));
            scores = PTO_DO(r, "mul", scores, 0.25);
            pto_var *peak = PTO_DO(r, "amax", scores, -1, true);
            pto_var *weights = PTO_DO(r, "exp", PTO_DO(r, "sub", scores, peak));
            pto_var *own[] = {peak, PTO_DO(r, "sum", weights, -1, true),
                              PTO_DO(r, "matmul", PTO_DO(r, "cast", weights, PTO_BF16),
                                     gather_pages(r, v, table, request, page, left), PTO_FP32)};
            pto_if(r, PTO_SYM(r, EQ, page, 0));
            for (int i = 0; i < 3; i++)
                pto_move(r, state[i], own[i]);
            pto_else(r);
            pto_value merged = PTO_APPLY(r, "online_softmax_update", state[0], state[1], state[2],
                                         own[0], own[1], own[2]);
            for (size_t i = 0; i < 3; i++)
                pto_move(r, state[i], pto_result_tensor(r, merged, i));
            pto_end(r);
            pto_if(r, PTO_SYM(r, GE, PTO_SYM(r, ADD, page, PAGES_AT_ONCE), pages));
            PTO_DO(r, "setitem", y, request, PTO_DO(r, "div", state[2], state[1]));
            pto_end(r);
        }
    }
}

TEST(models, paged_attention_follows_lengths_that_come_from_data)
{
    static double q[REQUESTS][HEADS][DEPTH], k[PAGES][PAGE][DEPTH], v[PAGES][PAGE][DEPTH],
        want[REQUESTS][HEADS][DEPTH];
    static const double lengths[REQUESTS] = {33, 0, 1, 77}, zeros[REQUESTS * HEADS * DEPTH];
    static const double table[REQUESTS][TABLE] = {
        {7, 2, 9, -1, -1}, {-1, -1, -1, -1, -1}, {11, -1, -1, -1, -1}, {0, 5, 3, 10, 1}};
    FILL(q, 1);
    FILL(k, 2);
    FILL(v, 3);
    memset(want, 0, sizeof want);
    for (int row = 0; row < REQUESTS * HEADS; row++) {
        int request = row / HEADS, head = row % HEADS;
        double total = 0;
        for (int key = 0; key < lengths[request]; key++) {
            int page = (int)table[request][key / PAGE];
            double score = 0;
            for (int i = 0; i < DEPTH; i++)
                score += q[request][head][i] * k[page][key % PAGE][i] / 4;
            total += exp(score);
            for (int i = 0; i < DEPTH; i++)
                want[request][head][i] += exp(score) * v[page][key % PAGE][i];
        }
        for (int i = 0; i < DEPTH && total > 0; i++)
            want[request][head][i] /= total;
    }
    check_model(record_paged_attention,
                (test_launch){.values = {q[0][0], k[0][0], v[0][0], table[0], lengths, zeros},
                              .binding = {(int64_t[]){REQUESTS}, 1}},
                want[0][0], sizeof want / sizeof(double), 2e-3);
}

enum { TOKENS = 37, HIDDEN = 72, INNER = 40, EXPERTS = 5, BAND = 16 };

/* silu(first half) * second half, between two products. */
static pto_var *feed_forward(pto_recording *r, pto_var *x, pto_var *up, pto_var *down)
{
    pto_var *both = PTO_DO(r, "matmul", x, up, PTO_FP32);
    pto_var *gate = PTO_DO(r, "getitem", both, PTO_LIST(PTO_ELLIPSIS, PTO_SLICE(0, INNER)));
    pto_var *rest = PTO_DO(r, "getitem", both, PTO_LIST(PTO_ELLIPSIS, PTO_SLICE(INNER, PTO_NONE)));
    pto_var *inner = PTO_DO(r, "mul", PTO_DO(r, "mul", gate, PTO_DO(r, "sigmoid", gate)), rest);
    return PTO_DO(r, "matmul", inner, down, PTO_FP32);
}

static void add_feed_forward(double *y, double share, const double *x, double (*up)[2 * INNER],
                             double (*down)[HIDDEN])
{
    for (int j = 0; j < INNER; j++) {
        double gate = 0, rest = 0;
        for (int i = 0; i < HIDDEN; i++) {
            gate += x[i] * up[i][j];
            rest += x[i] * up[i][INNER + j];
        }
        for (int i = 0; i < HIDDEN; i++)
            y[i] += share * gate / (1 + exp(-gate)) * rest * down[j][i];
    }
}

/* In place, in bands of 16 rows and then single ones, through a variable that took over an alias.
 */
static void record_feed_forward(pto_recording *r)
{
    const pto_sym *tokens = pto_sym_symbol(r, "tokens"), *first = pto_sym_int(r, 0);
    pto_var *rows = pto_variable(r);
    pto_move(r, rows, as_rows(r, PTO_PARAMETER(r, "y", PTO_INOUT, PTO_FP32, tokens, 1, HIDDEN)));
    pto_var *up = PTO_PARAMETER(r, "up", PTO_INPUT, PTO_FP32, HIDDEN, 2 * INNER);
    pto_var *down = PTO_PARAMETER(r, "down", PTO_INPUT, PTO_FP32, INNER, HIDDEN);
    for (int band = BAND; band > 0; band /= BAND) {
        const pto_sym *end = PTO_SYM(r, SUB, tokens, PTO_SYM(r, MOD, tokens, band));
        PTO_FOR(r, row, first, end, band)
        {
            pto_var *x = PTO_DO(r, "getitem", rows, PTO_SLICE(row, PTO_SYM(r, ADD, row, band)));
            pto_var *change = feed_forward(r, PTO_DO(r, "rms_norm", x), up, down);
            PTO_DO(r, "assemble", PTO_DO(r, "add", x, change), PTO_LIST(row, 0), rows);
        }
        first = end;
    }
}

TEST(models, a_feed_forward_block_updates_a_dynamic_batch_in_place)
{
    static double x[TOKENS][HIDDEN], up[HIDDEN][2 * INNER], down[INNER][HIDDEN],
        want[TOKENS][HIDDEN];
    FILL(x, 1);
    FILL(want, 1);
    FILL(up, 2);
    FILL(down, 3);
    for (int token = 0; token < TOKENS; token++) {
        double squares = 0, normal[HIDDEN];
        for (int i = 0; i < HIDDEN; i++)
            squares += x[token][i] * x[token][i];
        for (int i = 0; i < HIDDEN; i++)
            normal[i] = x[token][i] / sqrt(squares / HIDDEN + 1e-6);
        add_feed_forward(want[token], 1, normal, up, down);
    }
    check_model(
        record_feed_forward,
        (test_launch){.values = {x[0], up[0], down[0]}, .binding = {(int64_t[]){TOKENS}, 1}},
        want[0], sizeof want / sizeof(double), 1e-3);
}

/* Each token goes to its likeliest expert. The program sorts the tokens by what it has computed. */
static void record_experts(pto_recording *r)
{
    pto_var *x = PTO_PARAMETER(r, "x", PTO_INPUT, PTO_FP32, TOKENS, HIDDEN);
    pto_var *router = PTO_PARAMETER(r, "router", PTO_INPUT, PTO_FP32, HIDDEN, EXPERTS);
    pto_var *up = PTO_PARAMETER(r, "up", PTO_INPUT, PTO_FP32, EXPERTS, HIDDEN, 2 * INNER);
    pto_var *down = PTO_PARAMETER(r, "down", PTO_INPUT, PTO_FP32, EXPERTS, INNER, HIDDEN);
    pto_var *y = PTO_PARAMETER(r, "y", PTO_OUTPUT, PTO_FP32, TOKENS, HIDDEN);
    pto_var *shares = PTO_DO(r, "softmax", PTO_DO(r, "matmul", x, router, PTO_FP32), -1);
    pto_var *best = PTO_DO(r, "amax", shares, -1, true);
    pto_var *numbers =
        PTO_DO(r, "where", PTO_DO(r, "eq", shares, best), PTO_DO(r, "arange", EXPERTS), EXPERTS);
    pto_var *chosen = PTO_DO(r, "amin", numbers, -1);
    pto_move(r, y, x);
    PTO_FOR(r, expert, 0, EXPERTS, 1)
    {
        pto_var *sorted = PTO_DECLARE(r, PTO_FP32, TOKENS, HIDDEN);
        pto_var *origins = PTO_DECLARE(r, PTO_INT32, TOKENS);
        uint32_t count = pto_cell_create(r);
        pto_cell_set(r, count, pto_sym_int(r, 0));
        PTO_FOR(r, token, 0, TOKENS, 1)
        {
            pto_if(r, PTO_SYM(r, EQ, PTO_APPLY(r, "getitem", chosen, token), expert));
            const pto_sym *place = pto_cell_get(r, count);
            PTO_DO(r, "setitem", sorted, place, PTO_DO(r, "getitem", x, token));
            PTO_DO(r, "setitem", origins, place, token);
            pto_cell_set(r, count, PTO_SYM(r, ADD, place, 1));
            pto_end(r);
        }
        const pto_sym *taken = pto_cell_get(r, count);
        pto_var *changes =
            feed_forward(r, rows_of(r, sorted, TOKENS, pto_sym_int(r, 0), taken),
                         PTO_DO(r, "getitem", up, expert), PTO_DO(r, "getitem", down, expert));
        PTO_FOR(r, place, 0, pto_valid_extent(r, changes, 0), 1)
        {
            const pto_sym *token = PTO_APPLY(r, "getitem", origins, place).sym,
                          *one = pto_sym_int(r, 1);
            pto_var *change = PTO_DO(r, "mul", rows_of(r, changes, 1, place, one),
                                     rows_of(r, best, 1, token, one));
            PTO_DO(r, "atomic_add", change, PTO_LIST(token, 0), y);
        }
    }
}

TEST(models, experts_take_the_tokens_that_the_program_routes_to_them)
{
    static double x[TOKENS][HIDDEN], router[HIDDEN][EXPERTS], up[EXPERTS][HIDDEN][2 * INNER],
        down[EXPERTS][INNER][HIDDEN], want[TOKENS][HIDDEN];
    FILL(x, 1);
    FILL(want, 1);
    FILL(router, 2);
    FILL(up, 3);
    FILL(down, 4);
    /* Expert 3 ties with expert 0, and so gets no tokens. */
    for (int i = 0; i < HIDDEN; i++)
        router[i][3] = router[i][0];
    for (int token = 0; token < TOKENS; token++) {
        double scores[EXPERTS] = {0}, total = 0;
        int best = 0;
        for (int expert = 0; expert < EXPERTS; expert++) {
            for (int i = 0; i < HIDDEN; i++)
                scores[expert] += x[token][i] * router[i][expert];
            total += exp(scores[expert]);
            best = scores[expert] > scores[best] ? expert : best;
        }
        add_feed_forward(want[token], exp(scores[best]) / total, x[token], up[best], down[best]);
    }
    check_model(record_experts, (test_launch){.values = {x[0], router[0], up[0][0], down[0][0]}},
                want[0], sizeof want / sizeof(double), 1e-3);
}

enum { HEIGHT = 150, WIDTH = 333, BLOCK = 128 };

/* A causal mask by blocks, then each row less its mean, with the total carried along the row. */
static void record_masked_blocks(pto_recording *r)
{
    pto_var *x = PTO_PARAMETER(r, "x", PTO_INPUT, PTO_FP16, HEIGHT, WIDTH);
    pto_var *y = PTO_PARAMETER(r, "y", PTO_OUTPUT, PTO_FP32, HEIGHT, WIDTH);
    PTO_FOR(r, row, 0, HEIGHT, BLOCK)
    {
        pto_var *band = PTO_DECLARE(r, PTO_FP32, BLOCK, WIDTH), *block = pto_variable(r);
        pto_var *total = PTO_DO(r, "zeros", BLOCK, 1);
        PTO_FOR(r, col, (WIDTH - 1) / BLOCK * BLOCK, -1, -BLOCK)
        {
            pto_move(r, block, PTO_DO(r, "view", x, PTO_LIST(BLOCK, BLOCK), PTO_LIST(row, col)));
            pto_if(r, PTO_SYM(r, GE, col, row));
            pto_move(r, block, PTO_DO(r, "tril", block, PTO_SYM(r, SUB, row, col)));
            pto_end(r);
            pto_var *wide = PTO_DO(r, "cast", block, PTO_FP32);
            PTO_DO(r, "assemble", wide, PTO_LIST(0, col), band);
            pto_move(r, total, PTO_DO(r, "add", total, PTO_DO(r, "sum", wide, 1, true)));
        }
        PTO_DO(r, "assemble", PTO_DO(r, "sub", band, PTO_DO(r, "div", total, WIDTH)),
               PTO_LIST(row, 0), y);
    }
}

TEST(models, nested_loops_branch_over_ragged_blocks)
{
    static double x[HEIGHT][WIDTH], want[HEIGHT][WIDTH];
    FILL(x, 1);
    for (int row = 0; row < HEIGHT; row++) {
        double total = 0;
        for (int col = 0; col <= row; col++)
            total += x[row][col];
        for (int col = 0; col < WIDTH; col++)
            want[row][col] = (col <= row ? x[row][col] : 0) - total / WIDTH;
    }
    check_model(record_masked_blocks, (test_launch){.values = {x[0]}}, want[0],
                sizeof want / sizeof(double), 1e-6);
}
