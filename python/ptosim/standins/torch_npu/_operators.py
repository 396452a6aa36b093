"""Vendor operators, from which model tests take their reference values.

They are plain torch on the CPU, so that a reference shares nothing with the simulator.
"""

from typing import Any

import torch
from torch import Tensor

hifloat8 = "hifloat8"  # torch has no such dtype; its codes travel as uint8
INT8_LIMIT = 127
SCALE_MASK = -(1 << 13)  # the hardware ignores the low 13 bits of a packed scale


def npu_trans_quant_param(scale: Tensor, offset: Tensor | None = None) -> Tensor:
    """FP32 bit patterns, widened to int64."""
    if offset is not None:
        raise NotImplementedError("npu_trans_quant_param with an offset")
    return scale.float().contiguous().view(torch.int32).long() & 0xFFFFFFFF


def _to_int8(values: Tensor) -> Tensor:
    return values.round().clamp(-INT8_LIMIT - 1, INT8_LIMIT).to(torch.int8)


def npu_quant_matmul(
    x1: Tensor,
    x2: Tensor,
    scale: Tensor,
    *,
    offset: Tensor | None = None,
    pertoken_scale: Tensor | None = None,
    bias: Tensor | None = None,
    output_dtype: torch.dtype | None = None,
) -> Tensor:
    """An int32 bias is added before the scales, and a float one after them."""
    product = x1.double() @ x2.double()  # exact for int8
    if bias is not None and not bias.is_floating_point():
        product, bias = product + bias, None
    if output_dtype is torch.int32:
        return product.to(torch.int32)
    if not scale.is_floating_point():
        scale = (scale.view(torch.int64).to(torch.int32) & SCALE_MASK).view(torch.float32)
    result = product.float() * scale.float()
    if pertoken_scale is not None:
        result = result * pertoken_scale.float().reshape(-1, 1)
    for term in bias, offset:
        result = result if term is None else result + term.float()
    return _to_int8(result) if output_dtype in (None, torch.int8) else result.to(output_dtype)


def npu_dynamic_quant(
    input: Tensor, *, smooth_scales: Tensor | None = None, dst_type: torch.dtype = torch.int8
) -> tuple[Tensor, Tensor]:
    """Symmetric quantisation with a scale for each row."""
    if dst_type is not torch.int8:
        raise NotImplementedError(f"npu_dynamic_quant to {dst_type}")
    values = input.float() if smooth_scales is None else input.float() * smooth_scales.float()
    largest = values.abs().amax(-1, keepdim=True)
    return _to_int8((values * (INT8_LIMIT / largest)).nan_to_num()), largest[..., 0] / INT8_LIMIT


def npu_quantize(
    input: Tensor,
    scales: Tensor,
    zero_points: Tensor | None,
    dtype: torch.dtype,
    axis: int = 1,
    div_mode: bool = True,
) -> Tensor:
    def along_axis(factors: Tensor) -> Tensor:
        trailing = input.dim() - 1 - axis % input.dim()
        return factors.float().reshape(-1, *[1] * trailing) if factors.dim() == 1 else factors

    values = input.float() / along_axis(scales) if div_mode else input.float() * along_axis(scales)
    if zero_points is not None:
        values = values + along_axis(zero_points)
    target = {torch.qint8: torch.int8, torch.quint8: torch.uint8, torch.qint32: torch.int32}.get(
        dtype, dtype
    )
    return (
        values.double().round().clamp(torch.iinfo(target).min, torch.iinfo(target).max).to(target)
    )


def npu_swiglu(input: Tensor, dim: int = -1) -> Tensor:
    gate, value = input.float().chunk(2, dim)
    return (torch.nn.functional.silu(gate) * value).to(input.dtype)


def npu_rms_norm(input: Tensor, gamma: Tensor, epsilon: float = 1e-6) -> tuple[Tensor, Tensor]:
    """The result, and the reciprocal of the root mean square."""
    axes = list(range(-gamma.dim(), 0))
    reciprocal = (input.float().square().mean(axes, keepdim=True) + epsilon).rsqrt()
    return (input.float() * reciprocal * gamma.float()).to(input.dtype), reciprocal


def npu_rotary_mul(input: Tensor, r1: Tensor, r2: Tensor, rotary_mode: str = "half") -> Tensor:
    """input * r1 + rotated input * r2, where r1 holds cosines and r2 sines."""
    values = input.float()
    if rotary_mode == "half":
        first, second = values.chunk(2, -1)
        rotated = torch.cat([-second, first], -1)
    elif rotary_mode == "interleave":
        rotated = torch.stack([-values[..., 1::2], values[..., ::2]], -1).flatten(-2)
    else:
        raise ValueError(f"rotary_mode must be 'half' or 'interleave', not {rotary_mode!r}")
    return (values * r1.float() + rotated * r2.float()).to(input.dtype)


def _hifloat8_magnitude(code: int) -> float:
    """The value of the seven bits after the sign."""
    for prefix, exponent_bits in ("11", 4), ("10", 3), ("01", 2), ("001", 1), ("0001", 0):
        bits = f"{code:07b}"
        if bits.startswith(prefix):
            exponent, fraction = (
                bits[len(prefix) :][:exponent_bits],
                bits[len(prefix) + exponent_bits :],
            )
            power = (
                int("1" + exponent[1:], 2) * (-1 if exponent[0] == "1" else 1) if exponent else 0
            )
            return float(2.0**power * (1 + int(fraction, 2) / 2 ** len(fraction)))
    return 2.0 ** (code - 23) if code else 0.0


def _from_hifloat8(codes: Tensor) -> Tensor:
    table = torch.tensor([_hifloat8_magnitude(code) for code in range(128)])
    table[0x6F] = torch.inf
    table = torch.cat([table, -table])
    table[0x80] = torch.nan
    return table[codes.view(torch.uint8).long()]


def _to_hifloat8(values: Tensor) -> Tensor:
    """Rounds to nearest, with ties away from zero."""
    levels, codes = torch.tensor([_hifloat8_magnitude(code) for code in range(128)]).sort()
    nearest = torch.bucketize(values.float().abs(), (levels[1:] + levels[:-1]) / 2, right=True)
    signed = codes[nearest] + 0x80 * ((values < 0) & (nearest > 0))
    return torch.where(values.isnan(), 0x80, signed).to(torch.uint8)


def npu_dtype_cast(input: Tensor, dtype: Any, input_dtype: Any = None) -> Tensor:
    values = _from_hifloat8(input) if input_dtype == hifloat8 else input
    return _to_hifloat8(values) if dtype == hifloat8 else values.to(dtype)
