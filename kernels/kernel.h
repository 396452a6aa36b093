/* The kernel library. A kernel is one pto_kernel, named by one line in kernels.def. */
#ifndef PTO_KERNELS_KERNEL_H
#define PTO_KERNELS_KERNEL_H

#include "models/chip.h"
#include "traces/program.h"

enum { PTO_MAX_PARAMS = 24 };

typedef enum {
    PTO_PARAM_COUNT, /* an integer of at least 1 */
    PTO_PARAM_INT,
    PTO_PARAM_REAL,
    PTO_PARAM_BOOL,
    PTO_PARAM_DTYPE,
    PTO_PARAM_SHAPE, /* 4x255x4096 */
    PTO_PARAM_INTS,  /* up to PTO_MAX_RANK integers of any sign, joined by x or : */
    PTO_PARAM_CHOICE,
} pto_param_type;

typedef struct {
    const char *name;
    pto_param_type type;
    const char *fallback; /* the default, as a user would type it; NULL if the kernel derives one */
    const char *summary;
    const char *const *choices; /* ends with NULL */
    /* What tuning may try, in order, such as "1,2,4". Empty if it tries only what a user lists, and
     * NULL for a parameter that says what is computed rather than how. */
    const char *candidates;
} pto_param;

typedef struct {
    bool present;    /* given, or has a fallback */
    int64_t integer; /* also a bool, a dtype or the index of a choice */
    double real;
    int rank;
    int64_t dims[PTO_MAX_RANK];
} pto_arg;

typedef struct pto_kernel pto_kernel;

/* A kernel with its arguments: value[i] belongs to kernel->params[i]. Plain data. */
typedef struct {
    const pto_kernel *kernel;
    pto_arg value[PTO_MAX_PARAMS];
} pto_args;

struct pto_kernel {
    const char *name;
    const char *summary;
    const pto_param *params; /* ends with a NULL name */
    /* Makes the program, whose `expect` is the golden reference. Default tilings come from the
     * chip; afterwards the program needs neither it nor `args`. On failure the caller destroys
     * whatever is left in `program`. */
    pto_status (*build)(const pto_args *args, const pto_chip *chip, pto_program **program,
                        pto_error *error);
    const void *variant; /* tells apart the kernels that share `build` */
};

/* Every kernel's list starts with these two. */
#define PTO_COMMON_PARAMS(default_dtype)                             \
    {"dtype", PTO_PARAM_DTYPE, default_dtype, "element type", NULL}, \
        {"cores", PTO_PARAM_COUNT, NULL, "cores to use; by default all that help", NULL, ""}

/* NULL past the last. */
const pto_kernel *pto_kernel_at(size_t index);

/* Finds a kernel and parses "key=value" strings for it. Errors list the valid choices. */
pto_status pto_args_parse(const char *kernel, const char *const *pairs, size_t pair_count,
                          pto_args *args, pto_error *error);
/* The argument called `name`; not present if the kernel has none such. */
const pto_arg *pto_arg_get(const pto_args *args, const char *name);
int64_t pto_arg_int(const pto_args *args, const char *name, int64_t if_absent);
/* The `dtype` argument, which must be in the set `allowed`. */
pto_status pto_arg_dtype(const pto_args *args, uint32_t allowed, pto_dtype *dtype,
                         pto_error *error);
/* The `cores` argument, or `available`, which it may not exceed. */
pto_status pto_arg_cores(const pto_args *args, uint32_t available, uint32_t *cores,
                         pto_error *error);

/* Parses the arguments, builds the program and gives it its title. */
pto_status pto_kernel_build(const char *kernel, const char *const *pairs, size_t pair_count,
                            const pto_chip *chip, pto_program **program, pto_error *error);

#endif
