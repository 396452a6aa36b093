#include "sim/report/selection.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

static bool parse_window(char *text, pto_selection *selection)
{
    const char *from = strsep(&text, ":");
    return text && (!*from || pto_parse_real(from, &selection->from_us)) &&
           (!*text || pto_parse_real(text, &selection->to_us)) && selection->from_us >= 0 &&
           selection->from_us < selection->to_us;
}

static bool parse_range(char *text, pto_core_range *range)
{
    text += strspn(text, " ");
    for (pto_core_kind kind = 0; kind < PTO_CORE_KIND_COUNT; kind++) {
        size_t length = strlen(pto_core_kind_names[kind]);
        if (strncasecmp(text, pto_core_kind_names[kind], length) != 0)
            continue;
        char *last = text + length;
        const char *first = strsep(&last, "-");
        *range = (pto_core_range){kind, 0, INT64_MAX};
        return (!*first && !last) ||
               (pto_parse_int(first, &range->first) &&
                pto_parse_int(last ? last : first, &range->last) && range->first <= range->last);
    }
    return false;
}

static pto_status parse_cores(char *list, const char *typed, pto_selection *selection,
                              pto_error *error)
{
    for (char *item; (item = strsep(&list, ","));) {
        pto_core_range range;
        if (!parse_range(item, &range))
            return pto_fail(error, PTO_BAD_INPUT,
                            "the cores must be a list such as cube0-3,vector0 or vector, not '%s'",
                            typed);
        if (!PTO_PUSH(selection->cores, range))
            return pto_out_of_memory(error);
    }
    return PTO_OK;
}

pto_status pto_selection_parse(const char *window, const char *cores, pto_selection *selection,
                               pto_error *error)
{
    *selection = (pto_selection){0, INFINITY};
    char *times = strdup(window ? window : ":"), *list = strdup(cores ? cores : "");
    pto_status status = times && list ? PTO_OK : pto_out_of_memory(error);
    if (times && list && !parse_window(times, selection))
        status = pto_fail(
            error, PTO_BAD_INPUT,
            "the window must be FROM:TO in microseconds, such as 10:25 or :5, not '%s'", window);
    if (status == PTO_OK && cores)
        status = parse_cores(list, cores, selection, error);
    free(times);
    free(list);
    return status;
}

pto_status pto_selection_check(const pto_selection *selection, const pto_chip *chip,
                               pto_error *error)
{
    for (size_t i = 0; i < selection->cores.count; i++) {
        const pto_core_range *range = &selection->cores.items[i];
        int64_t count =
            chip->cube_cores * (range->kind == PTO_CUBE_CORE ? 1 : PTO_VECTORS_PER_CUBE);
        if (range->first >= count)
            return pto_fail(error, PTO_BAD_INPUT,
                            "there is no core %s%" PRId64 "; chip %s has 0 to %" PRId64,
                            pto_core_kind_names[range->kind], range->first, chip->name, count - 1);
    }
    return PTO_OK;
}

bool pto_selection_has_core(const pto_selection *selection, pto_core_kind kind, uint32_t index)
{
    for (size_t i = 0; i < selection->cores.count; i++) {
        const pto_core_range *range = &selection->cores.items[i];
        if (range->kind == kind && range->first <= index && index <= range->last)
            return true;
    }
    return selection->cores.count == 0;
}
