version: 1
name: 910b4
extends: 910b3
clock_mhz: 1650  # measured
l2:
  size_mib: 96  # documented
hbm:
  size_gib: 32  # documented
  bandwidth_gb_s: 800  # documented
