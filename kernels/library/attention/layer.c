/* Flash attention as an operator of a tensor program. */
#include "kernels/library/attention/flash.h"
#include "kernels/library/layers.h"

enum { Q, K, V, WORKSPACE };
enum { CAUSAL, LENGTH_FIRST, TILE_Q, TILE_KV, CORES, BUDGET };

static pto_status plan_flash(pto_flash *flash, pto_dtype dtype, const int64_t *q, const int64_t *k,
                             const int64_t *settings, const pto_limits *limits, pto_error *error)
{
    bool length_first = settings[LENGTH_FIRST];
    *flash = (pto_flash){.dtype = dtype,
                         .batch = q[0],
                         .heads = q[length_first ? 2 : 1],
                         .kv_heads = k[1],
                         .q_len = q[length_first ? 1 : 2],
                         .kv_len = k[2],
                         .head_dim = q[3],
                         .causal = settings[CAUSAL],
                         .length_first = length_first,
                         .cores = (uint32_t)settings[CORES],
                         .tile_q = settings[TILE_Q],
                         .tile_kv = settings[TILE_KV]};
    return pto_flash_plan(flash, limits, error);
}

static pto_status plan_call(pto_flash *flash, const pto_call *call, const pto_limits *limits,
                            pto_error *error)
{
    return plan_flash(flash, call->operand[Q].dtype, call->operand[Q].valid, call->operand[K].valid,
                      call->integer, limits, error);
}

static pto_flash_array array_of(const pto_region *region)
{
    return (pto_flash_array){region->tensor, pto_dtype_bytes(region->dtype, region->offset)};
}

static pto_flash placed(const pto_call *call, const pto_region *workspace, pto_emitter *emitter)
{
    pto_flash flash;
    pto_error error;
    if (plan_call(&flash, call, pto_emit_limits(emitter), &error) != PTO_OK)
        pto_emit_fail(emitter, &error);
    flash.q = array_of(&call->operand[Q]);
    flash.k = array_of(&call->operand[K]);
    flash.v = array_of(&call->operand[V]);
    flash.o = array_of(&call->result[0]);
    flash.workspace = array_of(workspace);
    return flash;
}

static pto_status plan_runs(pto_call *call, const pto_limits *limits, int64_t *pieces,
                            pto_error *error)
{
    pto_flash flash;
    PTO_TRY(plan_call(&flash, call, limits, error));
    *pieces = pto_flash_share_out(&flash, &call->integer[BUDGET]);
    return PTO_OK;
}

static void emit_runs(const pto_call *call, int64_t first, int64_t end, int lane,
                      pto_emitter *emitter)
{
    pto_flash flash = placed(call, &call->result[call->result_count - 1], emitter);
    pto_flash_emit(&flash, call->integer[BUDGET], first, end, lane, emitter);
}

static pto_status plan_rows(pto_call *call, const pto_limits *limits, int64_t *pieces,
                            pto_error *error)
{
    (void)limits;
    (void)error;
    *pieces = pto_region_count(&call->operand[Q], 0, 3);
    return PTO_OK;
}

static void emit_rows(const pto_call *call, int64_t first, int64_t end, int lane,
                      pto_emitter *emitter)
{
    (void)lane;
    pto_flash flash = placed(call, &call->operand[WORKSPACE], emitter);
    pto_flash_emit_merge(&flash, first, end, emitter);
}

static const pto_custom_op attend = {
    .kind = PTO_TASK_MIXED, .packed = true, .plan = plan_runs, .emit = emit_runs};
static const pto_custom_op merge = {
    .kind = PTO_TASK_VECTOR, .packed = true, .plan = plan_rows, .emit = emit_rows};

pto_var *pto_layer_attention(pto_draft *d, pto_var *q, pto_var *k, pto_var *v,
                             pto_attention_options options)
{
    pto_recording *r = d->r;
    uint32_t cores = pto_current_tiling(r)->cores;
    int64_t settings[] = {options.causal, options.length_first, options.tile_q, options.tile_kv,
                          cores ? cores : d->limits.cube_cores};
    pto_shape q_shape = pto_shape_of(r, q), k_shape = pto_shape_of(r, k);
    pto_flash flash;
    pto_error error;
    if (pto_record_failed(r))
        return q;
    if (plan_flash(&flash, q->dtype, q_shape.dims, k_shape.dims, settings, &d->limits, &error)) {
        pto_refuse(r, "%s", error.message);
        return q;
    }

    pto_var workspace = {.dtype = PTO_UINT8, .rank = 1, {pto_sym_int(r, flash.workspace_bytes)}};
    pto_custom_call call = {&attend, {q, k, v}, {*q, workspace}};
    for (size_t i = 0; i < PTO_COUNT_OF(settings); i++)
        call.integer[i] = pto_sym_int(r, settings[i]);
    if (flash.splits > 1) {
        pto_custom_call parts = call;
        parts.result[0] = workspace;
        parts.result[1] = call.result[1] = (pto_var){0};
        call.operand[WORKSPACE] = pto_result_tensor(r, pto_custom(r, &parts), 0);
        call.op = &merge;
    }
    return pto_result_tensor(r, pto_custom(r, &call), 0);
}
