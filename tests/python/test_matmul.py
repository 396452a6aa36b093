"""Matrix products and convolutions, against torch."""

import pytest
import torch
import torch.nn.functional as nn

import pypto
import torch_npu
from pypto import DT_BF16, DT_FP16, DT_FP32, DT_INT8, DT_INT32

TORCH = {
    DT_FP16: torch.float16,
    DT_BF16: torch.bfloat16,
    DT_FP32: torch.float32,
    DT_INT8: torch.int8,
    DT_INT32: torch.int32,
}


@pytest.fixture(autouse=True)
def _cube_tiles():
    with pypto.options(cube_tile_shapes=([32, 64], [32, 64], [32, 32])):
        yield


def whole(dtype, *shape):
    """Whole numbers, whose products add up exactly in FP32."""
    return torch.randint(-9, 10, shape).to(TORCH[dtype])


@pytest.mark.parametrize(
    ("dtype", "out"),
    [(DT_FP16, DT_FP16), (DT_FP16, DT_FP32), (DT_BF16, DT_BF16), (DT_BF16, DT_FP32)]
    + [(DT_FP32, DT_FP32), (DT_INT8, DT_INT32)],
    ids=str,
)
def test_each_dtype_and_transposition_rounds_once(form, dtype, out):
    a, b = whole(dtype, 70, 131), whole(dtype, 131, 45)
    form.exact(
        lambda a, b, at, bt: [
            pypto.matmul(input=a, mat2=b, out_dtype=out),
            pypto.matmul(at, b, out, a_trans=True),
            a.matmul(bt, out, b_trans=True),
            pypto.matmul(at, bt, out, a_trans=True, b_trans=True),
        ],
        [a, b, a.T, b.T],
        [(a.double() @ b.double()).to(TORCH[out])] * 4,
    )


@pytest.mark.parametrize(
    "shapes",
    [[(3, 5, 40), (3, 40, 7)], [(2, 1, 17, 8), (1, 3, 8, 33)], [(4, 1, 9), (1, 9, 1)]],
    ids=str,
)
def test_batches_broadcast(form, shapes):
    for dtype, out in (DT_FP16, torch.float16), (DT_INT8, torch.int32):
        a, b = (whole(dtype, *shape) for shape in shapes)
        form.exact(lambda a, b: a @ b, [a, b], (a.double() @ b.double()).to(out))


def test_transposed_batchmatmul(form):
    a, b = whole(DT_BF16, 20, 3, 32), whole(DT_BF16, 3, 32, 24)
    form.exact(
        lambda a, b: pypto.experimental.transposed_batchmatmul(
            tensor_a=a, tensor_b=b, out_dtype=DT_FP32
        ),
        [a, b],
        torch.einsum("mbk,bkn->mbn", a.float(), b.float()),
    )


@pytest.mark.parametrize(
    ("dtype", "bias_dtype", "out", "batch"),
    [
        (DT_FP16, DT_FP16, DT_FP16, ()),
        (DT_BF16, DT_FP32, DT_BF16, ()),
        (DT_FP32, DT_FP32, DT_FP32, (3,)),
        (DT_INT8, DT_INT32, DT_INT32, ()),
    ],
    ids=str,
)
def test_bias_comes_before_relu(form, dtype, bias_dtype, out, batch):
    a, b = whole(dtype, *batch, 33, 64), whole(dtype, *batch, 64, 50)
    bias = whole(bias_dtype, *batch, 1, 50) * 9
    expected = a.double() @ b.double() + bias

    def products(a, b, bias):
        extras = [{"bias_tensor": bias, "relu_type": relu} for relu in pypto.ReLuType]
        return [pypto.matmul(a, b, out, extend_params=extra) for extra in extras]

    form.exact(products, [a, b, bias], [t.to(TORCH[out]) for t in (expected, expected.relu())])


@pytest.mark.parametrize("out", [DT_FP16, DT_INT8], ids=str)
def test_scales_lose_their_low_13_bits(form, out):
    a, b, scales = whole(DT_INT8, 33, 64), whole(DT_INT8, 64, 50), torch.rand(1, 50)
    cut = (scales.view(torch.int32) >> 13 << 13).view(torch.float32)
    product = a.float() @ b.float()
    expected = [product * cut[0, 0], product * cut]
    if out is DT_INT8:
        expected = [t.round().clamp(-128, 127) for t in expected]

    def products(a, b, packed):
        extras = [{"scale": scales[0, 0].item()}, {"scale_tensor": packed, "scale": 0.0}]
        return [pypto.matmul(a, b, out, extend_params=extra) for extra in extras]

    packed = torch_npu.npu_trans_quant_param(scales)
    form.exact(products, [a, b, packed], [t.to(TORCH[out]) for t in expected])


def test_only_valid_rows_and_columns_take_part(form):
    a, b, c = whole(DT_FP16, 50, 70), whole(DT_FP16, 70, 45), torch.full([50, 45], 1.0)

    def body(a, b, c):
        for m in pypto.loop(0, 50, 32):
            for k in pypto.loop(0, 70, 48):
                part = pypto.matmul(a[m : m + 32, k : k + 48], b[k : k + 48, 0:64], DT_FP32)
                pypto.atomic_add(src=part, offsets=[m, 0], dst=c)

    form(body, a, b, c)
    assert torch.equal(c, a.float() @ b.float() + 1)


def test_split_k_and_nz_change_no_value(form):
    a, b = whole(DT_FP16, 16, 512), whole(DT_FP16, 512, 40)
    c, blocked = torch.empty(16, 40), torch_npu.npu_format_cast(b, torch_npu.Format.FRACTAL_NZ)

    def body(a, b, c):
        assert (a.format, b.format) == tuple(pypto.TileOpFormat)
        pypto.set_cube_tile_shapes([16, 16], [64, 128, 256], [16, 16], enable_split_k=True)
        pypto.set_matrix_size([16, 512, 40])
        c[:] = pypto.matmul(a, b, DT_FP32)

    form(body, a, blocked, c)
    assert torch.equal(c, a.float() @ b.float())


def test_wrong_products_are_refused(form):
    a = whole(DT_FP16, 16, 32)
    form.refuses(lambda a: pypto.matmul(a, a, DT_FP16), [a], "32.*16")
    form.refuses(lambda a: pypto.matmul(a, a, DT_FP16, b_trans=True, c_matrix_nz=True), [a], "nz")
    form.refuses(lambda a: a.matmul(a, DT_FP16, extend_params={"bais": a}), [a], "bais")


@pytest.mark.parametrize("rank", [1, 2, 3])
def test_conv(form, rank):
    x, weight = whole(DT_FP16, 2, 8, *[9] * rank), whole(DT_FP16, 6, 4, *[3] * rank)
    bias = whole(DT_FP16, 6)
    convolve = getattr(nn, f"conv{rank}d")
    expected = convolve(nn.pad(x.float(), [1, 2] * rank), weight.float(), bias.float(), 2, 0, 2, 2)
    sizes = {"strides": [2] * rank, "paddings": [1, 2] * rank, "dilations": [2] * rank, "groups": 2}
    form.exact(
        lambda x, w, b: pypto.conv(x, w, DT_FP16, **sizes, extend_params={"bias_tensor": b}),
        [x, weight, bias],
        expected.half(),
    )
