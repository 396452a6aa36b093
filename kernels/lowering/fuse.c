/* Gathers the work behind a store into one kernel. Whatever cannot join it (an operator with its
 * own emitter, a fold along another axis, more than UB holds) is an obstacle: that goes to memory
 * first, and gathering starts again. */
#include "kernels/lowering/vector.h"

#include <stdlib.h>
#include <string.h>

enum {
    MAX_ITEMS = 2 * PTO_MAX_FUSED_STEPS,
    MAX_STORES = 24,
    SHARE_ELEMENTS = 1 << 14, /* the least that is worth a core of its own in a fold */
};

/* A node, with the axis of the domain that each of its own follows; -1 stays at position 0. */
typedef struct {
    pto_node *node;
    int8_t axis[PTO_MAX_RANK];
    int step, first_item; /* the items from that one to this one were made for it */
} item;

typedef enum { COMPUTE, PAD, SHARE_OUT } remedy;

/* What a failed attempt to add a store must restore. */
typedef struct {
    int item_count, store_count, step_count, fold_axis;
} progress;

struct pto_fusion {
    pto_lowering *l;
    progress now;
    item items[MAX_ITEMS];
    pto_store stores[MAX_STORES];
    pto_node *obstacle;
    remedy remedy;
    bool has_companions; /* so the obstacle may be theirs */
    pto_vector_kernel *fused;
};

void pto_fusion_free(pto_fusion *f)
{
    if (!f)
        return;
    free(f->fused);
    free(f);
}

static pto_fusion *fusion_of(pto_lowering *l)
{
    if (!l->fusion) {
        pto_fusion *f = l->fusion = malloc(sizeof *f);
        pto_lower_need_memory(l, f);
        f->l = l;
        f->fused = malloc(pto_kernel_bytes(PTO_MAX_FUSED_STEPS + MAX_STORES));
        pto_lower_need_memory(l, f->fused);
    }
    return l->fusion;
}

static int blocked(pto_fusion *f, pto_node *node, remedy how)
{
    f->obstacle = node;
    f->remedy = how;
    return -1;
}

/* The value whose work is nearest half of all that is gathered, to be spilled; or NULL. */
static pto_node *middle_value(const pto_fusion *f)
{
    pto_node *best = NULL;
    int best_distance = MAX_ITEMS;
    for (int i = 0; i < f->now.item_count; i++) {
        const item *it = &f->items[i];
        int distance = abs(i - it->first_item - f->now.item_count / 2);
        if (it->node->kind >= PTO_NODE_MAP && it->node != f->stores[0].value &&
            distance < best_distance) {
            best = it->node;
            best_distance = distance;
        }
    }
    return best;
}

static int add_step(pto_fusion *f, const pto_vector_step *step)
{
    pto_vector_step *steps = f->fused->step;
    for (int i = 0; step->kind == PTO_STEP_LOAD && i < f->now.step_count; i++)
        if (steps[i].kind == PTO_STEP_LOAD && steps[i].tensor == step->tensor &&
            steps[i].offset == step->offset && steps[i].dtype == step->dtype &&
            !memcmp(steps[i].stride, step->stride, sizeof step->stride))
            return i;
    steps[f->now.step_count] = *step;
    return f->now.step_count++;
}

static int64_t extent_at(const pto_fusion *f, int axis)
{
    return axis < 0 ? 1 : f->fused->extent[axis];
}

static void set_address(const pto_fusion *f, pto_vector_step *step, const pto_region *at,
                        const int8_t *axes)
{
    step->tensor = at->tensor;
    step->offset = at->offset;
    for (int i = 0; i < at->rank; i++)
        if (extent_at(f, axes[i]) > 1)
            step->stride[axes[i]] = at->stride[i];
}

/* The axes of the domain, longer than 1, that an item does not follow. */
static uint32_t unused_axes(const pto_fusion *f, const item *it)
{
    uint32_t unused = 0;
    for (int axis = 0; axis < PTO_AXIS_ROWS; axis++)
        unused |= (uint32_t)(f->fused->extent[axis] > 1) << axis;
    for (int i = 0; i < it->node->at.rank; i++)
        unused &= it->axis[i] < 0 ? ~0U : ~PTO_BIT(it->axis[i]);
    return unused;
}

static void note_wishes(pto_fusion *f, const pto_origin *origin, const item *it)
{
    for (int i = 0; i < PTO_MIN(it->node->at.rank, origin->tiling->vec_rank); i++)
        if (it->axis[i] >= 0 && !f->fused->tile[it->axis[i]])
            f->fused->tile[it->axis[i]] = origin->tiling->vec_tile[i];
}

/* How many cores should share the axis of a fold that has too few results to occupy them. */
static int64_t shares_for(const pto_lowering *l, const pto_node *fold)
{
    const pto_region *at = &fold->operand[0]->at;
    int axis = fold->statement->axis;
    int64_t results =
        pto_region_count(at, 0, axis) *
        pto_ceil_div(pto_region_count(at, axis + 1, at->rank), INT64_C(4) * PTO_ALIGNED_ELEMENTS);
    int64_t cores = pto_resolved_tiling(l, &fold->statement->origin, PTO_TASK_VECTOR).cores;
    int64_t busy_cores = PTO_MIN(cores, pto_region_count(at, 0, at->rank) / SHARE_ELEMENTS);
    return results == 0 || at->valid[axis] <= 2 * cores || busy_cores < 4 * results
               ? 1
               : busy_cores / results;
}

/* The axis of the domain for a fold to run along, or -1 if there is none. */
static int claim_fold_axis(pto_fusion *f, const item *it, int64_t extent)
{
    uint32_t unused = unused_axes(f, it);
    if (f->now.fold_axis < 0 && !unused) {
        f->fused->extent[PTO_MAX_RANK] = extent;
        unused = PTO_BIT(PTO_MAX_RANK);
    }
    int axis = __builtin_popcount(unused) == 1 ? __builtin_ctz(unused) : -1;
    if (axis < 0 || f->fused->extent[axis] != extent ||
        (f->now.fold_axis >= 0 && f->now.fold_axis != axis))
        return -1;
    return f->now.fold_axis = axis;
}

static int visit(pto_fusion *f, item it);

static int visit_fold(pto_fusion *f, const item *it, pto_vector_step *step)
{
    pto_node *node = it->node;
    item source = *it;
    source.node = node->operand[0];
    int axis = node->statement->axis;
    int64_t extent = source.node->at.valid[axis];
    step->op = (uint16_t)node->statement->op;
    if (extent == 1)
        return visit(f, source);
    if (extent == 0) {
        pto_tile padded = {.dtype = step->dtype,
                           .pad = step->op == PTO_TMAX   ? PTO_PAD_MIN
                                  : step->op == PTO_TMIN ? PTO_PAD_MAX
                                                         : PTO_PAD_ZERO};
        step->kind = PTO_STEP_CONSTANT;
        step->scalar = pto_scalar_from_bits(
            step->dtype, step->op == PTO_TMUL ? pto_encode(step->dtype, 1, PTO_ROUND_NONE, false)
                                              : pto_pad_bits(&padded));
        return add_step(f, step);
    }
    bool is_shared_out = f->stores[0].share && f->stores[0].value == node;
    if (!is_shared_out && shares_for(f->l, node) > 1)
        return blocked(f, node, SHARE_OUT);
    if (f->stores[0].share && !is_shared_out)
        return blocked(f, node, COMPUTE);
    source.axis[axis] = (int8_t)claim_fold_axis(f, it, extent);
    if (source.axis[axis] < 0)
        return blocked(f, node, COMPUTE);
    note_wishes(f, step->origin, &source);
    int input = visit(f, source);
    step->kind = PTO_STEP_FOLD;
    step->input[step->input_count++] = (uint16_t)input;
    return input < 0 ? -1 : add_step(f, step);
}

static int visit_reshape(pto_fusion *f, const item *it)
{
    item source = {it->node->operand[0]};
    int axes[PTO_MAX_RANK];
    if (!pto_match_axes(&source.node->at, it->node->at.rank, it->node->at.shape, axes))
        return blocked(f, it->node, COMPUTE);
    for (int i = 0; i < source.node->at.rank; i++)
        source.axis[i] = (int8_t)(axes[i] < 0 ? -1 : it->axis[axes[i]]);
    return visit(f, source);
}

static int visit_elementwise(pto_fusion *f, const item *it, pto_vector_step *step)
{
    const pto_node *node = it->node;
    /* Work that has moved across a reshape no longer has the axes that its tile shape is for. */
    if (node->kind != PTO_NODE_EXPAND && node->at.rank == node->statement->rank)
        note_wishes(f, step->origin, it);
    for (int i = 0; i < node->operand_count; i++) {
        item source = {node->operand[i]};
        memcpy(source.axis, it->axis + node->at.rank - source.node->at.rank,
               (size_t)source.node->at.rank);
        int input = visit(f, source);
        if (input < 0 || node->kind == PTO_NODE_EXPAND)
            return input;
        step->input[step->input_count++] = (uint16_t)input;
    }
    step->kind = node->kind == PTO_NODE_MAP ? PTO_STEP_MAP : PTO_STEP_CHOOSE;
    step->op = (uint16_t)node->index;
    step->round = node->statement->round;
    step->saturate = node->statement->saturate;
    return add_step(f, step);
}

static int visit_new(pto_fusion *f, const item *it)
{
    pto_node *node = it->node;
    pto_vector_step step = {.dtype = (uint8_t)node->at.dtype,
                            .origin =
                                node->statement ? &node->statement->origin : f->stores[0].origin};
    switch (node->kind) {
    case PTO_NODE_STORED:
        for (int i = 0; i < node->at.rank; i++)
            if (extent_at(f, it->axis[i]) > node->reach[i])
                return blocked(f, node, PAD);
        step.kind = PTO_STEP_LOAD;
        set_address(f, &step, &node->at, it->axis);
        return add_step(f, &step);
    case PTO_NODE_CONSTANT:
        step.kind = PTO_STEP_CONSTANT;
        step.scalar = node->scalar;
        return add_step(f, &step);
    case PTO_NODE_IOTA:
        step.kind = PTO_STEP_IOTA;
        step.offset = node->scalar.integer;
        if (it->axis[node->statement->axis] >= 0)
            step.stride[it->axis[node->statement->axis]] = 1;
        return add_step(f, &step);
    case PTO_NODE_RESHAPE:
        return visit_reshape(f, it);
    case PTO_NODE_FOLD:
        return visit_fold(f, it, &step);
    case PTO_NODE_RESULT:
        return blocked(f, node, COMPUTE);
    default:
        return visit_elementwise(f, it, &step);
    }
}

/* The step that gives an item's value, or -1 at an obstacle. */
static int visit(pto_fusion *f, item it)
{
    for (int i = 0; i < PTO_MAX_RANK; i++)
        if (i >= it.node->at.rank || it.node->at.shape[i] == 1 || extent_at(f, it.axis[i]) == 1)
            it.axis[i] = -1;
    for (const item *old = f->items; old < f->items + f->now.item_count; old++)
        if (old->node == it.node && !memcmp(old->axis, it.axis, sizeof it.axis))
            return old->step;
    it.first_item = f->now.item_count;
    it.step = visit_new(f, &it);
    if (it.step < 0)
        return -1;
    if (f->now.step_count >= PTO_MAX_FUSED_STEPS || f->now.item_count == MAX_ITEMS)
        return blocked(f, middle_value(f), COMPUTE);
    f->items[f->now.item_count++] = it;
    return it.step;
}

/* Whether writing these extents of an item covers the domain, with each element written once. */
static bool covers_domain(const pto_fusion *f, const item *it, const int64_t *extents)
{
    for (int i = 0; i < it->node->at.rank; i++)
        if (extents[i] != extent_at(f, it->axis[i]))
            return false;
    uint32_t unused = unused_axes(f, it);
    return !unused ||
           (f->now.fold_axis >= 0 && unused == PTO_BIT(f->now.fold_axis) && !f->stores[0].share);
}

static void add_store(pto_fusion *f, const item *it, pto_store store)
{
    pto_vector_step step = {PTO_STEP_STORE,
                            (uint8_t)store.value->at.dtype,
                            .input_count = 1,
                            .input = {(uint16_t)it->step},
                            .atomic = (uint8_t)store.atomic,
                            .origin = store.origin};
    set_address(f, &step, &store.place->at, it->axis);
    add_step(f, &step);
    f->stores[f->now.store_count++] = store;
}

/* A node laid over the domain axis for axis. */
static item upright(pto_node *node, const int64_t *extents)
{
    item it = {node};
    for (int i = 0; i < PTO_MAX_RANK; i++)
        it.axis[i] = (int8_t)(i < node->at.rank && extents[i] > 1 ? i : -1);
    return it;
}

/* Whether a node reads anything that the kernel has in UB already. */
static bool shares_work(const pto_fusion *f, const pto_node *node, int depth)
{
    for (int i = 0; i < f->now.item_count && node->kind != PTO_NODE_CONSTANT; i++)
        if (f->items[i].node == node)
            return true;
    for (int i = 0; i < node->operand_count && depth > 0 && node->kind != PTO_NODE_RESULT; i++)
        if (shares_work(f, node->operand[i], depth - 1))
            return true;
    return false;
}

/* Adds the work for these extents of a second value, if it suits the domain. */
static bool try_companion(pto_fusion *f, item *it, const int64_t *extents, int depth)
{
    for (int i = 0; i < it->node->at.rank; i++)
        if (extents[i] != 1 && extents[i] != f->fused->extent[i])
            return false;
    if (f->now.store_count >= MAX_STORES / 2 || f->stores[0].share ||
        !shares_work(f, it->node, depth))
        return false;
    progress before = f->now;
    int64_t spare_extent = f->fused->extent[PTO_MAX_RANK];
    it->step = visit(f, *it);
    if (it->step >= 0 && spare_extent == f->fused->extent[PTO_MAX_RANK] &&
        covers_domain(f, it, extents))
        return true;
    f->now = before;
    f->fused->extent[PTO_MAX_RANK] = spare_extent;
    return false;
}

static bool is_gathered(const pto_fusion *f, const pto_node *node)
{
    for (int i = 0; i < f->now.item_count; i++)
        if (f->items[i].node == node)
            return true;
    return false;
}

/* Pending stores that share work join the kernel. So do folds of what it computes, since keeping
 * their results is cheaper than keeping their operands. Returns a mask of the former. */
static uint32_t add_companions(pto_fusion *f)
{
    pto_lowering *l = f->l;
    uint32_t joined = 0;
    for (int i = 0; i < l->pending_count; i++) {
        const int64_t *extents = l->pending[i].place->at.valid;
        item it = upright(l->pending[i].value, extents);
        if (try_companion(f, &it, extents, 4)) {
            add_store(f, &it, l->pending[i]);
            joined |= PTO_BIT(i);
        }
    }
    int looked_at = 0;
    for (pto_node *fold = l->folds; fold && looked_at++ < MAX_STORES; fold = fold->next) {
        item it = upright(fold, fold->at.valid);
        if (!is_gathered(f, fold) && !pto_node_is_empty(fold))
            try_companion(f, &it, fold->at.valid, 2);
    }
    return joined;
}

/* Counts in `inside` the references to each node that end with this kernel. */
static void count_references(pto_fusion *f)
{
    uint32_t mark = ++f->l->visit;
    for (int i = 0; i < f->now.item_count; i++)
        f->items[i].node->inside = 0;
    for (int i = 0; i < f->now.store_count; i++)
        f->stores[i].value->inside++;
    for (int i = f->now.item_count - 1; i >= 0; i--) {
        pto_node *node = f->items[i].node;
        /* A cheap value that is still wanted stays as it is, and so goes on wanting its operands.
         */
        bool stays = node->references > node->inside &&
                     (node->kind <= PTO_NODE_RESHAPE || pto_node_is_cheap(node));
        for (int j = 0; j < node->operand_count && node->visit != mark && !stays; j++)
            node->operand[j]->inside++;
        node->visit = mark;
    }
}

/* Whether a value that is wanted later goes to memory already, or now does, by these stores. */
static bool keep_by_store(pto_fusion *f, const pto_node *node)
{
    for (int i = 0; i < f->now.store_count; i++) {
        if (f->stores[i].value == node &&
            (f->stores[i].share || pto_store_is_whole(&f->stores[i]))) {
            f->stores[i].rehomes |= !f->stores[i].share;
            return true;
        }
    }
    return false;
}

/* Stores the values that are wanted after this kernel. */
static bool keep_survivors(pto_fusion *f)
{
    count_references(f);
    for (int i = 0; i < f->now.item_count; i++) {
        const item *it = &f->items[i];
        pto_node *node = it->node;
        if (node->references <= node->inside || node->kind <= PTO_NODE_RESHAPE ||
            pto_node_is_cheap(node) || keep_by_store(f, node) || pto_node_is_empty(node))
            continue;
        if (f->now.store_count == MAX_STORES || !covers_domain(f, it, node->at.valid))
            return blocked(f, node, COMPUTE) == 0;
        add_store(f, it, pto_store_to_scratch(f->l, node));
    }
    return true;
}

/* The lead's last operator names the kernel and gives its tiling. */
static const pto_origin *origin_of(const pto_store *lead)
{
    const pto_node *node = lead->value;
    while (node->kind == PTO_NODE_RESHAPE)
        node = node->operand[0];
    return node->kind > PTO_NODE_STORED && node->statement ? &node->statement->origin
                                                           : lead->origin;
}

static bool attempt(pto_fusion *f, pto_store lead, bool alone)
{
    pto_lowering *l = f->l;
    *f->fused = (pto_vector_kernel){PTO_PAYLOAD_VECTOR};
    for (int axis = 0; axis < PTO_AXES; axis++)
        f->fused->extent[axis] = axis < lead.place->at.rank ? lead.place->at.valid[axis] : 1;
    if (lead.share)
        f->fused->extent[lead.value->statement->axis] = 1;
    f->now = (progress){.fold_axis = -1};
    f->stores[0] = lead;
    f->has_companions = false;
    item root = upright(lead.value, f->fused->extent);
    root.step = visit(f, root);
    if (root.step < 0)
        return false;
    note_wishes(f, origin_of(&lead), &root);
    add_store(f, &root, lead);
    int own_steps = f->now.step_count;
    uint32_t joined = alone ? 0 : add_companions(f);
    f->has_companions = f->now.step_count > own_steps;
    int asked_for = f->now.store_count;
    bool done = keep_survivors(f);
    if (done) {
        f->fused->step_count = f->now.step_count;
        f->fused->fold_axis = f->now.fold_axis;
        pto_vector_plan *plan = pto_vector_plan_for(l, f->fused, lead.share, origin_of(&lead));
        done = plan;
        if (!plan)
            blocked(f, middle_value(f), COMPUTE);
        else if (l->sink)
            pto_vector_submit(l, plan, &lead);
    }
    for (int i = l->pending_count - 1; i >= 0 && done; i--)
        if (joined & PTO_BIT(i))
            pto_take_pending(l, i);
    for (int i = done ? 0 : asked_for; i < f->now.store_count; i++) {
        f->stores[i].rehomes &= done;
        pto_store_finish(l, &f->stores[i]);
    }
    return done;
}

/* Folds shares of the axis on different cores, and leaves the node to fold their results. */
static void share_out(pto_lowering *l, pto_node *fold)
{
    int axis = fold->statement->axis;
    int64_t extent = fold->operand[0]->at.valid[axis], shape[PTO_MAX_RANK];
    int64_t share = pto_ceil_div(extent, shares_for(l, fold));
    if (share > PTO_ALIGNED_ELEMENTS)
        share = pto_round_up(share, PTO_ALIGNED_ELEMENTS);
    memcpy(shape, fold->at.valid, sizeof shape);
    shape[axis] = pto_ceil_div(extent, share);
    pto_node *place = pto_place_new(l, NULL, fold->at.dtype, fold->at.rank, shape);
    pto_node *partial = pto_node_share(l, place, PTO_NODE_STORED);
    memcpy(partial->at.shape, fold->at.shape, sizeof shape);
    partial->at.shape[axis] = shape[axis];
    /* Off the list, no other kernel computes it meanwhile. */
    pto_node_unlink(fold);
    pto_fuse_and_run(l, (pto_store){pto_node_hold(fold), place, .share = share,
                                    .origin = &fold->statement->origin});
    pto_node_release(l, fold->operand[0]);
    fold->operand[0] = partial;
}

static void clear_obstacle(pto_lowering *l, const pto_fusion *f)
{
    if (!f->obstacle)
        pto_lower_fail(l, PTO_KIND_NONE,
                       "the smallest tiles of this operator do not fit in the %u bytes of UB",
                       l->limits->buffer_bytes[PTO_UB]);
    pto_node *obstacle = pto_node_hold(f->obstacle);
    if (f->remedy == PAD)
        pto_repack(l, obstacle, obstacle->at.shape);
    else if (f->remedy == SHARE_OUT)
        share_out(l, obstacle);
    else
        pto_compute(l, obstacle);
    pto_node_release(l, obstacle);
}

void pto_fuse_and_run(pto_lowering *l, pto_store store)
{
    pto_fusion *f = fusion_of(l);
    while (!pto_node_is_empty(store.place)) {
        /* A value that only needed some home may have found one as a by-product. */
        if (store.rehomes && store.value->kind == PTO_NODE_STORED &&
            store.place->area->is_scratch && store.place->area->references == 1) {
            store.rehomes = false;
            break;
        }
        if (attempt(f, store, false) || (f->has_companions && attempt(f, store, true)))
            return;
        clear_obstacle(l, f);
    }
    pto_store_finish(l, &store);
}
