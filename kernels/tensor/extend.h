/* Adding an operator: a row in an array of pto_operator, whose `record` either calls other
 * operators and the primitives below, which fuse in UB, or calls pto_custom with an emitter of its
 * own. Each file's array is named by one line of kernels/operators/families.def. */
#ifndef PTO_KERNELS_TENSOR_EXTEND_H
#define PTO_KERNELS_TENSOR_EXTEND_H

#include "kernels/tensor/tensor.h"
#include "traces/emitter.h"

/* Writing rows. `record` gets its arguments checked against the kinds and dtypes, with defaults
 * filled in. Where a parameter takes no SYM, a constant one arrives as an INT; a REAL parameter
 * gets `real` from an INT too; a choice has its index in `integer`. Tensors are not empty. */

#define PTO_KIND(kind) PTO_BIT(PTO_VALUE_##kind)
enum {
    PTO_KINDS_NUMBER = PTO_KIND(BOOL) | PTO_KIND(INT) | PTO_KIND(REAL),
    PTO_KINDS_SYM = PTO_KIND(INT) | PTO_KIND(SYM),
    PTO_KINDS_OPERAND = PTO_KINDS_NUMBER | PTO_KIND(SYM) | PTO_KIND(TENSOR),
    PTO_DTYPES_REAL = PTO_DTYPES_FLOAT | PTO_BIT(PTO_BF16),
    PTO_DTYPES_NARROW_INT = PTO_DTYPES_BITWISE & ~PTO_BIT(PTO_BOOL), /* 8 to 32 bits */
    PTO_DTYPES_NUMERIC = PTO_DTYPES_REAL | PTO_DTYPES_NARROW_INT,
};

/* clang-format off */
#define PTO_PARAMS(...) (const pto_operator_param[]){__VA_ARGS__, {NULL}}
#define PTO_TENSOR_PARAM(name, dtypes) {name, PTO_KIND(TENSOR), dtypes}
#define PTO_REQUIRED(name, kind) {name, PTO_KIND(kind)}
#define PTO_OPTIONAL(name, kinds, ...) {name, (kinds) | PTO_KIND(NONE), .fallback = {PTO_VALUE_NONE}, __VA_ARGS__}
#define PTO_INT_PARAM(name, value, ...) {name, PTO_KIND(INT), .fallback = {PTO_VALUE_INT, .integer = (value)}, __VA_ARGS__}
#define PTO_BOOL_PARAM(name, value, ...) {name, PTO_KIND(BOOL), .fallback = {PTO_VALUE_BOOL, .integer = (value)}, __VA_ARGS__}
#define PTO_REAL_PARAM(name, value, ...) {name, PTO_KIND(REAL), .fallback = {PTO_VALUE_REAL, .real = (value)}, __VA_ARGS__}
#define PTO_CHOICE_PARAM(name, list, value, ...) {name, PTO_KIND(TEXT), .fallback = {PTO_VALUE_TEXT, .text = (value)}, .choices = (list), __VA_ARGS__}
/* clang-format on */

/* Fails the recording with bad input, naming the operator and the position. Returns None. */
pto_value pto_refuse(pto_recording *r, const char *format, ...) PTO_PRINTF(2, 3);
bool pto_record_failed(const pto_recording *r);
/* An axis of a tensor of this rank, counted from the front. If out of range, fails and gives 0. */
int pto_axis(pto_recording *r, int64_t dim, int rank);
/* An extent that has to be a constant. If not, fails and gives 1. */
int64_t pto_static_extent(pto_recording *r, const pto_var *tensor, int axis);
/* Several results. */
pto_value pto_tensor_list(pto_recording *r, pto_var *const *tensors, size_t count);

/* Primitives. Their operands broadcast, and their dtypes must be ones that the instruction has. */

/* A number or a scalar as a tensor of one element, which becomes an immediate where it can. */
pto_var *pto_constant(pto_recording *r, pto_value number, pto_dtype dtype);
/* An elementwise instruction on one tile, or on two if `b` is not NULL, such as PTO_TADD. */
pto_var *pto_map(pto_recording *r, pto_op op, pto_var *a, pto_var *b);
/* One TCVT. The "cast" operator chains them as the chip must. */
pto_var *pto_map_convert(pto_recording *r, pto_var *a, pto_dtype dtype, pto_round round,
                         bool saturate);
/* `a comparison b ? x : y`, for PTO_SYM_EQ to PTO_SYM_GE. */
pto_var *pto_choose(pto_recording *r, pto_sym_op comparison, pto_var *a, pto_var *b, pto_var *x,
                    pto_var *y);
/* Folds the valid part of an axis with PTO_TADD, TMUL, TMAX or TMIN, and leaves it of extent 1. */
pto_var *pto_fold(pto_recording *r, pto_op op, pto_var *a, int axis);
/* INT32 start, start + 1, ... along `axis` of a shape whose other extents are 1. */
pto_var *pto_iota(pto_recording *r, int rank, int axis, const pto_sym *extent,
                  const pto_sym *start);
/* Inserts or drops axes of extent 1. Unlike "reshape", it keeps the valid shape. */
pto_var *pto_regroup(pto_recording *r, pto_var *a, int rank, const pto_sym *const *shape);
/* Axis i of the result is axis order[i] of `a`. It costs nothing while the last axis stays last;
 * otherwise whatever reads it moves one element per burst. */
pto_var *pto_reorder(pto_recording *r, pto_var *a, const int *order);

/* Operators with their own emitter. */

enum { PTO_MAX_OPERANDS = 8, PTO_MAX_RESULTS = 4, PTO_MAX_CALL_INTS = 12 };

/* A tensor in global memory. Only its valid part exists. */
typedef struct {
    uint32_t tensor;
    pto_dtype dtype;
    int rank;
    bool is_input;  /* nothing writes it, so pto_emit_peek can read it */
    int64_t offset; /* this and the strides count elements; the last stride is 1 */
    int64_t valid[PTO_MAX_RANK], stride[PTO_MAX_RANK];
    int64_t shape[PTO_MAX_RANK];
} pto_region;

/* The window with its corner at `corner` and extents `size`; NULL means 0, or the valid shape. */
pto_window pto_region_window(const pto_region *region, const int64_t *corner, const int64_t *size);
/* rows x cols elements from `offset` elements into the region, with rows `pitch` apart. */
pto_window pto_region_rows(const pto_region *region, int64_t offset, int64_t rows, int64_t cols,
                           int64_t pitch);
/* The product of the valid extents of axes first to end - 1. */
int64_t pto_region_count(const pto_region *region, int first, int end);
/* Keeps `count` positions of an axis, from `first`. */
void pto_region_narrow(pto_region *region, int axis, int64_t first, int64_t count);

/* One execution of such an operator, with every scalar resolved. Plain data. */
typedef struct {
    int operand_count, result_count;
    pto_region operand[PTO_MAX_OPERANDS], result[PTO_MAX_RESULTS];
    int64_t integer[PTO_MAX_CALL_INTS]; /* as recorded; `plan` may keep its choices in the rest */
    double real[2];
    pto_atomic atomic; /* how to store, for an operator that can_accumulate */
    uint32_t ub_bytes; /* for `valid`, which has no limits to look at */
    pto_tiling tiling; /* with `cores` and `buffers` filled in */
} pto_call;

typedef struct {
    pto_task_kind kind;
    bool packed;         /* operands and results must be contiguous over their valid shapes */
    bool in_place;       /* it updates the memory of operand 0, which `packed` leaves alone */
    bool can_accumulate; /* an atomic_add of its result may go straight to the destination */
    /* Optional: narrows the results' valid shapes, which start whole. Addresses are not yet set. */
    void (*valid)(pto_call *call);
    /* Counts the pieces of work. They may run in any order, so no two may write the same bytes
     * unless atomically. Not called if the first result, or the operand updated, is empty.
     * If there are no pieces, or it sets `atomic`, the results start as zeros. */
    pto_status (*plan)(pto_call *call, const pto_limits *limits, int64_t *pieces, pto_error *error);
    /* Emits one lane of the task that does pieces first to end - 1. */
    void (*emit)(const pto_call *call, int64_t first, int64_t end, int lane, pto_emitter *emitter);
    /* Optional: narrows the regions to what those pieces touch, which lets tasks start sooner. */
    void (*touch)(pto_call *call, int64_t first, int64_t end);
} pto_custom_op;

typedef struct {
    const pto_custom_op *op;
    pto_var *operand[PTO_MAX_OPERANDS]; /* up to the first NULL */
    pto_var result[PTO_MAX_RESULTS];    /* dtype, rank and shape, up to the first of rank 0 */
    const pto_sym *integer[PTO_MAX_CALL_INTS]; /* NULL is 0 */
    double real[2];
} pto_custom_call;

/* Returns the result, a list if there are several, or operand 0 if it works in place. Results that
 * nothing reads serve as scratch. */
pto_value pto_custom(pto_recording *r, const pto_custom_call *call);

#endif
