import os
import signal
import subprocess
from pathlib import Path

import numpy as np
import pytest

import ptosim

BINARY = Path(__file__).resolve().parents[2] / "build" / "ptosim"
BANDWIDTHS = {"hbm.bandwidth_gb_s": range(200, 1700, 100)}
STUDY = {"m": [256, 512], "n": 512, "k": 512, "tile_m": [64, 100], "settings": BANDWIDTHS}


def test_rows_agree_with_runs():
    chip = ptosim.Chip("910b4", {"cube_cores": 3})
    clocks = {"clock_mhz": np.array([900.5, 1800])}
    rows = ptosim.sweep("exp", shape=[(64, 300)], dtype=np.float32, chip=chip, settings=clocks)
    assert [(row["shape"], row["clock_mhz"]) for row in rows] == [
        ("64x300", 900.5),
        ("64x300", 1800),
    ]
    for row in rows:
        clock = {"clock_mhz": row["clock_mhz"]}
        run = ptosim.run("exp", shape=(64, 300), dtype="fp32", chip=chip, settings=clock)
        assert row["cycles"] == run.cycles


def test_the_command_line_resumes_what_python_was_stopped_in():
    def interrupt(rows, points):
        if rows == 7:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        ptosim.sweep("matmul", **STUDY, csv="rows.csv", threads=1, progress=interrupt)
    command = "sweep matmul m=256,512 n=512 k=512 tile_m=64,100 --csv rows.csv"
    words = [BINARY, *command.split(), "--set", "hbm.bandwidth_gb_s=200..1600+100"]
    done = subprocess.run(words, capture_output=True, text=True, check=True)
    assert "7 of 60 points are done" in done.stderr


def test_tune_gives_arguments_for_run():
    shape = {"m": 16, "n": 512, "k": 256}
    best = ptosim.tune("matmul", **shape, tile_m=16, tile_n=[32, 64])
    assert best.arguments["tile_n"] in (32, 64)
    run = ptosim.run("matmul", **shape, tile_m=16, **best.arguments)
    assert run.time_us == pytest.approx(best.time_us, abs=1e-6)


@pytest.mark.parametrize(
    ("function", "keywords", "message"),
    [
        (ptosim.sweep, {"m": []}, "m is an empty list"),
        (ptosim.sweep, {"q": [1, 2]}, "unknown key 'q'"),
        (ptosim.sweep, {"tile_m": [3, 5]}, "no point is legal"),
        (ptosim.tune, {"m": [64, 128]}, "tiling parameters alone"),
    ],
)
def test_bad_input(function, keywords, message):
    with pytest.raises(ptosim.InputError, match=message):
        function("matmul", **keywords)


@pytest.fixture(scope="module")
def client(tmp_path_factory):
    from distributed import Client, LocalCluster

    cluster = LocalCluster(
        n_workers=2,
        threads_per_worker=1,
        host="127.0.0.1",
        dashboard_address="127.0.0.1:0",
        worker_dashboard_address="127.0.0.1:0",
        scheduler_kwargs={"dashboard": False},
        local_directory=str(tmp_path_factory.mktemp("dask")),
    )
    with cluster, Client(cluster) as connected:
        yield connected


def test_a_worker_that_sees_another_file_is_refused(client):
    Path("chip.yaml").write_text(str(ptosim.Chip()))

    class EditsFirst:
        cancel = client.cancel

        def submit(self, *arguments, **options):
            if not Path("edited").exists():
                Path("chip.yaml").write_text(str(ptosim.Chip("910b4")))
                Path("edited").touch()
            return client.submit(*arguments, **options)

    with pytest.raises(ptosim.InputError, match="other files, chips or options"):
        ptosim.sweep("exp", shape=[64, 128], chip="chip.yaml", client=EditsFirst())


def test_a_cluster_that_loses_a_worker_gives_the_local_rows(client):
    workers = list(client.run(os.getpid).values())
    victims = workers[:1]

    def kill_one(*_):
        if victims:
            os.kill(victims.pop(), signal.SIGKILL)

    # Once stopped, the victim is sure to die with points that it was given.
    os.kill(victims[0], signal.SIGSTOP)
    study = STUDY | {"chip": ptosim.Chip("910b3")}
    try:
        remote = ptosim.sweep("matmul", **study, client=client, csv="remote.csv", progress=kill_one)
        assert len(workers) == 2 and not victims
    finally:
        kill_one()
    assert remote == ptosim.sweep("matmul", **study, csv="local.csv")
    assert Path("remote.csv").read_text() == Path("local.csv").read_text()
    assert {row["status"] for row in remote} == {"ok", "illegal"}
