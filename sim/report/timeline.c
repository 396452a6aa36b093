#include "sim/report/timeline.h"

#include "sim/report/json.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

/* Perfetto wants thread numbers that differ from each other and from those of processes. */
enum { CHIP_PROCESS = 1, FIRST_CORE_PROCESS, FIRST_THREAD = 10000, EVENT_BYTES = 512 };

#define PUT(at, literal) ((char *)mempcpy(at, literal, sizeof(literal) - 1))

/* Viewers keep whole nanoseconds. Rounding both ends of a slice keeps neighbours from overlapping.
 */
static uint64_t to_ns(const pto_timeline *timeline, uint64_t cycle)
{
    return (uint64_t)((double)cycle * 1000 / timeline->clock_mhz + 0.5);
}

static char *put_microseconds(char *at, uint64_t ns)
{
    char *point = pto_put_digits(at, ns / 1000);
    at = pto_put_digits(point, 1000 + ns % 1000);
    *point = '.';
    return at;
}

static uint32_t thread_of(uint32_t core, uint32_t lane)
{
    return FIRST_THREAD + core * PTO_LANES_PER_CORE + (lane + 1) % PTO_LANES_PER_CORE;
}

static char *put_position(char *at, uint32_t core, uint32_t lane, uint64_t ns)
{
    at = pto_put_digits(PUT(at, ",\"pid\":"), FIRST_CORE_PROCESS + core);
    at = pto_put_digits(PUT(at, ",\"tid\":"), thread_of(core, lane));
    return put_microseconds(PUT(at, ",\"ts\":"), ns);
}

/* `kind` is "process" or "thread". */
static void name_track(pto_timeline *timeline, const char *kind, uint32_t process, uint32_t thread,
                       const char *name)
{
    fprintf(timeline->stream,
            ",\n{\"ph\":\"M\",\"name\":\"%s_name\",\"pid\":%" PRIu32 ",\"tid\":%" PRIu32
            ",\"args\":{\"name\":\"%s\"}}"
            ",\n{\"ph\":\"M\",\"name\":\"%s_sort_index\",\"pid\":%" PRIu32 ",\"tid\":%" PRIu32
            ",\"args\":{\"sort_index\":%" PRIu32 "}}",
            kind, process, thread, name, kind, process, thread, thread);
}

void pto_timeline_begin(pto_timeline *timeline, FILE *stream)
{
    timeline->stream = stream;
    fprintf(stream,
            "{\"displayTimeUnit\":\"ns\",\"traceEvents\":[\n"
            "{\"ph\":\"M\",\"name\":\"process_name\",\"pid\":%d,\"tid\":%d,\"args\":{\"name\":"
            "\"chip\"}}",
            CHIP_PROCESS, CHIP_PROCESS);
    name_track(timeline, "thread", CHIP_PROCESS, CHIP_PROCESS, "launches");
}

void pto_timeline_name_core(pto_timeline *timeline, const pto_place_info *place)
{
    char name[PTO_NAME_BYTES];
    uint32_t process = FIRST_CORE_PROCESS + place->core;
    snprintf(name, sizeof name, "%s%" PRIu32, pto_core_kind_names[place->kind], place->index);
    name_track(timeline, "process", process, process, name);
    name_track(timeline, "thread", process, thread_of(place->core, PTO_TASK_LANE), "tasks");
    for (pto_pipe pipe = 0; pipe < PTO_PIPE_COUNT; pipe++)
        if (pto_core_pipes(place->kind) & PTO_BIT(pipe))
            name_track(timeline, "thread", process, thread_of(place->core, pipe),
                       pto_pipe_names[pipe]);
}

static void write_bytes(const pto_timeline *timeline, const char *start, const char *end)
{
    fwrite_unlocked(start, 1, (size_t)(end - start), timeline->stream);
}

void pto_timeline_slice(pto_timeline *timeline, const pto_sites *sites, const pto_slice *slice,
                        uint64_t task)
{
    const pto_site *site = &sites->all.items[slice->site];
    const char *json = sites->json.chars.items + site->json_offset;
    uint64_t start_ns = to_ns(timeline, slice->start_cycle);
    char event[EVENT_BYTES], *at = event;
    if (slice->lane == PTO_TASK_LANE)
        at = pto_put_digits(PUT(at, ",\"task\":"), task);
    at = pto_put_digits(PUT(at, ",\"cycles\":"), slice->end_cycle - slice->start_cycle);
    at = put_position(PUT(at, "},\"ph\":\"X\""), slice->core, slice->lane, start_ns);
    at = put_microseconds(PUT(at, ",\"dur\":"), to_ns(timeline, slice->end_cycle) - start_ns);
    fputs_unlocked(",\n", timeline->stream);
    write_bytes(timeline, json, json + site->json_bytes);
    write_bytes(timeline, event, PUT(at, "}"));
}

void pto_timeline_arrow(pto_timeline *timeline, pto_moment from, const pto_slice *wait)
{
    uint64_t from_ns = to_ns(timeline, from.cycle), end_ns = to_ns(timeline, wait->end_cycle);
    /* Just inside the wait, so that it binds to no neighbour. */
    end_ns -= end_ns > PTO_MAX(from_ns, to_ns(timeline, wait->start_cycle));
    char event[EVENT_BYTES], *at = event;
    at = PUT(at, ",\n{\"name\":\"flag\",\"cat\":\"sync\",\"ph\":\"s\",\"id\":");
    at = put_position(pto_put_digits(at, ++timeline->arrows), from.core, from.lane, from_ns);
    at = PUT(at, "},\n{\"name\":\"flag\",\"cat\":\"sync\",\"ph\":\"f\",\"bp\":\"e\",\"id\":");
    at = put_position(pto_put_digits(at, timeline->arrows), wait->core, wait->lane, end_ns);
    write_bytes(timeline, event, PUT(at, "}"));
}

bool pto_timeline_launch(pto_timeline *timeline, const char *title, uint64_t start_cycle,
                         uint64_t end_cycle)
{
    char *name = pto_json_inline(pto_json_text(title));
    if (!name)
        return false;
    uint64_t start_ns = to_ns(timeline, start_cycle);
    char times[EVENT_BYTES], *at = put_microseconds(times, start_ns);
    *put_microseconds(PUT(at, ",\"dur\":"), to_ns(timeline, end_cycle) - start_ns) = '\0';
    fprintf(timeline->stream,
            ",\n{\"name\":%s,\"cat\":\"launch\",\"ph\":\"X\",\"pid\":%d,\"tid\":%d,\"ts\":%s}",
            name, CHIP_PROCESS, CHIP_PROCESS, times);
    free(name);
    return true;
}

void pto_timeline_end(pto_timeline *timeline, const pto_bandwidth *series)
{
    for (size_t bin = 0; series->bins && bin <= series->bins; bin++) {
        uint64_t cycle = PTO_MIN(series->from_cycle + bin * series->bin_cycles, series->to_cycle);
        char time[EVENT_BYTES];
        *put_microseconds(time, to_ns(timeline, cycle)) = '\0';
        for (int reads = 0; reads < PTO_FLOW_COUNT; reads += 2)
            fprintf(
                timeline->stream,
                ",\n{\"name\":\"%s "
                "GB/s\",\"ph\":\"C\",\"pid\":%d,\"ts\":%s,\"args\":{\"read\":%.0f,\"write\":%.0f}}",
                reads == PTO_HBM_READS ? "HBM" : "L2", CHIP_PROCESS, time,
                pto_bandwidth_gb_s(series, bin, reads, timeline->clock_mhz),
                pto_bandwidth_gb_s(series, bin, reads + 1, timeline->clock_mhz));
    }
    fputs("\n]}\n", timeline->stream);
}
