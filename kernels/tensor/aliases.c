/* Finds which reshapes in place must really share memory. A variable that such a reshape is moved
 * into shares it too, so a store can reach a parameter through a chain of both. */
#include "kernels/tensor/statement.h"

static bool passes_memory_on(const pto_recording *r, const pto_statement *s)
{
    return s->kind == PTO_DO_ALIAS ||
           (s->kind == PTO_DO_MOVE && r->slots.items[s->operand[0]]->may_share &&
            r->slots.items[s->result[0]]->parameter < 0);
}

/* False once there is nothing new. Loops can carry either fact to an earlier statement. */
static bool spread(pto_recording *r)
{
    bool changed = false;
    for (size_t i = 0; i < r->statements.count; i++) {
        const pto_statement *s = &r->statements.items[i];
        if (!passes_memory_on(r, s))
            continue;
        pto_slot *from = r->slots.items[s->operand[0]], *to = r->slots.items[s->result[0]];
        changed |= !to->may_share;
        to->may_share = true;
        if (to->stored_into && !from->stored_into) {
            r->origin = s->origin;
            pto_mark_stored_into(r, &from->var);
            changed = true;
        }
    }
    return changed;
}

void pto_resolve_aliases(pto_recording *r)
{
    while (spread(r) && !pto_record_failed(r))
        continue;
    /* Sharing memory that nothing writes is an ordinary reshape, which can stay in UB. */
    for (size_t i = 0; i < r->statements.count; i++) {
        pto_statement *s = &r->statements.items[i];
        if (s->kind == PTO_DO_ALIAS && !r->slots.items[s->result[0]]->root->written)
            s->kind = PTO_DO_RESHAPE;
    }
}
