"""Creation, reductions, movement and indexed operators, against torch."""

import math
import operator
import re
from pathlib import Path

import pytest
import torch
import torch.nn.functional as nn

import pypto

FLOATS = [torch.float32, torch.float16, torch.bfloat16]
ARITHMETIC = [*FLOATS, torch.int16, torch.int32]
INDICES = [torch.int32, torch.int64]


def whole(dtype, *shape, low=-9, high=10):
    """Whole numbers, whose sums are exact in any order."""
    return torch.randint(low, high, shape).to(dtype)


def test_arange(form):
    arguments = [(7,), (2, 9), (9, -5, -3), (1.0, 4), (0, 1, 0.3), (5000,)]
    expected = [torch.arange(*given) for given in arguments]
    expected = [t if t.is_floating_point() else t.int() for t in expected]
    form.check(lambda: [pypto.arange(*given) for given in arguments], [], expected)
    form.refuses(lambda: pypto.arange(3, 3), [], "arange")


def test_full_zeros_and_ones(form):
    form.exact(
        lambda: [
            pypto.full(size=[2, 3], fill_value=1.5, dtype=pypto.DT_BF16),
            pypto.full((4,), pypto.Element(pypto.DT_INT16, -7), pypto.DT_INT16),
            pypto.full([3], pypto.SymbolicScalar(200), pypto.DT_UINT8),
            pypto.full([3], True, pypto.DT_BOOL),
            pypto.full([3], -math.inf, pypto.DT_FP16),
            pypto.zeros(2, 3),
            pypto.ones([2, 3], dtype=pypto.DT_INT32),
            pypto.ones(torch.Size([5])),
        ],
        [],
        [
            torch.full([2, 3], 1.5).bfloat16(),
            torch.full([4], -7).short(),
            torch.full([3], 200).byte(),
            torch.full([3], True),
            torch.full([3], -math.inf).half(),
            torch.zeros(2, 3),
            torch.ones(2, 3).int(),
            torch.ones(5),
        ],
    )
    form.refuses(lambda: pypto.full([2], -1, pypto.DT_UINT16), [], "uint16")


@pytest.mark.parametrize("shape", [(9, 20), (2, 3, 1, 17, 5)], ids=str)
def test_triangles(form, shape):
    diagonals = [0, 3, -2, 100, -100]

    def triangles(x):
        upper = [pypto.triu(input=x, diagonal=diagonal) for diagonal in diagonals]
        return [*upper, *(x.tril(diagonal) for diagonal in diagonals), x.clone().triu_(1).tril_(2)]

    for dtype in [*ARITHMETIC, torch.int8]:
        x = whole(dtype, *shape)
        expected = [x.triu(d) for d in diagonals] + [x.tril(d) for d in diagonals]
        form.exact(triangles, [x], [*expected, x.triu(1).tril(2)])


def test_a_diagonal_is_measured_in_the_tensor_passed(form):
    x, y = torch.randn(12, 8), torch.empty(12, 8)

    def body(x, y):
        for i in pypto.loop(3):
            y[i * 4 :] = pypto.triu(x[i * 4 : i * 4 + 4], i - 1)

    form(body, x, y)
    assert torch.equal(y, torch.cat([part.triu(i - 1) for i, part in enumerate(x.split(4))]))


@pytest.mark.parametrize("name", ["sum", "amax", "amin", "prod"])
@pytest.mark.parametrize("shape", [(13,), (70, 9), (2, 3, 4, 11)], ids=str)
def test_reductions(form, name, shape):
    cases = [(dim, keepdim) for dim in range(-1, len(shape) - 1) for keepdim in (False, True)]
    first = "self" if name == "prod" else "input"
    for dtype in [torch.float32, torch.int16, torch.int32] if name == "prod" else ARITHMETIC:
        x = whole(dtype, *shape, low=0, high=2) * 2 - 1 if name == "prod" else whole(dtype, *shape)
        form.exact(
            lambda x: [getattr(pypto, name)(**{first: x}, dim=d, keepdim=k) for d, k in cases],
            [x],
            [getattr(x.double(), name)(dim, keepdim).to(dtype) for dim, keepdim in cases],
        )


@pytest.mark.parametrize("dtype", FLOATS, ids=str)
def test_var(form, dtype):
    x = (torch.randn(6, 7, 33) + 3).to(dtype)
    wide = x.double()
    form.check(
        lambda x: [
            *(pypto.var(input=x, dim=everything) for everything in (None, (), [])),
            pypto.var(x, 1, 0, True),
            pypto.var(x, (0, -1), correction=2),
            x.var([1], correction=0.5, keepdim=True),
            pypto.var(x, 0, 6),
        ],
        [x],
        [
            t.to(dtype)
            for t in (
                *[wide.var()] * 3,
                wide.var(1, correction=0, keepdim=True),
                wide.var((0, -1), correction=2),
                wide.var(1, correction=0.5, keepdim=True),
                torch.full([7, 33], math.inf),
            )
        ],
    )


@pytest.mark.parametrize("dtype", FLOATS, ids=str)
def test_softmax_and_rms_norm(form, dtype):
    x, gamma = (torch.randn(3, 9, 50) * 9).to(dtype), torch.randn(50).to(dtype)
    expected = [x.double().softmax(dim) for dim in (0, 1, -1)]
    expected += [nn.rms_norm(x.double(), [50], eps=1e-6)]
    expected += [nn.rms_norm(x.double(), [50], gamma.double(), 0.5)]
    form.check(
        lambda x, gamma: [
            pypto.softmax(input=x, dim=0),
            x.softmax(1),
            pypto.softmax(x, -1),
            pypto.rms_norm(x),
            pypto.rms_norm(input=x, gamma=gamma, epsilon=0.5),
        ],
        [x, gamma],
        [t.to(dtype) for t in expected],
    )


@pytest.mark.parametrize("dtype", FLOATS, ids=str)
def test_argmax_and_argmin_give_the_first_of_equals(form, dtype):
    x = whole(dtype, 4, 21, 70)
    form.exact(
        lambda x: [
            pypto.argmax(x),
            pypto.argmin(input=x, dim=1, keepdim=True),
            x.argmax(0),
            x.argmin(),
        ],
        [x],
        [t.int() for t in (x.argmax(-1), x.argmin(1, keepdim=True), x.argmax(0), x.argmin(-1))],
    )


@pytest.mark.parametrize("dtype", ARITHMETIC, ids=str)
def test_cumsum_and_cumprod(form, dtype):
    x = whole(dtype, 3, 10, 41, low=-3, high=4)
    form.exact(
        lambda x: [pypto.cumsum(input=x, dim=1), x.cumsum(-1)], [x], [x.cumsum(1), x.cumsum(2)]
    )
    if dtype.is_floating_point:
        x = (whole(dtype, 3, 10, low=0, high=3) - 1).exp2()
        form.exact(
            lambda x: [pypto.cumprod(x, dim=0), x.cumprod(1)], [x], [x.cumprod(0), x.cumprod(1)]
        )


def test_topk(form):
    x = torch.randperm(6 * 300).reshape(2, 3, 300).float() - 900
    radix = pypto.TopKAlgo.RADIX_SELECT
    expected = [*x.topk(5), *x.topk(40, largest=False), *x.topk(300), *x.int().topk(3)]
    form.exact(
        lambda x, i: [
            *pypto.topk(x, 5),
            *pypto.topk(input=x, k=40, dim=-1, largest=False),
            *x.topk(300, 2),
            *pypto.topk(i, 3, algo=radix),
        ],
        [x, x.int()],
        [t.int() if t.dtype is torch.int64 else t for t in expected],
    )


@pytest.mark.parametrize("dtype", FLOATS[:2], ids=str)
def test_argsort_is_stable(form, dtype):
    x = whole(dtype, 5, 70)
    cases = [(-1, False), (-1, True), (0, False)]
    form.exact(
        lambda x: [
            pypto.argsort(x),
            pypto.argsort(input=x, descending=True),
            pypto.argsort(x, dim=0),
        ],
        [x],
        [x.argsort(dim=dim, descending=down, stable=True).int() for dim, down in cases],
    )


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16, torch.int8, torch.int64], ids=str)
def test_rearrangements(form, dtype):
    x, y = whole(dtype, 2, 3, 4, 5, 19), whole(dtype, 3, 17, 6)
    form.exact(
        lambda x, y: [
            pypto.transpose(input=x, dim0=1, dim1=-1),
            pypto.transpose(x, 0, 2),
            y.transpose(1, 2),
            pypto.permute(input_tensor=y, dims=[2, 0, 1]),
            y.permute(perm=[1, 0, 2]),
            pypto.unsqueeze(input=y, dim=1),
            y.unsqueeze(-1),
            pypto.reshape(input=x, shape=[6, -1]),
            y.reshape([306]),
            pypto.concat(tensors=[y, y[0:1]]),
            pypto.concat([y[:, :, 0:1], y, y[:, :, 2:5]], dim=-1),
            pypto.clone(input=y),
        ],
        [x, y],
        [
            x.transpose(1, -1),
            x.transpose(0, 2),
            y.transpose(1, 2),
            y.permute(2, 0, 1),
            y.permute(1, 0, 2),
            y.unsqueeze(1),
            y.unsqueeze(-1),
            x.reshape(6, -1),
            y.flatten(),
            torch.cat([y, y[:1]]),
            torch.cat([y[..., :1], y, y[..., 2:5]], -1),
            y,
        ],
    )


@pytest.mark.parametrize("dtype", [*ARITHMETIC, torch.uint8, torch.bool], ids=str)
def test_expand_clone(form, dtype):
    x = whole(dtype, 3, 1, 1, low=0)
    form.exact(
        lambda x: [pypto.expand_clone(input=x, shape=[3, 4, 1]), x.expand_clone([3, 2, 50])],
        [x],
        [x.expand(3, 4, 1), x.expand(3, 2, 50)],
    )


@pytest.mark.parametrize("dtype", [*ARITHMETIC, torch.int8], ids=str)
def test_pad_and_fillpad(form, dtype):
    x = whole(dtype, 5, 11)
    form.exact(
        lambda x: [
            pypto.pad(x=x, padding=[0, 5, 0, 3]),
            x.pad(pad=(0, 2), mode="constant", value=7),
            pypto.fillpad(x=x[2:10, 0:16], mode="constant", value=-3),
            x[0:8].fillpad(),
        ],
        [x],
        [
            nn.pad(x, [0, 5, 0, 3]),
            nn.pad(x, [0, 2], value=7),
            nn.pad(x[2:], [0, 5, 0, 5], value=-3),
            nn.pad(x, [0, 0, 0, 3]),
        ],
    )


@pytest.mark.parametrize("index_dtype", INDICES, ids=str)
def test_gather(form, index_dtype):
    for dtype, dim in zip(ARITHMETIC, [0, 1, -1, 2, 1], strict=True):
        x = whole(dtype, 6, 7, 20)
        index = torch.randint(0, x.shape[dim], (4, 7, 13))
        form.exact(
            lambda x, i, dim=dim: [
                pypto.gather(input=x, dim=dim, index=i),
                x.gather(dim, i),
                x[dim:i],
            ],
            [x, index.to(index_dtype)],
            [x.gather(dim, index)] * 3,
        )


def test_index_select_one_hot_and_gathermask(form):
    x, index = torch.randn(9, 16), torch.randint(0, 9, (2, 3))
    patterns = [x[:, ::2], x[:, 1::2], *(x[:, i::4] for i in range(4)), x]
    form.exact(
        lambda x, i: [
            pypto.index_select(input=x, dim=0, index=i),
            pypto.index_select(x, 1, i[0]),
            pypto.one_hot(input=i, num_classes=11),
            *(pypto.gathermask(self=x, pattern_mode=mode) for mode in range(1, 8)),
        ],
        [x, index.int()],
        [x[index], x[:, index[0]], nn.one_hot(index, 11), *patterns],
    )


@pytest.mark.parametrize("reduce", [None, "add", "multiply"])
def test_scatter_applies_duplicates_one_at_a_time_in_order(form, reduce):
    combine = {None: lambda _, new: new, "add": torch.add, "multiply": torch.mul}[reduce]
    for dtype in [*ARITHMETIC, torch.int8, torch.uint8]:
        x, source = ((torch.rand(shape) * 3).to(dtype) for shape in ((4, 9), (7, 9)))
        index = torch.randint(0, 4, (6, 5))
        expected = [x.clone(), x.clone()]
        for row, targets in enumerate(index):
            at = targets, torch.arange(5)
            expected[0][at] = combine(expected[0][at], source[row, :5])
            expected[1][at] = combine(expected[1][at], torch.tensor(2, dtype=dtype))

        def scatters(x, index, source):
            first = pypto.scatter(input=x, dim=0, index=index, src=source, reduce=reduce)
            assert x.scatter_(-2, index, pypto.Element(x.dtype, 2), reduce=reduce) is x
            return first, x

        form.exact(scatters, [x, index.int() if reduce else index, source], expected)


@pytest.mark.parametrize("name", ["index_add_", "index_add"])
def test_index_add_changes_its_input(form, name):
    for dtype, dim in zip([*ARITHMETIC, torch.int8], [0, 1, -1] * 2, strict=True):
        x, index = whole(dtype, 5, 5, 5), torch.tensor([4, 0, 4, 2], dtype=INDICES[dim % 2])
        source = whole(dtype, 5, 5, 5).narrow(dim, 0, 4).contiguous()
        expected, returned = x.index_add(dim, index, source, alpha=2), torch.empty_like(x)

        def body(x, index, source, returned, dim=dim):
            returned.move(
                getattr(pypto, name)(input=x, dim=dim, index=index, source=source, alpha=2)
            )

        form(body, x, index, source, returned)
        assert torch.equal(x, expected) and torch.equal(returned, expected)


@pytest.mark.parametrize("accumulate", [False, True])
def test_index_put(form, accumulate):
    for dtype in torch.float32, torch.int16:
        x, values = whole(dtype, 4, 5, 9), whole(dtype, 3, 9)
        rows, columns = torch.tensor([3, 0, 3]), torch.tensor([1, 4, 1 if accumulate else 2])
        expected = x.index_put((rows, columns), values, accumulate)

        def body(x, i, j, values):
            assert (
                pypto.index_put_(input=x, indices=(i, j), values=values, accumulate=accumulate)
                is None
            )

        form(body, x, rows.int(), columns.int(), values)
        assert torch.equal(x, expected)


@pytest.mark.parametrize("shapes", [[(12, 24), (6, 24)], [(3, 4, 1, 24), (2, 3, 1, 24)]], ids=str)
def test_scatter_update_stores_rows_in_a_cache(form, shapes):
    for dtype, index_dtype in zip(ARITHMETIC, [torch.int16, *INDICES * 2], strict=True):
        cache, source = (whole(dtype, *shape) for shape in shapes)
        index, expected = torch.randperm(12)[:6].reshape(2, 3), cache.clone()
        expected.view(12, 24)[index.flatten()] = source.view(6, 24)

        def body(cache, index, source, out):
            out.move(pypto.scatter_update(input=cache, dim=-2, index=index, src=source))

        out = torch.empty_like(cache) if dtype.is_floating_point else cache
        form(body, cache, index.to(index_dtype), source, out)
        assert torch.equal(cache, expected) and torch.equal(out, expected)


def test_gathers_through_a_block_table(form):
    cache, table = torch.randn(32, 48).half(), torch.tensor([[2, 0, 3, 1]], dtype=torch.int32)
    tokens = torch.randint(0, 32, (1, 11), dtype=torch.int32)
    rows = cache[table[0, tokens[0] // 8] * 8 + tokens[0] % 8]

    def gathers(cache, tokens, table):
        shared = {"indices": tokens, "block_table": table, "block_size": 8}
        flags = {"is_b_matrix": True, "is_trans": True}
        return [
            pypto.experimental.gather_in_ub(param=cache, axis=-2, **shared),
            pypto.experimental.gather_in_l1(src=cache, size=32, **shared, **flags),
        ]

    form.exact(gathers, [cache, tokens, table], [rows, rows[:, :32]])


def test_bytes_are_reinterpreted(form):
    x = torch.randn(3, 8)
    form.exact(
        lambda x: [
            pypto.pack(input=x),
            pypto.unpack(input=pypto.pack(x), dtype=pypto.DT_INT16),
            pypto.view(x, dtype=pypto.DT_INT8),
        ],
        [x],
        [x.view(torch.uint8).flatten(), x.view(torch.int16).flatten(), x.view(torch.int8)],
    )


@pytest.mark.parametrize(
    "name",
    """interleave deinterleave quant_mx uniform normal scaled_mm experimental.online_softmax
    experimental.online_softmax_update distributed.shmem_put
    experimental.shmem_load verify""".split(),
)
def test_what_needs_another_chip_or_card_is_refused_by_name(form, name):
    function = operator.attrgetter(name)(pypto)
    form.refuses(lambda x: function(x), [torch.ones(8)], name.split(".")[-1], NotImplementedError)


def test_a_program_for_the_950_gets_its_online_softmax(form, monkeypatch):
    monkeypatch.setattr(pypto.platform, "npuarch", "DAV_3510")
    scores = torch.randn(20, 16)
    highest = (scores * 0.5).amax(0, keepdim=True)
    weights = (scores * 0.5 - highest).exp()
    expected = [weights.bfloat16(), highest, weights.sum(0, keepdim=True)]
    form.check(lambda x: pypto.experimental.online_softmax(x, scale=0.5), [scores], expected)


def test_the_manual_lists_exactly_the_operators_that_there_are():
    manual = (Path(__file__).resolve().parents[2] / "docs" / "pypto.md").read_text()
    tables = manual[manual.index("| Windows") : manual.index("### Control flow")]
    rows = "".join(line for line in tables.splitlines() if line.startswith("| "))
    named = set(re.findall(r"`(?:experimental\.)?([a-z0-9_]+)`", rows))
    assert named == set(pypto._operators.table) - {"getitem", "setitem"}
