/* Follows a recording's statements with real scalars and shapes. */
#include "kernels/lowering/lowering.h"

#include <inttypes.h>
#include <string.h>

enum { MAX_DEPTH = 48 }; /* of the work not yet done behind a value */

static const int64_t ones[PTO_MAX_RANK] = {1, 1, 1, 1, 1};

void pto_lower_fail(pto_lowering *l, pto_kind kind, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    pto_vfail(l->error, kind == PTO_KIND_NONE ? PTO_BAD_INPUT : PTO_FAULT, format, args);
    va_end(args);
    l->error->kind = kind;
    pto_blame(l->error, l->origin);
    longjmp(l->escape, 1);
}

void pto_lower_try(pto_lowering *l, pto_status status)
{
    if (status == PTO_OK)
        return;
    l->error->status = status;
    longjmp(l->escape, 1);
}

void pto_lower_need_memory(pto_lowering *l, bool got_it)
{
    if (!got_it)
        pto_lower_try(l, pto_out_of_memory(l->error));
}

int64_t pto_lower_scalar(pto_lowering *l, const pto_sym *sym)
{
    int64_t value = pto_evaluate(&l->scalars, sym);
    const pto_missed_read *missed = l->scalars.used_missed;
    if (missed) {
        l->origin = missed->origin;
        pto_lower_fail(l, PTO_KIND_BOUNDS,
                       "index %" PRId64 " is outside axis %d, whose extent is %" PRId64,
                       missed->index, missed->axis, missed->extent);
    }
    if (l->scalars.divided_by_zero)
        pto_lower_fail(l, PTO_KIND_SHAPE, "a scalar is divided by zero");
    return value;
}

static void evaluate_all(pto_lowering *l, const pto_sym *const *syms, int count, int64_t *values)
{
    for (int i = 0; i < count; i++)
        values[i] = pto_lower_scalar(l, syms[i]);
}

static void assign(pto_lowering *l, uint32_t slot, pto_node *node)
{
    pto_node_release(l, l->slots[slot]);
    l->slots[slot] = node;
    if (node && node->kind > PTO_NODE_STORED)
        pto_lower_need_memory(l, PTO_PUSH(l->assigned, slot));
}

static pto_node *held(pto_lowering *l, const pto_statement *s, int index)
{
    pto_node *node = l->slots[s->operand[index]];
    if (!node)
        pto_lower_fail(l, PTO_KIND_UNDEFINED, "a tensor is read before anything is assigned to it");
    if (s->kind != PTO_DO_MOVE &&
        (node->at.dtype != s->operand_dtype[index] || node->at.rank != s->operand_rank[index]))
        pto_lower_fail(l, PTO_KIND_SHAPE,
                       "a tensor was recorded as %s of rank %d, but here it is %s of rank %d",
                       pto_dtype_name(s->operand_dtype[index]), s->operand_rank[index],
                       pto_dtype_name(node->at.dtype), node->at.rank);
    return node;
}

/* An operand's value, which later writes to its memory leave alone. */
static pto_node *value_of(pto_lowering *l, const pto_statement *s, int index)
{
    pto_node *node = held(l, s, index);
    if (node->kind == PTO_NODE_PLACE) {
        pto_flush_area(l, node->area);
        return pto_node_share(l, node, PTO_NODE_STORED);
    }
    if (node->depth >= MAX_DEPTH)
        pto_compute(l, node);
    return pto_node_hold(node);
}

/* An operand's memory. A variable that holds a value first gets memory of its own. */
static pto_node *place_of(pto_lowering *l, const pto_statement *s, int index)
{
    pto_node *node = held(l, s, index);
    if (node->kind != PTO_NODE_PLACE) {
        pto_compute(l, node);
        pto_node *copy = pto_node_share(l, node, PTO_NODE_STORED);
        assign(l, s->operand[index], NULL);
        pto_flush_area(l, copy->area);
        if (!copy->area->is_scratch || copy->area->references > 1 ||
            !pto_extents_within(copy->at.rank, copy->at.shape, copy->reach) ||
            !pto_region_is_packed(&copy->at, copy->at.shape))
            pto_repack(l, copy, copy->at.shape);
        node = l->slots[s->operand[index]] = pto_node_share(l, copy, PTO_NODE_PLACE);
        pto_node_release(l, copy);
    }
    return pto_node_share(l, node, PTO_NODE_PLACE);
}

/* A node of the statement's own dtype and shape. */
static pto_node *shaped(pto_lowering *l, const pto_statement *s, pto_node_kind kind,
                        pto_node *operand)
{
    int64_t shape[PTO_MAX_RANK];
    evaluate_all(l, s->shape, s->rank, shape);
    pto_node *node = pto_node_new(l, kind, s->dtype, s->rank, shape);
    node->statement = s;
    if (operand)
        pto_node_add_operand(node, operand);
    return node;
}

static pto_node *with_given_valid(pto_lowering *l, const pto_statement *s, pto_node *node)
{
    for (int axis = 0; s->valid[0] && axis < s->rank; axis++) {
        int64_t valid = pto_lower_scalar(l, s->valid[axis]);
        node->at.valid[axis] = PTO_MAX(PTO_MIN(valid, node->at.shape[axis]), 0);
    }
    return node;
}

static pto_node *view(pto_lowering *l, const pto_statement *s, pto_node *source)
{
    pto_node *node = with_given_valid(l, s, shaped(l, s, PTO_NODE_EXPAND, source));
    /* A window that is declared empty may lie anywhere, as one on an unused page does. */
    int64_t offset[PTO_MAX_RANK];
    for (int axis = 0; axis < s->rank; axis++)
        offset[axis] = node->at.valid[axis] == 0 ? source->at.shape[axis]
                                                 : pto_lower_scalar(l, s->offset[axis]);
    bool is_all = source->kind != PTO_NODE_STORED;
    for (int axis = 0; axis < s->rank; axis++) {
        if (offset[axis] < 0)
            pto_lower_fail(l, PTO_KIND_BOUNDS, "the offset on axis %d is %" PRId64, axis,
                           offset[axis]);
        is_all &= offset[axis] == 0 && node->at.shape[axis] == source->at.shape[axis];
        node->at.valid[axis] = source->at.valid[axis];
    }
    if (!is_all) {
        pto_compute(l, source);
        pto_node *window = pto_node_share(l, source, PTO_NODE_STORED);
        pto_node_window(window, offset, node->at.shape);
        pto_node_release(l, node);
        node = window;
    }
    return with_given_valid(l, s, node);
}

static pto_node *reshape(pto_lowering *l, const pto_statement *s, pto_node *source)
{
    pto_node *node = shaped(l, s, PTO_NODE_RESHAPE, source);
    int64_t before = 1, after = pto_region_count(&node->at, 0, s->rank);
    for (int axis = 0; axis < source->at.rank; axis++)
        before *= source->at.shape[axis];
    int axes[PTO_MAX_RANK];
    bool regroups = s->kind == PTO_DO_REGROUP;
    if (before != after ||
        (regroups && !pto_match_axes(&source->at, s->rank, node->at.shape, axes)))
        pto_lower_fail(l, PTO_KIND_SHAPE,
                       "a tensor of %" PRId64 " elements cannot take a shape of %" PRId64, before,
                       after);
    for (int axis = 0; regroups && axis < source->at.rank; axis++)
        if (axes[axis] >= 0)
            node->at.valid[axes[axis]] = source->at.valid[axis];
    if (regroups && pto_node_is_empty(source) && !pto_node_is_empty(node))
        node->at.valid[0] = 0;
    with_given_valid(l, s, node);
    if (source->area) {
        pto_node *home = pto_node_share(l, source, PTO_NODE_PLACE);
        bool fits = pto_node_restride(home, s->rank, node->at.shape);
        if (s->kind == PTO_DO_ALIAS) {
            if (!fits)
                pto_lower_fail(l, PTO_KIND_SHAPE, "the tensor is not contiguous");
            pto_node_release(l, node);
            home->is_alias = true;
            return home;
        }
        if (fits)
            pto_node_rehome(l, node, home);
        pto_node_release(l, home);
    }
    return node;
}

static pto_node *reorder(pto_lowering *l, const pto_statement *s, pto_node *source)
{
    pto_compute(l, source);
    pto_node *node = pto_node_share(l, source, PTO_NODE_STORED);
    for (int axis = 0; axis < s->rank; axis++) {
        node->at.shape[axis] = source->at.shape[s->order[axis]];
        node->at.valid[axis] = source->at.valid[s->order[axis]];
        node->at.stride[axis] = source->at.stride[s->order[axis]];
        node->reach[axis] = source->reach[s->order[axis]];
    }
    return node;
}

static pto_node *retype(pto_lowering *l, const pto_statement *s, pto_node *source)
{
    int64_t from = pto_dtype_bits(source->at.dtype), to = pto_dtype_bits(s->dtype);
    int last = s->rank - 1;
    pto_compute(l, source);
    bool aligned = source->at.stride[last] == 1 && source->at.offset * from % to == 0;
    for (int axis = 0; axis < last; axis++)
        aligned &= source->at.stride[axis] * from % to == 0;
    if (!aligned)
        pto_repack(l, source, source->at.shape);
    pto_node *node = pto_node_share(l, source, PTO_NODE_STORED);
    node->at.dtype = s->dtype;
    node->at.offset = node->at.offset * from / to;
    for (int axis = 0; axis < last; axis++)
        node->at.stride[axis] = node->at.stride[axis] * from / to;
    node->at.shape[last] = node->at.shape[last] * from / to;
    node->at.valid[last] = node->at.valid[last] * from / to;
    node->reach[last] = node->reach[last] * from / to;
    return node;
}

static pto_node *constant(pto_lowering *l, const pto_statement *s)
{
    pto_node *node = shaped(l, s, s->kind == PTO_DO_IOTA ? PTO_NODE_IOTA : PTO_NODE_CONSTANT, NULL);
    node->scalar = s->scalar;
    if (s->offset[0]) {
        int64_t value = pto_lower_scalar(l, s->offset[0]);
        if (pto_dtype_is_float(s->dtype))
            node->scalar.real = (double)value;
        else
            node->scalar.integer = s->dtype == PTO_BOOL ? value != 0 : value;
    }
    return node;
}

/* Widens a shape by an operand's. The first operand that fills an axis gives its valid extent. */
static void broadcast(pto_lowering *l, pto_region *at, const pto_region *operand)
{
    for (int own = 0; own < operand->rank; own++) {
        int axis = own + at->rank - operand->rank;
        if (at->shape[axis] == 1) {
            at->shape[axis] = operand->shape[own];
            if (operand->shape[own] != 1 || operand->valid[own] == 0)
                at->valid[axis] = operand->valid[own];
        } else if (operand->shape[own] != 1 && operand->shape[own] != at->shape[axis]) {
            pto_lower_fail(l, PTO_KIND_SHAPE,
                           "the shapes do not broadcast: axis %d has extents %" PRId64
                           " and %" PRId64,
                           axis, at->shape[axis], operand->shape[own]);
        }
    }
}

static pto_node *expand(pto_lowering *l, const pto_statement *s, pto_node *source)
{
    pto_node *node = shaped(l, s, PTO_NODE_EXPAND, source);
    pto_region wanted = node->at;
    broadcast(l, &wanted, &source->at);
    for (int own = 0, axis = s->rank - source->at.rank; axis < s->rank; own++, axis++)
        if (source->at.shape[own] == node->at.shape[axis])
            node->at.valid[axis] = source->at.valid[own];
    return with_given_valid(l, s, node);
}

static bool is_number(const pto_node *node, int number)
{
    return node->kind == PTO_NODE_CONSTANT &&
           (pto_dtype_is_float(node->at.dtype) ? node->scalar.real == number
                                               : node->scalar.integer == number);
}

/* The comparison behind a truth value, so that selecting by it needs no second one; or NULL. */
static const pto_node *comparison_behind(const pto_node *truth)
{
    while (truth->kind == PTO_NODE_MAP && truth->statement->op == PTO_TCVT &&
           truth->at.dtype != PTO_FP8_E8M0)
        truth = truth->operand[0];
    return truth->kind == PTO_NODE_CHOOSE && is_number(truth->operand[2], 1) &&
                   is_number(truth->operand[3], 0)
               ? truth
               : NULL;
}

static pto_node *elementwise(pto_lowering *l, const pto_statement *s, pto_node *const *operands)
{
    bool chooses = s->kind == PTO_DO_CHOOSE;
    pto_node *node =
        pto_node_new(l, chooses ? PTO_NODE_CHOOSE : PTO_NODE_MAP, s->dtype, s->rank, ones);
    const pto_node *inner = chooses && s->op == PTO_SYM_NE && is_number(operands[1], 0)
                                ? comparison_behind(operands[0])
                                : NULL;
    node->statement = s;
    node->index = inner ? inner->index : s->op;
    for (int i = 0; i < s->operand_count; i++) {
        broadcast(l, &node->at, &operands[i]->at);
        pto_node_add_operand(node, inner && i < 2 ? inner->operand[i] : operands[i]);
    }
    return node;
}

static pto_node *fold(pto_lowering *l, const pto_statement *s, pto_node *source)
{
    pto_node *node = pto_node_new(l, PTO_NODE_FOLD, s->dtype, s->rank, source->at.shape);
    node->statement = s;
    memcpy(node->at.valid, source->at.valid, sizeof node->at.valid);
    node->at.shape[s->axis] = node->at.valid[s->axis] = 1;
    pto_node_add_operand(node, source);
    pto_node_link(node, &l->folds);
    return node;
}

static void assemble(pto_lowering *l, const pto_statement *s, pto_node *value, pto_node *place)
{
    int64_t offset[PTO_MAX_RANK], skipped[PTO_MAX_RANK], size[PTO_MAX_RANK];
    evaluate_all(l, s->offset, s->rank, offset);
    bool starts_outside = false;
    for (int axis = 0; axis < s->rank; axis++) {
        skipped[axis] = offset[axis] < 0 ? -PTO_MAX(offset[axis], -value->at.valid[axis]) : 0;
        size[axis] = value->at.valid[axis] - skipped[axis];
        offset[axis] = PTO_MAX(offset[axis], 0);
        starts_outside |= skipped[axis] > 0;
    }
    if (starts_outside) {
        pto_compute(l, value);
        pto_node *rest = pto_node_share(l, value, PTO_NODE_STORED);
        pto_node_window(rest, skipped, size);
        pto_node_release(l, value);
        value = rest;
    }
    pto_node_window(place, offset, size);
    memcpy(place->at.valid, place->reach, sizeof place->reach);
    pto_queue_store(l, value, place, s->atomic);
}

/* Writes a value to a parameter, row-major from its start. Returns the parameter's new place. */
static pto_node *move_to_parameter(pto_lowering *l, int32_t parameter, pto_node *value)
{
    const pto_tensor *tensor = &l->program->tensors.items[parameter];
    pto_area *area = &l->parameters[l->parameters[parameter].tensor];
    const pto_region *at = &value->at;
    int64_t elements = 1, end = 1;
    for (int axis = at->rank - 1; axis >= 0; elements *= at->shape[axis--])
        end += (at->valid[axis] - 1) * elements;
    bool fits = pto_dtype_bytes(at->dtype, elements) <= tensor->bytes;
    /* A tile that overhangs the parameter keeps its rows where the parameter has them. */
    bool overhangs = !fits && at->rank == tensor->rank && at->dtype == tensor->dtype &&
                     pto_extents_within(at->rank, at->valid, tensor->shape);
    if (!overhangs && !pto_node_is_empty(value) && pto_dtype_bytes(at->dtype, end) > tensor->bytes)
        pto_lower_fail(l, PTO_KIND_BOUNDS,
                       "a value of %" PRId64 " bytes is moved into %s, which has %" PRId64,
                       pto_dtype_bytes(at->dtype, end), tensor->name, tensor->bytes);
    pto_node *place =
        pto_place_new(l, area, at->dtype, at->rank, overhangs ? tensor->shape : at->shape);
    memcpy(place->at.shape, at->shape, sizeof at->shape);
    memcpy(place->at.valid, at->valid, sizeof at->valid);
    if (!fits)
        memcpy(place->reach, at->valid, sizeof at->valid);
    pto_queue_store(l, value, pto_node_share(l, place, PTO_NODE_PLACE), PTO_ATOMIC_NONE);
    return place;
}

static int64_t read_element(pto_lowering *l, const pto_statement *s, pto_node *source)
{
    int64_t index[PTO_MAX_RANK];
    evaluate_all(l, s->offset, source->at.rank, index);
    pto_compute(l, source);
    pto_missed_read *missed = &l->scalars.missed[s->target];
    missed->origin = NULL;
    for (int axis = 0; axis < source->at.rank; axis++) {
        if (index[axis] < 0 || index[axis] >= source->reach[axis]) {
            *missed = (pto_missed_read){&s->origin, axis, index[axis], source->reach[axis]};
            return 0;
        }
    }
    pto_window element = pto_region_window(&source->at, index, ones);
    return pto_scalar_from_bits(source->at.dtype, pto_edges_read(l, &element)).integer;
}

static pto_node *make_value(pto_lowering *l, const pto_statement *s, pto_node *const *operands)
{
    int64_t shape[PTO_MAX_RANK];
    switch (s->kind) {
    case PTO_DO_DECLARE:
        evaluate_all(l, s->shape, s->rank, shape);
        return pto_place_new(l, NULL, s->dtype, s->rank, shape);
    case PTO_DO_MOVE:
        operands[0]->is_alias = operands[0]->kind == PTO_NODE_PLACE;
        return pto_node_hold(operands[0]);
    case PTO_DO_VIEW:
        return view(l, s, operands[0]);
    case PTO_DO_RETYPE:
        return retype(l, s, operands[0]);
    case PTO_DO_REORDER:
        return reorder(l, s, operands[0]);
    case PTO_DO_CONSTANT:
    case PTO_DO_IOTA:
        return constant(l, s);
    case PTO_DO_EXPAND:
        return expand(l, s, operands[0]);
    case PTO_DO_MAP:
    case PTO_DO_CHOOSE:
        return elementwise(l, s, operands);
    case PTO_DO_FOLD:
        return fold(l, s, operands[0]);
    default:
        return reshape(l, s, operands[0]);
    }
}

static int32_t parameter_written(const pto_lowering *l, const pto_statement *s)
{
    return s->kind == PTO_DO_MOVE ? l->r->slots.items[s->result[0]]->parameter : -1;
}

static bool wants_place(pto_lowering *l, const pto_statement *s, int operand)
{
    if (s->kind == PTO_DO_MOVE)
        return held(l, s, 0)->is_alias && parameter_written(l, s) < 0;
    if (s->kind == PTO_DO_CUSTOM)
        return s->custom->op->in_place && operand == 0;
    return s->kind == PTO_DO_ALIAS || (s->kind == PTO_DO_ASSEMBLE && operand == 1);
}

/* Runs a statement that is not control flow. A trial keeps the operands that die there. */
static void execute(pto_lowering *l, const pto_statement *s, bool is_trial)
{
    pto_node *operands[PTO_MAX_OPERANDS] = {0}, *results[PTO_MAX_RESULTS] = {0};
    /* A variable may be carried round a loop before it has a value; only using it is a fault. */
    if (s->kind == PTO_DO_MOVE && !l->slots[s->operand[0]] && parameter_written(l, s) < 0) {
        assign(l, s->result[0], NULL);
        return;
    }
    for (int i = 0; i < s->operand_count; i++)
        operands[i] = s->kind == PTO_DO_VALID
                          ? pto_node_hold(held(l, s, i))
                          : (wants_place(l, s, i) ? place_of : value_of)(l, s, i);
    for (int i = 0; i < s->operand_count && !is_trial; i++)
        if (s->dead_operands & PTO_BIT(i))
            assign(l, s->operand[i], NULL);
    int32_t parameter = parameter_written(l, s);
    if (s->kind == PTO_DO_SET_CELL) {
        pto_set_register(&l->scalars, s->target, pto_lower_scalar(l, s->shape[0]));
    } else if (s->kind == PTO_DO_GET_CELL) {
        pto_set_register(&l->scalars, s->target, l->scalars.registers[s->op]);
    } else if (s->kind == PTO_DO_VALID) {
        pto_set_register(&l->scalars, s->target, operands[0]->at.valid[s->axis]);
    } else if (s->kind == PTO_DO_READ) {
        pto_set_register(&l->scalars, s->target, read_element(l, s, operands[0]));
    } else if (s->kind == PTO_DO_CUSTOM) {
        pto_call_begin(l, s, operands, results);
    } else if (s->kind == PTO_DO_ASSEMBLE) {
        assemble(l, s, operands[0], operands[1]);
        operands[0] = operands[1] = NULL;
    } else if (parameter >= 0) {
        results[0] = move_to_parameter(l, parameter, operands[0]);
        operands[0] = NULL;
    } else {
        results[0] = make_value(l, s, operands);
    }
    for (int i = 0; i < s->operand_count; i++)
        pto_node_release(l, operands[i]);
    if (s->kind == PTO_DO_RESHAPE || s->kind == PTO_DO_MAP || s->kind == PTO_DO_CHOOSE)
        results[0] = pto_move_reshapes(l, results[0]);
    for (int i = 0; i < s->result_count; i++) {
        assign(l, s->result[i], results[i]);
        if (s->dead_results & PTO_BIT(i))
            assign(l, s->result[i], NULL);
    }
}

static void drop(pto_lowering *l, const pto_statement *s)
{
    for (uint32_t i = 0; i < s->dropped_count; i++)
        assign(l, s->dropped[i], NULL);
}

/* Each iteration's work becomes tasks of its own, so that iterations can run side by side. */
static void end_iteration(pto_lowering *l)
{
    for (size_t i = 0; i < l->assigned.count; i++) {
        pto_node *node = l->slots[l->assigned.items[i]];
        if (node && !pto_node_is_cheap(node))
            pto_queue_keep(l, node);
    }
    l->assigned.count = 0;
    pto_flush(l);
}

static void run(pto_lowering *l, uint32_t first, uint32_t end);

static void run_loop(pto_lowering *l, uint32_t number)
{
    const pto_statement *s = &l->r->statements.items[number];
    int64_t index = pto_lower_scalar(l, s->shape[0]), stop = pto_lower_scalar(l, s->shape[1]),
            step = pto_lower_scalar(l, s->shape[2]);
    if (step == 0)
        pto_lower_fail(l, PTO_KIND_SHAPE, "the step of a loop is 0");
    for (bool wrapped = false; !wrapped && (step > 0 ? index < stop : index > stop);
         wrapped = __builtin_add_overflow(index, step, &index)) {
        drop(l, s);
        end_iteration(l);
        if (++l->iterations > PTO_MAX_ITERATIONS)
            pto_lower_fail(l, PTO_KIND_NONE, "the loops run more than %d iterations in all",
                           PTO_MAX_ITERATIONS);
        if (l->keep_going && l->iterations % 1024 == 0 && !l->keep_going())
            pto_lower_try(l, pto_fail(l->error, PTO_INTERRUPTED, "interrupted"));
        pto_set_register(&l->scalars, s->target, index);
        run(l, number + 1, s->partner);
    }
    drop(l, &l->r->statements.items[s->partner]);
    end_iteration(l);
}

/* The statement after this one, or after the loop or branch that it opens. */
static uint32_t next_sibling(const pto_statement *all, uint32_t number)
{
    if (all[number].kind == PTO_DO_IF)
        return all[all[number].partner].partner + 1;
    return (all[number].kind == PTO_DO_LOOP ? all[number].partner : number) + 1;
}

static bool only_assigns(const pto_lowering *l, const pto_statement *s)
{
    return s->result_count > 0 && parameter_written(l, s) < 0 &&
           !(s->kind == PTO_DO_CUSTOM && s->custom->op->in_place);
}

static bool has_operands(const pto_lowering *l, const pto_statement *s)
{
    for (int i = 0; i < s->operand_count; i++)
        if (!l->slots[s->operand[i]])
            return false;
    return true;
}

/* Runs the statements whose effects can be undone. */
static void try_values(pto_lowering *l, uint32_t first, uint32_t end)
{
    const pto_statement *all = l->r->statements.items;
    for (; first < end; first = next_sibling(all, first)) {
        const pto_statement *s = &all[first];
        if (!only_assigns(l, s) || !has_operands(l, s))
            continue;
        for (int i = 0; i < s->result_count; i++) {
            pto_node *node = l->slots[s->result[i]];
            pto_saved_slot saved = {s->result[i], node ? pto_node_hold(node) : NULL};
            pto_lower_need_memory(l, PTO_PUSH(l->saved, saved));
        }
        l->origin = &s->origin;
        execute(l, s, true);
    }
}

/* Sets the scalars that an arm reads from `first` to `end`. The arm's values are made only if they
 * are read; `made` is how far that has gone. */
static void try_scalars(pto_lowering *l, uint32_t first, uint32_t end, uint32_t *made)
{
    const pto_statement *all = l->r->statements.items;
    for (; first < end; first = next_sibling(all, first)) {
        const pto_statement *s = &all[first];
        if (s->kind != PTO_DO_GET_CELL && s->kind != PTO_DO_READ && s->kind != PTO_DO_VALID)
            continue;
        if (s->reads_own_scope) {
            try_values(l, *made, first);
            *made = first;
        }
        l->origin = &s->origin;
        if (has_operands(l, s))
            execute(l, s, true);
        else /* Every arm must see the same value, so that one is taken and finds the error. */
            pto_set_register(&l->scalars, s->target, 0);
    }
}

static bool assumptions_hold(pto_lowering *l, uint32_t first, uint32_t end)
{
    const pto_statement *all = l->r->statements.items;
    bool hold = true;
    for (uint32_t i = first, made = first; i < end && hold; i = next_sibling(all, i)) {
        if (all[i].kind == PTO_DO_ASSUME) {
            try_scalars(l, first, i, &made);
            first = i;
            hold = pto_lower_scalar(l, all[i].shape[0]);
        }
    }
    for (; l->saved.count > 0; l->saved.count--) {
        const pto_saved_slot *saved = &l->saved.items[l->saved.count - 1];
        assign(l, saved->slot, saved->node);
    }
    return hold;
}

static void run_branch(pto_lowering *l, uint32_t number)
{
    const pto_statement *arm = &l->r->statements.items[number];
    if (!(arm->shape[0] ? pto_lower_scalar(l, arm->shape[0]) != 0
                        : assumptions_hold(l, number + 1, arm->partner))) {
        number = arm->partner;
        arm = &l->r->statements.items[number];
    }
    drop(l, arm);
    run(l, number + 1, arm->partner);
}

static void run(pto_lowering *l, uint32_t first, uint32_t end)
{
    const pto_statement *all = l->r->statements.items;
    for (uint32_t i = first; i < end; i = next_sibling(all, i)) {
        l->origin = &all[i].origin;
        if (all[i].kind == PTO_DO_LOOP)
            run_loop(l, i);
        else if (all[i].kind == PTO_DO_IF)
            run_branch(l, i);
        else if (all[i].kind != PTO_DO_ASSUME)
            execute(l, &all[i], false);
        else if (!pto_lower_scalar(l, all[i].shape[0]))
            pto_lower_fail(l, PTO_KIND_NONE,
                           "this condition reads what its own path stores or computes in a loop; "
                           "put that work in an earlier loop");
    }
}

void pto_interpret(pto_lowering *l)
{
    for (size_t i = 0; i < l->r->parameters.count; i++) {
        const pto_tensor *tensor = &l->program->tensors.items[i];
        l->slots[l->r->parameters.items[i].declared.id] = pto_place_new(
            l, &l->parameters[l->parameters[i].tensor], tensor->dtype, tensor->rank, tensor->shape);
    }
    run(l, 0, (uint32_t)l->r->statements.count);
    pto_flush(l);
}
