#include "models/dma.h"

#include <stdlib.h>

void pto_dma_init(pto_dma *dma, const pto_chip *chip)
{
    double slowdown = chip->dma.shared_read_slowdown;
    dma->window_bytes = chip->dma.window_bytes;
    for (pto_global_path_id id = 0; id < PTO_GLOBAL_PATH_COUNT; id++) {
        const pto_global_path *path = &chip->dma.path[id];
        double sustained = PTO_MIN(path->sustained_bytes_per_cycle, path->bytes_per_cycle);
        dma->path[id] = (pto_dma_path){
            {pto_pace_of(path->bytes_per_cycle), pto_pace_of(path->bytes_per_cycle / slowdown)},
            {pto_pace_of(sustained), pto_pace_of(sustained / slowdown)},
            pto_to_ticks(path->request_cycles),
            (uint64_t)path->issue_cycles,
            (uint64_t)path->latency_cycles};
    }
}

static pto_global_path_id path_of(const pto_tile *tile, bool reads)
{
    if (tile->buffer == PTO_UB)
        return reads ? PTO_PATH_TO_UB : PTO_PATH_FROM_UB;
    if (!reads)
        return tile->buffer == PTO_L1 ? PTO_PATH_FROM_L1 : PTO_PATH_FROM_L0C;
    return tile->layout == PTO_ND || tile->layout == PTO_DN ? PTO_PATH_TO_L1 : PTO_PATH_TO_L1_NZ;
}

uint64_t pto_transfer_init(pto_transfer *transfer, const pto_instr *instr,
                           const pto_tensor *tensors)
{
    bool reads = pto_form_of(instr)->window_access == PTO_READ;
    transfer->path = instr->tile_count ? path_of(instr->tile, reads) : PTO_PATH_TO_UB;
    transfer->kind = instr->l2_bypass ? (reads ? PTO_L2_READ_BYPASS : PTO_L2_WRITE_BYPASS)
                                      : (reads ? PTO_L2_READ : PTO_L2_WRITE);
    transfer->atomic = pto_updates_memory(instr);
    transfer->tensor_address = tensors[instr->window->tensor].address;
    transfer->row_offsets = NULL;
    transfer->run = transfer->run_offset = 0;
    transfer->throttled = 0;
    if (!pto_is_indexed(instr)) {
        transfer->box = *instr->box;
        return instr->box->rank > 1 ? (uint64_t)(instr->box->runs / instr->box->axis[0].count) : 1;
    }
    transfer->row_offsets = malloc(instr->list_count * sizeof(int64_t));
    if (!transfer->row_offsets)
        return 0;
    for (uint32_t i = 0; i < instr->list_count; i++) {
        transfer->box = pto_indexed_box(instr, i);
        transfer->row_offsets[i] = transfer->box.offset_bytes;
    }
    transfer->box.runs = instr->list_count;
    return instr->list_count;
}

void pto_transfer_free(pto_transfer *transfer)
{
    free(transfer->row_offsets);
    transfer->row_offsets = NULL;
}

int64_t pto_transfer_address(const pto_transfer *transfer)
{
    int64_t offset = transfer->row_offsets ? transfer->row_offsets[transfer->run]
                                           : pto_box_run_offset(&transfer->box, transfer->run);
    return transfer->tensor_address + offset + transfer->run_offset;
}

/* Takes up to `room_bytes` from one machine instruction of the transfer, and says if it is the
 * instruction's start. */
static pto_burst next_burst(pto_transfer *transfer, int64_t room_bytes, int64_t sector_bytes,
                            bool *starts)
{
    const pto_box *box = &transfer->box;
    int64_t per_instruction = box->rank ? box->axis[0].count : 1;
    int64_t within = box->rank == 1 ? transfer->run : transfer->run % per_instruction;
    pto_burst burst = {pto_transfer_address(transfer), box->run_bytes - transfer->run_offset, 1, 0};
    *starts = within == 0 && transfer->run_offset == 0;
    if (burst.run_bytes > room_bytes) {
        /* Cut on a sector's edge, so that the cut itself costs nothing. */
        int64_t cut = ((burst.address + room_bytes) & -sector_bytes) - burst.address;
        burst.run_bytes = cut > 0 ? cut : room_bytes;
        transfer->run_offset += burst.run_bytes;
        return burst;
    }
    if (box->rank && transfer->run_offset == 0) {
        burst.count = PTO_MAX(
            PTO_MIN(per_instruction - within, room_bytes / PTO_MAX(burst.run_bytes, sector_bytes)),
            1);
        burst.stride_bytes = box->axis[0].stride_bytes;
    }
    transfer->run += burst.count;
    transfer->run_offset = 0;
    return burst;
}

bool pto_dma_advance(const pto_dma *dma, pto_memory_system *memory, pto_transfer *transfer,
                     uint64_t now_cycle, uint32_t token, pto_dma_step *step)
{
    const pto_dma_path *path = &dma->path[transfer->path];
    pto_ticks port_done = pto_whole_ticks(now_cycle), l2_done = 0, hbm_done = 0;
    bool fetched = false;
    step->port_requests = 0;
    for (int64_t room = dma->window_bytes;
         2 * room > dma->window_bytes && transfer->run < transfer->box.runs;) {
        bool starts;
        pto_burst burst = next_burst(transfer, room, memory->sector_bytes, &starts);
        pto_served served;
        /* An atomic update needs the line's old contents. */
        for (int pass = !transfer->atomic; pass < 2; pass++) {
            if (!pto_memory_serve(memory, &burst, pass ? transfer->kind : PTO_L2_READ, now_cycle,
                                  token, &served))
                return false;
            l2_done = served.l2_done;
            hbm_done = PTO_MAX(hbm_done, served.hbm_done);
            step->port_requests += served.port_requests;
        }
        uint64_t missed_bytes =
            PTO_MIN(served.fetched_lines * (uint64_t)memory->line_bytes, served.port_bytes);
        uint64_t limited_bytes = transfer->path >= PTO_PATH_FROM_UB || served.arriving
                                     ? served.port_bytes
                                     : missed_bytes;
        pto_ticks least = PTO_MAX(served.lines * path->request_ticks,
                                  starts ? pto_whole_ticks(path->issue_cycles) : 0);
        pto_ticks unlimited =
            PTO_MAX(pto_ticks_for(path->pace[served.shared], served.port_bytes), least);
        pto_ticks moving =
            PTO_MAX(pto_ticks_for(path->sustained_pace[served.shared], limited_bytes) +
                        pto_ticks_for(path->pace[served.shared], served.port_bytes - limited_bytes),
                    unlimited);
        port_done += moving;
        transfer->throttled += moving - unlimited;
        fetched |= missed_bytes > 0;
        room -= (int64_t)served.port_bytes;
    }
    uint64_t port_cycle = pto_to_cycles(port_done),
             l2_cycle = PTO_MAX(port_cycle, pto_to_cycles(l2_done));
    step->free_cycle = PTO_MAX(l2_cycle, pto_to_cycles(hbm_done));
    step->l2_wait_cycles = l2_cycle - port_cycle;
    step->hbm_wait_cycles = step->free_cycle - l2_cycle;
    /* Waiting for earlier requests to return is itself latency, which is not paid twice. */
    uint64_t latency_cycles =
        path->latency_cycles + (fetched && !memory->port ? memory->hbm_latency_cycles : 0);
    uint64_t hidden_cycles = PTO_MIN(pto_to_cycles(transfer->throttled), latency_cycles);
    uint64_t served_cycle = pto_to_cycles(PTO_MAX(l2_done, hbm_done));
    step->done_cycle =
        PTO_MAX(port_cycle - PTO_MIN(hidden_cycles, port_cycle), served_cycle) + latency_cycles;
    step->last = transfer->run == transfer->box.runs;
    return true;
}
