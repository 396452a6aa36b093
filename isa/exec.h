/* Computing values: the bytes of one core, and running a prepared instruction on them. */
#ifndef PTO_ISA_EXEC_H
#define PTO_ISA_EXEC_H

#include "isa/op.h"
#include "isa/simd.h"

/* Host memory that is reused from one instruction to the next. */
typedef struct {
    void *data;
    size_t bytes;
} pto_workspace;

typedef struct {
    const pto_simd *simd;
    uint8_t *buffer[PTO_BUFFER_COUNT];
    uint32_t buffer_bytes[PTO_BUFFER_COUNT];
    /* What has been written since the buffers were last all poison, by the half in which it
     * begins: even a small task puts operands on both sides of UB. */
    struct {
        uint32_t begin, end;
    } written[PTO_BUFFER_COUNT][2];
    pto_workspace copies, scratch;
    /* Writes of a TSCATTER that met an earlier one, where the chip defines no winner. */
    uint64_t duplicate_writes;
} pto_core_bytes;

/* What a value function works on. It is not called when the first operand covers nothing. */
struct pto_exec {
    const pto_instr *instr;
    int variant;
    const pto_simd *simd;
    uint8_t *data[PTO_MAX_TILES]; /* each tile's first byte; overlapped sources are copies */
    uint8_t *global;              /* the window's first byte */
    pto_workspace *scratch;
    uint64_t *duplicate_writes;
    pto_error *error;
};

/* Allocates one kind of core's buffers, full of poison. */
pto_status pto_core_bytes_init(pto_core_bytes *core, pto_core_kind kind, const pto_limits *limits,
                               const pto_simd *simd, pto_error *error);
void pto_core_bytes_poison(pto_core_bytes *core);
void pto_core_bytes_free(pto_core_bytes *core);

/* Runs a prepared instruction. `tensors` holds the first byte of each tensor. */
pto_status pto_execute(const pto_instr *instr, pto_core_bytes *core, uint8_t *const *tensors,
                       pto_error *error);

/* At least `bytes`, aligned for any vector, with undefined contents. NULL when memory runs out. */
void *pto_workspace_get(pto_workspace *workspace, size_t bytes);

static inline pto_plane pto_exec_plane(const pto_exec *exec, int tile)
{
    return pto_tile_plane(&exec->instr->tile[tile], exec->data[tile]);
}

/* Element (row, col) of an ND tile. */
static inline uint8_t *pto_exec_at(const pto_exec *exec, int tile, int64_t row, int64_t col)
{
    const pto_tile *operand = &exec->instr->tile[tile];
    return exec->data[tile] + pto_dtype_bytes(operand->dtype, row * operand->pitch + col);
}

/* `count` elements as lanes: the bytes themselves if they are 32 bits wide, otherwise `spare`. */
static inline const pto_lane *pto_as_lanes(const pto_simd *simd, const void *from, pto_dtype dtype,
                                           int64_t count, pto_lane *spare)
{
    if (pto_dtype_bits(dtype) == 32)
        return from;
    simd->widen(spare, from, dtype, count);
    return spare;
}

static inline pto_lane_fn *pto_lane_fn_for(const pto_simd *simd, pto_fn fn, pto_dtype dtype)
{
    if (fn == PTO_FN_SHR && dtype == PTO_UINT32)
        fn = PTO_FN_SHR_UNSIGNED;
    return pto_dtype_is_float(dtype) ? simd->real_fn[fn] : simd->integer_fn[fn];
}

/* to[i] = fn(a[i], b[i]) over arrays of `dtype`, rounding each result to it. With `b_step` 0 every
 * element meets b[0]. `swapped` exchanges the operands. */
void pto_apply(const pto_simd *simd, pto_fn fn, pto_dtype dtype, void *to, const void *a,
               const void *b, int b_step, bool swapped, int64_t count);

#endif
