"""The functions that fit Bliss."""

import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from jax import Array
from numpy.typing import ArrayLike

from jelicit._core.errors import JelicitError
from jelicit._runtime.devices import DeviceChoice
from jelicit._runtime.edges import edge
from jelicit.bliss._data.rows import Curves, Grids
from jelicit.bliss._data.scalars import Scalars
from jelicit.bliss._data.source import Incomplete
from jelicit.bliss._data.statistics import Statistics
from jelicit.bliss._model.design import Design
from jelicit.bliss._model.families import FamilyName
from jelicit.bliss._model.priors import Range
from jelicit.bliss._problem import MODEL_CORE, Problem
from jelicit.bliss._sampler.drivers import finish_all
from jelicit.bliss._sampler.requests import Sampling
from jelicit.bliss.experts import Expert, ExpertLevel, Weighting
from jelicit.bliss.posterior import BlissPosterior
from jelicit.bliss.settings import CHAINS, HeightPrior, IntervalCount


@edge(MODEL_CORE)
def fit_bliss(
    x: Curves | Statistics,
    y: ArrayLike | None = None,
    grid: Grids = None,
    *,
    z: Scalars = None,
    family: FamilyName = "auto",
    groups: ArrayLike | None = None,
    weights: ArrayLike | None = None,
    trials: ArrayLike | None = None,
    exposure: ArrayLike | None = None,
    incomplete: Incomplete = "refuse",
    snv: bool | Mapping[str, bool] = False,
    derivative: int | Mapping[str, int] = 0,
    derivative_points: int | Mapping[str, int] = 11,
    experts: Sequence[Expert] = (),
    dependence: ArrayLike | None = None,
    weighting: Weighting = "capped",
    expert_level: ExpertLevel = "own",
    n_intervals: IntervalCount = "auto",
    max_intervals: int | None = None,
    prior: HeightPrior = "adaptive",
    sigma_range: Range | None = None,
    length_range: Range | Mapping[str, Range] | None = None,
    seed: int | Array = 0,
    chains: int | None = None,
    min_ess: int = 400,
    max_draws: int | None = None,
    max_seconds: float | None = None,
    device: DeviceChoice = "auto",
    progress: bool = False,
) -> BlissPosterior:
    """Explain y by μ + zᵀγ + Σ ∫ x(t) β(t) dt, with each β a sparse step function.

    Parameters
    ----------
    x
        Curves, a row each: an (n, p) array, memory map, ``.npy`` path or Dask array; a list or
        dict of these for several functional covariates; an iterable of ``(x, y)`` or
        ``(x, y, z)`` batches; or `Statistics`. NaN inside a curve is interpolated and counted.
    y
        The n responses. If `x` and `y` or `z` are pandas objects, rows are matched by label.
    grid
        The p increasing positions of the columns, in any units; or a list or dict of grids. By
        default, the numbers that head a DataFrame.
    z
        Scalar covariates, as an (n, d) array or a DataFrame. Text and categorical ones are factors.
    family
        ``"gaussian"``; ``"student"``, which outliers barely move; ``"binomial"``, for two classes
        or successes in `trials`; or ``"poisson"``, for counts over an `exposure`, with any
        overdispersion. ``"auto"`` is binomial if y has two values, else Gaussian.
    groups
        The subject or site of each row, for a random intercept. This and the next three may also
        name a column of `z`.
    weights
        A row of weight 2 counts as two rows.
    trials, exposure
        For each row, or one number for all. Either settles an ``"auto"`` family.
    incomplete
        Where curves stop short: ``"drop"`` those rows, ``"cut"`` all curves to the range that they
        share, or ``"complete"`` them from the whole ones. Each leaves out rows that lack a number.
    snv, derivative, derivative_points
        For spectra: the standard normal variate, then a Savitzky–Golay derivative of order 1 or 2
        over so many points. Each may be a dict by covariate. New curves are treated alike.
    experts, dependence, weighting
        `PseudoData` and `WindowBelief`, and how they are weighed; see `expert_weights`. A
        DataFrame of dependences is matched to the experts by name.
    expert_level
        With ``"own"``, each expert has an offset from the data's level, and σ is learnt from the
        observed rows alone. ``"shared"`` is the model of Grollemund et al.
    n_intervals
        K for each functional covariate, or ``"auto"`` to average over it.
    max_intervals
        The largest K under ``"auto"``. By default it is 10, or less with three or more
        covariates, and grows to at most 40 if the data press against it; but it is never above a
        quarter of the rows.
    prior
        ``"adaptive"`` learns the scale of the heights; ``"published"`` is that of R bliss.
    sigma_range, length_range
        What is known of σ, and of the length of a window in the grid's units: a lower and a higher
        number between which you are 90% sure that it lies. Lengths may be a dict by covariate.
    seed
        The same seed, a whole number or a JAX key, gives the same draws on the same device.
    chains
        By default 4, or 32 with ``device="gpu"``.
    min_ess
        Sampling ends when R-hat ≤ 1.01 and ESS ≥ `min_ess` throughout. Otherwise it ends, with
        ``converged`` false, after about two CPU minutes of work, or sooner if that plainly would
        not be enough. Ctrl-C returns the last finished round.
    max_draws, max_seconds
        Limits on the iterations of each chain, and on the time spent sampling. Either takes the
        place of that budget.
    device
        ``"auto"`` takes a GPU, if there is one, for work that would take the cores longer.
    progress
        Show progress bars on standard error during long work.

    Examples
    --------
    >>> from jelicit.bliss import simulate
    >>> x, y, grid, *_ = simulate(n=2000, p=41, signal_to_noise=20)
    >>> post = fit_bliss(x, y, grid)
    >>> post.converged, len(post.support())
    (True, 3)
    """
    post = Problem.of(**locals()).solve(keeps_rounds=True)
    if post.record.ending == "interrupt":
        warnings.warn(f"Interrupted; this is the last finished round. {post!r}", stacklevel=4)
    return post


def fit_bliss_many(
    cases: Iterable[Mapping[str, Any]], *, vmapped: bool | None = None, **options: Any
) -> Iterator[BlissPosterior]:
    """Fit many independent data sets, and yield their posteriors in order.

    Cases are read as they are needed, so memory does not grow with their number.

    Parameters
    ----------
    cases
        The arguments of `fit_bliss` for each fit, by name.
    vmapped
        True takes the GPU's path, one vmapped program, even on a CPU. False is ``device="cpu"``.
    options
        Arguments of `fit_bliss` that the cases share.

    Examples
    --------
    >>> from jelicit.bliss import simulate
    >>> sets = [simulate(n=50, p=20, seed=seed) for seed in range(3)]
    >>> cases = ({"x": data.x, "y": data.y} for data in sets)
    >>> [post.converged for post in fit_bliss_many(cases, grid=sets[0].grid)]
    [True, True, True]
    """

    if vmapped is False:
        options["device"] = "cpu"

    def sampling(number: int, case: Mapping[str, Any]) -> Sampling[BlissPosterior]:
        try:
            if not isinstance(case, Mapping) or "x" not in {**options, **case}:
                raise JelicitError("Give a dict such as {'x': x, 'y': y, 'grid': grid}.")
            problem = Problem.of(**{"chains": CHAINS, **options, **case})
            return (yield from replace(problem, vmapped=bool(vmapped)).sampling())
        except JelicitError as error:
            raise JelicitError(f"Case {number}: {error}") from None

    fits = (sampling(*pair) for pair in enumerate(cases, start=1))
    return finish_all(fits, "gpu" if vmapped else options.get("device", "auto"))


@edge(MODEL_CORE)
def make_design(
    x: Curves | Statistics, y: ArrayLike | None = None, grid: Grids = None, **options: Any
) -> Design:
    """The argument of `bliss_model`, from the arguments of `fit_bliss`."""
    problem = Problem.of(x, y, grid, **options)
    if problem.surrogate:
        raise JelicitError(
            "`bliss_model` is the Gaussian model with no groups; give family='gaussian' and no "
            "groups, or use `fit_bliss`."
        )
    return problem.design()[0]
