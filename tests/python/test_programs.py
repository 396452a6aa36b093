"""Whole programs: the examples, and real PyPTO programs if they are kept beside the checkout."""

import runpy
from pathlib import Path

import pytest

import ptosim

ROOT = Path(__file__).resolve().parents[2]
REAL = ROOT.parent / "shared" / "pypto-programs"
needs_real_programs = pytest.mark.skipif(not REAL.is_dir(), reason=f"there is no {REAL}")


@pytest.mark.filterwarnings("error::ptosim.SimulationWarning")
@pytest.mark.parametrize("name", ["softmax", "feed_forward", "paged_attention"])
def test_an_example_matches_torch(name, capsys):
    with ptosim.Session() as session:
        runpy.run_path(str(ROOT / "examples" / f"{name}.py"), run_name="__main__")
    assert "torch" in capsys.readouterr().out
    assert list(session.kernels) == [name]


@needs_real_programs
def test_real_tests_pass_unchanged(launcher):
    before = sorted(REAL.rglob("*"))
    words = "-m", "pytest", "-q", "-p", "no:cacheprovider", REAL
    done = launcher(*words, PYTHONDONTWRITEBYTECODE="1")
    assert "22 passed" in done.stdout and "22 launches" in done.stderr
    assert sorted(REAL.rglob("*")) == before


@needs_real_programs
def test_a_real_tutorial_prints_the_same_values_in_both_run_modes(monkeypatch, capsys):
    printed = []
    for mode in "npu", "sim":
        monkeypatch.setattr("sys.argv", ["creation_ops.py", "--run_mode", mode])
        runpy.run_path(str(REAL / "creation_ops.py"), run_name="__main__")
        printed.append([line for line in capsys.readouterr().out.split("\n") if "tensor(" in line])
    assert printed[0] == printed[1] != []
