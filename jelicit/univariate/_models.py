"""Each base family as the solver sees it: unconstrained parameters, a CDF and starts."""

import math
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jelicit._numerics.beta import beta_cdf, gamma_cdf
from jelicit._numerics.small import total
from jelicit._numerics.special import normal_cdf, skew_normal_cdf, student_t_cdf
from jelicit.univariate._starts import Lines, half_normal_bend

Starts = tuple[tuple[Array, ...], tuple[Array | float, ...]]


class Parametrisation(NamedTuple):
    """A family in terms of a centre, a spread and perhaps a shape.

    `natural` maps those to the family's parameters. `cdf` takes the latter, then x and 1 − x,
    which only the beta reads. `starts` gives starting values and the size of a moderate step.
    A minimum is global if it costs less than `certain_below` times a judgement given up.
    """

    natural: Callable[..., tuple[Array, ...]]
    cdf: Callable[..., Array]
    starts: Callable[[Lines], Starts]
    certain_below: float = 0.3


def parametrisation(base: str, df: float, judgements: int, cut: bool) -> Parametrisation:
    """The model of "beta", "gamma", "weibull", "normal", "t" or "skewnormal"."""

    def location_scale(
        cdf: Callable[[Array], Array], narrowing: float, certain: float
    ) -> Parametrisation:
        return Parametrisation(
            lambda centre, log_spread: (centre, jnp.exp(log_spread)),
            lambda location, scale, x, _: cdf((x - location) / scale),
            lambda at: ((at.centre, jnp.log(at.spread / narrowing)), (at.spread, 1.0)),
            certain,
        )

    return {
        "normal": location_scale(normal_cdf, 1.0, 0.3),
        "t": location_scale(lambda t: student_t_cdf(df, t), 1 + 0.5 / df, 0.3 * df / (df + 1)),
        "beta": Parametrisation(beta_shapes, beta_cdf, _beta_starts),
        "gamma": Parametrisation(
            lambda centre, log_spread: (_size(log_spread), _size(log_spread) * _exp(-centre)),
            lambda shape, rate, x, _: gamma_cdf(shape, rate * x),
            _gamma_starts,
        ),
        "weibull": Parametrisation(
            lambda centre, log_spread: (_exp(-log_spread), _exp(centre)),
            lambda shape, scale, x, _: -jnp.expm1(-_exp(shape * (x - jnp.log(scale)))),
            lambda at: ((at.centre + 0.33 * at.spread, jnp.log(0.9 * at.spread)), (at.spread, 1.0)),
            0.1,
        ),
        "skewnormal": Parametrisation(
            _skew_natural,
            lambda location, scale, slant, x, _: skew_normal_cdf(slant, (x - location) / scale),
            partial(_skew_starts, cut),
            0.3 if judgements <= 3 else 0.01,
        ),
    }[base]


def beta_shapes(log_odds: Array, log_spread: Array) -> tuple[Array, Array]:
    """The shapes with log(a / b) = `log_odds` and 1 / a + 1 / b = spread²."""
    size, odds = _size(log_spread), _exp(log_odds)
    return size * (1 + odds), size * (1 + 1 / odds)


def _exp(x: Array) -> Array:
    return jnp.exp(jnp.clip(x, -600.0, 600.0))


def _size(log_spread: Array) -> Array:
    return jnp.exp(jnp.clip(-2 * log_spread, -20.0, 60.0))


def _size_and_skew(spread: Array) -> tuple[Array, Array]:
    """For a gamma whose log has this spread: about its shape, and log(mean / median)."""
    size = spread**-2 + 0.33 * lax.rsqrt(1 + 0.25 * spread**2)
    return size, (1 / 3 + 0.3 / (1 + 4 * size) ** 2) / size


def _with_wide_start(lines: Lines, centre: Array, size: Array, target: float) -> Starts:
    """Add the widest start, centred near `target` but in sight of every judgement.

    At small shapes a normal is a poor guide, and its lines can leave a judgement far in a tail.
    """
    points = lines.judgements[0]
    least = jnp.where(jnp.isnan(size), jnp.inf, size).min(axis=0)
    slack = jnp.maximum(-jnp.log(least), 0.0)
    highest = points.max(axis=0) + (slack if target == 0 else -slack)
    wide = jnp.clip(target, points.min(axis=0) - slack, highest)
    centre, size = jnp.concatenate([centre, wide[None]]), jnp.concatenate([size, least[None]])
    return (centre, -0.5 * jnp.log(size)), (jnp.minimum(lax.rsqrt(size), 2.0), 1.0)


def _gamma_starts(lines: Lines) -> Starts:
    size, skew = _size_and_skew(lines.spread)
    return _with_wide_start(lines, lines.centre + skew, size, jnp.inf)


def _beta_starts(lines: Lines) -> Starts:
    size, skew = _size_and_skew(lines.spread)
    lean = jnp.tanh(lines.centre / (2 + skew))
    size = size - (1 - lean**2) * 0.45 * (size - lines.spread**-2)
    return _with_wide_start(lines, lines.centre - lean * skew, size, 0.0)


def _skew_natural(mean: Array, sd: Array, shape: Array) -> tuple[Array, ...]:
    # With the mean and SD held, the CDF moves with the cube of a small slant; undo that.
    cube = jnp.sinh(jnp.clip(shape, -60.0, 60.0))
    slant = cube * jnp.exp(-jnp.log(cube * cube + 1e-12) / 3)
    shift = math.sqrt(2 / math.pi) * slant * lax.rsqrt(1 + slant * slant)
    scale = jnp.abs(sd) * lax.rsqrt(1 - shift * shift)
    return mean - scale * shift, scale, slant


def _skew_starts(cut: bool, lines: Lines) -> Starts:
    points, _, weights = lines.judgements
    bend = half_normal_bend(*lines.judgements)
    side = jnp.where(bend < 0, -1.0, 1.0)
    # Three judgements that bend more than a half normal are best fitted by one: start there.
    # Not so if the family is cut, and no search comes back from there.
    beyond = (total(1.0 * (weights > 0)) == 3) & (jnp.abs(bend) > 1) & (not cut)
    first = jnp.where(beyond, 20 * side, 5 * jnp.clip(bend, -1, 1) + 1e-3)
    others = jnp.array([9.0, 4, 4, 4, -4, -4, -4])[:, None] * side
    which = np.array([0, 0, 1, 2, 3, 0, 1, 2])
    shape, sd = jnp.concatenate([first[None], others]), lines.spread[which]
    mean = lines.centre[which] + 0.03 * jnp.clip(shape, -5, 5) * sd

    # Near-half normals that rise at the outermost judgement, on either side.
    sides = jnp.stack([side, -side])
    edge = jnp.where(sides > 0, points.min(axis=0), points.max(axis=0))
    edge_sd = jnp.maximum(0.9 * sides * (lines.centre[0] - edge), 0.1 * lines.spread[0])
    mean = jnp.concatenate([mean, edge + 1.32 * sides * edge_sd])
    sd, shape = jnp.concatenate([sd, edge_sd]), jnp.concatenate([shape, 11 * sides])
    return (mean, sd, shape), (sd, sd, 1.0)
