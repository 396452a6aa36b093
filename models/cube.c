/* The cube core's own pipes, which work in whole fractals. */
#include "isa/patches.h"
#include "models/cost.h"

static uint64_t fractals_in(const pto_tile *tile, int64_t across, int64_t along)
{
    int shift = pto_fractal_shift(tile);
    return (uint64_t)(pto_ceil_div(across, PTO_FRACTAL_ROWS) *
                      ((along + (INT64_C(1) << shift) - 1) >> shift));
}

pto_cost pto_cube_cost(const pto_chip *chip, const pto_instr *instr)
{
    const pto_tile *a = &instr->tile[1];
    int64_t m = a->valid_rows, k = a->valid_cols, n = instr->tile[2].valid_cols;
    int bits = pto_dtype_bits(a->dtype);
    double fractal_cycles = bits == 32   ? chip->cube.fp32_fractal_cycles
                            : bits == 16 ? chip->cube.fp16_fractal_cycles
                                         : chip->cube.int8_fractal_cycles;
    uint64_t steps = fractals_in(a, m, k) * (uint64_t)pto_ceil_div(n, PTO_FRACTAL_ROWS);
    return (pto_cost){.busy_cycles = (uint64_t)chip->cube.issue_cycles +
                                     pto_to_cycles(steps * pto_to_ticks(fractal_cycles)),
                      .latency_cycles = (uint64_t)chip->cube.latency_cycles,
                      .issues = 1,
                      .work = (uint64_t)(m * n * k)};
}

/* The port runs full only along a line of the image at stride 1, and at worst moves one block a
 * cycle. Each further line starts a new cycle. */
static uint64_t patch_port_bytes(const pto_instr *instr, const pto_local_path *path)
{
    pto_tile d = instr->tile[0].buffer == PTO_L0B ? pto_transposed(instr->tile[0]) : instr->tile[0];
    if (!instr->span[0].count)
        return 0;
    int64_t port_bytes = (int64_t)path->bytes_per_cycle,
            across = pto_patch_places(instr->list, PTO_PATCH_ACROSS),
            stride = instr->list[PTO_PATCH_STRIDE + PTO_PATCH_ACROSS];
    int64_t pixel_bytes = PTO_MIN(stride * PTO_BLOCK_BYTES, PTO_MAX(port_bytes, PTO_BLOCK_BYTES));
    int64_t further_lines = (instr->row % across + d.valid_rows - 1) / across;
    int64_t tap_bytes = PTO_MIN(d.valid_rows * pixel_bytes + further_lines * port_bytes,
                                d.valid_rows * PTO_MAX(port_bytes, pixel_bytes));
    return fractals_in(&d, 1, d.valid_cols) * (uint64_t)tap_bytes;
}

pto_cost pto_move_cost(const pto_chip *chip, const pto_instr *instr)
{
    const pto_tile *d = &instr->tile[0];
    const pto_local_path *path = &chip->move_to[d->buffer];
    uint64_t bytes = (uint64_t)instr->span[0].run_bytes * instr->span[0].count, issues = 1;
    if (pto_form_of(instr)->cost_class == PTO_COST_PATCHES) {
        bytes = patch_port_bytes(instr, path);
    } else if (d->layout != PTO_ND && (d->buffer == PTO_L0A || d->buffer == PTO_L0B)) {
        /* One machine instruction moves a row of fractals, or all of them if both sides are dense.
         */
        bool right = d->buffer == PTO_L0B;
        int64_t across = right ? d->valid_cols : d->valid_rows,
                along = right ? d->valid_rows : d->valid_cols;
        uint64_t fractals = bytes ? fractals_in(d, across, along) : 0;
        bytes = fractals * PTO_FRACTAL_ROWS * PTO_BLOCK_BYTES;
        if (d->layout != instr->tile[1].layout || instr->span[1].count > 1)
            issues = PTO_MAX(PTO_MIN(fractals_in(d, across, 1), fractals_in(d, 1, along)), 1);
    }
    return (pto_cost){.busy_cycles =
                          issues * (uint64_t)path->issue_cycles +
                          pto_to_cycles(pto_ticks_for(pto_pace_of(path->bytes_per_cycle), bytes)),
                      .latency_cycles = (uint64_t)path->latency_cycles,
                      .issues = issues};
}
