/* A recording with its symbols, as a program. */
#include "kernels/lowering/vector.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef struct {
    pto_program program;
    pto_program_ops ops;
    pto_recording *r;
    pto_limits limits;
    int64_t scratch_bytes, roam_bytes;
    int64_t *symbols;
    uint32_t *same_as;
    void *context;
    bool (*keep_going)(void); /* only until pto_bind returns */
} bound_program;

static void walk(pto_lowering *l, const bound_program *bound)
{
    const pto_recording *r = bound->r;
    l->slots = (pto_node **)calloc(r->slots.count + 1, sizeof(pto_node *));
    l->parameters = calloc(r->parameters.count + 1, sizeof(pto_area));
    pto_lower_need_memory(l, l->slots && l->parameters &&
                                 pto_scalars_begin(&l->scalars, r, bound->symbols));
    for (size_t i = 0; i < r->parameters.count; i++) {
        const pto_tensor *tensor = &bound->program.tensors.items[i];
        l->parameters[i] = (pto_area){1, bound->same_as[i], .is_input = tensor->role == PTO_INPUT,
                                      .bytes = tensor->bytes};
    }
    pto_interpret(l);
}

static pto_status guarded_walk(pto_lowering *l, const bound_program *bound)
{
    if (setjmp(l->escape))
        return l->error->status;
    walk(l, bound);
    return PTO_OK;
}

/* Lists the tasks; with no sink, only finds how much scratch they use. */
static pto_status lower(const bound_program *bound, pto_task_sink *sink, int64_t *scratch_bytes,
                        pto_error *error)
{
    pto_lowering l = {
        bound->r,
        &bound->program,
        &bound->limits,
        sink,
        error,
        .origin = &bound->r->origin,
        .keep_going = sink ? NULL : bound->keep_going,
        .scratch = {.roam_bytes = bound->roam_bytes, .limit_bytes = bound->scratch_bytes}};
    pto_status status = guarded_walk(&l, bound);
    *scratch_bytes = l.scratch.peak_bytes;
    for (size_t i = 0; i < l.all_nodes.count; i++)
        free(l.all_nodes.items[i]);
    for (size_t i = 0; i < l.scratch.live.count; i++)
        free(l.scratch.live.items[i]);
    free((void *)l.all_nodes.items);
    free((void *)l.scratch.live.items);
    free((void *)l.slots);
    free(l.assigned.items);
    free(l.saved.items);
    free(l.parameters);
    pto_scalars_free(&l.scalars);
    pto_fusion_free(l.fusion);
    pto_planner_free(l.planner);
    pto_edges_free(l.edges);
    return status;
}

static pto_status list_tasks(const pto_program *program, pto_task_sink *sink, pto_error *error)
{
    int64_t scratch_bytes;
    return lower((const bound_program *)program, sink, &scratch_bytes, error);
}

static void emit(const pto_program *program, const pto_task *task, int lane, pto_emitter *emitter)
{
    (void)program;
    if (*(const pto_payload_kind *)task->payload == PTO_PAYLOAD_CALL)
        pto_call_emit(task->payload, lane, emitter);
    else
        pto_vector_emit(task->payload, emitter);
}

static void destroy(pto_program *program)
{
    bound_program *bound = (bound_program *)program;
    pto_record_release(bound->r);
    free(bound->symbols);
    free(bound->same_as);
    free(bound->context);
    free(bound);
}

const void *pto_bound_context(const pto_program *program)
{
    return ((const bound_program *)program)->context;
}

static pto_role role_of(const bound_program *bound, uint32_t parameter)
{
    const pto_recording *r = bound->r;
    bool is_shared = false, is_written = false;
    for (uint32_t i = parameter; i < r->parameters.count; i++) {
        if (bound->same_as[i] == parameter) {
            is_shared |= i != parameter;
            is_written |= r->slots.items[r->parameters.items[i].declared.id]->written;
        }
    }
    pto_role declared = r->parameters.items[parameter].role;
    if (declared == PTO_INOUT || is_shared || bound->same_as[parameter] != parameter)
        return is_written ? PTO_INOUT : PTO_INPUT;
    return declared;
}

static bool is_taken(const pto_program *program, const char *name)
{
    for (size_t i = 0; i < program->tensors.count; i++)
        if (!strcmp(program->tensors.items[i].name, name))
            return true;
    return false;
}

/* Names may be missing or repeat in a recording, but not in a program. */
static pto_status add_tensor(pto_program *program, pto_tensor tensor, const char *name,
                             pto_error *error)
{
    snprintf(tensor.name, sizeof tensor.name, "%s", name);
    for (size_t n = program->tensors.count; !*tensor.name || is_taken(program, tensor.name); n++)
        snprintf(tensor.name, sizeof tensor.name, "%.40s_%zu", *name ? name : "tensor", n);
    return pto_program_add_tensor(program, tensor, NULL, error);
}

static pto_status add_parameters(bound_program *bound, pto_scalars *scalars, pto_error *error)
{
    for (uint32_t i = 0; i < bound->r->parameters.count; i++) {
        const pto_parameter_info *info = &bound->r->parameters.items[i];
        pto_tensor tensor = {
            .dtype = info->declared.dtype, .role = role_of(bound, i), .rank = info->declared.rank};
        for (int axis = 0; axis < tensor.rank; axis++)
            tensor.shape[axis] = pto_evaluate(scalars, info->declared.shape[axis]);
        tensor.low = pto_dtype_is_float(tensor.dtype) ? -1 : 0;
        tensor.high = pto_dtype_is_float(tensor.dtype) ? 1 : 2;
        PTO_TRY(add_tensor(&bound->program, tensor, info->name, error));
        uint32_t first = bound->same_as[i];
        const pto_tensor *tensors = bound->program.tensors.items;
        if (first > i || bound->same_as[first] != first || tensors[i].bytes > tensors[first].bytes)
            return pto_fail(error, PTO_BAD_INPUT,
                            "%s can share memory only with an earlier parameter at least as large",
                            tensors[i].name);
    }
    return PTO_OK;
}

static pto_status add_scratch(bound_program *bound, pto_scalars *scalars, pto_error *error)
{
    bool reads_data = false;
    for (size_t i = 0; i < bound->r->statements.count; i++)
        reads_data |= bound->r->statements.items[i].kind == PTO_DO_READ;
    bound->scratch_bytes = (int64_t)bound->limits.global_bytes;
    bound->roam_bytes = PTO_MIN(PTO_ROAM_BYTES, bound->scratch_bytes);
    if (reads_data) {
        double bytes = pto_scratch_estimate(bound->r, &bound->program, scalars, &bound->roam_bytes);
        bound->scratch_bytes = (int64_t)PTO_MIN(bytes, (double)bound->scratch_bytes);
    } else {
        PTO_TRY(lower(bound, NULL, &bound->scratch_bytes, error));
    }
    bound->roam_bytes = PTO_MIN(bound->roam_bytes, bound->scratch_bytes);
    pto_tensor scratch = {
        .dtype = PTO_UINT8, .role = PTO_SCRATCH, .rank = 1, .shape = {bound->scratch_bytes}};
    return bound->scratch_bytes ? add_tensor(&bound->program, scratch, "scratch", error) : PTO_OK;
}

static void *copy_of(const void *bytes, size_t count)
{
    void *copy = calloc(count + 1, 1);
    return copy && bytes ? memcpy(copy, bytes, count) : copy;
}

static pto_status fill_in(bound_program *bound, const pto_binding *binding, pto_error *error)
{
    size_t count = bound->r->parameters.count;
    bound->symbols = copy_of(binding->symbols, binding->symbol_count * sizeof(int64_t));
    bound->same_as = copy_of(binding->same_as, count * sizeof(uint32_t));
    bound->context = copy_of(binding->context, binding->context_bytes);
    pto_scalars scalars;
    if (!bound->symbols || !bound->same_as || !bound->context ||
        !pto_scalars_begin(&scalars, bound->r, bound->symbols))
        return pto_out_of_memory(error);
    for (uint32_t i = 0; i < count && !binding->same_as; i++)
        bound->same_as[i] = i;
    pto_status status = add_parameters(bound, &scalars, error);
    if (status == PTO_OK)
        status = add_scratch(bound, &scalars, error);
    pto_scalars_free(&scalars);
    return status;
}

pto_status pto_bind(pto_recording *r, const pto_limits *limits, const pto_binding *binding,
                    pto_program **program, pto_error *error)
{
    static const pto_binding none;
    binding = binding ? binding : &none;
    *program = NULL;
    if (!r->finished)
        return pto_fail(error, PTO_BAD_INPUT, "the recording of %s is not finished", r->name);
    if (binding->symbol_count != r->symbols.count)
        return pto_fail(error, PTO_BAD_INPUT, "%s has %zu symbols, but %zu values are given",
                        r->name, r->symbols.count, binding->symbol_count);
    bound_program *bound = calloc(1, sizeof *bound);
    if (!bound)
        return pto_out_of_memory(error);
    atomic_fetch_add(&r->references, 1);
    bound->r = r;
    bound->limits = *limits;
    bound->keep_going = binding->keep_going;
    bound->ops = (pto_program_ops){list_tasks, emit, binding->fill, binding->expect, destroy};
    bound->program.ops = &bound->ops;
    snprintf(bound->program.title, sizeof bound->program.title, "%s", r->name);
    pto_status status = fill_in(bound, binding, error);
    if (status == PTO_OK)
        *program = &bound->program;
    else
        pto_program_destroy(&bound->program);
    return status;
}
