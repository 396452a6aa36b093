/* The files that show a run: a timeline for Perfetto, an HTML report, waveforms and a CSV of pipe
 * use. A profile spans any number of launches, laid end to end. */
#ifndef PTO_SIM_REPORT_PROFILE_H
#define PTO_SIM_REPORT_PROFILE_H

#include "sim/run.h"

/* Any member may be NULL. */
typedef struct {
    const char *timeline, *report, *pipes; /* paths */
    /* What the timeline and the report's lanes show; by default everything. */
    const char *window; /* FROM:TO in microseconds; either may be left out */
    const char *cores;  /* such as "cube0-3,vector0" or "vector" */
    const char *vcd;    /* a path, for waveforms; they keep to the window and the cores too */
} pto_profile_options;

typedef struct pto_profile pto_profile;

/* Opens the files, which appear only at pto_profile_commit. Keeps no pointer to the options. With
 * no path at all the profile is NULL, which the other functions accept. */
pto_status pto_profile_create(const pto_profile_options *options, pto_profile **profile,
                              pto_error *error);
void pto_profile_destroy(pto_profile *profile);

/* pto_run, as the profile's next launch. The program may be destroyed afterwards. All launches must
 * be on one chip. */
pto_status pto_profile_run(pto_profile *profile, const pto_program *program, const pto_chip *chip,
                           pto_memory *memory, const pto_run_options *options, pto_result *result,
                           pto_error *error);

/* Completes the files, whether or not the launches had faults. */
pto_status pto_profile_commit(pto_profile *profile, pto_error *error);

#endif
