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

typedef struct {
    uint64_t instructions;
    uint64_t busy_cycles;
} pto_pipe_stats;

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
    pto_golden golden;
    pto_findings faults, warnings;
    double host_seconds;
    int threads;      /* that computed values; 0 if none were computed */
    const char *simd; /* likewise, or NULL */
} pto_result;

/* False when memory runs out. */
bool pto_findings_add(pto_findings *findings, pto_kind kind, const char *message);
void pto_findings_free(pto_findings *findings);

/* Harmless on all zeros. */
void pto_result_free(pto_result *result);

#endif
