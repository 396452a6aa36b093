/* Addresses for the tiles and reserved buffers that the file leaves open. Lifetimes are found once;
 * each core then places them in the buffers of the chip that it runs on. */
#include "base/heap.h"
#include "traces/pto/lane.h"

#include <stdlib.h>

/* The tile library keeps the top of UB for itself. */
enum { LIBRARY_SCRATCH_BYTES = 8 << 10 };

typedef struct {
    uint32_t first, last;
} statement_range;

/* The loops round a statement, outermost first. */
typedef struct {
    uint32_t at[PTO_IR_MAX_NESTING + 1];
    int count;
} loop_nest;

/* A use inside a loop that the tile was defined outside lasts for that whole loop. */
static void note_use(const pto_ir_module *module, statement_range *used, uint32_t value,
                     uint32_t at, const loop_nest *loops)
{
    if (pto_ir_type_of(module, value)->kind != PTO_IR_TILE)
        return;
    uint32_t family = pto_ir_family(module, value);
    statement_range use = {at, at};
    for (int i = loops->count - 1;
         i >= 0 && loops->at[i] >= module->values.items[family].defined_at; i--)
        use = (statement_range){loops->at[i], module->statements.items[loops->at[i]].end - 1};
    used[family] = (statement_range){PTO_MIN(used[family].first, use.first),
                                     PTO_MAX(used[family].last, use.last)};
}

static void find_uses(const pto_ir_module *module, statement_range *used)
{
    for (size_t value = 0; value < module->values.count; value++)
        used[value] = (statement_range){UINT32_MAX, 0};
    loop_nest loops = {0};
    for (uint32_t at = 0; at < module->statements.count; at++) {
        const pto_ir_statement *statement = &module->statements.items[at];
        while (loops.count && module->statements.items[loops.at[loops.count - 1]].end <= at)
            loops.count--;
        for (uint32_t i = 0; i < statement->operand_count; i++)
            note_use(module, used, pto_ir_operand(module, statement, i), at, &loops);
        if (statement->code == PTO_IR_FOR)
            loops.at[loops.count++] = at;
    }
}

static int by_first_use(const void *left, const void *right)
{
    const pto_ir_lifetime *a = left, *b = right;
    return a->first != b->first ? (a->first > b->first) - (a->first < b->first)
                                : (a->statement > b->statement) - (a->statement < b->statement);
}

/* The buffer that a statement of `function` reserves, as opposed to importing it; or NULL. */
static const pto_ir_reservation *reserved_by(const pto_ir_module *module,
                                             const pto_ir_function *function, uint32_t at)
{
    const pto_ir_statement *statement = &module->statements.items[at];
    if (statement->code != PTO_IR_BUFFER_BASE)
        return NULL;
    const pto_ir_reservation *buffer = &module->reservations.items[statement->detail];
    return &module->functions.items[buffer->function] == function ? buffer : NULL;
}

static bool add_lifetime(pto_ir_kernel *kernel, const pto_ir_function *function, uint32_t at,
                         const statement_range *used)
{
    const pto_ir_module *module = &kernel->module;
    const pto_ir_statement *statement = &module->statements.items[at];
    const pto_ir_reservation *buffer = reserved_by(module, function, at);
    pto_ir_lifetime life = {at, 0, UINT32_MAX};
    if (buffer && buffer->is_auto) {
        life.tile =
            pto_tile_at(buffer->buffer, 0, PTO_UINT8, PTO_ND,
                        (int32_t)pto_ceil_div(buffer->bytes, PTO_BLOCK_BYTES), PTO_BLOCK_BYTES);
        return PTO_PUSH(kernel->lifetimes, life);
    }
    if (statement->code != PTO_IR_ALLOC_TILE || statement->variant)
        return true;
    statement_range range = used[pto_ir_family(module, statement->result)];
    life.tile = pto_ir_type_of(module, statement->result)->tile;
    /* A caller's tiles must outlast those of its callees, wherever they stand in the text. */
    if (function->call_depth == 1) {
        life.first = range.first;
        life.last = range.last;
    }
    return range.first == UINT32_MAX || PTO_PUSH(kernel->lifetimes, life);
}

pto_status pto_ir_find_lifetimes(pto_ir_kernel *kernel, pto_error *error)
{
    const pto_ir_module *module = &kernel->module;
    if (!module->lacks_addresses && !module->reservations.count)
        return PTO_OK;
    statement_range *used = calloc(module->values.count, sizeof *used);
    if (!used)
        return pto_out_of_memory(error);
    find_uses(module, used);
    bool added = true;
    PTO_IR_EACH_REACHED(kernel, function, at)
    {
        added &= add_lifetime(kernel, function, at, used);
    }
    free(used);
    if (kernel->lifetimes.count)
        qsort(kernel->lifetimes.items, kernel->lifetimes.count, sizeof(pto_ir_lifetime),
              by_first_use);
    return added ? PTO_OK : pto_out_of_memory(error);
}

/* Keeps placement away from what the file addresses itself. */
static pto_status avoid_fixed(const pto_ir_lane *lane, pto_placer *placer, pto_buffer buffer,
                              pto_error *error)
{
    const pto_ir_module *module = lane->module;
    PTO_IR_EACH_REACHED(lane->kernel, function, at)
    {
        const pto_ir_statement *statement = &module->statements.items[at];
        const pto_ir_reservation *reserved = reserved_by(module, function, at);
        int64_t begin = 0, bytes = 0, capacity = placer->limits->buffer_bytes[buffer];
        if (reserved && !reserved->is_auto && reserved->buffer == buffer) {
            begin = reserved->base;
            bytes = reserved->bytes;
        } else if (statement->code == PTO_IR_ALLOC_TILE && statement->variant) {
            const pto_tile *tile = &pto_ir_type_of(module, statement->result)->tile;
            const pto_ir_value *address =
                &module->values.items[pto_ir_operand(module, statement, 0)];
            begin = address->literal.integer;
            bytes = address->is_literal && tile->buffer == buffer ? pto_tile_bytes(tile) : 0;
        }
        if (bytes && begin >= 0 && begin < capacity)
            PTO_TRY(pto_placer_reserve(placer, buffer, (uint32_t)begin,
                                       (uint32_t)PTO_MIN(bytes, capacity - begin), error));
    }
    return PTO_OK;
}

/* Reuse costs flags, so it is a second resort, and the library's scratch a third. */
typedef enum { SIDE_BY_SIDE, REUSING, USING_ALL } strategy;

/* `live` holds each placed tile's last use above its address. */
static pto_status place_buffer(pto_ir_lane *lane, pto_buffer buffer, strategy way, pto_heap *live,
                               pto_error *error)
{
    pto_placer *placer = pto_emit_placer(lane->emitter);
    uint32_t capacity = placer->limits->buffer_bytes[buffer];
    pto_placer_reset(placer);
    live->count = 0;
    if (lane->module->reservations.count)
        PTO_TRY(avoid_fixed(lane, placer, buffer, error));
    if (buffer == PTO_UB && way != USING_ALL && capacity > LIBRARY_SCRATCH_BYTES)
        PTO_TRY(pto_placer_reserve(placer, buffer, capacity - LIBRARY_SCRATCH_BYTES,
                                   LIBRARY_SCRATCH_BYTES, error));
    for (size_t i = 0; i < lane->kernel->lifetimes.count; i++) {
        pto_ir_lifetime life = lane->kernel->lifetimes.items[i];
        if (life.tile.buffer != buffer)
            continue;
        while (way != SIDE_BY_SIDE && live->count && live->items[0] >> 32 < life.first)
            pto_placer_release(placer, buffer, (uint32_t)pto_heap_pop(live));
        if (pto_place(placer, &life.tile, PTO_SIDE_LOW, error) != PTO_OK)
            return pto_ir_locate(lane->module, &lane->module->statements.items[life.statement],
                                 error);
        lane->placed[life.statement] = life.tile.addr;
        if (!pto_heap_push(live, (uint64_t)life.last << 32 | life.tile.addr))
            return pto_out_of_memory(error);
    }
    return PTO_OK;
}

void pto_ir_place(pto_ir_lane *lane)
{
    if (!lane->module->lacks_addresses && !lane->kernel->lifetimes.count)
        return;
    lane->placed =
        pto_emit_scratch(lane->emitter, lane->module->statements.count * sizeof *lane->placed);
    pto_error error;
    pto_status status = PTO_OK;
    pto_heap live = {0};
    for (pto_buffer buffer = 0; buffer < PTO_BUFFER_COUNT && status == PTO_OK; buffer++) {
        for (strategy way = 0; way <= USING_ALL && pto_buffer_core(buffer) == lane->core; way++)
            if ((status = place_buffer(lane, buffer, way, &live, &error)) != PTO_BAD_INPUT)
                break;
    }
    free(live.items);
    if (status != PTO_OK)
        pto_emit_fail(lane->emitter, &error);
}
