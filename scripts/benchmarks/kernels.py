"""Every library kernel at three sizes: values against PyTorch in FP32, timing against the
yardstick, and the cost of a whole tiny run."""

import ctypes
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache, partial

import torch
from torch import Tensor, rand
from torch.nn import functional as F

from .common import Bench, Row, best_seconds

Work = Callable[[], object]
Peer = Callable[[Tensor], Work]  # makes any further inputs, and returns the work to time

TINY, USUAL, LARGE = SIZES = ("tiny", "usual", "large")
REPEATS = 5
LEAST_NATIVE_SECONDS = 1e-3  # below this, the share of PyTorch's speed has no target
SHAPES = {TINY: (7, 34), USUAL: (1024, 1024), LARGE: (3301, 3202)}
EVENTS_PER_INSTRUCTION, EVENTS_PER_BYTE = 8, 0.25 / 512


@cache
def matrix(rows: int, cols: int, _which: int = 0) -> Tensor:
    """Random, and never 0. Peers share these, so those that work in place take a copy."""
    return rand(rows, cols).clamp_(min=0.01)


def unary(function: Callable[[Tensor], object]) -> Peer:
    return lambda x: partial(function, x)


def binary(function: Callable[[Tensor, Tensor], object]) -> Peer:
    return lambda x: partial(function, x, matrix(*x.shape, 1))


def whole(function: Callable[[Tensor, Tensor], object]) -> Peer:
    return lambda x: partial(function, (100 * x).int(), torch.randint(1, 8, x.shape).int())


def with_row(function: Callable[[Tensor, Tensor], object]) -> Peer:
    return lambda x: partial(function, x, rand(x.shape[1]))


def by_element(function: Callable[[Tensor, Tensor], object]) -> Peer:
    return lambda x: partial(function, x, torch.randint(x.shape[1], x.shape))


def by_row(function: Callable[[Tensor, Tensor, Tensor], object]) -> Peer:
    return lambda x: partial(function, x.clone(), torch.randint(len(x), (len(x),)), x)


def same_names(kind: Callable[..., Peer], names: str) -> dict[str, Peer]:
    return {name: kind(getattr(torch, name)) for name in names.split()}


def along_rows(function: Callable[[Tensor, int], object]) -> Peer:
    return unary(lambda x: function(x, -1))


def swiglu(x: Tensor) -> Tensor:
    gate, up = x.chunk(2, -1)
    return F.silu(gate) * up


def rope(x: Tensor, angle: Tensor) -> Tensor:
    first, second = x.chunk(2, -1)
    return x * angle + torch.cat([-second, first], -1) * angle


def dynamic_quant(x: Tensor) -> Tensor:
    return (x * (127 / x.abs().amax(-1, keepdim=True))).round().char()


def online_softmax(x: Tensor) -> object:
    scores = x / 8
    weights = scores.sub_(scores.amax(0)).exp_()
    return weights.bfloat16(), weights.sum(0)


def quant_mx(x: Tensor) -> Tensor:
    runs = x.flatten()[: x.numel() // 32 * 32].view(-1, 32)
    return (runs / runs.abs().amax(1, keepdim=True).log2_().floor_().exp2_()).to(
        torch.float8_e4m3fn
    )


# Kernels on a matrix x. A kernel that is missing here or from SIZED stops the benchmark.
PEERS: dict[str, Peer] = {
    **same_names(unary, "exp exp2 expm1 log log2 log10 log1p sqrt rsqrt reciprocal sin cos tan"),
    **same_names(unary, "asin acos atan sinh cosh tanh asinh atanh erf erfc abs neg sign ceil"),
    **same_names(unary, "floor trunc round relu sigmoid signbit isfinite isnan logical_not"),
    **same_names(unary, "triu tril"),
    **same_names(binary, "add sub mul div fmod remainder pow maximum minimum hypot atan2 copysign"),
    **same_names(binary, "eq ne lt le gt ge logical_and logical_or"),
    **same_names(whole, "gcd bitwise_and bitwise_or bitwise_xor"),
    **same_names(whole, "bitwise_left_shift bitwise_right_shift"),
    **same_names(
        along_rows, "sum mean prod amax amin argmax argmin var cumsum cumprod sort argsort softmax"
    ),
    "copy": unary(torch.clone),
    "cast": unary(Tensor.half),
    "floor_div": whole(torch.floor_divide),
    "ceil_div": whole(torch.floor_divide),
    "bitwise_not": whole(lambda x, _: ~x),
    "acosh": lambda x: partial(torch.acosh, x + 1),
    "cbrt": unary(lambda x: x ** (1 / 3)),
    "expand_exp_dif": binary(lambda x, other: (x - other).exp_()),
    "axpy": binary(partial(torch.add, alpha=0.5)),
    "atomic_add": lambda x: partial(x.clone().add_, x),
    "clip": unary(lambda x: x.clip(-1, 1)),
    "lrelu": unary(F.leaky_relu),
    "prelu": with_row(F.prelu),
    "silu": unary(F.silu),
    "gelu": unary(F.gelu),
    "where": lambda x: partial(torch.where, x > 0.5, x, x.clone()),
    "quantize": unary(lambda x: (x * x[:, :1]).round_().clamp_(-128, 127).char()),
    "dequantize": lambda x: partial(torch.mul, x.char(), x[:, :1]),
    "topk": unary(lambda x: x.topk(8)),
    "swiglu": unary(swiglu),
    "rms_norm": with_row(lambda x, row: F.rms_norm(x, row.shape, row)),
    "layer_norm": with_row(lambda x, row: F.layer_norm(x, row.shape, row, row)),
    "rope": binary(rope),
    "dynamic_quant": unary(dynamic_quant),
    "online_softmax": unary(online_softmax),
    "online_softmax_update": binary(lambda x, other: (x * x[0]).addcmul_(other, other[0])),
    "quant_mx": unary(quant_mx),
    "uniform": unary(torch.rand_like),
    "normal": unary(torch.randn_like),
    "fillpad": unary(lambda x: F.pad(x[: -len(x) // 4, :-7], (0, 7, 0, len(x) // 4))),
    "pack": unary(torch.clone),
    "unpack": unary(torch.clone),
    "gather_in_ub": by_row(lambda x, index, _: x.index_select(0, index)),
    "full": unary(torch.ones_like),
    "arange": unary(lambda x: torch.arange(float(x.numel()))),
    "one_hot": lambda x: partial(F.one_hot, torch.randint(x.shape[1], (len(x),)), x.shape[1]),
    "transpose": unary(lambda x: x.t().contiguous()),
    "permute": unary(lambda x: x.t().contiguous()),
    "slice": unary(lambda x: x[len(x) // 2 :, x.shape[1] // 2 :].clone()),
    "expand": unary(lambda x: x[:1].expand_as(x).contiguous()),
    "pad": unary(lambda x: F.pad(x, (0, 16))),
    "concat": binary(lambda x, other: torch.cat([x, other])),
    "interleave": binary(lambda x, other: torch.stack([x, other], -1)),
    "deinterleave": unary(lambda x: (x[:, ::2].contiguous(), x[:, 1::2].contiguous())),
    "gathermask": unary(lambda x: x[:, ::2].contiguous()),
    "gather": by_element(lambda x, index: x.gather(1, index)),
    "scatter": by_element(lambda x, index: x.scatter(1, index, x)),
    "gather_rows": by_row(lambda x, index, _: x.index_select(0, index)),
    "index_select": by_row(lambda x, index, _: x.index_select(0, index)),
    "index_add": by_row(lambda x, index, src: x.index_add_(0, index, src)),
    "index_put": by_row(lambda x, index, src: x.index_put_((index,), src)),
    "scatter_update": by_row(lambda x, index, src: x.index_copy_(0, index, src)),
    "stream": unary(torch.sum),
}
ARGUMENTS = {
    "arange": "end={count}",
    "one_hot": "shape={rows} num_classes={cols}",
    "unpack": "shape={count} dtype=uint8",
    "gather_in_ub": "shape={rows}x{cols} count={rows} block_size=4",
    "expand": "shape=1x{cols} out_shape={rows}x{cols}",
    **dict.fromkeys(
        ["gather_rows", "index_select", "index_add", "index_put", "scatter_update"],
        "shape={rows}x{cols} count={rows}",
    ),
}
# Beyond each kernel's default dtype: one kernel of each kind in each family that it takes.
OTHER_DTYPES = {
    "copy": "fp32 int8 int64 fp8_e4m3 int4",
    "cast": "fp32 bf16 int8 int64 fp8_e4m3 hf8 int4",
    "add": "fp32 bf16 int16 int32",
    "exp": "fp32 bf16",
    "sum": "fp32 bf16 int32",
    "softmax": "fp32 bf16",
    "transpose": "fp32 int8",
    "matmul": "fp32 bf16 int8",
    "attention": "fp32 bf16",
}


def matmul(m: int, n: int, k: int, batch: int = 1) -> Work:
    return partial(torch.matmul, rand(batch, m, k), rand(batch, k, n))


def attention(heads: int, q_len: int, head_dim: int) -> Work:
    return partial(F.scaled_dot_product_attention, *rand(3, 1, heads, q_len, head_dim))


def conv2d(shape: str, out_channels: int) -> Work:
    x = rand(*map(int, shape.split("x"))).permute(0, 3, 1, 2)
    return partial(F.conv2d, x, rand(out_channels, x.shape[1], 3, 3), padding=1)


def conv(shape: str, out_channels: int) -> Work:
    x = rand(*map(int, shape.split("x")))
    return partial(F.conv2d, x, rand(out_channels, x.shape[1], 3, 3), padding=1)


def transformer_layer(q_len: int, hidden: int, heads: int, ffn: int) -> Work:
    x, gain, angle = rand(q_len, hidden), rand(hidden), rand(q_len, hidden // heads)
    shapes = [(hidden, 3 * hidden), (hidden, hidden), (hidden, 2 * ffn), (ffn, hidden)]
    w_qkv, w_out, w_gate_up, w_down = (rand(shape) / shape[0] for shape in shapes)

    def work() -> Tensor:
        qkv = F.rms_norm(x, [hidden], gain) @ w_qkv
        q, k, v = qkv.view(1, q_len, 3, heads, -1).permute(2, 0, 3, 1, 4)
        o = F.scaled_dot_product_attention(rope(q, angle), rope(k, angle), v, is_causal=True)
        h = x + o.transpose(1, 2).reshape(q_len, -1) @ w_out
        return h + swiglu(F.rms_norm(h, [hidden], gain) @ w_gate_up) @ w_down

    return work


# Kernels on the cube: the peer, its arguments, and their values at each size.
SIZED: dict[str, tuple[Callable[..., Work], str, list[tuple[object, ...]]]] = {
    "matmul": (matmul, "m n k", [(17, 33, 65), (1024, 1024, 1024), (2201, 2203, 2205)]),
    "scaled_mm": (matmul, "m n k", [(17, 33, 65), (1024, 1024, 1024), (2201, 2203, 2205)]),
    **dict.fromkeys(
        ["batch_matmul", "transposed_batchmatmul"],
        (
            matmul,
            "m n k batch",
            [(17, 33, 65, 2), (512, 512, 512, 8), (777, 779, 781, 23)],
        ),
    ),
    "conv": (
        conv,
        "shape out_channels",
        [("1x5x7x9", 6), ("8x64x56x56", 64), ("9x120x75x77", 200)],
    ),
    "attention": (attention, "heads q_len head_dim", [(1, 17, 32), (8, 512, 128), (7, 1999, 96)]),
    "conv2d": (
        conv2d,
        "shape out_channels",
        [("1x7x9x5", 6), ("8x56x56x64", 64), ("9x75x77x120", 200)],
    ),
    "transformer_layer": (
        transformer_layer,
        "q_len hidden heads ffn",
        [(5, 32, 2, 48), (256, 1024, 8, 2816), (999, 1560, 13, 4201)],
    ),
}


@dataclass
class Case:
    size: str
    command: str
    prepare: Callable[[], Work]
    least_share: float = 0.2


def on_matrix(kernel: str, rows: int, cols: int) -> tuple[str, Callable[[], Work]]:
    peer, arguments = PEERS[kernel], ARGUMENTS.get(kernel, "shape={rows}x{cols}")
    words = arguments.format(rows=rows, cols=cols, count=rows * cols)
    return f"{kernel} {words}", lambda: peer(matrix(rows, cols))


def sized(kernel: str, values: tuple[object, ...]) -> tuple[str, Callable[[], Work]]:
    peer, keys, _ = SIZED[kernel]
    arguments = dict(zip(keys.split(), values, strict=True))
    words = " ".join(f"{key}={value}" for key, value in arguments.items())
    return f"{kernel} {words}", partial(peer, **arguments)


def cases(kernels: list[str]) -> Iterator[Case]:
    for kernel, rows, share in [("add", 4096, 0.67), ("exp", 4096, 0.4), ("softmax", 16384, 0.4)]:
        command, prepare = on_matrix(kernel, rows, 2**24 // rows)
        yield Case(LARGE, f"{command} dtype=fp32", prepare, share)
    yield Case(LARGE, *sized("attention", (8, 2048, 128)), 0.5)
    for kernel in kernels:
        for dtype in ["", *(f" dtype={name}" for name in OTHER_DTYPES.get(kernel, "").split())]:
            for index, size in enumerate(SIZES):
                command, prepare = (
                    sized(kernel, SIZED[kernel][2][index])
                    if kernel in SIZED
                    else on_matrix(kernel, *SHAPES[size])
                )
                yield Case(size, command + dtype, prepare)


def values_row(bench: Bench, case: Case) -> Row:
    def share_of_torch() -> float:
        native = best_seconds(case.prepare(), 2 * REPEATS)
        row.at_least = case.least_share if native > LEAST_NATIVE_SECONDS else None
        return native / bench.host_seconds(f"run {case.command} --no-golden", REPEATS)

    row = Row(f"{case.size}: {case.command}, values", "of PyTorch", share_of_torch)
    return row


def share_of_allowance(bench: Bench, case: Case) -> float:
    command = f"run {case.command} --timing-only"
    seconds = bench.host_seconds(command, REPEATS)
    report = bench.best(f"{command} --json").report
    moved_bytes = report["traffic"]["L2"]["read_bytes"] + report["traffic"]["L2"]["written_bytes"]
    allowance = EVENTS_PER_INSTRUCTION * report["instructions"] + EVENTS_PER_BYTE * moved_bytes
    return float(bench.events(seconds) / allowance)


def process_ms(bench: Bench, case: Case) -> float:
    return 1e3 * bench.best(f"run {case.command}", REPEATS).seconds


def keep_freed_memory() -> None:
    """`host_seconds` leaves out allocating the tensors. Without this, PyTorch's time for a large
    result would be mostly the page faults of a fresh mapping."""
    m_trim_threshold, m_mmap_max = -1, -4
    libc = ctypes.CDLL(None)
    libc.mallopt(m_mmap_max, 0)
    libc.mallopt(m_trim_threshold, 2**30)


def rows(bench: Bench) -> Iterator[Row]:
    torch.set_num_threads(bench.threads)
    keep_freed_memory()
    listing = bench.once("list kernels").output.splitlines()
    for case in cases([line.split(":")[0] for line in listing if line[:1].isalpha()]):
        name = f"{case.size}: {case.command}"
        if case.size == TINY:
            yield Row(f"{name}, whole process", "ms", partial(process_ms, bench, case), at_most=10)
            continue
        yield values_row(bench, case)
        measure = partial(share_of_allowance, bench, case)
        yield Row(f"{name}, timing only", "of the allowance", measure, at_most=1)
