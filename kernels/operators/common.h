/* What operators share: the primitives of extend.h for dtypes that the instructions lack, which
 * are widened first, as real kernels do. */
#ifndef PTO_KERNELS_OPERATORS_COMMON_H
#define PTO_KERNELS_OPERATORS_COMMON_H

#include "kernels/tensor/extend.h"

enum { PTO_DTYPES_TRUTH = PTO_DTYPES_NUMERIC | PTO_BIT(PTO_BOOL) };

extern const char *const pto_relu_names[];

/* Both choices compute alike on these chips. */
extern const char *const pto_precision_names[];
#define PTO_PRECISION_PARAM(value) PTO_CHOICE_PARAM("precision_type", pto_precision_names, value)

/* `a` itself if it has the dtype. Floats round to nearest, and integers keep their low bits. */
pto_var *pto_cast(pto_recording *r, pto_var *a, pto_dtype dtype);
/* A new variable with the same value. */
pto_var *pto_copy(pto_recording *r, pto_var *a);
pto_var *pto_number(pto_recording *r, double number, pto_dtype dtype);

/* The dtype in which the chip does an instruction's work for elements of `dtype`. */
pto_dtype pto_compute_in(pto_op op, pto_dtype dtype);
/* pto_map with a number as the second operand. */
pto_var *pto_map_number(pto_recording *r, pto_op op, pto_var *a, double number);

/* The dtype of two operands: that of the tensors, which must agree, or else of the numbers. */
pto_dtype pto_shared_dtype(pto_recording *r, pto_value a, pto_value b);
/* A tensor or a number that belongs to `dtype`, as a tensor of `wide`. */
pto_var *pto_operand_in(pto_recording *r, pto_value operand, pto_dtype dtype, pto_dtype wide);

/* pto_choose for every dtype in PTO_DTYPES_TRUTH. x and y are tensors or numbers of `dtype`. */
pto_var *pto_pick(pto_recording *r, pto_sym_op comparison, pto_var *a, pto_var *b, pto_value x,
                  pto_value y, pto_dtype dtype);

/* Fills in the valid extents, and returns them as a list too. */
pto_value pto_valid_shape(pto_recording *r, pto_var *a, const pto_sym **valid);
/* Drops the axes in a mask, whose extents are 1, but leaves at least one. */
pto_var *pto_drop_axes(pto_recording *r, pto_var *a, uint32_t axes);
/* Inserts axes of extent 1; the mask gives their positions in the result. */
pto_var *pto_insert_axes(pto_recording *r, pto_var *a, uint32_t axes);
/* `valid` is a list of scalars, or None. */
pto_var *pto_expand(pto_recording *r, pto_var *a, int rank, const pto_sym *const *shape,
                    pto_value valid);

#endif
