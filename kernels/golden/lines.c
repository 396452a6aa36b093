/* Operators that work on whole lines: the elements that differ only on the call's axes. In FP64. */
#include "base/parallel.h"
#include "kernels/golden/family.h"

#include <math.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

typedef struct {
    double value, position;
} entry;

typedef struct {
    const pto_golden_call *call;
    int64_t n;
    double *x, *u, *v; /* the line, and what goes with it in the other inputs */
    double *y, *z;     /* for the outputs */
    entry *entries;    /* room for sorting: twice the line */
} line;

/* Returns the size of the terms that may cancel in the results, which scales `atol`. */
typedef double line_fn(const line *l);

static double mean_of(const line *l)
{
    double sum = 0;
    for (int64_t i = 0; i < l->n; i++)
        sum += l->x[i];
    return sum / (double)l->n;
}

static double squares_about(const line *l, double centre)
{
    double sum = 0;
    for (int64_t i = 0; i < l->n; i++)
        sum += (l->x[i] - centre) * (l->x[i] - centre);
    return sum;
}

static double largest_size(const double *values, int64_t count)
{
    double largest = 0;
    for (int64_t i = 0; i < count; i++)
        largest = fabs(values[i]) > largest ? fabs(values[i]) : largest;
    return largest;
}

/* The position of the first greatest of sign * x. NaN beats everything. */
static int64_t best(const line *l, double sign)
{
    int64_t at = 0;
    double greatest = sign * l->x[0];
    for (int64_t i = 1; i < l->n && !isnan(greatest); i++)
        if (PTO_UNLIKELY(!(sign * l->x[i] <= greatest)))
            greatest = sign * l->x[at = i];
    return at;
}

static double cumsum(const line *l)
{
    double sum = 0, size = 0;
    for (int64_t i = 0; i < l->n; i++) {
        l->y[i] = sum += l->x[i];
        size += fabs(l->x[i]);
    }
    return size;
}

static double cumprod(const line *l)
{
    bool wraps = !pto_dtype_is_float(l->call->in[0].dtype);
    double product = 1;
    for (int64_t i = 0; i < l->n; i++)
        l->y[i] = product = wraps
                                ? (int32_t)((uint32_t)(int64_t)product * (uint32_t)(int64_t)l->x[i])
                                : product * l->x[i];
    return 0;
}

static double only(const line *l, double value, double size)
{
    l->y[0] = value;
    return size;
}

static double sum(const line *l)
{
    double size = cumsum(l);
    return only(l, l->y[l->n - 1], size);
}

static double mean(const line *l)
{
    double size = sum(l);
    return only(l, l->y[0] / (double)l->n, size / (double)l->n);
}

static double prod(const line *l)
{
    cumprod(l);
    return only(l, l->y[l->n - 1], 0);
}

static double amax(const line *l)
{
    return only(l, l->x[best(l, 1)], 0);
}

static double amin(const line *l)
{
    return only(l, l->x[best(l, -1)], 0);
}

static double argmax(const line *l)
{
    return only(l, (double)best(l, 1), 0);
}

static double argmin(const line *l)
{
    return only(l, (double)best(l, -1), 0);
}

static double var(const line *l)
{
    double centre = mean_of(l), divisor = fmax((double)l->n - l->call->real[0], 0);
    return only(l, squares_about(l, centre) / divisor, centre * centre * 0x1p-20);
}

static double softmax(const line *l)
{
    double max = l->x[best(l, 1)], total = 0;
    for (int64_t i = 0; i < l->n; i++)
        total += l->y[i] = exp(l->x[i] - max);
    for (int64_t i = 0; i < l->n; i++)
        l->y[i] /= total;
    return 0x1p-16;
}

static double rms_norm(const line *l)
{
    double scale = 1 / sqrt(squares_about(l, 0) / (double)l->n + l->call->real[0]);
    for (int64_t i = 0; i < l->n; i++)
        l->y[i] = l->x[i] * scale * l->u[i];
    return 0;
}

static double layer_norm(const line *l)
{
    double centre = mean_of(l);
    double scale = 1 / sqrt(squares_about(l, centre) / (double)l->n + l->call->real[0]);
    for (int64_t i = 0; i < l->n; i++)
        l->y[i] = (l->x[i] - centre) * scale * l->u[i] + l->v[i];
    return 4 *
           (largest_size(l->x, l->n) * scale * largest_size(l->u, l->n) + largest_size(l->v, l->n));
}

static double swiglu(const line *l)
{
    for (int64_t i = 0; i < l->n / 2; i++)
        l->y[i] = l->x[i] / (1 + exp(-l->x[i])) * l->x[l->n / 2 + i];
    return 0x1p-98 * largest_size(l->x, l->n); /* what is lost where exp overflows FP32 */
}

static double rope(const line *l)
{
    int64_t half = l->n / 2;
    for (int64_t i = 0; i < l->n; i++)
        l->y[i] = l->x[i] * l->u[i] + (i < half ? -l->x[i + half] : l->x[i - half]) * l->v[i];
    return largest_size(l->x, l->n) * (largest_size(l->u, l->n) + largest_size(l->v, l->n));
}

static double dynamic_quant(const line *l)
{
    l->z[0] = isnan(l->x[best(l, 1)]) ? NAN : largest_size(l->x, l->n) / 127;
    for (int64_t i = 0; i < l->n; i++)
        l->y[i] = l->z[0] > 0 && isfinite(l->x[i]) ? rint(l->x[i] / l->z[0]) : 0;
    return 0;
}

static double interleave(const line *l)
{
    for (int64_t i = 0; i < 2 * l->n; i++)
        *(i < l->n ? &l->y[i] : &l->z[i - l->n]) = (i % 2 ? l->u : l->x)[i / 2];
    return 0;
}

static double deinterleave(const line *l)
{
    for (int64_t i = 0; i < l->n; i++)
        (i % 2 ? l->z : l->y)[i / 2] = l->x[i];
    return 0;
}

static double gathermask(const line *l)
{
    int64_t mode = l->call->integer, period = mode <= 2 ? 2 : mode <= 6 ? 4 : 1;
    for (int64_t i = mode <= 2 ? mode - 1 : (mode - 3) % 4, kept = 0; i < l->n; i += period)
        l->y[kept++] = l->x[i];
    return 0;
}

/* Whether a must go before b, which it follows so far. NaN is the largest. */
static bool overtakes(double a, double b, bool descending)
{
    double low = descending ? b : a, high = descending ? a : b;
    return low < high || (isnan(high) && !isnan(low));
}

/* Merges two sorted runs that lie side by side, as far as `kept` entries. */
static void merge(const entry *from, int64_t middle, int64_t end, int64_t kept, bool descending,
                  entry *to)
{
    int64_t left = 0, right = middle;
    for (int64_t i = 0; i < PTO_MIN(end, kept); i++) {
        bool from_right =
            left == middle ||
            (right < end && overtakes(from[right].value, from[left].value, descending));
        to[i] = from[from_right ? right : left];
        right += from_right;
        left += !from_right;
    }
}

/* Stable: values in y and positions in z, descending if the integer setting says so. */
static double sort(const line *l)
{
    int64_t n = l->n, kept = l->call->out->shape[l->call->dim];
    entry *from = l->entries, *to = from + n;
    for (int64_t i = 0; i < n; i++)
        from[i] = (entry){l->x[i], (double)i};
    for (int64_t run = 1; run < n; run *= 2) {
        for (int64_t first = 0; first < n; first += 2 * run)
            merge(from + first, PTO_MIN(run, n - first), PTO_MIN(2 * run, n - first), kept,
                  l->call->integer, to + first);
        entry *merged = to;
        to = from;
        from = merged;
    }
    for (int64_t i = 0; i < kept; i++) {
        l->y[i] = from[i].value;
        l->z[i] = from[i].position;
    }
    return 0;
}

static double argsort(const line *l)
{
    sort(l);
    memcpy(l->y, l->z, l->n * sizeof *l->y);
    return 0;
}

/* rtol is one unit in the last place of the dtype, plus ulps + sqrt(n) of FP32. */
enum { EXACT = -1 };

typedef struct {
    const char *name;
    line_fn *apply;
    double ulps;
    double integer_atol;
} function;

#define ROW(name, ...) {#name, name, __VA_ARGS__}
static const function functions[] = {
    ROW(sum, 0),
    ROW(mean, 1),
    ROW(prod, 8),
    ROW(cumsum, 0),
    ROW(cumprod, 8),
    ROW(amax, EXACT),
    ROW(amin, EXACT),
    ROW(argmax, EXACT),
    ROW(argmin, EXACT),
    ROW(sort, EXACT),
    {"topk", sort, EXACT},
    ROW(argsort, EXACT),
    ROW(var, 8),
    ROW(softmax, 16),
    ROW(rms_norm, 8),
    ROW(layer_norm, 8),
    ROW(swiglu, 8),
    ROW(rope, 2),
    ROW(dynamic_quant, 2, 1),
    ROW(interleave, EXACT),
    ROW(deinterleave, EXACT),
    ROW(gathermask, EXACT),
};

typedef struct {
    const pto_golden_request *request;
    const function *function;
    pto_golden_array across, along; /* the input's shape without, and with only, the axes */
    int64_t lines, n;
    int64_t step;     /* between the results of a line */
    int64_t *offsets; /* of a line's elements, or NULL if they are consecutive */
    _Atomic double size;
    atomic_bool out_of_memory;
} job;

static void read_line(const job *j, int64_t number, const line *l)
{
    const pto_golden_array *in = j->request->call->in;
    int64_t at[PTO_MAX_RANK] = {0};
    pto_golden_locate(&j->across, number, at);
    int64_t first = pto_golden_number(in, at);
    if (j->offsets)
        pto_golden_pick(in->dtype, in->data, first, j->offsets, j->n, l->y);
    pto_golden_doubles(in->dtype, j->offsets ? l->y : in->data, j->offsets ? 0 : first, j->n, l->x);
    /* The other inputs hold one line, or several that repeat. */
    for (int i = 1; i < PTO_GOLDEN_INPUTS && in[i].rank; i++)
        pto_golden_doubles(in[i].dtype, in[i].data, number * j->n % pto_golden_count(&in[i]), j->n,
                           i == 1 ? l->u : l->v);
}

static void write_line(const job *j, int64_t number, const line *l)
{
    const pto_golden_array *out = j->request->call->out;
    for (int i = 0; i < PTO_GOLDEN_OUTPUTS && out[i].rank; i++) {
        int64_t count = pto_golden_count(&out[i]) / j->lines, step = count > 1 ? j->step : 1;
        pto_golden_put(&j->request->out[i], out[i].dtype,
                       number / step * step * count + number % step, step, count, i ? l->z : l->y);
    }
}

static void apply_lines(void *context, int64_t begin, int64_t end)
{
    job *j = context;
    int64_t n = j->n;
    double *room = malloc(n * (5 * sizeof(double) + 2 * sizeof(entry))), largest = 0;
    if (!room) {
        j->out_of_memory = true;
        return;
    }
    line l = {j->request->call,       n, room, room + n, room + 2 * n, room + 3 * n, room + 4 * n,
              (entry *)(room + 5 * n)};
    for (int64_t number = begin; number < end; number++) {
        read_line(j, number, &l);
        double size = j->function->apply(&l);
        largest = isfinite(size) && size > largest ? size : largest;
        write_line(j, number, &l);
    }
    free(room);
    for (double seen = j->size; seen < largest;)
        if (atomic_compare_exchange_weak(&j->size, &seen, largest))
            break;
}

static pto_status find_lines(job *j)
{
    const pto_golden_call *call = j->request->call;
    j->across = j->along = call->in[0];
    bool consecutive = true, begun = false;
    for (int axis = 0; axis < call->in[0].rank; axis++) {
        bool along = call->axes & PTO_BIT(axis);
        (along ? &j->across : &j->along)->shape[axis] = 1;
        j->step = along ? 1 : j->step * call->in[0].shape[axis];
        consecutive &= along || !begun;
        begun |= along;
    }
    j->lines = pto_golden_count(&j->across);
    j->n = pto_golden_count(&j->along);
    if (consecutive)
        return PTO_OK;
    if (!(j->offsets = malloc(j->n * sizeof *j->offsets)))
        return pto_out_of_memory(j->request->error);
    for (int64_t i = 0, at[PTO_MAX_RANK] = {0}; i < j->n; i++) {
        pto_golden_locate(&j->along, i, at);
        j->offsets[i] = pto_golden_number(&call->in[0], at);
    }
    return PTO_OK;
}

static pto_status apply(const pto_golden_request *request, const function *f)
{
    const pto_golden_array *out = request->call->out;
    for (int i = 0; i < PTO_GOLDEN_OUTPUTS && out[i].rank; i++)
        PTO_TRY(pto_golden_result(&out[i], f->ulps == EXACT, &request->out[i], request->error));
    job j = {request, f, .step = 1};
    PTO_TRY(find_lines(&j));
    pto_parallel_for(request->threads, j.lines, 1 + (1 << 17) / j.n, apply_lines, &j);
    free(j.offsets);
    for (int i = 0; i < PTO_GOLDEN_OUTPUTS && out[i].rank && f->ulps != EXACT; i++) {
        bool real = pto_dtype_is_float(out[i].dtype);
        request->out[i].rtol += real ? (f->ulps + sqrt((double)j.n)) * 0x1p-23 : 0;
        request->out[i].atol += real ? j.size * 0x1p-22 : f->integer_atol;
    }
    return j.out_of_memory ? pto_out_of_memory(request->error) : PTO_OK;
}

bool pto_golden_lines(const pto_golden_request *request, pto_status *status)
{
    for (const function *f = functions; f < functions + PTO_COUNT_OF(functions); f++)
        if (!strcmp(f->name, request->name)) {
            *status = apply(request, f);
            return true;
        }
    return false;
}
