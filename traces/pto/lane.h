/* One core running a kernel: to emit its instructions, or in a survey to find how large its tensors
 * are. A survey does only scalar work, reads every element as 0, and cannot fail. */
#ifndef PTO_TRACES_PTO_LANE_H
#define PTO_TRACES_PTO_LANE_H

#include "traces/pto/kernel.h"

typedef struct pto_ir_survey pto_ir_survey;

struct pto_ir_survey {
    /* Per statement, and one more: how many earlier ones bear on a tensor's size. */
    const uint32_t *relevant_before;
    int64_t steps_left;
    /* Told of each view, and of each element or ring that is reached without one. */
    void (*note)(pto_ir_survey *survey, const pto_window *window, bool is_view);
};

/* This core's end of a FIFO. */
typedef struct {
    int64_t pushes, pops, credits_taken;
    int64_t local_base;
    const pto_ir_statement *last_push;
} pto_ir_fifo_end;

typedef struct {
    const pto_ir_kernel *kernel;
    const pto_ir_module *module;
    pto_emitter *emitter;  /* NULL in a survey */
    pto_ir_survey *survey; /* NULL otherwise */
    pto_core_kind core;
    int64_t query[PTO_IR_QUERY_COUNT];
    uint64_t *frame;
    uint32_t *placed; /* per statement, if any needs an address */
    uint32_t scalar_ops;
    pto_ir_fifo_end fifo[PTO_IR_MAX_FIFOS];
} pto_ir_lane;

/* interpret.c. `frame` is a copy of the kernel's, and may have been used by another lane. */
pto_ir_lane pto_ir_lane_of(const pto_ir_kernel *kernel, int64_t block, int lane, uint64_t *frame);
void pto_ir_run(pto_ir_lane *lane);
_Noreturn void pto_ir_fault(pto_ir_lane *lane, const pto_ir_statement *statement, pto_kind kind,
                            const char *format, ...) PTO_PRINTF(4, 5);

/* tiles.c: statements that make or use tiles, and other instructions. */
void pto_ir_run_tile_statement(pto_ir_lane *lane, const pto_ir_statement *statement);
/* Emits an instruction for a statement, after the scalar work that came before it. */
void pto_ir_emit(pto_ir_lane *lane, const pto_ir_statement *statement, pto_instr instr);
/* The same for a read, and returns what it finds. */
pto_scalar pto_ir_emit_read(pto_ir_lane *lane, const pto_ir_statement *statement, pto_instr instr);
/* A tile of the result's type. A `?` takes the operands from `first_size` on, or else is whole. */
pto_tile pto_ir_new_tile(pto_ir_lane *lane, const pto_ir_statement *statement, int64_t address,
                         uint32_t first_size);

/* fifo.c */
void pto_ir_push(pto_ir_lane *lane, const pto_ir_statement *statement);
void pto_ir_pop(pto_ir_lane *lane, const pto_ir_statement *statement);
/* Takes the credit that is still to come, so that no flag outlasts the kernel. */
void pto_ir_close_fifos(pto_ir_lane *lane);
void pto_ir_sync_all(pto_ir_lane *lane, const pto_ir_statement *statement);

/* place.c: fills lane->placed. */
void pto_ir_place(pto_ir_lane *lane);

/* Where a value lies: a pto_scalar, a pto_tile, or for a pointer or view a pto_window. */
static inline void *pto_ir_slot(const pto_ir_lane *lane, uint32_t value)
{
    return lane->frame + lane->module->values.items[value].frame_word;
}

static inline void *pto_ir_input(const pto_ir_lane *lane, const pto_ir_statement *statement,
                                 uint32_t index)
{
    return pto_ir_slot(lane, pto_ir_operand(lane->module, statement, index));
}

static inline const pto_ir_type *
pto_ir_input_type(const pto_ir_lane *lane, const pto_ir_statement *statement, uint32_t index)
{
    return pto_ir_type_of(lane->module, pto_ir_operand(lane->module, statement, index));
}

static inline int64_t pto_ir_integer(const pto_ir_lane *lane, const pto_ir_statement *statement,
                                     uint32_t index)
{
    return ((const pto_scalar *)pto_ir_input(lane, statement, index))->integer;
}

static inline bool pto_ir_is_empty(const pto_tile *tile)
{
    return (tile->valid_rows == 0 || tile->valid_cols == 0) && tile->valid_rows >= 0 &&
           tile->valid_cols >= 0;
}

#endif
