# Ascend 910B1. The comment beside each value says how it is known: documented by the vendor,
# measured and published, fitted to published timings, or assumed. `ptosim chip` adds the meanings.
version: 1
name: 910b1
cube_cores: 24  # documented
clock_mhz: 1850  # documented
buffers:
  ub_kib: 192  # documented
  l1_kib: 512  # documented
  l0a_kib: 64  # documented
  l0b_kib: 64  # documented
  l0c_kib: 128  # documented
  bias_kib: 1  # documented
  fixpipe_kib: 2  # documented
launch:
  base_ns: 1220  # fitted
  per_cube_core_ns: 160  # measured
  per_vector_core_ns: 26.7  # fitted
  mixed_ns: 6830  # fitted
  dispatch_ns: 300  # measured
scalar:
  op_cycles: 1  # assumed
  dispatch_cycles: 1  # assumed
  ub_access_cycles: 8  # assumed
  global_hit_cycles: 4  # assumed
  global_miss_cycles: 200  # assumed
  cache_line_bytes: 64  # documented
  queue_depth:
    v: 32  # assumed
    m: 32  # documented
    mte1: 32  # documented
    mte2: 32  # assumed
    mte3: 32  # assumed
    fix: 32  # assumed
sync:
  flag_cycles: 10  # assumed
  cross_flag_cycles: 509  # fitted
  event_ids: 8  # documented
  cross_ids: 16  # documented
  cross_count_limit: 15  # documented
  vector_chain_repeats: 16  # assumed
  cube_chain_fractals: 10  # documented
vector:
  repeat_bytes: 256  # documented
  max_repeats: 255  # documented
  min_instruction_cycles: 3  # measured
  partial_mask_cycles: 5  # measured
  bank_groups: 16  # documented
  banks_per_group: 3  # documented
  read_read_conflict_cycles: 2  # measured
  read_write_conflict_cycles: 1.77  # measured
  binary:
    repeat16_cycles: 1  # documented
    repeat32_cycles: 1  # documented
    issue_cycles: 0  # measured
    latency_cycles: 22  # measured
  unary:
    repeat16_cycles: 1  # documented
    repeat32_cycles: 1  # documented
    issue_cycles: 0  # measured
    latency_cycles: 24  # measured
  exp:
    repeat16_cycles: 4  # documented
    repeat32_cycles: 2  # documented
    issue_cycles: 0  # measured
    latency_cycles: 29  # measured
  divide:
    repeat16_cycles: 4  # measured
    repeat32_cycles: 4  # measured
    issue_cycles: 0  # measured
    latency_cycles: 24  # measured
  multiply_add:
    repeat16_cycles: 6  # measured
    repeat32_cycles: 6  # measured
    issue_cycles: 0  # measured
    latency_cycles: 24  # assumed
  compare:
    repeat16_cycles: 1  # documented
    repeat32_cycles: 1  # documented
    issue_cycles: 0  # measured
    latency_cycles: 30  # assumed
  select:
    repeat16_cycles: 2  # measured
    repeat32_cycles: 2  # measured
    issue_cycles: 0  # measured
    latency_cycles: 25  # assumed
  convert:
    repeat16_cycles: 1  # documented
    repeat32_cycles: 1  # documented
    issue_cycles: 0  # measured
    latency_cycles: 30  # assumed
  copy:
    repeat16_cycles: 1  # documented
    repeat32_cycles: 1  # documented
    issue_cycles: 0  # measured
    latency_cycles: 22  # assumed
  spread:
    repeat16_cycles: 1  # documented
    repeat32_cycles: 1  # documented
    issue_cycles: 0  # measured
    latency_cycles: 16  # assumed
  sum_repeat:
    repeat16_cycles: 7  # measured
    repeat32_cycles: 3  # measured
    issue_cycles: 0  # measured
    latency_cycles: 40  # assumed
  max_repeat:
    repeat16_cycles: 7  # documented
    repeat32_cycles: 7  # documented
    issue_cycles: 0  # measured
    latency_cycles: 36  # assumed
  compact:
    repeat16_cycles: 2  # documented
    repeat32_cycles: 2  # documented
    issue_cycles: 0  # measured
    latency_cycles: 32  # assumed
  gather:
    repeat16_cycles: 24  # measured
    repeat32_cycles: 12  # measured
    issue_cycles: 3  # measured
    latency_cycles: 21  # measured
  gather_blocks:
    repeat16_cycles: 2  # measured
    repeat32_cycles: 2  # measured
    issue_cycles: 8  # measured
    latency_cycles: 20  # assumed
  sort:
    repeat16_cycles: 16  # measured
    repeat32_cycles: 16  # measured
    issue_cycles: 6  # measured
    latency_cycles: 20  # measured
  transpose:
    repeat16_cycles: 1  # documented
    repeat32_cycles: 1  # documented
    issue_cycles: 0  # measured
    latency_cycles: 24  # assumed
cube:
  fp16_fractal_cycles: 1  # documented
  fp32_fractal_cycles: 2  # documented
  int8_fractal_cycles: 1  # documented
  issue_cycles: 2  # measured
  latency_cycles: 21  # measured
  max_extent: 4095  # documented
move:
  l1_to_l0a:
    bytes_per_cycle: 256  # documented
    issue_cycles: 2  # measured
    latency_cycles: 20  # assumed
  l1_to_l0b:
    bytes_per_cycle: 128  # documented
    issue_cycles: 2  # measured
    latency_cycles: 20  # assumed
  l1_to_bias:
    bytes_per_cycle: 32  # documented
    issue_cycles: 0  # measured
    latency_cycles: 20  # assumed
  l1_to_fixpipe:
    bytes_per_cycle: 32  # documented
    issue_cycles: 15  # measured
    latency_cycles: 20  # assumed
  l0c_to_l1:
    bytes_per_cycle: 128  # documented
    issue_cycles: 2  # assumed
    latency_cycles: 80  # assumed
dma:
  window_bytes: 32768  # assumed
  shared_read_slowdown: 1.44  # fitted
  sector_bytes: 128  # documented
  max_l1_gap_blocks: 65535  # documented
  to_ub:
    bytes_per_cycle: 127  # measured
    sustained_bytes_per_cycle: 46.0  # fitted
    request_cycles: 1  # assumed
    issue_cycles: 21  # measured
    latency_cycles: 170  # fitted
  to_l1:
    bytes_per_cycle: 172.0  # fitted
    sustained_bytes_per_cycle: 78  # measured
    request_cycles: 1  # assumed
    issue_cycles: 21  # measured
    latency_cycles: 191  # fitted
  to_l1_nz:
    bytes_per_cycle: 118  # measured
    sustained_bytes_per_cycle: 78  # measured
    request_cycles: 5.31  # fitted
    issue_cycles: 21  # measured
    latency_cycles: 300  # measured
  from_ub:
    bytes_per_cycle: 86.8  # fitted
    sustained_bytes_per_cycle: 64.9  # fitted
    request_cycles: 1  # assumed
    issue_cycles: 21  # measured
    latency_cycles: 137  # fitted
  from_l1:
    bytes_per_cycle: 116  # measured
    sustained_bytes_per_cycle: 116  # assumed
    request_cycles: 1  # assumed
    issue_cycles: 21  # assumed
    latency_cycles: 150  # assumed
  from_l0c:
    bytes_per_cycle: 121  # measured
    sustained_bytes_per_cycle: 117  # measured
    request_cycles: 1  # assumed
    issue_cycles: 84  # measured
    latency_cycles: 150  # assumed
l2:
  size_mib: 192  # documented
  line_bytes: 512  # documented
  bandwidth_gb_s: 5170  # fitted
  shared_read_cost: 1.63  # fitted
  write_cost: 2.31  # fitted
hbm:
  size_gib: 64  # documented
  bandwidth_gb_s: 1800  # documented
  read_efficiency: 0.789  # fitted
  write_efficiency: 0.791  # fitted
  jump_bytes: 37.1  # fitted
  latency_ns: 80  # assumed
