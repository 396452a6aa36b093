"""How much L2 and HBM bandwidth does a transformer layer need, in prefill and in decode?

Prints a Markdown table for each phase, and plots both. docs/explore.md discusses the result.
"""

import argparse
from typing import Any

from matplotlib.figure import Figure

import ptosim

L2, HBM = "l2.size_mib", "hbm.bandwidth_gb_s"
AXES = {L2: [24, 48, 96, 192, 384], HBM: [450, 900, 1800, 3600]}
Rows = list[dict[str, Any]]


def print_table(title: str, rows: Rows) -> None:
    print(f"| {title} | " + " | ".join(f"{rate} GB/s" for rate in AXES[HBM]) + " | HBM traffic |")
    print("|---" + "|---:" * (len(AXES[HBM]) + 1) + "|")
    for size in AXES[L2]:
        line = [row for row in rows if row[L2] == size]
        times = " | ".join(f"{row['time_us']:,.0f} `{row['limit']}`" for row in line)
        print(f"| {size} MiB | {times} | {line[-1]['hbm_bytes'] / 2**20:,.0f} MiB |")
    print()


def plot(phases: dict[str, Rows], path: str) -> None:
    figure = Figure(figsize=(9, 3.6), layout="constrained")
    for index, (title, rows) in enumerate(phases.items()):
        panel = figure.add_subplot(1, len(phases), index + 1)
        for rate in AXES[HBM]:
            times = [row["time_us"] / 1000 for row in rows if row[HBM] == rate]
            panel.semilogx(AXES[L2], times, marker="o", label=f"HBM at {rate} GB/s")
        panel.set(title=title, xlabel="L2 size (MiB)", ylabel="time of one layer (ms)", ylim=0)
        panel.set_xticks(AXES[L2], map(str, AXES[L2]))
        panel.minorticks_off()
        panel.grid(alpha=0.3)
    figure.axes[0].legend()
    figure.savefig(path, dpi=110)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("plot", help="the picture to write")
    parser.add_argument("--hidden", type=int, default=4096, help="the model's width")
    parser.add_argument("--tokens", type=int, default=2048, help="the length of a sequence")
    options = parser.parse_args()
    hidden, tokens = options.hidden, options.tokens
    layer = {"hidden": hidden, "heads": 32, "kv_heads": 8, "ffn": hidden * 7 // 2}
    shapes = {"Prefill": {"q_len": tokens}, "Decode": {"batch": 32, "q_len": 1, "kv_len": tokens}}
    phases = {
        title: ptosim.sweep("transformer_layer", arguments=layer | shape, settings=AXES)
        for title, shape in shapes.items()
    }
    for title, rows in phases.items():
        print_table(title, rows)
    plot(phases, options.plot)


if __name__ == "__main__":
    main()
