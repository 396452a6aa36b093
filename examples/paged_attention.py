"""One decoding step of attention over a paged cache: python -m ptosim examples/paged_attention.py

The kernel reads each sequence's length and pages from tensors, so its time follows the data.
"""

import torch

import ptosim
import pypto

HEADS, HEAD_DIM, PAGE_TOKENS = 32, 128, 128  # all heads share one cache
Queries = pypto.Tensor([pypto.DYNAMIC, HEADS, HEAD_DIM], pypto.DT_FP16)
Cache = pypto.Tensor([pypto.DYNAMIC, PAGE_TOKENS, HEAD_DIM], pypto.DT_FP16)
PageTable = pypto.Tensor([pypto.DYNAMIC, pypto.DYNAMIC], pypto.DT_INT32)
Lengths = pypto.Tensor([pypto.DYNAMIC], pypto.DT_INT32)


@pypto.frontend.jit
def paged_attention(
    q: Queries, keys: Cache, values: Cache, pages: PageTable, lengths: Lengths, out: Queries
) -> None:
    pypto.set_vec_tile_shapes(HEADS, 128)
    pypto.set_cube_tile_shapes([HEADS, HEADS], [128, 128], [128, 128])
    keys, values = (pypto.reshape(cache, [-1, HEAD_DIM], inplace=True) for cache in (keys, values))
    for sequence in pypto.loop(q.shape[0]):
        length = lengths[sequence]
        highest = pypto.full([HEADS, 1], -1e30, pypto.DT_FP32)
        total = pypto.zeros(HEADS, 1)
        weighted = pypto.zeros(HEADS, HEAD_DIM)
        for page in pypto.loop(pypto.ceildiv(length, PAGE_TOKENS)):
            window = [PAGE_TOKENS, HEAD_DIM], [pages[sequence, page] * PAGE_TOKENS, 0]
            filled = [min(length - page * PAGE_TOKENS, PAGE_TOKENS), HEAD_DIM]
            k, v = (pypto.view(cache, *window, valid_shape=filled) for cache in (keys, values))
            scores = pypto.matmul(q[sequence], k, pypto.DT_FP32, b_trans=True) * HEAD_DIM**-0.5

            # Softmax, a page at a time: what was summed so far is rescaled to the new maximum.
            new_highest = pypto.maximum(highest, pypto.amax(scores, -1, keepdim=True))
            weights, rescale = pypto.exp(scores - new_highest), pypto.exp(highest - new_highest)
            mixed = pypto.matmul(pypto.cast(weights, pypto.DT_FP16), v, pypto.DT_FP32)
            total = total * rescale + pypto.sum(weights, -1, keepdim=True)
            weighted = weighted * rescale + mixed
            highest = new_highest
        out[sequence] = pypto.cast(weighted / total, pypto.DT_FP16)


def main() -> None:
    torch.manual_seed(0)
    q = torch.randn(4, HEADS, HEAD_DIM).half()
    keys, values = torch.randn(2, 32, PAGE_TOKENS, HEAD_DIM).half()
    pages = torch.randperm(32, dtype=torch.int32).reshape(4, 8)
    for lengths in [1, 100, 128, 60], [1000, 129, 513, 700]:
        out = torch.empty_like(q)
        paged_attention(q, keys, values, pages, torch.tensor(lengths, dtype=torch.int32), out)
        for i, length in enumerate(lengths):
            k, v = (cache[pages[i]].flatten(0, 1)[:length].float() for cache in (keys, values))
            expected = (q[i].float() @ k.T * HEAD_DIM**-0.5).softmax(-1) @ v
            torch.testing.assert_close(out[i].float(), expected, atol=2e-3, rtol=2e-3)
        launch = ptosim.last_launch()
        assert launch
        print(f"lengths {lengths} match torch, in {launch.time_us:.1f} us")


if __name__ == "__main__":
    main()
