#include "sim/report/slice.h"

#include "sim/report/json.h"

#include <inttypes.h>
#include <jansson.h>
#include <stdlib.h>
#include <string.h>

enum { FIRST_SLOTS = 256 };

static uint32_t *slot_for(const pto_sites *sites, const char *file, uint64_t key)
{
    for (size_t slot = pto_mix64((uintptr_t)file ^ key);; slot++) {
        uint32_t *entry = &sites->index[slot & (sites->index_slots - 1)];
        if (!*entry ||
            (sites->all.items[*entry - 1].key == key && sites->all.items[*entry - 1].file == file))
            return entry;
    }
}

static bool grow_index(pto_sites *sites)
{
    size_t slots = PTO_MAX(2 * sites->index_slots, FIRST_SLOTS);
    uint32_t *index = calloc(slots, sizeof *index);
    if (!index)
        return false;
    free(sites->index);
    sites->index = index;
    sites->index_slots = slots;
    for (size_t i = sites->first_known; i < sites->all.count; i++)
        *slot_for(sites, sites->all.items[i].file, sites->all.items[i].key) = (uint32_t)i + 1;
    return true;
}

static json_t *describe(const pto_timed *timed)
{
    if (timed->op == PTO_SLICE_TASK)
        return json_pack("{s:o, s:s, s:{s:s}}", "name",
                         pto_json_text(timed->file ? timed->file : "task"), "cat", "task", "args",
                         "kind", pto_task_kind_names[timed->id]);
    bool scalar = timed->op == PTO_SLICE_SCALAR_WORK;
    pto_text code = {0};
    pto_text_add(&code, "%s:%" PRIu32, timed->file ? timed->file : "?", timed->line);
    json_t *args =
        json_pack("{s:o}", "code", code.failed ? NULL : pto_json_text(pto_text_str(&code)));
    pto_text_free(&code);
    if (timed->op == PTO_SET_FLAG || timed->op == PTO_WAIT_FLAG)
        args = pto_json_set(args, "flag",
                            json_sprintf("%s to %s, %d", pto_pipe_names[timed->from],
                                         pto_pipe_names[timed->to], timed->id));
    if (timed->op == PTO_CROSS_SET || timed->op == PTO_CROSS_WAIT)
        args = pto_json_set(args, "flag", json_sprintf("cross-core %d", timed->id));
    return json_pack(
        "{s:s, s:s, s:o}", "name", scalar ? "scalar work" : pto_ops[timed->op].name, "cat",
        scalar || pto_ops[timed->op].form->cost_class != PTO_COST_SYNC ? "work" : "sync", "args",
        args);
}

bool pto_site_of(pto_sites *sites, const pto_timed *timed, uint32_t *number)
{
    if (2 * (sites->all.count - sites->first_known) >= sites->index_slots && !grow_index(sites))
        return false;
    uint64_t key = (uint64_t)timed->line << 32 | (uint32_t)timed->op << 16 |
                   (uint32_t)(timed->from << 12 | timed->to << 8 | timed->id);
    uint32_t *entry = slot_for(sites, timed->file, key);
    if (!*entry) {
        char *json = pto_json_inline(describe(timed));
        if (!json)
            return false;
        pto_site site = {timed->file, key, sites->json.chars.count, strlen(json) - strlen("}}")};
        pto_text_add_bytes(&sites->json, json, site.json_bytes);
        free(json);
        if (sites->json.failed || !PTO_PUSH(sites->all, site))
            return false;
        *entry = (uint32_t)sites->all.count;
    }
    *number = *entry - 1;
    return true;
}

void pto_sites_forget_files(pto_sites *sites)
{
    sites->first_known = sites->all.count;
    free(sites->index);
    sites->index = NULL;
    sites->index_slots = 0;
}

void pto_sites_free(pto_sites *sites)
{
    free(sites->all.items);
    free(sites->index);
    pto_text_free(&sites->json);
}
