"""A robustness study, against the same study as a loop over SciPy."""

import tempfile
from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy import special

import jelicit as je
from benchmarks.elicitation import PEER, QUARTILES
from benchmarks.harness import Row, measure
from benchmarks.peer import scipy_fit, scipy_search

TRUTH, NOISE, ROUNDING = np.array([17.0, 9.0, 5.0]), 0.05, 0.01
INTERVAL, SAMPLE_SIZE = 0.9, 30
STUDY = {"truth": TRUTH, "noise": NOISE, "rounding": ROUNDING}

PROBITS = special.ndtri(QUARTILES)
PROBIT_SD = 2 * NOISE * np.sqrt(2 * np.pi * QUARTILES * (1 - QUARTILES)) * np.exp(PROBITS**2 / 2)


def run(quick: bool) -> Iterator[Row]:
    """The rows of this suite."""
    experts, sample = (20_000, 100) if quick else (1_000_000, 2000)

    def study() -> je.StudyResult:
        with tempfile.TemporaryDirectory() as folder:
            return je.run_study(STUDY | {"replicates": experts}, folder)

    ours = measure(study, 1 if quick else 2)
    peer = measure(lambda: scipy_study(sample), 1)
    correct = same_means(ours.result, peer.result) and same_experts(100)
    yield Row(
        f"Study of {experts:,} experts, seven rules",
        "expert",
        ours.seconds / experts,
        correct,
        PEER,
        peer.seconds / sample,
        max(ours.first - ours.seconds, 0.0),
        150,
    )


def same_means(ours: je.StudyResult, theirs: dict[str, Any]) -> bool:
    """Whether the two studies agree within Monte Carlo error. Their random numbers differ."""
    agree = []
    for name, values in theirs.items():
        estimate, error = (ours.table(name, c).to_numpy()[0] for c in ("estimate", "mcse"))
        if name.endswith("_rmse"):
            estimate, error = estimate**2, 2 * estimate * error
        error = error * np.sqrt(1 + ours.config["replicates"] / len(values))
        agree.append(np.all(np.abs(np.nanmean(values, axis=0) - estimate) <= 5 * error + 1e-12))
    return all(agree)


def same_experts(count: int) -> bool:
    """Whether the loop gives jelicit's values, expert by expert, from jelicit's judgements."""
    config = STUDY | {"replicates": count}
    ours = je.run_study(config, keep_replicates=True).replicates()
    judgements = je.study.simulated_judgements(config)[:, 0]
    theirs = [prior_scores(scipy_rules(values)[0]) for values in judgements]
    return all(
        np.allclose(ours[name], np.ravel([scores[name] for scores in theirs]), atol=1e-3)
        for name in ("log_n_bias", "mean_bias_1", "kl", "hellinger")
    )


def scipy_study(count: int) -> dict[str, Any]:
    """Each score's values, shape (experts, rules). Only the fits need a loop.

    The verdict's χ² test is left out, to the loop's advantage.
    """
    rng, alpha = np.random.default_rng(0), TRUTH[:, None]
    reached = special.ndtr(np.sort(PROBITS + PROBIT_SD * rng.standard_normal((count, 3, 3))))
    judgements = np.round(special.betaincinv(alpha, TRUTH.sum() - alpha, reached) / ROUNDING)
    d, mean_sum = map(np.array, zip(*map(scipy_rules, judgements * ROUNDING), strict=True))

    proportions = rng.dirichlet(TRUTH, (count, 1))
    counts = rng.multinomial(SAMPLE_SIZE, proportions)
    after, true_after = d + counts, TRUTH + counts

    def coverage(d: Any) -> Any:
        cdf = special.betainc(d, d.sum(axis=-1, keepdims=True) - d, proportions)
        return (np.abs(2 * cdf - 1) <= INTERVAL).mean(axis=-1)

    error = after / after.sum(axis=-1, keepdims=True) - proportions
    return prior_scores(d) | {
        "coverage": coverage(d),
        "posterior_rmse": (error**2).mean(axis=-1),
        "posterior_kl": divergence(true_after, after),
        "posterior_coverage": coverage(after),
        "review_rate": 1.0 * (np.abs(mean_sum - 1) > 0.1)[:, None],
    }


def scipy_rules(values: Any) -> tuple[Any, float]:
    """One expert's concentration under each rule, shape (rules, k), and the sum of the means."""
    shapes = np.exp([scipy_fit("beta", row, QUARTILES)[0] for row in values])
    size = shapes.sum(axis=1)
    raw = shapes[:, 0] / size
    mean = raw / raw.sum()
    variance = mean * (1 - mean) / (size + 1)
    opt = (variance @ (size + 1) / (variance @ np.sqrt(size + 1))) ** 2 - 1
    ideal = scipy_search(values, QUARTILES, mean, opt)
    least, middle, most = sorted(size)
    n = [opt, least, most, (least + most) / 2, (least + middle + most) / 3, middle, ideal]
    return np.outer(n, mean), raw.sum()


def prior_scores(d: Any) -> dict[str, Any]:
    """The scores that need no data, with squares for a root mean square."""
    n = d.sum(axis=-1)
    log_error, error = np.log(n / TRUTH.sum()), d / n[..., None] - TRUTH / TRUTH.sum()
    log_overlap = log_beta((d + TRUTH) / 2) - (log_beta(d) + log_beta(TRUTH)) / 2
    return {
        "log_n_bias": log_error,
        "log_n_rmse": log_error**2,
        **{f"mean_bias_{i + 1}": error[..., i] for i in range(len(TRUTH))},
        "mean_rmse": (error**2).mean(axis=-1),
        "kl": divergence(TRUTH, d),
        "hellinger": np.sqrt(-np.expm1(log_overlap)),
    }


def log_beta(d: Any) -> Any:
    return special.gammaln(d).sum(axis=-1) - special.gammaln(d.sum(axis=-1))


def divergence(true: Any, d: Any) -> Any:
    logs = special.digamma(true) - special.digamma(true.sum(axis=-1, keepdims=True))
    return log_beta(d) - log_beta(true) + ((true - d) * logs).sum(axis=-1)
