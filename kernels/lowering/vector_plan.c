/* Cuts a vector kernel into tasks and tiles, and places its tiles in UB. */
#include "kernels/lowering/vector.h"

#include <math.h>
#include <string.h>

enum {
    TASK_ELEMENTS = 4096,          /* the least that is worth a core, by default */
    TASK_OVERHEAD_ELEMENTS = 2048, /* what starting a task costs, in the same terms */
    MAX_WAVES = 4,                 /* of tasks over the cores */
    LEAST_TILE_ELEMENTS = 2048,    /* defaults lie between these */
    MOST_TILE_ELEMENTS = 16384,
    STEP_OVERHEAD_BYTES = 800, /* what a core moves in the time that it takes to start a step */
};

static int64_t grains(const pto_vector_kernel *k, const pto_split *cut, int axis)
{
    return pto_ceil_div(k->extent[axis], cut->grain[axis]);
}

static pto_split choose_split(const pto_vector_kernel *k, int64_t cores, int waves, bool use_all)
{
    pto_split best = {0, 1, 1};
    int64_t elements = 1;
    for (int axis = 0; axis < PTO_AXES; axis++) {
        int64_t usual = axis == PTO_AXIS_COLS ? PTO_ALIGNED_ELEMENTS : 1;
        best.grain[axis] = axis == k->fold_axis ? k->extent[axis]
                           : k->tile[axis]      ? k->tile[axis]
                                                : PTO_MIN(usual, k->extent[axis]);
        elements *= k->extent[axis];
    }
    if (!use_all && !k->tile[PTO_AXIS_COLS])
        cores = PTO_MAX(PTO_MIN(cores, elements / TASK_ELEMENTS), 1);
    int64_t least_cost = INT64_MAX, outer = 1;
    for (int axis = 0; axis < PTO_AXES && outer <= waves * cores; axis++) {
        int64_t count = grains(k, &best, axis);
        elements = elements / k->extent[axis] * best.grain[axis];
        for (int wave = 1; wave <= waves && count > 1; wave++) {
            int64_t parts = PTO_MIN(wave * cores / outer, count);
            int64_t cost =
                parts ? pto_ceil_div(outer * parts, cores) *
                            (pto_ceil_div(count, parts) * elements + TASK_OVERHEAD_ELEMENTS)
                      : INT64_MAX;
            /* Cutting further in makes shorter bursts, so it has to gain something. */
            if (cost < least_cost - least_cost / 32) {
                least_cost = cost;
                best.axis = axis;
                best.parts = parts;
                best.tasks = outer * parts;
            }
        }
        outer *= count;
    }
    return best;
}

/* Sets the kernel's part of the domain to that of one task. The first is the largest. */
static void narrow_to_task(pto_vector_kernel *k, const int64_t *domain, const pto_split *cut,
                           int64_t task)
{
    for (int axis = cut->axis; axis >= 0; axis--) {
        int64_t count = pto_ceil_div(domain[axis], cut->grain[axis]);
        int64_t parts = axis == cut->axis ? cut->parts : count, part = task % parts;
        if (parts == 1)
            continue;
        k->first[axis] = (part * (count / parts) + PTO_MIN(part, count % parts)) * cut->grain[axis];
        k->extent[axis] = PTO_MIN((count / parts + (part < count % parts)) * cut->grain[axis],
                                  domain[axis] - k->first[axis]);
        task /= parts;
    }
}

/* The shortest aligned tile that covers the extent in as few pieces as one of `most` does. */
static int64_t even_out(int64_t extent, int64_t most, int64_t alignment)
{
    if (most >= extent)
        return extent;
    while (alignment > most)
        alignment /= 2;
    most = most / alignment * alignment;
    return pto_round_up(pto_ceil_div(extent, pto_ceil_div(extent, most)), alignment);
}

/* Nothing overlaps the first tile's loads or the last one's stores, which favours small tiles, and
 * each step of each tile has an overhead, which favours large ones. This makes their sum least. */
static int64_t default_tile_elements(const pto_vector_kernel *k)
{
    double elements = 1, moved_bytes = 1, overhead_bytes = 0;
    for (int axis = 0; axis < PTO_AXES; axis++)
        elements *= (double)k->extent[axis];
    for (const pto_vector_step *step = k->step; step < k->step + k->step_count; step++) {
        overhead_bytes += STEP_OVERHEAD_BYTES;
        if (step->kind <= PTO_STEP_STORE && step->varies & PTO_BIT(PTO_AXIS_COLS))
            moved_bytes += pto_dtype_bits(step->dtype) / 8.0;
    }
    double best = sqrt(elements * overhead_bytes / moved_bytes);
    return (int64_t)PTO_MIN(PTO_MAX(best, LEAST_TILE_ELEMENTS), MOST_TILE_ELEMENTS);
}

static void choose_tile(pto_vector_kernel *k, const pto_tiling *tiling)
{
    int64_t *rows = &k->tile[PTO_AXIS_ROWS], *cols = &k->tile[PTO_AXIS_COLS];
    int64_t height = k->extent[PTO_AXIS_ROWS], width = k->extent[PTO_AXIS_COLS];
    int64_t target = tiling->tile_elements ? tiling->tile_elements : default_tile_elements(k);
    if (*cols) {
        *rows = PTO_MIN(*rows, height);
        *cols = PTO_MIN(*cols, width);
        return;
    }
    /* Folds that see their whole axis at once read memory only once. */
    if (k->fold_axis == PTO_AXIS_COLS && !tiling->tile_elements)
        *cols = width;
    else if (k->fold_axis == PTO_AXIS_ROWS && k->pass_count > 1)
        *cols = even_out(width, PTO_MAX(target / height, PTO_ALIGNED_ELEMENTS / 2),
                         PTO_ALIGNED_ELEMENTS);
    else if (tiling->tile_elements)
        *cols = PTO_MIN(width, pto_round_up(target, 2));
    else
        *cols = even_out(width, target, PTO_ALIGNED_ELEMENTS);
    *rows = even_out(height, PTO_MAX(target / *cols, 1), 1);
}

/* False if it is as small as it can be. */
static bool shrink_tile(pto_vector_kernel *k)
{
    int axis = k->tile[PTO_AXIS_ROWS] > 1 ? PTO_AXIS_ROWS : PTO_AXIS_COLS;
    if (axis == PTO_AXIS_COLS && k->tile[axis] <= 2)
        return false;
    k->tile[axis] = even_out(k->extent[axis], k->tile[axis] * 7 / 8,
                             axis == PTO_AXIS_COLS ? PTO_ALIGNED_ELEMENTS : 1);
    return true;
}

/* Each level of folds takes a pass along their axis, and the stores take the last. A last pass in
 * which nothing runs along that axis is not counted. */
static void assign_passes(pto_vector_kernel *k)
{
    uint8_t level[PTO_MAX_VECTOR_STEPS];
    int last = 0;
    bool last_sweeps = false;
    for (int i = 0; i < k->step_count; i++) {
        const pto_vector_step *step = &k->step[i];
        level[i] = 0;
        for (int j = 0; j < step->input_count; j++)
            level[i] = PTO_MAX(level[i], level[step->input[j]]);
        level[i] += step->kind == PTO_STEP_FOLD;
        last = PTO_MAX(last, level[i]);
        last_sweeps |= step->kind == PTO_STEP_STORE &&
                       (k->fold_axis < 0 || step->varies & PTO_BIT(k->fold_axis));
    }
    k->pass_count = last + last_sweeps;
    for (int i = k->step_count - 1; i >= 0; i--) {
        pto_vector_step *step = &k->step[i];
        if (step->kind == PTO_STEP_STORE || step->kind == PTO_STEP_FOLD)
            step->passes = UINT64_C(1) << (step->kind == PTO_STEP_FOLD ? level[i] - 1 : last);
        for (int j = 0; j < step->input_count; j++)
            k->step[step->input[j]].passes |= step->passes;
    }
}

pto_tile pto_step_scratch(const pto_vector_kernel *k, const pto_vector_step *step,
                          const pto_limits *limits)
{
    int32_t rows = step->kind == PTO_STEP_IOTA && step->spread != PTO_SPREAD_ONE;
    if (step->kind == PTO_STEP_FOLD && k->fold_axis == PTO_AXIS_COLS &&
        pto_dtype_bytes(step->dtype, k->tile[PTO_AXIS_COLS]) > limits->repeat_bytes)
        rows = (int32_t)k->tile[PTO_AXIS_ROWS];
    return pto_tile_at(PTO_UB, step->scratch_addr, PTO_UINT8, PTO_ND, rows,
                       (int32_t)limits->repeat_bytes);
}

typedef struct {
    pto_lowering *l;
    pto_vector_kernel *k;
    pto_placer *placer;
    uint8_t moving_axes; /* those with more than one tile */
    struct {
        uint16_t last_use;
        bool resident; /* it keeps its bytes for the whole task */
        bool has_side;
        pto_side side;
    } step[PTO_MAX_VECTOR_STEPS];
} placement;

static bool place(placement *p, pto_tile *tile, pto_side side)
{
    pto_status status = pto_place(p->placer, tile, side, p->l->error);
    pto_lower_need_memory(p->l, status != PTO_HOST_FAILURE);
    return status == PTO_OK;
}

/* Puts the two tiles that an instruction reads side by side in different banks. */
static void oppose(placement *p, int a, int b)
{
    if (!p->step[a].has_side && p->step[b].has_side)
        p->step[a].side = !p->step[b].side;
    else if (!p->step[b].has_side && a != b)
        p->step[b].side = !p->step[a].side;
    p->step[a].has_side = p->step[b].has_side = true;
}

/* A value stays put if it is loaded or stored, or is read more often than it is made. Returns the
 * bytes of the largest tile. */
static int64_t find_lifetimes(placement *p, uint32_t buffers)
{
    pto_vector_kernel *k = p->k;
    uint8_t swept = k->fold_axis < 0 ? 0 : p->moving_axes & PTO_BIT(k->fold_axis);
    int64_t largest_bytes = 0;
    for (int i = 0; i < k->step_count; i++) {
        pto_vector_step *step = &k->step[i];
        uint8_t runs = step->varies & p->moving_axes;
        pto_rect rect =
            pto_step_rect(step, (int32_t)k->tile[PTO_AXIS_ROWS], (int32_t)k->tile[PTO_AXIS_COLS]);
        step->tile = pto_tile_at(PTO_UB, 0, step->dtype, PTO_ND, rect.rows, rect.cols);
        step->copies = (uint8_t)(step->kind == PTO_STEP_LOAD && runs ? buffers : 1);
        largest_bytes = PTO_MAX(largest_bytes, pto_tile_bytes(&step->tile));
        memset(&p->step[i], 0, sizeof p->step[i]);
        p->step[i].resident = step->kind == PTO_STEP_LOAD || (swept && !(runs & swept));
        for (int j = 0; j < step->input_count; j++) {
            pto_vector_step *input = &k->step[step->input[j]];
            uint8_t input_runs = input->varies & p->moving_axes;
            p->step[step->input[j]].last_use = (uint16_t)i;
            p->step[step->input[j]].resident |=
                step->kind == PTO_STEP_STORE ||
                input_runs != (step->kind == PTO_STEP_FOLD ? p->moving_axes : runs);
            if (step->kind == PTO_STEP_STORE && input_runs)
                input->copies = (uint8_t)buffers;
        }
        if (step->input_count >= 2)
            oppose(p, step->input[step->input_count - 2], step->input[step->input_count - 1]);
    }
    return largest_bytes;
}

static bool place_resident(placement *p, pto_vector_step *step, pto_side side)
{
    /* Whole rows of banks apart, every copy meets the other operands alike. */
    int64_t bytes = pto_tile_bytes(&step->tile),
            bank_row_bytes = (int64_t)p->l->limits->bank_groups * PTO_BLOCK_BYTES;
    step->copy_bytes =
        (uint32_t)(bytes > bank_row_bytes && step->copies > 1 ? pto_round_up(bytes, bank_row_bytes)
                                                              : bytes);
    pto_tile all =
        pto_tile_at(PTO_UB, 0, PTO_UINT8, PTO_ND, step->copies, (int32_t)step->copy_bytes);
    bool fits = place(p, &all, side);
    step->tile.addr = all.addr;
    return fits;
}

/* An input that a step may overwrite as it goes, or -1. */
static int reusable_input(const placement *p, int index)
{
    const pto_vector_step *step = &p->k->step[index];
    if (step->kind != PTO_STEP_MAP || pto_ops[step->op].alias == PTO_ALIAS_NEVER ||
        pto_step_is_mask(step))
        return -1;
    for (int j = 0; j < step->input_count; j++) {
        int i = step->input[j];
        const pto_vector_step *input = &p->k->step[i];
        if (!p->step[i].resident && p->step[i].last_use == index && input->spread == step->spread &&
            input->dtype == step->dtype &&
            (!p->step[index].has_side || p->step[index].side == p->step[i].side))
            return i;
    }
    return -1;
}

static bool place_temporaries(placement *p, int index)
{
    pto_vector_step *step = &p->k->step[index];
    int reused = -1;
    if (!p->step[index].resident && step->kind != PTO_STEP_STORE) {
        reused = reusable_input(p, index);
        if (reused >= 0) {
            step->tile.addr = p->k->step[reused].tile.addr;
            p->step[index].side = p->step[reused].side;
        } else if (!place(p, &step->tile, p->step[index].side)) {
            return false;
        }
    }
    pto_tile scratch = pto_step_scratch(p->k, step, p->l->limits), partial = step->tile;
    bool accumulates = step->kind == PTO_STEP_FOLD && p->moving_axes & PTO_BIT(p->k->fold_axis);
    if ((scratch.rows && !place(p, &scratch, PTO_SIDE_HIGH)) ||
        (accumulates && !place(p, &partial, !p->step[index].side)))
        return false;
    step->scratch_addr = scratch.addr;
    step->partial_addr = partial.addr;
    if (scratch.rows)
        pto_placer_release(p->placer, PTO_UB, scratch.addr);
    if (accumulates)
        pto_placer_release(p->placer, PTO_UB, partial.addr);
    for (int j = 0; j < step->input_count; j++) {
        int i = step->input[j];
        if (i != reused && !p->step[i].resident && p->step[i].last_use == index)
            pto_placer_release(p->placer, PTO_UB, p->k->step[i].tile.addr);
    }
    return true;
}

static bool place_tiles(placement *p, uint32_t buffers)
{
    pto_vector_kernel *k = p->k;
    uint32_t ub_bytes = p->l->limits->buffer_bytes[PTO_UB];
    if (k->tile[PTO_AXIS_ROWS] * k->tile[PTO_AXIS_COLS] > 2 * (int64_t)ub_bytes)
        return false;
    p->moving_axes = 0;
    for (int axis = 0; axis < PTO_AXES; axis++)
        p->moving_axes |= (uint8_t)((k->extent[axis] > k->tile[axis]) << axis);
    if (find_lifetimes(p, buffers) > ub_bytes)
        return false;
    pto_placer_reset(p->placer);
    for (int i = 0; i < k->step_count; i++)
        if (p->step[i].resident && k->step[i].kind != PTO_STEP_STORE &&
            !place_resident(p, &k->step[i], p->step[i].side))
            return false;
    for (int i = 0; i < k->step_count; i++)
        if (!place_temporaries(p, i))
            return false;
    return true;
}

static bool fit_tiles(placement *p, const pto_tiling *tiling)
{
    pto_vector_kernel *k = p->k;
    choose_tile(k, tiling);
    for (int axis = 0; axis < PTO_AXIS_ROWS; axis++)
        k->tile[axis] = 1;
    while (!place_tiles(p, tiling->buffers)) {
        /* One pass over whole rows, even without overlap, beats several passes with it. */
        if (k->pass_count > 1 && k->fold_axis == PTO_AXIS_COLS && k->tile[PTO_AXIS_ROWS] == 1 &&
            k->tile[PTO_AXIS_COLS] == k->extent[PTO_AXIS_COLS] && place_tiles(p, 1))
            return true;
        if (!shrink_tile(k))
            return false;
    }
    return true;
}

static void submit_task(pto_lowering *l, const pto_vector_kernel *k, const pto_origin *origin)
{
    for (const pto_vector_step *step = k->step; step < k->step + k->step_count; step++) {
        if (step->kind > PTO_STEP_STORE)
            continue;
        pto_window window = {step->tensor, step->dtype, .size = {1}};
        int64_t offset = step->offset;
        for (int axis = 0; axis < PTO_AXES; axis++) {
            offset += k->first[axis] * step->stride[axis];
            if (step->stride[axis]) {
                window.size[window.rank] = k->extent[axis];
                window.stride[window.rank++] = step->stride[axis];
            }
        }
        window.rank = PTO_MAX(window.rank, 1);
        window.offset_bytes = pto_dtype_bytes(step->dtype, offset);
        pto_edges_touch(l, &window,
                        step->kind == PTO_STEP_LOAD ? PTO_TOUCH_READ
                        : step->atomic              ? PTO_TOUCH_ATOMIC
                                                    : PTO_TOUCH_WRITE);
    }
    pto_edges_submit(l, PTO_TASK_VECTOR, origin, k, pto_kernel_bytes(k->step_count));
}

static pto_vector_step *first_store(pto_vector_kernel *k)
{
    pto_vector_step *step = k->step;
    while (step->kind != PTO_STEP_STORE)
        step++;
    return step;
}

static int64_t count_shares(const pto_vector_plan *plan)
{
    return plan->share ? pto_ceil_div(plan->domain[plan->kernel->fold_axis], plan->share) : 1;
}

bool pto_vector_fit(pto_lowering *l, pto_vector_plan *plan, pto_placer *placer)
{
    pto_vector_kernel *k = plan->kernel;
    pto_tiling tiling = pto_resolved_tiling(l, plan->origin, PTO_TASK_VECTOR);
    k->l2_bypass = tiling.l2_bypass;
    for (int i = 0; i < k->step_count; i++)
        if (pto_dtype_bits(k->step[i].dtype) == 4)
            k->tile[PTO_AXIS_COLS] = pto_round_up(k->tile[PTO_AXIS_COLS], 2);
    memcpy(plan->domain, k->extent, sizeof plan->domain);
    /* Further waves would spill onto the cores that are meant to stay idle. */
    plan->cut = choose_split(k, PTO_MAX(tiling.cores / count_shares(plan), 1),
                             tiling.cores == l->limits->vector_cores ? MAX_WAVES : 1,
                             plan->origin->tiling->cores > 0);
    narrow_to_task(k, plan->domain, &plan->cut, 0);
    if (plan->share)
        k->extent[k->fold_axis] = plan->share;
    assign_passes(k);
    placement p;
    p.l = l;
    p.k = k;
    p.placer = placer;
    return fit_tiles(&p, &tiling);
}

void pto_vector_submit(pto_lowering *l, pto_vector_plan *plan, const pto_store *lead)
{
    pto_vector_kernel *k = plan->kernel;
    for (int64_t share = 0; share < count_shares(plan); share++) {
        if (plan->share) {
            k->first[k->fold_axis] = share * plan->share;
            k->extent[k->fold_axis] =
                PTO_MIN(plan->share, plan->domain[k->fold_axis] - share * plan->share);
            first_store(k)->offset = lead->place->at.offset +
                                     share * lead->place->at.stride[lead->value->statement->axis];
        }
        for (int64_t task = 0; task < plan->cut.tasks; task++) {
            narrow_to_task(k, plan->domain, &plan->cut, task);
            submit_task(l, k, plan->origin);
        }
    }
    pto_edges_commit(l);
}
