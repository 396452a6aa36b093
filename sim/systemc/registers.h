/* The NPU module's registers, for host models and their firmware. docs/systemc.md describes them.
 * Each has 64 bits, and can be accessed whole or by 32-bit halves. */
#ifndef PTO_SIM_SYSTEMC_REGISTERS_H
#define PTO_SIM_SYSTEMC_REGISTERS_H

enum {
    PTO_REG_ID = 0x00,
    PTO_REG_CONTROL = 0x08,
    PTO_REG_STATUS = 0x10,
    PTO_REG_INTERRUPT = 0x18,
    PTO_REG_INTERRUPT_ENABLE = 0x20,
    PTO_REG_PROGRAM = 0x28,
    PTO_REG_MEMORY_BASE = 0x30,
    PTO_REG_TENSOR_COUNT = 0x38,
    PTO_REG_CYCLES = 0x40,
    PTO_REG_TOTAL_CYCLES = 0x48,
    PTO_REG_INSTRUCTIONS = 0x50,
    PTO_REG_READ_BYTES = 0x58,
    PTO_REG_WRITTEN_BYTES = 0x60,
    PTO_REG_FAULT_KIND = 0x68,
    PTO_REG_LAUNCHES = 0x70,
    PTO_REG_TENSOR_OFFSET = 0x1000, /* one for each tensor of the selected program */
    PTO_REG_BYTES = 8,
};

enum { PTO_NPU_ID = 0x50544f01 }; /* "PTO", and the version of this map */

enum { PTO_CONTROL_LAUNCH = 1, PTO_CONTROL_KEEP_L2 = 2 };

enum { PTO_STATUS_BUSY = 1, PTO_STATUS_DONE = 2, PTO_STATUS_FAULT = 4, PTO_STATUS_REFUSED = 8 };

#endif
