#include "isa/window.h"

#include <inttypes.h>

const char *const pto_role_names[] = {"input", "output", "inout", "scratch", NULL};

/* Inserts an axis, keeping the smallest stride first. Axes that revisit bytes go last. */
static void insert_axis(pto_box *box, int64_t count, int64_t stride)
{
    int at = box->rank++;
    for (; at > 0 && (uint64_t)box->axis[at - 1].stride_bytes - 1 > (uint64_t)stride - 1; at--)
        box->axis[at] = box->axis[at - 1];
    box->axis[at].count = count;
    box->axis[at].stride_bytes = stride;
}

static void merge_axes(pto_box *box)
{
    int kept = 0;
    for (int i = 0; i < box->rank; i++) {
        int64_t count = box->axis[i].count, stride = box->axis[i].stride_bytes;
        if (kept == 0 && stride == box->run_bytes)
            box->run_bytes *= count;
        else if (kept > 0 && stride == box->axis[kept - 1].count * box->axis[kept - 1].stride_bytes)
            box->axis[kept - 1].count *= count;
        else
            box->axis[kept++] = box->axis[i];
    }
    box->rank = kept;
    box->runs = 1;
    for (int i = 0; i < kept; i++)
        box->runs *= box->axis[i].count;
}

void pto_box_add_axis(pto_box *box, int64_t count, int64_t stride_bytes)
{
    box->end_bytes += (count - 1) * stride_bytes;
    insert_axis(box, count, stride_bytes);
    merge_axes(box);
}

static pto_status too_large(const pto_tensor *tensor, pto_error *error)
{
    return pto_fault(error, PTO_KIND_BOUNDS,
                     "the window is far larger than tensor %s, of %" PRId64 " bytes", tensor->name,
                     tensor->bytes);
}

pto_status pto_window_box(const pto_window *window, const pto_tensor *tensor, pto_box *box,
                          pto_error *error)
{
    if (window->rank < 1 || window->rank > PTO_MAX_RANK || window->dtype >= PTO_DTYPE_COUNT)
        return pto_fault(error, PTO_KIND_SHAPE, "a window needs a dtype and 1 to %d axes",
                         PTO_MAX_RANK);
    int64_t bits = pto_dtype_bits(window->dtype), elements = 1, reach_bytes = 0;
    bool empty = false;
    box->rank = 0;
    box->run_bytes = pto_dtype_bytes(window->dtype, 1);
    for (int axis = window->rank - 1; axis >= 0; axis--) {
        int64_t size = window->size[axis], stride = window->stride[axis], reach;
        if (size < 0 || (size > 1 && stride < 0))
            return pto_fault(error, PTO_KIND_SHAPE,
                             "axis %d of the window has size %" PRId64 " and stride %" PRId64
                             "; neither may be negative",
                             axis, size, stride);
        empty |= size == 0;
        if (size <= 1)
            continue;
        if (__builtin_mul_overflow(elements, size, &elements) || elements > PTO_MAX_TENSOR_BYTES ||
            __builtin_mul_overflow(size - 1, stride, &reach) || reach > PTO_MAX_TENSOR_BYTES)
            return too_large(tensor, error);
        if (bits == 4 && axis == window->rank - 1 && stride == 1) {
            box->run_bytes = pto_dtype_bytes(window->dtype, size);
            continue;
        }
        if (bits == 4 && stride % 2)
            return pto_fault(error, PTO_KIND_ALIGNMENT,
                             "rows of %s must start on whole bytes, but a stride is %" PRId64,
                             pto_dtype_name(window->dtype), stride);
        insert_axis(box, size, stride * bits >> 3);
        reach_bytes += reach * bits >> 3;
    }
    if (empty) {
        *box = (pto_box){0};
        return PTO_OK;
    }
    if (window->offset_bytes > PTO_MAX_TENSOR_BYTES)
        return too_large(tensor, error);
    box->offset_bytes = window->offset_bytes;
    box->end_bytes = window->offset_bytes + reach_bytes + box->run_bytes;
    if (box->offset_bytes < 0 || box->end_bytes > tensor->bytes)
        return pto_fault(error, PTO_KIND_BOUNDS,
                         "the window covers bytes %" PRId64 "..%" PRId64
                         " of tensor %s, which has %" PRId64 " bytes",
                         box->offset_bytes, box->end_bytes - 1, tensor->name, tensor->bytes);
    if (bits > 8 && box->offset_bytes & (bits / 8 - 1))
        return pto_fault(error, PTO_KIND_ALIGNMENT,
                         "byte %" PRId64 " of tensor %s is not the start of a %s",
                         box->offset_bytes, tensor->name, pto_dtype_name(window->dtype));
    merge_axes(box);
    return PTO_OK;
}

int64_t pto_box_run_offset(const pto_box *box, int64_t run)
{
    int64_t offset = box->offset_bytes;
    for (int i = 0; i < box->rank - 1; i++) {
        offset += run % box->axis[i].count * box->axis[i].stride_bytes;
        run /= box->axis[i].count;
    }
    return box->rank ? offset + run * box->axis[box->rank - 1].stride_bytes : offset;
}

enum { MANY_SLICES = 4 };

/* The inner `rank` axes of a box, placed at `begin`. */
typedef struct {
    const pto_box *box;
    int rank;
    int64_t begin, length;
} sub_box;

static int64_t outer_stride(sub_box part)
{
    return part.rank ? part.box->axis[part.rank - 1].stride_bytes : -1;
}

static sub_box first_slice(sub_box part)
{
    part.length -= (part.box->axis[part.rank - 1].count - 1) * outer_stride(part);
    part.rank--;
    return part;
}

static int64_t floor_div(int64_t value, int64_t divisor)
{
    return value / divisor - (value % divisor < 0);
}

/* Whether their slices miss each other even modulo the common divisor of the strides so far. This
 * settles interleaved boxes without trying every slice. Neither may have a stride of 0. */
static bool residues_differ(sub_box a, sub_box b)
{
    for (int64_t period = 0; a.rank || b.rank;) {
        sub_box *outer = outer_stride(a) > outer_stride(b) ? &a : &b;
        for (int64_t other = outer_stride(*outer), rest; other; period = other, other = rest)
            rest = period % other;
        *outer = first_slice(*outer);
        int64_t gap = b.begin - a.begin - floor_div(b.begin - a.begin, period) * period;
        if (gap >= a.length && gap + b.length <= period)
            return true;
    }
    return false;
}

/* Splits the side with the larger outer stride into slices, and tries only those whose extent meets
 * the other side. With equal strides only the distance between slices matters, so both split. */
static bool parts_overlap(sub_box a, sub_box b)
{
    if (a.begin >= b.begin + b.length || b.begin >= a.begin + a.length)
        return false;
    if (outer_stride(a) == 0 || outer_stride(b) == 0)
        return outer_stride(a) == 0 ? parts_overlap(first_slice(a), b)
                                    : parts_overlap(a, first_slice(b));
    if (outer_stride(a) < outer_stride(b))
        return parts_overlap(b, a);
    if (a.rank == 0)
        return true;
    const sub_box whole_a = a, whole_b = b;
    int64_t stride = outer_stride(a), lowest = 0, highest = a.box->axis[a.rank - 1].count - 1;
    if (outer_stride(b) == stride) {
        lowest = 1 - b.box->axis[b.rank - 1].count;
        b = first_slice(b);
    }
    a = first_slice(a);
    int64_t first = PTO_MAX(lowest, floor_div(b.begin - a.begin - a.length, stride) + 1);
    int64_t last = PTO_MIN(highest, floor_div(b.begin + b.length - 1 - a.begin, stride));
    if (last - first >= MANY_SLICES && residues_differ(whole_a, whole_b))
        return false;
    for (int64_t i = first; i <= last; i++)
        if (parts_overlap((sub_box){a.box, a.rank, a.begin + i * stride, a.length}, b))
            return true;
    return false;
}

bool pto_boxes_overlap(const pto_box *a, const pto_box *b)
{
    return a->run_bytes && b->run_bytes &&
           parts_overlap((sub_box){a, a->rank, a->offset_bytes, a->end_bytes - a->offset_bytes},
                         (sub_box){b, b->rank, b->offset_bytes, b->end_bytes - b->offset_bytes});
}
