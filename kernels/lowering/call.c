/* Operators that have their own emitter. */
#include "kernels/lowering/lowering.h"

#include <string.h>

typedef struct {
    pto_payload_kind kind;
    const pto_statement *statement;
    int64_t first, end;
    pto_call call;
} payload;

pto_tiling pto_resolved_tiling(const pto_lowering *l, const pto_origin *origin, pto_task_kind kind)
{
    pto_tiling tiling = *origin->tiling;
    uint32_t cores = kind == PTO_TASK_VECTOR ? l->limits->vector_cores : l->limits->cube_cores;
    tiling.cores = tiling.cores ? PTO_MIN(tiling.cores, cores) : cores;
    tiling.buffers = tiling.buffers ? tiling.buffers : 2;
    return tiling;
}

static void describe(const pto_lowering *l, const pto_node *node, pto_call *call)
{
    const pto_statement *s = node->statement;
    *call = (pto_call){node->operand_count, s->result_count,
                       .real = {s->custom->real[0], s->custom->real[1]},
                       .ub_bytes = l->limits->buffer_bytes[PTO_UB],
                       .tiling = pto_resolved_tiling(l, &s->origin, s->custom->op->kind)};
    memcpy(call->integer, node->integer, sizeof call->integer);
    for (int i = 0; i < node->operand_count; i++)
        call->operand[i] = node->operand[i]->at;
}

/* Gives the node its results, each of which holds it. */
static void make_results(pto_lowering *l, pto_node *node)
{
    const pto_statement *s = node->statement;
    pto_call call;
    describe(l, node, &call);
    for (int i = 0; i < s->result_count; i++) {
        const pto_var *like = &s->custom->result[i];
        int64_t shape[PTO_MAX_RANK];
        for (int axis = 0; axis < like->rank; axis++)
            shape[axis] = pto_lower_scalar(l, like->shape[axis]);
        node->result[i] = pto_node_new(l, PTO_NODE_RESULT, like->dtype, like->rank, shape);
        node->result[i]->index = i;
        node->result[i]->statement = s;
        pto_node_add_operand(node->result[i], node);
        call.result[i] = node->result[i]->at;
    }
    if (s->custom->op->valid)
        s->custom->op->valid(&call);
    for (int i = 0; i < s->result_count; i++)
        for (int axis = 0; axis < call.result[i].rank; axis++)
            node->result[i]->at.valid[axis] =
                PTO_MAX(PTO_MIN(call.result[i].valid[axis], node->result[i]->at.shape[axis]), 0);
}

void pto_call_begin(pto_lowering *l, const pto_statement *s, pto_node *const *operands,
                    pto_node **results)
{
    pto_node *node = pto_node_new(l, PTO_NODE_CALL, PTO_FP32, 0, NULL);
    node->statement = s;
    for (int i = 0; i < s->operand_count; i++)
        pto_node_add_operand(node, operands[i]);
    for (int i = 0; i < PTO_MAX_CALL_INTS; i++)
        node->integer[i] = s->custom->integer[i] ? pto_lower_scalar(l, s->custom->integer[i]) : 0;
    make_results(l, node);
    for (int i = 0; i < s->result_count; i++)
        results[i] = node->result[i];
    if (s->custom->op->in_place) {
        pto_flush(l);
        for (int i = 1; i < s->operand_count; i++)
            pto_compute(l, operands[i]);
        pto_protect_readers(l, operands[0], NULL);
        pto_call_run(l, node);
    }
    pto_node_release(l, node);
}

static bool suits(const pto_custom_op *op, const pto_region *region)
{
    int last = region->rank - 1;
    return op->packed ? pto_region_is_packed(region, region->valid)
                      : region->stride[last] == 1 || region->valid[last] <= 1;
}

/* Strides along axes with one position are arbitrary; emitters get the row-major ones. */
static void tidy_strides(pto_region *region)
{
    int64_t elements = 1;
    for (int axis = region->rank - 1; axis >= 0; axis--) {
        if (region->valid[axis] <= 1)
            region->stride[axis] = elements;
        elements = region->stride[axis] * PTO_MAX(region->valid[axis], 1);
    }
}

static void bring_operands(pto_lowering *l, pto_node *node)
{
    const pto_custom_op *op = node->statement->custom->op;
    for (int i = op->in_place; i < node->operand_count; i++) {
        pto_node *operand = node->operand[i];
        pto_compute(l, operand);
        if (!suits(op, &operand->at) ||
            !pto_extents_within(operand->at.rank, operand->at.valid, operand->reach))
            pto_repack(l, operand, operand->at.valid);
    }
}

/* A pending store that a result can go straight to, or else new scratch. */
static pto_store find_home(pto_lowering *l, const pto_custom_op *op, pto_node *result)
{
    for (int i = 0; i < l->pending_count; i++) {
        pto_store *store = &l->pending[i];
        bool accumulates =
            store->atomic && op->can_accumulate && result->references == 2 &&
            pto_extents_within(result->at.rank, result->at.valid, store->place->at.valid);
        if (store->value == result && suits(op, &store->place->at) &&
            (accumulates || pto_store_is_whole(store))) {
            store->rehomes = !accumulates;
            return pto_take_pending(l, i);
        }
    }
    return pto_store_to_scratch(l, result);
}

static void touch_region(pto_lowering *l, const pto_region *region, pto_touch touch)
{
    pto_window window = pto_region_window(region, NULL, NULL);
    if (pto_region_count(region, 0, region->rank) > 0)
        pto_edges_touch(l, &window, touch);
}

static void submit_tasks(pto_lowering *l, payload *task, const pto_store *stores)
{
    const pto_custom_op *op = task->statement->custom->op;
    int64_t pieces = 0;
    bool replaces = !task->call.atomic;
    if (op->plan(&task->call, l->limits, &pieces, l->error) != PTO_OK)
        pto_lower_try(l, pto_blame(l->error, &task->statement->origin));
    if (replaces && (pieces == 0 || task->call.atomic))
        for (int i = 0; i < task->call.result_count; i++)
            pto_clear(l, stores[i].place);
    int64_t tasks = l->sink ? PTO_MIN(pieces, task->call.tiling.cores) : 0;
    for (int64_t i = 0; i < tasks; i++) {
        task->first = task->end;
        task->end += pieces / tasks + (i < pieces % tasks);
        pto_call touched = task->call;
        if (op->touch)
            op->touch(&touched, task->first, task->end);
        for (int j = 0; j < touched.operand_count; j++)
            touch_region(l, &touched.operand[j],
                         op->in_place && j == 0 ? PTO_TOUCH_WRITE : PTO_TOUCH_READ);
        for (int j = 0; j < touched.result_count; j++)
            touch_region(l, &touched.result[j],
                         touched.atomic ? PTO_TOUCH_ATOMIC : PTO_TOUCH_WRITE);
        pto_edges_submit(l, op->kind, &task->statement->origin, task, sizeof *task);
    }
    pto_edges_commit(l);
}

void pto_call_run(pto_lowering *l, pto_node *node)
{
    const pto_statement *s = node->statement;
    pto_node *results[PTO_MAX_RESULTS];
    pto_node_hold(node);
    bring_operands(l, node);
    /* Results that were dropped are still written, so they are made again. */
    memcpy((void *)results, (void *)node->result, sizeof results);
    make_results(l, node);
    pto_store stores[PTO_MAX_RESULTS];
    payload task = {PTO_PAYLOAD_CALL, s};
    describe(l, node, &task.call);
    for (int i = 0; i < s->result_count; i++) {
        if (results[i]) {
            pto_node_release(l, node->result[i]);
            node->result[i] = pto_node_hold(results[i]);
        }
        pto_node *result = node->result[i];
        stores[i] = find_home(l, s->custom->op, result);
        task.call.result[i] = stores[i].place->at;
        memcpy(task.call.result[i].shape, result->at.shape, sizeof result->at.shape);
        tidy_strides(&task.call.result[i]);
        task.call.atomic = stores[i].atomic;
        pto_node_release(l, result);
    }
    for (int i = 0; i < node->operand_count; i++)
        tidy_strides(&task.call.operand[i]);
    const pto_region *made = s->custom->op->in_place ? task.call.operand : task.call.result;
    if (pto_region_count(made, 0, made->rank) > 0)
        submit_tasks(l, &task, stores);
    for (int i = 0; i < s->result_count; i++)
        pto_store_finish(l, &stores[i]);
    pto_node_release(l, node);
}

void pto_call_emit(const void *bytes, int lane, pto_emitter *emitter)
{
    const payload *task = bytes;
    pto_emit_set_source(emitter, task->statement->origin.file, task->statement->origin.line);
    task->statement->custom->op->emit(&task->call, task->first, task->end, lane, emitter);
}
