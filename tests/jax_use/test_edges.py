"""Fits inside users' own JAX programs."""

import subprocess
import sys

import jax
import jax.numpy as jnp
import numpy as np
import numpyro
import pytest
from numpyro.infer import MCMC, NUTS

import jelicit as je
from jelicit import JelicitError
from jelicit._runtime import compile as compiling
from jelicit.dirichlet import Verdict, elicit
from jelicit.univariate import Status, fit_family, screen

VALUES = np.array([[0.50, 0.55, 0.60], [0.22, 0.30, 0.35], [0.11, 0.15, 0.20]])
PROBS = np.array([0.25, 0.5, 0.75])


@pytest.mark.parametrize(
    "n", ["opt", *(pytest.param(n, marks=pytest.mark.slow) for n in ("joint", "judgements", 12.0))]
)
def test_one_pure_call_gives_what_the_edge_does(n, float64):
    panel = np.stack([VALUES, VALUES[:, ::-1], VALUES * [[1], [1.5], [1]]])
    found = jax.jit(jax.vmap(lambda values: elicit(values, PROBS, n)))(panel)
    expected = je.fit_dirichlet(panel, PROBS, n=n)
    np.testing.assert_allclose(found.prior.concentration, expected.concentration, rtol=1e-7)
    np.testing.assert_allclose(found.test.p_value, expected.p_value, rtol=1e-6)
    assert found.status.tolist() == [Status.OK, Status.UNORDERED, Status.OK]
    assert [Verdict(int(x)).name.lower() for x in found.verdict] == expected.verdict.tolist()


@pytest.mark.slow
def test_the_pure_call_is_differentiable_to_its_quantiles(float64):
    def upper(values):
        return elicit(values, PROBS).prior.quantile(0.95)[2]

    steps = 1e-6 * np.eye(9).reshape(9, 3, 3)
    ends = [je.fit_dirichlet(VALUES + s, PROBS).quantile(0.95)[:, 2] for s in (steps, -steps)]
    slopes = jax.jit(jax.grad(upper))(VALUES)
    np.testing.assert_allclose(slopes.ravel(), (ends[0] - ends[1]) / 2e-6, atol=1e-5)


@pytest.mark.slow
def test_limits_are_given_to_the_cores_once(float64):
    found = fit_family("gamma", screen(jnp.array([20.0, 30, 45]), PROBS, lower=10, upper=jnp.inf))
    expected = je.fit_distributions([20, 30, 45], PROBS, lower=10, families="gamma")["gamma"]
    np.testing.assert_allclose(found.params, expected.parameters, rtol=1e-7)


def bliss_prediction():
    x, y, grid, *_ = je.bliss.simulate(30, 12)
    return je.fit_bliss(x, y, grid, n_intervals=2, max_draws=100).predict(x[0])[0]


@pytest.mark.parametrize(
    "number",
    [
        lambda: je.fit_beta(VALUES[0], PROBS).quantile(0.9),
        lambda: je.pool(je.fit_distributions(VALUES, PROBS, families="t"), method="log").cdf(0.3),
        lambda: je.fit_dirichlet(VALUES, PROBS).n,
        lambda: je.fit_dirichlet(VALUES, PROBS).ssq,
        lambda: je.fit_dirichlet(VALUES, PROBS).calibrate(simulations=19).p_value,
        lambda: je.GeneralisedDirichlet([2, 3], [4, 5]).quantile(0.5)[2],
        lambda: je.dirichlet_from_interval([0.4, 0.6], [0.3, 0.5]).n,
        pytest.param(
            lambda: je.fit_generalised_dirichlet(VALUES, PROBS).ssq, marks=pytest.mark.slow
        ),
        bliss_prediction,
    ],
)
def test_a_fit_to_constants_works_inside_jit(number):
    assert jax.jit(lambda scale: scale * number())(2.0) == pytest.approx(2 * number(), rel=1e-6)


def test_a_fit_works_inside_a_numpyro_model():
    def model(counts):
        theta = numpyro.sample("theta", je.fit_dirichlet(VALUES, PROBS).to_numpyro())
        numpyro.sample("counts", numpyro.distributions.Multinomial(30, theta), obs=counts)

    counts, sampler = np.array([5, 5, 20]), MCMC(NUTS(model), num_warmup=200, num_samples=600)
    sampler.progress_bar = False
    sampler.run(jax.random.key(0), counts)
    exact = je.fit_dirichlet(VALUES, PROBS).update(counts).mean
    np.testing.assert_allclose(sampler.get_samples()["theta"].mean(axis=0), exact, atol=0.015)


@pytest.mark.parametrize(
    ("edge", "core"),
    [
        (lambda x: je.fit_beta(x, PROBS), "fit_family"),
        (lambda x: je.fit_beta([list(x[0])], PROBS), "fit_family"),
        (lambda x: je.fit_distributions(VALUES, PROBS, upper=1 + x[0, 0]), "fit_family"),
        (lambda x: je.Judgements.from_quartiles(x), "screen"),
        (lambda x: je.fit_dirichlet(x, PROBS), "elicit"),
        (lambda x: je.fit_dirichlet(VALUES, PROBS, n=x.sum()), "elicit"),
        (lambda x: je.dirichlet_sensitivity(x, PROBS), "elicit"),
        (lambda x: je.dirichlet_from_betas(x[0], x[1]), "compromise_n"),
        (lambda x: je.fit_generalised_dirichlet(x, PROBS), "fit_generalised"),
        (lambda x: je.dirichlet_from_variance(x[:, 1], 0.01), "Dirichlet"),
        (lambda x: je.fit_bliss(x, x[0], PROBS), "bliss_model"),
    ],
)
@pytest.mark.parametrize("transform", [jax.jit, jax.jacfwd])
def test_traced_input_to_an_edge_names_the_core(edge, core, transform):
    with pytest.raises(JelicitError, match=f"is tracing; use .*{core}"):
        transform(edge)(VALUES)


@pytest.mark.parametrize("one_kernel", [False, True])
def test_an_unknown_xla_option_gives_way_to_plain_jit(one_kernel, monkeypatch):
    unknown = {"xla_cpu_no_such_option": "1"}
    with pytest.raises(Exception, match="xla_cpu_no_such_option"):
        jax.jit(jnp.sin, compiler_options=unknown)(1.0)
    monkeypatch.setattr(compiling, "ONE_KERNEL" if one_kernel else "ONE_CORE", unknown)
    found = compiling.Compiled(jnp.sin, one_kernel=one_kernel)(PROBS)
    np.testing.assert_allclose(found, np.sin(PROBS), rtol=1e-6)


def test_a_fault_in_a_compiled_function_is_still_raised():
    with pytest.raises(ZeroDivisionError):
        compiling.Compiled(lambda x: x + 1 / 0)(PROBS)


def test_the_packages_exist_after_one_import_that_loads_no_jax():
    code = "import sys, jelicit as je; assert 'jax' not in sys.modules; "
    code += "je.bliss.simulate, je.dirichlet.elicit, je.univariate.screen"
    subprocess.run([sys.executable, "-c", code], check=True)
