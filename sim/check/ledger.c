/* Each use has a treap of series, ordered by address. A node knows the bounds of all below it. */
#include "sim/check/ledger.h"

#include <stdlib.h>

/* Columns are offsets modulo the tensor's pitch: they tell apart tiles that lie side by side. */
typedef struct {
    int64_t begin, end; /* simulated addresses */
    uint32_t first_column, last_column;
    uint64_t last_tick;
} bounds;

struct pto_ledger_node {
    pto_series series; /* while its count is 1, step_bytes is the distance from the one before */
    bounds below;
    int64_t key;
    uint32_t child[2]; /* node 0 stands for none */
    uint32_t ledger;
};

static bounds bounds_of(pto_ledger_pool *pool, uint32_t tensor, const pto_box *box, uint64_t tick)
{
    int64_t address = pool->tensors[tensor].address;
    bounds result = {address + box->offset_bytes, address + box->end_bytes, 0, UINT32_MAX, tick};
    if (!pool->pitch_bytes[tensor] && box->rank > 0 && box->axis[0].stride_bytes <= UINT32_MAX)
        pool->pitch_bytes[tensor] = (uint32_t)box->axis[0].stride_bytes;
    int64_t pitch = pool->pitch_bytes[tensor];
    if (pitch == 0)
        return result;
    int64_t first = box->offset_bytes % pitch, end = first + box->run_bytes;
    for (int i = 0; i < box->rank; i++)
        end += (box->axis[i].count - 1) * (box->axis[i].stride_bytes % pitch);
    if (end <= pitch) {
        result.first_column = (uint32_t)first;
        result.last_column = (uint32_t)(end - 1);
    }
    return result;
}

static void widen(bounds *to, const bounds *from)
{
    *to = (bounds){PTO_MIN(to->begin, from->begin), PTO_MAX(to->end, from->end),
                   PTO_MIN(to->first_column, from->first_column),
                   PTO_MAX(to->last_column, from->last_column),
                   PTO_MAX(to->last_tick, from->last_tick)};
}

static void refresh(pto_ledger_pool *pool, uint32_t index)
{
    pto_ledger_node *node = &pool->nodes.items[index];
    pto_box box = pto_series_box(&node->series);
    node->below = bounds_of(pool, node->series.first.pattern->key.tensor, &box,
                            pto_series_last_tick(&node->series));
    for (int side = 0; side < 2; side++)
        if (node->child[side])
            widen(&node->below, &pool->nodes.items[node->child[side]].below);
}

/* Which side of node `at` holds node `index`. */
static int side_of(const pto_ledger_pool *pool, uint32_t at, uint32_t index)
{
    int64_t key = pool->nodes.items[index].key, other = pool->nodes.items[at].key;
    return key != other ? key > other : index > at;
}

static bool outranks(uint32_t a, uint32_t b)
{
    return pto_mix64(a) > pto_mix64(b);
}

/* These three return the new root of the subtree. */
static uint32_t insert(pto_ledger_pool *pool, uint32_t at, uint32_t index)
{
    if (!at)
        return index;
    pto_ledger_node *nodes = pool->nodes.items;
    widen(&nodes[at].below, &nodes[index].below);
    int side = side_of(pool, at, index);
    uint32_t child = nodes[at].child[side] = insert(pool, nodes[at].child[side], index);
    if (child != index || !outranks(index, at))
        return at;
    nodes[at].child[side] = nodes[index].child[!side];
    nodes[index].child[!side] = at;
    nodes[index].below = nodes[at].below;
    refresh(pool, at);
    return index;
}

static uint32_t join(pto_ledger_pool *pool, uint32_t low, uint32_t high)
{
    if (!low || !high)
        return low | high;
    pto_ledger_node *nodes = pool->nodes.items;
    if (outranks(low, high)) {
        widen(&nodes[low].below, &nodes[high].below);
        nodes[low].child[1] = join(pool, nodes[low].child[1], high);
        return low;
    }
    widen(&nodes[high].below, &nodes[low].below);
    nodes[high].child[0] = join(pool, low, nodes[high].child[0]);
    return high;
}

static uint32_t unlink_node(pto_ledger_pool *pool, uint32_t at, uint32_t index)
{
    uint32_t *child = pool->nodes.items[at].child;
    if (at == index)
        return join(pool, child[0], child[1]);
    int side = side_of(pool, at, index);
    child[side] = unlink_node(pool, child[side], index);
    return at;
}

static void free_node(pto_ledger_pool *pool, uint32_t index)
{
    pool->nodes.items[index].series.first.pattern = NULL;
    pool->nodes.items[index].child[0] = pool->first_free;
    pool->first_free = index;
}

static void remove_node(pto_ledger_pool *pool, pto_ledger *ledger, uint32_t index)
{
    uint32_t *root = &ledger->root[pool->nodes.items[index].series.first.pattern->key.use];
    *root = unlink_node(pool, *root, index);
    free_node(pool, index);
}

/* 0 when memory runs out. */
static uint32_t new_node(pto_ledger_pool *pool)
{
    uint32_t index = pool->first_free;
    if (index) {
        pool->first_free = pool->nodes.items[index].child[0];
        return index;
    }
    size_t next = PTO_MAX(pool->nodes.count, 1);
    if (next == UINT32_MAX || !PTO_RESERVE(pool->nodes, next + 1))
        return 0;
    pool->nodes.count = next + 1;
    return (uint32_t)next;
}

/* Lists in `found` the nodes that may meet `wanted` at or after its tick, or stops once there
 * are more than `most`. */
static void collect(pto_ledger_pool *pool, uint32_t at, const bounds *wanted, size_t most)
{
    for (; at && pool->found.count <= most; at = pool->nodes.items[at].child[1]) {
        const bounds *below = &pool->nodes.items[at].below;
        if (below->begin >= wanted->end || wanted->begin >= below->end ||
            below->first_column > wanted->last_column ||
            wanted->first_column > below->last_column || below->last_tick < wanted->last_tick)
            return;
        collect(pool, pool->nodes.items[at].child[0], wanted, most);
        pool->out_of_memory |= !PTO_PUSH(pool->found, at);
    }
}

pto_series pto_series_part(const pto_series *series, uint32_t skipped, uint32_t count)
{
    pto_series part = *series;
    part.first.offset_bytes += skipped * series->step_bytes;
    part.first.tick += (uint64_t)skipped * series->step_ticks;
    part.first.line += skipped * series->step_lines;
    part.count = count;
    return part;
}

/* The part of a series whose extents meet the box's; its count may be 0. */
static pto_series part_near(const pto_series *series, const pto_box *box)
{
    int64_t length = series->first.pattern->key.shape.end_bytes, step = series->step_bytes;
    /* An access meets it if it lies between these two distances, both included, from the first. */
    int64_t low = box->offset_bytes - length + 1 - series->first.offset_bytes;
    int64_t high = box->end_bytes - 1 - series->first.offset_bytes;
    if (series->count == 1 || step == 0)
        return pto_series_part(series, 0, low <= 0 && high >= 0 ? series->count : 0);
    if (step < 0) {
        int64_t mirrored_low = -high;
        high = -low;
        low = mirrored_low;
        step = -step;
    }
    if (high < 0 || low > (series->count - 1) * step)
        return pto_series_part(series, 0, 0);
    int64_t first = low > 0 ? pto_ceil_div(low, step) : 0;
    int64_t end = PTO_MIN(high / step + 1, series->count);
    return pto_series_part(series, (uint32_t)first, (uint32_t)(end - first));
}

/* Halves the series until it finds the newest access that conflicts. */
static bool find_conflict(const pto_series *series, const pto_box *box, pto_judge *judge,
                          pto_access_record *found)
{
    if (pto_series_last_tick(series) < judge->floor)
        return false;
    pto_box bytes = pto_series_box(series);
    if (!pto_boxes_overlap(&bytes, box) || judge->follows(judge, series))
        return false;
    if (series->count == 1) {
        *found = series->first;
        return true;
    }
    uint32_t half = series->count / 2;
    pto_series older = pto_series_part(series, 0, half),
               newer = pto_series_part(series, half, series->count - half);
    return find_conflict(&newer, box, judge, found) || find_conflict(&older, box, judge, found);
}

/* Drops the accesses at the front of a series that a write to `box` overwrites. */
static void retire(pto_ledger_pool *pool, pto_ledger *ledger, uint32_t index, const pto_box *box)
{
    pto_series *series = &pool->nodes.items[index].series;
    const pto_box *shape = &series->first.pattern->key.shape;
    while (box->rank == 0
               ? box->offset_bytes <= series->first.offset_bytes &&
                     series->first.offset_bytes + shape->end_bytes <= box->end_bytes
               : box->offset_bytes == series->first.offset_bytes && pto_same_shape(box, shape)) {
        if (series->count == 1 || series->step_bytes == 0) {
            remove_node(pool, ledger, index);
            return;
        }
        *series = pto_series_part(series, 1, series->count - 1);
    }
}

static void collect_conflicting(pto_ledger_pool *pool, const pto_ledger *ledger, pto_use own,
                                const bounds *wanted, size_t most)
{
    pool->found.count = 0;
    for (pto_use use = 0; use < PTO_USE_COUNT; use++)
        if (ledger->root[use] && pto_uses_conflict(own, use))
            collect(pool, ledger->root[use], wanted, most);
}

PTO_INLINE bool conflicts_with(const pto_series *series, const pto_box *box, pto_judge *judge,
                               pto_access_record *found)
{
    if (judge->is_quick && judge->follows(judge, series))
        return false;
    pto_series near = part_near(series, box);
    return near.count && find_conflict(&near, box, judge, found);
}

bool pto_ledger_may_conflict(pto_ledger_pool *pool, const pto_ledger *ledger,
                             const pto_pattern_key *key, const pto_box *box, pto_judge *judge,
                             size_t most_series)
{
    bounds wanted = bounds_of(pool, key->tensor, box, judge->floor);
    collect_conflicting(pool, ledger, key->use, &wanted, most_series);
    if (pool->found.count > most_series)
        return true;
    pto_access_record unused;
    for (size_t i = 0; i < pool->found.count; i++) {
        const pto_series *series = &pool->nodes.items[pool->found.items[i]].series;
        if (series->first.pattern->key.tensor == key->tensor &&
            conflicts_with(series, box, judge, &unused))
            return true;
    }
    return false;
}

static bool came_before(const pto_ledger *ledger, const pto_series *series,
                        const pto_access_record *access)
{
    return pto_series_last_tick(series) <= access->tick &&
           (!ledger->in_order || series->first.source == access->source);
}

static void check(pto_ledger_pool *pool, pto_ledger *ledger, const pto_access_record *access,
                  const pto_box *box, bounds wanted, pto_judge *judge)
{
    const pto_pattern_key *key = &access->pattern->key;
    bool retires = key->use == PTO_USE_WRITE || key->use == PTO_USE_LINE;
    if (!retires && !judge)
        return;
    wanted.last_tick = retires ? 0 : judge->floor;
    collect_conflicting(pool, ledger, key->use, &wanted, SIZE_MAX);
    for (size_t i = 0; i < pool->found.count; i++) {
        const pto_series *series = &pool->nodes.items[pool->found.items[i]].series;
        if (series->first.pattern->key.tensor != key->tensor)
            continue;
        pto_access_record earlier;
        if (judge && conflicts_with(series, box, judge, &earlier))
            judge->conflict(judge, &earlier, access);
        if (retires && (judge || came_before(ledger, series, access)))
            retire(pool, ledger, pool->found.items[i], box);
    }
}

/* Two accesses start a series only if they are close, or as far apart as the two before them:
 * chance pairs would have wide bounds, and make every search visit them. */
static bool extend(pto_series *series, const pto_access_record *access)
{
    const pto_box *shape = &access->pattern->key.shape;
    int64_t bytes = access->offset_bytes - series->first.offset_bytes;
    uint64_t ticks = access->tick - series->first.tick;
    uint32_t lines = access->line - series->first.line;
    if (series->count == 1 && shape->rank < PTO_MAX_RANK && ticks <= UINT32_MAX &&
        (bytes == series->step_bytes || llabs(bytes) <= 2 * shape->end_bytes)) {
        series->step_bytes = bytes;
        series->step_ticks = (uint32_t)ticks;
        series->step_lines = lines;
    } else if (series->count == 1 || series->count == UINT32_MAX ||
               bytes != series->count * series->step_bytes ||
               lines != series->count * series->step_lines ||
               ticks != (uint64_t)series->count * series->step_ticks) {
        return false;
    }
    series->count++;
    return true;
}

/* An earlier pass of the same loop over the same bytes, or 0. */
static uint32_t find_twin(const pto_ledger_pool *pool, uint32_t at, uint32_t index)
{
    const pto_ledger_node *node = &pool->nodes.items[index];
    while (at && pool->nodes.items[at].key != node->key)
        at = pool->nodes.items[at].child[side_of(pool, at, index)];
    if (!at)
        return 0;
    const pto_ledger_node *other = &pool->nodes.items[at];
    const pto_series *a = &other->series, *b = &node->series;
    if (at != index && a->first.pattern == b->first.pattern && a->first.source == b->first.source &&
        a->first.offset_bytes == b->first.offset_bytes && a->count <= b->count &&
        (a->count == 1 || a->step_bytes == b->step_bytes) &&
        pto_series_last_tick(a) <= b->first.tick)
        return at;
    uint32_t twin = find_twin(pool, other->child[0], index);
    return twin ? twin : find_twin(pool, other->child[1], index);
}

static bool record(pto_ledger_pool *pool, pto_ledger *ledger, const pto_access_record *access,
                   const bounds *own, uint32_t thread)
{
    pto_pattern *pattern = access->pattern;
    while (pattern->open.count <= thread)
        if (!PTO_PUSH(pattern->open, 0))
            return false;
    uint32_t *root = &ledger->root[pattern->key.use], index = pattern->open.items[thread];
    pto_ledger_node *nodes = pool->nodes.items;
    int64_t step_bytes = 0;
    if (index && nodes[index].series.first.pattern == pattern &&
        nodes[index].ledger == ledger->id && nodes[index].series.first.source == access->source) {
        pto_series *series = &nodes[index].series;
        if (extend(series, access)) {
            for (uint32_t at = *root; at != index; at = nodes[at].child[side_of(pool, at, index)])
                widen(&nodes[at].below, own);
            widen(&nodes[index].below, own);
            return true;
        }
        step_bytes = series->count > 1 ? series->step_bytes
                                       : access->offset_bytes - series->first.offset_bytes;
        uint32_t twin = ledger->in_order ? find_twin(pool, *root, index) : 0;
        if (twin)
            remove_node(pool, ledger, twin);
    }
    index = pattern->open.items[thread] = new_node(pool);
    if (!index)
        return false;
    pool->nodes.items[index] =
        (pto_ledger_node){{*access, step_bytes, 1, 0, 0}, *own, own->begin, {0, 0}, ledger->id};
    *root = insert(pool, *root, index);
    return true;
}

void pto_ledger_enter(pto_ledger_pool *pool, pto_ledger *ledger, const pto_access_record *access,
                      uint32_t thread, pto_judge *judge)
{
    pto_box box = pto_access_box(access);
    bounds own = bounds_of(pool, access->pattern->key.tensor, &box, access->tick);
    check(pool, ledger, access, &box, own, judge);
    pool->out_of_memory |= !record(pool, ledger, access, &own, thread);
}

static void drain(pto_ledger_pool *pool, uint32_t at, pto_series_list *list)
{
    while (at) {
        const pto_ledger_node *node = &pool->nodes.items[at];
        uint32_t next = node->child[1];
        drain(pool, node->child[0], list);
        pool->out_of_memory |= !PTO_PUSH(*list, node->series);
        free_node(pool, at);
        at = next;
    }
}

void pto_ledger_drain(pto_ledger_pool *pool, pto_ledger *ledger, pto_series_list *list)
{
    list->count = 0;
    for (pto_use use = 0; use < PTO_USE_COUNT; use++) {
        drain(pool, ledger->root[use], list);
        ledger->root[use] = 0;
    }
}

void pto_ledger_pool_free(pto_ledger_pool *pool)
{
    free(pool->nodes.items);
    free(pool->found.items);
    free(pool->pitch_bytes);
}
