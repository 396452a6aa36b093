"""ptosim's stand-in for torch_npu. A tensor on "npu" is a CPU tensor whose storage is marked."""

import torch

from . import _placement, npu
from ._operators import (
    hifloat8,
    npu_dtype_cast,
    npu_dynamic_quant,
    npu_quant_matmul,
    npu_quantize,
    npu_rms_norm,
    npu_rotary_mul,
    npu_swiglu,
    npu_trans_quant_param,
)
from ._placement import Format, get_npu_format, npu_format_cast

__version__ = torch.__version__.partition("+")[0]

_placement.install(npu)
