/* Everything for writing a tensor program in C, with macros that wrap plain C values:
 *
 *   pto_var *x = PTO_PARAMETER(r, "x", PTO_INPUT, PTO_FP16, 1024, 512);
 *   PTO_FOR(r, row, 0, 1024, 64) {
 *       pto_var *part = PTO_DO(r, "view", x, PTO_LIST(64, 512), PTO_LIST(row, 0));
 *       pto_var *sums = PTO_DO(r, "sum", part, -1, PTO_KEY("keepdim", true));
 *       PTO_DO(r, "assemble", sums, PTO_LIST(row, 0), y);
 *   }
 *
 * An argument is a tensor, a scalar, a number, a dtype, a string or a pto_value. */
#ifndef PTO_KERNELS_TENSOR_TENSOR_H
#define PTO_KERNELS_TENSOR_TENSOR_H

#include "kernels/tensor/bind.h"
#include "kernels/tensor/operator.h"

/* A NULL tensor or string is None. */
static inline pto_value pto_tensor_value(pto_var *tensor)
{
    return (pto_value){tensor ? PTO_VALUE_TENSOR : PTO_VALUE_NONE, .tensor = tensor};
}

static inline pto_value pto_text_value(const char *text)
{
    return (pto_value){text ? PTO_VALUE_TEXT : PTO_VALUE_NONE, .text = text};
}

static inline pto_value pto_sym_value(const pto_sym *sym)
{
    return (pto_value){PTO_VALUE_SYM, .sym = sym};
}

static inline pto_value pto_int_value(int64_t integer)
{
    return (pto_value){PTO_VALUE_INT, .integer = integer};
}

static inline pto_value pto_real_value(double real)
{
    return (pto_value){PTO_VALUE_REAL, .real = real};
}

static inline pto_value pto_named_value(const char *name, pto_value value)
{
    value.name = name;
    return value;
}

static inline pto_value pto_plain_value(pto_value value)
{
    return pto_named_value(NULL, value);
}

/* Lists of `count` integers or scalars, which last as long as the recording. */
pto_value pto_int_list(pto_recording *r, const int64_t *integers, int count);
pto_value pto_sym_list(pto_recording *r, const pto_sym *const *syms, int count);
/* An INT, a BOOL or a SYM as a scalar. */
const pto_sym *pto_to_sym(pto_recording *r, pto_value value);
/* A list of those as scalars, of which there may be 1 to PTO_MAX_RANK. Returns how many. */
int pto_to_syms(pto_recording *r, pto_value list, const pto_sym *syms[PTO_MAX_RANK]);

/* What the macros call. Inside an operator, the position stays that of the user's call. */
pto_value pto_apply_at(pto_recording *r, const char *file, uint32_t line, const char *name,
                       const pto_value *args, size_t count);
pto_var *pto_parameter_of(pto_recording *r, const char *name, pto_role role, pto_dtype dtype,
                          pto_value shape);
pto_var *pto_declare_of(pto_recording *r, pto_dtype dtype, pto_value shape);

#define PTO_VALUE(x)                    \
    _Generic((x),                       \
        pto_value: pto_plain_value,     \
        pto_keyword: pto_keyword_value, \
        pto_var *: pto_tensor_value,    \
        const pto_sym *: pto_sym_value, \
        char *: pto_text_value,         \
        const char *: pto_text_value,   \
        float: pto_real_value,          \
        double: pto_real_value,         \
        default: pto_int_value)(x)

typedef struct {
    pto_value value;
} pto_keyword;

static inline pto_value pto_keyword_value(pto_keyword keyword)
{
    return keyword.value;
}

#define PTO_EACH_1(a) PTO_VALUE(a)
#define PTO_EACH_2(a, ...) PTO_VALUE(a), PTO_EACH_1(__VA_ARGS__)
#define PTO_EACH_3(a, ...) PTO_VALUE(a), PTO_EACH_2(__VA_ARGS__)
#define PTO_EACH_4(a, ...) PTO_VALUE(a), PTO_EACH_3(__VA_ARGS__)
#define PTO_EACH_5(a, ...) PTO_VALUE(a), PTO_EACH_4(__VA_ARGS__)
#define PTO_EACH_6(a, ...) PTO_VALUE(a), PTO_EACH_5(__VA_ARGS__)
#define PTO_EACH_7(a, ...) PTO_VALUE(a), PTO_EACH_6(__VA_ARGS__)
#define PTO_EACH_8(a, ...) PTO_VALUE(a), PTO_EACH_7(__VA_ARGS__)
#define PTO_NINTH(a, b, c, d, e, f, g, h, i, ...) i
#define PTO_ARG_COUNT(...) PTO_NINTH(__VA_ARGS__, 8, 7, 6, 5, 4, 3, 2, 1, 0)
#define PTO_EACH(...)                                                                           \
    ((const pto_value[]){PTO_NINTH(__VA_ARGS__, PTO_EACH_8, PTO_EACH_7, PTO_EACH_6, PTO_EACH_5, \
                                   PTO_EACH_4, PTO_EACH_3, PTO_EACH_2, PTO_EACH_1,              \
                                   0)(__VA_ARGS__)})

#define PTO_NONE ((pto_value){PTO_VALUE_NONE})
#define PTO_ELLIPSIS ((pto_value){PTO_VALUE_ELLIPSIS})
#define PTO_KEY(name, x) ((pto_keyword){pto_named_value(name, PTO_VALUE(x))})
#define PTO_LIST(...)                                            \
    ((pto_value){PTO_VALUE_LIST, .items = PTO_EACH(__VA_ARGS__), \
                 .count = PTO_ARG_COUNT(__VA_ARGS__)})
#define PTO_SLICE(start, stop) \
    ((pto_value){PTO_VALUE_SLICE, .items = PTO_EACH(start, stop), .count = 2})

/* Records an operator, and gives its result as a pto_value. */
#define PTO_APPLY(r, name, ...) \
    pto_apply_at(r, __FILE__, __LINE__, name, PTO_EACH(__VA_ARGS__), PTO_ARG_COUNT(__VA_ARGS__))
/* The same, for an operator that gives one tensor or nothing. */
#define PTO_DO(r, name, ...) pto_result_tensor(r, PTO_APPLY(r, name, __VA_ARGS__), 0)
/* Tensor number `index` of a result. */
pto_var *pto_result_tensor(pto_recording *r, pto_value result, size_t index);

#define PTO_PARAMETER(r, name, role, dtype, ...) \
    pto_parameter_of(r, name, role, dtype, PTO_LIST(__VA_ARGS__))
#define PTO_DECLARE(r, dtype, ...) pto_declare_of(r, dtype, PTO_LIST(__VA_ARGS__))

#define PTO_TO_SYM(r, x) pto_to_sym(r, PTO_VALUE(x))
/* PTO_SYM(r, MUL, index, 64) */
#define PTO_SYM(r, op, a, b) pto_sym_apply(r, PTO_SYM_##op, PTO_TO_SYM(r, a), PTO_TO_SYM(r, b))
#define PTO_FOR(r, index, start, stop, step)                                              \
    for (const pto_sym *index =                                                           \
             pto_loop(r, PTO_TO_SYM(r, start), PTO_TO_SYM(r, stop), PTO_TO_SYM(r, step)); \
         (index); pto_end(r), (index) = NULL)

#endif
