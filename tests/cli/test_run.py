import numpy as np
import pytest


@pytest.mark.parametrize(("trans_a", "trans_b"), [(0, 0), (1, 1)])
def test_matmul_agrees_with_numpy_on_any_threads_and_simd(ptosim, tmp_path, trans_a, trans_b):
    random = np.random.default_rng(0)
    a, b = (random.standard_normal(shape).astype(np.float16) for shape in [(300, 334), (334, 277)])
    np.save(tmp_path / "a.npy", a.T if trans_a else a)
    np.save(tmp_path / "b.npy", b.T if trans_b else b)
    command = f"run matmul m=300 n=277 k=334 trans_a={trans_a} trans_b={trans_b}"
    outcomes = set()
    for how in ["--threads 1", "--threads 3", "--simd portable"]:
        result = ptosim.json(f"{command} --in a=a.npy --in b=b.npy --out c=c.npy {how}")
        assert result["golden"] == "pass"
        outcomes.add((result["cycles"], (tmp_path / "c.npy").read_bytes()))
    assert len(outcomes) == 1
    want = a.astype(np.float64) @ b.astype(np.float64)
    np.testing.assert_allclose(np.load(tmp_path / "c.npy"), want, rtol=1e-3, atol=1e-3)


@pytest.mark.parametrize("kernel", ["matmul m=200 n=100 k=300", "gather_rows"])
def test_timing_only_gives_the_same_cycles(ptosim, kernel):
    full, timed = (ptosim.json(f"run {kernel} {how}") for how in ("", "--timing-only"))
    assert (full["golden"], timed["golden"]) == ("pass", "skipped")
    assert (full["cycles"], full["instructions"]) == (timed["cycles"], timed["instructions"])
    assert full["faults"] == full["warnings"] == []
    assert full["host_seconds"] > 0


def test_a_warm_l2_is_faster(ptosim):
    cold, warm = (ptosim.json(f"run stream --timing-only --l2 {l2}") for l2 in ("cold", "warm"))
    assert warm["cycles"] < cold["cycles"] / 2


def test_a_mismatch_names_the_index_the_values_and_the_store(ptosim, tmp_path):
    ptosim("run matmul m=32 n=32 k=32 --out c=c.npy")
    wrong = np.load(tmp_path / "c.npy")
    wrong[5, 7] = 1000
    np.save(tmp_path / "wrong.npy", wrong)
    result = ptosim.json("run matmul m=32 n=32 k=32 --expect c=wrong.npy", status=1)
    assert result["golden"] == "fail"
    assert all(part in result["faults"][0]["message"] for part in ["5, 7", "1000", "TSTORE"])


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("run matmal", "matmul"),
        ("run matmul depth=3", "tile_k"),
        ("run matmul m=0", "m must be"),
        ("run matmul dtype=fp17", "bf16"),
        ("run matmul --chip 910z", "910b4"),
        ("run matmul tile_m=256 tile_n=256", "L0C"),
        ("run matmul cores=25", "24"),
        ("run matmul m=4000000000 n=4000000000 k=4000000000", "must be"),
        ("run matmul m=1000000 n=1000000 k=16", "the host has"),
        ("run matmul m=1000000 n=1000000 k=16 --timing-only", "hbm.size_gib"),
        ("run matmul --in q=q.npy", "a, b, c"),
        ("run matmul --fast", "--timing-only"),
        ("walk", "run"),
    ],
)
def test_bad_input_names_the_choices_or_the_limit(ptosim, command, cause):
    assert cause in ptosim.refuses(command)


def test_every_command_has_help_with_an_example(ptosim):
    lines = ptosim("--help").stdout.splitlines()
    commands = [line.split()[0] for line in lines if line.startswith("  ")]
    assert {"run", "replay", "dump", "list", "chip", "validate"} <= set(commands)
    for command in commands:
        assert f"example: ptosim {command}" in ptosim(f"{command} --help").stdout
