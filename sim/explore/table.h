/* A sweep's columns and rows, for the files that make up a sweep. */
#ifndef PTO_SIM_EXPLORE_TABLE_H
#define PTO_SIM_EXPLORE_TABLE_H

#include "sim/explore/grid.h"

#include <pthread.h>
#include <stdio.h>

typedef enum {
#define RESULT(id, ...) PTO_RESULT_##id,
#include "sim/explore/results.def"
#undef RESULT
    PTO_RESULT_COUNT
} pto_result_column;

enum { PTO_MAX_COLUMNS = PTO_MAX_SWEEP_KNOBS + PTO_RESULT_COUNT, PTO_KEY_BYTES = 18 };

typedef enum { PTO_POINT_OK, PTO_POINT_ILLEGAL, PTO_POINT_FAULT } pto_point_status;

extern const char *const pto_point_status_names[];

typedef struct {
    char *cells; /* those after the axes, each ending with a NUL; NULL until the point has run */
    pto_point_status status;
    bool on_front;
} pto_row;

struct pto_sweep {
    pto_grid grid;
    size_t axes, tuned, columns;
    const char *names[PTO_MAX_COLUMNS + 1];
    bool is_number[PTO_MAX_COLUMNS], is_cost[PTO_MAX_COLUMNS];
    const pto_knob *knobs[PTO_MAX_SWEEP_KNOBS]; /* of the axes, and then of the tuned columns */
    size_t column_of[PTO_RESULT_COUNT];         /* `columns` for one that the sweep lacks */

    pthread_mutex_t lock; /* over the rest */
    pto_row *rows;
    _Atomic size_t row_count;
    char *csv_path;
    FILE *csv; /* open for appending, if it is a regular file */
};

static inline const char *pto_sweep_result(const pto_sweep *sweep, size_t point,
                                           pto_result_column result)
{
    return pto_sweep_cell(sweep, point, sweep->column_of[result]);
}

/* NaN if the cell is no number. */
double pto_sweep_number(const pto_sweep *sweep, size_t point, size_t column);
void pto_sweep_key(const pto_sweep *sweep, size_t point, char key[static PTO_KEY_BYTES]);

/* csv_file.c */
pto_status pto_sweep_append_csv(pto_sweep *sweep, size_t point, pto_error *error);
pto_status pto_sweep_rewrite_csv(pto_sweep *sweep, pto_error *error);

/* pareto.c */
pto_status pto_sweep_choose_costs(pto_sweep *sweep, const char *names, pto_error *error);
pto_status pto_sweep_mark_front(pto_sweep *sweep, pto_error *error);

/* summary.c: the target and all that is fixed, as typed. */
void pto_sweep_title(const pto_sweep *sweep, pto_text *text);

#endif
