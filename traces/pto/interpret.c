/* The scalar unit's part of a kernel: control flow, arithmetic and addresses in global memory. */
#include "traces/pto/lane.h"

#include <inttypes.h>
#include <string.h>

enum {
    LOOP_TRIP_SCALAR_OPS = 2, /* an addition and a branch */
    /* Longer scalar work goes out in pieces, so that a run can be watched and stopped. */
    MAX_SILENT_SCALAR_OPS = 1 << 12
};

static void run_region(pto_ir_lane *lane, uint32_t begin, uint32_t end);

void pto_ir_fault(pto_ir_lane *lane, const pto_ir_statement *statement, pto_kind kind,
                  const char *format, ...)
{
    pto_error *error = pto_emit_scratch(lane->emitter, sizeof *error);
    va_list args;
    va_start(args, format);
    pto_vfail(error, PTO_FAULT, format, args);
    va_end(args);
    error->kind = kind;
    pto_ir_locate(lane->module, statement, error);
    pto_emit_fail(lane->emitter, error);
}

static size_t value_bytes(const pto_ir_lane *lane, uint32_t value)
{
    return sizeof(uint64_t) * pto_ir_words(pto_ir_type_of(lane->module, value)->kind);
}

static void assign(pto_ir_lane *lane, uint32_t to, uint32_t from)
{
    memmove(pto_ir_slot(lane, to), pto_ir_slot(lane, from), value_bytes(lane, to));
}

static pto_scalar *scalar_result(const pto_ir_lane *lane, const pto_ir_statement *statement)
{
    return pto_ir_slot(lane, statement->result);
}

static void set_integer(pto_ir_lane *lane, uint32_t value, int64_t integer)
{
    pto_scalar *slot = pto_ir_slot(lane, value);
    slot->integer = pto_ir_wrap(pto_ir_type_of(lane->module, value)->dtype, (uint64_t)integer);
}

static void run_arith(pto_ir_lane *lane, const pto_ir_statement *statement)
{
    const pto_scalar *a = pto_ir_input(lane, statement, 0),
                     *b = pto_ir_input(lane, statement, statement->operand_count - 1U);
    if (!pto_ir_compute(statement->variant, statement->detail,
                        pto_ir_type_of(lane->module, statement->result)->dtype,
                        pto_ir_input_type(lane, statement, 0)->dtype, *a, *b,
                        scalar_result(lane, statement)) &&
        lane->emitter)
        pto_ir_fault(lane, statement, PTO_KIND_UNDEFINED, "%" PRId64 " is divided by zero",
                     a->integer);
}

/* All at once, since a value may be both yielded and replaced. */
static void run_yield(pto_ir_lane *lane, const pto_ir_statement *statement)
{
    uint8_t *held = (uint8_t *)(lane->frame + statement->detail);
    size_t bytes = 0;
    for (uint32_t i = 0; i < statement->operand_count; i++) {
        size_t size = value_bytes(lane, statement->result + i);
        memcpy(held + bytes, pto_ir_input(lane, statement, i), size);
        bytes += size;
    }
    memcpy(pto_ir_slot(lane, statement->result), held, bytes);
}

/* A survey cannot know which way such a statement goes, so it looks into each region once. */
static bool is_blind(const pto_ir_lane *lane, const pto_ir_statement *statement, uint32_t operands)
{
    for (uint32_t i = 0; lane->survey && i < operands; i++)
        if (lane->module->values.items[pto_ir_operand(lane->module, statement, i)].from_data)
            return true;
    return false;
}

static bool gives_up(const pto_ir_lane *lane)
{
    return lane->survey && lane->survey->steps_left < 0;
}

static void show_progress(pto_ir_lane *lane, const pto_ir_statement *statement)
{
    if (lane->scalar_ops > MAX_SILENT_SCALAR_OPS && lane->emitter)
        pto_ir_emit(lane, statement, (pto_instr){.op = PTO_NOP});
}

static void run_for(pto_ir_lane *lane, const pto_ir_statement *statement, uint32_t body)
{
    int64_t index = pto_ir_integer(lane, statement, 0), limit = pto_ir_integer(lane, statement, 1),
            step = pto_ir_integer(lane, statement, 2);
    for (uint32_t i = 1; i < statement->result_count; i++)
        assign(lane, statement->result + i, pto_ir_operand(lane->module, statement, 2 + i));
    if (step <= 0 && index < limit && lane->emitter)
        pto_ir_fault(lane, statement, PTO_KIND_SHAPE,
                     "scf.for has step %" PRId64 ", so it would never end", step);
    bool blind = is_blind(lane, statement, 3);
    while ((index < limit || blind) && !gives_up(lane)) {
        scalar_result(lane, statement)->integer = index;
        lane->scalar_ops += LOOP_TRIP_SCALAR_OPS;
        run_region(lane, body, statement->end);
        show_progress(lane, statement);
        if (blind || step <= 0 || __builtin_add_overflow(index, step, &index))
            break;
    }
}

static void run_if(pto_ir_lane *lane, const pto_ir_statement *statement, uint32_t body)
{
    bool taken = pto_ir_integer(lane, statement, 0), blind = is_blind(lane, statement, 1);
    if (taken || blind)
        run_region(lane, body, statement->else_at);
    if (!taken || blind)
        run_region(lane, statement->else_at, statement->end);
}

static bool has_relevant(const pto_ir_survey *survey, uint32_t begin, uint32_t end)
{
    return survey->relevant_before[end] > survey->relevant_before[begin];
}

static void run_function(pto_ir_lane *lane, const pto_ir_function *function)
{
    if (!pto_ir_runs(function, lane->core))
        return;
    uint32_t end = lane->survey ? function->begin : function->end;
    while (lane->survey && has_relevant(lane->survey, end, function->end))
        end = lane->module->statements.items[end].end;
    run_region(lane, function->begin, end);
}

static void run_call(pto_ir_lane *lane, const pto_ir_statement *statement)
{
    const pto_ir_module *module = lane->module;
    const pto_ir_function *callee = &module->functions.items[statement->detail];
    for (uint32_t i = 0; i < statement->operand_count; i++)
        assign(lane, module->arguments.items[callee->arguments + i].value,
               pto_ir_operand(module, statement, i));
    if (!gives_up(lane))
        run_function(lane, callee);
    show_progress(lane, statement);
}

/* Addresses wrap, as the chip's do; each access is then checked against its tensor. */
static void advance(pto_window *window, int64_t count, int64_t stride)
{
    uint64_t bytes =
        (uint64_t)count * (uint64_t)stride * (uint64_t)pto_dtype_bytes(window->dtype, 1);
    window->offset_bytes = (int64_t)((uint64_t)window->offset_bytes + bytes);
}

static void run_view(pto_ir_lane *lane, const pto_ir_statement *statement)
{
    pto_window *view = pto_ir_slot(lane, statement->result);
    *view = *(const pto_window *)pto_ir_input(lane, statement, 0);
    if (statement->code == PTO_IR_ADD_POINTER) {
        advance(view, pto_ir_integer(lane, statement, 1), 1);
        return;
    }
    view->rank = (uint8_t)(statement->operand_count / 2);
    for (uint32_t axis = 0; axis < view->rank; axis++) {
        int64_t first = pto_ir_integer(lane, statement, 1 + axis),
                second = pto_ir_integer(lane, statement, 1 + view->rank + axis);
        if (statement->code == PTO_IR_MAKE_VIEW) {
            view->size[axis] = first;
            view->stride[axis] = second;
        } else {
            advance(view, first, view->stride[axis]);
            view->size[axis] = second;
        }
    }
    if (lane->survey && statement->code == PTO_IR_MAKE_VIEW)
        lane->survey->note(lane->survey, view, true);
}

/* `count` elements from the pointer in an operand. */
static pto_window elements_at(const pto_ir_lane *lane, const pto_ir_statement *statement,
                              uint32_t pointer, int64_t count)
{
    const pto_window *base = pto_ir_input(lane, statement, pointer);
    return (pto_window){base->tensor, base->dtype, 1, base->offset_bytes, {count}, {1}};
}

__attribute__((noinline)) static void run_scalar_access(pto_ir_lane *lane,
                                                        const pto_ir_statement *statement)
{
    bool stores = statement->code == PTO_IR_STORE_SCALAR;
    pto_window element = elements_at(lane, statement, stores, 1);
    advance(&element, pto_ir_integer(lane, statement, stores + 1U), 1);
    pto_scalar found = {0};
    if (lane->survey)
        lane->survey->note(lane->survey, &element, false);
    else if (stores)
        pto_ir_emit(lane, statement,
                    (pto_instr){.op = PTO_STORE_SCALAR,
                                .window = &element,
                                .scalar = *(const pto_scalar *)pto_ir_input(lane, statement, 0)});
    else
        found = pto_ir_emit_read(lane, statement,
                                 (pto_instr){.op = PTO_LOAD_SCALAR, .window = &element});
    if (!stores)
        *scalar_result(lane, statement) = found;
}

__attribute__((noinline)) static void run_open_fifo(pto_ir_lane *lane,
                                                    const pto_ir_statement *statement)
{
    const pto_ir_fifo *fifo = &lane->module->fifos[statement->detail];
    int64_t bytes = (int64_t)fifo->slots * fifo->slot_bytes * __builtin_popcount(fifo->directions);
    for (uint32_t i = 0; i < statement->operand_count; i++) {
        const pto_ir_type *type = pto_ir_input_type(lane, statement, i);
        if (type->kind == PTO_IR_SCALAR) {
            lane->fifo[statement->detail].local_base = pto_ir_integer(lane, statement, i);
        } else if (lane->survey) {
            pto_window ring = elements_at(lane, statement, i,
                                          pto_ceil_div(bytes, pto_dtype_bytes(type->dtype, 1)));
            lane->survey->note(lane->survey, &ring, false);
        }
    }
}

static int64_t buffer_base(const pto_ir_lane *lane, const pto_ir_statement *statement, uint32_t at)
{
    const pto_ir_reservation *buffer = &lane->module->reservations.items[statement->detail];
    return buffer->is_auto && lane->placed ? lane->placed[at] : buffer->base;
}

static void run_statement(pto_ir_lane *lane, const pto_ir_statement *statement, uint32_t at)
{
    switch (statement->code) {
    case PTO_IR_ARITH:
        run_arith(lane, statement);
        break;
    case PTO_IR_SELECT:
        assign(lane, statement->result,
               pto_ir_operand(lane->module, statement, pto_ir_integer(lane, statement, 0) ? 1 : 2));
        break;
    case PTO_IR_BLOCK_QUERY:
        set_integer(lane, statement->result, lane->query[statement->variant]);
        break;
    case PTO_IR_FOR:
        run_for(lane, statement, at + 1);
        break;
    case PTO_IR_IF:
        run_if(lane, statement, at + 1);
        break;
    case PTO_IR_SECTION:
        if (statement->variant == lane->core)
            run_region(lane, at + 1, statement->end);
        break;
    case PTO_IR_YIELD:
        run_yield(lane, statement);
        break;
    case PTO_IR_CALL:
        run_call(lane, statement);
        break;
    case PTO_IR_ADD_POINTER:
    case PTO_IR_MAKE_VIEW:
    case PTO_IR_PARTITION_VIEW:
        run_view(lane, statement);
        break;
    case PTO_IR_LOAD_SCALAR:
    case PTO_IR_STORE_SCALAR:
        run_scalar_access(lane, statement);
        break;
    case PTO_IR_BUFFER_BASE:
        set_integer(lane, statement->result, buffer_base(lane, statement, at));
        break;
    case PTO_IR_OPEN_FIFO:
        run_open_fifo(lane, statement);
        break;
    default:
        if (lane->emitter)
            pto_ir_run_tile_statement(lane, statement);
    }
}

/* Whether a survey can step over a statement's regions. */
static bool is_irrelevant(const pto_ir_survey *survey, const pto_ir_statement *statement,
                          uint32_t at)
{
    return statement->end > at + 1 - (statement->code == PTO_IR_FOR) &&
           statement->result_count == (statement->code == PTO_IR_FOR) &&
           !has_relevant(survey, at, statement->end);
}

static void run_region(pto_ir_lane *lane, uint32_t begin, uint32_t end)
{
    if (lane->survey)
        lane->survey->steps_left -= 1 + end - begin;
    for (uint32_t at = begin; at < end;) {
        const pto_ir_statement *statement = &lane->module->statements.items[at];
        lane->scalar_ops += statement->scalar_ops;
        if (!lane->survey || !is_irrelevant(lane->survey, statement, at))
            run_statement(lane, statement, at);
        at = statement->end;
    }
}

pto_ir_lane pto_ir_lane_of(const pto_ir_kernel *kernel, int64_t block, int lane, uint64_t *frame)
{
    return (pto_ir_lane){.kernel = kernel,
                         .module = &kernel->module,
                         .core = pto_lane_core(kernel->kind, lane),
                         .query = {[PTO_IR_BLOCK_INDEX] = block,
                                   [PTO_IR_BLOCK_COUNT] = kernel->blocks,
                                   [PTO_IR_LANE_INDEX] = lane ? lane - 1 : 0,
                                   [PTO_IR_LANE_COUNT] = lane ? PTO_VECTORS_PER_CUBE : 1},
                         .frame = frame};
}

void pto_ir_run(pto_ir_lane *lane)
{
    const pto_ir_function *entry = lane->kernel->entry[lane->core];
    for (uint32_t i = 0; i < entry->argument_count; i++) {
        const pto_ir_argument *argument = &lane->module->arguments.items[entry->arguments + i];
        if (argument->query != PTO_IR_QUERY_COUNT)
            set_integer(lane, argument->value, lane->query[argument->query]);
    }
    run_function(lane, entry);
}
