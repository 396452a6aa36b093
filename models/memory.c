#include "models/memory.h"

void pto_memory_system_init(pto_memory_system *memory, const pto_chip *chip, pto_l2 *l2,
                            pto_memory_port *port)
{
    double bytes_per_cycle_per_gb_s = 1000 / chip->clock_mhz,
           l2_rate = chip->l2.bandwidth_gb_s * bytes_per_cycle_per_gb_s,
           hbm_rate = chip->hbm.bandwidth_gb_s * bytes_per_cycle_per_gb_s;
    *memory = (pto_memory_system){
        .l2 = l2,
        .port = port,
        .arrived_stamp = pto_l2_stamp(l2),
        .line_bytes = chip->l2.line_bytes,
        .sector_bytes = chip->dma.sector_bytes,
        .l2_pace = pto_pace_of(l2_rate),
        .l2_shared_pace = pto_pace_of(l2_rate / chip->l2.shared_read_cost),
        .l2_write_pace = pto_pace_of(l2_rate / chip->l2.write_cost),
        .read_pace = pto_pace_of(hbm_rate * chip->hbm.read_efficiency),
        .write_pace = pto_pace_of(hbm_rate * chip->hbm.write_efficiency),
        .jump_ticks = pto_to_ticks(chip->hbm.jump_bytes / (hbm_rate * chip->hbm.read_efficiency)),
        .hbm_latency_cycles = pto_ns_to_cycles(chip, chip->hbm.latency_ns),
    };
}

static uint64_t sector_bytes_of(const pto_burst *burst, int64_t sector_bytes)
{
    int64_t mask = sector_bytes - 1, total = 0, address = burst->address;
    int64_t distinct = burst->stride_bytes & mask ? burst->count : 1;
    for (int64_t run = 0; run < distinct; run++, address += burst->stride_bytes)
        total += ((address & mask) + burst->run_bytes + mask) & ~mask;
    return (uint64_t)(distinct == 1 ? total * burst->count : total);
}

/* Joins consecutive lines into one request to the external memory. */
typedef struct {
    pto_memory_system *memory;
    bool fills;
    uint32_t token, sent;
    struct {
        int64_t address, bytes;
    } open[2]; /* a read and a write */
} port_requests;

static void send_open(port_requests *requests, bool write)
{
    if (!requests->open[write].bytes)
        return;
    pto_memory_port *port = requests->memory->port;
    port->request(port, requests->token, requests->open[write].address, requests->open[write].bytes,
                  write, !write && requests->fills ? pto_l2_stamp(requests->memory->l2) : 0);
    requests->open[write].bytes = 0;
    requests->sent++;
}

static void add_line(void *context, int64_t address, bool write)
{
    port_requests *requests = context;
    if (address != requests->open[write].address + requests->open[write].bytes) {
        send_open(requests, write);
        requests->open[write].address = address;
    }
    requests->open[write].bytes += requests->memory->line_bytes;
}

/* When the line with this stamp arrives, or 0 if it already has. */
static pto_ticks arrival_of(pto_memory_system *memory, uint64_t stamp, pto_ticks now)
{
    while (memory->first_fill < memory->next_fill &&
           memory->fills[memory->first_fill % PTO_FILLS_IN_FLIGHT].ready <= now)
        memory->arrived_stamp = memory->fills[memory->first_fill++ % PTO_FILLS_IN_FLIGHT].stamp;
    if (stamp <= memory->arrived_stamp)
        return 0;
    uint64_t low = memory->first_fill, high = memory->next_fill;
    while (low < high) {
        uint64_t middle = low + (high - low) / 2;
        if (memory->fills[middle % PTO_FILLS_IN_FLIGHT].stamp < stamp)
            low = middle + 1;
        else
            high = middle;
    }
    return low < memory->next_fill ? memory->fills[low % PTO_FILLS_IN_FLIGHT].ready : 0;
}

static void note_fill(pto_memory_system *memory, pto_ticks ready)
{
    if (memory->next_fill - memory->first_fill == PTO_FILLS_IN_FLIGHT)
        memory->first_fill++;
    uint64_t at = memory->next_fill++ % PTO_FILLS_IN_FLIGHT;
    memory->fills[at].stamp = pto_l2_stamp(memory->l2);
    memory->fills[at].ready = ready;
}

/* L2 serves requests for one line in turn, so lines that cores share flow more slowly. */
static bool is_shared(pto_memory_system *memory, const pto_burst *burst, uint32_t token)
{
    size_t slot = pto_mix64((uint64_t)burst->address) % PTO_RECENT_READS;
    bool shared = memory->recent_reads[slot].address_after == burst->address + 1 &&
                  memory->recent_reads[slot].token != token;
    memory->recent_reads[slot].address_after = burst->address + 1;
    memory->recent_reads[slot].token = token;
    return shared;
}

/* A full L2 writes one dirty line back for each line that it replaces, so most are clean by the
 * time that they are replaced themselves. Gives the bytes written. */
static uint64_t write_back(pto_memory_system *memory, const pto_l2_outcome *outcome)
{
    uint64_t line_bytes = (uint64_t)memory->line_bytes,
             evicted = outcome->written_back_lines * line_bytes,
             due = evicted - PTO_MIN(evicted, memory->cleaned_bytes);
    memory->cleaned_bytes -= evicted - due;
    memory->dirty_bytes -= PTO_MIN(due, memory->dirty_bytes);
    uint64_t early = PTO_MIN(outcome->replaced_lines * line_bytes - due, memory->dirty_bytes);
    memory->dirty_bytes -= early;
    memory->cleaned_bytes += early;
    return due + early;
}

/* Dirty lines can go out while HBM idles, which delays nobody. Gives the bytes that could not. */
static uint64_t beyond_idle_time(pto_memory_system *memory, uint64_t written_bytes, pto_ticks now)
{
    uint64_t most = memory->dirty_bytes + written_bytes;
    if (now > memory->hbm_free && most) {
        uint64_t idle_kib = (now - memory->hbm_free) / PTO_MAX(memory->write_pace, 1);
        memory->idle_bytes = PTO_MIN(memory->idle_bytes + (PTO_MIN(idle_kib, most) << 10), most);
    }
    uint64_t free_bytes = PTO_MIN(written_bytes, memory->idle_bytes);
    memory->idle_bytes -= free_bytes;
    return written_bytes - free_bytes;
}

bool pto_memory_serve(pto_memory_system *memory, const pto_burst *burst, pto_l2_access_kind kind,
                      uint64_t now_cycle, uint32_t token, pto_served *served)
{
    port_requests requests = {memory, kind == PTO_L2_READ, token};
    pto_l2_outcome outcome;
    if (!pto_l2_access(memory->l2, burst, kind, &outcome, memory->port ? add_line : NULL,
                       &requests))
        return false;
    bool reads = kind == PTO_L2_READ || kind == PTO_L2_READ_BYPASS;
    *served = (pto_served){sector_bytes_of(burst, memory->sector_bytes),
                           outcome.hit_lines + outcome.miss_lines, reads ? outcome.miss_lines : 0};
    /* Rows that start off a sector's edge share lines, but a stream of misses fetches a shared line
     * once for each row: measured times grow with the lines touched. */
    if (served->fetched_lines &&
        (burst->address | burst->stride_bytes) & (memory->sector_bytes - 1) &&
        burst->stride_bytes > burst->run_bytes)
        served->fetched_lines =
            PTO_MIN(served->lines,
                    served->fetched_lines + PTO_MIN(served->fetched_lines, (uint64_t)burst->count));
    uint64_t read_bytes = served->fetched_lines * (uint64_t)memory->line_bytes;
    if (kind == PTO_L2_READ_BYPASS)
        read_bytes = PTO_MIN(read_bytes, served->port_bytes);
    uint64_t written_bytes = memory->port
                                 ? outcome.written_back_lines * (uint64_t)memory->line_bytes
                                 : write_back(memory, &outcome);
    if (kind == PTO_L2_WRITE_BYPASS)
        written_bytes =
            PTO_MIN(outcome.miss_lines * (uint64_t)memory->line_bytes, served->port_bytes);

    pto_global_traffic *traffic = &memory->traffic;
    *(reads ? &traffic->l2_read_bytes : &traffic->l2_written_bytes) +=
        (uint64_t)(burst->run_bytes * burst->count);
    traffic->l2_hit_lines += outcome.hit_lines;
    traffic->l2_miss_lines += outcome.miss_lines;
    traffic->hbm_read_bytes += read_bytes;
    traffic->hbm_written_bytes += written_bytes;

    pto_ticks now = pto_whole_ticks(now_cycle);
    served->shared = reads && is_shared(memory, burst, token);
    pto_pace pace = served->shared ? memory->l2_shared_pace
                    : reads        ? memory->l2_pace
                                   : memory->l2_write_pace;
    served->l2_done = memory->l2_free =
        PTO_MAX(memory->l2_free, now) + pto_ticks_for(pace, served->port_bytes);
    if (memory->port) {
        send_open(&requests, true);
        send_open(&requests, false);
        if (reads && !requests.sent)
            served->arriving = memory->port->await(memory->port, token, outcome.newest);
        served->port_requests = requests.sent + served->arriving;
    } else if (read_bytes || written_bytes) {
        uint64_t jumps = burst->stride_bytes > burst->run_bytes
                             ? PTO_MIN((uint64_t)burst->count, served->fetched_lines)
                             : 0;
        uint64_t waited_bytes = kind == PTO_L2_WRITE_BYPASS
                                    ? written_bytes
                                    : beyond_idle_time(memory, written_bytes, now);
        served->hbm_done = memory->hbm_free = PTO_MAX(memory->hbm_free, now) +
                                              jumps * memory->jump_ticks +
                                              pto_ticks_for(memory->read_pace, read_bytes) +
                                              pto_ticks_for(memory->write_pace, waited_bytes);
        if (kind == PTO_L2_READ)
            note_fill(memory, served->hbm_done);
    } else if (reads) {
        served->hbm_done = arrival_of(memory, outcome.newest, now);
        served->arriving = served->hbm_done != 0;
    }
    if (kind == PTO_L2_WRITE)
        memory->dirty_bytes += outcome.miss_lines * (uint64_t)memory->line_bytes;
    return true;
}
