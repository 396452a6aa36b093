/* Random streams, from Philox4x32-10. */
#include "base/parallel.h"
#include "kernels/golden/family.h"

#include <math.h>

enum { BLOCK_WORDS = 4, ROUNDS = 10 };

static void philox(uint64_t key, uint64_t high, uint64_t low, uint32_t *word)
{
    uint32_t c0 = (uint32_t)low, c1 = low >> 32, c2 = (uint32_t)high, c3 = high >> 32;
    uint32_t k0 = (uint32_t)key, k1 = key >> 32;
    for (int round = 0; round < ROUNDS; round++, k0 += 0x9e3779b9, k1 += 0xbb67ae85) {
        uint64_t first = c0 * UINT64_C(0xd2511f53), second = c2 * UINT64_C(0xcd9e8d57);
        c0 = (uint32_t)(second >> 32) ^ c1 ^ k0;
        c2 = (uint32_t)(first >> 32) ^ c3 ^ k1;
        c1 = (uint32_t)second;
        c3 = (uint32_t)first;
    }
    word[0] = c0, word[1] = c1, word[2] = c2, word[3] = c3;
}

typedef struct {
    const pto_golden_request *request;
    bool normal;
} job;

static void draw_strip(void *context, int64_t begin, int64_t end)
{
    const job *j = context;
    const pto_golden_call *c = j->request->call;
    double step = pto_golden_epsilon(j->normal ? PTO_FP32 : c->out->dtype);
    uint32_t words[PTO_GOLDEN_STRIP], mask = (uint32_t)(1 / step) - 1;
    double values[PTO_GOLDEN_STRIP];
    for (int64_t i = 0; i < end - begin; i += 2) {
        if (i % BLOCK_WORDS == 0)
            philox(c->offset[0], c->offset[1], (begin + i) / BLOCK_WORDS, words + i);
        double u = (words[i] & mask) * step, v = (words[i + 1] & mask) * step;
        double radius = j->normal ? sqrt(-2 * log(fmax(u, 1e-7))) : 0;
        values[i] = j->normal ? radius * sin(2 * M_PI * v) : u;
        values[i + 1] = j->normal ? radius * cos(2 * M_PI * v) : v;
    }
    pto_golden_put(j->request->out, c->out->dtype, begin, 1, end - begin, values);
}

static pto_status draw(const pto_golden_request *request, bool normal)
{
    PTO_TRY(pto_golden_result(request->call->out, !normal, request->out, request->error));
    /* The angle is rounded to FP32, and the radius reaches 5.7. */
    request->out->atol += normal ? 4e-6 : 0;
    pto_parallel_for(request->threads, pto_golden_count(request->call->out), PTO_GOLDEN_STRIP,
                     draw_strip, &(job){request, normal});
    return PTO_OK;
}

pto_status pto_golden_uniform(const pto_golden_request *request)
{
    return draw(request, false);
}

pto_status pto_golden_normal(const pto_golden_request *request)
{
    return draw(request, true);
}
