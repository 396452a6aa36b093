"""ptosim's stand-in for PyPTO. It records kernels, which the simulator computes and times."""

from typing import TYPE_CHECKING, Any

import torch_npu  # makes torch.npu exist

from . import distributed, error, experimental, frontend, platform, runtime
from ._control import cond, is_loop_begin, is_loop_end, loop, loop_unroll
from ._dtypes import bytes_of
from ._enums import (
    AtomicRMWMode,
    AtomicType,
    CachePolicy,
    CastMode,
    CompStage,
    DataType,
    DequantScaleRoundingMode,
    OpType,
    OutType,
    PrecisionType,
    ReduceMode,
    ReLuType,
    RunMode,
    SaturationMode,
    ScatterMode,
    StatusType,
    TileOpFormat,
    TopKAlgo,
    TransMode,
)
from ._operators import EXPERIMENTAL as _EXPERIMENTAL
from ._operators import table as _table
from ._options import accessors as _accessors
from ._options import (
    get_cube_tile_shapes,
    get_vec_tile_shapes,
    options,
    reset_options,
    set_conv_tile_shapes,
    set_cube_tile_shapes,
    set_matrix_size,
    set_options,
    set_semantic_label,
    set_vec_tile_shapes,
)
from ._tensor import Element, Tensor, from_torch
from .frontend import jit
from .runtime import function
from .symbolic_scalar import SymbolicScalar, SymInt, ceildiv
from .symbolic_scalar import maximum as max
from .symbolic_scalar import minimum as min

tensor, element = Tensor, Element
set_pass_options, get_pass_options = _accessors("pass_options")
set_host_options, get_host_options = _accessors("host_options")
set_codegen_options, get_codegen_options = _accessors("codegen_options")
set_runtime_options, get_runtime_options = _accessors("runtime_options")
set_verify_options, get_verify_options = _accessors("verify_options")
set_debug_options, get_debug_options = _accessors("debug_options")


def _for_the_compiler(*_args: Any, **_keywords: Any) -> None:
    """Controls the checks of PyPTO's own compiler passes, of which there are none here."""


set_verify_golden_data = pass_verify_print = pass_verify_save = _for_the_compiler
set_print_options = set_global_config = _for_the_compiler

globals().update(
    {name: value for name, value in _table.items() if name not in _EXPERIMENTAL},
    **DataType.__members__,
    **StatusType.__members__,
    **DequantScaleRoundingMode.__members__,
    symbolic_scalar=SymbolicScalar,  # hides the module, which `from ... import` still finds
)

if TYPE_CHECKING:

    def __getattr__(name: str) -> Any: ...
