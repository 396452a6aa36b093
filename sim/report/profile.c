/* Watches each launch, and passes what the selection keeps to the timeline and the page. */
#include "sim/report/profile.h"

#include "base/file.h"
#include "sim/report/pipes_csv.h"
#include "sim/report/run_page.h"
#include "sim/report/selection.h"
#include "sim/report/timeline.h"
#include "sim/report/waveform.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { TIMELINE, REPORT, PIPES, VCD, FILE_COUNT, CROSS_SLOTS = 1 << 12, STREAM_BYTES = 1 << 18 };

/* Where an arrow would start: 1 + a cycle on the lane that set a flag, or 0 if that is not shown.
 */
typedef uint64_t origin;

typedef struct {
    bool named, shown, running;
    pto_timed task; /* the slice that it is in */
    uint64_t task_number;
    origin last_work[PTO_PIPE_COUNT];
    origin flag[PTO_PIPE_COUNT][PTO_PIPE_COUNT][PTO_MAX_EVENT_IDS];
} core_view;

/* A recent cross-core flag, found by its task or gang, its number and when it arrives. */
typedef struct {
    uint64_t key;
    pto_moment from;
} cross_set;

struct pto_profile {
    pto_observer observer;
    pto_output files[FILE_COUNT];
    pto_selection selection;
    pto_chip chip;
    core_view *cores; /* NULL until the first launch */
    pto_result total;
    uint64_t launch_cycle, end_cycle; /* where this launch starts, and where the last one ended */
    uint64_t drawn_cycle;             /* the latest end of a slice */
    pto_global_traffic traffic;       /* of this launch, so far */
    pto_sites sites;
    pto_timeline timeline;
    pto_run_page *page;
    pto_waveform *waveform;
    pto_bandwidth bandwidth;
    cross_set cross_sets[CROSS_SLOTS];
    char stream_buffer[STREAM_BYTES];
};

static bool in_window(const pto_profile *profile, uint64_t start_cycle, uint64_t end_cycle)
{
    return end_cycle >= profile->bandwidth.from_cycle && start_cycle < profile->bandwidth.to_cycle;
}

/* Leaves the slice's end at 0 if it is not shown. */
static pto_status add_slice(pto_profile *profile, uint32_t core, const pto_timed *timed,
                            pto_slice *slice, pto_error *error)
{
    *slice = (pto_slice){
        core, timed->op == PTO_SLICE_TASK ? PTO_TASK_LANE : timed->pipe % PTO_PIPE_ALL, 0,
        profile->launch_cycle + timed->start_cycle, profile->launch_cycle + timed->free_cycle};
    if (!profile->cores[core].shown || !in_window(profile, slice->start_cycle, slice->end_cycle)) {
        slice->end_cycle = 0;
        return PTO_OK;
    }
    if (!pto_site_of(&profile->sites, timed, &slice->site) ||
        (profile->page && !pto_run_page_add_slice(profile->page, slice)))
        return pto_out_of_memory(error);
    profile->drawn_cycle = PTO_MAX(profile->drawn_cycle, slice->end_cycle);
    if (profile->timeline.stream)
        pto_timeline_slice(&profile->timeline, &profile->sites, slice,
                           profile->cores[core].task_number);
    return PTO_OK;
}

static cross_set *cross_slot(pto_profile *profile, const pto_place_info *place, bool of_gang,
                             int id, uint64_t cycle, uint64_t *key)
{
    uint64_t owner = 2 * (of_gang ? place->gang_first : place->task->number) + of_gang;
    *key = pto_mix64(pto_mix64(owner + 1) + cycle * PTO_MAX_CROSS_IDS + (uint64_t)id);
    return &profile->cross_sets[*key % CROSS_SLOTS];
}

static void join_cross_flag(pto_profile *profile, const pto_place_info *place,
                            const pto_timed *timed, const pto_slice *slice, origin source)
{
    bool sets = timed->op == PTO_CROSS_SET;
    uint64_t key, arrival = profile->launch_cycle + timed->done_cycle +
                            (sets ? (uint64_t)profile->chip.sync.cross_flag_cycles : 0);
    for (int of_gang = 0; of_gang < 2; of_gang++) {
        cross_set *slot = cross_slot(profile, place, of_gang, timed->id, arrival, &key);
        if (sets && source) {
            *slot = (cross_set){key, {place->core, slice->lane, source - 1}};
        } else if (!sets && slot->key == key) {
            pto_timeline_arrow(&profile->timeline, slot->from, slice);
            return;
        }
    }
}

/* A wait that held its pipe gets an arrow from the work that it waited for. */
static void join_flags(pto_profile *profile, const pto_place_info *place, const pto_timed *timed,
                       const pto_slice *slice)
{
    core_view *core = &profile->cores[place->core];
    bool lasts = slice->end_cycle > slice->start_cycle;
    origin *last_work = &core->last_work[slice->lane];
    origin source = *last_work || !slice->end_cycle ? *last_work : slice->start_cycle + 1;
    if (timed->op == PTO_SET_FLAG) {
        core->flag[timed->from][timed->to][timed->id] = source;
    } else if (timed->op == PTO_WAIT_FLAG && lasts &&
               core->flag[timed->from][timed->to][timed->id]) {
        pto_moment from = {place->core, timed->from,
                           core->flag[timed->from][timed->to][timed->id] - 1};
        pto_timeline_arrow(&profile->timeline, from, slice);
    } else if (timed->op == PTO_CROSS_SET || (timed->op == PTO_CROSS_WAIT && lasts)) {
        join_cross_flag(profile, place, timed, slice, source);
    }
    if (timed->free_cycle > timed->start_cycle)
        *last_work = lasts ? (slice->start_cycle + slice->end_cycle) / 2 + 1 : 0;
}

static pto_status on_timed(pto_observer *self, const pto_place_info *place, const pto_timed *timed,
                           pto_error *error)
{
    pto_profile *profile = (pto_profile *)self;
    pto_slice slice;
    PTO_TRY(add_slice(profile, place->core, timed, &slice, error));
    if (profile->timeline.stream)
        join_flags(profile, place, timed, &slice);
    return PTO_OK;
}

static pto_status on_scalar_work(pto_observer *self, const pto_place_info *place,
                                 const pto_instr *next, uint64_t from_cycle, uint64_t to_cycle,
                                 pto_error *error)
{
    pto_timed work = {PTO_SLICE_SCALAR_WORK,     PTO_PIPE_S,
                      .line = next->line,        .file = next->file,
                      .start_cycle = from_cycle, .free_cycle = to_cycle};
    return on_timed(self, place, &work, error);
}

static pto_status on_lane_start(pto_observer *self, const pto_place_info *place, uint64_t cycle,
                                pto_error *error)
{
    (void)error;
    pto_profile *profile = (pto_profile *)self;
    core_view *core = &profile->cores[place->core];
    if (!core->named) {
        core->named = true;
        core->shown = pto_selection_has_core(&profile->selection, place->kind, place->index);
        if (core->shown && profile->timeline.stream)
            pto_timeline_name_core(&profile->timeline, place);
    }
    core->running = true;
    core->task = (pto_timed){PTO_SLICE_TASK, .id = place->task->kind, .file = place->task->label,
                             .start_cycle = cycle};
    core->task_number = place->task->number;
    memset(core->last_work, 0, sizeof core->last_work);
    return PTO_OK;
}

static pto_status end_task(pto_profile *profile, uint32_t number, uint64_t cycle, pto_error *error)
{
    core_view *core = &profile->cores[number];
    pto_slice slice;
    core->running = false;
    core->task.start_cycle = PTO_MIN(core->task.start_cycle, cycle);
    core->task.free_cycle = cycle;
    if (profile->page)
        pto_run_page_end_lane(profile->page, number);
    return add_slice(profile, number, &core->task, &slice, error);
}

static pto_status on_lane_end(pto_observer *self, const pto_place_info *place, uint64_t cycle,
                              pto_error *error)
{
    return end_task((pto_profile *)self, place->core, cycle, error);
}

static pto_status on_dispatch(pto_observer *self, const pto_place_info *place,
                              const pto_instr *instr, size_t count, uint64_t position,
                              pto_error *error)
{
    (void)position;
    return pto_run_page_add_instructions(((pto_profile *)self)->page, place->core, instr, count)
               ? PTO_OK
               : pto_out_of_memory(error);
}

static pto_status on_transfer(pto_observer *self, uint64_t from_cycle, uint64_t to_cycle,
                              const pto_global_traffic *total, pto_error *error)
{
    (void)error;
    pto_profile *profile = (pto_profile *)self;
    pto_bandwidth_add(&profile->bandwidth, profile->launch_cycle + from_cycle,
                      profile->launch_cycle + to_cycle, &profile->traffic, total);
    profile->traffic = *total;
    return PTO_OK;
}

pto_status pto_profile_create(const pto_profile_options *options, pto_profile **profile,
                              pto_error *error)
{
    const char *const paths[FILE_COUNT] = {options->timeline, options->report, options->pipes,
                                           options->vcd};
    *profile = NULL;
    if ((options->window || options->cores) && !options->timeline && !options->report &&
        !options->vcd)
        return pto_fail(error, PTO_BAD_INPUT,
                        "a window or a list of cores needs a timeline or a report to apply to");
    if (!options->timeline && !options->report && !options->pipes && !options->vcd)
        return PTO_OK;
    pto_profile *made = calloc(1, sizeof *made);
    if (!made)
        return pto_out_of_memory(error);
    pto_status status =
        pto_selection_parse(options->window, options->cores, &made->selection, error);
    for (int i = 0; i < FILE_COUNT && status == PTO_OK; i++) {
        for (int earlier = 0; paths[i] && earlier < i; earlier++)
            if (paths[earlier] && strcmp(paths[earlier], paths[i]) == 0)
                status = pto_fail(error, PTO_BAD_INPUT, "%s is named for two outputs", paths[i]);
        if (paths[i] && status == PTO_OK)
            status = pto_output_open(&made->files[i], paths[i], error);
    }
    if (status != PTO_OK) {
        pto_profile_destroy(made);
        return status;
    }
    if (options->timeline) {
        setvbuf(made->files[TIMELINE].stream, made->stream_buffer, _IOFBF, STREAM_BYTES);
        pto_timeline_begin(&made->timeline, made->files[TIMELINE].stream);
    }
    made->observer = (pto_observer){.lane_started = on_lane_start,
                                    .dispatched = options->report ? on_dispatch : NULL,
                                    .timed = on_timed,
                                    .lane_finished = on_lane_end,
                                    .transferred = on_transfer,
                                    .scalar_worked = on_scalar_work};
    *profile = made;
    return PTO_OK;
}

void pto_profile_destroy(pto_profile *profile)
{
    if (!profile)
        return;
    for (int i = 0; i < FILE_COUNT; i++)
        pto_output_discard(&profile->files[i]);
    pto_run_page_destroy(profile->page);
    pto_waveform_destroy(profile->waveform);
    pto_sites_free(&profile->sites);
    pto_result_free(&profile->total);
    free(profile->selection.cores.items);
    free(profile->cores);
    free(profile);
}

static uint64_t to_cycles(const pto_chip *chip, double us)
{
    return (uint64_t)fmin(us * chip->clock_mhz + 0.5, 0x1p63);
}

static pto_status adopt_chip(pto_profile *profile, const pto_chip *chip, pto_error *error)
{
    if (profile->cores)
        return chip->cube_cores == profile->chip.cube_cores &&
                       chip->clock_mhz == profile->chip.clock_mhz
                   ? PTO_OK
                   : pto_fail(error, PTO_BAD_INPUT,
                              "the launches of one profile need the same cores and clock");
    PTO_TRY(pto_chip_check(chip, error));
    PTO_TRY(pto_selection_check(&profile->selection, chip, error));
    profile->chip = *chip;
    profile->timeline.clock_mhz = chip->clock_mhz;
    uint64_t from_cycle = to_cycles(chip, profile->selection.from_us);
    pto_bandwidth_init(&profile->bandwidth, from_cycle,
                       PTO_MAX(to_cycles(chip, profile->selection.to_us), from_cycle + 1));
    if (profile->files[REPORT].stream && !profile->page &&
        !(profile->page = pto_run_page_create(chip)))
        return pto_out_of_memory(error);
    if (profile->files[VCD].stream && !profile->waveform &&
        !(profile->waveform =
              pto_waveform_create(profile->files[VCD].stream, chip, &profile->selection, from_cycle,
                                  profile->bandwidth.to_cycle)))
        return pto_out_of_memory(error);
    profile->cores = calloc((size_t)chip->cube_cores * PTO_MAX_LANES, sizeof *profile->cores);
    return profile->cores ? PTO_OK : pto_out_of_memory(error);
}

static pto_status add_launch(pto_profile *profile, const char *title, const pto_result *result,
                             pto_error *error)
{
    uint64_t start = profile->launch_cycle, end = start + result->cycles;
    for (uint32_t core = 0; core < result->cores.count; core++)
        if (profile->cores[core].running)
            PTO_TRY(end_task(profile, core, result->cycles, error));
    if ((profile->timeline.stream && in_window(profile, start, end) &&
         !pto_timeline_launch(&profile->timeline, title, start, end)) ||
        (profile->page && !pto_run_page_add_launch(profile->page, title, start, result)) ||
        !pto_result_add(&profile->total, result, start))
        return pto_out_of_memory(error);
    profile->end_cycle = end;
    /* A launch's overhead depends on how many cores it came to use, so it is drawn after it. */
    profile->launch_cycle = end + to_cycles(&profile->chip, result->launch_us);
    return PTO_OK;
}

pto_status pto_profile_run(pto_profile *profile, const pto_program *program, const pto_chip *chip,
                           pto_memory *memory, const pto_run_options *options, pto_result *result,
                           pto_error *error)
{
    if (!profile)
        return pto_run(program, chip, memory, options, result, error);
    *result = (pto_result){0};
    PTO_TRY(adopt_chip(profile, chip, error));
    pto_run_options watched = *options;
    profile->observer.next = options->observers;
    if (profile->timeline.stream || profile->page)
        watched.observers = &profile->observer;
    if (profile->waveform)
        watched.observers =
            pto_waveform_begin_launch(profile->waveform, profile->launch_cycle, watched.observers);
    profile->traffic = (pto_global_traffic){0};
    pto_status status = pto_run(program, chip, memory, &watched, result, error);
    if (profile->waveform)
        pto_waveform_end_launch(profile->waveform, result->cycles);
    if (status == PTO_OK) {
        status = add_launch(profile, program->title, result, error);
    } else {
        /* Later launches go after whatever this one has drawn. */
        profile->launch_cycle = PTO_MAX(profile->launch_cycle, profile->drawn_cycle);
        for (int64_t core = 0; core < chip->cube_cores * PTO_MAX_LANES; core++)
            profile->cores[core].running = false;
    }
    pto_sites_forget_files(&profile->sites);
    return status;
}

pto_status pto_profile_commit(pto_profile *profile, pto_error *error)
{
    if (!profile)
        return PTO_OK;
    if (!profile->cores) {
        pto_chip chip;
        PTO_TRY(pto_chip_load(pto_chip_names[0], &chip, error));
        PTO_TRY(adopt_chip(profile, &chip, error));
    }
    if (profile->timeline.stream)
        pto_timeline_end(&profile->timeline, &profile->bandwidth);
    if (profile->page &&
        !pto_run_page_write(profile->page, &profile->total, profile->end_cycle, &profile->sites,
                            &profile->bandwidth, profile->files[REPORT].stream))
        return pto_out_of_memory(error);
    if (profile->waveform)
        pto_waveform_end(profile->waveform);
    if (profile->files[PIPES].stream)
        pto_write_pipes_csv(profile->files[PIPES].stream, &profile->chip, &profile->total);
    for (int i = 0; i < FILE_COUNT; i++)
        PTO_TRY(pto_output_flush(&profile->files[i], error));
    for (int i = 0; i < FILE_COUNT; i++)
        if (profile->files[i].stream)
            PTO_TRY(pto_output_commit(&profile->files[i], error));
    return PTO_OK;
}
