"""Runs the .pto samples in ../shared/pto-samples, if there is such a folder beside the checkout.

Each begins with comments that give its arguments, its blocks, and its result as a NumPy formula.
"""

import re
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose
from pto_writer import DTYPES, command, noise, run_text

SAMPLES = sorted((Path(__file__).resolve().parents[3] / "shared" / "pto-samples").glob("*.pto"))


def stated(text, key):
    return re.search(rf"// {key}: (.*)", text)[1]


@pytest.mark.parametrize("path", SAMPLES, ids=lambda path: path.stem)
def test_a_sample_gives_its_stated_result(ptosim, path):
    text, tensors = path.read_text(), {}
    arguments = stated(text, "Arguments")
    pattern = r"(\w+) (\w+)\[(.*?)\] \w+(?: \(values 0 to (\d+))?"
    for seed, (name, dtype, sizes, top) in enumerate(re.findall(pattern, arguments)):
        values = noise(*map(int, sizes.split(",")), seed=seed)
        tensors[name] = (np.abs(values) / 2 * int(top) if top else values).astype(DTYPES[dtype])
    scalars = dict(re.findall(r"(\w+) \w+ = (\d+)", arguments))
    got = run_text(ptosim, text, tensors, scalars, f"--blocks {stated(text, 'Blocks')}")
    name, formula = stated(text, "Result").split(" = ", 1)
    assert_allclose(got[name], eval(formula, {"np": np}, tensors), rtol=1e-5, atol=1e-4)


@pytest.mark.parametrize("path", [path for path in SAMPLES if "set_flag" in path.read_text()])
def test_every_flag_of_a_sample_is_missed_when_it_is_deleted(ptosim, path):
    lines = path.read_text().split("\n")

    def findings(*deleted):
        text = "\n".join("" if i in deleted else line for i, line in enumerate(lines))
        faults = ptosim.json(*command(ptosim, text), status=1)["faults"]
        return [{int(n) - 1 for n in re.findall(r"k\.pto:(\d+)", f["message"])} for f in faults]

    for i in (i for i, line in enumerate(lines) if "_flag[" in line):
        assert findings(i)
        if lines[i + 1] == lines[i].replace("set_flag", "wait_flag") != lines[i]:
            writer = max(j for j in range(i) if " outs(" in lines[j])
            reader = min(j for j in range(i, len(lines)) if " outs(" in lines[j])
            assert any({writer, reader} <= named for named in findings(i, i + 1))
