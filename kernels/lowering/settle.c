/* Getting values into memory. Writes wait in a short queue so that those with work in common share
 * a kernel. No two of them overlap, and none spoils what another reads, so any order will do. */
#include "kernels/lowering/lowering.h"

#include <string.h>

pto_store pto_take_pending(pto_lowering *l, int index)
{
    pto_store store = l->pending[index];
    memmove(&l->pending[index], &l->pending[index + 1],
            (size_t)(--l->pending_count - index) * sizeof store);
    return store;
}

pto_store pto_store_to_scratch(pto_lowering *l, pto_node *value)
{
    return (pto_store){pto_node_hold(value),
                       pto_place_new(l, NULL, value->at.dtype, value->at.rank, value->at.valid),
                       .rehomes = true,
                       .origin = value->statement ? &value->statement->origin : l->origin};
}

bool pto_store_is_whole(const pto_store *store)
{
    return !store->atomic && !store->share &&
           pto_extents_within(store->value->at.rank, store->value->at.valid,
                              store->place->at.valid);
}

void pto_store_finish(pto_lowering *l, pto_store *store)
{
    if (store->rehomes)
        pto_node_rehome(l, store->value, store->place);
    pto_node_release(l, store->value);
    pto_node_release(l, store->place);
}

void pto_clear(pto_lowering *l, const pto_node *place)
{
    pto_node *all = pto_node_share(l, place, PTO_NODE_PLACE);
    pto_region *at = &all->at;
    if (pto_dtype_bits(at->dtype) == 4) {
        /* The chip fills only whole bytes. Such places are packed scratch. */
        *at =
            (pto_region){at->tensor,
                         PTO_UINT8,
                         1,
                         .offset = at->offset / 2,
                         .stride = {1},
                         .valid = {pto_dtype_bytes(at->dtype, pto_region_count(at, 0, at->rank))}};
    }
    pto_node *zero = pto_node_new(l, PTO_NODE_CONSTANT, at->dtype, at->rank, at->valid);
    zero->scalar.integer = 0;
    pto_fuse_and_run(l, (pto_store){zero, all, .origin = l->origin});
}

void pto_repack(pto_lowering *l, pto_node *node, const int64_t *extents)
{
    int rank = node->at.rank;
    pto_node *home = pto_place_new(l, NULL, node->at.dtype, rank, extents);
    if (!pto_extents_within(rank, extents, node->reach))
        pto_clear(l, home);
    pto_node *part = pto_node_share(l, home, PTO_NODE_PLACE);
    for (int axis = 0; axis < rank; axis++)
        part->at.valid[axis] = PTO_MIN(extents[axis], node->reach[axis]);
    pto_fuse_and_run(l, (pto_store){pto_node_hold(node), part, .origin = l->origin});
    pto_node_rehome(l, node, home);
    pto_node_release(l, home);
}

static void compute_reshape(pto_lowering *l, pto_node *node)
{
    pto_node *source = pto_node_hold(node->operand[0]);
    pto_compute(l, source);
    while (node->kind != PTO_NODE_STORED) {
        pto_node *home = pto_node_share(l, source, PTO_NODE_PLACE);
        if (pto_node_restride(home, node->at.rank, node->at.shape))
            pto_node_rehome(l, node, home);
        else
            pto_repack(l, source, source->at.shape);
        pto_node_release(l, home);
    }
    pto_node_release(l, source);
}

void pto_compute(pto_lowering *l, pto_node *node)
{
    if (node->kind == PTO_NODE_STORED)
        return;
    if (node->kind == PTO_NODE_RESULT) {
        pto_call_run(l, node->operand[0]);
        return;
    }
    if (node->kind == PTO_NODE_RESHAPE) {
        compute_reshape(l, node);
        return;
    }
    for (int i = 0; i < l->pending_count; i++) {
        if (l->pending[i].value == node && pto_store_is_whole(&l->pending[i])) {
            l->pending[i].rehomes = true;
            pto_fuse_and_run(l, pto_take_pending(l, i));
            return;
        }
    }
    pto_fuse_and_run(l, pto_store_to_scratch(l, node));
}

/* Reshapes the place instead of the value, which lets the work behind it write there directly. */
static void peel_reshapes(pto_lowering *l, pto_store *store)
{
    while (store->value->kind == PTO_NODE_RESHAPE && !store->rehomes) {
        pto_node *value = store->value, *source = value->operand[0];
        pto_node *place = pto_node_share(l, store->place, PTO_NODE_PLACE);
        memcpy(place->at.shape, value->at.shape, sizeof place->at.shape);
        memcpy(place->reach, place->at.valid, sizeof place->reach);
        if (!pto_node_restride(place, source->at.rank, source->at.shape) ||
            !pto_extents_within(source->at.rank, place->reach, source->at.valid)) {
            pto_node_release(l, place);
            return;
        }
        memcpy(place->at.valid, place->reach, sizeof place->reach);
        pto_node_release(l, store->place);
        store->place = place;
        store->value = pto_node_hold(source);
        pto_node_release(l, value);
    }
}

void pto_flush(pto_lowering *l)
{
    while (l->pending_count > 0) {
        /* The largest goes first, since smaller ones may be by-products of its kernel. */
        int lead = 0;
        int64_t most = 0;
        for (int i = 0; i < l->pending_count; i++) {
            const pto_region *at = &l->pending[i].place->at;
            if (pto_region_count(at, 0, at->rank) > most) {
                most = pto_region_count(at, 0, at->rank);
                lead = i;
            }
        }
        if (l->pending[lead].value->kind == PTO_NODE_RESULT)
            pto_call_run(l, l->pending[lead].value->operand[0]);
        else
            pto_fuse_and_run(l, pto_take_pending(l, lead));
    }
}

void pto_flush_area(pto_lowering *l, const pto_area *area)
{
    for (int i = 0; i < l->pending_count; i++)
        if (l->pending[i].place->area == area)
            pto_flush(l);
}

static void push(pto_lowering *l, pto_store store)
{
    l->pending[l->pending_count++] = store;
    if (l->pending_count == PTO_MAX_PENDING)
        pto_flush(l);
}

void pto_queue_keep(pto_lowering *l, pto_node *value)
{
    while (value->kind == PTO_NODE_RESHAPE)
        value = value->operand[0];
    if (value->kind <= PTO_NODE_STORED)
        return;
    for (int i = 0; i < l->pending_count; i++) {
        if (l->pending[i].value == value && pto_store_is_whole(&l->pending[i])) {
            l->pending[i].rehomes = true;
            return;
        }
    }
    push(l, pto_store_to_scratch(l, value));
}

/* One past the last byte of these extents of a node. */
static int64_t end_bytes(const pto_node *node, const int64_t *extents)
{
    int64_t last = node->at.offset;
    for (int axis = 0; axis < node->at.rank; axis++)
        last += (extents[axis] - 1) * node->at.stride[axis];
    return pto_dtype_bytes(node->at.dtype, last + 1);
}

static bool lies_before(const pto_node *a, const int64_t *extents, const pto_node *b)
{
    return 8 * end_bytes(a, extents) <= b->at.offset * pto_dtype_bits(b->at.dtype);
}

static bool box_of(const pto_node *node, const int64_t *extents, pto_box *box)
{
    pto_tensor unbounded = {.bytes = PTO_MAX_TENSOR_BYTES};
    pto_window window = pto_region_window(&node->at, NULL, extents);
    pto_error error;
    return pto_window_box(&window, &unbounded, box, &error) == PTO_OK;
}

/* Whether these extents of a node meet the valid part of a place in the same area. */
static bool meets(const pto_node *node, const int64_t *extents, const pto_node *place)
{
    if (lies_before(node, extents, place) || lies_before(place, place->at.valid, node))
        return false;
    pto_box a, b;
    return !box_of(node, extents, &a) || !box_of(place, place->at.valid, &b) ||
           pto_boxes_overlap(&a, &b);
}

static bool same_layout(const pto_region *a, const pto_region *b)
{
    if (a->tensor != b->tensor || a->offset != b->offset || a->rank != b->rank ||
        pto_dtype_bits(a->dtype) != pto_dtype_bits(b->dtype))
        return false;
    for (int axis = 0; axis < a->rank; axis++)
        if (b->valid[axis] > 1 && (a->stride[axis] != b->stride[axis] || a->shape[axis] == 1))
            return false;
    return true;
}

/* Whether every use of `reader` leads only to `node`, through work that keeps each element in its
 * position. Nodes are followed once all their references have been met. */
static bool owns(const pto_lowering *l, pto_node *node, const pto_node *reader)
{
    if (node == reader)
        return true;
    if (node->kind != PTO_NODE_MAP && node->kind != PTO_NODE_CHOOSE && node->kind != PTO_NODE_FOLD)
        return false;
    for (int i = 0; i < node->operand_count; i++) {
        pto_node *operand = node->operand[i];
        operand->inside = operand->visit == l->visit ? operand->inside + 1 : 1;
        operand->visit = l->visit;
        if (operand->inside == operand->references && owns(l, operand, reader))
            return true;
    }
    return false;
}

/* Whether a store reads each element of `reader` just before overwriting it, and nothing else will.
 */
static bool updates_in_step(pto_lowering *l, const pto_store *store, const pto_node *reader)
{
    const pto_region *written = &store->place->at;
    if (!same_layout(&reader->at, written) ||
        memcmp(reader->at.shape, store->value->at.shape, (size_t)written->rank * sizeof(int64_t)) !=
            0 ||
        (store->value->references > 1 && !store->rehomes))
        return false;
    l->visit++;
    return owns(l, store->value, reader);
}

void pto_protect_readers(pto_lowering *l, const pto_node *place, const pto_store *store)
{
    for (pto_node *reader = place->area->readers; reader;) {
        if (!meets(reader, reader->reach, place) || (store && updates_in_step(l, store, reader))) {
            reader = reader->next;
            continue;
        }
        int64_t extents[PTO_MAX_RANK];
        memcpy(extents, reader->reach, sizeof extents);
        if (l->pending_count > 0)
            pto_flush(l); /* which may be the last use of it */
        else
            pto_repack(l, reader, extents);
        reader = place->area->readers;
    }
}

void pto_queue_store(pto_lowering *l, pto_node *value, pto_node *place, pto_atomic atomic)
{
    pto_store store = {value, place, atomic, .origin = l->origin};
    memcpy(place->reach, place->at.valid, sizeof place->reach);
    if (!pto_node_is_empty(place))
        peel_reshapes(l, &store);
    for (int i = 0; i < l->pending_count; i++) {
        const pto_node *other = l->pending[i].place;
        if (other->area == store.place->area && meets(other, other->at.valid, store.place))
            pto_flush(l);
    }
    bool is_there = store.value->kind == PTO_NODE_STORED && !atomic &&
                    same_layout(&store.value->at, &store.place->at);
    if (is_there || pto_node_is_empty(store.place)) {
        pto_store_finish(l, &store);
        return;
    }
    store.rehomes = store.value->references > 1 && !pto_node_is_cheap(store.value) &&
                    pto_store_is_whole(&store);
    pto_protect_readers(l, store.place, &store);
    push(l, store);
}
