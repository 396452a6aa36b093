#include "sim/result.h"

#include <stdlib.h>
#include <string.h>

const char *const pto_golden_names[] = {"skipped", "pass", "fail"};

bool pto_findings_add(pto_findings *findings, pto_kind kind, const char *message)
{
    char *copy = strdup(message);
    if (copy && PTO_PUSH(*findings, (pto_finding){kind, copy, 1}))
        return true;
    free(copy);
    return false;
}

void pto_findings_free(pto_findings *findings)
{
    for (size_t i = 0; i < findings->count; i++)
        free(findings->items[i].message);
    free(findings->items);
}

void pto_result_free(pto_result *result)
{
    pto_findings_free(&result->faults);
    pto_findings_free(&result->warnings);
    for (size_t i = 0; i < result->labels.count; i++)
        free(result->labels.items[i].label);
    free(result->labels.items);
    free(result->cores.items);
    *result = (pto_result){0};
}
