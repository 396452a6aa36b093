/* Instructions as text: the form that messages quote and text traces hold.
 *
 *   TLOAD UB@0x100:fp16:ND:8x64/8x50 x+128:fp16[8:1000,50:1] l2_bypass=1
 *
 * A tile is BUFFER@ADDRESS:DTYPE:LAYOUT:ROWSxCOLS, then /ROWSxCOLS if less is valid, :pitch=N if it
 * has a parent's pitch, and :pad=NAME. A window is TENSOR+BYTES:DTYPE[SIZE:STRIDE,...]. Then come
 * the form's fields as NAME=VALUE; those that are zero are left out, except on sync ops. */
#ifndef PTO_ISA_PRINT_H
#define PTO_ISA_PRINT_H

#include "base/text.h"
#include "isa/op.h"

void pto_print_tile(pto_text *text, const pto_tile *tile);
/* Safe on illegal instructions. */
void pto_print_instr(pto_text *text, const pto_instr *instr, const pto_tensor *tensors,
                     size_t tensor_count);

/* Puts "pipe P, FILE:LINE: INSTRUCTION: " before an error's message. */
pto_status pto_error_at_instr(pto_error *error, const pto_instr *instr, const pto_tensor *tensors,
                              size_t tensor_count);

#endif
