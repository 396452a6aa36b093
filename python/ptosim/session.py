"""The simulated device on which PyPTO kernels run. Its L2 and its totals last across launches."""

import json
import os
import sys
import threading
import weakref
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from .chip import Chip, Settings
from .errors import InputError
from .launch import Memory, commit_profile, launch, open_profile, raise_faults
from .native import NULL, FilePath, Pointer, call, create, decode, encode, ffi, lib
from .result import Result

# How the launcher passes its chip to the processes that a program starts.
CHIP_VARIABLE = "PTOSIM_CHIP"
ALIGNMENT_BYTES = 512
ONE_THREAD_BELOW_BYTES = 1 << 16  # where starting another would cost more than it saves

_open_sessions: list["Session"] = []


class Buffer(NamedTuple):
    """Host bytes that a kernel works on in place."""

    address: int
    size_bytes: int
    storage: Any  # the torch storage that holds them


@dataclass
class KernelTotals:
    calls: int = 0
    cycles: int = 0
    time_us: float = 0.0
    pipes: Pointer = field(default_factory=lambda: ffi.new("pto_pipe_totals *"), repr=False)

    @property
    def busiest_pipe(self) -> tuple[str, float]:
        """Its name, and the share of the time that it was busy on the cores that were used."""
        share, name = max(
            (
                self.pipes.busy_cycles[kind][pipe] / max(self.pipes.core_cycles[kind], 1),
                f"{decode(lib.pto_core_kind_names[kind])} {decode(lib.pto_pipe_names[pipe])}",
            )
            for kind in range(lib.PTO_CORE_KIND_COUNT)
            for pipe in range(lib.PTO_PIPE_COUNT)
        )
        return name if share else "none", share


class Session:
    """A device with a cold L2. PyPTO kernels called inside `with Session(...)` run on it.

    The timeline and the report span all its launches, and appear when it closes. `record` is a
    folder, or the first launch's trace: those after kernel.ptt are kernel.2.ptt, kernel.3.ptt, ...
    """

    is_trial = False  # of tile shapes, for which kernels are recorded anew and write no files

    def __init__(
        self,
        chip: Chip | FilePath | None = None,
        settings: Settings | None = None,
        *,
        record: FilePath | None = None,
        timeline: FilePath | None = None,
        report: FilePath | None = None,
        threads: int = 0,
    ) -> None:
        self._chip = Chip(chip, settings)
        call(lib.pto_chip_check, self._chip.native)
        if not 0 <= threads <= lib.PTO_MAX_THREADS:
            raise InputError(f"threads must be from 0 to {lib.PTO_MAX_THREADS}, not {threads}")
        self.limits = ffi.new("pto_limits *", lib.pto_chip_limits(self._chip.native))
        self.kernels: dict[str, KernelTotals] = {}
        self.launches = 0
        self._threads = threads
        self._record = None if record is None else _trace_target(record)
        self._profile = open_profile(timeline, report)
        self._l2 = ffi.gc(lib.pto_l2_create(self._chip.native), lib.pto_l2_destroy)
        self._addresses: dict[int, tuple[int, int]] = {}  # start and size, by id of the storage
        self._scratch = (0, 0)
        self._next_address = 0
        self._lock = threading.Lock()

    @property
    def chip(self) -> Chip:
        """A copy: a session's chip does not change."""
        return Chip(self._chip)

    @property
    def time_us(self) -> float:
        return sum(totals.time_us for totals in self.kernels.values())

    def __enter__(self) -> "Session":
        current_session()
        _open_sessions.append(self)
        return self

    def __exit__(self, *_: object) -> None:
        _open_sessions.remove(self)
        profile, self._profile = self._profile, NULL
        commit_profile(profile)

    def summary(self) -> str:
        """A line for each kernel."""
        width = max([len("kernel"), *map(len, self.kernels)])
        lines = [
            f"ptosim: {self.launches} launch{'' if self.launches == 1 else 'es'} on "
            f"{self._chip.name}, {self.time_us:.2f} us",
            f"{'kernel':<{width}}  {'calls':>7}  {'cycles':>12}  {'time us':>12}  busiest pipe",
        ]
        for name, totals in self.kernels.items():
            pipe, share = totals.busiest_pipe
            lines.append(
                f"{name:<{width}}  {totals.calls:>7}  {totals.cycles:>12}  "
                f"{totals.time_us:>12.2f}  {pipe} {share:.0%}"
            )
        return "\n".join(lines if self.kernels else lines[:1])

    def choose_tiles(self, position: str, kind: str, written: tuple[int, ...]) -> tuple[int, ...]:
        """The "vec" or "cube" tile shapes to use in place of those written at FILE:LINE."""
        return written

    def _run_options(self) -> Pointer:
        options = ffi.new("pto_run_options *")
        options.l2, options.threads, options.no_golden = self._l2, self._threads, True
        return options

    def _reserve(self, size_bytes: int) -> tuple[int, int]:
        start = self._next_address
        self._next_address += -(-size_bytes // ALIGNMENT_BYTES) * ALIGNMENT_BYTES
        return start, size_bytes

    def _address_of(self, buffer: Buffer) -> int:
        """A storage keeps one simulated address while it lives, and no other gets it afterwards.

        So what hits in L2 follows from the program alone, and not from the host's allocator.
        """
        storage = buffer.storage
        place = self._addresses.get(id(storage))
        if place is None:
            weakref.finalize(storage, self._addresses.pop, id(storage), None).atexit = False
        if place is None or place[1] < storage.nbytes():
            place = self._addresses[id(storage)] = self._reserve(storage.nbytes())
        return place[0] + (buffer.address - int(storage.data_ptr()) if buffer.size_bytes else 0)

    def _trace_path(self, name: str) -> Path | None:
        number = self.launches + 1
        if self._record is None:
            return None
        if self._record.is_dir():
            safe_name = "".join(c if c.isalnum() else "_" for c in name[:100])
            return self._record / f"{number:04}_{safe_name}.ptt"
        return self._record.with_suffix(f"{f'.{number}' * (number > 1)}{self._record.suffix}")

    def launch(
        self, program: Pointer, buffers: Sequence[Buffer], swimlane: FilePath | None = None
    ) -> Result:
        """Runs a bound tensor program in place on its parameters' buffers."""
        with self._lock:
            memory = Memory(program, threads=self._threads)
            tensors = program.tensors.items
            for index, buffer in enumerate(buffers):
                memory.bind(index, buffer.address, buffer.storage)
                tensors[index].address = self._address_of(buffer)
            if program.tensors.count > len(buffers):
                scratch = tensors[len(buffers)]
                if scratch.bytes > self._scratch[1]:
                    self._scratch = self._reserve(scratch.bytes)
                scratch.address = self._scratch[0]
            options = self._run_options()
            if sum(buffer.size_bytes for buffer in buffers) < ONE_THREAD_BELOW_BYTES:
                options.threads = 1
            if swimlane is not None:
                options.observers = observer = create(
                    lib.pto_swimlane_create,
                    "pto_observer",
                    lib.pto_swimlane_destroy,
                    encode(swimlane),
                    self._chip.native,
                )
            name = decode(program.title)
            result = launch(memory, self._chip, options, self._profile, self._trace_path(name))
            if swimlane is not None:
                call(lib.pto_swimlane_commit, observer)
            self._count(name, result)
        raise_faults(result)
        return result

    def _count(self, name: str, result: Result) -> None:
        totals = self.kernels.get(name) or self.kernels.setdefault(name, KernelTotals())
        totals.calls += 1
        totals.cycles += result.cycles
        totals.time_us += result.time_us
        lib.pto_pipe_totals_add(totals.pipes, result.native)
        self.launches += 1


def _leave_files_to_the_parent() -> None:
    for session in _open_sessions:
        if session._profile:
            ffi.gc(session._profile, None)  # destroying it would delete the unfinished files
        session._profile, session._record, session._lock = NULL, None, threading.Lock()


os.register_at_fork(after_in_child=_leave_files_to_the_parent)


def _trace_target(record: FilePath) -> Path:
    path = Path(record).absolute()
    if not path.suffix or os.fspath(record).endswith(os.sep):
        path.mkdir(parents=True, exist_ok=True)
    elif not path.parent.is_dir():
        raise InputError(f"cannot record to {record}: there is no folder {path.parent}")
    return path


def current_session() -> Session:
    """The innermost open session. Outside any, there is one for the whole process."""
    if not _open_sessions:
        _open_sessions.append(Session(*json.loads(os.environ.get(CHIP_VARIABLE, "[]"))))
    return _open_sessions[-1]


def install() -> None:
    """Makes `import pypto` and `import torch_npu` give the stand-ins, in child processes too."""
    folder = str(Path(__file__).with_name("standins"))
    for name in "pypto", "torch_npu":
        origin = getattr(sys.modules.get(name), "__file__", None) or folder
        if not origin.startswith(folder):
            raise ImportError(f"{name} is already imported, from {origin}")
    if folder not in sys.path:
        sys.path.insert(0, folder)
    inherited = [path for path in os.environ.get("PYTHONPATH", "").split(os.pathsep) if path]
    os.environ["PYTHONPATH"] = os.pathsep.join(dict.fromkeys([folder, *inherited]))
    os.environ.setdefault("TILE_FWK_DEVICE_ID", "0")
    # Otherwise `import torch` would load a real torch_npu, if one is installed.
    os.environ.setdefault("TORCH_DEVICE_BACKEND_AUTOLOAD", "0")
