#include "sim/validate/machine_ops.h"

#include <stdio.h>
#include <string.h>
#include <strings.h>

/* How a vector instruction's tiles follow from its repeats. */
typedef enum {
    FLAT,
    COMPARES,
    SELECTS,
    REDUCES,
    SPREADS,
    PICKS_BLOCKS,
    COMPACTS,
    MERGES
} vector_shape;

static const struct {
    const char *name;
    pto_op op;
    vector_shape shape;
} vector_ops[] = {
    {"VADD", PTO_TADD},
    {"VSUB", PTO_TSUB},
    {"VMUL", PTO_TMUL},
    {"VDIV", PTO_TDIV},
    {"VMAX", PTO_TMAX},
    {"VMIN", PTO_TMIN},
    {"VAND", PTO_TAND},
    {"VOR", PTO_TOR},
    {"VADDS", PTO_TADDS},
    {"VMULS", PTO_TMULS},
    {"VMAXS", PTO_TMAXS},
    {"VMINS", PTO_TMINS},
    {"VSHL", PTO_TSHLS},
    {"VSHR", PTO_TSHRS},
    {"VLRELU", PTO_TLRELU},
    {"VABS", PTO_TABS},
    {"VNOT", PTO_TNOT},
    {"VRELU", PTO_TRELU},
    {"VEXP", PTO_TEXP},
    {"VLN", PTO_TLOG},
    {"VSQRT", PTO_TSQRT},
    {"VRSQRT", PTO_TRSQRT},
    {"VCONV", PTO_TCVT},
    {"VCOPY", PTO_TMOV},
    {"VECTORDUP", PTO_TEXPANDS},
    {"VAXPY", PTO_TAXPY},
    {"VMLA", PTO_TMULADDDST},
    {"VMADD", PTO_TFUSEDMULADD},
    {"VMADDRELU", PTO_TFUSEDMULADDRELU},
    {"VADDRELU", PTO_TADDRELU},
    {"VSUBRELU", PTO_TSUBRELU},
    {"VADDRELUCONV", PTO_TADDRELUCONV},
    {"VSUBRELUCONV", PTO_TSUBRELUCONV},
    {"VCMPV", PTO_TCMP, COMPARES},
    {"VCMPVS", PTO_TCMPS, COMPARES},
    {"VSEL", PTO_TSEL, SELECTS},
    {"VCADD", PTO_TROWSUM, REDUCES},
    {"VCMAX", PTO_TROWMAX, REDUCES},
    {"VCMIN", PTO_TROWMIN, REDUCES},
    {"VBRCB", PTO_TROWEXPAND, SPREADS},
    {"VGATHERB", PTO_TGATHERB, PICKS_BLOCKS},
    {"VREDUCE", PTO_TGATHER_PATTERN, COMPACTS},
    {"VCPADD", PTO_TPAIRREDUCESUM, COMPACTS},
    {"VMRGSORT", PTO_TMRGSORT_RUNS, MERGES},
};

/* Global memory is PTO_BUFFER_COUNT. */
static const struct {
    const char *name;
    pto_buffer from, to;
    pto_layout layout;
    pto_dtype dtype;
} moves[] = {
    {"UB_TO_UB", PTO_UB, PTO_UB, PTO_ND, PTO_FP16},
    {"L1_TO_L0A", PTO_L1, PTO_L0A, PTO_ZZ, PTO_FP16},
    {"L1_TO_L0B", PTO_L1, PTO_L0B, PTO_ZN, PTO_FP16},
    {"L1_TO_BT", PTO_L1, PTO_BT, PTO_ND, PTO_FP32},
    {"L1_TO_FB", PTO_L1, PTO_FB, PTO_ND, PTO_UINT64},
    {"GM_TO_UB", PTO_BUFFER_COUNT, PTO_UB, PTO_ND, PTO_FP16},
    {"GM_TO_L1", PTO_BUFFER_COUNT, PTO_L1, PTO_ND, PTO_FP16},
    {"GM_TO_L1_TRANS", PTO_BUFFER_COUNT, PTO_L1, PTO_NZ, PTO_FP16},
    {"UB_TO_GM", PTO_UB, PTO_BUFFER_COUNT, PTO_ND, PTO_FP16},
    {"L0C_TO_GM", PTO_L0C, PTO_BUFFER_COUNT, PTO_NZ, PTO_FP32},
    {"L0C_TO_GM_TRANS", PTO_L0C, PTO_BUFFER_COUNT, PTO_NZ, PTO_FP32},
};

static const struct {
    const char *names, *reason;
} inexpressible[] = {
    {" VCGADD VCGMAX VCGMIN ", "no tile instruction reduces each block"},
    {" VCMP ", "no tile instruction compares into the mask register"},
    {" VREC ", "TRECIP divides; no tile instruction is the estimate alone"},
    {" VGATHER ", "TGATHER scales its indices first, so it is two machine instructions"},
    {" VREDUCEV2 ", "no tile instruction compacts by a mask in UB"},
    {" VMULCONV VCONVDEQ VCONVVDEQ ", "no tile instruction scales and converts in one step"},
    {" GM_TO_L0A GM_TO_L0B ", "tile instructions reach L0A and L0B only through L1"},
    {" SCALAR_MUL_ADD ", "scalar arithmetic is counted, not simulated"},
};

static void express_vector(pto_op op, vector_shape shape, const pto_machine_operands *operands,
                           const pto_chip *chip, pto_instr *instr, pto_tile *tile)
{
    pto_dtype dtype = operands->dtype, result = operands->result_dtype;
    int32_t lanes = (int32_t)chip->vector.repeat_bytes * 8 /
                    PTO_MAX(pto_dtype_bits(dtype), pto_dtype_bits(result));
    int32_t repeats = operands->repeats
                          ? operands->repeats
                          : (int32_t)pto_ceil_div((int64_t)operands->rows * operands->cols, lanes);
    repeats = PTO_MIN(repeats, PTO_MAX_TILE_EXTENT / lanes);
    int32_t count = repeats * lanes, per_block = PTO_BLOCK_BYTES * 8 / pto_dtype_bits(dtype);
    uint32_t d = (uint32_t)operands->address[0], a = (uint32_t)operands->address[1],
             b = (uint32_t)operands->address[2];
    instr->op = op;
    instr->tile_count = pto_ops[op].form->min_tiles;
    tile[0] = pto_tile_at(PTO_UB, d, result, PTO_ND, 1, count);
    tile[1] = pto_tile_at(PTO_UB, a, dtype, PTO_ND, 1, count);
    tile[2] = pto_tile_at(PTO_UB, b, dtype, PTO_ND, 1, count);
    if (shape == COMPARES) {
        tile[0] = pto_tile_at(PTO_UB, d, PTO_UINT8, PTO_ND, 1, count / 8);
    } else if (shape == SELECTS) {
        tile[3] = tile[2];
        tile[2] = tile[1];
        tile[1] = pto_tile_at(PTO_UB, (a + b) / 2, PTO_UINT8, PTO_ND, 1, count / 8);
    } else if (shape == REDUCES) {
        tile[0] = pto_tile_at(PTO_UB, d, dtype, PTO_DN, repeats, 1);
        tile[1] = pto_tile_at(PTO_UB, a, dtype, PTO_ND, repeats, lanes);
    } else if (shape == SPREADS) {
        tile[0] = pto_tile_at(PTO_UB, d, dtype, PTO_ND, count / per_block, per_block);
        tile[1] = pto_tile_at(PTO_UB, a, dtype, PTO_DN, count / per_block, 1);
    } else if (shape == PICKS_BLOCKS) {
        tile[2] = pto_tile_at(PTO_UB, b, PTO_UINT32, PTO_ND, 1, count / per_block);
    } else if (shape == COMPACTS) {
        tile[0] = pto_tile_at(PTO_UB, d, dtype, PTO_ND, 1, count / 2);
    } else if (shape == MERGES) {
        instr->col = (int32_t)chip->vector.repeat_bytes / PTO_RECORD_BYTES / 4;
    }
}

static void express_matmul(const pto_machine_operands *operands, pto_instr *instr, pto_tile *tile)
{
    pto_dtype dtype = operands->dtype, sums = dtype == PTO_INT8 ? PTO_INT32 : PTO_FP32;
    instr->op = PTO_TMATMUL;
    instr->tile_count = 3;
    tile[0] = pto_tile_at(PTO_L0C, 0, sums, PTO_NZ, operands->rows, operands->cols);
    tile[1] = pto_tile_at(PTO_L0A, 0, dtype, PTO_ZZ, operands->rows, operands->k);
    tile[2] = pto_tile_at(PTO_L0B, 0, dtype, PTO_ZN, operands->k, operands->cols);
}

static const char *express_move(size_t move, int32_t bytes, pto_instr *instr, pto_operands *storage)
{
    pto_buffer from = moves[move].from, to = moves[move].to;
    pto_dtype dtype = moves[move].dtype;
    pto_layout layout = moves[move].layout;
    int32_t count = bytes * 8 / pto_dtype_bits(dtype);
    /* The curves give bytes alone. Fractal layouts take one row of fractals; NZ loads, which are
     * measured in steps of 4 KiB, rows of one L2 line. */
    int32_t rows = layout == PTO_ND                      ? 1
                   : layout == PTO_NZ && from != PTO_L0C ? PTO_MAX(count / 256, 1)
                                                         : PTO_FRACTAL_ROWS;
    int32_t cols = count / rows;
    bool global = from == PTO_BUFFER_COUNT || to == PTO_BUFFER_COUNT;
    instr->op = !global ? PTO_TMOV : to == PTO_BUFFER_COUNT ? PTO_TSTORE : PTO_TLOAD;
    instr->tile_count = global ? 1 : 2;
    storage->tile[0] =
        pto_tile_at(to == PTO_BUFFER_COUNT ? from : to, 0, dtype, layout, rows, cols);
    if (!global) {
        storage->tile[1] = pto_tile_at(from, 0, dtype, layout, rows, cols);
        return "move";
    }
    storage->window = pto_window_2d(0, dtype, 0, rows, cols, cols);
    instr->window = &storage->window;
    return "global";
}

pto_status pto_express(const char *name, const pto_machine_operands *operands, const pto_chip *chip,
                       pto_instr *instr, pto_operands *storage, const char **family,
                       pto_error *error)
{
    *instr = (pto_instr){.tile = storage->tile, .file = __FILE__, .line = __LINE__};
    for (size_t i = 0; i < PTO_COUNT_OF(vector_ops); i++) {
        if (strcasecmp(name, vector_ops[i].name) == 0) {
            *family = "vector";
            express_vector(vector_ops[i].op, vector_ops[i].shape, operands, chip, instr,
                           storage->tile);
            return PTO_OK;
        }
    }
    for (size_t i = 0; i < PTO_COUNT_OF(moves); i++) {
        if (strcasecmp(name, moves[i].name) == 0) {
            *family = express_move(i, operands->bytes, instr, storage);
            return PTO_OK;
        }
    }
    if (strcasecmp(name, "MMAD") == 0) {
        *family = "cube";
        express_matmul(operands, instr, storage->tile);
        return PTO_OK;
    }
    char word[PTO_NAME_BYTES + 2];
    snprintf(word, sizeof word, " %s ", name);
    for (size_t i = 0; i < PTO_COUNT_OF(inexpressible); i++)
        if (strcasestr(inexpressible[i].names, word))
            return pto_fault(error, PTO_KIND_UNSUPPORTED, "%s", inexpressible[i].reason);
    pto_text known = {0};
    for (size_t i = 0; i < PTO_COUNT_OF(vector_ops); i++)
        pto_text_add_item(&known, vector_ops[i].name);
    for (size_t i = 0; i < PTO_COUNT_OF(moves); i++)
        pto_text_add_item(&known, moves[i].name);
    pto_fail(error, PTO_BAD_INPUT, "unknown op '%s'; the choices are MMAD, %s", name,
             pto_text_str(&known));
    pto_text_free(&known);
    return PTO_BAD_INPUT;
}
