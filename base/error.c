#include "base/error.h"

#include <stdio.h>
#include <string.h>

const char *pto_kind_name(pto_kind kind)
{
    static const char *const names[] = {
        "none",  "race",    "deadlock",    "flag",      "bounds",    "alignment", "alias", "shape",
        "field", "scratch", "unsupported", "undefined", "duplicate", "mismatch",  "memory"};
    _Static_assert(sizeof names / sizeof *names == PTO_KIND_COUNT, "a kind has no name");
    return names[kind];
}

pto_status pto_vfail(pto_error *error, pto_status status, const char *format, va_list args)
{
    vsnprintf(error->message, sizeof error->message, format, args);
    error->kind = PTO_KIND_NONE;
    error->status = status;
    return status;
}

pto_status pto_fail(pto_error *error, pto_status status, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    pto_vfail(error, status, format, args);
    va_end(args);
    return status;
}

pto_status pto_fault(pto_error *error, pto_kind kind, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    pto_vfail(error, PTO_FAULT, format, args);
    va_end(args);
    error->kind = kind;
    return PTO_FAULT;
}

pto_status pto_out_of_memory(pto_error *error)
{
    return pto_fail(error, PTO_HOST_FAILURE, "the host is out of memory");
}

pto_status pto_error_context(pto_error *error, const char *format, ...)
{
    char cause[PTO_MESSAGE_BYTES];
    memcpy(cause, error->message, sizeof cause);
    va_list args;
    va_start(args, format);
    vsnprintf(error->message, sizeof error->message, format, args);
    va_end(args);
    size_t used = strlen(error->message);
    snprintf(error->message + used, sizeof error->message - used, ": %s", cause);
    return error->status;
}
