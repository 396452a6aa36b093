/* Flags, barriers and fences. */
#include "traces/pto/reader.h"

static const char *const pipe_names[] = {"PIPE_S",    "PIPE_V",    "PIPE_M",
                                         "PIPE_MTE1", "PIPE_MTE2", "PIPE_MTE3",
                                         "PIPE_FIX",  "PIPE_ALL",  NULL};

static int read_choice(pto_reader *reader, const char *what, const char *const *choices)
{
    return pto_lex_choice(&reader->lexer, what, pto_read_attribute_value(reader).word, choices);
}

/* By its name, or by its work if the statement's variant is set. */
static uint8_t read_pipe(pto_reader *reader)
{
    static const char *const work_names[] = {"TLOAD",    "TSTORE_VEC", "TSTORE_ACC",     "TMOV_M2S",
                                             "TMOV_V2M", "TMOV_M2L",   "TMOV_M2B",       "TMATMUL",
                                             "TVEC",     "TMOV_M2V",   "TVECWAIT_EVENT", NULL};
    static const uint8_t work_pipes[] = {PTO_PIPE_MTE2, PTO_PIPE_MTE3, PTO_PIPE_FIX,  PTO_PIPE_FIX,
                                         PTO_PIPE_FIX,  PTO_PIPE_MTE1, PTO_PIPE_MTE1, PTO_PIPE_M,
                                         PTO_PIPE_V,    PTO_PIPE_V,    PTO_PIPE_V};
    return reader->statement->variant ? work_pipes[read_choice(reader, "kind of work", work_names)]
                                      : (uint8_t)read_choice(reader, "pipe", pipe_names);
}

/* The author has synchronised the cores that come here. */
static bool keep_written(pto_reader *reader, pto_instr pattern)
{
    reader->function->flagged |=
        reader->section ? reader->section : PTO_BIT(PTO_CUBE_CORE) | PTO_BIT(PTO_VECTOR_CORE);
    pto_read_set_pattern(reader, pattern);
    return true;
}

static bool read_flag(pto_reader *reader, pto_op op)
{
    static const char *const events[] = {"EVENT_ID0", "EVENT_ID1", "EVENT_ID2",
                                         "EVENT_ID3", "EVENT_ID4", "EVENT_ID5",
                                         "EVENT_ID6", "EVENT_ID7", NULL};
    pto_lexer *lexer = &reader->lexer;
    pto_instr flag = {.op = op};
    pto_lex_expect(lexer, '[');
    flag.from = read_pipe(reader);
    pto_lex_expect(lexer, ',');
    flag.to = read_pipe(reader);
    pto_lex_expect(lexer, ',');
    if (*lexer->at == '%')
        pto_read_operand(reader, PTO_WANT_INTEGER);
    else
        flag.id = (uint8_t)read_choice(reader, "event", events);
    pto_lex_expect(lexer, ']');
    return keep_written(reader, flag);
}

static bool read_set_flag(pto_reader *reader)
{
    return read_flag(reader, PTO_SET_FLAG);
}

static bool read_wait_flag(pto_reader *reader)
{
    return read_flag(reader, PTO_WAIT_FLAG);
}

static bool read_barrier(pto_reader *reader)
{
    bool bracketed = pto_lex_take(&reader->lexer, '[');
    pto_instr barrier = {.op = PTO_BARRIER, .pipe = read_pipe(reader)};
    if (bracketed)
        pto_lex_expect(&reader->lexer, ']');
    return keep_written(reader, barrier);
}

static pto_instr read_cross_flag(pto_reader *reader, pto_op op)
{
    pto_instr flag = {.op = op, .pipe = read_pipe(reader)};
    pto_lex_expect(&reader->lexer, ',');
    if (*reader->lexer.at == '%') {
        uint32_t operand = pto_read_operand(reader, PTO_WANT_INTEGER);
        const pto_ir_value *id = &reader->module->values.items[operand];
        flag.id = id->is_literal ? id->literal.integer & (PTO_MAX_CROSS_IDS - 1) : 0;
    } else {
        flag.id = (uint8_t)pto_lex_integer(&reader->lexer, "a flag's id", 0, PTO_MAX_CROSS_IDS - 1);
    }
    reader->module->cross_ids_used |= PTO_BIT(flag.id);
    pto_read_dictionary(reader);
    return flag;
}

static bool read_cross_set(pto_reader *reader)
{
    pto_instr flag = read_cross_flag(reader, PTO_CROSS_SET);
    flag.mode = (uint8_t)pto_read_optional(reader, "ffts_mode", 0, PTO_CROSS_PAIR, PTO_CROSS_PAIR);
    reader->module->joins_blocks |= flag.mode == PTO_CROSS_ALL;
    pto_read_set_pattern(reader, flag);
    return true;
}

static bool read_cross_wait(pto_reader *reader)
{
    pto_read_set_pattern(reader, read_cross_flag(reader, PTO_CROSS_WAIT));
    return true;
}

static bool read_set_ffts(pto_reader *reader)
{
    pto_read_operand(reader, PTO_WANT_POINTER);
    pto_read_annotation(reader, 0);
    return false;
}

/* A soft barrier polls its workspace instead of using flags, to the same effect. */
static bool read_sync_all(pto_reader *reader)
{
    static const char *const modes[] = {"hard", "soft", NULL};
    static const char *const cores[] = {"aic_only", "aiv_only", "mix", NULL};
    pto_lexer *lexer = &reader->lexer;
    pto_lex_expect(lexer, '(');
    if (pto_read_operands(reader, PTO_WANT_ANY)) {
        pto_lex_expect(lexer, ':');
        pto_read_operand_types(reader, 0);
    }
    pto_lex_expect(lexer, ')');
    pto_lex_expect_key(lexer, "mode");
    read_choice(reader, "mode", modes);
    pto_lex_expect(lexer, ',');
    pto_lex_expect_key(lexer, "core_type");
    reader->statement->variant = (uint8_t)(read_choice(reader, "core type", cores) + 1);
    reader->module->joins_blocks = true;
    reader->module->cross_ids_used |= PTO_IR_SYNC_ALL_IDS;
    return true;
}

/* Global memory is coherent here, so there is nothing to invalidate. */
static bool read_cache_invalidate(pto_reader *reader)
{
    if (pto_lex_take_word(&reader->lexer, "all")) {
        pto_read_attribute_value(reader);
    } else {
        pto_read_operand(reader, PTO_WANT_ANY);
        pto_lex_expect_word(&reader->lexer, "single_cache_line");
        pto_read_annotation(reader, 0);
    }
    return false;
}

static bool read_fence(pto_reader *reader)
{
    static const char *const scopes[] = {"gm", "local_memory", "all", NULL};
    read_choice(reader, "scope", scopes);
    pto_read_set_pattern(reader, (pto_instr){.op = PTO_BARRIER, .pipe = PTO_PIPE_ALL});
    return true;
}

const pto_syntax pto_sync_syntax[] = {{"pto.set_flag", read_set_flag, PTO_IR_SYNC},
                                      {"pto.wait_flag", read_wait_flag, PTO_IR_SYNC},
                                      {"pto.set_flag_dyn", read_set_flag, PTO_IR_SYNC},
                                      {"pto.wait_flag_dyn", read_wait_flag, PTO_IR_SYNC},
                                      {"pto.barrier", read_barrier, PTO_IR_SYNC},
                                      {"pto.record_event", read_set_flag, PTO_IR_SYNC, true},
                                      {"pto.wait_event", read_wait_flag, PTO_IR_SYNC, true},
                                      {"pto.barrier_sync", read_barrier, PTO_IR_SYNC, true},
                                      {"pto.sync.set", read_cross_set, PTO_IR_SYNC},
                                      {"pto.sync.wait", read_cross_wait, PTO_IR_SYNC},
                                      {"pto.set_ffts", read_set_ffts},
                                      {"pto.syncall", read_sync_all, PTO_IR_SYNC_ALL},
                                      {"pto.cmo.cacheinvalid", read_cache_invalidate},
                                      {"pto.fence.barrier_all", read_fence, PTO_IR_SYNC},
                                      {NULL}};
