/* Explains a hang once no event is left: what each blocked pipe waits for, and what has become of
 * those that could have given it. */
#include "sim/engine/state.h"

#include "base/text.h"

#include <inttypes.h>
#include <stdlib.h>

enum { MAX_CORES_SHOWN = 9, MAX_SENDERS_SHOWN = 3, MAX_INSTRUCTIONS_READ = 1 << 18 };

typedef enum { NONE_LEFT, QUEUED, NOT_DISPATCHED } set_state;

/* The next set of one flag. */
typedef struct {
    const char *file;
    uint32_t line;
    uint8_t state, pipe;
} next_set;

/* What a core has yet to do. */
typedef struct {
    bool is_complete;       /* its stream was read to the end */
    bool holds_an_instr;    /* the scalar unit is stopped at `undispatched` */
    pto_instr undispatched; /* without its operands */
    next_set flag[PTO_PIPE_COUNT][PTO_PIPE_COUNT][PTO_MAX_EVENT_IDS];
    next_set cross[PTO_CROSS_MODE_COUNT][PTO_MAX_CROSS_IDS];
} outlook;

typedef struct {
    pto_timing *timing;
    outlook **outlooks; /* by core, made when first needed */
    pto_text text;
} report;

static void note_set(outlook *ahead, const pto_instr *instr, set_state state)
{
    next_set *next = instr->op == PTO_SET_FLAG    ? &ahead->flag[instr->from][instr->to][instr->id]
                     : instr->op == PTO_CROSS_SET ? &ahead->cross[instr->mode][instr->id]
                                                  : NULL;
    if (next && next->state == NONE_LEFT)
        *next = (next_set){instr->file, instr->line, state, instr->pipe};
}

static void read_queues(outlook *ahead, const pto_core *core)
{
    for (const pto_pipe_state *pipe = core->pipe; pipe < core->pipe + PTO_PIPE_COUNT; pipe++) {
        for (uint64_t at = pipe->head; at < pipe->tail; at++) {
            const pto_queued *entry = &pipe->queue[at & pipe->mask];
            const pto_timed *timed = &entry->timed;
            pto_instr instr = {timed->op,           timed->pipe,        .from = timed->from,
                               timed->to,           timed->id,          (uint8_t)entry->flag,
                               .line = timed->line, .file = timed->file};
            note_set(ahead, &instr, QUEUED);
        }
    }
}

/* Uses up the core's stream, which can never go on. */
static void read_stream(outlook *ahead, pto_core *core)
{
    pto_batch batch = core->batch;
    size_t at = core->next;
    if ((ahead->holds_an_instr = at < batch.count))
        ahead->undispatched = batch.instr[at];
    pto_error ignored;
    for (size_t read = 0; read < MAX_INSTRUCTIONS_READ && !ahead->is_complete; at = 0) {
        for (; at < batch.count; at++, read++)
            note_set(ahead, &batch.instr[at], NOT_DISPATCHED);
        if (pto_stream_next(core->stream, &batch, &ignored) != PTO_OK)
            break;
        ahead->is_complete = batch.count == 0;
    }
    core->batch = (pto_batch){0};
}

/* A core that has left the gang has nothing more to give it. */
static const outlook *outlook_of(report *self, const pto_gang *gang, pto_core *core)
{
    static const outlook finished = {.is_complete = true};
    if (core->gang != gang || core->phase == PTO_CORE_FINISHED)
        return &finished;
    outlook **ahead = &self->outlooks[core->place.core];
    if (*ahead)
        return *ahead;
    if (!(*ahead = calloc(1, sizeof **ahead))) {
        self->text.failed = true;
        return &finished;
    }
    read_queues(*ahead, core);
    (*ahead)->is_complete = core->phase != PTO_CORE_RUNNING;
    if (core->phase == PTO_CORE_RUNNING)
        read_stream(*ahead, core);
    return *ahead;
}

static void describe_set(pto_text *text, const outlook *ahead, const next_set *next)
{
    if (next->state == NONE_LEFT)
        pto_text_add(text, ahead->is_complete ? "has no set of it left"
                                              : "has no set of it as far as its stream was read");
    else
        pto_text_add(text, "sets it at %s:%" PRIu32 ", which is %s%s",
                     next->file ? next->file : "?", next->line,
                     next->state == QUEUED ? "queued on blocked pipe " : "not dispatched yet",
                     next->state == QUEUED ? pto_pipe_names[next->pipe] : "");
}

static void begin_line(pto_text *text, pto_pipe pipe, const char *file, uint32_t line, pto_op op)
{
    pto_text_add(text, "\n    pipe %s, %s:%" PRIu32 ": %s ", pto_pipe_names[pipe],
                 file ? file : "?", line, pto_ops[op].name);
}

static void describe_pipe(pto_text *text, const outlook *ahead, const pto_timed *head)
{
    begin_line(text, head->pipe, head->file, head->line, head->op);
    if (head->op != PTO_WAIT_FLAG) {
        pto_text_add(text, "waits for the unit flag from pipe %s",
                     pto_pipe_names[head->pipe == PTO_PIPE_M ? PTO_PIPE_FIX : PTO_PIPE_M]);
        return;
    }
    const char *from = pto_pipe_names[head->from], *to = pto_pipe_names[head->to];
    const next_set *next = &ahead->flag[head->from][head->to][head->id];
    pto_text_add(text, "waits for flag (%s, %s, %d); pipe %s ", from, to, head->id, from);
    describe_set(text, ahead, next);
    if (next->state != NONE_LEFT || ahead->is_complete)
        pto_text_add(text, "; to mend it, put SET_FLAG from=%s to=%s id=%d before the wait", from,
                     to, head->id);
}

static bool has_member(const pto_lane_set *set, pto_task_kind kind, uint32_t member)
{
    uint32_t lanes = (uint32_t)pto_task_lanes(kind);
    return member / lanes - set->first_task < set->tasks &&
           set->lane_mask & PTO_BIT(member % lanes);
}

/* Whether `sender` can signal `receiver` in this mode. */
static bool reaches(const pto_core *receiver, uint32_t sender, pto_cross_mode mode)
{
    pto_cross_route route;
    pto_error illegal;
    pto_task_kind kind = receiver->gang->kind;
    return !(mode == PTO_CROSS_VECTORS && receiver->place.kind == PTO_CUBE_CORE) &&
           pto_cross_route_of(kind, receiver->place.gang_tasks, sender, mode, &route, &illegal) ==
               PTO_OK &&
           has_member(&route.receivers, kind, receiver->member);
}

/* The mode in which some sender has set the flag or will; failing that, the usual one. */
static pto_cross_mode likely_mode(report *self, const pto_core *core, int id)
{
    const pto_gang *gang = core->gang;
    for (pto_cross_mode mode = PTO_CROSS_MODE_COUNT; mode-- > 0;)
        for (uint32_t member = 0; member < gang->members; member++)
            if (reaches(core, member, mode) &&
                ((gang->pending && gang->pending[member].count[mode][id]) ||
                 outlook_of(self, gang, self->timing->cores[gang->core[member]])
                         ->cross[mode][id]
                         .state != NONE_LEFT))
                return mode;
    return gang->kind == PTO_TASK_MIXED ? PTO_CROSS_PAIR : PTO_CROSS_ALL;
}

static void describe_senders(report *self, const pto_core *core, int id)
{
    const pto_gang *gang = core->gang;
    pto_cross_mode mode = likely_mode(self, core, id);
    uint32_t missing = 0;
    pto_text_add(&self->text, "waits for cross-core flag %d", id);
    for (uint32_t member = 0; member < gang->members; member++) {
        if (!reaches(core, member, mode) ||
            (gang->pending && gang->pending[member].count[mode][id]) ||
            missing++ >= MAX_SENDERS_SHOWN)
            continue;
        pto_core *sender = self->timing->cores[gang->core[member]];
        const outlook *ahead = outlook_of(self, gang, sender);
        pto_text_add(&self->text, "; %s core %" PRIu32 " ", pto_core_kind_names[sender->place.kind],
                     sender->place.index);
        describe_set(&self->text, ahead, &ahead->cross[mode][id]);
    }
    if (missing > MAX_SENDERS_SHOWN)
        pto_text_add(&self->text, "; %" PRIu32 " more senders have not set it",
                     missing - MAX_SENDERS_SHOWN);
}

static void describe_scalar_unit(report *self, const pto_core *core, const pto_instr *instr)
{
    begin_line(&self->text, PTO_PIPE_S, instr->file, instr->line, instr->op);
    if (instr->op == PTO_CROSS_WAIT)
        describe_senders(self, core, instr->id);
    else if (instr->pipe == PTO_PIPE_ALL)
        pto_text_add(&self->text, "waits for every pipe to finish");
    else
        pto_text_add(&self->text, "waits for room in the queue of pipe %s",
                     pto_pipe_names[instr->pipe]);
}

static void describe_core(report *self, pto_core *core)
{
    const outlook *ahead = outlook_of(self, core->gang, core);
    pto_text_add(&self->text, "\n  %s core %" PRIu32 ", task %" PRIu64 ":%s",
                 pto_core_kind_names[core->place.kind], core->place.index, core->place.task->number,
                 core->phase == PTO_CORE_FINISHED ? " finished" : "");
    for (const pto_pipe_state *pipe = core->pipe; pipe < core->pipe + PTO_PIPE_COUNT; pipe++)
        if (pipe->head != pipe->tail)
            describe_pipe(&self->text, ahead, &pipe->queue[pipe->head & pipe->mask].timed);
    if (ahead->holds_an_instr && core->pipe[PTO_PIPE_S].head == core->pipe[PTO_PIPE_S].tail)
        describe_scalar_unit(self, core, &ahead->undispatched);
    for (int id = 0; id < PTO_MAX_CROSS_IDS; id++)
        if (core->cross[id].given)
            pto_text_add(&self->text,
                         "\n    cross-core flag %d: %" PRIu64 " received, %" PRIu64 " taken", id,
                         core->cross[id].given, core->cross[id].taken);
}

pto_status pto_report_deadlock(pto_timing *timing)
{
    report self = {timing, (outlook **)calloc(timing->core_count, sizeof(outlook *))};
    if (!self.outlooks)
        return pto_out_of_memory(timing->error);
    pto_text_add(&self.text, "nothing can advance after cycle %" PRIu64, timing->result->cycles);
    uint32_t count = 0;
    /* Blocked cores come first, then the finished lanes of their tasks. */
    for (int finished = 0; finished < 2; finished++) {
        for (uint32_t i = 0; i < timing->core_count; i++) {
            pto_core *core = timing->cores[i];
            if (core && core->gang && (core->phase == PTO_CORE_FINISHED) == finished &&
                count++ < MAX_CORES_SHOWN)
                describe_core(&self, core);
        }
    }
    if (count > MAX_CORES_SHOWN)
        pto_text_add(&self.text, "\n  and %" PRIu32 " more cores", count - MAX_CORES_SHOWN);
    bool added = !self.text.failed && pto_findings_add(&timing->result->faults, PTO_KIND_DEADLOCK,
                                                       pto_text_str(&self.text));
    pto_text_free(&self.text);
    for (uint32_t i = 0; i < timing->core_count; i++)
        free(self.outlooks[i]);
    free((void *)self.outlooks);
    return added ? PTO_OK : pto_out_of_memory(timing->error);
}
