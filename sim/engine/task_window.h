/* The part of a program's task list that is in flight: it draws tasks from the list as old ones
 * finish, and says which gangs have nothing left to wait for. A lone task is a gang of one. */
#ifndef PTO_SIM_ENGINE_TASK_WINDOW_H
#define PTO_SIM_ENGINE_TASK_WINDOW_H

#include "traces/answers.h"

enum { PTO_TASK_WINDOW = 4096 };

typedef struct pto_task_window pto_task_window;

/* NULL when memory runs out. */
pto_task_window *pto_task_window_create(const pto_program *program, pto_answers *answers);
void pto_task_window_destroy(pto_task_window *window);

/* The first task of the next gang to have become ready, with `gang` at least 1; or NULL. */
pto_status pto_task_window_next(pto_task_window *window, const pto_task **first, pto_error *error);
/* A task that is listed and not finished. It stays at one address until then. */
const pto_task *pto_task_window_get(const pto_task_window *window, uint64_t number);
/* False when memory runs out. */
bool pto_task_window_finish(pto_task_window *window, uint64_t number);

/* The lowest number that has not finished. */
uint64_t pto_task_window_oldest(const pto_task_window *window);
/* How many tasks the program has, or UINT64_MAX while the list goes on. */
uint64_t pto_task_window_total(const pto_task_window *window);
/* Whether every task has been listed and has finished. */
bool pto_task_window_is_done(const pto_task_window *window);

#endif
