"""The options of a Bliss fit."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from numbers import Real
from typing import Any, Literal, get_args

import numpy as np

from jelicit._core.arrays import as_count, as_floats
from jelicit._core.errors import JelicitError
from jelicit._core.tracing import as_seed
from jelicit._runtime.devices import DeviceChoice, check_device
from jelicit.bliss._data.layout import Layout
from jelicit.bliss._data.source import Incomplete
from jelicit.bliss._data.treatment import Treatment
from jelicit.bliss._model.families import FamilyName
from jelicit.bliss._model.priors import InitialPrior, Range
from jelicit.bliss.experts import ExpertLevel, Weighting
from jelicit.bliss.limits import MAX_SLOTS

HeightPrior = Literal["adaptive", "published"]
IntervalCount = Literal["auto"] | int | Sequence[int]

_AUTO_SLOTS, _MOST_AUTO_SLOTS = 10, 40
_CROWDED = 0.25
# An interval has three parameters. With fewer rows than this for each, intervals interpolate them.
ROWS_AN_INTERVAL = 4
CHAINS, _GPU_CHAINS = 4, 32
_KEPT_DRAWS = 12_000  # over all chains
_GROUP_DRAWS = 20_000_000


@dataclass(frozen=True)
class Settings:
    """The options of `fit_bliss`, checked before any data are read."""

    family: FamilyName = "auto"
    incomplete: Incomplete = "refuse"
    snv: bool | Mapping[str, bool] = False
    derivative: int | Mapping[str, int] = 0
    derivative_points: int | Mapping[str, int] = 11
    weighting: Weighting = "capped"
    expert_level: ExpertLevel = "own"
    n_intervals: IntervalCount = "auto"
    max_intervals: int | None = None
    prior: HeightPrior = "adaptive"
    sigma_range: Range | None = None
    length_range: Range | Mapping[str, Range] | None = None
    seed: int = 0
    chains: int | None = None
    min_ess: int = 400
    max_draws: int | None = None
    max_seconds: float | None = None
    device: DeviceChoice = "auto"
    progress: bool = False

    def __post_init__(self) -> None:
        vars(self)["seed"] = as_seed(self.seed)
        vars(self)["sigma_range"] = _as_range(self.sigma_range, "sigma_range")
        for lengths in _each(self.length_range):
            _as_range(lengths, "length_range")
        kinds = {"prior": HeightPrior, "weighting": Weighting, "expert_level": ExpertLevel}
        kinds |= {"family": FamilyName, "incomplete": Incomplete}
        for order in _each(self.derivative):
            as_count(order, "derivative", 0, 2)
        for points in _each(self.derivative_points):
            as_count(points, "derivative_points", 3)
        for name, kind in kinds.items():
            if getattr(self, name) not in (choices := get_args(kind)):
                raise JelicitError(f"{name} is {getattr(self, name)!r}; use one of {choices}.")
        as_count(self.seed, "seed")
        as_count(self.min_ess, "min_ess", 1)
        for name, least in {"chains": 2, "max_draws": 20, "max_intervals": 1}.items():
            if getattr(self, name) is not None:
                as_count(getattr(self, name), name, least)
        seconds = self.max_seconds
        if seconds is not None and not (isinstance(seconds, Real) and 0 < float(seconds) < np.inf):
            raise JelicitError(f"max_seconds is {seconds!r}; give a number of seconds above 0.")
        check_device(self.device)
        for count in np.ravel(self.n_intervals).tolist() if self.count_is_fixed else ():
            if type(count) is not int or count < 1:
                raise JelicitError(f"n_intervals is {count!r}; give 'auto' or a whole number > 0.")

    @property
    def n_chains(self) -> int:
        """On a GPU more chains take no longer."""
        return self.chains or (_GPU_CHAINS if self.device == "gpu" else CHAINS)

    def kept_draws(self, groups: int) -> int:
        """The most draws that are kept of each chain; a longer run is thinned."""
        in_all = min(max(_KEPT_DRAWS, 3 * self.min_ess), 20 * _KEPT_DRAWS)
        in_all = min(in_all, max(_GROUP_DRAWS // max(groups, 1), 3 * self.min_ess))
        return max(in_all // self.n_chains, 250)

    @property
    def count_is_fixed(self) -> bool:
        """Whether K is given rather than averaged over."""
        return not (isinstance(self.n_intervals, str) and self.n_intervals == "auto")

    def initial_prior(self, layout: Layout, slots: list[int], rows: float) -> InitialPrior:
        """The prior before any row is seen, with so many slots for each covariate."""
        pairs = _by_covariate(self.length_range, layout, None)
        lengths = [_as_range(pair, "length_range") for pair in pairs]
        return InitialPrior(self.prior, slots, self.count_is_fixed, lengths, self.sigma_range, rows)

    def treatments(self, layout: Layout) -> dict[str, Treatment]:
        """The transforms of those covariates that have any."""
        options = [(self.snv, False), (self.derivative, 0), (self.derivative_points, 11)]
        each = (_by_covariate(given, layout, usual) for given, usual in options)
        return {
            name: Treatment(snv=bool(snv), derivative=int(order), window=int(points))
            for name, snv, order, points in zip(layout.covariate_names, *each, strict=True)
            if snv or order
        }

    def slots(self, covariates: int, rows: float) -> list[int]:
        """The most intervals that each functional covariate may have, to begin with."""
        shared = min(2 * _AUTO_SLOTS, int(rows / ROWS_AN_INTERVAL))
        auto = self.max_intervals or max(min(_AUTO_SLOTS, shared // covariates), 2)
        counts = np.ravel(self.n_intervals if self.count_is_fixed else auto).tolist()
        if len(counts) not in (1, covariates):
            raise JelicitError(
                f"n_intervals has {len(counts)} numbers for {covariates} functional covariates; "
                "give one number, or one for each."
            )
        counts *= covariates // len(counts)
        if sum(counts) > MAX_SLOTS:
            raise JelicitError(
                f"That makes {sum(counts)} intervals and the limit is {MAX_SLOTS} in all; "
                "lower n_intervals or max_intervals."
            )
        return counts

    def more_slots(self, slots: list[int], full_shares: list[float], rows: float) -> list[int]:
        """`slots`, with more for covariates whose draws often fill theirs.

        A posterior pressed against the bound on K fits worse, and has far higher barriers between
        its modes.
        """
        grown, in_all = list(slots), min(MAX_SLOTS, int(rows / ROWS_AN_INTERVAL))
        if not self.count_is_fixed and self.max_intervals is None:
            for index in np.flatnonzero(np.greater(full_shares, _CROWDED)):
                room = min(_MOST_AUTO_SLOTS - grown[index], max(in_all - sum(grown), 0))
                grown[index] += min(_AUTO_SLOTS, grown[index], room)
        return grown


def _by_covariate(given: Any, layout: Layout, usual: Any) -> list[Any]:
    positions = range(len(layout.grids))
    if not isinstance(given, Mapping):
        return [given for _ in positions]
    by_position = {layout.index(name): value for name, value in given.items()}
    return [by_position.get(position, usual) for position in positions]


def _each(given: object) -> list[object]:
    return list(given.values()) if isinstance(given, Mapping) else [given]


def _as_range(given: object, name: str) -> Range | None:
    if given is None:
        return None
    values = as_floats(given, name).ravel()
    if len(values) != 2 or not 0 < values[0] * 1.001 < values[1] < values[0] * 1e12:
        raise JelicitError(
            f"{name} is {given!r}; give a lower and a higher positive number, between which you "
            "are 90% sure that it lies."
        )
    return float(values[0]), float(values[1])
