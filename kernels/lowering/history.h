/* The latest accesses of one kind to one tensor, kept so that those that meet a box are found
 * without looking at the rest. */
#ifndef PTO_KERNELS_LOWERING_HISTORY_H
#define PTO_KERNELS_LOWERING_HISTORY_H

#include "isa/window.h"

/* Encloses some boxes: their bytes, and their bytes modulo the innermost and outermost strides,
 * which tells apart tiles that lie side by side. All zeros encloses nothing. */
typedef struct {
    int64_t begin_bytes, end_bytes;
    struct {
        int64_t pitch_bytes; /* 0 if the boxes have none in common */
        int64_t begin_bytes, end_bytes;
    } columns[2];
} pto_hull;

typedef struct {
    pto_hull hull;
    pto_box box;
    uint64_t first_task, end_task;
} pto_past_access;

typedef PTO_ARRAY(uint64_t) pto_task_numbers;
typedef struct pto_history_group pto_history_group;

enum { PTO_HISTORY_GROUPS = 16 };

/* All zeros is empty. */
typedef struct {
    pto_history_group *groups[PTO_HISTORY_GROUPS]; /* a ring */
    uint64_t added;
    uint64_t forgotten_below; /* the tasks whose accesses were pushed out have lower numbers */
} pto_history;

pto_hull pto_hull_of(const pto_box *box);
bool pto_box_covers(const pto_box *a, const pto_box *b);

/* These two are false when memory runs out. */
bool pto_history_add(pto_history *history, const pto_past_access *access);
/* Appends the tasks of the accesses that share a byte with this one. */
bool pto_history_find(pto_history *history, const pto_past_access *access, pto_task_numbers *tasks);
void pto_history_drop_covered(pto_history *history, const pto_past_access *access);
void pto_history_free(pto_history *history);

#endif
