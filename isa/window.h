/* Global memory as instructions see it: tensors, strided windows on them, and their bytes. */
#ifndef PTO_ISA_WINDOW_H
#define PTO_ISA_WINDOW_H

#include "isa/dtype.h"

enum { PTO_MAX_RANK = 5, PTO_NAME_BYTES = 64 };

#define PTO_MAX_TENSOR_BYTES (INT64_C(1) << 44)

typedef enum {
    PTO_INPUT,   /* has contents at launch; writing it is a fault */
    PTO_OUTPUT,  /* starts as poison */
    PTO_INOUT,   /* has contents at launch, and may be written */
    PTO_SCRATCH, /* starts as poison, and is no result */
    PTO_ROLE_COUNT
} pto_role;

typedef struct {
    char name[PTO_NAME_BYTES];
    pto_dtype dtype;
    pto_role role;
    int rank;
    int64_t shape[PTO_MAX_RANK];
    /* Contents that the user does not give are uniform in [low, high); all `low` if the two are
     * equal. Integers take whole values. */
    double low, high;
    int64_t bytes;   /* set when the tensor is added to a program */
    int64_t address; /* simulated; likewise */
} pto_tensor;

/* Element (i, j, ...) lies i*stride[0] + j*stride[1] + ... elements after `offset_bytes`. The last
 * axis is a tile's columns, and the others fold into its rows. */
typedef struct {
    uint32_t tensor;
    uint8_t dtype, rank;
    int64_t offset_bytes;
    int64_t size[PTO_MAX_RANK], stride[PTO_MAX_RANK];
} pto_window;

/* The bytes of a window: runs, repeated along `rank` axes, innermost first. Axes are sorted by
 * stride and merged where they can be. Empty when run_bytes is 0. */
typedef struct {
    int64_t offset_bytes, end_bytes; /* in the tensor; the end is one past the last byte */
    int64_t run_bytes;
    int64_t runs; /* the product of the counts */
    int rank;
    struct {
        int64_t count, stride_bytes;
    } axis[PTO_MAX_RANK];
} pto_box;

extern const char *const pto_role_names[];

static inline int64_t pto_tensor_elements(const pto_tensor *tensor)
{
    int64_t count = 1;
    for (int axis = 0; axis < tensor->rank; axis++)
        count *= tensor->shape[axis];
    return count;
}

/* rows x cols elements, starting `offset` elements into the tensor, with rows `pitch` apart. */
static inline pto_window pto_window_2d(uint32_t tensor, pto_dtype dtype, int64_t offset,
                                       int64_t rows, int64_t cols, int64_t pitch)
{
    return (pto_window){tensor, dtype, 2, pto_dtype_bytes(dtype, offset), {rows, cols}, {pitch, 1}};
}

/* The transpose of a window of rank 2. */
static inline pto_window pto_window_transposed(pto_window window)
{
    return (pto_window){window.tensor,
                        window.dtype,
                        2,
                        window.offset_bytes,
                        {window.size[1], window.size[0]},
                        {window.stride[1], window.stride[0]}};
}

static inline int64_t pto_window_cols(const pto_window *window)
{
    return window->size[window->rank - 1];
}

static inline int64_t pto_window_rows(const pto_window *window)
{
    int64_t rows = 1;
    for (int axis = 0; axis < window->rank - 1; axis++)
        rows *= window->size[axis];
    return rows;
}

/* Checks a window's fields and that it lies inside its tensor, and finds its bytes. */
pto_status pto_window_box(const pto_window *window, const pto_tensor *tensor, pto_box *box,
                          pto_error *error);

static inline pto_box pto_box_moved(pto_box box, int64_t bytes)
{
    box.offset_bytes += bytes;
    box.end_bytes += bytes;
    return box;
}

/* Repeats a box along one more axis, which it must have room for. */
void pto_box_add_axis(pto_box *box, int64_t count, int64_t stride_bytes);

/* Offset in the tensor of run number `run`, counting the innermost axis fastest. */
int64_t pto_box_run_offset(const pto_box *box, int64_t run);

/* Whether two boxes in one tensor share a byte. Exact: interleaved boxes do not. */
bool pto_boxes_overlap(const pto_box *a, const pto_box *b);

#endif
