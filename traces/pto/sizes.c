/* Tensors from pointers. The file gives no sizes, so every core's scalar work is run as far as its
 * last view, and each tensor is made just large enough for all views of it. */
#include "traces/pto/lane.h"

#include <stdlib.h>
#include <string.h>

/* Statements that a survey may run, beyond one pass for each core. */
enum { SURVEY_STEPS = 1 << 26 };

enum { IS_WRITTEN = 1, HAS_VIEW = 2, NEEDS_SIZE = 4 };

typedef struct {
    pto_window first_view; /* of rank 0 if there is none */
    int64_t viewed_elements, touched_elements;
} reach;

typedef struct {
    pto_ir_survey survey;
    pto_ir_kernel *kernel;
    uint8_t *traits; /* per family of values */
    reach *reaches;  /* per pointer */
} sizing;

/* One past the last element, or more than any tensor holds. */
static int64_t end_element(const pto_window *window)
{
    int64_t last = window->offset_bytes / pto_dtype_bytes(window->dtype, 1), step;
    for (int axis = 0; axis < window->rank; axis++)
        if (window->size[axis] <= 0)
            return 0;
    for (int axis = 0; axis < window->rank; axis++)
        if (__builtin_mul_overflow(window->size[axis] - 1, PTO_MAX(window->stride[axis], 0),
                                   &step) ||
            __builtin_add_overflow(last, step, &last))
            return PTO_MAX_TENSOR_BYTES + 1;
    return PTO_MIN(last, PTO_MAX_TENSOR_BYTES) + 1;
}

static void note(pto_ir_survey *survey, const pto_window *window, bool is_view)
{
    reach *found = &((sizing *)survey)->reaches[window->tensor];
    int64_t *elements = is_view ? &found->viewed_elements : &found->touched_elements,
            end = end_element(window);
    *elements = PTO_MAX(*elements, end);
    if (is_view && !found->first_view.rank)
        found->first_view = *window;
}

static uint8_t *traits_of(const sizing *state, uint32_t value)
{
    return &state->traits[pto_ir_family(&state->kernel->module, value)];
}

static uint8_t *operand_traits(const sizing *state, const pto_ir_statement *statement,
                               uint32_t operand)
{
    return traits_of(state, pto_ir_operand(&state->kernel->module, statement, operand));
}

static void find_traits(sizing *state)
{
    pto_ir_kernel *kernel = state->kernel;
    PTO_IR_EACH_REACHED(kernel, function, at)
    {
        const pto_ir_statement *statement = &kernel->module.statements.items[at];
        if (statement->code == PTO_IR_MAKE_VIEW) {
            *operand_traits(state, statement, 0) |= HAS_VIEW;
        } else if (statement->code == PTO_IR_STORE_SCALAR) {
            *operand_traits(state, statement, 1) |= IS_WRITTEN;
        } else if (statement->code == PTO_IR_TILE_OP) {
            const pto_instr *pattern = &kernel->module.patterns.items[statement->detail];
            if (pto_form_of(pattern)->window_access & PTO_WRITE)
                *operand_traits(state, statement, pattern->tile_count) |= IS_WRITTEN;
        }
    }
    for (size_t i = 0; i < kernel->pointers.count; i++) {
        pto_ir_pointer *pointer = &kernel->pointers.items[i];
        uint8_t *on_cube = traits_of(state, pointer->value[PTO_CUBE_CORE]),
                *on_vector = traits_of(state, pointer->value[PTO_VECTOR_CORE]);
        *on_cube = *on_vector = *on_cube | *on_vector | (pointer->shape_is_given ? 0 : NEEDS_SIZE);
        pointer->tensor.role = *on_cube & IS_WRITTEN ? PTO_INOUT : PTO_INPUT;
    }
}

static bool is_relevant(const sizing *state, const pto_ir_statement *statement)
{
    switch (statement->code) {
    case PTO_IR_MAKE_VIEW:
        return *operand_traits(state, statement, 0) & NEEDS_SIZE;
    case PTO_IR_LOAD_SCALAR:
    case PTO_IR_STORE_SCALAR:
        return (*operand_traits(state, statement, statement->code == PTO_IR_STORE_SCALAR) &
                (NEEDS_SIZE | HAS_VIEW)) == NEEDS_SIZE;
    default:
        return statement->code == PTO_IR_CALL || statement->code == PTO_IR_OPEN_FIFO;
    }
}

/* The sizes of a view without gaps, in the order in which they are stored; false for any other. */
static bool stored_shape(const pto_window *view, int64_t *shape)
{
    uint32_t placed = 0;
    int64_t stride = 1;
    for (int axis = view->rank - 1; axis >= 0; axis--) {
        shape[axis] = PTO_MAX(view->size[axis], 0);
        if (shape[axis] <= 1)
            continue;
        int next = 0;
        while (placed & PTO_BIT(next) || view->size[next] <= 1 || view->stride[next] != stride)
            if (++next == view->rank)
                return false;
        placed |= PTO_BIT(next);
        shape[axis] = view->size[next];
        if (__builtin_mul_overflow(stride, shape[axis], &stride))
            return false;
    }
    return true;
}

/* That of the first view, with more rows if others reach further. Failing that, it is flat. */
static void choose_shape(pto_tensor *tensor, const reach *found)
{
    int64_t elements = found->first_view.rank ? found->viewed_elements : found->touched_elements;
    tensor->rank = found->first_view.rank;
    if (tensor->rank && stored_shape(&found->first_view, tensor->shape)) {
        if (pto_tensor_elements(tensor) == elements)
            return;
        tensor->shape[0] = 1;
        int64_t row = pto_tensor_elements(tensor);
        tensor->shape[0] = row ? elements / row : 0;
        if (pto_tensor_elements(tensor) == elements)
            return;
    }
    tensor->rank = 1;
    memset(tensor->shape, 0, sizeof tensor->shape);
    tensor->shape[0] = elements;
}

static pto_status run_survey(sizing *state, uint32_t *relevant_before, uint64_t *frame,
                             pto_error *error)
{
    pto_ir_kernel *kernel = state->kernel;
    const pto_ir_module *module = &kernel->module;
    find_traits(state);
    for (size_t at = 0; at < module->statements.count; at++)
        relevant_before[at + 1] =
            relevant_before[at] + is_relevant(state, &module->statements.items[at]);
    memcpy(frame, kernel->frame, module->frame_words * sizeof *frame);
    int lanes = pto_task_lanes(kernel->kind);
    state->survey = (pto_ir_survey){
        relevant_before,
        SURVEY_STEPS + kernel->blocks * lanes * (int64_t)(module->statements.count + 1), note};
    for (int64_t core = 0; core < kernel->blocks * lanes && state->survey.steps_left >= 0; core++) {
        pto_ir_lane lane = pto_ir_lane_of(kernel, core / lanes, (int)(core % lanes), frame);
        lane.survey = &state->survey;
        pto_ir_run(&lane);
    }
    if (state->survey.steps_left < 0)
        return pto_fail(error, PTO_BAD_INPUT,
                        "%s: finding the sizes of its tensors takes more than %d steps; give each "
                        "pointer its shape, as in NAME=64x128",
                        module->file, SURVEY_STEPS);
    for (size_t i = 0; i < kernel->pointers.count; i++)
        if (!kernel->pointers.items[i].shape_is_given)
            choose_shape(&kernel->pointers.items[i].tensor, &state->reaches[i]);
    return PTO_OK;
}

pto_status pto_ir_infer_tensors(pto_ir_kernel *kernel, pto_error *error)
{
    const pto_ir_module *module = &kernel->module;
    sizing state = {.kernel = kernel,
                    .traits = calloc(module->values.count + 1, sizeof *state.traits),
                    .reaches = calloc(kernel->pointers.count + 1, sizeof *state.reaches)};
    uint32_t *relevant_before = calloc(module->statements.count + 1, sizeof *relevant_before);
    uint64_t *frame = calloc(module->frame_words + 1, sizeof *frame);
    pto_status status = state.traits && state.reaches && relevant_before && frame
                            ? run_survey(&state, relevant_before, frame, error)
                            : pto_out_of_memory(error);
    free(state.traits);
    free(state.reaches);
    free(relevant_before);
    free(frame);
    return status;
}
