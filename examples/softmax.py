"""Softmax over the rows of a matrix of any height: python -m ptosim examples/softmax.py"""

import torch

import pypto

COLUMNS = 1024
ROWS_PER_STEP = 64
Matrix = pypto.Tensor([pypto.DYNAMIC, COLUMNS], pypto.DT_FP32)


@pypto.frontend.jit
def softmax(x: Matrix, y: Matrix) -> None:
    pypto.set_vec_tile_shapes(4, COLUMNS)
    for row in pypto.loop(0, x.shape[0], ROWS_PER_STEP):
        rows = x[row : row + ROWS_PER_STEP]  # the last may overhang; only its valid part counts
        exponentials = pypto.exp(rows - pypto.amax(rows, -1, keepdim=True))
        y[row:] = exponentials / pypto.sum(exponentials, -1, keepdim=True)


def main() -> None:
    torch.manual_seed(0)
    for rows in 1000, 77:  # one recording serves both
        x = torch.randn(rows, COLUMNS, device="npu")
        y = torch.empty_like(x)
        softmax(x, y)
        torch.testing.assert_close(y.cpu(), x.cpu().softmax(-1))
        print(f"softmax of {rows}x{COLUMNS} matches torch")


if __name__ == "__main__":
    main()
