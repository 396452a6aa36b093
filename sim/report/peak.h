/* A chip's highest rates, with every core at work. */
#ifndef PTO_SIM_REPORT_PEAK_H
#define PTO_SIM_REPORT_PEAK_H

#include "models/chip.h"

/* In 10^12 operations a second; a multiply-add is two. */
static inline double pto_cube_peak(const pto_chip *chip, int element_bits)
{
    double fractal_cycles = element_bits == 32   ? chip->cube.fp32_fractal_cycles
                            : element_bits == 16 ? chip->cube.fp16_fractal_cycles
                                                 : chip->cube.int8_fractal_cycles;
    double macs = 8.0 * PTO_BLOCK_BYTES / element_bits * PTO_FRACTAL_ROWS * PTO_FRACTAL_ROWS;
    return 2e-6 * macs / fractal_cycles * (double)chip->cube_cores * chip->clock_mhz;
}

/* In 10^12 elements a second, at one repeat a cycle. */
static inline double pto_vector_peak(const pto_chip *chip, int element_bits)
{
    return 8e-6 * (double)chip->vector.repeat_bytes / element_bits * PTO_VECTORS_PER_CUBE *
           (double)chip->cube_cores * chip->clock_mhz;
}

#endif
