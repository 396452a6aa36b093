#include "sim/check/findings.h"

#include <inttypes.h>
#include <string.h>

static bool same_site(pto_site a, pto_site b)
{
    return a.line == b.line && a.op == b.op && a.pipe == b.pipe &&
           (a.file == b.file || (a.file && b.file && strcmp(a.file, b.file) == 0));
}

bool pto_folder_count(pto_folder *folder, pto_finding_key key)
{
    for (size_t i = 0; i < folder->list.count; i++) {
        const pto_finding_key *seen = &folder->keys[i];
        if (same_site(seen->second, key.second) && same_site(seen->first, key.first) &&
            seen->kind == key.kind && seen->detail == key.detail) {
            folder->list.items[i].count++;
            return false;
        }
    }
    if (folder->list.count == PTO_MAX_FINDINGS) {
        folder->unlisted++;
        folder->unlisted_kind = key.kind;
        return false;
    }
    folder->keys[folder->list.count] = key;
    return true;
}

static void add(pto_folder *folder, pto_kind kind, pto_text *message)
{
    folder->out_of_memory |=
        message->failed || !pto_findings_add(&folder->list, kind, pto_text_str(message));
    pto_text_free(message);
}

void pto_folder_describe(pto_folder *folder, pto_text *message)
{
    add(folder, folder->keys[folder->list.count].kind, message);
}

bool pto_folder_deliver(pto_folder *folder, pto_findings *to)
{
    if (folder->unlisted) {
        pto_text message = {0};
        pto_text_add(&message, "only the first %d distinct findings are listed; there were more",
                     PTO_MAX_FINDINGS);
        add(folder, folder->unlisted_kind, &message);
        if (!folder->out_of_memory)
            folder->list.items[PTO_MAX_FINDINGS].count = folder->unlisted;
    }
    if (folder->out_of_memory || !PTO_RESERVE(*to, to->count + folder->list.count))
        return false;
    for (size_t i = 0; i < folder->list.count; i++)
        to->items[to->count++] = folder->list.items[i];
    folder->list.count = folder->unlisted = 0;
    return true;
}

void pto_print_site(pto_text *text, pto_site site)
{
    pto_text_add(text, "%s on pipe %s", pto_ops[site.op].name, pto_pipe_names[site.pipe]);
    if (site.file)
        pto_text_add(text, " at %s:%" PRIu32, site.file, site.line);
}

void pto_print_whereabouts(pto_text *text, pto_whereabouts where)
{
    if (where.core_index != PTO_CORE_FORGOTTEN)
        pto_text_add(text, "%s core %" PRIu32 ", ", pto_core_kind_names[where.core_kind],
                     where.core_index);
    pto_text_add(text, "task %" PRIu64, where.task);
}

/* The first run of `box` that meets `other`, which it overlaps. */
static pto_box first_shared_run(pto_box box, const pto_box *other)
{
    while (box.rank > 0) {
        int outer = box.rank - 1;
        int64_t count = box.axis[outer].count, stride = box.axis[outer].stride_bytes;
        if (count == 1) {
            box.rank--;
            continue;
        }
        pto_box half = box;
        half.axis[outer].count = count / 2;
        half.end_bytes -= (count - count / 2) * stride;
        if (pto_boxes_overlap(&half, other)) {
            box = half;
        } else {
            box.axis[outer].count -= count / 2;
            box.offset_bytes += count / 2 * stride;
        }
    }
    return box;
}

static void print_bytes(pto_text *text, const pto_race *race)
{
    pto_box a = first_shared_run(race->first.box, &race->second.box);
    pto_box b = first_shared_run(race->second.box, &a);
    int64_t end = PTO_MIN(a.end_bytes, b.end_bytes);
    pto_text_add(text, "bytes %" PRId64 "..%" PRId64, PTO_MAX(a.offset_bytes, b.offset_bytes),
                 end - 1);
    if (race->tensor)
        pto_text_add(text, " of tensor %s", race->tensor);
    else
        pto_text_add(text, " of %s", pto_buffer_names[race->buffer]);
    int64_t last = PTO_MIN(race->first.box.end_bytes, race->second.box.end_bytes) - 1;
    if (last >= end)
        pto_text_add(text, " (the first shared run; none ends past byte %" PRId64 ")", last);
}

static void print_mending(pto_text *text, const pto_race *race)
{
    pto_pipe from = race->first.site.pipe, to = race->second.site.pipe;
    uint64_t first = race->first.where.task, second = race->second.where.task;
    if (race->shares_line)
        pto_text_add(text, "give each core a line of its own, or ");
    if (race->distance == PTO_OTHER_TASK)
        pto_text_add(text, "add an edge from task %" PRIu64 " to task %" PRIu64,
                     PTO_MIN(first, second), PTO_MAX(first, second));
    else if (race->distance != PTO_SAME_LANE)
        pto_text_add(text,
                     "put CROSS_SET pipe=%s mode=%s after the first, and its CROSS_WAIT before "
                     "the second",
                     pto_pipe_names[from],
                     race->distance == PTO_SAME_GANG                               ? "all"
                     : race->first.where.core_kind == race->second.where.core_kind ? "vectors"
                                                                                   : "pair");
    else if (from != to && pto_has_flags(race->first.where.core_kind, from, to))
        pto_text_add(text,
                     "put SET_FLAG from=%s to=%s after the first, and its WAIT_FLAG before the "
                     "second",
                     pto_pipe_names[from], pto_pipe_names[to]);
    else
        pto_text_add(text, "put BARRIER pipe=%s between them",
                     pto_pipe_names[from == to ? from : PTO_PIPE_ALL]);
}

static void print_racer(pto_text *text, const pto_race *race, const pto_racer *racer)
{
    pto_print_site(text, racer->site);
    if (race->distance != PTO_SAME_LANE) {
        pto_text_add(text, " (");
        pto_print_whereabouts(text, racer->where);
        pto_text_add(text, ")");
    }
}

void pto_report_race(pto_folder *faults, const pto_race *race)
{
    uint32_t detail = (race->tensor ? PTO_BUFFER_COUNT : race->buffer) << 8 | race->distance << 4 |
                      race->shares_line << 2 | race->first.writes << 1 | race->second.writes;
    if (!pto_folder_count(
            faults, (pto_finding_key){PTO_KIND_RACE, detail, race->first.site, race->second.site}))
        return;
    pto_text text = {0};
    if (race->distance == PTO_SAME_LANE) {
        pto_print_whereabouts(&text, race->second.where);
        pto_text_add(&text, ": ");
    }
    if (race->shares_line)
        pto_text_add(&text, "scalar stores share the cache line at ");
    else
        pto_text_add(&text, "%s after %s on ", race->second.writes ? "write" : "read",
                     race->first.writes ? "write" : "read");
    print_bytes(&text, race);
    pto_text_add(&text, ": nothing orders ");
    print_racer(&text, race, &race->first);
    pto_text_add(&text, " before ");
    print_racer(&text, race, &race->second);
    pto_text_add(&text, "; to mend it, ");
    print_mending(&text, race);
    pto_folder_describe(faults, &text);
}
