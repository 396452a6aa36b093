#include "tests/support/recording.h"

#include <stdlib.h>

typedef struct {
    int rank;
    int64_t shape[PTO_MAX_RANK], count;
    double *data;
} array;

static void fill(array *a, uint64_t *random, int64_t low, int64_t high)
{
    a->count = 1;
    for (int axis = 0; axis < a->rank; axis++)
        a->count *= a->shape[axis];
    a->data = malloc((size_t)a->count * sizeof(double));
    for (int64_t i = 0; i < a->count; i++)
        a->data[i] = (double)test_random(random, low, high);
}

/* Where element `number` of `index` is in `a`, with `along` as its position on `dim` if that is not
 * negative. */
static double *element(const array *a, const array *index, int64_t number, int dim, int64_t along)
{
    int64_t offset = 0, stride = 1;
    for (int axis = a->rank - 1; axis >= 0; stride *= a->shape[axis--]) {
        offset += (axis == dim ? along : number % index->shape[axis]) * stride;
        number /= index->shape[axis];
    }
    return &a->data[offset];
}

static pto_var *declare(pto_recording *r, const char *name, pto_dtype dtype, const array *a)
{
    return pto_parameter_of(r, name, PTO_INOUT, dtype, pto_int_list(r, a->shape, a->rank));
}

static void check_scatter(uint64_t seed, const pto_chip *chip)
{
    static const pto_dtype dtypes[] = {PTO_FP32, PTO_FP16,  PTO_BF16,
                                       PTO_INT8, PTO_INT16, PTO_INT32};
    static const char *const modes[] = {NULL, "add", "multiply"};
    uint64_t random = seed;
    pto_dtype dtype = dtypes[test_random(&random, 0, 5)];
    int rank = (int)test_random(&random, 1, 4), dim = (int)test_random(&random, 0, rank - 1),
        long_axis = (int)test_random(&random, 0, rank - 1), mode = (int)test_random(&random, 0, 2);
    bool from_number = test_random(&random, 0, 1);
    array x = {rank}, index = {rank}, source = {rank};
    for (int axis = 0; axis < rank; axis++) {
        x.shape[axis] = test_random(&random, 1, axis == long_axis ? 900 : 4);
        index.shape[axis] = test_random(&random, 1, x.shape[axis] + (axis == dim ? 9 : 0));
        source.shape[axis] = index.shape[axis] + test_random(&random, 0, 1);
    }
    fill(&x, &random, -9, 9);
    fill(&index, &random, 0, x.shape[dim] - 1);
    fill(&source, &random, from_number ? 3 : -2, 3);

    pto_recording *r = pto_record_begin("scatter");
    pto_var *input = declare(r, "x", dtype, &x);
    pto_var *positions = declare(r, "index", seed % 2 ? PTO_INT64 : PTO_INT32, &index);
    pto_var *values = declare(r, "src", dtype, &source);
    PTO_DO(r, "scatter_", input, dim - rank, positions,
           from_number ? pto_int_value(3) : pto_tensor_value(values),
           PTO_KEY("reduce", modes[mode]));
    test_run run =
        test_clean(test_try_recording(r, &(test_launch){chip, {x.data, index.data, source.data}}));

    for (int64_t i = 0; i < index.count; i++) {
        double *to = element(&x, &index, i, dim, (int64_t)index.data[i]);
        double value = *element(&source, &index, i, -1, 0);
        value = mode == 0 ? value : mode == 1 ? *to + value : *to * value;
        *to = (double)pto_decode(dtype, pto_encode(dtype, value, PTO_ROUND_RINT, false));
    }
    for (int64_t i = 0; i < x.count; i++)
        CHECK_THAT(test_element(&run, "x", i) == x.data[i], "seed %d: x[%d] is %g, not %g",
                   (int)seed, (int)i, test_element(&run, "x", i), x.data[i]);
    free(x.data);
    free(index.data);
    free(source.data);
    test_run_free(&run);
}

TEST(scatter, duplicates_apply_in_row_major_order_for_any_shape)
{
    const pto_chip chips[] = {test_chip("910b1", ""), test_chip("910b1", "cube_cores=1"),
                              test_chip("910b1", "cube_cores=2 buffers.ub_kib=6")};
    for (uint64_t seed = 0; seed < 150; seed++)
        check_scatter(seed, &chips[seed % 3]);
}

TEST(scatter, an_index_out_of_range_is_a_fault)
{
    const double outside[] = {-1, 5, 8, 0x1p32};
    for (int i = 0; i < 8; i++) {
        pto_recording *r = pto_record_begin("scatter");
        pto_var *x = PTO_PARAMETER(r, "x", PTO_INOUT, PTO_FP32, 5, 5);
        PTO_DO(r, "scatter_", x, i / 4, PTO_PARAMETER(r, "index", PTO_INPUT, PTO_INT64, 1, 2), 1.0);
        test_run run =
            test_try_recording(r, &(test_launch){.values[1] = (double[]){0, outside[i % 4]}});
        CHECK_EQ(run.result.faults.count, 1);
        CHECK_EQ(run.result.faults.items[0].kind, PTO_KIND_BOUNDS);
        CHECK_CONTAINS(run.result.faults.items[0].message, "scatter_test.c");
        test_run_free(&run);
    }
}
