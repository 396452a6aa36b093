/* The recording itself: its memory, errors, variables and control flow. */
#include "kernels/tensor/statement.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { CHUNK_BYTES = 1 << 14, RECENT_STRINGS = 16, MAX_BUFFERS = 8 };

struct pto_chunk {
    pto_chunk *next;
    size_t free_bytes;
    char bytes[];
};

static const pto_tiling default_tiling;

void *pto_record_allocate(pto_recording *r, size_t bytes)
{
    bytes = (bytes + 7) & ~(size_t)7;
    if (!r->chunks || r->chunks->free_bytes < bytes) {
        pto_chunk *chunk = calloc(1, sizeof *chunk + PTO_MAX(bytes, CHUNK_BYTES));
        if (!chunk) {
            pto_out_of_memory(&r->error);
            return NULL;
        }
        chunk->next = r->chunks;
        chunk->free_bytes = PTO_MAX(bytes, CHUNK_BYTES);
        r->chunks = chunk;
    }
    r->chunks->free_bytes -= bytes;
    return r->chunks->bytes + r->chunks->free_bytes;
}

const char *pto_record_string(pto_recording *r, const char *string)
{
    if (!string)
        return NULL;
    for (size_t i = r->strings.count; i > 0 && i + RECENT_STRINGS > r->strings.count; i--)
        if (!strcmp(r->strings.items[i - 1], string))
            return r->strings.items[i - 1];
    size_t bytes = strlen(string) + 1;
    char *copy = pto_record_allocate(r, bytes);
    if (!copy || !PTO_PUSH(r->strings, copy)) {
        pto_out_of_memory(&r->error);
        return "";
    }
    return memcpy(copy, string, bytes);
}

pto_recording *pto_record_begin(const char *name)
{
    pto_recording *r = calloc(1, sizeof *r);
    if (!r)
        return NULL;
    atomic_init(&r->references, 1);
    r->name = pto_record_string(r, name ? name : "kernel");
    r->origin.tiling = &default_tiling;
    r->placeholder = (pto_slot){{.rank = 1}, .parameter = -1, .root = &r->placeholder};
    for (int axis = 0; axis < PTO_MAX_RANK; axis++)
        r->placeholder.var.shape[axis] = pto_sym_int(r, 1);
    return r;
}

void pto_record_release(pto_recording *r)
{
    if (!r || atomic_fetch_sub(&r->references, 1) > 1)
        return;
    for (pto_chunk *chunk = r->chunks, *next; chunk; chunk = next) {
        next = chunk->next;
        free(chunk);
    }
    free(r->statements.items);
    free((void *)r->slots.items);
    free(r->parameters.items);
    free((void *)r->symbols.items);
    free(r->blocks.items);
    free(r->undo.items);
    free((void *)r->strings.items);
    free(r);
}

pto_status pto_blame(pto_error *error, const pto_origin *origin)
{
    if (origin->operator_name)
        pto_error_context(error, "%s", origin->operator_name);
    if (origin->file)
        pto_error_context(error, "%s:%" PRIu32, origin->file, origin->line);
    return error->status;
}

bool pto_record_failed(const pto_recording *r)
{
    return r->error.status != PTO_OK;
}

pto_value pto_refuse(pto_recording *r, const char *format, ...)
{
    if (!pto_record_failed(r)) {
        va_list args;
        va_start(args, format);
        pto_vfail(&r->error, PTO_BAD_INPUT, format, args);
        va_end(args);
        pto_blame(&r->error, &r->origin);
    }
    return PTO_NONE;
}

pto_status pto_record_check(pto_recording *r, pto_error *error)
{
    if (!pto_record_failed(r))
        return PTO_OK;
    *error = r->error;
    r->error.status = PTO_OK;
    return error->status;
}

pto_status pto_record_finish(pto_recording *r, pto_error *error)
{
    if (r->blocks.count) {
        r->origin = r->blocks.items[r->blocks.count - 1].origin;
        pto_refuse(r, "this loop or branch is never ended");
    }
    if (!pto_record_failed(r) && !r->finished) {
        pto_resolve_aliases(r);
        pto_find_lifetimes(r);
        r->finished = !pto_record_failed(r);
    }
    return pto_record_check(r, error);
}

void pto_record_source(pto_recording *r, const char *file, uint32_t line)
{
    r->origin.file = pto_record_string(r, file);
    r->origin.line = line;
}

void pto_record_label(pto_recording *r, const char *label)
{
    r->origin.label = pto_record_string(r, label);
}

static bool all_within(const int64_t *values, int count, int64_t least)
{
    for (int i = 0; i < count; i++)
        if (values[i] < least || values[i] > INT32_MAX)
            return false;
    return true;
}

void pto_record_tiling(pto_recording *r, const pto_tiling *tiling)
{
    if (tiling->vec_rank < 0 || tiling->vec_rank > PTO_MAX_RANK ||
        !all_within(tiling->vec_tile, tiling->vec_rank, 1) ||
        !all_within(&tiling->tile_elements, 1, 0) || !all_within(tiling->cube_m, 2, 0) ||
        !all_within(tiling->cube_k, 3, 0) || !all_within(tiling->cube_n, 2, 0)) {
        pto_refuse(r, "a tile shape has up to %d extents, each from 1 to %d", PTO_MAX_RANK,
                   INT32_MAX);
    } else if (tiling->buffers > MAX_BUFFERS) {
        pto_refuse(r, "buffers is %" PRIu32 ", but the most is %d", tiling->buffers, MAX_BUFFERS);
    } else {
        pto_tiling *copy = pto_record_allocate(r, sizeof *copy);
        if (copy)
            r->origin.tiling = memcpy(copy, tiling, sizeof *copy);
    }
}

const pto_tiling *pto_current_tiling(const pto_recording *r)
{
    return r->origin.tiling;
}

static bool is_own(const pto_recording *r, const pto_var *var)
{
    return var->id < r->slots.count && &r->slots.items[var->id]->var == var;
}

bool pto_record_statement(pto_recording *r, pto_statement *statement, pto_var *const *operands)
{
    if (r->finished)
        pto_refuse(r, "the recording has ended");
    for (int i = 0; operands && i < PTO_MAX_OPERANDS && operands[i]; i++) {
        if (!is_own(r, operands[i]))
            pto_refuse(r, "a tensor comes from another recording, or from a call that failed");
        else if (operands[i]->rank == 0)
            pto_refuse(r, "a tensor is empty: nothing has been moved into it");
        statement->operand[statement->operand_count++] = operands[i]->id;
        statement->operand_dtype[i] = (uint8_t)operands[i]->dtype;
        statement->operand_rank[i] = (uint8_t)operands[i]->rank;
    }
    if (statement->operand_count) {
        const pto_slot *slot = pto_slot_of(operands[0]);
        statement->reads_own_scope = slot->scope == r->scope || slot->assigned_scope == r->scope;
    }
    statement->origin = r->origin;
    if (!pto_record_failed(r) && !PTO_PUSH(r->statements, *statement))
        pto_out_of_memory(&r->error);
    return !pto_record_failed(r);
}

static void check_shape(pto_recording *r, pto_dtype dtype, int rank, const pto_sym *const *shape)
{
    if (dtype >= PTO_DTYPE_COUNT)
        pto_refuse(r, "there is no dtype number %u", dtype);
    if (rank < 1 || rank > PTO_MAX_RANK)
        pto_refuse(r, "a tensor has rank %d; ranks run from 1 to %d", rank, PTO_MAX_RANK);
    double elements = 1;
    for (int axis = 0; axis < rank && !pto_record_failed(r); axis++) {
        int64_t extent = 1;
        if (pto_sym_is_constant(shape[axis], &extent) && extent < 0)
            pto_refuse(r, "axis %d has the negative extent %" PRId64, axis, extent);
        elements *= (double)PTO_MAX(extent, 1);
    }
    if (elements > (double)PTO_MAX_TENSOR_BYTES)
        pto_refuse(r, "a tensor has %.0f elements; the most is %" PRId64, elements,
                   PTO_MAX_TENSOR_BYTES);
}

pto_var *pto_variable(pto_recording *r)
{
    pto_slot *slot = pto_record_allocate(r, sizeof *slot);
    if (!slot || !PTO_PUSH(r->slots, slot)) {
        pto_out_of_memory(&r->error);
        return &r->placeholder.var;
    }
    *slot = (pto_slot){r->placeholder.var, .parameter = -1, .root = slot, .scope = r->scope};
    slot->var.id = (uint32_t)r->slots.count - 1;
    slot->var.rank = 0;
    return &slot->var;
}

pto_var *pto_new_variable(pto_recording *r, pto_dtype dtype, int rank, const pto_sym *const *shape)
{
    check_shape(r, dtype, rank, shape);
    pto_var *var = pto_record_failed(r) ? NULL : pto_variable(r);
    if (!var || pto_record_failed(r))
        return &r->placeholder.var;
    var->dtype = dtype;
    var->rank = rank;
    for (int axis = 0; axis < rank; axis++)
        var->shape[axis] = shape[axis];
    return var;
}

pto_var *pto_record_value(pto_recording *r, pto_statement *statement, pto_var *const *operands)
{
    pto_var *var = pto_new_variable(r, statement->dtype, statement->rank, statement->shape);
    statement->result[statement->result_count++] = var->id;
    if (!pto_record_statement(r, statement, operands))
        return &r->placeholder.var;
    bool whole = !statement->valid[0] && statement->kind != PTO_DO_VIEW;
    if (statement->kind != PTO_DO_RESHAPE && statement->kind != PTO_DO_ALIAS)
        for (int i = 0; i < statement->operand_count; i++)
            whole &= pto_slot_of(operands[i])->whole;
    pto_slot_of(var)->whole = whole;
    pto_slot_of(var)->is_blank = statement->kind == PTO_DO_DECLARE;
    return var;
}

static void check_known_at_launch(pto_recording *r, const pto_var *var, const char *what)
{
    for (int axis = 0; axis < var->rank; axis++)
        if (var->shape[axis]->varies)
            pto_refuse(r, "the extents of %s may use only constants and symbols", what);
}

pto_var *pto_parameter(pto_recording *r, const char *name, pto_role role, pto_dtype dtype, int rank,
                       const pto_sym *const *shape)
{
    if (r->finished || role >= PTO_ROLE_COUNT)
        pto_refuse(r, "a parameter needs a role, and a recording that has not ended");
    pto_var *var = pto_new_variable(r, dtype, rank, shape);
    check_known_at_launch(r, var, "a parameter");
    if (pto_record_failed(r))
        return &r->placeholder.var;
    pto_parameter_info info = {.role = role, .declared = *var};
    snprintf(info.name, sizeof info.name, "%s", name ? name : "");
    pto_slot_of(var)->parameter = (int32_t)r->parameters.count;
    pto_slot_of(var)->whole = true;
    if (!PTO_PUSH(r->parameters, info))
        pto_out_of_memory(&r->error);
    return var;
}

pto_var *pto_declare(pto_recording *r, pto_dtype dtype, int rank, const pto_sym *const *shape)
{
    pto_statement s = {PTO_DO_DECLARE, .dtype = dtype, .rank = rank};
    for (int axis = 0; axis < PTO_MIN(rank, PTO_MAX_RANK); axis++)
        s.shape[axis] = shape[axis];
    return pto_record_value(r, &s, NULL);
}

pto_var *pto_declare_outermost(pto_recording *r, pto_dtype dtype, int rank,
                               const pto_sym *const *shape)
{
    pto_var *var = pto_declare(r, dtype, rank, shape);
    check_known_at_launch(r, var, "this tensor");
    if (pto_record_failed(r))
        return &r->placeholder.var;
    pto_statement *all = r->statements.items, declaration = all[r->statements.count - 1];
    for (size_t i = r->statements.count - 1; i > 0; i--) {
        all[i] = all[i - 1];
        all[i].partner++;
    }
    all[0] = declaration;
    for (size_t i = 0; i < r->blocks.count; i++)
        r->blocks.items[i].statement++;
    pto_slot_of(var)->scope = 0;
    return var;
}

static void mark_written(pto_recording *r, pto_var *tensor)
{
    pto_slot *slot = pto_slot_of(tensor);
    if (!is_own(r, tensor))
        pto_refuse(r, "the destination comes from another recording, or from a call that failed");
    else if (slot->parameter >= 0 && r->parameters.items[slot->parameter].role == PTO_INPUT)
        pto_refuse(r, "parameter %s is written, but is declared as an input",
                   r->parameters.items[slot->parameter].name);
    else if (!pto_record_failed(r))
        slot->root->written = true;
}

void pto_mark_stored_into(pto_recording *r, pto_var *tensor)
{
    mark_written(r, tensor);
    pto_slot_of(tensor)->stored_into |= !pto_record_failed(r);
    pto_slot_of(tensor)->is_blank = false;
}

void pto_move(pto_recording *r, pto_var *to, pto_var *from)
{
    if (to == from)
        return;
    mark_written(r, to);
    pto_statement s = {PTO_DO_MOVE, .result_count = 1, .result = {to->id}};
    if (!pto_record_statement(r, &s, (pto_var *[]){from, NULL}))
        return;
    pto_slot *slot = pto_slot_of(to);
    /* Another arm can find in a blank tensor only what this one left on an earlier iteration. */
    if (r->blocks.count && !slot->is_blank && !PTO_PUSH(r->undo, *to))
        pto_out_of_memory(&r->error);
    slot->is_blank = false;
    slot->assigned_scope = r->scope;
    *to = *from;
    to->id = s.result[0];
    slot->whole = pto_slot_of(from)->whole && slot->scope == r->scope;
}

void pto_set_nz(pto_var *tensor, bool nz)
{
    tensor->nz = nz;
}

const pto_sym *pto_valid_extent(pto_recording *r, pto_var *tensor, int axis)
{
    axis = pto_axis(r, axis, tensor->rank);
    /* Inside a loop, a later move may yet change what the next iteration sees. */
    const pto_slot *slot = pto_slot_of(tensor);
    if (slot->whole && (r->blocks.count == 0 || slot->parameter >= 0))
        return tensor->shape[axis];
    const pto_sym *extent = pto_new_register(r, "valid", true);
    pto_record_statement(
        r, &(pto_statement){PTO_DO_VALID, .target = (uint32_t)extent->constant, .axis = axis},
        (pto_var *[]){tensor, NULL});
    return extent;
}

uint32_t pto_cell_create(pto_recording *r)
{
    return r->register_count++;
}

void pto_cell_set(pto_recording *r, uint32_t cell, const pto_sym *value)
{
    if (cell >= r->register_count)
        pto_refuse(r, "there is no cell number %" PRIu32, cell);
    pto_record_statement(r, &(pto_statement){PTO_DO_SET_CELL, .target = cell, .shape = {value}},
                         NULL);
}

const pto_sym *pto_cell_get(pto_recording *r, uint32_t cell)
{
    if (cell >= r->register_count)
        pto_refuse(r, "there is no cell number %" PRIu32, cell);
    const pto_sym *copy = pto_new_register(r, "cell", true);
    pto_record_statement(
        r, &(pto_statement){PTO_DO_GET_CELL, .target = (uint32_t)copy->constant, .op = (int)cell},
        NULL);
    return copy;
}

static void open_block(pto_recording *r, pto_statement *statement)
{
    if (r->blocks.count >= PTO_MAX_NESTING)
        pto_refuse(r, "loops and branches are nested more than %d deep", PTO_MAX_NESTING);
    if (!pto_record_statement(r, statement, NULL))
        return;
    pto_block block = {(uint32_t)r->statements.count - 1, r->scope, r->undo.count, r->origin};
    if (!PTO_PUSH(r->blocks, block))
        pto_out_of_memory(&r->error);
    r->scope = ++r->scope_count;
}

/* The statement that began the innermost body or arm; NULL if none is open. */
static pto_statement *opener(pto_recording *r)
{
    return r->blocks.count ? &r->statements.items[r->blocks.items[r->blocks.count - 1].statement]
                           : NULL;
}

/* Ends the innermost body or arm with a statement, which then stands for the block. */
static pto_block *close_part(pto_recording *r, pto_statement_kind kind)
{
    pto_block *block = &r->blocks.items[r->blocks.count - 1];
    if (!pto_record_statement(r, &(pto_statement){kind, .partner = block->statement}, NULL))
        return NULL;
    opener(r)->partner = (uint32_t)r->statements.count - 1;
    block->statement = (uint32_t)r->statements.count - 1;
    r->origin.tiling = block->origin.tiling;
    r->origin.label = block->origin.label;
    return block;
}

const pto_sym *pto_loop(pto_recording *r, const pto_sym *start, const pto_sym *stop,
                        const pto_sym *step)
{
    if (step == pto_sym_int(r, 0))
        pto_refuse(r, "the step of a loop is 0");
    const pto_sym *index = pto_new_register(r, "index", true);
    open_block(r, &(pto_statement){PTO_DO_LOOP, .target = (uint32_t)index->constant,
                                   .shape = {start, stop, step}});
    return index;
}

void pto_if(pto_recording *r, const pto_sym *condition)
{
    open_block(r, &(pto_statement){PTO_DO_IF, .shape = {condition}});
}

void pto_assume(pto_recording *r, const pto_sym *condition)
{
    const pto_statement *arm = opener(r);
    if (!arm || arm->kind != PTO_DO_IF || arm->shape[0])
        pto_refuse(r, "an assumption belongs directly in a branch that has no condition");
    pto_record_statement(r, &(pto_statement){PTO_DO_ASSUME, .shape = {condition}}, NULL);
}

static bool begin_else(pto_recording *r)
{
    if (!opener(r) || opener(r)->kind != PTO_DO_IF) {
        pto_refuse(r, "else without if");
        return false;
    }
    return close_part(r, PTO_DO_ELSE);
}

void pto_else(pto_recording *r)
{
    if (!begin_else(r))
        return;
    r->scope = ++r->scope_count;
    /* The second arm starts from the shapes that the first did. */
    while (r->undo.count > r->blocks.items[r->blocks.count - 1].first_undo) {
        const pto_var *before = &r->undo.items[--r->undo.count];
        if (before->rank > 0)
            r->slots.items[before->id]->var = *before;
    }
}

void pto_end(pto_recording *r)
{
    if (!opener(r)) {
        pto_refuse(r, "there is no loop or branch to end");
        return;
    }
    if (opener(r)->kind == PTO_DO_IF && !begin_else(r))
        return;
    pto_block *block =
        close_part(r, opener(r)->kind == PTO_DO_LOOP ? PTO_DO_END_LOOP : PTO_DO_END_IF);
    if (block) {
        r->scope = block->outer_scope;
        r->blocks.count--;
    }
}
