version: 1
name: 910b3
extends: 910b2
cube_cores: 20  # documented
