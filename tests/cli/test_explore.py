import csv
import itertools
import resource
import subprocess
import time
from pathlib import Path

import pytest

EXAMPLE = Path(__file__).resolve().parents[2] / "examples" / "center_rows.pto"
SMALL = "matmul m=128 n=128 k=128"


def table(path):
    with open(path, newline="") as file:
        return list(csv.DictReader(file))


def test_each_row_is_the_run_of_its_point(ptosim, tmp_path):
    axes = "m=96,200 n=128 k=64 --chip 910b1,910b4 --set cube_cores=1..2 --l2 cold,warm"
    ptosim(f"sweep matmul {axes} --csv rows.csv")
    rows = table(tmp_path / "rows.csv")
    points = [(row["m"], row["l2"], row["chip"], row["cube_cores"]) for row in rows]
    assert points == list(
        itertools.product(["96", "200"], ["cold", "warm"], ["910b1", "910b4"], "12")
    )
    for row, (m, l2, chip, cores) in zip(rows, points, strict=True):
        options = f"--l2 {l2} --chip {chip} --set cube_cores={cores} --timing-only"
        run = ptosim.json(f"run matmul m={m} n=128 k=64 {options}")
        assert int(row["cycles"]) == run["cycles"]
        assert float(row["time_us"]) == pytest.approx(run["time_us"], abs=1e-6)
        assert row["bottleneck"] == run["bottleneck"]["kind"]
        assert row["limit"] == run["bottleneck"]["limit"]
        assert int(row["hbm_bytes"]) == sum(run["traffic"]["HBM"].values())


def test_threads_change_nothing(ptosim):
    for command in f"sweep {SMALL} --set clock_mhz=1000..1900+100", "tune gelu shape=100x1000":
        assert ptosim.json(f"{command} --threads 1") == ptosim.json(f"{command} --threads 3")


@pytest.mark.parametrize(
    ("typed", "values"),
    [
        ("1..3", [1, 2, 3]),
        ("0.1..0.5+0.1", [0.1, 0.2, 0.3, 0.4, 0.5]),
        ("7,2..20x3,1", [7, 2, 6, 18, 1]),
        ("1..1000x10", [1, 10, 100, 1000]),
        ("5,", [5]),
    ],
)
def test_ranges(ptosim, typed, values):
    rows = ptosim.json(f"sweep copy shape=64 --set l2.size_mib={typed}")["rows"]
    assert [row["l2.size_mib"] for row in rows] == values


def test_a_kernel_is_lowered_anew_but_a_trace_must_fit(ptosim):
    ptosim("run matmul m=256 n=256 k=256 cores=1 --chip 910b4 --l2 warm --record t.ptt")
    axis = "--set buffers.l0a_kib=4,64,0.3"
    lowered = ptosim.json(f"sweep matmul m=256 n=256 k=256 cores=1 {axis}")["rows"]
    assert [row["status"] for row in lowered] == ["ok", "ok", "illegal"]
    assert "buffers.l0a_kib must be" in lowered[2]["message"]
    small, own, _ = ptosim.json(f"sweep t.ptt {axis} --values")["rows"]
    assert (small["status"], small["pareto"]) == ("illegal", False) and "L0A" in small["message"]
    assert (own["cycles"], own["golden"]) == (ptosim.json("replay t.ptt")["cycles"], "pass")


def test_a_pto_file_over_blocks_and_a_table_of_its_arguments(ptosim, tmp_path):
    (tmp_path / "sizes.csv").write_text("Sizes\nrows,gain\n16,1\n100,0.5\n")
    rows = ptosim.json("sweep", EXAMPLE, "--shapes", "sizes.csv", "--blocks", "1,4")["rows"]
    run = ptosim.json("run", EXAMPLE, "rows=100", "gain=0.5", "--blocks", "4")
    assert (len(rows), rows[3]["cycles"]) == (4, run["cycles"])


def test_a_race_is_a_fault(ptosim, tmp_path):
    lines = ["input x fp32 8x64", "tile a = UB@0:fp32:8x64", "task vector", "TLOAD a x"]
    (tmp_path / "race.txt").write_text("\n".join([*lines, "TADDS a a scalar=1\n"]))
    rows = ptosim.json("sweep race.txt --set clock_mhz=900,1000", status=1)["rows"]
    assert all(row["status"] == "fault" and row["message"].startswith("race") for row in rows)
    ptosim("sweep race.txt --set clock_mhz=900,1000 --no-check")


@pytest.mark.parametrize("costs", ["", "cube_cores", "hbm.bandwidth_gb_s,m"])
def test_the_pareto_front_is_what_nothing_beats_at_the_same_work(ptosim, costs):
    axes = (
        "m=128,512 tile_n=32,128 --set cube_cores=1,4,20 --set hbm.bandwidth_gb_s=50,800,800,4000"
    )
    sweep = ptosim.json(f"sweep matmul n=128 k=128 {axes} {costs and '--pareto ' + costs}")
    names = ["time_us", *sweep["pareto_columns"]]
    assert names[1:] == sorted(costs.split(","))[::-1] or not costs

    def beats(a, b):
        same_work = a["m"] == b["m"] or "m" in names
        return same_work and all(a[n] <= b[n] for n in names) and any(a[n] < b[n] for n in names)

    rows = sweep["rows"]
    front = [not any(beats(other, row) for other in rows) for row in rows]
    assert [row["pareto"] for row in rows] == front and 2 <= sum(front) < len(rows)


def test_the_limit_moves_with_the_chip(ptosim):
    axes = "--set hbm.bandwidth_gb_s=20,2000 --set cube.fp16_fractal_cycles=8"
    slow, fast = ptosim.json(f"sweep matmul m=512 n=512 k=4096 {axes}")["rows"]
    assert (slow["limit"], fast["limit"]) == ("hbm", "M")


def test_an_axis_that_changes_nothing_is_named(ptosim):
    out = ptosim(f"sweep {SMALL} --set vector.max_repeats=10,20 --set clock_mhz=900,1000").stdout
    assert "vector.max_repeats made no" in out and "clock_mhz made no" not in out


LONG = "sweep matmul m=256 n=256 k=2048 --set hbm.bandwidth_gb_s=100..299 --threads 2 --csv"


def test_resumes_after_a_kill_and_after_a_full_disk(ptosim, tmp_path):
    path = tmp_path / "cut.csv"

    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (3000, 3000))

    assert "cannot write" in ptosim(f"{LONG} cut.csv", status=2, preexec_fn=limit).stderr
    assert path.stat().st_size == 3000
    words = [ptosim.binary, *LONG.split(), "cut.csv"]
    with subprocess.Popen(words, cwd=tmp_path, stdout=subprocess.DEVNULL) as sweep:
        while sweep.poll() is None and path.stat().st_size < 5000:
            time.sleep(0.001)
        sweep.kill()
    kept = path.read_text().count("\n") - 1
    assert f"{kept} of 200 points are done" in ptosim(f"{LONG} cut.csv").stderr and kept > 30
    ptosim(f"{LONG} whole.csv")
    assert path.read_text() == (tmp_path / "whole.csv").read_text()


def test_a_longer_axis_keeps_the_rows_that_are_there(ptosim, tmp_path):
    path = tmp_path / "rows.csv"
    ptosim(f"sweep {SMALL} tile_m=64,100 --csv rows.csv")
    text = path.read_text().replace(f",{table(path)[0]['cycles']},", ",1234567,")
    path.write_text("\ufeff" + text, newline="\r\n")
    ptosim(f"sweep {SMALL} tile_m=32,64,100,64 --csv rows.csv")
    assert [row["cycles"] == "1234567" for row in table(path)] == [False, True, False, True]


@pytest.mark.parametrize(
    "other",
    ["k=128 tile_m=32,", "k=256 tile_m=32,64", "k=128,256", "k=128 tile_m=32,64 --chip 910b4"],
)
def test_another_sweeps_file_is_left_alone(ptosim, tmp_path, other):
    ptosim("sweep matmul m=64 n=64 k=128 tile_m=32,64 --csv rows.csv")
    before = (tmp_path / "rows.csv").read_text()
    assert "choose another name" in ptosim.refuses(f"sweep matmul m=64 n=64 {other} --csv rows.csv")
    assert (tmp_path / "rows.csv").read_text() == before


@pytest.mark.parametrize(
    "text",
    [
        "name,m,n,k,cube_cores\n=up,64,128,32.0,2\ndown,128.0,64,,4\n",
        "\ufeffLayers\r\n\r\nName;M;N;K;Cube_Cores\r\n=up; 64;128;32;2\r\n;;;;\r\ndown;128;64;;4",
    ],
)
def test_shapes(ptosim, tmp_path, text):
    (tmp_path / "shapes.csv").write_text(text, newline="")
    ptosim("sweep matmul --shapes shapes.csv dtype=fp16,fp32 --csv rows.csv --report r.html")
    assert '"=up"' in (tmp_path / "r.html").read_text()
    rows = table(tmp_path / "rows.csv")
    assert [next(iter(row.values())) for row in rows] == ["'=up", "'=up", "down", "down"]
    run = ptosim.json("run matmul m=128 n=64 dtype=fp32 --set cube_cores=4 --timing-only")
    assert int(rows[3]["cycles"]) == run["cycles"]
    assert "other columns" in ptosim.refuses("sweep matmul --shapes shapes.csv --csv shapes.csv")


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("sweep", "name a kernel"),
        ("sweep matmul q=1,2", "unknown key 'q'"),
        ("sweep matmul clock_mhz=1,2", "needs --set"),
        ("sweep matmul m=1,2 n=x", "n must be"),
        ("sweep matmul m=1,2 M=3", "given twice"),
        ("sweep matmul m=1,,2", "lacks a value"),
        ("sweep matmul m=64, 128", "without spaces"),
        ("sweep matmul m=8..1", "a range rises"),
        ("sweep matmul m=1..8x1", "a range rises"),
        ("sweep matmul m=1..1e12", "limit of 1000000"),
        ("sweep matmul m=1..200 n=1..200 k=1..200", "8000000 points"),
        ("sweep matmul --set l2.sise=1,2", "unknown chip parameter"),
        ("sweep matmul --pareto area", "unknown Pareto column"),
        ("sweep matmul --blocks 2", "for a .pto file"),
        ("sweep matmul tile_m=3,5", "no point is legal"),
        ("sweep matmul --shapes typo.csv", "typo.csv: column 3 is no parameter"),
        ("sweep matmul --shapes total.csv", "line 3 has a label but no values"),
        ("sweep matmul --csv no/rows.csv", "cannot write"),
        ("sweep matmul --report no/page.html", "cannot write"),
        ("sweep matmul --csv a --report a", "would replace"),
        ("tune stream", "no tiling parameter"),
        (f"tune {EXAMPLE}", "only a library kernel"),
    ],
)
def test_bad_input(ptosim, tmp_path, command, message):
    (tmp_path / "typo.csv").write_text("m,n,kk\n1,2,3\n")
    (tmp_path / "total.csv").write_text("name,m\nup,2\nTotal,\n")
    assert message in ptosim.refuses(command)


@pytest.mark.parametrize(
    "kernel",
    [
        "matmul m=100 n=200 k=150 --set cube_cores=2",
        "matmul m=200 n=300 k=1500 tile_k=64 --set cube_cores=2 --set hbm.bandwidth_gb_s=60",
        "softmax shape=100x1000 --set cube_cores=2",
    ],
)
def test_tune_is_near_an_exhaustive_search_and_prints_its_command(ptosim, kernel):
    (found,) = ptosim.json(f"tune {kernel}")["rows"]
    (best,) = ptosim.json(f"tune {kernel} --exhaustive")["rows"]
    default = ptosim.json(f"run {kernel} --timing-only")
    assert found["default_time_us"] == pytest.approx(default["time_us"], abs=1e-6)
    assert (
        best["time_us"] <= found["time_us"] <= min(1.02 * best["time_us"], found["default_time_us"])
    )
    assert found["tried"] < max(best["tried"] - 200, 129)
    command = ptosim(f"tune {kernel}").stdout.splitlines()[-1].removeprefix("ptosim ")
    run = ptosim.json(command)
    assert (run["cycles"], run["golden"]) == (found["cycles"], "pass")


def test_tune_picks_the_fastest_row_of_the_same_sweep(ptosim):
    lists = "m=200 n=200 k=200 tile_m=16,64,256 tile_n=32,128,512 tile_k=32,64 step_k=1,2 cores=2,8"
    rows = ptosim.json(f"sweep matmul {lists}")["rows"]
    (best,) = ptosim.json(f"tune matmul {lists} --exhaustive")["rows"]
    assert best["time_us"] == min(row["time_us"] for row in rows if row["status"] == "ok")


def test_a_sweep_retunes_for_each_chip(ptosim):
    kernel = "matmul m=256 n=256 k=64 tile_k=32 step_k=1"
    rows = ptosim.json(f"sweep {kernel} --set cube_cores=1,16 --tune")["rows"]
    for row in rows:
        (alone,) = ptosim.json(f"tune {kernel} --set cube_cores={row['cube_cores']}")["rows"]
        assert all(row[name] == alone[name] for name in ("tile_m", "tile_n", "cycles"))
