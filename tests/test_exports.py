"""The exported lines, as Stan and PyMC themselves read them."""

import numpy as np
import pymc as pm
import pytest

import jelicit as je

PANEL = je.Judgements.from_quartiles([[14, 18, 23], [20, 26, 29], [12, 15, 21]], lower=10, upper=40)
FAMILIES = [name for name in je.univariate.FAMILIES if name != "exponential"]
PLAIN = ["beta", "gamma", "lognormal", "exponential"]
NAMES = [*FAMILIES, "exponential", "truncated", "linear", "log", "cut pool"]
NAMES += [f"{name} from 0" for name in PLAIN]
PRIORS = {
    "dirichlet": je.Dirichlet([8, 3, 2]),
    "mixture": je.pool_dirichlets(je.Dirichlet([[8, 3, 2], [2, 6, 5]]), [1, 3]),
    "generalised": je.GeneralisedDirichlet([20, 2], [45, 1.5], [2, 0, 1]),
}
TILTED = je.TiltedDirichlet([[8, 3, 2], [2, 6, 5]], [0.2, 0.5], [0.3, 0.1], [1.5, -0.7])
FLAT_IN_PYMC = {"tilted": TILTED[0], "tilted pool": je.pool_dirichlets(TILTED, [1, 3])}
SIMPLEX = np.array([[0.45, 0.25, 0.3], [0.2, 0.5, 0.3]])


@pytest.fixture(scope="module")
def distributions():
    panel, plain = je.fit_distributions(PANEL), je.fit_distributions([0.2, 0.5], [0.3, 0.8], 0, 1)
    return {
        **{name: panel[name].at(0) for name in FAMILIES},
        "exponential": je.fit_distributions(14, 0.5, 10, 40)["best"],
        "truncated": panel["t"].at(0).truncated(),
        **{method: je.pool(panel, [1, 2, 3], method) for method in ("linear", "log")},
        "cut pool": je.pool(panel, family="normal").truncated(),
        **{f"{name} from 0": plain[name] for name in PLAIN[:3]},
        "exponential from 0": je.fit_distributions(3, 0.5, 0)["best"],
    }


@pytest.fixture(scope="module")
def program(distributions):
    """One program for all the lines, since each takes Stan a minute to build."""
    lines = [distributions[name].to_stan("x") for name in NAMES]
    lines += [prior.to_stan() for prior in (PRIORS | FLAT_IN_PYMC).values()]
    model = "\n".join(f"if (line == {number}) {line}" for number, line in enumerate(lines))
    return f"data {{int line;}} parameters {{real x; simplex[3] theta;}} model {{\n{model}\n}}"


def test_stan_parses_every_line(program):
    from httpstan.compile import compile as translate

    assert "log_prob" in translate(program, "exports")[0]
    with pytest.raises(ValueError, match="error"):
        translate(program.replace("beta_lpdf(", "beta_lpdf(1, ", 1), "exports")


@pytest.mark.slow
def test_stan_gives_every_line_the_same_density(program, distributions, tmp_path, monkeypatch):
    import stan

    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    monkeypatch.chdir(tmp_path)  # Stan compiles in ./build
    results = [*(distributions[name] for name in NAMES), *(PRIORS | FLAT_IN_PYMC).values()]
    for number, result in enumerate(results):
        model, on_line = stan.build(program, {"line": number}), number < len(NAMES)
        points = result.quantile([0.1, 0.6]) if on_line else SIMPLEX
        found = []
        for point in points.tolist():
            values = {"x": 0.0, "theta": SIMPLEX[0].tolist(), "x" if on_line else "theta": point}
            found.append(model.log_prob(model.unconstrain_pars(values), adjust_transform=False))
        expected = result.logpdf(points)
        assert np.diff(found) == pytest.approx(np.diff(expected), abs=1e-8), result
        if result.to_stan().startswith("target"):  # a line with ~ drops its constants
            assert found == pytest.approx(expected, abs=1e-8), result


@pytest.mark.parametrize("name", NAMES)
def test_pymc_line_has_the_same_density(name, distributions):
    distribution = distributions[name]
    with pm.Model() as model:
        exec(distribution.to_pymc("x"), {"pm": pm})
    x = distribution.quantile(0.3)
    transform = model.rvs_to_transforms[model["x"]]
    point = transform.forward(x, *model["x"].owner.inputs).eval() if transform else x
    found = model.compile_logp(jacobian=False)({model.value_vars[0].name: point})
    assert found == pytest.approx(distribution.logpdf(x), abs=1e-5)


@pytest.mark.parametrize("prior", PRIORS.values(), ids=PRIORS)
def test_pymc_line_draws_from_the_same_prior(prior):
    with pm.Model() as model:
        exec(prior.to_pymc(), {"pm": pm})
    assert np.isfinite(model.compile_logp()(model.initial_point()))
    draws = pm.draw(model["theta"], 4000, random_seed=0)
    np.testing.assert_allclose([draws.mean(0), draws.std(0)], [prior.mean, prior.sd], atol=0.012)


@pytest.mark.parametrize("prior", FLAT_IN_PYMC.values(), ids=FLAT_IN_PYMC)
def test_pymc_line_of_a_tilted_prior_has_the_same_density(prior):
    with pm.Model() as model:
        exec(prior.to_pymc(), {"pm": pm})
    transform, density = model.rvs_to_transforms[model["theta"]], model.compile_logp(jacobian=False)
    found = [density({model.value_vars[0].name: transform.forward(x).eval()}) for x in SIMPLEX]
    assert np.diff(found) == pytest.approx(np.diff(prior.logpdf(SIMPLEX)), abs=1e-6)
