#include "sim/explore/knob.h"

#include "sim/explore/sweep.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

pto_status pto_knob_add_value(pto_knob *knob, const char *value, pto_error *error)
{
    char *pair;
    if (knob->pairs.count == PTO_MAX_SWEEP_POINTS)
        return pto_fail(error, PTO_BAD_INPUT, "%s has more than the limit of %d values", knob->name,
                        PTO_MAX_SWEEP_POINTS);
    if (asprintf(&pair, "%s=%s", knob->name, value) < 0)
        return pto_out_of_memory(error);
    if (PTO_PUSH(knob->pairs, pair))
        return PTO_OK;
    free(pair);
    return pto_out_of_memory(error);
}

typedef struct {
    double first, last, step;
    bool multiplies;
} range;

/* FIRST..LAST, then +STEP or xFACTOR. Gives how many values it has, or 0 if it is malformed. */
static double parse_range(const char *item, range *r)
{
    char first[64], last[64], step[64] = "1";
    const char *dots = strstr(item, ".."), *mark = strpbrk(dots, "+xX*");
    if (strlen(item) >= sizeof first)
        return 0;
    snprintf(first, sizeof first, "%.*s", (int)(dots - item), item);
    snprintf(last, sizeof last, "%.*s", (int)strcspn(dots + 2, "+xX*"), dots + 2);
    if (mark)
        snprintf(step, sizeof step, "%s", mark + 1);
    r->multiplies = mark && *mark != '+';
    if (!pto_parse_real(first, &r->first) || !pto_parse_real(last, &r->last) ||
        !pto_parse_real(step, &r->step) || !(r->first <= r->last) || !isfinite(r->step) ||
        !(r->multiplies ? r->first > 0 && r->step > 1 : r->step > 0))
        return 0;
    double steps =
        r->multiplies ? log(r->last / r->first) / log(r->step) : (r->last - r->first) / r->step;
    return floor(steps + 1e-9) + 1;
}

static pto_status add_range(pto_knob *knob, const char *item, pto_error *error)
{
    range r;
    double count = parse_range(item, &r);
    if (!(count >= 1))
        return pto_fail(error, PTO_BAD_INPUT,
                        "%s: a range rises, as in 1..8, 400..1600+200 or 32..512x2, not '%s'",
                        knob->name, item);
    if (count > PTO_MAX_SWEEP_POINTS)
        return pto_fail(error, PTO_BAD_INPUT, "%s: %s has more than the limit of %d values",
                        knob->name, item, PTO_MAX_SWEEP_POINTS);
    for (int i = 0; i < (int)count; i++) {
        char value[32];
        snprintf(value, sizeof value, "%.14g",
                 r.multiplies ? r.first * pow(r.step, i) : r.first + r.step * i);
        PTO_TRY(pto_knob_add_value(knob, value, error));
    }
    return PTO_OK;
}

static pto_status add_items(pto_knob *knob, const char *typed, char *list, pto_error *error)
{
    for (char *item; (item = strsep(&list, ","));) {
        item += strspn(item, " ");
        for (char *end = strchr(item, '\0'); end > item && end[-1] == ' ';)
            *--end = '\0';
        if (!*item && !list && knob->role == PTO_KNOB_AXIS)
            break;
        if (!*item)
            return pto_fail(error, PTO_BAD_INPUT,
                            "%s=%s lacks a value; write a list without spaces, as in 64,128",
                            knob->name, typed);
        bool is_range = knob->kind != PTO_KNOB_CHIP && strstr(item, "..");
        if (list || is_range)
            knob->role = PTO_KNOB_AXIS;
        PTO_TRY(is_range ? add_range(knob, item, error) : pto_knob_add_value(knob, item, error));
    }
    return PTO_OK;
}

pto_status pto_knob_add_list(pto_knob *knob, const char *list, pto_error *error)
{
    char *copy = strdup(list);
    pto_status status = copy ? add_items(knob, list, copy, error) : pto_out_of_memory(error);
    free(copy);
    return status;
}

void pto_knob_free(pto_knob *knob)
{
    for (size_t i = 0; i < knob->pairs.count; i++)
        free(knob->pairs.items[i]);
    free(knob->pairs.items);
    free(knob->name);
}
