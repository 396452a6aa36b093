"""Sessions, and the launcher that opens one."""

import json
import multiprocessing
import os
import re
import signal
import subprocess
import threading
from pathlib import Path

import numpy as np
import pytest
import torch

import ptosim
import pypto

ROOT = Path(__file__).resolve().parents[2]


@pypto.jit
def sum_rows(x: pypto.Tensor(), count: pypto.Tensor(), total: pypto.Tensor()):
    for i in pypto.loop(count[0]):
        total[:] = total + x[i * 64 : i * 64 + 64]


def arguments(count):
    return torch.randn(512, 512), torch.tensor([count], dtype=torch.int32), torch.zeros(64, 512)


def test_l2_lasts_from_launch_to_launch_of_a_session():
    def cycles(*given):
        sum_rows(*given)
        return ptosim.last_launch().cycles

    same = arguments(8)
    with ptosim.Session() as session:
        cold, warm, fresh_tensors = cycles(*same), cycles(*same), cycles(*arguments(8))
    with ptosim.Session():
        assert cycles(*same) == cold
    assert warm < min(cold, fresh_tensors)
    totals = session.kernels["sum_rows"]
    assert (totals.calls, totals.cycles) == (3, cold + warm + fresh_tensors)


def test_each_launch_replays_in_the_command_line_with_the_same_cycles_and_bytes():
    x, count, total = arguments(0)
    launches = []
    with ptosim.Session("910b4", {"hbm.bandwidth_gb_s": 300}, record="run.ptt"):
        for count[0] in 3, 8, 8:
            sum_rows(x, count, total)
            launches.append((ptosim.last_launch().cycles, total.numpy().tobytes()))
    for name, expected in zip(["run.ptt", "run.2.ptt", "run.3.ptt"], launches, strict=True):
        words = [ROOT / "build" / "ptosim", "replay", name, "--out", "total=t.npy", "--json"]
        cycles = json.loads(subprocess.check_output(words))["cycles"]
        assert (cycles, np.load("t.npy").tobytes()) == expected


def test_a_forked_child_leaves_the_parents_files_alone():
    x, count, total = torch.ones(64, 8), torch.ones(1).int(), torch.zeros(64, 8)
    with ptosim.Session(timeline="t.json", record="traces"):
        child = multiprocessing.get_context("fork").Process(target=sum_rows, args=(x, count, total))
        child.start()
        child.join()
    assert child.exitcode == 0 and not os.listdir("traces")
    assert "sum_rows" not in str(json.loads(Path("t.json").read_text()))


def test_an_event_measures_simulated_time():
    start, end = torch.npu.Event(enable_timing=True), torch.npu.Event(enable_timing=True)
    start.record()
    sum_rows(*arguments(2))
    end.record()
    assert start.elapsed_time(end) * 1000 == pytest.approx(ptosim.last_launch().time_us)


KERNELS = """
import os, sys, torch, pypto

@pypto.jit
def first(x: pypto.Tensor()):
    x[:] = x + 1

@pypto.jit
def second(x: pypto.Tensor(), steps):
    for i in pypto.loop(steps):
        x[:] = x.exp() * 0.1
"""


def test_the_launcher_passes_its_options_on_and_spans_all_launches(launcher):
    Path("program.py").write_text(
        KERNELS
        + """
os.mkdir("elsewhere"), os.chdir("elsewhere")
x = torch.ones(4096, device=f"npu:{os.environ['TILE_FWK_DEVICE_ID']}")
first(x), second(x, 2), first(x)
print(sys.argv[1:], __name__, flush=True)
os.system(sys.executable + " -c 'import ptosim; print(ptosim.current_session().chip.name)'")
sys.exit(7)
"""
    )
    options = "--chip 910b3 --set clock_mhz=1000 --record traces --timeline t.json --report r.html"
    done = launcher(*options.split(), "program.py", "--chip", "its own", status=7)
    assert done.stdout == "['--chip', 'its own'] __main__\n910b3\n"
    assert "3 launches on 910b3" in done.stderr
    rows = re.findall(r"(?m)^(first|second) +(\d+) +(\d+) +[\d.]+  vector \w+ \d+%$", done.stderr)
    assert [row[:2] for row in rows] == [("first", "2"), ("second", "1")]
    replays = [ptosim.replay(path) for path in sorted(Path("traces").iterdir())]
    assert sum(replay.cycles for replay in replays) == sum(int(row[2]) for row in rows)
    assert replays[0].chip["clock_mhz"] == 1000
    events = json.loads(Path("t.json").read_text())["traceEvents"]
    assert [e["name"] for e in events if e.get("name") in ("first", "second")] == [
        "first",
        "second",
        "first",
    ]
    assert "second" in Path("r.html").read_text()


@pytest.mark.parametrize("phase", ["binding", "simulating"])
def test_ctrl_c_stops_a_long_launch(phase):
    steps = 200_000_000

    @pypto.jit
    def spin(x: pypto.Tensor(), count: pypto.Tensor()):
        for _ in pypto.loop(steps if phase == "binding" else count[0]):
            x[:] = x.exp() * 0.1

    timer = threading.Timer(0.3, os.kill, [os.getpid(), signal.SIGINT])
    handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with ptosim.Session() as session, pytest.raises(KeyboardInterrupt):
            timer.start()
            spin(torch.ones(65536), torch.tensor([steps], dtype=torch.int32))
    finally:
        timer.join()
        signal.signal(signal.SIGINT, handler)
    assert session.launches == 0


def test_ctrl_c_ends_the_launcher_with_its_files_written(launcher):
    Path("program.py").write_text("raise KeyboardInterrupt")
    assert "KeyboardInterrupt" in launcher("--timeline", "t.json", "program.py", status=130).stderr
    assert "traceEvents" in json.loads(Path("t.json").read_text())


def test_a_scripts_exception_is_shown_as_python_shows_it(launcher):
    Path("program.py").write_text("import sibling\n")
    Path("sibling.py").write_text("1 / 0\n")
    lines = launcher("program.py", status=1).stderr.splitlines()
    assert "program.py" in lines[1] and lines[-1].startswith("ZeroDivisionError")
    assert "sibling.py" in launcher("-m", "sibling", status=1).stderr.splitlines()[1]


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("", "name a script"),
        ("run matmul", "no script run; .*`ptosim run`"),
        ("--chip 910z empty.py", "910z"),
        ("--set clock_mhz empty.py", "PATH=VALUE"),
        ("--timeline no/such.json empty.py", "no/such.json"),
        ("--record no/such.ptt empty.py", "no/such.ptt"),
    ],
)
def test_a_wrong_command_exits_with_2(launcher, words, message):
    Path("empty.py").write_text("print('ran')")
    done = launcher(*words.split(), status=2)
    assert re.search(message, done.stderr) and not done.stdout
