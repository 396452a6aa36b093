/* Operators that pick, place or create elements. All but arange are exact. */
#include "base/parallel.h"
#include "kernels/golden/family.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { STRIP = PTO_GOLDEN_STRIP };

/* Neighbouring results in one row, and where they come from. */
typedef struct {
    int64_t at[PTO_MAX_RANK]; /* the first result's coordinates, then those of its source */
    int64_t count;
    const pto_golden_array *from; /* or NULL, if they are value, value + step and so on */
    int axis;                     /* of `from`, along which they advance */
    double value, step;
} piece;

/* Gets a piece that goes to the row's end and is taken from the same place in the first input.
 * Corrects it, and shortens it to where the rule changes. */
typedef void pick_fn(const pto_golden_call *c, piece *p);

static int64_t index_at(const pto_golden_array *indices, int64_t number)
{
    int64_t index;
    pto_golden_integers(indices->dtype, indices->data, number, 1, &index);
    return index;
}

/* Whether the piece lies before column `bound`. It is cut there. */
static bool lies_before(piece *p, int64_t bound)
{
    if (p->at[p->axis] >= bound)
        return false;
    p->count = PTO_MIN(p->count, bound - p->at[p->axis]);
    return true;
}

#define PICK(name)                                                     \
    static void name(__attribute__((unused)) const pto_golden_call *c, \
                     __attribute__((unused)) piece *p)

PICK(same)
{
}

PICK(full)
{
    p->from = NULL;
    p->value = c->real[0];
}

PICK(arange)
{
    p->from = NULL;
    p->step = c->real[1];
    p->value = c->real[0] + (double)p->at[0] * p->step;
}

PICK(one_hot)
{
    int64_t label = index_at(c->in, pto_golden_number(c->in, p->at));
    p->from = NULL;
    p->value = !lies_before(p, label) && lies_before(p, label + 1);
}

PICK(triu)
{
    p->from = lies_before(p, p->at[p->axis - 1] + c->integer) ? NULL : c->in;
}

PICK(tril)
{
    p->from = lies_before(p, p->at[p->axis - 1] + c->integer + 1) ? c->in : NULL;
}

PICK(permute)
{
    piece result = *p;
    for (int axis = 0; axis < c->in->rank; axis++)
        p->at[c->order[axis]] = result.at[axis];
    p->axis = c->order[p->axis];
}

PICK(slice)
{
    for (int axis = 0; axis < c->in->rank; axis++)
        p->at[axis] += c->offset[axis];
}

/* The first input's corner, of the extents in `kept`, and a constant beyond it. */
static void surround(const pto_golden_call *c, piece *p, const int64_t *kept)
{
    bool inside = lies_before(p, kept[p->axis]);
    for (int axis = 0; axis < p->axis; axis++)
        inside &= p->at[axis] < kept[axis];
    if (!inside)
        full(c, p);
}

PICK(pad)
{
    surround(c, p, c->in->shape);
}

PICK(fillpad)
{
    surround(c, p, c->offset);
}

PICK(concat)
{
    int64_t extent = c->in->shape[c->dim];
    if (c->dim == p->axis ? lies_before(p, extent) : p->at[c->dim] < extent)
        return;
    p->at[c->dim] -= extent;
    p->from = &c->in[1];
}

PICK(gather)
{
    p->at[c->dim] = index_at(&c->in[1], pto_golden_number(&c->in[1], p->at));
    p->count = 1;
}

PICK(index_select)
{
    p->at[c->dim] = index_at(&c->in[1], p->at[c->dim]);
    p->count = c->dim == p->axis ? 1 : p->count;
}

PICK(gather_in_ub)
{
    int64_t token = index_at(&c->in[1], p->at[0]), block_size = c->integer;
    p->at[0] = index_at(&c->in[2], token / block_size) * block_size + token % block_size;
}

typedef struct {
    const char *name;
    pick_fn *pick;  /* or NULL if the bytes stay as they are */
    bool indexed;   /* the second input holds positions on the axis `dim` */
    pick_fn *place; /* if set, the third input then changes the elements that this picks */
} function;

static const function functions[] = {
    {"copy"},
    {"pack"},
    {"unpack"},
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
    {"fillpad", fillpad},
    {"concat", concat},
    {"gather", gather, true},
    {"index_select", index_select, true},
    {"gather_in_ub", gather_in_ub},
    {"scatter", same, true, gather},
    {"index_add", same, true, index_select},
    {"index_put", same, true, index_select},
    {"scatter_update", same, true, index_select},
};

typedef struct {
    const pto_golden_request *request;
    const function *function;
} job;

/* The piece of `array` that starts at `at`. */
static piece piece_at(const pto_golden_call *c, pick_fn *pick, const pto_golden_array *array,
                      const int64_t *at, int64_t most)
{
    piece p = {.from = c->in, .axis = array->rank - 1};
    memcpy(p.at, at, sizeof p.at);
    p.count = PTO_MIN(PTO_MIN(most, STRIP), array->shape[p.axis] - at[p.axis]);
    pick(c, &p);
    return p;
}

static void advance(const pto_golden_array *array, int64_t *at, int64_t count)
{
    at[array->rank - 1] += count;
    for (int axis = array->rank - 1; axis > 0 && at[axis] == array->shape[axis]; axis--) {
        at[axis] = 0;
        at[axis - 1]++;
    }
}

static void put_rounded(const pto_golden_request *request, int64_t first, int64_t count,
                        double *values)
{
    pto_dtype dtype = request->call->out->dtype;
    pto_golden_round(dtype, pto_dtype_is_float(dtype) ? PTO_ROUND_RINT : PTO_ROUND_TRUNC, values,
                     count);
    pto_golden_put(request->out, dtype, first, 1, count, values);
}

/* Applies `count` elements of `data`, which has the result's dtype, from result `first` on. */
static void update(const pto_golden_request *request, int64_t first, int64_t count,
                   pto_golden_update how, const void *data)
{
    pto_expected *out = request->out;
    pto_dtype dtype = request->call->out->dtype;
    int64_t combined = how == PTO_GOLDEN_REPLACE ? 0 : count;
    bool adds = how == PTO_GOLDEN_ADD;
    pto_golden_strip old, new;
    if (pto_dtype_is_float(dtype)) {
        pto_golden_doubles(dtype, data, 0, count, new.real);
        pto_golden_doubles(out->dtype, out->data, first, combined, old.real);
        for (int64_t i = 0; i < combined; i++)
            new.real[i] = adds ? old.real[i] + new.real[i] : old.real[i] * new.real[i];
        pto_golden_round(dtype, PTO_ROUND_RINT, new.real, combined);
        pto_golden_put(out, dtype, first, 1, count, new.real);
        return;
    }
    pto_golden_integers(dtype, data, 0, count, new.integer);
    pto_golden_integers(out->dtype, out->data, first, combined, old.integer);
    for (int64_t i = 0; i < combined; i++) {
        uint64_t a = (uint64_t)old.integer[i], b = (uint64_t)new.integer[i];
        new.integer[i] = (int64_t)(adds ? a + b : a * b);
    }
    pto_golden_put_integers(out, dtype, first, count, new.integer);
}

/* Copies a piece's elements, undecoded. */
static void fetch(const piece *p, void *to)
{
    const pto_golden_array *from = p->from;
    int64_t offsets[STRIP], stride = from->shape[p->axis] > 1;
    for (int axis = p->axis + 1; axis < from->rank; axis++)
        stride *= from->shape[axis];
    for (int64_t i = 0; i < p->count; i++)
        offsets[i] = i * stride;
    pto_golden_pick(from->dtype, from->data, pto_golden_number(from, p->at), offsets, p->count, to);
}

static void pick_range(void *context, int64_t begin, int64_t end)
{
    const job *j = context;
    const pto_golden_call *c = j->request->call;
    int64_t at[PTO_MAX_RANK] = {0}, fetched = 0;
    pto_golden_strip room;
    pto_golden_locate(c->out, begin, at);
    for (int64_t number = begin; number < end;) {
        piece p =
            piece_at(c, j->function->pick, c->out, at, PTO_MIN(end - number, STRIP - fetched));
        if (p.from) {
            fetch(&p, (char *)&room + pto_dtype_bytes(c->out->dtype, fetched));
            fetched += p.count;
            number += p.count;
        }
        if (!p.from || fetched == STRIP || number == end) {
            update(j->request, number - fetched, fetched, PTO_GOLDEN_REPLACE, &room);
            fetched = 0;
        }
        if (!p.from) {
            for (int32_t i = 0; i < p.count; i++)
                room.real[i] = p.value + i * p.step;
            put_rounded(j->request, number, p.count, room.real);
            number += p.count;
        }
        advance(c->out, at, p.count);
    }
}

/* In row-major order. */
static void place_all(const pto_golden_request *request, pick_fn *place)
{
    const pto_golden_call *c = request->call;
    const pto_golden_array *src = &c->in[2];
    int64_t at[PTO_MAX_RANK] = {0};
    for (int64_t number = 0, count = pto_golden_count(src); number < count;) {
        piece p = piece_at(c, place, src, at, STRIP);
        update(request, pto_golden_number(c->out, p.at), p.count, (pto_golden_update)c->integer,
               (const char *)src->data + pto_dtype_bytes(src->dtype, number));
        number += p.count;
        advance(src, at, p.count);
    }
}

static pto_status check_range(const pto_golden_array *indices, int64_t bound, pto_error *error)
{
    for (int64_t i = 0, count = pto_golden_count(indices); i < count; i++) {
        int64_t index = index_at(indices, i);
        if (index < 0 || index >= bound)
            return pto_fault(error, PTO_KIND_BOUNDS,
                             "index %" PRId64 " is %" PRId64 ", outside 0 to %" PRId64, i, index,
                             bound - 1);
    }
    return PTO_OK;
}

/* Blocks that no token uses may hold any number. */
static pto_status check_pages(const pto_golden_call *c, pto_error *error)
{
    PTO_TRY(check_range(&c->in[1], pto_golden_count(&c->in[2]) * c->integer, error));
    for (int64_t i = 0; i < pto_golden_count(&c->in[1]); i++) {
        piece p = {{i}};
        gather_in_ub(c, &p);
        PTO_TRY(check_range(&(pto_golden_array){p.at, PTO_INT64, 1, {1}}, c->in->shape[0], error));
    }
    return PTO_OK;
}

static pto_status apply(const pto_golden_request *request, const function *f)
{
    const pto_golden_call *c = request->call;
    int64_t count = pto_golden_count(c->out);
    if (!f->pick) /* bit for bit, which serves the dtypes that have no known encoding too */
        return pto_golden_gather_rows(c->in->data, &(int32_t){0}, 1,
                                      pto_dtype_bytes(c->out->dtype, count), c->out->dtype,
                                      request->out, request->error);
    if (f->indexed)
        PTO_TRY(check_range(&c->in[1], c->in->shape[c->dim], request->error));
    if (f->pick == gather_in_ub)
        PTO_TRY(check_pages(c, request->error));
    bool rounds = f->pick == arange && pto_dtype_is_float(c->out->dtype);
    PTO_TRY(pto_golden_result(c->out, !rounds, request->out, request->error));
    if (rounds)
        request->out->atol += 0x1p-22 * (fabs(c->real[0]) + fabs(c->real[1]) * (double)count);
    pto_parallel_for(request->threads, count, 1 << 16, pick_range, &(job){request, f});
    if (f->place)
        place_all(request, f->place);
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
