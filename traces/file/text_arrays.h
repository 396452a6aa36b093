/* The `data` and `expect` statements of a text trace, which give a tensor's elements. */
#ifndef PTO_TRACES_FILE_TEXT_ARRAYS_H
#define PTO_TRACES_FILE_TEXT_ARRAYS_H

#include "traces/file/lines.h"

/* Checks a statement, from after its keyword to its last element, and notes where it is. */
pto_status pto_index_text_array(pto_trace *trace, pto_lines *lines, bool is_golden);

pto_status pto_read_text_array(const pto_trace *trace, const pto_stored_array *array,
                               int64_t elements, void *data, pto_error *error);

#endif
