/* The geometry of a convolution, as TIMG2COL's list holds it. */
#ifndef PTO_ISA_PATCHES_H
#define PTO_ISA_PATCHES_H

#include "base/util.h"

/* Each is a pair of entries: down, then across. So the list is height, width, kernel height, ... */
enum {
    PTO_PATCH_IMAGE = 0,
    PTO_PATCH_KERNEL = 2,
    PTO_PATCH_STRIDE = 4,
    PTO_PATCH_DILATION = 6,
    PTO_PATCH_PAD_BEFORE = 8, /* top, left */
    PTO_PATCH_PAD_AFTER = 10, /* bottom, right */
    PTO_PATCH_ENTRIES = 12,
};
enum { PTO_PATCH_DOWN, PTO_PATCH_ACROSS };

/* Pixels from a kernel's first tap to its last, inclusive. */
static inline int64_t pto_patch_reach(const int64_t *list, int axis)
{
    return (list[PTO_PATCH_KERNEL + axis] - 1) * list[PTO_PATCH_DILATION + axis] + 1;
}

/* The places that the kernel takes along an axis: the output's height or width. */
static inline int64_t pto_patch_places(const int64_t *list, int axis)
{
    int64_t room = list[PTO_PATCH_PAD_BEFORE + axis] + list[PTO_PATCH_IMAGE + axis] +
                   list[PTO_PATCH_PAD_AFTER + axis] - pto_patch_reach(list, axis);
    return room < 0 ? 0 : room / list[PTO_PATCH_STRIDE + axis] + 1;
}

/* The image's row or column under a tap of the kernel at a place. It may lie in the padding. */
static inline int64_t pto_patch_pixel(const int64_t *list, int axis, int64_t place, int64_t tap)
{
    return place * list[PTO_PATCH_STRIDE + axis] + tap * list[PTO_PATCH_DILATION + axis] -
           list[PTO_PATCH_PAD_BEFORE + axis];
}

#endif
