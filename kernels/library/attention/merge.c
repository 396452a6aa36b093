/* Joins the parts of rows whose keys were split over cores. A softmax over the logs of the parts'
 * sums gives their weights. */
#include "kernels/library/attention/steps.h"

void pto_flash_emit_merge(const pto_flash *flash, int64_t first_row, int64_t end_row,
                          pto_emitter *emitter)
{
    int32_t splits = (int32_t)flash->splits, dim = (int32_t)flash->head_dim;
    pto_tile parts = pto_alloc(emitter, PTO_UB, PTO_FP32, splits, dim);
    pto_tile weights = pto_alloc(emitter, PTO_UB, PTO_FP32, splits, 1);
    pto_tile one = pto_alloc(emitter, PTO_UB, PTO_FP32, 1, 1);
    pto_tile total = pto_alloc(emitter, PTO_UB, PTO_FP32, 1, dim);
    pto_tile out =
        flash->dtype == PTO_FP32 ? total : pto_alloc(emitter, PTO_UB, flash->dtype, 1, dim);
    for (int64_t row = first_row; row < end_row; row++) {
        int64_t head = row / flash->q_len;
        pto_window log_sums = pto_flash_scratch_at(flash, PTO_FLASH_LOG_SUMS, 0, row, splits, 1);
        pto_window from = pto_flash_scratch_at(flash, PTO_FLASH_PARTS, row, 0, splits, dim);
        from.stride[0] *= pto_flash_all_rows(flash);
        pto_window to = pto_flash_query_rows(flash, flash->o, head / flash->heads,
                                             head % flash->heads, row % flash->q_len, 1);
        PTO_EMIT(emitter, PTO_TLOAD, PTO_TILES(weights), .window = &log_sums);
        PTO_EMIT(emitter, PTO_TLOAD, PTO_TILES(parts), .window = &from);
        PTO_EMIT(emitter, PTO_TCOLMAX, PTO_TILES(one, weights));
        PTO_EMIT(emitter, PTO_TCOLEXPANDEXPDIF, PTO_TILES(weights, weights, one));
        PTO_EMIT(emitter, PTO_TCOLSUM, PTO_TILES(one, weights));
        PTO_EMIT(emitter, PTO_TROWEXPANDMUL, PTO_TILES(parts, parts, weights));
        PTO_EMIT(emitter, PTO_TCOLSUM, PTO_TILES(total, parts));
        PTO_EMIT(emitter, PTO_TROWEXPANDDIV, PTO_TILES(total, total, one));
        if (flash->dtype != PTO_FP32)
            PTO_EMIT(emitter, PTO_TCVT, PTO_TILES(out, total));
        PTO_EMIT(emitter, PTO_TSTORE, PTO_TILES(out), .window = &to);
    }
}
