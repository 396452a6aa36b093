/* Tensors in files: NumPy's .npy, or raw little-endian bytes under any other name. Dtypes that
 * NumPy lacks, such as BF16, travel as integers of the same width. */
#ifndef PTO_TRACES_TENSOR_FILE_H
#define PTO_TRACES_TENSOR_FILE_H

#include "base/file.h"
#include "traces/program.h"

/* Fills `data`, of tensor->bytes. The file must have the tensor's dtype and shape; with
 * `any_shape`, only its dtype and at least as many elements. Axes of size 1 do not count, and a
 * tensor of 32- or 64-bit integers, such as indices, takes any integers that fit. */
pto_status pto_tensor_load(const char *path, const pto_tensor *tensor, bool any_shape, void *data,
                           pto_error *error);

/* Loads a golden result, which may be of a wider dtype, with the usual tolerance for the tensor's.
 */
pto_status pto_expected_load(const char *path, const pto_tensor *tensor, pto_expected *expected,
                             pto_error *error);

/* The relative and absolute tolerance of a result whose author states none. */
double pto_usual_tolerance(pto_dtype dtype);

/* Writes to an open output, in the format that `path` names. The caller commits it. */
pto_status pto_tensor_save(pto_output *output, const char *path, const pto_tensor *tensor,
                           const void *data, pto_error *error);

#endif
