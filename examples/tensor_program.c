/* A kernel written at tensor level: y = softmax(q . transpose(k) / 8), in bands of rows. The number
 * of rows is given at launch, and need not fill the last band. */
#include "kernels/tensor/tensor.h"
#include "sim/run.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

enum { ROWS = 1000, KEYS = 512, DEPTH = 64, BAND = 128 };
enum { Q, K, Y };

static void record(pto_recording *r)
{
    const pto_sym *rows = pto_sym_symbol(r, "rows");
    pto_var *q = PTO_PARAMETER(r, "q", PTO_INPUT, PTO_FP32, rows, DEPTH);
    pto_var *k = PTO_PARAMETER(r, "k", PTO_INPUT, PTO_FP32, KEYS, DEPTH);
    pto_var *y = PTO_PARAMETER(r, "y", PTO_OUTPUT, PTO_FP32, rows, KEYS);
    pto_record_tiling(r, &(pto_tiling){.vec_rank = 2, .vec_tile = {16, KEYS}});
    PTO_FOR(r, row, 0, rows, BAND)
    {
        pto_var *band = PTO_DO(r, "view", q, PTO_LIST(BAND, DEPTH), PTO_LIST(row, 0));
        pto_var *scores = PTO_DO(r, "matmul", band, k, PTO_FP32, PTO_KEY("b_trans", true));
        pto_var *weights = PTO_DO(r, "softmax", PTO_DO(r, "mul", scores, 0.125), -1);
        PTO_DO(r, "assemble", weights, PTO_LIST(row, 0), y);
    }
}

static pto_status expect(const pto_program *program, const void *const *inputs, int threads,
                         pto_expected *expected, pto_error *error)
{
    (void)threads;
    const float *q = inputs[Q], *k = inputs[K];
    float *y = malloc((size_t)program->tensors.items[Y].bytes);
    if (!y)
        return pto_out_of_memory(error);
    for (int64_t row = 0; row < program->tensors.items[Y].shape[0]; row++) {
        double weights[KEYS], total = 0;
        for (int key = 0; key < KEYS; key++) {
            double score = 0;
            for (int i = 0; i < DEPTH; i++)
                score += (double)q[row * DEPTH + i] * k[key * DEPTH + i];
            total += weights[key] = exp(score / 8);
        }
        for (int key = 0; key < KEYS; key++)
            y[row * KEYS + key] = (float)(weights[key] / total);
    }
    expected[Y] = (pto_expected){y, PTO_FP32, .rtol = 1e-5};
    return PTO_OK;
}

static pto_status simulate(pto_recording *r, pto_result *result, pto_error *error)
{
    pto_chip chip;
    PTO_TRY(pto_chip_load("910b1", &chip, error));
    pto_limits limits = pto_chip_limits(&chip);
    record(r);
    PTO_TRY(pto_record_finish(r, error));
    pto_program *program;
    PTO_TRY(pto_bind(r, &limits, &(pto_binding){(int64_t[]){ROWS}, 1, .expect = expect}, &program,
                     error));
    pto_memory *memory = NULL;
    pto_status status = pto_memory_create(program, 0, 1, &memory, error);
    if (status == PTO_OK)
        status = pto_run(program, &chip, memory, &(pto_run_options){0}, result, error);
    pto_memory_destroy(memory);
    pto_program_destroy(program);
    return status;
}

int main(void)
{
    pto_recording *r = pto_record_begin("attention_weights");
    pto_result result = {0};
    pto_error error;
    if ((r ? simulate(r, &result, &error) : pto_out_of_memory(&error)) == PTO_OK)
        printf("%.2f us, golden %s\n", result.time_us, pto_golden_names[result.golden]);
    else
        fprintf(stderr, "%s\n", error.message);
    for (size_t i = 0; i < result.faults.count; i++)
        fprintf(stderr, "%s\n", result.faults.items[i].message);
    bool passed = result.golden == PTO_GOLDEN_PASS && result.faults.count == 0;
    pto_result_free(&result);
    pto_record_release(r);
    return passed ? EXIT_SUCCESS : EXIT_FAILURE;
}
