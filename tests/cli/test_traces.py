"""--record, replay and dump."""

import resource
import subprocess
from pathlib import Path

import numpy as np
import pytest

STORED = Path(__file__).resolve().parents[1] / "traces" / "data"
SAMPLE = (STORED / "version1.txt").read_text()
HOST_FIELDS = ("host_seconds", "threads")


def simulated(report):
    """What does not depend on the host, or on where the instructions were read from."""
    return {key: value for key, value in report.items() if key not in (*HOST_FIELDS, "bottleneck")}


def dump(ptosim, trace):
    (ptosim.folder / "dump.txt").write_text(ptosim("dump", trace).stdout)
    return "dump.txt"


def test_a_recording_and_its_dump_give_the_same_cycles_and_bytes(ptosim, tmp_path):
    rng = np.random.default_rng(0)
    a, b = (rng.uniform(-1, 1, shape).astype(np.float16) for shape in ((300, 234), (234, 177)))
    np.save(tmp_path / "a.npy", a)
    np.save(tmp_path / "b.npy", b)
    first = ptosim.json(
        "run matmul m=300 n=177 k=234 --in a=a.npy --in b=b.npy --out c=c.npy --record t.ptt"
    )
    c = np.load(tmp_path / "c.npy")
    np.testing.assert_allclose(c, a.astype(np.float64) @ b, rtol=2e-3, atol=2e-3)
    (tmp_path / "a.npy").unlink()
    for trace in ("t.ptt", dump(ptosim, "t.ptt")):
        for threads in (1, 3):
            again = ptosim.json(f"replay {trace} --threads {threads} --out c=again.npy")
            assert simulated(again) == simulated(first)
            assert np.load(tmp_path / "again.npy").tobytes() == c.tobytes()
    other = ptosim.json("replay t.ptt --chip 910b4 --out c=other.npy")
    assert other["time_us"] > first["time_us"] and other["golden"] == "pass"
    assert np.load(tmp_path / "other.npy").tobytes() == c.tobytes()


@pytest.mark.parametrize(
    "command",
    [
        "matmul m=70 n=50 k=90 dtype=int8 trans_b=1 --seed 5 --l2 warm",
        "matmul m=64 n=64 k=64 dtype=bf16 --chip 910b3 --set hbm.latency_ns=77.7",
        "gather_rows shape=100x48 count=77 --seed 3",
        "stream shape=64x512 to=l1 tile=16x256",
        "attention heads=2 q_len=70 head_dim=32 causal=1",
    ],
)
def test_a_replay_starts_as_the_run_did(ptosim, command):
    first = simulated(ptosim.json(f"run {command} --record t.ptt"))
    assert simulated(ptosim.json("replay t.ptt --record again.txt")) == first
    assert simulated(ptosim.json("replay again.txt")) == first
    assert simulated(ptosim.json("replay", dump(ptosim, "t.ptt"))) == first
    assert ptosim.json("replay t.ptt --timing-only")["cycles"] == first["cycles"]


def test_a_chip_file_travels_with_the_trace(ptosim, tmp_path):
    (tmp_path / "chip.yaml").write_text("extends: 910b4\nname: my chip\ncube_cores: 3\n")
    first = ptosim.json("run matmul m=200 n=64 k=64 --chip chip.yaml --record t.ptt")
    (tmp_path / "chip.yaml").unlink()
    assert simulated(ptosim.json("replay t.ptt")) == simulated(first)


def test_options_override_the_recorded_start(ptosim):
    run = "run matmul m=128 n=128 k=128 --timing-only"
    ptosim(f"{run} --l2 warm --record t.ptt")
    assert ptosim.json("replay t.ptt --l2 cold")["cycles"] == ptosim.json(run)["cycles"]
    slow = "--l2 warm --set l2.bandwidth_gb_s=10"
    assert ptosim.json(f"replay t.ptt {slow}")["cycles"] == ptosim.json(f"{run} {slow}")["cycles"]


def test_other_inputs_replace_the_recorded_ones_and_their_golden_result(ptosim, tmp_path):
    ptosim("run matmul m=16 n=16 k=16 dtype=fp32 --record t.ptt --out b=b.npy")
    np.save(tmp_path / "a.npy", 2 * np.eye(16, dtype=np.float32))
    assert ptosim.json("replay t.ptt --in a=a.npy --out c=c.npy")["golden"] == "skipped"
    np.testing.assert_array_equal(np.load(tmp_path / "c.npy"), 2 * np.load(tmp_path / "b.npy"))
    ptosim("replay t.ptt --in a=a.npy --expect c=c.npy --record new.ptt")
    assert ptosim.json("replay new.ptt")["golden"] == "pass"
    ptosim("replay t.ptt --in a=a.npy --expect c=b.npy", status=1)


@pytest.mark.parametrize("mode", ["", "--timing-only"])
def test_data_that_gives_other_answers_is_refused(ptosim, tmp_path, mode):
    trace = STORED / "version1.ptt"
    for index, cause in (([2, 1], "recorded"), ([3, 0], "depends on tensor index")):
        np.save(tmp_path / "index.npy", np.array(index + 6 * [0], np.int32))
        assert cause in ptosim.refuses(f"replay {trace} --in index=index.npy {mode}")
    np.save(tmp_path / "index.npy", np.array([3, 1] + 6 * [2], np.int32))
    ptosim(f"replay {trace} --in index=index.npy {mode}")


def test_a_wrong_result_fails_the_replay(ptosim, tmp_path):
    (tmp_path / "t.txt").write_text(SAMPLE.replace("scalar=2", "scalar=3"))
    report = ptosim.json("replay t.txt", status=1)
    assert report["golden"] == "fail" and "TSTORE" in report["faults"][0]["message"]


def test_dump_fills_in_what_an_instruction_reads(ptosim, tmp_path):
    (tmp_path / "t.txt").write_text(SAMPLE.replace(" list=3,1", ""))
    assert "list=3,1" in ptosim("dump t.txt").stdout


def test_a_tensor_keeps_its_address(ptosim, tmp_path):
    text = (
        "l2 clean 4096 512\ninput x fp32 8 {}\ninput y fp32 8\ntask vector\nTLOAD UB@0:fp32:1x8 x"
    )
    cycles = []
    for key in ("", "address=4096"):
        (tmp_path / "t.txt").write_text(text.format(key))
        cycles.append(ptosim.json("replay t.txt --record t.ptt")["cycles"])
        assert ptosim.json("replay", dump(ptosim, "t.ptt"))["cycles"] == cycles[-1]
    assert cycles[1] < cycles[0]
    (tmp_path / "t.txt").write_text(
        text.format("address=0x10000000000").replace("y fp32 8", "y fp32 8 address=0")
    )
    assert "hbm.size_gib" in ptosim.refuses("replay t.txt")


def test_a_trace_can_come_from_a_pipe(ptosim):
    command = [ptosim.binary, "replay", "/dev/stdin"]
    for name in ("version1.ptt", "version1.txt"):
        output = subprocess.check_output(command, input=(STORED / name).read_bytes())
        assert b"pass" in output


@pytest.mark.parametrize(
    "change",
    [
        lambda text: "\ufeff" + text.replace("\n", "\r\n"),
        lambda text: text.replace("\n", " \t\n\n").replace(" ", "\u00a0").rstrip(),
        lambda text: text.lower(),
        lambda text: text.upper().replace("PICKED ROWS", "picked rows"),
    ],
)
def test_text_reads_the_same_however_it_was_saved(ptosim, tmp_path, change):
    (tmp_path / "t.txt").write_bytes(change(SAMPLE).encode())
    got, wanted = ptosim.json("replay t.txt"), ptosim.json("replay", STORED / "version1.txt")
    assert (got["cycles"], got["golden"]) == (wanted["cycles"], "pass")


@pytest.mark.parametrize(
    ("old", "new", "place", "cause"),
    [
        ("trace 1", "trace 2", "2:7", "version 2"),
        ("chip 910b2", "chip other.yaml", "4", "910b4"),
        ("l2.size_mib=1", "l2.size=1", "5", "l2.size"),
        ("table fp32", "table fp31", "9:13", "fp31"),
        ("TMULS", "TMULZ", "27:3", "TMULZ"),
        ("scalar=2", "scaler=2", "27:19", "scaler"),
        ("rows picked", "rows pricked", "30:15", "pricked"),
        ("after=0", "after=1", "32:18", "earlier task"),
        ("3 1 0 0 0 0 0 0", "3 1 0 0 0 0 0 0 0", "47:28", "8 elements"),
    ],
)
def test_a_mistake_is_named_with_its_place(ptosim, tmp_path, old, new, place, cause):
    (tmp_path / "t.txt").write_text(SAMPLE.replace(old, new))
    message = ptosim.refuses("replay t.txt")
    assert f"t.txt:{place}:" in message and cause in message


def test_a_truncated_or_newer_binary_trace_is_named(ptosim, tmp_path):
    whole = (STORED / "version1.ptt").read_bytes()
    for content, cause in ((whole[:-9], "truncated"), (whole[:8] + b"\2" + whole[9:], "version 2")):
        (tmp_path / "t.ptt").write_bytes(content)
        for command in ("replay", "dump"):
            assert cause in ptosim.refuses(command, "t.ptt")


def cap_resources():
    resource.setrlimit(resource.RLIMIT_AS, (1 << 30, 1 << 30))
    resource.setrlimit(resource.RLIMIT_CPU, (1, 1))


@pytest.mark.unsanitized
@pytest.mark.parametrize("command", ["replay", "dump"])
@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("input x fp32 4294967296x4294967296\ntask vector", "larger than the limit"),
        ("input x fp32 1000000x1000000\ntask vector\ndata x all 1", "memory|host has|hbm.size"),
        ("output x fp32 1000000x1000000\ntask vector\nexpect x all 1", "memory|host has|hbm.size"),
        ("input x fp32 1000000x1000000\ntask vector\ndata x 1 2", "ends after 2"),
        ("task vector gang=4000000000", "gang"),
    ],
)
def test_a_small_file_that_claims_a_huge_size_is_refused(ptosim, tmp_path, command, text, cause):
    (tmp_path / "t.txt").write_text(text)
    message = ptosim(command, "t.txt", status=2, preexec_fn=cap_resources).stderr
    assert any(part in message for part in cause.split("|"))


@pytest.mark.unsanitized
def test_a_huge_claim_on_l2_costs_no_more_than_filling_it(ptosim, tmp_path):
    (tmp_path / "t.txt").write_text(1000 * "l2 dirty 0 60000000000\n" + "task vector")
    ptosim("replay t.txt", preexec_fn=cap_resources)
    (tmp_path / "t.txt").write_text("l2 clean 1000000000000000000 512\ntask vector")
    assert "hbm.size_gib" in ptosim("replay t.txt", status=2, preexec_fn=cap_resources).stderr


def test_a_trace_takes_under_four_bytes_per_instruction(ptosim, tmp_path):
    report = ptosim.json("run matmul m=2048 n=2048 k=1024 --timing-only --record t.ptt")
    assert (tmp_path / "t.ptt").stat().st_size < 4 * report["instructions"]
