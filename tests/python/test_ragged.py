"""Operators on windows that overhang their tensors, whose padding must never reach a result."""

import math

import pytest
import torch
import torch.nn.functional as nn

import pypto
from pypto import DT_FP16, DT_FP32, DT_INT8, DT_INT32, Element

pytestmark = pytest.mark.filterwarnings("error::ptosim.SimulationWarning")
ROWS, COLUMNS, WINDOW = 19, 13, [8, 16]


def first_match(x):
    return x.argsort(dim=1, descending=True, stable=True)


# Each takes rows of floats x and of column numbers i, and gives as many rows.
BY_ROWS = {
    "where": (
        lambda x, i: pypto.where(x > Element(DT_FP32, 0), x, -math.inf),
        lambda x, i: x.where(x > 0, -math.inf),
    ),
    "half": (
        lambda x, i: pypto.maximum(x.cast(DT_FP16), Element(DT_FP32, 0.5)),
        lambda x, i: x.half().clamp(min=0.5),
    ),
    "compare": (lambda x, i: pypto.logical_and(x < 1, i), lambda x, i: (x < 1) & (i != 0)),
    "integers": (
        lambda x, i: pypto.gcd(i * 6, 4) % 3,
        lambda x, i: (i * 6).gcd(torch.tensor(4)) % 3,
    ),
    "prod": (lambda x, i: x.prod(1), lambda x, i: x.prod(1)),
    "amin": (lambda x, i: (x.abs() + 1).amin(1, True), lambda x, i: (x.abs() + 1).amin(1, True)),
    "argmax": (lambda x, i: (-abs(x)).argmax(1), lambda x, i: (-abs(x)).argmax(1).int()),
    "softmax": (lambda x, i: x.softmax(1), lambda x, i: x.softmax(1)),
    "cumsum": (lambda x, i: i.cumsum(1), lambda x, i: i.cumsum(1)),
    "cumprod": (lambda x, i: x.cumprod(-1), lambda x, i: x.cumprod(-1)),
    "topk": (lambda x, i: (x - 9).topk(4)[0], lambda x, i: (x - 9).topk(4)[0]),
    "argsort": (lambda x, i: (x - 9).argsort(1, True), lambda x, i: first_match(x - 9).int()),
    "gather": (lambda x, i: x.gather(1, i), lambda x, i: x.gather(1, i.long())),
    "scatter": (lambda x, i: x.scatter(1, i, 7.0), lambda x, i: x.scatter(1, i.long(), 7.0)),
    "scatter_add": (
        lambda x, i: x.scatter(1, i, x, reduce="add"),
        lambda x, i: x.scatter_add(1, i.long(), x),
    ),
    "one_hot": (lambda x, i: pypto.one_hot(i, 13), lambda x, i: nn.one_hot(i.long(), 13)),
    "transpose": (lambda x, i: x.transpose(0, 1).sum(0), lambda x, i: x.sum(1)),
    "unsqueeze": (
        lambda x, i: x.unsqueeze(2) * x.unsqueeze(1),
        lambda x, i: x[..., None] * x[:, None],
    ),
    "concat": (lambda x, i: pypto.concat([x, -x], 1), lambda x, i: torch.cat([x, -x], 1)),
    "pad": (
        lambda x, i: x.pad([0, 3], value=-math.inf),
        lambda x, i: nn.pad(x, [0, 3], value=-math.inf),
    ),
    "fillpad": (lambda x, i: x.fillpad(value=2.0).sum(1), lambda x, i: x.sum(1) + 6),
    "expand": (
        lambda x, i: x[:, 0:1].expand_clone(WINDOW, valid_shape=x.valid_shape),
        lambda x, i: x[:, :1].expand(-1, COLUMNS),
    ),
    "prelu": (lambda x, i: x.prelu(pypto.arange(16.0)), lambda x, i: x.prelu(torch.arange(13.0))),
    "quantize": (
        lambda x, i: pypto.quantize(x, x[:, 0], DT_INT8, -1).cast(DT_INT32),
        lambda x, i: (x * x[:, :1]).round().int(),
    ),
}


@pytest.mark.parametrize("name", BY_ROWS)
def test_rows_are_taken_a_window_at_a_time(form, name):
    operation, reference = BY_ROWS[name]
    x, index = torch.randn(ROWS, COLUMNS), torch.randint(0, COLUMNS, (ROWS, COLUMNS)).int()
    expected = reference(x, index)

    def body(x, index, y):
        pypto.set_vec_tile_shapes(3, 16, 16)
        for row in pypto.loop(0, ROWS, WINDOW[0]):
            result = pypto.tensor()
            result.move(operation(*(t.view(WINDOW, [row, 0]) for t in (x, index))))
            pypto.assemble(result, [row] + [0] * (result.dim - 1), y)

    form(body, x, index, y := torch.zeros(expected.shape, dtype=expected.dtype))
    torch.testing.assert_close(y, expected)


@pytest.mark.parametrize("name", ["index_add_", "index_put_", "scatter_update"])
def test_a_parameter_is_updated_a_window_at_a_time(form, name):
    table, rows = torch.randn(30, 16), torch.randn(ROWS, 16)
    index = torch.randperm(30)[:ROWS]
    expected = table.index_put((index,), rows, accumulate=name != "scatter_update")

    def body(table, index, rows):
        for first in pypto.loop(0, ROWS, 8):
            at, new = index[first : first + 8], rows[first : first + 8]
            if name == "index_add_":
                table.index_add_(0, at, new)
            elif name == "index_put_":
                pypto.index_put_(table, (at,), new, True)
            else:
                table.move(table.scatter_update(-2, at.unsqueeze(1), new))

    form(body, table, index.int(), rows)
    assert torch.equal(table, expected)


def test_a_window_is_updated_and_stored_elsewhere(form):
    x, source, y = torch.randn(6, 21), torch.randn(3, 21), torch.zeros(6, 21)
    index, before = torch.tensor([5, 0, 5]), x.clone()

    def body(x, index, source, y):
        for column in pypto.loop(0, 21, 8):
            window = x.view([8, 8], [0, column])
            window.index_add_(0, index.view([8], [0]), source.view([8, 8], [0, column]), alpha=1.5)
            y.assemble(window, [0, column])

    form(body, x, index, source, y)
    torch.testing.assert_close((x, y), (before, before.index_add(0, index, source, alpha=1.5)))
