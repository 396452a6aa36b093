version: 1
name: 910b2
extends: 910b1
clock_mhz: 1800  # documented
hbm:
  bandwidth_gb_s: 1750  # documented
