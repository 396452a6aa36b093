"""Tuning the tile shapes of a PyPTO kernel, by recording it again with others."""

import math
import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from .arrays import is_torch
from .chip import Chip, Settings
from .errors import Abandoned, InputError, SimulationWarning
from .native import NULL, Callbacks, FilePath, Pointer, call, ffi, lib
from .session import Session, current_session
from .sweeps import tune_kernel

Sizes = tuple[int, ...]

VECTOR_SIDES = [1 << power for power in range(15)]
NARROWEST_ROW = 8  # 32 bytes of FP32
CUBE_SIDES = [16, 32, 64, 128, 256, 512]
L1_MULTIPLES = [1, 2, 4, 8]
MOST_ROUNDS = 3


class Site(NamedTuple):
    """A call that sets tile shapes."""

    position: str  # FILE:LINE
    kind: str  # "vec" or "cube"
    written: Sizes  # for a cube: m0, m1, k0, k1 of each operand, n0, n1


@dataclass
class TunedTiles:
    """`str` gives the calls to write, each with its line."""

    tiles: dict[Site, Sizes]
    time_us: float
    default_time_us: float
    tried: int

    def __str__(self) -> str:
        lines = [f"{self.default_time_us:.2f} us as written, {self.time_us:.2f} us with:"]
        for site, sizes in self.tiles.items():
            groups = sizes if site.kind == "vec" else map(list, (sizes[:2], sizes[2:5], sizes[5:]))
            arguments = ", ".join(map(str, groups))
            lines.append(f"{site.position}: pypto.set_{site.kind}_tile_shapes({arguments})")
        return "\n".join(lines)


class _Trial(Session):
    """One call from a cold L2, in which kernels get other tile shapes than they ask for."""

    is_trial = True

    def __init__(self, tuner: "_Tuner", tiles: dict[Site, Sizes], limit_us: float) -> None:
        super().__init__(tuner.chip)
        self._tuner, self._limit_us = tuner, limit_us
        self.tiles = dict(tiles)
        self.warned: list[warnings.WarningMessage] = []

    def choose_tiles(self, position: str, kind: str, written: Sizes) -> Sizes:
        return self.tiles.setdefault(Site(position, kind, written), written)

    def _run_options(self) -> Pointer:
        options, default = super()._run_options(), self._tuner.default
        if default and len(self.warned) > len(default.warned):
            raise Abandoned("PyPTO would refuse these tile shapes")
        if default and default.launches == 1:  # otherwise one may need the values of another
            options.timing_only, options.no_check, options.l2 = True, True, NULL
        if math.isfinite(self._limit_us):
            options.give_up_cycle = math.ceil(self._limit_us * self._chip["clock_mhz"])
        return options


def _candidates(site: Site, now: Sizes) -> tuple[list[list[int]], Callable[[Sizes], Sizes]]:
    """The values of each axis of a search, `now` first, and the sizes that one of each gives."""
    if site.kind == "vec":
        now, rest = now[: lib.PTO_MAX_RANK], now[lib.PTO_MAX_RANK :]
        rows = [side for side in VECTOR_SIDES if side >= NARROWEST_ROW]
        axes = [VECTOR_SIDES] * (len(now) - 1) + [rows]
        return [[a, *b] for a, b in zip(now, axes, strict=True)], lambda sides: sides + rest

    def sizes(values: Sizes) -> Sizes:
        m, k, n, *multiples = values
        if multiples == [0, 0, 0] and (m, k, n) == (now[0], now[2], now[5]):
            return now
        kept = now[1] // now[0], now[3] // now[2], now[6] // now[5]
        by_m, by_k, by_n = (max(new or old, 1) for new, old in zip(multiples, kept, strict=True))
        return m, m * by_m, k, k * by_k, k * by_k, n, n * by_n

    return [[now[i], *CUBE_SIDES] for i in (0, 2, 5)] + [[0, *L1_MULTIPLES]] * 3, sizes


class _Tuner:
    def __init__(self, chip: Chip, work: Callable[[], object], tensors: Sequence[Any]) -> None:
        self.chip, self._work = chip, work
        self._saved = [(tensor.detach(), tensor.detach().clone()) for tensor in tensors]
        self.default: _Trial | None = None
        self.tried = 0

    def run(self, tiles: dict[Site, Sizes], limit_us: float = math.inf) -> _Trial:
        self.tried += 1
        trial = _Trial(self, tiles, limit_us)
        try:
            with (
                trial,
                warnings.catch_warnings(record=True) as log,
            ):
                warnings.simplefilter("ignore")
                warnings.simplefilter("always", SimulationWarning)
                trial.warned = log
                self._work()
        finally:
            for tensor, contents in self._saved:
                tensor.copy_(contents)
        return trial

    def improve(self, best: TunedTiles, site: Site) -> bool:
        """Searches one site's shapes while the others keep theirs."""
        axes, sizes = _candidates(site, best.tiles[site])

        def tiles_at(choice: Pointer) -> dict[Site, Sizes]:
            return best.tiles | {site: sizes(tuple(a[choice[i]] for i, a in enumerate(axes)))}

        def measure(_context: Pointer, choice: Pointer, limit: float, cost: Pointer, _: Any) -> int:
            tiles = tiles_at(choice)
            try:
                cost[0] = best.time_us if tiles == best.tiles else self.run(tiles, limit).time_us
            except Abandoned:
                cost[0] = math.inf
            return int(lib.PTO_OK)

        search = ffi.new("pto_search *", {"axes": len(axes), "threads": 1})
        search.choices, found = list(map(len, axes)), ffi.new("pto_search_result *")
        with Callbacks() as callbacks:
            kind = dict(ffi.typeof("pto_search").fields)["measure"].type
            search.measure = callbacks.add(kind, measure, lib.PTO_INTERRUPTED)
            call(lib.pto_search_run, search, found)
        if found.cost >= best.time_us:
            return False
        best.tiles, best.time_us = tiles_at(found.choice), found.cost
        return True


def tune_tiles(
    kernel: Callable[..., object],
    /,
    *args: Any,
    chip: Chip | FilePath | None = None,
    settings: Settings | None = None,
    **keywords: Any,
) -> TunedTiles:
    """Finds the fastest tile shapes for `kernel(*args, **keywords)`.

    `kernel` is a jit kernel, or a function that launches kernels in either form. Each of its calls
    of set_vec_tile_shapes and set_cube_tile_shapes is tuned, among shapes that PyPTO accepts. The
    torch tensors among the arguments are left as they were.
    """
    tensors = list(filter(is_torch, (*args, *keywords.values())))
    chip = Chip(current_session().chip if chip is None else chip, settings)
    tuner = _Tuner(chip, lambda: kernel(*args, **keywords), tensors)
    default = tuner.default = tuner.run({})
    if not default.tiles or not default.launches:
        raise InputError("there is nothing to tune: the call must set tile shapes and launch")
    best = TunedTiles(default.tiles, default.time_us, default.time_us, 0)
    sites, unchanged = list(best.tiles), 0
    for site in sites * MOST_ROUNDS:
        unchanged = 1 if tuner.improve(best, site) else unchanged + 1
        if unchanged == len(sites):
            break
    best.tried = tuner.tried
    return best


def tune(target: str | Callable[..., object], /, *args: Any, **keywords: Any) -> Any:
    """`tune_tiles` for a PyPTO kernel, and `sweeps.tune_kernel` for a library kernel's name."""
    if callable(target):
        return tune_tiles(target, *args, **keywords)
    return tune_kernel(target, *args, **keywords)
