/* What joins cores: FIFOs and pto.syncall, as loads, stores and cross-core flags.
 *
 * A direction of a FIFO is a ring of slots in global memory, with one flag that counts filled slots
 * and one that returns credit, a batch of slots at a time. */
#include "traces/pto/lane.h"

#include <inttypes.h>
#include <stdio.h>

static pto_status take_flag(const pto_ir_module *module, uint32_t *used, uint8_t *flag,
                            pto_error *error)
{
    *flag = (uint8_t)__builtin_ctz(~*used);
    *used |= PTO_BIT(*flag);
    return *flag < PTO_MAX_CROSS_IDS
               ? PTO_OK
               : pto_fail(
                     error, PTO_BAD_INPUT,
                     "%s: its FIFOs and flags need more than the %d cross-core flags of a core",
                     module->file, PTO_MAX_CROSS_IDS);
}

pto_status pto_ir_add_rings(pto_ir_kernel *kernel, pto_error *error)
{
    pto_ir_module *module = &kernel->module;
    uint32_t used = module->cross_ids_used;
    for (pto_ir_fifo *fifo = module->fifos; fifo < module->fifos + module->fifo_count; fifo++) {
        for (pto_core_kind pusher = 0; pusher < PTO_CORE_KIND_COUNT; pusher++) {
            if (!(fifo->directions & PTO_BIT(pusher)))
                continue;
            pto_tensor ring = {.dtype = PTO_UINT8,
                               .role = PTO_SCRATCH,
                               .rank = 3,
                               .shape = {kernel->blocks, fifo->slots, fifo->slot_bytes}};
            snprintf(ring.name, sizeof ring.name, "fifo%" PRId64 ".%s", fifo->id,
                     pusher == PTO_CUBE_CORE ? "c2v" : "v2c");
            PTO_TRY(
                pto_program_add_tensor(&kernel->program, ring, &fifo->ring_tensor[pusher], error));
            PTO_TRY(take_flag(module, &used, &fifo->data_flag[pusher], error));
            PTO_TRY(take_flag(module, &used, &fifo->room_flag[pusher], error));
        }
    }
    return PTO_OK;
}

static void signal_flag(pto_ir_lane *lane, const pto_ir_statement *statement, pto_pipe pipe,
                        pto_cross_mode mode, uint8_t flag)
{
    pto_ir_emit(lane, statement,
                (pto_instr){.op = PTO_CROSS_SET, .pipe = pipe, .mode = mode, .id = flag});
}

static void await_flag(pto_ir_lane *lane, const pto_ir_statement *statement, uint8_t flag)
{
    pto_ir_emit(lane, statement, (pto_instr){.op = PTO_CROSS_WAIT, .id = flag});
}

static pto_pipe store_pipe(const pto_ir_lane *lane)
{
    return lane->core == PTO_CUBE_CORE ? PTO_PIPE_FIX : PTO_PIPE_MTE3;
}

static int64_t credit_batch(const pto_ir_fifo *fifo)
{
    return fifo->slots <= 2 ? fifo->slots : fifo->slots / 2;
}

/* Moves this core's share of transfer `number` between a tile and its slot. */
static void transfer(pto_ir_lane *lane, const pto_ir_statement *statement, const pto_tile *tile,
                     int64_t number)
{
    if (pto_ir_is_empty(tile))
        return;
    const pto_ir_fifo *fifo = &lane->module->fifos[statement->detail];
    bool pushes = statement->code == PTO_IR_PUSH;
    int64_t rows = tile->valid_rows, cols = tile->valid_cols;
    int64_t shares = statement->split ? lane->query[PTO_IR_LANE_COUNT] : 1,
            share = statement->split ? lane->query[PTO_IR_LANE_INDEX] : 0;
    int64_t bytes = pto_dtype_bytes(tile->dtype, shares * rows * cols);
    if (bytes > fifo->slot_bytes)
        pto_ir_fault(lane, statement, PTO_KIND_BOUNDS,
                     "the transfer has %" PRId64 " bytes, but slot_size is %u", bytes,
                     fifo->slot_bytes);
    bool by_columns = statement->split == PTO_IR_SPLIT_COLS;
    pto_window slot = pto_window_2d(fifo->ring_tensor[pushes ? lane->core : !lane->core],
                                    tile->dtype, share * (by_columns ? cols : rows * cols), rows,
                                    cols, by_columns ? shares * cols : cols);
    slot.offset_bytes +=
        (lane->query[PTO_IR_BLOCK_INDEX] * fifo->slots + number % fifo->slots) * fifo->slot_bytes;
    pto_ir_emit(
        lane, statement,
        (pto_instr){
            .op = pushes ? PTO_TSTORE : PTO_TLOAD, .tile = tile, .tile_count = 1, .window = &slot});
}

void pto_ir_push(pto_ir_lane *lane, const pto_ir_statement *statement)
{
    const pto_ir_fifo *fifo = &lane->module->fifos[statement->detail];
    pto_ir_fifo_end *end = &lane->fifo[statement->detail];
    if (end->pushes == fifo->slots + end->credits_taken * credit_batch(fifo)) {
        await_flag(lane, statement, fifo->room_flag[lane->core]);
        end->credits_taken++;
    }
    transfer(lane, statement, pto_ir_input(lane, statement, 0), end->pushes++);
    signal_flag(lane, statement, store_pipe(lane), PTO_CROSS_PAIR, fifo->data_flag[lane->core]);
    end->last_push = statement;
}

void pto_ir_pop(pto_ir_lane *lane, const pto_ir_statement *statement)
{
    const pto_ir_fifo *fifo = &lane->module->fifos[statement->detail];
    pto_ir_fifo_end *end = &lane->fifo[statement->detail];
    uint64_t offset = (uint64_t)(end->pops % fifo->local_slots[lane->core]) * fifo->slot_bytes;
    pto_tile *tile = pto_ir_slot(lane, statement->result);
    *tile = pto_ir_new_tile(lane, statement, (int64_t)((uint64_t)end->local_base + offset), 0);
    await_flag(lane, statement, fifo->data_flag[!lane->core]);
    transfer(lane, statement, tile, end->pops++);
    if (end->pops % credit_batch(fifo) == 0)
        signal_flag(lane, statement, PTO_PIPE_MTE2, PTO_CROSS_PAIR, fifo->room_flag[!lane->core]);
}

void pto_ir_close_fifos(pto_ir_lane *lane)
{
    for (uint32_t i = 0; i < lane->module->fifo_count; i++) {
        const pto_ir_fifo *fifo = &lane->module->fifos[i];
        pto_ir_fifo_end *end = &lane->fifo[i];
        for (; end->pushes && end->credits_taken < end->pushes / credit_batch(fifo);
             end->credits_taken++)
            await_flag(lane, end->last_push, fifo->room_flag[lane->core]);
    }
}

/* Cores of one kind meet directly. In a mixed barrier the cubes meet on their vectors' behalf. */
void pto_ir_sync_all(pto_ir_lane *lane, const pto_ir_statement *statement)
{
    if (!(statement->variant & PTO_BIT(lane->core)))
        return;
    bool cube = lane->core == PTO_CUBE_CORE;
    bool mixed = lane->kernel->kind == PTO_TASK_MIXED && statement->variant & PTO_BIT(!lane->core);
    pto_pipe pipe = store_pipe(lane);
    pto_ir_emit(lane, statement, (pto_instr){.op = PTO_BARRIER, .pipe = PTO_PIPE_ALL});
    if (mixed && !cube) {
        signal_flag(lane, statement, pipe, PTO_CROSS_PAIR, PTO_IR_ARRIVED_FLAG);
        await_flag(lane, statement, PTO_IR_RELEASED_FLAG);
        return;
    }
    if (mixed)
        await_flag(lane, statement, PTO_IR_ARRIVED_FLAG);
    uint8_t flag = cube ? PTO_IR_CUBES_FLAG : PTO_IR_VECTORS_FLAG;
    signal_flag(lane, statement, pipe, PTO_CROSS_ALL, flag);
    await_flag(lane, statement, flag);
    if (mixed)
        signal_flag(lane, statement, pipe, PTO_CROSS_PAIR, PTO_IR_RELEASED_FLAG);
}
