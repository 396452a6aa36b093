/* Each operator against libm or plain C, for every dtype that it accepts. */
#include "tests/support/recording.h"

#include <stdlib.h>

enum { ROWS = 5, COLS = 77, COUNT = ROWS * COLS };

static double rounded(pto_dtype dtype, double value)
{
    if (dtype == PTO_UINT32 && value < 0)
        value += 0x1p32;
    return (double)pto_decode(dtype, pto_encode(dtype, value, PTO_ROUND_RINT, false));
}

static void fill(double *values, int count, pto_dtype dtype, double low, double high, uint64_t seed)
{
    if (pto_dtypes[dtype].dtype_class == PTO_CLASS_UNSIGNED)
        low = fmax(low, 0);
    for (int i = 0; i < count; i++)
        values[i] = rounded(dtype, low + (high - low) * (double)test_random(&seed, 0, 64) / 64);
}

/* Moves a result to an output called y, runs, and compares to within `units` in the last place. */
static void check_result(pto_recording *r, const char *what, pto_var *result, test_launch *launch,
                         const double *want, int count, double units)
{
    pto_dtype dtype = result->dtype;
    pto_move(r, pto_parameter(r, "y", PTO_OUTPUT, dtype, result->rank, result->shape), result);
    launch->options.threads = 1;
    test_run run = test_clean(test_try_recording(r, launch));
    double unit = dtype == PTO_FP32   ? 0x1p-23
                  : dtype == PTO_FP16 ? 0x1p-10
                  : dtype == PTO_BF16 ? 0x1p-7
                                      : 0;
    for (int i = 0; i < count; i++) {
        double got = test_element(&run, "y", i), expected = rounded(dtype, want[i]);
        CHECK_THAT(got == expected || (isnan(got) && isnan(expected)) ||
                       fabs(got - expected) <= units * unit * fmax(fabs(expected), 0.25),
                   "%s to %s: element %d is %.9g, not %.9g", what, pto_dtype_name(dtype), i, got,
                   expected);
    }
    test_run_free(&run);
}

/* clang-format off */
#define FUNCTIONS(X) \
    X(abs, fabs(a)) X(neg, -a) X(relu, fmax(a, 0)) X(sign, (a > 0) - (a < 0)) X(reciprocal, 1 / a) \
    X(sqrt, sqrt(a)) X(rsqrt, 1 / sqrt(a)) X(cbrt, cbrt(a)) X(exp, exp(a)) X(exp2, exp2(a)) \
    X(expm1, expm1(a)) X(log, log(a)) X(log2, log2(a)) X(log10, log10(a)) X(log1p, log1p(a)) \
    X(sin, sin(a)) X(cos, cos(a)) X(tan, tan(a)) X(asin, asin(a)) X(acos, acos(a)) X(atan, atan(a)) \
    X(sinh, sinh(a)) X(cosh, cosh(a)) X(tanh, tanh(a)) X(asinh, asinh(a)) X(acosh, acosh(a)) \
    X(atanh, atanh(a)) X(erf, erf(a)) X(erfc, erfc(a)) X(sigmoid, 1 / (1 + exp(-a))) \
    X(ceil, ceil(a)) X(floor, floor(a)) X(trunc, trunc(a)) X(round, rint(a)) \
    X(lrelu, a > 0 ? a : a * 0.01) X(isnan, isnan(a) != 0) X(isfinite, isfinite(a) != 0) \
    X(signbit, signbit(a) != 0) X(logical_not, a == 0) X(clone, a) \
    X(add, a + b) X(sub, a - b) X(mul, a * b) X(div, a / b) X(floor_div, floor(a / b)) \
    X(ceil_div, ceil(a / b)) X(fmod, fmod(a, b)) X(remainder, a - b * floor(a / b)) X(pow, pow(a, b)) \
    X(maximum, fmax(a, b)) X(minimum, fmin(a, b)) X(hypot, hypot(a, b)) X(atan2, atan2(a, b)) \
    X(copysign, copysign(a, b)) X(gcd, euclid(fabs(a), b)) X(expand_exp_dif, exp(a - b)) \
    X(bitwise_and, (int)a & (int)b) X(bitwise_or, (int)a | (int)b) X(bitwise_xor, (int)a ^ (int)b) \
    X(bitwise_left_shift, a * exp2(b)) X(bitwise_right_shift, floor(a / exp2(b))) \
    X(eq, a == b) X(ne, a != b) X(lt, a < b) X(le, a <= b) X(gt, a > b) X(ge, a >= b) X(greater, a > b) \
    X(logical_and, a != 0 && b != 0) X(logical_or, a != 0 || b != 0)

static double euclid(double a, double b) { return b == 0 ? a : euclid(b, fmod(a, b)); }

#define DEFINE(name, formula) static double want_##name(double a, double b) { (void)b; return formula; }
FUNCTIONS(DEFINE)
#define ROW(name, formula) {#name, want_##name},
static const struct { const char *name; double (*want)(double a, double b); } functions[] = {FUNCTIONS(ROW)};
/* clang-format on */

typedef enum { ALONE, WITH_TENSOR, WITH_ROW, WITH_COLUMN, WITH_NUMBER, AFTER_NUMBER } pairing;

static void check_function(const char *name, double (*function)(double, double), pto_dtype dtype,
                           pairing with)
{
    double a[COUNT], b[COUNT], want[COUNT];
    fill(a, COUNT, dtype, with == AFTER_NUMBER ? 1 : -4, 4, 1);
    fill(b, COUNT, dtype, 1, 3, 2);
    if (with == ALONE && pto_dtype_is_float(dtype))
        memcpy(a, (double[]){-0.0, INFINITY, strncmp(name, "is", 2) ? 1 : NAN}, 3 * sizeof *a);
    pto_recording *r = pto_record_begin(name);
    pto_var *x = PTO_PARAMETER(r, "a", PTO_INPUT, dtype, ROWS, COLS);
    pto_var *other = PTO_PARAMETER(r, "b", PTO_INPUT, dtype, with == WITH_ROW ? 1 : ROWS,
                                   with == WITH_COLUMN ? 1 : COLS);
    int number = dtype == PTO_BOOL ? 1 : 3;
    for (int i = 0; i < COUNT; i++)
        want[i] = with == AFTER_NUMBER ? function(number, a[i])
                                       : function(a[i], with == WITH_NUMBER   ? number
                                                        : with == WITH_ROW    ? b[i % COLS]
                                                        : with == WITH_COLUMN ? b[i / COLS]
                                                                              : b[i]);
    pto_var *y = with == ALONE          ? PTO_DO(r, name, x)
                 : with == WITH_NUMBER  ? PTO_DO(r, name, x, number)
                 : with == AFTER_NUMBER ? PTO_DO(r, name, number, x)
                                        : PTO_DO(r, name, x, other);
    check_result(r, name, y, &(test_launch){.values = {a, b}}, want, COUNT, 5);
}

TEST(operators, elementwise_ones_match_libm_in_every_dtype)
{
    for (size_t i = 0; i < PTO_COUNT_OF(functions); i++) {
        const pto_operator_param *params = pto_operator_find(functions[i].name)->params;
        pairing first = params[1].kinds & PTO_BIT(PTO_VALUE_TENSOR) ? WITH_TENSOR : ALONE;
        pairing last = !first                                     ? ALONE
                       : params[0].kinds & PTO_BIT(PTO_VALUE_INT) ? AFTER_NUMBER
                                                                  : WITH_COLUMN;
        for (pto_dtype dtype = 0; dtype <= PTO_BOOL; dtype++)
            for (pairing with = first; with <= last; with++)
                if (!params[0].dtypes || params[0].dtypes & PTO_BIT(dtype))
                    check_function(functions[i].name, functions[i].want, dtype, with);
    }
}

TEST(operators, integers_of_32_bits_compare_exactly)
{
    const double signed_pairs[2][4] = {{-0x1p31, 0x1p31 - 1, 0x1p30 + 1, -7},
                                       {0x1p31 - 1, -0x1p31, 0x1p30 + 2, -7}};
    const double unsigned_pairs[2][4] = {{1, 0x1p31, 0x1p32 - 2, 7}, {0x1p31, 1, 0x1p32 - 1, 7}};
    for (int i = 0; i < 2; i++) {
        pto_recording *r = pto_record_begin("lt");
        pto_var *a = PTO_PARAMETER(r, "a", PTO_INPUT, i ? PTO_UINT32 : PTO_INT32, 4);
        pto_var *b = PTO_PARAMETER(r, "b", PTO_INPUT, a->dtype, 4);
        const double(*pairs)[4] = i ? unsigned_pairs : signed_pairs;
        check_result(r, "lt", PTO_DO(r, "lt", a, b), &(test_launch){.values = {pairs[0], pairs[1]}},
                     (double[]){1, 0, 1, 0}, 4, 0);
    }
}

/* Records `call` on one input x with these values and shape, and compares the result exactly. */
#define CHECK_CALL(dtype, shape, given, call, ...)                                                \
    do {                                                                                          \
        pto_recording *r = pto_record_begin("case");                                              \
        pto_var *x = pto_parameter_of(r, "x", PTO_INPUT, dtype, shape);                           \
        const double want[] = {__VA_ARGS__};                                                      \
        (void)x;                                                                                  \
        check_result(r, #call, call, &(test_launch){.values = {given}}, want, PTO_COUNT_OF(want), \
                     0);                                                                          \
    } while (0)

static const double halves[] = {-2.5, -1.5, 0.5, 1.75, 300, -300}, counting[] = {1, 2, 3, 4, 5, 6};

TEST(operators, casts_follow_their_mode)
{
#define CAST(...) PTO_FP32, PTO_LIST(6), halves, PTO_DO(r, "cast", x, __VA_ARGS__)
#define CHECK_CASE(...) CHECK_CALL(__VA_ARGS__)
    CHECK_CASE(CAST(PTO_INT32), -2, -1, 0, 1, 300, -300);
    CHECK_CASE(CAST(PTO_INT64, "CAST_RINT"), -2, -2, 0, 2, 300, -300);
    CHECK_CASE(CAST(PTO_INT16, "CAST_ROUND"), -3, -2, 1, 2, 300, -300);
    CHECK_CASE(CAST(PTO_FP32, "CAST_FLOOR"), -3, -2, 0, 1, 300, -300);
    CHECK_CASE(CAST(PTO_INT8, "CAST_CEIL"), -2, -1, 1, 2, 44, -44);
    CHECK_CASE(CAST(PTO_INT8, "CAST_ODD", "ON"), -2, -1, 0, 1, 127, -128);
    CHECK_CASE(CAST(PTO_INT4, "CAST_RINT", "ON"), -2, -2, 0, 2, 7, -8);
    CHECK_CASE(CAST(PTO_FP8_E4M3), -2.5, -1.5, 0.5, 1.75, 288, -288);
    CHECK_CASE(CAST(PTO_BOOL), 1, 1, 1, 1, 1, 1);
}

TEST(operators, small_cases_give_known_answers)
{
    pto_value wide = PTO_LIST(2, 3), flat = PTO_LIST(6);
    CHECK_CALL(PTO_INT8, wide, counting, PTO_DO(r, "triu", x, 1), 0, 2, 3, 0, 0, 6);
    CHECK_CALL(PTO_BF16, wide, counting, PTO_DO(r, "tril", x), 1, 0, 0, 4, 5, 0);
    CHECK_CALL(PTO_INT32, wide, counting, PTO_DO(r, "tril", x, INT64_MAX), 1, 2, 3, 4, 5, 6);
    CHECK_CALL(PTO_FP32, flat, counting, PTO_DO(r, "arange", 7, -2, -4), 7, 3, -1);
    CHECK_CALL(PTO_FP32, flat, counting, PTO_DO(r, "arange", 1, 2, 0.25), 1, 1.25, 1.5, 1.75);
    CHECK_CALL(PTO_FP32, flat, counting, PTO_DO(r, "ones", 1, 2, PTO_KEY("dtype", PTO_INT64)), 1,
               1);
    CHECK_CALL(PTO_INT8, flat, counting, PTO_DO(r, "clip", x, 3, 1000), 3, 3, 3, 4, 5, 6);
    CHECK_CALL(PTO_FP32, flat, halves, PTO_DO(r, "round", x, 1), -2.5, -1.5, 0.5, 1.8, 300, -300);
    CHECK_CALL(PTO_INT16, flat, counting, PTO_DO(r, "bitwise_not", x), -2, -3, -4, -5, -6, -7);
    CHECK_CALL(PTO_INT32, flat, counting, PTO_DO(r, "pow", x, -1.0), 1, 0.5, 1 / 3.0, 0.25, 0.2,
               1 / 6.0);
    CHECK_CALL(PTO_INT16, wide, counting, PTO_DO(r, "prod", x, 1), 6, 120);
    CHECK_CALL(PTO_BF16, wide, counting, PTO_DO(r, "amin", x, 0), 1, 2, 3);
    CHECK_CALL(PTO_FP16, wide, counting, PTO_DO(r, "mean", x), 3.5);
    CHECK_CALL(PTO_FP32, wide, counting, PTO_DO(r, "var", x), 3.5);
    CHECK_CALL(PTO_FP32, wide, counting, PTO_DO(r, "var", x, PTO_LIST(0), 0), 2.25, 2.25, 2.25);
    CHECK_CALL(PTO_FP32, wide, counting, PTO_DO(r, "var", x, 0, 5), INFINITY, INFINITY, INFINITY);
    CHECK_CALL(PTO_INT8, flat, counting, PTO_DO(r, "where", PTO_DO(r, "gt", x, 3.5), -1, x), 1, 2,
               3, -1, -1, -1);
    CHECK_CALL(PTO_INT16, PTO_LIST(2), counting, PTO_DO(r, "pack", x), 1, 0, 2, 0);
    CHECK_CALL(PTO_UINT8, flat, counting, PTO_DO(r, "unpack", x, PTO_INT16), 513, 1027, 1541);
    CHECK_CALL(PTO_INT64, PTO_LIST(2, 1), counting, PTO_DO(r, "expand_clone", x, wide), 1, 1, 1, 2,
               2, 2);
    CHECK_CALL(PTO_FP32, PTO_LIST(1, 3, 2), halves,
               PTO_DO(r, "prelu", x, PTO_DO(r, "arange", 2.0, 5.0)), -5, -3, 0.5, 1.75, 300, -1200);
    CHECK_CALL(PTO_FP32, wide, halves,
               PTO_DO(r, "quantize", x, PTO_DO(r, "arange", 1.0, 3.0), PTO_INT8, -1), -2, -2, 0, 4,
               127, -128);
    CHECK_CALL(PTO_INT8, wide, counting,
               PTO_DO(r, "dequantize", x, PTO_DO(r, "arange", 1.0, 4.0), PTO_FP32, -2,
                      PTO_DO(r, "ones", 3)),
               0, 2, 6, 3, 8, 15);
}

TEST(operators, softmax_suits_any_axis_and_rows_longer_than_ub)
{
    const int64_t shapes[][3] = {{3, 70000, 1}, {1, 300, 200}, {40, 7, 3}, {2, 1, 9}, {500, 33, 1}};
    for (size_t s = 0; s < PTO_COUNT_OF(shapes); s++) {
        int length = (int)shapes[s][1], inner = (int)shapes[s][2],
            count = (int)shapes[s][0] * length * inner;
        double *x = malloc(2 * (size_t)count * sizeof *x), *want = x + count;
        fill(x, count, PTO_FP32, 90, 100, s);
        for (int line = 0; line < count / length; line++) {
            int first = line / inner * length * inner + line % inner;
            double total = 0;
            for (int i = 0; i < length; i++)
                total += exp(x[first + i * inner]);
            for (int i = 0; i < length; i++)
                want[first + i * inner] = exp(x[first + i * inner]) / total * length;
        }
        pto_recording *r = pto_record_begin("softmax");
        pto_var *input =
            pto_parameter_of(r, "x", PTO_INPUT, PTO_FP32, pto_int_list(r, shapes[s], 3));
        check_result(r, "softmax", PTO_DO(r, "mul", PTO_DO(r, "softmax", input, 1), length),
                     &(test_launch){.values = {x}}, want, count, 16);
        free(x);
    }
}

static void check_matmul(uint64_t random)
{
    enum { MOST = 2 * 70 * 70 };
    static const pto_dtype dtypes[] = {PTO_FP16, PTO_BF16, PTO_FP32, PTO_INT8};
    static double a[MOST], b[MOST], bias[MOST], scales[MOST], want[MOST];
    int64_t m = test_random(&random, 1, 70), n = test_random(&random, 1, 70),
            k = test_random(&random, 1, 70);
    uint32_t bits = (uint32_t)test_random(&random, 0, 1023);
    bool a_trans = bits & 1, b_trans = bits & 2, shares_b = bits & 4, has_bias = bits & 8,
         relu = bits & 16, has_scale = bits & 32, has_scales = !has_scale && bits & 64;
    pto_dtype dtype = dtypes[bits >> 8], sums = dtype == PTO_INT8 ? PTO_INT32 : PTO_FP32;
    fill(a, MOST, PTO_INT8, -4, 4, random);
    fill(b, MOST, PTO_INT8, -4, 4, random + 1);
    fill(bias, MOST, PTO_INT8, -9, 9, random + 2);
    for (int j = 0; j < n; j++)
        scales[j] = (127 - j % 3) << 23;
    for (int64_t e = 0; e < 2 * m * n; e++) {
        int64_t batch = e / (m * n), i = e / n % m, j = e % n;
        double sum = has_bias ? bias[batch * n + j] : 0;
        for (int64_t p = 0; p < k; p++)
            sum += a[batch * m * k + (a_trans ? p * m + i : i * k + p)] *
                   b[(shares_b ? 0 : batch * k * n) + (b_trans ? j * k + p : p * n + j)];
        want[e] = (relu ? fmax(sum, 0) : sum) * (has_scale    ? 0.25
                                                 : has_scales ? exp2(-(double)(j % 3))
                                                              : 1);
    }
    pto_recording *r = pto_record_begin("matmul");
    pto_var *left = PTO_PARAMETER(r, "a", PTO_INPUT, dtype, 2, a_trans ? k : m, a_trans ? m : k);
    pto_var *right =
        PTO_PARAMETER(r, "b", PTO_INPUT, dtype, 2 - shares_b, b_trans ? n : k, b_trans ? k : n);
    pto_var *added = PTO_PARAMETER(r, "bias", PTO_INPUT, dtype == PTO_INT8 ? sums : dtype, 2, 1, n);
    pto_var *factors = PTO_PARAMETER(r, "scales", PTO_INPUT, PTO_UINT64, 1, n);
    if (bits & 128)
        pto_record_tiling(
            r, &(pto_tiling){
                   .cube_m = {m, 512}, .cube_k = {16, 48}, .cube_n = {32, 32}, .split_k = true});
    const pto_value args[] = {
        PTO_VALUE(left),
        PTO_VALUE(right),
        PTO_VALUE(has_scale || has_scales ? PTO_FP16 : sums),
        PTO_VALUE(PTO_KEY("a_trans", a_trans)),
        PTO_VALUE(PTO_KEY("b_trans", b_trans)),
        PTO_VALUE(PTO_KEY("bias_tensor", has_bias ? added : (pto_var *)NULL)),
        PTO_VALUE(PTO_KEY("relu_type", relu ? "RELU" : "NO_RELU")),
        PTO_VALUE(PTO_KEY("scale", has_scale ? 0.25 : 0.0)),
        PTO_VALUE(PTO_KEY("scale_tensor", has_scales ? factors : (pto_var *)NULL))};
    pto_value c = pto_operator_apply(r, pto_operator_find("matmul"), args, PTO_COUNT_OF(args));
    check_result(r, "matmul", c.tensor, &(test_launch){.values = {a, b, bias, scales}}, want,
                 (int)(2 * m * n), 0);
}

TEST(operators, matmul_takes_batches_transposes_bias_relu_and_scales)
{
    for (uint64_t seed = 0; seed < 120; seed++)
        check_matmul(seed * 1000);
}

TEST(operators, matmul_can_round_its_operands_to_tf32)
{
    const double x[] = {1 + 0x1p-11, -1 - 0x3p-11, 1 + 0x1p-12, NAN}, one = 1;
    for (int away = 0; away < 2; away++) {
        pto_recording *r = pto_record_begin("tf32");
        pto_var *a = PTO_PARAMETER(r, "a", PTO_INPUT, PTO_FP32, 4, 1);
        pto_var *y = PTO_DO(r, "matmul", a, PTO_PARAMETER(r, "b", PTO_INPUT, PTO_FP32, 1, 1),
                            PTO_FP32, PTO_KEY("trans_mode", away ? "CAST_ROUND" : "CAST_RINT"));
        check_result(r, "matmul", y, &(test_launch){.values = {x, &one}},
                     (double[]){1 + away * 0x1p-10, -1 - 0x1p-9, 1, NAN}, 4, 0);
    }
}

TEST(operators, conv_takes_strides_padding_dilation_and_groups)
{
    enum { C = 4, H = 9, W = 12, FILTERS = 6, TAPS_H = 3, TAPS_W = 2, OUT_H = 5, OUT_W = 4 };
    double x[2 * C * H * W], w[FILTERS * C / 2 * TAPS_H * TAPS_W],
        want[2 * FILTERS * OUT_H * OUT_W];
    fill(x, PTO_COUNT_OF(x), PTO_INT8, -4, 4, 1);
    fill(w, PTO_COUNT_OF(w), PTO_INT8, -4, 4, 2);
    for (int i = 0; i < (int)PTO_COUNT_OF(want); i++) {
        int plane = i / (OUT_H * OUT_W), filter = plane % FILTERS, depth = C / 2 * TAPS_H * TAPS_W;
        want[i] = counting[filter];
        for (int k = 0; k < depth; k++) {
            int channel = plane / FILTERS * C + filter / 3 * 2 + k / (TAPS_H * TAPS_W);
            int row = i / OUT_W % OUT_H * 2 + k / TAPS_W % TAPS_H - 1,
                col = i % OUT_W * 3 + k % TAPS_W * 4;
            if (row >= 0 && row < H && col < W)
                want[i] += x[(channel * H + row) * W + col] * w[filter * depth + k];
        }
    }
    pto_recording *r = pto_record_begin("conv");
    pto_var *input = PTO_PARAMETER(r, "x", PTO_INPUT, PTO_FP16, 2, C, H, W);
    pto_var *weight = PTO_PARAMETER(r, "w", PTO_INPUT, PTO_FP16, FILTERS, C / 2, TAPS_H, TAPS_W);
    pto_var *y = PTO_DO(r, "conv", input, weight, PTO_FP16, PTO_LIST(2, 3), PTO_LIST(1, 1, 0, 3),
                        PTO_LIST(1, 4), PTO_KEY("groups", 2),
                        PTO_KEY("bias_tensor", PTO_DO(r, "arange", 1.0, 7.0)));
    check_result(r, "conv", y, &(test_launch){.values = {x, w}}, want, PTO_COUNT_OF(want), 0);
}

/* Each run of 32 along K has its own size, and values that FP4 can hold once they are scaled. */
TEST(operators, microscaled_operands_multiply_as_the_originals_do)
{
    enum { M = 6, K = 100, N = 4 };
    double a[M * K], b[K * N], want[M * N] = {0};
    fill(a, M * K, PTO_INT8, -4, 4, 1);
    fill(b, K * N, PTO_INT8, -4, 4, 2);
    for (int i = 0; i < M * K; i++)
        a[i] = ldexp(a[i], 20 + i % K / 32 - i / K);
    for (int i = 0; i < K * N; i++)
        b[i] = ldexp(b[i], i % N - i / N / 32 % 2 * 3);
    for (int i = 0; i < M * N * K; i++)
        want[i / K] += a[i / K / N * K + i % K] * b[i % K * N + i / K % N];
    pto_recording *r = pto_record_begin("mx");
    pto_value left = PTO_APPLY(r, "quant_mx", PTO_PARAMETER(r, "a", PTO_INPUT, PTO_BF16, M, K));
    pto_value right = PTO_APPLY(r, "quant_mx", PTO_PARAMETER(r, "b", PTO_INPUT, PTO_FP32, K, N),
                                PTO_FP4_E2M1, "ROUND_UP", -2);
    pto_var *c =
        PTO_DO(r, "scaled_mm", pto_result_tensor(r, left, 0), pto_result_tensor(r, right, 0),
               PTO_FP32, pto_result_tensor(r, left, 1), pto_result_tensor(r, right, 1));
    check_result(r, "scaled_mm", c, &(test_launch){.values = {a, b}}, want, M * N, 0);
}

TEST(operators, microscales_come_from_the_largest_magnitude)
{
#define SCALES(...) \
    PTO_FP32, PTO_LIST(6), halves, pto_result_tensor(r, PTO_APPLY(r, "quant_mx", x, __VA_ARGS__), 1)
    CHECK_CASE(SCALES(PTO_FP8_E4M3), 1, 0x1p-127);
    CHECK_CASE(SCALES(PTO_FP4_E2M1, "ROUND_UP"), 64, 0x1p-127);
}

#define CHECK_REFUSED(call, part)                                       \
    do {                                                                \
        pto_recording *r = pto_record_begin("refused");                 \
        pto_var *x = PTO_PARAMETER(r, "x", PTO_INPUT, PTO_INT32, 4, 6); \
        pto_var *h = PTO_PARAMETER(r, "h", PTO_INOUT, PTO_FP16, 4, 6);  \
        (void)x, (void)h, call;                                         \
        test_run run = test_try_recording(r, NULL);                     \
        CHECK_EQ(run.status, PTO_BAD_INPUT);                            \
        CHECK_CONTAINS(run.error.message, "operators_test.c:");         \
        CHECK_CONTAINS(run.error.message, part);                        \
    } while (0)

TEST(operators, mistakes_are_refused_with_their_position)
{
    CHECK_REFUSED(PTO_DO(r, "frobnicate", x), "no operator frobnicate");
    CHECK_REFUSED(PTO_DO(r, "add", x, h), "add: the operands have dtypes int32 and fp16");
    CHECK_REFUSED(PTO_DO(r, "add", x, 0.5), "the float 0.5");
    CHECK_REFUSED(PTO_DO(r, "add", x, PTO_DO(r, "arange", 5)), "do not broadcast");
    CHECK_REFUSED(PTO_DO(r, "exp", x), "input has dtype int32");
    CHECK_REFUSED(PTO_DO(r, "sum", x), "dim is missing");
    CHECK_REFUSED(PTO_DO(r, "sum", x, 2), "axis 2 is out of range");
    CHECK_REFUSED(PTO_DO(r, "sum", x, 0, PTO_KEY("keepdims", true)), "no parameter keepdims");
    CHECK_REFUSED(PTO_DO(r, "cast", h, PTO_HF4), "hf4 has no published encoding");
    CHECK_REFUSED(PTO_DO(r, "cast", h, PTO_INT8, "CAST_UP"), "CAST_RINT");
    CHECK_REFUSED(PTO_DO(r, "reshape", x, PTO_LIST(5, -1)), "24 elements");
    CHECK_REFUSED(PTO_DO(r, "view", x, PTO_LIST(4), PTO_LIST(0)), "has 1 entries");
    CHECK_REFUSED(PTO_DO(r, "assemble", x, PTO_LIST(0, 0), h), "the destination is fp16");
    CHECK_REFUSED(PTO_DO(r, "assemble", x, PTO_LIST(0, 0), x), "declared as an input");
    CHECK_REFUSED(PTO_DO(r, "getitem", x, PTO_LIST(0, 0, 0)), "too many");
    CHECK_REFUSED(PTO_DO(r, "getitem", x, -5), "index -5 is outside");
    CHECK_REFUSED(PTO_DO(r, "matmul", h, h, PTO_FP16), "K extents");
    CHECK_REFUSED(PTO_DO(r, "arange", 3, 1), "not 1 to");
    CHECK_REFUSED(PTO_DO(r, "full", PTO_LIST(2), -1, PTO_UINT8), "no negative values");
    CHECK_REFUSED(PTO_DO(r, "var", h, PTO_LIST(1, -1)), "named twice");
}
