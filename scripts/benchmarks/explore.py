"""Sweeps, tuning and timelines."""

from collections.abc import Iterator

from .common import Bench, Row

MATMUL = "matmul m=2048 n=2048 k=2048 tile_m=128 tile_n=256 tile_k=64"
VARIANTS = (
    f"sweep {MATMUL} --set cube_cores=6..24+2 --set l2.size_mib=12..120+12"
    " --set hbm.bandwidth_gb_s=200..2000+200"
)
FEW_VARIANTS = f"sweep {MATMUL} --set hbm.bandwidth_gb_s=10..2000+10 --threads"
LONG_RUN = "run matmul m=4096 n=4096 k=4096 --timing-only"


def timeline_cost(bench: Bench) -> float:
    seconds = bench.best(f"{LONG_RUN} --timeline t.json").seconds - bench.best(LONG_RUN).seconds
    with open(bench.folder / "t.json") as file:
        return bench.events(seconds) / sum('"ph"' in line for line in file)


def rows(bench: Bench) -> Iterator[Row]:
    yield Row(
        "sweep of 1,000 chips, matmul 2048³",
        "M events",
        lambda: bench.events(bench.best(VARIANTS, 3).seconds) / 1e6,
        at_most=190,
    )
    yield Row(
        "sweep, two threads",
        "times one",
        lambda: bench.best(f"{FEW_VARIANTS} 1").seconds / bench.best(f"{FEW_VARIANTS} 2").seconds,
        at_least=1.7,
    )
    yield Row(
        "tune, matmul 1024³", "s", lambda: bench.best("tune matmul m=1024 n=1024 k=1024", 3).seconds
    )
    yield Row("timeline, per event written", "events", lambda: timeline_cost(bench), at_most=25)
