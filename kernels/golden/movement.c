/* Operators that pick, place or create elements. All but arange are exact. */
#include "base/parallel.h"
#include "kernels/golden/family.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

/* Turns a result's coordinates into those of its source, and returns that input; or returns NULL
 * and sets `value`. */
typedef const pto_golden_array *pick_fn(const pto_golden_call *c, int64_t *at, double *value);
/* Turns an update's coordinates into those of the result that it changes. */
typedef void place_fn(const pto_golden_call *c, int64_t *at);

static int64_t index_at(const pto_golden_call *c, int64_t number)
{
    int64_t index;
    pto_golden_integers(c->in[1].dtype, c->in[1].data, number, 1, &index);
    return index;
}

#define PICK(name)                                                           \
    static const pto_golden_array *name(const pto_golden_call *c,            \
                                        __attribute__((unused)) int64_t *at, \
                                        __attribute__((unused)) double *value)

PICK(same)
{
    return c->in;
}

PICK(full)
{
    *value = c->real[0];
    return NULL;
}

PICK(arange)
{
    *value = c->real[0] + (double)at[0] * c->real[1];
    return NULL;
}

PICK(one_hot)
{
    int64_t label;
    pto_golden_integers(c->in->dtype, c->in->data, pto_golden_number(c->in, at), 1, &label);
    *value = label == at[c->in->rank];
    return NULL;
}

PICK(triu)
{
    return at[c->in->rank - 1] - at[c->in->rank - 2] >= c->integer ? c->in : NULL;
}

PICK(tril)
{
    return at[c->in->rank - 1] - at[c->in->rank - 2] <= c->integer ? c->in : NULL;
}

PICK(permute)
{
    int64_t to[PTO_MAX_RANK];
    memcpy(to, at, sizeof to);
    for (int axis = 0; axis < c->in->rank; axis++)
        at[c->order[axis]] = to[axis];
    return c->in;
}

PICK(slice)
{
    for (int axis = 0; axis < c->in->rank; axis++)
        at[axis] += c->offset[axis];
    return c->in;
}

PICK(pad)
{
    *value = c->real[0];
    for (int axis = 0; axis < c->in->rank; axis++)
        if (at[axis] >= c->in->shape[axis])
            return NULL;
    return c->in;
}

PICK(concat)
{
    if (at[c->dim] < c->in->shape[c->dim])
        return c->in;
    at[c->dim] -= c->in->shape[c->dim];
    return &c->in[1];
}

PICK(gather)
{
    at[c->dim] = index_at(c, pto_golden_number(&c->in[1], at));
    return c->in;
}

PICK(index_select)
{
    at[c->dim] = index_at(c, at[c->dim]);
    return c->in;
}

static void scatter(const pto_golden_call *c, int64_t *at)
{
    gather(c, at, NULL);
}

static void by_slices(const pto_golden_call *c, int64_t *at)
{
    index_select(c, at, NULL);
}

typedef struct {
    const char *name;
    pick_fn *pick;
    bool indexed;    /* the second input holds positions on the axis `dim` */
    place_fn *place; /* of the third input's elements, in row-major order */
} function;

static const function functions[] = {
    {"copy", same},
    {"expand", same},
    {"full", full},
    {"arange", arange},
    {"one_hot", one_hot},
    {"triu", triu},
    {"tril", tril},
    {"transpose", permute},
    {"permute", permute},
    {"slice", slice},
    {"pad", pad},
    {"concat", concat},
    {"gather", gather, true},
    {"index_select", index_select, true},
    {"scatter", same, true, scatter},
    {"index_add", same, true, by_slices},
    {"index_put", same, true, by_slices},
    {"scatter_update", same, true, by_slices},
};

typedef struct {
    const pto_golden_request *request;
    const function *function;
} job;

static void put_real(const pto_golden_request *request, int64_t number, double value)
{
    pto_dtype dtype = request->call->out->dtype;
    pto_golden_round(dtype, pto_dtype_is_float(dtype) ? PTO_ROUND_RINT : PTO_ROUND_TRUNC, &value,
                     1);
    pto_golden_put(request->out, dtype, number, 1, 1, &value);
}

/* result[number] = result[number] (update) from[source] */
static void update(const pto_golden_request *request, int64_t number, pto_golden_update how,
                   const pto_golden_array *from, int64_t source)
{
    pto_expected *out = request->out;
    bool adds = how == PTO_GOLDEN_ADD;
    if (pto_dtype_is_float(from->dtype)) {
        double old, value;
        pto_golden_doubles(from->dtype, from->data, source, 1, &value);
        if (how == PTO_GOLDEN_REPLACE) {
            pto_golden_put(out, from->dtype, number, 1, 1, &value);
            return;
        }
        pto_golden_doubles(out->dtype, out->data, number, 1, &old);
        put_real(request, number, adds ? old + value : old * value);
    } else {
        int64_t old, value;
        pto_golden_integers(from->dtype, from->data, source, 1, &value);
        if (how != PTO_GOLDEN_REPLACE) {
            pto_golden_integers(out->dtype, out->data, number, 1, &old);
            value = (int64_t)(adds ? (uint64_t)old + value : (uint64_t)old * value);
        }
        pto_golden_put_integer(out, from->dtype, number, value);
    }
}

static void pick_range(void *context, int64_t begin, int64_t end)
{
    const job *j = context;
    const pto_golden_call *c = j->request->call;
    int64_t next[PTO_MAX_RANK] = {0}, at[PTO_MAX_RANK];
    pto_golden_locate(c->out, begin, next);
    for (int64_t number = begin; number < end; number++) {
        double value = 0;
        memcpy(at, next, sizeof at);
        const pto_golden_array *from = j->function->pick(c, at, &value);
        if (from)
            update(j->request, number, PTO_GOLDEN_REPLACE, from, pto_golden_number(from, at));
        else
            put_real(j->request, number, value);
        for (int axis = c->out->rank - 1; axis >= 0 && ++next[axis] == c->out->shape[axis]; axis--)
            next[axis] = 0;
    }
}

static pto_status check_indices(const pto_golden_call *c, pto_error *error)
{
    for (int64_t i = 0; i < pto_golden_count(&c->in[1]); i++)
        if (index_at(c, i) < 0 || index_at(c, i) >= c->in->shape[c->dim])
            return pto_fault(error, PTO_KIND_BOUNDS,
                             "index %" PRId64 " is %" PRId64 ", outside 0 to %" PRId64, i,
                             index_at(c, i), c->in->shape[c->dim] - 1);
    return PTO_OK;
}

/* Bit for bit, so that it serves the dtypes that have no known encoding too. */
static pto_status duplicate(const pto_golden_array *x, pto_expected *out, pto_error *error)
{
    int32_t only_row = 0;
    return pto_golden_gather_rows(x->data, &only_row, 1,
                                  pto_dtype_bytes(x->dtype, pto_golden_count(x)), x->dtype, out,
                                  error);
}

static pto_status apply(const pto_golden_request *request, const function *f)
{
    const pto_golden_call *c = request->call;
    int64_t count = pto_golden_count(c->out);
    if (f->pick == same && !f->place && count == pto_golden_count(c->in))
        return duplicate(c->in, request->out, request->error);
    if (f->indexed)
        PTO_TRY(check_indices(c, request->error));
    bool rounds = f->pick == arange && pto_dtype_is_float(c->out->dtype);
    PTO_TRY(pto_golden_result(c->out, !rounds, request->out, request->error));
    if (rounds)
        request->out->atol += 0x1p-22 * (fabs(c->real[0]) + fabs(c->real[1]) * (double)count);
    pto_parallel_for(request->threads, count, 1 << 16, pick_range, &(job){request, f});
    for (int64_t i = 0; f->place && i < pto_golden_count(&c->in[2]); i++) {
        int64_t at[PTO_MAX_RANK] = {0};
        pto_golden_locate(&c->in[2], i, at);
        f->place(c, at);
        update(request, pto_golden_number(c->out, at), (pto_golden_update)c->integer, &c->in[2], i);
    }
    return PTO_OK;
}

bool pto_golden_movement(const pto_golden_request *request, pto_status *status)
{
    for (const function *f = functions; f < functions + PTO_COUNT_OF(functions); f++)
        if (!strcmp(f->name, request->name)) {
            *status = apply(request, f);
            return true;
        }
    return false;
}
