"""The names of kernels, parameters and tensors that scripts rely on, checked against NumPy."""

import math
import re
from pathlib import Path

import numpy as np
import pytest

ROOT = Path(__file__).resolve().parents[2]
RANDOM = np.random.default_rng(0)


def reals(*shape):
    return RANDOM.uniform(-2, 2, shape).astype(np.float32)


def softmax(x, axis):
    weights = np.exp(x - x.max(axis, keepdims=True))
    return weights / weights.sum(axis, keepdims=True)


def causal_attention(q, k, v):
    k, v = (np.repeat(array, q.shape[1] // k.shape[1], 1) for array in (k, v))
    scores = q @ k.swapaxes(2, 3) / math.sqrt(q.shape[3])
    seen = np.tri(q.shape[2], k.shape[2], k.shape[2] - q.shape[2], bool)
    return softmax(np.where(seen, scores, -np.inf), 3) @ v


def scatter_with(operation):
    def scatter(x, index, src):
        y = x.copy()
        for (row, col), target in np.ndenumerate(index):
            y[target, col] = operation(y[target, col], src[row, col])
        return y

    return scatter


X = {"x": reals(6, 5, 34)}
PAIR = {**X, "other": reals(6, 5, 34)}
SCATTERED = {"x": reals(5, 9), "index": RANDOM.integers(0, 5, (7, 8), np.int32), "src": reals(7, 8)}
SHAPE = "shape=6x5x34"
CASES = [
    (
        "matmul m=20 n=40 k=70 out_dtype=fp32 trans_a=1 trans_b=1"
        " tile_m=16 tile_n=16 tile_k=32 step_k=2 grid=1x2",
        {"a": reals(70, 20), "b": reals(40, 70)},
        {"c": lambda a, b: a.T @ b.T},
    ),
    (
        "attention batch=2 heads=4 kv_heads=2 q_len=19 kv_len=45 head_dim=24 causal=1 tile_q=16",
        {"q": reals(2, 4, 19, 24), "k": reals(2, 2, 45, 24), "v": reals(2, 2, 45, 24)},
        {"o": causal_attention},
    ),
    (f"exp {SHAPE} tile=128 buffers=1 l2_bypass=1", X, {"y": lambda x: np.exp(x)}),
    (f"sigmoid {SHAPE}", X, {"y": lambda x: 1 / (1 + np.exp(-x))}),
    (f"gelu {SHAPE}", X, {"y": lambda x: x * (1 + np.vectorize(math.erf)(x / 2**0.5)) / 2}),
    (
        f"gelu {SHAPE} approximate=tanh",
        X,
        {"y": lambda x: x * (1 + np.tanh((2 / np.pi) ** 0.5 * (x + 0.044715 * x**3))) / 2},
    ),
    (f"copy {SHAPE}", X, {"y": lambda x: x}),
    (f"cast {SHAPE} out_dtype=fp16", X, {"y": lambda x: x.astype(np.float16)}),
    (f"cast {SHAPE} out_dtype=int32 round=floor", X, {"y": lambda x: np.floor(x)}),
    (f"add {SHAPE} tile=256 buffers=2", PAIR, {"y": lambda x, other: x + other}),
    (f"mul {SHAPE}", PAIR, {"y": lambda x, other: x * other}),
    (f"maximum {SHAPE}", PAIR, {"y": lambda x, other: np.maximum(x, other)}),
    (f"softmax {SHAPE}", X, {"y": lambda x: softmax(x, -1)}),
    (f"softmax {SHAPE} dim=1", X, {"y": lambda x: softmax(x, 1)}),
    (
        f"rms_norm {SHAPE} eps=0.5",
        {**X, "weight": reals(34)},
        {"y": lambda x, weight: x / np.sqrt((x * x).mean(2, keepdims=True) + 0.5) * weight},
    ),
    (
        f"rms_norm {SHAPE} dim=1",
        {**X, "weight": reals(5)},
        {"y": lambda x, weight: x / np.sqrt((x * x).mean(1, keepdims=True)) * weight[:, None]},
    ),
    (f"swiglu {SHAPE} dim=0", X, {"y": lambda x: x[:3] / (1 + np.exp(-x[:3])) * x[3:]}),
    (f"sum {SHAPE} dim=-2", X, {"y": lambda x: x.sum(1)}),
    (f"var {SHAPE}", X, {"y": lambda x: x.var(2, ddof=1)}),
    (f"var {SHAPE} dim=0 correction=0", X, {"y": lambda x: x.var(0)}),
    (f"triu {SHAPE} diagonal=3", X, {"y": lambda x: np.triu(x, 3)}),
    (f"tril {SHAPE} diagonal=-1", X, {"y": lambda x: np.tril(x, -1)}),
    ("full shape=3x5 value=-2.5", {}, {"y": lambda: np.full((3, 5), -2.5)}),
    ("arange start=4 end=-3 step=-0.75", {}, {"y": lambda: np.arange(4, -3, -0.75)}),
    *(
        (f"scatter shape=5x9 index_shape=7x8 dim=0 reduce={name}", SCATTERED, {"y": scatter})
        for name, scatter in [
            ("none", scatter_with(lambda _, new: new)),
            ("add", scatter_with(np.add)),
            ("multiply", scatter_with(np.multiply)),
        ]
    ),
    ("stream shape=64x96 to=l1 tile=16x32 passes=2 parts=2", {"x": reals(64, 96)}, {}),
]


@pytest.mark.parametrize(("command", "inputs", "outputs"), CASES, ids=[case[0] for case in CASES])
def test_a_kernel_computes_what_numpy_does(ptosim, tmp_path, command, inputs, outputs):
    for name, array in inputs.items():
        np.save(tmp_path / f"{name}.npy", array)
    files = [f"--in {name}={name}.npy" for name in inputs]
    files += [f"--out {name}={name}.npy" for name in outputs]
    report = ptosim.json(f"run {command} dtype=fp32 cores=2 {' '.join(files)}")
    assert (report["golden"], report["warnings"]) == ("pass" if outputs else "skipped", [])
    for name, reference in outputs.items():
        got, want = np.load(tmp_path / f"{name}.npy"), reference(**inputs)
        assert got.shape == want.shape
        np.testing.assert_allclose(got, want, rtol=2e-5, atol=2e-5)


@pytest.mark.parametrize("index", [-1, 9])
def test_an_index_out_of_range_is_a_fault(ptosim, tmp_path, index):
    np.save(tmp_path / "index.npy", np.array([[0, index]], np.int32))
    report = ptosim.json("run scatter shape=5x9 index_shape=1x2 --in index=index.npy", status=1)
    assert [fault["kind"] for fault in report["faults"]] == ["bounds"]


def test_the_manual_names_every_kernel_and_parameter(ptosim):
    quoted = " ".join(re.findall(r"`([^`\n]+)`", (ROOT / "docs" / "kernels.md").read_text()))
    listed = re.findall(r"(?m)^ *(\w+)", ptosim("list kernels").stdout)
    assert len(listed) > 100
    assert set(listed) - set(re.findall(r"\w+", quoted)) == set()


def awkward_values(dtype, seed):
    """Rows of extremes: specials, zeros, equal values, and magnitudes far apart."""
    random = np.random.default_rng(seed)
    if dtype == "int32":
        return random.choice([0, 1, -1, 7, -(2**31), 2**31 - 1, 123456789], (6, 64)).astype(dtype)
    x = random.standard_normal((6, 64))
    x[0, random.choice(64, 12)] = [np.inf, -np.inf, np.nan] * 4
    x[1], x[2, ::2] = 0, 3
    x[3] *= 40
    x[4] *= 10 ** random.uniform(-7, 4, 64)
    return x.astype(dtype)


@pytest.mark.parametrize("dtype", ["float32", "float16", "int32"])
def test_references_hold_on_awkward_values(ptosim, tmp_path, dtype):
    np.save(tmp_path / "x.npy", awkward_values(dtype, 1))
    np.save(tmp_path / "other.npy", awkward_values(dtype, 2))
    unary, binary = "sum amax argmin sort cumsum cast", "div floor_div remainder pow maximum"
    if dtype != "int32":
        unary += " softmax layer_norm swiglu silu gelu dynamic_quant quant_mx var"
        binary += " expand_exp_dif"
    for kernel in f"{unary} {binary}".split():
        other = "--in other=other.npy" if kernel in binary.split() else ""
        report = ptosim.json(f"run {kernel} shape=6x64 dtype={dtype} --in x=x.npy {other}")
        assert report["golden"] == "pass"
