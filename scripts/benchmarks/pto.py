"""The speed of reading and running .pto files."""

import re
import shutil
from collections.abc import Iterator
from functools import partial

from .common import ROOT, Bench, Row

EXAMPLE = ROOT / "examples" / "center_rows.pto"
SMALL = "run example.pto rows=100 gain=0.5 --blocks 4"
LARGE = "run example.pto rows=200000 gain=0.5 --blocks 48"
LONG_TYPE = (
    "!pto.tile_buf<loc=vec, dtype=f32, rows=8, cols=256, v_row=?, v_col=256, blayout=row_major, "
    "slayout=none_box, fractal=512, pad=0>"
)


def unrolled(megabytes: int, long_types: bool) -> str:
    """The example with many copies of its loop's body, each with names of its own."""
    text = EXAMPLE.read_text()
    start, end = text.index("      %left"), text.index("    }\n    return")
    body = text[start:end]
    if long_types:
        body = body.replace("!band", LONG_TYPE)
        for alias, spelling in re.findall(r"(?m)^(!\w+) = (.*)$", text):
            body = body.replace(alias, spelling)
    for name in re.findall(r"(%\w+) =", body):
        body = re.sub(rf"{name}\b", f"{name}_v@", body)
    copies = (body.replace("@", str(i)) for i in range(megabytes * 10**6 // len(body)))
    return text[:start] + "".join(copies) + text[end:]


def megabytes_per_second(bench: Bench, megabytes: int, long_types: bool) -> float:
    """Of a whole process, in which the loop makes no trips."""
    name = f"{megabytes}-{long_types}.pto"
    size = (bench.folder / name).write_text(unrolled(megabytes, long_types))
    return size / 1e6 / bench.best(f"run {name} rows=0 gain=1").seconds


def events_per_instruction(bench: Bench, mode: str) -> float:
    instructions = int(bench.best(f"{LARGE} {mode} --json").report["instructions"])
    return bench.events(bench.host_seconds(f"{LARGE} {mode}")) / instructions


def rows(bench: Bench) -> Iterator[Row]:
    shutil.copy(EXAMPLE, bench.folder / "example.pto")
    for megabytes, long_types in [(2, True), (40, True), (20, False)]:
        name = f"reading {megabytes} MB of .pto, {'long types' if long_types else 'type aliases'}"
        speed = partial(megabytes_per_second, bench, megabytes, long_types)
        yield Row(name, "MB/s", speed, at_least=50)
    yield Row(
        "a small .pto kernel, whole process",
        "ms",
        lambda: bench.best(SMALL).seconds * 1e3,
        at_most=20,
    )
    for name, mode in [("timing only", "--timing-only"), ("with values", "")]:
        cost = partial(events_per_instruction, bench, mode)
        yield Row(f".pto kernel on 200,000 rows, {name}", "events per instruction", cost)
