"""Robust least squares on the logarithms of predicted over measured time."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from .chips import Constant, Row, Values, validate

Vector = NDArray[np.float64]
Mask = NDArray[np.bool_]

# Rows that miss by much more than this count for little: their kernels differ from ours.
OUTLIER_SCALE = 0.12
# A row whose kernel we can copy says more about the chip than one whose schedule is a guess, and
# is never an outlier.
KNOWN_TILING_WEIGHT = 6.0
# Keeps a constant that the data hardly sees near its starting value.
STIFFNESS = 0.004
PROBE_STEP = 0.06
ROUNDS = 4


def limits(constant: Constant) -> tuple[float, float]:
    if constant.path.endswith("efficiency"):
        return 0.01, 1.0
    if constant.path.endswith(("_cost", "_slowdown")):
        return 1.0, 100.0
    return 0.01, np.inf


def moved(values: Values, free: list[Constant], step: Vector) -> Values:
    changes = zip(free, np.exp(step), strict=True)
    return values | {c: float(np.clip(values[c] * by, *limits(c))) for c, by in changes}


def residuals(rows: list[Row], values: Values) -> Vector:
    """Zero for a row that cannot be predicted."""
    results = validate(rows, values)["rows"]
    return np.log([row.get("predicted", row["measured"]) / row["measured"] for row in results])


def known_tilings(rows: list[Row]) -> Mask:
    return np.array([row.get("tiling") == "known" for row in rows])


def loss(errors: Vector, known: Mask) -> float:
    squares = (errors / OUTLIER_SCALE) ** 2
    return float(np.where(known, KNOWN_TILING_WEIGHT * squares, np.log1p(squares)).sum())


def slopes(errors_at: Callable[[Vector], Vector], errors: Vector, count: int) -> Vector:
    return np.column_stack(
        [(errors_at(PROBE_STEP * axis) - errors) / PROBE_STEP for axis in np.eye(count)]
    )


def best_step(errors: Vector, slope: Vector, known: Mask) -> Vector:
    """Minimises the loss of the linearised model, by iterative reweighting."""
    step = np.zeros(slope.shape[1])
    for _ in range(30):
        squares = ((errors + slope @ step) / OUTLIER_SCALE) ** 2
        trust = np.where(known, KNOWN_TILING_WEIGHT, 1 / (1 + squares))
        normal = slope.T @ (trust[:, None] * slope) + STIFFNESS * np.eye(len(step))
        step[:] = -np.linalg.solve(normal, slope.T @ (trust * errors))
    return step


def fit(rows: list[Row], values: Values, free: list[Constant]) -> Values:
    if not rows or not free:
        return values
    known, errors = known_tilings(rows), residuals(rows, values)
    for _ in range(ROUNDS):

        def errors_at(step: Vector, start: Values = values) -> Vector:
            return residuals(rows, moved(start, free, step))

        step = best_step(errors, slopes(errors_at, errors, len(free)), known)
        trials = [(errors_at(share * step), share) for share in (1, 0.5, 0.2)]
        trial, share = min(trials, key=lambda pair: loss(pair[0], known))
        if loss(trial, known) > 0.995 * loss(errors, known):
            break
        values, errors = moved(values, free, share * step), trial
    return values


def held_out_errors(rows: list[Row], values: Values, free: list[Constant], folds: int) -> Vector:
    """Each row's residual under constants refitted without its fold.

    A refit is one step of the solver from `values`, with slopes that all folds share.
    """
    errors, known = residuals(rows, values), known_tilings(rows)
    slope = slopes(lambda step: residuals(rows, moved(values, free, step)), errors, len(free))
    fold_of = np.random.default_rng(0).permutation(len(rows)) % folds
    held_out = np.zeros(len(rows))
    for fold in range(folds):
        kept = fold_of != fold
        refitted = moved(values, free, best_step(errors[kept], slope[kept], known[kept]))
        held_out[~kept] = residuals([rows[i] for i in np.flatnonzero(~kept)], refitted)
    return held_out
