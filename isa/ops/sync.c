/* Flags and barriers: their legality. Their effect is on order, so it lives in the engines. */
#include "isa/ops/forms.h"

static const char *const cross_modes[] = {"all", "vectors", "pair", NULL};

static const char *pipe_name(pto_pipe pipe)
{
    return pipe <= PTO_PIPE_ALL ? pto_pipe_names[pipe] : "an unknown pipe";
}

static pto_status review_id(const pto_review *review, uint32_t id_count)
{
    if (review->instr->id >= id_count)
        return pto_fault(review->error, PTO_KIND_FLAG,
                         "id %d is out of range; the chip has ids 0 to %u", review->instr->id,
                         id_count - 1);
    return PTO_OK;
}

static pto_status review_flag(pto_review *review)
{
    pto_instr *instr = review->instr;
    instr->pipe = instr->op == PTO_SET_FLAG ? instr->from : instr->to;
    if (instr->from >= PTO_PIPE_COUNT || instr->to >= PTO_PIPE_COUNT ||
        !pto_has_flags(review->core, instr->from, instr->to))
        return pto_fault(review->error, PTO_KIND_FLAG, "a %s core has no flags from %s to %s",
                         pto_core_kind_names[review->core], pipe_name(instr->from),
                         pipe_name(instr->to));
    return review_id(review, review->limits->event_ids);
}

static pto_status review_pipe(const pto_review *review, uint32_t allowed)
{
    pto_pipe pipe = review->instr->pipe;
    if (pipe > PTO_PIPE_ALL || !(allowed & PTO_BIT(pipe)))
        return pto_fault(review->error, PTO_KIND_FLAG, "a %s core cannot run it on %s",
                         pto_core_kind_names[review->core], pipe_name(pipe));
    return PTO_OK;
}

static pto_status review_barrier(pto_review *review)
{
    return review_pipe(review, (pto_core_pipes(review->core) | PTO_BIT(PTO_PIPE_ALL)) &
                                   ~PTO_BIT(PTO_PIPE_S));
}

static pto_status review_cross_wait(pto_review *review)
{
    return review_id(review, review->limits->cross_ids);
}

static pto_status review_cross_set(pto_review *review)
{
    PTO_TRY(review_pipe(review, pto_core_pipes(review->core)));
    if (review->instr->mode == PTO_CROSS_VECTORS && review->core == PTO_CUBE_CORE)
        return pto_fault(review->error, PTO_KIND_FLAG,
                         "mode vectors joins the two vector cores; a cube core cannot use it");
    return review_cross_wait(review);
}

const pto_form pto_form_flag = {.fields = PTO_HAS(FROM) | PTO_HAS(TO) | PTO_HAS(ID),
                                .review = review_flag};
const pto_form pto_form_barrier = {.fields = PTO_HAS(PIPE), .review = review_barrier};
const pto_form pto_form_cross_set = {.fields = PTO_HAS(PIPE) | PTO_HAS(MODE) | PTO_HAS(ID),
                                     .modes = cross_modes,
                                     .review = review_cross_set};
const pto_form pto_form_cross_wait = {
    .pipe = PTO_PIPE_S, .fields = PTO_HAS(ID), .review = review_cross_wait};
const pto_form pto_form_nop = {.pipe = PTO_PIPE_S};
