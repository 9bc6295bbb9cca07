"""What has converged, where the chains disagree, and what to do about it, in words."""

import math
from collections.abc import Callable

import numpy as np

from jelicit.bliss._posterior.coefficient import grid_ranges
from jelicit.bliss._posterior.convergence import MAX_RHAT
from jelicit.bliss._posterior.sampled import Sampled

QUANTITIES = {"fitted": "predictions", "sigma": "σ", "beta": "β(t)"}
_ENDINGS = {
    "budget": "The default budget of work ran out.",
    "hopeless": "The run stopped early, since the default budget would plainly not be enough.",
    "max_draws": "The run reached its limit of iterations.",
    "max_seconds": "The run reached its time limit.",
    "interrupt": "The run was interrupted.",
}
_MOST_RANGES = 5
# Chains that are this far short after so many iterations are in different modes.
_STUCK_SHORTFALL, _STUCK_AFTER = 20, 4000


def convergence_line(post: Sampled) -> str:
    """Whether the results can be trusted and, if not, which of them, and the remedy."""
    diagnostics = post.diagnostics
    figures = (
        f"worst R-hat {diagnostics.worst_rhat:.3f}, least ESS {diagnostics.least_ess:,.0f}, "
        f"{len(post.sigma_draws)} chains of {post.record.iterations:,} iterations"
    )
    if post.converged:
        return f"Converged: {figures}"
    parts = [
        f"NOT CONVERGED: {figures}; R-hat must be at most {MAX_RHAT} and ESS at least "
        f"{diagnostics.min_ess:g}.",
        *(_state(post, name) for name in QUANTITIES if name != "sigma" or post.draws.spreads),
        " ".join(filter(None, [_ENDINGS.get(post.record.ending), remedy(post)])),
    ]
    return "\n".join(parts)


def disagreements(post: Sampled) -> dict[str, list[tuple[float, float]]]:
    """For each functional covariate, the ranges of its grid on which β has not converged."""
    short = post.diagnostics.shortfalls("beta") > 1
    layout = post.layout
    return {
        name: grid_ranges(grid, short[columns])
        for name, grid, columns in zip(layout.covariate_names, layout.grids, layout.columns)  # noqa: B905
    }


def remedy(post: Sampled, option: Callable[[str], str] = str) -> str:
    """What to try next. `option` spells the name of an argument of `fit_bliss`."""
    record, shortfall = post.record, post.diagnostics.shortfall
    if shortfall < _STUCK_SHORTFALL or record.iterations < _STUCK_AFTER:
        needed = max(1.5 * min(shortfall, 1e3) * record.iterations, 2000)
        unit = 10 ** int(math.log10(needed))
        limit = f"set {option('max_draws')} to {math.ceil(needed / unit) * unit}"
        clock = f", with no {option('max_seconds')}" if record.ending == "max_seconds" else ""
        return f"A longer run should do: {limit}{clock}."
    if record.count_is_fixed:
        return f"The chains are in different modes; leave {option('n_intervals')} at auto."
    if any(beta.count_probability[-1] > 0.25 for beta in post.coefficients.values()):
        return f"The chains press against the most intervals; raise {option('max_intervals')}."
    return (
        "The chains are in different modes. More of them weigh the modes better, so raise "
        f"{option('chains')}, and rely on what fits with another {option('seed')} share."
    )


def _state(post: Sampled, name: str) -> str:
    diagnostics, label = post.diagnostics, QUANTITIES[name]
    rhat, ess = np.fmax.reduce(diagnostics.rhat[name]), np.fmin.reduce(diagnostics.ess[name])
    start = label[0].upper() + label[1:] if name == "fitted" else label
    if name == "sigma" and list(post.draws.spreads) != ["sigma"]:
        start = "The spreads"
    if diagnostics.converged[name]:
        return f"{start}: converged."
    where = f" The chains disagree {_places(post)}." if name == "beta" else ""
    return f"{start}: not converged (R-hat {rhat:.3f}, ESS {ess:,.0f}).{where}"


def _places(post: Sampled) -> str:
    places = []
    for name, ranges in disagreements(post).items():
        while len(ranges) > _MOST_RANGES:  # join the nearest two
            at = min(range(1, len(ranges)), key=lambda i: ranges[i][0] - ranges[i - 1][1])
            ranges[at - 1 : at + 1] = [(ranges[at - 1][0], ranges[at][1])]
        spans = [f"{low:.5g}" + f" to {high:.5g}" * (high > low) for low, high in ranges]
        if spans:
            places.append(
                f"within {', '.join(spans)}" + f" of {name}" * (len(post.coefficients) > 1)
            )
    return "; ".join(places)
