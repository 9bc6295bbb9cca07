"""Bliss studies: simulated data and experts, fitted under each weighting."""

from collections.abc import Iterator, Sequence
from typing import Annotated, Any, Literal, get_args

import numpy as np
from pydantic import Field

from jelicit import bliss
from jelicit._core.arrays import Floats
from jelicit._core.errors import JelicitError
from jelicit._numerics.grids import cell_edges
from jelicit._runtime.devices import ACCELERATOR, device
from jelicit.bliss.experts import ExpertLevel, Weighting
from jelicit.bliss.limits import MAX_DRAWS, MAX_SLOTS
from jelicit.bliss.settings import HeightPrior
from jelicit.bliss.simulation import BetaShape, Roughness
from jelicit.study._parts import Job, Kind
from jelicit.study._schema import Schema, Values, Whole, number, whole
from jelicit.study._tally import tally
from jelicit.study.result import Score

MAX_VALUES = 50_000_000  # in one replicate's curves
_SUPPORT_SHARE = 0.05  # of the largest |β|: smooth shapes are nowhere exactly zero


_DATA = ("n", "p", "shape", "curves", "signal_to_noise", "family", "group_size", "group_sd")
_PANEL = ("n_experts", "n_curves", "certainty", "belief", "bias", "dependence", "noise", "offset")
_FIT = ("expert_level", "n_intervals", "prior", "chains", "min_ess", "max_draws")


class _CurveSettings(Schema):
    n: Whole = whole(100, 3, MAX_VALUES)
    p: Whole = whole(100, 10, bliss.MAX_GRID_POINTS)
    shape: BetaShape = "steps"
    curves: Roughness = "rough"
    signal_to_noise: float = number(5.0, 1e-6, 1e6)
    family: Literal["gaussian", "student", "binomial", "poisson"] = "gaussian"
    fitted_family: Literal["same", "gaussian", "student"] = "same"
    group_size: Whole = whole(1, 1, MAX_VALUES)
    group_sd: float = number(1.0, 0, 100)
    random_intercepts: bool = True
    n_experts: Whole = whole(2, 0, 1000)
    n_curves: Whole = whole(10, 1, 100_000)
    certainty: float = number(0.8, 0, 1, ", such as 0.8 for 80%")
    belief: BetaShape | None = None
    bias: float = number(0.0, 0, 100)
    dependence: float = number(0.0, 0, 1)
    noise: float = number(1.0, 0, 100)
    offset: float = number(0.0, -100, 100)
    expert_level: ExpertLevel = "own"
    stated_dependence: float | None = number(None, 0, 1)
    n_intervals: Literal["auto"] | Annotated[Whole, Field(ge=1, le=MAX_SLOTS)] = Field(
        "auto", description=f"give 'auto' or a whole number from 1 to {MAX_SLOTS}"
    )
    prior: HeightPrior = "adaptive"
    chains: Whole = whole(4, 2, 64)
    min_ess: Whole = whole(400, 1, MAX_DRAWS)
    max_draws: Whole = whole(16_000, 20, MAX_DRAWS)
    interval: float = number(0.9, 1e-3, 1 - 1e-6, ", such as 0.9 for 90%")


def _check(settings: Values, _: Sequence[str]) -> None:
    if settings["fitted_family"] != "same" and settings["family"] in ("binomial", "poisson"):
        raise JelicitError(
            f"A {settings['fitted_family']} fit to {settings['family']} data has β on another "
            "scale, which cannot be scored; leave out fitted_family."
        )
    values = (settings["n"] + settings["n_experts"] * settings["n_curves"]) * settings["p"]
    if values > MAX_VALUES:
        raise JelicitError(
            f"A replicate's curves would hold {values:,} values and the limit is {MAX_VALUES:,}; "
            "lower n, p or the number of pseudo-observations."
        )


def _scores(settings: Values) -> dict[str, Score]:
    scores = {
        "beta_rmse": Score("L2 error of the posterior mean of β"),
        "prediction_rmse": Score("RMSE of the mean response to a new curve, in units of σ"),
        "support_error": Score("Share of the domain wrongly in or out of the support"),
        "support_recall": Score("Share of the true support that is found", 1.0),
        "coverage": Score("Coverage of the pointwise intervals for β", settings["interval"]),
        "interval_width": Score("Mean width of the pointwise intervals for β", None),
        "unconverged_rate": Score("Share of fits that did not converge"),
        "failure_rate": Score("Share of fits that gave no result"),
    }
    if settings["shape"] == "zero":
        del scores["support_recall"]
    return scores


def _no_judgements(_: Values) -> tuple[int, int]:
    raise JelicitError("Distortions act on judgements of proportions; a Bliss study takes none.")


def _measure(post: bliss.BlissPosterior, data: bliss.Simulated, interval: float) -> dict[str, Any]:
    """One fit's scores, with squares for a root mean square."""
    widths, truth = np.diff(cell_edges(data.grid)), data.beta
    error, band = post.beta_mean - truth, post.credible_band(interval)
    offset = post.draws.mean_regression(np.zeros((1, len(truth))))[0] - 1
    # New curves are standard normal rows times the factor, and the linear predictor is scored.
    slopes = data.curve_factor @ (post.draws.mean_slopes - truth * widths)
    support = np.abs(truth) > _SUPPORT_SHARE * np.abs(truth).max()
    found = post.support_probability >= 0.5
    return {
        "beta_rmse": widths @ error**2,
        "prediction_rmse": (offset**2 + slopes @ slopes) / data.sigma**2,
        "support_error": widths @ (found != support),
        "support_recall": widths @ (found & support) / (widths @ support or np.nan),
        "coverage": widths @ ((band.lower <= truth) & (truth <= band.upper)),
        "interval_width": widths @ (band.upper - band.lower),
        "unconverged_rate": not post.converged,
        "failure_rate": 0.0,
    }


def _replicate(job: Job, index: int) -> tuple[bliss.Simulated, list[dict[str, Any]], list[int]]:
    """The data, the fits to make, and each rule's fit. All share the data, experts and seed."""
    settings = job.settings
    for_data, for_panel, for_fit = np.random.SeedSequence(job.seed, spawn_key=[index]).spawn(3)
    data = bliss.simulate(**{name: settings[name] for name in _DATA}, seed=for_data)
    panel = bliss.simulate_experts(
        data, **{name: settings[name] for name in _PANEL}, seed=for_panel, family=settings["family"]
    )
    stated = settings["stated_dependence"]
    dependence = settings["dependence"] if stated is None else stated
    options = {name: settings[name] for name in _FIT}
    family = settings["family" if settings["fitted_family"] == "same" else "fitted_family"]
    options |= {"family": family, "dependence": dependence}
    if settings["group_size"] > 1 and settings["random_intercepts"]:
        options["groups"] = np.arange(len(data.y)) // settings["group_size"]
    if family == "gaussian" and "groups" not in options:
        options["x"] = bliss.summarise(data.x, data.y, data.grid)
    else:
        options |= {"x": data.x, "y": data.y, "grid": data.grid}
    options["seed"] = int(for_fit.generate_state(1)[0])

    cases, keys = {}, []  # weightings often agree, and then one fit serves them
    for rule in job.rules:
        experts: Any = [] if rule == "none" else panel
        weighting: Any = "naive" if rule == "none" else rule
        weights = bliss.expert_weights(
            [e.certainty for e in experts], len(data.y), dependence, weighting
        )
        keys.append(tuple(weight.tobytes() for weight in weights))
        cases.setdefault(keys[-1], options | {"experts": experts, "weighting": weighting})
    return data, list(cases.values()), [list(cases).index(key) for key in keys]


def _scored(
    fits: list[tuple[bliss.Simulated, dict[str, Any]]], interval: float
) -> list[dict[str, Any]]:
    """All fits together; if one fails, each half again, so that it spoils no other."""
    try:
        posts = bliss.fit_bliss_many(case for _, case in fits)
        return [_measure(post, data, interval) for post, (data, _) in zip(posts, fits, strict=True)]
    except JelicitError, np.linalg.LinAlgError:
        if half := len(fits) // 2:
            return _scored(fits[:half], interval) + _scored(fits[half:], interval)
        return [{"failure_rate": 1.0}]


def _chunk_replicates(settings: Values, asked: int | None) -> int:
    """An accelerator needs the chains of many replicates at once."""
    rows = settings["n"] + settings["n_experts"] * settings["n_curves"] + 16 * settings["p"]
    most = max(MAX_VALUES // (rows * settings["p"]), 1)
    return min(asked or device().study_replicates, ACCELERATOR.study_replicates, most)


def _compute(job: Job) -> Iterator[tuple[Floats, Floats]]:
    indices = range(job.part.start, job.part.stop)
    size = _chunk_replicates(job.settings, job.chunk_size)
    for start in range(0, len(indices), size):
        replicates = [_replicate(job, index) for index in indices[start : start + size]]
        fits = [(data, case) for data, cases, _ in replicates for case in cases]
        scored, table = iter(_scored(fits, job.settings["interval"])), []
        for _, cases, of_rule in replicates:
            own = [next(scored) for _ in cases]
            table.append([[own[fit].get(name, np.nan) for name in job.scores] for fit in of_rule])
        values = np.array(table, float).T  # (score, rule, replicate)
        yield tally(values, job.baseline), values


KIND = Kind(
    settings=_CurveSettings,
    rules=("none", *get_args(Weighting)),
    default_rules=("none", *get_args(Weighting)),
    default_replicates=50,
    check=_check,
    scores=_scores,
    judgement_shape=_no_judgements,
    compute=_compute,
    chunk_replicates=_chunk_replicates,
    chunks_in_part=1,
    # A fit has a thread for each chain; one more fit covers its serial steps.
    threads=lambda settings: (
        device().threads // settings["chains"] + 1 if device().is_host else device().threads
    ),
)
