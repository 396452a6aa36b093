"""A transformer's feed-forward block, on cube and vector cores.

python -m ptosim --report report.html examples/feed_forward.py
"""

import torch

import pypto

HIDDEN, INNER = 512, 1024
TOKENS_PER_STEP = 128
Tokens = pypto.Tensor([pypto.DYNAMIC, HIDDEN], pypto.DT_BF16)
Weights = pypto.Tensor([pypto.STATIC, pypto.STATIC], pypto.DT_BF16)


@pypto.frontend.jit
def feed_forward(x: Tokens, gate: Weights, up: Weights, down: Weights, y: Tokens) -> None:
    """y = x + (silu(n @ gate) * (n @ up)) @ down, where n is x normalised."""
    pypto.set_vec_tile_shapes(8, 1024)
    pypto.set_cube_tile_shapes([128, 128], [64, 256], [128, 128])
    for first in pypto.loop(0, x.shape[0], TOKENS_PER_STEP):
        tokens = x[first : first + TOKENS_PER_STEP]
        pypto.set_semantic_label("normalise")
        normalised = pypto.rms_norm(tokens)
        pypto.set_semantic_label("expand")
        gated = pypto.matmul(normalised, gate, pypto.DT_FP32)
        raised = pypto.matmul(normalised, up, pypto.DT_FP32)
        pypto.set_semantic_label("swiglu")
        inner = pypto.cast(gated * pypto.sigmoid(gated) * raised, pypto.DT_BF16)
        pypto.set_semantic_label("project")
        y[first:] = tokens + inner @ down


def main() -> None:
    torch.manual_seed(0)
    x = torch.randn(300, HIDDEN).bfloat16()
    gate, up = (torch.randn(2, HIDDEN, INNER) / HIDDEN**0.5).bfloat16()
    down = (torch.randn(INNER, HIDDEN) / INNER**0.5).bfloat16()
    y = torch.empty_like(x, device="npu")
    feed_forward(x.npu(), gate.npu(), up.npu(), down.npu(), y)

    normalised = torch.nn.functional.rms_norm(x.float(), [HIDDEN], eps=1e-6)
    inner = torch.nn.functional.silu(normalised @ gate.float()) * (normalised @ up.float())
    torch.testing.assert_close(y.cpu().float(), x + inner @ down.float(), atol=0.03, rtol=0.02)
    print(f"the feed-forward block on {len(x)} tokens matches torch")


if __name__ == "__main__":
    main()
