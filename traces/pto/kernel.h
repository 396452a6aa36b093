/* A module together with what its launch decides. Nothing in it changes once it is built. */
#ifndef PTO_TRACES_PTO_KERNEL_H
#define PTO_TRACES_PTO_KERNEL_H

#include "traces/emitter.h"
#include "traces/pto/module.h"
#include "traces/pto/source.h"

/* A pointer argument. Its number is also its tensor's. */
typedef struct {
    pto_tensor tensor;
    bool shape_is_given;
    uint32_t value[PTO_CORE_KIND_COUNT]; /* in each entry function */
} pto_ir_pointer;

/* A tile or reserved buffer that needs an address, and the statements during which it is live. */
typedef struct {
    uint32_t statement, first, last;
    pto_tile tile;
} pto_ir_lifetime;

typedef struct {
    pto_program program;
    pto_ir_module module;
    const pto_ir_function *entry[PTO_CORE_KIND_COUNT]; /* the same function twice, unless a pair */
    pto_task_kind kind;
    int64_t blocks;
    pto_sync sync[PTO_CORE_KIND_COUNT];
    bool *is_reached; /* per function */
    uint64_t *frame;  /* as every core starts: literals and arguments */
    PTO_ARRAY(pto_ir_pointer) pointers;
    PTO_ARRAY(pto_ir_lifetime) lifetimes; /* sorted by `first` */
} pto_ir_kernel;

/* launch.c: chooses the entry functions and binds their arguments. */
pto_status pto_ir_launch(pto_ir_kernel *kernel, const pto_launch *launch, pto_error *error);
/* sizes.c: gives each pointer its role, and its shape unless that is given. */
pto_status pto_ir_infer_tensors(pto_ir_kernel *kernel, pto_error *error);
/* fifo.c: adds the rings to the program, and picks their flags. */
pto_status pto_ir_add_rings(pto_ir_kernel *kernel, pto_error *error);
/* place.c */
pto_status pto_ir_find_lifetimes(pto_ir_kernel *kernel, pto_error *error);

/* Visits the statements of the functions that the launch can reach. */
#define PTO_IR_EACH_REACHED(kernel, function, at)                                        \
    for (const pto_ir_function *function = (kernel)->module.functions.items;             \
         function < (kernel)->module.functions.items + (kernel)->module.functions.count; \
         function++)                                                                     \
        if ((kernel)->is_reached[function - (kernel)->module.functions.items])           \
            for (uint32_t at = function->begin; at < function->end; at++)

#endif
