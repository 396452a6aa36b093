/* The operator table, and the one call that records any operator. Names, parameters and rules are
 * PyPTO's. Besides arithmetic the table has view, assemble, reshape, and getitem(input, key) and
 * setitem(input, key, value), which are Python's subscripts. */
#ifndef PTO_KERNELS_TENSOR_OPERATOR_H
#define PTO_KERNELS_TENSOR_OPERATOR_H

#include "kernels/tensor/record.h"

typedef enum {
    PTO_VALUE_ABSENT, /* an argument left out; as a default, one that is required */
    PTO_VALUE_NONE,
    PTO_VALUE_BOOL,
    PTO_VALUE_INT,
    PTO_VALUE_REAL,
    PTO_VALUE_DTYPE,
    PTO_VALUE_TEXT, /* also an enum's member, by name */
    PTO_VALUE_SYM,
    PTO_VALUE_TENSOR,
    PTO_VALUE_LIST,
    PTO_VALUE_SLICE, /* two items, start and stop, each of which may be NONE */
    PTO_VALUE_ELLIPSIS,
    PTO_VALUE_KIND_COUNT
} pto_value_kind;

/* An argument or a result. */
typedef struct pto_value {
    pto_value_kind kind;
    bool typed;      /* a number that has a dtype of its own: PyPTO's Element */
    pto_dtype dtype; /* for that, and for DTYPE */
    int64_t integer; /* BOOL and INT */
    double real;
    const char *text;
    const pto_sym *sym;
    pto_var *tensor;
    const struct pto_value *items;
    size_t count;
    const char *name; /* makes it a keyword argument */
} pto_value;

typedef struct {
    const char *name;
    uint32_t kinds;     /* bit mask of the pto_value_kind accepted */
    uint32_t dtypes;    /* bit mask of those that a tensor may have; 0 for any */
    pto_value fallback; /* the default */
    bool keyword_only;
    bool variadic;              /* takes the remaining positional arguments, as a list */
    const char *const *choices; /* for TEXT; ends with NULL. The index is accepted too. */
} pto_operator_param;

typedef struct pto_operator pto_operator;

struct pto_operator {
    const char *name;
    const char *summary;
    const pto_operator_param *params; /* ends with a NULL name */
    /* Gets one checked argument per parameter; see extend.h. */
    pto_value (*record)(pto_recording *r, const pto_operator *op, const pto_value *args);
    int variant; /* tells apart the rows that share `record` */
};

/* NULL past the last, or for an unknown name. */
const pto_operator *pto_operator_at(size_t index);
const pto_operator *pto_operator_find(const char *name);

/* Records an operator. Positional arguments come before keyword ones. The result is a TENSOR, a
 * LIST of them, a SYM or NONE; an operator that returns one of its arguments gives that pointer. */
pto_value pto_operator_apply(pto_recording *r, const pto_operator *op, const pto_value *args,
                             size_t count);

#endif
