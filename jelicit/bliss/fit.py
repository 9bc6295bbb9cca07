"""The functions that fit Bliss."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from jax import Array
from numpy.typing import ArrayLike

from jelicit._core.errors import JelicitError
from jelicit._runtime.edges import edge
from jelicit.bliss._data.rows import Curves, Grids, Scalars
from jelicit.bliss._data.statistics import Statistics
from jelicit.bliss._model.design import Design
from jelicit.bliss._problem import MODEL_CORE, Problem
from jelicit.bliss._sampler.lockstep import Sampling, finish_all
from jelicit.bliss.experts import PseudoData, Weighting
from jelicit.bliss.limits import MAX_DRAWS
from jelicit.bliss.posterior import BlissPosterior
from jelicit.bliss.settings import HeightPrior, IntervalCount


@edge(MODEL_CORE)
def fit_bliss(
    x: Curves | Statistics,
    y: ArrayLike | None = None,
    grid: Grids = None,
    *,
    z: Scalars = None,
    experts: Sequence[PseudoData] = (),
    dependence: ArrayLike | None = None,
    weighting: Weighting = "capped",
    n_intervals: IntervalCount = "auto",
    max_intervals: int | None = None,
    prior: HeightPrior = "adaptive",
    seed: int | Array = 0,
    chains: int = 4,
    min_ess: int = 400,
    max_draws: int = MAX_DRAWS,
    progress: bool = False,
) -> BlissPosterior:
    """Fit y = μ + zᵀγ + Σ ∫ x(t) β(t) dt + ε, with each β a sparse step function.

    Parameters
    ----------
    x
        Curves, a row each: an (n, p) array, memory map, ``.npy`` path or Dask array; a list or
        dict of these for several functional covariates; an iterable of ``(x, y)`` or
        ``(x, y, z)`` batches; or `Statistics`. NaN inside a curve is interpolated and counted.
    y
        The n responses.
    grid
        The p increasing positions of the columns, in any units; or a list or dict of grids.
    z
        Scalar covariates, as an (n, d) array or a DataFrame.
    experts, dependence, weighting
        Pseudo-data and how they are weighed; see `expert_weights`. A DataFrame of dependences is
        matched to the experts by name.
    n_intervals
        K for each functional covariate, or ``"auto"`` to average over it.
    max_intervals
        The largest K under ``"auto"``. By default it is 10, or less with three or more
        covariates, and grows to at most 40 if the data press against it.
    prior
        ``"adaptive"`` learns the scale of the heights; ``"published"`` is that of R bliss.
    seed, chains
        The same seed, a whole number or a JAX key, gives the same draws.
    min_ess, max_draws
        Sampling ends when R-hat ≤ 1.01 and ESS ≥ `min_ess` throughout, or else after `max_draws`
        iterations of each chain, with ``converged`` false.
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
    return Problem.of(**locals()).solve()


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
        Whether the chains of all fits run as one vmapped program on JAX's default device, or in
        threads on the CPU. By default an accelerator takes any 256 or more chains of like shape.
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

    def sampling(number: int, case: Mapping[str, Any]) -> Sampling[BlissPosterior]:
        try:
            if not isinstance(case, Mapping) or "x" not in {**options, **case}:
                raise JelicitError("Give a dict such as {'x': x, 'y': y, 'grid': grid}.")
            return (yield from Problem.of(**{**options, **case}).sampling())
        except JelicitError as error:
            raise JelicitError(f"Case {number}: {error}") from None

    return finish_all((sampling(*pair) for pair in enumerate(cases, start=1)), vmapped)


@edge(MODEL_CORE)
def make_design(
    x: Curves | Statistics, y: ArrayLike | None = None, grid: Grids = None, **options: Any
) -> Design:
    """The argument of `bliss_model`, from the arguments of `fit_bliss`."""
    return Problem.of(x, y, grid, **options).design()[0]
