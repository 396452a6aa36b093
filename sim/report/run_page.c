#include "sim/report/run_page.h"

#include "sim/report/bottleneck.h"
#include "sim/report/json.h"
#include "sim/report/page.h"
#include "sim/report/peak.h"

#include <inttypes.h>
#include <jansson.h>
#include <stdlib.h>
#include <string.h>

static const unsigned char timeline_script[] = {
#include "timeline.js.inc"
};

static const unsigned char run_script[] = {
#include "run.js.inc"
};

enum { WORD_BLOCKS = 64 };

typedef struct {
    pto_text numbers; /* for each slice: the gap before it, its length and its site */
    uint64_t end_cycle;
} lane;

typedef struct {
    lane lanes[PTO_LANES_PER_CORE];
    PTO_ARRAY(uint64_t) touched[PTO_BUFFER_COUNT]; /* a bit for each block, in the current task */
} core_record;

struct pto_run_page {
    pto_chip chip;
    pto_limits limits;
    json_t *launches;
    uint64_t slices, cut_cycle;
    uint64_t used_bytes[PTO_BUFFER_COUNT]; /* the most in any one task */
    int narrowest_bits[PTO_PIPE_COUNT];
    core_record cores[];
};

static uint32_t core_count(const pto_run_page *page)
{
    return page->limits.cube_cores + page->limits.vector_cores;
}

pto_run_page *pto_run_page_create(const pto_chip *chip)
{
    pto_run_page *page =
        calloc(1, sizeof *page + (size_t)chip->cube_cores * PTO_MAX_LANES * sizeof(core_record));
    if (!page)
        return NULL;
    page->chip = *chip;
    page->limits = pto_chip_limits(chip);
    page->launches = json_array();
    page->cut_cycle = UINT64_MAX;
    page->narrowest_bits[PTO_PIPE_M] = page->narrowest_bits[PTO_PIPE_V] = 32;
    return page;
}

void pto_run_page_destroy(pto_run_page *page)
{
    if (!page)
        return;
    for (core_record *core = page->cores; core < page->cores + core_count(page); core++) {
        for (int i = 0; i < PTO_LANES_PER_CORE; i++)
            pto_text_free(&core->lanes[i].numbers);
        for (pto_buffer buffer = 0; buffer < PTO_BUFFER_COUNT; buffer++)
            free(core->touched[buffer].items);
    }
    json_decref(page->launches);
    free(page);
}

bool pto_run_page_add_slice(pto_run_page *page, const pto_slice *slice)
{
    if (slice->end_cycle == slice->start_cycle)
        return true;
    /* Cores run ahead of each other, so what starts before the cut is still kept, up to a point. */
    if (page->slices == PTO_MAX_PAGE_SLICES / 2 * 3 ||
        (page->slices >= PTO_MAX_PAGE_SLICES && page->cut_cycle == UINT64_MAX &&
         slice->lane != PTO_TASK_LANE))
        page->cut_cycle = PTO_MIN(page->cut_cycle, slice->start_cycle);
    if (slice->start_cycle >= page->cut_cycle)
        return true;
    lane *to = &page->cores[slice->core].lanes[slice->lane];
    const uint64_t values[] = {slice->start_cycle - to->end_cycle,
                               slice->end_cycle - slice->start_cycle, slice->site};
    char digits[PTO_COUNT_OF(values) * (PTO_MAX_DIGITS + 1)], *at = digits;
    for (size_t i = 0; i < PTO_COUNT_OF(values); i++) {
        *at++ = ',';
        at = pto_put_digits(at, values[i]);
    }
    pto_text_add_bytes(&to->numbers, digits, (size_t)(at - digits));
    to->end_cycle = slice->end_cycle;
    page->slices++;
    return !to->numbers.failed;
}

static bool touch(core_record *core, pto_buffer buffer, pto_span span)
{
    uint32_t first = span.addr / PTO_BLOCK_BYTES, last = (pto_span_end(span) - 1) / PTO_BLOCK_BYTES;
    while (core->touched[buffer].count <= last / WORD_BLOCKS)
        if (!PTO_PUSH(core->touched[buffer], 0))
            return false;
    for (uint32_t word = first / WORD_BLOCKS; word <= last / WORD_BLOCKS; word++) {
        uint64_t from =
                     word == first / WORD_BLOCKS ? UINT64_MAX << first % WORD_BLOCKS : UINT64_MAX,
                 upto = word == last / WORD_BLOCKS
                            ? UINT64_MAX >> (WORD_BLOCKS - 1 - last % WORD_BLOCKS)
                            : UINT64_MAX;
        core->touched[buffer].items[word] |= from & upto;
    }
    return true;
}

bool pto_run_page_add_instructions(pto_run_page *page, uint32_t core, const pto_instr *instr,
                                   size_t count)
{
    for (const pto_instr *end = instr + count; instr < end; instr++) {
        for (int i = 0; i < instr->tile_count; i++)
            if (instr->span[i].count && instr->span[i].run_bytes &&
                !touch(&page->cores[core], instr->tile[i].buffer, instr->span[i]))
                return false;
        if (instr->tile_count > 1 && (instr->pipe == PTO_PIPE_M || instr->pipe == PTO_PIPE_V)) {
            int bits =
                PTO_MAX(pto_dtype_bits(instr->tile[1].dtype), instr->pipe == PTO_PIPE_V ? 16 : 0);
            page->narrowest_bits[instr->pipe] = PTO_MIN(page->narrowest_bits[instr->pipe], bits);
        }
    }
    return true;
}

void pto_run_page_end_lane(pto_run_page *page, uint32_t core)
{
    core_record *record = &page->cores[core];
    for (pto_buffer buffer = 0; buffer < PTO_BUFFER_COUNT; buffer++) {
        uint64_t blocks = 0;
        while (record->touched[buffer].count)
            blocks += (uint64_t)__builtin_popcountll(
                record->touched[buffer].items[--record->touched[buffer].count]);
        page->used_bytes[buffer] = PTO_MAX(page->used_bytes[buffer], blocks * PTO_BLOCK_BYTES);
    }
}

bool pto_run_page_add_launch(pto_run_page *page, const char *title, uint64_t start_cycle,
                             const pto_result *result)
{
    pto_bottleneck bottleneck;
    page->launches = pto_json_append(
        page->launches,
        json_pack("{s:o, s:I, s:f, s:s}", "title", pto_json_text(title), "start_cycle",
                  (json_int_t)start_cycle, "time_us", result->time_us, "bottleneck",
                  pto_find_bottleneck(&page->chip, result, &bottleneck) ? bottleneck.kind : ""));
    return page->launches != NULL;
}

static json_t *buffers_json(const pto_run_page *page)
{
    json_t *list = json_array();
    for (pto_buffer buffer = 0; buffer < PTO_BUFFER_COUNT; buffer++)
        list = pto_json_append(list, json_pack("{s:s, s:I, s:I}", "name", pto_buffer_names[buffer],
                                               "used_bytes", (json_int_t)page->used_bytes[buffer],
                                               "size_bytes",
                                               (json_int_t)page->limits.buffer_bytes[buffer]));
    return list;
}

static json_t *overview_json(const pto_run_page *page, const pto_result *total)
{
    const pto_chip *chip = &page->chip;
    return json_pack("{s:o, s:O, s:o, s:{s:f, s:f, s:f, s:f}}", "result",
                     pto_result_object("", chip, total), "launches", page->launches, "buffers",
                     buffers_json(page), "peak", "cube_tops",
                     pto_cube_peak(chip, page->narrowest_bits[PTO_PIPE_M]), "vector_tops",
                     pto_vector_peak(chip, page->narrowest_bits[PTO_PIPE_V]), "HBM",
                     chip->hbm.bandwidth_gb_s, "L2", chip->l2.bandwidth_gb_s);
}

static void write_lanes(const pto_run_page *page, FILE *stream)
{
    const char *separator = "";
    for (uint32_t core = 0, cubes = page->limits.cube_cores; core < core_count(page); core++) {
        for (int i = 0; i < PTO_LANES_PER_CORE; i++) {
            int id = (PTO_TASK_LANE + i) % PTO_LANES_PER_CORE;
            const pto_text *numbers = &page->cores[core].lanes[id].numbers;
            if (numbers->chars.count == 0)
                continue;
            fprintf(stream,
                    "%s\n{\"kind\":\"%s\",\"index\":%" PRIu32 ",\"name\":\"%s\",\"slices\":[%s]}",
                    separator, pto_core_kind_names[core >= cubes],
                    core >= cubes ? core - cubes : core,
                    id == PTO_TASK_LANE ? "tasks" : pto_pipe_names[id], pto_text_str(numbers) + 1);
            separator = ",";
        }
    }
}

bool pto_run_page_write(const pto_run_page *page, const pto_result *total, uint64_t end_cycle,
                        const pto_sites *sites, const pto_bandwidth *series, FILE *stream)
{
    char *overview = pto_json_inline(overview_json(page, total));
    if (!overview)
        return false;
    pto_page_begin(stream);
    fprintf(stream,
            "{\"overview\":%s,\n\"from_cycle\":%" PRIu64 ",\"to_cycle\":%" PRIu64
            ",\"cut\":%s,\"bin_cycles\":%" PRIu64 ",\"gb_s\":[",
            overview, series->from_cycle,
            PTO_MIN(PTO_MIN(series->to_cycle, end_cycle), page->cut_cycle),
            page->cut_cycle < UINT64_MAX ? "true" : "false", series->bin_cycles);
    free(overview);
    for (size_t i = 0; i < series->bins * PTO_FLOW_COUNT; i++)
        fprintf(stream, "%s%.0f", i ? "," : "",
                pto_bandwidth_gb_s(series, i / PTO_FLOW_COUNT, i % PTO_FLOW_COUNT,
                                   page->chip.clock_mhz));
    fputs("],\n\"sites\":[", stream);
    for (size_t i = 0; i < sites->all.count; i++)
        fprintf(stream, "%s%.*s}}", i ? ",\n" : "", (int)sites->all.items[i].json_bytes,
                sites->json.chars.items + sites->all.items[i].json_offset);
    fputs("],\n\"lanes\":[", stream);
    write_lanes(page, stream);
    fputs("]}", stream);
    pto_page_end(stream, (const unsigned char *[]){timeline_script, run_script, NULL});
    return true;
}
