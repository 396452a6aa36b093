"""Chip descriptions."""

from collections.abc import Mapping

from .native import FilePath, Pointer, call, decode, encode, ffi, lib, text_of, until_null

Settings = Mapping[str, float | str]


def chips() -> list[str]:
    """The names of the built-in chips. The first is the default."""
    return [decode(name) for name in until_null(lib.pto_chip_names)]


class Chip:
    """A built-in chip or a chip file, with changes. Parameters go by their dotted paths:

    chip = Chip("910b3", {"l2.size_mib": 96})
    chip["clock_mhz"] = 1600

    `str(chip)` is a complete chip file.
    """

    def __init__(self, source: "Chip | FilePath | None" = None, settings: Settings | None = None):
        self.native: Pointer = ffi.new("pto_chip *")
        if isinstance(source, Chip):
            self.native[0] = source.native[0]
        else:
            call(lib.pto_chip_load, encode(chips()[0] if source is None else source), self.native)
        for path, value in (settings or {}).items():
            self[path] = value

    @property
    def name(self) -> str:
        return decode(self.native.name)

    def __getitem__(self, path: str) -> float:
        value = ffi.new("double *")
        call(lib.pto_chip_get, self.native, encode(path), value)
        return int(value[0]) if value[0].is_integer() else float(value[0])

    def __setitem__(self, path: str, value: float | str) -> None:
        call(lib.pto_chip_set, self.native, encode(path), encode(str(value)))

    def __str__(self) -> str:
        return text_of(lambda text: lib.pto_chip_print(self.native, text))

    def __repr__(self) -> str:
        return f"<ptosim.Chip {self.name}>"

    def __getstate__(self) -> bytes:
        return str(self).encode()

    def __setstate__(self, text: bytes) -> None:
        self.native = ffi.new("pto_chip *")
        call(lib.pto_chip_parse, b"a pickled chip", text, len(text), self.native)
