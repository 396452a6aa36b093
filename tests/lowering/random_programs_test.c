/* Random tensor programs, each run beside a naive model of the API that works on whole arrays.
 * Values are small integers, so every order of summation gives the same result. The model has NaN
 * wherever the API leaves an element undefined. */
#include "kernels/tensor/extend.h"
#include "tests/support/recording.h"

#include <stdlib.h>

enum { RANK = 3, MOST_ELEMENTS = 1 << 15, PARAMETERS = 3, VARIABLES = 8, STEPS = 24 };

/* Always of rank 3. */
typedef struct {
    int64_t shape[RANK], valid[RANK];
    double *data;
} array;

typedef enum {
    ADD,
    MAXIMUM,
    SCALE,
    WHERE,
    SUM,
    AMAX,
    CENTRE,
    CAST,
    VIEW,
    RESHAPE,
    SWAP,
    TRIU,
    FULL,
    MATMUL,
    ASSEMBLE,
    ACCUMULATE,
    UPDATE,
    TILE,
    LOOP,
    KIND_COUNT
} step_kind;

/* A step is chosen once, and then both recorded and modelled. */
typedef struct {
    step_kind kind;
    int to, a, b, axis, body_steps;
    int64_t shape[RANK], offset[RANK], number;
} step;

typedef struct {
    uint64_t random;
    int64_t largest; /* extent */
    array value[VARIABLES];
    pto_recording *r;
    pto_var *var[VARIABLES];
} model;

#define EACH(i, extents)                                     \
    for (int64_t i[RANK] = {0}; i[0] < (extents)[0]; i[0]++) \
        for (i[1] = 0; i[1] < (extents)[1]; i[1]++)          \
            for (i[2] = 0; i[2] < (extents)[2]; i[2]++)

static int64_t count_of(const int64_t *shape)
{
    return shape[0] * shape[1] * shape[2];
}

static double *at(const array *a, const int64_t *i)
{
    return &a->data[(i[0] * a->shape[1] + i[1]) * a->shape[2] + i[2]];
}

/* With broadcasting. */
static double get(const array *a, const int64_t *i)
{
    int64_t own[RANK];
    for (int axis = 0; axis < RANK; axis++)
        if ((own[axis] = a->shape[axis] == 1 ? 0 : i[axis]) >= a->valid[axis])
            return NAN;
    return *at(a, own);
}

static array undefined(const int64_t *shape, const int64_t *valid)
{
    array a = {.data = malloc((size_t)count_of(shape) * sizeof(double))};
    memcpy(a.shape, shape, sizeof a.shape);
    memcpy(a.valid, valid, sizeof a.valid);
    EACH(i, shape) * at(&a, i) = NAN;
    return a;
}

static double larger(double a, double b)
{
    return a > b || isnan(a) ? a : b;
}

static array model_pair(step_kind kind, const array *a, const array *b, double factor)
{
    int64_t shape[RANK], valid[RANK];
    for (int axis = 0; axis < RANK; axis++) {
        const array *lead = a->shape[axis] == 1 ? b : a;
        shape[axis] = lead->shape[axis];
        valid[axis] = shape[axis] == 1 ? a->valid[axis] * b->valid[axis] : lead->valid[axis];
    }
    array c = undefined(shape, valid);
    EACH(i, valid)
    {
        double x = get(a, i), y = get(b, i);
        *at(&c, i) = isnan(x + y)      ? NAN
                     : kind == ADD     ? x + factor * y
                     : kind == MAXIMUM ? larger(x, y)
                     : x < y           ? x
                                       : factor;
    }
    return c;
}

static array model_fold(step_kind kind, const array *a, int axis)
{
    array like = *a;
    like.shape[axis] = like.valid[axis] = 1;
    array c = undefined(like.shape, like.valid);
    EACH(i, a->valid)
    {
        int64_t j[RANK] = {i[0], i[1], i[2]};
        j[axis] = 0;
        double x = get(a, i), *total = at(&c, j);
        *total = i[axis] == 0 ? x : kind == SUM ? *total + x : larger(*total, x);
        *total = fabs(*total) < 0x1p24 ? *total : NAN;
    }
    return c;
}

static array model_view(const array *a, const int64_t *shape, const int64_t *offset)
{
    int64_t valid[RANK];
    for (int axis = 0; axis < RANK; axis++)
        valid[axis] = PTO_MIN(PTO_MAX(a->valid[axis] - offset[axis], 0), shape[axis]);
    array c = undefined(shape, valid);
    EACH(i, valid)
    *at(&c, i) = get(a, (int64_t[]){i[0] + offset[0], i[1] + offset[1], i[2] + offset[2]});
    return c;
}

static array model_matmul(const array *a, const array *b)
{
    array c = undefined((int64_t[]){a->shape[0], a->shape[1], b->shape[1]},
                        (int64_t[]){PTO_MIN(a->valid[0], b->valid[0]), a->valid[1], b->valid[1]});
    EACH(i, c.valid)
    {
        double sum = 0, size = 0;
        for (int64_t k = 0; k < PTO_MIN(a->valid[2], b->valid[2]); k++) {
            double term = get(a, (int64_t[]){i[0], i[1], k}) * get(b, (int64_t[]){i[0], i[2], k});
            sum += term;
            size += fabs(term);
        }
        *at(&c, i) = size < 0x1p24 ? sum : NAN;
    }
    return c;
}

static void model_store(array *to, const array *from, const int64_t *offset, bool adds)
{
    array copy = model_view(from, from->shape, (int64_t[RANK]){0});
    EACH(i, copy.valid)
    {
        int64_t j[RANK] = {i[0] + offset[0], i[1] + offset[1], i[2] + offset[2]};
        if (j[0] < to->shape[0] && j[1] < to->shape[1] && j[2] < to->shape[2])
            *at(to, j) = get(&copy, i) + (adds ? *at(to, j) : 0);
    }
    free(copy.data);
}

static array model_value(const step *s, const array *a, const array *b, const int64_t *offset)
{
    array c;
    switch (s->kind) {
    case ADD:
    case UPDATE:
        return model_pair(ADD, a, b, 1);
    case MAXIMUM:
    case WHERE:
        return model_pair(s->kind, a, b, (double)s->number);
    case SUM:
    case AMAX:
        return model_fold(s->kind, a, s->axis);
    case CENTRE: {
        array peak = model_fold(AMAX, a, s->axis);
        c = model_pair(ADD, a, &peak, -1);
        free(peak.data);
        return c;
    }
    case VIEW:
        return model_view(a, s->shape, offset);
    case MATMUL:
        return model_matmul(a, b);
    case RESHAPE:
        c = undefined(s->shape, s->shape);
        EACH(i, a->valid) c.data[at(a, i) - a->data] = get(a, i);
        return c;
    case FULL:
        c = undefined(s->shape, s->shape);
        EACH(i, c.shape) * at(&c, i) = (double)s->number;
        return c;
    case SWAP:
        c = undefined((int64_t[]){a->shape[1], a->shape[0], a->shape[2]},
                      (int64_t[]){a->valid[1], a->valid[0], a->valid[2]});
        EACH(i, a->valid) * at(&c, (int64_t[]){i[1], i[0], i[2]}) = get(a, i);
        return c;
    default:
        c = undefined(a->shape, a->valid);
        EACH(i, a->valid)
        *at(&c, i) = s->kind == SCALE                             ? -get(a, i)
                     : s->kind == TRIU && i[2] - i[1] < s->number ? 0
                                                                  : get(a, i);
        return c;
    }
}

/* Offsets move along `axis` with the index of the loop round them. */
static void model_step(model *m, const step *s, int64_t index)
{
    array *to = &m->value[s->to];
    int64_t offset[RANK] = {s->offset[0], s->offset[1], s->offset[2]};
    offset[s->axis] += index * s->shape[s->axis];
    if (s->kind == ASSEMBLE || s->kind == ACCUMULATE) {
        model_store(to, &m->value[s->a], offset, s->kind == ACCUMULATE);
    } else if (s->kind != TILE) {
        array c = model_value(s, &m->value[s->a], &m->value[s->b], offset);
        free(to->data);
        *to = c;
    }
    EACH(i, to->shape)
    *at(to, i) = fabs(*at(to, i)) < 0x1p20 ? *at(to, i) : NAN;
}

static pto_var *record_value(model *m, const step *s, pto_value offset)
{
    pto_recording *r = m->r;
    pto_var *a = m->var[s->a], *b = m->var[s->b];
    pto_value shape = pto_int_list(r, s->shape, RANK);
    switch (s->kind) {
    case ADD:
    case UPDATE:
    case MAXIMUM:
        return PTO_DO(r, s->kind == MAXIMUM ? "maximum" : "add", a, b);
    case SCALE:
        return PTO_DO(r, "mul", a, -1);
    case WHERE:
        return PTO_DO(r, "where", PTO_DO(r, "lt", a, b), a, s->number);
    case SUM:
    case AMAX:
        return PTO_DO(r, s->kind == SUM ? "sum" : "amax", a, s->axis, true);
    case CENTRE:
        return PTO_DO(r, "sub", a, PTO_DO(r, "amax", a, s->axis, true));
    case CAST:
        return PTO_DO(r, "cast", PTO_DO(r, "cast", a, PTO_INT32), PTO_FP32);
    case VIEW:
        return PTO_DO(r, "view", a, shape, offset);
    case RESHAPE:
        return PTO_DO(r, "reshape", a, shape);
    case SWAP:
        return pto_reorder(r, a, (int[]){1, 0, 2});
    case TRIU:
        return PTO_DO(r, "triu", a, s->number);
    case FULL:
        return PTO_DO(r, "full", shape, s->number, PTO_FP32);
    default:
        return PTO_DO(r, "matmul", a, b, PTO_FP32, PTO_KEY("b_trans", true));
    }
}

static void record_step(model *m, const step *s, const pto_sym *index)
{
    pto_recording *r = m->r;
    const pto_sym *corner[RANK];
    for (int axis = 0; axis < RANK; axis++)
        corner[axis] = PTO_SYM(r, ADD, s->offset[axis],
                               PTO_SYM(r, MUL, index, axis == s->axis ? s->shape[axis] : 0));
    pto_value offset = pto_sym_list(r, corner, RANK);
    if (s->kind == ASSEMBLE || s->kind == ACCUMULATE)
        PTO_DO(r, s->kind == ASSEMBLE ? "assemble" : "atomic_add", m->var[s->a], offset,
               m->var[s->to]);
    else if (s->kind == TILE)
        pto_record_tiling(r, &(pto_tiling){s->number > 0 ? RANK : 0,
                                           {s->shape[0], s->shape[1], s->shape[2]},
                                           .cube_m = {16, 16},
                                           .cube_k = {16, 32}});
    else
        pto_move(r, m->var[s->to], record_value(m, s, offset));
}

static void random_shape(model *m, int64_t *shape)
{
    do
        for (int axis = 0; axis < RANK; axis++)
            shape[axis] =
                test_random(&m->random, 0, 3) ? test_random(&m->random, 1, m->largest) : 1;
    while (count_of(shape) > MOST_ELEMENTS);
}

static bool suits(const model *m, const step *s, bool in_loop)
{
    const array *a = &m->value[s->a], *b = &m->value[s->b];
    bool broadcasts = true, fills = true, is_whole = true;
    int64_t elements = 1;
    for (int axis = 0; axis < RANK; axis++) {
        broadcasts &=
            a->shape[axis] == b->shape[axis] || a->shape[axis] == 1 || b->shape[axis] == 1;
        fills &= a->shape[axis] == b->shape[axis] || b->shape[axis] == 1;
        is_whole &= b->valid[axis] > 0;
        elements *= PTO_MAX(a->shape[axis], b->shape[axis]);
    }
    if (s->kind == UPDATE)
        return fills && (s->to >= PARAMETERS || (is_whole && !in_loop));
    if (s->kind == MATMUL)
        return a->shape[0] == b->shape[0] && a->shape[2] == b->shape[2] &&
               count_of(a->shape) * b->shape[1] <= 8 * MOST_ELEMENTS &&
               a->shape[0] * a->shape[1] * b->shape[1] <= MOST_ELEMENTS;
    if (s->kind == ADD || s->kind == MAXIMUM || s->kind == WHERE)
        return broadcasts && elements <= MOST_ELEMENTS;
    return s->kind != LOOP || !in_loop;
}

/* A loop's body reads the first half of the variables, or what it has itself put in the second. */
static step choose_step(model *m, uint32_t readable, bool in_loop)
{
    for (;;) {
        uint64_t *random = &m->random;
        step s = {(step_kind)test_random(random, 0, KIND_COUNT - 1),
                  (int)test_random(random, in_loop ? VARIABLES - 3 : PARAMETERS, VARIABLES - 1),
                  (int)test_random(random, 0, VARIABLES - 1),
                  (int)test_random(random, 0, VARIABLES - 1),
                  (int)test_random(random, 0, RANK - 1),
                  (int)test_random(random, 1, 6),
                  .number = test_random(random, -2, 3)};
        const array *a = &m->value[s.a];
        random_shape(m, s.shape);
        if (s.kind >= ASSEMBLE)
            s.to = s.kind == UPDATE ? s.a : (int)test_random(random, 0, VARIABLES - 1);
        for (int axis = 0; axis < RANK; axis++) {
            int64_t extent = m->value[s.kind == VIEW ? s.a : s.to].shape[axis];
            s.offset[axis] = test_random(random, 0, 1) ? 0 : test_random(random, 0, extent - 1);
            if (s.kind == RESHAPE || (s.kind == VIEW && test_random(random, 0, 1)))
                s.shape[axis] = a->shape[axis];
        }
        if (s.kind == RESHAPE) {
            int64_t factor = s.shape[s.axis] % 2 ? s.shape[s.axis] : 2;
            s.shape[s.axis] /= factor;
            s.shape[test_random(random, 0, RANK - 1)] *= factor;
        }
        uint32_t read = PTO_BIT(s.a) | PTO_BIT(s.b) | (s.kind >= ASSEMBLE ? PTO_BIT(s.to) : 0);
        if (!(read & ~readable) && count_of(s.shape) <= MOST_ELEMENTS && suits(m, &s, in_loop))
            return s;
    }
}

static void add_loop(model *m, const step *loop)
{
    step body[8];
    uint32_t readable = PTO_BIT(VARIABLES - 3) - 1;
    int64_t trips = PTO_MAX(loop->number, 0) + 1;
    PTO_FOR(m->r, index, 0, trips, 1)
    {
        for (int i = 0; i < loop->body_steps; i++) {
            body[i] = choose_step(m, readable, true);
            readable |= PTO_BIT(body[i].to);
            record_step(m, &body[i], index);
            model_step(m, &body[i], 0);
        }
    }
    for (int64_t index = 1; index < trips; index++)
        for (int i = 0; i < loop->body_steps; i++)
            model_step(m, &body[i], index);
}

/* Returns how many elements had a defined value to compare. */
static int64_t check_program(uint64_t seed, const pto_chip *chip)
{
    static const char *const names[] = {"p0", "p1", "p2", "p3", "p4", "p5", "p6", "p7"};
    model m = {seed, seed % 8 ? 9 : seed % 16 ? 70 : 3000, .r = pto_record_begin("random")};
    test_launch launch = {chip, .options.threads = 1};
    array given[PARAMETERS];
    int64_t shape[RANK];
    for (int v = 0; v < VARIABLES; v++) {
        if (v == 0 || v == 2)
            random_shape(&m, shape);
        array *value = &m.value[v];
        if (v >= PARAMETERS) {
            *value = model_view(&m.value[v % 3], m.value[v % 3].shape, (int64_t[RANK]){0});
            pto_move(m.r, m.var[v] = pto_variable(m.r), m.var[v % 3]);
            continue;
        }
        *value = undefined(shape, shape);
        EACH(i, shape) * at(value, i) = (double)test_random(&m.random, -4, 4);
        given[v] = model_view(value, shape, (int64_t[RANK]){0});
        launch.values[v] = given[v].data;
        m.var[v] = PTO_PARAMETER(m.r, names[v], PTO_INOUT, PTO_FP32, shape[0], shape[1], shape[2]);
    }
    for (int64_t steps = test_random(&m.random, 1, STEPS); steps > 0; steps--) {
        step s = choose_step(&m, ~0U, false);
        if (s.kind == LOOP) {
            add_loop(&m, &s);
        } else {
            record_step(&m, &s, pto_sym_int(m.r, 0));
            model_step(&m, &s, 0);
        }
    }
    int outputs = (int)test_random(&m.random, PARAMETERS, VARIABLES);
    for (int v = PARAMETERS; v < outputs; v++)
        pto_move(m.r,
                 pto_parameter_of(m.r, names[v], PTO_OUTPUT, PTO_FP32,
                                  pto_int_list(m.r, m.value[v].shape, RANK)),
                 m.var[v]);
    test_run run = test_try_recording(m.r, &launch);
    CHECK_THAT(run.status == PTO_OK, "seed %d: %s", (int)seed, run.error.message);
    CHECK_THAT(!run.result.faults.count, "seed %d: %s", (int)seed,
               run.result.faults.items[0].message);
    int64_t compared = 0;
    for (int v = 0; v < VARIABLES; v++) {
        const array *want = &m.value[v];
        const float *got = v < outputs ? test_tensor(&run, names[v]) : NULL;
        EACH(i, want->valid)
        {
            if (!got || isnan(*at(want, i)))
                continue;
            int index = (int)(at(want, i) - want->data);
            CHECK_THAT(got[index] == want->data[index], "seed %d: %s[%d] is %g, not %g", (int)seed,
                       names[v], index, got[index], want->data[index]);
            compared++;
        }
        free(want->data);
        free(v < PARAMETERS ? given[v].data : NULL);
    }
    test_run_free(&run);
    return compared;
}

/* PTOSIM_SEEDS=FIRST:END tries others. */
TEST(lowering, random_programs_match_a_naive_model)
{
    const pto_chip chips[] = {test_chip("910b1", ""), test_chip("910b4", "cube_cores=2"),
                              test_chip("910b1", "cube_cores=3 buffers.ub_kib=6")};
    const char *range = getenv("PTOSIM_SEEDS");
    char *colon;
    uint64_t first = strtoull(range ? range : "0:1500", &colon, 10),
             end = *colon ? strtoull(colon + 1, NULL, 10) : first + 1;
    int64_t compared = 0;
    for (uint64_t seed = first; seed < end; seed++)
        compared += check_program(seed, &chips[seed % PTO_COUNT_OF(chips)]);
    CHECK(compared >= (int64_t)(end - first));
}
