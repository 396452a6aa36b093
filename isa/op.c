#include "isa/op.h"

#include "isa/simd.h"

#include <string.h>
#include <strings.h>

/* Each row's form and value function is declared here, so a missing one fails the link. */
#define PTO_OP(name, form, dtypes, alias, run, ...) \
    extern const pto_form pto_form_##form;          \
    pto_status pto_run_##run(const pto_exec *exec);
#include "isa/ops.def"
#undef PTO_OP

#define pto_run_none NULL
#define PTO_DTYPES_0 0
#define PTO_DTYPES_BYTES PTO_DTYPES_WHOLE_BYTES
#define PTO_DTYPES_COMPARED (PTO_DTYPES_FLOAT | PTO_BIT(PTO_INT32))
#define PTO_DTYPES_COUNTED (PTO_DTYPES_LANE & PTO_DTYPES_INTEGER)
#define PTO_DTYPES_NUMBERS (PTO_DTYPES_LANE | PTO_DTYPES_BITWISE)
#define PTO_DTYPES_FP32 PTO_BIT(PTO_FP32)
#define PTO_DTYPES_INT32 PTO_BIT(PTO_INT32)
#define PTO_DTYPES_POSITION (PTO_BIT(PTO_INT32) | PTO_BIT(PTO_INT64))
#define PTO_DTYPES_SIGNED (PTO_BIT(PTO_INT16) | PTO_BIT(PTO_INT32))
#define PTO_DTYPES_WORD (PTO_BIT(PTO_INT32) | PTO_BIT(PTO_UINT32))
#define FN(name) PTO_FN_##name
#define STEP(vop, count) {PTO_VOP_##vop, count}
#define NO_STEPS STEP(NONE, 0)

const pto_op_info pto_ops[PTO_OP_COUNT] = {
#define PTO_OP(name, form, dtypes, alias, run, variant, summary, ...)                  \
    {#name,   &pto_form_##form, PTO_DTYPES_##dtypes, PTO_ALIAS_##alias, pto_run_##run, \
     variant, summary,          {__VA_ARGS__}},
#include "isa/ops.def"
#undef PTO_OP
};

static const char *const switch_names[] = {"0", "1", NULL};
static const char *const round_names[] = {"none", "rint",  "round", "floor",
                                          "ceil", "trunc", "odd",   NULL};
static const char *const atomic_names[] = {"none", "add", "max", "min", "replace", NULL};
static const char *const unit_flag_names[] = {"off", "partial", "final", NULL};

#define FIELD(member, choices) {#member, offsetof(pto_instr, member), choices}

const pto_field_info pto_fields[PTO_FIELD_COUNT] = {
    [PTO_FIELD_PIPE] = FIELD(pipe, pto_pipe_names),
    [PTO_FIELD_FROM] = FIELD(from, pto_pipe_names),
    [PTO_FIELD_TO] = FIELD(to, pto_pipe_names),
    [PTO_FIELD_ID] = FIELD(id, NULL),
    [PTO_FIELD_MODE] = FIELD(mode, NULL),
    [PTO_FIELD_ROUND] = FIELD(round, round_names),
    [PTO_FIELD_SATURATE] = FIELD(saturate, switch_names),
    [PTO_FIELD_ATOMIC] = FIELD(atomic, atomic_names),
    [PTO_FIELD_RELU] = FIELD(relu, switch_names),
    [PTO_FIELD_UNIT_FLAG] = FIELD(unit_flag, unit_flag_names),
    [PTO_FIELD_L2_BYPASS] = FIELD(l2_bypass, switch_names),
    [PTO_FIELD_REVERSED] = FIELD(reversed, switch_names),
    [PTO_FIELD_ROW] = FIELD(row, NULL),
    [PTO_FIELD_COL] = FIELD(col, NULL),
    [PTO_FIELD_SCALAR] = FIELD(scalar, NULL),
    [PTO_FIELD_SCALE] = {"scale", offsetof(pto_instr, scalar), NULL},
    [PTO_FIELD_LIST] = FIELD(list, NULL),
};

pto_dtype pto_instr_dtype(const pto_instr *instr)
{
    int lead = pto_form_of(instr)->lead;
    if (lead < instr->tile_count)
        return instr->tile[lead].dtype;
    return instr->window ? instr->window->dtype : PTO_INT64;
}

pto_status pto_op_parse(const char *name, pto_op *op, pto_error *error)
{
    for (*op = 0; *op < PTO_OP_COUNT; ++*op)
        if (strcasecmp(name, pto_ops[*op].name) == 0)
            return PTO_OK;
    return pto_fail(error, PTO_BAD_INPUT,
                    "unknown instruction '%s'; `ptosim list isa` shows them all", name);
}

void pto_instr_keep(pto_instr *instr, pto_operands *storage)
{
    for (int i = 0; i < instr->tile_count; i++)
        storage->tile[i] = instr->tile[i];
    instr->tile = storage->tile;
    if (instr->window) {
        storage->window = *instr->window;
        instr->window = &storage->window;
    }
    if (instr->span)
        instr->span = memmove(storage->span, instr->span, instr->tile_count * sizeof(pto_span));
    if (instr->box) {
        storage->box = *instr->box;
        instr->box = &storage->box;
    }
}

pto_box pto_indexed_box(const pto_instr *instr, uint32_t index)
{
    const pto_window *table = instr->window;
    int64_t offset =
        table->offset_bytes + pto_dtype_bytes(table->dtype, instr->list[index] * table->stride[0]);
    int64_t bytes = pto_dtype_bytes(table->dtype, table->size[1]);
    return (pto_box){
        .offset_bytes = offset, .end_bytes = offset + bytes, .run_bytes = bytes, .runs = 1};
}
