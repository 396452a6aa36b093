#include "traces/walk.h"

typedef struct {
    pto_task_sink sink;
    pto_answers *answers;
    pto_asker asker;
    pto_stream *stream;
    uint64_t next_number;
    pto_batch_fn *visit;
    void *context;
} walker;

static pto_status walk_task(pto_task_sink *sink, const pto_task *listed, pto_error *error)
{
    walker *walk = (walker *)sink;
    pto_task task = *listed;
    task.number = walk->next_number++;
    for (int lane = 0; lane < pto_task_lanes(task.kind); lane++) {
        pto_stream_start(walk->stream, &task, lane, NULL);
        for (pto_batch batch;;) {
            PTO_TRY(pto_stream_next(walk->stream, &batch, error));
            if (!batch.count)
                break;
            PTO_TRY(walk->visit(walk->context, &task, lane, batch, error));
        }
    }
    return PTO_OK;
}

static pto_status answer(pto_task_sink *sink, uint32_t tensor, int64_t offset_bytes,
                         pto_dtype dtype, uint64_t *bits, pto_error *error)
{
    walker *walk = (walker *)sink;
    return pto_ask_global(walk->answers, &walk->asker, tensor, offset_bytes, dtype, bits, error);
}

pto_status pto_walk(const pto_program *program, const pto_limits *limits, pto_answers *answers,
                    pto_batch_fn *visit, void *context, pto_error *error)
{
    walker walk = {{walk_task, answer},
                   answers,
                   {.key = PTO_TASK_LIST_KEY},
                   pto_stream_create(program, limits, answers),
                   0,
                   visit,
                   context};
    if (!walk.stream)
        return pto_out_of_memory(error);
    pto_status status = program->ops->list_tasks(program, &walk.sink, error);
    pto_stream_destroy(walk.stream);
    return status;
}
