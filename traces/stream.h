/* Reading one lane of a task as prepared instructions, a batch at a time. */
#ifndef PTO_TRACES_STREAM_H
#define PTO_TRACES_STREAM_H

#include "traces/answers.h"

typedef struct pto_emitter pto_stream;
typedef struct pto_kernel_stack pto_kernel_stack;

/* Valid until the stream is next used. A count of 0 is the end of the stream. */
typedef struct {
    const pto_instr *instr;
    size_t count;
} pto_batch;

/* A stream can serve many tasks in turn. NULL when memory runs out. */
pto_stream *pto_stream_create(const pto_program *program, const pto_limits *limits,
                              pto_answers *answers);
void pto_stream_destroy(pto_stream *stream);

/* Streams of one program and chip that one thread reads in turn. They prepare an instruction once
 * for all, agree on its `kin`, and share stacks. All zeros is a group without members. */
typedef struct {
    struct pto_memo *memo;
    uint32_t last_kin;
    pto_kernel_stack *idle_stacks;
} pto_stream_group;

/* Call it before the stream is started. The group must outlive the stream. */
void pto_stream_join(pto_stream *stream, pto_stream_group *group);
void pto_stream_group_free(pto_stream_group *group);

/* `task` must outlive the lane. `ub` is the core's UB if the reader computes values, else NULL. */
void pto_stream_start(pto_stream *stream, const pto_task *task, int lane, const uint8_t *ub);

/* A reader that computes values must have run each batch before it asks for the next. An error
 * comes after every instruction before it; an illegal instruction's names it and its pipe. */
pto_status pto_stream_next(pto_stream *stream, pto_batch *batch, pto_error *error);

/* After an error: the instruction that was illegal, not prepared; or NULL. */
const pto_instr *pto_stream_illegal(const pto_stream *stream);

#endif
