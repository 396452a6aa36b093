/* Symbolic scalars: building them in a normal form, evaluating and printing them. */
#include "kernels/tensor/statement.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_TERMS = 32, MAX_DEPTH = 2000 };

static const pto_sym placeholder = {.constant = 1};

/* Arithmetic wraps round, as the scalar unit's does. */
static int64_t multiply_add(int64_t a, int64_t b, int64_t c)
{
    return (int64_t)((uint64_t)a * (uint64_t)b + (uint64_t)c);
}

static int64_t compute(pto_sym_op op, int64_t a, int64_t b)
{
    switch (op) {
    case PTO_SYM_ADD:
        return multiply_add(1, b, a);
    case PTO_SYM_SUB:
        return multiply_add(-1, b, a);
    case PTO_SYM_MUL:
        return multiply_add(a, b, 0);
    case PTO_SYM_DIV:
        return b == 0 || b == -1 ? multiply_add(a, b, 0) : a / b;
    case PTO_SYM_MOD:
        return b == 0 || b == -1 ? 0 : a % b;
    case PTO_SYM_MIN:
        return PTO_MIN(a, b);
    case PTO_SYM_MAX:
        return PTO_MAX(a, b);
    case PTO_SYM_EQ:
        return a == b;
    case PTO_SYM_NE:
        return a != b;
    case PTO_SYM_LT:
        return a < b;
    case PTO_SYM_LE:
        return a <= b;
    case PTO_SYM_GT:
        return a > b;
    case PTO_SYM_GE:
        return a >= b;
    case PTO_SYM_AND:
        return a && b;
    default:
        return a || b;
    }
}

/* Where an equal expression is in the table, or would go. */
static const pto_sym **find(const pto_sym **table, uint32_t capacity, const pto_sym *sym)
{
    uint64_t hash = pto_mix64((uint64_t)sym->constant * 4 + sym->form);
    for (uint32_t i = 0; i < sym->count; i++)
        hash = pto_mix64(hash + (uint64_t)sym->terms[i].factor * 1000003 + sym->terms[i].sym->id);
    for (;; hash++) {
        const pto_sym **entry = &table[hash & (capacity - 1)], *other = *entry;
        if (!other ||
            (other->form == sym->form && other->constant == sym->constant &&
             other->count == sym->count &&
             (!sym->count || !memcmp(other->terms, sym->terms, sym->count * sizeof(pto_term)))))
            return entry;
    }
}

static bool grow_table(pto_recording *r)
{
    uint32_t capacity = PTO_MAX(2 * r->sym_capacity, 64);
    const pto_sym **table = (const pto_sym **)pto_record_allocate(r, capacity * sizeof *table);
    if (!table)
        return false;
    for (uint32_t i = 0; i < r->sym_capacity; i++)
        if (r->sym_table[i])
            *find(table, capacity, r->sym_table[i]) = r->sym_table[i];
    r->sym_table = table;
    r->sym_capacity = capacity;
    return true;
}

static const pto_sym *intern(pto_recording *r, pto_sym sym)
{
    if (2 * r->sym_count >= r->sym_capacity && !grow_table(r))
        return &placeholder;
    const pto_sym **entry = find(r->sym_table, r->sym_capacity, &sym);
    if (*entry)
        return *entry;
    for (uint32_t i = 0; i < sym.count; i++) {
        sym.depth = PTO_MAX(sym.depth, sym.terms[i].sym->depth + 1);
        sym.varies |= sym.terms[i].sym->varies;
    }
    if (sym.depth > MAX_DEPTH) {
        pto_refuse(r, "a scalar expression is nested more than %d deep", MAX_DEPTH);
        return &placeholder;
    }
    pto_sym *kept = pto_record_allocate(r, sizeof sym + sym.count * sizeof(pto_term));
    if (!kept)
        return &placeholder;
    if (sym.count)
        sym.terms = memcpy(kept + 1, sym.terms, sym.count * sizeof(pto_term));
    sym.id = r->sym_count++;
    *kept = sym;
    return *entry = kept;
}

const pto_sym *pto_sym_int(pto_recording *r, int64_t value)
{
    return intern(r, (pto_sym){PTO_FORM_SUM, .constant = value});
}

const pto_sym *pto_new_register(pto_recording *r, const char *name, bool varies)
{
    return intern(r, (pto_sym){PTO_FORM_REGISTER, .constant = r->register_count++, .name = name,
                               .varies = varies});
}

const pto_sym *pto_sym_symbol(pto_recording *r, const char *name)
{
    const pto_sym *sym = pto_new_register(r, pto_record_string(r, name ? name : "symbol"), false);
    if (!PTO_PUSH(r->symbols, sym))
        pto_out_of_memory(&r->error);
    return sym;
}

bool pto_sym_is_constant(const pto_sym *sym, int64_t *value)
{
    bool is_constant = sym->form == PTO_FORM_SUM && sym->count == 0;
    if (is_constant && value)
        *value = sym->constant;
    return is_constant;
}

/* Any expression as a sum; `single` is room for its one term. */
static pto_sym as_sum(const pto_sym *sym, pto_term *single)
{
    if (sym->form == PTO_FORM_SUM && sym->count <= MAX_TERMS)
        return *sym;
    *single = (pto_term){1, sym};
    return (pto_sym){PTO_FORM_SUM, .count = 1, .terms = single};
}

static const pto_sym *intern_sum(pto_recording *r, int64_t constant, const pto_term *terms,
                                 uint32_t count)
{
    if (count == 1 && constant == 0 && terms[0].factor == 1)
        return terms[0].sym;
    return intern(r, (pto_sym){PTO_FORM_SUM, .count = count, .constant = constant, .terms = terms});
}

/* a + factor * b, with like terms gathered in order of their ids. */
static const pto_sym *combine(pto_recording *r, const pto_sym *a, int64_t factor, const pto_sym *b)
{
    pto_term single[2], terms[2 * MAX_TERMS];
    pto_sym x = as_sum(a, &single[0]), y = as_sum(b, &single[1]);
    uint32_t count = 0;
    for (uint32_t i = 0, j = 0; i < x.count || j < y.count;) {
        uint32_t x_id = i < x.count ? x.terms[i].sym->id : UINT32_MAX;
        uint32_t y_id = j < y.count ? y.terms[j].sym->id : UINT32_MAX;
        pto_term term = x_id <= y_id ? x.terms[i++] : (pto_term){0, y.terms[j].sym};
        if (y_id <= x_id)
            term.factor = multiply_add(factor, y.terms[j++].factor, term.factor);
        if (term.factor)
            terms[count++] = term;
    }
    return intern_sum(r, multiply_add(factor, y.constant, x.constant), terms, count);
}

/* NULL unless every factor is a multiple of the divisor. */
static const pto_sym *divide_exactly(pto_recording *r, const pto_sym *a, int64_t divisor)
{
    pto_term single, terms[MAX_TERMS];
    pto_sym sum = as_sum(a, &single);
    for (uint32_t i = 0; i < sum.count; i++) {
        if (compute(PTO_SYM_MOD, sum.terms[i].factor, divisor))
            return NULL;
        terms[i] = (pto_term){compute(PTO_SYM_DIV, sum.terms[i].factor, divisor), sum.terms[i].sym};
    }
    if (compute(PTO_SYM_MOD, sum.constant, divisor))
        return NULL;
    return intern_sum(r, compute(PTO_SYM_DIV, sum.constant, divisor), terms, sum.count);
}

static const pto_sym *binary(pto_recording *r, pto_sym_op op, const pto_sym *a, const pto_sym *b)
{
    pto_term terms[] = {{1, a}, {1, b}};
    return intern(r, (pto_sym){PTO_FORM_BINARY, .count = 2, .constant = op, .terms = terms});
}

/* Multiplies sums out, so that (i + 1) * n - i * n cancels. */
static const pto_sym *multiply(pto_recording *r, const pto_sym *a, const pto_sym *b)
{
    pto_term single[2];
    pto_sym x = as_sum(a, &single[0]), y = as_sum(b, &single[1]);
    if (x.count * y.count > MAX_TERMS)
        return binary(r, PTO_SYM_MUL, a, b);
    const pto_sym *sum = combine(r, pto_sym_int(r, 0), x.constant, b);
    for (uint32_t i = 0; i < x.count; i++) {
        const pto_term *p = &x.terms[i];
        sum = combine(r, sum, multiply_add(p->factor, y.constant, 0), p->sym);
        for (const pto_term *q = y.terms; y.count && q < y.terms + y.count; q++) {
            bool in_order = p->sym->id < q->sym->id;
            sum = combine(r, sum, multiply_add(p->factor, q->factor, 0),
                          binary(r, PTO_SYM_MUL, (in_order ? p : q)->sym, (in_order ? q : p)->sym));
        }
    }
    return sum;
}

const pto_sym *pto_sym_apply(pto_recording *r, pto_sym_op op, const pto_sym *a, const pto_sym *b)
{
    int64_t x = 0, y = 0, difference;
    bool a_is_known = pto_sym_is_constant(a, &x), b_is_known = pto_sym_is_constant(b, &y);
    bool divides = op == PTO_SYM_DIV || op == PTO_SYM_MOD;
    if (op >= PTO_SYM_OP_COUNT || (divides && b_is_known && y == 0)) {
        pto_refuse(r, divides ? "a scalar is divided by zero" : "unknown operation on scalars");
        return &placeholder;
    }
    if (a_is_known && b_is_known)
        return pto_sym_int(r, compute(op, x, y));
    if (op == PTO_SYM_ADD || op == PTO_SYM_SUB)
        return combine(r, a, op == PTO_SYM_ADD ? 1 : -1, b);
    if (op == PTO_SYM_MUL)
        return multiply(r, a, b);
    if (divides) {
        const pto_sym *quotient = b_is_known ? divide_exactly(r, a, y) : NULL;
        if (quotient)
            return op == PTO_SYM_DIV ? quotient : pto_sym_int(r, 0);
    } else if (op == PTO_SYM_AND || op == PTO_SYM_OR) {
        bool decisive = op == PTO_SYM_OR;
        if ((a_is_known && !!x == decisive) || (b_is_known && !!y == decisive))
            return pto_sym_int(r, decisive);
    } else if (pto_sym_is_constant(combine(r, a, -1, b), &difference)) {
        if (op == PTO_SYM_MIN || op == PTO_SYM_MAX)
            return (difference < 0) == (op == PTO_SYM_MIN) ? a : b;
        return pto_sym_int(r, compute(op, difference, 0));
    }
    return binary(r, op, a, b);
}

const pto_sym *pto_sym_select(pto_recording *r, const pto_sym *condition, const pto_sym *a,
                              const pto_sym *b)
{
    int64_t truth = 1;
    if (a == b || pto_sym_is_constant(condition, &truth))
        return truth ? a : b;
    pto_term terms[] = {{1, condition}, {1, a}, {1, b}};
    return intern(r, (pto_sym){PTO_FORM_SELECT, .count = 3, .terms = terms});
}

bool pto_scalars_begin(pto_scalars *scalars, const pto_recording *r, const int64_t *symbols)
{
    int64_t *words = calloc(r->register_count + 2 * (size_t)r->sym_count + 1, sizeof *words);
    pto_missed_read *missed = calloc(r->register_count + 1, sizeof *missed);
    if (!words || !missed) {
        free(words);
        free(missed);
        return false;
    }
    int64_t *values = words + r->register_count;
    *scalars = (pto_scalars){words, values, (uint64_t *)values + r->sym_count, 1, missed};
    for (size_t i = 0; i < r->symbols.count; i++)
        words[r->symbols.items[i]->constant] = symbols[i];
    return true;
}

void pto_scalars_free(pto_scalars *scalars)
{
    free(scalars->registers);
    free(scalars->missed);
}

int64_t pto_evaluate(pto_scalars *scalars, const pto_sym *sym)
{
    if (sym->form == PTO_FORM_REGISTER) {
        if (scalars->missed[sym->constant].origin)
            scalars->used_missed = &scalars->missed[sym->constant];
        return scalars->registers[sym->constant];
    }
    if (sym->count == 0)
        return sym->constant;
    if (scalars->epochs[sym->id] == scalars->epoch)
        return scalars->values[sym->id];
    int64_t first = pto_evaluate(scalars, sym->terms[0].sym), value;
    if (sym->form == PTO_FORM_SUM) {
        value = multiply_add(sym->terms[0].factor, first, sym->constant);
        for (uint32_t i = 1; i < sym->count; i++)
            value =
                multiply_add(sym->terms[i].factor, pto_evaluate(scalars, sym->terms[i].sym), value);
    } else if (sym->form == PTO_FORM_SELECT) {
        value = pto_evaluate(scalars, sym->terms[first ? 1 : 2].sym);
    } else if (sym->constant == (first ? PTO_SYM_OR : PTO_SYM_AND)) {
        value = first != 0;
    } else {
        int64_t second = pto_evaluate(scalars, sym->terms[1].sym);
        if (second == 0 && (sym->constant == PTO_SYM_DIV || sym->constant == PTO_SYM_MOD))
            scalars->divided_by_zero = true;
        value = compute((pto_sym_op)sym->constant, first, second);
    }
    scalars->epochs[sym->id] = scalars->epoch;
    return scalars->values[sym->id] = value;
}

typedef struct {
    char *at, *end;
} printer;

static void PTO_PRINTF(2, 3) put(printer *out, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    int length = vsnprintf(out->at, (size_t)(out->end - out->at), format, args);
    va_end(args);
    out->at += PTO_MIN(length, out->end - out->at - 1);
}

static void print(printer *out, const pto_sym *sym)
{
    static const char *const signs[] = {" + ",  " - ", " * ",  " / ", " % ",  ", ",   ", ",  " == ",
                                        " != ", " < ", " <= ", " > ", " >= ", " && ", " || "};
    if (out->at + 1 >= out->end)
        return;
    if (sym->form == PTO_FORM_REGISTER) {
        put(out, sym->varies ? "%s%" PRId64 : "%s", sym->name, sym->constant);
        return;
    }
    bool is_binary = sym->form == PTO_FORM_BINARY, is_sum = sym->form == PTO_FORM_SUM;
    if (is_binary && (sym->constant == PTO_SYM_MIN || sym->constant == PTO_SYM_MAX))
        put(out, sym->constant == PTO_SYM_MIN ? "min" : "max");
    for (uint32_t i = 0; i < sym->count; i++) {
        put(out, "%s",
            !i          ? "("
            : is_binary ? signs[sym->constant]
            : is_sum    ? " + "
            : i == 1    ? " ? "
                        : " : ");
        if (sym->terms[i].factor != 1)
            put(out, "%" PRId64 " * ", sym->terms[i].factor);
        print(out, sym->terms[i].sym);
    }
    if (is_sum && (sym->constant || !sym->count))
        put(out, "%s%" PRId64, sym->count ? " + " : "", sym->constant);
    if (sym->count)
        put(out, ")");
}

void pto_sym_print(const pto_sym *sym, char *text, size_t text_bytes)
{
    if (text_bytes == 0)
        return;
    text[0] = '\0';
    print(&(printer){text, text + text_bytes}, sym);
}
