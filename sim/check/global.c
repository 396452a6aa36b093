/* Races in global memory. An access is checked against its own gang as it is dispatched. Against
 * other tasks it is checked later, in order of task number, with a loop's accesses as one box. */
#include "sim/check/state.h"

/* Ledger threads below this are for retired tasks, and the rest for cores. */
enum { RETIRED_THREADS = 16 };

typedef struct {
    pto_judge judge;
    pto_checker *checker;
    const pto_checked_gang *gang;
    const pto_checked_lane *lane; /* NULL between tasks */
    pto_access_record access;
} trial;

static pto_racer racer_of(const trial *self, const pto_access_record *access)
{
    const pto_pattern_key *key = &access->pattern->key;
    pto_whereabouts where =
        self->lane
            ? pto_member_whereabouts(self->checker, self->gang, access->source / PTO_PIPE_COUNT)
            : pto_whereabouts_of(self->checker, access->tick, access->source);
    pto_site site = key->site;
    site.line = access->line;
    return (pto_racer){site, where, key->use != PTO_USE_READ, pto_access_box(access)};
}

static void conflict(pto_judge *judge, const pto_access_record *earlier,
                     const pto_access_record *later)
{
    const trial *self = (const trial *)judge;
    const pto_pattern_key *key = &earlier->pattern->key;
    pto_race race = {racer_of(self, earlier), racer_of(self, later), PTO_OTHER_TASK,
                     self->checker->tensors[key->tensor].name,
                     .shares_line = key->use == PTO_USE_LINE};
    if (self->lane)
        race.distance = earlier->source / PTO_PIPE_COUNT == self->lane->member ? PTO_SAME_LANE
                        : race.first.where.task == race.second.where.task      ? PTO_SAME_TASK
                                                                               : PTO_SAME_GANG;
    pto_report_race(&self->checker->faults, &race);
}

static bool follows_in_gang(pto_judge *judge, const pto_series *series)
{
    const trial *self = (const trial *)judge;
    const pto_checked_lane *lane = self->lane;
    const pto_checked_gang *gang = self->gang;
    uint32_t member = series->first.source / PTO_PIPE_COUNT,
             pipe = series->first.source % PTO_PIPE_COUNT;
    uint64_t tick = pto_series_last_tick(series);
    if (member != lane->member)
        return gang->heard &&
               tick <= gang->heard[lane->member * gang->tasks * gang->lanes + member].at[pipe];
    /* The rows of one indexed instruction are in order. */
    if (series->first.source == self->access.source && series->first.tick == self->access.tick)
        return true;
    return tick <= lane->known[self->access.source % PTO_PIPE_COUNT].at[pipe];
}

static bool find_pattern(trial *self, pto_pattern_key *key)
{
    self->access.offset_bytes = key->shape.offset_bytes;
    key->shape.end_bytes -= key->shape.offset_bytes;
    key->shape.offset_bytes = 0;
    self->access.pattern = pto_patterns_get(&self->checker->patterns, key);
    self->checker->out_of_memory |= !self->access.pattern;
    return self->access.pattern;
}

void pto_check_global(pto_checker *checker, pto_checked_lane *lane, const pto_instr *instr)
{
    trial self = {{0, follows_in_gang, conflict, .is_quick = true},
                  checker,
                  lane->gang,
                  lane,
                  {.tick = lane->issued.at[instr->pipe],
                   .source = lane->member * PTO_PIPE_COUNT + instr->pipe,
                   .line = instr->line}};
    bool writes = pto_form_of(instr)->window_access & PTO_WRITE, indexed = pto_is_indexed(instr);
    pto_book *book = &lane->gang->book;
    uint32_t thread = RETIRED_THREADS + lane->core;
    pto_pattern_key key = {pto_site_of(instr), instr->window->tensor,
                           .use = instr->atomic ? PTO_USE_ATOMIC
                                  : writes      ? PTO_USE_WRITE
                                                : PTO_USE_READ};
    if (indexed && !instr->list_count)
        return;
    key.shape = indexed ? pto_indexed_box(instr, 0) : *instr->box;
    if (!find_pattern(&self, &key))
        return;
    if (indexed) {
        const pto_window *table = instr->window;
        pto_rows rows = {self.access,
                         table->size[0] > 1 ? pto_dtype_bytes(table->dtype, table->stride[0]) : 0,
                         instr->list, instr->list_count, thread};
        rows.row_zero.offset_bytes = table->offset_bytes;
        pto_book_enter_rows(&checker->pool, book, &rows, &self.judge);
    } else {
        pto_book_enter(&checker->pool, book, &self.access, thread, &self.judge);
    }
    if (writes && instr->pipe == PTO_PIPE_S) {
        int64_t line = checker->cache_line_bytes, begin = instr->box->offset_bytes / line * line;
        key.use = PTO_USE_LINE;
        key.shape = (pto_box){begin, begin + line, line, 1};
        if (find_pattern(&self, &key))
            pto_book_enter(&checker->pool, book, &self.access, thread, &self.judge);
    }
}

static bool follows_task(pto_judge *judge, const pto_series *series)
{
    const trial *self = (const trial *)judge;
    const pto_pattern_key *key = &series->first.pattern->key;
    if (series->first.tick >= self->gang->first)
        return true; /* checked when it was dispatched */
    if (series->count > 1 && series->step_ticks)
        return false;
    uint32_t own = (uint32_t)series->first.tick;
    for (uint32_t task = own - key->witnesses_before; task <= own + key->witnesses_after; task++)
        if (pto_ancestry_follows(&self->checker->ancestry, (uint32_t)self->gang->first, task))
            return true;
    return false;
}

/* How many of a series' accesses every other task of the gang had heard of when it ended. */
static uint32_t count_witnessed(const pto_checked_gang *gang, const pto_series *series)
{
    if (gang->tasks == 1 || !gang->heard)
        return 0;
    uint32_t members = gang->tasks * gang->lanes, member = series->first.source / PTO_PIPE_COUNT,
             pipe = series->first.source % PTO_PIPE_COUNT;
    uint64_t by_all = UINT64_MAX;
    for (uint32_t task = 0; task < gang->tasks; task++) {
        uint64_t by_task = task == member / gang->lanes ? UINT64_MAX : 0;
        for (uint32_t other = task * gang->lanes; other < (task + 1) * gang->lanes; other++)
            by_task = PTO_MAX(by_task, gang->heard[other * members + member].at[pipe]);
        by_all = PTO_MIN(by_all, by_task);
    }
    if (by_all >= pto_series_last_tick(series))
        return series->count;
    return by_all < series->first.tick
               ? 0
               : (uint32_t)((by_all - series->first.tick) / series->step_ticks + 1);
}

static void retire_series(trial *self, pto_series series, bool witnessed)
{
    const pto_checked_gang *gang = self->gang;
    uint32_t member = series.first.source / PTO_PIPE_COUNT, task = member / gang->lanes;
    self->access = (pto_access_record){series.first.pattern, series.first.offset_bytes,
                                       gang->first + task, member % gang->lanes, series.first.line};
    if (series.count > 1 || witnessed) {
        pto_pattern_key key = series.first.pattern->key;
        key.shape = pto_series_box(&series);
        key.witnesses_before = witnessed ? (uint16_t)task : 0;
        key.witnesses_after = witnessed ? (uint16_t)(gang->tasks - 1 - task) : 0;
        if (!find_pattern(self, &key))
            return;
    }
    /* A task's nth access of a pattern continues the nth of the task before. */
    pto_pattern *pattern = self->access.pattern;
    if (pattern->counted_task != gang->first + 1)
        pattern->count_in_task = 0;
    pattern->counted_task = gang->first + 1;
    uint32_t thread = pattern->count_in_task;
    pattern->count_in_task += thread + 1 < RETIRED_THREADS;
    pto_book_enter(&self->checker->pool, &self->checker->retired, &self->access, thread,
                   &self->judge);
}

void pto_retire_accesses(pto_checker *checker, pto_checked_gang *gang)
{
    pto_ancestry_add(&checker->ancestry, (uint32_t)gang->first, gang->tasks,
                     (uint32_t)gang->after_all_below, &gang->after);
    trial self = {
        {pto_ancestry_floor(&checker->ancestry, (uint32_t)gang->first), follows_task, conflict},
        checker,
        gang};
    if (gang->tasks > 1)
        pto_book_open_bundles(&checker->pool, &gang->book); /* some rows may have witnesses */
    for (size_t i = 0; i < gang->book.bundles.count; i++) {
        pto_rows rows = gang->book.bundles.items[i].rows;
        rows.row_zero.tick = gang->first;
        rows.row_zero.source /= PTO_PIPE_COUNT;
        rows.thread = 0;
        pto_book_enter_rows(&checker->pool, &checker->retired, &rows, &self.judge);
    }
    pto_book_drop_bundles(&gang->book);
    pto_ledger_drain(&checker->pool, &gang->book.ledger, &checker->drained);
    for (size_t i = 0; i < checker->drained.count; i++) {
        const pto_series *series = &checker->drained.items[i];
        uint32_t witnessed = count_witnessed(gang, series);
        for (uint32_t done = 0, count; done < series->count; done += count) {
            /* A box has one line, and is witnessed or not as a whole. */
            count = series->step_lines ? 1 : (done < witnessed ? witnessed : series->count) - done;
            retire_series(&self, pto_series_part(series, done, count), done < witnessed);
        }
    }
}
