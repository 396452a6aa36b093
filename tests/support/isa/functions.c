/* The elementwise functions, in doubles and 64-bit integers. */
#include "tests/support/isa/reference.h"

#define AND_SCALAR(name) \
    case PTO_T##name:    \
    case PTO_T##name##S
#define BROADCAST(name)        \
    case PTO_TROWEXPAND##name: \
    case PTO_TCOLEXPAND##name
#define FOLDED(name)     \
    case PTO_TROW##name: \
    case PTO_TCOL##name
#define GIVE(value) return *result = (value), true

static int64_t floored_quotient(int64_t a, int64_t b)
{
    return b ? (int64_t)floorl((long double)a / b) : 0;
}

static int64_t power(int64_t a, int64_t b)
{
    if (b < 0)
        return a == 1 || a == -1 ? power(a, -b) : 0;
    uint64_t half = b ? (uint64_t)power(a, b / 2) : 1;
    return (int32_t)(half * half * (b % 2 ? (uint64_t)a : 1));
}

static int64_t divisor(int64_t a, int64_t b)
{
    return b ? divisor(b, a % b) : a < 0 ? -a : a;
}

/* clang-format off */
static bool on_integers(pto_op op, int64_t a, int64_t b, long double *result)
{
    bool shifts_out = b < 0 || b > 31;
    switch (op) {
    AND_SCALAR(AND):      GIVE(a & b);
    AND_SCALAR(OR):       GIVE(a | b);
    AND_SCALAR(XOR):      GIVE(a ^ b);
    AND_SCALAR(SHL):      GIVE(shifts_out ? 0 : (uint32_t)((uint64_t)a << b));
    AND_SCALAR(SHR):      GIVE(a >> (shifts_out ? 63 : b));
    AND_SCALAR(POW):      GIVE(power(a, b));
    AND_SCALAR(FMOD):     GIVE(b ? a % b : a);
    AND_SCALAR(REM):      GIVE(a - b * floored_quotient(a, b));
    AND_SCALAR(FLOORDIV): GIVE(floored_quotient(a, b));
    case PTO_TCEILDIV:    GIVE(-floored_quotient(-a, b));
    case PTO_TGCD:        GIVE(divisor(a, b));
    case PTO_TNOT:        GIVE(~a);
    default:              return false;
    }
}

static bool exact(pto_op op, long double a, long double b, long double *result)
{
    switch (op) {
    AND_SCALAR(ADD): BROADCAST(ADD): FOLDED(SUM): FOLDED(CUMSUM): case PTO_TPARTADD:
        GIVE(a + b);
    AND_SCALAR(MUL): BROADCAST(MUL): FOLDED(PROD): FOLDED(CUMPROD): case PTO_TPARTMUL:
        GIVE(a * b);
    AND_SCALAR(MAX): BROADCAST(MAX): FOLDED(MAX): FOLDED(ARGMAX): case PTO_TPARTMAX: case PTO_TPARTARGMAX:
        GIVE(isnan(a) || isnan(b) ? NAN : fmaxl(a, b));
    AND_SCALAR(MIN): BROADCAST(MIN): FOLDED(MIN): FOLDED(ARGMIN): case PTO_TPARTMIN: case PTO_TPARTARGMIN:
        GIVE(isnan(a) || isnan(b) ? NAN : fminl(a, b));
    AND_SCALAR(SUB): BROADCAST(SUB):  GIVE(a - b);
    AND_SCALAR(DIV): BROADCAST(DIV):  GIVE(a / b);
    AND_SCALAR(FMOD):                 GIVE(fmodl(a, b));
    case PTO_TPRELU: case PTO_TLRELU: GIVE(a > 0 ? a : a * b);
    case PTO_TABS:                    GIVE(fabsl(a));
    case PTO_TNEG:                    GIVE(-a);
    case PTO_TRELU:                   GIVE(a < 0 ? 0 : a);
    case PTO_TSQRT:                   GIVE(sqrtl(a));
    case PTO_TRECIP:                  GIVE(1 / a);
    case PTO_TSIGN:                   GIVE((a > 0) - (a < 0));
    case PTO_TCOPYSIGN:               GIVE(copysignl(a, b));
    default:                          return false;
    }
}

static bool approximate(pto_op op, double a, double b, long double *result)
{
    static double (*const unary[PTO_OP_COUNT])(double) = {
        [PTO_TEXP] = exp,     [PTO_TLOG] = log,     [PTO_TSIN] = sin,     [PTO_TCOS] = cos,
        [PTO_TTAN] = tan,     [PTO_TASIN] = asin,   [PTO_TACOS] = acos,   [PTO_TATAN] = atan,
        [PTO_TTANH] = tanh,   [PTO_TERF] = erf,     [PTO_TERFC] = erfc,   [PTO_TSINH] = sinh,
        [PTO_TCOSH] = cosh,   [PTO_TASINH] = asinh, [PTO_TACOSH] = acosh, [PTO_TATANH] = atanh,
        [PTO_TEXPM1] = expm1, [PTO_TLOG1P] = log1p, [PTO_TEXP2] = exp2,   [PTO_TLOG2] = log2,
        [PTO_TLOG10] = log10, [PTO_TCBRT] = cbrt};
    double rest = 0;
    switch (op) {
    BROADCAST(EXPDIF):    GIVE(exp((double)(float)(a - b)));
    AND_SCALAR(POW):      GIVE(pow(a, b));
    AND_SCALAR(REM):      rest = fmod(a, b); GIVE(rest != 0 && (rest < 0) != (b < 0) ? rest + b : rest);
    AND_SCALAR(FLOORDIV): GIVE(isinf(a) && b != 0 ? NAN : isinf(b) && !isnan(a) ? -(a != 0 && (a < 0) != (b < 0)) : floorl((long double)a / b));
    case PTO_TRSQRT:      GIVE(1 / sqrt(a));
    case PTO_TATAN2:      GIVE(atan2(a, b));
    case PTO_THYPOT:      GIVE(hypot(a, b));
    default:              *result = unary[op] ? unary[op](a) : 0; return unary[op];
    }
}
/* clang-format on */

bool reference_function(pto_op op, pto_dtype dtype, long double a, long double b,
                        long double *result, double *ulps)
{
    *ulps = 0;
    if (!pto_dtype_is_float(dtype) && on_integers(op, (int64_t)a, (int64_t)b, result))
        return true;
    if (exact(op, a, b, result))
        return true;
    *ulps = dtype == PTO_FP32 ? 2 : 1;
    return approximate(op, (double)a, (double)b, result);
}
