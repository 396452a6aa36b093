/* One thing that a sweep sets, with the values that it takes. */
#ifndef PTO_SIM_EXPLORE_KNOB_H
#define PTO_SIM_EXPLORE_KNOB_H

#include "base/text.h"

#include <string.h>

typedef enum {
    PTO_KNOB_ARGUMENT,
    PTO_KNOB_SETTING,
    PTO_KNOB_CHIP,
    PTO_KNOB_L2,
    PTO_KNOB_BLOCKS,
    PTO_KNOB_SYNC,
    PTO_KNOB_ENTRY,
    PTO_KNOB_LABEL, /* a column of the shapes that only names its rows */
} pto_knob_kind;

typedef struct {
    pto_knob_kind kind;
    char *name;
    PTO_ARRAY(char *) pairs; /* NAME=VALUE; an empty value leaves the default */
    enum { PTO_KNOB_FIXED, PTO_KNOB_AXIS, PTO_KNOB_TUNED } role;
    bool from_shapes;
    bool changes_work; /* it says what is computed, rather than how or on what chip */
    size_t stride;     /* points from one value of an axis to the next */
} pto_knob;

pto_status pto_knob_add_value(pto_knob *knob, const char *value, pto_error *error);
/* Adds the values and ranges of a list with commas. A range or a comma, even at the end, makes the
 * knob an axis. */
pto_status pto_knob_add_list(pto_knob *knob, const char *list, pto_error *error);
void pto_knob_free(pto_knob *knob);

static inline const char *pto_knob_value(const pto_knob *knob, size_t index)
{
    return knob->pairs.items[index] + strlen(knob->name) + 1;
}

static inline uint64_t pto_hash_text(uint64_t hash, const char *text)
{
    for (; *text; text++)
        hash = hash * 0x100000001b3U + (unsigned char)*text;
    return pto_mix64(hash + 1);
}

/* Which of its values a point has. */
static inline size_t pto_knob_index(const pto_knob *knob, size_t point)
{
    return knob->role == PTO_KNOB_AXIS ? point / knob->stride % knob->pairs.count : 0;
}

#endif
