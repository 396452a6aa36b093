/* Order inside one core: a vector clock for each pipe, carried from pipe to pipe by flags. */
#include "sim/check/state.h"

#include <stdlib.h>

typedef enum { SET_TWICE, SET_EARLY, LEFT_RAISED } flag_fault;

static __attribute__((cold)) void report_flag(pto_checker *checker, const pto_checked_lane *lane,
                                              flag_fault fault, pto_site first, pto_site second,
                                              pto_pipe to, int id)
{
    if (!pto_folder_count(&checker->faults,
                          (pto_finding_key){PTO_KIND_FLAG, to << 8 | fault, first, second}))
        return;
    const char *setter = pto_pipe_names[second.pipe], *waiter = pto_pipe_names[to];
    pto_text text = {0};
    pto_print_whereabouts(&text, lane->where);
    pto_text_add(&text, ": flag (%s, %s, %d) ", setter, waiter, id);
    pto_text_add(&text, fault == LEFT_RAISED ? "is left raised at the end of the task by "
                        : fault == SET_TWICE ? "is set by "
                                             : "may be set by ");
    pto_print_site(&text, second);
    if (fault == LEFT_RAISED) {
        pto_text_add(&text,
                     ", and would leak into the next kernel; to mend it, end with WAIT_FLAG "
                     "from=%s to=%s id=%d",
                     setter, waiter, id);
    } else {
        pto_text_add(&text, fault == SET_TWICE ? " while still raised by " : " before ");
        pto_print_site(&text, first);
        pto_text_add(&text,
                     "%s, so a signal is lost; to mend it, use another id, or order the set after "
                     "the last wait with a flag from %s to %s",
                     fault == SET_EARLY ? " has lowered it" : "", waiter, setter);
    }
    pto_folder_describe(&checker->faults, &text);
}

static __attribute__((noinline)) bool add_flag(pto_checked_lane *lane, size_t number)
{
    if (!PTO_PUSH(lane->flags, (pto_checked_flag){0}))
        return false;
    lane->flag_place[number] = (uint16_t)lane->flags.count;
    return true;
}

/* The flag has been set at some time. */
PTO_INLINE pto_checked_flag *flag_at(const pto_checked_lane *lane, size_t number)
{
    return &lane->flags.items[lane->flag_place[number] - 1];
}

PTO_INLINE void set_flag(pto_checker *checker, pto_checked_lane *lane, const pto_instr *instr)
{
    size_t number = pto_flag_of(instr);
    if (PTO_UNLIKELY(!lane->flag_place[number] && !add_flag(lane, number))) {
        checker->out_of_memory = lane->stuck = true;
        return;
    }
    pto_checked_flag *flag = flag_at(lane, number);
    pto_clock *known = &lane->known[instr->from];
    if (PTO_UNLIKELY(lane->order.raised[number] > 1))
        report_flag(checker, lane, SET_TWICE, flag->set, pto_site_of(instr), instr->to, instr->id);
    else if (PTO_UNLIKELY(flag->task == lane->where.task + 1 &&
                          !pto_clock_reaches(known, &flag->clock)))
        report_flag(checker, lane, SET_EARLY, flag->wait, pto_site_of(instr), instr->to, instr->id);
    flag->clock = *known;
    flag->clock.at[instr->from] = lane->issued.at[instr->from];
    flag->set = pto_site_of(instr);
    flag->task = lane->where.task + 1;
    lane->raised_flags++;
}

void pto_lane_learn(pto_checked_lane *lane, const pto_clock *clock)
{
    for (uint32_t pipes = pto_core_pipes(lane->where.core_kind); pipes; pipes &= pipes - 1)
        pto_clock_join(&lane->known[__builtin_ctz(pipes)], clock);
}

PTO_INLINE void wait_flag(pto_checked_lane *lane, const pto_instr *instr)
{
    size_t number = pto_flag_of(instr);
    pto_checked_flag *flag = flag_at(lane, number);
    flag->wait = pto_site_of(instr);
    lane->raised_flags--;
    if (instr->to == PTO_PIPE_S) {
        pto_lane_learn(lane, &flag->clock);
    } else {
        pto_clock_join(&lane->known[instr->to], &flag->clock);
    }
    if (lane->order.raised[number])
        return;
    if (instr->to != PTO_PIPE_S) {
        flag->clock = lane->known[instr->to];
        flag->clock.at[instr->to] = lane->issued.at[instr->to];
    }
    flag->clock.at[instr->from] = 0; /* the next set follows all of its own pipe */
}

static void drain_core(pto_checked_lane *lane)
{
    pto_lane_learn(lane, &lane->issued);
    for (pto_buffer buffer = 0; buffer < PTO_BUFFER_COUNT; buffer++)
        pto_shadow_clear(&lane->shadow[buffer]);
}

/* Whether an instruction is long enough for the next to chain on, or hands over block by block. */
PTO_INLINE bool streams(const pto_limits *limits, const pto_instr *instr)
{
    if (instr->pipe == PTO_PIPE_M)
        return pto_ceil_div(instr->tile[1].valid_rows, PTO_FRACTAL_ROWS) *
                   pto_ceil_div(instr->tile[2].valid_cols, PTO_FRACTAL_ROWS) >=
               limits->cube_chain_fractals;
    if (instr->pipe != PTO_PIPE_V)
        return instr->unit_flag;
    uint64_t widest_bytes = 0;
    for (int i = 0; i < instr->tile_count; i++)
        if (pto_form_of(instr)->operand[i].access != PTO_CLOBBER)
            widest_bytes =
                PTO_MAX(widest_bytes, (uint64_t)instr->span[i].count * instr->span[i].run_bytes);
    return widest_bytes + limits->repeat_bytes >
           (uint64_t)limits->vector_chain_repeats * limits->repeat_bytes;
}

static __attribute__((noinline)) void digest_anew(const pto_checker *checker,
                                                  const pto_instr *instr, pto_digest *digest)
{
    digest->kin = instr->kin;
    digest->is_tracked_globally = instr->window && instr->box->run_bytes &&
                                  checker->tensors[instr->window->tensor].role != PTO_INPUT;
    pto_plan_touches(&digest->touches, instr, streams(&checker->limits, instr));
}

PTO_INLINE void do_work(pto_checker *checker, pto_checked_lane *lane, const pto_instr *instr)
{
    pto_pipe pipe = instr->pipe;
    uint64_t tick = ++lane->issued.at[pipe];
    if (pipe == PTO_PIPE_FIX && instr->unit_flag)
        pto_clock_join(&lane->known[pipe], &lane->final_matmul);
    else if (instr->unit_flag == PTO_UNIT_FLAG_FINAL)
        lane->final_matmul = pto_conveyed(lane, pipe);
    else if (pipe == PTO_PIPE_S || (pipe == PTO_PIPE_V && !checker->limits.vector_chain_repeats))
        lane->known[pipe].at[pipe] = tick - 1;
    pto_digest *digest = &checker->digests[instr->kin % PTO_DIGESTS];
    if (PTO_UNLIKELY(digest->kin != instr->kin || !instr->kin))
        digest_anew(checker, instr, digest);
    pto_toucher toucher = {instr, &lane->known[pipe], tick, &lane->where, &checker->faults};
    checker->out_of_memory |= !pto_shadow_enter(lane->shadow, &digest->touches, &toucher);
    if (!pto_undefined_is_settled(&lane->undefined, instr))
        pto_undefined_follow(&lane->undefined, instr, &lane->where);
    if (digest->is_tracked_globally)
        pto_check_global(checker, lane, instr);
}

PTO_INLINE void carry_out(pto_checker *checker, pto_checked_lane *lane, const pto_instr *instr)
{
    if (instr->op == PTO_SET_FLAG)
        set_flag(checker, lane, instr);
    else if (instr->op == PTO_WAIT_FLAG)
        wait_flag(lane, instr);
    else if (instr->tile_count || instr->window)
        do_work(checker, lane, instr);
    else if (instr->pipe == PTO_PIPE_ALL)
        drain_core(lane);
    else if (instr->op == PTO_BARRIER)
        lane->known[instr->pipe].at[instr->pipe] = lane->issued.at[instr->pipe];
    else if (instr->op == PTO_CROSS_SET || instr->op == PTO_CROSS_WAIT)
        pto_check_cross_flag(checker, lane, instr);
}

static void release_held(pto_checker *checker, pto_checked_lane *lane)
{
    uint64_t unused;
    for (const pto_instr *instr;
         !lane->stuck && (instr = pto_order_release(&lane->order, &unused));)
        carry_out(checker, lane, instr);
}

void pto_lane_check(pto_checker *checker, pto_checked_lane *lane, const pto_instr *instr,
                    size_t count)
{
    for (const pto_instr *end = instr + count; instr < end && !lane->stuck; instr++) {
        pto_order_verdict verdict = pto_order_offer(&lane->order, instr, 0);
        if (PTO_UNLIKELY(verdict != PTO_ORDER_NOW)) {
            lane->stuck = verdict != PTO_ORDER_HELD;
            checker->out_of_memory |= verdict == PTO_ORDER_NO_MEMORY;
            continue;
        }
        carry_out(checker, lane, instr);
        if (PTO_UNLIKELY(lane->order.held_count))
            release_held(checker, lane);
    }
    checker->out_of_memory |= lane->undefined.out_of_memory;
}

void pto_lane_begin(pto_checked_lane *lane)
{
    lane->issued = lane->final_matmul = (pto_clock){{0}};
    memset(lane->known, 0, sizeof lane->known);
    for (pto_buffer buffer = 0; buffer < PTO_BUFFER_COUNT; buffer++)
        pto_shadow_clear(&lane->shadow[buffer]);
    pto_undefined_clear(&lane->undefined);
}

void pto_lane_end(pto_checker *checker, pto_checked_lane *lane)
{
    if (lane->raised_flags == 0)
        return;
    for (pto_pipe from = 0; from < PTO_PIPE_COUNT; from++)
        for (pto_pipe to = 0; to < PTO_PIPE_COUNT; to++)
            for (int id = 0; id < PTO_MAX_EVENT_IDS; id++)
                if (lane->order.raised[pto_flag_number(from, to, (size_t)id)])
                    report_flag(checker, lane, LEFT_RAISED, (pto_site){0},
                                flag_at(lane, pto_flag_number(from, to, (size_t)id))->set, to, id);
    lane->raised_flags = 0;
    pto_order_reset(&lane->order);
}

void pto_lane_free(pto_checked_lane *lane)
{
    if (!lane)
        return;
    for (pto_buffer buffer = 0; buffer < PTO_BUFFER_COUNT; buffer++)
        pto_shadow_free(&lane->shadow[buffer]);
    pto_undefined_free(&lane->undefined);
    pto_order_reset(&lane->order);
    free(lane->flags.items);
    free(lane);
}
