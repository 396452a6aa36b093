"""The tile shapes that PyPTO's compiler refuses. Lowering mends them, so they are only warnings."""

import math
from collections.abc import Sequence

from ptosim import current_session
from ptosim.native import lib

from . import _options
from ._dtypes import bytes_of
from ._tensor import Tensor

BLOCK_BYTES = 32
FRACTAL_SIDE = 16
ACCUMULATOR_BYTES = 4
PRODUCTS = {"matmul", "scaled_mm", "transposed_batchmatmul"}
UNTILED = {
    *"view assemble reshape unsqueeze getitem setitem conv gather_in_l1 gather_in_ub".split()
}
NEED_WHOLE_BLOCKS = {"sum", "amax", "amin", "prod", "transpose"}


def _overflow(needs: dict[str, int]) -> str | None:
    capacity = current_session().limits.buffer_bytes
    for buffer, size_bytes in needs.items():
        if size_bytes > (most := capacity[getattr(lib, f"PTO_{buffer}")]):
            return f"need {size_bytes} bytes of {buffer}, which has {most}"
    return None


def _cube_problem(size: int) -> str | None:
    m, k, n, _ = _options.scopes[-1]["cube_tile_shapes"]
    if not m[0]:
        return None
    unit = max(FRACTAL_SIDE, BLOCK_BYTES // size)
    m0, m1, k0, ka, kb, n0, n1 = (-(-side // unit) * unit for side in (*m, *k, *n))
    if any(side % axis[0] for axis in (m, k, n) for side in axis[1:]):
        problem: str | None = "have an L1 side that is not a multiple of its L0 side"
    elif k[0] % unit or n[0] % unit:
        problem = f"have a K or N side that is not a multiple of {unit}"
    else:
        needs = {"L0A": m0 * k0 * size, "L0B": k0 * n0 * size, "L0C": m0 * n0 * ACCUMULATOR_BYTES}
        problem = _overflow(needs | {"L1": (m1 * ka + kb * n1) * size})
    return problem and f"the cube tiles {list(m)}, {list(k)}, {list(n)} {problem}"


def _vector_problem(name: str, operands: Sequence[Tensor]) -> str | None:
    tile, first = list(_options.scopes[-1]["vec_tile_shapes"]), operands[0]
    if not tile:
        return None
    if len(tile) < first.dim:
        return f"the tile shape {tile} is too short for a tensor of rank {first.dim}"
    if name in NEED_WHOLE_BLOCKS and tile[first.dim - 1] * bytes_of(first.dtype) % BLOCK_BYTES:
        return f"a row of the tile shape {tile} is not a multiple of {BLOCK_BYTES} bytes"
    sizes = []
    for operand in operands:
        sides = zip(tile, operand.shape, strict=False)
        clipped = (min(side, whole) if isinstance(whole, int) else side for side, whole in sides)
        sizes.append(math.prod(clipped) * bytes_of(operand.dtype))
    problem = _overflow({"UB": sum(sizes) + sizes[0]})
    return problem and f"with the result's, tiles of shape {tile} {problem}"


def tile_problem(name: str, operands: Sequence[Tensor]) -> str | None:
    if not operands or name in UNTILED:
        return None
    if name in PRODUCTS:
        return _cube_problem(bytes_of(operands[0].dtype))
    return _vector_problem(name, operands)
