"""Fitting judgements, against loops over SciPy's Levenberg–Marquardt."""

import importlib.util
import sys
import warnings
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from scipy import special

import jelicit as je
from benchmarks.harness import Row, Timing, measure
from benchmarks.peer import cost, scipy_dirichlet, scipy_fit

QUARTILES = np.array([0.25, 0.5, 0.75])
TAILS = np.array([0.05, 0.5, 0.95])
QUESTIONS = np.array([QUARTILES, [1 / 3, 0.5, 2 / 3]])
PEER = "SciPy lm loop"


def run(quick: bool) -> Iterator[Row]:
    """The rows of this suite."""
    batch, families, sample = (300, 100, 5) if quick else (200_000, 10_000, 300)

    values, probs = mixed_judgements(batch)
    for loss, target in [("tails", 350), ("shelf", 200)]:
        yield _beta_row("ordinary and hard", loss, values, probs, sample, target)
    yield _beta_row("skewed tails", "tails", *skewed_tails(batch), sample)

    yield from _against_preliz(batch, sample)

    values, probs = values[:families], probs[:families]
    ours = measure(lambda: je.fit_distributions(values, probs, 0, 1))
    names = [name for name in ours.result if name != "quantile"]

    def scipy_families(values: Any, probs: Any) -> list[float]:
        return [scipy_fit(name, values, probs)[1] for name in names]

    def no_worse(fits: Any, values: Any, probs: Any, theirs: Any) -> bool:
        own = [cost(fits[name].cdf, values, probs, cut=fits[name].mass_cut) for name in names]
        # These can improve without end, and are followed only until the gain is slight.
        endless = [name == "skewnormal" or fits[name].mass_cut > 0.5 for name in names]
        slack = np.where(endless, 2e-5, 1e-7)
        return len(names) == 12 and bool(np.all(own <= theirs + slack))

    peer = measure(lambda: _loop(scipy_families, values, probs, sample), 1)
    cases = enumerate(zip(values, probs, peer.result, strict=False))
    correct = all(no_worse(ours.result.at(i), *case) for i, case in cases)
    yield _row("Every family, batched", "set", ours, families, peer, sample, correct, 300)

    one = (np.array([0.22, 0.3, 0.35]), QUARTILES)
    ours = measure(lambda: je.fit_distributions(*one, 0, 1), 20)
    peer = measure(lambda: np.array(scipy_families(*one)))
    correct = no_worse(ours.result, *one, peer.result)
    yield _row("Every family, one call", "call", ours, 1, peer, 1, correct)

    sets = noisy_dirichlet_experts(batch // 4)
    for rule in ("opt", "judgements"):
        ours = measure(lambda rule=rule: je.fit_dirichlet(sets, QUARTILES, n=rule))
        peer = measure(
            lambda rule=rule: np.array(
                [scipy_dirichlet(s, QUARTILES, rule) for s in sets[:sample]]
            ),
            1,
        )
        correct = np.allclose(ours.result.concentration[:sample], peer.result, rtol=1e-3)
        name = f"Dirichlet of three categories, n={rule!r}"
        yield _row(name, "expert", ours, len(sets), peer, sample, correct)

    yield _tilted_row(2 if quick else 30)


def _beta_row(
    name: str, loss: str, values: Any, probs: Any, sample: int, target: float | None = None
) -> Row:
    ours = measure(lambda: je.fit_beta(values, probs, loss=loss))
    peer = measure(
        lambda: _loop(lambda *x: scipy_fit("beta", *x, loss=loss)[1], values, probs, sample), 1
    )
    own = [cost(ours.result.at(i).cdf, values[i], probs[i], loss) for i in range(sample)]
    correct = ours.result.ok.all() and np.all(own <= peer.result + 1e-9)
    return _row(
        f"Beta fits, {name}, {loss=}", "fit", ours, len(values), peer, sample, correct, target
    )


def _tilted_row(count: int) -> Row:
    """Simulated experts whose four categories have unequal spreads and skews."""
    rng = np.random.default_rng(0)
    centres = special.logit(rng.dirichlet([3] * 4, count))[..., None]
    values = special.expit(centres + [-1, 0, 1] * rng.uniform(0.3, 2, (count, 4, 3)))
    fits = [je.fit_dirichlet(own, TAILS) for own in values]
    ours = measure(lambda: [fit.tilted() for fit in fits], 1)
    draws = np.array([prior.sample(10_000, seed=0) for prior in ours.result])
    correct = abs((draws[..., None] <= values[:, None]).mean(axis=1) - TAILS).max() < 0.02
    return Row("Tilted Dirichlet of four categories", "set", ours.seconds / count, bool(correct))


def _against_preliz(batch: int, sample: int) -> Iterator[Row]:
    if not importlib.util.find_spec("preliz"):
        print("Skipping PreliZ: install the `benchmarks` extra.", file=sys.stderr)
        return
    preliz = importlib.import_module("preliz")
    warnings.filterwarnings("ignore", r"\s*The expected masses")  # PreliZ, of every inexact fit
    values = noisy_dirichlet_experts(batch // 3).reshape(-1, 3)
    peer = measure(
        lambda: [preliz.quartile(preliz.Beta(), *row, plot=False).alpha for row in values[:sample]],
        1,
    )
    for name, given in [("batched", values), ("one call", values[:1])]:
        ours = measure(lambda given=given: je.fit_beta(given, QUARTILES), 5)
        correct = np.allclose(ours.result.alpha[:sample], peer.result[: len(given)], rtol=1e-2)
        seconds = ours.seconds / len(given)
        yield Row(
            f"Beta from quartiles, {name}", "fit", seconds, correct, "PreliZ", peer.seconds / sample
        )


def mixed_judgements(count: int) -> tuple[Any, Any]:
    """Simulated triples: typical, rare, near 1, tight, U-shaped and lopsided, in equal shares."""
    rng = np.random.default_rng(0)
    kind = np.arange(count)[:, None] % 6
    probs = QUESTIONS[rng.integers(2, size=count)]
    extreme = rng.uniform(4, 11, (count, 1))
    centre = np.select([kind == 1, kind == 2], [-extreme, extreme], rng.normal(size=(count, 1)))
    spreads = np.array([[0.15, 1], [0.3, 2], [0.3, 2], [0.002, 0.02], [4, 9], [0.2, 1.5]])
    spread = np.exp(rng.uniform(*np.log(spreads[kind]).transpose(2, 0, 1)))
    stretch = np.exp(rng.normal(size=(count, 3)) * np.where(kind == 5, 1.2, 0.2))
    return special.expit(centre + spread * special.ndtri(probs) * stretch), probs


def skewed_tails(count: int) -> tuple[Any, Any]:
    """Simulated 5%, 50% and 95% points, whose two sides differ up to tenfold in the logit."""
    rng = np.random.default_rng(0)
    sides = [-1, 0, 1] * 10 ** rng.uniform(-0.5, 0.5, (count, 3))
    return special.expit(rng.normal(size=(count, 1)) + sides), np.tile(TAILS, (count, 1))


def noisy_dirichlet_experts(count: int) -> Any:
    """Quartiles from simulated experts who hold one Dirichlet and err a little."""
    reached = np.sort(QUARTILES + np.random.default_rng(0).normal(0, 0.03, (count, 3, 3)))
    alpha = np.array([[17.0], [9.0], [5.0]])
    return special.betaincinv(alpha, alpha.sum() - alpha, reached)


def _loop(function: Callable[..., Any], values: Any, probs: Any, count: int) -> Any:
    return np.array([function(*case) for case in zip(values[:count], probs[:count], strict=True)])


def _row(
    name: str,
    unit: str,
    ours: Timing[Any],
    count: int,
    peer: Timing[Any],
    peer_count: int,
    correct: Any,
    target: float | None = None,
) -> Row:
    seconds, extra = ours.seconds / count, max(ours.first - ours.seconds, 0.0)
    return Row(name, unit, seconds, bool(correct), PEER, peer.seconds / peer_count, extra, target)
