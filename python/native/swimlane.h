/* merged_swimlane.json, the timeline that PyPTO's users know: a lane per core, a bar per task. */
#ifndef PTO_PYTHON_NATIVE_SWIMLANE_H
#define PTO_PYTHON_NATIVE_SWIMLANE_H

#include "models/chip.h"
#include "sim/engine/observer.h"

/* An observer of one launch, which writes as it goes. The file appears at pto_swimlane_commit. */
pto_status pto_swimlane_create(const char *path, const pto_chip *chip, pto_observer **swimlane,
                               pto_error *error);
pto_status pto_swimlane_commit(pto_observer *swimlane, pto_error *error);
/* Accepts NULL. */
void pto_swimlane_destroy(pto_observer *swimlane);

#endif
