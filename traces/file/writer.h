/* What the writers of the two forms share. */
#ifndef PTO_TRACES_FILE_WRITER_H
#define PTO_TRACES_FILE_WRITER_H

#include "traces/file/reader.h"
#include "traces/file/write.h"
#include "traces/stream.h"

typedef struct pto_trace_writer pto_trace_writer;

typedef struct {
    pto_status (*declaration)(pto_trace_writer *writer, const char *statement);
    /* `golden` is NULL for contents at launch. */
    pto_status (*array)(pto_trace_writer *writer, uint32_t tensor, const void *data, int64_t bytes,
                        const pto_expected *golden);
    pto_status (*answer)(pto_trace_writer *writer, const pto_list_answer *answer);
    pto_status (*task)(pto_trace_writer *writer, const pto_task *task);
    /* The batches of each lane of that task in turn; an empty one ends the lane. */
    pto_status (*batch)(pto_trace_writer *writer, int lane, pto_batch batch);
} pto_writer_ops;

/* Writers begin with this. Set the first three members. */
struct pto_trace_writer {
    const pto_writer_ops *ops;
    const pto_recording *recording;
    pto_error *error;
    pto_tensor *declared; /* the tensors, under distinct names */
    pto_tensor *spelled;  /* and under the names that instructions use for them */
    pto_text line;
};

pto_status pto_trace_writer_start(pto_trace_writer *writer);
/* Each calls the ops for one part of the recording. */
pto_status pto_write_declarations(pto_trace_writer *writer);
pto_status pto_write_tasks(pto_trace_writer *writer);
pto_status pto_write_arrays(pto_trace_writer *writer);

/* Appends to writer->line what pto_parse_instr reads back. */
void pto_spell_instr(pto_trace_writer *writer, const pto_instr *instr);

void pto_trace_writer_free(pto_trace_writer *writer);

#endif
