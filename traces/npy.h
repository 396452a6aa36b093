/* The header of a NumPy .npy file, of format versions 1 to 3. */
#ifndef PTO_TRACES_NPY_H
#define PTO_TRACES_NPY_H

#include "base/file.h"

enum { PTO_NPY_MAX_RANK = 64 };

typedef struct {
    char kind; /* NumPy's letter: f, i, u, b, or V for plain bytes */
    int item_bytes;
    bool big_endian, fortran_order;
    int rank;
    int64_t shape[PTO_NPY_MAX_RANK];
    int64_t elements; /* set by pto_npy_read */
} pto_npy;

#define PTO_NPY_MAGIC "\x93NUMPY"

/* Leaves the stream at the first element. */
pto_status pto_npy_read(FILE *stream, pto_npy *npy, pto_error *error);
/* For a little-endian array in C order, of modest rank. Errors stay in the stream. */
void pto_npy_write(FILE *stream, const pto_npy *npy);

#endif
