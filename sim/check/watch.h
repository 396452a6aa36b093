/* Shows the tiles of the instruction at a source position, before and after it runs. */
#ifndef PTO_SIM_CHECK_WATCH_H
#define PTO_SIM_CHECK_WATCH_H

#include "base/text.h"
#include "isa/exec.h"
#include "traces/program.h"

typedef struct pto_watch pto_watch;

/* `position` is [FILE:]LINE[,task=N][,lane=N][,skip=N]. The watch takes the lowest-numbered task
 * and lane that runs an instruction there, and in it the first such instruction after `skip` of
 * them. `next` is another watch, or NULL; the new one owns it, even on failure. */
pto_status pto_watch_create(const char *position, const pto_program *program, pto_watch *next,
                            pto_watch **created, pto_error *error);
/* Accepts NULL. */
void pto_watch_destroy(pto_watch *watch);

/* For the value engine, on any thread. */
void pto_watch_visit(pto_watch *watch, const pto_task *task, int lane, const pto_instr *instr,
                     const pto_core_bytes *bytes, bool after);

/* Adds what each watch saw. A position where nothing ran is an error. */
pto_status pto_watch_report(const pto_watch *watch, pto_text *text, pto_error *error);

#endif
