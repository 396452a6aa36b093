/* What the readers of the two forms share. */
#ifndef PTO_TRACES_FILE_READER_H
#define PTO_TRACES_FILE_READER_H

#include "traces/file/syntax.h"

#include <stdio.h>

/* What the task list was told about one element of a tensor. */
typedef struct {
    uint32_t tensor;
    pto_dtype dtype;
    int64_t offset_bytes;
    uint64_t bits;
} pto_list_answer;

/* Receives a task list, with its answers in their places. */
typedef struct pto_list_visitor pto_list_visitor;
struct pto_list_visitor {
    pto_status (*task)(pto_list_visitor *self, const pto_task *task, pto_error *error);
    pto_status (*answer)(pto_list_visitor *self, const pto_list_answer *answer, pto_error *error);
};

/* Where a tensor's elements are in the file. */
typedef struct {
    bool present;
    int64_t offset_bytes;
    uint32_t line; /* in a text trace */
    pto_dtype dtype;
    double rtol, atol;
} pto_stored_array;

typedef struct {
    pto_stored_array contents, golden;
} pto_stored_tensor;

typedef struct pto_trace pto_trace;

typedef struct {
    size_t trace_bytes; /* of the struct that begins with the pto_trace */
    /* Checks the whole file and fills the pto_trace. */
    pto_status (*open)(pto_trace *trace, pto_error *error);
    pto_status (*visit_tasks)(const pto_trace *trace, pto_list_visitor *visitor, pto_error *error);
    void (*emit)(const pto_trace *trace, const pto_task *task, int lane, pto_emitter *emitter);
    pto_status (*read_array)(const pto_trace *trace, const pto_stored_array *array,
                             int64_t elements, void *data, pto_error *error);
    void (*close)(pto_trace *trace);
} pto_trace_form;

extern const pto_trace_form pto_text_form, pto_binary_form;

struct pto_trace {
    pto_program program;
    const pto_trace_form *form;
    char *path;
    FILE *file; /* read only through pto_trace_read, so that threads can share it */
    int64_t file_bytes;
    pto_trace_setup setup;
    pto_symbols symbols;
    PTO_ARRAY(pto_stored_tensor) stored; /* per tensor */
    bool has_answers, inputs_replaced;
    bool has_open_questions; /* an instruction written without the list that it reads */
};

/* NULL if the program is not a trace. */
const pto_trace *pto_trace_of(const pto_program *program);

pto_status pto_trace_read(const pto_trace *trace, int64_t offset_bytes, size_t bytes, void *data,
                          pto_error *error);

/* Leaves `expected` as it is if no golden result applies. The caller frees its data. */
pto_status pto_trace_read_golden(const pto_trace *trace, uint32_t tensor, pto_expected *expected,
                                 pto_error *error);

/* Reads the rest of a statement that says how the run starts or declares a tensor. Leaves `known`
 * false, and reads nothing, if `keyword` begins no such statement. */
pto_status pto_parse_declaration(pto_trace *trace, const char *keyword, pto_scan *scan,
                                 uint32_t line, bool *known);

#endif
