/* What a run found. docs/results.md defines each number. */
#ifndef PTO_SIM_RESULT_H
#define PTO_SIM_RESULT_H

#include "models/memory.h"

typedef struct {
    pto_kind kind;
    char *message;
    uint64_t count; /* occurrences folded into this one */
} pto_finding;

typedef PTO_ARRAY(pto_finding) pto_findings;

typedef enum { PTO_GOLDEN_SKIPPED, PTO_GOLDEN_PASS, PTO_GOLDEN_FAIL } pto_golden;

extern const char *const pto_golden_names[];

/* Why a pipe with work left in its task did none. */
typedef enum {
    PTO_STALL_FLAG,                                    /* plus the pipe that sets it */
    PTO_STALL_QUEUE = PTO_STALL_FLAG + PTO_PIPE_COUNT, /* plus the pipe whose queue is full */
    PTO_STALL_UNIT_FLAG = PTO_STALL_QUEUE + PTO_PIPE_COUNT,
    PTO_STALL_BARRIER,
    PTO_STALL_CROSS_FLAG,
    PTO_STALL_DISPATCH, /* the scalar unit had not yet sent its next instruction */
    PTO_STALL_TASK_START,
    PTO_STALL_L2,
    PTO_STALL_HBM,
    PTO_STALL_BANK_CONFLICT,
    PTO_STALL_COUNT
} pto_stall;

extern const char *const pto_stall_names[PTO_STALL_COUNT];

/* Its cycles add up to the run's. */
typedef struct {
    uint64_t instructions;
    uint64_t busy_cycles, idle_cycles, stall_cycles[PTO_STALL_COUNT];
    uint64_t global_bytes; /* moved to or from global memory */
} pto_pipe_stats;

/* With an instruction under way, which is what a device's profiler calls busy. */
static inline uint64_t pto_occupied_cycles(const pto_pipe_stats *pipe)
{
    return pipe->busy_cycles + pipe->stall_cycles[PTO_STALL_L2] +
           pipe->stall_cycles[PTO_STALL_HBM] + pipe->stall_cycles[PTO_STALL_BANK_CONFLICT];
}

typedef enum {
    PTO_PATH_WORK,
    PTO_PATH_DISPATCH, /* the scalar unit's work on the way to an instruction */
    PTO_PATH_BANK_CONFLICT,
    PTO_PATH_L2,
    PTO_PATH_HBM,
    /* Each of these is the latency that it exposes, and its own. */
    PTO_PATH_FLAG,
    PTO_PATH_BARRIER,
    PTO_PATH_CROSS_FLAG,
    PTO_PATH_TASK,
    PTO_PATH_CAUSE_COUNT
} pto_path_cause;

typedef struct {
    const char *file;
    uint32_t line;
    pto_op op;
    uint64_t cycles;
} pto_path_line;

enum { PTO_MAX_PATH_LINES = 16 };

/* The chain of delays that ends the run. Its cycles add up to the run's, or are all 0 if the run
 * did not reach its end. */
typedef struct {
    uint64_t cycles[PTO_PIPE_COUNT][PTO_PATH_CAUSE_COUNT];
    pto_path_line lines[PTO_MAX_PATH_LINES]; /* the costliest first; it owns their `file` */
    size_t line_count;
} pto_critical_path;

/* Cores are numbered cube cores first. Cube core i has vector cores 2i and 2i + 1. */
typedef struct {
    pto_core_kind kind;
    uint32_t index; /* among its kind */
    uint64_t tasks;
    uint64_t active_cycles; /* with a task on it */
    pto_pipe_stats pipe[PTO_PIPE_COUNT];
} pto_core_stats;

typedef struct {
    uint64_t read_bytes[PTO_BUFFER_COUNT], written_bytes[PTO_BUFFER_COUNT];
    pto_global_traffic global;
} pto_traffic;

/* The tasks that share a label. */
typedef struct {
    char *label;
    uint64_t tasks, first_cycle, last_cycle, core_cycles;
} pto_label_stats;

typedef struct {
    uint64_t cycles; /* from the first task's start to the last one's end */
    double launch_us, time_us;
    uint64_t instructions, tasks;
    uint64_t cube_macs, vector_elements;
    pto_traffic traffic;
    PTO_ARRAY(pto_core_stats) cores;
    PTO_ARRAY(pto_label_stats) labels;
    pto_critical_path path;
    pto_golden golden;
    pto_findings faults, warnings;
    double host_seconds;
    int threads;      /* that computed values; 0 if none were computed */
    const char *simd; /* likewise, or NULL */
} pto_result;

/* False when memory runs out. */
bool pto_findings_add(pto_findings *findings, pto_kind kind, const char *message);
void pto_findings_free(pto_findings *findings);

/* Copies the lines in, sums those at one position, and keeps the costliest. False likewise. */
bool pto_critical_path_add_lines(pto_critical_path *path, const pto_path_line *lines, size_t count);

/* Adds a later launch on the same chip, which starts at `start_cycle`. False likewise. */
bool pto_result_add(pto_result *total, const pto_result *launch, uint64_t start_cycle);

/* Harmless on all zeros. */
void pto_result_free(pto_result *result);

#endif
