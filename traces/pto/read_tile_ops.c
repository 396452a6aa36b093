/* `pto.NAME ins(...) outs(...)`. The op table says what each operand is for, so an instruction that
 * is added there can be read without a change here. */
#include "traces/pto/reader.h"

#include <ctype.h>

enum { MAX_NAME_BYTES = 32, PHILOX_ROUNDS = 10, MAX_USES = PTO_IR_MAX_TILE_OPERANDS };

/* Names of PTO that the op table has under another. */
static const struct {
    const char *name;
    pto_op op;
} synonyms[] = {{"TSTORE_FP", PTO_TSTORE},          {"TMOV_FP", PTO_TMOV},
                {"TEXTRACT_FP", PTO_TEXTRACT},      {"TINSERT_FP", PTO_TINSERT},
                {"TFILLPAD_INPLACE", PTO_TFILLPAD}, {"TFILLPAD_EXPAND", PTO_TFILLPAD}};

static bool starts_with(pto_word word, const char *prefix)
{
    return word.length >= strlen(prefix) && memcmp(word.at, prefix, strlen(prefix)) == 0;
}

static _Noreturn void refuse_operation(pto_reader *reader)
{
    static const char *const a5_prefixes[] = {
        "pto.v",          "pto.get_buf",  "pto.rls_buf",  "pto.tget_scale_addr", "pto.tmatmul.mx",
        "pto.tmatmul_mx", "pto.tgemv.mx", "pto.tgemv_mx", "pto.tquant.mx",       "pto.tquant_mx"};
    pto_word op = reader->op;
    if (starts_with(op, "pto.comm."))
        PTO_READ_FAIL(reader, op.at, "%.*s works between chips, and only one chip is simulated",
                      PTO_WORD(op));
    for (size_t i = 0; i < PTO_COUNT_OF(a5_prefixes); i++)
        if (starts_with(op, a5_prefixes[i]))
            PTO_READ_FAIL(reader, op.at, "%.*s is an operation of the A5 chip, not of A2 or A3",
                          PTO_WORD(op));
    PTO_READ_FAIL(reader, op.at, "unknown operation %.*s", PTO_WORD(op));
}

static pto_op find_op(pto_reader *reader)
{
    pto_word op = reader->op;
    if (op.length >= MAX_NAME_BYTES || !(starts_with(op, "pto.t") || starts_with(op, "pto.m")))
        refuse_operation(reader);
    char name[MAX_NAME_BYTES] = "";
    for (size_t i = 0, skipped = strlen("pto."); skipped + i < op.length; i++)
        name[i] = (char)(op.at[skipped + i] == '.' ? '_' : toupper(op.at[skipped + i]));
    for (pto_op found = 0; found < PTO_OP_COUNT; found++)
        if (pto_ops[found].name[1] == name[1] && strcmp(pto_ops[found].name, name) == 0)
            return found;
    for (size_t i = 0; i < PTO_COUNT_OF(synonyms); i++)
        if (strcmp(synonyms[i].name, name) == 0)
            return synonyms[i].op;
    refuse_operation(reader);
}

static void read_operand_group(pto_reader *reader, const char *keyword)
{
    static const char *const axes[] = {"row", NULL};
    pto_lexer *lexer = &reader->lexer;
    size_t first = reader->uses.count;
    pto_lex_expect_word(lexer, keyword);
    pto_lex_expect(lexer, '(');
    pto_read_operands(reader, PTO_WANT_ANY);
    pto_read_dictionary(reader);
    if (reader->uses.count > first) {
        pto_lex_expect(lexer, ':');
        pto_read_operand_types(reader, first);
    }
    if (pto_lex_take(lexer, ','))
        pto_lex_choice(lexer, "axis", pto_lex_string(lexer), axes);
    pto_read_dictionary(reader);
    pto_lex_expect(lexer, ')');
    pto_read_dictionary(reader);
}

/* The choice that an attribute makes, or `fallback`. */
static uint8_t take_choice(pto_reader *reader, const char *key, const char *const *choices,
                           uint8_t fallback)
{
    pto_attribute attribute;
    return pto_read_take(reader, key, &attribute)
               ? (uint8_t)pto_lex_choice(&reader->lexer, key, attribute.word, choices)
               : fallback;
}

static void take_fields(pto_reader *reader, pto_instr *pattern)
{
    static const char *const rounds[] = {"NONE",  "RINT", "ROUND",     "FLOOR", "CEIL",
                                         "TRUNC", "ODD",  "CAST_RINT", NULL};
    static const char *const switches[] = {"OFF", "ON", NULL};
    static const char *const atomics[] = {"atomic_none", "atomic_add", "atomic_max", "atomic_min",
                                          NULL};
    static const char *const relus[] = {"no_relu", "normal_relu", NULL};
    static const char *const phases[] = {"unspecified", "partial", "final", NULL};
    static const char *const by_rows[] = {"row", NULL};
    const pto_form *form = pto_form_of(pattern);
    if (form->fields & PTO_HAS(ROUND)) {
        uint8_t round = take_choice(reader, "rmode", rounds, PTO_ROUND_RINT);
        pattern->round = round < PTO_ROUND_COUNT ? round : PTO_ROUND_RINT;
    }
    if (form->fields & PTO_HAS(SATURATE))
        pattern->saturate = take_choice(reader, "satmode", switches, 0);
    if (form->fields & PTO_HAS(ATOMIC))
        pattern->atomic = take_choice(reader, "atomicType", atomics, 0);
    if (form->fields & PTO_HAS(RELU))
        pattern->relu = take_choice(reader, "reluPreMode", relus, 0);
    if (form->fields & PTO_HAS(UNIT_FLAG))
        pattern->unit_flag =
            take_choice(reader, form->pipe == PTO_PIPE_M ? "accPhase" : "stPhase", phases, 0);
    if (form->asks)
        take_choice(reader, "coalesce", by_rows, 0);
    if (pattern->op == PTO_TCI)
        pattern->reversed = (uint8_t)pto_read_optional(reader, "descending", 0, 1, 0);
    else if (pattern->op == PTO_TCMP || pattern->op == PTO_TCMPS)
        pattern->mode = take_choice(reader, "cmpMode", form->modes, PTO_CMP_EQ);
    else if (pattern->op == PTO_TTRI)
        pattern->mode = (uint8_t)pto_read_optional(reader, "upperOrLower", 0, 1, PTO_TRI_LOWER);
    else if (pattern->op == PTO_THISTOGRAM)
        pattern->mode = (uint8_t)pto_read_optional(reader, "byte", 0, 3, 0);
    else if (pattern->op == PTO_TRANDOM)
        pto_read_optional(reader, "rounds", PHILOX_ROUNDS, PHILOX_ROUNDS, 0);
    else if (pattern->op == PTO_TMRGSORT)
        pto_read_optional(reader, "exhausted", 0, 0, 0);
    else if (pattern->op == PTO_TGATHER_PATTERN)
        pattern->mode =
            (uint8_t)pto_lex_choice(&reader->lexer, "maskPattern",
                                    pto_read_needed(reader, "maskPattern").word, form->modes);
}

/* The operands as written. Each is moved to the reader's list when its role is found. */
typedef struct {
    pto_reader *reader;
    pto_use use[MAX_USES];
    size_t ins, count;
    uint32_t taken;
} written_operands;

typedef enum { FROM_INS, FROM_OUTS } operand_group;

static bool take_operand(written_operands *written, operand_group group, pto_ir_kind kind)
{
    pto_reader *reader = written->reader;
    size_t end = group == FROM_INS ? written->ins : written->count;
    for (size_t i = group == FROM_INS ? 0 : written->ins; i < end; i++) {
        if (!(written->taken & PTO_BIT(i)) &&
            pto_ir_type_of(reader->module, written->use[i].value)->kind == kind) {
            written->taken |= PTO_BIT(i);
            reader->uses.items[reader->uses.count++] = written->use[i];
            return true;
        }
    }
    return false;
}

static void need_operand(written_operands *written, operand_group group, pto_ir_kind kind,
                         const char *what)
{
    pto_reader *reader = written->reader;
    if (!take_operand(written, group, kind))
        PTO_READ_FAIL(reader, reader->op.at, "type mismatch: %.*s lacks %s%s in its %s",
                      PTO_WORD(reader->op), kind == PTO_IR_TILE ? "tile " : "", what,
                      group == FROM_INS ? "ins" : "outs");
}

static void take_tiles(written_operands *written, pto_instr *pattern)
{
    const pto_form *form = pto_form_of(pattern);
    for (; pattern->tile_count < form->max_tiles; pattern->tile_count++) {
        const pto_operand *operand = &form->operand[pattern->tile_count];
        operand_group group =
            operand->access == PTO_READ || operand->access == PTO_CLOBBER ? FROM_INS : FROM_OUTS;
        if (take_operand(written, group, PTO_IR_TILE) ||
            (operand->access == PTO_CLOBBER && take_operand(written, FROM_OUTS, PTO_IR_TILE)))
            continue;
        if (pattern->tile_count < form->min_tiles)
            need_operand(written, group, PTO_IR_TILE, operand->name);
        return;
    }
}

static void require_last(pto_reader *reader, pto_want want)
{
    size_t last = reader->uses.count - 1;
    pto_read_require(reader, reader->uses.items[last].at, pto_read_type_of(reader, last), want);
}

static void take_scalars(written_operands *written, pto_instr *pattern)
{
    pto_reader *reader = written->reader;
    const pto_form *form = pto_form_of(pattern);
    for (pto_field field = PTO_FIELD_ROW; field <= PTO_FIELD_COL; field++) {
        if (form->fields & PTO_BIT(field)) {
            need_operand(written, FROM_INS, PTO_IR_SCALAR, "an offset");
            require_last(reader, PTO_WANT_INTEGER);
        }
    }
    if (form->fields & PTO_HAS(SCALE))
        take_operand(written, FROM_INS, PTO_IR_SCALAR);
    if (form->fields & PTO_HAS(SCALAR) && pattern->op != PTO_TFILLPAD) {
        need_operand(written, FROM_INS, PTO_IR_SCALAR, "a scalar");
        bool real = pto_dtype_is_float(pto_read_type_of(reader, form->lead)->dtype);
        require_last(reader, real ? PTO_WANT_REAL : PTO_WANT_INTEGER);
    }
    for (; form->fields & PTO_HAS(LIST) && !form->asks &&
           take_operand(written, FROM_INS, PTO_IR_SCALAR);
         pattern->list_count++)
        require_last(reader, PTO_WANT_INTEGER);
    if (form->fields & PTO_HAS(REVERSED) && pattern->op != PTO_TCI)
        pattern->reversed =
            pto_ir_type_of(reader->module, written->use[0].value)->kind == PTO_IR_SCALAR;
}

/* A merge of lists ends with the counts that it took from each, which no operation can read. Its
 * scratch tile comes after the lists, or else after the result. */
static void drop_merge_extras(written_operands *written)
{
    size_t outs = written->count - written->ins;
    if (outs < 2 || !written->ins ||
        pto_ir_type_of(written->reader->module, written->use[written->count - 1].value)->kind !=
            PTO_IR_SCALAR)
        return;
    written->taken =
        PTO_BIT(written->count - 1) | PTO_BIT(outs == 2 ? written->ins - 1 : written->count - 2);
}

/* Puts the operands in order: tiles, window, offsets, scalar, list, and a matmul's earlier sum. */
static void assign_roles(pto_reader *reader, size_t ins, pto_instr *pattern)
{
    const pto_form *form = pto_form_of(pattern);
    written_operands written = {reader, .ins = ins, .count = PTO_MIN(reader->uses.count, MAX_USES)};
    if (reader->uses.count == 0 || reader->uses.count > MAX_USES)
        PTO_READ_FAIL(reader, reader->op.at, "type mismatch: %.*s cannot take %zu operands",
                      PTO_WORD(reader->op), reader->uses.count);
    memcpy(written.use, reader->uses.items, written.count * sizeof *written.use);
    reader->uses.count = 0;
    bool names_sum =
        form->cost_class == PTO_COST_MATMUL && form->operand[0].access == PTO_UPDATE && ins == 3;
    written.taken = names_sum;
    if (pattern->op == PTO_TMRGSORT)
        drop_merge_extras(&written);
    take_tiles(&written, pattern);
    if (form->window_access)
        need_operand(&written, form->window_access == PTO_READ ? FROM_INS : FROM_OUTS,
                     PTO_IR_PARTITION, "a partition view");
    take_scalars(&written, pattern);
    if (names_sum) {
        reader->uses.items[reader->uses.count++] = written.use[0];
        require_last(reader, PTO_WANT_TILE);
    }
    for (size_t i = 0; i < written.count; i++)
        if (!(written.taken & PTO_BIT(i)))
            PTO_READ_FAIL(
                reader, written.use[i].at, "type mismatch: %.*s has no use for this %s",
                PTO_WORD(reader->op),
                pto_ir_print_type(pto_ir_type_of(reader->module, written.use[i].value)).text);
}

static void check_types(pto_reader *reader, const pto_instr *pattern)
{
    const pto_form *form = pto_form_of(pattern);
    pto_dtype lead = pto_read_type_of(reader, form->lead)->dtype;
    for (int i = 0; i < pattern->tile_count; i++) {
        const pto_operand *operand = &form->operand[i];
        const pto_ir_type *type = pto_read_type_of(reader, (size_t)i);
        const char *at = reader->uses.items[i].at;
        uint32_t dtypes = operand->dtypes   ? operand->dtypes
                          : i == form->lead ? pto_ops[pattern->op].dtypes
                                            : PTO_BIT(lead);
        if (!(operand->buffers & PTO_BIT(type->tile.buffer)))
            PTO_READ_FAIL(reader, at, "type mismatch: operand %s of %.*s cannot be a %s tile",
                          operand->name, PTO_WORD(reader->op), pto_ir_locations[type->tile.buffer]);
        if (!(dtypes & PTO_BIT(type->dtype))) {
            char list[256];
            pto_dtype_list(dtypes, list, sizeof list);
            PTO_READ_FAIL(reader, at, "type mismatch: operand %s of %.*s is %s, but must be %s",
                          operand->name, PTO_WORD(reader->op), pto_dtype_name(type->dtype), list);
        }
        pto_read_needs_core(reader, pto_buffer_core(type->tile.buffer));
    }
    const pto_ir_type *tile = pto_read_type_of(reader, 0);
    if (!form->window_access || tile->tile.buffer == PTO_L0C)
        return;
    pto_dtype global = pto_read_type_of(reader, pattern->tile_count)->dtype;
    if (pto_dtype_bits(global) != pto_dtype_bits(tile->dtype))
        PTO_READ_FAIL(reader, reader->op.at, "type mismatch: %.*s cannot convert between %s and %s",
                      PTO_WORD(reader->op), pto_dtype_name(global), pto_dtype_name(tile->dtype));
}

bool pto_read_tile_op(pto_reader *reader)
{
    pto_instr pattern = {.op = find_op(reader)};
    read_operand_group(reader, "ins");
    size_t ins = reader->uses.count;
    read_operand_group(reader, "outs");
    if (pattern.op == PTO_TGATHER && ins == 1)
        pattern.op = PTO_TGATHER_PATTERN;
    if (pattern.op == PTO_TMRGSORT && ins == 2 &&
        pto_read_type_of(reader, 1)->kind == PTO_IR_SCALAR)
        pattern.op = PTO_TMRGSORT_RUNS;
    take_fields(reader, &pattern);
    assign_roles(reader, ins, &pattern);
    check_types(reader, &pattern);
    reader->statement->code = PTO_IR_TILE_OP;
    pto_read_set_pattern(reader, pattern);
    return true;
}
