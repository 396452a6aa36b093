/* What a kernel calls to emit one core's instructions.
 *
 * The kernel runs on its own stack, of 1 MiB, and is suspended inside these calls. A call that
 * fails does not return, and nor does one whose run has ended early: the stack is dropped. So a
 * kernel checks no results, and anything that it must free goes through pto_emit_defer. */
#ifndef PTO_TRACES_EMITTER_H
#define PTO_TRACES_EMITTER_H

#include "traces/placer.h"
#include "traces/program.h"

typedef enum {
    /* Flags and barriers are added so that the stream means what running it in order would. The
     * kernel's own are dropped, except barriers on ALL. Cross-core flags stay the kernel's job. */
    PTO_SYNC_AUTO,
    PTO_SYNC_AS_WRITTEN,
} pto_sync;

/* Streams start as PTO_SYNC_AUTO. Change it before the first instruction. */
void pto_emit_set_sync(pto_emitter *emitter, pto_sync sync);

const pto_limits *pto_emit_limits(const pto_emitter *emitter);

/* Emits a copy of `instr`. If its op reads memory into its list and `list` is NULL, the emitter
 * asks for the values, which costs a timing-only run a pass with values. */
void pto_emit(pto_emitter *emitter, const pto_instr *instr);

/* PTO_EMIT(e, PTO_TADD, PTO_TILES(d, a, b));
 * PTO_EMIT(e, PTO_TLOAD, PTO_TILES(d), .window = &window, .l2_bypass = true); */
#define PTO_EMIT(emitter, opcode, ...) \
    pto_emit(emitter, &(pto_instr){.op = (opcode), .file = __FILE__, .line = __LINE__, __VA_ARGS__})
#define PTO_TILES(...)                       \
    .tile = (const pto_tile[]){__VA_ARGS__}, \
    .tile_count = sizeof((const pto_tile[]){__VA_ARGS__}) / sizeof(pto_tile)

/* Emits a LOAD_SCALAR or TGETVAL without a list, and returns the bits that it reads. Reading a
 * PTO_INPUT needs no pass with values. */
uint64_t pto_emit_read(pto_emitter *emitter, const pto_instr *instr);

/* The integers in a window of a PTO_INPUT, in order, at no simulated cost. They are only for the
 * list of an indexed instruction whose index tile was loaded from that window, which checks them.
 */
void pto_emit_peek(pto_emitter *emitter, const pto_window *window, int64_t *values);

/* Counts scalar instructions, such as loop control and address arithmetic, before the next one. */
void pto_emit_scalar_ops(pto_emitter *emitter, uint64_t count);

/* From now on instructions carry this position in place of their own; NULL ends that. */
void pto_emit_set_source(pto_emitter *emitter, const char *file, uint32_t line);

/* Places a tile: in its buffer's usual layout, or one made by pto_tile_at. */
pto_tile pto_alloc(pto_emitter *emitter, pto_buffer buffer, pto_dtype dtype, int32_t rows,
                   int32_t cols);
pto_tile pto_alloc_like(pto_emitter *emitter, pto_tile tile, pto_side side);
void pto_release(pto_emitter *emitter, pto_tile tile);
/* Empty at the start of each stream. */
pto_placer *pto_emit_placer(pto_emitter *emitter);

/* Calls `cleanup` when the stream ends, however it ends; the last deferred goes first. By then the
 * kernel's stack may be gone. */
void pto_emit_defer(pto_emitter *emitter, void (*cleanup)(void *pointer), void *pointer);
/* Zeroed host memory that lasts until the stream ends. */
void *pto_emit_scratch(pto_emitter *emitter, size_t bytes);

/* Ends the stream with an error. */
_Noreturn void pto_emit_fail(pto_emitter *emitter, const pto_error *error);

#endif
