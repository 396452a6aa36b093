"""The fitted constants of the chip files, and predictions made with other values of them."""

import csv
import json
import re
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[2]
CHIPS = ROOT / "models" / "chips"
PTOSIM = ROOT / "build" / "ptosim"

Row = dict[str, str]


@dataclass(frozen=True)
class Constant:
    file: str
    line: int
    path: str
    whole: bool

    def __str__(self) -> str:
        return f"{Path(self.file).stem} {self.path}"


Values = dict[Constant, float]


def fitted_constants() -> Values:
    values: Values = {}
    for file in sorted(CHIPS.glob("*.yaml")):
        keys: list[str] = []
        for number, line in enumerate(file.read_text().splitlines()):
            if match := re.match(r"( *)(\w+): *([^\s#]*) *(# fitted)?", line):
                keys[len(match[1]) // 2 :] = [match[2]]
                if match[4]:
                    whole = match[2].endswith("_cycles") and match[3].isdigit()
                    values[Constant(file.name, number, ".".join(keys), whole)] = float(match[3])
    return values


def replace_file(path: Path, text: str) -> None:
    beside = path.with_name(f"{path.name}.new")
    beside.write_text(text)
    beside.replace(path)


def write_chips(values: Values, folder: Path, digits: int) -> None:
    """Outside models/chips, the copies extend one another and not the built-in chips."""
    for file in CHIPS.glob("*.yaml"):
        lines = file.read_text().splitlines()
        for constant, value in values.items():
            if constant.file == file.name:
                rounded = float(f"{value:.{digits}g}")
                text = str(round(rounded)) if constant.whole or rounded >= 1000 else str(rounded)
                lines[constant.line] = re.sub(r": \S+", f": {text}", lines[constant.line], count=1)
        text = "\n".join(lines) + "\n"
        if folder != CHIPS:
            text = re.sub(r"(?m)^extends: (\w+)$", r"extends: \1.yaml", text)
        replace_file(folder / file.name, text)


def read_rows(path: Path) -> list[Row]:
    with path.open(newline="", encoding="utf-8-sig") as stream:
        return list(csv.DictReader(stream))


def validate(rows: list[Row], values: Values) -> Any:
    """What `ptosim validate --json` gives for these rows, on chips with these values."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        write_chips(values, folder, digits=9)
        with (folder / "rows.csv").open("w", newline="") as stream:
            writer = csv.DictWriter(stream, list(rows[0]))
            writer.writeheader()
            for row in rows:
                chip = folder / f"{row['chip'].lower()}.yaml"
                writer.writerow({**row, "chip": chip if chip.exists() else folder / "910b1.yaml"})
        command = [str(PTOSIM), "validate", str(folder / "rows.csv"), "--json"]
        return json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)
