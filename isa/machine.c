#include "isa/machine.h"

const char *const pto_core_kind_names[] = {"cube", "vector", NULL};
const char *const pto_pipe_names[] = {"S", "V", "M", "MTE1", "MTE2", "MTE3", "FIX", "ALL", NULL};
const char *const pto_buffer_names[] = {"UB", "L1", "L0A", "L0B", "L0C", "BT", "FB", NULL};
