/* A reshape that splits or joins axes cannot sit inside a kernel. Elementwise work is the same in
 * either shape, so it changes sides until the reshape is next to memory, where strides absorb it.
 */
#include "kernels/lowering/lowering.h"

#include <string.h>

static bool is_scalar(const pto_node *node)
{
    return node->at.rank == 1 && node->at.shape[0] == 1;
}

static bool same_shape(const pto_region *a, const pto_region *b)
{
    return a->rank == b->rank && !memcmp(a->shape, b->shape, (size_t)a->rank * sizeof a->shape[0]);
}

static bool only_regroups(const pto_region *from, const pto_region *to)
{
    int axes[PTO_MAX_RANK];
    return pto_match_axes(from, to->rank, to->shape, axes);
}

/* Whether a value can be made in another shape with no more work. */
static bool can_remake(const pto_node *node, const pto_region *like)
{
    if (pto_dtype_bits(node->at.dtype) == 4)
        return false;
    if (node->kind == PTO_NODE_STORED) {
        pto_node trial = *node;
        return pto_node_restride(&trial, like->rank, like->shape);
    }
    if (node->kind == PTO_NODE_RESHAPE)
        return node->operand[0]->kind == PTO_NODE_RESULT ||
               only_regroups(&node->operand[0]->at, like);
    if (node->kind != PTO_NODE_MAP && node->kind != PTO_NODE_CHOOSE &&
        node->kind != PTO_NODE_EXPAND)
        return node->kind == PTO_NODE_RESULT;
    if (node->references > 1 && !pto_node_is_cheap(node))
        return false;
    for (int i = 0; i < node->operand_count; i++) {
        const pto_node *operand = node->operand[i];
        if (!is_scalar(operand) &&
            !(same_shape(&operand->at, &node->at) && can_remake(operand, like)))
            return false;
    }
    return true;
}

static pto_node *new_like(pto_lowering *l, pto_node_kind kind, const pto_node *old,
                          const pto_region *like)
{
    pto_node *node = pto_node_new(l, kind, old->at.dtype, like->rank, like->shape);
    memcpy(node->at.valid, like->valid, sizeof like->valid);
    node->statement = old->statement;
    return node;
}

static pto_node *remake(pto_lowering *l, pto_node *old, const pto_region *like)
{
    if (is_scalar(old))
        return pto_node_hold(old);
    if (old->kind == PTO_NODE_STORED) {
        pto_node *node = pto_node_share(l, old, PTO_NODE_STORED);
        pto_node_restride(node, like->rank, like->shape);
        return node;
    }
    if (old->kind == PTO_NODE_RESHAPE || old->kind == PTO_NODE_RESULT) {
        pto_node *node = new_like(l, PTO_NODE_RESHAPE, old, like);
        pto_node_add_operand(node, old->kind == PTO_NODE_RESULT ? old : old->operand[0]);
        return node;
    }
    pto_node *node = new_like(l, old->kind, old, like);
    node->index = old->index;
    for (int i = 0; i < old->operand_count; i++) {
        pto_node *operand = remake(l, old->operand[i], like);
        pto_node_add_operand(node, operand);
        pto_node_release(l, operand);
    }
    return node;
}

static bool is_elementwise(const pto_node *node)
{
    return node->kind == PTO_NODE_MAP || node->kind == PTO_NODE_CHOOSE;
}

/* Whether it is a reshape that would send vector work through memory. */
static bool breaks_a_kernel(const pto_node *node)
{
    if (node->kind != PTO_NODE_RESHAPE || node->references > 1)
        return false;
    const pto_node *source = node->operand[0];
    return (is_elementwise(source) || source->kind == PTO_NODE_FOLD) &&
           !only_regroups(&source->at, &node->at);
}

/* Whether one valid part holds the other. If not, the work may be what masks the padding. */
static bool covers_once_reshaped(const pto_region *from, const pto_region *to)
{
    pto_node trial = {.at = *from};
    int64_t elements = 1;
    for (int axis = from->rank - 1; axis >= 0; elements *= from->shape[axis--]) {
        trial.at.stride[axis] = elements;
        trial.reach[axis] = from->valid[axis];
    }
    return pto_node_restride(&trial, to->rank, to->shape) &&
           pto_extents_within(to->rank, to->valid, trial.reach);
}

pto_node *pto_move_reshapes(pto_lowering *l, pto_node *node)
{
    pto_node *moved = NULL;
    if (breaks_a_kernel(node) && can_remake(node->operand[0], &node->at))
        moved = remake(l, node->operand[0], &node->at);
    for (int i = 0; !moved && is_elementwise(node) && i < node->operand_count; i++) {
        if (!breaks_a_kernel(node->operand[i]))
            continue;
        const pto_region *inner = &node->operand[i]->operand[0]->at;
        if (!covers_once_reshaped(inner, &node->at) || !can_remake(node, inner))
            continue;
        pto_node *work = remake(l, node, inner);
        moved = new_like(l, PTO_NODE_RESHAPE, node, &node->at);
        pto_node_add_operand(moved, work);
        pto_node_release(l, work);
    }
    if (!moved)
        return node;
    pto_node_release(l, node);
    return moved;
}
