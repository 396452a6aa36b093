/* Lays a fused kernel's axes over two-dimensional tiles, and picks its instructions. */
#include "kernels/lowering/vector.h"

#include <string.h>

/* Rows are chosen for short strides once a tile can have this many elements. */
enum { AMPLE_TILE_ELEMENTS = 4096 };

/* The forms of a binary instruction whose second operand is a scalar, one value for each row, or
 * one for each column. 0, which is TADD, means that there is none. */
typedef struct {
    pto_op op;
    bool commutes;
    pto_op with_scalar, per_row, per_col;
} variants;

static const variants variant_table[] = {
    {PTO_TADD, true, PTO_TADDS, PTO_TROWEXPANDADD, PTO_TCOLEXPANDADD},
    {PTO_TSUB, false, PTO_TSUBS, PTO_TROWEXPANDSUB, PTO_TCOLEXPANDSUB},
    {PTO_TMUL, true, PTO_TMULS, PTO_TROWEXPANDMUL, PTO_TCOLEXPANDMUL},
    {PTO_TDIV, false, PTO_TDIVS, PTO_TROWEXPANDDIV, PTO_TCOLEXPANDDIV},
    {PTO_TMAX, true, PTO_TMAXS, PTO_TROWEXPANDMAX, PTO_TCOLEXPANDMAX},
    {PTO_TMIN, true, PTO_TMINS, PTO_TROWEXPANDMIN, PTO_TCOLEXPANDMIN},
    {PTO_TAND, true, PTO_TANDS},
    {PTO_TOR, true, PTO_TORS},
    {PTO_TXOR, true, PTO_TXORS},
    {PTO_TSHL, false, PTO_TSHLS},
    {PTO_TSHR, false, PTO_TSHRS},
    {PTO_TPOW, false, PTO_TPOWS},
    {PTO_TFMOD, false, PTO_TFMODS},
    {PTO_TREM, false, PTO_TREMS},
    {PTO_TFLOORDIV, false, PTO_TFLOORDIVS},
    {PTO_TPRELU, false, PTO_TLRELU},
};
_Static_assert(PTO_TADD == 0, "0 stands for no variant");

static bool can_merge(const pto_vector_kernel *k, int outer, int inner)
{
    if (outer == inner || outer == k->fold_axis || inner == k->fold_axis || k->extent[outer] == 1 ||
        k->extent[inner] == 1)
        return false;
    for (const pto_vector_step *step = k->step; step < k->step + k->step_count; step++)
        if (pto_step_has_strides(step) &&
            step->stride[outer] != step->stride[inner] * k->extent[inner])
            return false;
    return true;
}

static void clear_axis(pto_vector_kernel *k, int axis)
{
    k->extent[axis] = k->tile[axis] = 1;
    for (int i = 0; i < k->step_count; i++)
        k->step[i].stride[axis] = 0;
}

static void merge_axes(pto_vector_kernel *k)
{
    for (int inner = PTO_MAX_RANK; inner >= 0; inner--) {
        for (int outer = PTO_MAX_RANK; outer >= 0 && k->extent[inner] > 1; outer--) {
            if (can_merge(k, outer, inner)) {
                k->extent[inner] *= k->extent[outer];
                k->tile[inner] *= k->tile[outer];
                clear_axis(k, outer);
            }
        }
    }
}

static int64_t longest_stride(const pto_vector_kernel *k, int axis)
{
    int64_t longest = 0;
    for (int i = 0; i < k->step_count; i++)
        longest = PTO_MAX(longest, k->step[i].stride[axis]);
    return longest;
}

static void move_axis(pto_vector_kernel *k, int from, int to)
{
    if (from < 0)
        return;
    k->extent[to] = k->extent[from];
    k->tile[to] = k->tile[from];
    for (int i = 0; i < k->step_count; i++)
        k->step[i].stride[to] = k->step[i].stride[from];
    clear_axis(k, from);
    if (k->fold_axis == from)
        k->fold_axis = to;
}

/* Columns must be contiguous in every transfer; without such an axis a tile has one column. */
static int choose_cols(const pto_vector_kernel *k)
{
    int best = -1;
    for (int axis = 0; axis < PTO_AXIS_ROWS; axis++)
        if (k->extent[axis] > (best < 0 ? 1 : k->extent[best]) && longest_stride(k, axis) <= 1)
            best = axis;
    return best;
}

static int choose_rows(const pto_vector_kernel *k)
{
    if (k->fold_axis >= 0 && k->fold_axis != PTO_AXIS_COLS)
        return k->fold_axis;
    int best = -1;
    int64_t most = 0;
    for (int axis = 0; axis < PTO_AXIS_ROWS; axis++) {
        int64_t elements = PTO_MIN(k->extent[axis] * k->extent[PTO_AXIS_COLS], AMPLE_TILE_ELEMENTS);
        if (k->extent[axis] > 1 &&
            (elements > most ||
             (elements == most && longest_stride(k, axis) < longest_stride(k, best)))) {
            best = axis;
            most = elements;
        }
    }
    return best;
}

/* Afterwards `tile` is 0 throughout, or has the user's wish for rows and columns. */
static void arrange_axes(pto_vector_kernel *k)
{
    bool wished = false;
    for (int axis = 0; axis < PTO_AXES; axis++) {
        wished |= k->tile[axis] > 0;
        k->tile[axis] = k->tile[axis] ? PTO_MIN(k->tile[axis], k->extent[axis]) : k->extent[axis];
    }
    merge_axes(k);
    move_axis(k, choose_cols(k), PTO_AXIS_COLS);
    move_axis(k, choose_rows(k), PTO_AXIS_ROWS);
    int stretched = k->fold_axis == PTO_AXIS_ROWS ? PTO_AXIS_COLS : PTO_AXIS_ROWS;
    for (int axis = 0; axis < PTO_AXIS_ROWS; axis++) {
        k->tile[stretched] = PTO_MIN(k->tile[stretched] * k->tile[axis], k->extent[stretched]);
        k->tile[axis] = 1;
    }
    if (!wished)
        memset(k->tile, 0, sizeof k->tile);
}

typedef struct {
    const pto_vector_kernel *fused;
    pto_vector_kernel *kernel;
    /* For each fused step, how its value is spread, and the steps that have it in each spread. */
    struct {
        pto_spread own;
        int16_t step[PTO_SPREAD_COUNT];
    } value[PTO_MAX_VECTOR_STEPS / 4];
} selection;

static uint8_t axes_of(pto_spread spread)
{
    return (uint8_t)((spread == PTO_SPREAD_TALL ? PTO_SPREAD_PER_ROW : spread) << PTO_AXIS_ROWS);
}

/* Appends a step with up to three inputs; a negative one is left out. */
static int append(selection *s, pto_vector_step step, pto_spread spread, int a, int b, int c)
{
    const int inputs[] = {a, b, c};
    step.spread = (uint8_t)spread;
    step.input_count = 0;
    if (step.kind != PTO_STEP_CONSTANT)
        step.varies |= axes_of(spread);
    for (int i = 0; i < 3 && inputs[i] >= 0; i++) {
        step.input[step.input_count++] = (uint16_t)inputs[i];
        step.varies |= s->kernel->step[inputs[i]].varies;
    }
    s->kernel->step[s->kernel->step_count] = step;
    return s->kernel->step_count++;
}

static pto_vector_step instruction(const pto_vector_step *like, pto_op op)
{
    return (pto_vector_step){PTO_STEP_MAP, like->dtype, .op = op, .origin = like->origin};
}

/* A fused step's value, broadcast as far as `spread`. */
static int spread_to(selection *s, int fused, pto_spread spread)
{
    int16_t *made = &s->value[fused].step[spread];
    if (*made >= 0)
        return *made;
    const pto_vector_step *source = &s->fused->step[fused];
    pto_spread own = s->value[fused].own;
    if (source->kind == PTO_STEP_CONSTANT) {
        pto_vector_step fill = *source;
        fill.op = PTO_TEXPANDS;
        return *made = (int16_t)append(s, fill, spread, -1, -1, -1);
    }
    pto_spread from = spread >= PTO_SPREAD_FULL && own == PTO_SPREAD_ONE ? PTO_SPREAD_PER_ROW : own;
    pto_op op = from == PTO_SPREAD_PER_COL ? PTO_TCOLEXPAND : PTO_TROWEXPAND;
    return *made = (int16_t)append(s, instruction(source, op), spread, spread_to(s, fused, from),
                                   -1, -1);
}

static bool is_constant(const selection *s, int fused)
{
    return s->fused->step[fused].kind == PTO_STEP_CONSTANT;
}

static int select_binary(selection *s, pto_vector_step step, pto_spread spread)
{
    variants forms = {step.op};
    for (size_t i = 0; i < PTO_COUNT_OF(variant_table); i++)
        if (variant_table[i].op == step.op)
            forms = variant_table[i];
    int a = step.input[0], b = step.input[1];
    /* The chip divides only tiles, so a constant dividend is filled once and kept. */
    if (forms.with_scalar && ((is_constant(s, a) && step.op != PTO_TDIV) || is_constant(s, b))) {
        bool is_first = !is_constant(s, b);
        step.op = forms.with_scalar;
        step.reversed = is_first && !forms.commutes;
        step.scalar = s->fused->step[is_first ? a : b].scalar;
        return append(s, step, spread, spread_to(s, is_first ? b : a, spread), -1, -1);
    }
    if (forms.commutes && s->value[a].own < s->value[b].own) {
        a = b;
        b = step.input[0];
    }
    pto_spread second = s->value[b].own;
    if (!forms.per_row || second == spread) {
        second = spread;
    } else {
        step.op = second == PTO_SPREAD_PER_COL ? forms.per_col : forms.per_row;
        if (second == PTO_SPREAD_ONE && spread == PTO_SPREAD_FULL)
            second = PTO_SPREAD_PER_ROW;
    }
    int first_input = spread_to(s, a, spread);
    return append(s, step, spread, first_input, spread_to(s, b, second), -1);
}

/* Gives a step the value as its immediate if it is a constant, and otherwise returns its step. */
static int last_operand(selection *s, pto_vector_step *step, int fused, pto_spread spread,
                        pto_op with_scalar)
{
    if (!is_constant(s, fused))
        return spread_to(s, fused, spread);
    step->op = with_scalar;
    step->scalar = s->fused->step[fused].scalar;
    return -1;
}

static int select_choice(selection *s, const pto_vector_step *step, pto_spread spread)
{
    static const uint8_t modes[PTO_SYM_OP_COUNT] = {
        [PTO_SYM_EQ] = PTO_CMP_EQ, [PTO_SYM_NE] = PTO_CMP_NE, [PTO_SYM_LT] = PTO_CMP_LT,
        [PTO_SYM_LE] = PTO_CMP_LE, [PTO_SYM_GT] = PTO_CMP_GT, [PTO_SYM_GE] = PTO_CMP_GE};
    pto_vector_step compare = instruction(step, PTO_TCMP), select = instruction(step, PTO_TSEL);
    compare.dtype = PTO_UINT8;
    compare.mode = modes[step->op];
    int a = spread_to(s, step->input[0], spread);
    int b = last_operand(s, &compare, step->input[1], spread, PTO_TCMPS);
    int mask = append(s, compare, spread, a, b, -1);
    int x = spread_to(s, step->input[2], spread);
    int y = last_operand(s, &select, step->input[3], spread, PTO_TSELS);
    return append(s, select, spread, mask, x, y);
}

static int select_transfer(selection *s, pto_vector_step step, pto_spread spread)
{
    bool is_tall = spread == PTO_SPREAD_PER_ROW && step.stride[PTO_AXIS_ROWS] != 1;
    if (step.kind != PTO_STEP_STORE) {
        int load = append(s, step, is_tall ? PTO_SPREAD_TALL : spread, -1, -1, -1);
        return is_tall ? append(s, instruction(&step, PTO_TTRANS), spread, load, -1, -1) : load;
    }
    spread = is_tall ? PTO_SPREAD_TALL : spread;
    return append(s, step, spread, spread_to(s, step.input[0], spread), -1, -1);
}

static int select_fold(selection *s, pto_vector_step step, pto_spread *spread)
{
    pto_vector_kernel *k = s->kernel;
    bool along_rows = k->fold_axis == PTO_AXIS_COLS;
    int other = along_rows ? PTO_AXIS_ROWS : PTO_AXIS_COLS;
    *spread = k->extent[other] == 1 ? PTO_SPREAD_ONE
              : along_rows          ? PTO_SPREAD_PER_ROW
                                    : PTO_SPREAD_PER_COL;
    int input =
        spread_to(s, step.input[0],
                  along_rows && k->extent[other] == 1 ? PTO_SPREAD_PER_COL : PTO_SPREAD_FULL);
    int fold = append(s, step, *spread, input, -1, -1);
    k->step[fold].varies = (uint8_t)~PTO_BIT(k->fold_axis);
    return fold;
}

/* Transfers move whole bytes, so 4-bit elements must come in pairs; only a tensor's last may be
 * single. */
static void check_pairs(pto_lowering *l, const pto_vector_kernel *k, const pto_vector_step *step)
{
    int64_t odd = step->offset | (k->extent[PTO_AXIS_ROWS] > 1 && !step->stride[PTO_AXIS_COLS]);
    for (int axis = 0; axis < PTO_AXIS_COLS; axis++)
        odd |= step->stride[axis];
    if (step->kind == PTO_STEP_STORE && step->tensor < l->r->parameters.count &&
        step->offset + k->extent[PTO_AXIS_COLS] <
            pto_tensor_elements(&l->program->tensors.items[step->tensor]))
        odd |= k->extent[PTO_AXIS_COLS];
    if (odd & 1)
        pto_lower_fail(l, PTO_KIND_ALIGNMENT,
                       "rows of %s must begin and end on whole bytes, at even positions",
                       pto_dtype_name(step->dtype));
}

void pto_vector_select(pto_lowering *l, pto_vector_kernel *fused, pto_vector_kernel *kernel)
{
    arrange_axes(fused);
    *kernel = *fused;
    kernel->step_count = 0;
    selection s;
    s.fused = fused;
    s.kernel = kernel;
    for (int i = 0; i < fused->step_count; i++) {
        pto_vector_step step = fused->step[i];
        for (int axis = 0; axis < PTO_AXES; axis++)
            step.varies |= (uint8_t)((step.stride[axis] != 0) << axis);
        pto_spread spread = step.varies >> PTO_AXIS_ROWS;
        for (int j = 0; j < step.input_count; j++)
            spread |= s.value[step.input[j]].own;
        if (step.kind <= PTO_STEP_STORE && pto_dtype_bits(step.dtype) == 4)
            check_pairs(l, kernel, &step);
        int made = -1;
        if (pto_step_has_strides(&step))
            made = select_transfer(&s, step, spread);
        else if (step.kind == PTO_STEP_FOLD)
            made = select_fold(&s, step, &spread);
        else if (step.kind == PTO_STEP_CHOOSE)
            made = select_choice(&s, &step, spread);
        else if (step.input_count == 2)
            made = select_binary(&s, step, spread);
        else if (step.kind == PTO_STEP_MAP)
            made = append(&s, step, spread, spread_to(&s, step.input[0], spread), -1, -1);
        memset(s.value[i].step, -1, sizeof s.value[i].step);
        s.value[i].own = spread;
        s.value[i].step[spread] = (int16_t)made;
    }
}
