"""What a launch found."""

import json
from functools import cached_property
from typing import Any, NamedTuple

from .chip import Chip
from .errors import InputError
from .native import Pointer, decode, ffi, lib, text_of


class Finding(NamedTuple):
    kind: str
    message: str


def _findings(native: Pointer) -> list[Finding]:
    items = (native.items[index] for index in range(native.count))
    return [Finding(decode(lib.pto_kind_name(item.kind)), decode(item.message)) for item in items]


class Result:
    """A launch's statistics and, after `run` or `replay`, its tensors, as `result["name"]`.

    `str(result)` is the summary that the command line prints.
    """

    def __init__(self, title: bytes, chip: Chip, native: Pointer) -> None:
        self._title = title
        self.native = native
        self._chip = chip
        self.inputs: dict[str, Any] = {}
        self.outputs: dict[str, Any] = {}

    @property
    def chip(self) -> Chip:
        return Chip(self._chip)

    @property
    def title(self) -> str:
        return self._title.decode(errors="replace")

    @property
    def cycles(self) -> int:
        return int(self.native.cycles)

    @property
    def time_us(self) -> float:
        """Includes the launch."""
        return float(self.native.time_us)

    @property
    def instructions(self) -> int:
        return int(self.native.instructions)

    @property
    def host_seconds(self) -> float:
        return float(self.native.host_seconds)

    @property
    def golden(self) -> str:
        """One of "pass", "fail" and "skipped"."""
        return decode(lib.pto_golden_names[self.native.golden])

    @property
    def faults(self) -> list[Finding]:
        return _findings(self.native.faults)

    @property
    def warnings(self) -> list[Finding]:
        return _findings(self.native.warnings)

    @cached_property
    def stats(self) -> dict[str, Any]:
        """Every statistic: the object that the command line prints for --json."""
        text = lib.pto_result_json(self._title, self._chip.native, self.native)
        if not text:
            raise MemoryError
        return dict(json.loads(decode(ffi.gc(text, lib.pto_python_free))))

    def __getitem__(self, name: str) -> Any:
        tensors = self.inputs | self.outputs
        if name not in tensors:
            choices = f"the choices are {', '.join(tensors)}" if tensors else "the run kept none"
            raise InputError(f"unknown tensor {name!r}; {choices}")
        return tensors[name]

    def __str__(self) -> str:
        def write(text: Pointer) -> None:
            lib.pto_summary(text, self._title, self._chip.native, self.native)
            lib.pto_summary_findings(text, self.native)

        return text_of(write).rstrip()

    def __repr__(self) -> str:
        return f"<ptosim.Result {self.title}: {self.cycles} cycles, {self.time_us:.2f} us>"
