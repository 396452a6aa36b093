/* Reading a program from end to end, task by task, without running it. */
#ifndef PTO_TRACES_WALK_H
#define PTO_TRACES_WALK_H

#include "traces/stream.h"

typedef pto_status pto_batch_fn(void *context, const pto_task *task, int lane, pto_batch batch,
                                pto_error *error);

/* Calls `visit` on each batch of each lane. Every answer must be known already. */
pto_status pto_walk(const pto_program *program, const pto_limits *limits, pto_answers *answers,
                    pto_batch_fn *visit, void *context, pto_error *error);

#endif
