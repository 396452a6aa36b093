/* Every signal is a sum of changes. Cores run ahead of each other, so changes arrive out of order;
 * they are held until no core can add an earlier one. */
#include "sim/report/waveform.h"

#include "sim/report/slice.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

/* A core's signals. */
enum {
    TASK,
    CROSS_SET,
    BUSY,
    WAITING = BUSY + PTO_PIPE_COUNT,
    QUEUED = WAITING + PTO_PIPE_COUNT,
    FLAGS = QUEUED + PTO_PIPE_COUNT, /* by the pipe that sets, then the one that waits */
    SIGNALS_PER_CORE = FLAGS + PTO_PIPE_COUNT * PTO_PIPE_COUNT
};

enum { TASK_BITS = 32, QUEUE_BITS = 16, FEWEST_CHANGES_TO_SORT = 1 << 15, RADIX_BITS = 11 };

typedef struct {
    uint64_t cycle;
    uint32_t signal, addend; /* which wraps round to subtract */
} change;

typedef struct {
    uint32_t value, written;
    int bits; /* 0 if the signal is not declared */
} signal_state;

typedef struct {
    uint64_t earliest_cycle; /* of the changes still to come from its task; UINT64_MAX if idle */
    uint64_t dispatch_cycle[PTO_PIPE_COUNT]; /* of the last instruction that was timed */
    int64_t untimed[PTO_PIPE_COUNT];
    uint32_t raised[PTO_PIPE_COUNT][PTO_PIPE_COUNT];
} core_state;

struct pto_waveform {
    pto_observer observer;
    FILE *stream;
    double clock_mhz;
    uint64_t from_cycle, to_cycle, launch_cycle, written_cycle;
    uint32_t core_count;
    core_state *cores;
    signal_state *signals;
    PTO_ARRAY(change) held, spare; /* the second is room for sorting */
    size_t sort_at;
    bool is_open, out_of_memory;
};

static char *put_code(char *at, uint32_t signal)
{
    enum { LETTERS = 'z' - 'A' + 1 };
    do
        *at++ = (char)('A' + signal % LETTERS);
    while (signal /= LETTERS);
    return at;
}

static void write_value(const pto_waveform *waveform, uint32_t signal)
{
    signal_state *state = &waveform->signals[signal];
    char line[64], *at = line;
    bool vector = state->bits > 1;
    if (vector)
        *at++ = 'b';
    for (int bit = PTO_MIN(state->bits, 32 - __builtin_clz(state->value | 1)); bit-- > 0;)
        *at++ = (char)('0' + (state->value >> bit & 1));
    if (vector)
        *at++ = ' ';
    *(at = put_code(at, signal)) = '\n';
    fwrite_unlocked(line, 1, (size_t)(at + 1 - line), waveform->stream);
    state->written = state->value;
}

static void write_time(pto_waveform *waveform, uint64_t cycle)
{
    char line[32] = "#";
    char *end =
        pto_put_digits(line + 1, (uint64_t)((double)cycle * 1e6 / waveform->clock_mhz + 0.5));
    *end = '\n';
    fwrite_unlocked(line, 1, (size_t)(end + 1 - line), waveform->stream);
    waveform->written_cycle = cycle;
}

static void write_if_changed(pto_waveform *waveform, uint32_t signal, uint64_t cycle)
{
    if (waveform->signals[signal].value == waveform->signals[signal].written)
        return;
    if (cycle > waveform->written_cycle)
        write_time(waveform, cycle);
    write_value(waveform, signal);
}

/* Writes the value that each signal has when the window opens, once. */
static void open_window(pto_waveform *waveform)
{
    if (waveform->is_open)
        return;
    waveform->is_open = true;
    write_time(waveform, waveform->from_cycle);
    fputs("$dumpvars\n", waveform->stream);
    for (uint32_t signal = 0; signal < waveform->core_count * SIGNALS_PER_CORE; signal++)
        if (waveform->signals[signal].bits)
            write_value(waveform, signal);
    fputs("$end\n", waveform->stream);
}

/* A radix sort by cycle, which is several times faster here than qsort. */
static const change *sorted(change *items, change *room, size_t count)
{
    uint64_t first = UINT64_MAX, last = 0;
    for (size_t i = 0; i < count; i++) {
        first = PTO_MIN(first, items[i].cycle);
        last = PTO_MAX(last, items[i].cycle);
    }
    for (int shift = 0; count && shift < 64 && (last - first) >> shift; shift += RADIX_BITS) {
        size_t place[PTO_BIT(RADIX_BITS) + 1] = {0};
        for (size_t i = 0; i < count; i++)
            place[((items[i].cycle - first) >> shift) % PTO_BIT(RADIX_BITS) + 1]++;
        for (size_t digit = 1; digit < PTO_BIT(RADIX_BITS); digit++)
            place[digit] += place[digit - 1];
        for (size_t i = 0; i < count; i++)
            room[place[((items[i].cycle - first) >> shift) % PTO_BIT(RADIX_BITS)]++] = items[i];
        change *filled = room;
        room = items;
        items = filled;
    }
    return items;
}

static void write_changes_before(pto_waveform *waveform, uint64_t cycle)
{
    change *held = waveform->held.items, *due = waveform->spare.items;
    size_t kept = 0, count = 0;
    for (size_t i = 0; i < waveform->held.count; i++)
        *(held[i].cycle < cycle ? &due[count++] : &held[kept++]) = held[i];
    waveform->held.count = kept;
    waveform->sort_at = 2 * kept + FEWEST_CHANGES_TO_SORT;
    const change *order = count ? sorted(due, held + kept, count) : NULL;
    for (size_t first = 0, end = 0; first < count; first = end) {
        uint64_t now = order[first].cycle;
        if (now > waveform->from_cycle)
            open_window(waveform);
        for (; end < count && order[end].cycle == now; end++)
            waveform->signals[order[end].signal].value += order[end].addend;
        for (size_t i = first; waveform->is_open && i < end; i++)
            write_if_changed(waveform, order[i].signal, now);
    }
}

/* No task that has yet to start can do so before `now_cycle`. */
static void write_settled_changes(pto_waveform *waveform, uint64_t now_cycle)
{
    if (waveform->held.count < waveform->sort_at)
        return;
    for (uint32_t core = 0; core < waveform->core_count; core++)
        now_cycle = PTO_MIN(now_cycle, waveform->cores[core].earliest_cycle);
    write_changes_before(waveform, waveform->launch_cycle + now_cycle);
}

static void add(pto_waveform *waveform, const pto_place_info *place, uint32_t signal,
                uint64_t cycle, uint32_t addend)
{
    change next = {waveform->launch_cycle + cycle, place->core * SIGNALS_PER_CORE + signal, addend};
    if (!addend || !waveform->signals[next.signal].bits || next.cycle >= waveform->to_cycle)
        return;
    waveform->out_of_memory |=
        !PTO_RESERVE(waveform->spare, waveform->held.count + 1) || !PTO_PUSH(waveform->held, next);
}

static void add_between(pto_waveform *waveform, const pto_place_info *place, uint32_t signal,
                        uint64_t from_cycle, uint64_t to_cycle, uint32_t addend)
{
    if (from_cycle >= to_cycle || waveform->launch_cycle + to_cycle <= waveform->from_cycle)
        return;
    add(waveform, place, signal, from_cycle, addend);
    add(waveform, place, signal, to_cycle, -addend);
}

static pto_status outcome(const pto_waveform *waveform, pto_error *error)
{
    return waveform->out_of_memory ? pto_out_of_memory(error) : PTO_OK;
}

static void move_flags(pto_waveform *waveform, const pto_place_info *place, pto_pipe from,
                       pto_pipe to, uint64_t cycle, uint32_t now_raised)
{
    uint32_t *raised = &waveform->cores[place->core].raised[from][to];
    add(waveform, place, FLAGS + from * PTO_PIPE_COUNT + to, cycle, now_raised - *raised);
    *raised = now_raised;
}

static pto_status on_timed(pto_observer *self, const pto_place_info *place, const pto_timed *timed,
                           pto_error *error)
{
    pto_waveform *waveform = (pto_waveform *)self;
    core_state *core = &waveform->cores[place->core];
    uint32_t pipe = timed->pipe % PTO_PIPE_ALL;
    core->untimed[pipe]--;
    core->dispatch_cycle[pipe] = timed->dispatch_cycle;
    bool waits =
        timed->op == PTO_WAIT_FLAG || timed->op == PTO_CROSS_WAIT || timed->op == PTO_BARRIER;
    add_between(waveform, place, QUEUED + pipe, timed->dispatch_cycle, timed->start_cycle, 1);
    add_between(waveform, place, (waits ? WAITING : BUSY) + pipe, timed->start_cycle,
                timed->free_cycle, 1);
    if (timed->op == PTO_SET_FLAG || timed->op == PTO_WAIT_FLAG) {
        uint32_t others = core->raised[timed->from][timed->to] & ~PTO_BIT(timed->id);
        move_flags(waveform, place, timed->from, timed->to, timed->done_cycle,
                   waits ? others : others | PTO_BIT(timed->id));
    } else if (timed->op == PTO_CROSS_SET) {
        add_between(waveform, place, CROSS_SET, timed->done_cycle, timed->done_cycle + 1, 1);
    }
    return outcome(waveform, error);
}

static pto_status on_scalar_work(pto_observer *self, const pto_place_info *place,
                                 const pto_instr *next, uint64_t from_cycle, uint64_t to_cycle,
                                 pto_error *error)
{
    (void)next;
    add_between((pto_waveform *)self, place, BUSY + PTO_PIPE_S, from_cycle, to_cycle, 1);
    return outcome((pto_waveform *)self, error);
}

/* Dispatch is in order, so what a pipe still holds came after the last instruction that left it,
 * and all the rest after the last that left any pipe. */
static pto_status on_dispatch(pto_observer *self, const pto_place_info *place,
                              const pto_instr *instr, size_t count, uint64_t position,
                              pto_error *error)
{
    (void)position, (void)error;
    core_state *core = &((pto_waveform *)self)->cores[place->core];
    for (size_t i = 0; i < count; i++)
        core->untimed[instr[i].pipe % PTO_PIPE_ALL]++;
    uint64_t latest = 0, oldest_held = UINT64_MAX;
    for (pto_pipe pipe = 0; pipe < PTO_PIPE_COUNT; pipe++) {
        latest = PTO_MAX(latest, core->dispatch_cycle[pipe]);
        if (core->untimed[pipe])
            oldest_held = PTO_MIN(oldest_held, core->dispatch_cycle[pipe]);
    }
    core->earliest_cycle = PTO_MAX(core->earliest_cycle, PTO_MIN(latest, oldest_held));
    return PTO_OK;
}

static uint32_t task_signal(const pto_place_info *place)
{
    return (uint32_t)place->task->number + 1;
}

static pto_status on_lane_start(pto_observer *self, const pto_place_info *place, uint64_t cycle,
                                pto_error *error)
{
    pto_waveform *waveform = (pto_waveform *)self;
    waveform->cores[place->core] = (core_state){cycle};
    add(waveform, place, TASK, cycle, task_signal(place));
    return outcome(waveform, error);
}

static pto_status on_lane_end(pto_observer *self, const pto_place_info *place, uint64_t cycle,
                              pto_error *error)
{
    pto_waveform *waveform = (pto_waveform *)self;
    add(waveform, place, TASK, cycle, -task_signal(place));
    for (pto_pipe from = 0; from < PTO_PIPE_COUNT; from++)
        for (pto_pipe to = 0; to < PTO_PIPE_COUNT; to++)
            move_flags(waveform, place, from, to, cycle, 0);
    waveform->cores[place->core].earliest_cycle = UINT64_MAX;
    write_settled_changes(waveform, cycle);
    return outcome(waveform, error);
}

static pto_status on_transfer(pto_observer *self, uint64_t from_cycle, uint64_t to_cycle,
                              const pto_global_traffic *total, pto_error *error)
{
    (void)to_cycle, (void)total, (void)error;
    write_settled_changes((pto_waveform *)self, from_cycle);
    return PTO_OK;
}

static void declare(pto_waveform *waveform, uint32_t signal, int bits, const char *prefix,
                    const char *name)
{
    char code[8];
    *put_code(code, signal) = '\0';
    waveform->signals[signal].bits = bits;
    fprintf(waveform->stream, "$var wire %d %s %s%s $end\n", bits, code, prefix, name);
}

static void declare_core(pto_waveform *waveform, uint32_t core, pto_core_kind kind, uint32_t index)
{
    uint32_t first = core * SIGNALS_PER_CORE, pipes = pto_core_pipes(kind);
    fprintf(waveform->stream, "$scope module %s%" PRIu32 " $end\n", pto_core_kind_names[kind],
            index);
    declare(waveform, first + TASK, TASK_BITS, "", "task");
    declare(waveform, first + CROSS_SET, PTO_PIPE_COUNT, "", "cross_sets");
    for (pto_pipe pipe = 0; pipe < PTO_PIPE_COUNT; pipe++) {
        if (!(pipes & PTO_BIT(pipe)))
            continue;
        fprintf(waveform->stream, "$scope module %s $end\n", pto_pipe_names[pipe]);
        declare(waveform, first + BUSY + pipe, 1, "", "busy");
        declare(waveform, first + WAITING + pipe, 1, "", "waiting");
        if (pipe != PTO_PIPE_S)
            declare(waveform, first + QUEUED + pipe, QUEUE_BITS, "", "queued");
        for (pto_pipe to = 0; to < PTO_PIPE_COUNT; to++)
            if (to != pipe && pipes & PTO_BIT(to))
                declare(waveform, first + FLAGS + pipe * PTO_PIPE_COUNT + to, PTO_MAX_EVENT_IDS,
                        "flags_to_", pto_pipe_names[to]);
        fputs("$upscope $end\n", waveform->stream);
    }
    fputs("$upscope $end\n", waveform->stream);
}

static void write_header(pto_waveform *waveform, uint32_t cube_cores,
                         const pto_selection *selection)
{
    fputs("$version ptosim " PTO_VERSION " $end\n$timescale 1 ps $end\n$scope module npu $end\n",
          waveform->stream);
    for (uint32_t core = 0; core < waveform->core_count; core++) {
        pto_core_kind kind = core < cube_cores ? PTO_CUBE_CORE : PTO_VECTOR_CORE;
        uint32_t index = core < cube_cores ? core : core - cube_cores;
        if (pto_selection_has_core(selection, kind, index))
            declare_core(waveform, core, kind, index);
    }
    fputs("$upscope $end\n$enddefinitions $end\n", waveform->stream);
}

pto_waveform *pto_waveform_create(FILE *stream, const pto_chip *chip,
                                  const pto_selection *selection, uint64_t from_cycle,
                                  uint64_t to_cycle)
{
    pto_waveform *waveform = malloc(sizeof *waveform);
    if (!waveform)
        return NULL;
    uint32_t cores = (uint32_t)chip->cube_cores * PTO_MAX_LANES;
    *waveform = (pto_waveform){
        {on_lane_start, on_dispatch, on_timed, on_lane_end, on_transfer, on_scalar_work},
        stream,
        chip->clock_mhz,
        from_cycle,
        to_cycle,
        .core_count = cores,
        .cores = calloc(cores, sizeof(core_state)),
        .signals = calloc((size_t)cores * SIGNALS_PER_CORE, sizeof(signal_state))};
    if (!waveform->cores || !waveform->signals) {
        pto_waveform_destroy(waveform);
        return NULL;
    }
    write_header(waveform, (uint32_t)chip->cube_cores, selection);
    return waveform;
}

void pto_waveform_destroy(pto_waveform *waveform)
{
    if (!waveform)
        return;
    free(waveform->cores);
    free(waveform->signals);
    free(waveform->held.items);
    free(waveform->spare.items);
    free(waveform);
}

pto_observer *pto_waveform_begin_launch(pto_waveform *waveform, uint64_t start_cycle,
                                        pto_observer *next)
{
    waveform->launch_cycle = start_cycle;
    for (uint32_t core = 0; core < waveform->core_count; core++)
        waveform->cores[core].earliest_cycle = UINT64_MAX;
    waveform->observer.next = next;
    return &waveform->observer;
}

void pto_waveform_end_launch(pto_waveform *waveform, uint64_t cycles)
{
    write_changes_before(waveform, UINT64_MAX);
    uint64_t end_cycle = PTO_MIN(waveform->launch_cycle + cycles, waveform->to_cycle);
    if (end_cycle > waveform->from_cycle)
        open_window(waveform);
    if (waveform->is_open && end_cycle > waveform->written_cycle)
        write_time(waveform, end_cycle);
    for (uint32_t signal = 0; signal < waveform->core_count * SIGNALS_PER_CORE; signal++) {
        waveform->signals[signal].value = 0;
        write_if_changed(waveform, signal, end_cycle);
    }
}

void pto_waveform_end(pto_waveform *waveform)
{
    open_window(waveform);
}
