version: 1
name: 910b2
extends: 910b1
clock_mhz: 1800  # documented
l2:
  bandwidth_gb_s: 5840  # assumed
hbm:
  bandwidth_gb_s: 1750  # documented
