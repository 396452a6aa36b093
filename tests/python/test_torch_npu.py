"""The stand-in for torch_npu."""

import numpy as np
import pytest
import torch
import torch.nn.functional as nn

import torch_npu


@pytest.mark.parametrize("device", ["npu", "npu:0", 0, torch.device("npu:0")], ids=repr)
def test_tensors_are_made_on_the_device_and_moved_to_it(device):
    host = torch.ones(3)
    made = [torch.rand(2, device=device), torch.arange(3, device=device)]
    made += [torch.as_tensor(host, device=device), torch.as_tensor(np.ones(2), device=device)]
    made += [host.new_zeros(2, device=device), host.to(device), host.npu()]
    made += [host.to(device=device, dtype=torch.half), host.to(device, torch.int32)]
    made += [torch.empty_like(made[0]), made[0].new_ones(3)]
    assert not torch.ones_like(host).is_npu and not torch.ones_like(made[0], device="cpu").is_npu
    for tensor in made:
        assert tensor.is_npu and not tensor.cpu().is_npu and not tensor.to("cpu").is_npu
        tensor.zero_()
    assert host.tolist() == [1, 1, 1] and not host.is_npu


def test_a_transfer_copies_only_between_memories():
    host = torch.ones(3, requires_grad=True)
    there = host.npu()
    assert there.npu() is there and there.to("npu:0") is there and host.cpu() is host
    assert there.to(there.device) is there
    assert there.cpu().data_ptr() != there.data_ptr() != host.data_ptr()
    (there * 2).sum().backward()
    assert host.grad.tolist() == [2, 2, 2]


def test_modules_move_to_the_device():
    for layer in torch.nn.Linear(2, 2).npu(), torch.nn.Linear(2, 2).to("npu:0"):
        assert layer.weight.is_npu
    assert torch.nn.Linear(2, 2, device="npu").weight.is_npu


def test_the_device():
    assert torch.npu is torch_npu.npu and torch.npu.is_available()
    torch.npu.set_device("npu:0")
    assert torch.npu.current_device() == 0 and torch.npu.get_soc_version() != 260
    assert torch.npu.get_device_properties(0).vector_core_num == 48
    with torch.npu.stream(torch.npu.Stream()):
        torch.npu.current_stream().synchronize()


def test_nz_is_a_label_on_a_copy():
    plain = torch.randn(4, 4)
    blocked = torch_npu.npu_format_cast(plain, 29)
    assert [torch_npu.get_npu_format(t) for t in (plain, blocked)] == [2, 29]
    assert torch.equal(plain, blocked.cpu())


def test_an_operator_registered_for_the_npu_runs():
    library = torch.library.Library("ptosim_test", "FRAGMENT")
    library.define("twice(Tensor x) -> Tensor")
    torch.library.impl(library, "twice", "NPU")(lambda x: x * 2)
    assert torch.ops.ptosim_test.twice(torch.ones(1).npu()).item() == 2


def test_vendor_operators():
    x, gamma = torch.randn(4, 8), torch.randn(8)
    close = torch.testing.assert_close
    close(torch_npu.npu_swiglu(x), nn.silu(x[:, :4]) * x[:, 4:])
    close(torch_npu.npu_rms_norm(x, gamma)[0], nn.rms_norm(x, [8], gamma, 1e-6))
    angle = torch.rand(4)
    turned = torch.complex(x[:, :4], x[:, 4:]) * torch.polar(torch.ones(4), angle)
    rotated = torch_npu.npu_rotary_mul(x, angle.cos().repeat(2), angle.sin().repeat(2))
    close(rotated, torch.cat([turned.real, turned.imag], 1))

    codes, scales = torch_npu.npu_dynamic_quant(x)
    assert codes.abs().amax(1).tolist() == [127] * 4
    close(codes * scales[:, None], x, atol=scales.max().item() / 2, rtol=0)
    assert torch.equal(torch_npu.npu_quantize(x, scales, None, torch.qint8, 0), codes)
    options = {"pertoken_scale": scales, "output_dtype": torch.float32}
    close(torch_npu.npu_quant_matmul(codes, codes.T, scales, **options), x @ x.T, atol=0.1, rtol=0)
