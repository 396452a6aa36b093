/* The emitter and the stream are the two ends of one coroutine. */
#include "traces/emitter.h"

#include "base/coroutine.h"
#include "isa/plane.h"
#include "isa/print.h"
#include "traces/lookahead.h"
#include "traces/stream.h"

#include <stdlib.h>
#include <string.h>

typedef enum { IDLE, STARTING, RUNNING, ENDED, FAILED } stream_state;

typedef struct {
    void (*cleanup)(void *pointer);
    void *pointer;
} deferred_call;

/* An instruction that is not in the memo. */
typedef struct {
    pto_prepared prepared;
    PTO_ARRAY(int64_t) list;
    pto_operands operands;
} one_off;

/* Many streams are read in turn, so small batches keep them all in the host's cache. */
enum { SLOTS_PER_SHARED_BATCH = 16 };

/* A stack for kernels. Between lanes, it can pass to another stream of its group. */
struct pto_kernel_stack {
    pto_coroutine *coroutine;
    pto_emitter *emitter;
    pto_kernel_stack *next_idle;
};

struct pto_emitter {
    pto_stream_group *group, own_group;
    pto_memo *memo;          /* the group's when the lane began */
    one_off *one_offs;       /* a ring as long as the window, made on first use */
    uint64_t one_off_count;  /* pushed so far */
    uint32_t one_offs_begun; /* the rest have never been touched */
    const pto_program *program;
    pto_answers *answers;
    pto_kernel_stack *stack; /* while the kernel is under way */
    stream_state state;
    const pto_task *task;
    int lane;
    const uint8_t *ub;
    pto_sync sync;
    uint64_t scalar_ops;
    const char *file;
    uint32_t line;
    const pto_instr *illegal;
    pto_asker asker;
    pto_placer placer;
    PTO_ARRAY(deferred_call) deferred;
    PTO_ARRAY(int64_t) asked;
    pto_lookahead window;
    pto_error error;
};

/* Called on the kernel's stack: hands over all but `keep` instructions and waits to be resumed. */
static void hand_over(pto_emitter *emitter, int32_t keep, stream_state state)
{
    pto_lookahead_close(&emitter->window, keep);
    emitter->state = state;
    if (emitter->window.taken < emitter->window.first || state != RUNNING)
        pto_coroutine_yield(emitter->stack->coroutine);
}

_Noreturn void pto_emit_fail(pto_emitter *emitter, const pto_error *error)
{
    if (error != &emitter->error)
        emitter->error = *error;
    for (;;)
        hand_over(emitter, 0, FAILED);
}

static void require(pto_emitter *emitter, pto_status status)
{
    if (status != PTO_OK)
        pto_emit_fail(emitter, &emitter->error);
}

static void require_memory(pto_emitter *emitter, bool granted)
{
    if (PTO_UNLIKELY(!granted))
        require(emitter, pto_out_of_memory(&emitter->error));
}

static void make_room(pto_emitter *emitter)
{
    if (PTO_UNLIKELY(pto_lookahead_count(&emitter->window) == PTO_LOOKAHEAD_SLOTS))
        hand_over(emitter, PTO_LOOKAHEAD_KEPT, RUNNING);
}

static one_off *next_one_off(pto_emitter *emitter)
{
    if (!emitter->one_offs)
        require_memory(emitter,
                       (emitter->one_offs = malloc(PTO_LOOKAHEAD_SLOTS * sizeof(one_off))) != NULL);
    uint32_t at = emitter->one_off_count % PTO_LOOKAHEAD_SLOTS;
    if (at == emitter->one_offs_begun)
        memset(&emitter->one_offs[emitter->one_offs_begun++].list, 0,
               sizeof emitter->one_offs->list);
    return &emitter->one_offs[at];
}

/* Copies an instruction into the next one-off and prepares it there. The window must have room. */
static pto_prepared *stage(pto_emitter *emitter, const pto_instr *instr)
{
    pto_lookahead *window = &emitter->window;
    if (PTO_UNLIKELY(instr->op >= PTO_OP_COUNT || instr->tile_count > PTO_MAX_TILES))
        require(emitter, pto_fail(&emitter->error, PTO_BAD_INPUT,
                                  "an instruction has op number %d and %d tiles", instr->op,
                                  instr->tile_count));
    one_off *slot = next_one_off(emitter);
    pto_instr *staged = &slot->prepared.instr;
    *staged = *instr;
    staged->span = NULL;
    staged->box = NULL;
    pto_instr_keep(staged, &slot->operands);
    if (emitter->file) {
        staged->file = emitter->file;
        staged->line = emitter->line;
    }
    if (instr->list_count) {
        require_memory(emitter, PTO_RESERVE(slot->list, instr->list_count));
        size_t bytes = instr->list_count * sizeof(int64_t);
        staged->list = instr->list ? memcpy(slot->list.items, instr->list, bytes)
                                   : memset(slot->list.items, 0, bytes);
    }
    if (PTO_UNLIKELY(pto_prepare(staged, &slot->operands, &window->target, &emitter->error) !=
                     PTO_OK)) {
        emitter->illegal = staged;
        require(emitter, pto_error_at_instr(&emitter->error, staged, window->target.tensors,
                                            window->target.tensor_count));
    }
    return &slot->prepared;
}

static __attribute__((noinline)) pto_prepared *prepare_anew(pto_emitter *emitter,
                                                            const pto_instr *instr)
{
    pto_prepared *staged = stage(emitter, instr);
    pto_find_reaches(staged);
    pto_prepared *kept = pto_memo_add(emitter->memo, instr, &emitter->window.target, staged);
    emitter->one_off_count += !kept;
    return kept ? kept : staged;
}

PTO_INLINE void push(pto_emitter *emitter, const pto_instr *instr, uint32_t scalar_ops)
{
    make_room(emitter);
    pto_slot *slot = pto_lookahead_slot(&emitter->window);
    slot->shift_bytes = 0;
    slot->prepared =
        pto_memo_find(emitter->memo, instr, &emitter->window.target, &slot->shift_bytes);
    if (PTO_UNLIKELY(!slot->prepared))
        slot->prepared = prepare_anew(emitter, instr);
    slot->file = emitter->file ? emitter->file : instr->file;
    slot->line = emitter->file ? emitter->line : instr->line;
    slot->scalar_ops = scalar_ops;
    require_memory(emitter, pto_lookahead_push(&emitter->window, emitter->sync == PTO_SYNC_AUTO));
}

static void push_scalar_work(pto_emitter *emitter, uint64_t leave)
{
    while (emitter->scalar_ops > leave) {
        uint32_t ops = (uint32_t)PTO_MIN(emitter->scalar_ops, UINT32_MAX);
        emitter->scalar_ops -= ops;
        push(emitter, &(pto_instr){.op = PTO_NOP, .file = __FILE__, .line = __LINE__}, ops);
    }
}

static void renew_window(pto_emitter *emitter)
{
    if (emitter->sync == PTO_SYNC_AUTO)
        push(emitter,
             &(pto_instr){
                 .op = PTO_BARRIER, .pipe = PTO_PIPE_ALL, .file = __FILE__, .line = __LINE__},
             0);
    hand_over(emitter, 0, RUNNING);
    pto_lookahead_start(&emitter->window, emitter->window.target);
}

static int64_t ask_element(pto_emitter *emitter, const pto_tile *tile, int64_t row, int64_t col)
{
    const uint8_t *element = NULL;
    if (emitter->ub) {
        pto_plane plane = pto_tile_plane(tile, (uint8_t *)emitter->ub + tile->addr);
        element = pto_plane_at(&plane, row, col);
    }
    uint64_t bits;
    require(emitter, pto_ask_local(emitter->answers, &emitter->asker, element, tile->dtype, &bits,
                                   &emitter->error));
    return (int64_t)bits;
}

/* Gives an instruction the list that it would read from memory at this point. */
static __attribute__((noinline)) void ask(pto_emitter *emitter, pto_instr *instr)
{
    bool indexed = pto_is_indexed(instr);
    instr->list_count =
        indexed ? (uint32_t)PTO_MIN(PTO_MAX(instr->tile[0].valid_rows, 0), PTO_MAX_TILE_EXTENT) : 1;
    make_room(emitter);
    stage(emitter, instr); /* with a list of zeros, to know that its operands are in bounds */
    require_memory(emitter, PTO_RESERVE(emitter->asked, (size_t)instr->list_count + 1));
    int64_t *list = emitter->asked.items;
    if (instr->tile_count || !pto_answers_is_fixed(emitter->answers, instr->window->tensor))
        hand_over(emitter, 0, RUNNING);
    if (indexed) {
        const pto_tile *index = &instr->tile[instr->tile_count - 1];
        for (int64_t i = 0; i < instr->list_count; i++)
            list[i] = pto_scalar_from_bits(
                          index->dtype, (uint64_t)ask_element(emitter, index, i / index->valid_cols,
                                                              i % index->valid_cols))
                          .integer;
    } else if (instr->tile_count) {
        list[0] = ask_element(emitter, instr->tile, instr->row, instr->col);
    } else {
        const pto_window *window = instr->window;
        require(emitter, pto_ask_global(emitter->answers, &emitter->asker, window->tensor,
                                        window->offset_bytes, window->dtype, (uint64_t *)list,
                                        &emitter->error));
    }
    instr->list = list;
}

void pto_emit(pto_emitter *emitter, const pto_instr *instr)
{
    emitter->scalar_ops += instr->scalar_ops;
    if (emitter->sync == PTO_SYNC_AUTO &&
        (instr->op == PTO_SET_FLAG || instr->op == PTO_WAIT_FLAG || instr->op == PTO_BARRIER)) {
        /* A full barrier may be there for a cross-core flag, which has no footprint. */
        if (instr->op != PTO_BARRIER || instr->pipe != PTO_PIPE_ALL)
            return;
    }
    if (PTO_UNLIKELY(pto_lookahead_is_worn(&emitter->window)))
        renew_window(emitter);
    if (PTO_UNLIKELY(emitter->scalar_ops > UINT32_MAX))
        push_scalar_work(emitter, UINT32_MAX);
    pto_instr answered;
    if (!instr->list && instr->op < PTO_OP_COUNT && pto_form_of(instr)->asks) {
        answered = *instr;
        ask(emitter, &answered);
        instr = &answered;
    }
    push(emitter, instr, (uint32_t)emitter->scalar_ops);
    emitter->scalar_ops = 0;
}

uint64_t pto_emit_read(pto_emitter *emitter, const pto_instr *instr)
{
    pto_emit(emitter, instr);
    return (uint64_t)emitter->asked.items[0];
}

void pto_emit_peek(pto_emitter *emitter, const pto_window *window, int64_t *values)
{
    if (!pto_answers_is_fixed(emitter->answers, window->tensor))
        require(emitter,
                pto_fail(&emitter->error, PTO_BAD_INPUT, "only an input can be peeked at"));
    pto_box box;
    require(emitter, pto_window_box(window, &emitter->program->tensors.items[window->tensor], &box,
                                    &emitter->error));
    if (!box.run_bytes)
        return;
    const uint8_t *data;
    require(emitter,
            pto_answers_fixed_data(emitter->answers, window->tensor, &data, &emitter->error));
    int64_t rows = pto_window_rows(window), cols = pto_window_cols(window);
    for (int64_t row = 0; row < rows; row++) {
        int64_t first = 0, rest = row;
        for (int axis = window->rank - 2; axis >= 0; rest /= window->size[axis--])
            first += rest % window->size[axis] * window->stride[axis];
        for (int64_t col = 0; col < cols; col++) {
            uint64_t bits = pto_load_bits(window->dtype, data + window->offset_bytes,
                                          first + col * window->stride[window->rank - 1]);
            *values++ = pto_scalar_from_bits(window->dtype, bits).integer;
        }
    }
}

void pto_emit_set_sync(pto_emitter *emitter, pto_sync sync)
{
    emitter->sync = sync;
}

const pto_limits *pto_emit_limits(const pto_emitter *emitter)
{
    return emitter->placer.limits;
}

void pto_emit_scalar_ops(pto_emitter *emitter, uint64_t count)
{
    emitter->scalar_ops += count;
}

void pto_emit_set_source(pto_emitter *emitter, const char *file, uint32_t line)
{
    emitter->file = file;
    emitter->line = line;
}

pto_tile pto_alloc_like(pto_emitter *emitter, pto_tile tile, pto_side side)
{
    require(emitter, pto_place(&emitter->placer, &tile, side, &emitter->error));
    return tile;
}

pto_tile pto_alloc(pto_emitter *emitter, pto_buffer buffer, pto_dtype dtype, int32_t rows,
                   int32_t cols)
{
    return pto_alloc_like(emitter,
                          pto_tile_at(buffer, 0, dtype, pto_default_layout(buffer), rows, cols),
                          PTO_SIDE_LOW);
}

void pto_release(pto_emitter *emitter, pto_tile tile)
{
    pto_placer_release(&emitter->placer, tile.buffer, tile.addr);
}

pto_placer *pto_emit_placer(pto_emitter *emitter)
{
    return &emitter->placer;
}

void pto_emit_defer(pto_emitter *emitter, void (*cleanup)(void *pointer), void *pointer)
{
    if (PTO_PUSH(emitter->deferred, (deferred_call){cleanup, pointer}))
        return;
    cleanup(pointer);
    require_memory(emitter, false);
}

void *pto_emit_scratch(pto_emitter *emitter, size_t bytes)
{
    void *memory = calloc(1, PTO_MAX(bytes, 1));
    require_memory(emitter, memory != NULL);
    pto_emit_defer(emitter, free, memory);
    return memory;
}

/* Nothing points into the last lane's memo any more, so a full one can give way. */
static void take_memo(pto_emitter *emitter)
{
    pto_stream_group *group = emitter->group;
    if (!group->memo || pto_memo_is_full(group->memo)) {
        pto_memo_release(group->memo);
        group->memo = pto_memo_create(&group->last_kin);
    }
    pto_memo_release(emitter->memo);
    emitter->memo = pto_memo_hold(group->memo);
    require_memory(emitter, emitter->memo != NULL);
}

static void serve_tasks(void *context)
{
    for (const pto_kernel_stack *stack = context;;) {
        pto_emitter *emitter = stack->emitter;
        take_memo(emitter);
        emitter->program->ops->emit(emitter->program, emitter->task, emitter->lane, emitter);
        push_scalar_work(emitter, 0);
        hand_over(emitter, 0, ENDED);
    }
}

static void free_stack(pto_kernel_stack *stack)
{
    if (stack)
        pto_coroutine_destroy(stack->coroutine);
    free(stack);
}

/* NULL when memory runs out. */
static pto_kernel_stack *take_stack(pto_stream_group *group)
{
    pto_kernel_stack *stack = group->idle_stacks;
    if (stack) {
        group->idle_stacks = stack->next_idle;
    } else if ((stack = malloc(sizeof *stack)) &&
               !(stack->coroutine = pto_coroutine_create(serve_tasks, stack))) {
        free(stack);
        return NULL;
    }
    return stack;
}

/* Runs the kernel until it hands something over. False when memory runs out. */
static bool run_kernel(pto_stream *stream)
{
    if (!stream->stack && !(stream->stack = take_stack(stream->group)))
        return false;
    stream->stack->emitter = stream;
    pto_coroutine_resume(stream->stack->coroutine);
    if (stream->state == ENDED) {
        stream->stack->next_idle = stream->group->idle_stacks;
        stream->group->idle_stacks = stream->stack;
        stream->stack = NULL;
    }
    return true;
}

static void tidy_lane(pto_stream *stream)
{
    while (stream->deferred.count) {
        deferred_call call = stream->deferred.items[--stream->deferred.count];
        call.cleanup(call.pointer);
    }
    pto_asker_finish(stream->answers, &stream->asker);
    free_stack(stream->stack);
    stream->stack = NULL;
    stream->state = IDLE;
}

pto_stream *pto_stream_create(const pto_program *program, const pto_limits *limits,
                              pto_answers *answers)
{
    pto_stream *stream = malloc(sizeof *stream);
    if (stream) {
        memset(stream, 0, offsetof(pto_stream, window.hazards.recent));
        stream->group = &stream->own_group;
        stream->program = program;
        stream->answers = answers;
        stream->placer.limits = limits;
    }
    return stream;
}

void pto_stream_join(pto_stream *stream, pto_stream_group *group)
{
    stream->group = group;
}

void pto_stream_group_free(pto_stream_group *group)
{
    pto_memo_release(group->memo);
    while (group->idle_stacks)
        free_stack(take_stack(group));
}

void pto_stream_destroy(pto_stream *stream)
{
    if (!stream)
        return;
    tidy_lane(stream);
    pto_placer_free(&stream->placer);
    pto_lookahead_free(&stream->window);
    pto_memo_release(stream->memo);
    pto_stream_group_free(&stream->own_group);
    for (uint32_t i = 0; i < stream->one_offs_begun; i++)
        free(stream->one_offs[i].list.items);
    free(stream->one_offs);
    free(stream->deferred.items);
    free(stream->asked.items);
    free(stream);
}

void pto_stream_start(pto_stream *stream, const pto_task *task, int lane, const uint8_t *ub)
{
    tidy_lane(stream);
    stream->state = STARTING;
    stream->task = task;
    stream->lane = lane;
    stream->ub = ub;
    stream->sync = PTO_SYNC_AUTO;
    stream->scalar_ops = 0;
    stream->file = NULL;
    stream->illegal = NULL;
    pto_asker_start(&stream->asker, task->number * PTO_MAX_LANES + (uint64_t)lane);
    pto_placer_reset(&stream->placer);
    pto_lookahead_start(&stream->window,
                        (pto_target){stream->placer.limits, pto_lane_core(task->kind, lane),
                                     stream->program->tensors.items,
                                     (uint32_t)stream->program->tensors.count});
}

pto_status pto_stream_next(pto_stream *stream, pto_batch *batch, pto_error *error)
{
    *batch = (pto_batch){0};
    pto_lookahead *window = &stream->window;
    if ((stream->state == STARTING || stream->state == RUNNING) && window->taken == window->first &&
        !run_kernel(stream))
        return pto_out_of_memory(error);
    if (!pto_lookahead_take(window, stream->group == &stream->own_group ? PTO_LOOKAHEAD_SLOTS
                                                                        : SLOTS_PER_SHARED_BATCH))
        return pto_out_of_memory(error);
    *batch = (pto_batch){window->batch.items, window->batch.count};
    if (batch->count)
        return PTO_OK;
    if (stream->state == FAILED) {
        *error = stream->error;
        return error->status;
    }
    tidy_lane(stream);
    return PTO_OK;
}

const pto_instr *pto_stream_illegal(const pto_stream *stream)
{
    return stream->illegal;
}
