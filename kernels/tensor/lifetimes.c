/* Finds where each variable is last read, by walking the statements backwards. A value that no
 * variable holds any longer need never leave UB. */
#include "kernels/tensor/statement.h"

#include <stdlib.h>
#include <string.h>

typedef struct {
    pto_recording *r;
    size_t words; /* in a set of variables */
} walker;

static void walk(const walker *w, uint32_t first, uint32_t end, uint64_t *live, bool annotate);

static bool has(const uint64_t *set, uint32_t id)
{
    return set[id / 64] >> id % 64 & 1;
}

static void note_dropped(const walker *w, pto_statement *s, const uint64_t *before,
                         const uint64_t *after)
{
    size_t count = 0;
    for (size_t i = 0; i < w->words; i++)
        count += (size_t)__builtin_popcountll(before[i] & ~after[i]);
    uint32_t *ids = pto_record_allocate(w->r, count * sizeof *ids);
    s->dropped = ids;
    s->dropped_count = 0;
    for (size_t i = 0; ids && i < w->words; i++)
        for (uint64_t bits = before[i] & ~after[i]; bits; bits &= bits - 1)
            ids[s->dropped_count++] = (uint32_t)(i * 64) + (uint32_t)__builtin_ctzll(bits);
}

static void unite(const walker *w, uint64_t *to, const uint64_t *a, const uint64_t *b)
{
    for (size_t i = 0; i < w->words; i++)
        to[i] = a[i] | b[i];
}

/* `spare` is two empty sets. Each of these returns the number of the block's first statement. */
static uint32_t walk_loop(const walker *w, uint32_t end, uint64_t *live, uint64_t *spare,
                          bool annotate)
{
    pto_statement *all = w->r->statements.items;
    uint32_t loop = all[end].partner;
    uint64_t *head = spare, *body = spare + w->words;
    walk(w, loop + 1, end, head, false);
    unite(w, head, head, live);
    if (annotate) {
        unite(w, body, body, head);
        walk(w, loop + 1, end, body, true);
        note_dropped(w, &all[loop], head, body);
        note_dropped(w, &all[end], head, live);
    }
    unite(w, live, live, head);
    return loop;
}

static uint32_t walk_branch(const walker *w, uint32_t end, uint64_t *live, uint64_t *spare,
                            bool annotate)
{
    pto_statement *all = w->r->statements.items;
    uint32_t middle = all[end].partner, branch = middle;
    while (all[branch].kind != PTO_DO_IF || all[branch].partner != middle)
        branch--;
    uint64_t *first_arm = spare, *second_arm = spare + w->words;
    unite(w, first_arm, live, live);
    unite(w, second_arm, live, live);
    walk(w, branch + 1, middle, first_arm, annotate);
    walk(w, middle + 1, end, second_arm, annotate);
    unite(w, live, first_arm, second_arm);
    if (annotate) {
        note_dropped(w, &all[branch], live, first_arm);
        note_dropped(w, &all[middle], live, second_arm);
    }
    return branch;
}

static void walk_statement(pto_statement *s, uint64_t *live)
{
    s->dead_results = s->dead_operands = 0;
    for (int i = 0; i < s->result_count; i++) {
        s->dead_results |= (uint8_t)(!has(live, s->result[i]) << i);
        live[s->result[i] / 64] &= ~(UINT64_C(1) << s->result[i] % 64);
    }
    for (int i = 0; i < s->operand_count; i++) {
        s->dead_operands |= (uint8_t)(!has(live, s->operand[i]) << i);
        live[s->operand[i] / 64] |= UINT64_C(1) << s->operand[i] % 64;
    }
}

/* Turns the variables live at `end` into those live at `first`. A statement's last walk is the one
 * that annotates. */
static void walk(const walker *w, uint32_t first, uint32_t end, uint64_t *live, bool annotate)
{
    while (end > first && !pto_record_failed(w->r)) {
        pto_statement *s = &w->r->statements.items[--end];
        if (s->kind != PTO_DO_END_LOOP && s->kind != PTO_DO_END_IF) {
            walk_statement(s, live);
            continue;
        }
        uint64_t *spare = calloc(2 * w->words, sizeof *spare);
        if (spare)
            end = (s->kind == PTO_DO_END_LOOP ? walk_loop : walk_branch)(w, end, live, spare,
                                                                         annotate);
        else
            pto_out_of_memory(&w->r->error);
        free(spare);
    }
}

void pto_find_lifetimes(pto_recording *r)
{
    walker w = {r, r->slots.count / 64 + 1};
    uint64_t *live = calloc(w.words, sizeof *live);
    if (live)
        walk(&w, 0, (uint32_t)r->statements.count, live, true);
    else
        pto_out_of_memory(&r->error);
    free(live);
}
