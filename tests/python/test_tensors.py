"""Tensor handles, valid shapes, view, assemble, move, subscripts and symbolic scalars."""

import importlib
import operator
import typing

import numpy as np
import pytest
import torch

import pypto
from pypto import DT_FP16, DT_FP32, DT_INT32, SymbolicScalar
from pypto.error import FeError


def grid(*shape):
    return torch.arange(1.0, torch.Size(shape).numel() + 1).reshape(shape)


def test_the_layout_of_the_module():
    from pypto.symbolic_scalar import SymInt

    assert SymInt is pypto.SymInt and typing.get_args(SymInt) == (int, SymbolicScalar)
    assert (pypto.tensor, pypto.element) == (pypto.Tensor, pypto.Element)
    assert (pypto.symbolic_scalar, pypto.jit) == (SymbolicScalar, pypto.frontend.jit)
    for name in "runtime", "frontend", "experimental", "error":
        assert getattr(pypto, name) is importlib.import_module(f"pypto.{name}")
    error = pypto.error
    assert error.PyptoError.__subclasses__() == [error.ParserError, error.PyptoGeneralError]
    names = [kind.__name__ for kind in error.PyptoGeneralError.__subclasses__()]
    assert names == ["FeError", "PyptoRtError", "PassError", "VerifyError"]


def test_data_types():
    sizes = {1: "INT4 INT8 UINT8 BOOL FP8 HF4 HF8 FP8E4M3 FP8E5M2 FP8E8M0 FP4_E2M1 FP4_E1M2X2"}
    sizes |= {2: "INT16 UINT16 FP16 BF16", 4: "INT32 UINT32 FP32", 8: "INT64 UINT64 DOUBLE"}
    for size, names in sizes.items():
        for name in names.split():
            dtype = getattr(pypto, f"DT_{name}")
            assert dtype and str(dtype) == f"{dtype}" == f"DataType.DT_{name}"
            assert pypto.bytes_of(dtype) == size
            assert pypto.Tensor([2, 4], dtype).dtype is dtype


def test_a_declaration():
    t = pypto.Tensor(torch.Size([2, 3]), name="t")
    assert (t.shape, t.dim, t.dtype, t.name) == ([2, 3], 2, DT_FP32, "t")
    assert t.format is pypto.TileOpFormat.TILEOP_ND and not t.is_empty()
    assert [int(extent) for extent in t.valid_shape] == [2, 3]
    twin = t.copy("twin")
    assert (twin.shape, twin.dtype, twin.name) == ([2, 3], DT_FP32, "twin") and twin.id != t.id
    assert pypto.Tensor().is_empty()
    assert isinstance(pypto.Tensor([-1, 3]).shape[0], SymbolicScalar)
    t.set_cache_policy(pypto.CachePolicy.NONE_CACHEABLE, True)
    assert t.get_cache_policy(pypto.CachePolicy.NONE_CACHEABLE)
    with pytest.raises(TypeError):
        list(t)
    with pytest.raises(AttributeError):
        t.dtype = DT_FP16
    with pytest.raises(FeError):
        pypto.Tensor([2.5])


def test_from_torch():
    wrapped = pypto.from_torch(torch.ones(2, 3, dtype=torch.uint8), dtype=pypto.DT_FP4_E2M1)
    assert wrapped.shape == [2, 6] and wrapped.name.startswith("TENSOR_")
    assert pypto.from_torch(torch.tensor(1.0), "x").shape == [1]
    rows, columns = pypto.from_torch(torch.ones(2, 3), dynamic_axis=[0]).shape
    assert isinstance(rows, SymbolicScalar) and columns == 3
    for wrong in np.ones(3), torch.ones(2, 3).T, torch.ones(3, device="meta"):
        with pytest.raises(FeError):
            pypto.from_torch(wrong)


VALID_SHAPES = {
    "view": (lambda t: t, [3, 5]),
    "view of a view": (lambda t: pypto.view(t, [4, 4], [1, 4]), [2, 1]),
    "view beyond the edge": (lambda t: pypto.view(t, [4, 4], [3, 0]), [0, 4]),
    "view with a valid shape": (lambda t: t.view([4, 4], [0, 0], valid_shape=[2, 6]), [2, 4]),
    "reshape": (lambda t: t.reshape([8, 4]), [8, 4]),
    "reshape with one": (lambda t: t.reshape([2, 2, 8], valid_shape=[1, 2, 5]), [1, 2, 5]),
    "full": (lambda t: pypto.full([4, 8], 1, DT_FP32, valid_shape=t.valid_shape), [3, 5]),
    "expand_clone": (lambda t: t[0:1].expand_clone([9, 8], valid_shape=[7, 5]), [7, 5]),
    "unary": (lambda t: pypto.cast(t.exp() + 1, DT_FP16), [3, 5]),
    "binary": (lambda t: t + pypto.ones(4, 8), [3, 5]),
    "broadcast left": (lambda t: pypto.ones(1, 1) * t, [3, 5]),
    "reduction": (lambda t: t.sum(0, True), [1, 5]),
    "reduction that drops": (lambda t: t.amax(-1), [3]),
    "matmul": (lambda t: pypto.matmul(t, t, DT_FP32, a_trans=True), [5, 5]),
    "transpose": (lambda t: t.transpose(0, 1), [5, 3]),
    "unsqueeze": (lambda t: t.unsqueeze(1), [3, 1, 5]),
    "pad": (lambda t: t.pad([0, 2, 0, 1]), [4, 7]),
    "fillpad": (lambda t: t.fillpad(), [4, 8]),
    "retyped": (lambda t: pypto.view(t, dtype=DT_FP16), [3, 10]),
}


@pytest.mark.parametrize("case", VALID_SHAPES)
def test_valid_shapes(form, case):
    operation, expected = VALID_SHAPES[case]
    found = torch.zeros(len(expected), dtype=torch.int32)

    def body(x, found):
        for axis, extent in enumerate(operation(pypto.view(x, [4, 8], [4, 8])).valid_shape):
            found[axis] = extent

    form(body, grid(7, 13), found)
    assert found.tolist() == expected


def test_padding_never_reaches_a_result(form):
    x = -grid(5, 11)

    def reductions(x):
        window = pypto.view(x, [8, 16], [2, 3])
        results = [(window + 1).sum(0), window.amax(1), window.softmax(1).sum(0)]
        return [result[0:size] for result, size in zip(results, (8, 3, 8), strict=True)]

    part = x[2:, 3:]
    form.check(reductions, [x], [(part + 1).sum(0), part.amax(1), part.softmax(1).sum(0)])


@pytest.mark.parametrize("valid", ["implied", "exact", "too large"])
def test_ragged_tiles_cover_a_tensor_and_no_more(form, valid):
    x, y = grid(21, 37), torch.zeros(23, 40)

    def body(x, y):
        pypto.set_vec_tile_shapes(5, 8, 3)
        for i in pypto.loop(0, 32, 8):  # the last is wholly outside
            for j in pypto.loop(0, 37, 16):
                rest = [pypto.max(21 - i, 0), 37 - j]
                shapes = {"exact": [rest[0].min(8), rest[1].min(16)], "too large": rest}
                tile = pypto.view(x, [8, 16], [i, j], valid_shape=shapes.get(valid))
                tile.move(tile * 2)
                pypto.assemble(tile, [i, j], y)
                del tile

    form(body, x, y)
    assert torch.equal(y, torch.nn.functional.pad(grid(21, 37) * 2, [0, 3, 0, 2]))
    assert torch.equal(x, grid(21, 37))


def test_wrong_views_and_stores_are_refused(form):
    x, h = grid(4, 4), grid(4, 4).half()
    form.refuses(lambda x: pypto.view(x, [4], [0, 0]), [x], "rank")
    form.refuses(lambda x: pypto.view(x, [8, 4], [0, 0], valid_shape=[5, 4]), [x], "valid_shape")
    form.refuses(lambda x, h: pypto.assemble(x, [0, 0], h), [x, h], "fp16")
    form.refuses(lambda x: x.move(3.0), [x], "Tensor")
    form.refuses(lambda x: x.reshape([5, -1]), [x], "elements")
    form.refuses(lambda x: pypto.reshape(x, [16], valid_shape=[8], inplace=True), [x], "in place")
    for key in np.s_[::2], None, (0, 0, 0), (..., ...):
        form.refuses(lambda x, key=key: x[key], [x], "getitem")
    form.refuses(lambda x: x[0, 0], [x], "integers")


def test_stores_land_in_order_and_stay_inside(form):
    y = torch.zeros(4, 6)

    def body(y):
        one = pypto.ones(2, 4)
        assert pypto.assemble([(one, [0, 0]), (one * 2, [1, 1])], y) is None
        pypto.assemble([], y, parallel=True)
        y.assemble(one * 3, [3, 4])
        pypto.atomic_add(one * 10, [0, 2], y)

    form(body, y)
    assert y.tolist() == [
        [1, 1, 11, 11, 10, 10],
        [1, 2, 12, 12, 12, 10],
        [0, 2, 2, 2, 2, 0],
        [0, 0, 0, 0, 3, 3],
    ]


def test_a_local_is_filled_in_one_loop_and_read_after_it(form):
    x = grid(6, 8)

    def flipped(x):
        local = pypto.Tensor([6, 8], DT_FP32)
        for i in pypto.loop(6):
            local[5 - i] = x[i]
        return local + 1

    form.exact(flipped, [x], x.flip(0) + 1)


def test_a_local_may_be_declared_before_the_kernel(form):
    x, local, handle = grid(6, 8), pypto.Tensor([6, 8], DT_FP32), pypto.Tensor()

    def flipped(x):
        for i in pypto.loop(6):
            for j in pypto.loop(0, 8, 4):
                handle.move(x[i : i + 1, j : j + 4])
                local[5 - i :, j:] = handle
        return local, handle

    for _ in range(2):
        form.exact(flipped, [x], [x.flip(0), x[5:, 4:]])


def test_move_fills_a_parameter_from_its_start(form):
    x, flat, short, untouched = grid(2, 8), torch.zeros(8), torch.zeros(3, 4), torch.zeros(2, 8)

    def body(x, flat, short, untouched):
        sums = x.sum(0, keepdim=True)
        flat.move(sums)
        assert flat.shape == [1, 8]
        short[:, :] = sums
        untouched += x
        untouched = untouched + 1

    form(body, x, flat, short, untouched)
    assert torch.equal(flat, x.sum(0)) and not untouched.any()
    assert short.flatten().tolist() == [*x.sum(0).tolist(), 0, 0, 0, 0]
    form.refuses(lambda x, y: y.move(x), [x, flat], "bytes|fit", pypto.error.PyptoError)


def test_a_view_and_a_moved_value_are_copies(form):
    x = grid(4, 8)

    def copies(x):
        before, kept = x[0:2], pypto.Tensor()
        kept.move(x)
        x[0:] = pypto.zeros(1, 8)
        x[2:4].fill_(-1.0)
        return before, kept, x

    form.exact(copies, [x], [x[:2], x, torch.cat([torch.zeros(1, 8), x[1:]])])


def test_a_reshape_in_place_shares_the_parameters_memory(form):
    x, y = grid(2, 3, 8), torch.zeros(2, 3, 8)

    def body(x, y):
        rows = x.shape[0] * x.shape[1]
        flat_x, flat_y = (
            pypto.reshape(x, [rows, 8], inplace=True),
            y.reshape([rows, 8], inplace=True),
        )
        for i in pypto.loop(rows):
            flat_y[i] = flat_x[rows - 1 - i]

    form(body, x, y)
    assert torch.equal(y, x.flip(0, 1))


def test_reading_subscripts(form):
    x = grid(4, 5, 6)
    keys = np.s_[
        1, -1, 1:3, :-1, ..., (..., 2), (1, ..., slice(-4, -1)), (slice(None), 2, 3), (0, 1)
    ]

    def read(x):
        assert x[:] is x and x[:, :] is x and x[2:9].shape == [7, 5, 6]
        return [x[key] for key in keys]

    form.exact(read, [x], [x[key] for key in keys])


def test_only_the_starts_of_a_written_subscript_matter(form):
    x, y = grid(4, 4), torch.zeros(3, 8, 4)
    expected = y.clone()
    expected[1, 2:6], expected[0, :4, 3], expected[2, :4] = x, x[1], x

    def body(x, y):
        y[1, 2:, :] = x
        y[0, 0:, -1] = x[1]
        y[-1, :1] = x

    form(body, x, y)
    assert torch.equal(y, expected)


def test_elements_of_int32_tensors_are_scalars(form):
    counts, out = torch.tensor([[3, -7], [2, 5]], dtype=torch.int32), torch.zeros(4).int()

    def body(counts, out):
        for i in pypto.loop(2):
            out[i] = counts[i, 0] * counts[i, 1] + i
        doubled = counts * 2
        out[2] = doubled[1, 1]
        out[3] = out[0] - 1

    form(body, counts, out)
    assert out.tolist() == [-21, 11, 10, -22]


SCALAR_RESULTS = {
    operator.add: -5,
    operator.sub: -9,
    operator.mul: -14,
    operator.truediv: -3,
    operator.floordiv: -3,
    operator.mod: -1,
    operator.and_: 1,
    operator.or_: 1,
    pypto.min: -7,
    pypto.max: 2,
    **dict.fromkeys([operator.ne, operator.lt, operator.le], 1),
    **dict.fromkeys([operator.eq, operator.gt, operator.ge], 0),
}


def test_constant_scalars_fold_as_in_c():
    for function, expected in SCALAR_RESULTS.items():
        for a, b in (
            (SymbolicScalar(-7), 2),
            (-7, SymbolicScalar("two", 2)),
            (np.int64(-7), SymbolicScalar(2)),
        ):
            assert function(a, b).concrete() == expected
    five = SymbolicScalar(5)
    assert [int(s) for s in (-five, +five, ~five, five.min(3), five.max(3))] == [-5, 5, 0, 3, 5]
    assert isinstance(pypto.min(1, 2), SymbolicScalar) and pypto.ceildiv(7, 2) == 4
    assert int(SymbolicScalar.tenary(five > 9, 1, 2)) == 2
    assert five.is_concrete() and five.is_immediate() and not five.is_symbol()
    with pytest.raises(TypeError):
        five * 0.5
    with pytest.raises(ValueError):
        five // 0


def test_scalars_compute_the_same_at_run_time(form):
    def results(x):
        return [pypto.full([1], function(x[0], x[1]), DT_INT32) for function in SCALAR_RESULTS]

    expected = torch.tensor(list(SCALAR_RESULTS.values()), dtype=torch.int32)
    form.exact(results, [torch.tensor([-7, 2], dtype=torch.int32)], list(expected))


def test_a_symbol_has_no_value_but_cancels():
    n = pypto.frontend.dynamic("n")
    assert n.is_symbol() and (n + 1).is_expression() and not n.is_concrete()
    assert int(((n + 1) * 4 - n * 4).simplify()) == 4
    for value_of in bool, int, SymbolicScalar.concrete:
        with pytest.raises(ValueError, match="when the kernel runs"):
            value_of(n + 1)
