"""The table and the plot in docs/accuracy.md."""

import re
from typing import Any

import matplotlib.pyplot as plt
import numpy as np

from .chips import ROOT, Row, replace_file
from .solve import Vector

PAGE = ROOT / "docs" / "accuracy.md"
PLOT = ROOT / "docs" / "images" / "accuracy.png"


def percentages(median: float, p90: float) -> str:
    return f"{100 * median:.1f}% | {100 * p90:.1f}%"


def table(instructions: Any, kernels: Any, rows: list[Row], held_out: Vector) -> str:
    lines = [
        "| Rows | Count | Median | 90th percentile | Held-out median | Held-out 90th |",
        "|---|--:|--:|--:|--:|--:|",
    ]
    for kind, result in (("Instructions", instructions), ("Kernels", kernels)):
        for group in result["groups"]:
            name, validated = group["name"], " | "
            if result is kernels:
                inside = [name in ("all", row["family"], f"tiling={row['tiling']}") for row in rows]
                errors = np.abs(np.expm1(held_out[inside]))
                validated = percentages(float(np.median(errors)), float(np.percentile(errors, 90)))
            fitted = percentages(group["median_error"], group["p90_error"])
            lines.append(f"| {kind}: {name} | {group['rows']} | {fitted} | {validated} |")
    return "\n".join(lines)


def write_table(text: str) -> None:
    page = re.sub(r"(?m)^\| Rows \| Count .*(\n\|.*)*", lambda _: text, PAGE.read_text(), count=1)
    replace_file(PAGE, page)


def write_plot(instructions: Any, kernels: Any) -> None:
    figure, panels = plt.subplots(1, 2, figsize=(10, 4.8), layout="constrained")
    titles = [("Instructions", "cycles", 8), ("Kernels", "µs", 24)]
    for panel, result, (title, unit, size) in zip(
        panels, (instructions, kernels), titles, strict=True
    ):
        rows = [row for row in result["rows"] if "predicted" in row]
        ends = np.array(
            [min(r["measured"] for r in rows) / 1.5, max(r["measured"] for r in rows) * 1.5]
        )
        panel.fill_between(ends, 0.9 * ends, 1.1 * ends, color="0.85", label="within 10%")
        for family in sorted({row["family"] for row in rows}):
            points = [(r["measured"], r["predicted"]) for r in rows if r["family"] == family]
            panel.scatter(*zip(*points, strict=True), s=size, label=family, alpha=0.8, linewidths=0)
        panel.set(xscale="log", yscale="log", title=title, xlim=ends, ylim=ends)
        panel.set(xlabel=f"measured ({unit})", ylabel=f"predicted ({unit})")
        panel.legend(frameon=False)
    PLOT.parent.mkdir(exist_ok=True)
    figure.savefig(PLOT, dpi=100)
