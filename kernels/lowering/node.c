/* Values and places, counted by reference, and the arithmetic of their strides. */
#include "kernels/lowering/lowering.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

static pto_node *take_node(pto_lowering *l, pto_node_kind kind)
{
    pto_node *node = l->free_nodes;
    if (node) {
        l->free_nodes = node->next;
    } else {
        pto_lower_need_memory(l, PTO_RESERVE(l->all_nodes, l->all_nodes.count + 1));
        node = l->all_nodes.items[l->all_nodes.count++] = malloc(sizeof *node);
        pto_lower_need_memory(l, node);
    }
    node->kind = kind;
    node->references = 1;
    node->depth = node->operand_count = 0;
    node->statement = NULL;
    node->area = NULL;
    node->link = NULL;
    node->is_alias = false;
    node->visit = 0;
    return node;
}

pto_node *pto_node_new(pto_lowering *l, pto_node_kind kind, pto_dtype dtype, int rank,
                       const int64_t *shape)
{
    pto_node *node = take_node(l, kind);
    node->at = (pto_region){.dtype = dtype, .rank = rank};
    double elements = 1;
    for (int axis = 0; axis < rank; axis++) {
        elements *= (double)PTO_MAX(shape[axis], 1);
        if (shape[axis] < 0 || elements > (double)PTO_MAX_TENSOR_BYTES)
            pto_lower_fail(l, PTO_KIND_SHAPE, "axis %d of a tensor cannot have extent %" PRId64,
                           axis, shape[axis]);
        node->at.shape[axis] = node->at.valid[axis] = node->reach[axis] = shape[axis];
    }
    return node;
}

pto_node *pto_node_hold(pto_node *node)
{
    node->references++;
    return node;
}

void pto_node_link(pto_node *node, pto_node **list)
{
    node->next = *list;
    node->link = list;
    if (*list)
        (*list)->link = &node->next;
    *list = node;
}

void pto_node_unlink(pto_node *node)
{
    if (!node->link)
        return;
    *node->link = node->next;
    if (node->next)
        node->next->link = node->link;
    node->link = NULL;
}

/* Lets go of whatever a node is made from. */
static void strip(pto_lowering *l, pto_node *node)
{
    pto_node_unlink(node);
    if (node->kind == PTO_NODE_RESULT)
        node->operand[0]->result[node->index] = NULL;
    if (node->area)
        pto_area_release(l, node->area);
    while (node->operand_count > 0)
        pto_node_release(l, node->operand[--node->operand_count]);
    node->area = NULL;
    node->depth = 0;
}

void pto_node_release(pto_lowering *l, pto_node *node)
{
    if (!node || --node->references > 0)
        return;
    strip(l, node);
    node->next = l->free_nodes;
    l->free_nodes = node;
}

void pto_node_add_operand(pto_node *node, pto_node *operand)
{
    node->operand[node->operand_count++] = pto_node_hold(operand);
    node->depth = PTO_MAX(node->depth, operand->depth + 1);
}

pto_node *pto_place_new(pto_lowering *l, pto_area *area, pto_dtype dtype, int rank,
                        const int64_t *shape)
{
    pto_node *place = pto_node_new(l, PTO_NODE_PLACE, dtype, rank, shape);
    int64_t elements = 1;
    for (int axis = rank - 1; axis >= 0; elements *= shape[axis--])
        place->at.stride[axis] = elements;
    if (area)
        area->references++;
    place->area = area ? area : pto_scratch_take(l, pto_dtype_bytes(dtype, elements));
    place->at.tensor = place->area->tensor;
    place->at.is_input = place->area->is_input;
    place->at.offset = place->area->begin_bytes * 8 / pto_dtype_bits(dtype);
    return place;
}

static void settle_at(pto_node *node, pto_node_kind kind, const pto_node *home)
{
    node->kind = kind;
    node->area = home->area;
    node->at = home->at;
    memcpy(node->reach, home->reach, sizeof node->reach);
    if (kind == PTO_NODE_STORED && !node->area->is_input)
        pto_node_link(node, &node->area->readers);
}

pto_node *pto_node_share(pto_lowering *l, const pto_node *from, pto_node_kind kind)
{
    pto_node *node = take_node(l, kind);
    from->area->references++;
    settle_at(node, kind, from);
    return node;
}

void pto_node_rehome(pto_lowering *l, pto_node *node, const pto_node *home)
{
    pto_region before = node->at;
    home->area->references++;
    strip(l, node);
    settle_at(node, PTO_NODE_STORED, home);
    memcpy(node->at.shape, before.shape, sizeof before.shape);
    memcpy(node->at.valid, before.valid, sizeof before.valid);
}

static int64_t left_after(int64_t extent, int64_t offset, int64_t most)
{
    return offset >= extent ? 0 : PTO_MIN(extent - offset, most);
}

void pto_node_window(pto_node *node, const int64_t *offset, const int64_t *shape)
{
    for (int axis = 0; axis < node->at.rank; axis++) {
        node->reach[axis] = left_after(node->reach[axis], offset[axis], shape[axis]);
        node->at.valid[axis] = left_after(node->at.valid[axis], offset[axis], shape[axis]);
        node->at.shape[axis] = shape[axis];
        if (node->reach[axis] > 0)
            node->at.offset += offset[axis] * node->at.stride[axis];
    }
}

bool pto_match_axes(const pto_region *from, int rank, const int64_t *to, int *axes)
{
    int next = 0;
    for (int axis = 0; axis < from->rank; axis++) {
        while (next < rank && to[next] == 1)
            next++;
        axes[axis] = from->shape[axis] == 1 ? -1 : next++;
        if (axes[axis] >= rank || (axes[axis] >= 0 && to[axes[axis]] != from->shape[axis]))
            return false;
    }
    while (next < rank && to[next] == 1)
        next++;
    return next == rank;
}

/* Strides for a new shape, found by splitting each run of axes that is contiguous in the old one.
 */
static bool split_runs(const pto_region *from, int rank, const int64_t *shape, int64_t *stride)
{
    int old = from->rank - 1;
    int64_t left = 1, step = 1;
    for (int axis = rank - 1; axis >= 0; axis--) {
        for (; left % shape[axis] != 0; left *= from->shape[old--]) {
            if (old < 0)
                return false;
            if (left == 1)
                step = from->stride[old];
            else if (from->shape[old] != 1 && from->stride[old] != step * left)
                return false;
        }
        stride[axis] = step;
        step *= shape[axis];
        left /= shape[axis];
    }
    return true;
}

bool pto_node_restride(pto_node *node, int rank, const int64_t *shape)
{
    pto_region to = node->at;
    int64_t reach[PTO_MAX_RANK] = {0}, present = 1;
    int axes[PTO_MAX_RANK];
    to.rank = rank;
    for (int axis = 0; axis < rank; axis++) {
        reach[axis] = to.shape[axis] = to.valid[axis] = shape[axis];
        to.stride[axis] = 1;
    }
    for (int axis = 0; axis < node->at.rank; axis++)
        present *= node->reach[axis];
    if (present == 0) {
        memset(reach, 0, sizeof reach);
    } else if (pto_match_axes(&node->at, rank, shape, axes)) {
        for (int axis = 0; axis < node->at.rank; axis++) {
            if (axes[axis] >= 0) {
                to.stride[axes[axis]] = node->at.stride[axis];
                reach[axes[axis]] = node->reach[axis];
            }
        }
    } else {
        /* Only missing rows of the first axis are still a corner in the new shape. */
        int64_t row = pto_region_count(&to, 1, rank);
        if (!pto_extents_within(node->at.rank - 1, node->at.shape + 1, node->reach + 1) ||
            present % row != 0 || !split_runs(&node->at, rank, shape, to.stride))
            return false;
        reach[0] = present / row;
    }
    node->at = to;
    memcpy(node->reach, reach, sizeof reach);
    return true;
}

bool pto_node_is_cheap(const pto_node *node)
{
    bool converts = false;
    for (; node->kind > PTO_NODE_IOTA; node = node->operand[0]) {
        if (node->kind == PTO_NODE_MAP && node->statement->op == PTO_TCVT && !converts)
            converts = true;
        else if (node->kind != PTO_NODE_EXPAND && node->kind != PTO_NODE_RESHAPE)
            return false;
    }
    return true;
}

bool pto_region_is_packed(const pto_region *region, const int64_t *extents)
{
    int64_t elements = 1;
    for (int axis = region->rank - 1; axis >= 0; elements *= extents[axis--])
        if (extents[axis] > 1 && region->stride[axis] != elements)
            return false;
    return true;
}

bool pto_extents_within(int rank, const int64_t *extents, const int64_t *limits)
{
    for (int axis = 0; axis < rank; axis++)
        if (extents[axis] > limits[axis])
            return false;
    return true;
}
