/* Operators whose every result comes from one element of each operand, in FP64 or 64-bit integers.
 * Operands have the result's rank, and their axes of extent 1 broadcast. */
#include "base/parallel.h"
#include "kernels/golden/family.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { EXACT = -1, OPERANDS = 3, STRIP = PTO_GOLDEN_STRIP };

static double real_remainder(double a, double b)
{
    double rest = fmod(a, b);
    return rest != 0 && (rest < 0) != (b < 0) ? rest + b : rest;
}

/* Infinities are as in Python. */
static double floor_quotient(double a, double b)
{
    if (isinf(b) && isfinite(a))
        return a != 0 && (a < 0) != (b < 0) ? -1 : 0;
    return isinf(a) && b != 0 ? NAN : floor(a / b);
}

static double as_half(double value)
{
    pto_golden_round(PTO_FP16, PTO_ROUND_RINT, &value, 1);
    return value;
}

static double gelu_by_tanh(double a)
{
    return a * (1 + tanh(sqrt(M_2_PI) * (a + 0.044715 * a * a * a))) / 2;
}

static int64_t integer_remainder(int64_t a, int64_t b)
{
    return (a % b + b) % b;
}

static uint64_t integer_power(int64_t base, int64_t exponent)
{
    if (exponent < 0 && llabs(base) != 1)
        return 0;
    uint64_t power = 1, square = (uint64_t)base;
    for (exponent = llabs(exponent); exponent; exponent /= 2, square *= square)
        power *= exponent % 2 ? square : 1;
    return power;
}

static int64_t common_divisor(int64_t a, int64_t b)
{
    return b ? common_divisor(b, a % b) : llabs(a);
}

typedef pto_golden_strip strip;

/* Leaves its results in the first operand's strip. */
typedef void strip_fn(strip *x, int64_t count, const pto_golden_call *call);

#define UNUSED __attribute__((unused))
#define REAL(name, value, ...)                                                         \
    static void real_of_##name(strip *x, int64_t count, const pto_golden_call *call)   \
    {                                                                                  \
        UNUSED double s = call->real[0], t = call->real[1], n = (double)call->integer; \
        UNUSED pto_dtype dtype = call->in[0].dtype;                                    \
        for (int64_t i = 0; i < count; i++) {                                          \
            UNUSED double a = x[0].real[i], b = x[1].real[i], c = x[2].real[i];        \
            x[0].real[i] = (value);                                                    \
        }                                                                              \
    }
#define INTEGER(name, value)                                                                   \
    static void integer_of_##name(strip *x, int64_t count, UNUSED const pto_golden_call *call) \
    {                                                                                          \
        for (int64_t i = 0; i < count; i++) {                                                  \
            UNUSED int64_t a = x[0].integer[i], b = x[1].integer[i];                           \
            x[0].integer[i] = (int64_t)(value);                                                \
        }                                                                                      \
    }
#include "kernels/golden/elementwise.def"
#undef REAL
#undef INTEGER

typedef struct {
    const char *name;
    strip_fn *apply;
    bool integer;
    double ulps, atol_32, atol_16;
} function;

static const function functions[] = {
#define REAL(name, value, ...) {#name, real_of_##name, false, __VA_ARGS__},
#define INTEGER(name, value) {#name, integer_of_##name, true, EXACT, 0},
#include "kernels/golden/elementwise.def"
};

typedef struct {
    const pto_golden_request *request;
    const function *function;
    pto_round round;
    int64_t run; /* elements over which each operand either advances or stands still */
} job;

static void load(const job *j, const pto_golden_array *in, int64_t first, int64_t count, strip *to)
{
    const pto_golden_array *y = &j->request->call->out[0];
    int64_t at[PTO_MAX_RANK] = {0};
    pto_golden_locate(y, first, at);
    bool repeats = in->shape[y->rank - 1] < y->shape[y->rank - 1];
    int64_t number = pto_golden_number(in, at), distinct = repeats ? 1 : count;
    if (j->function->integer)
        pto_golden_integers(in->dtype, in->data, number, distinct, to->integer);
    else
        pto_golden_doubles(in->dtype, in->data, number, distinct, to->real);
    for (int64_t i = distinct; i < count; i++)
        to->integer[i] = to->integer[0];
}

static void apply_range(void *context, int64_t begin, int64_t end)
{
    const job *j = context;
    const pto_golden_call *call = j->request->call;
    pto_dtype dtype = call->out[0].dtype;
    strip x[OPERANDS] = {0};
    for (int64_t first = begin, count; first < end; first += count) {
        count = PTO_MIN(PTO_MIN(STRIP, end - first), j->run - first % j->run);
        for (int i = 0; i < OPERANDS && call->in[i].rank; i++)
            load(j, &call->in[i], first, count, &x[i]);
        j->function->apply(x, count, call);
        if (j->function->integer) {
            pto_golden_put_integers(j->request->out, dtype, first, count, x[0].integer);
            continue;
        }
        if (j->function->ulps == EXACT || !pto_dtype_is_float(dtype))
            pto_golden_round(dtype, j->round, x[0].real, count);
        pto_golden_put(j->request->out, dtype, first, 1, count, x[0].real);
    }
}

typedef struct {
    const pto_golden_array *x;
    const pto_expected *table;
    void *results;
} lookup;

static void look_up_range(void *context, int64_t begin, int64_t end)
{
    const lookup *l = context;
    pto_dtype code = pto_dtype_bits(l->x->dtype) == 8 ? PTO_UINT8 : PTO_UINT16;
    int64_t codes[STRIP];
    for (int64_t first = begin; first < end; first += STRIP) {
        int64_t count = PTO_MIN(STRIP, end - first);
        pto_golden_integers(code, l->x->data, first, count, codes);
        pto_golden_pick(l->table->dtype, l->table->data, 0, codes, count,
                        (char *)l->results + pto_dtype_bytes(l->table->dtype, first));
    }
}

/* A lone operand of 8 or 16 bits has few values, so the function is worked out once for each. */
static pto_status apply_by_table(job j)
{
    const pto_golden_request *whole = j.request;
    pto_golden_call call = *whole->call;
    int bits = pto_dtype_bits(call.in->dtype);
    pto_expected table = {0};
    pto_golden_request request = {.call = &call, .out = &table};
    j.request = &request;
    j.run = INT64_C(1) << bits;
    uint16_t *codes = malloc(j.run * sizeof *codes);
    call.in[0] = (pto_golden_array){codes, call.in->dtype, 1, {j.run}};
    call.out[0] = (pto_golden_array){NULL, call.out->dtype, 1, {j.run}};
    pto_status status = codes ? pto_golden_result(call.out, true, &table, whole->error)
                              : pto_out_of_memory(whole->error);
    if (codes && status == PTO_OK) {
        for (int64_t i = 0; i < j.run; i++)
            if (bits == 8)
                ((uint8_t *)codes)[i] = (uint8_t)i;
            else
                codes[i] = (uint16_t)i;
        apply_range(&j, 0, j.run);
        pto_parallel_for(whole->threads, pto_golden_count(whole->call->out), 256 * STRIP,
                         look_up_range, &(lookup){whole->call->in, &table, whole->out->data});
    }
    free(codes);
    free(table.data);
    return status;
}

static pto_status apply(const pto_golden_request *request, const function *f)
{
    const pto_golden_call *call = request->call;
    const pto_golden_array *y = &call->out[0];
    job j = {request, f, PTO_ROUND_RINT, pto_golden_count(y)};
    if (f->apply == real_of_cast)
        j.round = (pto_round)call->integer;
    for (int i = 0; i < OPERANDS && call->in[i].rank; i++)
        if (pto_golden_count(&call->in[i]) != pto_golden_count(y))
            j.run = y->shape[y->rank - 1];
    PTO_TRY(pto_golden_result(y, f->ulps == EXACT, request->out, request->error));
    if (f->ulps != EXACT && pto_dtype_is_float(y->dtype)) {
        request->out->rtol += f->ulps * pto_golden_epsilon(PTO_FP32);
        request->out->atol += y->dtype == PTO_FP32 ? f->atol_32 : f->atol_16;
    }
    int bits = pto_dtype_bits(call->in->dtype);
    if (!call->in[1].rank && (bits == 8 || bits == 16) && pto_golden_count(y) > 2 << bits)
        return apply_by_table(j);
    pto_parallel_for(request->threads, pto_golden_count(y), 64 * STRIP, apply_range, &j);
    return PTO_OK;
}

bool pto_golden_elementwise(const pto_golden_request *request, pto_status *status)
{
    bool integers = !pto_dtype_is_float(request->call->in[0].dtype) &&
                    !pto_dtype_is_float(request->call->out[0].dtype);
    const function *found = NULL;
    for (const function *f = functions; f < functions + PTO_COUNT_OF(functions); f++)
        if (!strcmp(f->name, request->name) && (integers || !f->integer))
            found = f;
    if (found)
        *status = apply(request, found);
    return found;
}
