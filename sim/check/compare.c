#include "sim/check/compare.h"

#include "base/parallel.h"
#include "isa/print.h"
#include "isa/simd.h"
#include "traces/walk.h"

#include <inttypes.h>
#include <math.h>
#include <stdatomic.h>
#include <string.h>

enum { GRAIN_ELEMENTS = 1 << 18 };

typedef struct {
    const pto_tensor *tensor;
    const uint8_t *got;
    const pto_expected *want;
    const pto_simd *simd;
    atomic_int_fast64_t wrong, first_wrong;
} comparison;

static long double element(pto_dtype dtype, const void *data, int64_t index)
{
    uint64_t bits = pto_load_bits(dtype, data, index);
    return PTO_DTYPES_ENCODED & PTO_BIT(dtype) ? pto_decode(dtype, bits) : (long double)bits;
}

static bool agrees(const comparison *c, int64_t index)
{
    long double got = element(c->tensor->dtype, c->got, index),
                want = element(c->want->dtype, c->want->data, index);
    if (isnan(want) || isinf(want))
        return isnan(want) ? isnan(got) : got == want;
    /* A result beyond the tensor's range rightly becomes infinite. */
    if (isinf(got))
        return got == pto_decode(c->tensor->dtype,
                                 pto_encode(c->tensor->dtype, want + want * c->want->rtol,
                                            PTO_ROUND_RINT, false));
    return fabsl(got - want) <= c->want->atol + c->want->rtol * fabsl(want);
}

/* True only if every element agrees; false means that they must be looked at one by one. */
static bool surely_agrees(const comparison *c, int64_t first, int64_t count)
{
    pto_dtype dtype = c->tensor->dtype, wanted = c->want->dtype;
    const void *got = c->got + pto_dtype_bytes(dtype, first),
               *want = (const uint8_t *)c->want->data + pto_dtype_bytes(wanted, first);
    if (dtype == wanted && memcmp(got, want, (size_t)pto_dtype_bytes(dtype, count)) == 0)
        return true;
    if (dtype > PTO_BF16 || wanted > PTO_BF16)
        return false;
    pto_lane a[PTO_STRIP_LANES], b[PTO_STRIP_LANES];
    c->simd->widen(a, got, dtype, count);
    c->simd->widen(b, want, wanted, count);
    int outside = 0;
    for (int64_t i = 0; i < count; i++)
        outside |= !(fabs((double)a[i].real - b[i].real) - c->want->rtol * fabsf(b[i].real) <=
                     c->want->atol);
    return !outside;
}

static void compare_range(void *context, int64_t begin, int64_t end)
{
    comparison *c = context;
    for (int64_t first = begin; first < end; first += PTO_STRIP_LANES) {
        int64_t count = PTO_MIN(end - first, PTO_STRIP_LANES), wrong = 0;
        if (surely_agrees(c, first, count))
            continue;
        for (int64_t i = first; i < first + count; i++) {
            if (agrees(c, i) || wrong++)
                continue;
            int_fast64_t known = c->first_wrong;
            while (i < known && !atomic_compare_exchange_weak(&c->first_wrong, &known, i))
                ;
        }
        c->wrong += wrong;
    }
}

typedef struct {
    const pto_program *program;
    uint32_t tensor;
    pto_box byte;
    pto_text writer;
} writer_search;

static bool stores_byte(const pto_instr *instr, const writer_search *search)
{
    if (!instr->window || instr->window->tensor != search->tensor ||
        !(pto_form_of(instr)->window_access & PTO_WRITE))
        return false;
    if (!pto_is_indexed(instr))
        return pto_boxes_overlap(instr->box, &search->byte);
    for (uint32_t i = 0; i < instr->list_count; i++) {
        pto_box row = pto_indexed_box(instr, i);
        if (pto_boxes_overlap(&row, &search->byte))
            return true;
    }
    return false;
}

static pto_status find_writer(void *context, const pto_task *task, int lane, pto_batch batch,
                              pto_error *error)
{
    (void)error;
    writer_search *search = context;
    for (const pto_instr *instr = batch.instr; instr < batch.instr + batch.count; instr++) {
        if (!stores_byte(instr, search))
            continue;
        pto_text_clear(&search->writer);
        pto_text_add(&search->writer,
                     "it was stored by the %s core of task %" PRIu64 ", pipe %s, %s:%" PRIu32 ": ",
                     pto_core_kind_names[pto_lane_core(task->kind, lane)], task->number,
                     pto_pipe_names[instr->pipe], instr->file ? instr->file : "?", instr->line);
        pto_print_instr(&search->writer, instr, search->program->tensors.items,
                        search->program->tensors.count);
    }
    return PTO_OK;
}

static void describe(pto_text *text, const comparison *c)
{
    const pto_tensor *tensor = c->tensor;
    int64_t index = c->first_wrong, inner = pto_tensor_elements(tensor);
    pto_text_add(text, "%s", tensor->name);
    for (int axis = 0; axis < tensor->rank; axis++) {
        inner /= tensor->shape[axis];
        pto_text_add(text, "%s%" PRId64, axis ? ", " : "[", index / inner % tensor->shape[axis]);
    }
    pto_text_add(text,
                 "] is %.9Lg but should be %.9Lg (atol %.3g, rtol %.3g); %" PRId64 " of %" PRId64
                 " elements differ; ",
                 element(tensor->dtype, c->got, index),
                 element(c->want->dtype, c->want->data, index), c->want->atol, c->want->rtol,
                 (int64_t)c->wrong, pto_tensor_elements(tensor));
}

pto_status pto_compare(const pto_program *program, const pto_limits *limits, pto_answers *answers,
                       uint8_t *const *tensors, const pto_expected *expected, int threads,
                       pto_result *result, pto_error *error)
{
    for (uint32_t i = 0; i < program->tensors.count; i++) {
        if (!expected[i].data)
            continue;
        comparison c = {&program->tensors.items[i], tensors[i], &expected[i], NULL, 0, INT64_MAX};
        PTO_TRY(pto_simd_select(NULL, &c.simd, error));
        pto_parallel_for(threads, pto_tensor_elements(c.tensor), GRAIN_ELEMENTS, compare_range, &c);
        result->golden =
            c.wrong || result->golden == PTO_GOLDEN_FAIL ? PTO_GOLDEN_FAIL : PTO_GOLDEN_PASS;
        if (!c.wrong)
            continue;
        int64_t offset = c.first_wrong * pto_dtype_bits(c.tensor->dtype) / 8;
        writer_search search = {program, i, {offset, offset + 1, 1, 1}};
        pto_text text = {0};
        describe(&text, &c);
        pto_status status = pto_walk(program, limits, answers, find_writer, &search, error);
        pto_text_add(&text, "%s",
                     search.writer.chars.count ? pto_text_str(&search.writer)
                                               : "no instruction stored it");
        if (status == PTO_OK &&
            !pto_findings_add(&result->faults, PTO_KIND_MISMATCH, pto_text_str(&text)))
            status = pto_out_of_memory(error);
        pto_text_free(&text);
        pto_text_free(&search.writer);
        PTO_TRY(status);
    }
    return PTO_OK;
}
