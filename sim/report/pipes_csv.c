#include "sim/report/pipes_csv.h"

#include <inttypes.h>

typedef enum {
    NOT_MODELLED,
    CORE_TIME,
    CORE_CYCLES,
    TIME,
    RATIO,
    BANDWIDTH,
    QUEUE_TIME,
    FLAG_TIME
} measure;

typedef struct {
    const char *name; /* without its prefix */
    measure what;
    pto_pipe pipe;
} column;

#define USE(name, pipe)                        \
    {name "_time(us)", TIME, PTO_PIPE_##pipe}, \
    {                                          \
        name "_ratio", RATIO, PTO_PIPE_##pipe  \
    }
#define RATE(name, pipe) {name "_active_bw(GB/s)", BANDWIDTH, PTO_PIPE_##pipe}
#define QUEUE(name, pipe) {"scalar_" name "_stall_time(us)", QUEUE_TIME, PTO_PIPE_##pipe}

/* clang-format off */
static const column cube_columns[] = {
    {"time(us)", CORE_TIME}, {"total_cycles", CORE_CYCLES},
    USE("cube", M), USE("mte1", MTE1), USE("mte2", MTE2),
    USE("mte3", MTE3), RATE("mte3", MTE3), USE("fixpipe", FIX), RATE("fixpipe", FIX),
    {"icache_miss_rate"}, USE("scalar", S), {"scalar_single_time(us)"}, {"scalar_dual_time(us)"},
    QUEUE("mte1", MTE1), QUEUE("mte2", MTE2), QUEUE("mte3", MTE3), QUEUE("cube", M),
    {"scalar_wait_ib_time(us)"}, {"scalar_wait_time(us)", FLAG_TIME},
    {NULL},
};

static const column vector_columns[] = {
    {"time(us)", CORE_TIME}, {"total_cycles", CORE_CYCLES},
    USE("vec", V), USE("mte2", MTE2), RATE("mte2", MTE2), USE("mte3", MTE3), RATE("mte3", MTE3),
    {"icache_miss_rate"}, USE("scalar", S), {"scalar_single_time(us)"}, {"scalar_dual_time(us)"},
    QUEUE("mte2", MTE2), QUEUE("mte3", MTE3), {"scalar_stall_by_ub_time(us)"}, QUEUE("vector", V),
    {"scalar_wait_ib_time(us)"}, {"scalar_wait_time(us)", FLAG_TIME},
    {NULL},
};
/* clang-format on */

static const column *const columns_of[PTO_CORE_KIND_COUNT] = {cube_columns, vector_columns};

static double value_of(const column *at, const pto_core_stats *core, double clock_mhz)
{
    const pto_pipe_stats *pipe = &core->pipe[at->pipe], *scalar = &core->pipe[PTO_PIPE_S];
    double occupied = (double)pto_occupied_cycles(pipe), waits = 0;
    switch (at->what) {
    case CORE_TIME:
        return (double)core->active_cycles / clock_mhz;
    case TIME:
        return occupied / clock_mhz;
    case RATIO:
        return occupied / (double)PTO_MAX(core->active_cycles, 1);
    case BANDWIDTH:
        return (double)pipe->global_bytes * clock_mhz / 1000 / PTO_MAX(occupied, 1);
    case QUEUE_TIME:
        return (double)scalar->stall_cycles[PTO_STALL_QUEUE + at->pipe] / clock_mhz;
    default:
        for (pto_pipe from = 0; from < PTO_PIPE_COUNT; from++)
            waits += (double)scalar->stall_cycles[PTO_STALL_FLAG + from];
        return waits / clock_mhz;
    }
}

static void write_row(FILE *stream, const pto_core_stats *core, uint32_t block, uint32_t sub_block,
                      double clock_mhz)
{
    if (core->tasks == 0)
        return;
    fprintf(stream, "%" PRIu32 ",%s%" PRIu32, block, pto_core_kind_names[core->kind], sub_block);
    for (pto_core_kind kind = 0; kind < PTO_CORE_KIND_COUNT; kind++) {
        for (const column *at = columns_of[kind]; at->name; at++) {
            if (kind != core->kind || at->what == NOT_MODELLED)
                fputs(",NA", stream);
            else if (at->what == CORE_CYCLES)
                fprintf(stream, ",%" PRIu64, core->active_cycles);
            else
                fprintf(stream, ",%.6f", value_of(at, core, clock_mhz));
        }
    }
    fputc('\n', stream);
}

void pto_write_pipes_csv(FILE *stream, const pto_chip *chip, const pto_result *result)
{
    fputs("block_id,sub_block_id", stream);
    for (pto_core_kind kind = 0; kind < PTO_CORE_KIND_COUNT; kind++)
        for (const column *at = columns_of[kind]; at->name; at++)
            fprintf(stream, ",ai%c_%s", kind == PTO_CUBE_CORE ? 'c' : 'v', at->name);
    fputc('\n', stream);
    const pto_core_stats *cores = result->cores.items;
    uint32_t cubes = (uint32_t)result->cores.count / (1 + PTO_VECTORS_PER_CUBE);
    bool cubes_used = false;
    for (uint32_t cube = 0; cube < cubes; cube++)
        cubes_used |= cores[cube].tasks > 0;
    /* As on a device, each vector core is a block of its own unless cube cores take part. */
    for (uint32_t cube = 0; cube < cubes; cube++) {
        write_row(stream, &cores[cube], cube, 0, chip->clock_mhz);
        for (uint32_t lane = 0; lane < PTO_VECTORS_PER_CUBE; lane++) {
            uint32_t vector = cube * PTO_VECTORS_PER_CUBE + lane;
            write_row(stream, &cores[cubes + vector], cubes_used ? cube : vector,
                      cubes_used ? lane : 0, chip->clock_mhz);
        }
    }
}
