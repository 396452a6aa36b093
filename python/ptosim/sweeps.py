"""Sweeps and tuning of library kernels, on this machine's cores or on a Dask cluster."""

import json
import os
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from .chip import Chip, chips
from .errors import InputError
from .native import Callbacks, FilePath, Pointer, Strings, call, create, encode, ffi, lib, text_of
from .programs import spell, whole_number

Row = dict[str, Any]
Progress = Callable[[int, int], object]

# Enough to keep a large cluster busy, and few enough to cost its scheduler little.
MOST_TASKS = 2048


def _is_axis(value: Any) -> bool:
    return isinstance(value, Iterable) and not isinstance(value, str | tuple | type)


def _spell_values(name: str, value: Any, spell_one: Callable[[Any], str] = spell) -> str:
    if not _is_axis(value):
        return spell_one(value)
    values = [spell_one(each) for each in value]
    if not values:
        raise InputError(f"{name} is an empty list")
    return ",".join(values) + ","  # the last comma makes even one value an axis


def _pairs(values: Mapping[str, Any]) -> list[str]:
    return [
        f"{name}={_spell_values(name, value)}"
        for name, value in values.items()
        if value is not None
    ]


def _chip_source(chip: Any) -> str:
    if isinstance(chip, Chip):
        raise InputError("a list of chips takes names and files; vary a Chip with `settings`")
    return chip if str(chip).lower() in chips() else os.path.abspath(chip)


@dataclass
class _Spec:
    """A pto_sweep_spec that can be sent to a worker, so with absolute paths."""

    arguments: list[str]
    settings: list[str]
    base_chip: Chip | None
    texts: dict[str, str]
    numbers: dict[str, int]

    def create(self) -> Pointer:
        strings = Strings()
        texts = {name: strings.one(text) for name, text in self.texts.items()}
        spec = ffi.new("pto_sweep_spec *", texts | self.numbers)
        spec.arguments, spec.argument_count = strings.array(self.arguments), len(self.arguments)
        spec.settings, spec.setting_count = strings.array(self.settings), len(self.settings)
        if self.base_chip:
            spec.base_chip = self.base_chip.native
        return create(lib.pto_sweep_create, "pto_sweep", lib.pto_sweep_destroy, spec)


def _make_spec(target: FilePath, tuning: int, keywords: dict[str, Any]) -> _Spec:
    name, chip = os.fspath(target), keywords.pop("chip", None)
    texts = {"target": os.path.abspath(name) if "." in name or "/" in name else name}
    for option in "l2", "blocks", "sync", "entry", "pareto":
        if (value := keywords.pop(option, None)) is not None:
            texts[option] = _spell_values(option, value)
    if (shapes := keywords.pop("shapes", None)) is not None:
        texts["shapes"] = os.path.abspath(shapes)
    if chip is not None and not isinstance(chip, Chip):
        texts["chip"] = _spell_values("chip", chip, _chip_source)
    numbers = {flag: int(bool(keywords.pop(flag, False))) for flag in ("values", "exhaustive")}
    numbers |= {"tuning": tuning, "seed": whole_number("seed", keywords.pop("seed", 0), 2**63 - 1)}
    settings, arguments = keywords.pop("settings", None), keywords.pop("arguments", None)
    return _Spec(
        _pairs(keywords | dict(arguments or {})),
        _pairs(settings or {}),
        chip if isinstance(chip, Chip) else None,
        texts,
        numbers,
    )


def _run_here(table: Pointer, threads: int, progress: Progress | None) -> None:
    points, reported = lib.pto_sweep_points(table), lib.pto_sweep_rows(table)

    def report(_context: Pointer, rows: int) -> bool:
        nonlocal reported
        if progress and rows > reported:
            reported = rows
            progress(rows, points)
        return True

    with Callbacks() as callbacks:
        hook = callbacks.add("bool(void *, size_t)", report, False)
        call(lib.pto_sweep_run, table, 0, points, threads, hook, ffi.NULL)
    report(ffi.NULL, points)


def _run_on_worker(spec: _Spec, points: list[int]) -> dict[int, list[bytes]]:
    table = spec.create()
    for point in points:
        call(lib.pto_sweep_run, table, point, point + 1, 1, ffi.NULL, ffi.NULL)
    columns = range(lib.pto_sweep_columns(table))
    return {
        point: [ffi.string(lib.pto_sweep_cell(table, point, column)) for column in columns]
        for point in points
    }


def _run_on_cluster(table: Pointer, spec: _Spec, client: Any, progress: Progress | None) -> None:
    from distributed import as_completed

    points = lib.pto_sweep_points(table)
    missing = [point for point in range(points) if not lib.pto_sweep_has_row(table, point)]
    tasks = min(len(missing), MOST_TASKS)
    # Neighbours cost about the same, so each task takes points from all over.
    futures = [
        client.submit(_run_on_worker, spec, missing[first::tasks], pure=False)
        for first in range(tasks)
    ]
    try:
        for _, rows in as_completed(futures, with_results=True):
            for point, cells in rows.items():
                kept = [ffi.new("char[]", cell) for cell in cells]
                call(lib.pto_sweep_put_row, table, point, kept)
            if progress:
                progress(lib.pto_sweep_rows(table), points)
    finally:
        client.cancel(futures)


def _finish(table: Pointer) -> dict[str, Any]:
    call(lib.pto_sweep_finish, table)
    result: dict[str, Any] = json.loads(text_of(lambda text: lib.pto_sweep_json(table, text)))
    return result


def sweep(
    target: FilePath,
    /,
    *,
    tune: bool = False,
    csv: FilePath | None = None,
    report: FilePath | None = None,
    client: Any = None,
    threads: int = 0,
    progress: Progress | None = None,
    **keywords: Any,
) -> list[Row]:
    """Runs a kernel, a trace or a .pto file at every combination of some values.

        sweep("matmul", m=[512, 4096], settings={"l2.size_mib": range(24, 193, 24)})

    A list, a range or an array is an axis; a tuple is one shape. Keywords are the program's
    parameters, or chip, settings, arguments, l2, blocks, sync, entry, shapes, pareto, seed, values
    and exhaustive, as for `run` and on the command line. With a Dask `client` its workers run the
    points. `progress` is told the rows done and their total.

    Gives a row per point, in order. One that is illegal or at fault says so in "status".
    """
    spec = _make_spec(target, lib.PTO_TUNE_UNGIVEN if tune else lib.PTO_TUNE_NOTHING, keywords)
    table = spec.create()
    if csv is not None:
        call(lib.pto_sweep_open_csv, table, encode(csv))
    if client is None:
        _run_here(table, whole_number("threads", threads, lib.PTO_MAX_THREADS), progress)
    else:
        _run_on_cluster(table, spec, client, progress)
    rows: list[Row] = _finish(table)["rows"]
    if report is not None:
        call(lib.pto_sweep_write_report, table, encode(report))
    if all(row["status"] == "illegal" for row in rows):
        call(lib.pto_sweep_verdict, table)
    return rows


@dataclass
class TunedKernel:
    arguments: dict[str, Any]  # for `run`; a parameter that is best left to the kernel is absent
    time_us: float
    default_time_us: float | None  # None if the default is illegal
    tried: int


def tune_kernel(kernel: str, /, *, threads: int = 0, **keywords: Any) -> TunedKernel:
    """Finds a library kernel's fastest tiling. A list limits a parameter to those values."""
    table = _make_spec(kernel, lib.PTO_TUNE_LISTED, keywords).create()
    if lib.pto_sweep_points(table) > 1:
        raise InputError("tune takes lists for tiling parameters alone; use sweep(tune=True)")
    _run_here(table, whole_number("threads", threads, lib.PTO_MAX_THREADS), None)
    result = _finish(table)
    call(lib.pto_sweep_verdict, table)
    (row,) = result["rows"]
    best = {name: row[name] for name in result["tuned"] if row[name] is not None}
    return TunedKernel(best, row["time_us"], row["default_time_us"], row["tried"])
