/* Windows on tensors, changes of shape, and Python's subscripts. */
#include "kernels/operators/common.h"
#include "kernels/tensor/statement.h"

#include <inttypes.h>

/* A list that must have an entry for each axis. */
static void read_per_axis(pto_recording *r, const char *name, pto_value list, int rank,
                          const pto_sym *syms[PTO_MAX_RANK])
{
    int count = pto_to_syms(r, list, syms);
    if (count != rank)
        pto_refuse(r, "%s has %d entries, but the tensor has rank %d", name, count, rank);
}

/* An empty list counts as none. */
static void read_valid(pto_recording *r, pto_value valid, pto_statement *s)
{
    if (valid.kind == PTO_VALUE_LIST && valid.count > 0)
        read_per_axis(r, "valid_shape", valid, s->rank, s->valid);
}

static pto_var *record_like(pto_recording *r, pto_statement *s, pto_var *source)
{
    pto_var *result = pto_record_value(r, s, (pto_var *[]){source, NULL});
    result->nz = source->nz;
    return result;
}

pto_var *pto_expand(pto_recording *r, pto_var *a, int rank, const pto_sym *const *shape,
                    pto_value valid)
{
    pto_statement s = {PTO_DO_EXPAND, .dtype = a->dtype, .rank = rank};
    if (rank < a->rank)
        pto_refuse(r, "a tensor of rank %d cannot be expanded to rank %d", a->rank, rank);
    for (int axis = 0; axis < rank; axis++) {
        int own = axis - rank + a->rank;
        int64_t from, to;
        s.shape[axis] = shape[axis];
        if (own >= 0 && pto_sym_is_constant(a->shape[own], &from) && from != 1 &&
            pto_sym_is_constant(shape[axis], &to) && from != to)
            pto_refuse(r, "axis %d has extent %" PRId64 ", which cannot be expanded to %" PRId64,
                       own, from, to);
    }
    read_valid(r, valid, &s);
    return record_like(r, &s, a);
}

static pto_var *retype(pto_recording *r, pto_var *a, pto_dtype dtype)
{
    pto_statement s = {PTO_DO_RETYPE, .dtype = dtype, .rank = a->rank};
    for (int axis = 0; axis < a->rank; axis++)
        s.shape[axis] = a->shape[axis];
    const pto_sym **last = &s.shape[a->rank - 1];
    const pto_sym *bits = PTO_SYM(r, MUL, *last, pto_dtype_bits(a->dtype));
    int64_t known_bits;
    if (pto_sym_is_constant(bits, &known_bits) && known_bits % pto_dtype_bits(dtype))
        pto_refuse(r, "a row of %" PRId64 " bits is not a whole number of %s elements", known_bits,
                   pto_dtype_name(dtype));
    *last = PTO_SYM(r, DIV, bits, pto_dtype_bits(dtype));
    return record_like(r, &s, a);
}

static pto_value view(pto_recording *r, const pto_operator *op, const pto_value *args)
{
    (void)op;
    pto_var *input = args[0].tensor;
    if (args[4].kind == PTO_VALUE_DTYPE)
        return pto_tensor_value(retype(r, input, args[4].dtype));
    if (args[1].kind == PTO_VALUE_NONE || args[2].kind == PTO_VALUE_NONE)
        return pto_refuse(r, "it needs a shape and offsets, or a dtype");
    pto_statement s = {PTO_DO_VIEW, .dtype = input->dtype, .rank = input->rank};
    read_per_axis(r, "shape", args[1], s.rank, s.shape);
    read_per_axis(r, "offsets", args[2], s.rank, s.offset);
    read_valid(r, args[3], &s);
    for (int axis = 0; axis < s.rank; axis++) {
        int64_t valid, extent, window;
        if (s.shape[axis] == pto_sym_int(r, -1))
            s.shape[axis] = s.valid[0] ? PTO_SYM(r, MAX, s.valid[axis], 0) : input->shape[axis];
        if (s.valid[0] && pto_sym_is_constant(s.valid[axis], &valid) &&
            pto_sym_is_constant(input->shape[axis], &extent) &&
            pto_sym_is_constant(s.shape[axis], &window) && PTO_MIN(valid, window) > extent)
            pto_refuse(r, "valid_shape has %" PRId64 " on axis %d, but the tensor has %" PRId64,
                       valid, axis, extent);
    }
    return pto_tensor_value(record_like(r, &s, input));
}

static void store(pto_recording *r, pto_var *source, const pto_sym *const *offset,
                  pto_var *destination, pto_atomic atomic)
{
    if (source->dtype != destination->dtype || source->rank != destination->rank)
        pto_refuse(r, "the source is %s of rank %d, but the destination is %s of rank %d",
                   pto_dtype_name(source->dtype), source->rank, pto_dtype_name(destination->dtype),
                   destination->rank);
    pto_statement s = {PTO_DO_ASSEMBLE, .rank = destination->rank, .atomic = (uint8_t)atomic};
    for (int axis = 0; axis < s.rank; axis++)
        s.offset[axis] = offset[axis];
    pto_mark_stored_into(r, destination);
    pto_record_statement(r, &s, (pto_var *[]){source, destination, NULL});
}

static void store_at(pto_recording *r, pto_var *source, pto_value offsets, pto_var *destination,
                     pto_atomic atomic)
{
    const pto_sym *offset[PTO_MAX_RANK];
    read_per_axis(r, "offsets", offsets, destination->rank, offset);
    store(r, source, offset, destination, atomic);
}

static pto_value assemble(pto_recording *r, const pto_operator *op, const pto_value *args)
{
    pto_value source = args[0], destination = args[2].kind == PTO_VALUE_TENSOR ? args[2] : args[1];
    if (destination.kind != PTO_VALUE_TENSOR)
        return pto_refuse(r, "the argument dst is missing");
    if (source.kind == PTO_VALUE_TENSOR)
        store_at(r, source.tensor, args[1], destination.tensor, (pto_atomic)op->variant);
    for (size_t i = 0; source.kind == PTO_VALUE_LIST && i < source.count; i++) {
        const pto_value *pair = &source.items[i];
        if (pair->kind != PTO_VALUE_LIST || pair->count != 2 ||
            pair->items[0].kind != PTO_VALUE_TENSOR)
            return pto_refuse(r, "each entry of the list must be a tensor and its offsets");
        store_at(r, pair->items[0].tensor, pair->items[1], destination.tensor, PTO_ATOMIC_NONE);
    }
    return PTO_NONE;
}

static const pto_sym *product(pto_recording *r, const pto_sym *const *extents, int count,
                              int left_out)
{
    const pto_sym *elements = pto_sym_int(r, 1);
    for (int axis = 0; axis < count; axis++)
        if (axis != left_out)
            elements = PTO_SYM(r, MUL, elements, extents[axis]);
    return elements;
}

static pto_value reshape(pto_recording *r, const pto_operator *op, const pto_value *args)
{
    (void)op;
    pto_var *input = args[0].tensor;
    bool in_place = args[3].integer;
    pto_statement s = {in_place ? PTO_DO_ALIAS : PTO_DO_RESHAPE, .dtype = input->dtype};
    s.rank = pto_to_syms(r, args[1], s.shape);
    read_valid(r, args[2], &s);
    if (in_place && s.valid[0])
        return pto_refuse(r, "a reshape in place cannot take a valid_shape");
    const pto_sym *elements = product(r, input->shape, input->rank, -1);
    for (int axis = 0, inferred = 0; axis < s.rank; axis++) {
        if (s.shape[axis] != pto_sym_int(r, -1))
            continue;
        for (int other = axis; other < s.rank; other++)
            inferred += s.shape[other] == s.shape[axis];
        if (inferred > 1)
            return pto_refuse(r, "only one extent can be -1");
        s.shape[axis] = PTO_SYM(r, DIV, elements, product(r, s.shape, s.rank, axis));
    }
    int64_t before, after;
    if (pto_sym_is_constant(elements, &before) &&
        pto_sym_is_constant(product(r, s.shape, s.rank, -1), &after) && before != after)
        return pto_refuse(r, "a tensor of %" PRId64 " elements cannot take a shape of %" PRId64,
                          before, after);
    pto_var *result = record_like(r, &s, input);
    if (in_place && !pto_record_failed(r)) {
        pto_slot_of(result)->root = pto_slot_of(input)->root;
        pto_slot_of(result)->parameter = pto_slot_of(input)->parameter;
    }
    return pto_tensor_value(result);
}

static pto_value unsqueeze(pto_recording *r, const pto_operator *op, const pto_value *args)
{
    (void)op;
    int axis = pto_axis(r, args[1].integer, args[0].tensor->rank + 1);
    return pto_tensor_value(pto_insert_axes(r, args[0].tensor, PTO_BIT(axis)));
}

static pto_value clone_tensor(pto_recording *r, const pto_operator *op, const pto_value *args)
{
    (void)op;
    return pto_tensor_value(pto_copy(r, args[0].tensor));
}

static pto_value expand_clone(pto_recording *r, const pto_operator *op, const pto_value *args)
{
    (void)op;
    const pto_sym *shape[PTO_MAX_RANK];
    int rank = pto_to_syms(r, args[1], shape);
    return pto_tensor_value(pto_expand(r, args[0].tensor, rank, shape, args[2]));
}

static pto_value flatten_as(pto_recording *r, const pto_operator *op, const pto_value *args)
{
    pto_var *flat = PTO_DO(r, "reshape", args[0], PTO_LIST(-1));
    return pto_tensor_value(retype(r, flat, op->variant ? args[1].dtype : PTO_UINT8));
}

/* A subscript, as a window. */
typedef struct {
    pto_statement view;
    uint32_t indexed_axes;
    bool is_all; /* it has only bare colons */
} subscript;

/* Only plain integers count from the end. */
static const pto_sym *position(pto_recording *r, pto_value value, const pto_sym *extent)
{
    bool from_end = value.kind == PTO_VALUE_INT && value.integer < 0;
    return from_end ? PTO_SYM(r, ADD, extent, value) : pto_to_sym(r, value);
}

static void read_entry(pto_recording *r, subscript *key, int axis, pto_value entry)
{
    const pto_sym **size = &key->view.shape[axis], **start = &key->view.offset[axis],
                  *extent = *size;
    if (entry.kind != PTO_VALUE_SLICE) {
        *start = position(r, entry, extent);
        *size = pto_sym_int(r, 1);
        key->indexed_axes |= PTO_BIT(axis);
        key->is_all = false;
        int64_t index, known_extent;
        if (entry.kind == PTO_VALUE_INT && pto_sym_is_constant(*start, &index) &&
            pto_sym_is_constant(extent, &known_extent) && (index < 0 || index >= known_extent))
            pto_refuse(r, "index %" PRId64 " is outside axis %d, whose extent is %" PRId64,
                       entry.integer, axis, known_extent);
        return;
    }
    if (entry.count != 2) {
        pto_refuse(r, "a slice has a start and a stop, and no step");
        return;
    }
    if (entry.items[0].kind != PTO_VALUE_NONE)
        *start = position(r, entry.items[0], extent);
    if (entry.items[1].kind != PTO_VALUE_NONE)
        *size = position(r, entry.items[1], extent);
    *size = PTO_SYM(r, SUB, *size, *start);
    key->is_all &= entry.items[0].kind == PTO_VALUE_NONE && entry.items[1].kind == PTO_VALUE_NONE;
}

static subscript read_subscript(pto_recording *r, const pto_var *tensor, const pto_value *value)
{
    subscript key = {{PTO_DO_VIEW, .dtype = tensor->dtype, .rank = tensor->rank}, .is_all = true};
    for (int axis = 0; axis < tensor->rank; axis++) {
        key.view.shape[axis] = tensor->shape[axis];
        key.view.offset[axis] = pto_sym_int(r, 0);
    }
    const pto_value *entries = value->kind == PTO_VALUE_LIST ? value->items : value;
    size_t count = value->kind == PTO_VALUE_LIST ? value->count : 1, ellipses = 0;
    for (size_t i = 0; i < count; i++)
        ellipses += entries[i].kind == PTO_VALUE_ELLIPSIS;
    if (ellipses > 1)
        pto_refuse(r, "a subscript can have only one ellipsis");
    if (count - ellipses > (size_t)tensor->rank)
        pto_refuse(r, "%zu indices are too many for a tensor of rank %d", count - ellipses,
                   tensor->rank);
    key.is_all = !ellipses;
    for (int i = 0, axis = 0; !pto_record_failed(r) && i < (int)count; i++) {
        if (entries[i].kind == PTO_VALUE_ELLIPSIS)
            axis += tensor->rank - (int)count + 1;
        else
            read_entry(r, &key, axis++, entries[i]);
    }
    return key;
}

static bool picks_one_element(const subscript *key)
{
    return key->indexed_axes + 1 == PTO_BIT(key->view.rank);
}

static pto_value getitem(pto_recording *r, const pto_operator *op, const pto_value *args)
{
    (void)op;
    pto_var *input = args[0].tensor;
    if (args[1].kind == PTO_VALUE_SLICE && args[1].count == 2 &&
        args[1].items[1].kind == PTO_VALUE_TENSOR)
        return PTO_APPLY(r, "gather", input, args[1].items[0], args[1].items[1]);
    subscript key = read_subscript(r, input, &args[1]);
    if (key.is_all)
        return args[0];
    if (!picks_one_element(&key))
        return pto_tensor_value(
            pto_drop_axes(r, record_like(r, &key.view, input), key.indexed_axes));
    if (pto_dtype_is_float(input->dtype) || pto_dtype_bits(input->dtype) < 8)
        return pto_refuse(r, "an element can be read as a scalar only from integers, not from %s",
                          pto_dtype_name(input->dtype));
    const pto_sym *element = pto_new_register(r, "element", true);
    key.view.kind = PTO_DO_READ;
    key.view.target = (uint32_t)element->constant;
    pto_record_statement(r, &key.view, (pto_var *[]){input, NULL});
    return pto_sym_value(element);
}

static pto_value setitem(pto_recording *r, const pto_operator *op, const pto_value *args)
{
    (void)op;
    pto_var *input = args[0].tensor, *value = args[2].tensor;
    subscript key = read_subscript(r, input, &args[1]);
    int sliced = input->rank - __builtin_popcount(key.indexed_axes);
    if (args[2].kind != PTO_VALUE_TENSOR) {
        value = pto_expand(r, pto_constant(r, args[2], input->dtype), input->rank, key.view.shape,
                           PTO_NONE);
    } else if (key.is_all) {
        pto_move(r, input, value);
        return PTO_NONE;
    } else if (value->rank == sliced) {
        value = pto_insert_axes(r, value, key.indexed_axes);
    } else if (sliced == 0 && value->rank == 1) {
        value = pto_insert_axes(r, value, key.indexed_axes >> 1);
    }
    store(r, value, key.view.offset, input, PTO_ATOMIC_NONE);
    return PTO_NONE;
}

#define INPUT PTO_TENSOR_PARAM("input", 0)
#define VALID_SHAPE PTO_OPTIONAL("valid_shape", PTO_KIND(LIST), .keyword_only = true)

enum {
    KINDS_KEY = PTO_KINDS_SYM | PTO_KIND(SLICE) | PTO_KIND(ELLIPSIS) | PTO_KIND(LIST),
    KINDS_TENSOR_OR_LIST = PTO_KIND(TENSOR) | PTO_KIND(LIST),
    DTYPES_ATOMIC = PTO_DTYPES_ARITHMETIC | PTO_BIT(PTO_BF16) | PTO_BIT(PTO_INT8),
};

const pto_operator pto_views_operators[] = {
    {"view", "a copy of the window of size shape at offsets; with dtype, the same bytes retyped",
     PTO_PARAMS(INPUT, PTO_OPTIONAL("shape", PTO_KIND(LIST)),
                PTO_OPTIONAL("offsets", PTO_KIND(LIST)), VALID_SHAPE,
                PTO_OPTIONAL("dtype", PTO_KIND(DTYPE), .keyword_only = true)),
     view},
    {"assemble", "stores the valid part of src at offsets; or of each in a list of (src, offsets)",
     PTO_PARAMS({"src", KINDS_TENSOR_OR_LIST}, PTO_OPTIONAL("offsets", KINDS_TENSOR_OR_LIST),
                PTO_OPTIONAL("dst", PTO_KIND(TENSOR) | PTO_KIND(BOOL)),
                PTO_BOOL_PARAM("parallel", false)),
     assemble, PTO_ATOMIC_NONE},
    {"atomic_add", "adds the valid part of src to dst at offsets",
     PTO_PARAMS(PTO_TENSOR_PARAM("src", DTYPES_ATOMIC), PTO_REQUIRED("offsets", LIST),
                PTO_TENSOR_PARAM("dst", DTYPES_ATOMIC)),
     assemble, PTO_ATOMIC_ADD},
    {"reshape", "the whole shape regrouped in row-major order; in place, it shares the memory",
     PTO_PARAMS(INPUT, PTO_REQUIRED("shape", LIST), VALID_SHAPE,
                PTO_BOOL_PARAM("inplace", false, .keyword_only = true)),
     reshape},
    {"unsqueeze", "inserts an axis of extent 1", PTO_PARAMS(INPUT, PTO_REQUIRED("dim", INT)),
     unsqueeze},
    {"clone", "a copy", PTO_PARAMS(INPUT), clone_tensor},
    {"expand_clone", "a copy with axes of extent 1 repeated to fill shape",
     PTO_PARAMS(PTO_TENSOR_PARAM("input", PTO_DTYPES_WHOLE_BYTES), PTO_REQUIRED("shape", LIST),
                VALID_SHAPE),
     expand_clone},
    {"pack", "the bytes, as one row of UINT8", PTO_PARAMS(INPUT), flatten_as, false},
    {"unpack", "the bytes, as one row of dtype", PTO_PARAMS(INPUT, PTO_REQUIRED("dtype", DTYPE)),
     flatten_as, true},
    {"getitem", "input[key]: a view, or a scalar if every axis has an index",
     PTO_PARAMS(INPUT, {"key", KINDS_KEY}), getitem},
    {"setitem", "input[key] = value, from the key's starts; bare colons assign the variable",
     PTO_PARAMS(INPUT, {"key", KINDS_KEY}, {"value", PTO_KINDS_OPERAND}), setitem},
    {NULL},
};
