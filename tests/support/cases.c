#include "tests/support/cases.h"

#include <stdio.h>
#include <stdlib.h>

enum { BACKGROUND = 77 };

int64_t array_count(const test_array *a)
{
    int64_t count = 1;
    for (int axis = 0; axis < a->rank; axis++)
        count *= a->shape[axis];
    return count;
}

void array_locate(const test_array *a, int64_t number, int64_t *at)
{
    for (int axis = a->rank - 1; axis >= 0; number /= a->shape[axis--])
        at[axis] = number % a->shape[axis];
}

double *array_at(const test_array *a, const int64_t *at)
{
    int64_t number = 0;
    for (int axis = 0; axis < a->rank; axis++) {
        if (at[axis] < 0 || at[axis] >= a->shape[axis])
            return NULL;
        number = number * a->shape[axis] + at[axis];
    }
    return &a->data[number];
}

int64_t case_draw(test_case *c, int64_t low, int64_t high)
{
    return test_random(&c->random, low, high);
}

test_array case_shape(test_case *c, int rank, int64_t elements)
{
    test_array a = {rank};
    int first = (int)case_draw(c, 0, rank - 1);
    for (int i = 0; i < rank; i++) {
        int64_t most = i == rank - 1 ? elements : case_draw(c, 0, 2) ? 4 : 70;
        elements /= a.shape[(first + i) % rank] = case_draw(c, 1, PTO_MIN(most, elements));
    }
    return a;
}

test_array case_fill(test_case *c, test_array shape, int64_t low, int64_t high)
{
    int64_t count = array_count(&shape);
    shape.data = calloc((size_t)count + 1, sizeof(double));
    CHECK(PTO_PUSH(c->owned, shape.data));
    for (int64_t i = 0; i < count; i++)
        shape.data[i] = (double)case_draw(c, low, high);
    return shape;
}

/* A parameter that holds `a` at `corner`, and the background elsewhere. */
static pto_var *declare(test_case *c, pto_role role, pto_dtype dtype, test_array shape,
                        const test_array *a, const int64_t *corner)
{
    shape = case_fill(c, shape, BACKGROUND, BACKGROUND);
    EACH_POSITION(a, i, at)
    {
        for (int axis = 0; axis < a->rank; axis++)
            at[axis] += corner[axis];
        *array_at(&shape, at) = a->data[i];
    }
    char name[16];
    snprintf(name, sizeof name, "t%d", c->parameters);
    CHECK(c->parameters < (int)PTO_COUNT_OF(c->launch.values));
    c->launch.values[c->parameters++] = shape.data;
    return pto_parameter_of(c->r, name, role, dtype, pto_int_list(c->r, shape.shape, shape.rank));
}

pto_var *case_input(test_case *c, pto_dtype dtype, const test_array *a)
{
    test_array outer = *a;
    int64_t corner[PTO_MAX_RANK] = {0}, window[PTO_MAX_RANK] = {0};
    bool is_inside = case_draw(c, 0, 1);
    for (int axis = 0; axis < a->rank; axis++) {
        corner[axis] = is_inside && !case_draw(c, 0, 2);
        outer.shape[axis] += corner[axis] + (is_inside && !case_draw(c, 0, 2));
        window[axis] = a->shape[axis] + c->margin[axis];
    }
    pto_var *whole = declare(c, PTO_INPUT, dtype, outer, a, corner);
    return PTO_DO(c->r, "view", whole, pto_int_list(c->r, window, a->rank),
                  pto_int_list(c->r, corner, a->rank),
                  PTO_KEY("valid_shape", pto_int_list(c->r, a->shape, a->rank)));
}

pto_var *case_updated(test_case *c, pto_dtype dtype, const test_array *a)
{
    c->expected[c->parameters] = *a;
    return declare(c, PTO_INOUT, dtype, *a, a, (int64_t[PTO_MAX_RANK]){0});
}

void case_expect(test_case *c, pto_var *result, pto_dtype dtype, const test_array *a)
{
    pto_error error;
    CHECK_OK(pto_record_check(c->r, &error));
    CHECK_EQ(result->dtype, dtype);
    CHECK_EQ(result->rank, a->rank);
    test_array shape = *a;
    for (int axis = 0; axis < a->rank; axis++)
        CHECK(pto_sym_is_constant(result->shape[axis], &shape.shape[axis]) &&
              shape.shape[axis] >= a->shape[axis]);
    shape = case_fill(c, shape, BACKGROUND, BACKGROUND);
    pto_var *output = case_updated(c, dtype, &shape);
    EACH_POSITION(a, i, at)
    {
        *array_at(&shape, at) = a->data[i];
    }
    PTO_DO(c->r, "assemble", result, pto_int_list(c->r, (int64_t[PTO_MAX_RANK]){0}, a->rank),
           output);
}

static void compare(const test_case *c, test_run *run, int parameter)
{
    const pto_tensor *tensor = &run->program->tensors.items[parameter];
    const test_array *expected = &c->expected[parameter];
    const void *data = test_tensor(run, tensor->name);
    for (int64_t i = 0, count = array_count(expected); i < count; i++) {
        double got = (double)pto_decode(tensor->dtype, pto_load_bits(tensor->dtype, data, i));
        double want = (double)pto_decode(
            tensor->dtype, pto_encode(tensor->dtype, expected->data[i], PTO_ROUND_RINT, false));
        CHECK_THAT((got == want && signbit(got) == signbit(want)) || (isnan(got) && isnan(want)) ||
                       fabs(got - want) < c->tolerance,
                   "seed %d: %s[%d] is %g, not %g", (int)c->seed, tensor->name, (int)i, got, want);
    }
}

void test_cases(uint64_t count, void (*body)(test_case *c))
{
    const pto_chip chips[] = {test_chip("910b1", "l2.size_mib=1"),
                              test_chip("910b1", "cube_cores=1 l2.size_mib=1"),
                              test_chip("910b1", "cube_cores=2 buffers.ub_kib=8 l2.size_mib=1")};
    for (uint64_t seed = 0; seed < count; seed++) {
        test_case c = {seed, pto_mix64(seed), pto_record_begin("case"), chips[seed % 3]};
        c.launch.chip = &c.chip;
        for (int axis = 0; seed % 2 && axis < PTO_MAX_RANK; axis++)
            c.margin[axis] = case_draw(&c, 0, 1);
        if (seed % 5 == 0)
            pto_record_tiling(c.r, &(pto_tiling){.tile_elements = case_draw(&c, 32, 2000),
                                                 .buffers = (uint32_t)case_draw(&c, 1, 3)});
        body(&c);
        test_run run = test_try_recording(c.r, &c.launch);
        CHECK_THAT(run.status == PTO_OK, "seed %d: %s", (int)seed, run.error.message);
        CHECK_THAT(!run.result.faults.count, "seed %d: %s", (int)seed,
                   run.result.faults.items[0].message);
        CHECK_THAT(!run.result.warnings.count, "seed %d: %s", (int)seed,
                   run.result.warnings.items[0].message);
        for (int i = 0; i < c.parameters; i++)
            if (c.expected[i].data)
                compare(&c, &run, i);
        test_run_free(&run);
        while (c.owned.count)
            free(c.owned.items[--c.owned.count]);
        free((void *)c.owned.items);
    }
}
