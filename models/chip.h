/* A chip description: every number that the timing models use. chip_params.c gives each its path
 * in a chip file, its range and its meaning. */
#ifndef PTO_MODELS_CHIP_H
#define PTO_MODELS_CHIP_H

#include "base/text.h"
#include "isa/op.h"

enum { PTO_MAX_CHIP_PARAMS = 256 };

/* A path between global memory and a buffer. */
typedef struct {
    double bytes_per_cycle; /* the port's rate */
    double
        sustained_bytes_per_cycle; /* what its requests in flight allow: of misses, or of stores */
    double request_cycles;         /* the least time for one request */
    int64_t issue_cycles;          /* the least time for one instruction */
    int64_t latency_cycles;
} pto_global_path;

typedef enum {
    PTO_PATH_TO_UB,
    PTO_PATH_TO_L1,
    PTO_PATH_TO_L1_NZ,
    PTO_PATH_FROM_UB,
    PTO_PATH_FROM_L1,
    PTO_PATH_FROM_L0C,
    PTO_GLOBAL_PATH_COUNT
} pto_global_path_id;

/* A path between two buffers of one core. */
typedef struct {
    double bytes_per_cycle;
    int64_t issue_cycles, latency_cycles;
} pto_local_path;

typedef struct {
    double repeat16_cycles, repeat32_cycles; /* per repeat, by element width */
    int64_t issue_cycles;                    /* once per machine instruction */
    int64_t latency_cycles;                  /* paid when the pipe drains */
} pto_vop_timing;

/* Plain data: copy it freely. */
typedef struct {
    char name[PTO_NAME_BYTES];
    int64_t cube_cores;
    double clock_mhz;
    double buffer_kib[PTO_BUFFER_COUNT];
    struct {
        double base_ns, per_cube_core_ns, per_vector_core_ns, mixed_ns, dispatch_ns;
    } launch;
    struct {
        double op_cycles;
        int64_t dispatch_cycles, ub_access_cycles, global_hit_cycles, global_miss_cycles,
            cache_line_bytes;
        int64_t queue_depth[PTO_PIPE_COUNT];
    } scalar;
    struct {
        int64_t flag_cycles, cross_flag_cycles, event_ids, cross_ids, cross_count_limit;
        int64_t vector_chain_repeats, cube_chain_fractals;
    } sync;
    struct {
        int64_t repeat_bytes, max_repeats, min_instruction_cycles, partial_mask_cycles, bank_groups,
            banks_per_group;
        double read_read_conflict_cycles, read_write_conflict_cycles;
        pto_vop_timing op[PTO_VOP_COUNT];
    } vector;
    struct {
        double fp16_fractal_cycles, fp32_fractal_cycles, int8_fractal_cycles;
        int64_t issue_cycles, latency_cycles, max_extent;
    } cube;
    pto_local_path move_to[PTO_BUFFER_COUNT]; /* by destination; UB's is the vector unit's copy */
    struct {
        int64_t window_bytes, sector_bytes, max_l1_gap_blocks;
        double shared_read_slowdown;
        pto_global_path path[PTO_GLOBAL_PATH_COUNT];
    } dma;
    struct {
        double size_mib, bandwidth_gb_s, shared_read_cost, write_cost;
        int64_t line_bytes;
    } l2;
    struct {
        double size_gib, bandwidth_gb_s, read_efficiency, write_efficiency, jump_bytes, latency_ns;
    } hbm;
    uint8_t origin[PTO_MAX_CHIP_PARAMS]; /* how each parameter is known */
} pto_chip;

/* The built-in chips' names; the list ends with NULL, and the first is the default. */
extern const char *const pto_chip_names[];

/* Loads a built-in chip by name, or a chip file by path. */
pto_status pto_chip_load(const char *name_or_path, pto_chip *chip, pto_error *error);
/* Reads the text of a chip file, which ends with a NUL; messages call it `source`. */
pto_status pto_chip_parse(const char *source, const char *text, size_t length, pto_chip *chip,
                          pto_error *error);
/* Changes one parameter, given by its dotted path. */
pto_status pto_chip_set(pto_chip *chip, const char *path, const char *value, pto_error *error);
/* Applies settings of the form PATH=VALUE, then checks the chip. */
pto_status pto_chip_apply(pto_chip *chip, const char *const *settings, size_t count,
                          pto_error *error);
pto_status pto_chip_get(const pto_chip *chip, const char *path, double *value, pto_error *error);
/* Refuses combinations of parameters that no chip can have. */
pto_status pto_chip_check(const pto_chip *chip, pto_error *error);
/* Appends a complete chip file. */
void pto_chip_print(const pto_chip *chip, pto_text *text);

pto_limits pto_chip_limits(const pto_chip *chip);

#endif
