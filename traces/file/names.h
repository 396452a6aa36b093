/* Distinct strings, numbered in the order added. All zeros is empty. */
#ifndef PTO_TRACES_FILE_NAMES_H
#define PTO_TRACES_FILE_NAMES_H

#include "base/util.h"

typedef struct {
    PTO_ARRAY(const char *) list; /* each string stays at its address */
    void *tree;
} pto_names;

bool pto_names_find(const pto_names *names, const char *name, uint32_t *number);
/* Finds the name, or adds a copy. False when memory runs out. */
bool pto_names_add(pto_names *names, const char *name, uint32_t *number);
void pto_names_free(pto_names *names);

#endif
