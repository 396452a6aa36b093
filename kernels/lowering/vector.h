/* A fused vector kernel: a list of steps, repeated for each tile of a domain.
 *
 * fuse.c writes the steps over up to six axes. vector_select.c merges axes, lays two of them along
 * a tile's rows and columns, and picks instructions. vector_plan.c cuts the domain into tasks and
 * tiles and places the tiles in UB. vector_cache.c reuses the work of those two, and vector_emit.c
 * emits one task. */
#ifndef PTO_KERNELS_LOWERING_VECTOR_H
#define PTO_KERNELS_LOWERING_VECTOR_H

#include "kernels/lowering/lowering.h"

enum {
    PTO_AXIS_ROWS = PTO_MAX_RANK + 1,
    PTO_AXIS_COLS,
    PTO_AXES,
    PTO_MAX_FUSED_STEPS = 96,
    PTO_MAX_VECTOR_STEPS = 6 * PTO_MAX_FUSED_STEPS, /* with broadcasts and masks spelt out */
    PTO_ALIGNED_ELEMENTS = 256, /* cuts along a row fall on multiples of this, by default */
};

typedef enum {
    PTO_STEP_LOAD,
    PTO_STEP_STORE,
    PTO_STEP_IOTA, /* the value is what a load's offset would be */
    PTO_STEP_CONSTANT,
    PTO_STEP_MAP,
    PTO_STEP_CHOOSE, /* selection turns it into maps */
    PTO_STEP_FOLD,
} pto_step_kind;

/* Which of a tile's two axes a value has. One for each row is kept as a row, where the vector unit
 * works on it densely, and is tall only on its way to or from strided memory. */
typedef enum {
    PTO_SPREAD_ONE,
    PTO_SPREAD_PER_ROW,
    PTO_SPREAD_PER_COL,
    PTO_SPREAD_FULL,
    PTO_SPREAD_TALL,
    PTO_SPREAD_COUNT
} pto_spread;

typedef struct {
    uint8_t kind, dtype, spread, input_count;
    uint16_t op, input[4];
    uint8_t mode, round, saturate, reversed, atomic;
    uint8_t varies;     /* mask of the axes along which it must be done again */
    uint8_t copies;     /* used in turn, `copy_bytes` apart */
    uint8_t fused_step; /* the one that a transfer was selected for */
    uint32_t copy_bytes;
    uint64_t passes; /* mask of the passes along the fold axis that need it */
    pto_tile tile;
    uint32_t scratch_addr, partial_addr;
    pto_scalar scalar;
    uint32_t tensor;
    int64_t offset, stride[PTO_AXES];
    const pto_origin *origin;
} pto_vector_step;

typedef struct {
    pto_payload_kind kind;
    int fold_axis; /* or -1 */
    int step_count, pass_count;
    bool l2_bypass;
    int64_t first[PTO_AXES], extent[PTO_AXES]; /* the domain, and then one task's part of it */
    int64_t tile[PTO_AXES];                    /* at first the user's wish, or 0 */
    pto_vector_step step[];
} pto_vector_kernel;

/* The axes before `axis` are cut into single grains, and that axis into `parts`. */
typedef struct {
    int axis;
    int64_t parts, tasks, grain[PTO_AXES];
} pto_split;

/* A selected kernel, and how its domain is shared among tasks. */
typedef struct {
    pto_vector_kernel *kernel;
    const pto_origin *origin;
    int64_t share; /* as in pto_store */
    int64_t domain[PTO_AXES];
    pto_split cut;
} pto_vector_plan;

static inline size_t pto_kernel_bytes(int step_count)
{
    return sizeof(pto_vector_kernel) + (size_t)step_count * sizeof(pto_vector_step);
}

static inline bool pto_step_has_strides(const pto_vector_step *step)
{
    return step->kind <= PTO_STEP_IOTA;
}

static inline bool pto_step_is_mask(const pto_vector_step *step)
{
    return step->kind == PTO_STEP_MAP && (step->op == PTO_TCMP || step->op == PTO_TCMPS);
}

/* Sizes a step's value for a tile of the domain: in elements, or for a mask in bytes. */
static inline pto_rect pto_step_rect(const pto_vector_step *step, int32_t rows, int32_t cols)
{
    pto_rect rect = {0, 0, step->spread >= PTO_SPREAD_FULL ? rows : 1, 1};
    if (step->spread & PTO_SPREAD_FULL)
        rect.cols = step->spread == PTO_SPREAD_PER_ROW ? rows : cols;
    if (pto_step_is_mask(step))
        rect.cols = (rect.cols + 7) / 8;
    return rect;
}

/* The scratch operand that a step's instruction needs, which has no rows if there is none. */
pto_tile pto_step_scratch(const pto_vector_kernel *kernel, const pto_vector_step *step,
                          const pto_limits *limits);

/* Rewrites `fused` into `kernel`. */
void pto_vector_select(pto_lowering *l, pto_vector_kernel *fused, pto_vector_kernel *kernel);
/* Cuts the plan's kernel and places its tiles. False if even the smallest overflow UB. */
bool pto_vector_fit(pto_lowering *l, pto_vector_plan *plan, pto_placer *placer);
/* Does both, or finds them done. The plan lasts until the next call, and is NULL if nothing fits.
 */
pto_vector_plan *pto_vector_plan_for(pto_lowering *l, pto_vector_kernel *fused, int64_t share,
                                     const pto_origin *origin);
void pto_vector_submit(pto_lowering *l, pto_vector_plan *plan, const pto_store *lead);
void pto_vector_emit(const pto_vector_kernel *kernel, pto_emitter *emitter);
void pto_fusion_free(pto_fusion *fusion);
void pto_planner_free(pto_planner *planner);

#endif
