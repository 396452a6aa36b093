/* A sweep: one program at every combination of some kernel and chip parameters. docs/explore.md
 * describes its columns.
 *
 * Its points are numbered, and a point's row depends only on the spec and that number. So points
 * can run in any order, on any thread, process or machine. */
#ifndef PTO_SIM_EXPLORE_SWEEP_H
#define PTO_SIM_EXPLORE_SWEEP_H

#include "base/text.h"
#include "models/chip.h"

enum { PTO_MAX_SWEEP_POINTS = 1000000, PTO_MAX_SWEEP_KNOBS = 320 };

typedef enum {
    PTO_TUNE_NOTHING,
    PTO_TUNE_UNGIVEN, /* at each point, search the tiling parameters that were not given */
    PTO_TUNE_LISTED,  /* and those given as lists, which are then no axes, among the listed */
} pto_tuning;

/* Any VALUE, and each string from `chip` to `sync`, is an axis if it has commas or a range such as
 * 400..1600+200 or 32..512x2. Only `target` is required. */
typedef struct {
    const char *target;           /* a kernel's name, or the path of a trace or a .pto file */
    const char *const *arguments; /* KEY=VALUE */
    size_t argument_count;
    const char *const *settings; /* PATH=VALUE, for the chip */
    size_t setting_count;
    const char *chip;                  /* names or files; NULL for `base_chip` */
    const char *l2;                    /* cold or warm; NULL is cold, or as a trace was recorded */
    const char *blocks, *sync, *entry; /* as in pto_launch */
    const pto_chip *base_chip;         /* NULL for the default, or a trace's own */
    const char *shapes;                /* a CSV file with a row of arguments per point */
    const char *pareto; /* columns to weigh against time, with commas; NULL for the usual three */
    uint64_t seed;      /* a trace has its own */
    bool values;        /* compute values too, and check them */
    bool no_check;
    pto_tuning tuning;
    bool exhaustive; /* tuning tries every candidate */
} pto_sweep_spec;

typedef struct pto_sweep pto_sweep;

/* Keeps no pointer to the spec. An unknown name or a bad fixed value is an error here; a bad value
 * on an axis is an illegal point. */
pto_status pto_sweep_create(const pto_sweep_spec *spec, pto_sweep **sweep, pto_error *error);
/* Accepts NULL. */
void pto_sweep_destroy(pto_sweep *sweep);

size_t pto_sweep_points(const pto_sweep *sweep);
size_t pto_sweep_rows(const pto_sweep *sweep);
bool pto_sweep_has_row(const pto_sweep *sweep, size_t point);

/* The axes, named as typed; then the tuned parameters; then the results. */
size_t pto_sweep_columns(const pto_sweep *sweep);
const char *pto_sweep_column_name(const pto_sweep *sweep, size_t column);
/* A cell of a row that is there; empty if it does not apply. */
const char *pto_sweep_cell(const pto_sweep *sweep, size_t point, size_t column);

/* Takes up the rows that the file already has; from then on each new row is appended at once. A
 * file that holds anything else is refused, and left as it is. */
pto_status pto_sweep_open_csv(pto_sweep *sweep, const char *path, pto_error *error);

/* Runs the points from `first` to before `end` that have no row yet. A point that is illegal or at
 * fault is no error: its row says why. `progress` may be NULL; it is called often, on the caller's
 * thread, and false stops the sweep. */
pto_status pto_sweep_run(pto_sweep *sweep, size_t first, size_t end, int threads,
                         bool (*progress)(void *context, size_t rows), void *context,
                         pto_error *error);
/* Keeps a row that was run elsewhere, a cell per column. Refuses one whose key shows that it came
 * from another spec, file or chip. */
pto_status pto_sweep_put_row(pto_sweep *sweep, size_t point, const char *const *cells,
                             pto_error *error);

/* Once every point has its row: marks the Pareto front, and puts the CSV file in order. The
 * functions below come after it. */
pto_status pto_sweep_finish(pto_sweep *sweep, pto_error *error);

/* PTO_FAULT if a point is at fault, and PTO_BAD_INPUT if every point is illegal. */
pto_status pto_sweep_verdict(const pto_sweep *sweep, pto_error *error);
/* Appends one JSON object. */
void pto_sweep_json(const pto_sweep *sweep, pto_text *text);
/* Appends a table, or for PTO_TUNE_LISTED the command that runs each point's best tiling. */
void pto_sweep_summary(const pto_sweep *sweep, pto_text *text);
/* One HTML page that plots the rows. */
pto_status pto_sweep_write_report(const pto_sweep *sweep, const char *path, pto_error *error);

#endif
