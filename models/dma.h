/* Transfers between a buffer and global memory. An engine asks for one window of bytes at a time,
 * and for the next once the memory system has served it; latency overlaps with what follows. */
#ifndef PTO_MODELS_DMA_H
#define PTO_MODELS_DMA_H

#include "models/memory.h"

typedef struct {
    pto_pace pace[2], sustained_pace[2]; /* of lines read by one core, and by several */
    pto_ticks request_ticks;
    uint64_t issue_cycles, latency_cycles;
} pto_dma_path;

typedef struct {
    int64_t window_bytes;
    pto_dma_path path[PTO_GLOBAL_PATH_COUNT];
} pto_dma;

typedef struct {
    uint8_t path, kind;
    bool atomic;
    int64_t tensor_address;
    int64_t *row_offsets;    /* of an indexed transfer, which owns them; else NULL */
    int64_t run, run_offset; /* how far it has got */
    pto_ticks throttled;     /* the time that it has lost to the limit on requests in flight */
    pto_box box;
} pto_transfer;

/* One window of a transfer. */
typedef struct {
    uint64_t free_cycle; /* when the engine can ask for more */
    uint64_t done_cycle; /* when these bytes have arrived */
    uint64_t l2_wait_cycles,
        hbm_wait_cycles; /* by which each made free_cycle later than the port would */
    uint32_t port_requests;
    bool last;
} pto_dma_step;

void pto_dma_init(pto_dma *dma, const pto_chip *chip);

/* Describes a prepared instruction that moves at least a byte. Returns the machine instructions
 * that it takes, or 0 when the host's memory runs out. */
uint64_t pto_transfer_init(pto_transfer *transfer, const pto_instr *instr,
                           const pto_tensor *tensors);
void pto_transfer_free(pto_transfer *transfer);

/* Where its next window begins. */
int64_t pto_transfer_address(const pto_transfer *transfer);

/* Issues the next window at `now_cycle`. False when the host's memory runs out. */
bool pto_dma_advance(const pto_dma *dma, pto_memory_system *memory, pto_transfer *transfer,
                     uint64_t now_cycle, uint32_t token, pto_dma_step *step);

#endif
