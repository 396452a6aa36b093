version: 1
name: small
extends: 910b3
cube_cores: 2
clock_mhz: 1650  # measured
l2:
  size_mib: 1
  line_bytes: 128
hbm: {size_gib: 32, bandwidth_gb_s: 8e2}
