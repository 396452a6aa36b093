/* What the `arith` operations compute. Integers have no sign of their own: each operation reads
 * the bits as it needs them. */
#include "traces/pto/module.h"

#include <math.h>

static uint64_t compare(uint32_t mask, bool less, bool equal, bool greater)
{
    uint32_t outcome = less      ? PTO_IR_LESS
                       : equal   ? PTO_IR_EQUAL
                       : greater ? PTO_IR_GREATER
                                 : PTO_IR_UNORDERED;
    return (mask & outcome) != 0;
}

static uint64_t divide(pto_ir_arith op, int64_t a, int64_t b)
{
    if (b == -1) /* the host would trap on the most negative number */
        return op == PTO_ARITH_REMSI ? 0 : -(uint64_t)a;
    int64_t quotient = a / b, remainder = a % b;
    bool positive = (a < 0) == (b < 0);
    if (op == PTO_ARITH_CEILDIVSI)
        quotient += remainder && positive;
    if (op == PTO_ARITH_FLOORDIVSI)
        quotient -= remainder && !positive;
    return (uint64_t)(op == PTO_ARITH_REMSI ? remainder : quotient);
}

typedef struct {
    int64_t with_sign;
    uint64_t bits;
} integer;

static integer integer_of(pto_dtype dtype, int64_t value)
{
    int spare = dtype == PTO_BOOL ? 63 : 64 - pto_dtype_bits(dtype);
    uint64_t top = (uint64_t)value << spare;
    return (integer){(int64_t)top >> spare, top >> spare};
}

static uint64_t on_integers(pto_ir_arith op, uint32_t mask, integer a, integer b)
{
    switch (op) {
    case PTO_ARITH_ADDI:
        return a.bits + b.bits;
    case PTO_ARITH_SUBI:
        return a.bits - b.bits;
    case PTO_ARITH_MULI:
        return a.bits * b.bits;
    case PTO_ARITH_MAXSI:
        return (uint64_t)PTO_MAX(a.with_sign, b.with_sign);
    case PTO_ARITH_MINSI:
        return (uint64_t)PTO_MIN(a.with_sign, b.with_sign);
    case PTO_ARITH_MAXUI:
        return PTO_MAX(a.bits, b.bits);
    case PTO_ARITH_MINUI:
        return PTO_MIN(a.bits, b.bits);
    case PTO_ARITH_ANDI:
        return a.bits & b.bits;
    case PTO_ARITH_ORI:
        return a.bits | b.bits;
    case PTO_ARITH_XORI:
        return a.bits ^ b.bits;
    case PTO_ARITH_SHLI:
        return b.bits < 64 ? a.bits << b.bits : 0;
    case PTO_ARITH_SHRSI:
        return (uint64_t)(a.with_sign >> PTO_MIN(b.bits, 63));
    case PTO_ARITH_SHRUI:
        return b.bits < 64 ? a.bits >> b.bits : 0;
    case PTO_ARITH_DIVUI:
        return a.bits / b.bits;
    case PTO_ARITH_REMUI:
        return a.bits % b.bits;
    case PTO_ARITH_CMPI:
        return compare(mask, mask & PTO_IR_UNSIGNED ? a.bits < b.bits : a.with_sign < b.with_sign,
                       a.bits == b.bits, true);
    case PTO_ARITH_INDEX_CASTUI:
    case PTO_ARITH_EXTUI:
        return a.bits;
    case PTO_ARITH_INDEX_CAST:
    case PTO_ARITH_EXTSI:
    case PTO_ARITH_TRUNCI:
        return (uint64_t)a.with_sign;
    default:
        return divide(op, a.with_sign, b.with_sign);
    }
}

static double on_reals(pto_ir_arith op, double a, double b)
{
    switch (op) {
    case PTO_ARITH_ADDF:
        return a + b;
    case PTO_ARITH_SUBF:
        return a - b;
    case PTO_ARITH_MULF:
        return a * b;
    case PTO_ARITH_DIVF:
        return a / b;
    case PTO_ARITH_REMF:
        return fmod(a, b);
    case PTO_ARITH_MAXIMUMF:
        return isunordered(a, b) ? NAN : fmax(a, b);
    case PTO_ARITH_MINIMUMF:
        return isunordered(a, b) ? NAN : fmin(a, b);
    case PTO_ARITH_MAXNUMF:
        return fmax(a, b);
    case PTO_ARITH_MINNUMF:
        return fmin(a, b);
    case PTO_ARITH_NEGF:
        return -a;
    default:
        return a;
    }
}

bool pto_ir_compute(pto_ir_arith op, uint32_t detail, pto_dtype to, pto_dtype from, pto_scalar a,
                    pto_scalar b, pto_scalar *result)
{
    if (op == PTO_ARITH_BITCAST) {
        *result = pto_scalar_from_bits(to, pto_scalar_to_bits(from, a));
    } else if (op == PTO_ARITH_CMPF) {
        result->integer =
            (int64_t)compare(detail, a.real < b.real, a.real == b.real, b.real < a.real);
    } else if (op == PTO_ARITH_FPTOSI || op == PTO_ARITH_FPTOUI) {
        pto_dtype wide = op == PTO_ARITH_FPTOSI ? PTO_INT64 : PTO_UINT64;
        result->integer = pto_ir_wrap(to, pto_encode(wide, a.real, PTO_ROUND_TRUNC, true));
    } else if (pto_dtype_is_float(from)) {
        result->real = pto_ir_round(to, on_reals(op, a.real, b.real));
    } else if (pto_dtype_is_float(to)) {
        integer whole = integer_of(from, a.integer);
        result->real = pto_ir_round(to, op == PTO_ARITH_SITOFP ? (long double)whole.with_sign
                                                               : (long double)whole.bits);
    } else if (op >= PTO_ARITH_DIVSI && op <= PTO_ARITH_FLOORDIVSI && b.integer == 0) {
        result->integer = 0;
        return false;
    } else {
        result->integer = pto_ir_wrap(
            to, on_integers(op, detail, integer_of(from, a.integer), integer_of(from, b.integer)));
    }
    return true;
}
