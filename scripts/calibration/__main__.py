"""Reports the accuracy of the chip files, after refitting them if asked."""

import argparse
from pathlib import Path

from . import report
from .chips import CHIPS, ROOT, Constant, fitted_constants, read_rows, validate, write_chips
from .solve import fit, held_out_errors

MEASURED = ROOT / "models" / "measured"
FOLDS = 10


def is_seen_by_instructions(constant: Constant) -> bool:
    """Those of one core's units and ports. The rest need whole kernels."""
    in_core = constant.path.startswith(("vector.", "cube.", "move.", "dma.to_", "dma.from_"))
    return in_core and not constant.path.endswith("request_cycles")


def is_seen_by_streams(constant: Constant) -> bool:
    return constant.file == "910b1.yaml" and constant.path.startswith(
        ("hbm.", "l2.band", "dma.to_")
    )


def main() -> None:
    parser = argparse.ArgumentParser(prog="scripts/accuracy", description=__doc__)
    parser.add_argument("--fit", action="store_true", help='rewrite the values marked "fitted"')
    parser.add_argument("--kernels", type=Path, default=MEASURED / "kernels.csv")
    parser.add_argument("--instructions", type=Path, default=MEASURED / "instructions.csv")
    options = parser.parse_args()
    instructions, kernels = read_rows(options.instructions), read_rows(options.kernels)
    values = fitted_constants()
    of_kernels = [constant for constant in values if not is_seen_by_instructions(constant)]
    if options.fit:
        streams = [row for row in kernels if row["kernel"] in ("stream", "add")]
        values = fit(instructions, values, [c for c in values if c not in of_kernels])
        values = fit(streams, values, [c for c in of_kernels if is_seen_by_streams(c)])
        write_chips(fit(kernels, values, of_kernels), CHIPS, digits=3)
        values = fitted_constants()
    for constant, value in values.items():
        print(f"{constant}: {value:g}")

    results = validate(instructions, values), validate(kernels, values)
    table = report.table(*results, kernels, held_out_errors(kernels, values, of_kernels, FOLDS))
    print(f"\n{table}")
    report.write_table(table)
    report.write_plot(*results)


main()
