/* A row per core, in the columns of msprof's PipeUtilization.csv. */
#ifndef PTO_SIM_REPORT_PIPES_CSV_H
#define PTO_SIM_REPORT_PIPES_CSV_H

#include "sim/result.h"

#include <stdio.h>

void pto_write_pipes_csv(FILE *stream, const pto_chip *chip, const pto_result *result);

#endif
