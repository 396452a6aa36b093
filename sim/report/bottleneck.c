#include "sim/report/bottleneck.h"

#include <stdio.h>

#define SHARE_OF(cause) (PTO_PIPE_COUNT + (cause) - PTO_PATH_BANK_CONFLICT)

/* A level of memory that runs at this share of its peak limits the run, whatever else is slow. */
#define SATURATED 0.75
/* A pipe with this share of the path is the limit. Below it, waits of NOTABLE show that the pipes
 * take turns where they could overlap. */
#define DOMINANT (2.0 / 3)
#define NOTABLE 0.1

const char *const pto_share_names[PTO_SHARE_COUNT] = {
    "S",  "V",   "M",    "MTE1",    "MTE2",       "MTE3", "FIX", "bank_conflict",
    "l2", "hbm", "flag", "barrier", "cross_flag", "task"};

typedef struct {
    const char *kind, *heading, *subject, *advice;
} wording;

static const wording wordings[PTO_SHARE_COUNT] = {
    {"scalar", "Scalar-bound", "scalar work and dispatch",
     "Use fewer, larger instructions, and take address arithmetic out of inner loops."},
    {"vector", "Vector-bound", "vector instructions",
     "Make fewer or cheaper passes over the data, or use more vector cores."},
    {"cube", "Cube-bound", "matrix instructions",
     "Pad less, or use a narrower dtype or more cube cores."},
    {"l1", "L1-bound", "moves from L1 to L0",
     "Use larger tiles, so that the cube does more with each byte moved."},
    {"memory", "Memory-bound", "loads",
     "Each core's own port is the limit: load longer rows, reuse what is loaded, or use more "
     "cores."},
    {"memory", "Memory-bound", "stores",
     "Each core's own port is the limit: store longer rows, or use more cores."},
    {"fixpipe", "FixPipe-bound", "drains of L0C",
     "Sum more of k before each drain, or leave room in L0C for two tiles."},
    {"vector", "Vector-bound", "UB bank conflicts",
     "Place an instruction's operands in different banks."},
    {"memory", "Memory-bound", "waits for L2", "Reuse more of what is loaded, with larger tiles."},
    {"memory", "Memory-bound", "waits for HBM",
     "Move fewer bytes: fuse operators, use a narrower dtype, or keep data in L2."},
    {"flag", "Latency-bound", "waits at flags",
     "Use more buffers or larger tiles, so that the pipes overlap."},
    {"barrier", "Barrier-bound", "waits at barriers",
     "Replace barriers with flags and double buffering, or put more work between them."},
    {"cross_flag", "Bound by cross-core flags", "waits for other cores",
     "Keep more tiles in flight between the cores."},
    {"dispatch", "Dispatch-bound", "the starts and ends of tasks", "Use fewer, larger tasks."},
};

typedef struct {
    double total_cycles, hbm_load, l2_load;
    const uint64_t *cycles;           /* by share */
    uint64_t on_pipe[PTO_PIPE_COUNT]; /* its work, with the contention that it met */
} evidence;

static int largest(const uint64_t *cycles, int first, int end, int except)
{
    int best = first + (first == except);
    for (int i = best + 1; i < end; i++)
        if (i != except && cycles[i] > cycles[best])
            best = i;
    return best;
}

static int limiting_share(const evidence *seen)
{
    const uint64_t *cycles = seen->cycles;
    int pipe = largest(seen->on_pipe, 0, PTO_PIPE_COUNT, -1),
        wait = largest(cycles, SHARE_OF(PTO_PATH_FLAG), PTO_SHARE_COUNT, -1),
        hbm = SHARE_OF(PTO_PATH_HBM), l2 = SHARE_OF(PTO_PATH_L2),
        conflicts = SHARE_OF(PTO_PATH_BANK_CONFLICT);
    bool dominant = (double)seen->on_pipe[pipe] >= DOMINANT * seen->total_cycles;
    if (PTO_MAX(seen->hbm_load, seen->l2_load) >= SATURATED && !(dominant && pipe < PTO_PIPE_MTE2))
        return seen->hbm_load >= seen->l2_load ? hbm : l2;
    if (!dominant && (double)cycles[wait] >= NOTABLE * seen->total_cycles)
        return wait;
    int contention = pipe == PTO_PIPE_V ? conflicts : cycles[hbm] >= cycles[l2] ? hbm : l2;
    return seen->on_pipe[pipe] > 2 * cycles[pipe] ? contention : pipe;
}

/* The shares of the run for which HBM and L2 would be busy at their peak rates. */
static void weigh_traffic(const pto_chip *chip, const pto_global_traffic *traffic, evidence *seen)
{
    double ns = 1000 * seen->total_cycles / chip->clock_mhz;
    seen->hbm_load = ((double)traffic->hbm_read_bytes / chip->hbm.read_efficiency +
                      (double)traffic->hbm_written_bytes / chip->hbm.write_efficiency) /
                     chip->hbm.bandwidth_gb_s / ns;
    seen->l2_load =
        (double)(traffic->l2_read_bytes + traffic->l2_written_bytes) / chip->l2.bandwidth_gb_s / ns;
}

static void describe(const evidence *seen, int limit, pto_text *text)
{
    int next = largest(seen->cycles, 0, PTO_SHARE_COUNT, limit);
    double percent = 100 / seen->total_cycles;
    bool partly = limit < PTO_PIPE_COUNT && 2 * (double)seen->on_pipe[limit] < seen->total_cycles;
    pto_text_add(text, "%s%s: ", wordings[limit].heading, partly ? ", though only in part" : "");
    if (limit == SHARE_OF(PTO_PATH_HBM))
        pto_text_add(text, "HBM is busy for %.0f%% of the run; ", 100 * seen->hbm_load);
    if (limit == SHARE_OF(PTO_PATH_L2))
        pto_text_add(text, "L2 is busy for %.0f%% of the run; ", 100 * seen->l2_load);
    if (limit >= SHARE_OF(PTO_PATH_FLAG))
        pto_text_add(text, "no pipe stays busy; ");
    pto_text_add(text, "%s take %.0f%% of the critical path", wordings[limit].subject,
                 percent * (double)seen->cycles[limit]);
    if (percent * (double)seen->cycles[next] >= 1)
        pto_text_add(text, ", and %s %.0f%%", wordings[next].subject,
                     percent * (double)seen->cycles[next]);
    pto_text_add(text, ". %s", wordings[limit].advice);
}

/* Whatever holds the critical path, little can be won while the arithmetic units are kept busy. */
static void describe_headroom(const pto_result *result, int limit, pto_text *text)
{
    pto_pipe unit = result->cube_macs ? PTO_PIPE_M : PTO_PIPE_V;
    double busy_cycles = 0, cycles = 0;
    for (const pto_core_stats *core = result->cores.items;
         core < result->cores.items + result->cores.count; core++) {
        if (core->tasks && pto_core_pipes(core->kind) & PTO_BIT(unit)) {
            busy_cycles += (double)core->pipe[unit].busy_cycles;
            cycles += (double)result->cycles;
        }
    }
    if (limit != (int)unit && busy_cycles > SATURATED * cycles)
        pto_text_add(text, " The %s are busy for %.0f%% of the run, so little is left to gain.",
                     unit == PTO_PIPE_M ? "cubes" : "vector units", 100 * busy_cycles / cycles);
}

bool pto_find_bottleneck(const pto_chip *chip, const pto_result *result, pto_bottleneck *bottleneck)
{
    *bottleneck = (pto_bottleneck){0};
    evidence seen = {.cycles = bottleneck->cycles};
    for (pto_pipe pipe = 0; pipe < PTO_PIPE_COUNT; pipe++) {
        for (pto_path_cause cause = 0; cause < PTO_PATH_CAUSE_COUNT; cause++) {
            uint64_t cycles = result->path.cycles[pipe][cause];
            bottleneck->cycles[cause < PTO_PATH_BANK_CONFLICT ? pipe : SHARE_OF(cause)] += cycles;
            seen.on_pipe[pipe] += cause < PTO_PATH_FLAG ? cycles : 0;
            seen.total_cycles += (double)cycles;
        }
    }
    if (seen.total_cycles == 0)
        return false;
    weigh_traffic(chip, &result->traffic.global, &seen);
    int limit = limiting_share(&seen);
    pto_text text = {0};
    describe(&seen, limit, &text);
    describe_headroom(result, limit, &text);
    if (2 * result->launch_us > result->time_us)
        pto_text_add(&text, " But the launch alone is %.0f%% of the time.",
                     100 * result->launch_us / result->time_us);
    bottleneck->out_of_memory = text.failed;
    bottleneck->kind = wordings[limit].kind;
    bottleneck->limit = pto_share_names[limit];
    snprintf(bottleneck->message, sizeof bottleneck->message, "%s", pto_text_str(&text));
    pto_text_free(&text);
    return true;
}
