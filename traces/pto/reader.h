/* What the parts of the .pto reader share. Like the lexer's, these calls do not return if they
 * fail, so all that they allocate hangs from the reader or its module. */
#ifndef PTO_TRACES_PTO_READER_H
#define PTO_TRACES_PTO_READER_H

#include "traces/pto/lexer.h"
#include "traces/pto/module.h"

/* One `key = value` of a dictionary. An enumeration, a string and a symbol all give a word. */
typedef struct {
    pto_word key, word;
    bool is_number; /* true and false are 1 and 0, and a key alone is 1 */
    pto_number number;
} pto_attribute;

/* A value, a type alias or an attribute alias, while it is visible. */
typedef struct {
    pto_word name;
    uint32_t first, count; /* values, or the position in the list of aliases */
    uint32_t shadowed;     /* the next in its bucket, counted from 1 */
} pto_binding;

/* A use of a function, which may be defined later. */
typedef struct {
    uint32_t statement;
    pto_word function, buffer_name;
} pto_reference;

/* Values as the text lists them. */
typedef struct {
    uint32_t value;
    const char *at;
} pto_use;

typedef struct {
    pto_lexer lexer;
    pto_ir_module *module;
    PTO_ARRAY(pto_binding) bindings;
    uint32_t *buckets, bucket_mask;
    PTO_ARRAY(pto_ir_type) type_aliases;
    PTO_ARRAY(pto_attribute) attribute_aliases;
    PTO_ARRAY(pto_reference) references;
    /* The statement being read. */
    pto_word op;
    pto_ir_statement *statement; /* stale once a region has been read */
    PTO_ARRAY(pto_use) uses;     /* its operands so far */
    PTO_ARRAY(pto_attribute) attributes;
    PTO_ARRAY(pto_binding) pending; /* names for its results, above those of enclosing statements */
    /* Where it stands. */
    pto_ir_function *function;
    uint8_t section; /* a mask of pto_core_kind, or 0 */
    int depth;
} pto_reader;

#define PTO_READ_FAIL(reader, at, ...) pto_lex_fail(&(reader)->lexer, at, __VA_ARGS__)
#define PTO_READ_PUSH(reader, array, ...) \
    pto_lex_require_memory(&(reader)->lexer, PTO_PUSH(array, __VA_ARGS__))

/* Loops over a list, which may be empty, from its opening bracket to its closing one. */
#define PTO_READ_EACH(reader, open, close)                                                     \
    for (bool more =                                                                           \
             (pto_lex_expect(&(reader)->lexer, open), !pto_lex_take(&(reader)->lexer, close)); \
         more; more = pto_lex_take(&(reader)->lexer, ',') ||                                   \
                      (pto_lex_expect(&(reader)->lexer, close), false))

/* What an operand must be. The first five are pto_ir_kind's. */
typedef enum {
    PTO_WANT_NUMBER,
    PTO_WANT_POINTER,
    PTO_WANT_VIEW,
    PTO_WANT_PARTITION,
    PTO_WANT_TILE,
    PTO_WANT_INTEGER,
    PTO_WANT_REAL,
    PTO_WANT_BIT,
    PTO_WANT_ANY
} pto_want;

/* read_types.c */
/* `expected` allows a type of that kind without its prefix. */
pto_ir_type pto_read_type(pto_reader *reader, pto_want expected);
void pto_read_require(pto_reader *reader, const char *at, const pto_ir_type *type, pto_want want);
extern const char *const pto_ir_locations[]; /* by pto_buffer */

static inline pto_ir_type pto_ir_scalar_type(pto_dtype dtype)
{
    return (pto_ir_type){.kind = PTO_IR_SCALAR, .dtype = dtype};
}

/* read_attributes.c */
pto_attribute pto_read_attribute_value(pto_reader *reader);
/* Adds the entries of a dictionary, if one comes next, to the reader's. */
void pto_read_dictionary(pto_reader *reader);
/* Removes an entry and returns true, if there is one. */
bool pto_read_take(pto_reader *reader, const char *key, pto_attribute *attribute);
pto_attribute pto_read_needed(pto_reader *reader, const char *key);
int64_t pto_read_in_range(pto_reader *reader, pto_attribute attribute, int64_t low, int64_t high);
int64_t pto_read_optional(pto_reader *reader, const char *key, int64_t low, int64_t high,
                          int64_t fallback);
/* Refuses the entries that are left, unless they are known to change nothing. */
void pto_read_finish_attributes(pto_reader *reader);
void pto_read_skip_location(pto_reader *reader);

/* read_values.c */
const pto_binding *pto_read_find(const pto_reader *reader, pto_word name);
void pto_read_bind(pto_reader *reader, pto_word name, uint32_t first, uint32_t count);
/* Hides all but the first `count` bindings. */
void pto_read_unbind(pto_reader *reader, size_t count);
uint32_t pto_read_new_value(pto_reader *reader, const pto_ir_type *type);
/* A new value that is the statement's next result. */
uint32_t pto_read_result(pto_reader *reader, pto_ir_type type);
/* Reads a value as the statement's next operand. */
uint32_t pto_read_operand(pto_reader *reader, pto_want want);
/* Reads `%a, %b`, which may be empty, and returns how many. */
uint32_t pto_read_operands(pto_reader *reader, pto_want want);
/* Reads one type for each operand from number `first` on, and checks them. */
void pto_read_operand_types(pto_reader *reader, size_t first);
void pto_read_check_operand(pto_reader *reader, size_t index, const pto_ir_type *written);
/* Reads `: TYPE` for one operand. */
pto_ir_type pto_read_annotation(pto_reader *reader, size_t index);
/* Stores the operands in the statement, which is then complete apart from its regions. */
void pto_read_commit(pto_reader *reader);
/* Records that two values may share bytes. */
void pto_read_relate(pto_reader *reader, uint32_t a, uint32_t b);
uint32_t pto_read_family(pto_reader *reader, uint32_t value);
/* Records that the statement runs on one kind of core. */
void pto_read_needs_core(pto_reader *reader, pto_core_kind core);
void pto_read_set_pattern(pto_reader *reader, pto_instr pattern);

static inline const pto_ir_type *pto_read_type_of(const pto_reader *reader, size_t operand)
{
    return pto_ir_type_of(reader->module, reader->uses.items[operand].value);
}

/* One kind of statement. `read` starts after the name, and returns false if nothing is to run. */
typedef struct {
    const char *name;
    bool (*read)(pto_reader *reader);
    uint8_t code, variant;
} pto_syntax;

/* Each list ends with an empty row. */
extern const pto_syntax pto_control_syntax[], pto_view_syntax[], pto_sync_syntax[],
    pto_fifo_syntax[];
/* These read all that is not in a list, and set the statement's code. */
bool pto_read_arith(pto_reader *reader);
bool pto_read_tile_op(pto_reader *reader);

/* read_control.c: from `{` to `}`. `owner` is the statement that takes what it yields, or -1. */
void pto_read_region(pto_reader *reader, int64_t owner);
/* Fails if a quoted operation comes next. */
void pto_read_refuse_generic(pto_reader *reader);

/* link.c: resolves references, and finds what each function needs. */
void pto_read_link(pto_reader *reader);

#endif
