#include "python/native/swimlane.h"

#include "base/file.h"
#include "sim/report/json.h"

#include <inttypes.h>
#include <jansson.h>
#include <stdlib.h>

typedef struct {
    uint64_t ready_cycle, start_cycle, end_cycle;
    uint32_t core;
    bool on_cube;
} task_times;

/* A task joins or leaves those that wait for a core. */
typedef struct {
    uint64_t cycle;
    int change;
    bool on_cube;
} queue_change;

typedef struct {
    pto_observer observer;
    pto_output file;
    double cycles_per_us;
    PTO_ARRAY(task_times) tasks;     /* by number */
    PTO_ARRAY(bool) named;           /* by core */
    uint64_t barrier, barrier_cycle; /* when the tasks below this number had all ended */
    uint64_t arrows;
} swimlane_writer;

static double microseconds(const swimlane_writer *writer, uint64_t cycle)
{
    return (double)cycle / writer->cycles_per_us;
}

static void write_arrow(swimlane_writer *writer, const task_times *from, const task_times *to)
{
    for (int head = 0; head < 2; head++)
        fprintf(writer->file.stream,
                ",\n{\"ph\":\"%c\",\"bp\":\"e\",\"name\":\"dependency\",\"cat\":\"dependency\","
                "\"id\":%" PRIu64 ",\"pid\":0,\"tid\":%" PRIu32 ",\"ts\":%.4f}",
                head ? 'f' : 's', writer->arrows, head ? to->core : from->core,
                microseconds(writer, head ? to->start_cycle : from->end_cycle - 1));
    writer->arrows++;
}

static pto_status lane_started(pto_observer *self, const pto_place_info *place, uint64_t cycle,
                               pto_error *error)
{
    swimlane_writer *writer = (swimlane_writer *)self;
    const pto_task *task = place->task;
    while (writer->tasks.count <= task->number)
        if (!PTO_PUSH(writer->tasks, (task_times){0}))
            return pto_out_of_memory(error);
    while (writer->named.count <= place->core)
        if (!PTO_PUSH(writer->named, false))
            return pto_out_of_memory(error);
    if (!writer->named.items[place->core])
        fprintf(writer->file.stream,
                ",\n{\"ph\":\"M\",\"name\":\"thread_name\",\"pid\":0,\"tid\":%" PRIu32
                ",\"args\":{\"name\":\"%s_%" PRIu32 "\"}}",
                place->core, place->kind == PTO_CUBE_CORE ? "AIC" : "AIV", place->index);
    writer->named.items[place->core] = true;
    if (place->lane > 0)
        return PTO_OK;
    task_times *all = writer->tasks.items, *times = &all[task->number];
    for (; writer->barrier < task->after_all_below; writer->barrier++)
        writer->barrier_cycle = PTO_MAX(writer->barrier_cycle, all[writer->barrier].end_cycle);
    *times = (task_times){task->after_all_below ? PTO_MIN(writer->barrier_cycle, cycle) : 0, cycle,
                          cycle, place->core, place->kind == PTO_CUBE_CORE};
    for (uint32_t i = 0; i < task->after_count; i++) {
        times->ready_cycle = PTO_MAX(times->ready_cycle, all[task->after[i]].end_cycle);
        write_arrow(writer, &all[task->after[i]], times);
    }
    return PTO_OK;
}

static pto_status lane_finished(pto_observer *self, const pto_place_info *place, uint64_t cycle,
                                pto_error *error)
{
    swimlane_writer *writer = (swimlane_writer *)self;
    const pto_task *task = place->task;
    task_times *times = &writer->tasks.items[task->number];
    times->end_cycle = PTO_MAX(times->end_cycle, cycle);
    json_t *label = pto_json_text(task->label ? task->label : "task");
    char *name = json_dumps(label, JSON_ENCODE_ANY);
    json_decref(label);
    if (!name)
        return pto_out_of_memory(error);
    fprintf(writer->file.stream,
            ",\n{\"ph\":\"X\",\"name\":%s,\"pid\":0,\"tid\":%" PRIu32 ",\"ts\":%.4f,\"dur\":%.4f,"
            "\"args\":{\"taskId\":%" PRIu64 ",\"seqNo\":0,\"color\":%s,\"event-hint\":%s,"
            "\"execution-hint\":\"%" PRIu64 " cycles\",\"ioperand-hint\":\"\","
            "\"ooperand-hint\":\"\",\"after_all_below\":%" PRIu64 ",\"after\":[",
            name, place->core, microseconds(writer, times->start_cycle),
            microseconds(writer, cycle - times->start_cycle), task->number, name, name,
            cycle - times->start_cycle, task->after_all_below);
    for (uint32_t i = 0; i < task->after_count; i++)
        fprintf(writer->file.stream, "%s%" PRIu64, i ? "," : "", task->after[i]);
    fputs("]}}", writer->file.stream);
    free(name);
    return PTO_OK;
}

pto_status pto_swimlane_create(const char *path, const pto_chip *chip, pto_observer **swimlane,
                               pto_error *error)
{
    swimlane_writer *writer = calloc(1, sizeof *writer);
    *swimlane = (pto_observer *)writer;
    if (!writer)
        return pto_out_of_memory(error);
    writer->observer = (pto_observer){.lane_started = lane_started, .lane_finished = lane_finished};
    writer->cycles_per_us = chip->clock_mhz;
    PTO_TRY(pto_output_open(&writer->file, path, error));
    fputs("{\"traceEvents\":[\n{\"ph\":\"M\",\"name\":\"process_name\",\"pid\":0,"
          "\"args\":{\"name\":\"Machine View\"}}",
          writer->file.stream);
    return PTO_OK;
}

static int by_cycle(const void *a, const void *b)
{
    uint64_t left = ((const queue_change *)a)->cycle, right = ((const queue_change *)b)->cycle;
    return (left > right) - (left < right);
}

static void write_counters(const swimlane_writer *writer, const queue_change *changes, size_t count)
{
    static const char *const names[] = {"AIV", "AIC", "Total"};
    int64_t waiting[3] = {0};
    for (size_t i = 0; i < count; i++) {
        waiting[changes[i].on_cube] += changes[i].change;
        waiting[2] += changes[i].change;
        if (i + 1 < count && changes[i + 1].cycle == changes[i].cycle)
            continue;
        for (size_t j = 0; j < PTO_COUNT_OF(names); j++)
            fprintf(writer->file.stream,
                    ",\n{\"ph\":\"C\",\"name\":\"ReadyCount_%s\",\"pid\":0,\"ts\":%.4f,"
                    "\"args\":{\"size\":%" PRId64 "}}",
                    names[j], microseconds(writer, changes[i].cycle), waiting[j]);
    }
}

pto_status pto_swimlane_commit(pto_observer *swimlane, pto_error *error)
{
    swimlane_writer *writer = (swimlane_writer *)swimlane;
    size_t count = 2 * writer->tasks.count;
    queue_change *changes = calloc(count + 1, sizeof *changes);
    if (!changes)
        return pto_out_of_memory(error);
    for (size_t i = 0; i < writer->tasks.count; i++) {
        const task_times *task = &writer->tasks.items[i];
        changes[2 * i] = (queue_change){task->ready_cycle, 1, task->on_cube};
        changes[2 * i + 1] = (queue_change){task->start_cycle, -1, task->on_cube};
    }
    qsort(changes, count, sizeof *changes, by_cycle);
    write_counters(writer, changes, count);
    free(changes);
    fputs("\n]}\n", writer->file.stream);
    return pto_output_commit(&writer->file, error);
}

void pto_swimlane_destroy(pto_observer *swimlane)
{
    swimlane_writer *writer = (swimlane_writer *)swimlane;
    if (!writer)
        return;
    pto_output_discard(&writer->file);
    free(writer->tasks.items);
    free(writer->named.items);
    free(writer);
}
