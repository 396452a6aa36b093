/* A self-contained HTML page: one JSON value, and a script that draws it. */
#ifndef PTO_SIM_REPORT_PAGE_H
#define PTO_SIM_REPORT_PAGE_H

#include <stdio.h>

/* Between the two, write the value, with any text in it made by pto_json_inline. The scripts, a
 * list that ends with NULL, find it in `data` and may use the functions of page/charts.js. */
void pto_page_begin(FILE *stream);
void pto_page_end(FILE *stream, const unsigned char *const *scripts);

#endif
