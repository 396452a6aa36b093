/* Errors as values. The library never prints or exits: a function that can fail returns a status
 * and, on failure, fills the caller's pto_error. */
#ifndef PTO_BASE_ERROR_H
#define PTO_BASE_ERROR_H

#include <stdarg.h>

#define PTO_PRINTF(format_index, first_arg) __attribute__((format(printf, format_index, first_arg)))

typedef enum {
    PTO_OK,
    PTO_FAULT,        /* the simulated program is at fault */
    PTO_BAD_INPUT,    /* an argument, a file or a chip description is */
    PTO_HOST_FAILURE, /* the host ran out of memory or disk, or refused a file */
    PTO_INTERRUPTED,  /* the caller asked the run to stop */
    PTO_NEEDS_VALUES, /* a stream asked about data that only a run with values can give */
} pto_status;

typedef enum {
    PTO_KIND_NONE,
    PTO_KIND_RACE,
    PTO_KIND_DEADLOCK,
    PTO_KIND_FLAG,
    PTO_KIND_BOUNDS,
    PTO_KIND_ALIGNMENT,
    PTO_KIND_ALIAS,
    PTO_KIND_SHAPE,       /* extents that are negative or do not agree */
    PTO_KIND_FIELD,       /* a count or gap too wide for the machine instruction */
    PTO_KIND_SCRATCH,     /* a scratch tile that is too small */
    PTO_KIND_UNSUPPORTED, /* a dtype, layout or path that the chip lacks */
    PTO_KIND_UNDEFINED,   /* bytes that nothing wrote */
    PTO_KIND_DUPLICATE,   /* indexed writes whose winner the chip does not define */
    PTO_KIND_MISMATCH,    /* a result that differs from the golden one */
    PTO_KIND_MEMORY,      /* an error response from an external memory */
    PTO_KIND_COUNT
} pto_kind;

enum { PTO_MESSAGE_BYTES = 2048 };

typedef struct {
    pto_status status;
    pto_kind kind; /* what went wrong, when status is PTO_FAULT */
    char message[PTO_MESSAGE_BYTES];
} pto_error;

const char *pto_kind_name(pto_kind kind);

/* Each of these fills `error` and returns its status. */
pto_status pto_fail(pto_error *error, pto_status status, const char *format, ...) PTO_PRINTF(3, 4)
    __attribute__((cold));
pto_status pto_vfail(pto_error *error, pto_status status, const char *format, va_list args)
    PTO_PRINTF(3, 0);
pto_status pto_fault(pto_error *error, pto_kind kind, const char *format, ...) PTO_PRINTF(3, 4)
    __attribute__((cold));
pto_status pto_out_of_memory(pto_error *error) __attribute__((cold));

/* Puts "CONTEXT: " before the message and returns the error's status. */
pto_status pto_error_context(pto_error *error, const char *format, ...) PTO_PRINTF(2, 3);

#define PTO_TRY(call)                       \
    do {                                    \
        pto_status pto_try_status = (call); \
        if (pto_try_status != PTO_OK)       \
            return pto_try_status;          \
    } while (0)

#endif
