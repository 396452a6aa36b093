/* The cube. m and k are a's valid region, and n is b's valid columns. */
#include "isa/ops/forms.h"

#include <string.h>

/* Sums of this many INT8 products are exact in FP32, so one inner loop serves every dtype. */
enum { SIDE = PTO_FRACTAL_ROWS, EXACT_INT8_DEPTH = 1024 };

static pto_status review_matmul(pto_review *review)
{
    const pto_instr *instr = review->instr;
    int32_t m = instr->tile[1].valid_rows, k = instr->tile[1].valid_cols,
            n = instr->tile[2].valid_cols;
    if ((uint32_t)PTO_MAX(m, PTO_MAX(n, k)) > review->limits->max_matmul_extent)
        return pto_fault(review->error, PTO_KIND_FIELD,
                         "m, n and k are %d, %d and %d; the limit is %u", m, n, k,
                         review->limits->max_matmul_extent);
    pto_dtype sums = instr->tile[1].dtype == PTO_INT8 ? PTO_INT32 : PTO_FP32;
    if (instr->tile[0].dtype != sums || (instr->tile_count > 3 && instr->tile[3].dtype != sums))
        return pto_fault(review->error, PTO_KIND_UNSUPPORTED,
                         "the accumulator and bias for %s must be %s",
                         pto_dtype_name(instr->tile[1].dtype), pto_dtype_name(sums));
    if (m == 0 || n == 0 || k == 0)
        m = n = k = 0;
    review->rect[0] = (pto_rect){0, 0, m, n};
    review->rect[1] = (pto_rect){0, 0, m, k};
    review->rect[2] = (pto_rect){0, 0, k, n};
    review->rect[3] = (pto_rect){0, 0, 1, n};
    return PTO_OK;
}

static pto_status review_gemv(pto_review *review)
{
    int32_t rows = review->instr->tile[1].valid_rows;
    if (rows > 1)
        return pto_fault(review->error, PTO_KIND_SHAPE, "a has %d valid rows, not one", rows);
    return review_matmul(review);
}

#define CUBE_FORM(tiles, access, left_layouts, check)                                   \
    {                                                                                   \
        .min_tiles = (tiles), .max_tiles = (tiles), .lead = 1, .pipe = PTO_PIPE_M,      \
        .cost_class = PTO_COST_MATMUL, .fields = PTO_HAS(UNIT_FLAG), .review = (check), \
        .operand = {                                                                    \
            {"d", access, PTO_COVER_VALID, IN(L0C), AS(NZ), ACCUMULATOR_DTYPES},        \
            {"a", PTO_READ, PTO_COVER_VALID, IN(L0A), left_layouts, 0},                 \
            {"b", PTO_READ, PTO_COVER_VALID, IN(L0B), AS(ZN), 0},                       \
            {"bias", PTO_READ, PTO_COVER_VALID, IN(BT), AS(ND), ACCUMULATOR_DTYPES}     \
        }                                                                               \
    }

const pto_form pto_form_matmul = CUBE_FORM(3, PTO_WRITE, AS(ZZ), review_matmul);
const pto_form pto_form_matmul_acc = CUBE_FORM(3, PTO_UPDATE, AS(ZZ), review_matmul);
const pto_form pto_form_matmul_bias = CUBE_FORM(4, PTO_WRITE, AS(ZZ), review_matmul);
const pto_form pto_form_gemv = CUBE_FORM(3, PTO_WRITE, AS(ZZ) | AS(ND), review_gemv);
const pto_form pto_form_gemv_acc = CUBE_FORM(3, PTO_UPDATE, AS(ZZ) | AS(ND), review_gemv);
const pto_form pto_form_gemv_bias = CUBE_FORM(4, PTO_WRITE, AS(ZZ) | AS(ND), review_gemv);

static void to_floats(const pto_simd *simd, float *to, const void *from, pto_dtype dtype,
                      int64_t count)
{
    if (dtype == PTO_INT8)
        simd->convert(to, PTO_FP32, from, dtype, count, PTO_ROUND_NONE, false);
    else
        simd->widen((pto_lane *)to, from, dtype, count);
}

/* Rearranges `from` into strips of 16 columns, each `rows` long and padded with zeros, as floats.
 * One strip at a time goes through `spare`, which stays in the host's L1. */
static void pack_strips(const pto_simd *simd, float *to, pto_plane from, pto_dtype dtype,
                        int64_t rows, int64_t cols, void *spare)
{
    int64_t size = pto_dtype_bytes(dtype, 1);
    for (int64_t col = 0; col < cols; col += SIDE, to += rows * SIDE) {
        pto_plane strip = pto_strided_plane(dtype == PTO_FP32 ? to : spare, SIDE * size, size),
                  part = pto_plane_from(from, 0, col);
        if (cols - col < SIDE)
            memset(strip.base, 0, (size_t)(rows * SIDE * size));
        simd->copy(&strip, &part, rows, PTO_MIN(cols - col, SIDE), size);
        if (dtype != PTO_FP32)
            to_floats(simd, to, spare, dtype, rows * SIDE);
    }
}

/* Rearranges columns from `first` on of a into fractals of 16 x 16 floats. */
static void pack_left(const pto_exec *exec, float *to, int64_t first, int64_t depth, void *spare)
{
    const pto_tile *a = &exec->instr->tile[1];
    int64_t size = pto_dtype_bytes(a->dtype, 1), band_elements = SIDE * pto_round_up(depth, SIDE);
    bool in_fractals = size == 2 && a->layout == PTO_ZZ;
    pto_plane band = {spare, {0, SIDE * size, 0, PTO_UNBLOCKED}, {0, size, size * SIDE * SIDE, 4}};
    for (int64_t row = 0; row < a->valid_rows; row += SIDE, to += band_elements) {
        pto_plane part = pto_plane_from(pto_exec_plane(exec, 1), row, first);
        if (!in_fractals)
            exec->simd->copy(&band, &part, PTO_MIN(a->valid_rows - row, SIDE), depth, size);
        to_floats(exec->simd, to, in_fractals ? pto_plane_at(&part, 0, 0) : spare, a->dtype,
                  band_elements);
    }
}

static void start_from_bias(const pto_exec *exec, int64_t m, int64_t n)
{
    pto_plane d = pto_exec_plane(exec, 0),
              bias = pto_strided_plane(exec->data[3], 0, sizeof(pto_lane));
    if (n % SIDE)
        memset(pto_plane_at(&d, 0, n - n % SIDE), 0, (size_t)m * SIDE * sizeof(pto_lane));
    exec->simd->copy(&d, &bias, m, n, sizeof(pto_lane));
}

/* Moves exact FP32 sums, packed as m rows of 16, into the INT32 accumulator. */
static void add_integer_sums(const pto_exec *exec, const pto_gemm *gemm, bool replace)
{
    pto_plane d = pto_exec_plane(exec, 0);
    int64_t lanes = gemm->m * SIDE;
    for (int64_t col = 0; col < gemm->n; col += SIDE) {
        pto_lane *to = (pto_lane *)pto_plane_at(&d, 0, col),
                 *sums = (pto_lane *)gemm->c + col * gemm->m;
        if (replace)
            memset(to, 0, (size_t)lanes * sizeof *to);
        exec->simd->integer_fn[PTO_FN_ADD_WHOLE_REAL](to, to, sums, lanes);
    }
}

pto_status pto_run_matmul(const pto_exec *exec)
{
    const pto_instr *instr = exec->instr;
    pto_dtype dtype = instr->tile[1].dtype;
    bool integers = dtype == PTO_INT8, has_bias = instr->tile_count > 3;
    bool from_zero = !has_bias && pto_form_of(instr)->operand[0].access == PTO_WRITE;
    int64_t m = instr->tile[1].valid_rows, k = instr->tile[1].valid_cols,
            n = instr->tile[2].valid_cols;
    int64_t whole_m = pto_round_up(m, SIDE), whole_n = pto_round_up(n, SIDE),
            whole_k = pto_round_up(k, SIDE);
    float *a = pto_workspace_get(exec->scratch,
                                 sizeof(float) * (size_t)((whole_m + whole_n + SIDE) * whole_k +
                                                          (integers ? m * whole_n : 0)));
    if (!a)
        return pto_out_of_memory(exec->error);
    float *b = a + whole_m * whole_k, *spare = b + whole_n * whole_k,
          *sums = spare + SIDE * whole_k;
    if (has_bias)
        start_from_bias(exec, m, n);
    for (int64_t first = 0, depth; first < k; first += depth) {
        depth = integers ? PTO_MIN(k - first, EXACT_INT8_DEPTH) : k;
        pack_left(exec, a, first, depth, spare);
        pack_strips(exec->simd, b, pto_plane_from(pto_exec_plane(exec, 2), first, 0), dtype, depth,
                    n, spare);
        pto_gemm gemm = integers ? (pto_gemm){sums, a, b, m, n, depth, m, true}
                                 : (pto_gemm){(float *)exec->data[0], a,        b, m, n, depth,
                                              instr->tile[0].pitch,   from_zero};
        exec->simd->gemm(&gemm);
        if (integers)
            add_integer_sums(exec, &gemm, from_zero && first == 0);
    }
    return PTO_OK;
}
