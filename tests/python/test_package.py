"""The ptosim package: library kernels, .pto files and traces on arrays, and chips."""

import json
import pickle
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
import torch

import ptosim

ROOT = Path(__file__).resolve().parents[2]
rng = np.random.default_rng(0)


def command_line(*words):
    return json.loads(subprocess.check_output([ROOT / "build" / "ptosim", *words, "--json"]))


def test_a_kernel_takes_its_sizes_from_arrays_and_times_as_the_command_does():
    a, b = (rng.integers(-4, 4, shape).astype(np.float16) for shape in ((70, 90), (50, 90)))
    result = ptosim.run("matmul", a=a, b=b, trans_b=True, out_dtype=np.float32, chip="910b3")
    assert np.array_equal(result["c"], a.astype(np.float32) @ b.T)
    words = "run matmul m=70 k=90 n=50 trans_b=1 out_dtype=fp32 --chip 910b3".split()
    expected = command_line(*words)
    assert result.cycles == expected["cycles"] and result.time_us == pytest.approx(
        expected["time_us"]
    )
    assert result.stats.keys() == expected.keys() and result.golden == "pass"
    assert ptosim.last_launch().cycles == result.cycles and "matmul" in str(result)


@pytest.mark.parametrize(
    ("kernel", "shapes", "reference"),
    [
        ("softmax", {"x": (9, 33)}, lambda x: x.softmax(-1)),
        ("add", {"x": (9, 33), "other": (9, 1)}, torch.add),
        ("batch_matmul", {"a": (3, 9, 33), "b": (3, 33, 5)}, torch.matmul),
        (
            "attention",
            {"q": (2, 2, 5, 32), "k": (2, 1, 70, 32), "v": (2, 1, 70, 32)},
            lambda q, k, v: (q @ k.mT / 32**0.5).softmax(-1) @ v,
        ),
    ],
)
def test_torch_tensors_give_torch_tensors(kernel, shapes, reference):
    inputs = {name: torch.randn(shape).bfloat16() for name, shape in shapes.items()}
    (output,) = ptosim.run(kernel, inputs).outputs.values()
    expected = reference(*(x.float() for x in inputs.values())).bfloat16()
    torch.testing.assert_close(output, expected, atol=0.02, rtol=0.02)


def test_arrays_may_have_any_layout_and_outlive_their_result():
    x = rng.standard_normal((6, 10)).astype(np.float32)
    frozen = x.copy()
    frozen.flags.writeable = False
    for given in x.astype(">f4"), np.asfortranarray(x), x.repeat(2, 1)[:, ::2], frozen:
        y = ptosim.run("neg", x=given)["y"]
        ptosim.run("abs", x=given)
        assert np.array_equal(y, -x)


def test_inputs_left_out_are_seeded():
    first, again, other = (ptosim.run("relu", shape=(4, 8), seed=seed) for seed in (1, 1, 2))
    assert np.array_equal(first["y"], first["x"].clip(0))
    assert np.array_equal(first["x"], again["x"]) and not np.array_equal(first["x"], other["x"])


def test_options_of_a_run():
    full = ptosim.run("exp", shape=[512, 512], timeline="t.json", report="r.html")
    timed = ptosim.run("exp", shape=[512, 512], timing_only=True)
    assert timed.cycles == full.cycles and timed.outputs == {}
    assert ptosim.run("exp", shape=[512, 512], l2="warm", golden=False).cycles < full.cycles
    assert json.loads(Path("t.json").read_text())["traceEvents"]
    assert "<html" in Path("r.html").read_text()


def test_a_trace_replays_on_its_own_data_or_on_other():
    x = rng.standard_normal((40, 64)).astype(np.float32)
    first = ptosim.run("abs", x=x, settings={"cube_cores": 2}, record="k.ptt")
    again = ptosim.replay("k.ptt")
    assert again.cycles == first.cycles and np.array_equal(again["y"], abs(x))
    assert np.array_equal(ptosim.replay("k.ptt", x=x + 1)["y"], abs(x + 1))
    assert ptosim.replay("k.ptt", settings={"hbm.bandwidth_gb_s": 10}).cycles > first.cycles


def test_a_pto_file_runs_on_arrays():
    source, x = ROOT / "examples" / "center_rows.pto", torch.randn(100, 256)
    y = torch.zeros(101, 256)
    result = ptosim.run(source, x=x, y=y, rows=100, gain=0.5, blocks=4)
    torch.testing.assert_close(result["y"][:100], 0.5 * (x - x.mean(1, keepdim=True)))
    assert not y.any() and not result["y"][100].any()
    expected = command_line("run", source, "rows=100", "gain=0.5", "--blocks", "4")
    assert result.cycles == expected["cycles"]
    assert ptosim.run(source, x=x.numpy().ravel(), rows=3, gain=1)["y"].shape == (3, 256)
    for wrong, message in ({"rows": 100}, "gain"), ({"rows": 101, "gain": 1}, "25856 elements"):
        with pytest.raises(ptosim.InputError, match=message):
            ptosim.run(source, x=x, **wrong)


def test_a_fault_is_an_exception_unless_it_is_asked_for():
    source = ROOT / "examples" / "center_rows.pto"
    without_flags = {"rows": 16, "gain": 1, "sync": "as-written"}
    with pytest.raises(ptosim.Fault, match=r"race: .*center_rows.pto:\d+") as caught:
        ptosim.run(source, **without_flags)
    faults = ptosim.run(source, **without_flags, check=False).faults
    assert faults == caught.value.result.faults and faults[0].kind == "race"


def test_wrong_input_is_an_input_error():
    x = np.ones((4, 8), np.float32)
    for call, message in [
        (lambda: ptosim.run("matmull"), "matmull"),
        (lambda: ptosim.run("exp", x=x, shapes=3), "shapes"),
        (lambda: ptosim.run("exp", x=x, shape=(5, 8)), "shape"),
        (lambda: ptosim.run("exp", x=x, dtype="fp16"), "fp16"),
        (lambda: ptosim.run("exp", x=x.astype(complex)), "complex"),
        (lambda: ptosim.run("exp", x=x, y=x), "not an input"),
        (lambda: ptosim.run("exp", {"x": [1.0]}), "array"),
        (lambda: ptosim.run("exp", x=[1.0, 2.0]), "x"),
        (lambda: ptosim.run("exp", x=x, blocks=2), ".pto"),
        (lambda: ptosim.run("exp", x=x, threads=-1), "threads"),
        (lambda: ptosim.run("exp", x=x, l2="hot"), "hot"),
        (lambda: ptosim.run("exp", x=x)["z"], "x, y"),
        (lambda: ptosim.run("missing.pto"), "missing.pto"),
        (lambda: ptosim.replay("a\0b"), "NUL"),
        (lambda: ptosim.replay(__file__), "test_package.py"),
        (lambda: ptosim.Chip("910z"), "910z"),
        (lambda: ptosim.Chip(settings={"l2.sise_mib": 1}), "l2.sise_mib"),
    ]:
        with pytest.raises(ptosim.InputError, match=message):
            call()


def test_a_chip_is_changed_saved_and_pickled():
    chip = ptosim.Chip("910b3", {"l2.size_mib": 48})
    chip["clock_mhz"] = 1500
    Path("mine.yaml").write_text(str(chip))
    for copy in ptosim.Chip(Path("mine.yaml")), pickle.loads(pickle.dumps(chip)):
        assert (copy["l2.size_mib"], copy["clock_mhz"], copy["cube_cores"]) == (48, 1500, 20)
    result = ptosim.run("exp", shape=64, chip=chip)
    chip["clock_mhz"] = 1
    assert result.chip["clock_mhz"] == 1500 and ptosim.chips()[0] == ptosim.Chip().name


def test_threads_may_run_at_once():
    def run(seed):
        return ptosim.run("softmax", shape=(64, 256), seed=seed % 2)["y"].tobytes()

    with ThreadPoolExecutor(4) as pool:
        assert len(set(pool.map(run, range(8)))) == 2


def test_the_package_neither_needs_torch_nor_shadows_pypto():
    program = """
import importlib.util, sys
sys.path = [path for path in sys.path if "standins" not in path]
import ptosim
assert ptosim.run("exp", shape=8, dtype="bf16")["y"].dtype == "uint16"
assert "torch" not in sys.modules and not importlib.util.find_spec("pypto")
"""
    subprocess.run([sys.executable, "-c", program], check=True)
