/* Library kernels that are tensor programs. A kernel is a row in its family's array, with a recipe
 * whose `record` declares the tensors and calls operators. Unless the recipe says otherwise, its
 * golden reference is the one in kernels/golden/ that has its name. */
#ifndef PTO_KERNELS_LIBRARY_DRAFT_H
#define PTO_KERNELS_LIBRARY_DRAFT_H

#include "kernels/golden/operator.h"
#include "kernels/kernel.h"
#include "kernels/tensor/extend.h"

enum { PTO_DRAFT_TENSORS = 16 };
enum { PTO_DTYPES_SIGNED = PTO_DTYPES_REAL | PTO_BIT(PTO_INT16) | PTO_BIT(PTO_INT32) };

typedef struct {
    int rank;
    int64_t dims[PTO_MAX_RANK];
} pto_shape;

/* Where seeded random contents lie. */
typedef struct {
    double low, high;
} pto_range;

typedef struct pto_draft pto_draft;

typedef struct {
    void (*record)(pto_draft *d);
    uint32_t dtypes;
    pto_range range[2]; /* for `record`: of its first and second input, if they are floats */
    /* Optional: the golden reference, in place of an operator's. */
    pto_status (*expect)(const pto_args *args, const void *const *inputs, int threads,
                         pto_expected *expected, pto_error *error);
} pto_recipe;

/* A kernel while it is being recorded. Errors are sticky, as the recording's are. */
struct pto_draft {
    pto_recording *r;
    const pto_args *args;
    const pto_recipe *recipe;
    const char *name;
    pto_limits limits;
    pto_dtype dtype;
    pto_golden_call call; /* the operands are filled in as they are declared */
    uint32_t input_count, output_count;
    pto_range range[PTO_DRAFT_TENSORS];
};

/* The `build` of every such kernel, whose `variant` is its recipe. */
pto_status pto_draft_build(const pto_args *args, const pto_chip *chip, pto_program **program,
                           pto_error *error);

/* clang-format off */
#define PTO_DRAFT_KERNEL(name, params, summary, ...) \
    {#name, summary, params, pto_draft_build, &(const pto_recipe){__VA_ARGS__}}

/* The parameters of a kernel on the vector cores: these, then any of its own. */
#define PTO_VECTOR_PARAMS(dtype, shape, ...) \
    (const pto_param[]){PTO_VECTOR_PARAM_LIST(dtype, shape), __VA_ARGS__ __VA_OPT__(,) {NULL}}
#define PTO_VECTOR_PARAM_LIST(dtype, shape) \
    PTO_COMMON_PARAMS(dtype), \
    {"shape", PTO_PARAM_SHAPE, shape, "extents, such as 4x255x4096"}, \
    PTO_TILING_PARAMS
#define PTO_TILING_PARAMS \
    {"tile", PTO_PARAM_SHAPE, NULL, "elements per tile, or an extent for each axis", .candidates = "1024,2048,4096,8192,12288,16384,24576,32768"}, \
    {"buffers", PTO_PARAM_COUNT, NULL, "copies of each tile that is loaded or stored", .candidates = "1,2,3"}, \
    {"l2_bypass", PTO_PARAM_BOOL, "0", "keep loads out of L2", .candidates = "1"}
#define PTO_DIM_PARAM(fallback) {"dim", PTO_PARAM_INT, fallback, "the axis; -1 is the last"}
/* clang-format on */

/* A shape argument; `if_absent` if it was not given and has no default. */
pto_shape pto_draft_shape(const pto_draft *d, const char *name, pto_shape if_absent);
/* One that has a default; and one that needs as many axes as `if_absent`. */
pto_shape pto_draft_list(const pto_draft *d, const char *name);
pto_shape pto_draft_per_axis(pto_draft *d, const char *name, pto_shape if_absent);
int64_t pto_draft_int(const pto_draft *d, const char *name);
double pto_draft_real(const pto_draft *d, const char *name);
/* A number for tensors of the kernel's dtype, which must hold it; and a real argument as one. */
pto_value pto_draft_value(pto_draft *d, const char *name, double value);
pto_value pto_draft_number(pto_draft *d, const char *name);
/* The `dim` argument, counted from the front. It becomes the axis of the golden call too. */
int pto_draft_dim(pto_draft *d, int rank);

/* The recipe's range for input 0 or 1, or its like in whole numbers if the dtype has only those. */
pto_range pto_draft_range(const pto_draft *d, int input);

/* Inputs come first. One with the role PTO_INOUT is also the first result of the golden call. */
pto_var *pto_draft_input(pto_draft *d, const char *name, pto_role role, pto_dtype dtype,
                         pto_shape shape, pto_range range);
/* The input x, from the `shape` and `dtype` arguments and the recipe's range. */
pto_var *pto_draft_x(pto_draft *d);
/* An output, to be written piecewise; and one that takes a value. */
pto_var *pto_draft_blank_output(pto_draft *d, const char *name, pto_dtype dtype, pto_shape shape);
void pto_draft_output(pto_draft *d, const char *name, pto_var *value);
/* An output for each tensor in an operator's list of results. */
void pto_draft_outputs(pto_draft *d, const char *const *names, pto_value results);
#define PTO_NAMES(...) ((const char *const[]){__VA_ARGS__})

pto_shape pto_shape_of(pto_recording *r, const pto_var *tensor);

static inline pto_value pto_shape_value(pto_recording *r, pto_shape shape)
{
    return pto_int_list(r, shape.dims, shape.rank);
}

#endif
