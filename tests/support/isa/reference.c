#include "tests/support/isa/reference.h"

enum { G = PTO_MAX_TILES }; /* the window, as an operand */

typedef struct {
    const isa_sample *sample;
    const pto_instr *instr;
    const pto_tile *tile;
    const sample_memory *after;
    sample_memory *touched;
    int rows, cols; /* the lead operand's valid region */
} reference;

#define EACH(i, j, rows, cols)       \
    for (int i = 0; i < (rows); i++) \
        for (int j = 0; j < (cols); j++)
#define EACH_ELEMENT(r, i, j) EACH(i, j, (r)->rows, (r)->cols)

static pto_dtype dtype_of(const reference *r, int operand)
{
    return operand == G ? r->instr->window->dtype : r->tile[operand].dtype;
}

static int size_of(const reference *r, int operand)
{
    return pto_dtype_bits(dtype_of(r, operand)) / 8;
}

/* The bits of an element before the instruction if it is read, or after it if it is written. */
static uint64_t touch(const reference *r, int operand, int64_t i, int64_t j, pto_access access)
{
    int space = operand == G ? GLOBAL_SPACE : r->tile[operand].buffer;
    int64_t at = operand == G ? sample_window_offset(r->instr->window, i, j)
                              : sample_tile_offset(&r->tile[operand], i, j);
    for (int byte = 0; byte < size_of(r, operand); byte++)
        r->touched->space[space][at + byte] |= access;
    const sample_memory *memory = access == PTO_READ ? &r->sample->memory : r->after;
    return pto_load_bits(dtype_of(r, operand), memory->space[space] + at, 0);
}

static uint64_t bits(const reference *r, int operand, int64_t i, int64_t j)
{
    return touch(r, operand, i, j, PTO_READ);
}

/* Bitwise instructions see a BOOL as its byte. */
static long double decoded(pto_dtype dtype, uint64_t code)
{
    return dtype == PTO_BOOL ? (long double)code : pto_decode(dtype, code);
}

static long double get(const reference *r, int operand, int64_t i, int64_t j)
{
    return decoded(dtype_of(r, operand), bits(r, operand, i, j));
}

/* Floats round to nearest even, and integers wrap. */
static uint64_t encoded(pto_dtype dtype, long double value)
{
    return pto_dtype_is_float(dtype) ? pto_encode(dtype, value, PTO_ROUND_RINT, false)
                                     : (value < 0 ? (uint64_t)(int64_t)value : (uint64_t)value) &
                                           UINT64_MAX >> (64 - pto_dtype_bits(dtype));
}

static long double rounded(pto_dtype dtype, long double value)
{
    return decoded(dtype, encoded(dtype, value));
}

static uint64_t scalar_bits(const reference *r)
{
    pto_dtype dtype = pto_instr_dtype(r->instr);
    pto_scalar s = r->instr->scalar;
    return encoded(dtype, pto_dtype_is_float(dtype) ? s.real
                          : dtype == PTO_BOOL       ? s.integer != 0
                                                    : (double)s.integer);
}

static long double scalar(const reference *r)
{
    return decoded(pto_instr_dtype(r->instr), scalar_bits(r));
}

static void want_bits(const reference *r, int operand, int64_t i, int64_t j, uint64_t wanted)
{
    uint64_t got = touch(r, operand, i, j, PTO_WRITE);
    CHECK_THAT(got == wanted, "%s: element (%d, %d) has bits %llx, not %llx", r->sample->text,
               (int)i, (int)j, (unsigned long long)got, (unsigned long long)wanted);
}

static void want_near(const reference *r, int operand, int64_t i, int64_t j, long double value,
                      double ulps)
{
    pto_dtype dtype = dtype_of(r, operand);
    uint64_t got = touch(r, operand, i, j, PTO_WRITE), wanted = encoded(dtype, value);
    if (got == wanted)
        return;
    long double x = decoded(dtype, got), y = decoded(dtype, wanted);
    CHECK_THAT(x == y || (isnan(x) && isnan(y)) || fabs((double)got - (double)wanted) <= ulps,
               "%s: element (%d, %d) is %.9Lg, not %.9Lg", r->sample->text, (int)i, (int)j, x, y);
}

static void want(const reference *r, int operand, int64_t i, int64_t j, long double value)
{
    want_near(r, operand, i, j, value, 0);
}

static void want_clamped(const reference *r, int64_t i, int64_t j, long double value)
{
    pto_dtype dtype = dtype_of(r, 0);
    want_bits(r, 0, i, j, pto_encode(dtype, value, PTO_ROUND_RINT, !pto_dtype_is_float(dtype)));
}

static long double combine(const reference *r, long double a, long double b)
{
    long double result;
    double ulps;
    pto_dtype dtype = pto_instr_dtype(r->instr);
    CHECK(reference_function(r->instr->op, dtype, a, b, &result, &ulps));
    return pto_dtype_is_float(dtype) ? result : rounded(dtype, result);
}

static bool is_elementwise(pto_op op)
{
    long double result;
    double ulps;
    return pto_ops[op].form->by_element &&
           (reference_function(op, PTO_FP32, 1, 1, &result, &ulps) ||
            reference_function(op, PTO_INT32, 1, 1, &result, &ulps));
}

static long double second_operand(const reference *r, int i, int j)
{
    const pto_form *form = pto_form_of(r->instr);
    const char *name = pto_ops[r->instr->op].name;
    if (form->min_tiles == 2)
        return form->fields & PTO_HAS(SCALAR) ? scalar(r) : 0;
    if (strstr(name, "TROWEXPAND"))
        return get(r, 2, i, r->tile[2].layout == PTO_ND ? j % r->tile[2].valid_cols : 0);
    return get(r, 2, strstr(name, "TCOLEXPAND") ? 0 : i, j);
}

static void elementwise(const reference *r)
{
    EACH_ELEMENT(r, i, j)
    {
        long double a = get(r, 1, i, j), b = second_operand(r, i, j), result;
        double ulps;
        bool swapped = r->instr->reversed;
        reference_function(r->instr->op, dtype_of(r, 0), swapped ? b : a, swapped ? a : b, &result,
                           &ulps);
        want_near(r, 0, i, j, result, ulps);
    }
}

static long double relu(long double x)
{
    return x <= 0 ? 0 : x;
}

static long double fused_value(const reference *r, int i, int j)
{
#define AT(operand) get(r, operand, i, j)
    long double offset =
        r->instr->tile_count > 3 && r->instr->op >= PTO_TQUANT ? get(r, 3, i, 0) : 0;
    /* clang-format off */
    switch (r->instr->op) {
    case PTO_TADDC:            return AT(1) + AT(2) + AT(3);
    case PTO_TSUBC:            return AT(1) - AT(2) + AT(3);
    case PTO_TADDSC:           return AT(1) + scalar(r) + AT(2);
    case PTO_TSUBSC:           return AT(1) - scalar(r) + AT(2);
    case PTO_TAXPY:            return AT(0) + AT(1) * scalar(r);
    case PTO_TMULADDDST:       return AT(0) + AT(1) * AT(2);
    case PTO_TFUSEDMULADD:     return AT(0) * AT(1) + AT(2);
    case PTO_TFUSEDMULADDRELU: return relu(AT(0) * AT(1) + AT(2));
    case PTO_TADDRELU:
    case PTO_TADDRELUCONV:     return relu(AT(1) + AT(2));
    case PTO_TSUBRELU:
    case PTO_TSUBRELUCONV:     return relu(AT(1) - AT(2));
    case PTO_TADDDEQRELU:      return relu((AT(1) + AT(2)) * r->instr->scalar.real);
    case PTO_TQUANT:           return AT(1) * get(r, 2, i, 0) + offset;
    default:                   return (AT(1) - offset) * get(r, 2, i, 0);
    }
    /* clang-format on */
}

static bool is_valid(const reference *r, int operand, int i, int j)
{
    return i < r->tile[operand].valid_rows && j < r->tile[operand].valid_cols;
}

static void partial(const reference *r)
{
    EACH_ELEMENT(r, i, j)
    {
        int winner = is_valid(r, 1, i, j) ? 1 : 2;
        long double value = get(r, winner, i, j);
        if (winner == 1 && is_valid(r, 2, i, j))
            value = combine(r, value, get(r, 2, i, j));
        want(r, 0, i, j, value);
        if (r->instr->tile_count == 3)
            continue;
        uint64_t of_a = is_valid(r, 1, i, j) ? bits(r, 4, i, j) : 0,
                 of_b = is_valid(r, 2, i, j) ? bits(r, 5, i, j) : 0;
        want_bits(r, 3, i, j, get(r, winner, i, j) == value && winner == 1 ? of_a : of_b);
    }
}

/* Reductions, their positions and scans. */
static void along_lines(const reference *r)
{
    const char *name = pto_ops[r->instr->op].name;
    bool across = strstr(name, "TROW"), scans = strstr(name, "CUM");
    for (int line = 0; line < (across ? r->rows : r->cols); line++) {
        long double so_far = 0;
        int changed_at = 0;
        for (int at = 0; at < (across ? r->cols : r->rows); at++) {
            int i = across ? line : at, j = across ? at : line;
            long double next = at ? combine(r, so_far, get(r, 1, i, j)) : get(r, 1, i, j);
            changed_at = next == so_far || isnan(so_far) ? changed_at : at;
            so_far = next;
            if (scans)
                want(r, 0, i, j, so_far);
        }
        if (!scans)
            want(r, 0, across ? line : 0, across ? 0 : line,
                 strstr(name, "ARG") ? changed_at : so_far);
    }
}

static void compare(const reference *r)
{
    int word_bits = 8 * size_of(r, 0);
    EACH(i, word, r->rows, pto_ceil_div(r->cols, word_bits))
    {
        uint64_t mask = 0;
        for (int j = word * word_bits; j < PTO_MIN(r->cols, (word + 1) * word_bits); j++) {
            long double a = get(r, 1, i, j),
                        b = r->instr->op == PTO_TCMP ? get(r, 2, i, j) : scalar(r);
            bool holds[] = {a == b, a != b, (a < b), a <= b, (a > b), a >= b};
            mask |= (uint64_t)holds[r->instr->mode] << j % word_bits;
        }
        want_bits(r, 0, i, word, mask);
    }
}

static void select_by_mask(const reference *r)
{
    int word_bits = 8 * size_of(r, 1);
    EACH_ELEMENT(r, i, j)
    {
        uint64_t a = bits(r, 2, i, j),
                 b = r->instr->op == PTO_TSEL ? bits(r, 3, i, j) : scalar_bits(r);
        want_bits(r, 0, i, j, bits(r, 1, i, j / word_bits) >> j % word_bits & 1 ? a : b);
    }
}

static void gather_blocks(const reference *r)
{
    int size = size_of(r, 0), block = 32 / size;
    EACH_ELEMENT(r, i, j)
    want_bits(r, 0, i, j, bits(r, 1, 0, (int64_t)bits(r, 2, i, j / block) / size + j % block));
}

static void gather_pattern(const reference *r)
{
    const char *pattern = pto_form_of(r->instr)->modes[r->instr->mode];
    for (int i = 0; i < r->rows; i++) {
        for (int j = 0, kept = 0; j < r->cols; j++) {
            uint64_t element = bits(r, 1, i, j);
            if (pattern[4 - j % 4] == '1')
                want_bits(r, 0, i, kept++, element);
        }
    }
}

static void scatter(const reference *r)
{
    static uint64_t d[SPACE_BYTES];
    pto_dtype dtype = dtype_of(r, 0);
    int count = r->tile->rows * r->tile->cols, mode = r->instr->mode;
    for (int at = 0; at < count; at++)
        d[at] = r->instr->op == PTO_TSCATTER ? 0 : bits(r, 0, 0, at);
    EACH_ELEMENT(r, i, j)
    {
        uint64_t *to = &d[bits(r, 2, i, j)];
        long double old = decoded(dtype, *to), a = get(r, 1, i, j);
        *to = mode ? encoded(dtype, mode == PTO_SCATTER_ADD ? old + a : old * a) : bits(r, 1, i, j);
    }
    for (int at = 0; at < count; at++)
        want_bits(r, 0, 0, at, d[at]);
}

static void histogram(const reference *r)
{
    for (int i = 0; i < r->rows; i++) {
        int counts[256] = {0};
        for (int j = 0; j < r->cols; j++) {
            uint64_t from_byte = bits(r, 1, i, j) >> 8 * r->instr->mode;
            counts[from_byte & 255] +=
                r->instr->tile_count == 2 || from_byte >> 8 == bits(r, 2, i, 0);
        }
        for (int j = 0; j < 256; j++)
            want(r, 0, i, j, counts[j]);
    }
}

static void random_words(const reference *r)
{
    const int64_t *list = r->instr->list;
    EACH_ELEMENT(r, i, j)
    {
        unsigned __int128 counter = 0;
        for (int word = 5; word >= 2; word--)
            counter = counter << 32 | (uint64_t)list[word];
        counter += (unsigned)(i * r->cols + j) / 4;
        uint32_t x[4];
        memcpy(x, &counter, sizeof x);
        for (uint32_t round = 0; round < 10; round++) {
            uint64_t p = 0xd2511f53ULL * x[0], q = 0xcd9e8d57ULL * x[2];
            uint32_t next[] = {
                (uint32_t)(q >> 32 ^ x[1] ^ ((uint64_t)list[0] + round * 0x9e3779b9ULL)),
                (uint32_t)q,
                (uint32_t)(p >> 32 ^ x[3] ^ ((uint64_t)list[1] + round * 0xbb67ae85ULL)),
                (uint32_t)p};
            memcpy(x, next, sizeof x);
        }
        want_bits(r, 0, i, j, x[(i * r->cols + j) % 4]);
    }
}

static void multiply(const reference *r)
{
    static double a[4096], b[SPACE_BYTES];
    int n = r->tile[2].valid_cols;
    EACH(p, j, r->cols, n) b[j * r->cols + p] = (double)get(r, 2, p, j);
    EACH(i, j, r->rows, n)
    {
        for (int p = 0; j == 0 && p < r->cols; p++)
            a[p] = (double)get(r, 1, i, p);
        long double sum = r->instr->tile_count > 3                    ? get(r, 3, 0, j)
                          : strstr(pto_ops[r->instr->op].name, "ACC") ? get(r, 0, i, j)
                                                                      : 0;
        for (int p = 0; p < r->cols; p++)
            sum += a[p] * b[j * r->cols + p];
        want(r, 0, i, j, sum);
    }
}

static void patches(const reference *r)
{
    const int64_t *list = r->instr->list;
    int64_t height = list[0], width = list[1], block = 32 / size_of(r, 0);
    int64_t out_width = (width + list[9] + list[11] - (list[3] - 1) * list[7] - 1) / list[5] + 1;
    bool upright = r->tile->buffer == PTO_L0A;
    EACH_ELEMENT(r, i, j)
    {
        int64_t m = r->instr->row + (upright ? i : j), k = r->instr->col + (upright ? j : i);
        int64_t channel = k / (block * list[2] * list[3]) * block + k % block;
        int64_t y = m / out_width * list[4] + k / (block * list[3]) % list[2] * list[6] - list[8];
        int64_t x = m % out_width * list[5] + k / block % list[3] * list[7] - list[9];
        bool inside = y >= 0 && y < height && x >= 0 && x < width;
        want_bits(r, 0, i, j,
                  channel >= r->tile[1].valid_cols ? 0
                  : inside                         ? bits(r, 1, y * width + x, channel)
                                                   : scalar_bits(r));
    }
}

static uint64_t pad_bits(const reference *r)
{
    pto_dtype dtype = dtype_of(r, 0);
    double values[] = {[PTO_PAD_ZERO] = 0, [PTO_PAD_MAX] = INFINITY, [PTO_PAD_MIN] = -INFINITY};
    return r->tile->pad
               ? pto_encode(dtype, values[r->tile->pad], PTO_ROUND_RINT, !pto_dtype_is_float(dtype))
               : scalar_bits(r);
}

static void load(const reference *r)
{
    const pto_tile *d = r->tile;
    bool pads = d->layout > PTO_DN || (d->buffer == PTO_UB && d->pad),
         down = pto_is_column_major(d->layout);
    int block = pads ? 32 / size_of(r, 0) : 1;
    EACH(i, j, pto_round_up(r->rows, down ? block : 1), pto_round_up(r->cols, down ? 1 : block))
    want_bits(r, 0, i, j,
              is_valid(r, 0, i, j) ? bits(r, G, i, j)
              : d->layout > PTO_DN ? 0
                                   : pad_bits(r));
}

/* An element on its way from a tile to an operand that may have another dtype. */
static uint64_t moved(const reference *r, int to, int from, int i, int j)
{
    pto_dtype dtype = dtype_of(r, to);
    if (r->tile[from].buffer != PTO_L0C && size_of(r, to) == size_of(r, from))
        return bits(r, from, i, j);
    long double value = r->instr->relu ? relu(get(r, from, i, j)) : get(r, from, i, j);
    if (r->instr->tile_count > from + 1)
        value *= pto_decode(PTO_FP32, bits(r, from + 1, 0, j));
    else if (r->instr->scalar.real != 0)
        value *= r->instr->scalar.real;
    return pto_encode(dtype, value, PTO_ROUND_RINT, !pto_dtype_is_float(dtype));
}

static uint64_t stored(const reference *r, uint64_t old, uint64_t new)
{
    pto_dtype dtype = dtype_of(r, G);
    long double a = decoded(dtype, old), b = decoded(dtype, new);
    long double results[] = {
        [PTO_ATOMIC_ADD] = a + b, [PTO_ATOMIC_MAX] = fmaxl(a, b), [PTO_ATOMIC_MIN] = fminl(a, b)};
    return pto_updates_memory(r->instr) ? encoded(dtype, results[r->instr->atomic]) : new;
}

static void indexed_rows(const reference *r)
{
    EACH_ELEMENT(r, i, j)
    {
        int64_t row = (int64_t)get(r, 1, 0, i);
        if (r->instr->op == PTO_MGATHER) {
            want_bits(r, 0, i, j, bits(r, G, row, j));
            continue;
        }
        uint64_t element = pto_updates_memory(r->instr) ? bits(r, G, row, j) : 0;
        for (int writer = 0; writer < r->rows; writer++)
            element =
                r->instr->list[writer] == row ? stored(r, element, bits(r, 0, writer, j)) : element;
        want_bits(r, G, row, j, element);
    }
}

static void zip(const reference *r)
{
    EACH(i, at, r->rows, 2 * r->cols)
    {
        if (r->instr->op == PTO_TINTERLEAVE)
            want_bits(r, at / r->cols, i, at % r->cols, bits(r, 2 + at % 2, i, at / 2));
        else
            want_bits(r, at % 2, i, at / 2, bits(r, 2 + at / r->cols, i, at % r->cols));
    }
}

typedef struct {
    long double score;
    uint64_t bits;
} record;

/* The records of row i of every source, in order. */
static int read_records(const reference *r, int i, record *records)
{
    int count = 0, width = 8 / size_of(r, 0);
    for (; r->instr->op == PTO_TSORT32 && count < r->cols; count++)
        records[count] =
            (record){get(r, 1, i, count),
                     bits(r, 1, i, count) | bits(r, 2, i % r->tile[2].valid_rows, count) << 32};
    for (int list = 1; r->instr->op != PTO_TSORT32 && list < r->instr->tile_count; list++) {
        for (int j = 0; j < r->tile[list].valid_cols; j += width, count++) {
            records[count] = (record){get(r, list, i, j)};
            for (int part = 0; part < width; part++)
                records[count].bits |= bits(r, list, i, j + part) << 64 / width * part;
        }
    }
    return count;
}

static void sort(const reference *r)
{
    static record records[2048];
    int width = 8 / size_of(r, 0);
    for (int i = 0; i < r->rows; i++) {
        int count = read_records(r, i, records);
        int run = r->instr->op == PTO_TSORT32    ? 32
                  : r->instr->op == PTO_TMRGSORT ? count
                                                 : 4 * r->instr->col;
        for (int next = 0; next < count; next++) {
            record moving = records[next];
            int at = next;
            for (; at % run && !isnan(records[at - 1].score) &&
                   !(records[at - 1].score >= moving.score);
                 at--)
                records[at] = records[at - 1];
            records[at] = moving;
        }
        for (int j = 0; j < PTO_MIN(count * width, r->tile->valid_cols); j++)
            want_bits(r, 0, i, j,
                      records[j / width].bits >> 64 / width * (j % width) &
                          UINT64_MAX >> (64 - 64 / width));
    }
}

/* Instructions that make each element of d, over the lead operand, by one expression. */
static bool by_expression(const reference *r, int i, int j)
{
    const pto_instr *in = r->instr;
    int left_cols = r->tile[1].valid_cols;
    /* clang-format off */
    switch (in->op) {
    case PTO_TADDC ... PTO_TDEQUANT: want_clamped(r, i, j, fused_value(r, i, j)); break;
    case PTO_TCVT:       want_bits(r, 0, i, j, pto_convert(dtype_of(r, 0), dtype_of(r, 1), bits(r, 1, i, j), in->round, in->saturate)); break;
    case PTO_TEXPANDS:   want_bits(r, 0, i, j, scalar_bits(r)); break;
    case PTO_TROWEXPAND: want_bits(r, 0, i, j, bits(r, 1, i, 0)); break;
    case PTO_TCOLEXPAND: want_bits(r, 0, i, j, bits(r, 1, 0, j)); break;
    case PTO_TCI:        want(r, 0, 0, j, scalar(r) + (in->reversed ? -j : j)); break;
    case PTO_TTRI:       want(r, 0, i, j, in->mode == PTO_TRI_LOWER ? j - i <= in->col : j - i >= in->col); break;
    case PTO_TGATHER:    want_bits(r, 0, i, j, bits(r, 1, 0, (int64_t)bits(r, 2, i, j))); break;
    case PTO_TTRANS:     want_bits(r, 0, j, i, bits(r, 1, i, j)); break;
    case PTO_TCONCAT:    want_bits(r, 0, i, j, j < left_cols ? bits(r, 1, i, j) : bits(r, 2, i, j - left_cols)); break;
    case PTO_TEXTRACT:   want_bits(r, 0, i, j, moved(r, 0, 1, in->row + i, in->col + j)); break;
    case PTO_TINSERT:    want_bits(r, 0, in->row + i, in->col + j, moved(r, 0, 1, i, j)); break;
    case PTO_TSTORE:     want_bits(r, G, i, j, stored(r, in->atomic ? bits(r, G, i, j) : 0, moved(r, G, 0, i, j))); break;
    case PTO_TMOV:       if (is_valid(r, 1, i, j)) want_bits(r, 0, i, j, moved(r, 0, 1, i, j)); break;
    case PTO_TPAIRREDUCESUM: if (j % 2 == 0) want(r, 0, i, j / 2, get(r, 1, i, j) + (j + 1 < r->cols ? get(r, 1, i, j + 1) : 0)); break;
    default:             return false;
    }
    /* clang-format on */
    return true;
}

static void fill_pad(const reference *r)
{
    EACH(i, j, r->rows, r->tile->cols)
    want_bits(r, 0, i, j, is_valid(r, 1, i, j) ? bits(r, 1, i, j) : pad_bits(r));
}

static void one_element(const reference *r)
{
    int operand = r->instr->window ? G : 0;
    if (r->instr->list_count)
        CHECK_EQ(bits(r, operand, r->instr->row, r->instr->col), r->instr->list[0]);
    else
        want_bits(r, operand, r->instr->row, r->instr->col, scalar_bits(r));
}

/* Samples hold only indices that pass. */
static void check_index(const reference *r)
{
    EACH_ELEMENT(r, i, j)
    CHECK(bits(r, 0, i, j) < (uint64_t)r->instr->col);
}

static void (*const whole_references[PTO_OP_COUNT])(const reference *) = {
    [PTO_TPARTADD... PTO_TPARTARGMIN] = partial,
    [PTO_TROWSUM... PTO_TCOLMIN] = along_lines,
    [PTO_TROWARGMAX... PTO_TCOLCUMPROD] = along_lines,
    [PTO_TCMP... PTO_TCMPS] = compare,
    [PTO_TSEL... PTO_TSELS] = select_by_mask,
    [PTO_TGATHERB] = gather_blocks,
    [PTO_TGATHER_PATTERN] = gather_pattern,
    [PTO_TSCATTER... PTO_TSCATTER_INTO] = scatter,
    [PTO_CHECK_INDEX] = check_index,
    [PTO_THISTOGRAM] = histogram,
    [PTO_TRANDOM] = random_words,
    [PTO_TMATMUL... PTO_TGEMV_BIAS] = multiply,
    [PTO_TIMG2COL] = patches,
    [PTO_TLOAD... PTO_TPREFETCH] = load,
    [PTO_MGATHER... PTO_MSCATTER] = indexed_rows,
    [PTO_LOAD_SCALAR... PTO_TSETVAL] = one_element,
    [PTO_TFILLPAD] = fill_pad,
    [PTO_TINTERLEAVE... PTO_TDEINTERLEAVE] = zip,
    [PTO_TSORT32... PTO_TMRGSORT_RUNS] = sort,
};

bool reference_takes_any_bits(pto_op op)
{
    const char *name = pto_ops[op].name;
    bool picks =
        whole_references[op] == along_lines && (strstr(name, "MAX") || strstr(name, "MIN"));
    return is_elementwise(op) || picks || op == PTO_TCVT || whole_references[op] == sort ||
           whole_references[op] == compare;
}

void reference_check(const isa_sample *sample, const sample_memory *after, sample_memory *touched)
{
    const pto_instr *instr = &sample->instr;
    const pto_tile *lead = &instr->tile[pto_form_of(instr)->lead];
    reference r = {sample, instr, instr->tile, after, touched, lead->valid_rows, lead->valid_cols};
    if (is_elementwise(instr->op))
        elementwise(&r);
    else if (whole_references[instr->op])
        whole_references[instr->op](&r);
    else
        EACH_ELEMENT(&r, i, j)
    CHECK_THAT(by_expression(&r, i, j), "%s has no reference", pto_ops[instr->op].name);
}
