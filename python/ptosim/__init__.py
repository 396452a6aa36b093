"""ptosim simulates an Ascend-class NPU: what a tile program computes, and in how many cycles.

`run` and `replay` take NumPy arrays or torch tensors. `install` puts the stand-ins for `pypto` and
`torch_npu` in place, as `python -m ptosim` does. docs/python.md is the manual.
"""

from . import native
from .chip import Chip, chips
from .errors import Error, Fault, InputError, SimulationWarning
from .launch import last_launch
from .programs import kernels, replay, run
from .result import Finding, Result
from .session import Session, current_session, install
from .sweeps import sweep
from .tiles import TunedTiles, tune

__version__ = native.decode(native.lib.pto_python_version)
__all__ = [
    "Chip",
    "Error",
    "Fault",
    "Finding",
    "InputError",
    "Result",
    "Session",
    "SimulationWarning",
    "TunedTiles",
    "chips",
    "current_session",
    "install",
    "kernels",
    "last_launch",
    "replay",
    "run",
    "sweep",
    "tune",
]
