#include "models/chip_params.h"

#define PARAM(path, member, kind, low, high, summary) \
    {path, offsetof(pto_chip, member), PTO_VALUE_##kind, low, high, summary}
#define SAME(member, kind, low, high, summary) PARAM(#member, member, kind, low, high, summary)
#define CYCLES(member, summary) SAME(member, WHOLE, 0, 1e6, summary)
#define BUFFER(name, buffer, summary) \
    PARAM("buffers." name "_kib", buffer_kib[PTO_##buffer], REAL, 0.5, 16384, summary)
#define QUEUE(name, pipe) \
    PARAM("scalar.queue_depth." name, scalar.queue_depth[PTO_PIPE_##pipe], WHOLE, 1, 1024, "")

#define VECTOR_OP(name, vop, summary)                                                              \
    PARAM("vector." name ".repeat16_cycles", vector.op[PTO_VOP_##vop].repeat16_cycles, REAL, 0.01, \
          1e4, summary),                                                                           \
        PARAM("vector." name ".repeat32_cycles", vector.op[PTO_VOP_##vop].repeat32_cycles, REAL,   \
              0.01, 1e4, ""),                                                                      \
        PARAM("vector." name ".issue_cycles", vector.op[PTO_VOP_##vop].issue_cycles, WHOLE, 0,     \
              1e6, ""),                                                                            \
        PARAM("vector." name ".latency_cycles", vector.op[PTO_VOP_##vop].latency_cycles, WHOLE, 0, \
              1e6, "")

#define MOVE(name, buffer)                                                                         \
    PARAM("move." name ".bytes_per_cycle", move_to[PTO_##buffer].bytes_per_cycle, REAL, 0.01, 1e6, \
          ""),                                                                                     \
        PARAM("move." name ".issue_cycles", move_to[PTO_##buffer].issue_cycles, WHOLE, 0, 1e6,     \
              ""),                                                                                 \
        PARAM("move." name ".latency_cycles", move_to[PTO_##buffer].latency_cycles, WHOLE, 0, 1e6, \
              "")

#define GLOBAL(name, id)                                                                           \
    PARAM("dma." name ".bytes_per_cycle", dma.path[PTO_PATH_##id].bytes_per_cycle, REAL, 0.01,     \
          1e6, "the port's rate"),                                                                 \
        PARAM("dma." name ".sustained_bytes_per_cycle",                                            \
              dma.path[PTO_PATH_##id].sustained_bytes_per_cycle, REAL, 0.01, 1e6,                  \
              "of L2 misses or of stores, given the requests in flight"),                          \
        PARAM("dma." name ".request_cycles", dma.path[PTO_PATH_##id].request_cycles, REAL, 0, 1e4, \
              "least time per line touched"),                                                      \
        PARAM("dma." name ".issue_cycles", dma.path[PTO_PATH_##id].issue_cycles, WHOLE, 1, 1e6,    \
              "least time per instruction"),                                                       \
        PARAM("dma." name ".latency_cycles", dma.path[PTO_PATH_##id].latency_cycles, WHOLE, 0,     \
              1e6, "with L2 answering")

const pto_chip_param pto_chip_params[] = {
    SAME(cube_cores, WHOLE, 1, 1024, "each comes with two vector cores"),
    SAME(clock_mhz, REAL, 1, 1e5, ""),

    BUFFER("ub", UB, "per vector core"),
    BUFFER("l1", L1, "this and the rest are per cube core"),
    BUFFER("l0a", L0A, ""),
    BUFFER("l0b", L0B, ""),
    BUFFER("l0c", L0C, ""),
    BUFFER("bias", BT, ""),
    BUFFER("fixpipe", FB, ""),

    SAME(launch.base_ns, REAL, 0, 1e9, "added to every launch"),
    SAME(launch.per_cube_core_ns, REAL, 0, 1e6, "and for each core that it starts"),
    SAME(launch.per_vector_core_ns, REAL, 0, 1e6, ""),
    SAME(launch.mixed_ns, REAL, 0, 1e9, "and if it starts both cube and vector cores"),
    SAME(launch.dispatch_ns, REAL, 0, 1e6, "to hand a core each later task"),

    SAME(scalar.op_cycles, REAL, 0, 1e3, "per scalar instruction"),
    SAME(scalar.dispatch_cycles, WHOLE, 0, 1e3, "per machine instruction sent to a pipe"),
    CYCLES(scalar.ub_access_cycles, "per element read or written in UB"),
    CYCLES(scalar.global_hit_cycles, "per element of global memory in the data cache"),
    CYCLES(scalar.global_miss_cycles, "and not in it"),
    SAME(scalar.cache_line_bytes, POWER_OF_TWO, 8, 512, ""),
    QUEUE("v", V),
    QUEUE("m", M),
    QUEUE("mte1", MTE1),
    QUEUE("mte2", MTE2),
    QUEUE("mte3", MTE3),
    QUEUE("fix", FIX),

    CYCLES(sync.flag_cycles, "from a set to its wait, inside a core"),
    CYCLES(sync.cross_flag_cycles, "and between cores"),
    SAME(sync.event_ids, WHOLE, 1, PTO_MAX_EVENT_IDS, "per ordered pair of pipes"),
    SAME(sync.cross_ids, WHOLE, 1, PTO_MAX_CROSS_IDS, "per core"),
    SAME(sync.cross_count_limit, WHOLE, 1, 255, "unconsumed sets that a cross-core flag holds"),
    SAME(sync.vector_chain_repeats, WHOLE, 0, 1e6, "a producer this long needs no barrier"),
    SAME(sync.cube_chain_fractals, WHOLE, 0, 1e6, "nor does an accumulator this large"),

    SAME(vector.repeat_bytes, POWER_OF_TWO, 32, 8192, "the unit's width"),
    SAME(vector.max_repeats, WHOLE, 1, 1e6, "per machine instruction"),
    CYCLES(vector.min_instruction_cycles, ""),
    CYCLES(vector.partial_mask_cycles, "when a comparison's mask ends inside a block"),
    SAME(vector.bank_groups, POWER_OF_TWO, 2, 1024,
         "consecutive 32-byte blocks of UB lie in consecutive groups"),
    SAME(vector.banks_per_group, WHOLE, 1, 64, "each serves one contiguous share of UB"),
    SAME(vector.read_read_conflict_cycles, REAL, 0, 100,
         "per repeat, when two sources meet in a group"),
    SAME(vector.read_write_conflict_cycles, REAL, 0, 100,
         "when a source meets the destination in a bank"),
    VECTOR_OP("binary", BINARY, "add, subtract, multiply, maximum, minimum, and, or"),
    VECTOR_OP("unary", UNARY, "the same with a scalar; abs, relu, not, shifts, estimates"),
    VECTOR_OP("exp", EXP, "exp, ln, sqrt"),
    VECTOR_OP("divide", DIVIDE, ""),
    VECTOR_OP("multiply_add", MULTIPLY_ADD, ""),
    VECTOR_OP("compare", COMPARE, ""),
    VECTOR_OP("select", SELECT, ""),
    VECTOR_OP("convert", CONVERT, ""),
    VECTOR_OP("copy", COPY, "also fill"),
    VECTOR_OP("spread", SPREAD, "eight elements to eight blocks"),
    VECTOR_OP("sum_repeat", SUM_REPEAT, ""),
    VECTOR_OP("max_repeat", MAX_REPEAT, ""),
    VECTOR_OP("compact", COMPACT, ""),
    VECTOR_OP("gather", GATHER, ""),
    VECTOR_OP("gather_blocks", GATHER_BLOCKS, ""),
    VECTOR_OP("sort", SORT, ""),
    VECTOR_OP("transpose", TRANSPOSE, ""),

    SAME(cube.fp16_fractal_cycles, REAL, 0.001, 1e3, "per 16 x 16 x 16 products; also BF16"),
    SAME(cube.fp32_fractal_cycles, REAL, 0.001, 1e3, "per 16 x 16 x 8"),
    SAME(cube.int8_fractal_cycles, REAL, 0.001, 1e3, "per 16 x 16 x 32"),
    CYCLES(cube.issue_cycles, "per instruction, back to back"),
    CYCLES(cube.latency_cycles, ""),
    SAME(cube.max_extent, WHOLE, 16, 65535, "of m, n and k in one instruction"),

    MOVE("l1_to_l0a", L0A),
    MOVE("l1_to_l0b", L0B),
    MOVE("l1_to_bias", BT),
    MOVE("l1_to_fixpipe", FB),
    MOVE("l0c_to_l1", L1),

    SAME(dma.window_bytes, WHOLE, 512, 1 << 24,
         "what an engine asks for before others get their turn"),
    SAME(dma.shared_read_slowdown, REAL, 1, 100,
         "of an engine that waits its turn at lines that other cores read"),
    SAME(dma.sector_bytes, POWER_OF_TWO, 32, 4096, "requests are rounded out to this"),
    SAME(dma.max_l1_gap_blocks, WHOLE, 0, UINT32_MAX, "between the bursts of a plain copy to L1"),
    GLOBAL("to_ub", TO_UB),
    GLOBAL("to_l1", TO_L1),
    GLOBAL("to_l1_nz", TO_L1_NZ),
    GLOBAL("from_ub", FROM_UB),
    GLOBAL("from_l1", FROM_L1),
    GLOBAL("from_l0c", FROM_L0C),

    SAME(l2.size_mib, REAL, 0.01, 16384, ""),
    SAME(l2.line_bytes, POWER_OF_TWO, 64, 65536, ""),
    SAME(l2.bandwidth_gb_s, REAL, 0.1, 1e7, "sustained, shared by all cores"),
    SAME(l2.shared_read_cost, REAL, 1, 100,
         "how many times longer lines take that several cores read"),
    SAME(l2.write_cost, REAL, 0.01, 100, "and writes"),

    SAME(hbm.size_gib, REAL, 0.001, 65536, "a program's tensors must fit"),
    SAME(hbm.bandwidth_gb_s, REAL, 0.1, 1e7, "peak"),
    SAME(hbm.read_efficiency, REAL, 0.01, 1, "share of the peak that reads sustain"),
    SAME(hbm.write_efficiency, REAL, 0.01, 1, "and write-backs, turning the bus round among reads"),
    SAME(hbm.jump_bytes, REAL, 0, 1e6, "the bandwidth lost at each gap between the rows fetched"),
    SAME(hbm.latency_ns, REAL, 0, 1e6, "beyond an L2 hit's"),
    {NULL},
};

_Static_assert(PTO_COUNT_OF(pto_chip_params) <= PTO_MAX_CHIP_PARAMS, "raise PTO_MAX_CHIP_PARAMS");
