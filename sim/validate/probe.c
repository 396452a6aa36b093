#include "sim/validate/probe.h"

#include "kernels/spmd.h"
#include "sim/engine/timing.h"
#include "sim/validate/machine_ops.h"
#include "traces/emitter.h"

#include <stdio.h>
#include <string.h>
#include <strings.h>

/* The loop runs TURNS times and then twice that, so that its start and end cancel. */
enum { TURNS = 32, MAX_STEPS = 8, MAX_COUNT = 1 << 20 };

typedef struct {
    pto_instr instr;
    pto_operands operands;
} probe_step;

typedef struct {
    pto_spmd spmd;
    probe_step step[MAX_STEPS];
    int steps, turns;
    bool drained, cold;
} probe_program;

/* The published tables leave out how their loops ran. These conditions are inferred from the shapes
 * of their curves; a row's own `drained=` and `l2=` come first. The first match counts. */
static const struct {
    const char *id_prefix, *chip, *op_prefix;
    bool drained, cold;
} conditions[] = {
    {"kpp-mov", "910b1", "GM_TO_UB", true, true},
    {"kpp-mov", NULL, "GM_", true},
    {"kpp-mov", NULL, "UB_TO_GM", true},
    {"kpp-mmad", "910b3", "", true},
    {"dev-bank", NULL, "", true},
    {"vt-op", NULL, "L1_", false},
    {"vt-op", NULL, "", true},
    {"", NULL, "", false},
};

static bool starts_with(const char *text, const char *prefix)
{
    return strncasecmp(text, prefix, strlen(prefix)) == 0;
}

/* Copies piece `index` of a text cut at any of `separators`. False if there is none. */
static bool piece(const char *text, const char *separators, int index,
                  char copy[static PTO_NAME_BYTES])
{
    for (; index > 0 && *text; index--) {
        text += strcspn(text, separators);
        text += strspn(text, separators);
    }
    snprintf(copy, PTO_NAME_BYTES, "%.*s", (int)strcspn(text, separators), text);
    return *text;
}

/* Value `index` of KEY=A+B or KEY=A/B in the row's detail. */
static bool detail(const pto_probe_row *row, const char *key, int index,
                   char value[static PTO_NAME_BYTES])
{
    char word[PTO_NAME_BYTES];
    for (int i = 0; piece(row->detail, " ", i, word); i++)
        if (starts_with(word, key) && word[strlen(key)] == '=')
            return piece(word + strlen(key) + 1, "+/", index, value);
    return false;
}

static pto_status read_count(const char *name, const char *text, int32_t *count, pto_error *error)
{
    int64_t value = *count;
    if (*text && (!pto_parse_int(text, &value) || value < 0 || value > MAX_COUNT))
        return pto_fail(error, PTO_BAD_INPUT, "%s must be a whole number up to %d, not '%s'", name,
                        MAX_COUNT, text);
    *count = (int32_t)value;
    return PTO_OK;
}

/* Leaves `count` alone if the detail does not give it. */
static pto_status detail_count(const pto_probe_row *row, const char *key, int index, int32_t *count,
                               pto_error *error)
{
    char value[PTO_NAME_BYTES];
    return detail(row, key, index, value) ? read_count(key, value, count, error) : PTO_OK;
}

static pto_status read_operands(const pto_probe_row *row, int step, pto_machine_operands *operands,
                                pto_error *error)
{
    char name[PTO_NAME_BYTES];
    *operands = (pto_machine_operands){PTO_FP16, .address = {0x20000, 0, 0x10000}};
    if (*row->dtype)
        PTO_TRY(pto_dtype_parse(row->dtype, &operands->dtype, error));
    operands->result_dtype = operands->dtype;
    for (int i = 0; detail(row, "types", i, name); i++)
        PTO_TRY(pto_dtype_parse(name, &operands->result_dtype, error));
    PTO_TRY(read_count("rows", row->rows, &operands->rows, error));
    PTO_TRY(read_count("cols", row->cols, &operands->cols, error));
    PTO_TRY(detail_count(row, "repeat", 0, &operands->repeats, error));
    PTO_TRY(detail_count(row, "k", 0, &operands->k, error));
    PTO_TRY(detail_count(row, "bytes", step, &operands->bytes, error));
    static const char *const address_keys[] = {"dst", "src0", "src1"};
    for (size_t i = 0; i < PTO_COUNT_OF(address_keys); i++)
        PTO_TRY(detail_count(row, address_keys[i], 0, &operands->address[i], error));
    return PTO_OK;
}

static pto_status read_conditions(const pto_probe_row *row, const pto_chip *chip,
                                  probe_program *probe, pto_error *error)
{
    char value[PTO_NAME_BYTES];
    if (detail(row, "src0_blk_stride", 0, value))
        return pto_fault(error, PTO_KIND_UNSUPPORTED, "tiles have no block stride");
    if (detail(row, "concurrent", 0, value))
        return pto_fault(error, PTO_KIND_UNSUPPORTED, "it was measured beside another transfer");
    size_t i = 0;
    while (!starts_with(row->id, conditions[i].id_prefix) ||
           !starts_with(row->op, conditions[i].op_prefix) ||
           (conditions[i].chip && strcmp(chip->name, conditions[i].chip) != 0))
        i++;
    int32_t drained = conditions[i].drained, cores = 1;
    int cold = conditions[i].cold || detail(row, "footprint_mib", 0, value);
    if (detail(row, "l2", 0, value))
        PTO_TRY(pto_parse_choice("l2", value, (const char *const[]){"hot", "cold", NULL}, &cold,
                                 error));
    PTO_TRY(detail_count(row, "drained", 0, &drained, error));
    PTO_TRY(detail_count(row, "cores", 0, &cores, error));
    if (cores < 1 || cores > chip->cube_cores)
        return pto_fail(error, PTO_BAD_INPUT, "cores must be from 1 to the chip's cube_cores");
    probe->drained = drained;
    probe->cold = cold;
    probe->spmd.cores = (uint32_t)cores;
    return PTO_OK;
}

/* Several instructions in one turn are written A+B, or as one with bytes=M+N. */
static pto_status read_steps(const pto_probe_row *row, const pto_chip *chip, probe_program *probe,
                             const char **family, pto_error *error)
{
    char op[PTO_NAME_BYTES] = "", next[PTO_NAME_BYTES];
    for (int i = 0; i == 0 || piece(row->op, "+", i, next) || detail(row, "bytes", i, next); i++) {
        if (i == MAX_STEPS)
            return pto_fail(error, PTO_BAD_INPUT, "a row has at most %d instructions", MAX_STEPS);
        if (piece(row->op, "+", i, next))
            memcpy(op, next, sizeof op);
        pto_machine_operands operands;
        PTO_TRY(read_operands(row, i, &operands, error));
        probe_step *step = &probe->step[probe->steps++];
        PTO_TRY(pto_express(op, &operands, chip, &step->instr, &step->operands, family, error));
    }
    probe->spmd.kind =
        probe->step[0].instr.tile[0].buffer == PTO_UB ? PTO_TASK_VECTOR : PTO_TASK_CUBE;
    return PTO_OK;
}

static void emit(const pto_program *program, const pto_task *task, int lane, pto_emitter *emitter)
{
    (void)lane;
    const probe_program *probe = (const probe_program *)program;
    pto_emit_set_sync(emitter, PTO_SYNC_AS_WRITTEN);
    for (int turn = 0; turn < probe->turns; turn++) {
        for (int i = 0; i < probe->steps; i++) {
            pto_instr instr = probe->step[i].instr;
            pto_window window = probe->step[i].operands.window;
            int64_t slot = (int64_t)task->number * 2 * TURNS + (probe->cold ? turn : 0);
            window.offset_bytes = (slot * MAX_STEPS + i) * MAX_COUNT;
            instr.window = instr.window ? &window : NULL;
            pto_emit(emitter, &instr);
            if (probe->drained && (i + 1 == probe->steps || !instr.window))
                PTO_EMIT(emitter, PTO_BARRIER,
                         .pipe = pto_form_of(&instr)->pipe == PTO_PIPE_V   ? PTO_PIPE_V
                                 : pto_form_of(&instr)->pipe == PTO_PIPE_M ? PTO_PIPE_M
                                                                           : PTO_PIPE_ALL);
        }
    }
}

/* The engine alone: a benchmark's loop overwrites its results, which the checker would report. */
static pto_status time_loop(const pto_program *program, const pto_chip *chip, uint64_t *cycles,
                            pto_error *error)
{
    pto_result result = {0};
    pto_timing *timing = NULL;
    pto_l2 *l2 = pto_l2_create(chip);
    pto_status status =
        l2 ? pto_timing_create(program, chip, NULL, l2, NULL, &result, &timing, error)
           : pto_out_of_memory(error);
    while (status == PTO_OK && pto_timing_next_cycle(timing) != PTO_NEVER)
        status = pto_timing_advance(timing, PTO_NEVER, UINT32_MAX, error);
    if (status == PTO_OK)
        status = pto_timing_finish(timing, error);
    *cycles = result.cycles;
    pto_timing_destroy(timing);
    pto_l2_destroy(l2);
    pto_result_free(&result);
    return status;
}

static void keep(pto_program *program)
{
    (void)program;
}

pto_status pto_probe(const pto_probe_row *row, const pto_chip *chip, double *cycles,
                     const char **family, pto_error *error)
{
    static const pto_program_ops ops = {pto_spmd_list_tasks, emit, .destroy = keep};
    probe_program probe = {.spmd.program.ops = &ops};
    pto_program *program = &probe.spmd.program;
    PTO_TRY(read_steps(row, chip, &probe, family, error));
    PTO_TRY(read_conditions(row, chip, &probe, error));
    pto_tensor slots = {
        "x", PTO_UINT8, PTO_INOUT, 3, {probe.spmd.cores, 2 * TURNS * MAX_STEPS, MAX_COUNT}};
    pto_status status = pto_program_add_tensor(program, slots, NULL, error);
    uint64_t total[2] = {0};
    for (int i = 0; i < 2 && status == PTO_OK; i++) {
        probe.turns = TURNS << i;
        status = time_loop(program, chip, &total[i], error);
    }
    pto_program_destroy(program);
    *cycles = (double)(total[1] - total[0]) / TURNS;
    return status;
}
