/* The memory system that all cores share: L2's bandwidth, its tags, and HBM behind it. Each is a
 * server that takes requests in the order of their arrival, which must be the order of time. */
#ifndef PTO_MODELS_MEMORY_H
#define PTO_MODELS_MEMORY_H

#include "models/l2.h"
#include "models/ticks.h"

/* A memory in place of the built-in HBM. It answers each request later, through the engine, and
 * pushes back by taking its time: an engine asks for no more until its window has been answered. */
typedef struct pto_memory_port pto_memory_port;
struct pto_memory_port {
    /* A read that fills L2 gives the stamp of its last line; any other request gives 0. */
    void (*request)(pto_memory_port *port, uint32_t token, int64_t address, int64_t bytes,
                    bool write, uint64_t last_stamp);
    /* True if the line with this stamp is still being read; `token` is then answered with it. */
    bool (*await)(pto_memory_port *port, uint32_t token, uint64_t stamp);
};

typedef struct {
    uint64_t l2_read_bytes, l2_written_bytes; /* between the cores and L2 */
    uint64_t l2_hit_lines, l2_miss_lines;
    uint64_t hbm_read_bytes, hbm_written_bytes;
} pto_global_traffic;

enum { PTO_FILLS_IN_FLIGHT = 512, PTO_RECENT_READS = 1024 };

typedef struct {
    pto_l2 *l2;
    pto_memory_port *port; /* or NULL */
    int64_t line_bytes, sector_bytes;
    pto_pace l2_pace, l2_shared_pace, l2_write_pace, read_pace, write_pace;
    pto_ticks jump_ticks;
    uint64_t hbm_latency_cycles;
    pto_ticks l2_free, hbm_free;
    uint64_t dirty_bytes, cleaned_bytes; /* stored by this launch: not yet written back, or early */
    uint64_t idle_bytes;                 /* of those, what HBM has had the time to write */
    /* Lines are stamped when asked for but arrive later: those up to `stamp` are in by `ready`. */
    struct {
        uint64_t stamp;
        pto_ticks ready;
    } fills[PTO_FILLS_IN_FLIGHT];
    uint64_t first_fill, next_fill, arrived_stamp;
    /* By a hash of its address: the last burst read there, and the engine that read it. */
    struct {
        int64_t address_after;
        uint32_t token;
    } recent_reads[PTO_RECENT_READS];
    pto_global_traffic traffic;
} pto_memory_system;

/* What one burst came to. */
typedef struct {
    uint64_t port_bytes; /* in whole sectors */
    uint64_t lines, fetched_lines;
    bool shared;                 /* another engine has just read the same */
    bool arriving;               /* its lines are on their way from HBM for someone else */
    pto_ticks l2_done, hbm_done; /* hbm_done is 0 if HBM had no part in it */
    uint32_t port_requests;      /* sent to an external memory, and not yet answered */
} pto_served;

void pto_memory_system_init(pto_memory_system *memory, const pto_chip *chip, pto_l2 *l2,
                            pto_memory_port *port);

/* Serves a burst that arrives at `now`. False when the host's memory runs out. */
bool pto_memory_serve(pto_memory_system *memory, const pto_burst *burst, pto_l2_access_kind kind,
                      uint64_t now_cycle, uint32_t token, pto_served *served);

#endif
