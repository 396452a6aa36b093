#include "traces/file/names.h"

#include <search.h>
#include <stdlib.h>
#include <string.h>

typedef struct {
    const char *name;
    uint32_t number;
} entry;

static int compare(const void *a, const void *b)
{
    return strcmp(((const entry *)a)->name, ((const entry *)b)->name);
}

bool pto_names_find(const pto_names *names, const char *name, uint32_t *number)
{
    entry **found = tfind(&(entry){name}, &names->tree, compare);
    if (found)
        *number = (*found)->number;
    return found != NULL;
}

bool pto_names_add(pto_names *names, const char *name, uint32_t *number)
{
    if (pto_names_find(names, name, number))
        return true;
    size_t bytes = strlen(name) + 1;
    entry *added = malloc(sizeof *added + bytes);
    if (added)
        *added = (entry){memcpy(added + 1, name, bytes), (uint32_t)names->list.count};
    if (!added || !PTO_RESERVE(names->list, names->list.count + 1) ||
        !tsearch(added, &names->tree, compare)) {
        free(added);
        return false;
    }
    names->list.items[names->list.count++] = added->name;
    *number = added->number;
    return true;
}

void pto_names_free(pto_names *names)
{
    tdestroy(names->tree, free);
    free(names->list.items);
    *names = (pto_names){0};
}
