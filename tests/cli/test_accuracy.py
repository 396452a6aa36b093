"""The shipped chips predict the published measurements as well as the manual says."""

import re
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
SLACK = 0.005
# A compute-bound, a streaming and an L2-bound kernel or two, each with its real tiling.
LANDMARKS = {"pto-0001", "pto-0003", "dev-0005", "dev-0029", "dev-0034", "dev-0035"}

pytestmark = pytest.mark.unsanitized


@pytest.mark.parametrize("kind", ["Instructions", "Kernels"])
def test_no_group_is_worse_than_documented(ptosim, kind):
    page = (ROOT / "docs" / "accuracy.md").read_text()
    documented = re.findall(rf"(?m)^\| {kind}: (\S+) \| (\d+) \| ([\d.]+)% \| ([\d.]+)%", page)
    result = ptosim.json("validate", ROOT / "models" / "measured" / f"{kind.lower()}.csv")
    for group, (name, rows, median, p90) in zip(result["groups"], documented, strict=True):
        assert (group["name"], group["rows"]) == (name, int(rows))
        assert group["median_error"] <= float(median) / 100 + SLACK, name
        assert group["p90_error"] <= float(p90) / 100 + SLACK, name
    if kind == "Kernels":
        landmarks = [row for row in result["rows"] if row["id"] in LANDMARKS]
        assert len(landmarks) == len(LANDMARKS)
        for row in landmarks:
            assert row["predicted"] == pytest.approx(row["measured"], rel=0.2), row["id"]
