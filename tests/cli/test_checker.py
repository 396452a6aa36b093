import json
import subprocess

import pytest

RACE = """output y fp32 64
task vector
TEXPANDS UB@0:fp32:1x64 scalar=1
TSTORE UB@0:fp32:1x64 y[64]
"""
DOUBLING = """sync auto
input x fp32 2x4
tile a = UB@0:fp32:1x4
task vector
TLOAD a x[4]
TADD a a a
task vector
TLOAD a x+16[4]
TADD a a a
data x 1 2 3 4 5 6 7 8
"""


def write(ptosim, text):
    (ptosim.folder / "t.txt").write_text(text)


def peak_kib(ptosim):
    words = ["/usr/bin/time", "-f", "%M", ptosim.binary, "replay", "t.txt", "--timing-only"]
    return int(subprocess.run(words, cwd=ptosim.folder, capture_output=True, check=True).stderr)


@pytest.mark.parametrize("mode", ["", "--timing-only"])
def test_a_race_is_a_fault_with_both_lines(ptosim, mode):
    write(ptosim, RACE)
    (fault,) = ptosim.json(f"replay t.txt {mode}", status=1)["faults"]
    assert fault["kind"] == "race"
    assert "t.txt:3" in fault["message"] and "t.txt:4" in fault["message"]
    assert ptosim.json(f"replay t.txt {mode} --no-check")["faults"] == []


def test_undefined_data_is_only_a_warning(ptosim):
    write(ptosim, "output y fp32 64\ntask vector\nTSTORE UB@0:fp32:1x64 y[64]\n")
    assert [warning["kind"] for warning in ptosim.json("replay t.txt")["warnings"]] == ["undefined"]


def test_a_hang_still_writes_its_timeline(ptosim):
    write(ptosim, "task vector\nTEXPANDS UB@0:fp32:1x64\nWAIT_FLAG MTE2 V 3\n")
    (fault,) = ptosim.json("replay t.txt --timeline t.json", status=1)["faults"]
    assert fault["kind"] == "deadlock" and "(MTE2, V, 3)" in fault["message"]
    events = json.loads((ptosim.folder / "t.json").read_text())["traceEvents"]
    assert any(event.get("name") == "TEXPANDS" for event in events)


def test_print_tile_shows_sources_before_and_the_result_after(ptosim):
    write(ptosim, DOUBLING)
    shown = ptosim("replay t.txt --print-tile t.txt:9 --print-tile 6").stdout
    rows = [line.split("] ")[1] for line in shown.splitlines() if line.startswith("    [0]")]
    assert rows == ["5 6 7 8"] * 2 + ["10 12 14 16"] + ["1 2 3 4"] * 2 + ["2 4 6 8"]
    done = ptosim("replay t.txt --print-tile 6 --json")
    assert "2 4 6 8" in done.stderr and json.loads(done.stdout)["faults"] == []


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("--print-tile 3", "no instruction"),
        ("--print-tile 6,task=1", "no instruction"),
        ("--print-tile 6,skip=1", "ran only 1"),
        ("--print-tile six", "not a position"),
        ("--print-tile 6 --timing-only", "computes no values"),
    ],
)
def test_print_tile_says_why_it_shows_nothing(ptosim, options, cause):
    write(ptosim, DOUBLING)
    assert cause in ptosim.refuses(f"replay t.txt {options}")


@pytest.mark.unsanitized
def test_memory_does_not_follow_the_number_of_tasks(ptosim):
    def peak_with(tasks):
        text = "sync auto\ninout y fp32 100000x8\ntile a = UB@0:fp32:1x8\n"
        work = "task vector\nTLOAD a y+{0}\nTSTORE a y+{0}\n"
        write(ptosim, text + "".join(work.format(32 * task) for task in range(tasks)))
        return peak_kib(ptosim)

    assert peak_with(100_000) - peak_with(30_000) < 6 * 1024


@pytest.mark.parametrize("asks", ["", "TEXPANDS i scalar=1\nMGATHER a i y[4,8]\n"])
def test_findings_do_not_depend_on_threads(ptosim, asks):
    """With threads, timing starts beside the values, and starts over if it needs them."""
    write(
        ptosim,
        "sync auto\ninout y fp32 4x8\ntile a = UB@0:fp32:1x8\ntile i = UB@32:int32:1x1\n"
        "tile all = UB@64:int32:1x8\ntask vector\nTSTORE a y[8]\n"
        f"task vector\nTEXPANDS all\nTSCATTER UB@96:fp32:1x8 a all\nTLOAD a y[8]\n{asks}",
    )
    one, many = (ptosim.json(f"replay t.txt --threads {count}", status=1) for count in (1, 3))
    assert [warning["kind"] for warning in one["warnings"]] == ["undefined", "duplicate"]
    for key in ("cycles", "instructions", "faults", "warnings"):
        assert one[key] == many[key]


@pytest.mark.unsanitized
def test_a_huge_tensor_that_is_barely_touched_takes_little_memory(ptosim):
    write(
        ptosim,
        f"sync auto\noutput y fp32 {2**33}\ntile a = UB@0:fp32:1x8\ntask vector\nTEXPANDS a\n"
        f"TSTORE a y[8]\nTSTORE a y+{2**35 - 32}[8]\n",
    )
    assert peak_kib(ptosim) < 64 * 1024
