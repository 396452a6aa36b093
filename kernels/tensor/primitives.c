/* The statements that operators are made of. */
#include "kernels/tensor/statement.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

int pto_axis(pto_recording *r, int64_t dim, int rank)
{
    if (dim >= -rank && dim < rank)
        return (int)(dim < 0 ? dim + rank : dim);
    pto_refuse(r, "axis %" PRId64 " is out of range: a tensor of rank %d has axes %d to %d", dim,
               rank, -rank, rank - 1);
    return 0;
}

int64_t pto_static_extent(pto_recording *r, const pto_var *tensor, int axis)
{
    int64_t extent = 1;
    if (!pto_sym_is_constant(tensor->shape[axis], &extent))
        pto_refuse(r, "axis %d must have an extent that is known while recording; take a view",
                   axis);
    return extent;
}

pto_var *pto_constant(pto_recording *r, pto_value number, pto_dtype dtype)
{
    pto_statement s = {PTO_DO_CONSTANT, .dtype = dtype, .rank = 1, .shape = {pto_sym_int(r, 1)}};
    bool is_real = number.kind == PTO_VALUE_REAL;
    if (number.kind == PTO_VALUE_SYM)
        s.offset[0] = number.sym;
    else if (!(PTO_KINDS_NUMBER & PTO_BIT(number.kind)))
        pto_refuse(r, "a number is needed");
    else if (dtype == PTO_BOOL)
        s.scalar.integer = is_real ? number.real != 0 : number.integer != 0;
    else if (pto_dtype_is_float(dtype))
        s.scalar.real = is_real ? number.real : (double)number.integer;
    else if (is_real && !(fabs(number.real) < 0x1p63))
        pto_refuse(r, "%g has no value in %s", number.real, pto_dtype_name(dtype));
    else
        s.scalar.integer = is_real ? (int64_t)number.real : number.integer;
    return pto_record_value(r, &s, NULL);
}

/* Records an elementwise statement over operands that broadcast against each other. */
static pto_var *elementwise(pto_recording *r, pto_statement *s, pto_var *const *operands)
{
    const pto_sym *one = pto_sym_int(r, 1);
    for (int i = 0; operands[i]; i++)
        s->rank = PTO_MAX(s->rank, operands[i]->rank);
    for (int axis = 0; axis < s->rank; axis++) {
        s->shape[axis] = one;
        for (int i = 0; operands[i]; i++) {
            int own_axis = axis - s->rank + operands[i]->rank;
            const pto_sym *extent = own_axis < 0 ? one : operands[i]->shape[own_axis];
            int64_t own, so_far;
            if (extent == one || extent == s->shape[axis])
                continue;
            bool is_known = pto_sym_is_constant(extent, &own);
            if (s->shape[axis] == one || (is_known && !pto_sym_is_constant(s->shape[axis], NULL)))
                s->shape[axis] = extent;
            else if (is_known && pto_sym_is_constant(s->shape[axis], &so_far))
                pto_refuse(
                    r, "the shapes do not broadcast: axis %d has extents %" PRId64 " and %" PRId64,
                    axis, so_far, own);
            else if (!pto_sym_is_constant(s->shape[axis], NULL))
                s->shape[axis] = pto_sym_apply(r, PTO_SYM_MAX, s->shape[axis], extent);
        }
    }
    return pto_record_value(r, s, operands);
}

static void check_same_dtype(pto_recording *r, const pto_var *a, const pto_var *b)
{
    if (b && a->dtype != b->dtype)
        pto_refuse(r, "the operands have dtypes %s and %s; cast one of them",
                   pto_dtype_name(a->dtype), pto_dtype_name(b->dtype));
}

static void check_instruction(pto_recording *r, pto_op op, pto_dtype dtype)
{
    if (!(pto_ops[op].dtypes & PTO_BIT(dtype)))
        pto_refuse(r, "the chip has no %s for %s", pto_ops[op].name, pto_dtype_name(dtype));
}

pto_var *pto_map(pto_recording *r, pto_op op, pto_var *a, pto_var *b)
{
    check_same_dtype(r, a, b);
    check_instruction(r, op, a->dtype);
    return elementwise(r, &(pto_statement){PTO_DO_MAP, .dtype = a->dtype, .op = (int)op},
                       (pto_var *[]){a, b, NULL});
}

pto_var *pto_map_convert(pto_recording *r, pto_var *a, pto_dtype dtype, pto_round round,
                         bool saturate)
{
    if (!(PTO_DTYPES_ENCODED & PTO_BIT(a->dtype)) || !(PTO_DTYPES_ENCODED & PTO_BIT(dtype)))
        pto_refuse(r, "%s has no published encoding, so it cannot be converted",
                   pto_dtype_name(PTO_DTYPES_ENCODED & PTO_BIT(dtype) ? a->dtype : dtype));
    return elementwise(r,
                       &(pto_statement){PTO_DO_MAP, .dtype = dtype, .op = PTO_TCVT,
                                        .round = (uint8_t)round, .saturate = saturate},
                       (pto_var *[]){a, NULL});
}

pto_var *pto_choose(pto_recording *r, pto_sym_op comparison, pto_var *a, pto_var *b, pto_var *x,
                    pto_var *y)
{
    check_same_dtype(r, a, b);
    check_same_dtype(r, x, y);
    check_instruction(r, PTO_TCMP, a->dtype);
    check_instruction(r, PTO_TSEL, x->dtype);
    return elementwise(r, &(pto_statement){PTO_DO_CHOOSE, .dtype = x->dtype, .op = (int)comparison},
                       (pto_var *[]){a, b, x, y, NULL});
}

pto_var *pto_fold(pto_recording *r, pto_op op, pto_var *a, int axis)
{
    check_instruction(r, op, a->dtype);
    pto_statement s = {PTO_DO_FOLD, .dtype = a->dtype, .rank = a->rank,
                       .axis = pto_axis(r, axis, a->rank), .op = (int)op};
    for (int i = 0; i < a->rank; i++)
        s.shape[i] = i == s.axis ? pto_sym_int(r, 1) : a->shape[i];
    return pto_record_value(r, &s, (pto_var *[]){a, NULL});
}

pto_var *pto_iota(pto_recording *r, int rank, int axis, const pto_sym *extent, const pto_sym *start)
{
    pto_statement s = {PTO_DO_IOTA, .dtype = PTO_INT32, .rank = rank,
                       .axis = pto_axis(r, axis, rank), .offset = {start}};
    for (int i = 0; i < PTO_MAX_RANK; i++)
        s.shape[i] = i == s.axis ? extent : pto_sym_int(r, 1);
    return pto_record_value(r, &s, NULL);
}

pto_var *pto_regroup(pto_recording *r, pto_var *a, int rank, const pto_sym *const *shape)
{
    pto_statement s = {PTO_DO_REGROUP, .dtype = a->dtype, .rank = rank};
    for (int i = 0; i < PTO_MIN(rank, PTO_MAX_RANK); i++)
        s.shape[i] = shape[i];
    pto_var *result = pto_record_value(r, &s, (pto_var *[]){a, NULL});
    result->nz = a->nz;
    return result;
}

pto_var *pto_reorder(pto_recording *r, pto_var *a, const int *order)
{
    pto_statement s = {PTO_DO_REORDER, .dtype = a->dtype, .rank = a->rank};
    uint32_t seen = 0;
    for (int i = 0; i < a->rank; i++) {
        s.order[i] = (uint8_t)pto_axis(r, order[i], a->rank);
        s.shape[i] = a->shape[s.order[i]];
        seen |= PTO_BIT(s.order[i]);
    }
    if (seen + 1 != PTO_BIT(a->rank))
        pto_refuse(r, "the order must name each axis once");
    return pto_record_value(r, &s, (pto_var *[]){a, NULL});
}

pto_value pto_custom(pto_recording *r, const pto_custom_call *call)
{
    pto_custom_call *kept = pto_record_allocate(r, sizeof *kept);
    if (!kept)
        return PTO_NONE;
    *kept = *call;
    pto_statement s = {PTO_DO_CUSTOM, .custom = kept};
    pto_var *results[PTO_MAX_RESULTS];
    for (int i = 0; i < PTO_MAX_RESULTS && call->result[i].rank; i++) {
        const pto_var *like = &call->result[i];
        results[i] = pto_new_variable(r, like->dtype, like->rank, like->shape);
        s.result[s.result_count++] = results[i]->id;
    }
    if (call->op->in_place)
        pto_mark_stored_into(r, call->operand[0]);
    pto_record_statement(r, &s, call->operand);
    if (call->op->in_place || s.result_count <= 1)
        return pto_tensor_value(call->op->in_place || !s.result_count ? call->operand[0]
                                                                      : results[0]);
    return pto_tensor_list(r, results, s.result_count);
}

pto_window pto_region_window(const pto_region *region, const int64_t *corner, const int64_t *size)
{
    pto_window window = {region->tensor, (uint8_t)region->dtype, (uint8_t)region->rank};
    int64_t offset = region->offset;
    for (int axis = 0; axis < region->rank; axis++) {
        offset += corner ? corner[axis] * region->stride[axis] : 0;
        window.size[axis] = size ? size[axis] : region->valid[axis];
        window.stride[axis] = region->stride[axis];
    }
    window.offset_bytes = pto_dtype_bytes(region->dtype, offset);
    return window;
}

pto_window pto_region_rows(const pto_region *region, int64_t offset, int64_t rows, int64_t cols,
                           int64_t pitch)
{
    return pto_window_2d(region->tensor, region->dtype, region->offset + offset, rows, cols, pitch);
}

int64_t pto_region_count(const pto_region *region, int first, int end)
{
    int64_t count = 1;
    for (int axis = first; axis < end; axis++)
        count *= region->valid[axis];
    return count;
}

void pto_region_narrow(pto_region *region, int axis, int64_t first, int64_t count)
{
    region->offset += first * region->stride[axis];
    region->valid[axis] = count;
}
