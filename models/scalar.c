/* The scalar unit's own accesses to memory. */
#include "models/cost.h"

pto_cost pto_scalar_cost(const pto_chip *chip, const pto_instr *instr, const pto_tensor *tensors,
                         pto_scalar_cache *cache)
{
    if (!instr->window) {
        /* A loop over the lead operand touches one element of every tile in each trip. */
        int lead = pto_form_of(instr)->lead;
        int64_t bytes =
            instr->tile_count ? (int64_t)instr->span[lead].run_bytes * instr->span[lead].count : 0;
        int64_t trips = bytes ? bytes * 8 / pto_dtype_bits(instr->tile[lead].dtype) : 0;
        return (pto_cost){
            .busy_cycles = (uint64_t)(trips * instr->tile_count * chip->scalar.ub_access_cycles)};
    }
    int64_t line = (tensors[instr->window->tensor].address + instr->box->offset_bytes) /
                   chip->scalar.cache_line_bytes;
    int64_t *tag = &cache->line_after[line % PTO_SCALAR_CACHE_LINES];
    bool hit = *tag == line + 1;
    *tag = line + 1;
    return (pto_cost){.busy_cycles = (uint64_t)(hit ? chip->scalar.global_hit_cycles
                                                    : chip->scalar.global_miss_cycles)};
}
