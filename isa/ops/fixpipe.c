/* What FixPipe does to the accumulator on its way out: ReLU, then scaling, then conversion. */
#include "isa/ops/forms.h"

#include <string.h>

/* The scale's float has 10 fraction bits. */
#define SCALE_MASK 0xffffe000U

static bool is_scaled(const pto_instr *instr, int source)
{
    return instr->scalar.real != 0 || instr->tile_count > source + 1;
}

pto_status pto_review_fixpipe(pto_review *review, int source, pto_dtype to)
{
    pto_instr *instr = review->instr;
    const pto_tile *from = &instr->tile[source];
    bool scaled = is_scaled(instr, source);
    if (from->buffer != PTO_L0C) {
        if (scaled || instr->relu || instr->unit_flag ||
            pto_dtype_bits(to) != pto_dtype_bits(from->dtype))
            return pto_fault(review->error, PTO_KIND_UNSUPPORTED,
                             "it copies %s from %s to %s, but only FixPipe, reading L0C, can "
                             "convert, scale, clamp or use the unit flag",
                             pto_dtype_name(from->dtype), pto_buffer_names[from->buffer],
                             pto_dtype_name(to));
        return PTO_OK;
    }
    instr->pipe = PTO_PIPE_FIX;
    uint32_t allowed = PTO_BIT(from->dtype);
    if (from->dtype == PTO_FP32)
        allowed |= PTO_BIT(PTO_FP16) | PTO_BIT(PTO_BF16);
    if (scaled)
        allowed = PTO_BIT(PTO_INT8) | PTO_BIT(PTO_UINT8) |
                  (from->dtype == PTO_INT32 ? PTO_BIT(PTO_FP16) : allowed);
    if (!(allowed & PTO_BIT(to))) {
        char list[64];
        pto_dtype_list(allowed, list, sizeof list);
        return pto_fault(
            review->error, PTO_KIND_UNSUPPORTED, "%s a scale, FixPipe turns %s into %s, not %s",
            scaled ? "with" : "without", pto_dtype_name(from->dtype), list, pto_dtype_name(to));
    }
    pto_rect drained = review->rect[source];
    review->rect[source + 1] = (pto_rect){0, drained.col, drained.rows > 0, drained.cols};
    return PTO_OK;
}

static void load_scales(const pto_exec *exec, int source, int64_t col, int64_t count,
                        pto_lane *scales)
{
    uint32_t bits = (uint32_t)pto_scalar_to_bits(PTO_FP32, exec->instr->scalar);
    for (int64_t j = 0; j < count; j++) {
        if (exec->instr->tile_count > source + 1)
            memcpy(&bits, pto_exec_at(exec, source + 1, 0, col + j), sizeof bits);
        scales[j].integer = (int32_t)(bits & SCALE_MASK);
    }
}

void pto_fixpipe_row(const pto_exec *exec, int source, int64_t row, int64_t col, int64_t count,
                     void *to, pto_dtype to_dtype)
{
    _Alignas(64) pto_lane lanes[PTO_STRIP_LANES], scales[PTO_STRIP_LANES];
    const pto_simd *simd = exec->simd;
    pto_plane strip = pto_strided_plane(lanes, 0, sizeof(pto_lane));
    for (int64_t done = 0; done < count; done += PTO_STRIP_LANES) {
        int64_t width = PTO_MIN(count - done, PTO_STRIP_LANES);
        pto_dtype dtype = exec->instr->tile[source].dtype;
        pto_plane from = pto_plane_from(pto_exec_plane(exec, source), row, col + done);
        simd->copy(&strip, &from, 1, width, sizeof(pto_lane));
        if (exec->instr->relu)
            pto_lane_fn_for(simd, PTO_FN_RELU, dtype)(lanes, lanes, lanes, width);
        if (is_scaled(exec->instr, source)) {
            simd->convert(lanes, PTO_FP32, lanes, dtype, width, PTO_ROUND_NONE, false);
            dtype = PTO_FP32;
            load_scales(exec, source, col + done, width, scales);
            simd->real_fn[PTO_FN_MUL](lanes, lanes, scales, width);
        }
        void *strip_to = (uint8_t *)to + pto_dtype_bytes(to_dtype, done);
        if (pto_dtype_is_float(dtype) && !pto_dtype_is_float(to_dtype))
            simd->convert(strip_to, to_dtype, lanes, dtype, width, PTO_ROUND_RINT, true);
        else
            simd->narrow(strip_to, lanes, to_dtype, width);
    }
}
