"""DataType, beside the library's dtypes and torch's."""

from functools import cache

import torch

from ptosim import InputError
from ptosim.arrays import dtype_bits, dtype_number

from ._enums import DataType
from .error import FeError

PAIRS = (DataType.DT_FP4_E2M1X2, DataType.DT_FP4_E1M2X2)  # to the library, these are bytes
FP4 = (DataType.DT_FP4_E2M1, DataType.DT_FP4_E1M2)
HELD_IN_UINT8 = (DataType.DT_HF8, *FP4, *PAIRS)


@cache
def to_native(dtype: DataType) -> int:
    if not isinstance(dtype, DataType) or dtype is DataType.DT_BOTTOM:
        raise FeError(f"{dtype!r} is not the DataType of a tensor")
    name = "fp64" if dtype is DataType.DT_DOUBLE else dtype.name.removeprefix("DT_")
    return dtype_number("uint8" if dtype in PAIRS else name)


from_native = {
    to_native(dtype): dtype for dtype in DataType if dtype not in (*PAIRS, DataType.DT_BOTTOM)
}


@cache
def from_torch_dtype(dtype: torch.dtype) -> DataType:
    if str(dtype) == "torch.float4_e2m1fn_x2":
        return DataType.DT_FP4_E2M1X2
    try:
        return from_native[dtype_number(dtype)]
    except InputError:
        raise FeError(f"PyPTO has no dtype for {dtype}") from None


def bytes_of(dtype: DataType) -> int:
    """The size of an element; 1 for the 4-bit types."""
    return max(dtype_bits(to_native(dtype)) // 8, 1)
