"""Random kernels give under jit what the same source gives as plain Python on torch tensors."""

import os
import random
import runpy
import types
from pathlib import Path

import pytest
import torch

import pypto

TENSORS, SCALARS = ["a", "b", "c", "held[0]", "held[1]"], ["m", "n", "k"]
PROLOGUE = """def kernel(x, numbers, y, counts):
    a, b, c, m, n, k = x[0], x[1], x[2], 0, 1, numbers[0]
    held, has_late = [x[3], a], 0
"""


class Writer:
    """Writes statements on tensors of 8 integers, and on scalars that are never negative."""

    def __init__(self, seed):
        self.rng = random.Random(seed)
        self.is_late_assigned = False  # `late` has no value until some statement runs

    def scalar(self, indices):
        first, second = self.rng.choices([*SCALARS, *indices, "2", "0"], k=2)
        forms = ["{0}", "{0}", "({0} + {1}) % 7", "min({0}, {1})", "numbers[{0} % 4]"]
        return self.rng.choice(forms).format(first, second)

    def tensor(self, indices):
        first, second = self.rng.choices(TENSORS, k=2)
        forms = ["{0}", "{0} + {1}", "{0} - {1} * 3", "x[{2} % 4]", "y[{2} % 8] + {0}"]
        return self.rng.choice(forms).format(first, second, self.scalar(indices))

    def statement(self, indices, depth):
        rng = self.rng
        index, (one, other) = f"i{depth}", rng.sample(TENSORS, 2)
        kind = rng.choice(["simple", "simple", "loop", "if"] if depth < 3 else ["simple"])
        if kind == "loop":
            counter = rng.choice(
                ["pypto.loop(3)", "range(2)", f"pypto.loop({self.scalar(indices)} % 3)"]
            )
            return [f"for {index} in {counter}:", *self.block([*indices, index], depth + 1)]
        if kind == "if":
            lines = []
            for word in rng.choice([["if"], ["if", "else"], ["if", "elif", "else"]]):
                test = f" {self.scalar(indices)} {rng.choice(['<', '==', '>='])} "
                test += self.scalar(indices)
                lines += [f"{word}{test * (word != 'else')}:", *self.block(indices, depth + 1)]
            return lines
        simple = [
            f"{one} = {self.tensor(indices)}",
            f"{one}, {other} = {other}, {self.tensor(indices)}",
            f"{rng.choice(SCALARS)} = {self.scalar(indices)}",
            f"{rng.choice(SCALARS)} += 1",
            f"y[{self.scalar(indices)} % 8] = {self.tensor(indices)}",
            f"late, has_late = {self.tensor(indices)}, 1",
            f"if has_late: {one} = {other} + late",
        ]
        choice = rng.choice(simple if self.is_late_assigned else simple[:-1])
        self.is_late_assigned |= choice.startswith("late")
        return [choice]

    def block(self, indices, depth):
        statements = (self.statement(indices, depth) for _ in range(self.rng.randint(1, 3)))
        return [f"    {line}" for lines in statements for line in lines]

    def kernel(self):
        kept = [
            f"    y[{i}] += {name}" for i, name in enumerate(TENSORS) if self.rng.random() < 0.6
        ]
        kept += [
            f"    counts[{i}] = {name}" for i, name in enumerate(SCALARS) if self.rng.random() < 0.6
        ]
        return PROLOGUE + "\n".join(self.block([], 0) + self.block([], 0) + kept) + "\n"


@pytest.mark.parametrize("seed", range(int(os.environ.get("PTOSIM_RANDOM_KERNELS", 40))))
def test_a_random_kernel(jit, seed):
    source = Writer(seed).kernel()
    Path("kernel.py").write_text(source)
    path = str(Path("kernel.py").absolute())
    torch.manual_seed(seed)
    x, numbers = torch.randint(-9, 9, (4, 8)).int(), torch.randint(0, 5, (4,)).int()
    got, expected = ([torch.zeros(8, 8).int(), torch.zeros(3).int()] for _ in range(2))
    plain = runpy.run_path(path, {"pypto": types.SimpleNamespace(loop=range)})["kernel"]
    plain(x, numbers.tolist(), *expected)
    jit(runpy.run_path(path, {"pypto": pypto})["kernel"], x, numbers, *got)
    assert all(map(torch.equal, got, expected)), source
