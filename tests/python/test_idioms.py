"""Kernels written the ways that PyPTO's users write them, each combining several rules."""

import dataclasses
import enum
import math

import numpy as np
import pytest
import torch
import torch.nn.functional as nn

import pypto
from pypto import DT_BF16, DT_FP16, DT_FP32, DT_INT8, DT_INT32, DYNAMIC, STATIC, Tensor

pytestmark = pytest.mark.filterwarnings("error::ptosim.SimulationWarning")
close = torch.testing.assert_close


def test_a_slice_whose_size_is_known_only_at_run_time():
    @pypto.jit
    def kernel(x: Tensor([DYNAMIC, ...]), y: Tensor([DYNAMIC, ...])):
        batch, length, _ = x.shape
        for i in pypto.loop((batch + 3) // 4):
            start, stop = i * 4, min((i + 1) * 4, batch)
            y[start:stop, ...] = pypto.softmax(x[start:stop, :length, :], dim=-1)

    x, y = torch.randn(2, 10, 3, 16)
    kernel(x, y)
    close(y, x.softmax(-1))


def test_parameters_are_flattened_in_a_loop_of_one_iteration():
    @pypto.jit
    def kernel(
        x: Tensor([DYNAMIC, DYNAMIC, STATIC]), w: Tensor(), y: Tensor([DYNAMIC, DYNAMIC, STATIC])
    ):
        rows, width = x.shape[0] * x.shape[1], x.shape[2]
        weight = pypto.tensor([1, width], DT_FP32, "weight")
        for _ in pypto.loop(1, name="reshape"):
            x = pypto.reshape(x, [rows, width], inplace=True)
            y = pypto.reshape(y, [rows, width], inplace=True)
            weight[:] = pypto.cast(pypto.reshape(w, [1, width], inplace=True), DT_FP32)
        for row, count in pypto.loop_unroll(0, rows, 1, name="rows", unroll_list={8, 2}):
            tile = pypto.cast(pypto.view(x, (count, width), (row, 0)), DT_FP32)
            mean = pypto.sum(tile * tile * (1.0 / width), -1, True)
            ones = pypto.full(mean.shape, 1.0, mean.dtype)
            tile = tile * pypto.div(ones, pypto.sqrt(mean + 1e-6)) * weight
            pypto.assemble(pypto.cast(tile, y.dtype), [row, 0], y)

    x, w = torch.randn(3, 7, 64).bfloat16(), torch.randn(64).bfloat16()
    kernel(x, w, y := torch.empty_like(x))
    close(y, nn.rms_norm(x.float(), [64], w.float(), 1e-6).bfloat16())


def test_flash_decoding_gathers_pages_into_a_local(form):
    heads, dim, page, pages_per_step = 8, 32, 16, 2
    step = page * pages_per_step

    def body(q, k, v, table, lengths, out):
        pypto.set_cube_tile_shapes([16, 16], [32, 32], [32, 32])
        pypto.set_vec_tile_shapes(16, 32)
        for b in pypto.loop(q.shape[0] // heads):
            length = lengths[b]
            length.as_variable()
            acc = pypto.tensor([heads, dim], DT_FP32, "acc")
            total, top = (pypto.tensor([heads, 1], DT_FP32) for _ in range(2))
            for s in pypto.loop(0, (length + step - 1) // step, 1, unroll_list=[4, 2, 1]):
                valid = (length - s * step).min(step)
                gathered = []
                for cache in k, v:
                    local = pypto.tensor([step, dim], cache.dtype)
                    for i in range(pages_per_step):
                        first = table[b, s * pages_per_step + i].max(0) * page
                        local[i * page : (i + 1) * page, 0:] = cache.view([page, dim], [first, 0])
                    gathered.append(
                        pypto.view(local, [step, dim], [0, 0], valid_shape=[valid, dim])
                    )
                scores = pypto.matmul(
                    q[b * heads : (b + 1) * heads], gathered[0], DT_FP32, b_trans=True
                )
                scores = pypto.view(scores, [heads, step], [0, 0], valid_shape=[heads, valid])
                if pypto.cond(pypto.is_loop_begin(s)):
                    top[:] = pypto.amax(scores, dim=-1, keepdim=True)
                    weights = pypto.exp(scores - top)
                    total[:] = pypto.sum(weights, dim=-1, keepdim=True)
                    acc[:] = pypto.matmul(pypto.cast(weights, DT_FP16), gathered[1], DT_FP32)
                else:
                    new_top = pypto.maximum(top, pypto.amax(scores, dim=-1, keepdim=True))
                    weights, shrink = pypto.exp(scores - new_top), pypto.exp(top - new_top)
                    top[:] = new_top
                    total[:] = total * shrink + pypto.sum(weights, dim=-1, keepdim=True)
                    acc[:] = acc * shrink + pypto.matmul(
                        pypto.cast(weights, DT_FP16), gathered[1], DT_FP32
                    )
                if pypto.cond(pypto.is_loop_end(s)):
                    pypto.set_vec_tile_shapes(1, 16, 32)
                    out[b:, 0:, 0:] = pypto.reshape(acc / total, [1, heads, dim])

    q, (k, v) = torch.randn(3 * heads, dim).half() / 4, torch.randn(2, 12 * page, dim).half()
    table = torch.tensor([[7, -1, -1, -1, -1, -1], [3, 9, 0, 5, 11, -1], [1, 2, 4, 6, -1, -1]])
    lengths, out = [5, 70, 64], torch.empty(3, heads, dim)
    form(body, q, k, v, table.int(), torch.tensor(lengths).int(), out)
    for b, length in enumerate(lengths):
        keys, values = (
            t.view(12, page, dim)[table[b]].flatten(0, 1)[:length].float() for t in (k, v)
        )
        close(
            out[b], (q.split(heads)[b].float() @ keys.T).softmax(-1) @ values, atol=2e-3, rtol=2e-3
        )


def test_experts_are_chosen_within_the_best_groups():
    @pypto.jit
    def route(
        logits: Tensor([DYNAMIC, 32]), weights: Tensor([DYNAMIC, 4]), ids: Tensor([DYNAMIC, 4])
    ):
        for row in pypto.loop(0, logits.shape[0], 4):
            rows = (logits.shape[0] - row).min(4)
            scores = pypto.sigmoid(pypto.view(logits, [4, 32], [row, 0], valid_shape=[rows, 32]))
            grouped = pypto.reshape(scores, [4, 4, 8], valid_shape=[rows, 4, 8])
            _, groups = pypto.topk(pypto.amax(grouped, -1, False), 2, -1, True)
            mask = pypto.full([4, 4], 0.0, DT_FP32, valid_shape=[rows, 4]).scatter_(1, groups, 1.0)
            mask = pypto.expand_clone(
                pypto.unsqueeze(mask, -1), [4, 4, 8], valid_shape=[rows, 4, 8]
            )
            mask = pypto.reshape(mask, [4, 32], valid_shape=[rows, 32])
            chosen = pypto.topk(pypto.where(pypto.logical_not(mask), 0.0, scores), 4)[1]
            picked = pypto.gather(scores, 1, chosen)
            weights[row:, 0:] = picked / pypto.sum(picked, -1, True)
            ids[row:, 0:] = chosen

    logits, weights, ids = torch.randn(10, 32), torch.empty(10, 4), torch.empty(10, 4).int()
    route(logits, weights, ids)
    scores = logits.sigmoid()
    mask = torch.zeros(10, 4).scatter(1, scores.view(10, 4, 8).amax(-1).topk(2).indices, 1.0)
    picked, chosen = (scores * mask.repeat_interleave(8, 1)).topk(4)
    close((weights, ids), (picked / picked.sum(1, keepdim=True), chosen.int()))


def test_each_expert_multiplies_its_own_quantised_tokens(form):
    def body(x, w, starts, y):
        flat = pypto.reshape(w, [w.shape[0] * 64, 48], inplace=True)
        for expert in pypto.loop(w.shape[0]):
            first, count = starts[expert], starts[expert + 1] - starts[expert]
            for row in pypto.loop(0, count, 16):
                tokens = pypto.view(x, [16, 64], [first + row, 0], valid_shape=[count - row, 64])
                largest = pypto.amax(pypto.abs(tokens), -1, True)
                scale = pypto.full([16, 1], 127.0, DT_FP32) / largest
                codes = pypto.cast(tokens * scale, DT_INT32, pypto.CastMode.CAST_RINT)
                codes = pypto.cast(codes, DT_FP16, pypto.CastMode.CAST_ROUND)
                codes = pypto.cast(
                    codes, DT_INT8, pypto.CastMode.CAST_TRUNC, pypto.SaturationMode.ON
                )
                product = codes @ flat[expert * 64 : (expert + 1) * 64, :]
                y[first + row :, :] = pypto.cast(product, DT_FP32) * (1.0 / scale)

    x, w = torch.randn(41, 64), torch.randint(-9, 9, (3, 64, 48), dtype=torch.int8)
    form(body, x, w, torch.tensor([0, 5, 5, 41]).int(), y := torch.empty(41, 48))
    scale = torch.tensor(127.0) / x.abs().amax(1, keepdim=True)
    codes = (x * scale).round()
    close(y, torch.cat([codes[:5] @ w[0].float(), codes[5:] @ w[2].float()]) / scale)


def test_rotary_embedding_goes_into_a_cache_that_is_passed_twice():
    def rotate(x, cos, sin):
        tokens, heads, dim = x.shape
        pairs = pypto.reshape(pypto.cast(x, DT_FP32), [tokens, heads, dim // 2, 2])
        x = pypto.reshape(pypto.transpose(pairs, 2, 3), [tokens, heads, dim])
        turned = pypto.concat([x[..., dim // 2 :] * -1.0, x[..., : dim // 2]], -1)
        return pypto.cast(x * cos.unsqueeze(1) + turned * sin.unsqueeze(1), DT_BF16)

    @pypto.jit
    def kernel(
        x: Tensor(), cos: Tensor(), sin: Tensor(), slots: Tensor(), cache: Tensor(), out: Tensor()
    ):
        for t in pypto.loop(0, x.shape[0], 2):
            rows = rotate(x[t : t + 2], cos[t : t + 2], sin[t : t + 2]).reshape([2, 1, 1, 32])
            cache = pypto.scatter_update(cache, -2, slots[t : t + 2].reshape([2, 1]), rows)
            out[:] = cache

    x, (cos, sin) = torch.randn(6, 1, 32).bfloat16(), torch.randn(2, 6, 32)
    slots, cache = torch.randperm(12)[:6], torch.zeros(3, 4, 1, 32).bfloat16()
    kernel(x, cos, sin, slots, cache, cache)
    even, odd = x[:, 0, ::2].float(), x[:, 0, 1::2].float()
    expected = torch.zeros(12, 32)
    expected[slots] = torch.cat([even, odd], 1) * cos + torch.cat([-odd, even], 1) * sin
    close(cache.view(12, 32), expected.bfloat16())


def test_a_recurrence_solves_a_triangular_system_row_by_row(form):
    def body(lower, inverse):
        solved = lower[0:1]
        for i in range(1, 8):
            row = lower[i : i + 1]
            weights = pypto.transpose(row[:, 0:i], 0, 1)
            solved = pypto.concat([solved, row + (weights * solved).sum(0, keepdim=True)], dim=0)
        inverse[:] = solved + pypto.ones(8, 8).triu().tril()

    lower, inverse = torch.randn(8, 8).tril(-1), torch.empty(8, 8)
    form(body, lower, inverse)
    close(inverse, torch.linalg.inv(torch.eye(8) - lower))


def test_configuration_objects_closures_and_inner_functions():
    class Activation(enum.Enum):
        RELU, NONE = 1, 2

    @dataclasses.dataclass
    class Config:
        activation: Activation
        tile: tuple = (np.int64(4), 16)
        dtype: pypto.DataType = DT_FP32

    def make(shape, scale):
        @pypto.frontend.jit(runtime_options={"run_mode": pypto.RunMode.NPU, "unknown": 1})
        def kernel(
            x: Tensor(shape, DT_FP32), y: Tensor(shape, DT_FP32), config: Config, flip: bool = False
        ):
            """Has a docstring, assertions and annotated locals."""
            assert x.dtype == config.dtype and len(x.shape) == x.dim == 2, f"{x} is wrong"
            pypto.set_vec_tile_shapes(*config.tile)
            steps: int = math.ceil(shape[0] / 4)
            done = 0

            def step(i):
                nonlocal done
                part = x[i * 4 : i * 4 + 4] * np.float32(scale) / x.shape[-1]
                if config.activation is Activation.RELU:
                    part = pypto.maximum(part, 0)
                if i % 2 == 1:
                    part = part + done
                    done = done + 1
                y[i * 4 :] = -part if flip else part

            for _, i in enumerate(pypto.loop(steps)):
                step(i)

        return kernel

    x, y = torch.randn(2, 14, 16)
    make(x.shape, 8)(x, y, Config(Activation.RELU), flip=True)
    close(y, -((x / 2).relu() + (torch.arange(14) >= 12)[:, None]))


def test_a_scalar_read_at_run_time_may_be_an_operand(form):
    def expressions(x, n):
        return [x * n[0], x / n[0], n[0] - x, x > n[0], pypto.clip(x, 0, n[0])]

    x = torch.randn(4, 8) * 4
    form.check(
        expressions, [x, torch.tensor([3]).int()], [x * 3, x / 3, 3 - x, x > 3, x.clip(0, 3)]
    )


def test_a_result_smaller_than_its_window_is_moved_into_an_output(form):
    def body(x, y, z):
        y.move(pypto.view(x, [8, 16], [0, 0]) + 1)
        z.move(pypto.view(x, [8, 16], [0, 0], valid_shape=[2, 16]))

    x, y, z = torch.randn(5, 16), torch.zeros(5, 16), torch.zeros(8, 16)
    form(body, x, y, z)
    close((y, z), (x + 1, nn.pad(x[:2], [0, 0, 0, 6])))


def test_an_empty_batch_does_nothing():
    @pypto.jit
    def kernel(x: Tensor([DYNAMIC, 8]), total: Tensor([8])):
        for i in pypto.loop(x.shape[0]):
            total[:] = total + x[i]

    kernel(torch.empty(0, 8), total := torch.ones(8))
    assert total.tolist() == [1] * 8


def test_a_kernel_is_the_forward_pass_of_an_autograd_function():
    class Square(torch.autograd.Function):
        @staticmethod
        @pypto.jit
        def product(a: Tensor(), b: Tensor(), c: Tensor()):
            c[:] = a * b

        @staticmethod
        def forward(context, x):
            context.save_for_backward(x)
            Square.product(x, x, y := torch.empty_like(x))
            return y

        @staticmethod
        def backward(context, gradient):
            Square.product(*context.saved_tensors, gradient * 2, y := torch.empty_like(gradient))
            return y

    x = torch.nn.Parameter(torch.randn(8, device="npu:0"))
    Square.apply(x).sum().backward()
    close(x.grad, 2 * x.detach())
