"""Every family, and groups, against plain NumPyro and against its own prior.

All the fits have up to 64 rows and 3 slots, so that they share few compiled programs.
"""

import jax
import jax.numpy as jnp
import numpy as np
import numpyro
import numpyro.distributions as dist
import pytest
from numpyro.infer import MCMC, NUTS, init_to_value
from scipy import optimize, special, stats

import jelicit as je
from jelicit.bliss import rhat_and_ess, simulate
from tests.bliss.conftest import FULL_SIZE

pytestmark = pytest.mark.slow

N, P, GROUPS, SIGMA_RANGE = 56, 21, 14, (0.3, 1.2)
GRID = np.linspace(0, 1, P)
EDGES = np.concatenate([[0], (GRID[1:] + GRID[:-1]) / 2, [1]])
MODELS = [
    ("student", False),
    ("binomial", False),
    ("poisson", False),
    ("gaussian", True),
    ("binomial", True),
    *([("student", True), ("poisson", True)] if FULL_SIZE else []),
]


def sigma_prior():
    """The inverse gamma for σ² with those 5% and 95% points."""
    low, high = SIGMA_RANGE

    def excess(shape):
        return np.divide(*stats.gamma.ppf([0.95, 0.05], shape)) - (high / low) ** 2

    shape = optimize.brentq(excess, 0.1, 100)
    return shape, high**2 * stats.gamma.ppf(0.05, shape)


def predictor(xp, x, low, high):
    return x @ xp.diff(xp.clip(EDGES, low, high))


def respond(rng, family, eta, size, sigma, overdispersion):
    if family == "binomial":
        return rng.binomial(size.astype(int), special.expit(eta))
    if family == "poisson":
        factor = rng.gamma(overdispersion**-2, overdispersion**2, len(eta))
        return rng.poisson(size * np.exp(eta) * factor)
    noise = rng.standard_t(4, len(eta)) if family == "student" else rng.normal(size=len(eta))
    return eta + sigma * noise


def options_of(family, size, group):
    own = {"binomial": {"trials": size}, "poisson": {"exposure": size}}
    return {"family": family, "groups": group, **own.get(family, {"sigma_range": SIGMA_RANGE})}


def plain_model(family, x, z, y, size, group, weights, said):
    """The manual's model, with every parameter sampled. An expert gave the rows from N on."""
    linked, freedom = family in ("binomial", "poisson"), 3 if family[0] in "bp" else 1
    share = weights[:N] / weights[:N].sum()

    def centred(values):
        return values - share @ values[:N]

    def deviation(values):
        return jnp.sqrt(share @ centred(values)[:N] ** 2)

    def half_t(name):
        value = numpyro.sample(name, dist.ImproperUniform(dist.constraints.positive, (), ()))
        numpyro.factor(f"{name} prior", dist.StudentT(freedom).log_prob(value))
        return value

    centre = numpyro.sample("centre", dist.Uniform(0, 1))
    half = 0.5 / (P - 1) + numpyro.sample("extent", dist.Exponential(5.0))
    sigma = 1.0 if linked else numpyro.sample("variance", dist.InverseGamma(*sigma_prior())) ** 0.5
    height = numpyro.sample("height", dist.Normal(0, half_t("tau") * sigma))
    total = weights[:N] @ y[:N] + 0.5, weights[:N] @ size[:N]
    usual = special.logit(total[0] / (total[1] + 1)) if family == "binomial" else 0.0
    usual = np.log(total[0] / total[1]) if family == "poisson" else usual
    level = numpyro.sample("level", dist.Normal(usual, 10.0 if linked else 1e3))
    slope = numpyro.sample("slope", dist.Normal(0, 2.5 / deviation(z) if linked else 1e3))
    integral = predictor(jnp, x, centre - half, centre + half)
    eta = height * centred(integral) / deviation(integral) + slope * centred(z)
    numpyro.factor("size", -linked * deviation(eta) ** 2 / 50)
    eta += level
    low, high = jnp.clip(centre - half, 0), jnp.clip(centre + half, max=1)
    found = {"start": low, "stop": high, "effect": height / deviation(integral) * (high - low)}
    if group is not None:
        found["group_sd"] = half_t("ratio") * sigma
        effects = found["group_sd"] * numpyro.sample("u", dist.Normal().expand([GROUPS]))
        eta, found["first group"] = eta.at[:N].add(effects[group]), effects[0]
    if said == "own":
        eta = eta.at[N:].add(numpyro.sample("offset", dist.Normal(0, 5.0)))
    if family == "binomial":
        each = y * eta - size * jax.nn.softplus(eta)
    elif family == "poisson":
        found["overdispersion"] = spread = numpyro.sample("spread", dist.Exponential(1.0))
        each = dist.NegativeBinomial2(size * jnp.exp(eta), spread**-2, validate_args=False)
        each = each.log_prob(y)
    else:
        found["sigma"] = sigma
        noise = dist.StudentT(4, eta, sigma) if family == "student" else dist.Normal(eta, sigma)
        each = noise.log_prob(y)
    numpyro.factor("likelihood", weights @ each)
    found |= {"slope": slope, "intercept": level - slope * (share @ z[:N])}
    found["intercept"] -= height * (share @ integral[:N]) / deviation(integral)
    numpyro.deterministic("found", jnp.stack([found[name] for name in sorted(found)]))


@pytest.mark.parametrize(
    ("family", "grouped", "said"),
    [(*model, said) for model in MODELS for said in (None, "shared")] + [("binomial", True, "own")],
)
def test_one_interval_matches_plain_nuts(family, grouped, said, path, float64):
    """With an expert, both their rows and the observed ones have fractional weights."""
    rng, rows = np.random.default_rng(3), N + 6 * bool(said)
    x, z = simulate(n=rows, p=P, seed=3).x, rng.normal(1, 2, rows)
    group = np.arange(N) % GROUPS if grouped else None
    eta = predictor(np, x, 0.3, 0.6)
    eta = 0.3 + (1.6 if family == "binomial" else 1.0) * eta / eta.std() + 0.1 * z
    eta[:N] += 0.6 * rng.normal(size=GROUPS)[group] if grouped else 0
    size = np.append(rng.integers(1, 4, N), np.zeros(rows - N))
    size[N:] = np.median(size[:N])
    y = respond(rng, family, eta, size, 0.6, 0.4).astype(float)
    weights = rng.uniform(0.3, 1, rows) if said else np.ones(rows)
    unit = size[N:] if family in ("binomial", "poisson") else 1
    experts = [je.PseudoData(x[N:], y[N:] / unit, weights[N:], z=z[N:])] if said else []

    post = je.fit_bliss(
        x[:N],
        y[:N],
        GRID,
        z=z[:N],
        weights=weights[:N],
        experts=experts,
        weighting="naive",
        expert_level=said or "own",
        n_intervals=1,
        min_ess=4000,
        **options_of(family, size[:N], group),
        **path,
    )
    assert post.converged
    steps = post.draws.steps
    ours = {"start": steps.start[..., 0], "stop": steps.stop[..., 0], **post.draws.spreads}
    ours |= {"effect": post.effect(0, 1), "slope": post.scalar_draws[..., 0]}
    ours |= {"intercept": post.intercept_draws}
    ours |= {"first group": post.group_draws["0"]} if grouped else {}
    ours = np.dstack([ours[name] for name in sorted(ours)])

    start = init_to_value(values={"centre": 0.45, "extent": 0.12, "tau": 1.0, "ratio": 1.0})
    kernel = NUTS(
        lambda: plain_model(family, x, z, y, size, group, weights, said),
        init_strategy=start,
        target_accept_prob=0.9,
    )
    run = MCMC(kernel, num_warmup=1000, num_samples=12_000, progress_bar=False)
    run.run(jax.random.key(0))
    theirs = np.asarray(run.get_samples()["found"])[None]

    # Each sample's share below the other's deciles and median, in its standard errors.
    for probability in (0.1, 0.5, 0.9):
        cut = np.quantile(theirs, probability, axis=(0, 1))
        below = [(draws <= cut).astype(float) for draws in (ours, theirs)]
        error = np.sqrt(sum(one.var(axis=(0, 1)) / rhat_and_ess(one)[1] for one in below))
        gaps = below[0].mean(axis=(0, 1)) - below[1].mean(axis=(0, 1))
        print(family, grouped, said, gaps.round(3), (gaps / error).round(1))
        assert (np.abs(gaps) < 4 * error).all()
        assert (error < 0.02).all()


def from_the_prior(rng, family, x, group):
    """Parameters and responses. Choosing among data sets by y alone leaves the ranks uniform."""
    linked, size = family in ("binomial", "poisson"), np.ones(N)
    while True:
        count = rng.choice(4, p=0.8 ** np.arange(4) / (0.8 ** np.arange(4)).sum())
        sigma = 1.0 if linked else stats.invgamma(sigma_prior()[0]).rvs(random_state=rng) ** 0.5
        sigma *= 1.0 if linked else sigma_prior()[1] ** 0.5
        tau, ratio = np.abs(rng.standard_t(3 if linked else 1, 2))
        eta, effect = np.zeros(N), 0.0
        for centre in rng.random(count):
            half = 0.5 / (P - 1) + rng.exponential(1 / 25)
            integral = predictor(np, x, centre - half, centre + half)
            height = tau * sigma * rng.normal() / integral.std()
            eta += height * (integral - integral.mean())
            effect += height * max(min(centre + half, 0.5) - max(centre - half, 0), 0)
        if linked and rng.random() > np.exp(-eta.var() / 50):
            continue
        fitted = eta + rng.uniform(-15, 15)
        truth = {"effect": effect, "fitted": fitted[0], "count": count}
        if group is not None:
            effects = ratio * sigma * rng.normal(size=GROUPS)
            truth |= {"group_sd": ratio * sigma, "first group": effects[0]}
            fitted = fitted + effects[group]
        overdispersion = rng.exponential()
        truth |= {"poisson": {"overdispersion": overdispersion}, "binomial": {}}.get(
            family, {"sigma": sigma}
        )
        if linked and np.abs(fitted).max() > 30:
            continue
        y = respond(rng, family, fitted, size, sigma, overdispersion)
        varies = group is None or (y != y[group]).any()
        if varies and (not linked or 0.1 < y.mean() < (0.9 if family == "binomial" else 200)):
            return y, truth


@pytest.mark.parametrize(("family", "grouped"), MODELS)
def test_ranks_of_the_truth_are_uniform(family, grouped):
    rng, replicates, bins = np.random.default_rng(0), 300 if FULL_SIZE else 40, 5
    x = simulate(n=N, p=P, seed=4).x
    group = np.arange(N) % GROUPS if grouped else None
    sets = [from_the_prior(rng, family, x, group) for _ in range(replicates)]
    fits = je.bliss.fit_bliss_many(
        ({"y": y, "seed": seed} for seed, (y, _) in enumerate(sets)),
        x=x,
        grid=GRID,
        max_intervals=3,
        chains=2,
        min_ess=100,
        max_draws=8000,
        **options_of(family, 1, group),
    )
    ranks, converged = [], 0
    for post, (_, truth) in zip(fits, sets, strict=True):
        draws = {"effect": post.effect(0, 0.5), "count": post.beta.count_draws}
        draws |= {"fitted": post.draws.regression(x[:1]), **post.draws.spreads}
        draws |= {"first group": post.group_draws["0"]} if grouped else {}
        ranks.append(
            [
                (draws[name] < value).mean() + rng.random() * (draws[name] == value).mean()
                for name, value in truth.items()
            ]
        )
        converged += post.converged
    counts = [np.histogram(column, bins, (0, 1))[0] for column in np.transpose(ranks)]
    p_values = [stats.chisquare(column).pvalue for column in counts]
    print(family, grouped, converged, dict(zip(truth, np.round(p_values, 3), strict=True)))
    assert min(p_values) > 0.01 / len(p_values)
    assert converged >= 0.95 * replicates
