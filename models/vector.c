/* The vector unit. A tile instruction becomes passes of machine instructions, each of some repeats;
 * a pass that needs the one before it waits for the pipe to drain. */
#include "models/cost.h"

/* Shifts, masks and selects: the passes that converting an encoding in software takes. */
enum { SOFTWARE_CONVERSION_PASSES = 8, SPREAD_ELEMENTS = 8 };

typedef struct {
    const pto_chip *chip;
    int bits;               /* of the widest operand */
    int lane_shift;         /* log2 of the lanes in a repeat */
    double conflict_cycles; /* the least that a repeat takes, given the operands' banks */
    pto_ticks busy, conflicts;
    pto_cost cost;
} expansion;

typedef struct {
    uint64_t repeats, instructions;
} pass_size;

static uint64_t repeats_for(const expansion *e, int64_t elements)
{
    return (uint64_t)((elements + (INT64_C(1) << e->lane_shift) - 1) >> e->lane_shift);
}

static uint64_t instructions_for(const expansion *e, uint64_t repeats)
{
    uint64_t most = (uint64_t)e->chip->vector.max_repeats;
    return repeats <= most ? 1 : (repeats + most - 1) / most;
}

/* Rows with gaps take an instruction per row, or one per column of repeats, whichever is fewer. */
static pass_size size_of_rows(const expansion *e, int64_t rows, int64_t cols, bool dense)
{
    if (dense || rows == 1) {
        uint64_t repeats = repeats_for(e, rows * cols);
        return (pass_size){repeats, instructions_for(e, repeats)};
    }
    uint64_t across = repeats_for(e, cols), down = (uint64_t)rows;
    return (pass_size){down * across, PTO_MIN(down * instructions_for(e, across),
                                              across * instructions_for(e, down))};
}

static void add_passes(expansion *e, pto_step step, pass_size size)
{
    if (step.count == 0 || size.repeats == 0)
        return;
    const pto_vop_timing *timing = &e->chip->vector.op[step.vop];
    double ideal = e->bits > 16 ? timing->repeat32_cycles : timing->repeat16_cycles;
    pto_ticks issue = pto_whole_ticks(size.instructions * (uint64_t)timing->issue_cycles);
    /* A mask that ends inside a block is merged with the block's old bits. */
    if (step.vop == PTO_VOP_COMPARE && (size.repeats << e->lane_shift) % (8 * PTO_BLOCK_BYTES))
        issue += pto_whole_ticks((uint64_t)e->chip->vector.partial_mask_cycles);
    pto_ticks least =
        pto_whole_ticks(size.instructions * (uint64_t)e->chip->vector.min_instruction_cycles);
    pto_ticks clear = PTO_MAX(size.repeats * pto_to_ticks(ideal) + issue, least);
    pto_ticks actual = PTO_MAX(size.repeats * pto_to_ticks(e->conflict_cycles) + issue, clear);
    /* Only the first pass is known to touch the instruction's own operands. */
    e->conflict_cycles = 0;
    e->conflicts += actual - clear;
    e->busy += actual + (step.count - 1U) * clear +
               pto_whole_ticks(e->cost.latency_cycles +
                               (step.count - 1U) * (uint64_t)timing->latency_cycles);
    e->cost.latency_cycles = (uint64_t)timing->latency_cycles;
    e->cost.issues += step.count * size.instructions;
}

static void add_recipe(expansion *e, const pto_step *recipe, int first, pass_size size)
{
    for (int i = first; i < PTO_MAX_RECIPE_STEPS && recipe[i].count; i++)
        add_passes(e, recipe[i], size);
}

/* Combines `parts` equal parts into one by halving, each part being rows x cols. */
static void add_tree(expansion *e, pto_step step, uint64_t parts, uint64_t part_repeats)
{
    for (; parts > 1; parts -= parts / 2) {
        uint64_t repeats = parts / 2 * part_repeats;
        add_passes(e, step, (pass_size){repeats, instructions_for(e, repeats)});
    }
}

/* Whether two runs of one repeat each, starting at these addresses, meet in a bank group. */
static bool share_groups(const pto_chip *chip, uint32_t a, uint32_t b)
{
    uint32_t ring_bytes = (uint32_t)chip->vector.bank_groups * PTO_BLOCK_BYTES,
             apart = (a - b) & (ring_bytes - 1);
    return PTO_MIN(apart, ring_bytes - apart) < chip->vector.repeat_bytes;
}

static bool share_banks(const pto_chip *chip, uint32_t a, uint32_t b)
{
    uint32_t share_bytes =
        (uint32_t)(chip->buffer_kib[PTO_UB] * 1024) / (uint32_t)chip->vector.banks_per_group;
    return a / share_bytes == b / share_bytes;
}

/* Operands advance together, so their first repeats decide. A write trails its reads by one repeat.
 * Masks and columns are too narrow to matter. */
static double bank_conflict_cycles(const pto_chip *chip, const pto_instr *instr)
{
    const pto_form *form = pto_form_of(instr);
    const pto_tile *d = &instr->tile[0],
                   *first_source = form->operand[0].access == PTO_UPDATE ? d : NULL;
    double cycles = 0;
    for (int i = 1; i < instr->tile_count; i++) {
        const pto_tile *source = &instr->tile[i];
        if (form->operand[i].access != PTO_READ ||
            form->operand[i].cover == PTO_COVER_LEAD_COLUMN ||
            source->valid_cols < instr->tile[form->lead].valid_cols)
            continue;
        if (first_source && share_groups(chip, first_source->addr, source->addr))
            cycles = PTO_MAX(cycles, chip->vector.read_read_conflict_cycles);
        if (form->by_element && pto_dtype_bits(source->dtype) == pto_dtype_bits(d->dtype) &&
            share_groups(chip, d->addr - (uint32_t)chip->vector.repeat_bytes, source->addr) &&
            share_banks(chip, d->addr, source->addr))
            cycles = PTO_MAX(cycles, chip->vector.read_write_conflict_cycles);
        first_source = source;
    }
    return cycles;
}

static uint8_t conversion_passes(pto_dtype to, pto_dtype from)
{
#define T(dtype) PTO_BIT(PTO_##dtype)
    static const uint32_t native[PTO_DTYPE_COUNT] = {
        [PTO_FP32] = T(FP16) | T(BF16) | T(FP32) | T(INT16) | T(INT32) | T(INT64),
        [PTO_FP16] = T(FP32) | T(INT4) | T(INT8) | T(UINT8) | T(BOOL) | T(INT16) | T(INT32),
        [PTO_BF16] = T(FP32) | T(INT32),
        [PTO_INT4] = T(FP16),
        [PTO_INT8] = T(FP16),
        [PTO_UINT8] = T(FP16),
        [PTO_BOOL] = T(FP16),
        [PTO_INT16] = T(FP16) | T(FP32),
        [PTO_INT32] = T(INT16) | T(FP16) | T(FP32) | T(INT64),
        [PTO_INT64] = T(FP32) | T(INT32),
    };
#undef T
    if (native[from] & PTO_BIT(to))
        return 1;
    return native[from] && native[to] ? 2 : SOFTWARE_CONVERSION_PASSES;
}

pto_cost pto_vector_cost(const pto_chip *chip, const pto_instr *instr)
{
    const pto_op_info *info = &pto_ops[instr->op];
    const pto_form *form = info->form;
    const pto_tile *lead = &instr->tile[form->lead];
    int64_t rows = lead->valid_rows, cols = lead->valid_cols;
    if (rows == 0 || cols == 0)
        return (pto_cost){0};
    expansion e = {chip, 16, .conflict_cycles = bank_conflict_cycles(chip, instr),
                   .cost.work = (uint64_t)(rows * cols)};
    bool dense = true;
    for (int i = 0; i < instr->tile_count; i++) {
        if (form->operand[i].access == PTO_CLOBBER)
            continue;
        /* An operand with fewer elements, such as offsets of blocks, does not fill the lanes. */
        if (instr->tile[i].valid_cols >= cols)
            e.bits = PTO_MAX(e.bits, pto_dtype_bits(instr->tile[i].dtype));
        dense &= instr->span[i].count <= 1 && form->operand[i].cover != PTO_COVER_LEAD_ROW &&
                 form->operand[i].cover != PTO_COVER_LEAD_COLUMN;
    }
    e.lane_shift =
        __builtin_ctzll((uint64_t)chip->vector.repeat_bytes * 8) - __builtin_ctz((unsigned)e.bits);

    switch (form->cost_class) {
    case PTO_COST_CONVERT:
        add_passes(
            &e, (pto_step){PTO_VOP_CONVERT, conversion_passes(lead->dtype, instr->tile[1].dtype)},
            size_of_rows(&e, rows, cols, dense));
        break;
    case PTO_COST_ROW_REDUCE:
        e.conflict_cycles = chip->vector.read_read_conflict_cycles;
        add_tree(&e, info->recipe[0], repeats_for(&e, cols), (uint64_t)rows);
        add_recipe(&e, info->recipe, 1, size_of_rows(&e, rows, 1, false));
        break;
    case PTO_COST_COL_REDUCE:
        e.conflict_cycles = chip->vector.read_read_conflict_cycles;
        add_tree(&e, info->recipe[0], (uint64_t)PTO_MAX(rows, 2), repeats_for(&e, cols));
        add_recipe(&e, info->recipe, 1, size_of_rows(&e, 1, cols, true));
        break;
    case PTO_COST_SORT: {
        e.lane_shift = __builtin_ctzll((uint64_t)chip->vector.repeat_bytes / PTO_RECORD_BYTES);
        int64_t row_bytes = (int64_t)instr->span[0].run_bytes * instr->span[0].count / rows;
        add_recipe(&e, info->recipe, 0,
                   size_of_rows(&e, rows, row_bytes / PTO_RECORD_BYTES, false));
        break;
    }
    case PTO_COST_ROW_BROADCAST: {
        bool is_spread =
            instr->op != PTO_TROWEXPAND && instr->tile_count > 2 && pto_is_spread(&instr->tile[2]);
        uint64_t repeats = is_spread ? 0 : (uint64_t)pto_ceil_div(rows, SPREAD_ELEMENTS);
        double conflict_cycles = e.conflict_cycles;
        e.conflict_cycles = 0;
        add_passes(&e, (pto_step){PTO_VOP_SPREAD, 1},
                   (pass_size){repeats, instructions_for(&e, repeats)});
        e.conflict_cycles = conflict_cycles;
        if (instr->op != PTO_TROWEXPAND || !pto_is_spread(lead))
            add_recipe(&e, info->recipe, 0, size_of_rows(&e, rows, cols, false));
        break;
    }
    default:
        add_recipe(&e, info->recipe, 0, size_of_rows(&e, rows, cols, dense));
    }
    e.cost.busy_cycles = (e.busy + pto_to_ticks(0.5)) >> PTO_TICK_BITS;
    e.cost.conflict_cycles = e.conflicts >> PTO_TICK_BITS;
    return e.cost;
}
