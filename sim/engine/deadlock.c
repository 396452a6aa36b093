/* Says what each blocked pipe waits for, once no event is left. */
#include "sim/engine/state.h"

#include "base/text.h"

#include <inttypes.h>

enum { MAX_CORES_SHOWN = 6 };

static void describe_core(pto_text *text, const pto_core *core)
{
    pto_text_add(text, "\n  %s core %" PRIu32 ", task %" PRIu64 ":",
                 pto_core_kind_names[core->place.kind], core->place.index,
                 core->place.task->number);
    for (pto_pipe id = 0; id < PTO_PIPE_COUNT; id++) {
        const pto_pipe_state *pipe = &core->pipe[id];
        if (pipe->head == pipe->tail)
            continue;
        const pto_timed *head = &pipe->queue[pipe->head & pipe->mask].timed;
        pto_text_add(text, "\n    pipe %s, %s:%" PRIu32 ": %s", pto_pipe_names[id],
                     head->file ? head->file : "?", head->line, pto_ops[head->op].name);
        if (head->op == PTO_WAIT_FLAG)
            pto_text_add(text, " waits for flag (%s, %s, %d), which only pipe %s can set",
                         pto_pipe_names[head->from], pto_pipe_names[head->to], head->id,
                         pto_pipe_names[head->from]);
        else
            pto_text_add(text, " waits for the unit flag");
    }
    const pto_instr *next = core->next < core->batch.count ? &core->batch.instr[core->next] : NULL;
    if (next && next->op == PTO_CROSS_WAIT)
        pto_text_add(text, "\n    pipe S, %s:%" PRIu32 ": CROSS_WAIT waits for cross-core flag %d",
                     next->file ? next->file : "?", next->line, next->id);
}

pto_status pto_report_deadlock(pto_timing *timing)
{
    pto_text text = {0};
    pto_text_add(&text, "nothing can advance after cycle %" PRIu64, timing->result->cycles);
    uint32_t blocked = 0;
    for (uint32_t i = 0; i < timing->core_count; i++) {
        const pto_core *core = timing->cores[i];
        if (core && (core->phase == PTO_CORE_RUNNING || core->phase == PTO_CORE_DRAINING) &&
            blocked++ < MAX_CORES_SHOWN)
            describe_core(&text, core);
    }
    if (blocked > MAX_CORES_SHOWN)
        pto_text_add(&text, "\n  and %" PRIu32 " more cores", blocked - MAX_CORES_SHOWN);
    bool added = !text.failed &&
                 pto_findings_add(&timing->result->faults, PTO_KIND_DEADLOCK, pto_text_str(&text));
    pto_text_free(&text);
    return added ? PTO_OK : pto_out_of_memory(timing->error);
}
