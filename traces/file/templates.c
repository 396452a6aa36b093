#include "traces/file/templates.h"

#include "isa/op.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* Half of the list is kept for whole families, whose literals would be far larger. */
enum { MAX_FAMILY_MEMBERS = 64, MAX_MEMBERS = PTT_MAX_TEMPLATES / 2 };

struct ptt_entry {
    uint64_t hash;
    uint32_t number, members;
    ptt_template key;
};

static size_t key_bytes(const ptt_template *key)
{
    return offsetof(ptt_template, tile) +
           (size_t)pto_round_up(key->instr.tile_count * sizeof(pto_tile), sizeof(uint64_t));
}

static void describe(const pto_instr *instr, ptt_template *key)
{
    const pto_form *form = pto_form_of(instr);
    memset(key, 0, offsetof(ptt_template, tile) + instr->tile_count * sizeof(pto_tile) + 4);
    memcpy(&key->instr, instr, offsetof(pto_instr, tile));
    key->instr.overlaps = 0;
    key->instr.pipe = form->fields & PTO_HAS(PIPE) ? instr->pipe : 0;
    key->follows = instr->list || instr->list_count || form->asks ? PTT_HAS_LIST : 0;
    for (int i = 0; i < instr->tile_count; i++)
        key->tile[i] = instr->tile[i];
    const pto_window *window = instr->window;
    if (!window)
        return;
    key->has_window = true;
    key->window.tensor = window->tensor;
    key->window.dtype = window->dtype;
    key->window.rank = window->rank;
    for (int axis = 0; axis < PTO_MIN(window->rank, PTO_MAX_RANK); axis++) {
        key->window.size[axis] = window->size[axis];
        key->window.stride[axis] = window->stride[axis];
    }
}

static void describe_family(ptt_template *key)
{
    key->follows |= PTT_HAS_NUMBERS;
    key->instr.scalar_ops = 0;
    key->instr.row = key->instr.col = 0;
    key->instr.scalar.integer = 0;
    for (int i = 0; i < key->instr.tile_count; i++)
        key->tile[i].addr = 0;
}

static uint64_t hash_of(const ptt_template *key)
{
    uint64_t hash = 0;
    for (size_t at = 0, bytes = key_bytes(key); at < bytes; at += sizeof hash) {
        uint64_t word;
        memcpy(&word, (const char *)key + at, sizeof word);
        hash = (hash << 7 | hash >> 57) + word * 0x9e3779b97f4a7c15U;
    }
    return pto_mix64(hash);
}

static ptt_entry **slot_of(const ptt_templates *templates, const ptt_template *key, uint64_t hash)
{
    for (uint64_t probe = hash;; probe++) {
        ptt_entry **slot = &templates->slots[probe & (templates->slot_count - 1)];
        if (!*slot ||
            ((*slot)->hash == hash && (*slot)->key.instr.tile_count == key->instr.tile_count &&
             memcmp(&(*slot)->key, key, key_bytes(key)) == 0))
            return slot;
    }
}

static bool grow(ptt_templates *templates)
{
    ptt_templates old = *templates;
    size_t count = PTO_MAX(256, 2 * old.slot_count);
    ptt_entry **slots = calloc(count, sizeof *slots);
    if (!slots)
        return false;
    templates->slots = slots;
    templates->slot_count = count;
    for (size_t i = 0; i < old.slot_count; i++)
        if (old.slots[i])
            *slot_of(templates, &old.slots[i]->key, old.slots[i]->hash) = old.slots[i];
    free(old.slots);
    return true;
}

/* Finds an entry, or adds it if `may_add`. `*entry` is NULL if it does neither. */
static bool find(ptt_templates *templates, const ptt_template *key, bool may_add, ptt_entry **entry)
{
    if (2 * templates->entry_count >= templates->slot_count && !grow(templates))
        return false;
    uint64_t hash = hash_of(key);
    ptt_entry **slot = slot_of(templates, key, hash);
    if (!*slot && may_add) {
        if (!(*slot = malloc(sizeof **slot)))
            return false;
        **slot = (ptt_entry){.hash = hash, .number = PTT_UNLISTED};
        memcpy(&(*slot)->key, key, key_bytes(key));
        templates->entry_count++;
    }
    *entry = *slot;
    return true;
}

bool ptt_choose_template(ptt_templates *templates, const pto_instr *instr, ptt_template *chosen,
                         uint32_t *number)
{
    ptt_entry *entry;
    describe(instr, chosen);
    if (!find(templates, chosen, false, &entry))
        return false;
    if (!entry) {
        describe_family(chosen);
        if (!find(templates, chosen, templates->entry_count < 2 * PTT_MAX_TEMPLATES, &entry))
            return false;
        /* Text would lose a NaN's payload. */
        if (entry && entry->members < MAX_FAMILY_MEMBERS && templates->list.count < MAX_MEMBERS &&
            !(isnan(instr->scalar.real) &&
              pto_dtype_is_float(pto_instr_dtype(instr) % PTO_DTYPE_COUNT))) {
            entry->members++;
            describe(instr, chosen);
            if (!find(templates, chosen, true, &entry))
                return false;
        }
    }
    if (entry && entry->number == PTT_UNLISTED && templates->list.count < PTT_MAX_TEMPLATES) {
        entry->number = (uint32_t)templates->list.count;
        if (!PTO_PUSH(templates->list, &entry->key))
            return false;
    }
    *number = entry ? entry->number : PTT_UNLISTED;
    return true;
}

void ptt_templates_free(ptt_templates *templates)
{
    for (size_t i = 0; i < templates->slot_count; i++)
        free(templates->slots[i]);
    free(templates->slots);
    free(templates->list.items);
}
