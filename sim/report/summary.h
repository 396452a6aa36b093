/* A run's result as text for a person. */
#ifndef PTO_SIM_REPORT_SUMMARY_H
#define PTO_SIM_REPORT_SUMMARY_H

#include "models/chip.h"
#include "sim/result.h"

void pto_summary(pto_text *text, const char *title, const pto_chip *chip, const pto_result *result);
/* Its faults and warnings, a paragraph each. */
void pto_summary_findings(pto_text *text, const pto_result *result);

#endif
