#include "isa/exec.h"

#include <stdlib.h>
#include <string.h>

static void *aligned_bytes(size_t bytes)
{
    return aligned_alloc(PTO_HOST_LINE_BYTES,
                         (size_t)pto_round_up((int64_t)bytes + 1, PTO_HOST_LINE_BYTES));
}

void *pto_workspace_get(pto_workspace *workspace, size_t bytes)
{
    if (!workspace->data || bytes > workspace->bytes) {
        free(workspace->data);
        workspace->data = aligned_bytes(bytes);
        workspace->bytes = bytes;
    }
    return workspace->data;
}

pto_status pto_core_bytes_init(pto_core_bytes *core, pto_core_kind kind, const pto_limits *limits,
                               const pto_simd *simd, pto_error *error)
{
    *core = (pto_core_bytes){.simd = simd};
    for (pto_buffer buffer = 0; buffer < PTO_BUFFER_COUNT; buffer++) {
        if (pto_buffer_core(buffer) != kind)
            continue;
        core->written[buffer][0].end = core->buffer_bytes[buffer] = limits->buffer_bytes[buffer];
        core->buffer[buffer] = aligned_bytes(limits->buffer_bytes[buffer]);
        if (!core->buffer[buffer]) {
            pto_core_bytes_free(core);
            return pto_out_of_memory(error);
        }
    }
    pto_core_bytes_poison(core);
    return PTO_OK;
}

void pto_core_bytes_poison(pto_core_bytes *core)
{
    for (pto_buffer buffer = 0; buffer < PTO_BUFFER_COUNT; buffer++) {
        for (int half = 0; half < 2; half++) {
            uint32_t begin = core->written[buffer][half].begin,
                     end = core->written[buffer][half].end;
            if (begin < end)
                memset(core->buffer[buffer] + begin, PTO_POISON_BYTE, end - begin);
            core->written[buffer][half].begin = UINT32_MAX;
            core->written[buffer][half].end = 0;
        }
    }
}

void pto_core_bytes_free(pto_core_bytes *core)
{
    for (pto_buffer buffer = 0; buffer < PTO_BUFFER_COUNT; buffer++)
        free(core->buffer[buffer]);
    free(core->copies.data);
    free(core->scratch.data);
    *core = (pto_core_bytes){0};
}

/* Points the overlapped sources at a copy of their bytes, all of which lie in one buffer. */
static pto_status copy_overlapped(pto_exec *exec, pto_core_bytes *core)
{
    const pto_instr *instr = exec->instr;
    uint32_t begin = UINT32_MAX, end = 0;
    for (int i = 0; i < instr->tile_count; i++) {
        if (instr->overlaps & PTO_BIT(i)) {
            begin = PTO_MIN(begin, instr->tile[i].addr);
            end = PTO_MAX(end, pto_span_end(instr->span[i]));
        }
    }
    uint8_t *copy = pto_workspace_get(&core->copies, end - begin);
    if (!copy)
        return pto_out_of_memory(exec->error);
    memcpy(copy, core->buffer[instr->tile[__builtin_ctz(instr->overlaps)].buffer] + begin,
           end - begin);
    for (int i = 0; i < instr->tile_count; i++)
        if (instr->overlaps & PTO_BIT(i))
            exec->data[i] = copy + (instr->tile[i].addr - begin);
    return PTO_OK;
}

pto_status pto_execute(const pto_instr *instr, pto_core_bytes *core, uint8_t *const *tensors,
                       pto_error *error)
{
    const pto_op_info *info = &pto_ops[instr->op];
    if (!info->run)
        return PTO_OK;
    pto_exec exec = {.instr = instr,
                     .variant = info->variant,
                     .simd = core->simd,
                     .scratch = &core->scratch,
                     .duplicate_writes = &core->duplicate_writes,
                     .error = error};
    bool has_work = instr->tile_count == 0;
    for (int i = 0; i < instr->tile_count; i++) {
        pto_buffer buffer = instr->tile[i].buffer;
        pto_span span = instr->span[i];
        pto_access access = info->form->operand[i].access;
        /* An empty operand's address was never checked. */
        exec.data[i] = core->buffer[buffer] + (span.count ? instr->tile[i].addr : 0);
        if (!span.count || access == PTO_CLOBBER)
            continue;
        has_work |= i == 0;
        if (access & PTO_WRITE) {
            bool half = span.addr >= core->buffer_bytes[buffer] / 2;
            uint32_t *begin = &core->written[buffer][half].begin,
                     *end = &core->written[buffer][half].end;
            *begin = PTO_MIN(*begin, span.addr);
            *end = PTO_MAX(*end, pto_span_end(span));
        }
    }
    if (!has_work)
        return PTO_OK;
    if (instr->window)
        exec.global = tensors[instr->window->tensor] + instr->box->offset_bytes;
    if (instr->overlaps)
        PTO_TRY(copy_overlapped(&exec, core));
    return info->run(&exec);
}

void pto_apply(const pto_simd *simd, pto_fn fn, pto_dtype dtype, void *to, const void *a,
               const void *b, int b_step, bool swapped, int64_t count)
{
    _Alignas(PTO_HOST_LINE_BYTES) pto_lane spare_a[PTO_STRIP_LANES], spare_b[PTO_STRIP_LANES];
    pto_lane_fn *loop = pto_lane_fn_for(simd, fn, dtype);
    int64_t size = pto_dtype_bytes(dtype, 1);
    if (b_step == 0) {
        simd->widen(spare_b, b, dtype, 1);
        simd->fill(spare_b, (uint32_t)spare_b[0].integer, sizeof(pto_lane),
                   PTO_MIN(count, PTO_STRIP_LANES));
    }
    for (int64_t done = 0; done < count; done += PTO_STRIP_LANES) {
        int64_t strip = PTO_MIN(count - done, PTO_STRIP_LANES), at = done * size;
        const pto_lane *left = pto_as_lanes(simd, (const uint8_t *)a + at, dtype, strip, spare_a);
        const pto_lane *right =
            b_step == 0 ? spare_b
            : b == a    ? left
                        : pto_as_lanes(simd, (const uint8_t *)b + at, dtype, strip, spare_b);
        pto_lane *result = size == sizeof(pto_lane) ? (pto_lane *)((uint8_t *)to + at) : spare_a;
        loop(result, swapped ? right : left, swapped ? left : right, strip);
        if (result == spare_a)
            simd->narrow((uint8_t *)to + at, spare_a, dtype, strip);
    }
}
